package Spinstress::Results::Csv;

# Reads results.csv, also after a spreadsheet or an editor has saved it.
#
# A value is never guessed.  If it could mean two things, or has been damaged,
# the error names its line and column.

use strict;
use warnings;

use List::Util qw(all any first);

use Spinstress::Results::Trial;
use Spinstress::System qw(inform);
use Spinstress::Types;

my $MAX_TITLE_LINES = 100;
my $MAX_ROW = 50_000;    # bytes
my $MAX_ROWS = 1_000_000;

# A spreadsheet may reformat these columns.  No figure depends on them, so a value that cannot be read is left
# out.
my %DISPENSABLE = (started_at => 'times', duration => 'durations');

my $MISSING = qr/^(?:|null|na|n\/a|none|\\n)\z/i;

# For each thousands separator, a pattern for the whole part of a number that uses it.
my %GROUPED = map { ($_ => qr/[1-9]\d{0,2}(?:(?:\Q$_\E\d{2})*\Q$_\E\d{3})+/a) } '.', ',';
my %OTHER_MARK = ('.' => ',', ',' => '.');

sub _parser
{
	my ($separator) = @_;
	return Text::CSV->new(
		{ binary => 1, sep_char => $separator, allow_whitespace => $separator ne "\t", decode_utf8 => 1 });
}

sub _trim
{
	my ($cell) = @_;
	return $cell =~ /(\S(?:.*\S)?)/s ? $1 : '';
}

sub _column_name
{
	my ($cell) = @_;
	return lc _trim($cell) =~ s/[\s-]+/_/gr;
}

# Return the separator, the header's cells, and how many lines and bytes come before the rows.
sub _find_header
{
	my ($path, $text) = @_;
	my $nearest;

	for my $number (1 .. $MAX_TITLE_LINES)
	{
		$$text =~ /\G(.*)(?:\n|\z)/gc or last;
		my $line = $1;

		die "$path, line $number: the line has over $MAX_ROW bytes, which is more than any header or run does\n"
		  if length $line > $MAX_ROW;
		utf8::decode($line);
		for my $separator (',', ';', "\t", '|')
		{
			my $parser = _parser($separator);
			my @names = $parser->parse($line) ? map { _column_name($_) } $parser->fields : ();
			my @lacking = grep {
				my $name = $_;
				!any { $_ eq $name } @names
			} @Spinstress::Results::Trial::REQUIRED;

			return ($separator, \@names, $number, pos $$text) unless @lacking;
			$nearest //= "$path, line $number: the header has no column $lacking[0]\n"
			  if @lacking < @Spinstress::Results::Trial::REQUIRED;
		}
	}
	die $nearest // "$path, line 1: found no header with the columns strategy, workers and ns_per_op\n";
}

# Refuse a huge row before the parser makes a scalar of its every cell.  Quotes may hold line breaks.
sub _check_lengths
{
	my ($path, $body, $line) = @_;
	my ($first, $length, $quotes) = ($line + 1, 0, 0);

	while ($$body =~ /(.*)\n*/g)
	{
		$length += 1 + length $1;
		$quotes += $1 =~ tr/"//;
		$line += $+[0] - $+[1];
		die "$path, line $first: the row has over $MAX_ROW bytes, or its quotes are damaged\n" if $length > $MAX_ROW;
		($first, $length) = ($line + 1, 0) if $quotes % 2 == 0;
	}
	return;
}

