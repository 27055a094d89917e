package Spinstress::Pgbench::Load;

# A throwaway server and its pgbench, which is run in slices.

use strict;
use warnings;

use List::Util qw(min sum0);
use POSIX qw(sysconf _SC_CLK_TCK);
use Time::HiRes qw(time);

use Spinstress::Pgbench::Course;
use Spinstress::Pgbench::Gate;
use Spinstress::Pgbench::Program;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(proc_file);

# A slice begins with a lead-in that is not measured.  This is its usual length, as a share of the measured window.
my $LEAD_IN_SHARE = 0.2;

my $DECLARATION = <<'END';
CREATE FUNCTION public.spinstress_prewarm(relation oid) RETURNS void AS 'spinstress_swap' LANGUAGE C STRICT
END

# Finds the tables that the load has read by an index, and their indexes, as far as they fit into shared buffers.
my $RELATIONS_IN_USE = <<'END';
SELECT relation
FROM (SELECT relation, pg_relation_size(relation) AS size, sum(pg_relation_size(relation)) OVER smallest_first AS upto
      FROM pg_stat_user_tables t,
          LATERAL (SELECT t.relid UNION ALL SELECT indexrelid FROM pg_index WHERE indrelid = t.relid) r(relation)
      WHERE idx_scan > 0 AND schemaname !~ '^pg_'
      WINDOW smallest_first AS (ORDER BY pg_relation_size(relation), relation)) r
WHERE upto - size < pg_size_bytes(current_setting('shared_buffers'))
END

my $PROCESSES = <<'END';
SELECT pid, (backend_type NOT IN ('client backend', 'parallel worker'))::int
FROM pg_stat_get_activity(NULL) WHERE pid <> pg_backend_pid()
END

# About how long it takes to make a new cluster, and to start it twice.
my $NEW_CLUSTER_SECONDS = 1.5;

# The list of processes is cached for this long, since asking after every short slice would take too much time.
my $LIST_SECONDS = 0.1;

# The positions of user and system time among the fields of /proc/PID/stat that follow the name.
my @OWN_TIMES = (11, 12);
my @CHILDRENS_TIMES = (13, 14);

# Takes the command's options, the server, and the installation that has the pgbench.  The tables are loaded at once,
# and "setting_up" is about how many seconds renew() takes.
sub new
{
	my ($class, $options, $server, $installation) = @_;
	my $self = bless { server => $server }, $class;
	my $began = time;

	$self->{pgbench} = Spinstress::Pgbench::Program->new($options, $server, $installation);
	$self->_set_up;
	$self->{setting_up} = time - $began + $NEW_CLUSTER_SECONDS;
	return $self;
}

sub _set_up
{
	my ($self) = @_;

	$self->{pgbench}->set_up;
	$self->{server}{cluster}->mark('spinstress_throwaway');
	$self->{server}->session->query($DECLARATION);
	delete $self->{prewarming};
	return;
}

# Throw the server's data away, load the tables anew, and restart it.
sub renew
{
	my ($self) = @_;

	$self->stop;
	$self->{server}->recreate;
	$self->_set_up;
	return $self->{server}->restart;
}

# Return the SQL by which a backend reads the load's tables.
sub _prewarming
{
	my ($self) = @_;

	return $self->{prewarming} ||= join '',
	  map { 'SELECT public.spinstress_prewarm(' . literal($_->{relation}) . '::pg_catalog.oid);' }
	  $self->{server}->session->rows($RELATIONS_IN_USE);
}

# Start pgbench with its clients at the gate.  %how is as for a Spinstress::Pgbench::Gate.  With "prewarm", each
# backend first reads the tables that the load has used so far.
sub start
{
	my ($self, %how) = @_;

	$self->stop;
	$self->{gate} =
	  Spinstress::Pgbench::Gate->new($self->{pgbench}, %how, first_query => $how{prewarm} ? $self->_prewarming : '');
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

	return if $self->{frozen};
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

# Call code that queries the server, and return its value.  A stopped process may hold a lock that the query needs.
sub while_thawed
{
	my ($self, $code) = @_;
	my $was_frozen = $self->{frozen};

	$self->thaw;
	my $value = $code->();
	$self->freeze if $was_frozen;
	return $value;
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
sub server_cpu_ms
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

sub postmaster_cpu_ns
{
	my ($self) = @_;
	return (_proc_fields($self->{server}{cluster}{started}, 'schedstat'))[0] // 0;
}

# The CPU time of the server and pgbench together, as of the latest slice.
sub cpu_seconds
{
	my ($self) = @_;
	return $self->{cpu_ms} / 1000 + _stat_seconds($self->{gate}{pid}, @OWN_TIMES);
}

# Run a slice with a window of this many seconds, and return it in the form that Spinstress::Pgbench::Tally takes.
# The options are:
#
#   timeout     the seconds that a transaction may take; if one takes longer, nothing is returned
#   lead_in     the seconds before the window, in place of the usual share
#   each_stops  true for a slice without a lead-in, in which no client goes on once the time is up
#   meanwhile   code to call once the slice has begun
#   step        with this, the slice gets a "course": a Spinstress::Pgbench::Course with a reading every so many seconds
#   watch       code to call with that course after each reading; the slice ends early once it returns true
sub slice
{
	my ($self, $seconds, %option) = @_;
	my ($gate, $before) = ($self->{gate}, $self->{cpu_ms} // $self->server_cpu_ms);
	my $lead_in = $option{each_stops} ? 0 : $option{lead_in} // $LEAD_IN_SHARE * $seconds;
	my $course = Spinstress::Pgbench::Course->new;

	$gate->begin($lead_in, $seconds, $option{each_stops});
	$option{meanwhile}->() if $option{meanwhile};
	while ($option{step} && $course->seconds < $lead_in + $seconds)
	{
		$gate->pause(min($option{step}, $lead_in + $seconds - $course->seconds));
		my @reading = $gate->progress($option{timeout}) or return;

		$course->add(@reading) or last;
		next unless $option{watch} && $option{watch}->($course);
		$gate->cut;
		last;
	}

	my $left = $option{step} ? 0 : $lead_in + $seconds;
	my $slice = $gate->result($option{timeout} && 2 * $left + $option{timeout}) // return;

	$self->{cpu_ms} = $self->server_cpu_ms;
	$slice->{used} = { $before ? (cpu_ms => $self->{cpu_ms} - $before) : () };
	$slice->{course} = $course if $option{step};
	return $slice;
}

1;
