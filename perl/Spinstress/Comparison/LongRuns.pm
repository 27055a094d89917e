package Spinstress::Comparison::LongRuns;

# Gives each candidate its long run: a newly started server runs the load without interruption, on the same
# connections, until its throughput is level.  Candidates that share a server follow each other on its connections.

use strict;
use warnings;

use List::Util qw(any max min uniq);

use Spinstress::Comparison::Plan;
use Spinstress::Pgbench::BackgroundWork;
use Spinstress::Pgbench::LongRun;
use Spinstress::Progress;
use Spinstress::Words qw(duration enumerated);

# All times are in seconds.  The long runs take at least this share of the time that their case has.  If the time limit
# is firm, one that is not level is given up at the second share, or sooner if it falls, to leave time for the rounds.
my ($LEAST_SHARE, $MOST_SHARE) = (0.25, 0.3);

# However short the time is, a server's first run takes this long.  In a shorter one, even select-only can look
# level while it is still filling shared buffers.
my $LEAST_SECONDS = 3;

# That run also goes on for this long while it is not level or not precise.  The later ones on its server need only
# give a throughput, and go on for the second time.
my ($FEWEST_TO_GIVE_UP, $FOR_A_THROUGHPUT) = (5, 1.5);

# After its long run, a server is watched for this share of that time, to see how much WAL it writes.
my ($WATCHED_SHARE, $LEAST_WATCHED) = (0.05, 0.1);

# A trial of a plan measures each candidate for at least this long.
our $TRIAL_SECONDS = 0.3;

# Between the long runs and a trial, the machine's speed may have changed by at most this ratio.
my $DRIFT = 1.25;

# Make one candidate's long run, given the bounds on its length.
sub _long_run
{
	my ($turns, $turn, %bounds) = @_;
	my $name = $turns->name_of($turn);
	my $age = $turns->age_of($turn);
	my $run = Spinstress::Pgbench::LongRun::until_level(
		%bounds,
		clients => $turn->{workers},
		slow_transaction => $turns->calibration($turn->{workers})->{slow_transaction},
		slice => sub { $turns->slice_of($turn, @_) },
		meanwhile => sub {
			Spinstress::Progress::show("running $name until its throughput is level", min($_[0] / $bounds{most}, 1));
		});

	return { %$run, name => $name, age => $age, trend => $run->{level}->trend };
}

# Make the long runs of the candidates that share a server.  The first has half of their time, since it also has to
# show how the server warms up.
sub _of_one_server
{
	my ($turns, $bounds, $first, @others) = @_;
	my ($least, $most) = @$bounds{qw(least most)};
	my $load = $turns->load_of($first);
	my @readings = $turns->background_work($first);

	$turns->connect_clients({}, $first);
	my $run = _long_run(
		$turns, $first,
		least => max($least / (@others ? 2 : 1), $LEAST_SECONDS),
		most => $most,
		is_hurried => $bounds->{is_hurried},
		for_precision => $FEWEST_TO_GIVE_UP);

	push @readings, $turns->background_work($first);
	$turns->warm_up($first, max($WATCHED_SHARE * $run->{seconds}, $LEAST_WATCHED));
	push @readings, $turns->background_work($first);

	my $horizon = $Spinstress::Comparison::Plan::USUAL_AGE;
	my $work =
	  $load->while_thawed(sub { Spinstress::Pgbench::BackgroundWork::of_load($load->{server}, $horizon, @readings) });
	my %runs = ($first->{candidate} => { %$run, warm_up => $run->{level}->warm_up });

	# It is the server that ages, so the others have the trend of the first.
	for my $turn (@others)
	{
		my $share = $least / 2 / @others;
		my %bounds = (least => $share, most => max($share, $FOR_A_THROUGHPUT), for_precision => $FOR_A_THROUGHPUT);

		$runs{ $turn->{candidate} } = { %{ _long_run($turns, $turn, %bounds) }, trend => $run->{trend} };
	}

	# Background work makes the throughput rise and fall in cycles, and a part of a cycle is no trend.
	$_ = { %$_, %$work, %{ $work->{periods} } ? (trend => 0) : () } for values %runs;
	return %runs;
}

