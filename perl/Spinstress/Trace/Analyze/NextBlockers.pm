package Spinstress::Trace::Analyze::NextBlockers;

# Who else a root's waiters may have to wait for, once that root is gone.
#
# Some waits are for several transactions, one after the other, and the server shows only the present one.  That is so for a
# row that several have locked for share, for CREATE INDEX CONCURRENTLY, for a new logical slot, and for replay.

use strict;
use warnings;

use List::Util qw(uniq);

use Spinstress::Trace::Sample::LockTable;

# A transaction that is younger than this many seconds will be over by itself.
my $LASTING = 1;

sub _has_locked_rows
{
	my ($sample, $pid, $table) = @_;
	return Spinstress::Trace::Sample::LockTable::holdings($sample, $pid)->{tables}{$table}{RowShare};
}

# Return those of some sessions that a link's waiter may wait for next.
sub _candidates
{
	my ($sample, $link, @sessions) = @_;
	my ($lock, $waiter) = ($link->{lock}, $link->{waiter}{session});

	return @{ $link->{younger} // [] } unless $lock;

	my @earlier = grep { $_->{began} < $link->{since} } @sessions;

	return grep { $_->{database_oid} eq $waiter->{database_oid} } @earlier if $lock->{locktype} eq 'virtualxid';
	return if $lock->{locktype} ne 'transactionid';

	# Who waits for a unique key has written, and so has an ID.
	return $waiter->{xid} ? () : grep { $_->{xid} } @earlier unless $link->{row};

	my $table = $link->{row}{relation};

	return unless _has_locked_rows($sample, $link->{blocker}{pid}, $table);
	return
	  grep { $_->{database_oid} eq $link->{row}{database} && _has_locked_rows($sample, $_->{pid}, $table) } @sessions;
}

# Takes a sample, its wait graph, and the node of a root that is a process.  Returns the pids, in order.
sub of
{
	my ($sample, $graph, $node) = @_;
	my %is_in_queue = map { ($_->{pid} // '' => 1) } $node, map { $_->{waiter} } $graph->queue_behind($node);
	my @sessions =
	  grep { $_->{began} && $_->{time} - $_->{began} >= $LASTING && !$_->{leader} && !$is_in_queue{ $_->{pid} } }
	  values %{ $sample->{sessions} };
	my @pids = uniq map { $_->{pid} } map { _candidates($sample, $_, @sessions) } $graph->links_to($node);

	@pids = sort { $a <=> $b } @pids;
	return @pids;
}

1;
