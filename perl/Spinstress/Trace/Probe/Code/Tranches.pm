package Spinstress::Trace::Probe::Code::Tranches;

# The names of the server's own LWLocks by their numbers, which differ between versions.
#
# The server has them in static tables.  We find a table in the postmaster's memory by a name whose place in it is known.

use strict;
use warnings;

use List::Util qw(first);

use Spinstress::Server::Binary;
use Spinstress::Trace::Probe::Code::Memory;

# Up to version 16 there are two tables, and the second begins with this number.
my $SECOND_TABLE = 48;
my $MAX_NAMES = 200;

# The addresses at which some bytes are.
sub _search
{
	my ($image, $bytes) = @_;
	my @addresses;

	for my $part (@$image)
	{
		my $offset = -1;
		push @addresses, $part->{start} + $offset while ($offset = index $part->{bytes}, $bytes, $offset + 1) >= 0;
	}
	return @addresses;
}

# The strings of the table in which these two names follow each other, from the first of them on.
sub _table
{
	my ($memory, $image, $first, $second) = @_;

	for my $entry (map { _search($image, pack 'Q', $_) } _search($image, "$first\0"))
	{
		next if $memory->string($memory->pointer($entry + 8)) ne $second;
		return map { $memory->string($_) } unpack 'Q*', $memory->bytes($entry, 8 * $MAX_NAMES);
	}
	return;
}

# Takes a Spinstress::Trace::Probe::Code::Symbols.  Returns a list in which a tranche's name is at its number.
sub names
{
	my ($symbols) = @_;
	my $memory = Spinstress::Trace::Probe::Code::Memory->new($symbols->{postmaster});

	# Older linkers put the strings beside the code, in the first mapping.
	my @image = map { +{ %$_, bytes => $memory->bytes($_->{start}, $_->{end} - $_->{start}) } }
	  grep { $_->{path} eq $symbols->{path} && (!$_->{is_code} || $_->{offset} == 0) }
	  Spinstress::Server::Binary::mappings($symbols->{postmaster});
	my @names = (('') x 2, _table($memory, \@image, qw(OidGen XidGen)));

	splice @names, $SECOND_TABLE, @names, _table($memory, \@image, qw(XactBuffer CommitTsBuffer))
	  if $symbols->extent('IndividualLWLockNames') && @names > $SECOND_TABLE;

	# Only early numbers have been retired, so a later entry that is no name lies beyond the table.
	my $end = first { $names[$_] !~ /^[A-Z]+[a-z][A-Za-z]*\z/ } $SECOND_TABLE .. $#names;
	return @names[ 0 .. ($end // @names) - 1 ];
}

1;
