-- A pgbench script.  Each transaction locks all 300 partitions, which is more than fit
-- into the fast path, so the clients contend for LWLock:LockManager.
SELECT count(*) FROM events;
