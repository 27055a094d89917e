# What needs many workers, chosen CPUs, or a look from outside.

use strict;
use warnings;

use Test::More;

use Spinstress::System qw(read_file run spawn reap);
use TestServer qw(freeze thaw);

my $server = TestServer->new(max_worker_processes => 513);
my ($first) = read_file('/proc/self/status') =~ /^Cpus_allowed_list:\s*(\d+)/m;

is($server->query('SELECT acquisitions, lost_updates FROM spinstress_run(512, 10)'), '5120|0', '512 workers');

# So many may still be leaving when the cancel is answered.
$server->start_run('mcs', workers => 512);
kill 'INT', $server->{caller}{pid};
$server->fails_with('57014', qr/user request/, '512 workers are cancelled');
is($server->{caller}->query($server->run_sql('tas', workers => 512, iters => 1)), 512, 'and all slots can be had at once');

is($server->spins_per_delay, $server->{spins_per_delay}, 'so many exits leave spins_per_delay alone');

for my $strategy (grep { $_ ne 'nolock' } $server->strategies)
{
	is( $server->query(<<"END"), "0|t\n$first", "$strategy on a uniprocessor");
SELECT lost_updates, warnings::text LIKE '%more workers than CPUs: 3 on 1%'
FROM spinstress_run(3, 100000, '$strategy', 'cpus=$first', '30ms');
SELECT DISTINCT cpu FROM spinstress_last_workers()
END
}

is( $server->query(<<'END'), "cpus=all\nt", 'cpus=all gives each worker its own CPU, as far as they go');
SELECT workload FROM spinstress_run(4, 1, workload => 'cpus = ALL');
SELECT count(DISTINCT cpu) = least(4, min(value::int)) FROM spinstress_last_workers(), spinstress_machine()
WHERE name = 'usable_cpus'
END

for my $strategy (qw(ticket mcs ttas))
{
	my $answer = $server->caller_session->submit($server->run_sql($strategy, iters => 1, workload => "cpus=$first"))->answer;
	is(!!($answer->{messages} =~ /NOTICE: .* may crawl/), $strategy ne 'ttas', "$strategy: a notice if it may crawl");
}

# Without wake-ups these could not finish, or for the C library's locks sleep, so many times:
# futex and sysv waits have no timeout, and theirs lasts 250 ms.
for my $strategy ('futex spins=0', 'sysv', 'pthread', 'rwlock')
{
	is( $server->query(<<"END"), '600|t', "$strategy: wake-ups end the waits");
SELECT acquisitions, voluntary_switches - acquisitions > 2 * workers * ceil(elapsed_ms / 250)
FROM spinstress_run(3, 200, '$strategy', 'stall=200us stall_every=1 think=200us')
END
}

# Were it timeouts, of 10 ms each, there could not be so many sleeps in the time.
is($server->query(<<'END'), 't', 'handoff: wake-ups end the waits');
SELECT bool_or(sleeps > 2 * workers * ceil(elapsed_ms / 10))
FROM generate_series(200, 202) iters, spinstress_run(3, iters, 'handoff', 'stall=200us stall_every=1 think=200us')
END

# A waiter that sleeps would otherwise find the lock taken again at every wake-up.
is($server->query(<<'END'), 't', 'handoff starves nobody behind long work');
SELECT max(fairness) > 0.9 FROM generate_series(100, 104) ms, spinstress_run(2, NULL, 'handoff', 'hold=1ms', ms * interval '1ms')
END

# A busy loop takes half of one worker's CPU, also from a lock that sleeps.
SKIP:
{
	skip 'needs two CPUs', 3 if $server->query(q{SELECT value FROM spinstress_machine() WHERE name = 'usable_cpus'}) < 2;

	my $busy_loop = spawn([ 'taskset', '-c', $first, $^X, '-e', 'alarm 60; 1 while 1' ]);
	for my $strategy (qw(postgres futex lwlock))
	{
		is($server->query(<<"END"), 't', "$strategy on a busy machine");
SELECT count(*) FILTER (WHERE warnings::text LIKE '%busy machine: worker 1 %') >= 3
FROM generate_series(100, 104) ms, spinstress_run(2, NULL, '$strategy', 'cpus=all', ms * interval '1ms')
END
	}
	kill 'TERM', $busy_loop;
	reap($busy_loop);
}

# Time that a worker loses to a freeze, or to the hypervisor, is no wait for a lock.
{
	$server->start_run('tas', workers => 2, iters => 200, workload => 'think=9ms/10ms locks=2 pick=own',
		column => q{warnings::text LIKE '%starved%'});
	my $frozen = freeze(($server->workers)[0]{pid});
	sleep 2;
	thaw($frozen);
	is($server->answer->{output}, 'f', 'a worker that never waited is not called starved');
}

{
	my $used = q{SELECT sum(total_bytes) FROM pg_backend_memory_contexts};
	my $runs = q{SELECT count(spinstress_run(1, 1, 'lwlock', 'latency=on')) FROM generate_series(1, 300)};
	$server->query("$runs; $used");
	my $before = $server->query($used);
	$server->query($runs);
	cmp_ok($server->query($used), '<=', $before, 'the caller does not grow');
}

{
	my $answer = $server->caller_session->submit(
		q{SELECT count(*) FROM spinstress_trials('{1}', '{tas}', duration => '1100ms', rounds => 5)})->answer;
	like($answer->{messages}, qr/NOTICE: +\d of 5 runs done, about \d+ s left/, 'long trials report their progress');
}

$server->unharmed('all of these');

# The allowed CPUs are the server's, not the machine's.
run([ 'taskset', '-pc', $first, $server->{postmaster} ], $server->{cluster}->as_server);
$server->caller_session->submit($server->run_sql('tas', workload => 'cpus=' . ($first + 1)));
$server->fails_with('22023', qr/not allowed to use CPU.*Allowed CPUs: $first\./s, 'a CPU outside the allowed set');
is($server->query('SELECT array_agg(DISTINCT workers) FROM spinstress_plan()'), '{1,2,4}', 'default counts for one CPU');

done_testing();
