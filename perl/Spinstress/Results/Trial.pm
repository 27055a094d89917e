package Spinstress::Results::Trial;

# The columns of spinstress_trial with their Spinstress::Types, and how a run is written to results.csv.

use strict;
use warnings;

use List::Util qw(pairkeys);

use Spinstress::Types;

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

my @NUMBERS = grep { $Spinstress::Types::RANGE{ $TYPE{$_} } } @NAMES;
my %IS_NUMBER = map { ($_ => 1) } @NUMBERS;

# For each type of number, a pattern for values that are written plainly and cannot be out of range.
my %PLAIN = (
	place => '[1-9]\d{0,8}',
	count => '\d{1,15}',
	integer => '-?[01]?\d{1,9}|2[01][0-3]\d{7}',
	difference => '\d{1,15}',
	amount => '\d{1,15}(?:\.\d+)?',
	cost => '[1-9]\d{0,14}(?:\.\d+)?',
	share => '0(?:\.\d+)?|1');

# A spreadsheet takes a cell that starts so for a formula, unless an apostrophe comes first.
my $FORMULA = qr/'*[-=+@\t\r]/;

# How a row of totals, or a comment, may begin in a file that somebody has edited.
my $TOTAL = qr/(?:(?:grand |sub)?totals?|sum|average|mean|median)\b/i;
my $NO_RUN = qr/'*(?:#|$TOTAL)/;

# Is this row a spreadsheet's totals?  A strategy may have such a name too, as the lock in median.c does.  But no
# formula for a total gives a batch or a start time, and every run that we make has both.
sub is_total
{
	my ($run) = @_;
	return $run->{strategy} =~ /^$TOTAL/ && !defined $run->{batch} && !defined $run->{started_at};
}

# Results from elsewhere may have a run that would be read back as a comment or as totals.  Return a copy of it with an
# apostrophe before its strategy, or else the run itself.
sub _with_strategy_guard
{
	my ($run) = @_;
	my $needs_guard = is_total($run) || $run->{strategy} =~ /^(?:#|'$NO_RUN)/;

	return $needs_guard ? { %$run, strategy => "'$run->{strategy}" } : $run;
}

sub without_strategy_guard
{
	my ($strategy) = @_;
	return $strategy =~ s/^'(?=$NO_RUN)//r;
}

# Make every numeric column of some runs a number to Perl, so that the JSON modules do not write it as a string.
sub renew_numbers
{
	my ($runs) = @_;

	for my $run (@$runs)
	{
		defined $run->{$_} and $run->{$_} += 0 for @NUMBERS;
	}
	return $runs;
}

# Return code that takes the values of the named columns, checks them, and returns a run.  Unknown columns are
# ignored.  $read takes a column's name and a value, and returns the checked value.  For speed in large files,
# it is called only once for each distinct text.  If $points says that the decimal mark is a point, it is not
# called at all for a row's numbers when all of them are plain.
sub checker
{
	my ($names, $read, $points) = @_;
	my @numbers = grep { $IS_NUMBER{ $names->[$_] } } 0 .. $#$names;
	my @others = grep { $TYPE{ $names->[$_] } && !$IS_NUMBER{ $names->[$_] } } 0 .. $#$names;
	my $plain_numbers = join ',', map { "(?:$PLAIN{ $TYPE{$_} }|)" } @$names[@numbers];
	my $plain = qr/^$plain_numbers\z/a;
	my @known;

	return sub {
		my ($values) = @_;
		my $is_plain = $points && join(',', map { $_ // '' } @$values[@numbers]) =~ $plain;
		my @figures = @$values[@numbers];
		my %run;

		@figures = map { defined $values->[$_] ? scalar $read->($names->[$_], $values->[$_]) : undef } @numbers
		  unless $is_plain;
		@run{ @$names[@numbers] } = map { length ? 0 + $_ : undef } @figures;
		for my $i (@others)
		{
			my ($name, $value) = ($names->[$i], $values->[$i]);

			if (ref $value)
			{
				$value = $read->($name, $value);
			}
			elsif (defined $value)
			{
				$value = $known[$i]{$value} //= $read->($name, $value);
			}
			$run{$name} = $value;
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

	# Times come from the server in JSON's format, and COPY has another.
	if ($type eq 'moment')
	{
		$text =~ s/(?<=\d)T/ /;
		$text =~ s/(?:Z|\+00:00)\z/+00/;
	}
	$text = "'$text" if $text =~ /^$FORMULA/;
	return $text =~ /^\z|[",\r\n]/ ? '"' . $text =~ s/"/""/gr . '"' : $text;
}

# Return a comma-separated line for each run.  $field takes a type and a text, and returns the text quoted.  Its
# results are cached, because most texts occur many times.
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
	my @guarded = map { _with_strategy_guard($_) } @$runs;

	return join "\n", _lines(\@guarded, \&_csv_field), '';
}

# List some runs as the input of spinstress_trial, without the parentheses.
sub row_texts
{
	my ($runs) = @_;
	return [ _lines($runs, sub { $_[1] =~ /^\z|[\\"(),]/ ? _quoted($_[1]) : $_[1] }) ];
}

1;
