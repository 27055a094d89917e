-- No conclusion hides a loss.  Each case is a few candidates, with planted figures.
\pset format unaligned
\pset tuples_only on

-- A row's times are those of its list in turn.
CREATE TEMP TABLE planted (candidate int, strategy text, workers int, times float8[], fairness float8 DEFAULT 0.99,
                        wait_max_ns float8 DEFAULT 1e4, lost_updates bigint DEFAULT 0, workload text DEFAULT '');
CREATE TEMP VIEW trial AS
SELECT *, times[1 + round % cardinality(times)] AS ns_per_op FROM planted, generate_series(1, 12) round;

-- A brief without its key, its machine and what follows that.
CREATE TEMP VIEW brief AS
SELECT regexp_replace(regexp_replace(substring(spinstress_brief(array_agg(t)) FROM '^(.*?)\n+The machine is not'), '\nSpeedup.*?confidence\.', ''),
                      '\n(longest wait|fairness): [^\n]*', '', 'g') AS text
FROM trial t;

-- The brief of a search, without its table and its machine.
CREATE FUNCTION pg_temp.advice(trials anyarray, record jsonb DEFAULT '{"tuning": true}') RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(regexp_replace(part, '^(The machine is not|Imaginary)[^\n]*\n?(To repeat:[^;]*;\n?)?', ''), E'\n')
    FROM _spinstress_render(ARRAY(SELECT json_populate_record(NULL::spinstress_trial, j) FROM json_array_elements(to_json(trials)) j), record),
         string_to_table(brief, E'\n\n') part
    WHERE part !~ '^ +speedup'
$$;
CREATE TEMP VIEW advice AS SELECT pg_temp.advice(array_agg(t)) FROM trial t;

INSERT INTO planted VALUES (1, 'postgres', 2, '{100}'), (1, 'postgres', 4, '{100}');

-- The longest wait is not hidden by a small loss of fairness elsewhere.
BEGIN;
INSERT INTO planted VALUES (2, 'tas', 2, '{50}', 0.98, 1.2e4), (2, 'tas', 4, '{50}', 0.99, 5e7);
TABLE brief;

-- Nor the reverse, nor the cost of a third or a fourth winner, nor one where the winner only draws.
UPDATE planted SET fairness = 0.25 WHERE (candidate, workers) = (2, 2);
INSERT INTO planted VALUES (3, 'cas', 2, '{20}', 0.99, 1e4), (3, 'cas', 4, '{20}', 0.99, 1e4),
                        (4, 'mcs', 2, '{30}', 0.9, 1e4), (4, 'mcs', 4, '{30}', 0.99, 1e4),
                        (5, 'futex', 2, '{80}', 0.99, 1e4), (5, 'futex', 4, '{100}', 0.99, 7e6);
TABLE brief;
ROLLBACK;

-- A cost that would read "0.99 instead of 0.99" is none.
BEGIN;
UPDATE planted SET fairness = 0.994;
INSERT INTO planted VALUES (2, 'tas', 2, '{50}', 0.986), (3, 'cas', 2, '{50}', 0.984);
SELECT substring(text FROM '(?:Costs of|The report shows).*') FROM brief;
ROLLBACK;

-- A lock that lost updates wins nothing, even under the workload in which it did not.
BEGIN;
INSERT INTO planted VALUES (2, 'mine', 2, '{50}', 1, 1e4, 0, ''), (2, 'mine', 4, '{50}', 1, 1e4, 0, ''),
                        (1, 'postgres', 2, '{100}', 1, 1e4, 0, 'hold=1us'), (2, 'mine', 2, '{50}', 1, 1e4, 3, 'hold=1us');
TABLE brief;
TABLE advice;
SELECT spinstress_report(array_agg(t)) !~ 'faster\n' AS nor_in_the_tables FROM trial t;

-- And nothing is measured against it.
UPDATE planted SET lost_updates = 3 - lost_updates WHERE workload <> '';
TABLE brief;
ROLLBACK;

-- A negligible difference is no win or loss, but it is not "no difference".
BEGIN;
INSERT INTO planted VALUES (1, 'postgres', 1, '{3}'), (2, 'tas', 1, '{6}'), (2, 'tas', 2, '{100}'), (2, 'tas', 4, '{100}');
TABLE brief;
ROLLBACK;

-- A case without a time is one of the cases.
BEGIN;
INSERT INTO planted VALUES (2, 'tas', 2, '{50}'), (2, 'tas', 4, '{NULL}');
TABLE brief;
TABLE advice;

