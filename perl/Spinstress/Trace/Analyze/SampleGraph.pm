package Spinstress::Trace::Analyze::SampleGraph;

# Builds the wait graph of one sample.  Its nodes are of these kinds:
#
#   process       It has its "pid" and "session", and the "seconds" for which it has been found in its wait.
#   prepared      A prepared transaction, with the "xids" that it has locked.
#   standby       The synchronous standbys.
#   disk          The disk.
#   primary       The end of a transaction on the primary, which replay needs to release a lock.
#   pause, delay  The pause of replay, and recovery_min_apply_delay.
#
# A process with no link is at work, or idle.  These ends are no roots, because what lies beyond them cannot be seen:
#
#   hidden        A process, with its "pid", of which our role may not see whether it waits.
#   unseen        Whatever ends the wait "event".  It may have "candidates", which are sessions.
#   deadlock      See Spinstress::Trace::Analyze::WaitGraph.

use strict;
use warnings;

use List::Util qw(first max uniq);

use Spinstress::Trace::Analyze::WaitGraph;
use Spinstress::Trace::Sample::LockTable;
use Spinstress::Trace::WaitEvents qw(event_row);

# A process that we have seen at work may flush a file or wait for an LWLock as a part of that work.  It
# waits for something else only once it has been in such a wait for this many seconds.
our $LASTING = 1;
my %MAY_BE_WORK = (disk => 1, unseen => 1);

# These waits count as waiting, though they are not for a lock.
my %IS_FOLLOWED = (standby => 1, snapshot => 1);

# A waiter is linked to this many of those who are ahead of it in one mode, which all wait for the same holders.
my $AHEAD = 4;

