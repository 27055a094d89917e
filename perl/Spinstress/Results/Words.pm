package Spinstress::Results::Words;

# Pieces of the sentences that the command adds to a report.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(clients enumerated percent);

sub clients
{
	my ($count) = @_;
	return "$count client" . ($count == 1 ? '' : 's');
}

sub enumerated
{
	my (@items) = @_;
	my $last = pop @items;
	return @items ? join(', ', @items) . " and $last" : $last;
}

sub percent
{
	my ($share) = @_;
	return $share < 0.0001 ? 'under 0.01%' : sprintf '%.*g%%', $share < 0.995 ? 2 : 3, 100 * $share;
}

1;
