-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION spinstress UPDATE TO '1.1'" to load this file. \quit

-- Users have tables of the composite types, and views and grants on the public
-- functions.  So no type is altered here, and a public function is only ever
-- replaced in place.  Internal ones, whose names start with an underscore, come
-- and go.  Every function in SQL pins its search_path and names our schema.

DROP FUNCTION
    _spinstress_read, _spinstress_pair, _spinstress_summarize, _spinstress_number,
    _spinstress_time, _spinstress_list, _spinstress_workers, _spinstress_wrap,
    _spinstress_table, _spinstress_literal, _spinstress_scaling, _spinstress_price,
    _spinstress_verdicts, _spinstress_tables, _spinstress_studies,
    _spinstress_pgbench_findings, _spinstress_warnings, _spinstress_machines,
    _spinstress_repeat, _spinstress_contents, _spinstress_standard_workloads;


--
-- Runs
--

CREATE FUNCTION spinstress_last_modes()
RETURNS TABLE (
    mode text, acquisitions bigint, contended bigint,
    wait_p50_ns float8, wait_p99_ns float8, wait_p999_ns float8, wait_max_ns float8)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_last_modes IS 'the reads and the writes of this connection''s last run';

CREATE FUNCTION spinstress_grid(strategy text)
RETURNS text[]
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION spinstress_grid IS 'every combination of a strategy''s alternatives, as in count=1|4';

