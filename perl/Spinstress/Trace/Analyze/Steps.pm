package Spinstress::Trace::Analyze::Steps;

# Decides which statements may be offered against a root blocker, and in which order.
#
# A step is offered only if the wait graph shows that it frees waiters, and only for the kinds of root in the table below.
# For each of those, a test runs the statement on a real server.  Any other root gets its description, and no statement.

use strict;
use warnings;

use List::Util qw(any);

use Spinstress::Trace::Analyze::ProcessKind;
use Spinstress::Trace::Sample::LockTable;

# The "actions" are what may be done to the root, the least harmful first.  For any root here, DDL that waits behind it may be
# cancelled for the sake of those who queue behind that.  If the root "must_finish", it may be even with nobody there yet.
my %KINDS = (
	running => { actions => [qw(cancel terminate)] },
	in_transaction => { actions => ['terminate'] },
	idle_in_transaction => { actions => ['terminate'] },
	idle => { actions => ['terminate'] },
	waiting_for_client => { actions => ['terminate'] },
	backup => { actions => [], must_finish => 1 },
	wraparound_vacuum => { actions => [], must_finish => 1 },
	concurrent_index => { actions => [], must_finish => 1 },
	prepared => { actions => [] });

# Where the waiters need more sessions than this ended, that is no job for one pasted line.
my $MAX_PROCESSES = 10;

# A transaction that began this many seconds before its present statement has done other work.
my $OTHER_WORK = 1;

sub _holdings
{
	my ($last, $node) = @_;
	return Spinstress::Trace::Sample::LockTable::holdings($last->{sample}, $node->{pid});
}

# Would a cancel leave this link's blocker with its lock?  It does not release an advisory lock that was taken for the
# session, and no view tells whether it was.  Nor does it release one from before a savepoint.  A savepoint shows only if
# something has been written since, by a second lock on a transaction ID.
sub _outlasts_cancel
{
	my ($last, $link) = @_;

	return 0 if $link->{lock} && !$link->{held};
	return $link->{lock} && $link->{lock}{locktype} eq 'advisory' || _holdings($last, $link->{blocker})->{xids} > 1;
}

