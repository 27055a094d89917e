package Spinstress::Pgbench::Calibration;

# A first look at a load, which tells how it has to be measured.

use strict;
use warnings;

use List::Util qw(max);

use Spinstress::Pgbench::Tally;
use Spinstress::Server::Session qw(literal);

# All times are in seconds.
my ($LOOK, $SLICES_PER_LOOK) = (0.5, 10);
my $FOREVER = 1e6;

# Clients that sleep are left out if they can have at most this share of the passes.
my $IDLERS_SHARE = 0.01;

# The CPUs are saturated if the load keeps them busy for this share of the time.
my $SATURATED = 0.85;

# Beside an open transaction, a load is watched for this long to see whether it keeps this share of its speed.
my ($AGEING, $KEPT_SHARE) = (3, 0.85);

sub _count_backends
{
	my ($load, $condition, @pids) = @_;
	return $load->{server}
	  ->session->query(sprintf 'SELECT count(*) FROM pg_stat_activity WHERE pid = ANY (%s::int[]) AND (%s)',
		literal(\@pids), $condition);
}

# After so many seconds, are the clients that have ended no pass asleep, and too slow to count?
sub _may_leave_out
{
	my ($load, $tally, $seconds) = @_;
	my @idlers = $tally->idlers or return 1;

	return @idlers <= $IDLERS_SHARE * $tally->rate * $seconds
	  && @idlers == _count_backends($load, q{state LIKE 'idle%' OR wait_event = 'PgSleep'}, @idlers);
}

# An open transaction keeps dead rows from being pruned, so that a load may get ever slower.
sub _ages
{
	my ($load, $tally, $slice) = @_;
	my $next_xid = sub { $load->{server}->session->query('SELECT pg_snapshot_xmax(pg_current_snapshot())') };
	my $began_at = $next_xid->();
	my $rate_over = sub { Spinstress::Pgbench::Tally->new->add($slice->($_[0]) // return 0)->rate };

	return 0 unless _count_backends($load, 'coalesce(backend_xid, backend_xmin) IS NOT NULL', $tally->idlers);
	$rate_over->($LOOK);
	return 0 if $next_xid->() == $began_at;
	$rate_over->($AGEING - 2 * $LOOK);
	return $rate_over->($LOOK) < $KEPT_SHARE * $tally->rate;
}

# Run so many clients of a Spinstress::Pgbench::Load, by code that makes a slice of so many seconds.  Returns
# nothing if a pass outlasts the patience.  Otherwise it tells the slow_pass, whether to pin the
# clients, and whether the load ages.  If some clients only idle, idle_pass tells them from the others.
sub at
{
	my ($load, $clients, $patience, $slice) = @_;
	my $tally = Spinstress::Pgbench::Tally->new;

	# If each CPU is kept busy by one client and its backend, pinning them only takes away
	# the scheduler's lapses.  Any other load would behave differently.
	my $may_pin = $clients == $load->{server}->fact('usable_cpus');

	# With this idle_pass, every client makes its first pass without being waited for.
	$load->start(clients => $clients, idle_pass => $FOREVER, pin => $may_pin);
	$slice->($LOOK / $SLICES_PER_LOOK) // return;

	# We go by the slices' own time, which leaves out any for which the user has suspended us.
	my ($seconds, $before) = (0, $load->cpu_seconds);
	until ($seconds >= $LOOK && $tally->total('all_passes') && _may_leave_out($load, $tally, $seconds))
	{
		my $window = max($LOOK / $SLICES_PER_LOOK, $tally->slow_pass);
		my $made = $slice->($window) // return;

		$tally->add($made);
		$seconds += max($window, map { $_->{all_time} / 1e9 } @{ $made->{clients} });
		return if defined $patience && $seconds > 2 * $LOOK + $patience;
	}

	my $busy_cpus = ($load->cpu_seconds - $before) / $seconds;
	my %look = (slow_pass => $tally->slow_pass, pin => $may_pin && $busy_cpus > $SATURATED * $clients);

	%look = (%look, idle_pass => $seconds, ages => _ages($load, $tally, $slice)) if $tally->idlers;
	$load->stop;
	$load->forget_relations;
	return \%look;
}

1;
