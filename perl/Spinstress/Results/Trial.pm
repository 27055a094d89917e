package Spinstress::Results::Trial;

# The columns of spinstress_trial: how one is written to results.csv, and what
# a value from somebody else's file must be like.

use strict;
use warnings;

use List::Util qw(pairkeys);

my @COLUMNS = (
	strategy => 'text',
	workers => 'place',
	elapsed_ms => 'amount',
	spins => 'count',
	sleeps => 'count',
	acquisitions => 'count',
	contended => 'count',
	ns_per_op => 'cost',
	cpu_ms => 'amount',
	voluntary_switches => 'count',
	involuntary_switches => 'count',
	fairness => 'share',
	overlap => 'share',
	lost_updates => 'difference',
	wait_p50_ns => 'amount',
	wait_p99_ns => 'amount',
	wait_p999_ns => 'amount',
	wait_max_ns => 'amount',
	workload => 'text',
	started_at => 'moment',
	warnings => 'texts',
	batch => 'uuid',
	seed => 'integer',
	round => 'place',
	candidate => 'place',
	label => 'text',
	duration => 'duration',
	machine => 'text');

our %TYPE = @COLUMNS;
our @NAMES = pairkeys @COLUMNS;
our @REQUIRED = qw(strategy workers ns_per_op);

# For each kind of number: the least, the greatest, whether it is whole, and its name.
our %RANGE = (
	place => [ 1, 2**31 - 1, 1, 'a whole number from 1' ],
	count => [ 0, 2**53, 1, 'a count' ],
	integer => [ -2**31, 2**31 - 1, 1, 'a whole number' ],
	difference => [ -2**53, 2**53, 1, 'a whole number' ],
	amount => [ 0, 1e18, 0, 'a number from 0' ],
	cost => [ 1e-9, 1e18, 0, 'a positive cost' ],
	share => [ 0, 1, 0, 'a number from 0 to 1' ]);

my @NUMBERS = grep { $RANGE{ $TYPE{$_} } } @NAMES;
my @OTHERS = grep { !$RANGE{ $TYPE{$_} } } @NAMES;

# A run's numbers as we write them, with commas between, in forms that cannot be out of range.
my %PLAIN = (
	place => '[1-9]\d{0,8}',
	count => '\d{1,15}',
	integer => '-?[01]?\d{1,9}|2[01][0-3]\d{7}',
	difference => '\d{1,15}',
	amount => '\d{1,15}(?:\.\d+)?',
	cost => '[1-9]\d{0,14}(?:\.\d+)?',
	share => '0(?:\.\d+)?|1');
my $PLAIN_NUMBERS = qr/^@{[ join ',', map { "(?:$PLAIN{ $TYPE{$_} }|)" } @NUMBERS ]}\z/a;

my $MAX_TEXT = 4096;
my $NUMBER = qr/^[-+]?(?:\d++\.?\d*+|\.\d+)(?:e[-+]?\d+)?\z/ai;
my $DATE = qr/\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])/a;
my $TIME = qr/(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?/a;
my %PATTERN = (
	uuid => [ qr/^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\z/a, 'a UUID' ],
	moment => [ qr/^$DATE(?:[ T]$TIME ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?)?\z/a, 'a time such as 2026-01-31 12:00:00+00' ],
	duration => [
		qr/^(?=.*[1-9])(?:\d{1,2}:[0-5]\d:[0-5]\d(?:\.\d+)?|\d{1,9}(?:\.\d+)? ?(?:us|ms|s|secs?|min))\z/a,
		'a duration such as 00:00:00.05 or 50ms'
	]);

# A spreadsheet takes a cell that starts so for a formula, unless an apostrophe comes first.
my $FORMULA = qr/'*[-=+@\t\r]/;

# Check a value of a type, and return it as we keep it.  Dies with what was expected.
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
		die "$range->[3]\n"
		  if ref $value
		  || $value !~ $NUMBER
		  || $value < $range->[0]
		  || $value > $range->[1]
		  || $range->[2] && $value != int $value;
		return $range->[2] ? int $value : 0 + $value;
	}

	my ($pattern, $expected) = @{ $PATTERN{$type} // [] };
	die $expected // "text of at most $MAX_TEXT characters", "\n"
	  if ref $value || length $value > $MAX_TEXT || $pattern && $value !~ $pattern;

	$value = $type eq 'uuid' ? lc $value : "$value" =~ tr/\0/ /r;
	utf8::encode($value);
	return $value;
}

# Make a run's numbers anew as numbers, which is how the JSON modules tell them from strings.
sub renew_numbers
{
	my ($run) = @_;

	$run->{$_} = length $run->{$_} ? 0 + $run->{$_} : undef for grep { defined $run->{$_} } @NUMBERS;
	return $run;
}

# Check the values of a run from a file, in place.  $read takes a column's name and a value, and returns what
# we keep.  A large file has few values that need it: those in %$known have had it, and with $points, which says that
# the decimal mark is a point, plain numbers can do without.
sub check_run
{
	my ($run, $read, $known, $points) = @_;
	my $plain = $points && join(',', map { $run->{$_} // '' } @NUMBERS) =~ $PLAIN_NUMBERS;

	for my $name ($plain ? @OTHERS : @NAMES)
	{
		my $value = $run->{$name} // next;

		$run->{$name} = ref $value ? $read->($name, $value) : ($known->{$name}{$value} //= $read->($name, $value));
	}
	return $plain ? renew_numbers($run) : $run;
}

sub without_formula_guard
{
	my ($text) = @_;
	return $text =~ s/^'(?=$FORMULA)//r;
}

sub _field
{
	my ($type, $value) = @_;

	return '' unless defined $value;
	$value = '{' . join(',', map { '"' . s/(["\\])/\\$1/gr . '"' } @$value) . '}' if $type eq 'texts';
	$value = $value =~ s/(?<=\d)T/ /r =~ s/(?:Z|\+00:00)\z/+00/r if $type eq 'moment';
	$value = "'$value" if $value =~ /^$FORMULA/;
	return $value =~ /^\z|[",\r\n]/ ? '"' . $value =~ s/"/""/gr . '"' : $value;
}

sub csv_header
{
	return join(',', @NAMES) . "\n";
}

# Write a trial as COPY would.
sub csv_line
{
	my ($trial) = @_;
	my %fields = map { ($_ => _field($TYPE{$_}, $trial->{$_})) } @OTHERS;

	return join(',', map { $fields{$_} // $trial->{$_} // '' } @NAMES) . "\n";
}

1;
