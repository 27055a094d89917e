-- Reports on made-up trials, whose answers are known.
\pset format unaligned
\pset tuples_only on

-- The baseline costs 10, 20, ... 100 ns for each worker.  backoff takes half
-- of that with 2 workers or more, the second postgres just the same, and tas
-- wins every other round.
CREATE TEMP TABLE kept AS
SELECT c.strategy, workers, 50::float8 AS elapsed_ms, 2000::bigint * (workers - 1) AS spins,
       10::bigint * (workers - 1) AS sleeps, 1000::bigint AS acquisitions,
       0.01 * round * workers * workers * factor::float8 AS cpu_ms,
       (10 * round * workers * factor)::float8 AS ns_per_op,
       3::bigint AS voluntary_switches, 2::bigint AS involuntary_switches,
       CASE WHEN candidate = 2 AND workers > 1 THEN 0.6 ELSE 1 END::float8 AS fairness,
       0::bigint AS lost_updates, 1000.0::float8 * candidate AS wait_p999_ns,
       1e5::float8 * candidate * round AS wait_max_ns, 'latency=on' AS workload,
       CASE workers WHEN 4 THEN '{"more workers than CPUs: 4 on 2; use fewer"}' ELSE '{}' END::text[] AS warnings,
       'a0000000-0000-0000-0000-000000000000'::uuid AS batch, 5 AS seed, round, candidate, c.strategy AS label,
       interval '50ms' AS duration, 'Imaginary CPU, 2 CPUs, Linux, PostgreSQL' AS machine
FROM generate_series(1, 10) round, unnest('{1,2,4}'::int[]) workers,
     LATERAL (VALUES (1, 'postgres', 1), (2, 'backoff', CASE workers WHEN 1 THEN 1.25 ELSE 0.5 END),
                     (3, 'postgres', 1), (4, 'tas', 0.8 + round % 2 * 0.45)) c(candidate, strategy, factor);

-- The report has no facts of this machine, on which these runs were not made.
SELECT spinstress_report(array_agg(t)) FROM kept t;
SELECT spinstress_report(array_agg(t)) FROM (SELECT strategy, workers, ns_per_op FROM kept WHERE candidate < 3) t;
SELECT starts_with(spinstress_report(array_agg(t)), left(spinstress_brief(array_agg(t)), 500)) FROM kept t;

-- The first paragraph of a brief.
CREATE FUNCTION pg_temp.answer(trials anyarray) RETURNS text LANGUAGE sql
    AS $$ SELECT split_part(spinstress_brief(trials), E'\n\n', 1) $$;

-- An inconclusive verdict is not a no, and shows its estimate.
SELECT spinstress_brief(array_agg(t)) FROM kept t WHERE candidate < 3 AND round < 4 AND workers = 2;
SELECT pg_temp.answer(array_agg(t)) FROM kept t WHERE candidate <> 2;
SELECT pg_temp.answer(array_agg(t)) FROM kept t WHERE candidate IN (1, 3);

-- Longest waits are compared only if their order holds from run to run.
CREATE TEMP TABLE wins AS SELECT * FROM kept WHERE candidate < 3 AND workers = 2;
UPDATE wins SET wait_max_ns = 1e6 * (1 + (round + candidate) % 2 * candidate * 9);
SELECT substring(spinstress_brief(array_agg(t)) FROM 'Costs.*?\.\n') FROM wins t;

-- A few cycles with one worker are negligible, unless they remain with some think time.
CREATE TEMP TABLE alone AS SELECT * FROM kept WHERE candidate < 3 AND workers = 1;
UPDATE alone SET ns_per_op = 9 - candidate, cpu_ms = (9 - candidate) / 1000.0;
SELECT spinstress_brief(array_agg(t)) FROM alone t;
INSERT INTO alone SELECT (jsonb_populate_record(a, jsonb_build_object('workload', 'think=20ns', 'ns_per_op', ns_per_op + 20))).* FROM alone a;
SELECT pg_temp.answer(array_agg(t)) FROM alone t;

-- A warning stands beside the verdict that it weakens, and a disturbed machine comes first.
UPDATE wins SET warnings = '{"starved worker: 1 of 2; think"}' WHERE candidate = 2;
UPDATE wins SET warnings = warnings || '{"steal time: some; wait"}' WHERE round <= 2;
SELECT substring(spinstress_report(array_agg(t)) FROM '^(.*?)\n\n +ops/s') FROM wins t;

-- Where builds are compared, the cases name the lock only if there are several.
SELECT locks, ARRAY(SELECT line[1] FROM regexp_matches(spinstress_brief(ARRAY(
    SELECT t FROM (SELECT lock AS strategy, 'build ' || candidate AS label, load AS workload,
                          md5(lock || load)::uuid AS batch, workers, round, candidate, ns_per_op
                   FROM kept, unnest(locks) lock, unnest('{"",hold=3us}'::text[]) load
                   WHERE candidate < 3 AND workers = 2) t)), '^(\S.*), 2 workers$', 'gn') line)
FROM (VALUES ('{s_lock}'::text[]), ('{s_lock,lwlock}')) v(locks);

