-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION spinstress UPDATE TO '1.4'" to load this file. \quit

-- spinstress--1.4.sql shows the outcome, and explains it.

DROP FUNCTION _spinstress_add_sliced_batch(text[], text, interval, interval, interval);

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
