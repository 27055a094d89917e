# Each kind of root blocker that gets a statement: the statement is run, the waits end, and the data is as the text has said.

use strict;
use warnings;

use Test::More;

use Spinstress::System qw(spawn reap);
use TestServer qw(wait_until);
use TestTrace qw(session running blocked end trace roots frees);

my $server = TestServer->new(max_prepared_transactions => 5);

$server->query(<<'END');
CREATE ROLE monitor LOGIN IN ROLE pg_monitor;
CREATE TABLE t (id int PRIMARY KEY, v int);
INSERT INTO t SELECT g, 0 FROM generate_series(1, 100000) g;
END

sub value
{
	my ($id) = @_;
	return $server->query("SELECT v FROM t WHERE id = $id");
}

sub has_column
{
	my ($name) = @_;
	return $server->query("SELECT count(*) FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = '$name'");
}

sub is_connected
{
	my ($session) = @_;
	return $session->submit('SELECT')->answer->{sqlstate} =~ /^(?:00000|25P02)\z/ ? 1 : 0;
}

{
	my $holder = session($server, 'app', 'BEGIN; UPDATE t SET v = 100 WHERE id = 1');
	my @waiters = blocked($server, 3, 'UPDATE t SET v = v + 1 WHERE id = 1');
	my $trace = trace($server);

	like(
		$trace->{flowed},
		qr/rolls back\. That loses the changes that process $holder->{pid} has not committed/,
		'an idle transaction has changed a row');
	frees($server, $trace, \@waiters, 'ending it frees the waiters');
	is_deeply([ value(1), is_connected($holder) ], [ 3, 0 ], 'and its change is gone');
}

{
	my $holder = session($server, 'app', 'BEGIN; UPDATE t SET v = 100 WHERE id = 2');
	my @waiters = blocked($server, 1, 'UPDATE t SET v = v + 1 WHERE id = 2');
	my $trace = trace($server);

	$holder->query('COMMIT; BEGIN; UPDATE t SET v = 7 WHERE id = 3');
	is($server->query($trace->{next}), '', 'once the session is in another transaction, the statement returns no row');
	$holder->query('COMMIT');
	is(value(3), 7, 'and does nothing');
}

{
	my $holder =
	  running($server, session($server, 'batch'), 'UPDATE t SET v = 100 WHERE id = 4 RETURNING pg_sleep(3600)');
	my @waiters = blocked($server, 2, 'UPDATE t SET v = v + 1 WHERE id = 4');
	my $trace = trace($server);

	is_deeply(
		[ map { $_->{statement} =~ /^SELECT (\w+\(\d+\))/ } @{ $trace->{culprits}[0]{steps} } ],
		[ map { "pg_${_}_backend($holder->{pid})" } qw(cancel terminate) ],
		'a running statement is cancelled before it is ended');
	frees($server, $trace, \@waiters, 'which frees the waiters');
	is_deeply(
		[ $holder->answer->{sqlstate}, value(4), is_connected($holder) ],
		[ '57014', 2, 1 ],
		'its change is gone, and its session stays');

	$holder->query('BEGIN; UPDATE t SET v = 100 WHERE id = 5; SAVEPOINT s');
	running($server, $holder, 'SELECT pg_sleep(3600)');
	@waiters = blocked($server, 1, 'UPDATE t SET v = v + 1 WHERE id = 5');
	$trace = trace($server);
	like(
		$trace->{flowed},
		qr/comes after a savepoint, the locks from before that stay/,
		'the text says when a cancel is not enough');
	$server->query($trace->{culprits}[0]{steps}[1]{statement});
	is_deeply([ $waiters[0]->answer->{sqlstate}, value(5) ], [ '00000', 1 ], 'and then the other step is');
}

{
	my $holder = session($server, 'batch',
		'BEGIN; UPDATE t SET v = 100 WHERE id = 12; SAVEPOINT s; UPDATE t SET v = 100 WHERE id = 13');

	running($server, $holder, 'SELECT pg_sleep(3600)');

	my @waiters = blocked($server, 1, 'UPDATE t SET v = v + 1 WHERE id = 12');

	frees($server, trace($server), \@waiters, 'where the savepoint can be seen, no cancel is offered');
}

