-- Every lock that this machine has gives mutual exclusion, whatever the workload.
SET client_min_messages = warning;

CREATE TEMP TABLE runs AS
SELECT r.*
FROM (SELECT name || options, workload
      FROM spinstress_strategies(), (VALUES
          ('', ''), ('', 'hold=200ns'), ('', 'think=200ns loops_per_us=500'), ('', 'locks=5'),
          ('', 'cachelines=3 locks=2'), ('', 'stall=200us stall_every=500'),
          ('', 'latency=all hold=50'), ('', 'reads=50'),
          ('', 'reads=90/0 hold=100/0 locks=3 stride=64 cachelines=2 fault_every=100 latency=on'),
          (' nesting_check=on', ''), (' extra=100ns', ''),
          (' nesting_check=on extra=20', 'think=20 latency=on')) v(options, workload)
      WHERE available AND name <> 'nolock'
      UNION ALL
      SELECT format('ttas width=%s test=%s park=%s spins=3 first_sleep=50us', width, test, park), ''
      FROM unnest('{slock_t,1,4}'::text[]) width, unnest('{never,waiting,always}'::text[]) test,
           unnest('{sleep,yield,never}'::text[]) park
      UNION ALL
      SELECT lock || ' delay=' || name, ''
      FROM spinstress_strategies(), unnest('{ticket,mcs}'::text[]) lock
      WHERE available AND expands_to LIKE 'ttas delay=%'
      UNION ALL
      SELECT format('%s park=%s spins=3 first_sleep=50us', lock, park), ''
      FROM unnest('{ticket,mcs}'::text[]) lock, unnest('{sleep,yield}'::text[]) park
      UNION ALL
      VALUES ('sysv semaphores=2', 'locks=7'), ('sysv', 'locks=65536'), ('futex spins=0', ''),
             ('backoff backoff=1', ''), ('sysv wait=poll', ''), ('postgres spins=2', ''),
             ('ttas count=100ns', ''), ('handoff patience=1 doze=1', 'hold=1us'),
             ('handoff', 'locks=2 pick=own stride=16')
     ) t(strategy, workload),
     spinstress_run(3, 20000, strategy, workload, '20ms') r;

SELECT count(*) > 150 AS many_runs, sum(contended) > 0 AS contended FROM runs;
SELECT strategy, workload, lost_updates FROM runs WHERE lost_updates <> 0;
SELECT strategy, workload FROM runs WHERE spins < contended OR contended > acquisitions OR acquisitions > 60000;

-- What a lock cannot observe is NULL.
SELECT DISTINCT split_part(strategy, ' ', 1) AS name, spins IS NULL AS no_spins, sleeps IS NULL AS no_sleeps
FROM runs WHERE spins IS NULL OR sleeps IS NULL OR contended IS NULL ORDER BY 1;

-- A waiter behind a stalled holder spins, and parks as it was told.
SELECT strategy, spins > 0 AS spun, sleeps > 0 AS parked, spins - sleeps BETWEEN 0 AND 2 AS at_every_attempt
FROM unnest('{postgres,ttas,"ttas park=never",sleep,yield,ticket}'::text[]) s,
     spinstress_run(2, 5, s, 'stall=100ms stall_every=1');

-- The check for lost updates catches "nolock", even on one CPU.
SELECT lost_updates > 0 AS caught, warnings[1]
FROM spinstress_run(2, 5, 'nolock', 'stall=100ms stall_every=1');
SELECT acquisitions, lost_updates FROM spinstress_run(2, 5, 'atomic', 'stall=10ms stall_every=1');
SELECT acquisitions, lost_updates FROM spinstress_run(2, 5, 'cas_add', 'stall=10ms stall_every=1 reads=0/100');

-- It catches a reader beside a writer too, although no write is lost.  With
-- equal timing the two could keep in step, and each write fall between two reads.
SELECT lost_updates > 0 AS caught
FROM spinstress_run(2, 5, 'nolock', 'stall=100ms stall_every=1 hold=0/10ms reads=0/100');

-- Readers wait for each other only where the lock has no shared mode.
SELECT s, contended > 0 AS waited
FROM unnest('{lwlock,rwlock,rw_cas,rw_add,postgres,pthread,handoff}'::text[]) s,
     spinstress_run(2, 2, s, 'reads=100 stall=50ms stall_every=1');