-- The brief of a search, without its table and its machine.
CREATE FUNCTION pg_temp.advice(trials anyarray, record jsonb DEFAULT '{"tuning": true}') RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(regexp_replace(part, '^(The machine is not|Imaginary)[^\n]*\n?(To repeat:[^;]*;\n?)?', ''), E'\n')
    FROM _spinstress_render(ARRAY(SELECT json_populate_record(NULL::spinstress_trial, j) FROM json_array_elements(to_json(trials)) j), record),
         string_to_table(brief, E'\n\n') part
    WHERE part !~ '^ +speedup'
$$;
SELECT pg_temp.advice(array_agg(t)) FROM kept t WHERE candidate <> 3;
SELECT pg_temp.advice(array_agg(t)) FROM kept t WHERE candidate <> 3 AND workers > 1;
SELECT pg_temp.advice(array_agg(t))
FROM (SELECT name AS strategy, workers, round, number AS candidate, ns_per_op * factor AS ns_per_op, 1 AS fairness
      FROM kept, (VALUES (1, 'postgres', 1), (2, 'cas', 0.5), (3, 'futex', 0.501), (4, 'mcs', 0.9)) c(number, name, factor)
      WHERE candidate = 1 AND workers = 2) t;

-- The notice of a search also names the finalists that are as good.
SELECT count(*) FROM _spinstress_finalists(ARRAY(
    SELECT jsonb_populate_record(NULL::spinstress_trial, jsonb_build_object('strategy', name, 'workers', 2, 'round', round, 'candidate', number, 'ns_per_op', cost))
    FROM generate_series(1, 12) round, (VALUES (1, 'postgres', 100), (2, 'cas', 50), (3, 'futex', 50.1), (4, 'mcs', 90)) c(number, name, cost)));

-- However much there is to say, the brief stays short, and all has 72 columns.
CREATE FUNCTION pg_temp.size(trials anyarray, OUT lines bigint, OUT columns int) LANGUAGE sql AS $$
    SELECT (SELECT count(*) FROM string_to_table(spinstress_brief(trials), E'\n')),
           (SELECT max(length(line)) FROM string_to_table(spinstress_report(trials), E'\n') line)
$$;
SELECT candidates, workloads, machines, width, pg_temp.size(ARRAY(
    SELECT t FROM (SELECT 'ttas count=' || c AS strategy, repeat('long ', width) || E'\tlabel\n' || c AS label,
                          repeat('think=1s ', width) || 'hold=' || w AS workload, workers, round, c AS candidate,
                          repeat('A machine ', width) || m AS machine, md5(m::text)::uuid AS batch, duration, warnings,
                          ns_per_op * 32::float8 ^ ((c + w + m) % 5 - 2) AS ns_per_op, 0.5 AS fairness, c AS wait_max_ns
                   FROM kept, generate_series(1, candidates) c, generate_series(1, workloads) w, generate_series(1, machines) m
                   WHERE candidate = 1) t))
FROM (VALUES (2, 1, 1, 0), (12, 3, 1, 0), (2, 9, 1, 1), (3, 2, 9, 1), (6, 3, 2, 40)) v(candidates, workloads, machines, width);

-- With more machines than its table has rows, that still has the figures which the headline quotes.
SELECT line FROM string_to_table(spinstress_brief(ARRAY(
    SELECT t FROM (SELECT strategy, workers, round, candidate, 'CPU ' || chr(96 + m) AS machine, md5(m::text)::uuid AS batch,
                          ns_per_op * CASE WHEN candidate = 1 THEN 1 WHEN m = 14 THEN 0.5 WHEN m = 15 THEN 8 ELSE 1 END AS ns_per_op
                   FROM kept, generate_series(1, 15) m WHERE candidate < 3 AND workers = 2) t)), E'\n') line
WHERE line ~ '4\.00|0\.25' AND line !~ ' on\M';

-- A workload's option counts if a strategy sets it, and not if a strategy takes it back.
CREATE FUNCTION pg_temp.pair(a text, b text, workload text, workers int DEFAULT 2) RETURNS SETOF spinstress_trial LANGUAGE sql AS $$
    SELECT json_populate_record(NULL::spinstress_trial, json_build_object(
        'strategy', (ARRAY[a, b])[c], 'workload', workload, 'workers', workers, 'round', round, 'candidate', c, 'ns_per_op', 9 - c))
    FROM generate_series(1, 2) c, generate_series(1, 12) round
$$;
SELECT a, b, workload, spinstress_report(ARRAY(SELECT pg_temp.pair(a, b, workload))) ~ 'readers and writers together' AS note
FROM (VALUES ('lwlock', 'rw_cas', ''), ('lwlock', 'rw_cas', 'reads=50'), ('lwlock', 'rw_cas reads=50', ''),
             ('lwlock reads=0/100', 'rw_cas', ''), ('lwlock reads=0', 'rw_cas reads=0', 'reads=50')) v(a, b, workload);
SELECT b, workload, pg_temp.answer(ARRAY(SELECT pg_temp.pair('postgres', b, workload, 1))) ~ 'negligible' AS negligible
FROM (VALUES ('tas', 'think=5ns'), ('tas', 'think=1us'), ('tas think=20ns', ''), ('tas think=0', 'think=20ns')) v(b, workload);
SELECT b, substring(spinstress_brief(array_agg(t)) FROM 'The workloads.*?\.')
FROM unnest('{tas,tas hold=1us}'::text[]) b, unnest(_spinstress_standard_workloads()) w, pg_temp.pair('postgres', b, w) t
GROUP BY b ORDER BY b;
