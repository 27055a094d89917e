package Spinstress::Trace::Sample::Counters;

# The queries of an inquiry.  Each returns JSON, and calls the functions behind the system views, which lock less.

use strict;
use warnings;

use Spinstress::Trace::Analyze::Shares;

my $DATABASE_NAME = '(SELECT datname FROM pg_database WHERE oid = %s)';

# A prepared transaction's identifier has to be quoted byte for byte.
my $PREPARED = sprintf <<'END', sprintf $DATABASE_NAME, 'dbid';
SELECT transaction, jsonb_build_object('gid', encode(textsend(gid), 'hex'), 'user', pg_get_userbyid(ownerid),
       'database', %s, 'seconds', date_part('epoch', now() - prepared)) AS prepared
FROM pg_prepared_xact()
END

# The counters that bear on a wait event.  They are read when it shows, and again at the end.  Each has a name,
# a pattern for the events, a query, whose rows have a "key" and some figures, and perhaps the first version that has it.
our @COUNTERS = (
	[ caches => qr/^LWLock:(?:Xact|Subtrans|MultiXact\w+|CommitTs|Notify|Serial)(?:SLRU|Buffer)\z/, <<'END' ],
SELECT name AS key, blks_hit AS hits, blks_read AS reads FROM pg_stat_get_slru()
END
	[ traffic => qr/ProcArray|BufferMapping|WAL(?:Write|Insert|BufMapping)\z/i, <<'END' ],
SELECT '' AS key, sum(pg_stat_get_db_sessions(oid)) AS connections, sum(pg_stat_get_db_numbackends(oid)) AS backends,
       sum(pg_stat_get_db_blocks_hit(oid)) AS hits,
       sum(pg_stat_get_db_blocks_fetched(oid) - pg_stat_get_db_blocks_hit(oid)) AS reads,
       pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS xids,
       CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() - '0/0' END AS wal
FROM pg_database
END
	[ wal => qr/^LWLock:WAL(?:Write|Insert|BufMapping)\z/, <<'END' ],
SELECT '' AS key, wal_records AS records, wal_fpi AS images, wal_bytes AS bytes, wal_buffers_full AS full
FROM pg_stat_get_wal()
END
	[ tables => qr/^LWLock:WAL(?:Write|Insert|BufMapping)\z/, <<'END' ],
SELECT indrelid::regclass::text AS key, count(*) AS indexes,
       pg_stat_get_tuples_inserted(indrelid) + pg_stat_get_tuples_updated(indrelid)
       - pg_stat_get_tuples_hot_updated(indrelid) AS rows
FROM pg_index GROUP BY indrelid HAVING count(*) >= 5 ORDER BY rows DESC LIMIT 1000
END
	[ sequences => $Spinstress::Trace::Analyze::Shares::PAGE, <<'END' ],
SELECT seqrelid::regclass::text AS key, pg_stat_get_blocks_fetched(seqrelid) AS calls
FROM pg_sequence WHERE seqcache = 1 ORDER BY calls DESC LIMIT 1000
END
	[ fast_path => qr/^LWLock:LockManager\z/, <<'END' ],
SELECT pid AS key, count(*) AS locks, count(*) FILTER (WHERE NOT fastpath) AS beyond
FROM pg_lock_status()
WHERE locktype = 'relation' AND database <> 0 AND mode ~ '^(AccessShare|Row)' AND pid <> pg_backend_pid()
GROUP BY pid ORDER BY beyond DESC LIMIT 1
END
	[ horizon => qr/^LWLock:(?:Subtrans|MultiXact)/, <<"END" ],
SELECT pid::text AS key, backend_xid::text AS xid, backend_xmin::text AS xmin, age(backend_xid) AS xid_age,
       age(backend_xmin) AS xmin_age,
       jsonb_build_object('pid', pid, 'state', state, 'type', backend_type, 'application', application_name,
           'user', pg_get_userbyid(usesysid), 'database', @{[ sprintf $DATABASE_NAME, 'datid' ]},
           'query', encode(substr(textsend(query), 1, 1024), 'hex'), 'time', date_part('epoch', now()),
           'changed', date_part('epoch', state_change), 'began', date_part('epoch', xact_start)) AS session,
       NULL::jsonb AS prepared, NULL AS slot
FROM pg_stat_get_activity(NULL)
WHERE (backend_xid IS NOT NULL OR backend_xmin IS NOT NULL AND query !~* '^\\s*(auto)?vacuum') AND pid <> pg_backend_pid()
UNION ALL
SELECT 'prepared ' || transaction, transaction::text, NULL, age(transaction), NULL, NULL, prepared, NULL
FROM ($PREPARED) p
UNION ALL
SELECT 'slot ' || slot_name, NULL, xmin::text, NULL, age(xmin), NULL, NULL, slot_name::text
FROM pg_get_replication_slots() WHERE xmin IS NOT NULL
END
	[ overflowed => qr/^LWLock:Subtrans/, <<'END', 160_000 ],
SELECT pg_stat_get_backend_pid(id) AS key FROM pg_stat_get_backend_idset() id, pg_stat_get_backend_subxact(id)
WHERE subxact_overflowed
END

	# Older versions show only the subtransactions that are still open, by the locks on their IDs.
	[ overflowed => qr/^LWLock:Subtrans/, <<'END' ],
SELECT pid AS key FROM pg_lock_status() WHERE locktype = 'transactionid' AND pid IS NOT NULL GROUP BY pid HAVING count(*) > 65
END
	[ statements => qr/^LWLock:pg_stat_statements\z/, <<'END' ]);
