package Spinstress::Lockstat::Objects;

# Names what a lock guards: a table, a page, or an advisory key.

use strict;
use warnings;

use Spinstress::Server::Session qw(literal);

my @FORKS = ('', 'the free space map of ', 'the visibility map of ', 'the init fork of ');

# A hot spot is at the end of its relation if it has come within this share of the relation's size, or so many pages.
my ($END_SHARE, $END_PAGES) = (0.1, 8);

my $GONE = 'a relation that no longer exists';

# Return a relation's name, given the SQL for its OID.
sub _relation
{
	my ($session, $oid) = @_;
	my ($row) = $session->rows(
		"SELECT regexp_replace(oid::regclass::text, '^public\\.', '') AS name FROM pg_class WHERE oid = ($oid)::oid");

	return $row ? $row->{name} : $GONE;
}

sub table
{
	my ($session, $oid) = @_;
	return _relation($session, literal($oid));
}

# Name the relation of a buffer's page, which the server has reported by its file.
sub relation_of_page
{
	my ($session, $tag) = @_;
	my (undef, $tablespace, $file, undef, $fork) = split ' ', $tag;

	return $FORKS[$fork] . _relation($session, "pg_filenode_relation('$tablespace', '$file')");
}

sub _buffer_page
{
	my ($session, $item) = @_;
	my $block = (split ' ', $item->{object})[3];
	my $relation = relation_of_page($session, $item->{object});

	return "page $block of $relation" unless $item->{moving};

	my $is_at_end = $item->{pages} && $block + $END_PAGES >= (1 - $END_SHARE) * $item->{pages};
	my $page = $is_at_end ? "the last page of $relation" : "one page of $relation after another";

	return "$page (page $block when last seen)";
}

# An advisory key is either one signed 64-bit number or two signed 32-bit ones.
sub _advisory_key
{
	my ($high, $low, $parts) = @_;

	return 'key (' . join(', ', map { unpack 'l', pack 'L', $_ } $high, $low) . ')' if $parts == 2;
	return 'key ' . unpack 'q>', pack 'NN', $high, $low;
}

sub _database_object
{
	my ($session, $class, $oid, $part) = @_;
	return 'database 0, which stands for the queue of NOTIFY' if $oid == 0 && table($session, $class) eq 'pg_database';

	my $answer = $session->submit("SELECT pg_describe_object('$class', '$oid', $part)")->answer;

	return $answer->{sqlstate} eq '00000' && length $answer->{output}
	  ? $answer->{output}
	  : "object $oid of " . table($session, $class);
}

# Name the object of a heavyweight lock other than a row's, given its tag's type and its last three fields.
sub _heavyweight_object
{
	my ($session, $kind, @fields) = @_;

	return _advisory_key(@fields) if $kind eq 'advisory';
	return _database_object($session, @fields) if $kind eq 'object';
	return "page $fields[1] of " . table($session, $fields[0]) if $kind eq 'page';
	return table($session, $fields[0]) if $kind eq 'relation' || $kind eq 'extend';
	return;
}

# Name the object of an item of Spinstress::Lockstat::Sharing, given the type of its lock.  Returns nothing if it has none.
sub name
{
	my ($session, $type, $item) = @_;
	my ($kind, @fields) = split ' ', $item->{object} // return;

	return _buffer_page($session, $item) if $type ne 'Lock';
	return table($session, $fields[1]) if $kind eq 'tuple';

	my $name = _heavyweight_object($session, $kind, @fields[ 1 .. 3 ]) // return;
	return $item->{moving} ? "$name and others in turn" : $name;
}

1;