# Make the long runs of some turns, given the Spinstress::Comparison::Turns whose servers have just been started, and
# the time for their case.  Returns by candidate what Spinstress::Pgbench::LongRun and ::BackgroundWork have found, with
# the candidate's "name", its "trend", the server's "age" before it, and for a server's first candidate its "warm_up".
sub make
{
	my ($turns, $time, @turns) = @_;
	my @loads = uniq map { $turns->load_of($_) } @turns;
	my $usual = $Spinstress::Comparison::Plan::USUAL_AGE;
	my $least = min($LEAST_SHARE * $time->{seconds} / @loads, $usual);
	my $most = $time->{is_firm} ? min(max($MOST_SHARE * $time->{seconds}, $FEWEST_TO_GIVE_UP), $usual) : $usual;
	my %runs;

	for my $load (@loads)
	{
		# Once one candidate is known not to level off, it does not matter whether the others would.
		$most = $least if any { $_->{trend} } values %runs;
		my %bounds = (least => $least, most => $most, is_hurried => $time->{is_firm});
		%runs = (%runs, _of_one_server($turns, \%bounds, grep { $turns->load_of($_) == $load } @turns));
	}
	return \%runs;
}

# Return the greatest ratio by which a long run's throughput has wandered.
sub _wandering
{
	my ($runs) = @_;
	my @ranges = map { [ $_->{level}->range ] } values %$runs;

	return min($DRIFT, max 1, map { $_->[1] / ($_->[0] || 1) } @ranges);
}

# Does each candidate have the throughput of its long run in a trial of a plan?  Takes the long runs and the trial's
# Spinstress::Pgbench::Tally objects, both by candidate.
sub agree_with
{
	my ($runs, $tallies, $plan) = @_;
	my @candidates = keys %$tallies;
	my $wandering = _wandering($runs);
	my $tolerance = max($plan->{tolerance}, $wandering);

	# A shortcut may leave all servers equally cold, which would look like a drift of the machine's speed.
	my $most_drift = $plan->{prewarm} ? $wandering : $DRIFT;
	my $drift = 1;

	$drift *= (($tallies->{$_}->tps || 1) / ($runs->{$_}{level}->tps || 1))**(1 / @candidates) for @candidates;
	$drift = min(max($drift, 1 / $most_drift), $most_drift);

	for my $candidate (@candidates)
	{
		my ($run, $tally) = ($runs->{$candidate}, $tallies->{$candidate});
		my $seconds = min($tally->seconds, $run->{seconds} / 3);
		my $tps = $tally->tps / $drift;
		my ($low, $high) = $run->{level}->range;
		my $nearest = min(max($tps, $low), $high);

		return 0 if $run->{level}->differ($tps, $nearest, $tolerance, $seconds);
	}
	return 1;
}

# Say what makes the throughput of some long runs depend on the server's age.
sub describe_ageing
{
	my (@runs) = @_;
	my ($unsteady) = grep { $_->{trend} } @runs;

	if (!$unsteady)
	{
		my %periods;

		for my $own (map { $_->{periods} } @runs)
		{
			$periods{$_} = max($periods{$_} // 0, $own->{$_}) for keys %$own;
		}
		return 'its runs have to include '
		  . enumerated(map { "the $_ that comes every " . duration($periods{$_}) } sort keys %periods);
	}

	my @tps = $unsteady->{course}->tps_in_parts(0, $unsteady->{seconds}, 5);
	return sprintf 'the throughput of %s %s from %.0f to %.0f tps in %s, and did not level off%s', $unsteady->{name},
	  $unsteady->{trend} > 0 ? 'rose' : 'fell', @tps[ 0, -1 ], duration($unsteady->{seconds}),
	  $unsteady->{trend} < 0 && $unsteady->{needs_vacuum} ? ' (autovacuum is off unless you --set autovacuum=on)' : '';
}

1;
