# With neither root nor bpftrace, a trace names the head of a queue, and what holds back the horizon.

use strict;
use warnings;

use List::Util qw(sum0);
use Test::More;
use Time::HiRes qw(time);

use Spinstress::Server::Conninfo;
use Spinstress::Server::Session;
use Spinstress::Trace::Analyze::Horizon;
use Spinstress::Trace::Sample::Statistics;
use Spinstress::Trace::Sample::Target;
use TestCommand qw(start finish flowed without_probes traced);
use TestServer qw(wait_until freeze thaw);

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
	my ($application, $sql) = @_;
	my $session = Spinstress::Server::Session->new([ "$PATH/psql", $server->conninfo("'$DATABASE'") ],
		{ %ENV, PGAPPNAME => $application });

	$session->query($sql) if $sql;
	return $session;
}

# Start so many sessions on a statement, and wait until they are all blocked.
sub blocked
{
	my ($count, $sql) = @_;
	my @sessions = map { session('victim')->submit($sql) } 1 .. $count;
	my $pids = join ', ', map { $_->{pid} } @sessions;

	wait_until('they wait',
		sub { $server->query("SELECT count(*) FROM pg_locks WHERE NOT granted AND pid IN ($pids)") == $count });
	return @sessions;
}

sub end
{
	my (@sessions) = @_;

	kill 'TERM', map { $_->{pid} } @sessions;
	wait_until(
		'they are gone',
		sub {
			!grep { TestServer::is_alive($_->{pid}) } @sessions;
		});
	return;
}

sub start_trace
{
	my ($duration, @arguments) = @_;
	return start([ 'trace', '-d', $server->conninfo . ' user=monitor', '--duration', $duration, @arguments ],
		env => { PATH => $PATH });
}

sub trace
{
	my ($duration) = @_;
	return traced(start_trace($duration // '2s', '--json'));
}

sub culprits
{
	my ($trace, @keys) = @_;
	return [ map { [ @$_{@keys} ] } @{ $trace->{culprits} } ];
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
		culprits($trace, qw(pid user database application state query type event function object statement)),
		[
			[
				$reader->{pid}, 'postgres',
				$DATABASE, 'report',
				'idle in transaction', 'SELECT count(*) FROM t WHERE v = ? ;',
				'Lock', 'relation',
				undef, 'table public.t',
				"SELECT pg_terminate_backend($reader->{pid});"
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
		'under a row for the culprit');
	like(
		$text,
		qr/^(?!.*secret).*\n  SELECT pg_terminate_backend\($reader->{pid}\);\n\z/s,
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
	my $trace = trace();

	is_deeply(
		culprits($trace, qw(pid state object)),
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
		culprits($trace, qw(pid state database object)),
		[ [ undef, 'prepared', $DATABASE, 'a row of table public.t' ] ],
		'of two prepared transactions, the one that has the row');
	$admin->query($trace->{culprits}[0]{statement});
	is($admin->query('SELECT gid FROM pg_prepared_xacts'), 'harmless', 'its statement can be pasted');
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
		[ culprits($trace, 'pid'), $trace->{longest_wait}{pid} ],
		[ [ [ $holder->{pid} ] ], $victim->{pid} ],
		'matters since it waits long');
	is_deeply(
		[ map { [ @$_{qw(application waiting)} ] } grep { $_->{share} > 0.9 } @{ $trace->{groups} } ],
		[ [ 'victim', 1 ] ],
		'its application has all the waiting');
	like(flowed(finish($child)->{stdout}), qr/waits for locks application.* 100% victim.* 0% busy/, 'as a table shows');
	end($victim, $holder, @busy);
}

$server->while_looping(
	[ ('PERFORM pg_advisory_xact_lock(1), pg_sleep(0.02); COMMIT') x 6 ],
	sub {
		my $trace = trace();

		is_deeply($trace->{culprits}, [], 'sessions that take turns have no culprit');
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
	wait_until('the trace has asked', sub { $sessions->(q{application_name = 'spinstress' AND query ~ '^ROLLBACK'}) });
	freeze($child->{pid});
	wait_until('it is answered', sub { !$sessions->(q{application_name = 'spinstress' AND state <> 'idle'}) });
	$sessions->(q{wait_event = 'LockManager'});
	$server->wait_for_sleep($jammer->submit('SELECT probe_jam_lock_table()'));
	$reader->submit('SELECT count(*) FROM pg_lock_status()');
	wait_until('the lock table is jammed', sub { $sessions->(q{wait_event = 'LockManager'}) });
	thaw($child->{pid});
	is_deeply([ grep { $_->{cause} eq 'silent' } @{ traced($child)->{gaps} } ],
		[], 'a look keeps out of a jammed lock table');
	end($jammer, $reader, $victim, $locker);
}

# Waits for subtransactions take more CPUs than a test may count on, so these read what a trace would read for them.
{
	my $target =
	  Spinstress::Trace::Sample::Target->new(dbname => Spinstress::Server::Conninfo->new($server->conninfo . ' user=monitor'));
	my %look = (
		database => 'postgres',
		version => $server->query('SHOW server_version_num'),
		started => $server->query(q{SELECT date_part('epoch', pg_postmaster_start_time())}));
	my $forgotten = session('report', 'BEGIN; SELECT txid_current()');
	my $nested = session('nested');

	local $ENV{PATH} = $PATH;
	$admin->query('CREATE SEQUENCE s; CREATE TABLE wide (a int); ' . 'CREATE INDEX ON wide (a); ' x 7);
	$admin->query(q{DO $$ BEGIN FOR i IN 1 .. 1000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$});
	$nested->query('BEGIN; ' . 'SAVEPOINT s; INSERT INTO u VALUES (1); ' x 70);

	my $readings = Spinstress::Trace::Sample::Statistics->new($target, \%look, $DATABASE);

	$readings->count(0, map { "LWLock:$_" } qw(SubtransSLRU WALWrite BufferContent LockManager pg_stat_statements));
	$readings->collect(time + $TestServer::TIMEOUT);
	$admin->query('SELECT txid_current()') for 1 .. 5;
	$readings->close_counters(0);

	my %read = $readings->finish(time + $TestServer::TIMEOUT);
	my $counters = $read{counters};

	is_deeply(
		[ $read{unread}, sort keys %$counters ],
		[ undef, qw(caches fast_path horizon overflowed sequences tables traffic wal) ],
		'all counters can be read, but those of an extension that is not there');
	cmp_ok($counters->{traffic}{after}{''}{xids} - $counters->{traffic}{before}{''}{xids}, '>=', 5, 'they move');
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
			  Spinstress::Trace::Analyze::Horizon::holders($counters->{horizon}, sub { 0 })
		],
		[ $forgotten->{pid}, 'report' ],
		'and so is the forgotten transaction');

	$readings = Spinstress::Trace::Sample::Statistics->new($target, { %look, started => 1 }, $DATABASE);
	$readings->count(0, 'LWLock:WALWrite');
	$readings->close_counters(0);
	%read = $readings->finish(time + $TestServer::TIMEOUT);
	is_deeply([ $read{counters}, $read{unread} =~ /another server/ ], [ {}, 1 ],
		'nothing is taken from another server');
}

done_testing();
