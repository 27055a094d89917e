package Spinstress::Trace::Analyze::Standbys;

# Which synchronous standbys the commits wait for.

use strict;
use warnings;

use List::Util qw(uniq);

# A standby confirms commits only in these states.  A role without pg_monitor sees no state.
my %CONFIRMS = (streaming => 1, stopping => 1, '' => 1);

# Read synchronous_standby_names.  Returns how many standbys a commit needs, and their names.
sub _parse
{
	my ($setting) = @_;
	my ($needed, $list) = $setting =~ /^\s*(?:first|any)?\s*(\d+)\s*\((.*)\)\s*\z/is ? ($1, $2) : (1, $setting);
	my @names = map { s/^"(.*)"\z/$1/sr =~ s/""/"/gr } $list =~ /("(?:[^"]|"")*"|[^\s,]+)/g;

	return ($needed, uniq @names);
}

# Takes the row of the counter "standbys".  Returns whether the commits wait for standbys that "are_missing", and
# the "names" of those.  If enough are connected, the names are theirs.  A setting of "*" gives a missing standby no name.
sub of
{
	my ($row) = @_;
	my ($needed, @names) = _parse($row->{names});
	my @connected = map { $_->{name} } grep { $CONFIRMS{ $_->{state} // '' } } @{ $row->{senders} };
	my %is_connected = map { (lc $_ => 1) } @connected;
	my %is_named = map { (lc $_ => 1) } @names;
	my @candidates = grep { $is_named{'*'} || $is_named{ lc $_ } } @connected;

	return { are_missing => 0, names => [ uniq sort @candidates ] } if @candidates >= $needed;
	return { are_missing => 1, names => [ grep { $_ ne '*' && !$is_connected{ lc $_ } } @names ] };
}

1;