# Return what may be done to a root, each as a target of a step.
sub _root_targets
{
	my ($last, $root) = @_;
	my $graph = $last->{graph};
	my $node = $root->{goes_on} && $root->{is_long} && $root->{queued} && $graph->node($root->{key}) or return;
	my $kind = $KINDS{ $root->{process_kind} // '' } or return;
	my @links = $graph->links_to($node);
	my $cannot_cancel = any { _outlasts_cancel($last, $_) } @links;

	return map { +{ action => $_, node => $node, links => \@links, loses_changes => !!$node->{session}{xid} } }
	  grep { $_ ne 'cancel' || !$cannot_cancel } @{ $kind->{actions} };
}

# To ask for the strongest lock gives a transaction an ID, so for a waiter that alone is no sign of changes.
sub _waiter_target
{
	my ($last, $node) = @_;
	my $session = $node->{session};
	my $has_worked = %{ _holdings($last, $node)->{tables} }
	  || $session->{began} && $session->{changed} - $session->{began} >= $OTHER_WORK;

	return {
		action => 'cancel',
		is_waiter => 1,
		node => $node,
		links => [ $last->{graph}->links_to($node) ],
		loses_changes => $session->{xid} && $has_worked
	};
}

# Return the waiters in a queue whose requests hold up ordinary queries.
sub _waiting_ddl
{
	my (@queue) = @_;

	return map { $_->{waiter} }
	  grep { $_->{lock} && Spinstress::Trace::Sample::LockTable::holds_up_queries($_->{lock}, $_->{wanted}) } @queue;
}

# Return a step with these targets, or nothing if there are none or too many.
sub _step
{
	my ($last, $queue, @targets) = @_;
	my %action_on = map { ($_->{node}{key} => $_->{action}) } @targets;
	my $stays = sub { $action_on{ $_[0]{blocker}{key} } eq 'cancel' && _outlasts_cancel($last, $_[0]) };
	my %is_freed = map { ($_->{key} => 1) } $last->{graph}->freed_without([ map { $_->{node} } @targets ], $stays);
	my @waiters = grep { !$action_on{ $_->{key} } } map { $_->{waiter} } @$queue;
	my @freed = grep { $is_freed{ $_->{key} } } @waiters;

	return if !@targets || @targets > $MAX_PROCESSES;
	return { targets => \@targets, frees => scalar @freed, is_complete => @freed == @waiters };
}

# Only DDL that leaves nothing behind is cancelled.
sub _steps_on_waiters
{
	my ($last, $queue, $root, $kind) = @_;
	my @ddl =
	  grep { $_->{kind} eq 'process' && Spinstress::Trace::Analyze::ProcessKind::of($_->{session}) eq 'running' }
	  _waiting_ddl(@$queue);
	my $step = _step($last, $queue, map { _waiter_target($last, $_) } @ddl) or return;

	# Behind the DDL, a writer may want a row that the root has.
	$step->{rows_stay_with} = $root->{pid}
	  if $root->{pid} && %{ _holdings($last, $root)->{tables} } && any { ($_->{wanted} // '') =~ /^Row/ } @$queue;
	return $step->{frees} || $kind->{must_finish} ? $step : ();
}

# A waiter may have several roots in its way, and then goes on only if all are gone.
sub _steps_on_roots
{
	my ($last, $queue, $root, @roots) = @_;
	my @own = _root_targets($last, $root) or return;
	my %ends = $last->{graph}->ends_behind(map { $_->{waiter} } @$queue);
	my @others = map { (_root_targets($last, $_))[0] } grep { $ends{ $_->{key} } && $_ != $root } @roots;
	my @steps = @others ? grep { $_->{is_complete} } _step($last, $queue, $own[0], @others) : ();

	@steps = grep { $_->{frees} } map { _step($last, $queue, $_) } @own unless @steps;
	$_->{runs_first} = [ map { $_->{pid} } _waiting_ddl(@$queue) ] for @steps;

	# It is not known to help if the waiters may only go on to wait for another.
	return grep {
		my %is_target = map { ($_->{node}{pid} => 1) } @{ $_->{targets} };
		!any { !$is_target{$_} } @{ $root->{next_blockers} };
	} @steps;
}

# Return a step's harm as a number.  To lose changes is worse than to lose a connection, which is worse than a failed statement.
sub _harm
{
	my ($step) = @_;
	my @targets = @{ $step->{targets} };

	return 2 * (any { $_->{loses_changes} } @targets) + (any { $_->{action} eq 'terminate' } @targets);
}

# Takes a root blocker, the last "sample" with its "graph" or undef, and all root blockers.  Returns the steps, of which one
# is to be taken.  Those that free all its waiters come first, and among those the least harmful.  A step has:
#   targets, each with an "action", which is cancel, terminate or continue, the "node" of a process, and the "links" to that.
#     A target says whether it "is_waiter", and whether it "loses_changes";
#   frees, the number of waiters that go on, and is_complete, if those are all;
#   runs_first, the pids of the DDL that then gets its lock, or else perhaps the pid that some "rows_stay_with".
sub for_root
{
	my ($root, $last, @roots) = @_;

	# A process does not act on a cancel or on SIGTERM while it holds an LWLock.
	return { targets => [ { action => 'continue', node => $root } ] }
	  if $root->{holder} && $root->{holder}{is_stopped} && $root->{goes_on};
	return if !$last || !$root->{queued} || !$root->{goes_on} || !$root->{is_long};

	my $kind = $KINDS{ $root->{process_kind} // $root->{kind} } // return;
	my @queue = $last->{graph}->queue_behind($last->{graph}->node($root->{key}));
	my @steps = (_steps_on_waiters($last, \@queue, $root, $kind), _steps_on_roots($last, \@queue, $root, @roots));

	@steps = sort { $b->{is_complete} <=> $a->{is_complete} || _harm($a) <=> _harm($b) } @steps;
	return @steps;
}

1;
