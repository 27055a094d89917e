# Random faults at random moments of random runs.  $SEED and $FAULTS set the
# series; only the timing differs from one time to the next.  Half of the faults
# strike a sweep of short runs, which spends much of its time between them.

use strict;
use warnings;

use List::Util qw(max uniq);
use Test::More;
use Time::HiRes qw(sleep time);

use Spinstress::Server::Session qw(literal);
use TestServer qw(wait_until freeze thaw);

my $seed = $ENV{SEED} // 1;
my $server = TestServer->new;
my @strategies =
  ($server->strategies, $server->parking_queue_locks, 'sysv wait=poll', 'postgres spins=10', 'ttas count=1ms');
my @workloads = (
	'',
	'',
	'hold=1us think=1us',
	'hold=10ms',
	'think=1s',
	'locks=3 cachelines=2',
	'cpus=all latency=all',
	'stall=100ms stall_every=1',
	'stall=1ms stall_every=100 latency=on',
	'reads=90',
	'reads=100',
	'reads=0/100 hold=1us/10ms latency=on',
	'reads=50 stall=10ms stall_every=3',
	'locks=4 pick=own stride=64 fault_every=10 cpus=cores');
my (%count, %slowest, %outcomes, @harm);

sub pick
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

# Cancel until there is an answer: one that comes too early has nothing to cancel.
sub cancel
{
	my ($kind, $interval) = @_;
	my ($start, $answer) = (time);

	until ($answer)
	{
		die "the caller hangs\n" if time - $start > $TestServer::TIMEOUT;
		kill 'INT', $server->{caller}{pid};
		$answer = $server->{caller}->answer($interval // 2);
	}
	$slowest{$kind} = max $slowest{$kind} // 0, time - $start;
	return $answer;
}

sub signal_and_time
{
	my ($kind, $signal, $pid) = @_;
	my $start = time;

	kill $signal, $pid;
	my $answer = $server->answer;
	$slowest{$kind} = max $slowest{$kind} // 0, time - $start;
	return $answer;
}

# A worker of a sweep may be leaving anyway, so go on to others until there is an answer.
sub terminate_worker
{
	my ($pid) = @_;
	my ($start, $answer);

	until ($answer)
	{
		$start = time;
		kill 'TERM', $pid;
		$answer = $server->{caller}->answer(2);
		$pid = wait_until('a worker is there', sub { ($server->workers)[0] })->{pid} unless $answer;
		die "the caller hangs\n" if !$answer && ++$count{'terminate a worker that was leaving'} > 200;
	}
	$slowest{'terminated worker'} = max $slowest{'terminated worker'} // 0, time - $start;
	return $answer;
}

# An endless sweep, by the length of its runs.  Those of the default length have a warm-up if they are crowded.
sub sweep_sql
{
	my ($length, $strategy, $workload, $workers) = @_;
	my $arguments = join ', ', map { literal($_) } [ uniq 1, $workers ], [ $strategy, $strategy ], $workload;

	return $length eq 'default'
	  ? "SELECT count(*) FROM spinstress_settle($arguments, '1h', margin => 0, alpha => 1e-300)"
	  : "SELECT count(*) FROM spinstress_trials($arguments, '$length', 100000)";
}

# Each takes a worker's pid, and returns the caller's answer.
my %faults = (
	'cancel' => sub { cancel('cancel') },
	'repeated cancel' => sub { cancel('cancel', 0.001) },
	'terminate the caller' => sub { signal_and_time('terminated caller', 'TERM', $server->{caller}{pid}) },
	'kill the client' => sub {
		kill 'KILL', $server->{caller}{client};
		return $server->answer;
	},
	'terminate a worker' => \&terminate_worker,
	'freeze a worker a while' => sub {
		freeze($_[0]);
		sleep 0.02;
		thaw($_[0]);
		return cancel('cancel');
	},
	'freeze a worker and cancel' => sub {
		freeze($_[0]);
		my $answer = cancel('cancel behind a frozen worker');
		thaw($_[0]);
		return $answer;
	},
	'shower a worker' => sub {
		kill $_, $_[0] for (qw(USR1 HUP INT URG CONT ALRM USR2)) x 200;
		return cancel('cancel');
	});

srand $seed;
my @series = map {
	[
		pick(sort keys %faults),
		pick(@strategies), pick(@workloads), 1 + int rand 7,
		rand,
		pick(0, 0, rand 0.01, rand 0.05),
		pick((undef) x 3, qw(100us 1ms default))
	]
} 1 .. $ENV{FAULTS} // 2000;

for my $step (@series)
{
	my ($fault, $strategy, $workload, $workers, $which, $pause, $length) = @$step;

	# With no pause, the fault comes as soon as the first worker has been forked.
	$server->caller_session->submit(
		$length
		? sweep_sql($length, $strategy, $workload, $workers)
		: $server->run_sql($strategy, workers => $workers, workload => $workload));
	wait_until('a worker is there', sub { scalar $server->workers });
	sleep $pause;
	my @workers = @{ wait_until('one still is', sub { my @found = $server->workers; @found && \@found }) };
	my $was_launching = $length || (grep { $_->{title} =~ /ready|running|stalled/ } @workers) < $workers;
	my $answer = $faults{$fault}->($workers[ $which * @workers ]{pid});

	$server->drop_caller if $answer->{sqlstate} eq 'lost';

	# A worker that exits while another starts may move spins_per_delay; see docs/safety.md.
	$server->{exits} += $workers if $was_launching;
	$count{$fault}++;
	$outcomes{ $answer->{sqlstate} }++;
	push @harm,
	  map { "$fault, $strategy, $workload, $workers workers, ${\ ($length // 'one run') }: $_" } $server->harm;
	last if @harm;
}

is(join("\n", @harm), '', scalar(@series) . " faults from seed $seed: no harm done");
is(join(' ', grep { !/^(57014|57000|lost)$/ } keys %outcomes), '', 'every run ended in the error for its fault');
cmp_ok($slowest{$_}, '<', 1, "$_ is answered within a second") for sort keys %slowest;

for my $strategy (@strategies)
{
	$server->start_run($strategy, workload => 'hold=1us');
	my $start = time;
	kill 'KILL', $server->{postmaster};
	wait_until('no worker is left', sub { !$server->workers });
	$slowest{'killed postmaster'} = max $slowest{'killed postmaster'} // 0, time - $start;
	$server->restart;
	$server->after_start;
}
cmp_ok($slowest{'killed postmaster'}, '<', 2, 'workers follow a killed postmaster within two seconds');
$server->query('SELECT spinstress_run(1, 1)');
$server->unharmed('killed postmasters');

diag "$count{$_} x $_" for sort keys %count;
diag sprintf 'slowest answer, %s: %.0f ms', $_, 1000 * $slowest{$_} for sort keys %slowest;

done_testing();
