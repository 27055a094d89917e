-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION spinstress UPDATE TO '1.2'" to load this file. \quit

-- spinstress--1.2.sql shows the outcome, and says how its functions must call
-- each other.  Those that replace a polymorphic one have a new name, so that an
-- overload which somebody has already made neither gets called nor holds up
-- the update.

DROP FUNCTION
    _spinstress_read(anyarray), _spinstress_cells(anyarray, text, float8, float8, boolean),
    _spinstress_rank(anyarray), _spinstress_document(anyarray, jsonb),
    _spinstress_next_step(float8, float8, float8, float8);


--
-- Statistics
--

-- These five are rules that the code in C has too; see src/sql/rules.c.
CREATE FUNCTION _spinstress_default_test(OUT margin float8, OUT alpha float8)
AS 'MODULE_PATHNAME', 'spinstress_default_test' LANGUAGE C IMMUTABLE;
COMMENT ON FUNCTION _spinstress_default_test() IS 'internal: the margin and alpha where there is no choice';

CREATE OR REPLACE FUNCTION _spinstress_check_test(margin float8, alpha float8)
RETURNS void
AS 'MODULE_PATHNAME', 'spinstress_check_test' LANGUAGE C;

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

CREATE OR REPLACE FUNCTION _spinstress_weakens(kind text, warned bigint, runs bigint)
RETURNS boolean
AS 'MODULE_PATHNAME', 'spinstress_weakens' LANGUAGE C IMMUTABLE STRICT;

CREATE FUNCTION _spinstress_checked(trials spinstress_trial[])
RETURNS spinstress_trial[]
AS 'MODULE_PATHNAME', 'spinstress_checked' LANGUAGE C SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION _spinstress_checked(spinstress_trial[]) IS 'internal: the same trials, unless they are refused';

-- A cell is the runs of one candidate at one worker count and workload.  The
-- verdicts share alpha: either all of them, or with "by_machine" those whose
-- baseline ran on one machine.
--
-- The baseline is found anew in each batch, on the same machine if it ran
-- there.  Batches are pooled only where candidate and baseline are the same.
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
               coalesce(batch, '00000000-0000-0000-0000-000000000000') AS batch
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
               b.ns_per_op AS baseline_ns,
               CASE WHEN t.wait_max_ns > 0 AND b.wait_max_ns > 0 AND greatest(t.wait_max_ns, b.wait_max_ns) < 'Infinity'
                    THEN b.wait_max_ns END AS baseline_wait,
               @extschema@._spinstress_resolution(t.acquisitions, b.acquisitions) AS step
        FROM trial t
        LEFT JOIN against r USING (batch, workload, machine, candidate)
        LEFT JOIN (SELECT round, workers, candidate, batch, workload, machine,
                          ns_per_op, acquisitions, wait_max_ns FROM trial) b
            ON (b.round, b.workers, b.candidate, b.batch, b.workload, b.machine) =
               (t.round, t.workers, r.base, t.batch, t.workload, r.baseline_machine)
           AND t.candidate <> r.base AND t.ns_per_op IS NOT NULL
        WHERE (SELECT count(*) FROM refusal) = 0
    ), warned AS (
        -- A warning is stored behind the name of its kind; see src/leader/warnings.c.
        SELECT id, jsonb_agg(jsonb_build_object('kind', kind, 'runs', runs, 'example', example)
                             ORDER BY kind) AS warnings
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
               array_agg(baseline_ns) FILTER (WHERE baseline_ns IS NOT NULL) AS a,
               array_agg(ns_per_op) FILTER (WHERE baseline_ns IS NOT NULL) AS b,
               array_agg(baseline_wait) FILTER (WHERE baseline_wait IS NOT NULL) AS wait_a,
               array_agg(wait_max_ns) FILTER (WHERE baseline_wait IS NOT NULL) AS wait_b,
               min(duration) AS shortest, max(duration) AS longest, max(round) AS rounds,
               min(seed) AS seed, min(started_at) AS began
        FROM paired
        GROUP BY id
    ), judged AS (
        SELECT c.*, v.*
        FROM (SELECT *, alpha / greatest(count(a) OVER (PARTITION BY CASE WHEN by_machine THEN baseline_machine END), 1) AS risk
              FROM cell) c
        LEFT JOIN LATERAL (
            SELECT * FROM @extschema@._spinstress_judge(c.a, c.b, c.step, margin, c.risk)
            WHERE c.a IS NOT NULL
            OFFSET 0) v ON true
    ), placed AS (
        -- With one worker and no think time, a few cycles are the pipeline's doing.
        SELECT *, workers = 1 AND verdict IN ('faster', 'slower') AS lone_difference,
               workload || ' ' || strategy ~ 'think=([0-9]{2,}ns|[0-9]+[um]?s)' AS thinks
        FROM judged
    )
    SELECT c.id,
           ROW(c.workload, c.workers, c.candidate, c.label, c.strategy, c.n,
               c.mean_ns, c.stddev_ns, c.q[1], c.q[2], c.q[3], c.best_ns, 1e9 / c.q[1],
               c.spins_per_op, c.sleeps_per_op, c.switches_per_s,
               c.fairness[1], c.wait_p999_ns, c.wait_max_ns, c.lost_updates,
               c.speedup, c.ci_low, c.ci_high, c.p_value, c.wins, c.pairs, c.verdict,
               c.baseline, nullif(c.baseline_machine, ''), nullif(c.machine, '')
           )::@extschema@.spinstress_summary_row,
           c.baseline_strategy, c.is_baseline,
           CASE WHEN c.verdict IS NOT NULL OR c.is_baseline THEN NULL
                WHEN c.rounds IS NULL OR c.candidate IS NULL THEN 'its runs have no round and candidate to pair them by'
                WHEN c.baseline IS NULL THEN 'its batch has no baseline'
                WHEN c.n = 0 THEN 'none of its runs has a cost'
                ELSE 'the baseline has no cost in any of its rounds' END,
           (c.lone_difference AND c.q[1] * abs(c.speedup - 1) < 4
            AND NOT bool_or(c.lone_difference AND c.thinks)
                    OVER (PARTITION BY c.baseline_machine, c.label, c.strategy, c.baseline, c.verdict)) IS TRUE,
           c.risk, c.runs, coalesce(w.warnings, '[]'), c.fairness[2], c.longest_wait[1], c.longest_wait[2],
           CASE WHEN c.verdict = 'faster' AND c.wait_a IS NOT NULL
                THEN (@extschema@.spinstress_verdict(c.wait_a, c.wait_b, 0.1::float8, c.risk)).verdict END,
           c.shortest, c.longest, c.rounds, c.seed, c.began, c.ms / 1000,
           CASE WHEN c.verdict = 'inconclusive'
                THEN @extschema@._spinstress_pairs_lacking(c.a, c.b, coalesce(c.step, 0), margin, c.risk) END
    FROM placed c LEFT JOIN warned w USING (id)
    ORDER BY c.id;
