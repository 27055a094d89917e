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
my %IS_NUMBER = map { ($_ => 1) } @NUMBERS;

# A run's numbers as we write them, with commas between, in forms that cannot be out of range.
my %PLAIN = (
	place => '[1-9]\d{0,8}',
	count => '\d{1,15}',
	integer => '-?[01]?\d{1,9}|2[01][0-3]\d{7}',
	difference => '\d{1,15}',
	amount => '\d{1,15}(?:\.\d+)?',
	cost => '[1-9]\d{0,14}(?:\.\d+)?',
	share => '0(?:\.\d+)?|1');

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

# Make the numbers of some runs anew, which is how the JSON modules tell them from strings.
sub renew_numbers
{
	my ($runs) = @_;

	for my $run (@$runs)
	{
		defined $run->{$_} and $run->{$_} += 0 for @NUMBERS;
	}
	return $runs;
}

# Return code that makes a checked run of the values of some columns, of which it ignores any that are not ours.
# $read takes a column's name and a value, and returns what we keep.  A large file has few values that need it:
# a text is read once, and with $points, which says that the decimal mark is a point, plain numbers are not read at all.
sub checker
{
	my ($names, $read, $points) = @_;
	my @numbers = grep { $IS_NUMBER{ $names->[$_] } } 0 .. $#$names;
	my @others = grep { $TYPE{ $names->[$_] } && !$IS_NUMBER{ $names->[$_] } } 0 .. $#$names;
	my $plain = qr/^@{[ join ',', map { "(?:$PLAIN{ $TYPE{$_} }|)" } @$names[@numbers] ]}\z/a;
	my @known;

	return sub {
		my ($values) = @_;
		my $is_plain = $points && join(',', map { $_ // '' } @$values[@numbers]) =~ $plain;
		my %run;

		@run{ @$names[@numbers] } =
		  map { length ? 0 + $_ : undef } $is_plain
		  ? @$values[@numbers]
		  : map { defined $values->[$_] ? scalar $read->($names->[$_], $values->[$_]) : undef } @numbers;
		for my $i (@others)
		{
			my $value = $values->[$i];

			$run{ $names->[$i] } =
			   !defined $value ? undef
			  : ref $value ? $read->($names->[$i], $value)
			  : ($known[$i]{$value} //= $read->($names->[$i], $value));
		}
		return \%run;
	};
}

sub without_formula_guard
{
	my ($text) = @_;
	return $text =~ s/^'(?=$FORMULA)//r;
}

sub _quoted
{
	my ($text) = @_;
	return '"' . $text =~ s/(["\\])/\\$1/gr . '"';
}

sub _csv_field
{
	my ($type, $text) = @_;

	$text = $text =~ s/(?<=\d)T/ /r =~ s/(?:Z|\+00:00)\z/+00/r if $type eq 'moment';
	$text = "'$text" if $text =~ /^$FORMULA/;
	return $text =~ /^\z|[",\r\n]/ ? '"' . $text =~ s/"/""/gr . '"' : $text;
}

# Write some runs, a text each.  $field takes a type and a text, and quotes that.  Most texts are met many times.
sub _lines
{
	my ($runs, $field) = @_;
	my @texts = grep { !$IS_NUMBER{ $NAMES[$_] } } 0 .. $#NAMES;
	my (@lines, @known);

	for my $run (@$runs)
	{
		my @values = @$run{@NAMES};

		for my $i (@texts)
		{
			my $text = $values[$i] // next;

			$text = '{' . join(',', map { _quoted($_) } @$text) . '}' if ref $text;
			$values[$i] = $known[$i]{$text} //= $field->($TYPE{ $NAMES[$i] }, $text);
		}
		no warnings 'uninitialized';    ## no critic (ProhibitNoWarnings)
		push @lines, join ',', @values;
	}
	return @lines;
}

sub csv_header
{
	return join(',', @NAMES) . "\n";
}

# Write some runs as COPY would.
sub csv_lines
{
	my ($runs) = @_;
	return join "\n", _lines($runs, \&_csv_field), '';
}

# List some runs as the input of spinstress_trial, without the parentheses.
sub row_texts
{
	my ($runs) = @_;
	return [ _lines($runs, sub { $_[1] =~ /^\z|[\\"(),]/ ? _quoted($_[1]) : $_[1] }) ];
}

1;