-- An inconclusive verdict may be a large loss, and so may a case that was not run.
UPDATE planted SET times = '{500,500,90}' WHERE (candidate, workers) = (2, 4);
TABLE brief;
TABLE advice;
SAVEPOINT two_cases;
INSERT INTO planted VALUES (1, 'postgres', 8, '{100}'), (2, 'tas', 8, '{110}');
SELECT split_part(text, E'\n\n', 1) FROM brief;
ROLLBACK TO two_cases;
DELETE FROM planted WHERE (candidate, workers) = (2, 4);
TABLE advice;

-- What counts is the interval, whatever the verdict: 4% are tolerated, and 6% are not.
INSERT INTO planted VALUES (2, 'tas', 4, '{104,90}');
TABLE advice;
UPDATE planted SET times = '{106,90}' WHERE (candidate, workers) = (2, 4);
TABLE advice;
UPDATE planted SET times = '{104}' WHERE (candidate, workers) = (2, 4);
TABLE advice;

-- A smaller gain that is safe comes before a larger one that is not known to be.
UPDATE planted SET times = '{106,90}' WHERE (candidate, workers) = (2, 4);
INSERT INTO planted VALUES (3, 'cas', 2, '{90}'), (3, 'cas', 4, '{100}'), (4, 'atomic', 2, '{10}'), (4, 'atomic', 4, '{10}');
SELECT DISTINCT rank, strategy, recommended FROM _spinstress_finalists(ARRAY(SELECT jsonb_populate_record(NULL::spinstress_trial, to_jsonb(t)) FROM trial t))
ORDER BY rank;
ROLLBACK;

-- With too many cases for the table, it has the best, and the one loss.
BEGIN;
TRUNCATE planted;
INSERT INTO planted (candidate, strategy, workers, times)
SELECT c, (ARRAY['postgres', 'tas'])[c], w, ARRAY[CASE WHEN c = 1 THEN 100 WHEN w = 7 THEN 125 ELSE 90 - w % 11 END]
FROM generate_series(1, 2) c, generate_series(2, 21) w;
TABLE brief;

-- With too many candidates it has the best, and says so.
TRUNCATE planted;
INSERT INTO planted (candidate, strategy, workers, times)
SELECT c, 'lock' || c, 2, ARRAY[90 + 10 * c] FROM generate_series(1, 16) c;
TABLE brief;
ROLLBACK;

-- Names that are cut stay distinct, and the machine is given whole.
SELECT spinstress_brief(ARRAY(SELECT t FROM (
    SELECT repeat('a long name, ', 7) || c AS strategy, 2 AS workers, round, c AS candidate, 100 / c AS ns_per_op,
           'Intel(R) Xeon(R) Platinum 8488C, 192 CPUs, Linux 6.8.0-45-generic, PostgreSQL 18.1 build 1a2b3c' AS machine
    FROM generate_series(1, 3) c, generate_series(1, 12) round) t));

-- A server outranks the microbenchmark: backoff leads, and the microbenchmark's cases are left to the report.
BEGIN;
TRUNCATE planted;
INSERT INTO planted (candidate, strategy, workers, times, wait_max_ns, workload) VALUES
    (1, 'postgres', 2, '{100}', 1e4, ''), (2, 'tas', 2, '{50}', 1e4, ''), (3, 'backoff', 2, '{125}', 1e4, ''),
    (4, 'handoff', 2, '{10}', 1e4, ''), (1, 'postgres', 2, '{1e5}', 1e6, 'pgbench mine.sql'),
    (2, 'tas', 2, '{1.1e5}', 2e6, 'pgbench mine.sql'), (3, 'backoff', 2, '{8e4}', 3e4, 'pgbench mine.sql');
TABLE brief;

-- After a search, a case of the microbenchmark's that the user has added can still object.
TABLE advice;
DELETE FROM planted WHERE workload = '';
SELECT pg_temp.advice(array_agg(t), '{"tuning": true, "before_checks": true}') FROM trial t;

-- A mail is told whether its subject gains under pgbench.
SELECT subject, recommended
FROM unnest('{backoff,tas}'::text[]) subject,
     _spinstress_render(ARRAY(SELECT json_populate_record(NULL::spinstress_trial, to_json(t)) FROM trial t),
                        jsonb_build_object('subject', subject));

-- It is recommended only once all four checks rule out a loss of over 2%, and then for its load and its machine.
TABLE advice;
SAVEPOINT unchecked;
INSERT INTO planted (candidate, strategy, workers, times, workload)
SELECT candidate, (ARRAY['postgres', 'backoff'])[candidate], workers, CASE candidate WHEN 1 THEN '{1e5}' ELSE '{1e5,1.01e5}'::float8[] END,
       'pgbench check: ' || load || ', scale 10'
