package Bench::Verdicts;

# How often verdicts are right, how soon they come, and what many of them cost.

use strict;
use warnings;

use List::Util qw(max);
use Time::HiRes qw(sleep time);

use Bench::Common qw(:all);
use Spinstress::System qw(read_file spawn reap);

sub verdict
{
	my ($arguments) = @_;
	return $session->query("SET client_min_messages = warning; SELECT verdict FROM spinstress_compare($arguments)");
}

sub verdicts
{
	for my $workers (1, 2)
	{
		my $false = grep { verdict("'postgres', 'postgres', '{$workers}', '', '10ms'") =~ /faster|slower/ } 1 .. 100;
		show("false differences in 100, $workers worker(s)", $false, undef, 9);
	}

	my $found;
	my @seconds = map {
		seconds_for(sub { $found += verdict(q{'postgres', 'postgres extra=20ns', '{1}', 'hold=400ns'}) eq 'slower' })
	} 1 .. 10;
	show('a planted 5% found, of 10', $found, 9, undef);
	show('the slowest of those (s)', max(@seconds), undef, 5);

	my $smallest = 5;
	for my $percent (1, 0.5)
	{
		my $arguments = sprintf q{'postgres', 'postgres extra=%dns', '{1}', 'hold=400ns', '20ms', 190, margin => 0},
		  4 * $percent;
		my $hits;
		my $took = seconds_for(
			sub {
				$hits = grep { verdict($arguments) eq 'slower' } 1 .. 5;
			}) / 5;

		printf "    %s%%: found %d times in 5, in %.1f s each\n", $percent, $hits, $took;
		last if $hits < 5;
		$smallest = $percent;
	}
	show('smallest difference found in 10 s (%)', $smallest, undef, 1);
	show('verdict on 10,000 pairs (s)', seconds_for(sub { $session->query(<<'END') }), undef, 1);
SELECT spinstress_verdict(array_agg(1 + random()), array_agg(1 + random())) FROM generate_series(1, 10000)
END
	return;
}

# The verdicts of a call of spinstress_settle(), and how long it took.
sub settle
{
	my ($arguments, $margin) = @_;
	my $verdicts;
	my $seconds = seconds_for(sub { $verdicts = $session->query(<<"END") });
SET client_min_messages = warning;
SELECT string_agg(verdict, ' ') FROM spinstress_summary(ARRAY(SELECT t FROM spinstress_settle($arguments, margin => $margin) t), margin => $margin)
END
	return ($verdicts, $seconds);
}

sub settling
{
	my $decided;
	my $seconds = seconds_for(sub { $decided = $session->query(<<'END') });
SET client_min_messages = warning;
SELECT count(*) FROM spinstress_summary(ARRAY(SELECT t FROM _spinstress_suite(false, '{1,2,4}', '{postgres,tas,backoff,futex,ticket}',
    '{"",hold=100ns think=100ns cachelines=2}', '60s', NULL) t)) WHERE verdict <> 'inconclusive'
END
	show('verdicts decided in 60 s, of 24', $decided, 21, undef, sprintf 'took %.1f s', $seconds);

	my @large = map { [ settle(q{'{1}', '{postgres,postgres extra=200ns}', 'hold=400ns'}, 0.02) ] } 1 .. 5;
	show('a planted 50% settled, slowest of 5 (s)', max(map { $_->[0] eq 'slower' ? $_->[1] : 99 } @large), undef, 2);

	# The lock is held nearly all the time, so 1% more of that is 1% less throughput.
	my @small =
	  map { [ settle(q{'{2}', '{postgres,postgres extra=10ns}', 'hold=1us think=500ns cpus=0,1', '10s'}, 0) ] } 1 .. 10;
	show(
		'a planted 1% found, of 10',
		scalar(grep { $_->[0] eq 'slower' } @small),
		8, undef,
		sprintf 'median %.1f s, slowest %.1f s',
		median(map { $_->[1] } @small),
		max(map { $_->[1] } @small));
	return;
}

