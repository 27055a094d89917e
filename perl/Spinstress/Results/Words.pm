package Spinstress::Results::Words;

# Pieces of the sentences that the command adds to a report.

use strict;
use warnings;

use Exporter qw(import);
use POSIX qw(ceil);

our @EXPORT_OK = qw(clients enumerated percent seconds);

our $LEAST_SHARE = 0.0001;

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
	return $share < $LEAST_SHARE ? 'under 0.01%' : sprintf '%.*g%%', $share < 0.995 ? 2 : 3, 100 * $share;
}

# A length of time as --time-limit takes it, rounded up.
sub seconds
{
	my ($seconds) = @_;

	return ceil($seconds / 60) . 'min' if $seconds > 120;
	return $seconds >= 1 ? ceil(10 * $seconds) / 10 . 's' : ceil(1000 * $seconds) . 'ms' if $seconds < 10;
	return ceil($seconds) . 's';
}

1;
