package Spinstress::Trace::Analyze::Steps;

# Decides which statements may be offered against a root blocker, and in which order.
#
# A step is offered only if the wait graph shows that it frees waiters, and only for the kinds of root in the table below.
# For each of those, a test runs the statement on a real server.  Any other root gets its description, and no statement.

use strict;
use warnings;

use List::Util qw(any first);

use Spinstress::Trace::Analyze::ProcessKind;
use Spinstress::Trace::Sample::LockTable;

# The "actions" are what may be done to the root, the least harmful first.  Whatever the root is, a waiter for a strong lock
# may be cancelled for the sake of those who queue behind it.  If the root "must_finish", it may be even with nobody there yet.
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

# Return what may be done to a root, each as a target of a step.  A cancel does not release an advisory lock
# that was taken for the session, and no view tells whether it was.
sub _targets
{
	my ($graph, $root) = @_;
	my $node = $root->{goes_on} && $root->{is_long} && $root->{queued} && $graph->node($root->{key}) or return;
	my $kind = $KINDS{ $root->{process_kind} // '' } or return;
	my $advisory = first { $_->{lock} && $_->{lock}{locktype} eq 'advisory' } $graph->links_to($node);

	return map { +{ action => $_, node => $node, advisory_waiter => $advisory && $advisory->{waiter} } }
	  grep { $_ eq 'terminate' || !$advisory } @{ $kind->{actions} };
}

# Return the links of the waiters in a queue that ask for a strong lock, and can be cancelled without leaving anything behind.
sub _strong_requests
{
	my (@queue) = @_;

	return grep {
			 $_->{lock}
		  && Spinstress::Trace::Sample::LockTable::is_strong($_->{lock}, $_->{wanted})
		  && $_->{waiter}{kind} eq 'process'
		  && Spinstress::Trace::Analyze::ProcessKind::of($_->{waiter}{session}) eq 'running'
	} @queue;
}

# Return a step with these targets, or nothing if they are too many.  It knows how many of the queue's waiters it "frees",
# and whether it "is_complete": then none of them is left waiting.
sub _step
{
	my ($graph, $queue, @targets) = @_;
	my @gone = map { $_->{node} } @targets;
	my %is_freed = map { ($_->{key} => 1) } $graph->freed_without(@gone);
	my %is_gone = map { ($_->{key} => 1) } @gone;
	my @waiters = grep { !$is_gone{ $_->{key} } } map { $_->{waiter} } @$queue;
	my @freed = grep { $is_freed{ $_->{key} } } @waiters;

	return if !@targets || @targets > $MAX_PROCESSES;
	return { targets => \@targets, frees => scalar @freed, is_complete => @freed == @waiters };
}

# A transaction that began so many seconds before its present statement has done other work.
my $OTHER_WORK = 1;

# Return a step's harm as a number.  To lose changes is worse than to lose a connection, which is worse than a failed statement.
sub _harm
{
	my ($step) = @_;
	my @targets = @{ $step->{targets} };

	return 2 * (any { $_->{loses_changes} } @targets) + (any { $_->{action} eq 'terminate' } @targets);
}

# To ask for the strongest lock gives a transaction an ID, so for a waiter that alone is no sign of changes.
sub _note_losses
{
	my ($target) = @_;
	my $session = $target->{node}{session};
	my $has_worked = $session->{began} && $session->{changed} - $session->{began} >= $OTHER_WORK;

	$target->{loses_changes} = $session->{xid} && (!$target->{is_waiter} || $has_worked) ? 1 : 0;
	return $target;
}

sub _steps_on_waiters
{
	my ($graph, $queue, $kind) = @_;
	my @links = grep { $kind->{must_finish} || Spinstress::Trace::Sample::LockTable::blocks_weak($_->{wanted}) }
	  _strong_requests(@$queue);
	my @targets = map { _note_losses({ action => 'cancel', is_waiter => 1, node => $_->{waiter} }) } @links;

	return grep { $_->{frees} || $kind->{must_finish} && $_->{is_complete} } _step($graph, $queue, @targets);
}

# A waiter may have several roots in its way, and then goes on only if all are gone.
sub _steps_on_roots
{
	my ($graph, $queue, $root, @roots) = @_;
	my @own = map { _note_losses($_) } _targets($graph, $root) or return;
	my %ends = $graph->ends_behind(map { $_->{waiter} } @$queue);
	my @others =
	  map { _note_losses($_) } map { (_targets($graph, $_))[0] } grep { $ends{ $_->{key} } && $_ != $root } @roots;

	# Where replay waits for a snapshot, it may wait for younger ones next.
	return if any { $_->{younger} } @$queue;

	my @together = @others ? grep { $_->{is_complete} } _step($graph, $queue, $own[0], @others) : ();

	return @together ? @together : grep { $_->{frees} } map { _step($graph, $queue, $_) } @own;
}

# Takes a root blocker, the last sample's graph or undef, and all root blockers.  Returns the steps, of which one is to be
# taken.  Those that free all its waiters come first, and among those the least harmful.  A step has "targets", each with
# an "action", which is cancel, terminate or continue, and the "node" of a process.  A target says whether it "is_waiter",
# and whether it "loses_changes".  One that holds an advisory lock has an "advisory_waiter".  A step on a root has the pids of the
# strong requests, each of which then "runs_first".
sub for_root
{
	my ($root, $graph, @roots) = @_;

	# A process does not act on a cancel or on SIGTERM while it holds an LWLock.
	return { targets => [ { action => 'continue', node => $root } ] }
	  if $root->{holder} && $root->{holder}{is_stopped} && $root->{goes_on};
	return if !$graph || !$root->{queued} || !$root->{goes_on} || !$root->{is_long};

	my $kind = $KINDS{ $root->{process_kind} // $root->{kind} } // return;
	my @queue = $graph->queue_behind($graph->node($root->{key}));
	my @on_roots = _steps_on_roots($graph, \@queue, $root, @roots);
	my @steps = (_steps_on_waiters($graph, \@queue, $kind), @on_roots);

	$_->{runs_first} = [ map { $_->{waiter}{pid} } _strong_requests(@queue) ] for @on_roots;
	@steps = sort { $b->{is_complete} <=> $a->{is_complete} || _harm($a) <=> _harm($b) } @steps;
	return @steps;
}

1;
