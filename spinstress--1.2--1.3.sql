-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION spinstress UPDATE TO '1.3'" to load this file. \quit

-- spinstress--1.3.sql shows the outcome, and explains it.

DROP FUNCTION
    _spinstress_add_series(text[], text, interval, boolean),
    _spinstress_add_slices(text[], text, interval, interval),
    _spinstress_check_test(float8, float8),
    _spinstress_checked(spinstress_trial[]),
    _spinstress_default_test(),
    _spinstress_finalists(spinstress_trial[]),
    _spinstress_judge(float8[], float8[], float8, float8, float8),
    _spinstress_judge_cells(spinstress_trial[], text, float8, float8, boolean),
    _spinstress_next_step(float8, float8, float8, float8, boolean),
    _spinstress_notice(text, text),
    _spinstress_pairs_lacking(float8[], float8[], float8, float8, float8),
    _spinstress_recommendation(anyarray),
    _spinstress_render(spinstress_trial[], jsonb),
    _spinstress_require(boolean, text, text),
    _spinstress_resolution(bigint, bigint),
    _spinstress_sign_tails(int),
    _spinstress_some_of(text[]),
    _spinstress_weakens(text, bigint, bigint);

CREATE OR REPLACE FUNCTION _spinstress_suite(
    tune boolean, workers int[], strategies text[], workloads text[], time_limit interval, seed int)
RETURNS SETOF spinstress_trial
AS 'MODULE_PATHNAME', 'spinstress_run_suite' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_suite(boolean, int[], text[], text[], interval, int)
IS 'internal: settle or tune over several workloads at once';

CREATE OR REPLACE FUNCTION spinstress_verdict(
    a float8[], b float8[], margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05,
    OUT speedup float8, OUT ci_low float8, OUT ci_high float8, OUT p_value float8,
    OUT wins int, OUT pairs int, OUT verdict text)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_verdict(float8[], float8[], float8, float8)
IS 'is b faster than a? a sign test on paired costs';

CREATE OR REPLACE FUNCTION _spinstress_summary(trials spinstress_trial[], baseline text, margin float8, alpha float8)
RETURNS SETOF spinstress_summary_row
AS 'MODULE_PATHNAME', 'spinstress_summary' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_summary(spinstress_trial[], text, float8, float8)
IS 'internal: spinstress_summary, with exact types';

CREATE OR REPLACE FUNCTION spinstress_summary(
    trials anyarray, baseline text DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_summary_row
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_summary(anyarray, text, float8, float8)
IS 'statistics and verdicts for each workload, worker count and candidate';

CREATE OR REPLACE FUNCTION spinstress_sweep(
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

CREATE OR REPLACE FUNCTION spinstress_tune(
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

CREATE OR REPLACE FUNCTION spinstress_brief(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_brief(anyarray)
IS 'the conclusion from trials, short enough for a mail';

CREATE OR REPLACE FUNCTION spinstress_report(trials anyarray)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_report(anyarray)
IS 'a plain-text report on trials, 72 columns wide';

CREATE OR REPLACE FUNCTION spinstress_report()
RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT report FROM @extschema@._spinstress_render(
        ARRAY(SELECT t FROM @extschema@._spinstress_suite(
            false, NULL::int[], NULL::text[], NULL::text[], interval '45s', NULL::int) t),
        jsonb '{"repeat": "SELECT spinstress_report();"}');
$$;
COMMENT ON FUNCTION spinstress_report()
IS 'run the standard suite, about a minute on 2 CPUs, and report on it';

CREATE FUNCTION _spinstress_finalists(trials spinstress_trial[])
RETURNS TABLE (
    rank int, strategy text, recommended boolean, workload text, workers int,
    speedup float8, ci_low float8, ci_high float8, verdict text, fairness float8, wait_max_ns float8)
AS 'MODULE_PATHNAME', 'spinstress_rank_finalists' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_finalists(spinstress_trial[])
IS 'internal: the finalists in order, with the recommendation as a notice';

CREATE FUNCTION _spinstress_render(
    trials spinstress_trial[], record jsonb, OUT brief text, OUT report text, OUT page text,
    OUT verdicts spinstress_summary_row[], OUT recommended text)
AS 'MODULE_PATHNAME', 'spinstress_render' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_render(spinstress_trial[], jsonb)
IS 'internal: a report in all its forms, with what only the caller knows';

CREATE FUNCTION _spinstress_add_batch(INOUT strategies text[], INOUT workload text, duration interval)
AS 'MODULE_PATHNAME', 'spinstress_add_batch' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_add_batch(text[], text, interval)
IS 'internal: add strategies under a workload to the experiment';

COMMENT ON FUNCTION _spinstress_ways(text[], boolean)
IS 'internal: strategies as ways for a server to wait';

CREATE FUNCTION _spinstress_default_ways(kinds text[], search boolean)
RETURNS text[]
AS 'MODULE_PATHNAME', 'spinstress_default_ways' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_default_ways(text[], boolean)
IS 'internal: the strategies to try in a server that waits for these kinds of lock';

CREATE FUNCTION _spinstress_add_sliced_batch(
    strategies text[], workload text, duration interval, preparation interval, crowding interval)
RETURNS void
AS 'MODULE_PATHNAME', 'spinstress_add_sliced_batch' LANGUAGE C;
COMMENT ON FUNCTION _spinstress_add_sliced_batch(text[], text, interval, interval, interval)
IS 'internal: add candidates under a real server''s load to the experiment';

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
