package Spinstress::Trace::Interval;

# A share that comes from looks at a server, and its interval at 95% confidence.
#
# Sessions block together, so the evidence is in the number of looks, and not of samples.  A rare
# stall of many sessions can take much of their time, and still fall between all the looks.  So
# each end of the interval allows for one more look, of the worst kind.  With one session and
# independent looks, that is Clopper and Pearson's interval.

use strict;
use warnings;

use List::Util qw(max min sum0);

# Looks that are close in time resemble each other, so we also see how so many stretches of them differ.
our $STRETCHES = 10;
my $Z = 1.96;

# The variance of the logarithm of hits over misses, from how so many stretches of the looks differ.
sub _scatter
{
	my ($hits, $misses, $stretches) = @_;
	my ($all_hits, $all_misses) = (sum0(@$hits), sum0(@$misses));
	my @excess;

	return 0 unless $all_hits && $all_misses;
	$excess[ $_ * $stretches / @$hits ] += $hits->[$_] / $all_hits - $misses->[$_] / $all_misses for 0 .. $#$hits;
	return sum0 map { $_**2 } @excess;
}

# How many looks are worth one independent look.  The allowance is for Student's t with 9 degrees of freedom.
sub _spell
{
	my ($hits, $misses) = @_;
	my ($by_look, $by_stretch) = map { _scatter($hits, $misses, min($_, scalar @$hits)) } scalar @$hits, $STRETCHES;

	return $by_look ? max(1.48 * $by_stretch / $by_look, 1) : 1;
}

# The upper end of the share of hits.
sub _at_most
{
	my ($hits, $misses, $worst, $spell) = @_;
	my ($all_hits, $all_misses) = (sum0(@$hits) + $spell * $worst, sum0(@$misses) || return 1);
	my $share = $all_hits / ($all_hits + $all_misses);
	my $scatter = sum0 map { ($hits->[$_] / $all_hits - $misses->[$_] / $all_misses)**2 } 0 .. $#$hits;
	my $variance = max($spell * $scatter + ($spell * $worst / $all_hits)**2, 1 / $all_hits + 1 / $all_misses);

	# The odds follow an F distribution, and this is Paulson's formula for its quantile.
	my ($h, $m) = map { $variance * $_ / 9 } 1 - $share, $share;
	my $divisor = (1 - $m)**2 - $Z**2 * $m;

	return 1 if $m > 1 || $divisor <= 0;
	my $root = ((1 - $h) * (1 - $m) + $Z * sqrt($h * $divisor + $m * (1 - $h)**2)) / $divisor;

	return 1 / (1 + $all_misses / $all_hits / $root**3);
}

# Takes the hits and the samples of each look, in the order of time, and the most samples that a
# look could have had.  Returns share, low and high, and as margin the distance to the farther end.
sub estimate
{
	my ($hits, $samples, $worst) = @_;
	my @misses = map { max($samples->[$_] - $hits->[$_], 0) } 0 .. $#$hits;
	my $share = sum0(@$hits) / (sum0(@$hits, @misses) || 1);
	my @unseen = (max($worst // 1, 1), _spell($hits, \@misses));
	my ($low, $high) = (1 - _at_most(\@misses, $hits, @unseen), _at_most($hits, \@misses, @unseen));

	return { share => $share, low => $low, high => $high, margin => max($share - $low, $high - $share) };
}

1;
