package Spinstress::Results::LockChanges;

# Finds the locks whose use differs between two builds.  src/report/sections/lock_changes.c puts that into words.
#
# Each build is counted once, for a few seconds, and only what another count would show again may be listed.  Most
# acquisitions are made by every transaction, and those repeat exactly.  The others depend on timing, or on the state of
# the server: whether a page is in the buffers, or needs a full-page image.  They differ between two starts of one
# build, and a faster build has also done more transactions by the time that it is counted.

use strict;
use warnings;

use List::Util qw(any first max min sum0 uniq);

use Spinstress::Results::LineChanges;

# A count has changed if the difference exceeds all of these:
#
# - $SHARE of the larger count.  A lock whose acquisitions are batched needs $BATCHED_SHARE, because the size of its
#   batches depends on timing.
# - $PER_TRANSACTION acquisitions per transaction, which is nearly one.  Less is work that only some transactions do.
# - $POISSON_ERRORS times the error of a Poisson count, since a few slices may agree by chance.
# - $DRIFT_ERRORS standard errors.  Those come from the scatter of the slices, but a count that scatters may also drift,
#   and then its mean is no more certain than one slice is.  With 8 slices, this is 5 standard deviations of a slice.
my ($SHARE, $BATCHED_SHARE, $PER_TRANSACTION, $POISSON_ERRORS, $DRIFT_ERRORS) = (0.1, 0.5, 0.9, 5, 15);

# The share of the busiest lock of a name comes from a sample, and depends on which partitions the hot keys fall into.
# It shows a split only if it is at least $WHOLE_SHARE in one build, and $SPLIT_FACTOR times less in the other.
my ($WHOLE_SHARE, $SPLIT_FACTOR) = (0.8, 3);

# The list "uncounted" has these names for all locks of a type.  It puts "the holds of" before a name if those locks were
# seen only as writes to their cache lines.
my %UNCOUNTED_AS = (spinlock => 'spinlocks', Lock => 'heavyweight locks');

sub _total
{
	my ($lock) = @_;
	return ($lock->{exclusive} // 0) + ($lock->{shared} // 0);
}

# Do two counts of a lock differ?
sub _differ
{
	my ($counts, $transactions, @locks) = @_;
	my $larger = max @$counts;
	my $share = (any { $_->{batched} } @locks) ? $BATCHED_SHARE : $SHARE;
	my $poisson_error = sqrt($larger / $transactions);
	my $standard_error = sqrt sum0 map { ($_->{standard_error} // 0)**2 } @locks;

	return $larger - min(@$counts) >
	  max($share * $larger, $PER_TRANSACTION, $POISSON_ERRORS * $poisson_error, $DRIFT_ERRORS * $standard_error);
}

# Has one LWLock become several, or the reverse?  That leaves the number of its acquisitions as it was.
sub _is_split
{
	my (@locks) = @_;
	my @shares = map { $_->{busiest_share} // 0 } @locks;
	my @totals = map { _total($_) } @locks;

	return
		 min(@shares) > 0
	  && max(@shares) >= max($SPLIT_FACTOR * min(@shares), $WHOLE_SHARE)
	  && $locks[0]{type} eq 'LWLock'
	  && min(@totals) > (1 - $SHARE) * max(@totals);
}

# Return the name of the figure in which the locks of one name are divided differently, if the load uses them.
sub _division
{
	my ($transactions, @locks) = @_;
	my @partitions = map { $_->{partitions} // () } @locks;

	return unless _differ([ 0, _total($locks[0]) ], $transactions, @locks);
	return $partitions[0] != $partitions[1] ? 'partitions' : () if @partitions == 2;
	return _is_split(@locks) ? 'busiest_share' : ();
}

# Return which figure of a lock has changed, with its value in the first and in the other build.  Returns
# nothing if none has.
sub _change
{
	my ($transactions, @locks) = @_;
	my %values = (
		acquisitions => [ map { _total($_) } @locks ],
		exclusive => [ map { $_->{exclusive} // 0 } @locks ],
		partitions => [ map { $_->{partitions} } @locks ],
		busiest_share => [ map { $_->{busiest_share} } @locks ]);
	my $count = first { _differ($values{$_}, $transactions, @locks) } qw(acquisitions exclusive);
	my $what = $count // _division($transactions, @locks) // return;
	my ($first, $other) = @{ $values{$what} };

	return {
		%{ $locks[0]{name} ? $locks[0] : $locks[1] }{qw(name type object)},
		what => $what,
		first => 0 + $first,
		other => 0 + $other,
		size => abs($first - $other) * ($count ? 1 : _total($locks[0]) / max($first, $other))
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

# A spinlock that has gone may have become an atomic variable.  If so, add the line that has that, and its writes.
sub _add_replacement
{
	my ($change, @builds) = @_;
	return if $change->{type} ne 'spinlock' || $change->{other} != 0 || $change->{moved_to};

	my $line = Spinstress::Results::LineChanges::line_in_place_of_spinlock($change->{name}, @builds) or return;
	@$change{qw(line writes)} = @$line{qw(name writes)};
	return;
}

# Return a spinlock's row as one for each function that takes it, since two builds may differ in which of those takes it
# most often.  A row without their acquisitions is that of a single function.
sub _by_function
{
	my ($lock) = @_;
	my @holders = grep { $_->{function} && defined $_->{acquisitions} } @{ $lock->{holders} // [] };

	return $lock unless $lock->{type} eq 'spinlock' && @holders;
	return map { +{ %$lock, name => $_->{function}, exclusive => $_->{acquisitions} } } @holders;
}

# Return the locks of a build that can be compared, by a key that is the same in another build.  %$uncounted has the
# names in the list "uncounted" of either.
sub _by_name
{
	my ($locks, $uncounted) = @_;
	my %named;

	for my $lock (map { _by_function($_) } grep { $_->{type} && $_->{name} } @$locks)
	{
		my $is_row = $lock->{type} eq 'Lock' && $lock->{name} eq 'transactionid';
		my $kind = $is_row ? 'row locks' : $UNCOUNTED_AS{ $lock->{type} } // $lock->{name};

		$named{ join ' ', @$lock{qw(type name)}, $is_row ? $lock->{object} // '' : () } = $lock
		  unless $uncounted->{$kind};
	}
	return \%named;
}

# Return the changes from one build of a record to another, the greatest first.  Returns nothing unless both
# have a lock profile.
sub between
{
	my (@builds) = @_;
	return if any { !$_->{locks} } @builds;

	my $transactions = max 1, min map { ($_->{counting} // {})->{passes} // 0 } @builds;
	my %uncounted = map { (($_->{name} // '') =~ s/^the holds of //r => 1) } map { @{ $_->{uncounted} // [] } } @builds;
	my @named = map { _by_name($_->{locks}, \%uncounted) } @builds;
	my @changes = map {
		my $key = $_;
		_change($transactions, map { $_->{$key} // {} } @named)
	} sort { $a cmp $b } uniq map { keys %$_ } @named;

	@changes = _join_moves($transactions, @changes);
	_add_replacement($_, @builds) for @changes;
	return [ sort { $b->{size} <=> $a->{size} } @changes ];
}

1;