FROM generate_series(1, 2) candidate, unnest('{2,16}'::int[]) workers, unnest('{select-only,tpcb-like}'::text[]) load;
SELECT brief, recommended
FROM _spinstress_render(ARRAY(SELECT json_populate_record(NULL::spinstress_trial, to_json(t)) FROM trial t),
                        '{"tuning": true, "machines": {"": {"cpu_model": "Imaginary 3000", "usable_cpus": "2"}}}');

-- On tpcc-like, only a loss that is shown counts against it.  The headline says what is left open there.
SAVEPOINT checked;
INSERT INTO planted (candidate, strategy, workers, times, workload)
SELECT candidate, strategy, workers, CASE candidate WHEN 1 THEN times ELSE '{0.9e5,1.1e5}' END, 'pgbench check: tpcc-like, scale 2'
FROM planted WHERE workload ~ 'tpcb';
CREATE TEMP VIEW conclusion AS SELECT substring(advice FROM '^.*?\.\n') FROM advice;
TABLE conclusion;
SELECT substring(pg_temp.advice(array_agg(t)) FROM '^.*?\.\n') FROM trial t WHERE workload !~ 'tpcc' OR round = 1;
UPDATE planted SET times = '{1.1e5}' WHERE (candidate, workers) = (2, 16) AND workload ~ 'tpcc';
TABLE conclusion;
ROLLBACK TO checked;

-- On the other loads, a loss must be ruled out.
UPDATE planted SET times = '{0.95e5,1.05e5}' WHERE (candidate, workers) = (2, 16) AND workload ~ 'tpcb';
TABLE advice;
UPDATE planted SET times = '{1.03e5}' WHERE (candidate, workers) = (2, 16) AND workload ~ 'tpcb';
TABLE advice;
DELETE FROM planted WHERE workers = 16 AND workload ~ 'tpcb';
TABLE advice;
ROLLBACK TO unchecked;

-- Outside a search, a loss in any check is in the headline, also if it is not the winner's.  The checks share their risk.
CREATE TEMP VIEW headline AS SELECT split_part(spinstress_brief(array_agg(t)), E'\n\n', 1) FROM trial t;
INSERT INTO planted (candidate, strategy, workers, times, workload)
SELECT DISTINCT candidate, strategy, clients, CASE candidate WHEN 1 THEN '{1e5}' ELSE '{1e5,1.01e5}'::float8[] END,
       'pgbench check: ' || load || ', scale 10'
FROM planted, unnest('{2,16}'::int[]) clients, unnest('{select-only,tpcb-like,tpcc-like}'::text[]) load;
SELECT spinstress_brief(array_agg(t)) FROM trial t;
UPDATE planted SET times = '{1.25e5}' WHERE (strategy, workers) = ('tas', 16) AND workload ~ 'tpcc';
TABLE headline;
UPDATE planted SET times = '{1.1e5}' WHERE strategy = 'backoff' AND workload ~ 'tpcb';
SELECT pg_temp.advice(array_agg(t), '{}') FROM trial t;
UPDATE planted SET times = '{0.985e5,1.055e5}' WHERE candidate > 1 AND workload ~ 'check';
UPDATE planted SET times = '{0.99e5,1.07e5}' WHERE (strategy, workers) = ('backoff', 2) AND workload ~ 'select';
TABLE headline;
SELECT split_part(spinstress_brief(array_agg(t)), E'\n\n', 1) FROM trial t WHERE workload !~ 'check' OR round = 1;
ROLLBACK TO unchecked;

-- Where the longest wait is not known, a much later answer is a cost, and rules a finalist out.
UPDATE planted SET wait_max_ns = NULL WHERE candidate = 1;
SELECT pg_temp.advice(array_agg(t), jsonb_build_object('tuning', true, 'before_checks', true, 'passes', (
    SELECT jsonb_agg(jsonb_build_object('workers', 2, 'candidate', candidate, 'latency_p99_ns', 1e6 * candidate)) FROM planted)))
FROM trial t;
ROLLBACK TO unchecked;

