# Waits that outlast the server's stuck-spinlock limit, and the limit on a run
# without a duration.  Each has its own cluster, and all go on at once.

use strict;
use warnings;

use Test::More;
use Time::HiRes qw(sleep time);

use Spinstress::System qw(read_file);
use TestServer qw(wait_until freeze thaw);

my $PAST_THE_PANIC = 200;
my @stalling = (workload => 'stall=50ms stall_every=1');

# The CPU time of a process in nanoseconds, and how often it has been run.
sub schedule
{
	my ($worker) = @_;
	return [ (split ' ', read_file("/proc/$worker->{pid}/schedstat"))[ 0, 2 ] ];
}

# Freeze a worker within the few instructions in which it has an LWLock's wait
# list locked.  Others then keep waking up, only to go back to sleep.
sub freeze_in_wait_list
{
	my ($server) = @_;
	my ($victim, @others) = $server->workers;

	return wait_until(
		'a worker is frozen in the wait list',
		sub {
			freeze($victim->{pid});
			sleep 0.005;
			my @before = map { schedule($_) } @others;
			sleep 0.04;
			my @after = map { schedule($_) } @others;
			my $busy = grep { $after[$_][0] - $before[$_][0] > 1e6 } 0 .. $#others;
			my $restless = grep { $after[$_][1] - $before[$_][1] > 1 } 0 .. $#others;

			return $victim if $restless && !$busy;
			thaw($victim->{pid});
			return;
		});
}

# Each starts a run, and returns the error that it should end in and the
# processes that it has frozen.
my @cases = (
	'lwlock, frozen in the wait list' => sub {
		$_[0]->start_run('lwlock');
		return (qr/not responding/, freeze_in_wait_list($_[0])->{pid});
	},
	'lwlock, frozen in the wait list, and the leader too' => sub {
		$_[0]->start_run('lwlock');
		return (qr/starved/, freeze_in_wait_list($_[0])->{pid}, freeze($_[0]{caller}{pid}));
	},
	(   map {
			my $strategy = $_;
			(   "$strategy behind a frozen holder" => sub {
					$_[0]->start_run($strategy, @stalling);
					return (qr/not responding/, $_[0]->freeze_holder->{pid});
				},
				"$strategy behind a frozen holder, and the leader frozen too" => sub {
					$_[0]->start_run($strategy, @stalling, $strategy eq 's_lock' ? () : (duration => '190s'));
					return (
						$strategy eq 's_lock' ? qr/starved/ : qr/^(?!ERROR)/,
						$_[0]->freeze_holder->{pid},
						freeze($_[0]{caller}{pid}));
				})
		} qw(s_lock postgres lwlock)),
	's_lock with the longest hold and no think time' => sub {
		$_[0]->start_run('s_lock', workload => 'hold=10ms', duration => '195s');
		return qr/starved|^\z/;
	});

my $untimed = TestServer->new;
my @running;

while (my ($name, $start) = splice @cases, 0, 2)
{
	my $server = TestServer->new;
	push @running, [ $name, $server, $start->($server) ];
}
$untimed->start_run('futex', iters => 1e6, @stalling);

sleep $PAST_THE_PANIC;
for my $case (@running)
{
	my ($name, $server, $expected, @frozen) = @$case;

	thaw(@frozen);
	my $answer = $server->answer;
	like($answer->{messages}, $expected, $name);
	diag "$name: ", $answer->{messages} =~ s/\n.*//sr || 'ran to its end';
	$server->unharmed($name);
}

like($untimed->{caller}->answer(600)->{messages}, qr/not done after 10 minutes\n.*duration/,
	'a run without a duration');
$untimed->unharmed('a run without a duration');

done_testing();
