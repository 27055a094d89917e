-- Each call takes the spinlock of the WAL insert position, and does little else.
SELECT max(greatest(
    pg_current_wal_insert_lsn(), pg_current_wal_insert_lsn(), pg_current_wal_insert_lsn(), pg_current_wal_insert_lsn(),
    pg_current_wal_insert_lsn(), pg_current_wal_insert_lsn(), pg_current_wal_insert_lsn(), pg_current_wal_insert_lsn(),
    pg_current_wal_insert_lsn(), pg_current_wal_insert_lsn()))
FROM generate_series(1, 1000);
