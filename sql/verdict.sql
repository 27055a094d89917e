-- The sign test, against values worked out by hand.
SET extra_float_digits = -3;
CREATE FUNCTION pg_temp.ones(n int) RETURNS float8[] LANGUAGE sql AS 'SELECT array_fill(1::float8, ARRAY[n])';

-- 10 pairs: 2 P(X < 2) = 22/1024 and 2 P(X < 3) = 112/1024, so k = 2.  The
-- median is sqrt(1.5 * 1.6), and one loss has p = 22/1024.
SELECT * FROM spinstress_verdict('{1.9,0.9,1.2,1.3,1.4,1.5,1.6,1.7,1.8,2}', pg_temp.ones(10));
SELECT * FROM spinstress_verdict(pg_temp.ones(10), '{1.9,0.9,1.2,1.3,1.4,1.5,1.6,1.7,1.8,2}');
-- At alpha 0.01, k = 1; at exactly 112/1024, k = 3.
SELECT * FROM spinstress_verdict('{1.9,0.9,1.2,1.3,1.4,1.5,1.6,1.7,1.8,2}', pg_temp.ones(10), alpha => 0.01);
SELECT * FROM spinstress_verdict('{1.9,0.9,1.2,1.3,1.4,1.5,1.6,1.7,1.8,2}', pg_temp.ones(10), alpha => 0.109375);

-- Five pairs are too few, with p = 2/32; six are enough, with p = 2/64.
SELECT * FROM spinstress_verdict('{2,3,4,5,6}', pg_temp.ones(5));
SELECT * FROM spinstress_verdict('{2,3,4,5,6,1000}', pg_temp.ones(6));
SELECT * FROM spinstress_verdict('{3}', '{2}');

-- Ties stay in the interval and leave the p-value: 6 wins of 6, 2/64.
SELECT * FROM spinstress_verdict('{1,1,2,2,2,2,2,2}', pg_temp.ones(8));
SELECT * FROM spinstress_verdict(pg_temp.ones(8), pg_temp.ones(8), margin => 0);

-- A sure but small difference is equivalent, up to the margin itself.
SELECT verdict FROM unnest('{0.02,0.01,0.005}'::float8[]) margin,
     spinstress_verdict('{101,101,101,101,101,101}', '{100,100,100,100,100,100}', margin);

-- Bounds of arrays make no difference.
SELECT * FROM spinstress_verdict('[0:5]={2,3,4,5,6,7}', '[3:8]={1,1,1,1,1,1}');

-- 100 pairs have k = 40, and 10,000 have k = 4902.  60 wins in 100 have p = 0.0569.
SELECT n, ci_low, ci_high, p_value
FROM unnest('{100,10000}'::int[]) n,
     spinstress_verdict(ARRAY(SELECT generate_series(1, n)::float8), array_fill(40.5::float8, ARRAY[n])) v,
     LATERAL (SELECT round(v.ci_low * 40.5), round(v.ci_high * 40.5)) ranks(low, high)
WHERE (low, high) IN ((40, 61), (4902, 5099));

\set VERBOSITY terse
SELECT spinstress_verdict('{1,2}', '{1}');
SELECT spinstress_verdict(NULL, '{1}');
SELECT spinstress_verdict('{}', '{}');
SELECT spinstress_verdict('{{1},{2}}', '{1,2}');
SELECT spinstress_verdict('{1,NULL}', '{1,2}');
SELECT spinstress_verdict('{1,2}', '{1,NaN}');
SELECT spinstress_verdict('{1,Infinity}', '{1,2}');
SELECT spinstress_verdict('{1,0}', '{1,2}');
SELECT spinstress_verdict('{1,2}', '{-1,2}');
SELECT spinstress_verdict('{1}', '{1}', margin => 'NaN');
SELECT spinstress_verdict('{1}', '{1}', alpha => 0);
\echo :LAST_ERROR_SQLSTATE
