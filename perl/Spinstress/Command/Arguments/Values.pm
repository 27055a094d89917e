package Spinstress::Command::Arguments::Values;

# Checks the value of one option by its row in the table, and converts it to what the subcommands use.

use strict;
use warnings;

use List::Util qw(any none uniq);

use Spinstress::Server::Conninfo;
use Spinstress::System qw(read_file count_characters);
use Spinstress::Usage qw(refuse);

my %SECONDS_PER_UNIT = (ms => 0.001, s => 1, min => 60, h => 3600);
my $LONGEST_LABEL = 40;

# For each type, the function that checks a text.  It takes the option's row and the text, and returns the value.
# An option without a type takes any text.
my %CONVERTERS = (
	integer => \&_integer,
	count => \&_count,
	counts => \&_counts,
	interval => \&_interval,
	seconds => \&_seconds,
	label => \&_label,
	conninfo => \&_conninfo,
	directory => \&_directory,
	file => \&_file,
	sql_file => \&_sql_file,
	script => \&_script);

sub _integer
{
	my ($row, $number) = @_;
	my ($name, $min, $max) = @$row{qw(name min max)};

	refuse("--$name must be from $min to $max") if defined $max && ($number < $min || $number > $max);
	refuse("--$name must be at least $min") if defined $min && $number < $min;
	return $number;
}

# Numbers with commas or spaces between them.  This is the only type for which one text gives several values.
sub _counts
{
	my ($row, $text) = @_;
	my @counts = split /[\s,]+/, $text;

	refuse("--$row->{name} takes numbers, such as 1,2,4") if !@counts || any { !/^\d{1,9}\z/a } @counts;
	return map { _integer($row, 0 + $_) } @counts;
}

# One number, in a list, so that it can stand wherever the type "counts" does.
sub _count
{
	my ($row, $text) = @_;

	refuse("--$row->{name} takes one number, from $row->{min} to $row->{max}") if $text !~ /^\d{1,9}\z/a;
	return [ _counts($row, $text) ];
}

# A time that the server will parse.  It would take a bare number for seconds, which the user may not have meant.
sub _interval
{
	my ($row, $text) = @_;

	refuse("--$row->{name} needs a number and a unit, such as 50ms, 30s or 5min") if $text !~ /\d/;
	refuse("--$row->{name} needs a unit, such as 50ms, 30s or 5min") if $text =~ /^[\d.\s]+\z/;
	return $text;
}

# A time that is needed before there is a server to parse it.
sub _seconds
{
	my ($row, $text) = @_;
	my ($number, $unit) = $text =~ /^(\d+\.?\d*)\s*(ms|s|min|h)\z/a
	  or refuse("--$row->{name} needs a unit, such as 10s or 2min");
	my $seconds = $number * $SECONDS_PER_UNIT{$unit};

	refuse("--$row->{name} must be from 500ms to 60min") if $seconds < 0.5 || $seconds > 3600;
	return $seconds;
}

sub _label
{
	my (undef, $text) = @_;

	refuse("a label must be one line of 1 to $LONGEST_LABEL characters")
	  if $text !~ /\S/a || $text =~ /[\x00-\x1f\x7f]/ || count_characters($text) > $LONGEST_LABEL;
	return $text;
}

sub _conninfo
{
	my ($row, $text) = @_;
	return eval { Spinstress::Server::Conninfo->new($text) } // refuse("--$row->{name}: $@");
}

sub _directory
{
	my ($row, $path) = @_;

	refuse("--$row->{name} needs a directory") if $path eq '';
	return $path;
}

sub _file
{
	my ($row, $path) = @_;

	refuse("--$row->{name}: could not read $path") unless -f $path && -r $path;
	return $path;
}

# pgbench and psql would take the first zero byte for the end of the file, or of a line.
sub _sql_file
{
	my ($row, $path) = @_;

	_file($row, $path);
	refuse("--$row->{name}: $path has zero bytes, as UTF-16 does: save it as UTF-8") if read_file($path) =~ /\0/;
	return $path;
}

# A file of SQL, with an optional weight.
sub _script
{
	my ($row, $text) = @_;

	_sql_file($row, file_named($row, $text)->{path});
	return $text;
}

# If a text of this option names a file, return its path, and any weight.
sub file_named
{
	my ($row, $text) = @_;
	my $type = $row->{type} // '';

	return { path => $text } if $type eq 'file' || $type eq 'sql_file';
	return if $type ne 'script';

	# This module is loaded only when it is needed, so that a trace starts quickly.
	require Spinstress::Pgbench::Program;
	my ($path, $weight) = Spinstress::Pgbench::Program::split_script($text);
	return { path => $path, weight => $weight };
}

sub _converted
{
	my ($row, $text) = @_;
	my @choices = $row->{choices} ? $row->{choices}->() : ();
	my ($choice) = $row->{is_weighted} ? Spinstress::Pgbench::Builtins::split_weight($text) : $text;

	refuse("--$row->{name} goes into the report, so it must be written in UTF-8")
	  if $row->{is_reported} && !defined count_characters($text);
	refuse("--$row->{name} takes one of: @choices"
		  . ($row->{is_weighted} ? ', with an optional weight that is a whole number, such as @3' : ''))
	  if @choices && none { $_ eq $choice } @choices;
	return $row->{type} ? $CONVERTERS{ $row->{type} }->($row, $text) : $text;
}

# Return an option's value, given its row and each text that was given for it.
sub value
{
	my ($row, @texts) = @_;
	my @values = map { _converted($row, $_) } @texts;

	@values = uniq @values if ($row->{type} // '') eq 'counts';
	return $row->{is_list} ? \@values : $values[0];
}

1;
