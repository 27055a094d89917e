# Under pgbench, the reported throughput is the one that the script really has.  As in pgbench, a transaction is one
# run of a script.
#
# A busy machine makes transactions slower.  So a rate is checked against the most that the script's sleeps allow, and
# against its latency: each client is in a transaction at all times.

use strict;
use warnings;

use Test::More;

use ShortLongRuns;
use Spinstress::Server::Installation;
use Spinstress::System qw(write_file run);
use TestCommand qw(spinstress fails clusters saved record with_bpftrace flowed $SCRATCH);

my $stock = Spinstress::Server::Installation->new;
my @report = qw(report --pgbench-only --scale 1 --strategy postgres --strategy tas --brief);
my @builds = ('builds', ($stock->{pg_config}) x 2, qw(--pgbench-only --scale 1 --brief));

# Tracing each build would take longer than its runs.
local $ENV{PATH} = with_bpftrace('exit 1');

# Run a command on a script.  Returns each candidate's row of the summary, with its item of "passes".
sub measured
{
	my ($name, $script, @arguments) = @_;

	write_file("$SCRATCH/$name.sql", $script);
	my $result = spinstress(@arguments, '--script', "$name.sql", '-o', $name);

	is($result->{status}, 0, "$name: it runs") or die $result->{stderr};
	my $record = record($name);
	return map { +{ %{ $record->{verdicts}[$_] }, %{ $record->{passes}[$_] } } } 0, 1;
}

# Assert that these clients made at most the given tps, and no fewer than their latency implies.
sub has_rate
{
	my ($row, $clients, $most, $name) = @_;
	my $busy_clients = $row->{ops_per_s} * $row->{latency_ns} / 1e9;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($row->{ops_per_s} <= $most && abs($busy_clients / $clients - 1) < 0.15, $name) || diag explain $row;
}

