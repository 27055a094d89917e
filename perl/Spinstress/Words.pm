package Spinstress::Words;

# Formats lists, counts and times for the sentences that the command writes without the extension's help.

use strict;
use warnings;

use Exporter qw(import);
use POSIX qw(ceil);

our @EXPORT_OK = qw(counted duration enumerated percent seconds);

sub enumerated
{
	my (@items) = @_;
	my $last = pop @items;
	return @items ? join(', ', @items) . " and $last" : $last;
}

# Write a number of things, rounded to at least one.
sub counted
{
	my ($number, $noun) = @_;
	return $number < 1.5 ? "1 $noun" : sprintf '%.0f %ss', $number, $noun;
}

sub percent
{
	my ($share) = @_;
	return $share < 0.005 ? 'under 1%' : sprintf '%.0f%%', 100 * $share;
}

# Write a length of time for a reader, rounded down.
sub duration
{
	my ($seconds) = @_;

	return int(1000 * $seconds) . ' ms' if $seconds < 1;
	return sprintf '%.1f s', int(10 * $seconds) / 10 if $seconds < 10;
	return int($seconds) . ' s' if $seconds < 120;
	return int($seconds / 60) . ' min' if $seconds < 7200;
	return int($seconds / 3600) . ' h';
}

# Write a length of time as --time-limit takes it, rounded up.
sub seconds
{
	my ($seconds) = @_;

	return ceil(1000 * $seconds) . 'ms' if $seconds < 1;
	return ceil(10 * $seconds) / 10 . 's' if $seconds < 10;
	return ceil($seconds) . 's' if $seconds <= 120;
	return ceil($seconds / 60) . 'min';
}

1;