{
	my $holder = session($server, 'app', 'BEGIN; SELECT count(*) FROM t');
	my @waiters = blocked($server, 1, 'ALTER TABLE t ADD e int');
	my $statement = trace($server)->{next};

	end(@waiters);
	is_deeply(
		[ $statement =~ /terminate/, $server->query($statement) ],
		[ 1, '' ],
		'a session that no longer blocks anybody is spared');
	$holder->query('UPDATE t SET v = 1 WHERE id = 14');
	@waiters = blocked($server, 1, 'ALTER TABLE t ADD e int');
	is($server->query($statement), '', 'and so is one that has written since it was said to have no changes');
	end(@waiters, $holder);
}

for my $case (
	[ 'SELECT FROM t WHERE id = 15 FOR SHARE', 'DELETE FROM t WHERE id = 15' ],
	[ 'INSERT INTO t VALUES (-pg_backend_pid())', 'CREATE INDEX CONCURRENTLY j ON t (v)' ])
{
	my @holders = map { session($server, 'app', "BEGIN; $case->[0]") } 1, 2;
	my @waiters = blocked($server, 1, $case->[1]);
	my $trace = trace($server);

	is_deeply(
		[ $trace->{next}, sort $trace->{culprits}[0]{pid}, $trace->{headline} =~ /wait for process (\d+) next/ ],
		[ undef, sort map { $_->{pid} } @holders ],
		"$case->[1] waits for one session after another, so to end one is not known to help");
	end(@holders);
	$waiters[0]->output;
}

{
	my $holder = session($server, 'batch', 'BEGIN; UPDATE t SET v = 100 WHERE id = 6')->submit('SELECT \watch 0.1');
	my @waiters = blocked($server, 1, 'UPDATE t SET v = v + 1 WHERE id = 6');

	frees($server, trace($server), \@waiters, 'a transaction of many short statements, which a cancel would miss');
	is(value(6), 1, 'is rolled back');
}

{
	my $holder = session($server, 'export', 'BEGIN; UPDATE t SET v = 100 WHERE id = 7');

	$holder->submit("\\copy t FROM PROGRAM 'exec sleep 100'");
	wait_until(
		'it waits for data',
		sub {
			$server->query(
				"SELECT 1 FROM pg_stat_activity WHERE pid = $holder->{pid} AND state = 'active' AND wait_event = 'ClientRead'"
			);
		});

	my @waiters = blocked($server, 1, 'UPDATE t SET v = v + 1 WHERE id = 7');
	my $trace = trace($server);

	like(
		$trace->{culprits}[0]{remedy},
		qr/waits for its client/,
		'a session that waits for its client, and ignores a cancel');
	frees($server, $trace, \@waiters, 'is ended');
	is(value(7), 1, 'and rolled back');
	kill 'TERM', split ' ', Spinstress::System::proc_file($holder->{client}, "task/$holder->{client}/children");
}

