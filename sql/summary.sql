-- Summaries of made-up trials, whose answers are known.
SET extra_float_digits = -3;

-- The baseline costs 10, 20, ... 100 ns for each worker.  backoff takes half
-- of that with 2 workers or more, the second postgres just the same, and tas
-- wins every other round.
CREATE TEMP TABLE kept AS
SELECT c.strategy, workers, 50::float8 AS elapsed_ms, 2000::bigint * (workers - 1) AS spins,
       10::bigint * (workers - 1) AS sleeps, 1000::bigint AS acquisitions,
       (10 * round * workers * factor)::float8 AS ns_per_op,
       3::bigint AS voluntary_switches, 2::bigint AS involuntary_switches,
       CASE WHEN candidate = 2 AND workers > 1 THEN 0.97 ELSE 1 END::float8 AS fairness,
       0::bigint AS lost_updates, 1000.0::float8 * candidate AS wait_p999_ns,
       1e4::float8 * candidate * round AS wait_max_ns, 'latency=on' AS workload,
       CASE workers WHEN 4 THEN '{"more workers than CPUs: 4 on 2; use fewer"}' ELSE '{}' END::text[] AS warnings,
       'a0000000-0000-0000-0000-000000000000'::uuid AS batch, 5 AS seed, round, candidate, c.strategy AS label,
       interval '50ms' AS duration, 'Imaginary CPU, 2 CPUs, Linux, PostgreSQL' AS machine
FROM generate_series(1, 10) round, unnest('{1,2,4}'::int[]) workers,
     LATERAL (VALUES (1, 'postgres', 1), (2, 'backoff', CASE workers WHEN 1 THEN 1.25 ELSE 0.5 END),
                     (3, 'postgres', 1), (4, 'tas', 0.8 + round % 2 * 0.45)) c(candidate, strategy, factor);

-- The standard deviation of 10, 20, ... 100 is sqrt(8250 / 9).
\x on
SELECT * FROM spinstress_summary(ARRAY(SELECT t FROM kept t WHERE workers = 2 AND candidate < 3));
\x off
CREATE TEMP VIEW summary AS SELECT * FROM spinstress_summary((SELECT array_agg(t) FROM kept t));
SELECT workers, candidate, label, n, mean_ns, speedup, ci_low, ci_high, wins, verdict FROM summary;

-- Row order, column order and further columns make no difference.
CREATE TEMP TABLE wider AS SELECT 'note' AS remark, *, point(1, 2) AS place FROM kept ORDER BY md5(kept::text);
SELECT (SELECT array_agg(s) FROM summary s)::text = (SELECT array_agg(s) FROM spinstress_summary(trials) s)::text
       AS same
FROM (SELECT array_agg(t) FROM wider t) w(trials);
SELECT (SELECT array_agg(s) FROM summary s)::text = (SELECT array_agg(s) FROM spinstress_summary(trials) s)::text
       AS same
FROM (SELECT array_agg(t) FROM (SELECT 1 AS one, * FROM kept ORDER BY round DESC) t) w(trials);

-- Another baseline.
SELECT candidate, label, speedup, verdict, baseline
FROM spinstress_summary(ARRAY(SELECT t FROM kept t WHERE workers = 2), 'backoff');

-- Runs pair by round, so a missing one costs one pair.  Nine verdicts need nine.
SELECT DISTINCT pairs, verdict
FROM spinstress_summary(ARRAY(SELECT t FROM kept t WHERE NOT (candidate = 1 AND round < 3)))
WHERE candidate = 2;

-- Batches of the same experiment are pooled, but not other workloads or machines.
CREATE TEMP TABLE more AS SELECT * FROM kept WHERE workers = 2 AND candidate < 3;
CREATE TEMP VIEW pooled AS
SELECT workload, left(machine, 9) AS machine, left(baseline_machine, 9) AS against, label, n, pairs, speedup
FROM spinstress_summary(ARRAY(
    SELECT t FROM (SELECT * FROM kept WHERE workers = 2 AND candidate < 3 UNION ALL TABLE more) t));
UPDATE more SET batch = 'b0000000-0000-0000-0000-000000000000';
TABLE pooled;
UPDATE more SET workload = 'hold=1us';
TABLE pooled;
UPDATE more SET workload = 'latency=on', machine = 'Other';
TABLE pooled;

-- The candidates of one batch may be on different servers.
UPDATE more SET machine = 'Patched' WHERE candidate = 2;
SELECT * FROM pooled WHERE against = 'Other';

-- Plain results get means but no verdict.
SELECT label, n, mean_ns, pairs, verdict, machine
FROM spinstress_summary(ARRAY(SELECT t FROM (SELECT strategy, workers, ns_per_op FROM kept WHERE workers = 1) t));

