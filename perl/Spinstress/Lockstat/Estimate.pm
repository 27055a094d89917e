package Spinstress::Lockstat::Estimate;

# Estimates the throughput that a lock or a cache line allows on a large machine.  docs/lockstat.md explains the model,
# and docs/benchmarks.md compares it with published figures.  Times are in nanoseconds.

use strict;
use warnings;

use List::Util qw(max);

# The model's two constants are what it costs to fetch a busy cache line from another CPU, and to hand a heavyweight
# lock to a process that has been asleep.
our ($LINE_FETCH, $WAKE_UP) = (100, 50_000);

# For the ends of the range, both costs are this many times higher and lower.
my $RANGE_FACTOR = 3;

# The same for the postmaster's time.  A fork costs more with more processes and CPUs, and less with warm caches.
my $POSTMASTER_FACTOR = 2;

# Return the busy times for "tps", "tps_low" and "tps_high".  Takes what one transaction needs: the time "held", and the
# numbers of "fetches" and "wake_ups".
sub busy_times
{
	my (%use) = @_;
	my $cost = $LINE_FETCH * $use{fetches} + $WAKE_UP * $use{wake_ups};

	return (
		tps => $use{held} + $cost,
		tps_low => $use{held} + $cost * $RANGE_FACTOR,
		tps_high => $use{held} + $cost / $RANGE_FACTOR);
}

# Return the same for the postmaster, given its CPU time for one connection.
sub busy_times_of_postmaster
{
	my ($ns) = @_;
	return (tps => $ns, tps_low => $ns * $POSTMASTER_FACTOR, tps_high => $ns / $POSTMASTER_FACTOR);
}

# Turn busy times into throughputs with the same keys.  None can be below the "peak" that the server has been seen to
# reach, but the further key "estimate" has the figures as they were before that was considered.  Transactions that fail
# take their time too, so $seen also has the share that is "succeeding".
sub throughputs
{
	my ($seen, %busy_times) = @_;
	my %estimate = map { ($_ => 1e9 * $seen->{succeeding} / $busy_times{$_}) } keys %busy_times;

	return (estimate => \%estimate, map { ($_ => max($estimate{$_}, $seen->{peak})) } keys %estimate);
}

1;
