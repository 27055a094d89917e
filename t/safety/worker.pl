# Whatever happens to a worker, the caller is told who and why, and the server
# is unharmed.

use strict;
use warnings;

use IPC::SysV qw(IPC_RMID);
use Test::More;
use Time::HiRes qw(sleep);

use TestServer qw(freeze thaw terminate is_alive);

my $server = TestServer->new;
my @stalling = (workload => 'stall=50ms stall_every=1');

sub named
{
	my ($worker, $cause) = @_;
	return qr/worker $worker->{number} \(PID $worker->{pid}\) $cause/;
}

sub waiters_behind
{
	my ($holder) = @_;
	return grep { $_->{pid} != $holder->{pid} } $server->workers;
}

for my $strategy ($server->strategies('locks'), $server->parking_queue_locks)
{
	for my $role (qw(holder waiter))
	{
		$server->start_run($strategy, workload => "$stalling[1] reads=0/100/50");
		my $holder = $server->freeze_holder;
		my ($victim) = $role eq 'holder' ? $holder : waiters_behind($holder);

		terminate($victim->{pid});
		thaw($holder->{pid});
		$server->fails_with('57000', named($victim, 'was terminated'), "$strategy, $role terminated");
		$server->unharmed("$strategy, $role terminated");
	}
}

for my $strategy ($server->strategies('controls'))
{
	$server->start_run($strategy);
	my ($victim) = $server->workers;
	kill 'TERM', $victim->{pid};
	$server->fails_with('57000', named($victim, 'was terminated'), "$strategy, terminated");
	$server->unharmed("$strategy, terminated");
}

{
	$server->start_run('s_lock', @stalling, iters => 1000);
	my $holder = $server->freeze_holder;
	$server->fails_with('57000', named($holder, 'is not responding'), 'a frozen holder, and no deadline');
	thaw($holder->{pid});
	$server->unharmed('a frozen holder, and no deadline');
}

{
	my $iters;
	my $holder =
	  $server->freeze_holder_in_time(sub { $server->run_sql('ticket', @stalling, iters => $iters = 8 * $_[0]) });
	sleep 0.3;
	thaw($holder->{pid});
	is($server->answer->{output}, 3 * $iters, 'a short freeze only delays the run');
}

# Time that a worker loses to a freeze, or to the hypervisor, is no wait for a lock.
{
	$server->start_run(
		'tas',
		workers => 2,
		iters => 200,
		workload => 'think=9ms/10ms locks=2 pick=own',
		column => q{warnings::text LIKE '%starved%'});
	my $frozen = freeze(($server->workers)[0]{pid});
	sleep 2;
	thaw($frozen);
	is($server->answer->{output}, 'f', 'a worker that never waited is not called starved');
}

# These two cannot be blocked, so they must end the run.
for my $case ([ ALRM => 'received a stray SIGALRM' ], [ TERM => 'was terminated' ])
{
	for my $strategy (qw(s_lock lwlock))
	{
		$server->start_run($strategy, @stalling);
		my $holder = $server->freeze_holder;
		my ($victim) = waiters_behind($holder);
		for (1 .. 1500)
		{
			last unless is_alive($victim->{pid});
			kill $case->[0], $victim->{pid};
			sleep 0.0001;
		}
		thaw($holder->{pid});
		$server->fails_with('57000', named($victim, $case->[1]), "$strategy, showered with SIG$case->[0]");
		$server->unharmed("$strategy, showered with SIG$case->[0]");
	}
}

# The handler of one that is not waiting at all must let it run to the exit.
for my $strategy (qw(s_lock lwlock))
{
	$server->start_run($strategy, workers => 1, workload => 'hold=10ms');
	my ($victim) = $server->workers;
	for (1 .. 100)
	{
		last unless is_alive($victim->{pid});
		kill 'ALRM', $victim->{pid} for 1 .. 100;
	}
	$server->fails_with('57000', named($victim, 'received a stray SIGALRM'), "$strategy, showered at work");
	$server->unharmed("$strategy, showered at work");
}

for my $role (qw(late ready))
{
	my ($late, $ready) = $server->start_run_at_gate($server->run_sql('sysv'));
	my $victim = $role eq 'late' ? $late : $ready;

	terminate($victim->{pid});
	thaw($late->{pid});
	$server->fails_with('57000', named($victim, 'was terminated'), "a $role worker terminated at the gate");
	$server->unharmed("a $role worker terminated at the gate");
}

{
	my ($late) = $server->start_run_at_gate($server->run_sql('postgres'));
	$server->fails_with('57000', named($late, 'is not responding'), 'frozen before it is ready');
	thaw($late->{pid});
	$server->unharmed('frozen before it is ready');
}

$server->forbid_forks(1);
$server->caller_session->submit($server->run_sql('sysv'));
$server->fails_with('53000', qr/worker \d could not be started/, 'fork fails');
like($server->new_log, qr/could not fork/, 'the log has the reason');
$server->forbid_forks(0);
$server->unharmed('fork fails');

{
	$server->start_run('sysv');
	is(scalar(() = $server->leftovers), 3, 'a run has a segment, its mapping and a semaphore set that could leak');
	semctl $server->semaphore_set, 0, IPC_RMID, 0 or die "could not remove the set: $!\n";
	$server->fails_with('58000', qr/could not wait for its lock/, 'the semaphore set is removed');
	$server->unharmed('the semaphore set is removed');
}

done_testing();
