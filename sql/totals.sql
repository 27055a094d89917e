-- Under pgbench, a speedup is the ratio of the tps over all runs.
\pset format unaligned
\pset null -

CREATE TEMP TABLE run (candidate int, round int, acquisitions bigint, elapsed_ms float8 DEFAULT 100, warnings text[]);
CREATE TEMP VIEW trial AS
SELECT *, 'pgbench' AS strategy, chr(64 + candidate) AS label, 2 AS workers,
       1e6 * elapsed_ms / nullif(acquisitions, 0) AS ns_per_op
FROM run;
CREATE TEMP VIEW summary AS
SELECT label, round(ops_per_s) AS ops_per_s, speedup::numeric(6, 4), ci_low::numeric(6, 4), ci_high::numeric(6, 4),
       p_value::numeric(6, 4), wins, pairs, verdict
FROM spinstress_summary(ARRAY(SELECT t FROM trial t));

-- B wins two rounds of three, but stalls in the third.  It makes 24,000 transactions in 4.8 s.
INSERT INTO run SELECT 1, r, 1000 FROM generate_series(1, 12) r;
INSERT INTO run SELECT 2, r, 2000, CASE WHEN r % 3 = 0 THEN 1000 ELSE 100 END FROM generate_series(1, 12) r;
TABLE summary;

-- A run in which no transaction succeeded has no ns_per_op, but its time counts.
UPDATE run SET acquisitions = 0, elapsed_ms = 100 WHERE elapsed_ms > 100;
TABLE summary;

-- The standard error is 0.1 / sqrt(n - 1) of the speedup of 1.1.  Student's t is 2.5706 for
-- 5 degrees of freedom, 2.3646 for 7 and 2.0452 for 29.  The last pair of 7 adds no scatter, and t is 2.4469.
CREATE FUNCTION pg_temp.scatter(n int) RETURNS SETOF summary LANGUAGE sql AS $$
    DELETE FROM run;
    INSERT INTO run SELECT c, r, CASE WHEN c = 1 THEN 1000 WHEN r > n / 2 * 2 THEN 1100 ELSE 990 + r % 2 * 220 END
    FROM generate_series(1, 2) c, generate_series(1, n) r;
    SELECT * FROM summary WHERE label = 'B';
$$;
SELECT s.*, (ln(ci_high / speedup) / 0.1 * sqrt(n * (n - 1.0) / (n / 2 * 2)))::numeric(4, 2) AS t
FROM unnest('{5,6,7,8,30}'::int[]) n, pg_temp.scatter(n) s;

-- One run that could not be measured takes away the verdict.
INSERT INTO run VALUES (1, 1001, NULL, NULL, '{"load not measurable: a transaction took over 45s"}');
TABLE summary;