sub _check_width
{
	my ($file, $line, $cells) = @_;
	my ($where, $names) = ("$file->{path}, line $line", $file->{names});

	die _complaint($where, $names->[ $#$cells + 1 ], '', "more cells: the row ends before this one\n")
	  if $#$cells < $file->{last};
	die _complaint($where, 1 + @$names, $cells->[-1], "no more cells than the header has\n")
	  if any { /\S/ } @$cells[ @$names .. $#$cells ];
	$#$cells = $file->{last};
	return;
}

sub _is_blank_or_header
{
	my ($cells, $names) = @_;
	return (all { /^\s*\z/ } @$cells)
	  || @$cells == @$names && all { _column_name($cells->[$_] =~ s/^\x{feff}//r) eq $names->[$_] } 0 .. $#$names;
}

# Call some code with each row's line number and cells, for as long as it returns true.
sub _each_row
{
	my ($file, $code) = @_;
	my ($path, $names, $line) = @$file{qw(path names line)};
	my $parser = _parser($file->{separator});

	open my $input, '<', $file->{body} or die "$!\n";    ## no critic (RequireBriefOpen)
	binmode $input, ':perlio';    # or each line would get a buffer as large as the rest of the file
	while (my $cells = $parser->getline($input))
	{
		my $first = $line + 1;

		$line = $file->{line} + $.;    # a row may have several lines

		# Skip a comment, but not a spreadsheet's error value such as #DIV/0! or #NAME?.
		next if $cells->[0] =~ /^#/ && $cells->[0] !~ /^#\S+[!?]\z/;
		next if ($cells->[ $file->{workers} ] // '') !~ /\d/ && _is_blank_or_header($cells, $names);
		_check_width($file, $first, $cells) if $#$cells != $file->{last};
		$code->($first, $cells) or return;
	}
	close $input;

	my ($error, $problem, undef, undef, $field) = $parser->error_diag;
	die sprintf "%s, line %d, column %s: the quotes are damaged, or the file was cut short (%s)\n", $path, $line + 1,
	  $names->[ ($field || 1) - 1 ] // $field, $problem
	  if $error && $error != 2012;    # which is the end of the file
	return;
}

# Return the number that a cell means with this decimal mark, or undef.
sub _number
{
	my ($cell, $mark) = @_;
	my $other = $OTHER_MARK{$mark};
	my ($sign, $whole, $rest) = $cell =~ /^([-+]?)($GROUPED{$other}|\d*)((?:\Q$mark\E\d*)?(?:e[-+]?\d+)?)\z/ai
	  or return;

	return $cell =~ /\d/a ? $sign . $whole =~ tr/.,//dr . $rest =~ tr/,/./r : undef;
}

# Remove spaces and apostrophes between groups of digits, which can only be thousands separators, and any
# percent sign.
sub _plain_digits
{
	my ($cell) = @_;
	my $digits = _trim($cell);

	$digits =~ tr/\x{2212}/-/;    # the typographic minus sign
	$digits =~ s/(?<=\d)[\s'\x{2019}_](?=\d{3}\b)//g;
	$digits =~ s/(?<!\s)\s*%\z//;
	return $digits;
}

# Return the file's decimal mark, judging by the cells that are a number with only one of the two marks.
# Returns undef if there is no such cell.
sub _decimal_mark
{
	my ($file, $numeric) = @_;
	my %votes = ('.' => 0, ',' => 0);
	my $vote = sub {
		for my $cell (grep { defined && /[.,]/ } @{ $_[1] }[@$numeric])
		{
			my @marks = grep { defined _number(_plain_digits($cell), $_) } keys %votes;
			$votes{ $marks[0] }++ if @marks == 1;
		}
		return $votes{'.'} + $votes{','} <= 1000;
	};

	_each_row($file, $vote);
	return $votes{','} > $votes{'.'} ? ',' : $votes{'.'} ? '.' : undef;
}

sub _number_in
{
	my ($cell, $type, $mark) = @_;

	return $cell if $cell =~ /^\d+\z/a || ($mark // '') eq '.' && $cell =~ /^\d+\.\d+\z/a;

	my $digits = _plain_digits($cell);
	my @marks = $mark // ('.', ',');
	my @numbers = grep { defined } map { scalar _number($digits, $_) } @marks;
	my %readings = map { (0 + $_ => $_) } @numbers;
	my @readings = values %readings;

	@readings = grep { $_ == int } @readings if @readings > 1 && $Spinstress::Types::RANGE{$type}[2];
	die "a number that can be read only one way; write it without thousands separators\n" if @readings > 1;
	die "a number with the decimal mark \"$mark\", like the file's others\n"
	  if !@readings && $mark && defined _number($digits, $OTHER_MARK{$mark});

	# A cell that is no number of this type is returned as it is, for the check of its type to refuse.
	return $cell unless @readings;
	return $readings[0] / 100 if $type eq 'share' && $cell =~ /%\s*\z/;
	return $cell =~ /%/ ? $cell : $readings[0];
}

# Read an array as PostgreSQL writes it.
sub _texts_in
{
	my ($cell) = @_;
	my ($inside) = $cell =~ /^\{(.*)\}\z/s or return $cell;
	my @texts;

	push @texts, ($1 // $2) =~ s/\\(.)/$1/gsr while $inside =~ /\G\s*(?:"((?:[^"\\]++|\\.)*+)"|([^",]+))\s*,?/gcs;
	return (pos $inside // 0) == length $inside ? \@texts : $cell;
}

sub _value
{
	my ($cell, $type, $mark) = @_;

	return Spinstress::Types::checked($type, Spinstress::Results::Trial::without_formula_guard(_trim($cell)))
	  if $type eq 'text';
	$cell = _trim($cell) if $cell =~ /\s/;
	return if $cell =~ $MISSING;
	return Spinstress::Types::checked($type, _number_in($cell, $type, $mark)) if $Spinstress::Types::RANGE{$type};
	return Spinstress::Types::checked($type, _texts_in($cell)) if $type eq 'texts';

	# A time or a duration may have a decimal comma.
	return Spinstress::Types::checked($type, $cell =~ tr/,/./r);
}

sub _complaint
{
	my ($where, $name, $cell, $expected) = @_;
	my $shown = length $cell > 60 ? substr($cell, 0, 57) . '...' : $cell;

	utf8::encode($shown);
	return "$where, column $name: found \"$shown\", but expected $expected";
}

# Return a cell's value.  If it is damaged and its column is dispensable, return undef and print a notice.
sub _read_cell
{
	my ($file, $name, $cell) = @_;
	my $value;

	return $value if eval { $value = _value($cell, $Spinstress::Results::Trial::TYPE{$name}, $file->{mark}); 1 };
	my $complaint = _complaint("$file->{path}, line $file->{current}", $name, $cell, $@);

	die $complaint unless $DISPENSABLE{$name};
	inform($complaint =~ s/\n/; such $DISPENSABLE{$name} are left out\n/r) unless $file->{told_of}{$name}++;
	return $value;
}

# Return the first column that a row lacks although a run would have it, or undef if the row is a run.
sub _missing_column
{
	my ($file, $trial) = @_;

	# If a machine's first run has a round or a candidate number, all its runs must.  Merged results may have machines
	# of both kinds.  A row that names no machine is held to the file's first run.
	my $expected = $file->{expected}{ $trial->{machine} // '' } //=
	  [ 'workers', grep { defined $trial->{$_} } qw(round candidate) ];
	$file->{expected}{''} //= $expected;

	return 'strategy' if !length $trial->{strategy} || Spinstress::Results::Trial::is_total($trial);
	return (grep { !defined $trial->{$_} } @$expected)[0];
}

sub _trial
{
	my ($file, $checker, $line, $cells) = @_;
	my $names = $file->{names};

	$file->{current} = $line;
	my $trial = $checker->($cells);

	if (my $missing = _missing_column($file, $trial))
	{
		my $column = first { $names->[$_] eq $missing } 0 .. $#$names;

		die _complaint("$file->{path}, line $line",
			$missing, $cells->[$column], "what a run has there; if this is a row of totals or a note, remove it\n");
	}
	$trial->{strategy} = Spinstress::Results::Trial::without_strategy_guard($trial->{strategy});

	# An empty label counts as missing, so that the strategy is used instead.
	delete $trial->{label} if ($trial->{label} // '') eq '';
	return $trial;
}

# Return the trials in a file's characters.
sub parse
{
	my ($path, $text) = @_;

	eval { require Text::CSV } or die "reading $path needs the Perl module Text::CSV (on Debian, libtext-csv-perl)\n";

	# A place in a long text is found at once in bytes, whereas characters have to be counted.
	utf8::encode($text);
	$text =~ s/\r+\n?/\n/g;
	$text =~ s/\x1a\s*\z//a;

	my ($separator, $names, $line, $offset) = _find_header($path, \$text);
	my @known = grep { $Spinstress::Results::Trial::TYPE{ $names->[$_] } } 0 .. $#$names;
	my %seen;

	die "$path, line $line, column $_: the header has it twice\n" for grep { $seen{$_}++ } @$names[@known];

	my @numeric =
	  grep { $Spinstress::Types::RANGE{ $Spinstress::Results::Trial::TYPE{ $names->[$_] } } } @known;
	my $body = substr $text, $offset;
	my %file = (
		path => $path,
		names => $names,
		last => $known[-1],
		workers => first(sub { $names->[$_] eq 'workers' }, @known),
		separator => $separator,
		line => $line,
		body => \$body);
	my @runs;

	_check_lengths($path, \$body, $line);

	# If no number shows the decimal mark and the separator is a comma, assume a point, which is what we write.
	$file{mark} = _decimal_mark(\%file, \@numeric) // ($separator eq ',' ? '.' : undef);

	my $checker = Spinstress::Results::Trial::checker($names, sub { _read_cell(\%file, @_) }, $file{mark});

	_each_row(\%file, sub { push(@runs, _trial(\%file, $checker, @_)) <= $MAX_ROWS });
	die "$path has over $MAX_ROWS runs, which is more than a report takes\n" if @runs > $MAX_ROWS;
	return \@runs;
}

1;
