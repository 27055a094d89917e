package Spinstress::Results::Trial;

# The columns of spinstress_trial with their Spinstress::Types, and how a run is written to results.csv.

use strict;
use warnings;

use List::Util qw(first pairkeys);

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

# Where some columns are in a row.  Those in @REPEATED have only a few distinct texts, however many runs there are.
my %PLACE = map { ($NAMES[$_] => $_) } 0 .. $#NAMES;
my @REPEATED = @PLACE{qw(strategy workload warnings batch label duration machine)};

# For each type of number, a pattern for values that are written plainly and cannot be out of range.
my %PLAIN = (
	place => '[1-9]\d{0,8}',
	count => '\d{1,15}',
	integer => '-?[01]?\d{1,9}|2[01][0-3]\d{7}',
	difference => '\d{1,15}',
	amount => '\d{1,15}(?:\.\d+)?',
	cost => '[1-9]\d{0,14}(?:\.\d+)?',
	share => '0(?:\.\d+)?|1');

# A time as the server writes it, in CSV or in JSON.
my $PLAIN_MOMENT =
  qr/^(?:$Spinstress::Types::DATE)[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?[-+]\d\d(?::\d\d)?\z/a;

# A spreadsheet takes a cell that starts so for a formula, unless an apostrophe comes first.
my $FORMULA = qr/'*[-=+@\t\r]/;

# How a row of totals, or a comment, may begin in a file that somebody has edited.
my $TOTAL = qr/(?:(?:grand |sub)?totals?|sum|average|mean|median)\b/i;
my $NO_RUN = qr/'*(?:#|$TOTAL)/;
my $STARTS_AS_NO_RUN = qr/^$NO_RUN/;
my $STRATEGY_GUARD = qr/^'(?=$NO_RUN)/;

# Is this row a spreadsheet's totals?  A strategy may have such a name too, as the lock in median.c does.  But no
# formula for a total gives a batch or a start time, and every run that we make has both.
sub is_total
{
	my ($run) = @_;
	return !defined $run->{batch} && !defined $run->{started_at} && $run->{strategy} =~ /^$TOTAL/;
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
	return $strategy =~ s/$STRATEGY_GUARD//r;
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
# it is called only once for each distinct text, and not for a plain time.  If the decimal $mark is known, it is not
# called for a row's numbers either when all of them are plain.
sub checker
{
	my ($names, $read, $mark) = @_;
	my @numbers = grep { $IS_NUMBER{ $names->[$_] } } 0 .. $#$names;
	my @others = grep { $TYPE{ $names->[$_] } && !$IS_NUMBER{ $names->[$_] } } 0 .. $#$names;
	my $moment = (first { $names->[$_] eq 'started_at' } @others) // -1;
	my @number_names = @$names[@numbers];
	my $plain_numbers = join ',', map { "(?:$PLAIN{ $TYPE{$_} }|)" } @number_names;
	my $plain = qr/^$plain_numbers\z/a;
	my @known;

	return sub {
		my ($values) = @_;
		my %run;

		no warnings 'uninitialized';    ## no critic (ProhibitNoWarnings)
		keys %run = @NAMES;    # which makes room for all the columns at once

		my $with_points = $mark eq ',' ? [ map { tr/,./.,/r } @$values ] : $values;
		if ($mark && join(',', @$with_points[@numbers]) =~ $plain)
		{
			@run{@number_names} = map { length ? 0 + $_ : undef } @$with_points[@numbers];
		}
		else
		{
			my @figures = map { defined $values->[$_] ? scalar $read->($names->[$_], $values->[$_]) : undef } @numbers;
			@run{@number_names} = map { length ? 0 + $_ : undef } @figures;
		}

		for my $i (@others)
		{
			my $value = $values->[$i];

			if (ref $value)
			{
				$run{ $names->[$i] } = $read->($names->[$i], $value);
			}
			elsif (!defined $value || $i == $moment && $value =~ $PLAIN_MOMENT)
			{
				$run{ $names->[$i] } = $value;
			}
			else
			{
				$run{ $names->[$i] } = $known[$i]{$value} //= $read->($names->[$i], $value);
			}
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
	my ($text) = @_;

	$text = "'$text" if $text =~ /^$FORMULA/;
	return $text =~ /^\z|[",\r\n]/ ? '"' . $text =~ s/"/""/gr . '"' : $text;
}

sub _row_field
{
	my ($text) = @_;
	return $text =~ /^\z|[\\"(),]/ ? _quoted($text) : $text;
}

# Return a comma-separated line for each run.  $field takes a text, and returns it quoted.  Its results are cached.
# Numbers and times need no quotes.
sub _lines
{
	my ($runs, $field) = @_;
	my ($warnings, $started_at) = @PLACE{qw(warnings started_at)};
	my (@lines, %known);

	no warnings 'uninitialized';    ## no critic (ProhibitNoWarnings)
	for my $run (@$runs)
	{
		my @values = @$run{@NAMES};

		$values[$warnings] = '{' . join(',', map { _quoted($_) } @{ $values[$warnings] }) . '}' if $values[$warnings];
		$_ = $known{$_} //= $field->($_) for grep { defined } @values[@REPEATED];

		# Times come from the server in JSON's format, and COPY has another.
		$values[$started_at] =~ s/^\d{4}-\d\d-\d\d\KT/ /;
		$values[$started_at] =~ s/(?:Z|\+00:00)\z/+00/;
		push @lines, join ',', @values;
	}
	return \@lines;
}

sub csv_header
{
	return join(',', @NAMES) . "\n";
}

# Write some runs as COPY would.
sub csv_lines
{
	my ($runs) = @_;
	my @guarded = map { $_->{strategy} =~ $STARTS_AS_NO_RUN ? _with_strategy_guard($_) : $_ } @$runs;

	return join "\n", @{ _lines(\@guarded, \&_csv_field) }, '';
}

# List some runs as the input of spinstress_trial, without the parentheses.
sub row_texts
{
	my ($runs) = @_;
	return _lines($runs, \&_row_field);
}

1;
