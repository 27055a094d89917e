-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION spinstress" to load this file. \quit

-- The whole of version 1.4.  The upgrade scripts must lead to the very same
-- objects, which t/release/upgrade.pl checks.
--
-- Users have tables of the composite types, and views and grants on the public
-- functions, so those keep their shape.  Functions whose names start with an
-- underscore are internal.
--
-- Other roles may be able to create functions in our schema, and of two with
-- one name the server calls the closer match.  So every function in SQL pins
-- its search_path and names our schema.  It calls a function of ours only with
-- exactly the types that it declares, and never a polymorphic one.  The public
-- functions that take rows of any type are written in C, and run no query.
-- For the same reason, a statement here names a function with its arguments.


--
-- One run
--

CREATE TYPE spinstress_result AS (
    strategy text,
    workers int,
    elapsed_ms float8,
    spins bigint,
    sleeps bigint,
    acquisitions bigint,
    contended bigint,
    ns_per_op float8,
    cpu_ms float8,
    voluntary_switches bigint,
    involuntary_switches bigint,
    fairness float8,
    overlap float8,
    lost_updates bigint,
    wait_p50_ns float8,
    wait_p99_ns float8,
    wait_p999_ns float8,
    wait_max_ns float8,
    workload text,
    started_at timestamptz,
    warnings text[]
);
COMMENT ON TYPE spinstress_result IS 'what one run measured';

CREATE FUNCTION spinstress_run(
    workers int, iters bigint DEFAULT NULL, strategy text DEFAULT 'postgres',
    workload text DEFAULT '', duration interval DEFAULT NULL)
RETURNS spinstress_result
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_run(int, bigint, text, text, interval)
IS 'hammer a lock from background workers, once';

CREATE FUNCTION spinstress_last_workers()
RETURNS TABLE (
    worker int, pid int, cpu int, start_ms float8, elapsed_ms float8,
    spins bigint, sleeps bigint, acquisitions bigint, contended bigint,
    cpu_ms float8, voluntary_switches bigint, involuntary_switches bigint,
    minor_faults bigint, major_faults bigint, hold_ns float8, think_ns float8,
    samples bigint, wait_max_ns float8)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_last_workers() IS 'each worker of this connection''s last run';

CREATE FUNCTION spinstress_last_histogram()
RETURNS TABLE (low_ns float8, high_ns float8, count bigint)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_last_histogram()
IS 'the wait times of this connection''s last run';

CREATE FUNCTION spinstress_last_modes()
RETURNS TABLE (
    mode text, acquisitions bigint, contended bigint,
    wait_p50_ns float8, wait_p99_ns float8, wait_p999_ns float8, wait_max_ns float8)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_last_modes()
IS 'the reads and the writes of this connection''s last run';

CREATE FUNCTION spinstress_strategies()
RETURNS TABLE (name text, available boolean, reason text, description text, expands_to text)
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION spinstress_strategies() IS 'every strategy, and whether it can run here';

CREATE FUNCTION spinstress_options()
RETURNS TABLE (
    name text, kind text, default_value text, valid_values text,
    description text, strategies text[])
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION spinstress_options() IS 'every option of strategies and workloads';

CREATE FUNCTION spinstress_grid(strategy text)
RETURNS text[]
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION spinstress_grid(text)
IS 'every combination of a strategy''s alternatives, as in count=1|4';


--
-- The machine and the server
--

CREATE FUNCTION spinstress_machine()
RETURNS TABLE (name text, value text)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_machine() IS 'facts about the hardware, the kernel and the server';

CREATE FUNCTION spinstress_delays()
RETURNS TABLE (name text, ns float8)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_delays() IS 'what each way of waiting really takes here';

CREATE FUNCTION spinstress_profile(duration interval)
RETURNS TABLE (type text, event text, samples bigint, share float8, avg_waiting float8)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_profile(interval)
IS 'where the live server waits, most frequent first';


--
-- Many runs
--

CREATE TYPE spinstress_trial AS (
    strategy text,
    workers int,
    elapsed_ms float8,
    spins bigint,
    sleeps bigint,
    acquisitions bigint,
    contended bigint,
    ns_per_op float8,
    cpu_ms float8,
    voluntary_switches bigint,
    involuntary_switches bigint,
    fairness float8,
    overlap float8,
    lost_updates bigint,
    wait_p50_ns float8,
    wait_p99_ns float8,
    wait_p999_ns float8,
    wait_max_ns float8,
    workload text,
    started_at timestamptz,
    warnings text[],
    batch uuid,
    seed int,
    round int,
    candidate int,
    label text,
    duration interval,
    machine text
);
COMMENT ON TYPE spinstress_trial
IS 'a spinstress_result, and its place among the runs it is compared with';

