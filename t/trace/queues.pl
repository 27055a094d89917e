# With neither root nor bpftrace, a trace names the root of a queue, and what holds back the horizon.

use strict;
use warnings;

use List::Util qw(sum0 uniq);
use Test::More;
use Time::HiRes qw(time);

use Spinstress::Server::Conninfo;
use Spinstress::Trace::Analyze::Horizon;
use Spinstress::Trace::Sample::Sampler;
use Spinstress::Trace::Sample::Statistics;
use Spinstress::Trace::Sample::Target;
use TestCommand qw(finish flowed without_probes traced);
use TestServer qw(wait_until freeze thaw);
use TestTrace qw(end roots);

my $server = TestServer->new(max_connections => 60, max_prepared_transactions => 5);
my $cluster = $server->{cluster};
my $PATH = without_probes($server);

# The load is in another database than the trace's, with a name that psql could take for much else.
my $DATABASE = q{host=x `a` "b" :c};

$server->query('CREATE ROLE monitor LOGIN IN ROLE pg_monitor');
$server->query('CREATE DATABASE "' . $DATABASE =~ s/"/""/gr . '"');
$server->load_probe(
	'probe_hog(bool, "char", int, int) RETURNS void',
	'probe_take_lwlock(bool, int) RETURNS void',
	'probe_jam_lock_table() RETURNS void');

sub session
{
	my ($application, $sql, $conninfo) = @_;
	return TestTrace::session($server, $application, $sql, "dbname='$DATABASE' " . ($conninfo // ''));
}

sub blocked
{
	my ($count, $sql, $conninfo) = @_;
	return TestTrace::blocked($server, $count, $sql, "dbname='$DATABASE' " . ($conninfo // ''));
}

sub start_trace
{
	my (@arguments) = @_;
	return TestTrace::start_trace($server, @arguments);
}

sub trace
{
	my ($duration, @arguments) = @_;
	return traced(start_trace($duration // '2s', '--json', @arguments));
}

my $admin =
  session('admin', 'CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE u (id int); INSERT INTO t VALUES (1)');

{
	my $reader = session('report', q{BEGIN; SELECT count(*) FROM t WHERE v = 'secret'});
	my $bystander = session('bystander', 'BEGIN; SELECT * FROM u');
	my ($vacuum, @writers) = (blocked(1, 'VACUUM FULL t'), blocked(16, q{UPDATE t SET v = 'secret'}));
	my $child = start_trace('2s');
	my $trace = trace();
	my $text = finish($child)->{stdout};

	is_deeply(
		roots($trace, qw(pid user database application state query type event function object)),
		[
			[
				$reader->{pid}, 'postgres', $DATABASE, 'report',
				'idle in transaction',
				'SELECT count(*) FROM t WHERE v = ? ;',
				'Lock', 'relation', undef, 'table public.t'
			]
		],
		'an idle reader blocks VACUUM FULL, which blocks 16 writers');
	cmp_ok($trace->{culprits}[0]{share}, '>', 0.95, 'all the waiting is its doing');
	like(
		$trace->{headline},
		qr/Process $reader->{pid} \(application "report"\) is to blame .* idle in transaction for \d.* 17 sessions/,
		'the headline says who, what and for how long');
	like(
		flowed($text),
		qr/process $vacuum->{pid} process $reader->{pid} VACUUM FULL t ; 16 sessions process $vacuum->{pid} UPDATE.* lock_timeout/,
		'the chain is shown');
	like(
		flowed($text),
		qr/% process $reader->{pid}, user postgres, database \Q$DATABASE\E SELECT/,
		'under a row for the root blocker');
	like(
		$text,
		qr/^(?!.*secret).*\n  SELECT pg_cancel_backend\($vacuum->{pid}\) [^\n]*;\n\z/s,
		'it is masked, and ends in the statement');
	is($reader->query('SELECT 1'), 1, 'which has not been run');

	$server->query('REVOKE CONNECT ON DATABASE "' . $DATABASE =~ s/"/""/gr . '" FROM PUBLIC');
	like(
		trace()->{culprits}[0]{object},
		qr/^object \d+ of database/,
		'in a database that is closed to us, a table has no name');
	$server->query('GRANT CONNECT ON DATABASE "' . $DATABASE =~ s/"/""/gr . '" TO PUBLIC');
	end(@writers, $vacuum, $reader, $bystander);
}

{
	my $migration = session('migration', 'BEGIN; ALTER TABLE t ADD c int');
	my $locker = session('cron', 'SELECT pg_advisory_lock(-5, 6)');
	my @victims = (blocked(6, 'SELECT * FROM t'), blocked(2, 'SELECT pg_advisory_lock(-5, 6)'));
	my $trace = trace('2s', '--literals');

	is_deeply(
		roots($trace, qw(pid state object)),
		[
			[ $migration->{pid}, 'idle in transaction', 'table public.t' ],
			[ $locker->{pid}, 'idle', 'the advisory lock (-5,6)' ]
		],
		'an uncommitted ALTER TABLE, and an advisory lock');
	cmp_ok(abs($trace->{culprits}[0]{share} - 0.75) + abs($trace->{culprits}[1]{share} - 0.25),
		'<', 0.1, 'each has the share of its waiters');
	unlike("@{[ map { $_->{advice} } @{ $trace->{waits} } ]}", qr/lock_timeout/, 'lock_timeout is no remedy there');
	end(@victims, $migration, $locker);
}

{
	$admin->query(q{BEGIN; SELECT * FROM t; PREPARE TRANSACTION 'harmless'});
	$admin->query(qq{BEGIN; UPDATE t SET v = ''; PREPARE TRANSACTION E'it''s \\\\ \\e \xc3\xa9'});

	my @victims = (blocked(3, q{UPDATE t SET v = ''}), blocked(1, 'BEGIN; LOCK t IN SHARE MODE'));
	my $trace = trace();

	is_deeply(
		roots($trace, qw(pid state database object)),
		[ [ undef, 'prepared', $DATABASE, 'a row of table public.t' ] ],
		'of two prepared transactions, the one that has the row');
	is_deeply(
		[
			$trace->{next},
			$trace->{headline} =~ /with the ID (\d+) /,
			JSON::PP::encode_json($trace) =~ /(it\W+(?:x27)?s )/
		],
		[ undef, $admin->query(q{SELECT transaction FROM pg_prepared_xacts WHERE gid <> 'harmless'}) ],
		'its identifier is masked, and it gets no statement');
	$admin->query(
		'ROLLBACK PREPARED ' . trace('2s', '--literals')->{culprits}[0]{who} =~ s/^the prepared transaction //r);
	is($admin->query('SELECT gid FROM pg_prepared_xacts'), 'harmless', 'with --literals, it can be pasted');
	$admin->query(q{ROLLBACK PREPARED 'harmless'});
	end(@victims);
}

{
	my $holder = session('report', 'BEGIN; SELECT * FROM t FOR UPDATE');
	my ($victim) = blocked(1, 'DELETE FROM t');
	my @busy = map { session('busy')->submit('SELECT pg_sleep(3600)') } 1 .. 30;
	my $child = start_trace('3s');
	my $trace = trace('3s');

	cmp_ok(sum0(map { $_->{share} } grep { $_->{type} eq 'Lock' } @{ $trace->{waits} }),
		'<', 0.05, 'one waiter among many sessions');
	is_deeply(
		[ roots($trace, 'pid'), $trace->{longest_wait}{pid} ],
		[ [ [ $holder->{pid} ] ], $victim->{pid} ],
		'matters since it waits long');
	is_deeply(
		[ map { [ @$_{qw(application waiting)} ] } grep { $_->{share} > 0.9 } @{ $trace->{groups} } ],
		[ [ 'victim', 1 ] ],
		'its application has all the waiting');
	like(
		flowed(finish($child)->{stdout}),
		qr/own time in locks application.* 100% victim.* 0% busy/,
		'as a table shows');
	end($victim, $holder, @busy);
}

$server->while_looping(
	[ ('PERFORM pg_advisory_xact_lock(1), pg_sleep(0.02); COMMIT') x 6 ],
	sub {
		my $trace = trace();

		is_deeply($trace->{culprits}, [], 'sessions that take turns have no root blocker');
		like(
			$trace->{headline},
			qr/Lock:advisory.* No one session is shown to be the cause/,
			'and the headline says so');
	});

$server->while_looping(
	[ q{PERFORM probe_hog(false, 's', 50000, 0)}, ('PERFORM probe_take_lwlock(true, 1), pg_sleep(0.001)') x 2 ],
	sub { ok(!trace('3s')->{stuck}, 'an LWLock that is nearly always held is not stuck') });

{
	my $holder = $cluster->session->submit(q{SELECT probe_hog(false, 's', 600000000, 0)});

	$server->wait_for_sleep($holder);

	my $waiter = $cluster->session->submit('SELECT probe_take_lwlock(true, 1)');
	my $trace = trace('3s');

	is_deeply(
		[ !!$trace->{stuck}, $trace->{culprits}, map { @$_{qw(pid event)} } @{ $trace->{waiters} } ],
		[ 1, [], $waiter->{pid}, 'OidGen' ],
		'one that nobody gets is');
	like(
		"$trace->{headline} $trace->{next}",
		qr/^An LWLock is stuck.* could not be seen.* sudo spinstress trace\z/,
		'and probes would name its holder');
	end($holder, $waiter);
}

{
	my $locker = session('cron', 'SELECT pg_advisory_lock(1)');
	my ($victim, $jammer, $reader) = (blocked(1, 'SELECT pg_advisory_lock(1)'), map { $cluster->session } 1, 2);
	my $sessions = sub { $server->query("SELECT count(*) FROM pg_stat_get_activity(NULL) WHERE $_[0]") };
	my $child = start_trace('4s', '--json');

	$reader->query('SELECT count(*) FROM pg_lock_status()');
	wait_until('the trace has read the lock table',
		sub { $sessions->(q{application_name = 'spinstress' AND query ~ 'MATERIALIZED'}) });
	freeze($child->{pid});
	wait_until('it is answered', sub { !$sessions->(q{application_name = 'spinstress' AND state <> 'idle'}) });
	$sessions->(q{wait_event = 'LockManager'});
	$server->wait_for_sleep($jammer->submit('SELECT probe_jam_lock_table()'));
	$reader->submit('SELECT count(*) FROM pg_lock_status()');
	wait_until('the lock table is jammed', sub { $sessions->(q{wait_event = 'LockManager'}) });
	thaw($child->{pid});
	is_deeply([ grep { $_->{cause} eq 'silent' } @{ traced($child)->{gaps} } ],
		[], 'a sample keeps out of a jammed lock table');
	end($jammer, $reader, $victim, $locker);
}

{
	$admin->query('INSERT INTO t SELECT generate_series(101, 126)');

	my @chain = map { session('link', "BEGIN; UPDATE t SET v = '' WHERE id = $_") } 101 .. 126;

	$chain[$_]->submit("UPDATE t SET v = '' WHERE id = 100 + $_") for 1 .. 25;
	$server->wait_for_events(25, 'transactionid');

	my $trace = trace();

	is_deeply(
		[ roots($trace, qw(pid share)), scalar @{ $trace->{culprits}[0]{queue} } ],
		[ [ [ $chain[0]{pid}, 1 ] ], 25 ],
		'a chain of 25 waiters has one root, which is to blame for all of it');
	end(@chain);
}

{
	$admin->query('CREATE ROLE plain LOGIN; GRANT ALL ON t TO plain');

	my $holder = session('report', 'BEGIN; SELECT * FROM t');
	my ($alter, @readers) = (blocked(1, 'ALTER TABLE t ADD c int'), blocked(2, 'SELECT * FROM t', 'user=plain'));
	my $trace = trace('2s', \'user=plain');

	is_deeply(
		[ $trace->{culprits}, $trace->{next} ],
		[ [], undef ],
		'a role that cannot see whether the holder waits blames nobody');
	is_deeply(
		[ map { [ @$_{qw(pid blocker_pid)} ] } @{ $trace->{links} }[ 0, 1 ] ],
		[ [ $alter->{pid}, $holder->{pid} ], [ $trace->{links}[1]{pid}, $alter->{pid} ] ],
		'but shows the links');
	like($trace->{headline}, qr/leads to process $holder->{pid}/, 'and where they lead');
	end($alter, @readers, $holder);

	$holder = session('report', 'BEGIN; SELECT * FROM t', 'user=plain');
	($alter, @readers) = (blocked(1, 'ALTER TABLE t ADD c int'), blocked(2, 'SELECT * FROM t', 'user=plain'));
	is_deeply(
		roots(trace('2s', \'user=plain'), 'pid'),
		[ [ $holder->{pid} ] ],
		'a holder of its own is blamed, and not the hidden waiter');
	end($alter, @readers, $holder);
}

{
	my $slow = TestServer->new_with_slow_disk;

	$slow->query('CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE TABLE t AS SELECT 1 AS v');

	my @sessions = map { $slow->{cluster}->session } 1 .. 5;

	$slow->{cluster}->mark('slow_disk');
	$sessions[0]->submit('INSERT INTO t VALUES (2) \; NOTIFY a');
	$slow->wait_for_events(1, qw(WALSync WalSync));
	$sessions[1]->submit('INSERT INTO t VALUES (3)');
	$_->submit('BEGIN; NOTIFY a; COMMIT') for @sessions[ 2 .. 4 ];
	$slow->wait_for_events(3, 'object');

	my $trace = TestTrace::trace($slow);

	is_deeply(
		[ roots($trace, qw(kind pid)), $trace->{next} ],
		[ [ [ 'disk', undef ] ], undef ],
		'a slow flush under an LWLock: the disk is to blame');
	unlike($trace->{flowed}, qr/immediate|_backend/, 'and nothing is to be ended');
	like($trace->{headline}, qr/NOTIFY/, q{the lock on a NOTIFY's commit is named in the headline});
	unlink "$slow->{cluster}{data}/slow_disk";
	$_->output for @sessions;
}

# Most of these waits take more CPUs than a test may count on, so this reads what a trace would read for them.
sub read_counters
{
	my ($meanwhile, $names, %change) = @_;
	my $target = Spinstress::Trace::Sample::Target->new(
		dbname => Spinstress::Server::Conninfo->new($server->conninfo . ' user=monitor'));
	my $sampler = Spinstress::Trace::Sample::Sampler->new($target, $TestServer::TIMEOUT);
	my $statistics = Spinstress::Trace::Sample::Statistics->new($target, $sampler);
	my $waiter = {
		database => $DATABASE,
		database_oid => $admin->query('SELECT oid FROM pg_database WHERE datname = current_database()')
	};

	local $ENV{PATH} = $PATH;
	for my $reading (1, 2)
	{
		$sampler->need_lock_table;

		my $sample = wait_until('it has a sample',
			sub { my $next = $sampler->advance(time + 1); $next && $next->{locks} && { %$next, %change } });

		$statistics->read_counters($sample, names => $names, waiter => $waiter);
		$statistics->send_queued($sample);
		$statistics->collect(time + $TestServer::TIMEOUT);
		wait_until('the queries are answered', sub { $sampler->advance(time + 1) });
		$meanwhile->();
		sleep 1 if $reading == 1;
	}
	return $statistics->finish(time);
}

{
	my $forgotten = session('report', 'BEGIN; SELECT txid_current()');
	my $nested = session('nested');
	my @names = uniq map { @{ $_->{counters} // [] } } @Spinstress::Trace::WaitEvents::ROWS;

	$admin->query('CREATE SEQUENCE s; CREATE TABLE wide (a int); ' . 'CREATE INDEX ON wide (a); ' x 7);
	$admin->query(q{DO $$ BEGIN FOR i IN 1 .. 1000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$});
	$nested->query('BEGIN; ' . 'SAVEPOINT s; INSERT INTO u VALUES (1); ' x 70);

	my %read = read_counters(sub { $admin->query('SELECT txid_current()') for 1 .. 5 }, \@names);
	my $counters = $read{counters};

	is_deeply(
		[ $read{unread}, sort keys %$counters ],
		[ {}, sort grep { !/^statements/ } @names, 'settings' ],
		'all counters can be read, but those of an extension that is not there');
	cmp_ok($counters->{transactions}{after}{''}{xids} - $counters->{transactions}{before}{''}{xids},
		'>=', 5, 'they move');
	is_deeply(
		[ $counters->{tables}{after}{'public.wide'}{indexes}, keys %{ $counters->{sequences}{after} } ],
		[ 7, 'public.s' ],
		q{those of tables are from the waiters' database});
	is_deeply(
		[ keys %{ $counters->{overflowed}{after} } ],
		[ $nested->{pid} ],
		'a session with many subtransactions is found');
	is_deeply(
		[
			map { @{ $_->{session} }{qw(pid application)} }
			  Spinstress::Trace::Analyze::Horizon::holders($counters, {}, sub { 0 })
		],
		[ $forgotten->{pid}, 'report' ],
		'and so is the forgotten transaction');
	end($forgotten, $nested);

	%read = read_counters(sub { }, ['tables'], started => 1);
	is_deeply(
		[ $read{counters}{tables}, $read{unread}{tables} =~ /another server/ ],
		[ undef, 1 ],
		'nothing is taken from another server');

	$server->query('REVOKE EXECUTE ON FUNCTION pg_current_wal_insert_lsn, pg_get_replication_slots FROM PUBLIC');
	%read = read_counters(sub { }, \@names);
	is_deeply(
		[ [ sort keys %{ $read{unread} } ], scalar keys %{ $read{counters} } ],
		[ [qw(slots wal_position)], keys(%$counters) - 2 ],
		'a counter that is refused loses only itself');
}

{
	$admin->query("CREATE TABLE p$_ ()") for 1 .. 300;

	my $sharer = session('batch', 'BEGIN; LOCK u IN SHARE MODE');
	my $reader = session('app', 'BEGIN; SELECT * FROM u; SELECT pg_advisory_xact_lock(1)');
	my $most = sub {
		my %read = read_counters(sub { }, ['fast_path']);
		[ map { $_->{beyond} > 0 ? $_->{key} : () } values %{ $read{counters}{fast_path}{after} } ];
	};

	is_deeply($most->(), [], 'a strong lock keeps others off the fast path, though they would fit');
	$reader->query("SELECT FROM p$_") for 1 .. 300;
	is_deeply($most->(), [ $reader->{pid} ], 'and those of many tables do not');
	end($sharer, $reader);
}

{
	my $holder = session('report', 'BEGIN; SELECT * FROM t FOR UPDATE');
	my @victims = blocked(2, 'DELETE FROM t');

	$server->query('REVOKE EXECUTE ON FUNCTION pg_lock_status FROM PUBLIC');

	my $trace = trace();

	like(
		"$trace->{headline} @{ $trace->{missing} }",
		qr/wait is for Lock:.* no queue could be followed.* pg_locks could not be read/,
		'without the lock table, the wait events remain');
	end(@victims, $holder);
}

done_testing();