-- Strategies for one kind of lock cannot matter to a load that waits only for the other.
\set waits '{"spinlock_waits": [{"workers": 2, "cpus": 2, "per_second": 10, "share": 0.0001}], "lwlock_waits": [{"workers": 2, "cpus": 2, "per_second": 1e5, "share": 0.3}]}'
UPDATE planted SET times = '{1e5}';
SELECT pg_temp.advice(array_agg(t), :'waits') FROM trial t;
SELECT 'a swap that is not known to cover all loops says so: ' || (report ~ 'buffer\s+headers')
FROM _spinstress_render(ARRAY(SELECT json_populate_record(NULL::spinstress_trial, to_json(t)) FROM trial t), :'waits');
UPDATE planted SET strategy = 'lwlock spins=' || candidate;
SELECT pg_temp.advice(array_agg(t), :'waits') FROM trial t;
ROLLBACK TO unchecked;

-- Where the load hardly waits, a gain is not recommended, and a draw has its reason.
\set idle '"spinlock_waits": [{"workers": 2, "cpus": 2, "per_second": 10, "share": 0.0001}]'
SELECT pg_temp.advice(array_agg(t), ('{"tuning": true, ' || :'idle' || '}')::jsonb) FROM trial t;
UPDATE planted SET times = '{1e5}';
SELECT pg_temp.advice(array_agg(t), ('{' || :'idle' || '}')::jsonb) FROM trial t;

-- It has to be negligible with its margin too.  Clients that queue for a CPU make the share small, but a strategy can still matter.
SELECT pg_temp.advice(array_agg(t), jsonb_build_object('spinlock_waits', jsonb_build_array(w)))
FROM trial t, (VALUES (2, 2, 10, 0.00011, 0.0002), (2, 2, 10, 0.00011, 0.009), (2, 2, 3e6, 0.0003, 0), (200, 2, 10, 0.0003, 0), (2, 2, 10, 0.002, 0))
                  w(workers, cpus, per_second, share, margin)
GROUP BY w ORDER BY w;

-- Builds cannot show a patch if their load has waited for no lock.  That takes enough samples, and a trace for spinning.
SELECT s, substring(pg_temp.advice(array_agg(t), jsonb_build_object('comparison', jsonb_build_object('sides', jsonb_build_array(
           jsonb_build_object('spin_share', spin_share, 'wait_events', jsonb_build_array(s)))))) FROM 'This load.*\.')
FROM trial t, (VALUES (0, 1000, 0.009), (NULL, 1000, 0), (0, 1000, 0.012), (0.02, 1000, 0), (0, 50, 0)) s(spin_share, samples, lock_share)
GROUP BY s, spin_share ORDER BY s;

-- A slice cannot change the fast path.
UPDATE planted SET strategy = 'pg80' WHERE strategy = 'tas';
TABLE brief;

-- With no verdict on a lone candidate, the headline has the outermost bounds of its cases.
TRUNCATE planted;
INSERT INTO planted (candidate, strategy, workers, times, workload) VALUES
    (1, 'postgres', 2, '{100}', 'pgbench mine.sql'), (2, 'tas', 2, '{80, 104}', 'pgbench mine.sql'),
    (1, 'postgres', 4, '{100}', 'pgbench mine.sql'), (2, 'tas', 4, '{96, 125}', 'pgbench mine.sql');
TABLE brief;

-- The time that would decide a verdict on builds includes their starts.
SELECT strategy, substring(spinstress_brief(array_agg(t)) FROM 'a time limit of \w+')
FROM (SELECT strategy, 'pgbench mine.sql' workload, 2 workers, candidate, round, 200 elapsed_ms,
             CASE WHEN candidate = 1 THEN 100 WHEN round % 3 = 0 THEN 110 ELSE 90 END ns_per_op
      FROM unnest('{postgres,pgbench}'::text[]) strategy, generate_series(1, 2) candidate, generate_series(1, 12) round) t
GROUP BY 1 ORDER BY 1;
ROLLBACK;

-- A large lead is told even if the pairs are too few for a verdict.
BEGIN;
TRUNCATE planted;
INSERT INTO planted (candidate, strategy, workers, times) VALUES
    (1, 'postgres', 2, '{541}'), (2, 'tas', 2, '{100}'), (1, 'postgres', 4, '{697}'), (2, 'tas', 4, '{100}');
SELECT substring(spinstress_brief(array_agg(t)) FROM '^.*?\.\n') FROM trial t WHERE round <= 5;
SELECT pg_temp.advice(array_agg(t)) FROM trial t WHERE round <= 5;
UPDATE planted SET times = '{1000}' WHERE candidate = 2;
SELECT substring(spinstress_brief(array_agg(t)) FROM '^.*?\.\n') FROM trial t WHERE round <= 5;
ROLLBACK;

