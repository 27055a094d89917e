package Spinstress::Server::Pgbench;

# pgbench on a throwaway server.

use strict;
use warnings;

use File::Basename qw(basename);
use List::Util qw(min);
use POSIX ();

use Spinstress::Cleanup qw(scratch_group temp_file);
use Spinstress::Server;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(read_file write_file spawn reap run);

our @BUILTINS = qw(select-only simple-update tpcb-like spinlock);

# Our own load.  Each call reads the WAL insert position under its spinlock, and
# does nothing else, so two clients already contend, on any server.
our $SPINLOCK_SCRIPT =
  'SELECT max(greatest(' . join(', ', ('pg_current_wal_insert_lsn()') x 10) . ")) FROM generate_series(1, 1000);\n";

my $MB_PER_SCALE = 16;

# Clients that share a thread of pgbench's are fast or slow by which CPUs the scheduler has put
# their backends on, and stay so.  A thread for each halves the scatter between two runs.
my $THREADS_PER_CPU = 4;

# How much of a script is run to learn what it does.
my ($STUDY_MS, $MOST_PASSES) = (300, 1000);

# pgbench has a file for each client, and some more.  Most versions do not raise their own limit.
my $SPARE_FILES = 16;

# The words that go before a pgbench command, so that it may open the files of so many clients.
sub with_files_for
{
	my ($clients) = @_;
	my $files = $clients + $SPARE_FILES;

	return if $files <= (POSIX::sysconf(POSIX::_SC_OPEN_MAX) // $files);
	return ('sh', '-c', qq{ulimit -S -n $files && exec "\$@"}, 'sh');
}

# Fill in the defaults of the command's options.
sub choose_load
{
	my ($options, $usual) = @_;

	$options->{builtin} //= $usual unless defined $options->{script};
	$options->{scale} //= 10;
	$options->{protocol} //= 'prepared';
	return;
}

# A throwaway server with the settings that the options give to all sides, and to the one
# with this label, and with room for the load's tables.
sub start_server
{
	my ($installation, $options, $label) = @_;
	my %room = $options->{pgbench} ? (shared_buffers => min(128 + $MB_PER_SCALE * $options->{scale}, 4096) . 'MB') : ();
	my %settings = map { %{ $options->{settings}{$_} // {} } } '', $label // ();
	my $server = eval { Spinstress::Server->throwaway($installation, $options->{workers}, %room, %settings) };

	die $@ . "Install that library into this build; contrib's are not part of a plain \"make install\".\n"
	  if !$server && $@ =~ /could not access file/;
	die $@ unless $server;

	# The server takes any name with a dot for the setting of some library yet to be loaded.
	for my $name (grep { /\./ } sort keys %settings)
	{
		die qq{unrecognized configuration parameter "$name"; is its library in shared_preload_libraries?\n}
		  unless $server->session->query('SELECT 1 FROM pg_settings WHERE lower(name) = ' . literal($name));
	}
	return $server;
}

# What the runs of this load have for their workload.  A report knows them by its first word.
sub name
{
	my ($self) = @_;
	my $load =
		$self->{own} ? 'contending for the spinlock of the WAL insert position'
	  : defined $self->{script} ? basename($self->{script}) =~ tr/=/ /r . ", scale $self->{scale}"
	  : "$self->{builtin}, scale $self->{scale}";

	return "pgbench $load" . ($self->{protocol} eq 'prepared' ? '' : ", $self->{protocol} protocol");
}

# Takes the command's options, and then the program and the server.  All servers are
# driven by the same program, so that it cancels out.
sub new
{
	my ($class, $options, %self) = @_;

	%self = (%self, %$options{qw(builtin script init scale protocol)});
	my $own = ($self{builtin} // '') eq 'spinlock';

	# pgbench would take an "@" in the file's name for a weight, so it gets a copy.
	$self{script_file} = temp_file() if $own || defined $self{script};
	write_file($self{script_file}->filename, $own ? $SPINLOCK_SCRIPT : read_file($self{script})) if $self{script_file};
	$self{own} = $own;
	return bless \%self, $class;
}

sub _in_users_terms
{
	my ($self, $error) = @_;
	return defined $self->{script} ? $error =~ s/\Q$self->{script_file}\E/$self->{script}/gr : $error;
}

sub _run
{
	my ($self, @command) = @_;
	return eval { run(\@command, env => $self->{server}{cluster}->env) } // die $self->_in_users_terms($@);
}

sub _command
{
	my ($self, $clients, @limit) = @_;

	return (
		with_files_for($clients),
		$self->{program},
		'--no-vacuum',
		"--protocol=$self->{protocol}",
		"--client=$clients",
		'--jobs=' . min($clients, $THREADS_PER_CPU * $self->{server}->fact('usable_cpus')),
		@limit,
		$self->{script_file} ? ("--file=$self->{script_file}", "--scale=$self->{scale}") : "--builtin=$self->{builtin}"
	);
}

# Load the tables, and see at once whether the script works.
sub set_up
{
	my ($self) = @_;

	$self->_run($self->{program}, '--initialize', '--quiet', "--scale=$self->{scale}") unless $self->{own};
	$self->_run($self->{server}{cluster}{installation}->program('psql'), qw(-X -q -v ON_ERROR_STOP=1 -f), $self->{init})
	  if defined $self->{init};
	($self->{first_ms}) = $self->run_alone(1) =~ /^latency average = ([\d.]+) ms/m;
	return $self;
}

# Have one client make so many transactions, with the same random numbers every time.
sub run_alone
{
	my ($self, $transactions) = @_;
	return $self->_run($self->_command(1, "--transactions=$transactions", '--random-seed=1'));
}

# How many passes through the user's script take only a moment; 0 for a built-in one.
sub passes_to_study
{
	my ($self) = @_;
	return defined $self->{script} ? min(POSIX::ceil($STUDY_MS / ($self->{first_ms} || 1)), $MOST_PASSES) : 0;
}

# After a restart, clear away what earlier runs left, and bring the tables into memory again.
# It takes any number of these objects, whose servers all do so at once.
sub warm_up
{
	my (@pgbenches) = @_;
	my @sessions = map { $_->{server}->session } grep { !$_->{own} } @pgbenches;

	$_->submit(<<'END') for @sessions;
SET client_min_messages = error;
VACUUM;
SET enable_seqscan = off;
DO $$ BEGIN PERFORM sum(abalance) FROM public.pgbench_accounts WHERE aid > 0; EXCEPTION WHEN others THEN NULL; END $$;
CHECKPOINT
END
	$_->output for @sessions;
	return;
}

# Put the load on, until stop() or the end of the command.
sub start
{
	my ($self, $clients) = @_;

	$self->{log} = temp_file();
	$self->{pid} = spawn(
		[ $self->_command($clients, '--time=86400') ],
		env => $self->{server}{cluster}->env,
		group => scratch_group(),
		stdout => $self->{log},
		stderr => $self->{log});
	return;
}

sub stop
{
	my ($self) = @_;
	my $pid = delete $self->{pid} or return;

	kill 'TERM', $pid;
	reap($pid);
	return;
}

# Die with its own words if the pgbench of start() has lost a client, or could not connect.
sub check
{
	my ($self) = @_;
	my $output = read_file($self->{log}->filename);

	die $self->_in_users_terms("pgbench failed:\n$output") if $output =~ /^pgbench: (?:error|fatal): /m;
	return;
}

1;
