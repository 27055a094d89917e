package Spinstress::Pgbench::Calibration;

# The calibration run: a short first run of a load, which shows how that load has to be measured.

use strict;
use warnings;

use List::Util qw(max);

use Spinstress::Pgbench::Tally;
use Spinstress::Server::Session qw(literal);

# All times are in seconds.
my ($DURATION, $SLICES) = (0.5, 10);
my $FOREVER = 1e6;

# Clients that sleep are left out of the measurement if they can have at most this share of the transactions.
my $IDLERS_SHARE = 0.01;

# The CPUs are saturated if the load keeps them busy for this share of the time.
my $SATURATED = 0.85;

sub _count_sleepers
{
	my ($load, @pids) = @_;
	my $sql =
	  q{SELECT count(*) FROM pg_stat_activity WHERE pid = ANY (%s::int[]) AND (state LIKE 'idle%%' OR wait_event = 'PgSleep')};

	return $load->while_thawed(sub { $load->{server}->session->query(sprintf $sql, literal(\@pids)) });
}

# Can the clients that have finished no transaction in this time be left out?  They must be asleep, and too slow to
# affect the throughput.
sub _may_leave_out
{
	my ($load, $tally, $seconds) = @_;
	my @idlers = $tally->idlers or return 1;

	return @idlers <= $IDLERS_SHARE * $tally->rate * $seconds
	  && @idlers == _count_sleepers($load, @idlers);
}

# Calibrate a Spinstress::Pgbench::Load with this many clients. $slice is code that runs a slice, given its length in
# seconds.  Returns nothing if a transaction outlasts the timeout.
#
# Otherwise the result has the length of a slow transaction, and whether to pin the clients.  If some clients are
# idle, it also has the idle_threshold that tells them from the others.
sub at
{
	my ($load, $clients, $timeout, $slice) = @_;
	my $tally = Spinstress::Pgbench::Tally->new;

	# If each CPU is kept busy by one client and its backend, pinning them only removes the noise of the scheduler's
	# poor placements.  Any other load would behave differently when pinned, and so would new backends.
	my $may_pin = $clients == $load->{server}->fact('usable_cpus') && !$load->{pgbench}{connect};

	# With this threshold, no slice waits for a client until that has finished its first transaction.
	$load->start(clients => $clients, idle_threshold => $FOREVER, pin => $may_pin);
	$slice->($DURATION / $SLICES) // return;

	# Add up the slices' own time, which leaves out any time for which the user has suspended us.
	my ($seconds, $before) = (0, $load->cpu_seconds);
	until ($seconds >= $DURATION && $tally->total('all_transactions') && _may_leave_out($load, $tally, $seconds))
	{
		my $window = max($DURATION / $SLICES, $tally->slow_transaction);
		my $made = $slice->($window) // return;

		$tally->add($made);
		$seconds += max($window, map { $_->{all_time} / 1e9 } @{ $made->{clients} });
		return if defined $timeout && $seconds > 2 * $DURATION + $timeout;
	}

	my $busy_cpus = ($load->cpu_seconds - $before) / $seconds;
	my %calibration =
	  (slow_transaction => $tally->slow_transaction, pin => $may_pin && $busy_cpus > $SATURATED * $clients);

	$calibration{idle_threshold} = $seconds if $tally->idlers;
	$load->stop;
	return \%calibration;
}

1;
