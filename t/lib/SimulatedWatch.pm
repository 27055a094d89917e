package SimulatedWatch;

# A watch of a simulated server.  Its clock is simulated too, and moves on at the pace that the watch asks for.

use strict;
use warnings;

use Exporter qw(import);

use Spinstress::Trace::Analyze::Observations;
use Spinstress::Trace::Sample::Activity;
use Spinstress::Trace::Sample::Gaps;
use Spinstress::Trace::Watch::Stalls;

our @EXPORT_OK = qw(working contending queue);

our $EPOCH = 1_800_000_000;

# Takes code that is called with the trace of each stall, and code for the end of each that went on.
sub new
{
	my ($class, $report, $report_end) = @_;
	my $stalls = Spinstress::Trace::Watch::Stalls->new(
		observe => sub { Spinstress::Trace::Analyze::Observations->new },
		take_gaps => sub { Spinstress::Trace::Sample::Gaps->new },
		report => $report,
		report_end => $report_end // sub { });

	return bless { stalls => $stalls, seconds => 0, samples => 0 }, $class;
}

sub _session_row
{
	my ($pid, $since, $event, $state, $query) = @_;
	my $details = join "\x01", $event, $state, 'client backend', "application $pid", 'user', 'database', $query;
	my $time = $EPOCH + $since;

	return "$pid,$time,$time,,,,1|" . ($state eq 'active' ? 'counted' : '') . '|' . unpack 'H*', $details;
}

# Each of the next three returns rows of a sample.  These sessions have been at work since the last one.
sub working
{
	my (@pids) = @_;
	return "@pids|lately|";
}

# These have just begun to wait for an LWLock.
sub contending
{
	my ($now, @pids) = @_;
	return map { _session_row($_, $now, 'LWLock:WALWrite', 'active', "INSERT INTO t$_ VALUES (1)") } @pids;
}

# These have waited since some time for a lock whose holder is idle in a transaction.
sub queue
{
	my ($since, $holder, @pids) = @_;
	my @requests = ("$holder,1/$holder,Exclusive,1,", map { "$_,1/$_,Share,0," . ($EPOCH + $since) } @pids);

	return (
		_session_row($holder, $since, '', 'idle in transaction', "SELECT take($holder)"),
		(map { _session_row($_, $since, 'Lock:advisory', 'active', "SELECT wait_for_$holder()") } @pids),
		"@requests|lock|advisory,1,,,,,,0,$holder,1");
}

sub _sample
{
	my ($time, $reads_lock_table, @rows) = @_;
	my $has_queue = $reads_lock_table && grep { /\|lock\|/ } @rows;

	return Spinstress::Trace::Sample::Activity::parse(join "\n", "0|$time|1|180000|64|1",
		$has_queue ? (@rows, '|lock_rows|1') : grep { !/\|lock\|/ } @rows);
}

# Go on until this many seconds after the start.  The code takes such a time, and returns the rows of a sample, or undef
# if the server does not answer.
sub run_until
{
	my ($self, $end, $server) = @_;

	while ($self->{seconds} < $end)
	{
		my %pace = $self->{stalls}->pace;
		my $now = $self->{seconds} += $self->{silent_since} ? 0.25 : (0.5 + rand) * ($pace{hurries} ? 1 / 6 : 0.5);
		my $rows = $server->($now);
		my %moment = (time => $EPOCH + $now, %$self{silent_since}, has_lock_table => 1);

		$self->{silent_since} = $rows ? undef : $self->{silent_since} // $moment{time};
		if ($rows)
		{
			$moment{sample} = _sample($moment{time}, $pace{hurries} || $pace{follows}, @$rows);
			$moment{gaps} = Spinstress::Trace::Sample::Gaps->new;
			$self->{samples}++;
		}
		$self->{stalls}->add(\%moment);
	}
	return $self;
}

# A server on which no session lasts for long, but for one that waits all the time.  In every 100 s it
# has a stall of 2 s, one of 7 s, a surge, and a silence.  Each session has an application and a query of its own.
sub changing_server
{
	my ($now) = @_;
	my ($round, $second) = (int($now / 100), $now - 100 * int($now / 100));
	my $pid = 1000 + 1000 * $round;
	my @rows = (queue(-60, 2, 3), working(map { $pid + $_ } 1 .. 8), contending($now, $pid + 100 + int 5 * $second));

	push @rows, queue(100 * $round + 10, $pid + 10, $pid + 11) if $second >= 10 && $second < 12;
	push @rows, queue(100 * $round + 20, $pid + 20, $pid + 21, $pid + 22) if $second >= 20 && $second < 27;
	push @rows, contending($now, map { $pid + $_ } 30 .. 49) if $second >= 70 && $second < 73;
	return $second >= 80 && $second < 83 ? undef : \@rows;
}

1;
