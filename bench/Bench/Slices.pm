package Bench::Slices;

# Strategies and builds that take turns under pgbench: what that resolves, and what it costs.

use strict;
use warnings;

use List::Util qw(all max);

use Bench::Common qw(:all);
use Spinstress::System qw(write_file);

my @SWAP = qw(report --pgbench-only --strategy postgres --strategy postgres --workers 2);
my @BUILDS = ('builds', ($installation->{pg_config}) x 2, qw(--pgbench-only --workers 2));
my @MINUTE = qw(--time-limit 1min);
my $REPORTS = $ENV{REPORTS} // 10;

sub _half_width
{
	my ($verdict) = @_;
	return defined $verdict->{ci_low} ? 100 * max($verdict->{ci_high} - 1, 1 - $verdict->{ci_low}) : 100;
}

sub _count
{
	my ($pattern, @verdicts) = @_;
	return scalar grep { $_->{verdict} =~ $pattern } @verdicts;
}

# Make some reports on two identical candidates.
sub _alike
{
	my ($what, $typical, $widest, @arguments) = @_;
	my (@verdicts, @seconds);

	push @seconds, seconds_for(sub { push @verdicts, pgbench_verdicts(@arguments, @MINUTE) }) for 1 .. $REPORTS;
	my @half_widths = map { _half_width($_) } @verdicts;

	show("$what: half-width (%)",
		median(@half_widths), undef, $typical, join ' ', map { sprintf '%.1f', $_ } @half_widths);
	show('  the widest', max(@half_widths), undef, $widest, median(map { $_->{pairs} } @verdicts) . ' pairs');
	show('  the most seconds beyond the time limit', max(@seconds) - 60, undef, 20);
	show(
		'  intervals that miss 1',
		scalar(grep { defined $_->{ci_low} && ($_->{ci_low} > 1 || $_->{ci_high} < 1) } @verdicts),
		undef, undef, join ' ', map { sprintf '%.3f', $_->{speedup} } @verdicts);
	return;
}

sub verdicts
{
	_alike('postgres against itself', 1, undef, @SWAP);
	return;
}

sub builds
{
	_alike('select-only against itself', 1, 3, @BUILDS);
	return;
}

sub writing
{
	_alike('tpcb-like against itself', 2, undef, @BUILDS, qw(--builtin tpcb-like));
	return;
}

# This is select-only, but one transaction in a thousand writes, so that no shortcut is tried.
sub warmed
{
	write_file("$scratch/writes.sql", <<'END');
\set aid random(1, 100000 * :scale)
SELECT abalance, CASE WHEN aid % 1000 = 0 THEN txid_current() END FROM pgbench_accounts WHERE aid = :aid;
END
	_alike('select-only with the whole warm-up', 2, undef, @BUILDS, '--script', "$scratch/writes.sql");
	return;
}

# The load is one loop, whose length is a setting that nothing else reads.  The rest of a transaction takes about 2% of its time.
sub planted
{
	write_file("$scratch/loop.sql",
		"SELECT count(*) FROM (SELECT generate_series(1, current_setting('geqo_generations')::int)) s;\n");

	my @settings = qw(--scale 1 --set A:geqo_generations=30900 --set B:geqo_generations=30000);
	my @verdicts = map { pgbench_verdicts(@BUILDS, @MINUTE, @settings, '--script', "$scratch/loop.sql") } 1 .. 10;

	show(
		'a planted 3% found, of 10',
		_count(qr/faster/, @verdicts),
		9, undef, join ' ', map { sprintf '%.3f', $_->{speedup} } @verdicts);
	return;
}

# The risk of 5.5% allows 2.2 in 40 on average.
sub false_verdicts
{
	for my $kind ([ slices => @SWAP, qw(--time-limit 8s) ], [ builds => @BUILDS, qw(--scale 1 --time-limit 12s) ])
	{
		my ($name, @arguments) = @$kind;
		my @verdicts = map { pgbench_verdicts(@arguments) } 1 .. 40;

		show(
			"false verdicts in 40 reports, $name",
			_count(qr/faster|slower/, @verdicts),
			undef,
			2,
			sprintf '%d have an interval, and %d of those miss 1',
			scalar(grep { defined $_->{ci_low} } @verdicts),
			scalar grep { defined $_->{ci_low} && ($_->{ci_low} > 1 || $_->{ci_high} < 1) } @verdicts);
	}
	return;
}

# A quick report on the default load.
sub quick
{
	my @runs = map { [ pgbench_verdicts(qw(report --quick --pgbench)) ] } 1 .. 10;
	my @inconclusive = map { _count(qr/inconclusive/, @$_) } @runs;

	show(
		'reports that decide all under pgbench, of 10',
		scalar(grep { !$_ } @inconclusive),
		9, undef, "inconclusive, of 6: @inconclusive");
	show('reports that decide the best strategy', scalar grep { _decides_best(@$_) } @runs);
	return;
}

sub _decides_best
{
	my (@verdicts) = @_;
	my ($best) = sort { $b->{speedup} <=> $a->{speedup} } @verdicts;

	return all { $_->{verdict} ne 'inconclusive' } grep { $_->{label} eq $best->{label} } @verdicts;
}

# Compare a build with itself.  B has the library, and waits by the server's own strategy.
sub cost
{
	for my $load (qw(spinlock lwlock select-only))
	{
		my ($verdict) =
		  pgbench_verdicts(@BUILDS, @MINUTE, qw(--set B:shared_preload_libraries=spinstress_swap --builtin), $load);

		show("$load, swapped / untouched", $verdict->{speedup}, 0.99, undef, interval($verdict));
	}
	return;
}

1;
