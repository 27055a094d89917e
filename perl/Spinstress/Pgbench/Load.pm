package Spinstress::Pgbench::Load;

# A throwaway server and its pgbench, which is run in slices.

use strict;
use warnings;

use List::Util qw(sum0);
use POSIX qw(sysconf _SC_CLK_TCK);
use Time::HiRes qw(time);

use Spinstress::Pgbench::Gate;
use Spinstress::Pgbench::Program;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(proc_file);

my $DECLARATION = <<'END';
CREATE FUNCTION public.spinstress_warm_up(relation oid, log_pages boolean) RETURNS void
AS 'spinstress_swap' LANGUAGE C STRICT
END

# Finds the tables that the load has read by an index or changed, and their indexes, as far as they fit into shared
# buffers.  In a long run, few changes to them need a full-page image, so the warm-up logs those images beforehand.
# It does not if that much WAL would bring about the next checkpoint.
my $RELATIONS_IN_USE = <<'END';
SELECT relation, changed AND upto < pg_size_bytes(current_setting('max_wal_size')) / 4 AS log_pages
FROM (SELECT r.*, pg_relation_size(relation) AS size, sum(pg_relation_size(relation)) OVER smallest_first AS upto
      FROM pg_stat_user_tables t, LATERAL (
          SELECT t.relid, n_tup_upd + n_tup_del > 0
          UNION ALL
          SELECT indexrelid, n_tup_upd > n_tup_hot_upd FROM pg_index WHERE indrelid = t.relid) r(relation, changed)
      WHERE (idx_scan > 0 OR n_tup_upd + n_tup_del > 0) AND schemaname !~ '^pg_'
      WINDOW smallest_first AS (ORDER BY pg_relation_size(relation), relation)) r
WHERE upto - size < pg_size_bytes(current_setting('shared_buffers'))
END

my $PROCESSES = <<'END';
SELECT pid, (backend_type NOT IN ('client backend', 'parallel worker'))::int
FROM pg_stat_get_activity(NULL) WHERE pid <> pg_backend_pid()
END

# The list of processes is cached for this long, since asking after every short slice would take too much time.
my $LIST_SECONDS = 0.1;

# The positions of user and system time among the fields of /proc/PID/stat that follow the name.
my @OWN_TIMES = (11, 12);
my @CHILDRENS_TIMES = (13, 14);

# Takes the command's options, and then the server and the installation that has the pgbench.
sub new
{
	my ($class, $options, $server, $installation) = @_;
	my $self = bless { server => $server }, $class;

	$self->{pgbench} = Spinstress::Pgbench::Program->new($options, $server, $installation)->set_up;
	$server->{cluster}->mark('spinstress_throwaway');
	$server->session->query("$DECLARATION; SELECT pg_stat_reset()");
	return $self;
}

# Return the SQL that warms up the load's relations.  Only with $may_log does it write full-page images.
sub _warm_up_sql
{
	my ($self, $may_log) = @_;
	my $sql = '';

	for my $row (@{ $self->{relations} // [] })
	{
		my $log_pages = $may_log && $row->{log_pages} ? 'true' : 'false';

		$sql .= sprintf 'SELECT public.spinstress_warm_up(%s::pg_catalog.oid, %s);', literal($row->{relation}),
		  $log_pages;
	}
	return $sql;
}

# After a restart, bring the load's tables into the state that they have in a long run.
# It takes any number of these objects, whose servers all do so at once.
sub warm_up
{
	my (@loads) = @_;

	$_->{relations} //= [ $_->{server}->session->rows($RELATIONS_IN_USE) ] for @loads;
	$_->{server}->session->submit($_->_warm_up_sql(1)) for @loads;
	$_->{server}->session->output for @loads;
	return;
}

# Make the next warm-up find out again which tables the load uses.
sub forget_relations
{
	my ($self) = @_;
	delete $self->{relations};
	return;
}

# Start pgbench with its clients at the gate.  %how is as for a Spinstress::Pgbench::Gate.
sub start
{
	my ($self, %how) = @_;

	$self->stop;
	$self->{gate} = Spinstress::Pgbench::Gate->new($self->{pgbench}, %how, warm_up => $self->_warm_up_sql(0));
	return;
}

sub stop
{
	my ($self) = @_;

	delete @$self{qw(gate cpu_ms processes)};
	return $self->thaw;
}

# Send SIGSTOP to the checkpointer and the other background processes, so that their work does not fall into another
# server's slices.  No client is stopped: between two slices they wait at the gate, and an idle one has to go on with
# its own sleep.
sub freeze
{
	my ($self) = @_;
	my $processes = $self->_processes;

	$self->{frozen} = [ grep { $processes->{$_} } keys %$processes ];
	$self->{server}{cluster}->signal(STOP => @{ $self->{frozen} });
	return;
}

sub thaw
{
	my ($self) = @_;
	$self->{server}{cluster}->signal(CONT => @{ delete $self->{frozen} }) if $self->{frozen};
	return;
}

# Return the fields of a process's file in /proc, or nothing if the process has gone.
sub _proc_fields
{
	my ($pid, $file) = @_;
	my $text = proc_file(0 + $pid, $file);

	# "stat" begins with the pid and a name in parentheses, which may contain spaces.  Leave those out.
	$text =~ s/.*\) //s;
	return split ' ', $text;
}

# Return the sum of some times in a process's /proc/PID/stat, in seconds.
sub _stat_seconds
{
	my ($pid, @positions) = @_;
	my @ticks = (_proc_fields($pid, 'stat'))[@positions];

	return sum0(@ticks) / sysconf(_SC_CLK_TCK);
}

# Return a hash that tells, by the pid of each of the server's processes, whether that is a background process.
sub _processes
{
	my ($self) = @_;

	return $self->{processes} if $self->{processes} && time - $self->{listed} < $LIST_SECONDS;
	$self->{listed} = time;
	return $self->{processes} = { split /[|\n]/, $self->{server}->session->query($PROCESSES) };
}

# Return the server's CPU time so far, or 0 if the kernel does not report it.  The time of a process that has exited,
# such as a parallel worker, is counted among that of the postmaster's children.
sub _cpu_ms
{
	my ($self) = @_;
	my $postmaster = $self->{server}{cluster}{started};
	my $ns = 0;

	for my $pid ($postmaster, keys %{ $self->_processes })
	{
		my ($running) = _proc_fields($pid, 'schedstat');
		$ns += $running // 0;
	}
	return 0 if $ns == 0;
	return $ns / 1e6 + 1000 * _stat_seconds($postmaster, @CHILDRENS_TIMES);
}

# The CPU time of the server and pgbench together, as of the latest slice.
sub cpu_seconds
{
	my ($self) = @_;
	return $self->{cpu_ms} / 1000 + _stat_seconds($self->{gate}{pid}, @OWN_TIMES);
}

# Run a slice with a window of this many seconds, and return it in the form that Spinstress::Pgbench::Tally takes.
# Returns nothing if a transaction outlasts the optional timeout, in seconds.  The option "meanwhile" is code that is
# called with the gate while the slice runs.
sub slice
{
	my ($self, $seconds, %option) = @_;
	my ($gate, $before) = @$self{qw(gate cpu_ms)};

	$gate->open_for($seconds);
	$option{meanwhile}->($gate) if $option{meanwhile};
	return unless $gate->closes_within($option{timeout} && 2 * $seconds + $option{timeout});

	my $slice = $gate->slice;
	$self->{cpu_ms} = $self->_cpu_ms;
	$slice->{used} = { $before ? (cpu_ms => $self->{cpu_ms} - $before) : () };
	return $slice;
}

1;
