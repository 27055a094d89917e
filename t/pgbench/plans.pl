# What is made of a long run's course, and which plans follow from it.  The courses are made up, and need no server.

use strict;
use warnings;

use List::Util qw(all max);
use Test::More;

use Spinstress::Comparison::LongRuns;
use Spinstress::Comparison::Plan;
use Spinstress::Pgbench::Course;
use Spinstress::Pgbench::LongRun;
use Spinstress::Pgbench::Tally;

srand 1;

# Make a long run of 2 clients whose throughput at each time is given by some code, and scatters by a share.
sub long_run
{
	my ($tps_at, $scatter, %bounds) = @_;
	my $slice = sub {
		my ($seconds, %option) = @_;
		my ($course, $transactions) = (Spinstress::Pgbench::Course->new, 0);

		while ($course->seconds < $seconds)
		{
			my $now = $course->seconds + $option{step};

			$transactions += $option{step} * $tps_at->($now - $option{step} / 2) * (1 + $scatter * (2 * rand() - 1));
			$course->add($now, int $transactions);
			last if $option{watch}->($course);
		}
		return { course => $course, clients => [], elapsed => 0 };
	};

	return Spinstress::Pgbench::LongRun::until_level(
		slice => $slice,
		clients => 2,
		slow_transaction => 0,
		least => 3,
		for_precision => 4,
		most => 30,
		%bounds);
}

sub levels
{
	my (@arguments) = @_;
	return map { long_run(@arguments)->{level} } 1 .. 20;
}

{
	my @flat = levels(sub { 10_000 }, 0.2);

	ok((all { $_->is_level && !$_->trend && abs($_->tps / 10_000 - 1) < 0.05 } @flat), 'a steady load is level');
	cmp_ok(scalar(grep { $_->warm_up == 0 } @flat), '>=', 14, 'and mostly needs no warm-up');
}

# Each of these begins at some share of its level, and closes the gap by a factor of e in so many seconds.
for my $case ([ 0.1, 0.05 ], [ 0.3, 0.3 ], [ 0.5, 2 ], [ 3, 1 ])
{
	my ($first, $seconds) = @$case;
	my $share_at = sub { 1 + ($first - 1) * exp(-$_[0] / $seconds) };
	my @levels = levels(sub { 10_000 * $share_at->($_[0]) }, 0.05);
	my @errors = map { abs($share_at->($_->warm_up) - 1) } @levels;

	ok((all { $_->is_level } @levels), "a load that begins at $first of its throughput is run until it is level");
	cmp_ok(max(@errors), '<', 0.15, 'and is warmed up until it is close to that');
	cmp_ok(max(map { $_->warm_up } @levels), '<', 6 * $seconds + 0.1, 'but no longer');
}

{
	my $share_at = sub { 1 - 0.4 * exp(-$_[0] / 3) };
	my @plans =
	  map { (Spinstress::Comparison::Plan::for_level_load(builds_with({ warm_up => $_->warm_up, writes => 1 })))[0] }
	  levels(sub { 10_000 * $share_at->($_[0]) }, 0.25);
	my @shares = sort { $a <=> $b } map { $share_at->($_->{warm_up} + $_->{run} / 2) } @plans;

	cmp_ok($shares[0], '>', 0.96, 'the long tail of a slow warm-up is not measured');
}

ok((all { $_->trend < 0 } levels(sub { 10_000 / sqrt $_[0] }, 0.1)), 'a table that bloats never levels off');
ok((all { $_->trend < 0 } levels(sub { 100 / sqrt 1 + $_[0] }, 0.1)), 'even with few transactions');
ok((all { $_->trend > 0 } levels(sub { 1000 * $_[0] }, 0.1)), 'nor does a load that keeps getting faster');
ok((all { !$_->trend } levels(sub { $_[0] < 1 ? 10_000 : $_[0] < 2 ? 9500 : 8000 }, 0.02, most => 3)),
	'a machine that slows down by a fifth is no trend');
ok((all { !$_->trend && $_->warm_up < 0.5 } levels(sub { abs($_[0] - 1.6) < 0.15 ? 3000 : 10_000 }, 0.03)),
	'a short stall is neither a trend nor a warm-up');

ok( (   all {
			long_run(sub { 10_000 }, 1)->{seconds} >= 4
		} 1 .. 5),
	'a run goes on while its scatter could hide a trend');

