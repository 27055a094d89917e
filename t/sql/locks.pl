# The tests of locks that need many workers, particular CPUs, or another process.

use strict;
use warnings;

use Test::More;

use Spinstress::System qw(read_file run spawn reap);
use TestServer qw(wait_until);

my $server = TestServer->new(max_worker_processes => 513);
my ($first) = read_file('/proc/self/status') =~ /^Cpus_allowed_list:\s*(\d+)/m;

is($server->query('SELECT acquisitions, lost_updates FROM spinstress_run(512, 10)'), '5120|0', '512 workers');

# So many may still be leaving when the cancel is answered.
$server->start_run('mcs', workers => 512);
kill 'INT', $server->{caller}{pid};
$server->fails_with('57014', qr/user request/, '512 workers are cancelled');
is($server->{caller}->query($server->run_sql('tas', workers => 512, iters => 1)),
	512, 'and all slots can be had at once');

is($server->spins_per_delay, $server->{spins_per_delay}, 'so many exits leave spins_per_delay alone');

for my $strategy (grep { $_ ne 'nolock' } $server->strategies, $server->parking_queue_locks)
{
	is($server->query(<<"END"), "0|t\n$first", "$strategy on a uniprocessor");
SELECT lost_updates, warnings::text LIKE '%more workers than CPUs: 3 workers ran on 1 CPU,%'
FROM spinstress_run(3, 100000, '$strategy', 'cpus=$first', '30ms');
SELECT DISTINCT cpu FROM spinstress_last_workers()
END
}

is($server->query(<<'END'), "cpus=all\nt", 'cpus=all gives each worker its own CPU, as far as they go');
SELECT workload FROM spinstress_run(4, 1, workload => 'cpus = ALL');
SELECT count(DISTINCT cpu) = least(4, min(value::int)) FROM spinstress_last_workers(), spinstress_machine()
WHERE name = 'usable_cpus'
END

my %may_be_slow = (ticket => 1, mcs => 1, 'mcs park=sleep' => 1, 'ticket park=yield' => 0, ttas => 0);
for my $strategy (sort keys %may_be_slow)
{
	my $answer =
	  $server->caller_session->submit($server->run_sql($strategy, iters => 1, workload => "cpus=$first"))->answer;
	is($answer->{messages} =~ /NOTICE: .* may be very slow/ ? 1 : 0,
		$may_be_slow{$strategy}, "$strategy: a notice if it may be very slow");
}

# Without wake-ups these could not finish, or for the C library's locks sleep, so many times:
# futex and sysv waits have no timeout, and theirs lasts 250 ms.
for my $strategy ('futex spins=0', 'sysv', 'pthread', 'rwlock')
{
	is($server->query(<<"END"), '600|t', "$strategy: wake-ups end the waits");
SELECT acquisitions, voluntary_switches - acquisitions > 2 * workers * ceil(elapsed_ms / 250)
FROM spinstress_run(3, 200, '$strategy', 'stall=200us stall_every=1 think=200us')
END
}

# A busy loop takes half of one worker's CPU, also from a lock that sleeps.
SKIP:
{
	skip 'needs two CPUs', 3
	  if $server->query(q{SELECT value FROM spinstress_machine() WHERE name = 'usable_cpus'}) < 2;

	my $busy_loop = spawn([ 'taskset', '-c', $first, $^X, '-e', 'alarm 300; 1 while 1' ]);
	for my $strategy (qw(postgres futex lwlock))
	{
		my $sql =
		  $server->run_sql($strategy, workers => 2, workload => 'cpus=all', duration => '100ms', column => 'warnings');
		ok(wait_until('a run is warned', sub { $server->query($sql) =~ /busy machine: worker 1 / }),
			"$strategy on a busy machine");
	}
	kill 'TERM', $busy_loop;
	reap($busy_loop);
}

$server->unharmed('all of these');

# The allowed CPUs are the server's, not the machine's.
run([ 'taskset', '-pc', $first, $server->{postmaster} ], $server->{cluster}->as_server);
$server->caller_session->submit($server->run_sql('tas', workload => 'cpus=' . ($first + 1)));
$server->fails_with('22023', qr/not allowed to use CPU.*Allowed CPUs: $first\./s, 'a CPU outside the allowed set');
is($server->query('SELECT array_agg(DISTINCT workers) FROM spinstress_plan()'), '{1,2,4}',
	'default counts for one CPU');

done_testing();
