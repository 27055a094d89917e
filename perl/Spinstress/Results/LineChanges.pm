package Spinstress::Results::LineChanges;

# Finds the cache lines whose writes differ between two builds.  src/report/sections/lock_changes.c puts that into words.
#
# Only what another count would show again may be listed.  That goes for a "steady" line, which nearly every transaction
# writes.  Which other lines are shared depends on the keys that the clients draw, and on the slots that they get.

use strict;
use warnings;

use List::Util qw(any first max min sum0 uniq);

use Spinstress::Lockstat::Writes;

# A count has changed if it differs by this many writes per transaction, and by this many standard errors.  Those are zero
# if all transactions make the same writes.  But a count that scatters may also drift with the state of the server.
my ($LEAST_WRITES, $DRIFT_ERRORS) = (0.75, 15);

# A line is missing from a build only if nothing that could be it has this share of its writes there.
my $STAND_IN_SHARE = 0.5;

# A structure whose lines are not fixed is listed as a whole if more of them than this are steady.
my $MOST_SINGLE_LINES = 3;

sub _writes
{
	my (@lines) = @_;
	return sum0 map { $_->{writes} } @lines;
}

sub _differ
{
	my (@lines) = @_;
	my $standard_error = sqrt sum0 map { ($_->{standard_error} // 0)**2 } @lines;

	return abs($lines[0]{writes} - $lines[1]{writes}) > max($LEAST_WRITES, $DRIFT_ERRORS * $standard_error);
}

sub _main_writer
{
	my ($line) = @_;
	return (($line->{writers} // [])->[0] // {})->{function} // '';
}

# Remove the pairs of lines with equal keys from two lists, and return them.  Among equals, the busiest are paired first.
sub _take_pairs
{
	my ($key_of, $firsts, $others) = @_;
	my (%waiting, %is_taken, @pairs);

	push @{ $waiting{ $key_of->($_) } }, $_ for @$others;
	for my $line (@$firsts)
	{
		my $other = shift @{ $waiting{ $key_of->($line) } // [] } or next;

		push @pairs, [ $line, $other ];
		$is_taken{$_} = 1 for $line, $other;
	}
	@$_ = grep { !$is_taken{$_} } @$_ for $firsts, $others;
	return @pairs;
}

# Return the most writes that a line can have if a list lacks it, which is none unless those of its kind have been cut off.
sub _unlisted_writes
{
	my ($line, $lines) = @_;
	my @alike = grep { $line->{object} ? $_->{object} : $_->{structure} eq $line->{structure} } @$lines;
	my $most =
		$line->{object}
	  ? $Spinstress::Lockstat::Writes::MOST_OF_BUFFERS
	  : $Spinstress::Lockstat::Writes::MOST_OF_STRUCTURE;

	return @alike < $most ? 0 : min map { $_->{writes} } @alike;
}

# Is a steady line of one build really missing from the lines of another?  There, its writes may have been spread over
# several lines, as when the last page of a table has filled up.
sub _is_missing
{
	my ($line, $others) = @_;
	my @stand_ins = grep { $_->{structure} eq $line->{structure} && !$_->{steady} } @$others;

	return max(_writes(@stand_ins), _unlisted_writes($line, $others)) < $STAND_IN_SHARE * $line->{writes};
}

sub _change
{
	my ($what, $name, $first, $other) = @_;
	return { what => $what, name => $name, first => $first, other => $other };
}

# Return the shards that have taken the place of a line in another build.  They are in the same structure, or in a new one.
sub _shards_for
{
	my ($line, $lines, $others) = @_;
	my %is_old = map { ($_->{structure} => 1) } @$lines;
	my @shards = grep { $_->{shard} } @$others;
	my @alike = grep { $_->{structure} eq $line->{structure} } @shards;

	return if !$line->{fixed} || any { $_->{shard} && $_->{structure} eq $line->{structure} } @$lines;
	return @alike ? @alike : grep { !$is_old{ $_->{structure} } } @shards;
}

# Return the change of a steady line that has no partner among the lines of another build, as if that were the later one.
sub _loss
{
	my ($line, $lines, $others) = @_;
	my ($shard) = _shards_for($line, $lines, $others);

	return _change(shards => $line->{name}, $line->{writes}, $shard->{writes}) if $shard;
	return unless _is_missing($line, $others);
	return _change($line->{false_sharing} ? 'false_sharing' : 'gone', $line->{name}, $line->{writes}, 0);
}

sub _reversed
{
	my ($change) = @_;
	return _change($change->{what} eq 'gone' ? 'new' : $change->{what}, @$change{qw(name other first)});
}

sub _count_steady
{
	my (@lines) = @_;
	return scalar grep { $_->{steady} } @lines;
}

sub _whole_structure
{
	my ($line) = @_;
	return { writes => $line->{structure_writes} // 0, standard_error => $line->{structure_error} };
}

# Compare a structure whose lines are not fixed, so that their writes may be divided differently in each run.  Returns a
# list of its changes, or nothing if its lines are to be compared one by one.
sub _changes_of_structure
{
	my ($structure, $firsts, $others) = @_;
	my ($first, $other) = map {
		[ grep { $_->{structure} eq $structure } @$_ ]
	} $firsts, $others;
	my @wholes = map { _whole_structure($_->[0] // {}) } $first, $other;
	my @writes = map { $_->{writes} } @wholes;

	return [] if @$first && @$other && !_differ(@wholes);
	return if any { $_->{dirtied} } @$first, @$other;
	return if max(map { _count_steady(@$_) } $first, $other) <= $MOST_SINGLE_LINES;
	return [ _change(writes => $structure, @writes) ] if @$first && @$other;
	return [ _is_missing($first->[0], $others) ? _change(gone => $structure, @writes) : () ] if @$first;
	return [ _is_missing($other->[0], $firsts) ? _change(new => $structure, @writes) : () ];
}

# Where a load changes a table, bloat decides which plans it gets and how many pages it visits, and two servers of one
# build differ in that.  Return the lists of two builds without the lines that this may affect.  A page's line is kept if it
# is steady in both, and either the page is only read, as the root of an index is, or its relation has no other line.
sub _without_effects_of_bloat
{
	my (@lists) = @_;
	my @all = map { @$_ } @lists;
	my %is_dirtied = map { ($_->{name} => 1) } grep { $_->{dirtied} } @all;
	my (%lines_of, %steady_in);

	return @lists unless %is_dirtied;
	$lines_of{ $_->{structure} }{ $_->{name} } = 1 for @all;
	$steady_in{ $_->{name} }++ for grep { $_->{steady} } @all;

	my $is_kept = sub {
		my ($line) = @_;

		return ($line->{lwlock} // '') ne 'BufferMapping' unless $line->{object};
		return 0 if ($steady_in{ $line->{name} } // 0) < @lists;
		return !$is_dirtied{ $line->{name} } || keys %{ $lines_of{ $line->{structure} } } == 1;
	};
	return map {
		[ grep { $is_kept->($_) } @$_ ]
	} @lists;
}

# A steady line has another name in the other build if its page has another number, its key is in another partition of a
# lock, or its structure has another layout or name.
sub _steady_changes
{
	my ($firsts, $others) = @_;
	my @compared = _without_effects_of_bloat($firsts, $others);
	my %of_structure = map { ($_ => scalar _changes_of_structure($_, $firsts, $others)) }
	  uniq map { $_->{structure} } grep { !$_->{fixed} } map { @$_ } @compared;
	my @left = map {
		[ grep { $_->{steady} && !$of_structure{ $_->{structure} } } @$_ ]
	} @compared;
	my @pairs = map { _take_pairs($_, @left) } sub { $_[0]{name} }, sub { $_[0]{structure} }, \&_main_writer;

	return (
		(map { @{ $_ // [] } } values %of_structure),
		(map { _change(writes => $_->[0]{name}, $_->[0]{writes}, $_->[1]{writes}) } grep { _differ(@$_) } @pairs),
		(map { _loss($_, $firsts, $others) } @{ $left[0] }),
		(map { _reversed($_) } map { _loss($_, $others, $firsts) } @{ $left[1] }));
}

# Return the change for the lines of a structure that a few clients share falsely, if the other build shares nothing like
# them, as if that were the later one.  Their exact writes depend on which clients are neighbours.
sub _false_sharing_only_in
{
	my ($lines, $others, $structure) = @_;
	my @shared =
	  grep { $_->{structure} eq $structure && $_->{false_sharing} && !$_->{steady} && !$_->{object} } @$lines;
	my %writers = map { (_main_writer($_) => 1) } @shared;

	return if _writes(@shared) < $LEAST_WRITES;
	return if any { $_->{structure} eq $structure || $writers{ _main_writer($_) } } @$others;
	return _change(false_sharing => $structure, _writes(@shared), 0);
}

sub _false_sharing_changes
{
	my ($firsts, $others) = @_;
	my @structures = uniq map { $_->{structure} } @$firsts, @$others;
	my @ended = map { _false_sharing_only_in($firsts, $others, $_) } @structures;
	my @begun = map { _false_sharing_only_in($others, $firsts, $_) } @structures;

	return (@ended, map { _reversed($_) } @begun);
}

# Return the lines of a build that have all that we need.  Returns nothing if they were not counted.
sub _lines_of
{
	my ($build) = @_;

	return unless ($build->{counting} // {})->{line_passes};
	return [ grep { defined $_->{name} && defined $_->{structure} && $_->{writes} } @{ $build->{cache_lines} // [] } ];
}

# Return the changes from one build of a record to another, the greatest first.  Returns nothing unless the writes of both
# were counted.
sub between
{
	my (@builds) = @_;
	my @lines = map { _lines_of($_) } @builds;

	return if @lines < 2;
	return [
		sort { abs($b->{first} - $b->{other}) <=> abs($a->{first} - $a->{other}) || $a->{name} cmp $b->{name} }
		  _steady_changes(@lines),
		_false_sharing_changes(@lines)
	];
}

sub _functions
{
	my (@lines) = @_;
	return map { $_->{function} // () } map { @{ $_->{writers} // [] } } @lines;
}

sub _is_written_by
{
	my ($line, @functions) = @_;
	my %is_writer = map { ($_ => 1) } _functions($line);

	return any { $is_writer{$_} } @functions;
}

# A function takes a spinlock in one build, but not in another.  Return the line that it writes there instead, or nothing.
#
# If the function has been inlined, only a spinlock tells its name.  So otherwise we look for a line of the same structure
# that has no spinlock, and is written by one of the other functions that wrote the old one.
sub line_in_place_of_spinlock
{
	my ($function, @builds) = @_;
	my ($before, $after) = map { _lines_of($_) // [] } @builds;
	my $same_function = first { _is_written_by($_, $function) } @$after;
	my $old = first { _is_written_by($_, $function) } @$before;

	return $same_function if $same_function || !$old;
	return
	  first { $_->{structure} eq $old->{structure} && !$_->{has_spinlock} && _is_written_by($_, _functions($old)) }
	  @$after;
}

1;