# A trial of a plan, in which the candidates have these throughputs.  Their long runs had 10,000 and 20,000 tps.
{
	my %runs = map {
		my $tps = 10_000 * $_;
		($_ => long_run(sub { $tps }, 0.02))
	} 1, 2;
	my $agrees = sub {
		my ($prewarm, @tps) = @_;
		my %tallies;

		for my $candidate (1, 2)
		{
			my %client = map { ($_ => 0) } qw(failed latency all_transactions all_time all_squares);

			$tallies{$candidate} = Spinstress::Pgbench::Tally->new->add(
				{ elapsed => 1e9, clients => [ +{ %client, transactions => shift @tps } ] });
		}
		return Spinstress::Comparison::LongRuns::agree_with(\%runs, \%tallies,
			{ prewarm => $prewarm, tolerance => 1.1 });
	};

	ok($agrees->(1, 9800, 20_500), 'a trial passes if each candidate has the throughput of its long run');
	ok(!$agrees->($_, 10_000, 15_000) && !$agrees->($_, 13_000, 20_000), 'but not if one of them is off') for 0, 1;
	ok($agrees->(0, 8000, 16_000) && !$agrees->(1, 8000, 16_000), 'on a steady machine, a shortcut may not drift');
	ok(!$agrees->(0, 5000, 10_000), 'and no plan may halve all throughputs');

	$runs{2} = long_run(sub { 20_000 * (1 + 0.12 * sin 6.28 * $_[0]) }, 0.02);
	ok($agrees->(1, 8500, 17_000), 'it may drift as far as a long run has wandered');
	ok(!$agrees->(1, 10_000, 13_000), 'which does not excuse one candidate that is far off');
}

# Describe a case of two builds, of which the second has a long run with these keys.
sub builds_with
{
	my ($long_run, %more) = @_;
	my %level = (trend => 0, warm_up => 0, writes => 0, periods => {}, busy_cpus => 2);

	return {
		long_runs => [ +{%level}, +{ %level, %$long_run } ],
		loads => 2,
		turns => 1,
		slice => 0.005,
		run => 0.06,
		setting_up => 2,
		%more
	};
}

{
	my $plans = sub { Spinstress::Comparison::Plan::for_level_load(builds_with(@_)) };
	my @reading = $plans->({ warm_up => 2 });
	my @writing = $plans->({ warm_up => 2, writes => 1 });
	my @sharing = $plans->({ warm_up => 2, writes => 1 }, loads => 1, turns => 2);

	ok($reading[0]{prewarm} && $reading[0]{restart}, 'a load that only reads may be prewarmed after a restart');
	ok( (all { $_->{restart} && !$_->{prewarm} && $_->{warm_up} >= 2 } @writing),
		'builds that write are all warmed up for as long as the slowest needs');
	ok(!$sharing[0]{restart}, 'but strategies can keep their server');
	ok((all { $_->{tolerance} || $_->{slice} == $_->{run} && $_->{warm_up} >= 2 } @reading, @writing, @sharing),
		'only whole runs after the whole warm-up are used without a trial');
	ok((all { $_->{run} == 0.1 } $plans->({ warm_up => 2 }, asked => 0.1)), 'a length that was asked for is kept');
	ok((all { $_->{slice} >= 1 } $plans->({ warm_up => 2, busy_cpus => 0.9 })), 'idle CPUs need long slices');
	is(($plans->({ busy_cpus => 1.8 }))[0]{slice}, 0.005, 'but not if the candidates use the CPUs much alike');
}

{
	my $plan = sub { Spinstress::Comparison::Plan::for_equal_age(builds_with(@_)) };
	my ($falling, $rising) = map { +{ trend => $_ } } -1, 1;
	my $vacuum = { periods => { autovacuum => 60 } };

	ok((all { Spinstress::Comparison::Plan::depends_on_age(builds_with($_)) } $falling, $rising, $vacuum),
		'a trend or background work in one build is enough to compare at equal age');
	ok(!Spinstress::Comparison::Plan::depends_on_age(builds_with({ warm_up => 9 })), 'but not a long warm-up');
	is($plan->($falling, seconds => 10)->{equal_age}, 30, 'a default time limit does not lower the age');
	is($plan->($falling, seconds => 72, is_firm => 1)->{equal_age}, 10, 'a given one does');
	ok($plan->($falling, seconds => 30, is_firm => 1)->{needed}, 'but not without bound');
	ok($plan->($rising, seconds => 72, is_firm => 1)->{needed}, 'and not for a server that may still be warming up');
	is($plan->($vacuum)->{equal_age}, 120, 'a run lasts for two periods of background work');

	my $needed = $plan->($vacuum, seconds => 45)->{needed};
	is($plan->($vacuum, seconds => $needed - 2 * 30, is_firm => 1)->{equal_age},
		120, 'the time that a refusal names is enough, after the longest long runs');
}

done_testing();
