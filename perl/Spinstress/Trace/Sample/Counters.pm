package Spinstress::Trace::Sample::Counters;

# The queries that a trace has once it has seen waits.  They call the functions behind the system views, which lock less.
#
# A managed service may refuse any one function, so each query has as few as possible, and its failure loses no other.

use strict;
use warnings;

use List::Util qw(first uniq);

use Spinstress::Trace::WaitEvents;

my $DATABASE_NAME = '(SELECT datname FROM pg_database WHERE oid = %s)';

# The settings that a remedy raises, and the one after which replay cancels those who are in its way.
my @SETTINGS = (
	'max_standby_streaming_delay',
	uniq map { @{ $_->{raise} // [] } } map { @{ $_->{remedies} // [] } } @Spinstress::Trace::WaitEvents::ROWS);

# The function of pg_stat_statements is in a schema of the user's choice, if anywhere.
my %STATEMENTS = (
	rows => q{SELECT '' AS key, dealloc AS evictions FROM %s()},
	function => q{FROM pg_proc WHERE proname = 'pg_stat_statements_info' AND probin LIKE '%pg_stat_statements' LIMIT 1}
);

# Each counter has a query for its "rows", which have a "key" and some figures.  It may have these too:
#   since             the first version that has it.  The first counter of a name that the server has is taken;
#   per_database      it is read in the waiters' database;
#   reads_lock_table  it must wait while the lock table is jammed;
#   once              one reading is enough.
my @COUNTERS = (
	{ name => 'settings', once => 1, rows => <<"END" },
SELECT name AS key, current_setting(name, true) AS value FROM unnest('{@{[ join ',', @SETTINGS ]}}'::text[]) name
END
	{ name => 'caches', rows => 'SELECT name AS key, blks_hit AS hits, blks_read AS reads FROM pg_stat_get_slru()' },
	{ name => 'databases', rows => <<'END' },
SELECT '' AS key, sum(pg_stat_get_db_sessions(oid)) AS connections, sum(pg_stat_get_db_numbackends(oid)) AS backends,
       sum(pg_stat_get_db_blocks_hit(oid)) AS hits,
       sum(pg_stat_get_db_blocks_fetched(oid) - pg_stat_get_db_blocks_hit(oid)) AS reads
FROM pg_database
END
	{
		name => 'transactions',
		rows => q{SELECT '' AS key, pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS xids}
	},
	{
		name => 'wal_position',
		rows => q{SELECT '' AS key, pg_current_wal_insert_lsn() - '0/0' AS bytes WHERE NOT pg_is_in_recovery()}
	},
	{ name => 'wal', rows => <<'END' },
SELECT '' AS key, wal_records AS records, wal_fpi AS images, wal_bytes AS bytes, wal_buffers_full AS full
FROM pg_stat_get_wal()
END
	{ name => 'tables', per_database => 1, rows => <<'END' },
SELECT indrelid::regclass::text AS key, count(*) AS indexes,
       pg_stat_get_tuples_inserted(indrelid) + pg_stat_get_tuples_updated(indrelid)
       - pg_stat_get_tuples_hot_updated(indrelid) AS rows
FROM pg_index GROUP BY indrelid HAVING count(*) >= 5 ORDER BY rows DESC LIMIT 1000
END
	{ name => 'sequences', per_database => 1, rows => <<'END' },
SELECT seqrelid::regclass::text AS key, pg_stat_get_blocks_fetched(seqrelid) AS calls
FROM pg_sequence WHERE seqcache = 1 ORDER BY calls DESC LIMIT 1000
END

	# A weak lock outside the fast path did not fit only if its session has filled a group of 16 slots.  Even then it
	# may be there because its table has a strong lock, which turns the fast path off.
	{ name => 'fast_path', reads_lock_table => 1, rows => <<'END' },
WITH locks AS MATERIALIZED (
    SELECT pid, database, relation, fastpath, mode IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock') AS is_weak,
           mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock') AS is_strong
    FROM pg_lock_status() WHERE locktype = 'relation' AND database <> 0)
SELECT pid AS key, count(*) AS locks, count(*) FILTER (WHERE NOT fastpath) AS beyond
FROM locks WHERE is_weak AND (database, relation) NOT IN (SELECT database, relation FROM locks WHERE is_strong)
GROUP BY pid HAVING count(*) FILTER (WHERE fastpath) >= 16 ORDER BY beyond DESC LIMIT 1
END

	# The horizon ignores the snapshot of a VACUUM.
	{ name => 'snapshots', rows => <<"END" },
SELECT pid AS key, backend_xid::text AS xid, backend_xmin::text AS xmin, age(backend_xid) AS xid_age,
       age(backend_xmin) AS xmin_age, datid AS database_oid,
       json_build_object('pid', pid, 'state', state, 'type', backend_type, 'application', application_name,
           'user', pg_get_userbyid(usesysid), 'database', @{[ sprintf $DATABASE_NAME, 'datid' ]},
           'query', encode(substr(textsend(CASE WHEN backend_type IS NOT NULL THEN query END), 1, 1024), 'hex'),
           'time', date_part('epoch', now()), 'changed', date_part('epoch', state_change),
           'began', date_part('epoch', xact_start)) AS session
FROM pg_stat_get_activity(NULL)
WHERE (backend_xid IS NOT NULL OR backend_xmin IS NOT NULL AND query !~* '^\\s*(auto)?vacuum') AND pid <> pg_backend_pid()
END
	{ name => 'prepared', rows => <<"END" },
SELECT transaction::text AS key, transaction::text AS xid, age(transaction) AS xid_age, encode(textsend(gid), 'hex') AS gid,
       pg_get_userbyid(ownerid) AS user, @{[ sprintf $DATABASE_NAME, 'dbid' ]} AS database,
       date_part('epoch', prepared) AS prepared
FROM pg_prepared_xact()
END
	{ name => 'slots', rows => <<'END' },
SELECT slot_name::text AS key, xmin::text, age(xmin) AS xmin_age, active,
       (SELECT application_name FROM pg_stat_get_activity(NULL) WHERE pid = active_pid) AS standby
FROM pg_get_replication_slots() WHERE xmin IS NOT NULL
END
	{ name => 'standbys', rows => <<'END' },
SELECT '' AS key, current_setting('synchronous_standby_names') AS names,
       (SELECT coalesce(json_agg(json_build_object('name', a.application_name, 'state', s.state)), '[]')
        FROM pg_stat_get_wal_senders() s JOIN pg_stat_get_activity(NULL) a USING (pid)) AS senders
END
	{ name => 'overflowed', since => 160_000, rows => <<'END' },
SELECT pg_stat_get_backend_pid(id) AS key FROM pg_stat_get_backend_idset() id, pg_stat_get_backend_subxact(id)
WHERE subxact_overflowed
END

	# Older versions show only the subtransactions that are still open, by the locks on their IDs.
	{ name => 'overflowed', reads_lock_table => 1, rows => <<'END' },
SELECT pid AS key FROM pg_lock_status() WHERE locktype = 'transactionid' AND pid IS NOT NULL GROUP BY pid HAVING count(*) > 65
END

	# pg_stat_statements is often installed only in the database from which a server is monitored.
	{ name => 'statements', per_database => 1, %STATEMENTS },
	{ name => 'statements_here', %STATEMENTS });

my $READING = <<'END';
SELECT json_build_object('time', date_part('epoch', clock_timestamp()), 'rows', coalesce(json_agg(q), '[]')) FROM (%s) q
END

# Return a counter by its name, for a server of this version.
sub counter
{
	my ($name, $version) = @_;
	return first { $_->{name} eq $name && $version >= ($_->{since} // 0) } @COUNTERS;
}

# Write the query that reads a counter.  Its result is JSON, with the server's "time" and the "rows".
sub reading
{
	my ($counter) = @_;
	my $sql = sprintf $READING, $counter->{rows};

	return $counter->{function} ? "SELECT format(\$\$$sql\$\$, oid::regproc) $counter->{function} \\gexec" : $sql;
}

# Write the query for the name of an object, given the OIDs of its catalog and itself.  That does not lock the object.
sub name_of
{
	my ($catalog, $oid) = @_;
	return sprintf 'SELECT json_build_array(pg_describe_object(%d, %d, 0))', $catalog, $oid;
}

# These queries read catalogs, and must not join a queue for one.
my $TRANSACTION = <<'END';
BEGIN READ ONLY \; SET LOCAL search_path = pg_catalog \; SET LOCAL jit = off \;
SET LOCAL lock_timeout = '100ms' \; SET LOCAL statement_timeout = '%ds';
%s
;
ROLLBACK
END

our $TIMEOUT = 2;

# Wrap a query in a transaction of its own, which ends after $TIMEOUT seconds at most.
sub transaction
{
	my ($sql) = @_;
	return sprintf $TRANSACTION, $TIMEOUT, $sql;
}

1;