CREATE FUNCTION spinstress_plan(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL)
RETURNS TABLE (
    step int, seed int, round int, workers int, candidate int,
    strategy text, workload text, duration interval)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_plan(int[], text[], text, interval, int, int)
IS 'the runs that spinstress_trials would make, in order';

CREATE FUNCTION spinstress_trials(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL)
RETURNS SETOF spinstress_trial
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_trials(int[], text[], text, interval, int, int)
IS 'run every strategy at every worker count, in shuffled rounds';

CREATE FUNCTION spinstress_settle(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    time_limit interval DEFAULT '30s', duration interval DEFAULT NULL, seed int DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_trial
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_settle(int[], text[], text, interval, interval, int, float8, float8)
IS 'make rounds until every verdict is decided, or the time is up';

CREATE FUNCTION spinstress_last_trials()
RETURNS SETOF spinstress_trial
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_last_trials()
IS 'the finished runs of this connection''s last sweep, even if it was cancelled';

CREATE FUNCTION _spinstress_suite(
    tune boolean, workers int[], strategies text[], workloads text[], time_limit interval, seed int)
RETURNS SETOF spinstress_trial
AS 'MODULE_PATHNAME', 'spinstress_run_suite' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_suite(boolean, int[], text[], text[], interval, int)
IS 'internal: settle or tune over several workloads at once';

CREATE FUNCTION _spinstress_standard_workloads()
RETURNS text[]
AS 'MODULE_PATHNAME', 'spinstress_standard_workloads' LANGUAGE C STABLE;
COMMENT ON FUNCTION _spinstress_standard_workloads()
IS 'internal: the workloads of the standard suite';


--
-- Verdicts and summaries
--

CREATE FUNCTION spinstress_verdict(
    a float8[], b float8[], margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05,
    OUT speedup float8, OUT ci_low float8, OUT ci_high float8, OUT p_value float8,
    OUT wins int, OUT pairs int, OUT verdict text)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_verdict(float8[], float8[], float8, float8)
IS 'is b faster than a? a sign test on paired costs';

CREATE TYPE spinstress_summary_row AS (
    workload text,
    workers int,
    candidate int,
    label text,
    strategy text,
    n int,
    mean_ns float8,
    stddev_ns float8,
    median_ns float8,
    q1_ns float8,
    q3_ns float8,
    best_ns float8,
    ops_per_s float8,
    spins_per_op float8,
    sleeps_per_op float8,
    switches_per_s float8,
    fairness float8,
    wait_p999_ns float8,
    wait_max_ns float8,
    lost_updates bigint,
    speedup float8,
    ci_low float8,
    ci_high float8,
    p_value float8,
    wins int,
    pairs int,
    verdict text,
    baseline text,
    baseline_machine text,
    machine text
);
COMMENT ON TYPE spinstress_summary_row
IS 'the runs of one candidate at one worker count and workload';

CREATE FUNCTION _spinstress_summary(trials spinstress_trial[], baseline text, margin float8, alpha float8)
RETURNS SETOF spinstress_summary_row
AS 'MODULE_PATHNAME', 'spinstress_summary' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_summary(spinstress_trial[], text, float8, float8)
IS 'internal: spinstress_summary, with exact types';

CREATE FUNCTION spinstress_summary(
    trials anyarray, baseline text DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_summary_row
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_summary(anyarray, text, float8, float8)
IS 'statistics and verdicts for each workload, worker count and candidate';

CREATE FUNCTION spinstress_sweep(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_summary_row
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Have margin and alpha checked before the first run.
    SELECT @extschema@.spinstress_verdict('{1}'::float8[], '{1}'::float8[], margin, alpha);
    SELECT * FROM @extschema@._spinstress_summary(
        ARRAY(SELECT t FROM @extschema@.spinstress_trials(
            workers, strategies, workload, duration, rounds, seed) t),
        NULL::text, margin, alpha);
$$;
COMMENT ON FUNCTION spinstress_sweep(int[], text[], text, interval, int, int, float8, float8)
IS 'run trials and summarise them';

CREATE FUNCTION _spinstress_refuse(message text, hint text)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = message, HINT = hint;
END
$$;
COMMENT ON FUNCTION _spinstress_refuse(text, text)
IS 'internal: raise an error from within a query';

CREATE FUNCTION spinstress_compare(
    a text, b text, workers int[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS TABLE (
    workers int, a_ns float8, b_ns float8, speedup float8, ci_low float8, ci_high float8,
    p_value float8, wins int, pairs int, verdict text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._spinstress_refuse(
        'a and b must be one strategy each', 'For a grid, use spinstress_sweep() or spinstress_tune().')
    WHERE strpos(a || b, '|') > 0;

    WITH sweep AS (
        SELECT * FROM @extschema@.spinstress_sweep(
            workers, ARRAY[a, b], workload, duration, rounds, seed, margin, alpha)
    )
    SELECT y.workers, x.median_ns, y.median_ns, y.speedup, y.ci_low, y.ci_high,
           y.p_value, y.wins, y.pairs, y.verdict
    FROM sweep x JOIN sweep y ON y.workers = x.workers
    WHERE x.candidate = 1 AND y.candidate = 2
    ORDER BY y.workers;
$$;
COMMENT ON FUNCTION spinstress_compare(text, text, int[], text, interval, int, int, float8, float8)
IS 'is strategy b faster than strategy a? a verdict for each worker count';


--
-- Tuning
--

CREATE FUNCTION _spinstress_finalists(trials spinstress_trial[])
RETURNS TABLE (
    rank int, strategy text, recommended boolean, workload text, workers int,
    speedup float8, ci_low float8, ci_high float8, verdict text, fairness float8, wait_max_ns float8)
AS 'MODULE_PATHNAME', 'spinstress_rank_finalists' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_finalists(spinstress_trial[])
IS 'internal: the finalists in order, with the recommendation as a notice';

CREATE FUNCTION spinstress_tune(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workloads text[] DEFAULT NULL,
    time_limit interval DEFAULT '1min', seed int DEFAULT NULL)
RETURNS TABLE (
    rank int, strategy text, recommended boolean, workload text, workers int,
    speedup float8, ci_low float8, ci_high float8, verdict text, fairness float8, wait_max_ns float8)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM @extschema@._spinstress_finalists(
        ARRAY(SELECT t FROM @extschema@._spinstress_suite(true, workers, strategies, workloads, time_limit, seed) t));
$$;
COMMENT ON FUNCTION spinstress_tune(int[], text[], text[], interval, int)
IS 'find the best of many strategies, and confirm it in fresh rounds';


--
-- Reports
--

CREATE FUNCTION spinstress_brief(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_brief(anyarray)
IS 'the conclusion from trials, short enough for a mail';

CREATE FUNCTION spinstress_report(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_report(anyarray)
IS 'a plain-text report on trials, 72 columns wide';

CREATE FUNCTION _spinstress_render(
    trials spinstress_trial[], record jsonb, OUT brief text, OUT report text, OUT page text,
    OUT verdicts spinstress_summary_row[], OUT recommended text)
AS 'MODULE_PATHNAME', 'spinstress_render' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_render(spinstress_trial[], jsonb)
IS 'internal: a report in all its forms, with what only the caller knows';

CREATE FUNCTION spinstress_report()
RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT report FROM @extschema@._spinstress_render(
        ARRAY(SELECT t FROM @extschema@._spinstress_suite(
            false, NULL::int[], NULL::text[], NULL::text[], interval '45s', NULL::int) t),
        jsonb '{"repeat": "SELECT spinstress_report();"}');
$$;
COMMENT ON FUNCTION spinstress_report()
IS 'run the standard suite, about a minute on 2 CPUs, and report on it';


--
-- For the command; see src/sql/command.c
--

CREATE FUNCTION _spinstress_claim()
RETURNS void
AS 'MODULE_PATHNAME', 'spinstress_claim' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_claim()
IS 'internal: keep other callers from making runs until this connection ends';

CREATE FUNCTION _spinstress_begin_design(
    tune boolean, workers int[], few_counts boolean, rounds int, time_limit interval,
    may_overrun boolean, seed int)
RETURNS int
AS 'MODULE_PATHNAME', 'spinstress_begin_design' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_begin_design(boolean, int[], boolean, int, interval, boolean, int)
IS 'internal: begin an experiment, and return its seed';

CREATE FUNCTION _spinstress_add_batch(INOUT strategies text[], INOUT workload text, duration interval)
AS 'MODULE_PATHNAME', 'spinstress_add_batch' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_add_batch(text[], text, interval)
IS 'internal: add strategies under a workload to the experiment';

CREATE FUNCTION _spinstress_ways(strategies text[], search boolean)
RETURNS TABLE (strategy text, lock text, fields bytea, options json)
AS 'MODULE_PATHNAME', 'spinstress_ways' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_ways(text[], boolean)
IS 'internal: strategies as ways for a server to wait';

CREATE FUNCTION _spinstress_default_ways(kinds text[], search boolean)
RETURNS text[]
AS 'MODULE_PATHNAME', 'spinstress_default_ways' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_default_ways(text[], boolean)
IS 'internal: the strategies to try in a server that waits for these kinds of lock';

CREATE FUNCTION _spinstress_add_sliced_batch(
    strategies text[], workload text, duration interval, preparation interval)
RETURNS void
AS 'MODULE_PATHNAME', 'spinstress_add_sliced_batch' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_add_sliced_batch(text[], text, interval, interval)
IS 'internal: add candidates under a real server''s load to the experiment';

CREATE FUNCTION _spinstress_time_for_case(OUT seconds float8, OUT is_firm boolean)
AS 'MODULE_PATHNAME', 'spinstress_time_for_case' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_time_for_case()
IS 'internal: say how much time the current case has left';

CREATE FUNCTION _spinstress_plan_case(duration interval, overhead interval)
RETURNS interval
AS 'MODULE_PATHNAME', 'spinstress_plan_case' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_plan_case(interval, interval)
IS 'internal: set the length of the current case''s runs';

CREATE FUNCTION _spinstress_build_warnings()
RETURNS text[]
AS 'MODULE_PATHNAME', 'spinstress_build_warnings' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_build_warnings()
IS 'internal: the warnings that every run on this server has';

CREATE FUNCTION _spinstress_render_locks(census jsonb, OUT text text, OUT page text)
AS 'MODULE_PATHNAME', 'spinstress_render_locks' LANGUAGE C STRICT;
COMMENT ON FUNCTION _spinstress_render_locks(jsonb)
IS 'internal: the report on the locks that a load takes';

CREATE FUNCTION _spinstress_describe_waits(waits jsonb, kind text, OUT sentence text, OUT negligible boolean)
AS 'MODULE_PATHNAME', 'spinstress_describe_waits' LANGUAGE C STRICT;
COMMENT ON FUNCTION _spinstress_describe_waits(jsonb, text)
IS 'internal: how much a load waits for a kind of lock, in words';

CREATE FUNCTION _spinstress_next_step(
    cost float8, acquisitions float8, fairness float8, wait_max float8, lost_updates boolean)
RETURNS TABLE (
    lap int, batch int, round int, workers int, candidate int, strategy text, workload text,
    duration interval, screening boolean, progress text, share float8,
    same_crew boolean, warm_up boolean)
AS 'MODULE_PATHNAME', 'spinstress_next_step' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_next_step(float8, float8, float8, float8, boolean)
IS 'internal: take the outcome of a run, and say which comes next';

CREATE FUNCTION _spinstress_round()
RETURNS TABLE (candidate int, strategy text)
AS 'MODULE_PATHNAME', 'spinstress_round' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_round()
IS 'internal: the runs of the current round, in their order';

-- The report says once what the server would say at every run.
CREATE FUNCTION _spinstress_make_step(
    workers int, strategy text, workload text, duration interval, same_crew boolean, warm_up boolean)
RETURNS spinstress_result
AS 'MODULE_PATHNAME', 'spinstress_make_step' LANGUAGE C SET client_min_messages = error;
COMMENT ON FUNCTION _spinstress_make_step(int, text, text, interval, boolean, boolean)
IS 'internal: make a run, and keep its workers for the next';

CREATE FUNCTION _spinstress_mode_histogram(reading boolean)
RETURNS TABLE (low_ns float8, high_ns float8, count bigint)
AS 'MODULE_PATHNAME', 'spinstress_mode_histogram' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_mode_histogram(boolean)
IS 'internal: the last run''s waits of readers, or of writers';


--
-- Privileges
--

-- The internal functions that make runs check the right to call spinstress_run.
REVOKE ALL ON FUNCTION
    spinstress_run(int, bigint, text, text, interval),
    spinstress_trials(int[], text[], text, interval, int, int),
    spinstress_settle(int[], text[], text, interval, interval, int, float8, float8),
    spinstress_sweep(int[], text[], text, interval, int, int, float8, float8),
    spinstress_compare(text, text, int[], text, interval, int, int, float8, float8),
    spinstress_tune(int[], text[], text[], interval, int),
    spinstress_report(),
    spinstress_profile(interval)
FROM PUBLIC;

GRANT EXECUTE ON FUNCTION spinstress_profile(interval) TO pg_read_all_stats;
