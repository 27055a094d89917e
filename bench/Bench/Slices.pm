package Bench::Slices;

# Strategies and builds that take turns under pgbench: what that resolves, and what it costs.

use strict;
use warnings;

use List::Util qw(max uniq);

use Bench::Common qw(:all);
use Spinstress::Json qw(from_json);
use Spinstress::Server::Load;
use Spinstress::Server::Pgbench;
use Spinstress::System qw(read_file write_file);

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

# While one of two clients sleeps, the other runs alone.  So the sleeper cannot fall much below
# the throughput of one client, and is slower only where a second client adds something.
sub _lone_client
{
	write_file("$scratch/spread.sql",
		"SELECT max(md5(pg_current_wal_insert_lsn()::text)) FROM generate_series(1, 300);\n");
	for my $load ([qw(--builtin spinlock)], [ '--script', "$scratch/spread.sql", qw(--scale 1) ])
	{
		my @arguments = (qw(report --pgbench-only --rounds 30 --workers), '1,2', @$load);
		my $record = _record(@arguments, map { ('--strategy', $_) } 'postgres', $SLEEPER);
		my %row = map { ("$_->{candidate}/$_->{workers}" => $_) } @{ $record->{verdicts} };

		show(
			"that sleeper / one client, $load->[0]",
			$row{'2/2'}{ops_per_s} / $row{'1/1'}{ops_per_s},
			undef,
			undef,
			sprintf 'two clients / one: %.2f; its speedup: %s',
			$row{'1/2'}{ops_per_s} / $row{'1/1'}{ops_per_s},
			_interval($row{'2/2'}));
	}
	return;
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
	_lone_client();
	show('tune keeps postgres on select-only, of 3', scalar(grep { $_ eq 'postgres' } @tuned), 3);
	return;
}

# The verdicts of pgbench on a second server of the same build, each with the seconds that the whole command took.
sub _second_server
{
	my (@arguments) = @_;
	my $record;
	my $seconds = seconds_for(sub { $record = _record('builds', ($installation->{pg_config}) x 2, @arguments) });

	return map { +{ %$_, seconds => $seconds } }
	  grep { $_->{strategy} eq 'pgbench' && $_->{candidate} > 1 } @{ $record->{verdicts} };
}

# The planted load is one loop, whose length is a setting that nothing else reads.
sub builds
{
	write_file("$scratch/loop.sql",
		"SELECT count(*) FROM (SELECT generate_series(1, current_setting('geqo_generations')::int)) s;\n");

	my @alike = map { _second_server('--pgbench-only') } 1 .. 10;
	my @beside = _second_server('--pgbench');
	my @planted = map {
		_second_server(qw(--pgbench-only --scale 1 --set A:geqo_generations=11000 --set B:geqo_generations=10000),
			'--script', "$scratch/loop.sql")
	} 1 .. 3;

	for my $clients (uniq map { $_->{workers} } @alike)
	{
		my @reaches = map { _reach($_) } grep { $_->{workers} == $clients } @alike;

		show(
			"against itself, $clients clients: interval (%)",
			median(@reaches), undef, 4,
			sprintf '%d of %d within 4%%, the widest %.1f',
			scalar(grep { $_ <= 4 } @reaches),
			scalar @reaches,
			max(@reaches));
	}
	show('its false verdicts in 10 reports', scalar(grep { $_->{verdict} =~ /faster|slower/ } @alike), undef, 1);
	show('the longest whole command (s)', max(map { $_->{seconds} } @alike, @beside), undef, 60);
	show("beside the hammer, $_->{workers} clients (%)", _reach($_), undef, 4, _interval($_)) for @beside;
	show("a planted 1.10, $_->{workers} clients", $_->{speedup}, 1.07, 1.13, _interval($_)) for @planted;
	show('share of those that are faster', (grep { $_->{verdict} eq 'faster' } @planted) / @planted, 1);
	return;
}

# A start has its own luck, and so has a copy of the executable.  So one server is started
# again and again, with and without the library.  pgbench itself counts.
sub cost
{
	my $rate_with = sub {
		my ($library) = @_;

		$server->{cluster}->configure(shared_preload_libraries => $library);
		$server->restart;
		return (pgbench(qw(-n -M prepared -c 2 -j 2 -t 300 -f), "$scratch/hot.sql") =~ /^tps = ([\d.]+)/m)[0];
	};

	write_file("$scratch/hot.sql", $Spinstress::Server::Pgbench::SPINLOCK_SCRIPT);
	$server->{cluster}->mark('spinstress_throwaway');

	# A slice fails unless the swap is in effect.
	$rate_with->('spinstress_swap');
	$server->session->query(
		qq{$Spinstress::Server::Load::DECLARATION; SELECT public.spinstress_slice('postgres', '', '1ms')});

	my @ratios = map {
		my %rate = map { ($_ => $rate_with->($_)) } $_ % 2 ? ('', 'spinstress_swap') : ('spinstress_swap', '');
		$rate{spinstress_swap} / $rate{''}
	} 1 .. 600;
	my ($verdict) = $server->session->rows(
		sprintf q{SELECT * FROM public.spinstress_verdict('{%s}', array_fill(1::float8, '{%d}'))},
		join(',', @ratios),
		scalar @ratios);

	show('swapped postgres / an untouched server', $verdict->{speedup}, 0.99, undef, _interval($verdict));
	return;
}

1;
