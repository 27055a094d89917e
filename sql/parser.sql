-- Spelling.  spinstress_plan() reads texts without running anything.
CREATE FUNCTION pg_temp.strategy(text) RETURNS text LANGUAGE sql
    AS $$ SELECT strategy FROM spinstress_plan('{1}', ARRAY[$1], rounds => 1) $$;
CREATE FUNCTION pg_temp.workload(text) RETURNS text LANGUAGE sql
    AS $$ SELECT workload FROM spinstress_plan('{1}', '{tas}', $1, rounds => 1) $$;

SELECT pg_temp.strategy(text) FROM (VALUES
    ('  TTAS  '), ('ttas test=waiting delay=cpu count=1 spins=adaptive park=sleep first_sleep=1ms'),
    ('tas test=never'), ('tas test=waiting'), ('ttas width=4,Backoff = 256 , count=2'),
    (E'pg80\tfirst_sleep\n=\r\n10000 US'), ('backoff backoff=off'), ('sleep spins=adaptive'),
    ('sysv extra=1500 nesting_check=ON semaphores=8'), ('ttas' || repeat(' ', 1020)),
    ('ttas count=0.1 US'), ('postgres stride=16 reads=0 extra=5 spins=7'), ('handoff patience=10000ns doze=9')) t(text);

SELECT pg_temp.workload(text) FROM (VALUES
    ('locks=1 hold=0 latency=off stall=off cpus=unpinned'), ('think=1.5 us, hold=50'),
    ('hold=.5ms think=1.s'), ('hold=2µs think=3 μs'), (upper('hold=2 ms')),
    (U&'\FEFFhold\00A0=\20035\202Fus\3000locks=3'), ('hold=1.4ns think=0.000001s'),
    ('latency=all stall_every=7 stall=100ms cachelines=64 locks=65536 loops_per_us=900'),
    ('hold = 1 us / 50/50ns reads=99.5 %/0'), ('think=0/0 reads=100% pick=OWN stride=64 fault_every=3 cpus=cores')) t(text);

SELECT unnest(spinstress_grid(text)) FROM (VALUES
    ('ttas count=1|4|16 spins=10|100'), ('TAS | cas , hold = 1 us | 1000 | 2us/0'), ('postgres')) t(text);

SELECT name, expands_to FROM spinstress_strategies() WHERE expands_to IS NOT NULL;
SELECT name, kind, default_value, valid_values,
       ARRAY(SELECT s FROM unnest(strategies) s WHERE s IN ('postgres', 'tas', 'futex', 'sysv', 'mcs')) AS some_takers
FROM spinstress_options();

-- A random valid value, written in a random way.
SELECT setseed(0.25);
CREATE FUNCTION pg_temp.pick(text[]) RETURNS text LANGUAGE sql
    AS $$ SELECT $1[1 + floor(random() * cardinality($1))] $$;
CREATE FUNCTION pg_temp.options(which text, taker text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(pg_temp.pick(ARRAY[name, upper(name)]) || pg_temp.pick('{=," = "}')
        || CASE WHEN name = 'delay' THEN pg_temp.pick('{cpu,none}')
                WHEN name = 'stride' THEN '64'
                WHEN name = 'backoff' THEN (1000 + floor(random() * 1000))::text
                WHEN valid_values ~ '1ns to' THEN pg_temp.pick('{3,0.5us}')
                WHEN valid_values ~ 's$' AND valid_values ~ ' to '
                    THEN round((1 + random() * 9)::numeric, 3) || pg_temp.pick('{us," US",ms}')
                WHEN valid_values ~ ' to ' THEN (1 + floor(random() * 64))::text
                WHEN name = 'only' THEN pg_temp.pick('{all,WALInsert,pg_stat_statements}')
                ELSE pg_temp.pick(string_to_array(valid_values, ', ')) END,
        pg_temp.pick(ARRAY[' ', ',', ' , ', E'\t']) ORDER BY random()), '')
    FROM spinstress_options()
    WHERE kind = which AND taker = ANY (strategies) AND name <> 'cpus'
      AND (name LIKE 'stall%' OR random() < 0.5)
$$;

-- Canonical text reads back as itself.
SELECT count(DISTINCT canonical) > 200 AS varied,
       count(*) FILTER (WHERE pg_temp.strategy(canonical) <> canonical) AS changed
FROM (SELECT pg_temp.strategy(name || ' ' || pg_temp.options('strategy', name))
      FROM spinstress_strategies(), generate_series(1, 30) WHERE available OFFSET 0) t(canonical);

SELECT count(DISTINCT canonical) > 200 AS varied,
       count(*) FILTER (WHERE pg_temp.workload(canonical) <> canonical) AS changed
FROM (SELECT pg_temp.workload(pg_temp.options('workload', 'tas'))
      FROM generate_series(1, 300) OFFSET 0) t(canonical);

-- Random text is accepted or refused, and nothing else.
DO $$
DECLARE
    pieces text[] := ARRAY(SELECT name || '=' FROM spinstress_options())
        || ARRAY['ttas', ' ', ' ', ' ', ',', '=', '-', '.', '0', '1', '7', '1023', repeat('9', 400),
                 'us', 's', 'µ', 'all', 'off', 'e', '%s', '"', '\', chr(1), chr(128512)];
    accepted int := 0;
    refused int := 0;
    text text;
BEGIN
    FOR i IN 1 .. 4000 LOOP
        text := (SELECT string_agg(pg_temp.pick(pieces), '') FROM generate_series(0, i % 9));
        BEGIN
            PERFORM CASE i % 2 WHEN 0 THEN pg_temp.strategy('ttas ' || text) ELSE pg_temp.workload(text) END;
            accepted := accepted + 1;
        EXCEPTION WHEN invalid_parameter_value OR feature_not_supported THEN
            refused := refused + 1;
        END;
    END LOOP;
    RAISE NOTICE 'some accepted: %, most refused: %', accepted > 20, refused > 2000;
END $$;
