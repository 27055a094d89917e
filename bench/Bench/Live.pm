package Bench::Live;

# What watching a live server costs that server, and how far a trace's intervals can be trusted.

use strict;
use warnings;

use File::Temp ();
use List::Util qw(sum0);
use Time::HiRes qw(sleep time);

use Bench::Common qw(:all);
use SimulatedLooks;
use Spinstress::Json qw(from_json);
use Spinstress::System qw(read_file spawn reap);
use Spinstress::Trace::Obstacle;

# Transactions finished in each millisecond, from pgbench's logs.
sub transactions_by_ms
{
	my %finished;
	for my $path (glob qq{"$scratch/load.*"})
	{
		my $log = read_file($path);
		$finished{ 1000 * $1 + int $2 / 1000 }++ while $log =~ / (\d+) (\d+)$/mg;
		unlink $path;
	}
	return \%finished;
}

# Call some code while pgbench runs for so long, and return its transactions by millisecond.
sub during_pgbench
{
	my ($seconds, $code, @arguments) = @_;

	open my $quiet, '>', '/dev/null' or die "$!\n";
	my $pid = spawn(
		[
			$installation->program('pgbench'), qw(-n -M prepared -j 2 -l), "--log-prefix=$scratch/load",
			-T => $seconds,
			@arguments
		],
		env => $server->{cluster}->env,
		stdout => $quiet);
	close $quiet;
	sleep 1;
	$code->();
	reap($pid) == 0 or die "pgbench failed\n";
	return transactions_by_ms();
}

# The throughput in each span that was watched, over that in its unwatched partner.
sub paired_ratios
{
	my ($finished, @spans) = @_;
	my @rates = map {
		my ($from, $to) = map { int 1000 * $_ } @$_{qw(from to)};
		sum0(map { $_ // 0 } @$finished{ $from .. $to - 1 }) / ($to - $from)
	} @spans;

	return map { $spans[$_]{watched} ? $rates[$_] / $rates[ $_ + 1 ] : $rates[ $_ + 1 ] / $rates[$_] }
	  grep { $_ % 2 == 0 && $rates[$_] && $rates[ $_ + 1 ] } 0 .. $#spans - 1;
}

# Spans in the order unwatched, watched, watched, unwatched, for so many seconds.
sub alternate
{
	my ($seconds, $watch, $idle) = @_;
	my ($end, @spans) = (time + $seconds);

	while (time < $end || @spans % 2)
	{
		my %span = (from => time, watched => @spans % 4 == 1 || @spans % 4 == 2);

		($span{watched} ? $watch : $idle)->();
		push @spans, { %span, to => time };
	}
	return @spans;
}

# pgbench's throughput wanders by more than the target from one second to the
# next.  So a profile of 10 s, which sets the rate, is cancelled after 100 ms.
sub profile
{
	my $seconds = 40;
	my $briefly = sub {
		my ($call) = @_;
		sub { $session->submit("SELECT $call")->answer }
	};

	pgbench(qw(-i -q));
	$session->query('SET statement_timeout = 100');
	for my $clients (4, 16)
	{
		my @spans;
		my $finished = during_pgbench(
			$seconds + 2,
			sub { @spans = alternate($seconds, $briefly->(q{spinstress_profile('10s')}), $briefly->('pg_sleep(10)')) },
			'-S',
			-c => $clients);
		my @ratios = paired_ratios($finished, @spans);

		show("pgbench, $clients clients, profiled / not", median(@ratios), 0.99, undef, @ratios . ' pairs');
	}
	return;
}

sub family
{
	my ($pid) = @_;
	return $pid, map { family($_) } split ' ', eval { read_file("/proc/$pid/task/$pid/children") } // '';
}

# A trace is stopped in every other span, but its clock runs on.  With this duration, it does the work of a default trace.
my ($SLICED_SECONDS, $ALL_SECONDS, $USUAL_SECONDS) = (14, 16, 10);

# Returns the trace's looks, and the spans.
sub sliced_trace
{
	my ($env) = @_;
	my %files = map { ($_ => File::Temp->new) } qw(stdout stderr);
	my $pid =
	  spawn([ $^X, qw(bin/spinstress trace --json --duration), "${SLICED_SECONDS}s", '-d', '' ], env => $env, %files);
	my @spans = alternate(
		$ALL_SECONDS,
		sub { kill 'CONT', family($pid); sleep 0.1 },
		sub { kill 'STOP', family($pid); sleep 0.1 });

	kill 'CONT', family($pid);
	reap($pid) == 0 or die "the trace failed\n";
	return (from_json(read_file("$files{stdout}"))->{looks}, @spans);
}

# The start of a trace costs more than the rest, so this is a mean and not a median.
# The timer and the probe stay on while the trace is stopped, and are not in it.
sub trace
{
	my $traces = 14;
	my $env = $server->{cluster}->env;
	my %envs = ('wait events alone' => [ +{ %$env, PATH => $installation->{bindir} }, 0.99 ]);

	$envs{'with probes'} = [ +{ %$env, PATH => "$installation->{bindir}:$ENV{PATH}" }, 0.97 ]
	  unless Spinstress::Trace::Obstacle::to_probes();
	pgbench(qw(-i -q));
	for my $name (sort keys %envs)
	{
		my ($trace_env, $target) = @{ $envs{$name} };
		my ($cpu, $looks, @spans) = sum0((times)[ 2, 3 ]);
		my $finished = during_pgbench(
			($ALL_SECONDS + 1) * $traces + 3,
			sub {
				for (1 .. $traces)
				{
					my ($count, @more) = sliced_trace($trace_env);

					$looks += $count;
					push @spans, @more;
				}
				$cpu = sum0((times)[ 2, 3 ]) - $cpu;
			},
			qw(-S -c 16));

		# What is lost in the watched spans is spread over the length of a default trace.
		my @logs = map { log($_) * $ALL_SECONDS / 2 / $USUAL_SECONDS } paired_ratios($finished, @spans);
		my $mean = sum0(@logs) / @logs;
		my $margin = 2 * sqrt(sum0(map { ($_ - $mean)**2 } @logs)) / @logs;

		show(
			"pgbench, traced / not, $name",
			exp $mean, $target, undef, sprintf '+/-%.3f, %d pairs',
			$margin, scalar @logs);
		show('  looks of a trace', $looks / $traces);
		show('  CPU time of the command (s)', $cpu / $traces);
	}
	return;
}

# How often a trace's interval holds the true share, in simulation.
sub coverage
{
	srand 1;
	for my $name (sort keys %SimulatedLooks::LOADS)
	{
		my @traces = map { SimulatedLooks::trace($name) } 1 .. 4000;
		show($name, SimulatedLooks::coverage($name, @traces), 0.95);
	}
	return;
}

1;
