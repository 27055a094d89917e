package Spinstress::Results::LockChanges;

# Finds the locks whose use differs between two builds.  src/report/sections/lock_changes.c puts that into words.

use strict;
use warnings;

use List::Util qw(any first max min sum0 uniq);

# A count has changed if the difference exceeds all of these: $SHARE of the larger count, $PER_TRANSACTION
# acquisitions per transaction, and $ERRORS standard errors.  A lock whose acquisitions are batched needs
# $BATCHED_SHARE, because the size of its batches depends on timing.
my ($SHARE, $BATCHED_SHARE, $PER_TRANSACTION, $ERRORS) = (0.1, 0.5, 0.1, 5);

# The locks of one name count as split or joined if the share of the busiest differs by $SPLIT_FACTOR between
# the builds, and exceeds $SPLIT_SHARE in one of them.
my ($SPLIT_FACTOR, $SPLIT_SHARE) = (1.8, 0.1);

sub _total
{
	my ($lock) = @_;
	return ($lock->{exclusive} // 0) + ($lock->{shared} // 0);
}

# Do two counts of a lock differ?  A few slices may agree by chance, so the standard error is taken to be at
# least that of a Poisson count.
sub _differ
{
	my ($counts, $transactions, @locks) = @_;
	my $larger = max @$counts;
	my $error = sqrt max($larger / $transactions, sum0 map { ($_->{standard_error} // 0)**2 } @locks);
	my $share = (any { $_->{batched} } @locks) ? $BATCHED_SHARE : $SHARE;

	return $larger - min(@$counts) > max($share * $larger, $PER_TRANSACTION, $ERRORS * $error);
}

sub _is_split
{
	my ($transactions, @locks) = @_;
	my @shares = map { $_->{busiest_share} // 0 } @locks;

	return
		 min(@shares) > 0
	  && max(@shares) > max($SPLIT_FACTOR * min(@shares), $SPLIT_SHARE)
	  && $locks[0]{type} eq 'LWLock'
	  && _differ([ 0, _total($locks[0]) ], $transactions, @locks);
}

# Return which figure of a lock has changed, with its value in the first and in the other build.  Returns
# nothing if none has.
sub _change
{
	my ($transactions, @locks) = @_;
	my %values = (
		acquisitions => [ map { _total($_) } @locks ],
		exclusive => [ map { $_->{exclusive} // 0 } @locks ],
		busiest_share => [ map { $_->{busiest_share} } @locks ]);
	my $what = (first { _differ($values{$_}, $transactions, @locks) } qw(acquisitions exclusive))
	  // (_is_split($transactions, @locks) ? 'busiest_share' : return);
	my ($first, $other) = @{ $values{$what} };

	return {
		%{ $locks[0]{name} ? $locks[0] : $locks[1] }{qw(name type)},
		what => $what,
		first => 0 + $first,
		other => 0 + $other,
		size => abs($first - $other) * ($what eq 'busiest_share' ? _total($locks[0]) : 1)
	};
}

# A spinlock is known by the function that takes it, which one build may have inlined into another function.  So
# if one function has lost all its acquisitions and another has gained as many, report that as a move.
sub _join_moves
{
	my ($transactions, @changes) = @_;
	my @spinlocks = grep { $_->{type} eq 'spinlock' } @changes;

	for my $gone (grep { $_->{other} == 0 } @spinlocks)
	{
		my $gainer =
		  first { !$_->{joined} && $_->{other} > $_->{first} && !_differ([ $gone->{size}, $_->{size} ], $transactions) }
		  @spinlocks
		  or next;

		@$gone{qw(moved_to size)} = ($gainer->{name}, 0);
		$gainer->{joined} = 1;
	}
	return grep { !$_->{joined} } @changes;
}

# Return the changes from one build of a record to another, the greatest first.  Returns nothing unless both
# have a lock profile.
sub between
{
	my (@builds) = @_;
	return if any { !$_->{locks} } @builds;

	my $transactions = max 1, min map { ($_->{counting} // {})->{passes} // 0 } @builds;
	my %uncounted = map { (($_->{name} // '') => 1) } map { @{ $_->{uncounted} // [] } } @builds;
	my @named = map {
		+{
			map { ("$_->{type} $_->{name}" => $_) }
			  grep { $_->{type} && $_->{name} && !$uncounted{ $_->{type} eq 'spinlock' ? 'spinlocks' : $_->{name} } }
			  @{ $_->{locks} }
		}
	} @builds;
	my @changes = map {
		my $key = $_;
		_change($transactions, map { $_->{$key} // {} } @named)
	} sort { $a cmp $b } uniq map { keys %$_ } @named;

	return [ sort { $b->{size} <=> $a->{size} } _join_moves($transactions, @changes) ];
}

1;
