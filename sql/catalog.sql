-- Every object has a comment, and every function in SQL a fixed search_path.
CREATE TEMP VIEW member AS
SELECT classid, objid FROM pg_depend
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'spinstress') AND deptype = 'e'
  AND NOT (classid = 'pg_type'::regclass AND objid IN (SELECT typarray FROM pg_type))
  AND classid <> 'pg_class'::regclass;

SELECT count(*) > 30 AS many,
       array_agg(pg_describe_object(classid, objid, 0))
           FILTER (WHERE obj_description(objid, classid::regclass::text) IS NULL) AS without_comment
FROM member;

SELECT proname FROM pg_proc JOIN member ON objid = oid
WHERE prosecdef OR (probin IS NULL AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE);

-- Whatever starts workers, or watches other sessions, is not for everyone.
SELECT oid::regprocedure::text COLLATE "C" AS revoked,
       has_function_privilege('pg_read_all_stats', oid, 'EXECUTE') AS pg_read_all_stats
FROM pg_proc JOIN member ON objid = oid
WHERE NOT has_function_privilege('public', oid, 'EXECUTE')
ORDER BY 1;

-- The defaults that SQL has to spell out are those that a report states.
SELECT DISTINCT d[1] AS argument, d[2] AS value
FROM pg_proc JOIN member ON objid = oid,
     regexp_matches(pg_get_function_arguments(oid), '(margin|alpha) double precision DEFAULT ([\d.]+)', 'g') d
ORDER BY 1;

-- Facts that the server can vouch for.
SELECT name FROM spinstress_machine();
SELECT name FROM spinstress_machine()
WHERE value = CASE name WHEN 'server_version' THEN current_setting('server_version')
                        WHEN 'assertions' THEN current_setting('debug_assertions') END
   OR (name = 'compiler' AND strpos(version(), value) > 0)
   OR (name = 'tas_spin' AND value LIKE '%lock%' AND value NOT LIKE '%TAS_SPIN%');

-- A delay is timed if and only if it can be used.
SELECT name FROM spinstress_delays() WHERE ns > 0
EXCEPT SELECT name FROM spinstress_strategies() WHERE available AND expands_to LIKE 'ttas delay=%'
ORDER BY 1;
SELECT name FROM spinstress_strategies() WHERE available AND expands_to LIKE 'ttas delay=%'
EXCEPT SELECT name FROM spinstress_delays();
