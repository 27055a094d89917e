package Spinstress::Pgbench::Level;

# Judges whether a load's throughput has levelled off, from when on, and at what value.
#
# The machine's own speed wanders, and one run cannot tell that from a change in the server.  In doubt we take a
# difference for real, which only costs time.

use strict;
use warnings;

use List::Util qw(max min);

# The throughput is level if the last two thirds of the run differ by no more than this ratio, or by chance.  A slow
# warm-up has a long tail that this would miss, so the last third may also not be over the second ratio above the first.
my ($LEVEL_RATIO, $RISE_RATIO) = (1.05, 1.12);

# It has a trend if it goes the same way from each third to the next, and the last step is over the first of these
# ratios.  Both steps together must be over the second, since a shared machine's speed often changes by less.
my ($TREND_RATIO, $WHOLE_TREND_RATIO) = (1.1, 1.3);

# The warm-up ends after the last span whose throughput is further than this ratio from the level, and not by chance.
# Each span is longer than the one before by this share of the time so far.
my ($WARM_RATIO, $SPAN_SHARE) = (1.04, 0.25);

# Once this many spans in a row have surely been at the level, a later one that is off is the machine's doing.
my $SPANS_AT_LEVEL = 2;

# Chance explains a difference of up to this many standard deviations.
my $DEVIATIONS = 3;

# Each third is divided into a number of parts within these bounds.  If it can, a part has this many transactions.
my ($FEWEST_PARTS, $MOST_PARTS) = (4, 25);
my $TRANSACTIONS_PER_PART = 25;

# To see how far the throughput wanders, the last two thirds are divided into this many parts.
my $WANDERING_PARTS = 8;

sub _median
{
	my (@values) = @_;

	@values = sort { $a <=> $b } @values;
	return ($values[ $#values / 2 ] + $values[ @values / 2 ]) / 2;
}

# Takes a Spinstress::Pgbench::Course, the number of its clients, and the shortest span in seconds that has a
# meaningful throughput.
sub new
{
	my ($class, $course, $clients, $shortest) = @_;
	my $third = $course->seconds / 3;
	my $transactions = $third * $course->tps(2 * $third, 3 * $third);
	my $parts = max(int min($third / $shortest, $transactions / $TRANSACTIONS_PER_PART, $MOST_PARTS), $FEWEST_PARTS);
	my @thirds = map { [ $course->tps_in_parts($_ * $third, ($_ + 1) * $third, $parts) ] } 0 .. 2;

	# The scatter is that of each part around the mean of its two neighbours, to which a trend adds nothing.  Medians
	# ignore a moment in which something else had the CPUs.  For a normal distribution, this one is 0.6745 * sqrt(1.5)
	# standard deviations.
	my @late = map { @$_ } @thirds[ 1, 2 ];
	my @distances = map { abs($late[$_] - ($late[ $_ - 1 ] + $late[ $_ + 1 ]) / 2) } 1 .. $#late - 1;
	my $deviation = _median(@distances) / (0.6745 * sqrt 1.5);

	return bless {
		course => $course,
		clients => $clients,
		shortest => $shortest,
		thirds => [ map { _median(@$_) } @thirds ],
		deviation_in_a_second => $deviation * sqrt($third / $parts)
	}, $class;
}

# Return how far chance can move the throughput of a span of so many seconds.  Besides the scatter, each client may
# have finished one transaction more or less.
sub chance
{
	my ($self, $seconds) = @_;
	return $DEVIATIONS * $self->{deviation_in_a_second} / sqrt($seconds) + $self->{clients} / $seconds;
}

# Do two throughputs differ by over a ratio, and also by more than chance explains in a span of so many seconds?
sub differ
{
	my ($self, $one, $other, $ratio, $seconds) = @_;
	return max($one, $other) > $ratio * min($one, $other) && abs($one - $other) > $self->chance($seconds);
}

sub is_level
{
	my ($self) = @_;
	my ($first, $second, $last) = @{ $self->{thirds} };
	my $third = $self->{course}->seconds / 3;

	return 0 if $first < $last && $self->differ($first, $last, $RISE_RATIO, $third);
	return !$self->differ($second, $last, $LEVEL_RATIO, $third);
}

# Would a trend show in a span of so many seconds, or else in a third of the run?  If not, the throughput may only seem
# level for its scatter.
sub is_precise
{
	my ($self, $seconds) = @_;
	return $self->chance($seconds // $self->{course}->seconds / 3) <= ($TREND_RATIO - 1) * $self->{thirds}[2];
}

# Return 1 if the throughput is clearly still rising, -1 if it is clearly still falling, and otherwise 0.
sub trend
{
	my ($self) = @_;
	my ($first, $second, $last) = @{ $self->{thirds} };

	return 0 if ($first <=> $second) != ($second <=> $last);
	return 0 if max($first, $last) <= $WHOLE_TREND_RATIO * min($first, $last);
	return $self->differ($second, $last, $TREND_RATIO, $self->{course}->seconds / 3) ? $last <=> $second : 0;
}

# Return the seconds after which the throughput is that of the last third.
sub warm_up
{
	my ($self) = @_;
	my $course = $self->{course};
	my $latest = 2 * $course->seconds / 3;
	my $level = $self->{thirds}[2];
	my ($from, $warm_up, $at_level) = (0, 0, 0);

	while ($from < $latest && $at_level < $SPANS_AT_LEVEL)
	{
		my $to = min($from + max($SPAN_SHARE * $from, $self->{shortest}), $course->seconds);
		my $tps = $course->tps($from, $to);
		my $is_close = max($tps, $level) <= $WARM_RATIO * min($tps, $level);

		$warm_up = $to if $self->differ($tps, $level, $WARM_RATIO, $to - $from);
		$at_level = $is_close && $self->is_precise($to - $from) ? $at_level + 1 : 0;
		$from = $to;
	}
	return min($warm_up, $latest);
}

# Return the throughput after the warm-up.  It leaves out the first third in any case.
sub tps
{
	my ($self) = @_;
	my $course = $self->{course};

	return $course->tps(max($self->warm_up, $course->seconds / 3), $course->seconds);
}

# Return the lowest and the highest throughput in parts of the last two thirds, leaving out the extreme part at each end.
sub range
{
	my ($self) = @_;
	my $course = $self->{course};
	my @tps = sort { $a <=> $b } $course->tps_in_parts($course->seconds / 3, $course->seconds, $WANDERING_PARTS);

	return @tps[ 1, -2 ];
}

1;
