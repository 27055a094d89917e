# A sweep is not lost to a newcomer, a parallel query, a cancel or its own size.

use strict;
use warnings;

use Test::More;

use Spinstress::System qw(read_file);
use TestServer qw(wait_until);

my $server = TestServer->new;
my $caller = $server->caller_session;
my $cluster = $server->{cluster};
my $claimed = sub { $server->query(q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND database = 0}) };

# A worker sleeps through a run with this workload, so a sweep that only has to last costs little CPU time.
my $ASLEEP = 'stall=100ms stall_every=1';

{
	$caller->submit("SELECT count(*) FROM spinstress_trials('{1}', '{tas}', '$ASLEEP', '1ms', 100000)");
	wait_until('it has begun', $claimed);
	is($server->query(<<'END'), 0, 'no newcomer slips in between two runs');
CREATE FUNCTION pg_temp.slip() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    PERFORM spinstress_run(1, 1);
    RETURN 1;
EXCEPTION WHEN object_in_use THEN
    PERFORM pg_sleep(0.001);
    RETURN 0;
END $$;
SELECT sum(pg_temp.slip()) FROM generate_series(1, 500)
END

	wait_until('some runs are done', sub { !$caller->answer(0) && $caller->{messages} =~ /[1-9]\d* of \d+ runs done/ });
	kill 'INT', $caller->{pid};
	my ($kept) =
		$server->answer->{sqlstate} eq '57014'
	  ? $caller->query('SELECT count(*), max(round) FROM spinstress_last_trials()')
	  : 'none';
	like($kept, qr/^([1-9]\d*)\|\1\z/, 'a cancel keeps the finished runs');
	is($claimed->(), 0, 'and gives up the claim');
}

$caller->query('\set SHOW_CONTEXT errors');
$caller->submit(
	q{SET statement_timeout = '2s'; SELECT spinstress_settle('{1}', '{tas,tas}', margin => 0, alpha => 1e-9); RESET statement_timeout}
);
$server->fails_with('57014', qr/spinstress_last_trials\(\)/, 'the error says where they are');

is($caller->query(q{BEGIN; SELECT count(*) FROM spinstress_trials('{1}', '{tas}', '', '1ms', 2)}),
	2, 'a sweep in a transaction');
is($claimed->(), 0, 'gives up its claim before that ends');
$caller->query('COMMIT');

is( $caller->query(
		q{SET work_mem = 64; SELECT count(*) FROM spinstress_trials('{1}', '{tas}', '', '1us', 250); RESET work_mem}),
	250,
	'trials that do not fit into work_mem');
is($caller->query('SELECT count(DISTINCT round) FROM spinstress_last_trials()'), 250, 'outlive their transaction too');

{
	my $used = q{SELECT sum(total_bytes) FROM pg_backend_memory_contexts};
	my $runs = q{SELECT count(spinstress_run(1, 1, 'lwlock', 'latency=on')) FROM generate_series(1, 300)};
	$server->query("$runs; $used");
	my $before = $server->query($used);
	$server->query($runs);
	cmp_ok($server->query($used), '<=', $before, 'the caller does not grow');
}

{
	my $answer =
	  $server->caller_session->submit("SELECT count(*) FROM spinstress_trials('{1}', '{tas}', '$ASLEEP', '1100ms', 5)")
	  ->answer;
	like($answer->{messages}, qr/NOTICE: +\d of 5 runs done, about \d+ s left/, 'long trials report their progress');
}

cmp_ok($server->query('SELECT max(workers) FROM spinstress_plan()'),
	'<=', 5, 'the default counts leave room for a parallel query');

# Parallel workers take slots in mid-sweep, and keep them until we let go of an advisory lock.
{
	my $query = $cluster->session;

	$server->query(<<'END');
CREATE TABLE big WITH (parallel_workers = 2) AS SELECT generate_series(1, 10000) i;
CREATE FUNCTION blocked() RETURNS boolean PARALLEL SAFE LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END';
SELECT pg_advisory_lock(1)
END
	$caller->submit("SELECT count(*) FROM spinstress_trials('{1,7}', '{tas}', '$ASLEEP', '200ms', 100000)");
	wait_until('it has begun', $claimed);

	my $parallel =
	  sub { $server->query(q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'}) };
	wait_until(
		'a parallel query has workers',
		sub {
			$query->submit(
				'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SELECT count(*) FROM big WHERE blocked()');
			wait_until(
				'it is blocked',
				sub {
					$server->query("SELECT wait_event FROM pg_stat_activity WHERE pid = $query->{pid}") eq 'advisory';
				});
			return 1 if $parallel->();
			kill 'INT', $query->{pid};
			$query->answer;
			return;
		});

	ok( wait_until(
			'the sweep waits',
			sub { !$caller->answer(0) && $caller->{messages} =~ /waiting up to a minute for \d more worker slots/ }),
		'a sweep waits for slots');
	$server->query('SELECT pg_advisory_unlock(1)');
	ok($server->wait_for_workers(7, qr/running|stalled/), 'and goes on when they are free');
	kill 'INT', $caller->{pid};
	$server->fails_with('57014', qr/user request/, 'until it is cancelled');
}

{
	my $session = $cluster->session;
	my $peak = sub { (read_file("/proc/$session->{pid}/status") =~ /^VmHWM:\s*(\d+)/m)[0] / 1024 };

	$server->query(<<'END');
CREATE TABLE many OF spinstress_trial;
INSERT INTO many SELECT r.* FROM spinstress_trials('{1}', '{tas}', '', '1ms', 1) t, generate_series(0, 39999) i,
    jsonb_populate_record(t, jsonb_build_object('round', i / 4 + 1, 'candidate', i % 4 + 1, 'ns_per_op', 1 + random())) r
END
	is( $session->query(
			'SET client_min_messages = error; SELECT sum(n), sum(pairs) FROM spinstress_summary((SELECT array_agg(t) FROM many t))'
		),
		'40000|30000',
		'a summary of 40,000 runs');
	cmp_ok($peak->(), '<', 160, 'takes under 160 MB');

	my $answer = $session->submit('SELECT spinstress_summary(array_fill(1, ARRAY[1000001]))')->answer;
	like(
		"$answer->{sqlstate} $answer->{messages}",
		qr/^22023 .*the limit is 1000000/,
		'over a million are refused before any is looked at');
}

done_testing();
