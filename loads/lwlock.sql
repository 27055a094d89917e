-- A shared advisory lock blocks nobody, but each call takes the LWLock of its partition of the lock table exclusively.
SELECT count(pg_advisory_lock_shared(1)), count(pg_advisory_unlock_shared(1)) FROM generate_series(1, 200);