$$;
COMMENT ON FUNCTION _spinstress_judge_cells(spinstress_trial[], text, float8, float8, boolean)
IS 'internal: the rows of spinstress_summary, and what else a report says of each';

CREATE FUNCTION _spinstress_some_of(labels text[])
RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_to_string(labels[:10], ', ')
           || CASE WHEN cardinality(labels) > 10 THEN format(' and %s more', cardinality(labels) - 10) ELSE '' END;
$$;
COMMENT ON FUNCTION _spinstress_some_of(text[]) IS 'internal: as many labels as a notice has room for';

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

CREATE OR REPLACE FUNCTION spinstress_summary(
    trials anyarray, baseline text DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_summary_row
AS 'MODULE_PATHNAME' LANGUAGE C SET search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION spinstress_sweep(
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


--
-- Tuning
--

CREATE FUNCTION _spinstress_finalists(trials spinstress_trial[])
RETURNS TABLE (rank int, label text, recommended boolean)
AS 'MODULE_PATHNAME', 'spinstress_finalists' LANGUAGE C SET search_path = pg_catalog, pg_temp SET jit = off;
COMMENT ON FUNCTION _spinstress_finalists(spinstress_trial[])
IS 'internal: the finalists in order, with the recommendation as a notice';

CREATE OR REPLACE FUNCTION spinstress_tune(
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


--
-- Reports
--

-- Their queries look dear to the planner, but compiling them takes longer than running them.
ALTER FUNCTION spinstress_brief(anyarray) SET jit = off;
ALTER FUNCTION spinstress_report(anyarray) SET jit = off;
ALTER FUNCTION _spinstress_recommendation(anyarray) SET jit = off;

CREATE FUNCTION _spinstress_render(
    trials spinstress_trial[], about jsonb,
    OUT brief text, OUT report text, OUT page json, OUT verdicts json, OUT recommended text)
AS 'MODULE_PATHNAME', 'spinstress_document' LANGUAGE C SET search_path = pg_catalog, pg_temp SET jit = off;
COMMENT ON FUNCTION _spinstress_render(spinstress_trial[], jsonb)
IS 'internal: a report in all its forms, with what only the caller knows';

CREATE OR REPLACE FUNCTION spinstress_report()
RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT report FROM @extschema@._spinstress_render(
        ARRAY(SELECT t FROM @extschema@._spinstress_suite(
            false, NULL::int[], NULL::text[], @extschema@._spinstress_standard_workloads(),
            interval '45s', NULL::int) t),
        jsonb '{"command": "SELECT spinstress_report();"}');
$$;


--
-- For the command; see src/sql/command.c
--

CREATE FUNCTION _spinstress_ways(strategies text[], search boolean)
RETURNS TABLE (strategy text, lock text, fields bytea, options json)
AS 'MODULE_PATHNAME', 'spinstress_ways' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_ways(text[], boolean)
IS 'internal: strategies as ways for a server to wait, or the default ones';

CREATE FUNCTION _spinstress_add_slices(
    strategies text[], workload text, duration interval, preparation interval)
RETURNS void
AS 'MODULE_PATHNAME', 'spinstress_add_slices' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_add_slices(text[], text, interval, interval)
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

-- The report says once what the server would say at every run.
CREATE FUNCTION _spinstress_make_step(
    workers int, strategy text, workload text, duration interval, same_crew boolean, warm_up boolean)
RETURNS spinstress_result
AS 'MODULE_PATHNAME', 'spinstress_make_step' LANGUAGE C SET client_min_messages = error;
COMMENT ON FUNCTION _spinstress_make_step(int, text, text, interval, boolean, boolean)
IS 'internal: make a run, and keep its workers for the next';
