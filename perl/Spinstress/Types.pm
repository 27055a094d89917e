package Spinstress::Types;

# The types of the values in results files, and the checks that such a value must pass when a file is read.

use strict;
use warnings;

# For each type of number: its minimum, its maximum, whether it must be whole, and its description for error
# messages.
our %RANGE = (
	place => [ 1, 2**31 - 1, 1, 'a whole number from 1' ],
	count => [ 0, 2**53, 1, 'a count' ],
	integer => [ -2**31, 2**31 - 1, 1, 'a whole number' ],
	difference => [ -2**53, 2**53, 1, 'a whole number' ],
	amount => [ 0, 1e18, 0, 'a number from 0' ],
	cost => [ 1e-9, 1e18, 0, 'a positive cost' ],
	share => [ 0, 1, 0, 'a number from 0 to 1' ]);

my $MAX_TEXT = 4096;
my $NUMBER = qr/^[-+]?(?:\d++\.?\d*+|\.\d+)(?:e[-+]?\d+)?\z/ai;
our $DATE = qr/\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])/a;
my $TIME = qr/(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?/a;
my %PATTERN = (
	uuid => [ qr/^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\z/a, 'a UUID' ],
	moment => [ qr/^$DATE(?:[ T]$TIME ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?)?\z/a, 'a time such as 2026-01-31 12:00:00+00' ],
	duration => [
		qr/^(?=.*[1-9])(?:\d{1,2}:[0-5]\d:[0-5]\d(?:\.\d+)?|\d{1,9}(?:\.\d+)? ?(?:us|ms|s|secs?|min))\z/a,
		'a duration such as 00:00:00.05 or 50ms'
	]);

# Check a value against a type, and return it in normal form.  Dies with a description of what was expected.
sub checked
{
	my ($type, $value) = @_;

	if ($type eq 'texts')
	{
		die "a list of warnings\n" if ref $value ne 'ARRAY';
		return [ map { checked('text', $_ // '') } @$value ];
	}
	if ($type eq 'flag')
	{
		die "true or false\n" if "$value" !~ /^[01]\z/;
		return 0 + $value;
	}
	if (my $range = $RANGE{$type})
	{
		my ($min, $max, $is_whole, $description) = @$range;

		die "$description\n" if ref $value || $value !~ $NUMBER || $value < $min || $value > $max;
		die "$description\n" if $is_whole && $value != int $value;
		return $is_whole ? int $value : 0 + $value;
	}

	my ($pattern, $expected) = @{ $PATTERN{$type} // [] };
	die $expected // "text of at most $MAX_TEXT characters", "\n"
	  if ref $value || length $value > $MAX_TEXT || $pattern && $value !~ $pattern;

	$value = $type eq 'uuid' ? lc $value : "$value" =~ tr/\0/ /r;
	utf8::encode($value);
	return $value;
}

1;
