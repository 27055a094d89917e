# Workers that stay for many runs inherit nothing, and every promise holds between their runs.

use strict;
use warnings;

use Test::More;

use Spinstress::System qw(read_file);
use TestCommand qw(spinstress);
use TestServer qw(wait_until freeze thaw terminate is_alive);

my $server = TestServer->new;
my ($cpu) = read_file('/proc/self/status') =~ /^Cpus_allowed_list:\s*(\d+)/m;

# A step ends in the pids of its workers.
$server->query(<<'END');
CREATE FUNCTION step(workers int, strategy text = 'tas', workload text = '', duration interval = '1ms',
                     same_crew boolean = true, warm_up boolean = false, OUT r spinstress_result, OUT pids int[])
LANGUAGE plpgsql AS $$
BEGIN
    r := _spinstress_make_step(workers, strategy, workload, duration, same_crew, warm_up);
    pids := ARRAY(SELECT pid FROM spinstress_last_workers());
END $$
END

sub ask
{
	my ($sql) = @_;
	return $server->caller_session->query($sql);
}

# End the pool that the caller keeps, and check for harm.
sub unharmed
{
	my ($name) = @_;

	ask('SELECT spinstress_run(1, 1)');
	return $server->unharmed($name);
}

# Worker 1 is in an endless run, and workers 2 and 3 sleep.  Returns all three.
sub start_beside_sleepers
{
	$server->caller_session->submit(q{SELECT step(3), step(1, 'sysv', '', '1h')});
	$server->wait_for_workers(2, qr/idle/);
	$server->wait_for_workers(1, qr/running/);
	return $server->workers;
}

