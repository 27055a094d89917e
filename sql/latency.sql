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

-- A sample is a part of the whole, and all of it is in the histogram.
SELECT acquisitions FROM spinstress_run(2, 200000, 'postgres', 'latency=on');
SELECT sum(samples) BETWEEN 200 AND 800 AS about_one_in_1024,
       sum(samples) = (SELECT sum(count) FROM spinstress_last_histogram()) AS all_there
FROM spinstress_last_workers();

-- One worker has the lock for the whole run, with 10^9 loops to do.  The other
-- never completes a wait, and must show all the same.
SET client_min_messages = warning;
SELECT s.name, r.acquisitions, r.fairness, r.wait_max_ns, r.warnings
FROM spinstress_strategies() s,
     spinstress_run(2, NULL, s.name, 'hold=10ms loops_per_us=100000 latency=on', '80ms') r
WHERE s.available AND s.name NOT IN ('atomic', 'nolock')
  AND (r.acquisitions = 1 AND r.fairness = 0.5 AND r.wait_max_ns > 0
       AND r.warnings::text LIKE '%starved worker: 1 of 2%') IS NOT TRUE;

SELECT acquisitions, fairness, warnings::text LIKE '%starved worker: 1 of 2%' AS warned
FROM spinstress_run(2, NULL, 'postgres', 'hold=10ms loops_per_us=100000 latency=on', '80ms');
SELECT wait_max_ns > 0 AS unfinished_wait_counts, samples
FROM spinstress_last_workers() WHERE acquisitions = 0;

SELECT wait_p50_ns, wait_p99_ns, wait_p999_ns, wait_max_ns FROM spinstress_run(2, 1000);
SELECT count(*) AS buckets FROM spinstress_last_histogram();
