package Spinstress::Comparison::Timeline;

# One candidate's throughput by its server's age, for the report: first in its long run, and then in its other runs.
#
# The age is the time for which the server has had the load.  If each round loads the tables anew, each begins at 0.

use strict;
use warnings;

use List::Util qw(max min sum0);

# The plot has at most this many points for the long run, and as many for the other runs.
my $POINTS = 40;

# An hour has hundreds of thousands of slices, so now and then they are joined into this many spans.
my $KEPT_SPANS = 2000;

# A trend goes from the first of so many equal parts of the runs to the last.
my $TREND_PARTS = 5;

# A load that writes may look level at first, and yet get slower from round to round.  We say so if each third of
# its runs is slower than the one before, and the last has under this share of the first one's throughput.
my $DECLINE = 0.8;

# Takes the candidate's long run, as Spinstress::Comparison::LongRuns has it.
sub new
{
	my ($class, $long_run) = @_;
	return bless { long_run => $long_run, spans => [] }, $class;
}

# Add a slice of a run, which has the server's "age" at its start.
sub add
{
	my ($self, $slice) = @_;
	my $age = $slice->{age};
	my $seconds = $slice->{elapsed} / 1e9 or return;

	$self->{spans} = [ _joined($KEPT_SPANS, @{ $self->{spans} }) ] if @{ $self->{spans} } > 2 * $KEPT_SPANS;
	return push @{ $self->{spans} }, _spans($age, $slice->{course}) if $slice->{course};
	return push @{ $self->{spans} },
	  {
		age => $age + $seconds / 2,
		seconds => $seconds,
		tps => sum0(map { $_->{transactions} } @{ $slice->{clients} }) / $seconds
	  };
}

# Divide a course into equal spans, each with the age at its middle.
sub _spans
{
	my ($age, $course) = @_;
	my @tps = $course->tps_in_parts(0, $course->seconds, $POINTS);
	my $seconds = $course->seconds / $POINTS;

	return map { +{ age => $age + ($_ + 0.5) * $seconds, seconds => $seconds, tps => $tps[$_] } } 0 .. $#tps;
}

# Divide the ages of some spans into so many equal ranges, and join the spans in each.
sub _joined
{
	my ($ranges, @spans) = @_;
	my @ages = map { $_->{age} } @spans or return;
	my ($youngest, $oldest) = (min(@ages), max(@ages));
	my @sums;

	for my $span (@spans)
	{
		my $range = int($ranges * ($span->{age} - $youngest) / ($oldest - $youngest || 1));
		my $sum = $sums[ min($range, $ranges - 1) ] //= {};

		$sum->{seconds} += $span->{seconds};
		$sum->{$_} += $span->{seconds} * $span->{$_} for qw(age tps);
	}
	return map { +{ %$_, age => $_->{age} / $_->{seconds}, tps => $_->{tps} / $_->{seconds} } } grep { $_ } @sums;
}

sub _declines
{
	my ($self) = @_;
	my @tps = map { $_->{tps} } _joined(3, @{ $self->{spans} });

	return
		 $self->{long_run}{writes}
	  && @tps == 3
	  && $tps[0] > $tps[1]
	  && $tps[1] > $tps[2]
	  && $tps[2] < $DECLINE * $tps[0];
}

# Return the keys for an item of "passes" in results.json, given whether the rounds have loaded the tables anew.
sub figures
{
	my ($self, $anew) = @_;
	my $long_run = $self->{long_run};
	my @first = $anew && @{ $self->{spans} } ? () : _spans(@$long_run{qw(age course)});
	my @parts = _joined($TREND_PARTS, @first, @{ $self->{spans} });
	my @course = (@first, _joined($POINTS, @{ $self->{spans} }));
	my $is_level = !$long_run->{trend} && (!%{ $long_run->{periods} } || $long_run->{level}->is_level);
	my $has_trend = $long_run->{trend} || !%{ $long_run->{periods} } && $self->_declines;

	# The rounds on new tables are long runs too, and may have seen further.
	$is_level = 0 if $anew && $has_trend;

	return (
		long_run => {
			seconds => $long_run->{seconds},
			$is_level ? (tps => $long_run->{level}->tps, level_after => $long_run->{level}->warm_up) : ()
		},
		course =>
		  [ map { +{ seconds => 0 + sprintf('%.4g', $_->{age}), tps => 0 + sprintf '%.4g', $_->{tps} } } @course ],
		$has_trend
		? (trend =>
			  { first_tps => $parts[0]{tps}, last_tps => $parts[-1]{tps}, needs_vacuum => $long_run->{needs_vacuum} })
		: ());
}

1;