# Fifty candidates that differ in their stride, which has no effect on a single lock.
sub tuning
{
	my $equals = sub {
		'postgres stride=' . join '|', map { 128 + 8 * $_ } 1 .. $_[0];
	};
	my $workload = 'hold=400ns think=200ns';
	my $search = sub {
		my ($strategies) = @_;
		my $winner;
		my $seconds = seconds_for(sub { $winner = $session->query(<<"END") });
SET client_min_messages = warning;
SELECT DISTINCT strategy FROM spinstress_tune('{2}', ARRAY[$strategies], '{$workload}') WHERE recommended
END
		return [ $winner, $seconds ];
	};

	for my $case (
		[ 'a winner by 5% among 50 found, of 10', 'postgres hold=380ns', 9, undef ],
		[ 'a false winner among 50 equals, of 10', undef, undef, 1 ])
	{
		my ($what, $planted, @target) = @$case;
		my @results = map {
			$search->(join ',', map { "'$_'" } $equals->($planted ? 49 : 50), $planted // ())
		} 1 .. 10;

		show(
			$what, scalar(grep { $planted ? $_->[0] eq $planted : $_->[0] ne 'postgres' } @results),
			@target,
			sprintf 'median %.1f s, slowest %.1f s',
			median(map { $_->[1] } @results),
			max(map { $_->[1] } @results));
	}
	return;
}

sub peak_mb
{
	my ($connection) = @_;
	return (read_file("/proc/$connection->{pid}/status") =~ /^VmHWM:\s*(\d+)/m)[0] / 1024;
}

sub scale
{
	my $runs = sub {
		my ($count) = @_;
		$session->query(<<"END");
SET client_min_messages = warning;
DROP TABLE IF EXISTS public.many;
CREATE TABLE public.many OF spinstress_trial;
INSERT INTO public.many SELECT r.* FROM spinstress_trials('{1}', '{tas}', 'latency=on', '10ms', 1) t, generate_series(0, $count - 1) i,
    jsonb_populate_record(t, jsonb_build_object('round', i / 20 + 1, 'workers', i / 5 % 4 + 1, 'candidate', i % 5 + 1,
                                                'label', 'lock ' || i % 5, 'ns_per_op', 1 + random())) r;
\\copy public.many TO '$scratch/many.csv' CSV HEADER
END
	};

	for my $case ([ 40_000, 160, 5 ], [ 400_000, undef, 30 ], [ 1_000_000, 2048 ])
	{
		my ($count, $most_mb, $most_seconds) = @$case;
		my $fresh = $server->{cluster}->session;

		$runs->($count);
		if ($most_mb)
		{
			my $seconds = seconds_for(
				sub {
					$fresh->query(
						'SET client_min_messages = warning; SELECT spinstress_summary(array_agg(t)) FROM many t');
				});
			show("summary of $count runs (MB)", peak_mb($fresh), undef, $most_mb, sprintf '%.1f s', $seconds);
		}
		show(
			"report --from, $count runs (s)",
			seconds_for(sub { spinstress(qw(report --force -o), "$scratch/many", '--from', "$scratch/many.csv") }),
			undef, $most_seconds) if $most_seconds;
	}

	$session->query(<<"END");
\\copy (SELECT 'lock' || i % 2 AS strategy, 1 AS workers, 1 + random() AS ns_per_op, i / 2000 + 1 AS round, i % 2 + 1 AS candidate, 'hold=' || i / 2 % 1000 || 'ns' AS workload FROM generate_series(0, 19999) i) TO '$scratch/workloads.csv' CSV HEADER
END
	show(
		'report --from, 1000 workloads (s)',
		seconds_for(sub { spinstress(qw(report --force -o), "$scratch/many", '--from', "$scratch/workloads.csv") }),
		undef, 10);

	# Each pair of runs has a machine, a worker count and a label of its own, as far as the limits allow.
	for my $case ([ 440, 100 ], [ 20_000, 400 ])
	{
		my ($count, $most_mb) = @$case;
		my $fresh = $server->{cluster}->session;
		my $seconds = seconds_for(sub { $fresh->query(<<"END") });
SELECT length(spinstress_report(array_agg(t)))
FROM (SELECT 'lock' || i % 2 * (i % 3990) AS strategy, i / 2 + 1 AS workers, 100 AS ns_per_op, 1 AS round, i % 2 + 1 AS candidate,
             'machine ' || i / 2 % 1999 AS machine FROM generate_series(0, $count - 1) i) t
END
		show("report on $count unlike runs (MB)", peak_mb($fresh), undef, $most_mb, sprintf '%.1f s', $seconds);
	}

	open my $quiet, '>', '/dev/null' or die "$!\n";
	my ($start, $pid) = (
		time,
		spawn([ qw(bin/spinstress report --rounds 10000 -o), "$scratch/long" ], stdout => $quiet, stderr => $quiet));
	close $quiet;
	sleep 0.01 until -e "$scratch/long/results.csv" || time > $start + 60;
	show('first run of --rounds 10000 (s)', time - $start, undef, 2);
	kill 'TERM', $pid;
	reap($pid);
	return;
}

1;
