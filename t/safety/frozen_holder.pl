# A holder that is frozen harms neither its waiters nor the server, with any lock.

use strict;
use warnings;

use Test::More;
use Time::HiRes qw(sleep);

use TestServer qw(wait_until freeze thaw);

my $server = TestServer->new;
my $stalling = 'stall=50ms stall_every=1';

# One writer and two readers, so that each may be frozen and each may wait.
my @cases = (
	(   map { [ $_, $stalling ] } $server->strategies('locks'),
		'sysv wait=poll',
		'postgres spins=10',
		'ticket park=sleep',
		'mcs park=yield'),
	(map { [ $_, "$stalling reads=0/100" ] } $server->shared_locks));

for my $case (@cases)
{
	my ($strategy, $workload) = @$case;
	my $name = "$strategy, $workload";

	# More signals than it takes sleeps to reach the PANIC; and then a cancel.
	$server->start_run($strategy, workload => $workload);
	my $holder = $server->freeze_holder;
	my @waiters = grep { $_ != $holder->{pid} } map { $_->{pid} } $server->workers;
	for (1 .. 1200)
	{
		kill $_, @waiters for qw(USR1 USR2 HUP INT URG PWR CONT);
		sleep 0.0001;
	}
	kill 'INT', $server->{caller}{pid};
	$server->fails_with('57014', qr/user request/, "$name: showered, then cancelled behind a frozen holder");
	ok(wait_until('only the holder is left', sub { $server->workers == 1 }), "$name: waiters leave without it")
	  unless $strategy =~ /^lwlock/;
	thaw($holder->{pid});
	$server->unharmed("$name: frozen holder and a cancel");

	$holder =
	  $server->freeze_holder_in_time(sub { $server->run_sql($strategy, workload => $workload, duration => "$_[0] s") });
	$server->fails_with(
		'57000',
		qr/worker $holder->{number} \(PID $holder->{pid}\) is not responding/,
		"$name: frozen at the stop");
	thaw($holder->{pid});
	$server->unharmed("$name: frozen at the stop");
}

# The postmaster passes SIGTERM on to the workers.  If it is late, none of them answers, but only one is frozen.
# Under this workload, each worker always holds the lock or has a place in its queue, so freezing any stops all.
{
	$server->start_run('ticket park=sleep', workload => $stalling);
	my ($last) = sort { $b->{number} <=> $a->{number} } $server->workers;

	freeze($last->{pid});
	freeze($server->{postmaster});
	$server->fails_with(
		'57000',
		qr/worker $last->{number} \(PID $last->{pid}\) is not responding/,
		'the frozen worker is named, and not the first that has had no signal');
	thaw($server->{postmaster});
	thaw($last->{pid});
	$server->unharmed('a frozen worker and a frozen postmaster');
}

done_testing();
