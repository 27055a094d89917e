package Spinstress::Trace::SpinlockSites;

# What the spinlock in each place of the server's source guards, and what to do about it.
#
# A row's "sites" are the functions that take the lock, and "file.c" stands for the rest of that file.  The keys "is"
# and "remedies" are those of Spinstress::Trace::WaitEvents, and a row that is "like" a wait event has that event's.
# A row for "inlined" sites applies where the line is not known, so that the function may stand for one inlined in it.

use strict;
use warnings;

use List::Util qw(first);

use Spinstress::Trace::WaitEvents qw(event_row);

my $FEWER_SESSIONS =
  { text => 'Have fewer sessions active at once, since a holder that has lost its CPU keeps all others waiting.' };

our @ROWS = (
	{ sites => [qw(sinvaladt.c SIInsertDataEntries SIGetDataEntries)], like => 'LWLock:SInvalRead' },
	{ sites => [qw(qtext_store entry_dealloc need_gc_qtexts)], like => 'LWLock:pg_stat_statements' },
	{
		sites => [qw(nbtree.c nodeBitmapHeapscan.c _bt_parallel_seize _bt_parallel_release BitmapHeapNext)],
		like => 'LWLock:ParallelHashJoin'
	},
	{
		sites => [qw(pg_stat_statements.c pg_stat_statements.so pgss_store)],
		is =>
		  'guards the counters of one entry of pg_stat_statements, which every session running that statement updates.',
		remedies => [
			{
				text =>
				  'Run the hottest statement less often. If pg_stat_statements.track is "all" or track_planning is '
				  . 'on, their defaults update less, but leave out nested statements and planning.'
			}
		]
	},
	{
		sites => [qw(ReserveXLogInsertLocation ReserveXLogSwitch WaitXLogInsertionsToFinish)],
		is => 'guards the WAL insert position, which every record advances and every flush reads.',
		remedies =>
		  [ { text => 'Write fewer records: load with COPY, and drop unused indexes.', needs => ['unused_index'] } ]
	},
	{
		sites => [qw(GetXLogInsertRecPtr GetXLogInsertEndRecPtr)],
		is => 'guards the WAL insert position, and these sessions only read it, as pg_current_wal_insert_lsn() does.',
		remedies => [ { text => 'Ask for it less often.' } ]
	},
	{
		sites => [qw(GetFlushRecPtr GetXLogWriteRecPtr GetInsertRecPtr GetRedoRecPtr)],
		is =>
		  'guards the WAL bookkeeping (info_lck), and these processes only read it, as WAL senders, checkpoints and '
		  . 'pg_current_wal_lsn() may.',
		remedies => [
			{
				text =>
				  'Ask for WAL positions less often. Standbys that need not be synchronous can follow another standby.'
			}
		]
	},
	{
		sites => [
			qw(xlog.c XLogInsertRecord XLogFlush XLogWrite XLogSetAsyncXactLSN XLogBackgroundFlush AdvanceXLInsertBuffer)
		],
		is => 'guards the WAL bookkeeping (info_lck), such as how far WAL must be written and flushed.',
		remedies => [ { text => 'Commit less often, and write less WAL.', needs => ['row_locks'] } ]
	},
	{
		inlined => ['XLogInsertRecord'],
		is =>
		  'guards either the WAL insert position or the WAL bookkeeping (info_lck); without debug information there '
		  . 'is no telling which.',
		remedies => [
			{ text => 'For both, write less WAL: drop unused indexes, and load with COPY.', needs => ['unused_index'] }
		]
	},
	{
		sites => ['GetFakeLSNForUnloggedRel'],
		is => 'guards the counter that stands in for WAL positions in unlogged GiST indexes.',
		remedies =>
		  [ { text => 'Have fewer sessions change such indexes at once. Version 17 does without this lock.' } ]
	},
	{
		sites =>
		  [qw(xlogrecovery.c ApplyWalRecord GetXLogReplayRecPtr GetCurrentReplayRecPtr GetLatestXTime SetLatestXTime)],
		is => 'guards how far recovery has come, which changes with each record.',
		remedies => [ { text => 'Ask for pg_last_wal_replay_lsn() and the like less often.' } ]
	},
	{
		sites => [
			qw(walsender.c syncrep.c XLogSendLogical XLogSendPhysical ProcessStandbyReplyMessage
			  SyncRepGetCandidateStandbys WalSndWakeup pg_stat_get_wal_senders)
		],
		is => 'guards the state of one WAL sender, which pg_stat_replication and synchronous replication read.',
		remedies => [
			{ text => 'Read that view less often. Standbys that need not be synchronous can follow another standby.' }
		]
	},
	{
		sites => [qw(walreceiver.c walreceiverfuncs.c XLogWalRcvFlush GetWalRcvFlushRecPtr pg_stat_get_wal_receiver)],
		is => 'guards the state of the WAL receiver, such as how far it has flushed.',
		remedies => [ { text => 'Ask for pg_last_wal_receive_lsn() and pg_stat_wal_receiver less often.' } ]
	},
	{
		sites => [
			qw(slot.c slotfuncs.c logical.c PhysicalConfirmReceivedLocation PhysicalReplicationSlotNewXmin
			  ReadReplicationSlot LogicalConfirmReceivedLocation ReplicationSlotsComputeRequiredLSN
			  ReplicationSlotsComputeRequiredXmin)
		],
		is => 'guards one replication slot. Whenever one advances, all are read.',
		remedies => [
			{
				text => 'Let their consumers confirm less often, if pg_wal has room for the WAL that is then kept for '
				  . 'longer. Drop a slot only if its consumer is gone for good.'
			}
		]
	},
	{
		sites => [qw(freelist.c StrategyGetBuffer StrategyFreeBuffer ClockSweepTick)],
		is => 'guards the choice of a buffer for a page that is not in shared buffers.',
		remedies => [
			{
				since => 19,
				raise => ['shared_buffers'],
				text => 'Or have the queries read fewer pages.',
				needs => ['memory']
			},
			{
				before => 19,
				text =>
				  'Its list of free buffers is busy after a start, or after tables were dropped, until it is empty. '
				  . 'Page faults add to that, so load the data with pg_prewarm before the clients come. Huge pages help '
				  . 'too: reserve them in the kernel, and leave huge_pages at try, since with on the server does not '
				  . 'start if they run short.'
			}
		]
	},
	{
		sites => [qw(LockBufHdr WaitBufHdrUnlocked)],
		is => 'guards the header of one buffer that many sessions use, such as the root of an index, and holds up '
		  . 'pinning it.',
		remedies => [
			{
				since => 19,
				text => 'It also guards the list of those who wait for that page, so look for waits of the type Buffer.'
			},
			{ text => 'Spread the load over more pages, or have fewer sessions active at once.' }
		]
	},
	{
		sites => ['LWLockWaitListLock'],
		is => 'guards the list of those who wait for an LWLock, so that LWLock is the real bottleneck.',
		remedies => [ { text => 'Follow the advice for the LWLock that the wait events name.' } ]
	},
	{
		sites => [qw(dynahash.c hash_search_with_hash_value get_hash_entry)],
		is => 'guards the free entries of a shared hash table, mostly that of locks or of buffers.',
		remedies => [ { text => 'Lock fewer tables and indexes in a transaction, or replace fewer pages.' } ]
	},
	{
		sites => [qw(lock.c BeginStrongLockAcquire RemoveLocalLock)],
		is => 'guards the counts of strong locks on tables.',
		remedies => [ { text => 'Run less DDL, TRUNCATE and LOCK TABLE, also on temporary tables.' } ]
	},
	{
		sites => [qw(proc.c InitProcess ProcKill)],
		is => 'guards the list of free process slots.',
		remedies => [ { text => 'Keep connections open, and use them again.' } ]
	},
	{
		sites => [qw(procarray.c KnownAssignedXidsGetAndSetXmin)],
		is => q{guards a standby's list of running transactions, which each snapshot reads.},
		remedies => [ { text => 'Run fewer queries on this standby at once. Version 17 does without this lock.' } ]
	},
	{
		sites =>
		  [qw(snapmgr.c GetSnapshotCurrentTimestamp GetOldSnapshotThresholdTimestamp MaintainOldSnapshotTimeMapping)],
		is => 'is taken for each snapshot while old_snapshot_threshold is on.',
		remedies => [
			{
				text => 'Setting that to -1 turns it off, after which a long transaction can bloat the tables again.',
				needs => ['restart']
			}
		]
	},
	{
		sites => [
			qw(condition_variable.c ConditionVariableBroadcast ConditionVariablePrepareToSleep
			  ConditionVariableTimedSleep ConditionVariableCancelSleep)
		],
		is => 'guards a list of processes that wait for something else, such as a page that is being read, '
		  . 'or new WAL to send.',
		remedies => [ { text => 'Follow the advice for the wait event that names it.' } ]
	});

my $UNKNOWN = {
	is => 'is not one of the well-known ones. The comments in its source say what it guards.',
	remedies => [$FEWER_SESSIONS]
};

my (%ROW_OF, %ROW_OF_INLINED);
for my $row (@ROWS)
{
	$ROW_OF{$_} = $row->{like} ? event_row($row->{like}) : $row for @{ $row->{sites} // [] };
	$ROW_OF_INLINED{$_} = $row for @{ $row->{inlined} // [] };
}

# Return the row of a place, which has a function, a file and perhaps a line.
sub row
{
	my ($site) = @_;
	my @rows = ($site->{line} ? () : $ROW_OF_INLINED{ $site->{function} }, @ROW_OF{ @$site{qw(function file)} });

	return (first { defined } @rows) // $UNKNOWN;
}

1;
