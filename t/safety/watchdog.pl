# What is stuck is stopped long before the server's PANIC, and what is merely slow is not.

use strict;
use warnings;

use Test::More;
use Time::HiRes qw(sleep time);

use TestServer qw(wait_until freeze thaw);

my ($stuck, $slow) = map { TestServer->new } 1, 2;

# With the leader frozen too, only the waiters' own watchdog can end this run.
$stuck->start_run('s_lock', workload => 'stall=50ms stall_every=1');
my @frozen = ($stuck->freeze_holder->{pid}, freeze($stuck->{caller}{pid}));

# Let a worker run only now and then for this many seconds, so that its busy work costs little CPU time.
sub throttle
{
	my ($worker, $seconds) = @_;
	my $end = time + $seconds;

	while (time < $end)
	{
		freeze($worker->{pid});
		sleep 0.2;
		thaw($worker->{pid});
		sleep 0.02;
	}
	return;
}

# The leader gives up after 5 to 10 s without progress.  In the first run, one
# think takes some 20 s; in the second, no counter under a lock ever changes.
for my $workload ('think=200ms loops_per_us=100000', 'reads=100 stall=50ms stall_every=1')
{
	$slow->caller_session->submit($slow->run_sql('rw_add', workers => 1, workload => $workload, duration => '11s'));
	throttle($slow->wait_for_workers(1, qr/running/), 9) if $workload =~ /think/;
	is($slow->answer->{sqlstate}, '00000', "$workload is not taken for stuck");
}

ok(wait_until('the waiters have left', sub { $stuck->workers == 1 }), 'waiters in s_lock() leave by themselves');
thaw(@frozen);
$stuck->fails_with('55P03', qr/starved for 20 seconds/, 'and the caller is told why');
$_->unharmed('long waits') for $stuck, $slow;

done_testing();
