package Spinstress::Pgbench::Program;

# Prepares a throwaway server for pgbench, and builds pgbench's command line.

use strict;
use warnings;

use File::Basename qw(basename);
use File::Copy qw(cp);
use List::Util qw(min);
use POSIX ();

use Spinstress::Cleanup qw(temp_file);
use Spinstress::Server;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(read_file write_file run);
use Spinstress::Usage qw(refuse);

# Our own loads do little but take one lock, so two clients already contend, on any server.  A shared
# advisory lock blocks nobody, but each call takes the LWLock of its partition of the lock table exclusively.
our %OWN_LOADS = (
	spinlock => {
		lock => 'the spinlock of the WAL insert position',
		script => 'SELECT max(greatest('
		  . join(', ', ('pg_current_wal_insert_lsn()') x 10)
		  . ")) FROM generate_series(1, 1000);\n"
	},
	lwlock => {
		lock => 'an LWLock of the lock manager',
		script =>
		  "SELECT count(pg_advisory_lock_shared(1)), count(pg_advisory_unlock_shared(1)) FROM generate_series(1, 200);\n"
	});

our @BUILTINS = (qw(select-only simple-update tpcb-like), sort keys %OWN_LOADS);

# shared_buffers has its default size plus room for pgbench's tables, up to a limit.
my ($USUAL_BUFFERS_MB, $MB_PER_SCALE, $MOST_BUFFERS_MB) = (128, 16, 4096);

# pgbench's own limit, which is never reached.
my $ENDLESS_SECONDS = 1e8;

# pgbench has a file for each client, and some more.  Most versions do not raise their own limit.
my $SPARE_FILES = 16;

