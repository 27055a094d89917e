package Spinstress::Results::LockChanges;

# Finds the locks whose use differs between two builds.  src/report/lock_changes.c puts that into words.

use strict;
use warnings;

use List::Util qw(any first max min sum0 uniq);

# A count has changed if it differs by this share, by so many acquisitions a pass, and by so many
# standard errors.  How many of a batched lock's acquisitions are saved depends on the timing.
my ($SHARE, $BATCHED_SHARE, $PER_PASS, $ERRORS) = (0.1, 0.5, 0.1, 5);

# A name has been split or joined if the share of its busiest lock differs by this factor, and is at least this.
my ($SPLIT_FACTOR, $SPLIT_SHARE) = (1.8, 0.1);

sub _total
{
	my ($lock) = @_;
	return ($lock->{exclusive} // 0) + ($lock->{shared} // 0);
}

# Do two counts of these locks differ?  A few slices may agree by chance, so the error is at least that of rare events.
sub _differ
{
	my ($counts, $passes, @locks) = @_;
	my $larger = max @$counts;
	my $error = sqrt max($larger / $passes, sum0 map { ($_->{standard_error} // 0)**2 } @locks);
	my $share = (any { $_->{batched} } @locks) ? $BATCHED_SHARE : $SHARE;

	return $larger - min(@$counts) > max($share * $larger, $PER_PASS, $ERRORS * $error);
}

sub _is_split
{
	my ($passes, @locks) = @_;
	my @shares = map { $_->{busiest_share} // 0 } @locks;

	return
		 min(@shares) > 0
	  && max(@shares) > max($SPLIT_FACTOR * min(@shares), $SPLIT_SHARE)
	  && $locks[0]{type} eq 'LWLock'
	  && _differ([ 0, _total($locks[0]) ], $passes, @locks);
}

# Say in what a lock's use has changed, with its first and its other value.  Returns nothing if it has not.
sub _change
{
	my ($passes, @locks) = @_;
	my %values = (
		acquisitions => [ map { _total($_) } @locks ],
		exclusive => [ map { $_->{exclusive} // 0 } @locks ],
		busiest_share => [ map { $_->{busiest_share} } @locks ]);
	my $what = (first { _differ($values{$_}, $passes, @locks) } qw(acquisitions exclusive))
	  // (_is_split($passes, @locks) ? 'busiest_share' : return);
	my ($first, $other) = @{ $values{$what} };

	return {
		%{ $locks[0]{name} ? $locks[0] : $locks[1] }{qw(name type)},
		what => $what,
		first => 0 + $first,
		other => 0 + $other,
		size => abs($first - $other) * ($what eq 'busiest_share' ? _total($locks[0]) : 1)
	};
}

# A spinlock goes by its function, and one build may have inlined that into another.  So where a
# function has lost all its acquisitions, and another has gained as many, they have only moved.
sub _join_moves
{
	my ($passes, @changes) = @_;
	my @spinlocks = grep { $_->{type} eq 'spinlock' } @changes;

	for my $gone (grep { $_->{other} == 0 } @spinlocks)
	{
		my $heir =
		  first { !$_->{joined} && $_->{other} > $_->{first} && !_differ([ $gone->{size}, $_->{size} ], $passes) }
		  @spinlocks
		  or next;

		@$gone{qw(moved_to size)} = ($heir->{name}, 0);
		$heir->{joined} = 1;
	}
	return grep { !$_->{joined} } @changes;
}

# Return the changes from one side of a record to another, the greatest first; nothing unless both were counted.
sub between
{
	my (@sides) = @_;
	return if any { !$_->{locks} } @sides;

	my $passes = max 1, min map { ($_->{counting} // {})->{passes} // 0 } @sides;
	my %uncounted = map { (($_->{name} // '') => 1) } map { @{ $_->{uncounted} // [] } } @sides;
	my @named = map {
		+{
			map { ("$_->{type} $_->{name}" => $_) }
			  grep { $_->{type} && $_->{name} && !$uncounted{ $_->{type} eq 'spinlock' ? 'spinlocks' : $_->{name} } }
			  @{ $_->{locks} }
		}
	} @sides;
	my @changes = map {
		my $key = $_;
		_change($passes, map { $_->{$key} // {} } @named)
	} sort { $a cmp $b } uniq map { keys %$_ } @named;

	return [ sort { $b->{size} <=> $a->{size} } _join_moves($passes, @changes) ];
}

1;
