package Spinstress::Trace::Interval;

# A share that comes from samples of a server, and its interval at 95% confidence.
#
# Sessions block together, so the evidence is in the number of samples, and not of the sessions in them.  A rare
# stall of many sessions can take much of their time, and still fall between all the samples.  So
# each end of the interval allows for one more sample, of the worst kind.  With one session and
# independent samples, that is Clopper and Pearson's interval.

use strict;
use warnings;

use List::Util qw(max min sum0);

# Samples that are close in time resemble each other, so we also see how this many stretches of them differ.
our $STRETCHES = 10;
my $Z = 1.96;

# The variance of the logarithm of hits over misses, from how this many stretches of the samples differ.
sub _scatter
{
	my ($hits, $misses, $stretches) = @_;
	my ($all_hits, $all_misses) = (sum0(@$hits), sum0(@$misses));
	my @excess;

	return 0 unless $all_hits && $all_misses;
	$excess[ $_ * $stretches / @$hits ] += $hits->[$_] / $all_hits - $misses->[$_] / $all_misses for 0 .. $#$hits;
	return sum0 map { $_**2 } @excess;
}

# The design effect: how many samples are worth one independent sample.  The scatter of 10 stretches has only 9 degrees of
# freedom, so we scale it by 10/9, and by the square of Student's t for those, 2.262, over that of the normal quantile.
sub _design_effect
{
	my ($hits, $misses) = @_;
	my ($by_sample, $by_stretch) = map { _scatter($hits, $misses, min($_, scalar @$hits)) } scalar @$hits, $STRETCHES;
	my $allowance = $STRETCHES / ($STRETCHES - 1) * (2.262 / $Z)**2;

	return $by_sample ? max($allowance * $by_stretch / $by_sample, 1) : 1;
}

# The upper end of the share of hits.
sub _at_most
{
	my ($hits, $misses, $worst, $design_effect) = @_;
	my ($all_hits, $all_misses) = (sum0(@$hits) + $design_effect * $worst, sum0(@$misses) || return 1);
	my $share = $all_hits / ($all_hits + $all_misses);
	my $scatter = sum0 map { ($hits->[$_] / $all_hits - $misses->[$_] / $all_misses)**2 } 0 .. $#$hits;
	my $variance =
	  max($design_effect * $scatter + ($design_effect * $worst / $all_hits)**2, 1 / $all_hits + 1 / $all_misses);

	# The odds follow an F distribution, and this is Paulson's formula for its quantile.
	my ($h, $m) = map { $variance * $_ / 9 } 1 - $share, $share;
	my $divisor = (1 - $m)**2 - $Z**2 * $m;

	return 1 if $m > 1 || $divisor <= 0;
	my $root = ((1 - $h) * (1 - $m) + $Z * sqrt($h * $divisor + $m * (1 - $h)**2)) / $divisor;

	return 1 / (1 + $all_misses / $all_hits / $root**3);
}

# Takes the hits and the tries of each sample, in the order of time, and the most tries that a
# sample could have had.  Returns share, low and high, and as margin the distance to the farther end.
sub estimate
{
	my ($hits, $tries, $worst) = @_;
	my @misses = map { max($tries->[$_] - $hits->[$_], 0) } 0 .. $#$hits;
	my $share = sum0(@$hits) / (sum0(@$hits, @misses) || 1);
	my @unseen = (max($worst // 1, 1), _design_effect($hits, \@misses));
	my ($low, $high) = (1 - _at_most(\@misses, $hits, @unseen), _at_most($hits, \@misses, @unseen));

	return { share => $share, low => $low, high => $high, margin => max($share - $low, $high - $share) };
}

1;
