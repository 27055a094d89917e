-- What a verdict leaves out: CPU time, fairness, waits, and wins by one worker alone.
\pset format unaligned
\pset tuples_only on

-- Each row stands for 12 runs of 100 ms.  By default, two busy CPUs contend for the lock and share it evenly.
-- A row's CPU times are those of its list in turn.
CREATE TEMP TABLE planted (
    candidate int, strategy text, ns_per_op float8, cpu float8[] DEFAULT '{200}', waiting_share float8 DEFAULT 0.5,
    fairness float8 DEFAULT 1, wait_max_ns float8 DEFAULT 1e4, workers int DEFAULT 2, workload text DEFAULT 'think=10us',
    warnings text[]);
CREATE TEMP VIEW trial AS
SELECT json_populate_record(NULL::spinstress_trial, to_json(t)) AS t
FROM (SELECT *, 100 AS elapsed_ms, cpu[1 + round % cardinality(cpu)] AS cpu_ms, 3 * acquisitions AS spins,
             (waiting_share * acquisitions)::bigint AS contended, 20 AS voluntary_switches
      FROM planted, generate_series(1, 12) round, LATERAL (SELECT (1e8 / ns_per_op)::bigint) a(acquisitions)) t;
CREATE TEMP VIEW brief AS SELECT substring(spinstress_brief(array_agg(t)) FROM '^(.*?)\n+The machine is not') FROM trial;
CREATE TEMP VIEW headline AS SELECT split_part(spinstress_brief(array_agg(t)), E'\n\n', 1) FROM trial;
CREATE TEMP VIEW verdicts AS SELECT string_agg(verdict, ', ') FROM spinstress_summary(ARRAY(TABLE trial));

-- A small gain for much more CPU time is a trade-off.  The table has the spins and the CPU time.
INSERT INTO planted VALUES (1, 'futex spins=0', 1060, '{100}'), (2, 'futex spins=100000', 1000, '{182.5}');
TABLE brief;
TABLE verdicts;
SELECT substring(spinstress_report(array_agg(t)) FROM 'Costs\n=+?\n\n(.*?)\n\n') FROM trial;

-- A search still recommends it, and tells the cost.
SELECT split_part(brief, E'\n\n', 1), recommended FROM _spinstress_render(ARRAY(TABLE trial), '{"tuning": true}');

-- A smaller gain without a cost ranks higher.
BEGIN;
INSERT INTO planted VALUES (3, 'tas', 1025, '{100}');
TABLE headline;
ROLLBACK;

-- The baseline's CPU time is told too, where that is the winner.
BEGIN;
UPDATE planted SET candidate = 3 - candidate;
TABLE verdicts;
ROLLBACK;

-- It is a cost at equal speed too, but a loser's CPU time is just its loss again.
BEGIN;
UPDATE planted SET ns_per_op = 1060;
TABLE headline;
TABLE verdicts;
UPDATE planted SET ns_per_op = 2000 WHERE candidate = 2;
TABLE headline;
TABLE verdicts;
ROLLBACK;

-- It is not claimed if it is small, if the pairs disagree, or if it was not recorded.
BEGIN;
UPDATE planted SET cpu = '{115}' WHERE candidate = 2;
TABLE headline;
TABLE verdicts;
UPDATE planted SET cpu = '{400,400,90}' WHERE candidate = 2;
TABLE headline;
TABLE verdicts;
UPDATE planted SET cpu = '{NULL}' WHERE candidate = 1;
TABLE headline;
TABLE verdicts;
UPDATE planted SET cpu = '{0}' WHERE candidate = 1;
TABLE headline;
TABLE verdicts;
ROLLBACK;

-- Under pgbench, it is the server's CPU time for each transaction.
BEGIN;
UPDATE planted SET workload = 'pgbench mine.sql';
TABLE brief;
TABLE verdicts;

-- If only the record has it, there are no pairs to show a cost, but the table has the figures.
UPDATE planted SET cpu = '{NULL}';
SELECT substring(brief FROM '^(.*?)\nSpeedup')
FROM _spinstress_render(ARRAY(TABLE trial), '{"passes": [{"workers": 2, "candidate": 1, "cpu_ns": 1000}, {"workers": 2, "candidate": 2, "cpu_ns": 2000}]}');
ROLLBACK;

