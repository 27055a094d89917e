package Bench::Overhead;

# What spinstress adds to what it measures, in time and in memory.

use strict;
use warnings;

use List::Util qw(max);

use Bench::Common qw(:all);
use Spinstress::System qw(read_file write_file);

sub uncontended
{
	show_ratio("$_ / bare loop (ns)", 1.02, cost_of(1, $_, 'cpus=0'), bare('slock', 7e6), 101)
	  for qw(postgres ttas s_lock);
	show_ratio('pthread / bare loop (ns)', 1.15, cost_of(1, 'pthread', 'cpus=0'), bare('pthread', 3e6));
	show_ratio('sysv / bare loop (ns)', 1.15, cost_of(1, 'sysv', 'cpus=0'), bare('sysv', 5e4));
	show_ratio(
		'latency=on / off (ns)',
		1.10,
		cost_of(1, 'postgres', 'cpus=0 latency=on'),
		cost_of(1, 'postgres', 'cpus=0'));
	show_ratio(
		'nesting_check=on / off (ns)',
		undef,
		cost_of(1, 'postgres nesting_check=on', 'cpus=0'),
		cost_of(1, 'postgres', 'cpus=0'));
	return;
}

sub contended
{
	my %peers = ('backoff width=4' => 'ck_fas_eb', ticket => 'ck_ticket', mcs => 'ck_mcs');

	show_ratio("$_ / $peers{$_} (ns)", 1.15, cost_of(2, $_, 'cpus=0,1'), bare($peers{$_}, $MS)) for sort keys %peers;

	my ($gain, @medians) = ratio(cost_of(2, 'postgres', 'cpus=0,1'), cost_of(2, 'backoff', 'cpus=0,1'));
	show('throughput of backoff / postgres', $gain, 2, undef, sprintf '%.4g ns against %.4g', reverse @medians);
	for my $strategy (qw(backoff postgres))
	{
		my @runs = map { one_run(2, $strategy, 'cpus=0,1 latency=on') } 1 .. $PAIRS;
		printf "    %-9s fairness %.3f, p99.9 %.3g us, longest wait %.3g ms (of all runs: %.3g ms)\n", $strategy,
		  median(map { $_->{fairness} } @runs), median(map { $_->{wait_p999_ns} } @runs) / 1e3,
		  median(map { $_->{wait_max_ns} } @runs) / 1e6, max(map { $_->{wait_max_ns} } @runs) / 1e6;
	}
	show_ratio(
		'postgres, latency=on / off (ns)',
		undef,
		cost_of(2, 'postgres', 'cpus=0,1 latency=on'),
		cost_of(2, 'postgres', 'cpus=0,1'));
	show_ratio('ttas / postgres (ns)', undef, cost_of(2, 'ttas', 'cpus=0,1'), cost_of(2, 'postgres', 'cpus=0,1'));
	return;
}

sub accuracy
{
	for my $option (qw(hold think))
	{
		for my $ns (100, 1000, 100_000)
		{
			my @shares = map { (cost_of(1, 'postgres', "$option=$ns")->() - cost_of(1, 'postgres')->()) / $ns } 1 .. 11;
			show("added time / $option=${ns}ns", median(@shares), 0.9, 1.1);
		}
	}
	show(
		'median wait, ticket with hold=20us (us)',
		median(map { one_run(2, 'ticket', 'hold=20us cpus=0,1 latency=on')->{wait_p50_ns} / 1e3 } 1 .. 11),
		18, 22);
	show(
		'added time / stall=10us',
		median(map { cost_of(1, 'postgres', 'stall=10us stall_every=1')->() / 1e4 } 1 .. 11),
		1, 1.5);
	for my $case ([ 8, 'sleep' ], [ 64, 'postgres' ], [ 64, 'ticket' ])
	{
		my @shares = map { one_run(@$case)->{elapsed_ms} / $MS } 1 .. 21;
		show(
			"elapsed / duration, $case->[0] workers, $case->[1]",
			median(@shares), 0.95, 1.05, sprintf 'worst %.4g',
			max @shares);
	}
	return;
}

sub launch
{
	my $call = sub {
		my ($workers) = @_;
		return sub {
			1000 * seconds_for(sub { $session->query("SELECT spinstress_run($workers, 1)") });
		};
	};

	write_file("$scratch/nothing.sql", ';');
	show_ratio(
		'64 workers / 64 connections (ms)',
		1.5,
		$call->(64),
		sub {
			1000 * seconds_for(sub { pgbench(qw(-n -C -t 64 -f), "$scratch/nothing.sql") });
		},
		15);
	my ($growth, @medians) = ratio($call->(512), $call->(64), 7);
	show('time per worker, 512 / 64 workers', $growth / 8, undef, undef, sprintf '%.4g ms against %.4g', @medians);
	return;
}

sub segment_kb
{
	my ($workers, $workload) = @_;
	my $mapped = sub { read_file("/proc/$session->{pid}/maps") =~ m{ (/dev/shm/PostgreSQL\.\d+)$}mg };
	my %before = map { ($_ => 1) } $mapped->();
	my $largest = 0;

	$session->submit("SELECT spinstress_run($workers, workload => '$workload', duration => '300ms')");
	$largest = max $largest, map { -s || 0 } grep { !$before{$_} } $mapped->() until $session->answer(0.02);
	return $largest / 1024;
}

sub memory
{
	my $private_kb = sub { (read_file("/proc/$session->{pid}/status") =~ /^RssAnon:\s*(\d+)/m)[0] };
	my $runs = sub { $session->query('SELECT spinstress_run(2, 1)') for 1 .. $_[0] };

	show('shared memory, 512 workers (kB)', segment_kb(512, ''), undef, 64 + 8 * 512);
	show('the same with latency=on (kB)', segment_kb(512, 'latency=on'), undef, 64 + 24 * 512);
	$runs->(100);
	my $before = $private_kb->();
	$runs->(1000);
	show('growth of the caller over 1,000 runs (kB)', $private_kb->() - $before, undef, 0);
	return;
}

1;
