-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION spinstress UPDATE TO '1.3'" to load this file. \quit

-- spinstress--1.3.sql shows the outcome, and explains it.

CREATE FUNCTION _spinstress_judge_totals(
    runs float8[], margin float8, risk float8,
    OUT speedup float8, OUT ci_low float8, OUT ci_high float8, OUT p_value float8,
    OUT wins int, OUT pairs int, OUT verdict text, OUT pairs_lacking float8)
AS 'MODULE_PATHNAME', 'spinstress_judge_totals' LANGUAGE C IMMUTABLE STRICT;
COMMENT ON FUNCTION _spinstress_judge_totals(float8[], float8, float8)
IS 'internal: a verdict on a real load, from all its passes over all its time';

CREATE OR REPLACE FUNCTION _spinstress_judge_cells(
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

DROP FUNCTION _spinstress_add_slices(text[], text, interval, interval);
CREATE FUNCTION _spinstress_add_slices(
    strategies text[], workload text, duration interval, preparation interval, crowding interval)
RETURNS void
AS 'MODULE_PATHNAME', 'spinstress_add_slices' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_add_slices(text[], text, interval, interval, interval)
IS 'internal: add candidates under a real server''s load to the experiment';

CREATE FUNCTION _spinstress_round()
RETURNS TABLE (candidate int, strategy text)
AS 'MODULE_PATHNAME', 'spinstress_round' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_round()
IS 'internal: the runs of the current round, in their order';
