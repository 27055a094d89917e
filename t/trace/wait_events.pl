# spinstress trace names known waits over a connection, with neither root nor bpftrace.

use strict;
use warnings;

use Test::More;

use Spinstress::System qw(read_file);
use Spinstress::Trace::Sample::Postmaster;
use TestCommand qw(start finish fails flowed without_probes traced);
use TestServer qw(wait_until);

my $server = TestServer->new;
my $cluster = $server->{cluster};
my $PATH = without_probes($server);

$server->query('CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE ROLE plain LOGIN');

sub start_as
{
	my ($role, @arguments) = @_;
	return start([ 'trace', '-d', $server->conninfo . " user=$role", @arguments ], env => { PATH => $PATH });
}

sub trace
{
	my ($duration, $role) = @_;
	return traced(start_as($role // 'monitor', qw(--json --literals --duration), $duration // '1s'));
}

sub text
{
	return flowed(finish(start_as('monitor', qw(--duration 1s)))->{stdout});
}

fails(
	finish(start([ 'trace', '--pid', $server->{postmaster} ], env => { PATH => '/nonexistent' })),
	1,
	'could not find psql.*needs bpftrace',
	'with neither part, it says what each lacks');
fails(finish(start_as('nobody_at_all')), 1, 'does not exist', 'a connection that was named must work');

{
	my $resting = TestServer->new_resting;
	my $in_transaction = $resting->{cluster}->session;

	$in_transaction->query('BEGIN');

	my %env = (PATH => $PATH, %{ $resting->{cluster}->env }{qw(PGHOST PGPORT PGUSER)});
	my $trace = traced(start([ qw(trace --json --duration 1s --pid), $resting->{postmaster} ], env => \%env));
	is_deeply([ grep { $_->{type} =~ /Activity|Client|Timeout|Extension/ } @{ $trace->{waits} } ],
		[], 'idle sessions and background processes at rest do not count');
	ok($trace->{active_sessions} < 1, 'not even as running');
}

$server->query('SELECT pg_advisory_lock(1)');
$server->while_looping(
	[ ("PERFORM pg_advisory_lock(1) /* \e[2J\a\xc2\x9b\n\xc3\xa9 */") x 2, 'PERFORM pg_sleep(3600)', '' ],
	sub {
		$server->wait_for_events(3, qw(advisory PgSleep));

		my $trace = trace();
		my ($first) = @{ $trace->{waits} };

		is( join(' ',
				map { sprintf '%s:%s %.3f', @$_{qw(type event)}, $trace->{active_sessions} * $_->{share} }
				grep { $_->{event} =~ /advisory|PgSleep/ } @{ $trace->{waits} }),
			'Lock:advisory 2.000 Timeout:PgSleep 1.000',
			'each sample sees the planted waits');
		ok($first->{low} < $first->{share} && $first->{high} > $first->{share} && $trace->{active_sessions} > 3,
			'with an interval, and the running session counts too');
		like($first->{query}, qr{pg_advisory_lock\(1\) /\* \[2J \x{e9} \*/}, 'the query is text, and nothing else');
		like($first->{advice}, qr/^Lock:advisory is a lock that the application takes/, 'with advice');
		is_deeply([ @$trace{qw(spin_share sites)}, !!$trace->{stuck} ], [ undef, [], '' ], 'spinning is not measured');
		like(
			text(),
			qr/he greatest wait is for Lock:advisory, with \d.* Spinning shows no wait event.* needs bpftrace/,
			'in words, with what probes would add');

		$trace = trace('1s', 'plain');
		like(
			"$trace->{headline} @{ $trace->{missing} }",
			qr/could not be seen.*GRANT pg_monitor/,
			'a role that sees nothing says so');
	});

{
	$server->query(q{CREATE DATABASE bytes ENCODING SQL_ASCII TEMPLATE template0});

	my $session = Spinstress::Server::Session->new([ "$PATH/psql", $server->conninfo('bytes') ], $cluster->env);
	$session->submit("\\encoding SQL_ASCII\nSELECT pg_sleep(3600) /* \xff\xe9 */");
	$server->wait_for_events(1, 'PgSleep');
	like(trace()->{waits}[0]{query}, qr{/\* \x{fffd}+ \*/}, 'a query in another encoding is shown too');
	kill 'TERM', $session->{pid};
	$session->answer;
}

{
	$server->load_probe('probe_hold_lwlock(bool, int) RETURNS void');

	my ($holder, @waiters) = map { $cluster->session } 0 .. 3;

	$holder->submit('SELECT probe_hold_lwlock(false, 600000000)');
	$server->wait_for_sleep($holder);
	$_->submit('SELECT lo_create(0)') for @waiters;
	$server->wait_for_events(3, 'OidGen');
	like(
		text(),
		qr/he greatest wait is for LWLock:OidGen.* lo_create\(\?\).* TOAST/,
		'an LWLock, its query and its remedy');
	kill 'TERM', $holder->{pid};
	$_->answer for $holder, @waiters;
}

{
	my $session = $cluster->session;
	$session->query('DO $$ BEGIN FOR i IN 1 .. 1e7 LOOP END LOOP; END $$') for 1 .. 5;

	my $meter = Spinstress::Trace::Sample::Postmaster::cpu_meter($server->{postmaster});
	my $life = (split ' ', read_file("/proc/$session->{pid}/schedstat"))[0] / 1e9;

	# While the postmaster is stopped, the backend remains as a zombie.
	TestServer::freeze($server->{postmaster});
	kill 'TERM', $session->{pid};
	wait_until('it has exited', sub { !TestServer::is_alive($session->{pid}) });

	my $later_meter = Spinstress::Trace::Sample::Postmaster::cpu_meter($server->{postmaster});
	TestServer::thaw($server->{postmaster});
	wait_until('it is reaped', sub { !-e "/proc/$session->{pid}" });
	sleep 1;
	cmp_ok($_->()->{busy}, '<', $life / 2, 'a backend that exits does not add its whole life') for $meter, $later_meter;
}

SKIP:
{
	skip 'sleeps for a spinlock are a wait event from version 16 on', 2
	  if $server->query('SHOW server_version_num') < 160_000;

	$server->load_probe('probe_held_lock(int) RETURNS void');

	my $session = $cluster->session->submit('SELECT probe_held_lock(600000000)');
	my $trace = trace('3s');

	ok($trace->{stuck}, 'a stuck spinlock shows in the wait events');
	is($trace->{waiters}[0]{pid}, $session->{pid}, 'with who waits');
	$cluster->stop('immediate');
}

done_testing();