# How many workers the server launches for some code.
sub launches
{
	my ($code) = @_;
	my $count = sub { scalar(() = $server->new_log =~ /starting background worker process "spinstress/g) };
	my $before = $count->();

	$code->();
	return $count->() - $before;
}

$server->query('ALTER SYSTEM SET log_min_messages = debug1; SELECT pg_reload_conf()');
wait_until('the postmaster has reloaded', sub { $server->new_log =~ /"log_min_messages" changed/ });

is(launches(sub { ask('SELECT count(spinstress_run(2, i)) FROM generate_series(1, 5) i') }),
	10, 'spinstress_run has workers of its own');
cmp_ok(launches(sub { ask(q{SELECT count(*) FROM spinstress_trials('{1,2}', '{tas,ttas}', '', '1ms', 50)}) }),
	'<', 100, 'the 300 places in the runs of a sweep take few workers');
is(scalar $server->workers, 0, 'which are gone when it returns');
cmp_ok(
	launches(
		sub {
			spinstress('report', '-d', $server->conninfo,
				qw(--workers 2 --strategy tas|ttas --workload hold=0 --duration 1ms --rounds 75));
		}),
	'<',
	100,
	'so do those of the command');
is(scalar $server->workers, 0, 'which are gone when it ends');
$server->query('ALTER SYSTEM RESET log_min_messages; SELECT pg_reload_conf()');
$server->after_exits;

is(ask(<<'END'), 't|t|f', 'a run takes the first workers of the pool, unless it is to have a new one');
SELECT b = a[:1], c[:2] = a, d && c FROM (SELECT (step(3)).pids[:2] AS a, (step(1)).pids AS b, (step(3)).pids AS c, (step(3, same_crew => false)).pids AS d) s
END

# The first run leaves all that it can behind.  The second has one worker for each lock, so it never waits.
is(ask(<<"END"), '', 'each strategy after each other inherits no counter, wait, lock state or timer');
CREATE FUNCTION pg_temp.clean_after(first text, second text) RETURNS boolean LANGUAGE plpgsql AS \$\$
DECLARE
    before record := step(3, first, 'reads=0/50 latency=on cpus=$cpu stall=100us stall_every=2 fault_every=3', '300us');
    after record := step(2, second, 'locks=2 pick=own latency=on', '200us');
BEGIN
    RETURN after.pids = before.pids[:2] AND (after.r).lost_updates = 0 AND coalesce((after.r).contended, 0) = 0
           AND coalesce((after.r).spins, 0) + coalesce((after.r).sleeps, 0) = 0
           AND (SELECT sum(count) = (after.r).acquisitions AND max(low_ns) = 0 FROM spinstress_last_histogram()) IS NOT FALSE;
END \$\$;
SELECT FROM step(3, 'tas', 'locks=2 reads=50 latency=on') WHERE pids IS NULL;
SELECT a.name, b.name FROM spinstress_strategies() a, spinstress_strategies() b
WHERE a.available AND b.available AND NOT pg_temp.clean_after(a.name, b.name)
END

is(ask(<<"END"), 't|t', 'nor its pinning');
CREATE FUNCTION pg_temp.allowed(pid int) RETURNS text LANGUAGE sql
    AS \$\$ SELECT substring(pg_read_file('/proc/' || pid || '/status') FROM 'Cpus_allowed_list:\\s*(\\S+)') \$\$;
SELECT pg_temp.allowed((step(2, 'tas', 'cpus=$cpu')).pids[2]) = '$cpu',
       pg_temp.allowed((step(2)).pids[2]) = pg_temp.allowed(pg_backend_pid())
END
is(ask(<<'END'), 't', 'nor spins_per_delay');
SELECT FROM step(2, 'postgres spins=1000000000') WHERE pids IS NULL;
SELECT (r).spins <= 1001 * ((r).sleeps + (r).contended + 2) FROM step(2, 'postgres', 'stall=20ms stall_every=1', '100ms')
END
is(ask(<<'END'), 1, 'nor pages for its faults');
SELECT count(DISTINCT substring(pg_read_file('/proc/' || (step(1, 'tas', 'fault_every=' || i)).pids[1] || '/status') FROM 'VmSize:\s*(\d+)'))
FROM generate_series(1, 5) i
END

is(ask(<<"END"), '', 'a warm-up leaves every count consistent');
CREATE FUNCTION pg_temp.consistent(r spinstress_result) RETURNS boolean LANGUAGE sql AS \$\$
    SELECT r.lost_updates = 0 AND r.contended <= r.acquisitions
           AND r.acquisitions = (SELECT coalesce(sum(count), 0) FROM spinstress_last_histogram())
           AND (SELECT min(acquisitions) >= 0 FROM spinstress_last_modes()) IS NOT FALSE \$\$;
SELECT name FROM spinstress_strategies()
WHERE available AND name <> 'nolock'
  AND NOT pg_temp.consistent((step(4, name, 'reads=50 hold=200ns latency=on cpus=$cpu', '10ms', warm_up => true)).r)
END

# Seven workers on one CPU warm up for 14 ms, and then have 2 ms.
is(ask(<<"END"), 't|t|t', 'and its time, work and CPU time are not counted');
SELECT min(extract(epoch FROM (r).started_at - began)) >= 0.014, bool_and((r).acquisitions * 0.01 < 2 * (r).elapsed_ms + 0.1),
       min((r).cpu_ms - (r).elapsed_ms) < 5
FROM (SELECT clock_timestamp() AS began, (step(7, 'atomic', 'think=10us cpus=$cpu', '2ms', warm_up => true)).r FROM generate_series(1, 10) OFFSET 0) s
END
unharmed('many runs of one pool');

my %faults = (
	'cancelled' => sub { kill 'INT', $server->{caller}{pid}; $server->fails_with('57014', qr/user request/, @_) },
	'terminated' => sub {
		kill 'TERM', $server->{caller}{pid};
		$server->fails_with('lost', qr/administrator command/, @_);
		$server->drop_caller;
	},
	'client killed' => sub {
		my $pid = $server->{caller}{pid};
		kill 'KILL', $server->{caller}{client};
		ok(wait_until('the caller is gone', sub { !is_alive($pid) }), $_[0]);
		$server->drop_caller;
	});

for my $fault (sort keys %faults)
{
	start_beside_sleepers();
	$faults{$fault}->("beside sleepers, $fault");
	$server->unharmed("beside sleepers, $fault");

	my $sleeper = freeze((start_beside_sleepers())[2]{pid});
	$faults{$fault}->("beside a frozen sleeper, $fault");
	thaw($sleeper);
	$server->unharmed("beside a frozen sleeper, $fault");
}

{
	my (undef, $sleeper) = start_beside_sleepers();

	kill $_, $sleeper->{pid} for (qw(USR1 USR2 HUP INT URG PWR CONT ALRM)) x 200;
	terminate($sleeper->{pid});
	$server->fails_with(
		'57000',
		qr/worker 2 \(PID $sleeper->{pid}\) was terminated/,
		'a sleeper takes no notice of signals but SIGTERM');
	$server->unharmed('a sleeper terminated');
}

# Hold the pool between two runs.  Worker 1 is frozen, so that it cannot end the pool by its idle timeout.
sub hold_pool
{
	return @{
		wait_until(
			'a pool is held',
			sub {
				my @pids = ask('SELECT (step(3)).pids') =~ /\d+/g;

				freeze($pids[0]);
				return \@pids if $server->workers == 3;
				thaw($pids[0]);
				return;
			})
	};
}

{
	my @pids = hold_pool();

	terminate($pids[2]);
	thaw($pids[0]);
	$server->{caller}->submit('SELECT step(1)');
	$server->fails_with('57000', qr/worker 3 \(PID $pids[2]\) was terminated/, 'a worker terminated between two runs');
	$server->unharmed('a worker terminated between two runs');
}

for my $same_crew (qw(true false))
{
	my ($frozen) = hold_pool();

	$server->{caller}->submit("SELECT step(3, same_crew => $same_crew)");
	$server->fails_with(
		'57000',
		qr/worker 1 \(PID $frozen\) is not responding/,
		"a worker frozen between two runs, same_crew $same_crew");
	thaw($frozen);
	$server->unharmed('a worker frozen between two runs');
}

{
	my ($frozen) = hold_pool();

	kill 'TERM', $server->{caller}{pid};
	ok( wait_until('the others are gone', sub { $server->workers == 1 }),
		'an idle caller that is terminated takes its pool along');
	$server->drop_caller;
	thaw($frozen);
	$server->unharmed('an idle caller terminated');
}

{
	$server->caller_session->submit(q{SELECT count(*) FROM spinstress_trials('{1,3}', '{tas,sysv}', '', '20ms', 25)});
	$server->wait_for_workers(3, qr/idle|running/);
	my $leader = freeze($server->{caller}{pid});

	ok(wait_until('no worker is left', sub { !$server->workers }), 'the pool of a frozen caller gives up its slots');
	thaw($leader);
	is($server->answer->{output}, 100, 'and the sweep goes on with another');
	$server->unharmed('a frozen caller');
}

for my $signal (qw(INT QUIT KILL))
{
	start_beside_sleepers();
	my $leader = freeze($server->{caller}{pid});

	kill $signal, $server->{postmaster};
	ok(wait_until('no worker is left', sub { !$server->workers }), "sleepers follow a postmaster that gets SIG$signal");
	thaw($leader);
	$server->restart;
	unlike($server->new_log, qr/PANIC/, 'with no PANIC');
	$server->after_start;
	unharmed("SIG$signal for the postmaster");
}

done_testing();