SELECT count(*) AS of_nothing FROM spinstress_summary((SELECT array_agg(t) FROM kept t WHERE false));

-- A rate stays the same if some runs lack one of its figures.
SELECT lacking, spins_per_op, sleeps_per_op, switches_per_s
FROM unnest('{none,elapsed_ms,voluntary_switches,involuntary_switches,acquisitions,spins,sleeps}'::text[]) lacking,
     spinstress_summary(ARRAY(SELECT jsonb_populate_record(t, CASE WHEN round < 6 THEN jsonb_build_object(lacking, NULL) ELSE '{}' END)
                              FROM kept t WHERE workers = 2 AND candidate = 1));

-- A table with just the columns of a trial is read as it is, and one with two of them swapped by name.
CREATE TEMP TABLE exact OF spinstress_trial;
CREATE TEMP TABLE swapped (LIKE spinstress_trial);
ALTER TABLE swapped RENAME ns_per_op TO cost;
ALTER TABLE swapped RENAME cpu_ms TO ns_per_op;
ALTER TABLE swapped RENAME cost TO cpu_ms;
INSERT INTO exact (strategy, workers, round, candidate, ns_per_op, cpu_ms) VALUES ('tas', 2, 1, 1, 7.5, 99);
INSERT INTO swapped (strategy, workers, round, candidate, ns_per_op, cpu_ms) VALUES ('tas', 2, 1, 1, 7.5, 99);
SELECT mean_ns FROM spinstress_summary(ARRAY(SELECT t FROM exact t)) UNION ALL SELECT mean_ns FROM spinstress_summary(ARRAY(SELECT t FROM swapped t));

-- Columns may have other types.
SELECT label, mean_ns FROM spinstress_summary(ARRAY(SELECT t FROM (VALUES ('tas'::varchar, 2::numeric, '7.5')) t(strategy, workers, ns_per_op)));

-- The rows of one array may differ in their columns.  What no run can have measured is unknown.
SELECT label, mean_ns, fairness, wait_max_ns FROM spinstress_summary(ARRAY[
    (SELECT t::record FROM (SELECT 'tas'::text AS strategy, 2 AS workers, 7 AS ns_per_op, 'NaN'::float8 AS fairness) t),
    (SELECT t::record FROM (SELECT 9 AS ns_per_op, 'Infinity'::float8 AS wait_max_ns, 2 AS workers, 'tas'::text AS strategy) t)]);

-- Equal counts of 6 say nothing of a difference of 5%, and counts of 2,000 nothing of 0.01%.
SET client_min_messages = warning;
SELECT acquisitions, margin, ci_low, ci_high, verdict
FROM (VALUES (6, 0.02), (2000, 0.02), (2000, 0.0001)) v(acquisitions, margin),
     spinstress_summary(ARRAY(SELECT t FROM (SELECT strategy, workers, round, candidate, ns_per_op, v.acquisitions
                                             FROM kept WHERE workers = 2 AND candidate IN (1, 3)) t), NULL, margin)
WHERE verdict IS NOT NULL;
RESET client_min_messages;

-- One notice for each thing that bears on a verdict.  A rare warning does not.
CREATE TEMP TABLE odd AS SELECT * FROM kept WHERE workers < 4 AND candidate <> 3;
UPDATE odd SET warnings = '{"starved worker: 1 of 2; think", "few samples: 3; run longer"}' WHERE candidate = 2;
UPDATE odd SET warnings = '{"steal time: some; wait"}', duration = '1s' WHERE candidate = 1 AND round = 1;
UPDATE odd SET ns_per_op = NULL WHERE candidate = 4;
UPDATE odd SET ns_per_op = ns_per_op / 10 WHERE workers = 1;
SELECT count(*) FROM spinstress_summary(ARRAY(SELECT t FROM odd t));

\set VERBOSITY terse
SELECT spinstress_summary(ARRAY(SELECT t FROM (VALUES ('tas', 1, cost)) t(strategy, workers, ns_per_op)))
FROM (VALUES (0::float8)) c(cost);
SELECT spinstress_summary(ARRAY(SELECT t FROM (VALUES ('tas', 1, 'NaN'::float8)) t(strategy, workers, ns_per_op)));
SELECT spinstress_summary(ARRAY[r, r]) FROM spinstress_run(1, 1) r;
SELECT spinstress_summary(ARRAY(SELECT t FROM kept t), 'ticket');
SELECT spinstress_summary(ARRAY(SELECT t FROM kept t, generate_series(1, 2) WHERE round = 1 AND candidate = 1));
SELECT spinstress_summary(ARRAY[1, 2]);
SELECT spinstress_summary(ARRAY(SELECT t FROM (SELECT workers FROM kept) t));
SELECT spinstress_report((SELECT array_agg(t) FROM kept t WHERE false));
