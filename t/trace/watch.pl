# A watch reports a real server's stalls at once, outlives that server, and holds nothing up.
#
# An overloaded machine has stalls of its own, so these tests look for the reports that they expect, and allow others.
# Each fault lasts until the watch has had its chance.  t/trace/stalls.pl has the rules, with a simulated clock.

use strict;
use warnings;

use JSON::PP qw(decode_json);
use List::Util qw(any first);
use Test::More;
use Time::HiRes qw(time);

use Spinstress::System qw(read_file write_file proc_file as_user);
use Spinstress::Trace::Sample::LoginFailure;
use TestCommand qw(start finish spinstress fails without_probes flowed start_of);
use TestServer qw(wait_until is_alive freeze thaw);
use TestTrace qw(session blocked);

my $server = TestServer->new;
my $cluster = $server->{cluster};

$server->query(<<'END');
CREATE ROLE monitor LOGIN IN ROLE pg_monitor;
CREATE ROLE guarded LOGIN IN ROLE pg_monitor PASSWORD 'right';
CREATE ROLE blind LOGIN;
CREATE TABLE accounts AS SELECT 1 AS id
END
as_user(
	$cluster->{user},
	sub {
		write_file("$cluster->{data}/pg_hba.conf",
			"local all guarded scram-sha-256\nlocal all,replication all trust\n");
	});

my $standby = $server->new_standby('standby');
my %running;

END { kill 'TERM', keys %running }

# Takes the rest of a connection string, and further arguments.
sub start_watch
{
	my ($conninfo, @arguments) = @_;
	my $watch = start([ qw(trace --watch -d), $server->conninfo . " user=monitor $conninfo", @arguments ],
		env => { PATH => without_probes($server) });

	return $running{ $watch->{pid} } = $watch;
}

# Send a watch a signal, or none, and wait for it to end.
sub stop
{
	my ($watch, $signal) = @_;

	kill $signal, $watch->{pid} if $signal;
	wait_until('the watch ends', sub { !is_alive($watch->{pid}) });
	return finish(delete $running{ $watch->{pid} });
}