for
  my $case ([ idle => undef ], [ running => 'SELECT pg_sleep(3600)' ], [ busy => 'SELECT pg_sleep(0.05) \watch 0.05' ])
{
	my $holder = session($server, 'cron', 'UPDATE t SET v = v + 1 WHERE id = 8; SELECT pg_advisory_lock(7777777)');

	running($server, $holder, $case->[1]) if $case->[1];

	my @waiters = blocked($server, 2, 'SELECT pg_advisory_xact_lock(7777777)');
	my ($before, $trace) = (value(8), trace($server));

	unlike($trace->{text} . join(' ', map { $_ // '' } values %{ $trace->{culprits}[0] }),
		qr/7777777/, "$case->[0]: an advisory key is masked");
	frees($server, $trace, \@waiters, 'a lock for the session is released');
	is(value(8), $before, 'and what the session has committed stays');
}

{
	my $worker = session($server, 'worker', 'SELECT pg_advisory_lock(1)');
	my @waiters = blocked($server, 1, 'SELECT pg_advisory_xact_lock(1)');
	my $statement = trace($server)->{next};

	$worker->query('SELECT pg_advisory_unlock(1), pg_advisory_lock(2)');
	is_deeply(
		[ $statement =~ /terminate/, $server->query($statement), is_connected($worker) ],
		[ 1, '', 1 ],
		'a worker that has gone on to another key is spared');
}

{
	my @readers = map { session($server, 'report', 'BEGIN; SELECT count(*) FROM t') } 1, 2;
	my @waiters = blocked($server, 1, 'ALTER TABLE t ADD a int');
	my $trace = trace($server);

	is_deeply(
		[ sort map { @$_ } @{ roots($trace, 'pid') } ],
		[ sort map { $_->{pid} } @readers ],
		'two idle readers block an ALTER TABLE');
	like($trace->{flowed}, qr/No uncommitted change was seen there/, 'which have changed nothing');
	frees($server, $trace, \@waiters, 'the statement ends both, since one would not help');
	is(has_column('a'), 1, 'and the table is altered');
}

{
	my $reader = session($server, 'report', 'BEGIN; SELECT count(*) FROM t');
	my ($first, @early) =
	  (blocked($server, 1, 'ALTER TABLE t ADD b int'), blocked($server, 2, 'SELECT count(*) FROM t'));
	my ($second, @late) =
	  (blocked($server, 1, 'TRUNCATE t'), blocked($server, 2, 'UPDATE t SET v = v + 1 WHERE id = 9'));
	my $trace = trace($server);

	is_deeply(
		roots($trace, qw(pid share)),
		[ [ $reader->{pid}, 1 ] ],
		'behind an idle reader, two statements of DDL hold up others');
	frees($server, $trace, [ @early, @late ], 'cancelling both frees those');
	is_deeply(
		[ (map { $_->answer->{sqlstate} } $first, $second), has_column('b'), value(9), is_connected($reader) ],
		[ '57014', '57014', 0, 2, 1 ],
		'and ends no session');
}

{
	my $reader = session($server, 'report', 'BEGIN; SELECT count(*) FROM t');
	my $migration = session($server, 'migration', 'BEGIN; CREATE TABLE made (); SELECT pg_sleep(1.5)');

	$migration->submit('ALTER TABLE t ADD c int; COMMIT');
	$server->wait_for_events(1, 'relation');

	my @waiters = ($migration, blocked($server, 2, 'SELECT count(*) FROM t'));

	frees($server, trace($server), \@waiters,
		'a migration that has done other work is spared, where the root has changed nothing');
	is_deeply([ has_column('c'), $server->query(q{SELECT to_regclass('made')}) ], [ 1, 'made' ], 'and it commits');
}

{
	my $reader = session($server, 'report', 'CREATE TABLE u (v int); BEGIN; SELECT count(*) FROM t');
	my @waiters = (
		blocked($server, 1, 'INSERT INTO u VALUES (1) \; ALTER TABLE t ADD f int'),
		blocked($server, 1, 'SELECT count(*) FROM t'));

	frees($server, trace($server), \@waiters, 'and so is one that has written just before its DDL');
	is($server->query('TABLE u'), 1, 'whose row is there');

	$reader = session($server, 'report', 'BEGIN; SELECT count(*) FROM t');
	@waiters = (
		blocked($server, 1, 'SELECT pg_advisory_lock(7); ALTER TABLE t ADD g int; SELECT pg_advisory_unlock(7)'),
		blocked($server, 1, 'SELECT pg_advisory_xact_lock(7)'),
		blocked($server, 1, 'SELECT count(*) FROM t'));
	frees($server, trace($server), \@waiters, 'or that would keep an advisory lock which another waits for');
}

# Takes the pid of a root that must finish, and what the text must say of it.
sub is_spared
{
	my ($pid, $harm, $name) = @_;
	my ($alter, @readers) =
	  (blocked($server, 1, 'ALTER TABLE t ADD d int'), blocked($server, 2, 'SELECT count(*) FROM t'));
	my $trace = trace($server);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_deeply(roots($trace, 'pid'), [ [$pid] ], "$name blocks an ALTER TABLE, which blocks readers");
	like(
		$trace->{flowed},
		qr/^(?!.*_backend\(\Q$pid\E\)).*$harm/,
		'the text says what ending it leaves, and has no statement for that');
	frees($server, $trace, \@readers, 'cancelling the ALTER frees the readers');
	is_deeply([ $alter->answer->{sqlstate}, has_column('d') ], [ '57014', 0 ], 'and leaves the table as it was');
	return;
}

{
	pipe my $from, my $to or die "could not create a pipe: $!\n";
	my $dump = spawn(
		[ $server->{cluster}{installation}->program('pg_dump'), qw(-t t) ],
		env => $server->{cluster}->env,
		stdout => $to);

	close $to;
	is_spared(
		wait_until(
			'it copies', sub { $server->query(q{SELECT pid FROM pg_stat_activity WHERE query ~ '^COPY public.t'}) }),
		'incomplete file',
		'pg_dump');

	my ($alter) = blocked($server, 1, 'ALTER TABLE t ADD d int');

	$server->query(trace($server)->{next});
	is($alter->answer->{sqlstate}, '57014', 'with nobody behind it, the ALTER is still the one to go');
	is_deeply(
		[ scalar(grep { /^\d+\t/ } <$from>), reap($dump) ],
		[ $server->query('SELECT count(*) FROM t'), 0 ],
		'and the backup is whole');
}

{
	$server->query(<<'END');
CREATE FUNCTION slow(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    WHILE $1 = 1 AND NOT pg_catalog.pg_try_advisory_lock_shared(1) LOOP PERFORM pg_catalog.pg_sleep(0.1); END LOOP;
    RETURN $1;
END $$;
SELECT pg_advisory_lock(1)
END
	my $builder = running($server, session($server, 'dba'), 'CREATE INDEX CONCURRENTLY i ON t (slow(id))');

	is_spared($builder->{pid}, 'invalid index', 'CREATE INDEX CONCURRENTLY');
	$server->query('SELECT pg_advisory_unlock(1)');
	$builder->output;
	is($server->query(q{SELECT indisvalid FROM pg_index WHERE indexrelid = 'i'::regclass}),
		't', 'and the index is built');

	my $writer = session($server, 'app', 'DROP INDEX i; BEGIN; UPDATE t SET v = 1 WHERE id = 10');
	my @waiters = blocked($server, 1, 'CREATE INDEX CONCURRENTLY i ON t (v)');

	frees($server, trace($server), \@waiters, 'as a waiter, it is not cancelled either');
}

{
	my $session = session($server, 'app', q{BEGIN; UPDATE t SET v = 100 WHERE id = 11; PREPARE TRANSACTION 'secret'});
	my ($alter, @readers) =
	  (blocked($server, 1, 'ALTER TABLE t ADD d int'), blocked($server, 2, 'SELECT count(*) FROM t'));

	frees($server, trace($server), \@readers, 'behind a prepared transaction, cancelling the ALTER frees the readers');
	$session->query(q{COMMIT PREPARED 'secret'});
	is(value(11), 100, 'and the transaction can still commit');
}

{
	$server->query(<<'END');
ALTER TABLE t SET (autovacuum_freeze_max_age = 100000, autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
INSERT INTO t SELECT g, 0 FROM generate_series(100001, 200000) g;
DELETE FROM t WHERE id > 100000 AND id % 100 = 0;
DO $$ BEGIN FOR i IN 1 .. 100100 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$;
ALTER SYSTEM SET autovacuum = on;
ALTER SYSTEM SET autovacuum_naptime = 1;
SELECT pg_reload_conf()
END
	my $vacuum = q{SELECT pid FROM pg_stat_activity WHERE query ~ '^autovacuum.* public.t .*wraparound'};
	my $pid = wait_until('it vacuums', sub { $server->query($vacuum) });

	is_spared($pid, 'as near to wraparound as it was', 'an autovacuum against wraparound');
	is($server->query($vacuum), $pid, 'and the autovacuum goes on');
}

done_testing();
