# "lockstat" on rows, heavyweight locks and pages.

use strict;
use warnings;

use JSON::PP qw(decode_json);
use List::Util qw(max);
use Test::More;

use Spinstress::System qw(write_file);
use TestCommand qw(start finish clusters saved flowed $SCRATCH);

write_file("$SCRATCH/init.sql", <<'END');
CREATE TABLE template (id int PRIMARY KEY, n int);
INSERT INTO template SELECT generate_series(0, 299), 0;
SELECT format('CREATE TABLE %I (LIKE template INCLUDING ALL); INSERT INTO %1$I TABLE template', name)
FROM unnest('{"größe 1",four,own,shared,skipped,undone,recycled}'::text[]) name \gexec
CREATE TABLE events (series int[] DEFAULT array_fill(7, '{400}'), at timestamptz DEFAULT clock_timestamp());
CREATE INDEX events_at ON events (series, at);
END

# Start lockstat on a script, and return code that waits for its JSON and its locks.  A row's lock is found by its table.
sub counting
{
	my ($name, $script, @arguments) = @_;

	write_file("$SCRATCH/$name.sql", $script);
	my $child = start(
		[
			qw(lockstat --json --init init.sql --scale 1 --time-limit 6s -o), $name, '--script', "$name.sql",
			@arguments
		]);

	return sub {
		my $result = finish($child);
		my $json = $result->{status} == 0 ? decode_json($result->{stdout}) : die $result->{stderr};

		return ($json,
			{ map { (($_->{name} eq 'transactionid' ? $_->{object} : $_->{name}) => $_) } @{ $json->{locks} } });
	};
}

my $hot_row = counting(hot => <<'END');
BEGIN;
SELECT FROM "größe 1" WHERE id = 1 FOR UPDATE;
UPDATE "größe 1" SET n = n + 1 WHERE id = 1;
UPDATE "größe 1" SET n = n + 1 WHERE id = 1;
SAVEPOINT s;
UPDATE undone SET n = 1 WHERE id = 1;
ROLLBACK TO s;
SELECT pg_advisory_lock(-5), pg_advisory_lock(-5), pg_advisory_unlock(-5);
SELECT pg_sleep(0.005);
SELECT pg_advisory_unlock(-5);
SELECT pg_sleep(0.02);
END;
END

my $no_limit = counting(none => <<'END');
BEGIN;
LOCK shared IN SHARE MODE;
SELECT FROM shared WHERE id = 1 FOR SHARE;
SELECT pg_advisory_xact_lock_shared(1), pg_advisory_xact_lock(100 + :client_id);
UPDATE own SET n = n + 1 WHERE id = :client_id;
SELECT FROM skipped WHERE id = 1 FOR UPDATE SKIP LOCKED;
INSERT INTO recycled VALUES (1000 + :client_id);
END;
DELETE FROM recycled WHERE id = 1000 + :client_id;
\sleep 20 ms
END

{
	my ($json, $lock) = $hot_row->();
	my ($row, $bottleneck) = ($lock->{"\"gr\x{f6}\x{df}e 1\""}, $json->{bottleneck});

	is("@$row{qw(type exclusive shared)}", 'Lock 1 0', 'a row is counted once in a transaction');
	cmp_ok($row->{hold_ns}, '>', 25e6, 'and is held until that ends');
	cmp_ok($row->{busiest_share}, '>', 0.9, 'it stays one row as it is updated');
	ok(!$row->{moving}, 'and so is no hot spot that moves');
	cmp_ok($lock->{undone}{hold_ns}, '<', $row->{hold_ns} - 25e6, 'a rollback to a savepoint frees a row');
	is("@{ $lock->{advisory} }{qw(exclusive object)}", '1 key -5', 'an advisory lock has its key');
	cmp_ok($lock->{advisory}{hold_ns}, '>', 5e6, 'and is held until its last release');
	cmp_ok($lock->{advisory}{hold_ns}, '<', $row->{hold_ns} - 20e6, 'but no longer');
	is("@$bottleneck{qw(type name object)}", "Lock transactionid $row->{object}", 'that row is the bottleneck');
	cmp_ok($bottleneck->{tps}, '<', 1.25 / 0.025, 'at no more than its hold allows');
	cmp_ok(
		$bottleneck->{tps_high},
		'>=',
		max(map { $_->{tps} } @{ $json->{scaling}{runs} }),
		'and no less than was seen');
	like(
		flowed(saved('hot/lockstat.txt')),
		qr/^The first bottleneck is the lock on one row of "größe 1"\./,
		'the headline');
}

