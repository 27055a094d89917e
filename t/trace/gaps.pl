# A trace that cannot see says so in its headline, with the cause, and ends on time.
#
# Where a fault lasts until the test ends it, a trace that waited for it would never return.

use strict;
use warnings;

use List::Util qw(first);
use Test::More;
use Time::HiRes qw(sleep);

use Spinstress::Server::Session;
use Spinstress::System qw(write_file spawn reap as_user);
use TestCommand qw(start finish fails without_probes traced);
use TestServer qw(wait_until is_alive freeze thaw);

my $server = TestServer->new(max_connections => 20, superuser_reserved_connections => 19);
my $cluster = $server->{cluster};
my $PATH = without_probes($server);

$server->load_probe('probe_hold_lwlock(bool, int) RETURNS void');

sub start_trace
{
	my ($duration, $conninfo) = @_;
	return start([ qw(trace --json --duration), $duration, '-d', $server->conninfo . ' ' . ($conninfo // '') ],
		env => { PATH => $PATH });
}

# Start a trace, and wait until it has sampled.  A sample is known by its start, since the server keeps only 1 kB of it.
sub start_sampling
{
	my (@arguments) = @_;
	my $began = $server->query('SELECT now()');
	my $child = start_trace(@arguments);

	wait_until(
		'it has sampled',
		sub {
			die 'the trace has already ended: ', explain finish($child) unless is_alive($child->{pid});
			$server->query(
				"SELECT 1 FROM pg_stat_activity WHERE state = 'idle' AND query ~ '^SET LOCAL' AND query_start > '$began'"
			);
		});
	return $child;
}

# Assert a gap of such a cause and at least this many seconds, what the headline says, and that it is not calm.
sub has_gap
{
	my ($trace, $cause, $seconds, $headline, $name) = @_;
	my $gap = first { $_->{cause} =~ /^(?:$cause)\z/ } @{ $trace->{gaps} };

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(
		$gap
		  && $gap->{seconds} >= $seconds
		  && $gap->{seconds} <= $trace->{seconds}
		  && $trace->{headline} =~ $headline
		  && $trace->{headline} !~ /was idle|not the problem/,
		$name)
	  || diag explain $trace;
}

# Sessions that wait for a lock which the first of them holds.
sub queue
{
	my ($conninfo) = @_;
	my @psql = ("$PATH/psql", $server->conninfo . " $conninfo");
	my ($holder, @waiters) = map { Spinstress::Server::Session->new(\@psql, \%ENV) } 0 .. 3;

	$holder->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
	$_->submit('SELECT pg_advisory_xact_lock(1)') for @waiters;
	return ($holder, @waiters);
}

{
	my $holder = $cluster->session;
	my $child = start_sampling('5s');

	# The lock may be taken between two samples, or in the middle of one.
	$holder->query('SELECT probe_hold_lwlock(true, 2000000)');
	has_gap(
		traced($child),
		'held|slow' => 1,
		qr/did not answer for [\d.]+ of 5 s.* ProcArrayLock/, 'ProcArrayLock is held a while');

	$child = start_sampling('3s');
	$holder->submit('SELECT probe_hold_lwlock(true, 600000000)');
	$server->wait_for_sleep($holder);
	has_gap(traced($child), silent => 0.5, qr/did not answer.* ProcArrayLock/, 'or beyond the end');
	has_gap(traced(start_trace('1s')), silent => 1, qr/^The server did not answer for 1.0 of 1 s/, 'or from the start');
	kill 'TERM', $holder->{pid};
	$holder->answer;
}

# A sample reads the name of a role only when it first finds a session of that role at work.
{
	$server->query('CREATE ROLE other LOGIN SUPERUSER');

	my $other = Spinstress::Server::Session->new([ "$PATH/psql", $server->conninfo . ' user=other' ], \%ENV);
	my $holder = $cluster->session;
	my $child = start_sampling('5s');

	$holder->query('BEGIN; LOCK pg_authid');
	$other->submit('SELECT pg_sleep(2)');
	$holder->query('SELECT pg_sleep(2); COMMIT');
	has_gap(traced($child), slow => 0.5, qr/^(?!.*pooler).*had begun the query/, 'a sample is held up halfway');
}

$server->while_looping(
	['PERFORM probe_hold_lwlock(true, 60000); PERFORM pg_sleep(0.02)'],
	sub {
		has_gap(
			traced(start_trace('2s')),
			held => 0,
			qr/samples waiting.* ProcArrayLock/, 'or briefly, again and again');
	});

{
	my $child = start_sampling('5s');
	my $ours = q{FROM pg_stat_activity WHERE application_name = 'spinstress'};

	# A backend that is ended in the middle of a query does not always get to tell its client why.
	freeze($child->{pid});
	wait_until('its sample is answered', sub { !$server->query("SELECT 1 $ours AND state <> 'idle'") });
	$server->query("SELECT pg_terminate_backend(pid) $ours");
	thaw($child->{pid});

	my @queue = queue('');
	my $trace = traced($child);

	has_gap(
		$trace,
		lost => 0,
		qr/no connection for .* wait is for Lock:advisory/, 'after its connection is ended, it goes on');
	like("@{ $trace->{missing} }", qr/cover only a part.*administrator command/, 'and gives the reason');
}

{
	my $child = start_sampling('5s');

	$cluster->stop('immediate');
	sleep 1;
	$server->restart;
	$server->after_start;
	has_gap(traced($child), lost => 0.5, qr/^(?!.*spinlock).*no connection/, 'a restart is no stuck spinlock');
}

{
	my $child = start_sampling('3s');

	freeze($child->{pid});
	sleep 1.5;
	thaw($child->{pid});
	cmp_ok(scalar @{ traced($child)->{gaps} }, '>', 0, 'time for which it was stopped is a gap too');
}

$server->query('CREATE ROLE monitor LOGIN IN ROLE pg_monitor');
fails(
	finish(start_trace('1s', 'user=monitor')),
	1,
	'all connection slots were taken.* as a superuser',
	'no slot is free');

SKIP:
{
	my $pgbouncer = first { -x } map { "$_/pgbouncer" } split(/:/, $ENV{PATH}), '/usr/sbin'
	  or skip 'needs pgbouncer', 3;

	# An old pgbouncer refuses the newest libpq's first offer.
	local $ENV{PGMAXPROTOCOLVERSION} = '3.0';

	as_user($cluster->{user}, sub { write_file("$cluster->{data}/pooler.ini", <<"END") });
[databases]
postgres = host='$cluster->{data}' port=5432 user=postgres
[pgbouncer]
unix_socket_dir = $cluster->{data}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 4
END
	my $pooler = spawn([ qw(timeout 120), $pgbouncer, '-q', "$cluster->{data}/pooler.ini" ], $cluster->as_server);

	wait_until('the pooler listens', sub { -e "$cluster->{data}/.s.PGSQL.6432" });
	cmp_ok(traced(start_trace('1s', 'port=6432'))->{looks}, '>', 0, 'a trace works through a pooler');

	my @queue = queue('port=6432');
	$server->wait_for_events(3, 'advisory');
	has_gap(traced(start_trace('2s', 'port=6432')), queued => 0.5, qr/likely cause is a pooler/, 'whose pool is full');

	$queue[0]->query('COMMIT');
	$_->answer for @queue[ 1 .. 3 ];

	my $child = start_sampling('4s', 'port=6432');

	$_->query('BEGIN') for @queue;
	sleep 1.5;
	$_->query('COMMIT') for @queue;
	has_gap(traced($child), queued => 0.5, qr/likely cause is a pooler/, 'or was so for a while');
	kill 'TERM', $pooler;
	reap($pooler);
}

done_testing();
