package Bench::Common;

# What all benchmarks share: a server, interleaved ratios, and how figures are printed.

use strict;
use warnings;

use Exporter qw(import);
use File::Temp qw(tempdir);
use Time::HiRes qw(time);

use Spinstress::Json qw(from_json);
use Spinstress::Server::Installation;
use Spinstress::System qw(read_file write_file run);

our @EXPORT_OK = qw(median ratio show show_ratio one_run cost_of bare seconds_for pgbench script spinstress traced
  recorded pgbench_verdicts interval  $server $session $scratch $installation $PAIRS $MS);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

our ($PAIRS, $MS) = (41, 50);
our $scratch = tempdir(CLEANUP => 1);
our $installation = Spinstress::Server::Installation->new;
our ($server, $session);

sub median
{
	my (@values) = @_;
	@values = sort { $a <=> $b } @values;
	return ($values[ $#values / 2 ] + $values[ @values / 2 ]) / 2;
}

# The median of ours / theirs, and the medians of both.
sub ratio
{
	my ($ours, $theirs, $pairs) = @_;
	my (@ours, @theirs);

	for my $pair (1 .. $pairs // $PAIRS)
	{
		push @theirs, $theirs->() if $pair % 2;
		push @ours, $ours->();
		push @theirs, $theirs->() unless $pair % 2;
	}
	return (median(map { $ours[$_] / $theirs[$_] } 0 .. $#ours), median(@ours), median(@theirs));
}

# Print a figure, and whether it lies within its target.
sub show
{
	my ($what, $figure, $low, $high, $detail) = @_;
	my $missed = defined $low && $figure < $low || defined $high && $figure > $high;
	my $target = join ' ', defined $low ? ">= $low" : (), defined $high ? "<= $high" : ();

	printf "  %-44s %8.4g  %-14s %-6s %s\n", $what, $figure, $target, $missed ? 'MISSED' : $target && 'ok',
	  $detail // '';
	return;
}

sub show_ratio
{
	my ($what, $high, @arguments) = @_;
	my ($ratio, @medians) = ratio(@arguments);
	show($what, $ratio, undef, $high, sprintf '%.4g against %.4g', @medians);
	return;
}

sub one_run
{
	my ($workers, $strategy, $workload, $ms) = @_;
	return (
		$server->measure(
			{
				workers => $workers,
				strategy => $strategy,
				workload => $workload // '',
				duration => ($ms // $MS) . 'ms'
			}))[0];
}

sub cost_of
{
	my (@arguments) = @_;
	return sub { one_run(@arguments)->{ns_per_op} };
}

sub seconds_for
{
	my ($code) = @_;
	my $start = time;
	$code->();
	return time - $start;
}

sub pgbench
{
	my (@arguments) = @_;
	return run([ $installation->program('pgbench'), @arguments ], env => $server->{cluster}->env);
}

# Return pgbench's arguments for a script with these lines.
sub script
{
	my (@lines) = @_;
	my $path = "$scratch/script" . unpack '%32C*', "@lines";

	write_file($path, join '', map { "$_\n" } @lines);
	return (-f => $path);
}

sub bare
{
	my (@arguments) = @_;

	run([
			'cc',
			split(' ', "@$installation{qw(cflags cppflags)}"),
			"-I$installation->{'includedir-server'}",
			'-falign-loops=64', '-pthread', '-o', "$scratch/bare", "bench/bare.c"
		]) unless -x "$scratch/bare";
	return sub { 0 + run([ 'taskset', '-c', $arguments[0] =~ /^ck_/ ? '0,1' : 0, "$scratch/bare", @arguments ]) };
}

# Runs the command, and returns what it printed.
sub spinstress
{
	my (@arguments) = @_;
	return run([ 'bin/spinstress', @arguments ]);
}

# Runs a default trace of the server, with probes where they can be had, and returns its JSON.
sub traced
{
	my $output = run([ $^X, qw(bin/spinstress trace --json -d), '' ],
		env => { %{ $server->{cluster}->env }, PATH => "$installation->{bindir}:$ENV{PATH}" });

	return from_json($output =~ s/^[^{]*//r);
}

# Runs the command, and returns its results.json.
sub recorded
{
	my (@arguments) = @_;

	spinstress(@arguments, qw(--force -o), "$scratch/results");
	return from_json(read_file("$scratch/results/results.json"));
}

# The same for just the rows of the summary that have a verdict under pgbench.
sub pgbench_verdicts
{
	my (@arguments) = @_;
	return grep { $_->{workload} =~ /^pgbench/ && $_->{candidate} > 1 } @{ recorded(@arguments)->{verdicts} };
}

sub interval
{
	my ($verdict) = @_;
	return sprintf '%.3f (%.3f-%.3f), %d pairs', @$verdict{qw(speedup ci_low ci_high pairs)};
}

1;
