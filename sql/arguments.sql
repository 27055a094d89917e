-- Bad input gets a SQLSTATE and a hint, before anything starts.
\pset format unaligned
\pset tuples_only on

-- Hints that list what this machine has are only checked to be there.
CREATE FUNCTION pg_temp.refusal(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE 'SELECT spinstress_' || call;
    RETURN call || ' was accepted';
EXCEPTION WHEN others THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN format(E'%s\n  %s %s\n  %s', left(call, 70), SQLSTATE, SQLERRM,
                  CASE WHEN hint ~ '^(Available|Allowed|Use fewer workers)' THEN '(a hint)' ELSE hint END);
END $$;

-- This run is still the last one at the end of the file.
SELECT acquisitions FROM spinstress_run(1, 42);

SELECT pg_temp.refusal('run(' || arguments || ')') FROM (VALUES
    ('NULL, 1'), ('0, 1'), ('-1, 1'), ('1025, 1'),
    ('1'), ('1, 0'), ('1, -5'), ('1, 1000000000001'),
    ('1, 1, NULL'), ($$1, 1, 'ttas', NULL$$),
    ($$1, duration => '0'$$), ($$1, duration => '-1s'$$), ($$1, duration => '61 min'$$),
    ($$1, duration => '1 month'$$), ($$1, duration => '178000000 years'$$),
    ($$1, 1, 'ttas' || repeat(' ', 1021)$$), ($$1, 1, 'ttas', repeat(' ', 1025)$$)) t(arguments);

SELECT pg_temp.refusal(format('run(1, 1, %L)', strategy)) FROM (VALUES
    (''), ('spin'), ('count=2'), ('ttas=1'), ('ttas colour=red'), ('ttas count'), ('ttas count='),
    ('ttas count=0'), ('ttas count=-1'), ('ttas count=1.5'), ('ttas count=2x'),
    ('ttas count=99999999999999999999999'), ('ttas count=2 count=2'), ('ttas count==2'),
    ('ttas test=sometimes'), ('ttas width=2'), ('ttas spins=0'), ('ttas first_sleep=10'),
    ('ttas count=0ns'), ('ttas count=2ms'), ('ttas stall=1ms'), ('postgres spins=0'), ('sysv wait=no'),
    ('lwlock stride=16'), ('lwlock only=a-b'), ('lwlock only=' || repeat('a', 64)), ('lwlock park=yield'),
    ('ttas count=1|2'), ('postgres delay=none'), ('ticket count=5'),
    ('sysv semaphores=0'), ('ttas extra=11ms'), ('ttäs')) t(strategy);

SELECT pg_temp.refusal(format('run(1, 1, workload => %L)', workload)) FROM (VALUES
    ('hold=10.001ms'), ('think=2s'), ('hold=-1'), ('hold=1e3'), ('hold=0x10'), ('hold=nan'),
    ('hold=5 minutes'), ('hold=0.1ns'), ('hold=1,5us'), ('locks=0'), ('locks=65537'),
    ('cachelines=65'), ('stall=1ms'), ('stall_every=5'), ('stall=101ms stall_every=1'),
    ('latency=yes'), ('cpus=3-1'), ('cpus=1024'), ('cpus=0-1023,0'), ('cpus=1023'),
    ('count=2'), ('reads=101'), ('reads=0.00001'), ('reads=5/'), ('hold=1us//2us'), ('locks=1/2'),
    ('hold=' || repeat('1/', 256) || '1'), ('hold=' || repeat('1/2/', 127) || '1 think=1/2'), ('pick=mine'), ('stride=8'),
    ('stride=20'), ('stride=4104'), ('fault_every=0'), ('cpus=sockets')) t(workload);

SELECT pg_temp.refusal(call) FROM (VALUES
    ($$trials('{}')$$), ($$trials('{1,NULL}')$$), ($$trials('{1,0}')$$), ($$trials('{1,1}')$$),
    ($$trials('{1}', '{}')$$), ($$trials('{1}', '{postgres,spin}')$$),
    ($$trials('{1}', workload => 'hold')$$), ($$trials('{1}', duration => NULL)$$),
    ($$trials('{1}', rounds => 0)$$), ($$plan('{1,2,3}', '{tas,tas,tas,tas}', rounds => 100000)$$),
    ($$sweep('{1}', margin => -1)$$), ($$sweep('{1}', alpha => 1)$$),
    ($$compare('tas', NULL, '{1}')$$), ($$compare('tas', 'ttas', '{1}', alpha => NULL)$$),
    ($$compare('tas', 'tas count=1|2', '{1}')$$), ($$grid(NULL)$$), ($$grid('ttas count=1|')$$),
    ($$grid('ttas count=1|2|3|4|5|6|7|8|9|10|11 spins=1|2|3|4|5|6|7|8|9|10 backoff=1|2|3|4|5|6|7|8|9|10')$$),
    ($$settle('{1}', time_limit => NULL)$$), ($$settle('{1}', time_limit => '0')$$),
    ($$settle('{1}', margin => -1)$$), ($$settle('{1}', alpha => 0)$$),
    ($$tune('{1}', '{postgres}')$$), ($$tune('{1}', workloads => '{hold=1us,hold=1000}')$$),
    ($$profile(NULL)$$), ($$profile('0')$$)) t(call);

-- Every CPU lacks some delay, and it is refused as a name and as an option.
SELECT DISTINCT substring(pg_temp.refusal(format('run(1, 1, %L)', spelling)) FROM '\n  (\w+)')
FROM spinstress_strategies(), unnest(ARRAY[name, 'ticket delay=' || name]) spelling
WHERE NOT available AND expands_to LIKE '%delay=%';

SELECT acquisitions FROM spinstress_last_workers();
