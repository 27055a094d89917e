package Spinstress::Words;

# Pieces of a trace's sentences, which are made without the extension, and of the command's errors.

use strict;
use warnings;

use Exporter qw(import);
use POSIX qw(ceil);

our @EXPORT_OK = qw(enumerated seconds);

sub enumerated
{
	my (@items) = @_;
	my $last = pop @items;
	return @items ? join(', ', @items) . " and $last" : $last;
}

# Write a length of time as --time-limit takes it, rounded up.
sub seconds
{
	my ($seconds) = @_;

	return ceil($seconds / 60) . 'min' if $seconds > 120;
	return $seconds >= 1 ? ceil(10 * $seconds) / 10 . 's' : ceil(1000 * $seconds) . 'ms' if $seconds < 10;
	return ceil($seconds) . 's';
}

1;
