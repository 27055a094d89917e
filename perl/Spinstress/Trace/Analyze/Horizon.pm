package Spinstress::Trace::Analyze::Horizon;

# Finds what holds back the horizon, and so causes waits without holding a lock.
#
# Every snapshot, in any database, reaches back to the oldest running transaction that has an ID, and readers look up
# the subtransactions and the row locks of all that time.  An old snapshot does less harm: it keeps dead rows for readers
# to step over, and only in its own database.  That of a query on a standby, and a slot's, keep them in all.

use strict;
use warnings;

use List::Util qw(first);

# This many of the oldest stand out if they are this many times as old as all others.
my ($MOST, $TIMES_OLDER) = (5, 5);

# The least age that matters, in transaction IDs.  A transaction's own 64 subtransactions can be enough.
my %LEAST_AGE = (xid => 64, xmin => 1000);

# Each returns a row of the counter of that name as a node of the wait graph.  A slot that is in use has the feedback
# of its standby, and so has a WAL sender without one.
my %NODE_OF = (
	snapshots => sub {
		my ($row) = @_;
		my %session = (%{ $row->{session} }, query => pack 'H*', $row->{session}{query} // '');

		return { kind => 'standby_query', standby => $session{application} } if ($session{type} // '') eq 'walsender';
		return { kind => defined $session{type} ? 'process' : 'hidden', pid => $row->{key}, session => \%session };
	},
	prepared => sub { +{ kind => 'prepared', xids => [ $_[0]{xid} ] } },
	slots => sub { +{ kind => $_[0]{active} ? 'standby_query' : 'slot', slot => $_[0]{key}, %{ $_[0] }{standby} } });

# Return a node for each row that has an "xid", or an "xmin".  It has its age, and "stays" if that has not moved.
sub _candidates
{
	my ($counters, $what, $databases) = @_;
	my @nodes;

	for my $name (grep { $counters->{$_} } sort keys %NODE_OF)
	{
		my $counter = $counters->{$name};

		for my $row (grep { defined $_->{$what} } values %{ $counter->{after} })
		{
			my $before = $counter->{before}{ $row->{key} } // {};

			next if $what eq 'xmin' && $row->{database_oid} && !$databases->{ $row->{database_oid} };
			push @nodes,
			  {
				%{ $NODE_OF{$name}->($row) },
				key => "horizon $name $row->{key}",
				age => $row->{"${what}_age"},
				has_xid => $what eq 'xid',
				stays => $counter->{seconds} > 0 && ($before->{$what} // '') eq $row->{$what}
			  };
		}
	}
	return @nodes;
}

sub _oldest
{
	my ($least_age, $is_victim, @candidates) = @_;
	my @nodes = sort { $b->{age} <=> $a->{age} || $a->{key} cmp $b->{key} } @candidates;
	my $count = first { $nodes[ $_ - 1 ]{age} >= $TIMES_OLDER * ($nodes[$_] ? $nodes[$_]{age} : 0) }
	  grep { $_ <= @nodes } 1 .. $MOST;

	return
	  grep { $_->{age} >= $least_age && $_->{stays} && !($_->{pid} && $is_victim->($_->{pid})) }
	  @nodes[ 0 .. ($count // 0) - 1 ];
}

# Takes the counters, a set of the OIDs of the waiters' databases, and code that tells whether a pid is one of the waiters.
# Returns a node for each that stands out, and has not moved between the readings.  Beside those of
# Spinstress::Trace::Analyze::SampleGraph, its kind may be "standby_query" or "slot".  Each has its "age", and
# whether it "has_xid".
sub holders
{
	my ($counters, $databases, $is_victim) = @_;

	# Nothing can be said to stand out from the sessions if those could not be read.
	return unless $counters->{snapshots};
	for my $what (qw(xid xmin))
	{
		my @nodes = _oldest($LEAST_AGE{$what}, $is_victim, _candidates($counters, $what, $databases));
		return @nodes if @nodes;
	}
	return;
}

1;