# The processes of a parallel query share their locks, and are one node.
sub _process
{
	my ($self, $pid) = @_;
	my $sessions = $self->{sample}{sessions};
	my $leader = $sessions->{$pid} && $sessions->{$pid}{leader} || $pid;
	my $session = $sessions->{$leader};
	my $kind = $session && length $session->{type} ? 'process' : 'hidden';

	return $self->{graph}->node("process $leader") // do
	{
		my $seconds = $self->{durations}->seconds_of($leader);
		my $node = $self->{graph}
		  ->add_node("process $leader", kind => $kind, pid => $leader, session => $session // {}, seconds => $seconds);

		push @{ $self->{unexplored} }, $node if $kind eq 'process';
		$node;
	};
}

# Let a process's wait count.
sub _count
{
	my ($self, $node, $session) = @_;

	$node->{waiting}{ $session->{event} }++;
	$node->{seconds} = max($node->{seconds} // 0, $self->{durations}->seconds_of($session->{pid}) // 0);
	return;
}

# A prepared transaction keeps its locks until the session that finishes it has done so, which may wait for a standby.
sub _prepared
{
	my ($self, $transaction) = @_;
	my $xids = $self->{xids}{$transaction} // [];
	my $node = $self->{graph}->add_node("prepared $transaction", kind => 'prepared', xids => $xids);

	$self->{finishers} //= [
		grep {
				 $_->{state} eq 'active'
			  && $_->{query} =~ /^\s*(?:commit|rollback)\s+prepared\b/i
			  && $_->{time} - $_->{changed} >= $LASTING
		} values %{ $self->{sample}{sessions} }
	];
	$self->{graph}->add_link($node, $self->_process($_->{pid})) for @{ $self->{finishers} };
	return $node;
}

sub _owner
{
	my ($self, $request) = @_;
	return $request->{pid} ? $self->_process($request->{pid}) : $self->_prepared($request->{transaction});
}

# Link each waiter for a lock to those who hold it in a conflicting mode, and to those who are ahead of it and want one.
# A link has the "lock", the mode that is "wanted" and "since" when, the "row" if there is one, and the mode that is "held".
sub _link_queue
{
	my ($self, $lock) = @_;
	my (%held, %ahead, @waiting);

	push @{ $_->{is_granted} ? $held{ $_->{mode} } //= [] : \@waiting }, $_ for @{ $lock->{requests} };
	$_->{since} ||= $self->{sample}{time} for @waiting;
	for my $request (sort { $a->{since} <=> $b->{since} } @waiting)
	{
		my ($waiter, $mode) = ($self->_owner($request), $request->{mode});
		my %about =
		  (lock => $lock, wanted => $mode, since => $request->{since}, row => $self->{rows}{ $request->{pid} });
		my @modes = reverse Spinstress::Trace::Sample::LockTable::conflicting_modes($mode);
		my $session = $self->{sample}{sessions}{ $request->{pid} };

		$self->{graph}->add_link($waiter, $self->_owner($_), %about, held => $_->{mode})
		  for map { @{ $held{$_} // [] } } @modes;

		# The server puts a waiter in front of those who wait for a lock that it holds.
		for my $other (map { @{ $ahead{$_} // [] } } grep { $_ ne $mode } @modes)
		{
			$self->{graph}->add_link($waiter, $other, %about) unless $self->{graph}->has_link($other, $waiter);
		}

		# It has been granted the lock, and is only just waking up.
		next if $self->{graph}->is_end($waiter);
		$self->_count($waiter, $session) if $session && event_row($session->{event})->{class} eq 'heavyweight';
		push @{ $ahead{$mode} }, $waiter;
		shift @{ $ahead{$mode} } if @{ $ahead{$mode} } > $AHEAD;
	}
	return;
}

sub _link_lock_table
{
	my ($self) = @_;
	my @locks = @{ $self->{sample}{locks} // [] };

	for my $lock (@locks)
	{
		for my $request (@{ $lock->{requests} })
		{
			$self->{rows}{ $request->{pid} } = $lock if $lock->{locktype} eq 'tuple';
			push @{ $self->{xids}{ $request->{transaction} } }, $lock->{transactionid}
			  if $lock->{locktype} eq 'transactionid' && !$request->{pid};
		}
	}
	$self->_link_queue($_) for @locks;
	return;
}

# How many transaction IDs a session's snapshot is older than a new one.
sub _snapshot_age
{
	my ($self, $session) = @_;
	my $age = ($self->{sample}{xmin} - $session->{xmin}) % 2**32;

	return $age < 2**31 ? $age : 0;
}

# Replay waits for all snapshots in one database that are older than some transaction, and no view shows either.  Those
# are older than a new snapshot too.  So if all such are in one database, the oldest is certain to be among them.
# Its link has the sessions with "younger" snapshots, which may be too.
sub _link_snapshots
{
	my ($self, $startup) = @_;
	my @old = grep { $_->{xmin} && $_->{began} && !$_->{leader} && $self->_snapshot_age($_) }
	  values %{ $self->{sample}{sessions} };
	my $oldest = max map { $self->_snapshot_age($_) } @old;
	my @certain = grep { $self->_snapshot_age($_) == $oldest } @old;
	my @younger = grep { $self->_snapshot_age($_) < $oldest } @old;

	if (uniq(map { $_->{database_oid} } @old) != 1)
	{
		my $unseen = $self->{graph}->add_unseen($startup->{session}{event});

		$unseen->{candidates} = [ sort { $a->{pid} <=> $b->{pid} } @old ];
		return $self->{graph}->add_link($startup, $unseen);
	}
	$self->{graph}->add_link($startup, $self->_process($_->{pid}), younger => \@younger) for @certain;
	return;
}

# Return a node for the process that is seen to hold the LWLock of this row while it waits for the disk, or nothing.
# If the flush is a part of that process's work, which others wait for, it gets a node of its own.
sub _flusher
{
	my ($self, $row) = @_;
	my $session = (first { defined } map { $self->{in_event}{ lc $_ } } @{ $row->{holder_in} // [] }) // return;
	my $node = $self->_process($session->{pid});

	$self->_explore($node);
	return $node unless $self->{graph}->is_end($node);

	$node = $self->{graph}->add_node("flush of $node->{key}", %$node{qw(kind pid session seconds)});
	$self->{graph}->add_link($node, $self->{graph}->add_thing('disk'));
	return $node;
}

# Link a process that waits for no heavyweight lock to what it does wait for, if anything.
sub _explore
{
	my ($self, $node) = @_;
	my ($graph, $session) = ($self->{graph}, $node->{session});
	my $row = event_row($session->{event});
	my $target = $row->{waits_for} // '';

	return if $self->{is_explored}{ $node->{key} }++ || !$graph->is_end($node);
	$target = '' if $MAY_BE_WORK{$target} && ($node->{seconds} // 0) < $LASTING && $self->{has_worked}->($node);

	# The startup process holds its locks for transactions on the primary.
	$target ||= 'primary' if $session->{type} eq 'startup';

	return if !$target;
	return $self->_link_snapshots($node) if $target eq 'snapshot';

	# A wait for a heavyweight lock that is not in the lock table has ended between the two readings.
	return $graph->add_link($node, $self->_flusher($row) // $graph->add_unseen($session->{event}))
	  if $target eq 'unseen' || $target eq 'lock_table';
	return $graph->add_link($node, $graph->add_thing($target));
}

# Does a wait in this event need a sample that describes all who may be in another's way?
sub needs_whole_sample
{
	my ($event) = @_;
	my $target = event_row($event)->{waits_for} // '';

	return $target eq 'lock_table' || $target eq 'snapshot';
}

# Takes a sample, the Spinstress::Trace::Sample::WaitDurations up to that, and code that tells whether a
# process's node has been seen at work in its present transaction.  Returns the graph, or nothing if the sample lacks
# a part that it would need.  Waits for an LWLock count only if a sample could show its holder.
sub of
{
	my ($sample, $durations, $has_worked) = @_;
	my $graph = Spinstress::Trace::Analyze::WaitGraph->new;
	my $self = bless { sample => $sample, durations => $durations, has_worked => $has_worked, graph => $graph },
	  __PACKAGE__;
	my @waiters;

	for my $group (@{ $sample->{groups} })
	{
		my $row = event_row($group->[0]{event});
		my $target = $row->{waits_for} // next;

		return if $target eq 'lock_table' && !$sample->{locks} || $target eq 'snapshot' && !$sample->{xmin};
		$self->{in_event}{ lc $group->[0]{event} } = $group->[0];
		push @waiters, @$group if $IS_FOLLOWED{$target} || $row->{holder_in};
	}
	$self->_link_lock_table;
	$self->_process($_->{pid}) for @waiters;
	while (my $node = shift @{ $self->{unexplored} }) { $self->_explore($node) }
	for my $session (@waiters)
	{
		my $node = $self->_process($session->{pid});

		$self->_count($node, $session) unless $graph->is_end($node);
	}
	return $graph;
}

1;
