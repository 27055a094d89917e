package Spinstress::Trace::Output::RootRemedy;

# Says what to do about a root blocker, other than to run a statement.

use strict;
use warnings;

use List::Util qw(any);

use Spinstress::Trace::Output::Nodes qw(is_replay);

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
	  'If that standby is missing, bring it back. If it is connected, trace it, since with remote_apply a commit also '
	  . 'waits for its replay. End no session here: those that wait for it have committed, so ending one publishes a change '
	  . 'that the standby may not have, and a client that tries again applies it twice. Taking the standby out of '
	  . 'synchronous_standby_names frees all of them, but a failover can then lose their commits.',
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

# Say when replay will have waited long enough.
sub _replay_limit
{
	my ($root, $trace) = @_;
	my $settings = $trace->{counters}{settings} // return;
	my $limit = $settings->{after}{max_standby_streaming_delay}{value};

	return
	  if !$root->{goes_on}
	  || !any { is_replay($_->{waiter}) && $_->{blocker}{key} eq $root->{key} } @{ $root->{queue} };
	return $limit eq '-1'
	  ? 'Replay waits for it without a limit, since max_standby_streaming_delay is -1.'
	  : "Replay cancels it once it is max_standby_streaming_delay behind, which is $limit.";
}

# Takes a root blocker of Spinstress::Trace::Analyze::RootBlockers, and the trace.
sub sentences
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

1;
