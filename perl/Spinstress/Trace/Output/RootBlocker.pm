package Spinstress::Trace::Output::RootBlocker;

# Says what a root blocker is, what it has done, and what to do about it.

use strict;
use warnings;

use List::Util qw(any first max);

use Spinstress::Trace::Analyze::Shares;
use Spinstress::Trace::Output::Nodes;
use Spinstress::Trace::Output::Phrases qw(shown_name shown_query);
use Spinstress::Trace::Output::Steps;
use Spinstress::Trace::WaitEvents qw(event_row);
use Spinstress::Words qw(counted duration percent);

my $LET_FINISH = 'Let it finish if you can, and run such work in shorter transactions or at a quieter time.';

# What to do about a root, by the kind of its process or else of its node.
my %REMEDY = (
	running => $LET_FINISH,
	in_transaction => $LET_FINISH,
	idle_in_transaction =>
	  'Have its client commit or roll back. idle_in_transaction_session_timeout ends a transaction that has been forgotten.',
	idle => 'Have its client release that lock, which it has taken for the whole session.',
	waiting_for_client => 'It waits for its client to send or to read data, so look at that client and at the network.',
	backup =>
	  'It is a backup or an export, so let it finish. Ending it leaves an incomplete file, and it has to begin again.',
	wraparound_vacuum =>
	  'This autovacuum prevents transaction ID wraparound, so it does not give way to a waiter. Let it finish. '
	  . 'Ending it leaves the table as near to wraparound as it was, and it is soon back.',
	autovacuum =>
	  'A session that waits for such an autovacuum cancels it after deadlock_timeout, so look at that setting.',
	concurrent_index =>
	  'It works on an index CONCURRENTLY, so let it finish. Ending it leaves an invalid index behind, which has to be dropped.',
	concurrent_detach =>
	  'It detaches a partition CONCURRENTLY, so let it finish. Ending it leaves the partition half detached.',
	committing =>
	  'It is committing, so let it finish. If it were ended, its client would not learn whether it had committed.',
	stopped =>
	  'It has been stopped by a signal, and acts on nothing until it gets SIGCONT. Find out who has stopped it.',
	server_process => q{It is one of the server's own processes, and is not to be ended. Look at what it is doing.},
	unknown => 'The server does not show what it is doing, so ask whoever runs it.',
	prepared =>
	  'Have the transaction manager finish it. pg_prepared_xacts has its identifier. To finish it by hand is safe only '
	  . 'if that manager is gone, and you know whether the other databases in the transaction have committed.',
	standby =>
	  'Get that standby to stream and confirm again. End no session: those that wait for it have committed here, so '
	  . 'ending one publishes a change that no standby has, and a client that tries again applies it twice. Taking the '
	  . 'standby out of synchronous_standby_names frees all of them, but a failover can then lose their commits.',
	disk => 'Look at the latency of the disk, at what else writes to it, and at swapping. '
	  . 'Ending a session or restarting the server does not make it faster.',
	primary => 'Trace the primary. If that transaction has ended there, this standby is behind or cut off: '
	  . 'compare pg_last_wal_replay_lsn() and pg_last_wal_receive_lsn() with the WAL position of the primary.',
	pause => 'Find out who has paused replay, and why. The lock is released only once replay has been resumed.',
	delay =>
	  'Replay releases the lock only when it applies the commit, which that setting puts off. Wait, or read from another server.',
	slot => 'Have the consumer of that slot connect and catch up. Give the slot up only if that is gone for good.',
	standby_query =>
	  'Trace that standby, or find its oldest backend_xmin in pg_stat_activity, and have that query finish '
	  . 'sooner. With hot_standby_feedback off there it would hold nothing back, but replay could cancel it.');

# A process of these kinds gets the remedy above, whatever it holds.
my %IS_SPECIAL = map { ($_ => 1) } qw(backup wraparound_vacuum concurrent_index concurrent_detach server_process);

# What to do about a holder of an LWLock, by what it mostly does while others wait.
my %LWLOCK_REMEDY = (
	'' => 'Run its query less often, or have its code hold the lock for less time.',
	asleep => 'No code should sleep while it holds an LWLock: report that to its author, and stop running the query.',
	running => 'It does too much under the lock: run its query less often, and tell the author of that code.',
	'waiting for a CPU' =>
	  'It gets too little CPU time: take away any low priority or limit that it has, or run fewer sessions at once.',
	'taking page faults' =>
	  'It touches new memory under the lock. If that is shared memory, huge pages make the faults '
	  . 'rare: reserve them in the kernel, and restart.',
	stopped => 'It has been stopped, by a signal or a debugger, and has to be let go on.');

my $CANNOT_END = 'It cannot be cancelled or ended while it holds an LWLock, and SIGKILL would restart the server '
  . 'and empty all unlogged tables. Find out what that function is waiting for or working on.';

# Say what a session is doing, and for how long it has.
sub _doing
{
	my ($root) = @_;
	my $session = $root->{session};
	my ($state, $changed, $began, $event) = (@$session{qw(state changed began)}, shown_name($session->{event}));
	my $age = sub { duration(max($session->{time} - $_[0], 0)) };

	return if !$state || $state eq 'disabled' || $root->{holder} && $root->{is_forgotten} && $state eq 'active';

	my $doing = $state eq 'active' ? 'running its query' : $state;

	$doing .= ' for ' . $age->($changed) if $changed;
	$doing .= ', in a transaction that began ' . $age->($began) . ' ago'
	  if $changed && $began && $changed - $began >= 1;
	$doing .= ", and was seen in $event" if $event;
	return (_is_over($root) ? 'It had been' : 'It has been') . " $doing.";
}

sub _is_over
{
	my ($root) = @_;
	return $root->{queued} && $root->{is_long} && !$root->{goes_on};
}

sub _how_it_ended
{
	my ($root) = @_;
	return $root->{now_waits}
	  ? 'At the end of the trace it was waiting itself.'
	  : 'That was over by the end of the trace.';
}

sub _is_replay
{
	my ($node) = @_;
	return $node->{session} && ($node->{session}{type} // '') eq 'startup';
}

# Say how many sessions wait behind a root, and for how long, as the end of a sentence.
sub _waiters
{
	my ($root) = @_;
	my $count = grep { $_->{waiter}{pid} && !_is_replay($_->{waiter}) } @{ $root->{queue} };
	my $has_replay = any { _is_replay($_->{waiter}) } @{ $root->{queue} };
	my $waiters = join ' and ', $has_replay ? 'replay (the startup process)' : (),
	  $count ? counted($count, 'session') : ();

	return
		"$waiters waiting, "
	  . ($count + $has_replay > 1 ? 'the first ' : '') . 'for '
	  . duration($root->{longest})
	  . ' or more';
}

# Say when replay will have waited long enough.
sub _replay_limit
{
	my ($root, $trace) = @_;
	my $settings = $trace->{counters}{settings} // return;
	my $limit = $settings->{after}{max_standby_streaming_delay}{value};

	return
	  if !$root->{goes_on}
	  || !any { _is_replay($_->{waiter}) && $_->{blocker}{key} eq $root->{key} } @{ $root->{queue} };
	return $limit eq '-1'
	  ? 'Replay waits for it without a limit, since max_standby_streaming_delay is -1.'
	  : "Replay cancels it once it is max_standby_streaming_delay behind, which is $limit.";
}

# Say what a process or a prepared transaction holds, and who waits for that.
sub _holding
{
	my ($root, $trace) = @_;
	my $link = $root->{link};
	my $object = Spinstress::Trace::Output::Nodes::object($link, $trace)
	  // 'a snapshot whose rows replay has to remove';

	$object .= " ($link->{held}Lock)" if $link->{held} && $link->{lock}{locktype} eq 'relation';
	return sprintf 'It holds %s again and again, with %.1f sessions waiting on average.', $object, $root->{caused}
	  unless $root->{is_long};
	return "It held $object with " . _waiters($root) . '.', _how_it_ended($root) if _is_over($root);
	return "It holds $object, and has " . _waiters($root) . '.',
	  $link->{younger} ? 'Replay may have to wait for ' . counted($link->{younger}, 'younger snapshot') . ' next.' : ();
}

sub _holding_lwlock
{
	my ($root, $subject) = @_;
	my $holder = $root->{holder};
	my $lock = shown_name($holder->{name}) . ($holder->{place} ? " in $holder->{place}{function}" : '');
	my $why = $holder->{why} ? ", mostly $holder->{why}" : '';

	return "$subject has held $lock for " . duration($holder->{goes_on}) . " or more$why."
	  if $holder->{goes_on} && $root->{is_long};
	return "$subject held $lock for up to " . duration($holder->{longest}) . " at a time$why." if $root->{is_long};
	return "$subject holds $lock with others waiting for " . percent($holder->{held}) . " of the time$why.";
}

sub _holding_horizon
{
	my ($root) = @_;
	my $horizon = $root->{horizon};
	my $lookups = event_row($horizon->{event})->{lookups} eq 'subtransactions' ? 'subtransactions' : 'row locks';

	return
	  "It blocks nobody, but is $horizon->{age} transaction IDs old, and readers have to look up the $lookups of all that time."
	  if $horizon->{has_xid};
	return
		"It blocks nobody, but holds back the horizon by $horizon->{age} transaction IDs, which keeps dead rows for "
	  . 'readers to step over. The trace cannot tell how many of the waits would remain without it.';
}

# Say what a thing is waited for by.
sub _awaited
{
	my ($root, $trace) = @_;
	my $had = _is_over($root) ? 'had' : 'has';
	my @sentences = "It $had " . _waiters($root) . '.';
	my $link = first { $_->{lock} && $_->{blocker}{pid} } @{ $root->{queue} };

	if ($root->{kind} eq 'standby')
	{
		my $standbys = Spinstress::Trace::Output::Nodes::standbys($trace);

		unshift @sentences, $standbys->{are_missing}
		  ? 'It is missing: it is not connected, or is still catching up.'
		  : 'It is connected, but does not confirm commits.'
		  if $standbys && $root->{goes_on};
	}
	elsif ($root->{kind} eq 'disk')
	{
		my $first = $root->{link}{waiter};

		push @sentences, "Process $first->{pid} was found in " . shown_name($first->{session}{event}) . ' meanwhile.';
	}
	if ($link)
	{
		my $object = Spinstress::Trace::Output::Nodes::object($link, $trace);

		push @sentences,
		  _is_replay($link->{blocker})
		  ? "Replay holds $object until it gets to the end of the transaction that locked it on the primary."
		  : "While it waits, process $link->{blocker}{pid} holds $object.";
	}
	push @sentences, _how_it_ended($root) if _is_over($root);
	return @sentences;
}

sub _reason
{
	my ($root, $trace) = @_;
	my $prepared = $root->{kind} eq 'prepared' && Spinstress::Trace::Output::Nodes::prepared_row($root, $trace);
	my @sentences = $root->{pid} ? _doing($root) : ();

	push @sentences, 'It was prepared ' . duration(max($root->{shown_time} - $prepared->{prepared}, 0)) . ' ago.'
	  if $prepared && $root->{shown_time};
	return (@sentences, _holding_horizon($root)) if $root->{horizon};
	return (@sentences, _holding_lwlock($root, 'It')) if $root->{holder};
	return _holding_lwlock($root->{by_way_of}, "Process $root->{by_way_of}{pid}") if $root->{by_way_of};
	return (@sentences, _holding($root, $trace)) if $root->{pid} || $root->{kind} eq 'prepared';
	return _awaited($root, $trace);
}

sub _remedy
{
	my ($root, $trace) = @_;
	my $kind = $root->{process_kind} // $root->{kind};

	if ($root->{holder})
	{
		my $why = $root->{holder}{why} // '';

		return $root->{is_forgotten} && $why ne 'stopped' ? $CANNOT_END : $LWLOCK_REMEDY{$why} // $LWLOCK_REMEDY{''};
	}
	return $REMEDY{$kind} if !$root->{pid} || $IS_SPECIAL{$kind} && !$root->{queued};
	return 'Have that transaction finish, and keep such transactions shorter.' if $root->{horizon};
	return 'Have it take that lock less often, or commit sooner once it has.'
	  if !$root->{is_long} && !$IS_SPECIAL{$kind};
	return ($REMEDY{$kind}, _replay_limit($root, $trace));
}

# Return the waiters on the longest way from a root, the nearest first.
sub _longest_chain
{
	my ($root) = @_;
	my %link_of = map { ($_->{waiter}{key} => $_) } @{ $root->{queue} // [] };
	my @chain;

	for (
		my $link = $root->{is_long} && $root->{queue} && $root->{queue}[-1];
		$link;
		$link = $link_of{ $link->{blocker}{key} })
	{
		unshift @chain, $link->{waiter};
	}
	return @chain;
}

# Takes a root blocker of Spinstress::Trace::Analyze::RootBlockers, and the trace.  Returns its description with the keys
# that the JSON has, and with "short_who", which leaves out the application.
sub describe
{
	my ($root, $trace) = @_;
	my $prepared = $root->{kind} eq 'prepared' && Spinstress::Trace::Output::Nodes::prepared_row($root, $trace);
	my %session =
	  $root->{kind} eq 'prepared' ? (%{ $prepared || {} }, state => 'prepared') : %{ $root->{session} // {} };
	my @steps = map { Spinstress::Trace::Output::Steps::describe($_) } @{ $root->{steps} };
	my $holder = $root->{holder} // ($root->{by_way_of} // {})->{holder};
	my $link = $root->{queued} && first { $_->{lock} } $root->{link}, $root->{pid} ? () : @{ $root->{queue} };

	return {
		%$root{qw(kind pid share)},
		Spinstress::Trace::Analyze::Shares::named($root->{name}),
		(map { ($_ => shown_name($session{$_})) } qw(user database application state)),
		who => Spinstress::Trace::Output::Nodes::name($root, $trace),
		short_who => Spinstress::Trace::Output::Nodes::name($root, $trace, 1),
		query => shown_query($trace, $root->{query} || $session{query}),
		function => $holder && $holder->{place} && $holder->{place}{function},
		object => $link ? Spinstress::Trace::Output::Nodes::object($link, $trace) : undef,
		queue => [
			map { +{ pid => $_->{pid}, query => shown_query($trace, ($_->{session} // {})->{query}) } }
			  _longest_chain($root)
		],
		reason => join(' ', _reason($root, $trace)),
		remedy => join(' ', _remedy($root, $trace)),
		steps => \@steps,
		statement => @steps ? $steps[0]{statement} : undef
	};
}

1;