-- Fairness and the longest wait make a trade-off and a notice only if they are clearly worse.
TRUNCATE planted;
INSERT INTO planted (candidate, strategy, ns_per_op) VALUES (1, 'postgres', 200), (2, 'tas', 100);
BEGIN;
UPDATE planted SET fairness = 0.97, wait_max_ns = 5e4 WHERE candidate = 2;
TABLE headline;
TABLE verdicts;
UPDATE planted SET fairness = 0.8, wait_max_ns = 5e6 WHERE candidate = 2;
TABLE headline;
TABLE verdicts;
ROLLBACK;

-- Spins and CPU time stay in the brief, however many the cases are, and however long the names.
BEGIN;
INSERT INTO planted (candidate, strategy, ns_per_op, workers)
SELECT c, (ARRAY['postgres', 'tas', 'ttas count=64 delay=pause backoff=4096'])[c], 300 - 100 * (c / 2), w
FROM generate_series(1, 3) c, generate_series(3, 5) w;
TABLE brief;
ROLLBACK;

-- The winner's workers took long turns alone, so fairness looks fine: the others slept.
BEGIN;
UPDATE planted SET cpu = '{101}', waiting_share = 0.00002 WHERE candidate = 2;
TABLE verdicts;
TABLE brief;

-- The same if the lock does not count its waits, and if the baseline wins so.
UPDATE planted SET waiting_share = NULL WHERE candidate = 2;
\set VERBOSITY terse
TABLE verdicts;
UPDATE planted SET candidate = 3 - candidate;
TABLE verdicts;
SELECT substring(spinstress_brief(array_agg(t)) FROM 'When .*?\.') FROM trial;

-- Without a winner there is nothing to qualify, and nor is there if only the loser ran alone.
UPDATE planted SET ns_per_op = 100, cpu = '{101}';
TABLE verdicts;
UPDATE planted SET ns_per_op = 50 WHERE strategy = 'postgres';
TABLE verdicts;
ROLLBACK;

-- If both ran alone, that is told too, unless a busy machine explains it.
BEGIN;
UPDATE planted SET cpu = '{101}', waiting_share = 0.00002;
TABLE verdicts;
UPDATE planted SET warnings = '{"busy machine: worker 1 had to wait for a CPU"}';
TABLE verdicts;
UPDATE planted SET waiting_share = 0.5 WHERE candidate = 1;
TABLE verdicts;
ROLLBACK;

-- One worker made nearly all the acquisitions.
BEGIN;
UPDATE planted SET fairness = 0.51 WHERE candidate = 2;
TABLE verdicts;
ROLLBACK;

-- If all CPUs were busy, few waits show long turns only where everybody always wants the one lock.
UPDATE planted SET waiting_share = 0.00002 WHERE candidate = 2;
TABLE verdicts;
UPDATE planted SET workload = '';
TABLE verdicts;
UPDATE planted SET strategy = 'tas locks=64' WHERE candidate = 2;
TABLE verdicts;
UPDATE planted SET strategy = 'rw_cas reads=100' WHERE candidate = 2;
TABLE verdicts;
UPDATE planted SET strategy = 'atomic' WHERE candidate = 2;
TABLE verdicts;

-- Turns of some microseconds are what backing off is for.
UPDATE planted SET strategy = 'backoff', waiting_share = 0.005 WHERE candidate = 2;
TABLE verdicts;

-- A lock whose waiters sleep uses one CPU without anybody running alone, if it often changes hands.
UPDATE planted SET strategy = 'futex', cpu = '{101}', waiting_share = 0.5 WHERE candidate = 2;
TABLE verdicts;

-- The notices on costs are limited in number.
TRUNCATE planted;
INSERT INTO planted (candidate, strategy, ns_per_op, cpu)
SELECT c, 'lock' || chr(96 + c), 100, ARRAY[least(c, 2) * 100] FROM generate_series(1, 13) c;
SELECT count(*) FROM spinstress_summary(ARRAY(TABLE trial));