{
	my ($row) = measured(
		listen => "\xef\xbb\xbfLISTEN a;\r\nNOTIFY a;\r\n\\sleep 10 ms\r\n",
		@report, qw(--workers 8 --rounds 2));

	has_rate($row, 8, 800, q{the server's own transactions are not counted, and a byte order mark does no harm});
	ok($row->{latency_ns} >= 10e6 && $row->{latency_p99_ns} >= 0.98 * 10e6, 'the latency has the sleep in the client');
	ok($row->{cpu_ns} > 1000 && $row->{cpu_ns} < 5e6, 'and the CPU time has not') or diag explain $row;
	like(
		saved('listen/report.txt'),
		qr{tps +p99.*^ +failed +tps +latency +p99 +CPU/txn\n8 clients.*\n +postgres +0% +[\d.]+ +[\d.]+ms +[\d.]+ms +[\d.]+[um]s$}ms,
		'the brief and the report have them');
}

{
	my ($row) = measured(uneven => <<'END', @report, qw(--workers 2 --rounds 2));
\if :client_id = 0
SELECT 1;
\else
SELECT 1;
SELECT 2;
SELECT 3;
SELECT 4;
\endif
\set r random(1, 10)
BEGIN;
\if :r = 1
ROLLBACK;
\else
COMMIT;
\endif
\sleep 5 ms
END

	has_rate($row, 2, 400, 'a script is one transaction, however many statements it has');
	ok($row->{failed} == 0 && saved('uneven/results.csv') !~ /failed/, q{a script's own ROLLBACK is no failure});
	ok(!$row->{pinned}, 'clients that sleep are not pinned');
}

# The keys of one pgbench would collide with those of the next if both had one seed.
{
	write_file("$SCRATCH/keys.sql", "CREATE TABLE keys (id bigint PRIMARY KEY);\n");
	write_file("$SCRATCH/slow.sql", "\\sleep 30 ms\n");
	write_file("$SCRATCH/never.sql", "SELECT 1 / 0;\n");
	my ($row) = measured(
		weights => "\\set id random(1, 1000000000000000)\nINSERT INTO keys VALUES (:id);\n",
		@report, qw(--init keys.sql --script slow.sql@9 --script never.sql@0 --workers 8 --rounds 2));

	has_rate($row, 8, 8 / 0.027 * 1.15, 'scripts are drawn by their weights');
	is($row->{workload}, 'pgbench slow.sql@9 never.sql@0 weights.sql, scale 1', 'and all are named');
}

fails(spinstress(@report, qw(--script never.sql@0)), 2, 'must not all be 0', 'some script needs a weight');
write_file("$SCRATCH/wide.sql", "\xff\xfeS\0");
fails(spinstress(@report, qw(--script wide.sql)), 2, 'save it as UTF-8', 'a script in UTF-16 is refused by its cause');

# B sleeps for 100 ms in every 200th transaction, and so runs at most 2,000 tps for each client.  A's transactions are
# all short, and sleep only to save CPU time.
{
	write_file("$SCRATCH/calls.sql", "CREATE SEQUENCE calls;\n");
	my (undef, $rare) =
	  measured(rare => <<'END', @builds, qw(--init calls.sql --set B:geqo=off --workers 2 --rounds 3));
SELECT pg_sleep(CASE WHEN current_setting('geqo')::bool THEN 0.002 WHEN nextval('calls') % 200 = 0 THEN 0.1 ELSE 0 END);
END

	has_rate($rare, 2, 1.2 * 4000, 'a rare slow transaction has its full weight');
	cmp_ok($rare->{latency_p99_ns}, '<', 100e6, 'though it is beyond the 99th percentile');
}

# Clients that share CPUs behave differently at first.  Once these are 0.4 s old, each transaction takes at least 20
# ms.
{
	my $crowd = 1 + run(['nproc']);
	delete local $ENV{PERL5OPT};
	my ($row) = measured(crowd => <<'END', @builds, qw(--rounds 2 --workers), $crowd);
SELECT pg_sleep(CASE WHEN now() < backend_start + '0.4s' THEN 0.001 ELSE 0.02 END) FROM pg_stat_get_activity(pg_backend_pid());
END

	has_rate($row, $crowd, $crowd / 0.02, 'more clients than CPUs are measured only once they are level');
}

SKIP:
{
	skip 'this pgbench ends at the first failure', 5 if $stock->{version} =~ /^PostgreSQL 14/;
	my ($plain, $serializable) = measured(
		failing => <<'END', @builds, qw(--workers 4 --rounds 3 --set B:default_transaction_isolation=serializable));
\set r random(1, 10)
BEGIN;
UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;
\sleep 2 ms
\if :r = 1
ROLLBACK;
\else
COMMIT;
\endif
END

	is($plain->{failed}, 0, 'one build has no failures');
	cmp_ok($serializable->{failed}, '>', $serializable->{passes}, 'and the other more than successes');
	cmp_ok($serializable->{ops_per_s}, '<=', 1.1 * 500, 'which are not in its throughput');
	like(
		saved('failing/brief.txt'),
		qr/^ +A .* baseline +0% .*^ +B .* \w+! +[5-9]\d% .*failed transactions/ms,
		'the brief has them for each build');
}

# These timeouts are far longer than a transaction, but shorter than a pause between two slices.  An advisory
# lock is granted in order.  Those who wait for a row race for it, and one of them may lose for a second.
{
	my @timeouts = map { ('--set', "${_}_timeout=1s") } qw(lock statement idle_session idle_in_transaction_session);
	my ($row) = measured(queue => <<'END', @builds, @timeouts, qw(--workers 4 --rounds 1 --time 2));
BEGIN;
SELECT pg_advisory_xact_lock(1);
SELECT pg_sleep(0.043), 1 / (current_setting('lock_timeout') = '1s')::int;
COMMIT;
END

	has_rate($row, 4, 1.1 / 0.043, 'transactions that queue are neither cut short nor overcounted');
	like(flowed(saved('queue/brief.txt')), qr/statement_timeout=1s/, 'and the brief lists the timeouts');
}
{
	my ($row) = measured(
		long => "SELECT pg_sleep(0.15);\n",
		@report, qw(--set statement_timeout=1s --workers 2 --rounds 1 --time 2));

	has_rate($row, 2, 2 / 0.15, q{a statement_timeout spares the command's own statements});
}

is(clusters(), '', 'no cluster is left');

done_testing();
