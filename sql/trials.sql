-- Plans, and the functions that carry them out.
SET client_min_messages = warning;

-- A seed gives the same plan everywhere, and leaves random() alone.
SELECT * FROM spinstress_plan('{1,2}', '{TAS,tas,"ttas count = 2"}', 'hold=1000', '5ms', 2, 7);
SELECT setseed(0.5);
SELECT random() AS expected \gset
SELECT setseed(0.5);
SELECT count(*), count(DISTINCT seed) AS seeds FROM spinstress_trials('{1}', '{tas}', '', '1ms', 2);
SELECT random() = :expected AS undisturbed;

-- Every round is whole, and every candidate goes first about equally often.
SELECT count(*) AS runs, count(DISTINCT (round, workers, candidate)) AS different
FROM spinstress_plan('{1,2,3}', '{tas,ttas}', rounds => 50, seed => 1);
SELECT candidate, count(*) BETWEEN 900 AND 1100 AS first_in_a_third
FROM spinstress_plan('{1}', '{tas,tas,tas}', rounds => 3000, seed => 2)
WHERE step % 3 = 1 GROUP BY candidate ORDER BY candidate;

SELECT min(workers) AS fewest, min(strategy) FILTER (WHERE candidate = 1) AS baseline, max(round) AS rounds
FROM spinstress_plan();

-- Trials follow the plan.
CREATE TEMP TABLE kept AS SELECT * FROM spinstress_trials('{1,2}', '{postgres,postgres}', '', '5ms', 3, 11);
SELECT array_agg((round, workers, candidate) ORDER BY started_at)::text =
       (SELECT array_agg((round, workers, candidate) ORDER BY step)::text
        FROM spinstress_plan('{1,2}', '{postgres,postgres}', '', '5ms', 3, 11)) AS in_order,
       count(DISTINCT batch) AS batches, min(seed) AS seed, min(label) AS label, min(duration) AS duration,
       bool_and(machine = (SELECT value FROM spinstress_machine() WHERE name = 'summary')) AS machine
FROM kept;

-- A trial starts with the columns of a result.
SELECT attnum, attname, atttypid FROM pg_attribute WHERE attrelid = 'spinstress_result'::regclass
EXCEPT SELECT attnum, attname, atttypid FROM pg_attribute WHERE attrelid = 'spinstress_trial'::regclass;

SELECT workers, candidate, label, n, pairs, verdict
FROM spinstress_sweep('{2,1}', '{postgres,postgres}', duration => '20ms', rounds => 2);

-- A lock that works for a millisecond cannot keep up with one that does not.
SELECT workers, a_ns < b_ns AS costs, speedup < 1 AS speedup, wins, pairs, verdict
FROM spinstress_compare('tas', 'tas extra=1ms', '{1}', duration => '50ms', rounds => 6);

-- The report on real runs has this machine's facts.
SELECT report LIKE '%slock_t_size%' AS facts, max(length(line)) <= 72 AS fits
FROM spinstress_report(ARRAY(SELECT t FROM kept t)) report, string_to_table(report, E'\n') line
GROUP BY report;

-- Settling stops as soon as it may: 12 wins in a row are the least that can.
SELECT workers, label, pairs BETWEEN 12 AND 40 AS early, verdict
FROM spinstress_summary(ARRAY(SELECT t FROM spinstress_settle('{1}', '{tas,tas extra=10us}', time_limit => '1h', duration => '10ms') t));
SELECT count(*) > 20 AS kept FROM spinstress_last_trials();

-- Without a duration, a run gets enough acquisitions.
SELECT DISTINCT duration FROM spinstress_settle('{1}', '{tas,tas hold=1ms}', time_limit => '1ms');

-- It also gets ten stalls, but does not wait long for those that are very rare.
SELECT every, t.duration FROM unnest('{3000,1000000000}'::int[]) every,
    spinstress_settle('{1}', '{tas}', 'hold=1us stall=1ms stall_every=' || every, '1ms') t;

-- A search names one winner, and has the server's lock beside it.
SELECT rank, strategy, recommended, workload, workers, verdict
FROM spinstress_tune('{1}', '{postgres hold=0|20us}', '{hold=2us}', '1min');
SELECT DISTINCT strategy FROM spinstress_tune('{1}', '{postgres extra=10us}', '{""}', '1min') WHERE recommended;