sub printed
{
	my ($watch, $handle) = @_;
	return read_file($watch->{ $handle // 'stdout' }->filename);
}

sub reports
{
	my ($watch) = @_;
	return map { decode_json($_) } printed($watch) =~ /^.*\n/mg;
}

sub blaming
{
	my ($watch, $holder) = @_;
	return grep {
		any { ($_->{pid} // 0) == $holder->{pid} }
		  @{ $_->{culprits} }
	} reports($watch);
}

# Wait for a report with this cause, after so many others.
sub reported
{
	my ($watch, $cause, $skipped) = @_;

	return wait_until(
		"there is a report of $cause",
		sub {
			my @reports = reports($watch);
			first { "@{ $_->{causes} }" =~ $cause } @reports[ $skipped .. $#reports ];
		});
}

# Wait until a watch has begun this many further samples of a server, and for at least so many seconds.
sub samples
{
	my ($of, $count, $seconds) = @_;
	my ($since, $until, %starts) = ($of->query('SELECT now()'), time + ($seconds // 0));
	my $sql = "SELECT query_start FROM pg_stat_activity WHERE application_name = 'spinstress' "
	  . "AND query ~ '^SET LOCAL' AND query_start > '$since'";

	return wait_until('the watch takes its samples',
		sub { $starts{$_} = 1 for split /\n/, $of->query($sql); keys %starts >= $count && time >= $until });
}

# Return a session that locks a table, and one that waits for it.
sub stall
{
	my ($on) = @_;
	my $holder = session($on, 'holder', q{BEGIN; LOCK accounts; SELECT 'secret'});

	return ($holder, blocked($on, 1, q{SELECT 'secret' FROM accounts}));
}

sub release
{
	my ($holder, $waiter) = @_;

	$holder->query('COMMIT');
	return $waiter->output;
}

fails(spinstress(qw(trace --watch --duration 5s)), 2, 'until it is interrupted', 'a watch takes no duration');
fails(stop(start_watch('dbname=misspelt')), 1, 'misspelt', 'a misspelt database is an error');
fails(stop(start_watch('user=guarded password=wrong')), 1, 'password authentication failed', 'so is a wrong password');
is(scalar(() = $server->new_log =~ /password authentication failed/g), 1, 'which is tried once');
fails(stop(start_watch('user=blind')), 1, 'GRANT pg_monitor', 'and so is a role that cannot see the waits');

is_deeply(
	[
		map { Spinstress::Trace::Sample::LoginFailure::classify("connection to server at $_", {})->{kind} }
		  '"login-db", port 5432 failed: Connection refused',
		'"pooler", port 6432 failed: ERROR:  server login has been failing, try again later (server_login_retry)'
	],
	[qw(unreachable unavailable)],
	'a server that is down is not taken for a refusal by the word "login"');

my $hosts = "host='$cluster->{data},$standby->{cluster}{data}' target_session_attrs=read-write";
my $watch = start_watch($hosts, '--json');

{
	samples($server, 3);
	is(getpriority(0, $watch->{pid}), getpriority(0, 0), 'a watch keeps no raised priority');

	my $before = time;
	my ($holder, $waiter) = stall($server);
	my $after = time;

	samples($server, 10, 2);
	release($holder, $waiter);

	my $report = wait_until('the stall is reported', sub { (blaming($watch, $holder))[0] });
	my $start = start_of($report);

	ok($start <= $after && $start + 1 + $report->{seconds} >= $before, 'a stall is reported with its time');
	ok($report->{ongoing} || !defined $report->{culprits}[0]{statement}, 'with no statement once it is over');
	cmp_ok($report->{before}{looks}, '>', 0, 'and with the seconds before it');
}

{
	my $text = start_watch('application_name=text');
	my ($holder, $waiter) = stall($server);
	my $report = wait_until('the stall is reported', sub { (blaming($watch, $holder))[0] });

	wait_until('and as text', sub { printed($text) =~ /Process $holder->{pid} / });
	samples($server, 4);
	is(scalar blaming($watch, $holder), 1, 'a stall that goes on is reported once');
	like(
		flowed(stop($text, 'INT')->{stdout}),
		qr/A stall began at \d{4}-\S+, and goes on after .* holds table public.accounts .* SELECT \? FROM accounts/,
		'in text too');
	unlike(printed($watch) . printed($text), qr/secret/, 'literals are masked');

	$server->query($report->{culprits}[0]{statement});
	is($waiter->answer($TestServer::TIMEOUT)->{sqlstate}, '00000', 'its statement frees the waiter');
	ok(wait_until('it ends', sub { printed($watch, 'stderr') =~ /began at \Q$report->{started_at}\E ended after/ }),
		'and its end is told on standard error');
}

{
	my $ours = q{FROM pg_stat_activity WHERE application_name = 'spinstress'};

	freeze($watch->{pid});
	wait_until('its sample is answered', sub { !$server->query("SELECT 1 $ours AND state <> 'idle'") });
	is($server->query("SELECT count(*) $ours AND (backend_xmin IS NOT NULL OR pid IN (SELECT pid FROM pg_locks))"),
		0, 'between samples it has no snapshot and no lock');
	$server->query("SELECT pg_terminate_backend(pid) $ours");
	thaw($watch->{pid});
	samples($server, 2);

	my $skipped = reports($watch);
	my $backend = freeze($server->query("SELECT pid $ours"));

	like(reported($watch, qr/no_answer/, $skipped)->{headline}, qr/did not answer/, 'a silence is a stall');
	ok(wait_until('it has a new backend', sub { $server->query("SELECT 1 $ours AND pid <> $backend") }),
		'and a connection that stays silent is replaced');
	thaw($backend);
}

{
	samples($server, 4, 2);

	my $skipped = reports($watch);

	kill 'KILL', $server->query(q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'});
	wait_until('the old sessions are gone', sub { !is_alive($server->{bystander}{pid}) });
	$server->after_start;
	ok(reported($watch, qr/restart|no_answer/, $skipped), 'a crash is a stall, however soon the server is back');
	samples($server, 4, 2);
	$skipped = reports($watch);
	delete $server->{bystander};
	kill 'TERM', $server->{postmaster};
	ok(wait_until('the server stops', sub { !is_alive($server->{postmaster}) }), 'a smart shutdown gets past a watch');

	my $early = start_watch('application_name=early', '--json');

	like(reported($_->[0], qr/no_answer/, $_->[1])->{headline}, qr/no connection|did not answer/, $_->[2])
	  for [ $watch, $skipped, 'which reports it' ], [ $early, 0, 'as does one that starts while the server is down' ];
	is(stop($early, 'INT')->{status}, 0, 'Ctrl-C is no failure');
}

{
	$standby->query('SELECT pg_promote()');
	samples($standby, 4, 2);

	my ($holder, $waiter) = stall($standby);

	samples($standby, 10, 2);

	my @children = split ' ', proc_file($watch->{pid}, "task/$watch->{pid}/children");
	my $result = stop($watch, 'TERM');

	is(scalar blaming($watch, $holder), 1, 'it follows a failover, and SIGTERM loses no stall');
	is_deeply([ $result->{status}, grep { !/^The stall that began/ } split /^/, $result->{stderr} ],
		[0], 'it ends with no error');
	is_deeply([ map { is_alive($_) ? 'alive' : 'gone' } @children ], ['gone'], 'and with its one child process');
}

done_testing();