{
	my (undef, $lock) = $no_limit->();

	is_deeply([ map { $lock->{$_}{exclusive} } qw(own recycled advisory) ], [ 1, 1, 1 ], 'locks are counted');
	is($lock->{shared}{shared}, 1, 'also in a shared mode');
	is($lock->{$_}{ceiling}, undef, "but nobody waits for $_") for qw(own recycled shared skipped advisory relation);
}

# Each client holds one of the four rows for much longer than the others.
my $spread = counting(spread => <<'END', qw(--time-limit 8s));
\set id random(1, 4)
BEGIN;
UPDATE four SET n = n + 1 WHERE id = :id;
SELECT pg_sleep(0.01) WHERE :id = 1 + :client_id % 4;
END;
END

my $own_keys = counting(keys => <<'END', qw(--time-limit 8s));
SELECT count(pg_advisory_lock(:client_id)), count(pg_advisory_unlock(:client_id)) FROM generate_series(1, 200);
END

# The keys are slow to compare, so that the last page's holds outweigh any stall of a busy machine.  The sleep makes the
# clients take turns there too.
my $appending = counting(appending => <<'END');
INSERT INTO events SELECT FROM generate_series(1, 10);
\sleep 2 ms
END

my $for_two = counting(two => <<'END', qw(--time-limit 4s));
UPDATE four SET n = 1 / (:client_id < 2)::int WHERE id = 1;
\sleep 2 ms
END

{
	my $four = ($spread->())[1]{four};
	my $manager = ($own_keys->())[1]{LockManager};

	ok($four->{busiest_share} > 0.24 && $four->{busiest_share} < 0.5, 'four rows share the load') or diag explain $four;
	ok($manager->{busiest_share} < 0.25, 'keys that meet on a partition by chance are not shared')
	  or diag explain $manager;
}

{
	my (undef, $lock) = $appending->();

	like(
		$lock->{BufferContent}{object},
		qr/^the last page of events_at \(page \d+ when last seen\)\z/,
		q{an index's last page is found});
}

{
	my ($json, $lock) = $for_two->();

	is($json->{bottleneck}, undef, 'a script for two clients gets no conclusion');
	like($json->{scaling}{cut_short}, qr/with 4 clients failed \(division by zero\)/, 'but the reason');
	ok($lock->{four}{ceiling}, 'and its counts');
}

# The script fails if it finds a snapshot of ours, which would keep its dead rows from being pruned.
my $alone = counting(alone => <<'END', qw(--time-limit 4s));
SELECT 1 / (count(*) = 0)::int FROM pg_stat_activity
WHERE datname = current_database() AND state = 'active' AND application_name <> 'pgbench'
    AND query ~ 'spinstress_(profile|spinlock_holds)' AND query !~ 'CREATE FUNCTION';
\sleep 1 ms
END

# This one fails if a client has been ended in the middle of it.
my $tidy = counting(tidy => <<'END', qw(--time-limit 4s));
INSERT INTO recycled VALUES (1000 + :client_id);
\sleep 5 ms
DELETE FROM recycled WHERE id = 1000 + :client_id;
END

is(($tidy->())[0]{scaling}{cut_short}, undef, 'clients finish their script before the next run begins');

{
	my ($json) = $alone->();

	is($json->{scaling}{cut_short}, undef, q{no long query of ours runs in the load's database});
	is_deeply([ grep { $_->{reason} =~ /spinstress/ } @{ $json->{uncounted} } ], [], 'nor is our own library blamed');
}

is(clusters(), '', 'no cluster is left');

done_testing();
