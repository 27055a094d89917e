package Spinstress::Trace::Analyze::Horizon;

# Finds what holds back the horizon, and so causes waits without holding a lock.
#
# Snapshots reach back to the oldest running transaction, and readers look up the subtransactions and the row
# locks of all that time.  An old snapshot or a slot does less harm: it keeps dead rows for them to look at.

use strict;
use warnings;

use List::Util qw(first);

# So many of the oldest stand out if they are so many times as old as all others.
my ($MOST, $TIMES_OLDER) = (5, 5);

# The least age that matters, in transaction IDs.  A transaction's own 64 subtransactions can be enough.
my %LEAST_AGE = (xid => 64, xmin => 1000);

sub _oldest
{
	my ($counter, $is_victim, $what) = @_;
	my $age = "${what}_age";
	my @rows = sort { $b->{$age} <=> $a->{$age} || $a->{key} cmp $b->{key} }
	  grep { defined $_->{$what} } values %{ $counter->{after} };
	my $count = first { $rows[ $_ - 1 ]{$age} >= $TIMES_OLDER * ($rows[$_] ? $rows[$_]{$age} : 0) }
	  grep { $_ <= @rows } 1 .. $MOST;

	return map { +{ %$_, age => $_->{$age}, is_running => $what eq 'xid' } } grep {
			 $_->{$age} >= $LEAST_AGE{$what}
		  && (($counter->{before}{ $_->{key} } // {})->{$what} // '') eq $_->{$what}
		  && !$is_victim->($_->{key})
	} @rows[ 0 .. ($count // 0) - 1 ];
}

# Takes the two readings of the horizon, and code that tells whether a pid is one of the waiters.  Returns the rows of those
# that stand out, and have not moved between the readings.  Each has its age, and whether it "is_running" with an ID.
sub holders
{
	my ($counter, $is_victim) = @_;
	my @running = _oldest($counter, $is_victim, 'xid');

	return @running ? @running : _oldest($counter, $is_victim, 'xmin');
}

1;
