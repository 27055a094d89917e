package Spinstress::Results::Saved;

# Reads results that were saved earlier, here or by anybody else.

use strict;
use warnings;

use Encode qw(decode FB_QUIET);
use List::Util qw(first);

use Spinstress::Results::Csv;
use Spinstress::Results::Duplicates;
use Spinstress::Results::Merge;
use Spinstress::Results::Record;
use Spinstress::System qw(read_file);

my $MAX_BYTES = 1e9;

# Read a file and decode it from UTF-8.  decode() leaves any invalid remainder in $bytes.
sub _characters
{
	my ($path) = @_;
	my $bytes = read_file($path);

	$bytes =~ s/^(?:\xef\xbb\xbf)+//;    # a byte order mark
	my $text = decode('UTF-8', $bytes, FB_QUIET);

	if (length $bytes)
	{
		my $line = 1 + $text =~ tr/\n//;
		die "$path, line $line: this is not UTF-8. Save it as \"CSV UTF-8\", or convert it with iconv\n";
	}
	die "$path has zero bytes, as UTF-16 does. Save it as \"CSV UTF-8\", or convert it with iconv\n"
	  if $text =~ /\A.?\0/s;
	return $text;
}

# Read a file, or a folder.  A command that was killed leaves only results.csv there.
sub _read_record
{
	my ($given) = @_;
	my $path = -d $given ? first { -e } map { "$given/results.$_" } qw(json csv) : $given;

	die "$given holds neither results.json nor results.csv\n" unless defined $path;
	die "could not read $path: " . (-e $path ? 'it is not a file' : $!) . "\n" unless -f $path;
	die "$path has over 1 GB, which is more than any results do\n" if -s $path > $MAX_BYTES;

	my $text = _characters($path);
	my $record =
	  $text =~ /^\s*[[{]/
	  ? Spinstress::Results::Record::parse($path, $text)
	  : { runs => Spinstress::Results::Csv::parse($path, $text) };

	die "$path holds no runs\n" unless @{ $record->{runs} };
	$record->{path} = $given;

	# Version 1.0 kept the facts in other places.
	$record->{machines} //= {
		map { ($_->{summary} => $_) } grep { $_ && $_->{summary} } values %{ $record->{builds} // {} },
		$record->{machine}
	};
	return $record;
}

# Make one record of several paths, each of which is taken for a machine of its own.
sub load
{
	my ($paths, $labels) = @_;
	my @records = map { _read_record($_) } @$paths;

	$records[$_]{label} = $labels->[$_] for 0 .. $#$labels;
	@records = Spinstress::Results::Duplicates::drop(@records);
	return Spinstress::Results::Merge::merge(@records) if @records > 1 || @$labels;

	delete $records[0]{path};
	return $records[0];
}

1;
