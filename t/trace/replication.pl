# A trace follows waits to a synchronous standby, through replay, and to a standby's feedback.

use strict;
use warnings;

use Test::More;

use TestServer qw(wait_until freeze thaw);
use TestTrace qw(session running blocked end trace roots frees);

my $primary = TestServer->new(max_prepared_transactions => 5, synchronous_commit => 'local');

$primary->query(<<'END');
CREATE ROLE monitor LOGIN IN ROLE pg_monitor;
CREATE TABLE t (id int PRIMARY KEY, v int);
CREATE TABLE u (id int);
INSERT INTO t SELECT g, 0 FROM generate_series(1, 10) g;
SELECT pg_create_physical_replication_slot('live');
CREATE DATABASE other;
END
$primary->load_probe('probe_report_wait(text, int) RETURNS void');

sub set
{
	my ($server, $name, $value) = @_;

	$server->query("ALTER SYSTEM SET $name = '$value'; SELECT pg_reload_conf()");
	return wait_until("$name is set", sub { $server->query("SHOW $name") eq $value });
}

# Start this many sessions whose commit needs the standby.
sub committing
{
	my ($count, $sql) = @_;
	return blocked($primary, $count, $sql, q{options='-c synchronous_commit=on'});
}

sub ends_nobody
{
	my ($trace, $kind, $headline, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_deeply(
		[
			roots($trace, qw(kind pid statement)),
			$trace->{next},
			$trace->{text} =~ /(pg_\w+_backend|pg_drop\w+|ROLLBACK)/
		],
		[ [ [ $kind, undef, undef ] ], undef ],
		"$name: no session is blamed, and there is no statement");
	return like($trace->{headline}, $headline, 'the headline names the root');
}

# The checkpointer tells the others that there is a synchronous standby, so a checkpoint shows that it has.
set($primary, synchronous_standby_names => 'gone');
$primary->query('CHECKPOINT');
{
	my $missing = qr/The synchronous standby "gone" is to blame for (?:9\d|100)% of the waiting\. It is missing/;
	my @sessions = committing(4, 'UPDATE t SET v = v + 1 WHERE id = 1');

	ends_nobody(trace($primary), standby => $missing, 'sessions update one row without their standby');
	end(reverse @sessions);

	@sessions = map { committing(1, "UPDATE t SET v = v + 1 WHERE id = $_") } 2 .. 4;
	ends_nobody(trace($primary), standby => $missing, 'or different rows');
	end(@sessions);

	$primary->query(q{BEGIN; UPDATE t SET v = 1 WHERE id = 5; PREPARE TRANSACTION 'x'});
	@sessions = (committing(1, q{COMMIT PREPARED 'x'}), committing(2, 'UPDATE t SET v = 2 WHERE id = 5'));
	ends_nobody(trace($primary), standby => $missing, 'or the row of a prepared transaction that is being committed');
	end(reverse @sessions);
}

# A statement may be run long after the trace.
{
	my $holder = session($primary, 'app', 'SET synchronous_commit = on; BEGIN; UPDATE t SET v = 100 WHERE id = 6');
	my @waiters = blocked($primary, 1, 'UPDATE t SET v = v + 1 WHERE id = 6');
	my $statement = trace($primary)->{next};

	$holder->submit('COMMIT');
	$primary->wait_for_events(1, 'SyncRep');
	is_deeply(
		[
			$statement =~ /(pg_\w+_backend)/, $primary->query($statement),
			$primary->query('SELECT v FROM t WHERE id = 6')
		],
		[ 'pg_terminate_backend', '', 0 ],
		'a statement spares a session that has committed since');
	end(@waiters, $holder);
}

my $standby = $primary->new_standby(
	'replica',
	max_prepared_transactions => 5,
	primary_slot_name => 'live',
	max_standby_streaming_delay => -1);

sub caught_up
{
	my $position =
	  $primary->query(q{SELECT pg_logical_emit_message(true, '', ''); SELECT pg_current_wal_flush_lsn()}) =~ s/.*\n//r;
	return wait_until('replay has caught up',
		sub { $standby->query("SELECT pg_last_wal_replay_lsn() >= '$position'") eq 't' });
}

{
	set($primary, synchronous_standby_names => 'replica');
	caught_up();

	my $receiver = freeze($standby->query('SELECT pid FROM pg_stat_wal_receiver'));
	my @sessions = committing(2, 'UPDATE t SET v = v + 1 WHERE id = 7');

	ends_nobody(
		trace($primary),
		standby => qr/"replica" is to blame.* connected, but does not confirm/,
		'a standby that hangs');
	thaw($receiver);
	is_deeply([ map { $_->answer->{sqlstate} } @sessions ], [ ('00000') x 2 ], 'once it confirms, the waits end');
	set($primary, synchronous_standby_names => '');
}

my $startup = $standby->query(q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'});

{
	my $reader = session($standby, 'report', 'BEGIN; SELECT count(*) FROM t');

	$primary->query('ALTER TABLE t ADD a int');
	$standby->wait_for_events(1, 'relation');

	my @waiters = blocked($standby, 3, 'SELECT count(*) FROM t');
	my $trace = trace($standby);

	is_deeply(
		[ roots($trace, qw(pid share object)), $trace->{culprits}[0]{queue}[0]{pid} ],
		[ [ [ $reader->{pid}, 1, 'table public.t' ] ], $startup ],
		'on a standby, readers queue behind replay, and that behind an idle transaction');
	frees($standby, $trace, \@waiters, 'ending that frees them');
	caught_up();
	is($standby->query('SELECT count(a) FROM t'), 0, 'and replay goes on');
}

# Have replay wait for the snapshots that are open now, while it holds a lock on t.  Returns two sessions that wait for that.
sub stall_replay
{
	my $locker = session($primary, 'migration');

	$primary->query('DELETE FROM u');
	$locker->query('BEGIN; LOCK t');
	$primary->query('VACUUM (TRUNCATE false) u');
	$locker->query('COMMIT; INSERT INTO u VALUES (1)');
	$standby->wait_for_events(1, 'RecoveryConflictSnapshot');
	return blocked($standby, 2, 'SELECT count(*) FROM t');
}

my $SNAPSHOT = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1';

$primary->query('INSERT INTO u VALUES (1)');
for my $is_running (0, 1)
{
	caught_up();

	my $old =
	  $is_running
	  ? running($standby, session($standby, 'report'), 'SELECT pg_sleep(3600)')
	  : session($standby, 'report', $SNAPSHOT);
	my @waiters = stall_replay();
	my $trace = trace($standby);

	is_deeply(roots($trace, qw(pid share)), [ [ $old->{pid}, 1 ] ],
		'an old snapshot stalls replay, which holds a lock');
	like($trace->{next}, $is_running ? qr/cancel/ : qr/terminate/, 'it is cancelled if it can be');
	frees($standby, $trace, \@waiters, 'which frees the readers');
}

{
	caught_up();

	my $oldest = session($standby, 'report', $SNAPSHOT);

	caught_up();

	my $younger = session($standby, 'report', $SNAPSHOT);
	my @waiters = stall_replay();
	my $trace = trace($standby);

	is_deeply(
		[ roots($trace, qw(pid statement)), $trace->{headline} =~ /wait for process (\d+) next/ ],
		[ [ [ $oldest->{pid}, undef ] ], $younger->{pid} ],
		'with a younger snapshot too, to end the oldest is not known to help');
	end($oldest, $younger, @waiters);
}

{
	caught_up();

	my @old = (session($standby, 'report', $SNAPSHOT), session($standby, 'report', $SNAPSHOT, 'dbname=other'));
	my @waiters = stall_replay();
	my $trace = trace($standby);

	is_deeply(
		[ $trace->{culprits}, $trace->{next} ],
		[ [], undef ],
		'with old snapshots in two databases, nobody is blamed');
	like(
		$trace->{headline},
		qr/leads to process $startup \(startup\).* $old[0]{pid}/,
		'and the links that are known are shown');
	end(@old, @waiters);
}

{
	my $locker = session($primary, 'migration', 'BEGIN; LOCK t');

	caught_up();

	my @waiters = blocked($standby, 2, 'SELECT count(*) FROM t');

	ends_nobody(
		trace($standby),
		primary => qr/A transaction on the primary is to blame.* table public\.t/,
		'the primary still holds the lock');
	$standby->query('SELECT pg_wal_replay_pause()');
	$locker->query('COMMIT');
	$standby->wait_for_events(1, 'RecoveryPause');
	ends_nobody(
		trace($standby),
		pause => qr/The pause of replay is to blame/,
		'or has committed, and replay is paused');
	$standby->query('SELECT pg_wal_replay_resume()');
	$_->output for @waiters;
}

# Real waits for subtransactions take more CPUs than a test may count on, so these sessions only report them.
sub with_lookups
{
	my $trace;

	$primary->query('DO $$ BEGIN FOR i IN 1 .. 2000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$');
	$primary->while_looping([ (q{PERFORM probe_report_wait('SubtransSLRU', 50000); COMMIT}) x 3 ],
		sub { $trace = trace($primary) });
	return $trace;
}

{
	my $elsewhere = session($primary, 'report', $SNAPSHOT, 'dbname=other');
	my $trace = with_lookups();

	is_deeply($trace->{culprits}, [], 'an old snapshot in another database causes no waits for subtransactions');
	like($trace->{flowed}, qr/Leave out the savepoints/, 'fewer savepoints help');

	$elsewhere->query('SELECT txid_current()');
	is_deeply(
		roots(with_lookups(), qw(pid statement)),
		[ [ $elsewhere->{pid}, undef ] ],
		'an old transaction ID does, in any database');
	end($elsewhere);
}

{
	set($standby, hot_standby_feedback => 'on');
	set($standby, wal_receiver_status_interval => '1s');

	my $query = running($standby, session($standby, 'report'), 'SELECT pg_sleep(3600)');
	my $xmin = $standby->query("SELECT backend_xmin FROM pg_stat_activity WHERE pid = $query->{pid}");

	wait_until('the feedback has come', sub { $primary->query('SELECT xmin FROM pg_replication_slots') eq $xmin });
	ends_nobody(
		with_lookups(),
		standby_query => qr/A query on the standby "replica" \(slot live\)/,
		'a long query on a standby with feedback');
	$standby->{cluster}->stop('immediate');
	wait_until('the slot is not in use', sub { $primary->query('SELECT active FROM pg_replication_slots') eq 'f' });
	ends_nobody(with_lookups(), slot => qr/The replication slot live/, 'or a slot that nobody uses');
}

done_testing();
