package Bench::Watch;

# Whether a watch reports each stall and nothing else, what it costs a server, and whether its memory grows.

use strict;
use warnings;

use File::Temp ();
use List::Util qw(max min pairs sum0);
use Time::HiRes qw(sleep time);

use Bench::Common qw(:all);
use Bench::Live;
use SimulatedWatch;
use Spinstress::Json qw(from_json);
use Spinstress::System qw(read_file proc_file spawn reap);

my $STALLS = 20;
my $HEALTHY_MINUTES = $ENV{HEALTHY_MINUTES} // 30;

# Call some code with the pid of a watch that runs meanwhile, and return the reports.
sub _watched
{
	my ($code) = @_;
	my $output = File::Temp->new;
	my $pid = spawn(
		[ $^X, qw(bin/spinstress trace --watch --json -d), '' ],
		env => { %{ $server->{cluster}->env }, PATH => $installation->{bindir}, PGAPPNAME => 'watch' },
		stdout => $output);
	my $is_done = eval { sleep 2; $code->($pid); 1 };
	my $error = $@;

	kill 'TERM', $pid;
	kill 'CONT', Bench::Live::family($pid);
	reap($pid) == 0 or die "the watch failed\n";
	die $error unless $is_done;
	return map { from_json($_) } split /^/, read_file($output->filename);
}

sub _kilobytes
{
	my ($pid) = @_;
	return (proc_file($pid, 'status') =~ /^VmRSS:\s+(\d+)/m)[0];
}

# Have a new session hold up some others for 2 s, and return its pid.  The first waiter may have a statement of its own.
sub _stall
{
	my ($count, $holds, $first, $others) = @_;
	my ($holder, @waiters) = map { $server->{cluster}->session } 0 .. $count;

	$holder->query("BEGIN; $holds");
	$waiters[0]->submit($first);
	sleep 0.05;
	$_->submit($others // $first) for @waiters[ 1 .. $#waiters ];
	sleep 1.95;
	$holder->query('COMMIT');
	$_->output for @waiters;
	return $holder->{pid};
}

sub stalls
{
	my $update = 'UPDATE planted SET v = v + 1';
	my @kinds = (
		[ 1, $update, $update ],
		[ 8, 'LOCK planted', 'TABLE planted' ],
		[ 4, 'TABLE planted', 'ALTER TABLE planted ALTER v SET DEFAULT 1', 'TABLE planted' ],
		[ 2, ('SELECT pg_advisory_xact_lock(1)') x 2 ],
		[ 1, 'LOCK pgbench_branches', 'TABLE pgbench_branches' ]);
	my (@holders, @reports);
	my $plant = sub {
		for my $number (0 .. $STALLS - 1)
		{
			push @holders, _stall(@{ $kinds[ $number % @kinds ] });
			sleep 2 + rand;
		}
	};

	pgbench(qw(-i -q));
	$session->query('CREATE TABLE planted AS SELECT 1 AS v');
	Bench::Live::during_pgbench(5.5 * $STALLS, sub { @reports = _watched($plant) }, qw(-c 8 -R 50));

	my @right = grep { $reports[$_] && ($reports[$_]{culprits}[0]{pid} // 0) == $holders[$_] } 0 .. $#holders;
	my @lengths = map { $_->{seconds} } @reports;

	show("Reports of $STALLS stalls of 2 s", scalar @reports, $STALLS, $STALLS);
	show('  with the right root blocker', scalar @right, $STALLS);
	show('  their median length (s)', median(@lengths), undef, undef, min(@lengths) . ' to ' . max(@lengths));
	return;
}

# Each load begins on an idle server, or straight after another, and has this share of the time.
sub healthy
{
	my @loads = (
		0.3 => [qw(-c 16 -R 100)],
		0.03 => [qw(-S -c 16)],
		0.03 => [qw(-c 64)],
		0.25 => [qw(-S -c 32 -R 500)],
		0.04 => undef,
		0.03 => [qw(-c 16)],
		0.3 => [qw(-b select-only@9 -b simple-update@1 -C -c 8 -R 20)],
		0.02 => [qw(-N -c 16)]);
	my $rounds = max(int($HEALTHY_MINUTES / 10), 1);
	my @kilobytes;

	pgbench(qw(-i -q));

	my @reports = _watched(
		sub {
			my ($pid) = @_;

			for my $load ((pairs @loads) x $rounds)
			{
				my $seconds = max(sprintf('%.0f', 60 * $HEALTHY_MINUTES * $load->key / $rounds), 1);

				if ($load->value) { pgbench(qw(-n -j 2 -T), $seconds, @{ $load->value }) }
				else { sleep $seconds }
				push @kilobytes, _kilobytes($pid);
			}
		});

	show("Reports in $HEALTHY_MINUTES min of healthy load", scalar @reports, undef, 0);
	print "    $_->{started_at}, @{ $_->{causes} }, $_->{seconds} s: $_->{headline}\n" for @reports;
	show('  memory of the watch at the end (kB)', $kilobytes[-1], undef, undef, "$kilobytes[0] after the first load");
	return;
}

# The seconds for which these processes have run.
sub _cpu_seconds
{
	my (@pids) = @_;
	return sum0 map { (split ' ', proc_file($_, 'schedstat'))[0] / 1e9 } @pids;
}

# The watch is stopped in every other span.  Its clock runs on, so it does all its work in half of the time.
sub _cost
{
	my ($name, @load) = @_;
	my $seconds = 200;
	my (@spans, $cpu);
	my $alternate = sub {
		my @own = Bench::Live::family($_[0]);
		my $backend = $session->query(q{SELECT pid FROM pg_stat_activity WHERE application_name = 'watch'});
		my $before = _cpu_seconds(@own, $backend);

		@spans =
		  Bench::Live::alternate($seconds, sub { kill 'CONT', @own; sleep 0.1 }, sub { kill 'STOP', @own; sleep 0.1 });
		$cpu = (_cpu_seconds(@own, $backend) - $before) / $seconds;
	};
	my $finished = Bench::Live::during_pgbench($seconds + 5, sub { _watched($alternate) }, @load);
	my ($mean, $margin) = map { $_ / 2 } Bench::Live::mean_log(Bench::Live::paired_ratios($finished, @spans));

	show("$name, watched / not", exp $mean, 0.995, undef, sprintf '+/-%.4f', $margin);
	show('  CPU time with psql and backend (ms a second)', 1000 * $cpu);
	return;
}

sub cost
{
	pgbench(qw(-i -q));
	_cost('select-only, 16 clients', qw(-S -c 16));
	_cost('tpcb-like, 32 clients', qw(-c 32));
	return;
}

# A million real samples would take six days.
sub memory
{
	my $reports = 0;
	my $watch = SimulatedWatch->new(sub { $reports++ });
	my @kilobytes;

	srand 1;
	for my $samples (100_000, 1_000_000)
	{
		$watch->run_until($watch->{seconds} + 100, \&SimulatedWatch::changing_server)
		  while $watch->{samples} < $samples;
		push @kilobytes, _kilobytes($$);
	}
	show(
		'Growth from 0.1 to 1 million samples (kB)',
		$kilobytes[1] - $kilobytes[0],
		undef, 1024, "from $kilobytes[0] kB, with $reports reports");
	return;
}

1;
