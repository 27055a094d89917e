package Spinstress::Pgbench::Program;

# Prepares a throwaway server for pgbench, and builds pgbench's command line.

use strict;
use warnings;

use File::Basename qw(basename);
use File::Copy qw(cp);
use List::Util qw(all any min sum0 uniq);
use POSIX ();

use Spinstress::Cleanup qw(temp_file);
use Spinstress::Pgbench::Builtins;
use Spinstress::Server;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(read_file write_file run);
use Spinstress::Usage qw(refuse);

# shared_buffers has its default size plus room for pgbench's tables and a built-in load's own, up to a limit.
my ($USUAL_BUFFERS_MB, $MB_PER_SCALE, $MOST_BUFFERS_MB) = (128, 16, 4096);

# With --connect, a client does not wait for its backend to exit before it starts the next.
my $BACKENDS_PER_CLIENT = 3;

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

sub _shared_buffers_mb
{
	my ($options) = @_;
	my %own_mb = map { ($_->{name} => $_->{mb} // 0) } Spinstress::Pgbench::Builtins::chosen($options);

	return min($USUAL_BUFFERS_MB + sum0($MB_PER_SCALE, values %own_mb) * $options->{scale}, $MOST_BUFFERS_MB);
}

# Start a throwaway server whose shared buffers have room for the load's tables.  It gets the settings that the
# options give to all builds, and those for the build with this label.  Those override any further settings.
sub start_server
{
	my ($installation, $options, $label, %further) = @_;
	my %room = $options->{pgbench} ? (shared_buffers => _shared_buffers_mb($options) . 'MB') : ();
	my %common = %{ $options->{settings}{''} // {} };
	my %own = defined $label ? %{ $options->{settings}{$label} // {} } : ();
	my %for_load = map { %{ $_->{settings} } } Spinstress::Pgbench::Builtins::chosen($options);
	my %settings = (%for_load, %further, %common, %own);

	$room{max_connections} = $BACKENDS_PER_CLIENT * Spinstress::Server::connections_for($options->{workers})
	  if $options->{connect};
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
	return -f $given ? ($given, 1) : Spinstress::Pgbench::Builtins::split_weight($given);
}

# Return the text for the "workload" column of this load's runs.  A report recognizes runs under pgbench by its first
# word, and the checks on ordinary loads by its second.
sub name
{
	my ($self) = @_;
	my @builtins = @{ $self->{builtins} };
	my @parts = join ' ', map { basename($_) =~ tr/=:/  /r } @{ $self->{builtin} // $self->{script} };

	@parts = "contending for $builtins[0]{lock}" if @builtins == 1 && $builtins[0]{lock};
	push @parts, "scale $self->{scale}" unless @builtins && all { $_->{lock} } @builtins;
	push @parts, "$self->{protocol} protocol" if $self->{protocol} ne 'prepared';
	push @parts, 'connecting for each transaction' if $self->{connect};
	return ($self->{is_check} ? 'pgbench check: ' : 'pgbench ') . join ', ', @parts;
}

# pgbench gets a copy of a script, without a byte order mark, which it would send to the server.
sub _add_script
{
	my ($self, $path, $weight) = @_;
	my $copy = temp_file();

	write_file($copy->filename, read_file($path) =~ s/\A\xef\xbb\xbf//r);
	push @{ $self->{copies} }, { file => $copy, path => $path, weight => $weight };
	return;
}

# Takes the command's options, the server, and the installation whose pgbench is to be
# used.  All servers are driven by the same program, so that it cancels out.
sub new
{
	my ($class, $options, $server, $installation) = @_;
	my $self =
	  bless { %$options{qw(builtin script init scale protocol connect is_check)}, server => $server, copies => [] },
	  $class;
	my $library = $installation->library('spinstress_gate');

	$self->{program} = $installation->program('pgbench');
	refuse("this needs $self->{program}, which is not installed")
	  unless -x $self->{program};
	$self->{builtins} = [ Spinstress::Pgbench::Builtins::chosen($options) ];
	$self->_add_script(Spinstress::Pgbench::Builtins::path($_->{script}), $_->{weight})
	  for grep { $_->{script} } @{ $self->{builtins} };
	$self->_add_script(split_script($_)) for @{ $self->{script} // [] };

	# LD_PRELOAD cannot have a space in a path, so the library goes where it can be found by its name.
	$self->{gate_library} = basename($library);
	cp($library, $server->{cluster}{directory}) or die "could not copy $library: $!\n";
	return $self;
}

sub _run_file
{
	my ($self, $path, @options) = @_;
	my $cluster = $self->{server}{cluster};

	return run([ $cluster->{installation}->program('psql'), qw(-X -q -v ON_ERROR_STOP=1), @options, '-f', $path ],
		env => $cluster->env);
}

# Load the tables.  The user's own scripts may use those of pgbench.
sub set_up
{
	my ($self) = @_;
	my @builtins = @{ $self->{builtins} };

	run([ $self->{program}, qw(--initialize --quiet), "--scale=$self->{scale}" ], env => $self->{server}{cluster}->env)
	  if $self->{script} || any { !$_->{script} } @builtins;
	$self->_run_file(Spinstress::Pgbench::Builtins::path($_), "--variable=scale=$self->{scale}")
	  for uniq map { @{ $_->{set_up} } } @builtins;
	return $self unless defined $self->{init};

	$self->_run_file($self->{init});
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
	my @builtins = map { "--builtin=$_->{name}\@$_->{weight}" } grep { !$_->{script} } @{ $self->{builtins} };
	my @options = (
		'--no-vacuum', "--protocol=$self->{protocol}",
		"--client=$clients", "--jobs=$clients",
		"--time=$ENDLESS_SECONDS");

	# For its own scripts, pgbench reads the scale from its tables.
	push @options, "--scale=$self->{scale}" unless @builtins;
	push @options, '--connect' if $self->{connect};
	return (with_files_for($clients), $self->{program}, @options, @builtins, @files);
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
