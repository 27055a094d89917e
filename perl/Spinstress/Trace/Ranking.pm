package Spinstress::Trace::Ranking;

# The order of a tally's names.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(greatest);

# Return the keys with the greatest figures, up to this many or else all.  Equal ones are in the order of their names.
sub greatest
{
	my ($figures, $count) = @_;
	my @keys = sort { $figures->{$b} <=> $figures->{$a} || $a cmp $b } keys %$figures;

	splice @keys, $count if defined $count && @keys > $count;
	return @keys;
}

1;
