package Bench::Slices;

# Strategies that take turns in a real server: what that resolves, and what it costs.

use strict;
use warnings;

use List::Util qw(max);

use Bench::Common qw(:all);
use Spinstress::Json qw(from_json);
use Spinstress::Server::Pgbench;
use Spinstress::Server::Swap;
use Spinstress::System qw(read_file write_file run);

my $SLEEPER = 'ttas spins=1 first_sleep=20ms';

sub _record
{
	my (@arguments) = @_;

	spinstress(@arguments, qw(--force -o), "$scratch/slices");
	return from_json(read_file("$scratch/slices/results.json"));
}

# The verdicts of pgbench with 2 clients on some strategies, against postgres, in 45 s.
sub _verdicts
{
	my ($flag, @strategies) = @_;
	my $record = _record('report', $flag, qw(--workers 2), map { ('--strategy', $_) } 'postgres', @strategies);

	return grep { $_->{workload} =~ /pgbench/ && $_->{candidate} > 1 } @{ $record->{verdicts} };
}

sub _reach
{
	my ($verdict) = @_;
	return 100 * max($verdict->{ci_high} - 1, 1 - $verdict->{ci_low});
}

sub _interval
{
	my ($verdict) = @_;
	return sprintf '%.3f (%.3f-%.3f), %d pairs', @$verdict{qw(speedup ci_low ci_high pairs)};
}

sub verdicts
{
	my @alike = map { _verdicts('--pgbench-only', 'postgres') } 1 .. 10;
	my @reaches = map { _reach($_) } @alike;
	my ($itself, $sleeper) = _verdicts('--pgbench', 'postgres', $SLEEPER);
	my @tuned = map { _record(qw(tune --pgbench --builtin select-only))->{recommended} } 1 .. 3;

	show(
		'postgres against itself: widest interval (%)',
		max(@reaches), undef, 3, sprintf 'median %.1f',
		median(@reaches));
	show('its false verdicts in 10', scalar(grep { $_->{verdict} =~ /faster|slower/ } @alike), undef, 1);
	show('its interval beside the hammer (%)', _reach($itself), undef, 3, _interval($itself));
	show('a first sleep of 20 ms is slower', 0 + ($sleeper->{verdict} eq 'slower'), 1, undef, _interval($sleeper));
	show('tune keeps postgres on select-only, of 3', scalar(grep { $_ eq 'postgres' } @tuned), 3);
	return;
}

# A start has its own luck, so both servers get a new one for each pair.  pgbench itself counts.
sub cost
{
	my %options = (pgbench => 1, workers => [2], strategy => ['postgres']);

	write_file("$scratch/hot.sql", $Spinstress::Server::Pgbench::SPINLOCK_SCRIPT);
	Spinstress::Server::Pgbench::choose_load(\%options, 'spinlock');
	my $swap = Spinstress::Server::Swap->new($server, \%options);
	my $stock = Spinstress::Server::Pgbench::start_server($installation, \%options);
	my $rate_of = sub {
		my ($side) = @_;
		my @pgbench = ($installation->program('pgbench'), qw(-n -M prepared -c 2 -j 2 -t 300 -f), "$scratch/hot.sql");

		sub { $side->restart; (run(\@pgbench, env => $side->{cluster}->env) =~ /^tps = ([\d.]+)/m)[0] }
	};
	my @sides = map { $rate_of->($_) } $swap->{server}, $stock;
	my @ratios = map { $_ % 2 ? $sides[0]->() / $sides[1]->() : 1 / $sides[1]->() * $sides[0]->() } 1 .. 600;
	my ($verdict) = $session->rows(
		sprintf q{SELECT * FROM spinstress_verdict('{%s}', array_fill(1::float8, '{%d}'))},
		join(',', @ratios),
		scalar @ratios);

	show('swapped postgres / an untouched server', $verdict->{speedup}, 0.99, undef, _interval($verdict));
	return;
}

1;
