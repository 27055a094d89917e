# The rule for stopping, and the search, driven with made-up costs and a made-up
# clock.  The costs drift, and their noise has heavy tails.

use strict;
use warnings;

use Test::More;

use MadeUp;
use TestServer;

my $server = TestServer->new;

MadeUp->new($server);

# The share of so many experiments with some verdict of this kind, and of those that stopped early.
sub share_with
{
	my ($verdicts, $experiments, $strategies, $limit, $margin) = @_;
	my $alpha = 0.05 / ($strategies =~ tr/,//);

	return split /\|/, $server->query(<<"END");
SELECT avg(found::int), avg((clock < interval '$limit' * 0.9)::int)
FROM generate_series(1, $experiments) seed, LATERAL (
    SELECT bool_or(v.verdict IN ($verdicts)) AS found, max(clock) AS clock
    FROM (SELECT array_agg(a) AS a, array_agg(ns_per_op) AS b, max(clock) AS clock
          FROM (SELECT *, first_value(ns_per_op) OVER (PARTITION BY round ORDER BY candidate) AS a
                FROM probe_schedule(false, '{1}', '$strategies', '$limit', seed, margin => $margin)) run
          WHERE candidate > 1 GROUP BY candidate) pairs,
         spinstress_verdict(a, b, $margin, $alpha) v) experiment
END
}

# With 49 rounds, the final test alone has a risk of 4.4%, which leaves little for stopping early.
my ($false) = share_with(q{'faster', 'slower'}, 10_000, '{a 1 1, b 1 1}', '636ms', 0);
ok($false > 0.03 && $false <= 0.055, "with no true difference, $false of 10,000 experiments have a false verdict");

($false) = share_with(q{'faster', 'slower'}, 300, '{a 1 1, b 1 1, c 1 1, d 1 1}', '9s', 0);
cmp_ok($false, '<=', 0.08, 'nor do repeated tests of several verdicts make it worse');

($false) = share_with(q{'equivalent'}, 300, '{a 1 1, b 1.021 1}', '4500ms', 0.02);
cmp_ok($false, '<=', 0.055, 'a difference just over the margin is rarely called equivalent');

is_deeply(
	[ map { 0 + $_ } share_with(q{'slower'}, 100, '{a 1 1, b 1.5 1}', '30s', 0.02) ],
	[ 1, 1 ],
	'a large difference is always found, and early');
cmp_ok((share_with(q{'equivalent'}, 100, '{a 1 1, b 1 1}', '60s', 0.02))[1],
	'>', 0.9, 'and no difference is a reason to stop too');

is( $server->query(
		<<'END'), "t|t|t\n5ms 10ms 24ms", 'time goes to the undecided verdicts, within the limit, in runs that suit the count');
CREATE TABLE runs AS SELECT * FROM probe_schedule(false, '{1,2,4}', '{a 1 1, b 2 1, c 1 1}', '60s', 1, margin => 0);
SELECT max(round) FILTER (WHERE candidate = 2) < 40, min(round) FILTER (WHERE clock > '50s') > 40, max(clock) BETWEEN '59s' AND '60s' FROM runs;
SELECT string_agg(extract(milliseconds FROM duration)::int || 'ms', ' ' ORDER BY workers) FROM (SELECT DISTINCT workers, duration FROM runs) d
END

# Nine cases compete for the time, and each gets rounds according to its own results so far.
$false = $server->query(<<'END');
SELECT round(avg(found::int), 3) FROM generate_series(1, 600) seed, LATERAL (
    SELECT bool_or(v.verdict <> 'inconclusive') AS found
    FROM (SELECT array_agg(a) AS a, array_agg(b) AS b
          FROM (SELECT workload, workers, min(ns_per_op) FILTER (WHERE candidate = 1) AS a, min(ns_per_op) FILTER (WHERE candidate = 2) AS b
                FROM probe_schedule(false, '{1,2,3}', '{a 1 1, b 1 1}', '5s', seed, margin => 0, cpus => 3, workloads => 3)
                GROUP BY workload, workers, round) pair
          GROUP BY workload, workers) pairs,
         spinstress_verdict(a, b, 0, 0.05 / 9) v) experiment
END
cmp_ok($false, '<=', 0.05, "sharing the time by promise gives a false verdict in $false of the experiments");

# With 4 workers the candidate is lost in noise, and its runs take no longer than the others.
is($server->query(<<'END'), 't', 'a verdict that is nearly decided gets the time before one that is not');
SELECT sum(near) > 2 * sum(far) FROM generate_series(1, 20) seed, LATERAL (
    SELECT count(*) FILTER (WHERE workers = 2) AS near, count(*) FILTER (WHERE workers = 4) AS far
    FROM (SELECT *, max(clock) FILTER (WHERE workers = 2) OVER () AS near_done
          FROM probe_schedule(false, '{2,4}', '{a 100 1, b 106 1 100 1}', '5s', seed, margin => 0, cpus => 4)) run
    WHERE round > 7 AND clock <= near_done) rounds
END

is($server->query(<<'END'), 't|t|t', 'pools are replaced between rounds, often, but at little cost');
SELECT max(last) > 20, max(last) < count(*) / 3, bool_and(first = last)
FROM (SELECT min(pool) AS first, max(pool) AS last FROM probe_schedule(false, '{2}', '{a 1 1, b 1 1}', '10s', 1, margin => 0) GROUP BY round) r
END

# The lead of 3% is about as great as the noise of one pair.
cmp_ok($server->query(<<'END'), '>=', 0.8, 'a screening that has the time keeps a small lead among fifty candidates');
SELECT avg(EXISTS (SELECT FROM probe_schedule(true, '{2}', ARRAY(SELECT 'c' || i || ' 100 1' FROM generate_series(0, 49) i) || '{lead 97 1}', '60s', seed, 0.015)
                   WHERE strategy LIKE 'lead%')::int)
FROM generate_series(1, 100) seed
END

# The brief of a short experiment says how long it takes to decide most of its inconclusive verdicts.
my ($enough, $quarter) = split /\|/, $server->query(<<'END');
CREATE FUNCTION attempt(time_limit interval, seed int, OUT inconclusive text[], OUT said interval) LANGUAGE sql AS $$
    SELECT ARRAY(SELECT (workload, workers, label)::text FROM spinstress_summary(runs) WHERE verdict = 'inconclusive'),
           substring(spinstress_brief(runs) FROM 'time limit of (\d+\w+)')::interval
    FROM (SELECT array_agg(t) AS runs
          FROM probe_schedule(false, '{1,2,4}', '{a 100 1, b 100 1, c 101 1, d 103 1, e 104 1, f 150 1}', time_limit, seed, 0.015, workloads => 2) t) r
$$;
SELECT round(avg(decided) FILTER (WHERE part = 1), 2), round(avg(decided) FILTER (WHERE part < 1), 2)
FROM generate_series(1, 6) seed, attempt('10s', seed) short, unnest('{1,0.25}'::float8[]) part, attempt(short.said * part, -seed) long,
     LATERAL (SELECT avg((one <> ALL (long.inconclusive))::int) AS decided FROM unnest(short.inconclusive) one) shares
END
ok($enough > 0.5 && $quarter < 0.5, "in that time $enough of them are decided, and in a quarter of it $quarter");

# Experiments under pgbench.  Returns the share with some verdict of a kind, and their mean and longest seconds.
sub under_pgbench
{
	my ($verdicts, $experiments, $cost, $limit, $may_overrun) = @_;

	return split /\|/, $server->query(<<"END");
SELECT round(avg((verdict IN ($verdicts))::int), 3), round(avg(seconds)), round(max(seconds))
FROM generate_series(1, $experiments) seed, LATERAL (
    SELECT array_agg(t) AS runs, extract(epoch FROM max(clock)) AS seconds
    FROM (SELECT 'pgbench' AS strategy, workers, round, candidate, ns_per_op, clock
          FROM probe_schedule(false, '{2}', '{a 1 1, b $cost 1}', '$limit', seed, 0.04, 0, may_overrun => $may_overrun, first_is_sliced => true)) t) experiment,
    spinstress_summary(runs, margin => 0)
WHERE candidate = 2
END
}

($false) = under_pgbench(q{'faster', 'slower'}, 1000, 1, '45s', 'true');
cmp_ok($false, '<=', 0.055, "under pgbench, with overtime, $false of the experiments have a false verdict");

my @kept = under_pgbench(q{'faster'}, 200, 0.99, '45s', 'false');
my @extended = under_pgbench(q{'faster'}, 200, 0.99, '45s', 'true');
ok( $kept[2] <= 45 && $extended[2] > 45 && $extended[2] <= 60 && $extended[0] > $kept[0],
	"only a default limit is extended, by a third, and decides more: @kept, and @extended");

my @clear = under_pgbench(q{'faster'}, 20, 0.2, '10min', 'false');
ok($clear[1] >= 30 && $clear[2] < 60,
	"even a clear verdict measures each candidate for 15 s before it stops early: @clear");

# How often each strategy is recommended, in 20 searches among these and 45 like the baseline.
sub recommended
{
	my (@special) = @_;
	my $counts = (grep { tr/ // > 2 } @special) ? '{2,4}' : '{1,2}';
	my $strategies = join ',', 'postgres 100 1', (map { "same$_ 100 1" } 1 .. 45), @special;

	return { map { split /\|/ } split /\n/, $server->query(<<"END") };
SET client_min_messages = warning;
SELECT split_part(strategy, ' ', 1), count(DISTINCT seed)
FROM generate_series(1, 20) seed,
     _spinstress_finalists(ARRAY(SELECT json_populate_record(NULL::spinstress_trial, to_json(t))
                                 FROM probe_schedule(true, '$counts', '{$strategies}', '30s', seed, 0.01) t))
WHERE recommended GROUP BY 1
END
}

cmp_ok(recommended()->{postgres}, '>=', 18, q{among equals, the server's settings are kept});
cmp_ok(recommended('better 95 1')->{better}, '>=', 18, 'a winner by 5% is found');
is_deeply([ grep { /greedy/ } keys %{ recommended(map { "greedy$_ 30 0.5" } 1 .. 6) } ],
	[], 'one that starves others is never recommended');
cmp_ok(recommended('better 95 1', map { "greedy$_ 30 0.5" } 1 .. 6)->{better},
	'>=', 18, 'nor do such crowd an honest winner out');
cmp_ok(recommended('better 95 1', map { "broken$_ 30 1" } 1 .. 6)->{better}, '>=', 18, 'nor such as lose updates');
is(recommended('risky 30 1 115 1')->{risky}, undef, 'nor is one recommended whose loss in one case is lost in noise');

# Only with 4 workers is it unclear whether the winner loses much.  The others never get a verdict.
is($server->query(<<'END'), "t|t|t\nwinner", 'the time goes to the case that holds up a recommendation');
CREATE TABLE finals AS SELECT * FROM probe_schedule(true, '{1,2,4}', '{postgres 100 1, winner 50 1 100 0.12, a 102.04 1, b 102.04 1, loser 200 1}', '60s', 3);
CREATE TEMP VIEW rounds AS SELECT workers, candidate, count(*) AS n FROM finals
WHERE clock <= (SELECT min(clock) FROM finals WHERE (workers, candidate, round) = (4, 2, 60)) GROUP BY 1, 2;
SELECT max(n) FILTER (WHERE candidate = 2) = 60, max(n) FILTER (WHERE workers < 4) < 40, max(n) FILTER (WHERE candidate > 2) < 40 FROM rounds;
SELECT DISTINCT split_part(strategy, ' ', 1) FROM _spinstress_finalists(ARRAY(SELECT json_populate_record(NULL::spinstress_trial, to_json(t)) FROM finals t)) WHERE recommended
END

is($server->query(<<'END'), '5|1|t', 'a thousand candidates keep the limit, and the finalists get fresh rounds');
SELECT count(DISTINCT strategy), min(round), max(clock) <= '60s'
FROM probe_schedule(true, '{1,2,4}', ARRAY(SELECT 'c' || i || ' 100 1' FROM generate_series(0, 1000) i), '60s', 1)
END

done_testing();
