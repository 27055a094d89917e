-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION spinstress" to load this file. \quit

-- The whole of version 1.3.  The upgrade scripts must lead to the very same
-- objects, which t/014_upgrade.pl checks.
--
-- Users have tables of the composite types, and views and grants on the public
-- functions, so those keep their shape.  Functions whose names start with an
-- underscore are internal.
--
-- Other roles may be able to create functions in our schema, and of two with
-- one name the server calls the closer match.  So every function in SQL pins
-- its search_path and names our schema.  It calls a function of ours only with
-- exactly the types that it declares, and never a polymorphic one.  The public
-- functions that take rows of any type are written in C, and make
-- spinstress_trial of them first.  For the same reason, a statement here names
-- a function with its arguments.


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
AS 'MODULE_PATHNAME', 'spinstress_suite' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_suite(boolean, int[], text[], text[], interval, int)
IS 'internal: settle or tune over several workloads at once';

CREATE FUNCTION _spinstress_standard_workloads()
RETURNS text[]
AS 'MODULE_PATHNAME', 'spinstress_standard_workloads' LANGUAGE C STABLE;
COMMENT ON FUNCTION _spinstress_standard_workloads()
IS 'internal: the workloads of the standard suite';


--
-- Errors and notices from within a query
--

CREATE FUNCTION _spinstress_require(ok boolean, message text, hint text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF ok IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = message, HINT = hint;
    END IF;
END
$$;
COMMENT ON FUNCTION _spinstress_require(boolean, text, text) IS 'internal: reject an argument';

CREATE FUNCTION _spinstress_refuse(message text, hint text)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = message, HINT = hint;
END
$$;
COMMENT ON FUNCTION _spinstress_refuse(text, text)
IS 'internal: raise an error from within a query';

CREATE FUNCTION _spinstress_notice(message text, hint text)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF hint IS NULL THEN
        RAISE NOTICE USING MESSAGE = message;
    ELSE
        RAISE NOTICE USING MESSAGE = message, HINT = hint;
    END IF;
    RETURN true;
END
$$;
COMMENT ON FUNCTION _spinstress_notice(text, text)
IS 'internal: raise a notice from within a query';

CREATE FUNCTION _spinstress_some_of(labels text[])
RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_to_string(labels[:10], ', ')
           || CASE WHEN cardinality(labels) > 10 THEN format(' and %s more', cardinality(labels) - 10) ELSE '' END;
$$;
COMMENT ON FUNCTION _spinstress_some_of(text[])
IS 'internal: as many labels as a notice has room for';


--
-- One verdict
--

-- These five are rules that the code in C has too; see src/sql/rules.c.
CREATE FUNCTION _spinstress_default_test(OUT margin float8, OUT alpha float8)
AS 'MODULE_PATHNAME', 'spinstress_default_test' LANGUAGE C IMMUTABLE;
COMMENT ON FUNCTION _spinstress_default_test()
IS 'internal: the margin and alpha where there is no choice';

CREATE FUNCTION _spinstress_check_test(margin float8, alpha float8)
RETURNS void
AS 'MODULE_PATHNAME', 'spinstress_check_test' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_check_test(float8, float8) IS 'internal: check margin and alpha';

CREATE FUNCTION _spinstress_resolution(acquisitions bigint, others bigint)
RETURNS float8
AS 'MODULE_PATHNAME', 'spinstress_resolution' LANGUAGE C IMMUTABLE STRICT;
COMMENT ON FUNCTION _spinstress_resolution(bigint, bigint)
IS 'internal: what one acquisition more or less does to the ratio of two runs';

CREATE FUNCTION _spinstress_pairs_lacking(a float8[], b float8[], step float8, margin float8, risk float8)
RETURNS float8
AS 'MODULE_PATHNAME', 'spinstress_pairs_lacking' LANGUAGE C IMMUTABLE STRICT;
COMMENT ON FUNCTION _spinstress_pairs_lacking(float8[], float8[], float8, float8, float8)
IS 'internal: about how many more pairs an open verdict takes';

CREATE FUNCTION _spinstress_weakens(kind text, warned bigint, runs bigint)
RETURNS boolean
AS 'MODULE_PATHNAME', 'spinstress_weakens' LANGUAGE C IMMUTABLE STRICT;
COMMENT ON FUNCTION _spinstress_weakens(text, bigint, bigint)
IS 'internal: does a warning in so many of a cell''s runs bear on its verdict?';

-- The sums are exact as long as they fit a float8.  Beyond that, powers of two
-- are moved out of them as they grow, so that no n overflows.
CREATE FUNCTION _spinstress_sign_tails(n int)
RETURNS TABLE (k int, p float8)
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    scale CONSTANT float8 := 2::float8 ^ 64;
    ways float8 := 1;           -- n choose k - 1
    total float8 := 0;
    exponent int := 1 - n;
BEGIN
    FOR i IN 1 .. n / 2 + 1 LOOP
        total := total + ways;
        k := i;
        p := CASE WHEN exponent < -1000 THEN 0
                  ELSE least(total * 2::float8 ^ exponent, 1) END;
        RETURN NEXT;

        ways := ways * (n - i + 1) / i;
        IF ways > scale THEN
            ways := ways / scale;
            total := total / scale;
            exponent := exponent + 64;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _spinstress_sign_tails(int)
IS 'internal: 2 P(Binomial(n, 1/2) < k), for each k to the middle';

-- Taking logarithms would not change the order of the ratios, so the median
-- and the interval are read straight off the ratios themselves.
CREATE FUNCTION spinstress_verdict(
    a float8[], b float8[], margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05,
    OUT speedup float8, OUT ci_low float8, OUT ci_high float8, OUT p_value float8,
    OUT wins int, OUT pairs int, OUT verdict text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ratios float8[];
    losses int;
    rank int;
BEGIN
    PERFORM @extschema@._spinstress_check_test(margin, alpha);
    PERFORM @extschema@._spinstress_require(
        array_ndims(a) = 1 AND array_ndims(b) = 1,
        'a and b must be one-dimensional arrays, neither null nor empty',
        'Give one cost for each round in each.');
    PERFORM @extschema@._spinstress_require(
        cardinality(a) = cardinality(b),
        format('a has %s costs but b has %s', cardinality(a), cardinality(b)),
        'Costs are compared in pairs. Give one for each round in each.');
    PERFORM @extschema@._spinstress_require(
        false, format('costs must be positive and finite, not %s', coalesce(cost::text, 'NULL')),
        'Leave out both costs of a round that has no result.')
    FROM (SELECT unnest(a) UNION ALL SELECT unnest(b)) costs(cost)
    WHERE (cost > 0 AND cost < 'Infinity') IS NOT TRUE;

    SELECT array_agg(x / y ORDER BY x / y), count(*),
           count(*) FILTER (WHERE y < x), count(*) FILTER (WHERE y > x)
    INTO ratios, pairs, wins, losses
    FROM unnest(a, b) pair(x, y);

    speedup := ratios[(pairs + 1) / 2];
    speedup := speedup * sqrt(ratios[pairs / 2 + 1] / speedup);

    SELECT max(t.k) INTO rank
    FROM @extschema@._spinstress_sign_tails(pairs) t WHERE t.p <= alpha;
    ci_low := ratios[rank];
    ci_high := ratios[pairs + 1 - rank];

    SELECT t.p INTO p_value
    FROM @extschema@._spinstress_sign_tails(wins + losses) t WHERE t.k = least(wins, losses) + 1;

    verdict := CASE
        WHEN ci_low >= 1 / (1 + margin) AND ci_high <= 1 + margin THEN 'equivalent'
        WHEN ci_low > 1 THEN 'faster'
        WHEN ci_high < 1 THEN 'slower'
        ELSE 'inconclusive' END;
END
$$;
COMMENT ON FUNCTION spinstress_verdict(float8[], float8[], float8, float8)
IS 'is b faster than a? a sign test on paired costs';

-- Two runs of 5 acquisitions each have the same cost whether the truth is 5.1
-- or 5.9.  "step" is what one acquisition more or less does to a ratio, and no
-- interval may be narrower.  A step under 1% shows only if it changes the verdict.
CREATE FUNCTION _spinstress_judge(
    a float8[], b float8[], step float8, margin float8, alpha float8,
    OUT speedup float8, OUT ci_low float8, OUT ci_high float8, OUT p_value float8,
    OUT wins int, OUT pairs int, OUT verdict text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    low float8;
    high float8;
    coarse text;
BEGIN
    SELECT * INTO speedup, ci_low, ci_high, p_value, wins, pairs, verdict
    FROM @extschema@.spinstress_verdict(a, b, margin, alpha);
    IF ci_low IS NULL OR step IS NULL THEN
        RETURN;
    END IF;

    low := least(ci_low, speedup / (1 + step));
    high := greatest(ci_high, speedup * (1 + step));
    coarse := CASE
        WHEN low >= 1 / (1 + margin) AND high <= 1 + margin THEN 'equivalent'
        WHEN low > 1 THEN 'faster'
        WHEN high < 1 THEN 'slower'
        ELSE 'inconclusive' END;
    IF step >= 0.01 OR coarse <> verdict THEN
        ci_low := low;
        ci_high := high;
        verdict := coarse;
    END IF;
END
$$;
COMMENT ON FUNCTION _spinstress_judge(float8[], float8[], float8, float8, float8)
IS 'internal: a verdict no finer than the counts of acquisitions';

CREATE FUNCTION _spinstress_judge_totals(
    runs float8[], margin float8, risk float8,
    OUT speedup float8, OUT ci_low float8, OUT ci_high float8, OUT p_value float8,
    OUT wins int, OUT pairs int, OUT verdict text, OUT pairs_lacking float8)
AS 'MODULE_PATHNAME', 'spinstress_judge_totals' LANGUAGE C IMMUTABLE STRICT;
COMMENT ON FUNCTION _spinstress_judge_totals(float8[], float8, float8)
IS 'internal: a verdict on a real load, from all its passes over all its time';


--
-- Summaries
--
-- From version 18 on, a custom plan of an SQL function holds several copies of
-- its arguments.  Those that take very many trials therefore ask for a generic one.
--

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

CREATE FUNCTION _spinstress_checked(trials spinstress_trial[])
RETURNS spinstress_trial[]
AS 'MODULE_PATHNAME', 'spinstress_checked' LANGUAGE C SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION _spinstress_checked(spinstress_trial[])
IS 'internal: the same trials, unless they are refused';

-- A cell is the runs of one candidate at one worker count and workload.  The
-- verdicts share alpha: either all of them, or with "by_machine" those whose
-- baseline ran on one machine.
--
-- The baseline is found anew in each batch, on the same machine if it ran
-- there.  Batches are pooled only where candidate and baseline are the same.
--
-- The hammer's runs are judged by their median, and those of pgbench by their
-- totals, in which a run that made no pass counts too.
--
-- The planner cannot know how many rows there are.  A nested loop over them, or
-- a merge join on only some of the keys, would take quadratic time.
CREATE FUNCTION _spinstress_judge_cells(
    trials spinstress_trial[], baseline_label text, margin float8, alpha float8, by_machine boolean)
RETURNS TABLE (
    id bigint, summary spinstress_summary_row, baseline_strategy text,
    is_baseline boolean, no_verdict text, pipeline boolean, risk float8, runs bigint,
    warnings jsonb, fairness_q1 float8, longest_wait float8, longest_wait_q3 float8,
    wait_verdict text, shortest interval, longest interval, rounds int, seed int,
    began timestamptz, seconds float8, pairs_lacking float8)
LANGUAGE sql SET search_path = pg_catalog, pg_temp
SET jit = off SET enable_nestloop = off SET enable_mergejoin = off
SET plan_cache_mode = force_generic_plan AS $$
    SELECT @extschema@._spinstress_check_test(margin, alpha);

    WITH trial AS MATERIALIZED (
        -- The columns that identify a run get defaults, so that they can be compared with "=".
        SELECT strategy, workers, elapsed_ms, spins, sleeps, acquisitions, ns_per_op,
               voluntary_switches, involuntary_switches, fairness, lost_updates, wait_p999_ns,
               wait_max_ns, started_at, warnings, seed, round, candidate, duration,
               coalesce(label, strategy) AS label, coalesce(workload, '') AS workload,
               coalesce(machine, '') AS machine,
               coalesce(batch, '00000000-0000-0000-0000-000000000000') AS batch,
               CASE WHEN (strategy = 'pgbench' OR starts_with(workload, 'pgbench '))
                         AND (ns_per_op IS NOT NULL OR acquisitions = 0)
                    THEN CASE WHEN elapsed_ms BETWEEN 1e-6 AND 1e12 THEN elapsed_ms
                              WHEN ns_per_op IS NOT NULL THEN 1 ELSE 0 END END AS load_ms
        FROM (SELECT (t).* FROM (SELECT unnest(@extschema@._spinstress_checked(trials))) given(t)) t
    ), refusal AS MATERIALIZED (
        SELECT @extschema@._spinstress_refuse(
            format('candidate %s appears twice in round %s of one batch', candidate, round),
            'Repeated rows would pass for more evidence. Was a file loaded twice?'::text)
        FROM trial WHERE (round, candidate) IS NOT NULL
        GROUP BY round, candidate, workers, batch, machine, workload HAVING count(*) > 1
        UNION ALL
        SELECT @extschema@._spinstress_refuse(
            format('a run of "%s" appears twice', strategy),
            'Repeated rows would pass for more evidence. Was a file loaded twice?'::text)
        FROM trial WHERE (round IS NULL OR candidate IS NULL) AND started_at IS NOT NULL
        GROUP BY started_at, ns_per_op, workers, strategy, machine, workload HAVING count(*) > 1
        UNION ALL
        SELECT @extschema@._spinstress_refuse(
            format('no trial has the label "%s"', baseline_label),
            format('Labels: %s.', string_agg(label, ', ' ORDER BY label)))
        FROM (SELECT DISTINCT label FROM trial WHERE baseline_label IS NOT NULL) labels
        HAVING NOT bool_or(label = baseline_label)
    ), entered AS (
        SELECT DISTINCT batch, workload, machine, candidate, label, strategy
        FROM trial WHERE (round, candidate) IS NOT NULL
    ), base AS (
        SELECT DISTINCT ON (batch, workload, machine) *
        FROM (SELECT *, min(candidate) OVER (PARTITION BY batch, workload) AS first
              FROM entered WHERE coalesce(label = baseline_label, candidate = 1)) s
        WHERE candidate = first
        ORDER BY batch, workload, machine, label, strategy
    ), against AS (
        SELECT s.*, anywhere.candidate AS base, coalesce(own.label, anywhere.label) AS baseline,
               coalesce(own.strategy, anywhere.strategy) AS baseline_strategy,
               coalesce(own.machine, anywhere.machine) AS baseline_machine
        FROM (SELECT DISTINCT batch, workload, machine, candidate FROM entered) s
        LEFT JOIN base own USING (batch, workload, machine)
        JOIN (SELECT DISTINCT ON (batch, workload) * FROM base ORDER BY batch, workload, machine) anywhere
            USING (batch, workload)
    ), paired AS MATERIALIZED (
        SELECT dense_rank() OVER (
                   ORDER BY coalesce(r.baseline_machine, t.machine), t.workload, r.baseline,
                            r.baseline_strategy, t.workers, t.candidate, t.label, t.strategy,
                            t.machine, r.baseline_machine) AS id,
               t.*, r.base, r.baseline, r.baseline_strategy, r.baseline_machine,
               b.ns_per_op AS baseline_ns, b.load_ms AS baseline_ms,
               CASE WHEN t.wait_max_ns > 0 AND b.wait_max_ns > 0 AND greatest(t.wait_max_ns, b.wait_max_ns) < 'Infinity'
                    THEN b.wait_max_ns END AS baseline_wait,
               @extschema@._spinstress_resolution(t.acquisitions, b.acquisitions) AS step
        FROM trial t
        LEFT JOIN against r USING (batch, workload, machine, candidate)
        LEFT JOIN (SELECT round, workers, candidate, batch, workload, machine,
                          ns_per_op, acquisitions, wait_max_ns, load_ms FROM trial) b
            ON (b.round, b.workers, b.candidate, b.batch, b.workload, b.machine) =
               (t.round, t.workers, r.base, t.batch, t.workload, r.baseline_machine)
           AND t.candidate <> r.base AND coalesce(t.ns_per_op, t.load_ms) IS NOT NULL
        WHERE (SELECT count(*) FROM refusal) = 0
    ), warned AS (
        -- A warning is stored behind the name of its kind; see src/leader/warnings.c.
        SELECT id, jsonb_agg(jsonb_build_object('kind', kind, 'runs', runs, 'example', example)
                             ORDER BY kind) AS warnings,
               min(left(example, 200)) FILTER (WHERE kind = 'load not measurable') AS unmeasurable
        FROM (SELECT id, split_part(warning, ': ', 1) AS kind, count(*) AS runs,
                     min(substr(warning, strpos(warning, ': ') + 2)) AS example
              FROM (SELECT id, unnest(warnings) FROM paired) w(id, warning)
              WHERE warning IS NOT NULL
              GROUP BY 1, 2) kinds
        GROUP BY id
    ), cell AS (
        SELECT id, min(workload) AS workload, min(workers) AS workers, min(candidate) AS candidate,
               min(label) AS label, min(strategy) AS strategy, min(machine) AS machine,
               min(baseline) AS baseline, min(baseline_strategy) AS baseline_strategy,
               min(baseline_machine) AS baseline_machine,
               bool_or(candidate = base) IS TRUE AS is_baseline,
               count(*) AS runs, count(ns_per_op) AS n,
               avg(ns_per_op ORDER BY ns_per_op) AS mean_ns,
               stddev_samp(ns_per_op ORDER BY ns_per_op) AS stddev_ns,
               percentile_cont(ARRAY[0.5, 0.25, 0.75]) WITHIN GROUP (ORDER BY ns_per_op) AS q,
               min(ns_per_op) AS best_ns,
               1e9 * sum(load_ms / ns_per_op ORDER BY load_ms, ns_per_op) FILTER (WHERE load_ms IS NOT NULL)
                   / nullif(sum(load_ms ORDER BY load_ms) FILTER (WHERE load_ms IS NOT NULL), 0) AS passes_per_s,
               -- A rate takes only the runs that have both of its figures.  Those of
               -- pgbench all lack the involuntary switches.
               sum(spins) FILTER (WHERE acquisitions IS NOT NULL)
                   / nullif(sum(acquisitions) FILTER (WHERE spins IS NOT NULL), 0) AS spins_per_op,
               sum(sleeps) FILTER (WHERE acquisitions IS NOT NULL)
                   / nullif(sum(acquisitions) FILTER (WHERE sleeps IS NOT NULL), 0) AS sleeps_per_op,
               coalesce(
                   1000 * sum(voluntary_switches + involuntary_switches) FILTER (WHERE elapsed_ms IS NOT NULL)
                       / nullif(sum(elapsed_ms ORDER BY elapsed_ms)
                                    FILTER (WHERE (voluntary_switches, involuntary_switches) IS NOT NULL), 0),
                   1000 * sum(voluntary_switches) FILTER (WHERE elapsed_ms IS NOT NULL)
                       / nullif(sum(elapsed_ms ORDER BY elapsed_ms) FILTER (WHERE voluntary_switches IS NOT NULL), 0)
               ) AS switches_per_s,
               sum(elapsed_ms ORDER BY elapsed_ms) AS ms,
               percentile_cont(ARRAY[0.5, 0.25]) WITHIN GROUP (ORDER BY fairness) AS fairness,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY wait_p999_ns) AS wait_p999_ns,
               percentile_cont(ARRAY[0.5, 0.75]) WITHIN GROUP (ORDER BY wait_max_ns) AS longest_wait,
               max(wait_max_ns) AS wait_max_ns, sum(lost_updates) AS lost_updates,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY step) AS step,
               array_agg(baseline_ns) FILTER (WHERE baseline_ns IS NOT NULL AND load_ms IS NULL) AS a,
               array_agg(ns_per_op) FILTER (WHERE baseline_ns IS NOT NULL AND load_ms IS NULL) AS b,
               array_agg(ARRAY[coalesce(baseline_ns, 'Infinity'), baseline_ms, coalesce(ns_per_op, 'Infinity'), load_ms]
                         ORDER BY load_ms, ns_per_op, baseline_ms, baseline_ns)
                   FILTER (WHERE (baseline_ms, load_ms) IS NOT NULL) AS load_runs,
               array_agg(baseline_wait) FILTER (WHERE baseline_wait IS NOT NULL) AS wait_a,
               array_agg(wait_max_ns) FILTER (WHERE baseline_wait IS NOT NULL) AS wait_b,
               min(duration) AS shortest, max(duration) AS longest, max(round) AS rounds,
               min(seed) AS seed, min(started_at) AS began
        FROM paired
        GROUP BY id
    ), judged AS (
        SELECT c.*, v.*
        FROM (SELECT *, alpha / greatest(count(coalesce(load_runs, a))
                                         OVER (PARTITION BY CASE WHEN by_machine THEN baseline_machine END), 1) AS risk,
                     min(unmeasurable) OVER (PARTITION BY baseline_machine, workload) AS obstacle
              FROM cell LEFT JOIN warned USING (id)) c
        LEFT JOIN LATERAL (
            SELECT *, NULL::float8 AS load_pairs_lacking
            FROM @extschema@._spinstress_judge(c.a, c.b, c.step, margin, c.risk)
            WHERE c.a IS NOT NULL AND c.load_runs IS NULL AND c.obstacle IS NULL
            UNION ALL
            SELECT * FROM @extschema@._spinstress_judge_totals(c.load_runs, margin, c.risk)
            WHERE c.load_runs IS NOT NULL AND c.obstacle IS NULL
            OFFSET 0) v ON true
    ), placed AS (
        -- With one worker and no think time, a few cycles are the pipeline's doing.
        SELECT *, workers = 1 AND verdict IN ('faster', 'slower') AS lone_difference,
               workload || ' ' || strategy ~ 'think=([0-9]{2,}ns|[0-9]+[um]?s)' AS thinks
        FROM judged
    )
    SELECT c.id,
           ROW(c.workload, c.workers, c.candidate, c.label, c.strategy, c.n,
               c.mean_ns, c.stddev_ns, c.q[1], c.q[2], c.q[3], c.best_ns, coalesce(c.passes_per_s, 1e9 / c.q[1]),
               c.spins_per_op, c.sleeps_per_op, c.switches_per_s,
               c.fairness[1], c.wait_p999_ns, c.wait_max_ns, c.lost_updates,
               c.speedup, c.ci_low, c.ci_high, c.p_value, c.wins, c.pairs, c.verdict,
               c.baseline, nullif(c.baseline_machine, ''), nullif(c.machine, '')
           )::@extschema@.spinstress_summary_row,
           c.baseline_strategy, c.is_baseline,
           CASE WHEN c.verdict IS NOT NULL OR c.is_baseline THEN NULL
                WHEN c.rounds IS NULL OR c.candidate IS NULL THEN 'its runs have no round and candidate to pair them by'
                WHEN c.baseline IS NULL THEN 'its batch has no baseline'
                WHEN c.obstacle IS NOT NULL THEN c.obstacle
                WHEN c.n = 0 THEN 'none of its runs has a cost'
                ELSE 'the baseline has no cost in any of its rounds' END,
           (c.lone_difference AND c.q[1] * abs(c.speedup - 1) < 4
            AND NOT bool_or(c.lone_difference AND c.thinks)
                    OVER (PARTITION BY c.baseline_machine, c.label, c.strategy, c.baseline, c.verdict)) IS TRUE,
           c.risk, c.runs, coalesce(c.warnings, '[]'), c.fairness[2], c.longest_wait[1], c.longest_wait[2],
           CASE WHEN c.verdict = 'faster' AND c.wait_a IS NOT NULL
                THEN (@extschema@.spinstress_verdict(c.wait_a, c.wait_b, 0.1::float8, c.risk)).verdict END,
           c.shortest, c.longest, c.rounds, c.seed, c.began, c.ms / 1000,
           CASE WHEN c.verdict = 'inconclusive'
                THEN coalesce(c.load_pairs_lacking,
                              @extschema@._spinstress_pairs_lacking(c.a, c.b, coalesce(c.step, 0), margin, c.risk)) END
    FROM placed c
    ORDER BY c.id;
$$;
COMMENT ON FUNCTION _spinstress_judge_cells(spinstress_trial[], text, float8, float8, boolean)
IS 'internal: the rows of spinstress_summary, and what else a report says of each';

CREATE FUNCTION _spinstress_summary(trials spinstress_trial[], baseline text, margin float8, alpha float8)
RETURNS SETOF spinstress_summary_row
LANGUAGE sql SET search_path = pg_catalog, pg_temp
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
    WITH cell AS MATERIALIZED (
        SELECT c.*, (c.summary).*, count((c.summary).verdict) OVER () AS verdicts
        FROM @extschema@._spinstress_judge_cells(trials, baseline, margin, alpha, false) c
    ), note(message, hint) AS (
        -- Even if one side wins every round, 2 / 2^rounds must not exceed the risk.
        SELECT format('too few rounds for %s at alpha %s: it takes %s, not %s',
                      CASE min(verdicts) WHEN 1 THEN 'a verdict' ELSE min(verdicts) || ' verdicts' END,
                      alpha, ceil(log(2, (2 / min(risk))::numeric)), min(pairs)), NULL
        FROM cell HAVING bool_or(verdict IS NOT NULL AND ci_low IS NULL)
        UNION ALL
        (SELECT format('%s, in %s of the runs of %s', w.kind, sum(w.runs),
                       @extschema@._spinstress_some_of(array_agg(DISTINCT c.label))),
                format('For example: %s.', min(w.example))
         FROM cell c, jsonb_to_recordset(c.warnings) w(kind text, runs bigint, example text)
         WHERE c.baseline IS NOT NULL AND @extschema@._spinstress_weakens(w.kind, w.runs, c.runs)
         GROUP BY w.kind ORDER BY w.kind)
        UNION ALL
        SELECT format('with one worker, %s differs from the baseline by only a few cycles',
                      @extschema@._spinstress_some_of(array_agg(DISTINCT label))),
               'In a back-to-back loop that comes from the CPU''s pipeline, not from the lock. '
               'Believe it only if it survives think=20ns.'
        FROM cell WHERE pipeline HAVING count(*) > 0
        UNION ALL
        SELECT format('runs of different durations are pooled: from %s ms to %s ms',
                      trim_scale(1000 * extract(epoch FROM min(shortest))),
                      trim_scale(1000 * extract(epoch FROM max(longest)))),
               'Fairness and the longest wait depend on the duration.'
        FROM cell WHERE shortest <> longest HAVING count(*) > 0
        UNION ALL
        (SELECT format('no verdict on %s: %s',
                       @extschema@._spinstress_some_of(array_agg(DISTINCT label)), no_verdict), NULL
         FROM cell WHERE no_verdict IS NOT NULL GROUP BY no_verdict ORDER BY no_verdict)
    )
    SELECT (summary).* FROM cell
    WHERE (SELECT count(@extschema@._spinstress_notice(message, hint)) FROM note) IS NOT NULL
    ORDER BY id;
$$;
COMMENT ON FUNCTION _spinstress_summary(spinstress_trial[], text, float8, float8)
IS 'internal: the rows and the notices of spinstress_summary';

CREATE FUNCTION spinstress_summary(
    trials anyarray, baseline text DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_summary_row
AS 'MODULE_PATHNAME' LANGUAGE C SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION spinstress_summary(anyarray, text, float8, float8)
IS 'statistics and verdicts for each workload, worker count and candidate';

CREATE FUNCTION spinstress_sweep(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_summary_row
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._spinstress_check_test(margin, alpha);
    SELECT * FROM @extschema@._spinstress_summary(
        ARRAY(SELECT t FROM @extschema@.spinstress_trials(
            workers, strategies, workload, duration, rounds, seed) t),
        NULL::text, margin, alpha);
$$;
COMMENT ON FUNCTION spinstress_sweep(int[], text[], text, interval, int, int, float8, float8)
IS 'run trials and summarise them';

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

CREATE FUNCTION _spinstress_recommendation(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME', 'spinstress_recommendation' LANGUAGE C SET search_path = pg_catalog, pg_temp SET jit = off;
COMMENT ON FUNCTION _spinstress_recommendation(anyarray)
IS 'internal: the outcome of a search, in words';

CREATE FUNCTION _spinstress_finalists(trials spinstress_trial[])
RETURNS TABLE (rank int, label text, recommended boolean)
AS 'MODULE_PATHNAME', 'spinstress_finalists' LANGUAGE C SET search_path = pg_catalog, pg_temp SET jit = off;
COMMENT ON FUNCTION _spinstress_finalists(spinstress_trial[])
IS 'internal: the finalists in order, with the recommendation as a notice';

CREATE FUNCTION spinstress_tune(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workloads text[] DEFAULT NULL,
    time_limit interval DEFAULT '1min', seed int DEFAULT NULL)
RETURNS TABLE (
    rank int, strategy text, recommended boolean, workload text, workers int,
    speedup float8, ci_low float8, ci_high float8, verdict text, fairness float8, wait_max_ns float8)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH final(trials) AS MATERIALIZED (
        SELECT ARRAY(SELECT t FROM @extschema@._spinstress_suite(
            true, workers, strategies, coalesce(workloads, @extschema@._spinstress_standard_workloads()),
            time_limit, seed) t)
    ), summary AS MATERIALIZED (
        SELECT s.* FROM final, @extschema@._spinstress_default_test(),
                        @extschema@._spinstress_summary(trials, NULL::text, margin, alpha) s
    ), finalist AS MATERIALIZED (
        -- The recommendation is to be the last notice.
        SELECT f.* FROM (SELECT trials FROM final WHERE (SELECT count(*) FROM summary) > 0) last,
                        @extschema@._spinstress_finalists(trials) f
    )
    SELECT f.rank, label, f.recommended, s.workload, s.workers,
           s.speedup, s.ci_low, s.ci_high, s.verdict, s.fairness, s.wait_max_ns
    FROM finalist f JOIN summary s USING (label)
    ORDER BY f.rank, length(s.workload), s.workload, s.workers;
$$;
COMMENT ON FUNCTION spinstress_tune(int[], text[], text[], interval, int)
IS 'find the best of many strategies, and confirm it in fresh rounds';


--
-- Reports
--

-- A report's queries look dear to the planner, but compiling them takes longer than running them.
CREATE FUNCTION spinstress_brief(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C SET search_path = pg_catalog, pg_temp SET jit = off;
COMMENT ON FUNCTION spinstress_brief(anyarray)
IS 'the conclusion from trials, in at most 30 lines of 72 columns';

CREATE FUNCTION spinstress_report(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C SET search_path = pg_catalog, pg_temp SET jit = off;
COMMENT ON FUNCTION spinstress_report(anyarray)
IS 'a plain-text report on trials, 72 columns wide';

CREATE FUNCTION _spinstress_render(
    trials spinstress_trial[], about jsonb,
    OUT brief text, OUT report text, OUT page json, OUT verdicts json, OUT recommended text)
AS 'MODULE_PATHNAME', 'spinstress_document' LANGUAGE C SET search_path = pg_catalog, pg_temp SET jit = off;
COMMENT ON FUNCTION _spinstress_render(spinstress_trial[], jsonb)
IS 'internal: a report in all its forms, with what only the caller knows';

CREATE FUNCTION spinstress_report()
RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT report FROM @extschema@._spinstress_render(
        ARRAY(SELECT t FROM @extschema@._spinstress_suite(
            false, NULL::int[], NULL::text[], @extschema@._spinstress_standard_workloads(),
            interval '45s', NULL::int) t),
        jsonb '{"command": "SELECT spinstress_report();"}');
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

CREATE FUNCTION _spinstress_add_series(
    INOUT strategies text[], INOUT workload text, duration interval, is_foreign boolean)
AS 'MODULE_PATHNAME', 'spinstress_add_series' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_add_series(text[], text, interval, boolean)
IS 'internal: add strategies under a workload to the experiment';

CREATE FUNCTION _spinstress_ways(strategies text[], search boolean)
RETURNS TABLE (strategy text, lock text, fields bytea, options json)
AS 'MODULE_PATHNAME', 'spinstress_ways' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_ways(text[], boolean)
IS 'internal: strategies as ways for a server to wait, or the default ones';

CREATE FUNCTION _spinstress_add_slices(
    strategies text[], workload text, duration interval, preparation interval, crowding interval)
RETURNS void
AS 'MODULE_PATHNAME', 'spinstress_add_slices' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_add_slices(text[], text, interval, interval, interval)
IS 'internal: add candidates under a real server''s load to the experiment';

CREATE FUNCTION _spinstress_next_step(
    cost float8, acquisitions float8, fairness float8, wait_max float8, lost_updates boolean)
RETURNS TABLE (
    pass int, series int, round int, workers int, candidate int, strategy text, workload text,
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
