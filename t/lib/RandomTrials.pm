package RandomTrials;

# Made-up trials for the tests of properties.  They depend only on srand().

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(pairkeys);

our @EXPORT_OK = qw(pick chance odd_text plausible_trials wild_trials);

my @TYPES = (
	strategy => 'text',
	workers => 'int',
	ns_per_op => 'float8',
	round => 'int',
	candidate => 'int',
	label => 'text',
	workload => 'text',
	machine => 'text',
	batch => 'uuid',
	elapsed_ms => 'float8',
	spins => 'int8',
	sleeps => 'int8',
	acquisitions => 'int8',
	contended => 'int8',
	cpu_ms => 'float8',
	voluntary_switches => 'int8',
	involuntary_switches => 'int8',
	fairness => 'float8',
	lost_updates => 'int8',
	wait_p999_ns => 'float8',
	wait_max_ns => 'float8',
	warnings => 'text[]',
	seed => 'int',
	duration => 'interval',
	started_at => 'timestamptz');
my %TYPE = @TYPES;

my %EXTREMES = (
	int => [ 0, -1, 1, 2, 2_147_483_647, -2_147_483_648 ],
	int8 => [ 0, -1, 1, '9223372036854775807', '-9223372036854775808' ],
	float8 => [ 0, -1, '5e-324', '1e-300', '1e-30', '1e30', '1e300', '1.7e308', 'NaN', 'Infinity', '-Infinity' ],
	interval => [ '0', '-1 day', '1 us', '178000000 years' ],
	timestamptz => [ '-infinity', 'infinity', '2026-01-01' ]);
my @COSTS = qw(1e-100 1e-9 0.001 1e9 1e100);
my @PIECES = (
	'a', 'tas', ' ', '  ', "\n", "\t", "\e[2J", '%s', '%n', q{'}, '"', '\\', ': ', '=', '|', 'think=20ns', 'reads=',
	'loops_per_us=1 ',
	'#2', 'x' x 80, 'word ' x 30);

sub pick
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

sub chance
{
	my ($share) = @_;
	return rand() < $share;
}

# @letters are further characters that the database can hold.
sub odd_text
{
	my (@letters) = @_;
	return join '', map { chance(0.4) ? pick(@letters) x pick(1, 2, 37, 90) : pick(@PIECES) } 1 .. pick(0, 1, 1, 2, 5);
}

sub _uuid
{
	my ($number) = @_;
	return sprintf '00000000-0000-0000-0000-%012d', $number;
}

# The runs of one candidate at one place.
sub _runs
{
	my ($place, $rounds, $habit) = @_;
	my $speedup = $place->{candidate} == 1 ? 1 : pick(@{ $habit->{speedups} });
	my $noise = $place->{candidate} == 1 ? 0 : pick(@{ $habit->{noises} });
	my %figures = (
		fairness => pick(1, 1, 1, 0.99, 0.25),
		wait_max_ns => pick(1e4, 1e4, 1e4, 1.2e4, 5e7),
		acquisitions => 1e6,
		cpu_ms => pick(100, 100, 100, 105, 172),
		lost_updates => 0 + chance(0.01));
	my $time = chance(0.03) ? undef : $place->{workers} == 1 ? $habit->{alone} : 100;

	return map {
		+{
			%$place, $habit->{has_costs} ? %figures : (),
			round => $_,
			ns_per_op => $time && $time / $speedup * exp($noise * (rand() - 0.5))
		}
	} 1 .. $rounds;
}

# What an experiment might give, with gaps.  Labels are "lock" and a number.
sub plausible_trials
{
	my @labels = map { 'lock' . (chance(0.05) ? 1 : $_) } 1 .. pick(2, 2, 2, 3, 3, 5, 9);
	my @counts = @{ pick([1], [2], [ 1, 2 ], [ 1, 2, 4 ], [ 1, 2, 4, 8, 16 ]) };
	my @workloads = ('', 'hold=1us', 'think=20ns', 'hold=3us')[ 0 .. pick(0, 0, 0, 1, 3) ];
	my ($machines, $rounds, $alone) = (pick(1, 1, 1, 1, 2, 7), pick(3, 12, 12, 12), pick(3, 100));
	my @habits = map {
		+{
			speedups => pick([1], [1], [2], [0.5], [ 1, 2 ], [ 1, 0.5 ], [ 0.2, 0.97, 1, 1.5 ]),
			noises => pick([0.001], [0.001], [ 0.001, 4 ]),
			alone => $alone,
			has_costs => chance(0.5)
		}
	} 0 .. @labels;
	my ($batch, @trials);

	for my $machine (1 .. $machines)
	{
		for my $workload (@workloads)
		{
			$batch++;
			for my $place (
				map {
					my $workers = $_;
					map { +{ workers => $workers, candidate => $_ } } 1 .. @labels
				} @counts)
			{
				my %names = (
					strategy => $labels[ $place->{candidate} - 1 ],
					workload => $workload,
					machine => "m$machine",
					batch => _uuid($batch));
				push @trials, _runs({ %$place, %names }, $rounds, $habits[ $place->{candidate} ]) unless chance(0.03);
			}
		}
	}
	return \@trials;
}

sub _wild_value
{
	my ($column, $letters) = @_;
	my $type = $TYPE{$column};

	return undef if chance(0.3) && $column !~ /^(?:strategy|workers)\z/;    ## no critic (ProhibitExplicitReturnUndef)
	return pick(@COSTS) if $column eq 'ns_per_op' && chance(0.9);
	return
		$type eq 'text' ? odd_text(@$letters)
	  : $type eq 'uuid' ? _uuid(int rand 3)
	  : $type eq 'text[]' ? [
		map {
			pick(
				undef,
				'lost updates: x',
				'more workers than CPUs: x',
				odd_text(@$letters) . ': ' . odd_text(@$letters))
		} 1 .. pick(1, 3, 50)
	  ]
	  : pick(@{ $EXTREMES{$type} });
}

# Such trials with odd values in some columns, and a list of those columns, some of which have another type.
sub wild_trials
{
	my (@letters) = @_;
	my $trials = plausible_trials();

	splice @$trials, 400 if @$trials > 400;
	$_->{duration} = '10ms' for @$trials;
	$_->{strategy} = pick(qw(postgres tas nolock)) for chance(0.2) ? @$trials : ();
	$_->{workload} = "pgbench $_->{workload}" for chance(0.3) ? grep { $_->{workload} !~ /3us|think/ } @$trials : ();
	$_->{machine} .= ' ' . int rand 200 for chance(0.15) ? @$trials : ();
	for my $column (grep { chance(0.2) } pairkeys @TYPES)
	{
		# A value holds for a candidate, a workload or a machine, so that runs still pair, or else it hits single runs.
		my $by = pick(qw(candidate candidate workload machine workers), '');
		my %values;

		$_->{$column} =
		  $by
		  ? ($values{ $_->{$by} // '' } //= [ _wild_value($column, \@letters) ])->[0]
		  : _wild_value($column, \@letters)
		  for grep { $by || chance(0.05) } @$trials;
	}

	my %other = (text => 'varchar', int => 'numeric', int8 => 'text', float8 => 'text', uuid => 'text');
	return ($trials, join ', ',
		map { "$_ " . (chance(0.1) && $other{ $TYPE{$_} } || $TYPE{$_}) } grep { !chance(0.02) } pairkeys @TYPES);
}

1;