# Return the words to put before a pgbench command, so that it may open enough files for this many clients.
sub with_files_for
{
	my ($clients) = @_;
	my $files = $clients + $SPARE_FILES;

	return if $files <= (POSIX::sysconf(POSIX::_SC_OPEN_MAX) // $files);
	return ('sh', '-c', qq{ulimit -S -n $files && exec "\$@"}, 'sh');
}

# Start a throwaway server whose shared buffers have room for the load's tables.  It gets the settings that the
# options give to all builds, and those for the build with this label.  Those override any further settings.
sub start_server
{
	my ($installation, $options, $label, %further) = @_;
	my $buffers_mb =
	  $options->{pgbench} && min($USUAL_BUFFERS_MB + $MB_PER_SCALE * $options->{scale}, $MOST_BUFFERS_MB);
	my %room = $buffers_mb ? (shared_buffers => "${buffers_mb}MB") : ();
	my %common = %{ $options->{settings}{''} // {} };
	my %own = defined $label ? %{ $options->{settings}{$label} // {} } : ();
	my %settings = (%further, %common, %own);
	my $server = eval { Spinstress::Server->throwaway($installation, $options->{workers}, %room, %settings) };

	die $@ . "Install that library into this build; contrib's are not part of a plain \"make install\".\n"
	  if !$server && $@ =~ /could not access file/;
	die $@ unless $server;

	# The server accepts any name with a dot, as the setting of a library that may be loaded later.
	for my $name (grep { /\./ } sort keys %settings)
	{
		die qq{unrecognized configuration parameter "$name"; is its library in shared_preload_libraries?\n}
		  unless $server->session->query('SELECT 1 FROM pg_settings WHERE lower(name) = ' . literal($name));
	}
	return $server;
}

# Return the path and the weight of a --script.  As in pgbench, a weight follows the last "@", but that character may
# also be part of a file's name.
sub split_script
{
	my ($given) = @_;
	my ($path, $weight) = $given =~ /^(.+)@(\d{1,9})\z/as;

	return ($given, 1) if -f $given || !defined $path;
	return ($path, 0 + $weight);
}

# Return the text for the "workload" column of this load's runs.  A report recognizes runs under pgbench by its first
# word, and the checks of a search's finalist by its second.
sub name
{
	my ($self) = @_;
	my $scripts = join ' ', map { basename($_) =~ tr/=:/  /r } @{ $self->{script} // [] };
	my $load =
	  $self->{own}
	  ? "contending for $self->{own}{lock}"
	  : ($self->{builtin} // $scripts) . ", scale $self->{scale}";

	return "pgbench check: $load" if $self->{is_check};
	return "pgbench $load" . ($self->{protocol} eq 'prepared' ? '' : ", $self->{protocol} protocol");
}

# pgbench gets a copy of a script, without a byte order mark, which it would send to the server.
sub _add_script
{
	my ($self, $text, $path, $weight) = @_;
	my $copy = temp_file();

	write_file($copy->filename, $text =~ s/\A\xef\xbb\xbf//r);
	push @{ $self->{copies} }, { file => $copy, path => $path, weight => $weight };
	return;
}

# Takes the command's options, the server, and the installation whose pgbench is to be
# used.  All servers are driven by the same program, so that it cancels out.
sub new
{
	my ($class, $options, $server, $installation) = @_;
	my $self = bless { %$options{qw(builtin script init scale protocol is_check)}, server => $server, copies => [] },
	  $class;
	my $library = $installation->library('spinstress_gate');

	$self->{program} = $installation->program('pgbench');
	refuse("this needs $self->{program}, which is not installed")
	  unless -x $self->{program};
	$self->{own} = $OWN_LOADS{ $self->{builtin} // '' };
	$self->_add_script($self->{own}{script}, $self->{builtin}, 1) if $self->{own};
	for my $given (@{ $self->{script} // [] })
	{
		my ($path, $weight) = split_script($given);
		$self->_add_script(read_file($path), $path, $weight);
	}

	# LD_PRELOAD cannot have a space in a path, so the library goes where it can be found by its name.
	$self->{gate_library} = basename($library);
	cp($library, $server->{cluster}{directory}) or die "could not copy $library: $!\n";
	return $self;
}

# Load the tables.
sub set_up
{
	my ($self) = @_;
	my $cluster = $self->{server}{cluster};

	run([ $self->{program}, qw(--initialize --quiet), "--scale=$self->{scale}" ], env => $cluster->env)
	  unless $self->{own};
	return $self unless defined $self->{init};

	run([ $cluster->{installation}->program('psql'), qw(-X -q -v ON_ERROR_STOP=1 -f), $self->{init} ],
		env => $cluster->env);
	$self->{server}->session->query('SET client_min_messages = error; VACUUM; RESET client_min_messages');
	return $self;
}

# Return pgbench's environment.  The clients get the server's settings as the user gave them, except for
# idle_session_timeout, since it is we who make them wait for the next slice.
sub env
{
	my ($self) = @_;
	my $cluster = $self->{server}{cluster};

	$self->{may_idle} //= $cluster->plain_session->query('SHOW idle_session_timeout') eq '0';
	return { %{ $cluster->env }, PGOPTIONS => $self->{may_idle} ? '' : '-c idle_session_timeout=24d' };
}

# Return the command that runs the load without end.  Each client has a thread of its own, so that it can wait at the
# gate without blocking the others.
sub command
{
	my ($self, $clients) = @_;
	my @files = map { "--file=$_->{file}\@$_->{weight}" } @{ $self->{copies} };
	my @load = @files ? (@files, "--scale=$self->{scale}") : "--builtin=$self->{builtin}";
	my @options = (
		'--no-vacuum', "--protocol=$self->{protocol}",
		"--client=$clients", "--jobs=$clients",
		"--time=$ENDLESS_SECONDS");

	return (with_files_for($clients), $self->{program}, @options, @load);
}

# Return the error for a pgbench that has exited with this output.  It has the user's names for the scripts, and not
# those of our copies.
sub failure
{
	my ($self, $output) = @_;

	$output =~ s/\Q$_->{file}\E/$_->{path}/g for @{ $self->{copies} };

	my $error = "pgbench failed:\n$output" =~ s/\n*\z/\n/r;

	$error .= "The load runs on a new server. Create what the script needs in a file of SQL, and give that as --init.\n"
	  if !defined $self->{init} && $output =~ /ERROR: +(?:relation|function|procedure|schema|type) .* does not exist/;
	return $error;
}

1;
