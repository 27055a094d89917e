package Bench::Live;

# What watching a live server costs that server, and how far a trace's intervals can be trusted.

use strict;
use warnings;

use File::Temp ();
use List::Util qw(pairs sum0);
use Time::HiRes qw(sleep time);

use Bench::Common qw(:all);
use SimulatedSamples;
use Spinstress::System qw(read_file proc_file spawn reap);
use Spinstress::Trace::Probe::Prerequisites;
use Spinstress::Trace::Probe::Run;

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

# Call some code while pgbench runs for this long, and return its transactions by millisecond.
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

# The transactions per millisecond in a span.
sub rate_in
{
	my ($finished, $span) = @_;
	my ($from, $to) = map { int 1000 * $_ } @$span{qw(from to)};
	my $transactions = sum0 map { $finished->{$_} // 0 } $from .. $to - 1;

	return $transactions / ($to - $from);
}

# The throughput in each span that was watched, over that in its unwatched partner.
sub paired_ratios
{
	my ($finished, @spans) = @_;
	my @ratios;

	for my $pair (pairs @spans)
	{
		my ($watched, $unwatched) = $pair->[0]{watched} ? @$pair : reverse @$pair;
		my ($with, $without) = map { rate_in($finished, $_) } $watched, $unwatched;

		push @ratios, $with / $without if $with && $without;
	}
	return @ratios;
}

# Spans in the order unwatched, watched, watched, unwatched, for this many seconds.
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
	return $pid, map { family($_) } split ' ', proc_file($pid, "task/$pid/children");
}

# A trace is stopped in every other span, but its clock runs on.  With this duration, it does the work of a default trace.
my ($SLICED_SECONDS, $ALL_SECONDS, $USUAL_SECONDS) = (14, 16, 10);

# Returns the spans.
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
	return @spans;
}

# The mean of the logarithms of some ratios, and twice its standard error.
sub mean_log
{
	my (@ratios) = @_;
	my $mean = sum0(map { log } @ratios) / @ratios;

	return ($mean, 2 * sqrt(sum0(map { (log($_) - $mean)**2 } @ratios)) / @ratios);
}

# What the command's own processes cost.  The start of a trace costs more than the rest, so this is a mean
# and not a median.  What is lost in the watched spans is spread over the length of a default trace.
sub cost_of_command
{
	my ($env, @load) = @_;
	my $traces = 14;
	my $cpu = sum0((times)[ 2, 3 ]);
	my @spans;
	my $finished = during_pgbench(
		($ALL_SECONDS + 1) * $traces + 3,
		sub {
			push @spans, sliced_trace($env) for 1 .. $traces;
			$cpu = sum0((times)[ 2, 3 ]) - $cpu;
		},
		@load);

	show('  CPU time of the command (s)', $cpu / $traces);
	return map { $_ * $ALL_SECONDS / 2 / $USUAL_SECONDS } mean_log(paired_ratios($finished, @spans));
}

# What the probes cost in the kernel, where they go on while the command is stopped.  A span in which they are
# attached is paired with one before or after, and its loss is scaled to the time for which a real trace has them.
sub cost_of_probes
{
	my (@load) = @_;
	my ($seconds, $span) = (180, 0.3);
	my $symbols = Spinstress::Trace::Probe::Code::Symbols->new($server->{cluster}->postmaster);
	my $program = Spinstress::Trace::Probe::Program::text(
		Spinstress::Trace::Probe::Code::Spinlocks::of($symbols),
		Spinstress::Trace::Probe::Run::rate(),
		Spinstress::Trace::Probe::LwlockProgram::parts(Spinstress::Trace::Probe::Code::Lwlocks::of($symbols), 1e9),
		least => $span + 0.1,
		most => $span + 0.1,
		deadline => 0);
	my (@spans, $attached);
	my $add_span = sub { push @spans, { from => time, to => time + $span, watched => $_[0] }; sleep $span };
	my $finished = during_pgbench(
		$seconds + 5,
		sub {
			my $end = time + $seconds;

			$attached = traced()->{probed_seconds};
			for (my $pair = 0; time < $end; $pair++)
			{
				my $has_span;

				$add_span->(0) if $pair % 2;
				Spinstress::Trace::Probe::Bpftrace::run($program,
					sub { $_[0] && !$has_span++ ? $add_span->(1) : sleep 0.01 });
				$add_span->(0) unless $pair % 2;
			}
		},
		@load);
	my @logs = sort { $a <=> $b } map { log } paired_ratios($finished, @spans);
	my $median = median(@logs);

	# A median's 95% interval reaches about sqrt(n) ranks to each side of it.
	my ($low, $high) = @logs[ @logs / 2 - sqrt(@logs), @logs / 2 + sqrt(@logs) ];
	my $margin = ($high - $low) / 2;

	show(
		'  with the probes attached / not',
		exp $median, undef, undef, sprintf '+/-%.3f, for %.1f s',
		$margin, $attached);
	return map { $_ * $attached / $USUAL_SECONDS } $median, $margin;
}

sub trace
{
	my $env = $server->{cluster}->env;
	my %loads = (
		'select-only' => [qw(-S -c 16)],
		contended => [
			-c => 16,
			script(
				'SELECT count(pg_advisory_unlock_shared(1)) FROM (SELECT pg_advisory_lock_shared(1) FROM generate_series(1, 200)) locks;'
			)
		]);

	pgbench(qw(-i -q));
	for my $name (reverse sort keys %loads)
	{
		my @load = @{ $loads{$name} };
		my ($mean, $margin) = cost_of_command({ %$env, PATH => $installation->{bindir} }, @load);
		my $with_probes = { %$env, PATH => "$installation->{bindir}:$ENV{PATH}" };

		show("$name, traced / not, no probes", exp $mean, 0.99, undef, sprintf '+/-%.3f', $margin);
		next if Spinstress::Trace::Probe::Prerequisites::missing();

		my @costs = ([ cost_of_command($with_probes, @load) ], [ cost_of_probes(@load) ]);
		show(
			"$name, traced / not, with probes",
			exp sum0(map { $_->[0] } @costs),
			0.97, undef,
			sprintf '+/-%.3f',
			sqrt sum0 map { $_->[1]**2 } @costs);
	}
	return;
}

# How often a trace's interval holds the true share, in simulation.
sub coverage
{
	srand 1;
	for my $name (sort keys %SimulatedSamples::LOADS)
	{
		my @traces = map { SimulatedSamples::trace($name) } 1 .. 4000;
		show($name, SimulatedSamples::coverage($name, @traces), 0.95);
	}
	return;
}

1;
