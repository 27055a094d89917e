-- One run.  Only what holds on any CPU, and any number of them, is shown.
SELECT (SELECT count(*) FROM spinstress_last_workers()) AS workers_before_any_run,
       (SELECT count(*) FROM spinstress_last_histogram()) AS buckets;

-- One worker has nobody to wait for.
SELECT strategy, workers, spins, sleeps, acquisitions, contended, fairness, overlap, lost_updates,
       wait_p50_ns, wait_max_ns, workload
FROM spinstress_run(1, 1000);

-- The totals are those of the workers, and the derived columns follow from them.
CREATE TEMP TABLE r AS SELECT * FROM spinstress_run(4, 20000, 'TAS', 'think=100');
SELECT strategy, workload, acquisitions, lost_updates,
       spins >= contended AS spins_cover_first_tries,
       abs(ns_per_op * acquisitions / 1e6 / elapsed_ms - 1) < 1e-9 AS ns_per_op,
       fairness BETWEEN 0.25 AND 1 AS fairness, overlap BETWEEN 0 AND 1 AS overlap,
       started_at BETWEEN now() - interval '1 hour' AND clock_timestamp() AS started_at
FROM r;
SELECT array_agg(w.worker ORDER BY w.worker) AS workers, count(DISTINCT w.pid) AS processes,
       array_agg(w.acquisitions) AS acquisitions, min(w.start_ms) AS first_start,
       (sum(w.spins), sum(w.sleeps), sum(w.contended), sum(w.voluntary_switches)) =
           (r.spins, r.sleeps, r.contended, r.voluntary_switches) AS sums,
       abs(max(w.start_ms + w.elapsed_ms) - r.elapsed_ms) < 1e-6 AS last_end,
       abs(greatest(min(w.start_ms + w.elapsed_ms) - max(w.start_ms), 0) / r.elapsed_ms - r.overlap) < 1e-6
           AS overlap,
       max(w.hold_ns) AS hold_ns, min(w.think_ns) > 0 AS think_ns
FROM spinstress_last_workers() w, r
GROUP BY r.spins, r.sleeps, r.contended, r.voluntary_switches, r.elapsed_ms, r.overlap;

-- In a timed run, fairness is Jain's index of the workers' acquisitions.
CREATE TEMP TABLE timed AS SELECT * FROM spinstress_run(3, duration => '200ms');
SELECT abs(sum(acquisitions)::float8 ^ 2 / (3 * sum(acquisitions::float8 ^ 2)) - (SELECT fairness FROM timed)) < 1e-4
       AS fairness
FROM spinstress_last_workers();

-- Whichever limit comes first ends the run, even in the middle of the work.
SELECT acquisitions FROM spinstress_run(2, 500, duration => '1 hour');
SELECT acquisitions < 1e12 AS stopped FROM spinstress_run(2, 1000000000000, duration => '20ms');
SELECT acquisitions <= 2 AS stopped
FROM spinstress_run(2, workload => 'think=1s loops_per_us=100000', duration => '50ms');

-- Warnings give a remedy.
CREATE FUNCTION pg_temp.has(result spinstress_result, kind text) RETURNS boolean LANGUAGE sql
    AS $$ SELECT bool_or(w LIKE kind || ': %; %') IS TRUE FROM unnest(result.warnings) w $$;
SELECT pg_temp.has(r, 'too short to time') = (elapsed_ms < 10) AS too_short,
       pg_temp.has(r, 'low overlap') = (overlap < 0.8) AS low_overlap,
       pg_temp.has(r, 'more workers than CPUs') = (m.value::int < 4) AS crowded,
       pg_temp.has(r, 'assertion build') = current_setting('debug_assertions')::boolean AS assertions
FROM spinstress_run(4, 1) r, spinstress_machine() m WHERE m.name = 'usable_cpus';
SELECT pg_temp.has(r, 'too short to time') AS too_short, pg_temp.has(r, 'low overlap') AS low_overlap,
       pg_temp.has(r, 'starved worker') AS starved, pg_temp.has(r, 'more workers than CPUs') AS crowded
FROM spinstress_run(1, duration => '100ms') r;

-- A cost is right, or NULL with a warning.  No CPU does this work in a quarter of its time.
SELECT ns_per_op, pg_temp.has(r, 'too few acquisitions') AS warned
FROM spinstress_run(1, workload => 'think=1s loops_per_us=100000', duration => '50ms') r;
SELECT ns_per_op, pg_temp.has(r, 'too few acquisitions') AS warned
FROM spinstress_run(2, workload => 'hold=10ms loops_per_us=100000', duration => '50ms') r;

-- A stall that the stop cuts short counts in full towards the cost.
SELECT ns_per_op >= 1e8 AS whole_stalls FROM spinstress_run(1, workload => 'stall=100ms stall_every=1', duration => '250ms');

-- A lack of contention is warned of only where there could have been some.
SELECT workload, pg_temp.has(r, 'barely contended') = (expected AND m.value::int > 1) AS as_expected
FROM (VALUES ('think=100us', 'tas', true), ('think=100us locks=2 pick=own', 'tas', false),
             ('think=100us reads=100', 'rw_add', false), ('stall=20ms stall_every=1', 'ticket', false)) t(w, s, expected),
     spinstress_run(2, CASE s WHEN 'ticket' THEN 5 ELSE 500 END, s, w) r, spinstress_machine() m
WHERE m.name = 'usable_cpus';

-- The remedy depends on whether the workers seldom met or the waiters slept.  On a busy
-- machine, a chance meeting in the first case can make it look like the second.
SELECT w AS workload, (r.warnings::text ~ 'barely contended[^"]*slept') = (expected AND m.value::int > 1)
                      OR (NOT expected AND r.sleeps > 0) AS as_expected
FROM (VALUES ('think=20us locks=1000', false), ('think=20us stall=100ms stall_every=1000', true)) t(w, expected),
     spinstress_run(2, 2000, 'sleep', w) r, spinstress_machine() m
WHERE m.name = 'usable_cpus';

-- With different work, uneven counts are no starvation, but a long wait is.
SELECT pg_temp.has(r, 'starved worker') AS starved
FROM spinstress_run(2, NULL, 'tas', 'think=10us/10ms locks=2 pick=own', '200ms') r;
SELECT latency, pg_temp.has(r, 'starved worker') AS starved
FROM unnest('{on,off}'::text[]) latency,
     spinstress_run(2, NULL, 'futex', 'hold=10ms/9ms loops_per_us=100000 latency=' || latency, '200ms') r;

-- A strategy's workload options override the workload, and stay in its name.
SELECT strategy, workload, (SELECT mode FROM spinstress_last_modes() WHERE r.workers > 0) AS mode
FROM spinstress_run(1, 10, 'tas reads=0', 'reads=100') r;