SELECT '' AS key, dealloc AS evictions FROM %s()
END

my $READING =
  q{SELECT json_build_object('time', date_part('epoch', clock_timestamp()), 'rows', coalesce(json_agg(q), '[]'))
FROM (%s) q};

# Write the query that reads a counter.  That of pg_stat_statements is in a schema of the user's choice, if anywhere.
sub reading
{
	my ($name, $rows) = @_;
	my $sql = sprintf $READING, $rows;

	return $sql if $name ne 'statements';
	return "SELECT format(\$\$$sql\$\$, oid::regproc) FROM pg_proc WHERE proname = 'pg_stat_statements_info' "
	  . q{AND probin LIKE '%pg_stat_statements' LIMIT 1 \gexec};
}

# What the heads of queues hold that others wait for.  Two modes conflict by their places in the order of strength,
# as in lock.c.  Who waits for a transaction's end has first locked the row that it wants, if there is one.
my $HELD = <<"END";
WITH locks AS MATERIALIZED (
    SELECT *, (locktype, database, relation, page, tuple, virtualxid, transactionid, classid, objid, objsubid)::text AS tag,
           array_position('{AccessShare, RowShare, RowExclusive, ShareUpdateExclusive, Share, ShareRowExclusive,
                            Exclusive, AccessExclusive}', left(mode, -4)) AS strength
    FROM pg_lock_status() WHERE NOT fastpath),
conflicts AS (
    SELECT DISTINCT ON (h.virtualtransaction, h.pid) h.*, w.pid AS waiter, w.waitstart AS since
    FROM locks h JOIN locks w USING (tag)
    WHERE h.granted AND NOT w.granted AND coalesce(h.pid, 0) = ANY ('{%s}') AND w.pid IS DISTINCT FROM h.pid
      AND h.strength + w.strength >= CASE WHEN least(h.strength, w.strength) >= 3 THEN 8 ELSE 9 END
      AND (h.strength, w.strength) <> (5, 5)
    ORDER BY h.virtualtransaction, h.pid, w.waitstart, h.strength DESC)
SELECT coalesce(json_agg(q), '[]') FROM (
    SELECT coalesce(c.pid, 0) AS pid, c.locktype AS type, c.mode, date_part('epoch', now() - since) AS seconds, waiter,
           CASE WHEN c.locktype = 'advisory' AND c.objsubid = 1 THEN (c.classid::bigint << 32 | c.objid::bigint)::text
                WHEN c.locktype = 'advisory' THEN (c.classid::int, c.objid::int)::text
                WHEN o.database NOT IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
                THEN format('object %%s of database %%I', o.objid, @{[ sprintf $DATABASE_NAME, 'o.database' ]})
                ELSE coalesce(pg_describe_object(o.classid, o.objid, 0), 'object ' || o.objid) END AS name,
           (SELECT prepared FROM ($PREPARED) p JOIN locks x ON x.transactionid = p.transaction
            WHERE c.pid IS NULL AND x.pid IS NULL AND x.virtualtransaction = c.virtualtransaction LIMIT 1)
    FROM conflicts c
    LEFT JOIN locks t ON c.locktype = 'transactionid' AND t.locktype = 'tuple' AND t.pid = c.waiter,
    LATERAL (SELECT coalesce(t.database, c.database) AS database, coalesce(c.classid, 'pg_class'::regclass) AS classid,
                    coalesce(t.relation, c.relation, c.objid) AS objid) o) q
END

# Write the query for the heads with these pids, where 0 stands for all prepared transactions.  For each that still
# blocks somebody, it returns the pid, the lock's type, mode and name, its first waiter with its seconds, and "prepared".
sub held_by
{
	my (@pids) = @_;
	return sprintf $HELD, join ',', @pids;
}

1;
