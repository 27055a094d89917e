# spinstress_profile() sees known waits.

use strict;
use warnings;

use File::Temp ();
use Test::More;

use Spinstress::System qw(write_file spawn reap run);
use TestServer qw(wait_until);

my $server = TestServer->new;
my $cluster = $server->{cluster};
my $pgbench = $cluster->{installation}->program('pgbench');

sub profile
{
	my ($columns, $where) = @_;
	return $server->query("SELECT $columns FROM spinstress_profile('300ms') WHERE $where");
}

is(profile('event', q{type IN ('Activity', 'Client')}), '', 'idle waits are left out');

{
	my $resting = TestServer->new_resting;

	is($resting->query(q{SELECT event FROM spinstress_profile('300ms') WHERE type IN ('Timeout', 'Extension')}),
		'', 'and so are background processes at rest');
}

{
	my @sessions = map { $cluster->session } 1 .. 3;
	$server->query('SELECT pg_advisory_lock(1)');
	$_->submit('SELECT pg_advisory_lock_shared(1)') for @sessions[ 0, 1 ];
	$sessions[2]->submit('SELECT pg_sleep(3600)');
	$server->wait_for_events(3, qw(advisory PgSleep));

	is( profile('type, event, avg_waiting', q{event IN ('advisory', 'PgSleep')}),
		"Lock|advisory|2\nTimeout|PgSleep|1",
		'known waits, the most frequent first');
	is(profile('round(sum(share)::numeric, 6)', 'true'), '1.000000', 'shares add up');

	kill 'TERM', map { $_->{pid} } @sessions;
	$_->answer for @sessions;
	$server->wait_for_backends;
	is(profile('event', q{event IN ('advisory', 'PgSleep')}), '', 'processes that have gone wait for nothing');
}

{
	my @sessions = map { $cluster->session } 1 .. 3;
	$_->submit('DO $$ BEGIN LOOP END LOOP; END $$') for @sessions[ 0, 1 ];
	$sessions[2]->submit('SELECT pg_sleep(3600)');
	wait_until('all three are active',
		sub { $server->query(q{SELECT count(*) FROM pg_stat_activity WHERE state = 'active'}) == 4 });

	is(profile('type, round(avg_waiting), round(10 * share)', q{share > 0.1}),
		"CPU|2|7\nTimeout|1|3", 'running backends count, but not our own');
	kill 'TERM', map { $_->{pid} } @sessions;
	$_->answer for @sessions;
	$server->wait_for_backends;
}

{
	my $sleeper = $cluster->session->submit('SELECT pg_sleep(3600)');
	wait_until('it sleeps', sub { profile('1', q{event = 'PgSleep'}) });

	my $answer =
	  $server->caller_session->submit(q{SELECT samples FROM spinstress_profile('3s') WHERE event = 'PgSleep'})->answer;
	cmp_ok($answer->{output}, '<', 1100, 'a long profile samples less often');
	is( !!($answer->{messages} =~ /NOTICE: .*invisible.*spinstress trace/s),
		$server->query('SHOW server_version_num') < 160_000,
		'a notice where spinlock sleeps cannot be seen');
	kill 'TERM', $sleeper->{pid};
}

{
	my $log = File::Temp->new;
	run([ $pgbench, qw(-i -q) ], env => $cluster->env);
	my $load = spawn([ $pgbench, qw(-c 8 -T 600) ], env => $cluster->env, stdout => $log, stderr => $log);

	ok( wait_until(
			'clients queue for the one branch',
			sub { profile('1', q{type = 'Lock' AND event = 'transactionid'}) }),
		'a pgbench load');
	kill 'TERM', $load;
	reap($load);
}

SKIP:
{
	skip 'spinlock sleeps are a wait event from version 16 on', 1
	  if $server->query('SHOW server_version_num') < 160_000;

	$server->start_run('postgres', workload => 'stall=100ms stall_every=1');
	ok(wait_until('SpinDelay shows', sub { profile('1', q{event = 'SpinDelay'}) }), 'the sleeps of a run');
	kill 'INT', $server->{caller}{pid};
	$server->answer;
}

$server->caller_session->submit(<<'END');
CREATE ROLE watcher IN ROLE pg_read_all_stats;
SET ROLE watcher;
SET statement_timeout = 100;
SELECT spinstress_profile('1 hour')
END
$server->fails_with('57014', qr/statement timeout/, 'pg_read_all_stats may profile, and it can be cancelled');

done_testing();
