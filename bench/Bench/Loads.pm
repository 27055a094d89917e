package Bench::Loads;

# Loads that are unlike each other, on which "builds" is compared with plain pgbench.

use strict;
use warnings;

# Each has its clients, the settings of build B, and a built-in load or a script.  It may also have settings that both
# builds share, SQL to run first, and a scale other than 1.
our @LOADS = (
	reading => { clients => 2, b => ['plan_cache_mode=force_custom_plan'], builtin => 'select-only', scale => 10 },
	writing => { clients => 2, b => ['wal_compression=on'], builtin => 'tpcb-like', scale => 10 },
	contended => {
		clients => 8,
		b => ['synchronous_commit=off'],
		script => "UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;\n"
	},
	sleeping => { clients => 8, b => ['geqo=off'], script => <<'END' },
SELECT current_setting('geqo')::bool::int AS listens \gset
\if :listens
LISTEN a;
\endif
NOTIFY a;
\sleep 10 ms
END
	failing => { clients => 4, b => ['default_transaction_isolation=serializable'], script => <<'END' },
\set r random(1, 10)
BEGIN;
UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;
\if :r = 1
ROLLBACK;
\else
COMMIT;
\endif
END
	'rarely slow' => { clients => 2, b => ['geqo=off'], script => <<'END' },
SELECT CASE WHEN current_setting('geqo')::bool THEN (SELECT count(*) FROM generate_series(1, 3000))
            WHEN random() < 0.005 THEN length(pg_sleep(0.1)::text) END;
END
	'random keys' => { clients => 2, b => ['wal_compression=pglz'], init => <<'INIT', script => <<'END' },
CREATE TABLE keys (id uuid PRIMARY KEY);
INSERT INTO keys SELECT gen_random_uuid() FROM generate_series(1, 500000);
INIT
INSERT INTO keys VALUES (gen_random_uuid());
END
	queue =>
	  { clients => 2, b => ['autovacuum=on'], both => ['autovacuum_naptime=2s'], init => <<'INIT', script => <<'END' },
CREATE TABLE queue (id bigserial PRIMARY KEY, payload text);
INSERT INTO queue (payload) SELECT 'job' FROM generate_series(1, 1000);
INIT
INSERT INTO queue (payload) SELECT 'job' FROM generate_series(1, 10);
DELETE FROM queue WHERE id IN (SELECT id FROM queue ORDER BY id LIMIT 10 FOR UPDATE SKIP LOCKED);
END
	'outgrows buffers' => { clients => 2, b => ['shared_buffers=16MB'], init => <<'INIT', script => <<'END' },
CREATE TABLE events (id bigserial PRIMARY KEY, key bigint, note text);
CREATE INDEX ON events (key);
INIT
INSERT INTO events (key, note) SELECT (random() * 1e15)::bigint, 'event' FROM generate_series(1, 5);
END
	checkpoints => {
		clients => 2,
		b => ['full_page_writes=off'],
		both => ['max_wal_size=128MB'],
		builtin => 'simple-update',
		scale => 10
	},
	planning => { clients => 2, b => ['plan_cache_mode=force_generic_plan'], init => <<'INIT', script => <<'END' },
CREATE TABLE parts (id int PRIMARY KEY, bid int) PARTITION BY HASH (id);
SELECT format('CREATE TABLE parts_%s PARTITION OF parts FOR VALUES WITH (MODULUS 200, REMAINDER %s)', i, i)
FROM generate_series(0, 199) i \gexec
INSERT INTO parts SELECT i, 1 FROM generate_series(1, 100000) i;
ANALYZE parts;
INIT
\set id random(1, 100000)
SELECT p.bid, abalance, bbalance FROM parts p JOIN pgbench_accounts ON aid = id JOIN pgbench_branches b ON b.bid = p.bid
WHERE id = :id;
END
	'open snapshot' => { clients => 3, b => ['geqo=off'], script => <<'END' },
\if :client_id = 0
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT current_setting('geqo')::bool::int AS commits_first \gset
\if :commits_first
COMMIT;
\sleep 30 s
\else
\sleep 30 s
COMMIT;
\endif
\else
\set tid random(1, 10)
UPDATE pgbench_tellers SET tbalance = tbalance + 1 WHERE tid = :tid;
\endif
END
	'temporary tables' => { clients => 2, b => ['wal_level=logical'], script => <<'END' },
BEGIN;
CREATE TEMPORARY TABLE scratch (id int, note text) ON COMMIT DROP;
INSERT INTO scratch SELECT i, 'note' FROM generate_series(1, 20) i;
COMMIT;
END
	sorting => { clients => 4, b => ['work_mem=64kB'], script => <<'END' },
\set aid random(1, 90000)
SELECT count(*) FROM (SELECT * FROM pgbench_accounts WHERE aid BETWEEN :aid AND :aid + 5000 ORDER BY aid % 97 OFFSET 0) s;
END
	'full text' => { clients => 2, b => ['gin_pending_list_limit=64kB'], init => <<'INIT', script => <<'END' });
CREATE TABLE documents (id int PRIMARY KEY, words int[]);
INSERT INTO documents SELECT i, ARRAY[i % 1000, i % 997, i % 991] FROM generate_series(1, 100000) i;
CREATE INDEX ON documents USING gin (words);
ANALYZE documents;
INIT
\set id random(1, 100000)
\set word random(1, 1000)
UPDATE documents SET words = ARRAY[:word::int, :id::int % 997, :id::int % 991] WHERE id = :id;
SELECT count(*) FROM documents WHERE words @> ARRAY[:word::int, 7];
END

1;
