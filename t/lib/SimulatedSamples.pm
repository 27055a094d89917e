package SimulatedSamples;

# Traces of simulated servers, whose true share of waits for locks is known.

use strict;
use warnings;

use Spinstress::Trace::Analyze::Shares;
use Spinstress::Trace::Sample::Activity;

my $SAMPLES = 60;

# Eight sessions that all wait at once, for a quarter of the time.  At each sample, they stay as they were with this chance.
sub _stalls
{
	my ($stay) = @_;
	my $waiting = 0;

	return sub { ($waiting = rand() < $stay ? $waiting : rand() < 0.25) ? (8, 0, 0) : (0, 8, 0) };
}

# Each has the true share, and code that says how many sessions wait at a sample, how many run, and how many are between queries.
our %LOADS = (
	'200 that stall for 2% of the time' => [ 4 / 11.84, sub { rand() < 0.02 ? (200, 0, 0) : (0, 8, 192) } ],
	'8 that wait each on its own' => [
		0.5,
		sub {
			my $count = grep { rand() < 0.5 } 1 .. 8;
			($count, 8 - $count, 0);
		}
	],
	'8 that wait together' => [ 0.25, _stalls(0) ],
	'8 that wait in stalls of 3 samples' => [ 0.25, _stalls(0.5) ],
	'8 that wait in stalls of 7 samples' => [ 0.25, _stalls(0.8) ]);

# Write a sample's row for this many sessions with one event and query.
sub row
{
	my ($count, $event, $query) = @_;
	return '1,,,,,, ' x $count . '|counted|' . unpack 'H*', join "\x01", $event, ('') x 5, $query // '';
}

# Return a sample that has these rows.
sub sample
{
	my (@rows) = @_;
	return Spinstress::Trace::Sample::Activity::parse(join "\n", '0|0|1|180000', @rows);
}

# The share of locks, with its interval, that one trace of a load finds.
sub trace
{
	my ($name) = @_;
	my $events = Spinstress::Trace::Analyze::Shares->new;

	for (1 .. $SAMPLES)
	{
		my ($waiting, $running, $between) = $LOADS{$name}[1]->();

		$events->add(sample(grep { /^1/ } row($waiting, 'Lock:X'), row($running, ''), '1 ' x $between . '|lately|'));
	}
	return $events->locks;
}

# The share of these traces whose interval holds the truth.
sub coverage
{
	my ($name, @traces) = @_;
	return grep({ $_->{low} <= $LOADS{$name}[0] && $LOADS{$name}[0] <= $_->{high} } @traces) / @traces;
}

1;
