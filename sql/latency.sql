-- Wait times.
CREATE TEMP TABLE r AS SELECT * FROM spinstress_run(3, 5000, 'ttas', 'latency=all hold=100');
SELECT sum(count) AS timed, bool_and(high_ns - low_ns <= greatest(1, 0.03 * low_ns)) AS narrow
FROM spinstress_last_histogram();
SELECT array_agg(samples) AS samples, max(wait_max_ns) = (SELECT wait_max_ns FROM r) AS longest
FROM spinstress_last_workers();
SELECT wait_p50_ns <= wait_p99_ns AND wait_p99_ns <= wait_p999_ns AND wait_p999_ns <= wait_max_ns AS ordered
FROM r;

-- Each percentile lies in the bucket where the running count reaches it.
SELECT rank, wait >= low_ns AND wait < high_ns AS in_its_bucket
FROM r, LATERAL (VALUES (7500, wait_p50_ns), (14850, wait_p99_ns), (14985, wait_p999_ns)) p(rank, wait),
     (SELECT *, sum(count) OVER (ORDER BY low_ns) AS running FROM spinstress_last_histogram()) h
WHERE rank > running - count AND rank <= running
ORDER BY rank;

-- With every lock, each acquisition is in the histogram, those that did not wait
-- are at zero, and the waits fit into the time that the workers had.
SET client_min_messages = warning;
CREATE FUNCTION pg_temp.check_waits(strategy text, workload text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    r CONSTANT spinstress_result := spinstress_run(2, NULL, strategy, workload || ' latency=on', '20ms');
BEGIN
    RETURN (SELECT CASE WHEN sum(count) <> r.acquisitions THEN 'not all there'
                        WHEN sum(count) FILTER (WHERE low_ns > 0) > r.contended THEN 'waits without contention'
                        WHEN sum(count * low_ns) > 2e6 * r.elapsed_ms THEN 'more waiting than time'
                        WHEN r.contended < r.acquisitions / 1001 AND r.wait_p999_ns > 0 THEN 'impossible p99.9' END
            FROM spinstress_last_histogram());
END $$;
SELECT name, workload, problem
FROM spinstress_strategies(), unnest('{"",hold=100 think=100 reads=50}'::text[]) workload,
     pg_temp.check_waits(CASE WHEN available AND name <> 'nolock' THEN name ELSE 'tas' END, workload) problem
WHERE problem IS NOT NULL;

-- Readers and writers have their waits apart, and add up to the whole.
CREATE TEMP TABLE mixed AS
SELECT * FROM spinstress_run(2, 3, 'rw_add', 'reads=100/0 stall=50ms stall_every=1 latency=on');
SELECT mode, acquisitions FROM spinstress_last_modes();
SELECT sum(contended) = (SELECT contended FROM mixed) AS contended,
       max(wait_max_ns) = (SELECT wait_max_ns FROM mixed) AS longest,
       bool_and((wait_p999_ns > 0) = (contended > 0)) AS each_its_own
FROM spinstress_last_modes();

-- One worker has the lock for the whole run, with 10^9 loops to do.  The other
-- never completes a wait, and must show all the same.
SELECT s.name, r.acquisitions, r.fairness, r.wait_max_ns, r.warnings
FROM spinstress_strategies() s,
     spinstress_run(2, NULL, s.name, 'hold=10ms loops_per_us=100000 latency=on', '80ms') r
WHERE s.available AND s.description NOT LIKE 'Control:%'
  AND (r.acquisitions = 1 AND r.fairness = 0.5 AND r.wait_max_ns > 0
       AND r.warnings::text LIKE '%starved worker: 1 of 2%') IS NOT TRUE;

SELECT acquisitions, fairness, warnings::text LIKE '%starved worker: 1 of 2%' AS warned
FROM spinstress_run(2, NULL, 'postgres', 'hold=10ms loops_per_us=100000 latency=on', '80ms');
SELECT wait_max_ns > 0 AS unfinished_wait_counts, samples
FROM spinstress_last_workers() WHERE acquisitions = 0;

SELECT wait_p50_ns, wait_p99_ns, wait_p999_ns, wait_max_ns FROM spinstress_run(2, 1000);
SELECT count(*) AS buckets FROM spinstress_last_histogram();