-- A candidate may have the baseline's label.
SELECT pg_temp.advice(ARRAY(SELECT t FROM (SELECT 'postgres' strategy, 2 workers,
    100 ns_per_op, 1 round, c candidate FROM generate_series(1, 2) c) t));

-- The last line says how to go on.  Only a strategy that a server can wait by is put into a command.
SELECT name, workload, cost, substring(spinstress_brief(array_agg(t)) FROM 'in these rows\.\n(.*)')
FROM (SELECT CASE candidate WHEN 1 THEN 'postgres' ELSE name END AS strategy, workload, 2 AS workers, round, candidate,
             CASE candidate WHEN 1 THEN 100 ELSE cost END AS ns_per_op, name, cost
      FROM (VALUES ('ttas count=4', '', 50), ('ttas hold=1us', '', 50), ('ticket', '', 50), ('tas', '', 200),
                   ('ttas count=4', 'pgbench a', 50), ('tas; rm x', 'pgbench a', 50), ('tas', 'pgbench a', 200)) v(name, workload, cost),
           generate_series(1, 2) candidate, generate_series(1, 12) round) t
GROUP BY name, workload, cost ORDER BY 2, 1, 3;

-- An interval contains the exact one, and the percentages beside it are the same two figures.
WITH report AS (
    SELECT r.* FROM unnest('{0.0005, 0.05, 0.093, 0.9, 0.985, 0.996, 1, 1.004, 1.011, 1.5, 9.99, 123}'::float8[]) speedup,
        unnest('{0, 0.003, 0.02, 0.1}'::float8[]) noise,
        _spinstress_render(ARRAY(
            SELECT jsonb_populate_record(NULL::spinstress_trial, jsonb_build_object(
                'strategy', name, 'workload', 'pgbench a', 'workers', 2, 'round', round, 'candidate', candidate,
                'ns_per_op', ns, 'acquisitions', 1000, 'elapsed_ms', ns / 1000))
            FROM generate_series(1, 12) round, LATERAL (VALUES (1, 'postgres', 1e6),
                (2, 'tas', 1e6 / speedup * (1 + noise * (round % 3 - 1)))) c(candidate, name, ns)), '{}') r)
SELECT count(*) AS reports, count(m) AS with_both,
    count(*) FILTER (WHERE m[1]::numeric <> 1 + m[3]::numeric / 100 OR m[2]::numeric <> 1 + m[4]::numeric / 100) AS disagree,
    count(*) FILTER (WHERE m[1]::float8 > v.ci_low + 1e-9 OR m[2]::float8 < v.ci_high - 1e-9) AS too_narrow
FROM report, unnest(verdicts) v,
    regexp_match(report, ' ([\d.]+(?:e-\d+)?)(?:-|\.\.)([\d.]+(?:e-\d+)?) +\w[^\n]* ([-+][\d.]+)% to ([-+][\d.]+)%') m
WHERE v.candidate = 2;

-- The query that repeats some runs makes the same runs.
CREATE FUNCTION pg_temp.repeats(runs anyarray) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    shape CONSTANT text := 'SELECT count(*), array_agg(DISTINCT (workers, strategy, workload, duration)::text) FROM unnest(%s)';
    query CONSTANT text := substring(spinstress_report(runs) FROM 'To repeat\n=+\n\nSELECT spinstress_report\((.*)\);');
    given record;
    made record;
BEGIN
    EXECUTE format(shape, '$1') INTO given USING runs;
    EXECUTE format(shape, query) INTO made;
    RETURN CASE WHEN given = made THEN 'the same' ELSE query END;
END $$;
SET client_min_messages = warning;
CREATE TEMP TABLE runs AS
SELECT * FROM spinstress_trials('{1}', '{tas,ttas}', 'think=' || repeat('1ns/2ns/', 15) || '3ns', '1ms', 4);
SELECT 'with a word longer than a line: ' || pg_temp.repeats(array_agg(t::spinstress_trial)) FROM (SELECT * FROM runs) t;
SELECT 'with the last rounds alone: ' || pg_temp.repeats(array_agg(t::spinstress_trial)) FROM (SELECT * FROM runs WHERE round > 2) t;
SELECT 'with the standard workloads and strategies: ' || pg_temp.repeats(array_agg(t))
FROM unnest(_spinstress_standard_workloads()) w, spinstress_trials('{1}', NULL, w, '1ms', 1) t;
SELECT 'with unequal rounds: ' || (spinstress_report(array_agg(t)) ~ $$spinstress_settle\(.*,\sw,\s'\d+s',\s'1ms',$$)
FROM runs t WHERE round > 1 OR candidate = 1;
