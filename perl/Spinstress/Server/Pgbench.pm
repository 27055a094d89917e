package Spinstress::Server::Pgbench;

# pgbench on a throwaway server, measured as if it were a run.

use strict;
use warnings;

use File::Basename qw(basename);
use List::Util qw(min);
use POSIX qw(strftime);
use Time::HiRes qw(time);

use Spinstress::Cleanup qw(temp_file);
use Spinstress::System qw(read_file write_file spawn reap run);

our @BUILTINS = qw(select-only simple-update tpcb-like spinlock);

# Our own load.  Each call reads the WAL insert position under its spinlock, and
# does nothing else, so two clients already contend, on any server.
our $SPINLOCK_SCRIPT =
  'SELECT max(greatest(' . join(', ', ('pg_current_wal_insert_lsn()') x 10) . ")) FROM generate_series(1, 1000);\n";

# The name that the runs of a load have for their workload.
sub load_name
{
	my (%load) = @_;

	return 'pgbench contending for the spinlock of the WAL insert position' if ($load{builtin} // '') eq 'spinlock';
	return
		'pgbench '
	  . (defined $load{script} ? basename($load{script}) =~ tr/=/ /r : $load{builtin})
	  . ", scale $load{scale}";
}

# Takes program, server, scale, time, builtin or script, and perhaps init.  All
# servers are driven by the same program, so that it cancels out.
sub new
{
	my ($class, %self) = @_;
	my $own = ($self{builtin} // '') eq 'spinlock';

	# pgbench would take an "@" in the file's name for a weight, so it gets a copy.
	$self{script_file} = temp_file() if $own || defined $self{script};
	write_file($self{script_file}->filename, $own ? $SPINLOCK_SCRIPT : read_file($self{script})) if $self{script_file};
	$self{own} = $own;
	return bless \%self, $class;
}

sub _run
{
	my ($self, @command) = @_;
	my $output = eval { run(\@command, env => $self->{server}{cluster}->env) };

	return $output if defined $output;
	die $self->{script_file} && defined $self->{script} ? $@ =~ s/\Q$self->{script_file}\E/$self->{script}/gr : $@;
}

sub _command
{
	my ($self, $clients, @limit) = @_;

	return (
		$self->{program},
		qw(--no-vacuum --protocol=prepared),
		"--client=$clients",
		'--jobs=' . min($clients, $self->{server}->fact('usable_cpus')),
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
	$self->_run($self->_command(1, '--transactions=1'));
	return $self;
}

# After a restart, clear away what earlier runs left, and bring the tables into memory again.
sub warm_up
{
	my ($self) = @_;

	$self->{server}->session->query(<<'END') unless $self->{own};
SET client_min_messages = error;
VACUUM;
SET enable_seqscan = off;
DO $$ BEGIN PERFORM sum(abalance) FROM public.pgbench_accounts WHERE aid > 0; EXCEPTION WHEN others THEN NULL; END $$;
CHECKPOINT
END
	return;
}

# Call some code while the load is on, unmeasured, and return its value.
sub while_running
{
	my ($self, $clients, $code) = @_;
	my $log = temp_file();
	my $pid = spawn(
		[ $self->_command($clients, '--time=60') ],
		env => $self->{server}{cluster}->env,
		stdout => $log,
		stderr => $log);
	my $value = eval { $code->() };
	my $error = $@;

	kill 'TERM', $pid;
	reap($pid);
	return $value // die $error;
}

# A backend's own count of context switches is lost when it exits, which it has
# by the time that pgbench ends.  So we count those of the whole machine.
sub _context_switches
{
	return -r '/proc/stat' && read_file('/proc/stat') =~ /^ctxt (\d+)/m ? $1 : undef;
}

# A spinstress_result with clients for workers, and transactions for acquisitions.
# pgbench counts only those that succeeded, and fails if a client was aborted.
sub measure
{
	my ($self, $step) = @_;
	my ($began, $before) = (time, _context_switches());
	my $output = $self->_run($self->_command($step->{workers}, "--time=$self->{time}"));
	my ($ended, $after) = (time, _context_switches());

	my ($tps) = $output =~ /^tps = ([\d.]+)/m;
	my ($transactions) = $output =~ /actually processed: (\d+)/;
	my ($failed) = $output =~ /^number of failed transactions: ([1-9]\d*)/m;
	die "pgbench completed no transaction:\n$output" unless $transactions && $tps && $tps > 0;

	return {
		%$step{qw(strategy workload workers)},
		started_at => strftime('%Y-%m-%dT%H:%M:%SZ', gmtime $began),
		elapsed_ms => 1000 * ($ended - $began),
		acquisitions => 0 + $transactions,
		ns_per_op => 1e9 / $tps,
		voluntary_switches => defined $before ? $after - $before : undef,
		warnings => [
			$failed
			? "failed transactions: $failed were rolled back, and are not counted; use a lower isolation level"
			: ()
		]
	};
}

1;
