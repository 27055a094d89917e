package Bench::Agreement;

# Whether a default run of "builds" gives the speedup of plain pgbench, on the loads of Bench::Loads.  $LOADS may have a
# pattern for the names of some of those.

use strict;
use warnings;

use List::Util qw(max pairs sum0);

use Bench::Common qw(:all);
use Bench::Loads;
use Spinstress::Pgbench::Program;
use Spinstress::System qw(write_file run);

my $PLAIN_SECONDS = 30;

# Two speedups agree if they are within this share of each other, or within the error of the plain runs.
my $TOLERANCE = 0.05;

# Write a load's files, and return its options for the command.
sub _options_for
{
	my ($load) = @_;
	my @options = ('--workers', $load->{clients}, '--scale', $load->{scale} // 1);

	for my $kind (grep { $load->{$_} } qw(init script))
	{
		write_file("$scratch/$kind.sql", $load->{$kind});
		push @options, "--$kind", "$scratch/$kind.sql";
	}
	push @options, '--builtin', $load->{builtin} if $load->{builtin};
	return @options, map { ('--set', $_) } @{ $load->{both} // [] }, map { "B:$_" } @{ $load->{b} };
}

# Return the tps of a plain run on a new server, which has these settings besides those of both builds.
sub _plain_tps
{
	my ($load, @settings) = @_;
	my ($clients, $scale) = ($load->{clients}, $load->{scale} // 1);
	my %settings = map { split /=/ } @{ $load->{both} // [] }, @settings;
	my $plain = Spinstress::Pgbench::Program::start_server($installation,
		{ pgbench => 1, scale => $scale, workers => [$clients], settings => { '' => \%settings } });
	my $client = sub { run([ $installation->program(shift), @_ ], env => $plain->{cluster}->env) };
	my @script = $load->{builtin} ? (-b => $load->{builtin}) : (-f => "$scratch/script.sql");

	$client->(qw(pgbench -i -q -s), $scale);
	$client->(qw(psql -X -q -v ON_ERROR_STOP=1 -f), "$scratch/init.sql", -c => 'VACUUM') if $load->{init};
	$plain->restart;

	my $output = $client->(qw(pgbench -n -M prepared), @script, -c => $clients, -j => $clients, -T => $PLAIN_SECONDS);
	return ($output =~ /^tps = ([\d.]+)/m)[0];
}

# Say how a report has made its rounds.
sub _method
{
	my ($item) = @_;
	my $rounds = $item->{rounds};

	return "$rounds->{equal_age_seconds} s on new tables" if $rounds->{equal_age_seconds};
	return sprintf '%s%.2g s of warm-up%s', $rounds->{prewarmed} ? 'prewarmed, ' : '', $rounds->{warm_up_seconds},
	  $rounds->{slices_failed} ? ', whole runs' : '';
}

# The machine's speed drifts, so one pair of plain runs comes before the report, and one in the other order after it.
sub _compare
{
	my ($name, $load) = @_;
	my @options = _options_for($load);
	my @before = (_plain_tps($load), _plain_tps($load, @{ $load->{b} }));
	my $record;
	my $seconds =
	  seconds_for(sub { $record = recorded('builds', ($installation->{pg_config}) x 2, '--pgbench-only', @options) });
	my @after = reverse _plain_tps($load, @{ $load->{b} }), _plain_tps($load);
	my ($base, $verdict) = @{ $record->{verdicts} };

	# With two pairs, twice the standard error of the speedup's logarithm is the distance between them.
	my @logs = map { log($_->[1] / $_->[0]) } \@before, \@after;
	my ($plain, $error) = (exp(sum0(@logs) / 2), abs($logs[0] - $logs[1]));
	my $allowed = exp max($error, log 1 + $TOLERANCE);
	my $overlaps = $verdict->{ci_low} <= $plain * exp $error && $verdict->{ci_high} >= $plain / exp $error;

	show(
		"$name: our speedup / plain pgbench's",
		$verdict->{speedup} / $plain,
		(map { sprintf '%.3f', $_ } 1 / $allowed, $allowed),
		sprintf '%s against %.3f (%.3f-%.3f)',
		interval($verdict),
		$plain,
		$plain / exp $error,
		$plain * exp $error);
	show(
		'  the intervals overlap',
		$overlaps ? 1 : 0,
		1, undef,
		sprintf '%s; %.0f s',
		_method($record->{passes}[0]), $seconds);
	show(q{  throughput of A, ours / plain pgbench's}, 2 * $base->{ops_per_s} / ($before[0] + $after[0]));
	return;
}

sub loads
{
	_compare(@$_) for grep { $_->key =~ ($ENV{LOADS} // qr/./) } pairs @Bench::Loads::LOADS;
	return;
}

1;
