package Spinstress::Comparison::Plan;

# Chooses how to measure one number of clients, from what the candidates' long runs have shown.  It makes no runs.
#
# A verdict is about the throughput that the long runs have levelled off at.  But they lie too far apart in time, and
# are too few, to give an interval.  So we look for the quickest kind of round that has the same throughput.
#
# A plan has these keys.  Times are in seconds.
#
#   restart        whether a round needs a new start of the server; if not, only the connections are new
#   prewarm        whether each new backend first reads the load's tables
#   warm_up        for how long the load then runs before it is measured
#   run            the length of a candidate's run
#   slice          the least length of the slices of that run
#   tolerance      if set, the plan is used only if a trial of it is within this ratio of the long runs
#   tries          how many trials it gets, since the machine may have a slow moment in one
#   slices_failed  set in the plan that is left if all trials have failed
#   equal_age      if set, each round loads the tables anew, and runs one server after the other for this long

use strict;
use warnings;

use List::Util qw(any max min);
use POSIX qw(ceil);

# A load that does not level off, or has background work, is compared over this long if the time limit allows.  No
# long run takes longer either.
our $USUAL_AGE = 30;

# A load that gets ever slower may be compared over this long.  One that is still getting faster may not, since its
# server would only be warming up.
my $LEAST_AGE = 4;

# A run has to last for this many periods of background work.  The restart before it is a checkpoint too.
my %PERIODS = (autovacuum => 2, checkpoint => 1.25);

# A default time limit is extended for runs of up to this length.
my $LONGEST_BY_DEFAULT = 60;

# The fewest rounds of long runs that get an interval, as in src/stats/totals.c.
my $FEWEST_ROUNDS = 3;

# New backends always get this long to fill their caches.  If the load needs over the second time, a shortcut is tried.
my ($LEAST_WARM_UP, $QUICK_WARM_UP) = (0.03, 0.2);

# When a long run counts as warm, it is still a few percent from its level.  So a round warms up this much longer.
my $WARM_UP_FACTOR = 1.25;

# A shortcut has to come this close to the long runs.  The load's own warm-up repeats what they did, and has the second
# tolerance.
my ($SHORTCUT_TOLERANCE, $TOLERANCE) = (1.07, 1.1);

# A plan with a quick warm-up gets this many trials.
my $QUICK_TRIES = 3;

# If slices do not have the throughput of the long runs, each run is one slice of at least this length.
my $WHOLE_RUN = 1;

# Candidates use the CPUs unevenly if one keeps this many times as many busy as another, and at least a whole one.
my $UNEVEN_RATIO = 1.5;

# Return the shortest warm-up, given the length of a slice.
sub quick_warm_up
{
	my ($slice) = @_;
	return max($LEAST_WARM_UP, $slice / 2);
}

# The other functions take a hash with:
#
#   long_runs  for each candidate its "trend" and "busy_cpus", its server's "warm_up", and its background work
#   loads      the number of servers
#   turns      the number of candidates on each of them
#   slice      the least length of a slice
#   run        the length of a run that the schedule has chosen
#   asked      the length of a run that the user has given, if any

# Does one candidate leave CPUs idle that another keeps busy?  Waking an idle CPU is part of what that costs.  Pinning
# avoids it, and so does a short slice that follows the other's.
sub uses_cpus_unevenly
{
	my ($case) = @_;
	my @busy = map { $_->{busy_cpus} } @{ $case->{long_runs} };

	return max(@busy) >= max(1, $UNEVEN_RATIO * min(@busy));
}

sub _slice
{
	my ($case) = @_;
	return uses_cpus_unevenly($case) ? max($case->{slice}, $WHOLE_RUN) : $case->{slice};
}

sub _warm_up
{
	my ($case) = @_;
	return max quick_warm_up($case->{slice}), map { $WARM_UP_FACTOR * ($_->{warm_up} // 0) } @{ $case->{long_runs} };
}

# Return the length of a run that includes all background work, or 0 if there is none.
sub _time_for_background_work
{
	my ($case) = @_;
	my $seconds = 0;

	for my $periods (map { $_->{periods} } @{ $case->{long_runs} })
	{
		$seconds = max($seconds, ceil($PERIODS{$_} * $periods->{$_})) for keys %$periods;
	}
	return $seconds;
}

# Does the load's throughput depend on the server's age, however long that has run?
sub depends_on_age
{
	my ($case) = @_;
	return _time_for_background_work($case) > 0 || any { $_->{trend} } @{ $case->{long_runs} };
}

# List the plans for a load that is level, in the order in which they are to be tried.  The last needs no trial.
sub for_level_load
{
	my ($case) = @_;
	my $warm_up = _warm_up($case);
	my $writes = any { $_->{writes} } @{ $case->{long_runs} };
	my $slice = _slice($case);
	my $plan = sub {
		my (%plan) = @_;

		# If warming up takes long, the run is made longer too, so that less of the time is wasted.
		my $run = $case->{asked} // max($case->{run}, $slice, $plan{warm_up} / $case->{turns} / 2);
		my $tries = $plan{warm_up} <= $QUICK_WARM_UP ? $QUICK_TRIES : 1;

		return { restart => 1, tries => $tries, slice => $slice, run => $run, %plan };
	};
	my $sliced = $plan->(warm_up => $warm_up, tolerance => $TOLERANCE);
	my $whole = max($sliced->{run}, $case->{asked} // $WHOLE_RUN);
	my @plans = ($sliced, $plan->(warm_up => $warm_up, run => $whole, slice => $whole, slices_failed => 1));

	# A load that only reads has only caches to fill.  After a restart, one that writes logs each page anew, so its
	# server has to stay up.  That would hide the luck of a start, unless all candidates share the server.
	my $quick = quick_warm_up($case->{slice});
	return @plans if $warm_up <= max($QUICK_WARM_UP, $quick) || $writes && $case->{loads} > 1;
	return ($plan->(restart => !$writes, prewarm => 1, warm_up => $quick, tolerance => $SHORTCUT_TOLERANCE), @plans);
}

# Return the plan for a load that depends on the server's age.  If the time does not suffice, the plan has only the
# seconds that the case would have "needed".  The hash also has:
#
#   setting_up  the time that it takes to load one server's tables anew
#   seconds     the time that is left, or undef if there is no limit
#   is_firm     whether that limit may not be extended
sub for_equal_age
{
	my ($case) = @_;
	my @trends = grep { $_ } map { $_->{trend} } @{ $case->{long_runs} };
	my $warm_up = @trends ? 0 : _warm_up($case);
	my $overhead = $case->{setting_up} + $warm_up;
	my $runs = $FEWEST_ROUNDS * $case->{loads};
	my $least = max($LEAST_AGE, _time_for_background_work($case), $case->{turns} * _slice($case));
	my $asked = $case->{turns} * ($case->{asked} // 0);
	my $age = max($least, $asked || $USUAL_AGE);

	$least = $age if $asked || any { $_ > 0 } @trends;
	if (defined $case->{seconds})
	{
		my $most = $case->{is_firm} ? int($case->{seconds} / $runs - $overhead) : max($LONGEST_BY_DEFAULT, $asked);

		return { needed => $runs * ($age + $overhead) + $case->{loads} * $USUAL_AGE } if $most < $least;
		$age = min($age, $most);
	}

	my $run = $age / $case->{turns};
	return { equal_age => $age, warm_up => $warm_up, run => $run, slice => $case->{turns} > 1 ? _slice($case) : $run };
}

1;