CREATE OR REPLACE FUNCTION spinstress_trials(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL)
RETURNS SETOF spinstress_trial
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION spinstress_settle(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    time_limit interval DEFAULT '30s', duration interval DEFAULT NULL, seed int DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_trial
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_settle IS 'make rounds until every verdict is decided, or the time is up';

CREATE FUNCTION spinstress_last_trials()
RETURNS SETOF spinstress_trial
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_last_trials IS 'the finished runs of this connection''s last sweep, even if it was cancelled';

CREATE FUNCTION _spinstress_suite(
    tune boolean, workers int[], strategies text[], workloads text[], time_limit interval, seed int)
RETURNS SETOF spinstress_trial
AS 'MODULE_PATHNAME', 'spinstress_suite' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_suite IS 'internal: settle or tune over several workloads at once';

CREATE FUNCTION _spinstress_standard_workloads()
RETURNS text[]
AS 'MODULE_PATHNAME', 'spinstress_standard_workloads' LANGUAGE C STABLE;
COMMENT ON FUNCTION _spinstress_standard_workloads IS 'internal: the workloads of the standard suite';


--
-- Statistics
--
-- From version 18 on, a custom plan of an SQL function holds several copies of
-- its arguments.  Those that take very many trials therefore ask for a generic one.
--

CREATE FUNCTION _spinstress_refuse(message text, hint text)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = message, HINT = hint;
END
$$;
COMMENT ON FUNCTION _spinstress_refuse IS 'internal: raise an error from within a query';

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
COMMENT ON FUNCTION _spinstress_notice IS 'internal: raise a notice from within a query';

-- Going through JSON finds columns by name in any row type.  It is done one row
-- at a time, so that memory does not grow with their number.  Afterwards, the
-- columns that identify a run are not NULL, and can be compared with "=".
CREATE FUNCTION _spinstress_read(trials anyarray)
RETURNS SETOF spinstress_trial
LANGUAGE sql SET search_path = pg_catalog, pg_temp
SET extra_float_digits = 1 SET plan_cache_mode = force_generic_plan AS $$
    SELECT @extschema@._spinstress_refuse(
        format('there are %s trials, and the limit is 1000000', cardinality(trials)),
        'Summarise them in parts, such as one workload at a time.')
    WHERE cardinality(trials) > 1000000;

    SELECT t.*
    FROM (SELECT jsonb_populate_record(
                     NULL::@extschema@.spinstress_trial,
                     jsonb_build_object('label', j->'strategy', 'workload', '', 'machine', '',
                                        'batch', '00000000-0000-0000-0000-000000000000')
                     || jsonb_strip_nulls(j))
          FROM (SELECT to_jsonb(unnest(trials))) given(j)
          WHERE CASE WHEN j->>'strategy' IS NOT NULL AND j->>'workers' IS NOT NULL AND j ? 'ns_per_op'
                     THEN true
                     ELSE @extschema@._spinstress_refuse(
                         'each trial must be a row with strategy, workers and ns_per_op',
                         'Pass array_agg(t), where t has the columns of spinstress_trials() or spinstress_run().')
                END
          OFFSET 0) converted(trial),
         LATERAL (SELECT (trial).*) t
    WHERE CASE WHEN (t.ns_per_op > 0 AND t.ns_per_op < 'Infinity') IS NOT FALSE THEN true
               ELSE @extschema@._spinstress_refuse(
                   format('costs must be positive and finite, but a run of "%s" has ns_per_op = %s',
                          t.label, t.ns_per_op),
                   'Leave the run out, or set its ns_per_op to NULL.')
          END;
$$;
COMMENT ON FUNCTION _spinstress_read IS 'internal: check rows of any type, and make trials of them';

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
COMMENT ON FUNCTION _spinstress_judge IS 'internal: a verdict no finer than the counts of acquisitions';

-- A cell is the runs of one candidate at one worker count and workload.  Its
-- "home" is the machine of its baseline.  The verdicts share alpha, either all
-- of them, or with "by_home" those of each machine.
--
-- The baseline is found anew in each batch, on the same machine if it ran
-- there.  Batches are pooled only where candidate and baseline are the same.
--
-- The planner cannot know how many rows there are.  A nested loop over them, or
-- a merge join on only some of the keys, would take quadratic time.
CREATE FUNCTION _spinstress_cells(
    trials anyarray, baseline_label text, margin float8, alpha float8, by_home boolean)
RETURNS TABLE (
    id bigint, summary spinstress_summary_row, home text, baseline_strategy text,
    is_baseline boolean, no_verdict text, pipeline boolean, risk float8, runs bigint,
    warnings jsonb, fairness_q1 float8, longest_wait float8, longest_wait_q3 float8,
    wait_verdict text, shortest interval, longest interval, rounds int, seed int,
    began timestamptz, seconds float8)
LANGUAGE sql SET search_path = pg_catalog, pg_temp
SET jit = off SET enable_nestloop = off SET enable_mergejoin = off
SET plan_cache_mode = force_generic_plan AS $$
    SELECT @extschema@._spinstress_check_test(margin, alpha);

    WITH trial AS MATERIALIZED (
        SELECT * FROM @extschema@._spinstress_read(trials)
    ), refusal AS MATERIALIZED (
        SELECT @extschema@._spinstress_refuse(
            format('candidate %s appears twice in round %s of one batch', candidate, round),
            'Repeated rows would pass for more evidence. Was a file loaded twice?')
        FROM trial WHERE round + candidate IS NOT NULL
        GROUP BY round, candidate, workers, batch, machine, workload HAVING count(*) > 1
        UNION ALL
        SELECT @extschema@._spinstress_refuse(
            format('a run of "%s" appears twice', strategy),
            'Repeated rows would pass for more evidence. Was a file loaded twice?')
        FROM trial WHERE round + candidate IS NULL AND started_at IS NOT NULL
        GROUP BY started_at, ns_per_op, workers, strategy, machine, workload HAVING count(*) > 1
        UNION ALL
        SELECT @extschema@._spinstress_refuse(
            format('no trial has the label "%s"', baseline_label),
            format('Labels: %s.', string_agg(label, ', ' ORDER BY label)))
        FROM (SELECT DISTINCT label FROM trial WHERE baseline_label IS NOT NULL) labels
        HAVING NOT bool_or(label = baseline_label)
    ), side AS (
        SELECT DISTINCT batch, workload, machine, candidate, label, strategy
        FROM trial WHERE round + candidate IS NOT NULL
    ), rival AS (
        SELECT DISTINCT ON (s.batch, s.workload, s.machine, s.candidate)
               s.batch, s.workload, s.machine, s.candidate, b.candidate AS base,
               b.label AS baseline, b.strategy AS baseline_strategy, b.machine AS baseline_machine
        FROM side s JOIN side b USING (batch, workload)
        WHERE coalesce(b.label = baseline_label, b.candidate = 1)
        ORDER BY s.batch, s.workload, s.machine, s.candidate,
                 b.candidate, b.machine <> s.machine, b.machine
    ), paired AS MATERIALIZED (
        SELECT dense_rank() OVER (
                   ORDER BY coalesce(r.baseline_machine, t.machine), t.workload, r.baseline,
                            r.baseline_strategy, t.workers, t.candidate, t.label, t.strategy,
                            t.machine, r.baseline_machine) AS id,
               t.*, r.base, r.baseline, r.baseline_strategy, r.baseline_machine,
               b.ns_per_op AS baseline_ns,
               CASE WHEN t.wait_max_ns > 0 AND b.wait_max_ns > 0 AND t.wait_max_ns + b.wait_max_ns < 'Infinity'
                    THEN b.wait_max_ns END AS baseline_wait,
               1::float8 / nullif(t.acquisitions, 0) + 1::float8 / nullif(b.acquisitions, 0) AS step
        FROM trial t
        LEFT JOIN rival r USING (batch, workload, machine, candidate)
        LEFT JOIN (SELECT round, workers, candidate, batch, workload, machine,
                          ns_per_op, acquisitions, wait_max_ns FROM trial) b
            ON (b.round, b.workers, b.candidate, b.batch, b.workload, b.machine) =
               (t.round, t.workers, r.base, t.batch, t.workload, r.baseline_machine)
           AND t.candidate <> r.base AND t.ns_per_op IS NOT NULL
        WHERE (SELECT count(*) FROM refusal) = 0
    ), warned AS (
        -- A warning reads "kind: what happened; remedy".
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
               coalesce(min(baseline_machine), min(machine)) AS home,
               bool_or(candidate = base) IS TRUE AS is_baseline,
               count(*) AS runs, count(ns_per_op) AS n,
               avg(ns_per_op ORDER BY ns_per_op) AS mean_ns,
               stddev_samp(ns_per_op ORDER BY ns_per_op) AS stddev_ns,
               percentile_cont(ARRAY[0.5, 0.25, 0.75]) WITHIN GROUP (ORDER BY ns_per_op) AS q,
               min(ns_per_op) AS best_ns,
               sum(spins) / nullif(sum(acquisitions), 0) AS spins_per_op,
               sum(sleeps) / nullif(sum(acquisitions), 0) AS sleeps_per_op,
               sum(voluntary_switches + coalesce(involuntary_switches, 0)) AS switches,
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
        FROM (SELECT *, alpha / greatest(count(a) OVER (PARTITION BY CASE WHEN by_home THEN home END), 1) AS risk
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
               c.spins_per_op, c.sleeps_per_op, 1000 * c.switches / nullif(c.ms, 0),
               c.fairness[1], c.wait_p999_ns, c.wait_max_ns, c.lost_updates,
               c.speedup, c.ci_low, c.ci_high, c.p_value, c.wins, c.pairs, c.verdict,
               c.baseline, nullif(c.baseline_machine, ''), nullif(c.machine, '')
           )::@extschema@.spinstress_summary_row,
           c.home, c.baseline_strategy, c.is_baseline,
           CASE WHEN c.verdict IS NOT NULL OR c.is_baseline THEN NULL
                WHEN c.rounds + c.candidate IS NULL THEN 'its runs have no round and candidate to pair them by'
                WHEN c.baseline IS NULL THEN 'its batch has no baseline'
                WHEN c.n = 0 THEN 'none of its runs has a cost'
                ELSE 'the baseline has no cost in any of its rounds' END,
           (c.lone_difference AND c.q[1] * abs(c.speedup - 1) < 4
            AND NOT bool_or(c.lone_difference AND c.thinks)
                    OVER (PARTITION BY c.home, c.label, c.strategy, c.baseline, c.verdict)) IS TRUE,
           c.risk, c.runs, coalesce(w.warnings, '[]'), c.fairness[2], c.longest_wait[1], c.longest_wait[2],
           CASE WHEN c.verdict = 'faster' AND c.wait_a IS NOT NULL
                THEN (@extschema@.spinstress_verdict(c.wait_a, c.wait_b, 0.1::float8, c.risk)).verdict END,
           c.shortest, c.longest, c.rounds, c.seed, c.began, c.ms / 1000
    FROM placed c LEFT JOIN warned w USING (id)
    ORDER BY c.id;
$$;
COMMENT ON FUNCTION _spinstress_cells IS 'internal: the rows of spinstress_summary, and what else a report says of each';

-- A verdict rests on medians, so a warning bears on it only if it is common.
CREATE FUNCTION _spinstress_weakens(kind text, warned bigint, runs bigint)
RETURNS boolean
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT kind = 'lost updates' OR (kind <> 'few samples' AND 4 * warned >= runs);
$$;
COMMENT ON FUNCTION _spinstress_weakens IS 'internal: does a warning in so many of a cell''s runs bear on its verdict?';

CREATE OR REPLACE FUNCTION spinstress_summary(
    trials anyarray, baseline text DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_summary_row
LANGUAGE sql SET search_path = pg_catalog, pg_temp
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
    WITH cell AS MATERIALIZED (
        SELECT c.*, (c.summary).*, count((c.summary).verdict) OVER () AS verdicts
        FROM @extschema@._spinstress_cells(trials, baseline, margin, alpha, false) c
    ), note(message, hint) AS (
        -- Even if one side wins every round, 2 / 2^rounds must not exceed the risk.
        SELECT format('too few rounds for %s at alpha %s: it takes %s, not %s',
                      CASE min(verdicts) WHEN 1 THEN 'a verdict' ELSE min(verdicts) || ' verdicts' END,
                      alpha, ceil(log(2, (2 / min(risk))::numeric)), min(pairs)), NULL
        FROM cell HAVING bool_or(verdict IS NOT NULL AND ci_low IS NULL)
        UNION ALL
        (SELECT format('%s, in %s of the runs of %s', w.kind, sum(w.runs),
                       left(string_agg(DISTINCT c.label, ', '), 200)),
                format('For example: %s.', min(w.example))
         FROM cell c, jsonb_to_recordset(c.warnings) w(kind text, runs bigint, example text)
         WHERE c.baseline IS NOT NULL AND @extschema@._spinstress_weakens(w.kind, w.runs, c.runs)
         GROUP BY w.kind ORDER BY w.kind)
        UNION ALL
        SELECT format('with one worker, %s differs from the baseline by only a few cycles',
                      left(string_agg(DISTINCT label, ', '), 200)),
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
        (SELECT format('no verdict on %s: %s', left(string_agg(DISTINCT label, ', '), 200), no_verdict), NULL
         FROM cell WHERE no_verdict IS NOT NULL GROUP BY no_verdict ORDER BY no_verdict)
    )
    SELECT (summary).* FROM cell
    WHERE (SELECT count(@extschema@._spinstress_notice(message, hint)) FROM note) IS NOT NULL
    ORDER BY id;
$$;

CREATE OR REPLACE FUNCTION spinstress_compare(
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


--
-- Tuning
--

-- A finalist starves others more than the baseline if, in any cell, its typical
-- run is clearly less fair, or has a clearly longer wait, than even the worse
-- quarter of the baseline's.  It is tied if it is never slower than the winner.
CREATE FUNCTION _spinstress_rank(trials anyarray)
RETURNS TABLE (rank int, strategy text, recommended boolean, starves boolean, tied boolean)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH cell AS MATERIALIZED (
        SELECT c.*, (c.summary).*
        FROM @extschema@._spinstress_cells(trials, NULL::text, 0.02::float8, 0.05::float8, true) c
    ), finalist AS (
        SELECT c.label, bool_or(c.is_baseline) AS is_baseline,
               coalesce(avg(ln(c.speedup)), 0) AS gain,
               (bool_or(c.verdict = 'faster' AND NOT c.pipeline) AND NOT bool_or(c.verdict = 'slower')
                AND bool_and(c.verdict IS NOT NULL AND coalesce(c.lost_updates, 0) = 0)
                AND NOT bool_or(split_part(c.strategy, ' ', 1) IN ('atomic', 'cas_add', 'nolock'))
               ) IS TRUE AS gains_only,
               bool_or(c.fairness < b.fairness_q1 - 0.05
                       OR c.longest_wait > greatest(2 * b.longest_wait_q3, b.longest_wait_q3 + 500e3)
               ) IS TRUE AS starves
        FROM cell c LEFT JOIN cell b
            ON b.is_baseline AND (b.home, b.workload, b.workers) = (c.home, c.workload, c.workers)
        GROUP BY c.label
    ), winner AS (
        SELECT label FROM finalist
        WHERE is_baseline OR (gains_only AND NOT starves)
        ORDER BY is_baseline, gain DESC, label LIMIT 1
    ), against_winner AS (
        SELECT (c.summary).label, bool_and((c.summary).verdict IN ('equivalent', 'inconclusive')) AS tied
        FROM winner w, @extschema@._spinstress_cells(trials, w.label, 0.02::float8, 0.05::float8, true) c
        GROUP BY 1
    )
    SELECT row_number() OVER (ORDER BY f.label = w.label DESC, f.gain DESC, f.label)::int,
           f.label, f.label = w.label, f.starves, a.tied IS TRUE
    FROM finalist f JOIN against_winner a USING (label), winner w
    ORDER BY 1;
$$;
COMMENT ON FUNCTION _spinstress_rank IS 'internal: the finalists in order, and which one to recommend';

CREATE FUNCTION _spinstress_recommendation(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME', 'spinstress_recommendation' LANGUAGE C SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION _spinstress_recommendation IS 'internal: the outcome of a search, in words';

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
        SELECT s.* FROM final, @extschema@.spinstress_summary(trials) s
    ), ranked AS MATERIALIZED (
        SELECT r.* FROM final, @extschema@._spinstress_rank(trials) r
    )
    SELECT r.rank, r.strategy, r.recommended, s.workload, s.workers,
           s.speedup, s.ci_low, s.ci_high, s.verdict, s.fairness, s.wait_max_ns
    FROM ranked r JOIN summary s ON s.label = r.strategy
    WHERE (SELECT @extschema@._spinstress_notice(@extschema@._spinstress_recommendation(trials), NULL::text)
           FROM final WHERE (SELECT count(*) FROM summary) > 0)
    ORDER BY r.rank, length(s.workload), s.workload, s.workers;
$$;
COMMENT ON FUNCTION spinstress_tune IS 'find the best of many strategies, and confirm it in fresh rounds';


--
-- Reports
--

CREATE OR REPLACE FUNCTION spinstress_report(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C SET search_path = pg_catalog, pg_temp;

CREATE FUNCTION spinstress_brief(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION spinstress_brief IS 'the conclusion from trials, in at most 30 lines of 72 columns';

CREATE OR REPLACE FUNCTION spinstress_report()
RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@.spinstress_report(ARRAY(
        SELECT t FROM @extschema@._spinstress_suite(
            false, NULL::int[], NULL::text[], @extschema@._spinstress_standard_workloads(),
            interval '45s', NULL::int) t));
$$;


--
-- For the command; see src/sql/command.c
--

CREATE FUNCTION _spinstress_claim()
RETURNS void
AS 'MODULE_PATHNAME', 'spinstress_claim' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_claim IS 'internal: keep other callers from making runs until this connection ends';

CREATE FUNCTION _spinstress_begin_design(
    tune boolean, workers int[], few_counts boolean, rounds int, time_limit interval,
    may_overrun boolean, seed int)
RETURNS int
AS 'MODULE_PATHNAME', 'spinstress_begin_design' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_begin_design IS 'internal: begin an experiment, and return its seed';

CREATE FUNCTION _spinstress_add_series(
    INOUT strategies text[], INOUT workload text, duration interval, is_foreign boolean)
AS 'MODULE_PATHNAME', 'spinstress_add_series' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_add_series IS 'internal: add strategies under a workload to the experiment';

CREATE FUNCTION _spinstress_next_step(cost float8, acquisitions float8, fairness float8, wait_max float8)
RETURNS TABLE (
    pass int, series int, round int, workers int, candidate int, strategy text, workload text,
    duration interval, screening boolean, progress text, share float8)
AS 'MODULE_PATHNAME', 'spinstress_next_step' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_next_step IS 'internal: take the outcome of a run, and say which comes next';

CREATE FUNCTION _spinstress_mode_histogram(reading boolean)
RETURNS TABLE (low_ns float8, high_ns float8, count bigint)
AS 'MODULE_PATHNAME', 'spinstress_mode_histogram' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_mode_histogram IS 'internal: the last run''s waits of readers, or of writers';

CREATE FUNCTION _spinstress_document(trials anyarray, about jsonb, OUT brief text, OUT report text, OUT page json)
AS 'MODULE_PATHNAME', 'spinstress_document' LANGUAGE C SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION _spinstress_document IS 'internal: a report in all its forms, with what only the command knows';


--
-- Privileges
--

-- The internal functions that make runs check the right to call spinstress_run.
REVOKE ALL ON FUNCTION spinstress_settle, spinstress_tune FROM PUBLIC;
