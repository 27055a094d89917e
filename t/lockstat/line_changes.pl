# The cache lines that are listed as changed between two builds, from made-up counts.

use strict;
use warnings;

use Test::More;

use Spinstress::Lockstat::Writes;
use Spinstress::Results::LineChanges;
use Spinstress::Results::LockChanges;

# Make a build's profile from texts such as "name writes key=value".  A name's letter is its structure.  A line is steady
# and fixed, and is written "by" a function with the structure's name, unless the text says otherwise.
sub profile
{
	my (@texts) = @_;
	my @lines = map {
		my ($name, $writes, %rest) = split /[ =]/;
		my $structure = substr $name, 0, 1;
		my @writers = map { +{ function => $_ } } split /,/, $rest{by} // $structure;

		+{
			name => $name,
			structure => $structure,
			writes => $writes,
			steady => 1,
			fixed => 1,
			writers => \@writers,
			%rest
		}
	} @texts;

	return { counting => { passes => 10_000, line_passes => 400 }, locks => [], cache_lines => \@lines };
}

# Make texts for lines that are not fixed, given the writes to their whole structure.
sub loose
{
	my ($writes, @texts) = @_;
	return map { "$_ fixed=0 structure_writes=$writes" . (/BufferMapping/ ? '' : ' object=page') } @texts;
}

my @entries = map { "a$_ 14" } 1 .. 4;
my @scan = map { "z$_ 4 object=page" } 1 .. $Spinstress::Lockstat::Writes::MOST_OF_BUFFERS - 1;
my @shards = map { "a$_ 25 steady=0 shard=1" } 2 .. 5;
my $neighbours = 'steady=0 false_sharing=1';

for my $case (
	[ 'the greatest is first', [ 'a1 4', 'a2 6', 'b 2' ], [ 'a1 3', 'a2 4', 'b 2' ], 'a2 writes 6 4; a1 writes 4 3' ],
	[ 'one write of many', ['a 100'], ['a 99'], 'a writes 100 99' ],
	[ 'one that has gone, and one that has come', ['a 2'], ['b 1'], 'a gone 2 0; b new 0 1' ],
	[ 'a line at another offset', ['a1 6'], ['a2 4'], 'a1 writes 6 4' ],
	[ 'or in a structure of another name', ['a 6 by=f'], ['b 4 by=f'], 'a writes 6 4' ],
	[ 'a line that is split', ['a1 6'], [ 'a1 4', 'a2 2' ], 'a1 writes 6 4; a2 new 0 2' ],
	[ 'false sharing that has ended', [ "a1 1.5 $neighbours", "a2 1.5 $neighbours" ], [], 'a false_sharing 3 0' ],
	[ 'also among all clients', ['a 5 false_sharing=1'], [], 'a false_sharing 5 0' ],
	[ 'a counter that has been sharded', ['a1 100'], \@shards, 'a1 shards 100 25' ],
	[ 'or the reverse, in another structure', \@shards, ['b 100'], 'b shards 25 100' ],
	[
		'a new line beside a large scan', [ @scan, 'y 4 object=page' ], [ @scan, 'y 4 object=page', 'a 3' ],
		'a new 0 3'
	],
	[ 'false sharing that has begun', [], ["a1 1.5 $neighbours"], 'a false_sharing 0 1.5' ],
	[
		'a page of a table whose sum has changed',
		[ loose(12, 'a1 4', 'a2 4') ],
		[ loose(11, 'a2 4', 'a1 3') ],
		'a1 writes 4 3'
	],
	[ 'the one page of a sequence', [ loose(5, 'a1 5 dirtied=1') ], [ loose(4, 'a1 4 dirtied=1') ], 'a1 writes 5 4' ],
	[
		'the root of an index that grows',
		[ loose(9, 'a2 5 dirtied=1', 'a1 4') ],
		[ loose(7, 'a3 4 dirtied=1', 'a1 3') ],
		'a1 writes 4 3'
	],
	[ 'many entries of a hash table together', [ loose(90, @entries) ], [ loose(80, @entries) ], 'a writes 90 80' ],
	[ 'also if they have gone', [ loose(90, @entries) ], [], 'a gone 90 0' ],
	[ 'but not the same sum in other lines', [ loose(30, 'a1 17', 'a2 13') ], [ loose(30, 'a1 30') ], '' ],
	[
		'nor a page that bloat has added, or its lookup',
		[ loose(11, 'a1 11 dirtied=1'), loose(40, 'b1 8 lwlock=BufferMapping') ],
		[ loose(15, 'a2 11 dirtied=1', 'a1 4'), loose(42, 'b1 10 lwlock=BufferMapping') ],
		''
	],
	[
		'nor another plan that it has caused',
		[ loose(4, 'a1 4 dirtied=1'), loose(3, 'b1 3') ],
		[ loose(4, 'a1 4 dirtied=1') ],
		''
	],
	[ 'nor a page that the clients fill together by chance', [ loose(4, 'a1 4 dirtied=1') ], [], '' ],
	[ 'nor other neighbours', [ "a1 1.5 $neighbours", "a2 1.5 $neighbours" ], ["a3 0.5 $neighbours"], '' ],
	[ 'nor another partition', [ 'a1 4', 'a2 2' ], [ 'a3 4', 'a4 2' ], '' ],
	[ 'nor a hot spot that has moved', ['a1 4'], [ 'a2 2.5 steady=0', 'a3 1.5 steady=0' ], '' ],
	[ 'nor what only some transactions write', ['a 3 steady=0'], ['a 1 steady=0'], '' ],
	[ 'nor a count that scatters', ['a 28 standard_error=0.2'], ['a 25 standard_error=0.2'], '' ],
	[ 'nor a tie at the end of a full list', [ @scan, 'a 4 object=page' ], [ @scan, 'b 4 object=page' ], '' ])
{
	my ($name, $first, $other, $expected) = @$case;
	my $changes = Spinstress::Results::LineChanges::between(profile(@$first), profile(@$other));

	is(join('; ', map { "@$_{qw(name what first other)}" } @$changes), $expected, $name);
}
is_deeply([ Spinstress::Results::LineChanges::between(profile('a 1'), { cache_lines => [] }) ],
	[], 'a build whose writes were not counted has no list');

for my $case (
	[ 'a spinlock that has become an atomic variable', 'a2 1 by=f', 'a2 1' ],
	[ 'also if its function is inlined', 'a2 1 by=g', 'a2 1' ],
	[ 'but not one that has gone', 'b 1 by=g', '' ],
	[ 'even if another spinlock is in that structure', 'a2 2 by=g has_spinlock=1', '' ])
{
	my ($name, $line, $expected) = @$case;
	my @builds = (profile('a1 3 by=f,g has_spinlock=1'), profile($line));

	$builds[0]{locks} = [ { type => 'spinlock', name => 'f', exclusive => 1 } ];
	my ($change) = @{ Spinstress::Results::LockChanges::between(@builds) };
	is(join(' ', grep { defined } @$change{qw(line writes)}), $expected, $name);
}

done_testing();
