package Spinstress::Trace::Output::Advice;

# What each lock guards, and what people do about it.

use strict;
use warnings;

use List::Util qw(any first pairmap uniq);

use Spinstress::Trace::Analyze::Causes;

# A row is a line of names, from every version since 14, and an indented text that follows the name.
# "Type:Event" is a wait event, and "Type:" stands for the rest of that type.  The other names are
# the functions that take a spinlock, and "file.c" stands for the rest of that file.
#
# A remedy that suits only one cause follows that cause's name in Spinstress::Trace::Analyze::Causes, in brackets.  The first that
# the evidence supports is given alone.  Failing that, those with a question mark are given unless they are ruled
# out, and failing that, the one marked "else".
my $TABLE = <<'END';
LWLock:LockManager
    guards a part of the shared table of heavyweight locks. A transaction comes here when it locks more tables,
    partitions and indexes than fit into its own fast-path slots, of which it has 16 up to version 17.
    [slots?] From 18 on they grow with max_locks_per_transaction, whose default in 18 gives 64: raise that.
    [fast_path?] Let the planner prune partitions, or have fewer of them, and drop unused indexes.
    [else] Advisory locks, strong locks and waits for rows always use the shared table: take fewer of those.
LWLock:LockFastPath
    guards one session's own lock slots, which others search when they want a strong lock or read pg_locks. Run less
    DDL, TRUNCATE and LOCK TABLE, and read pg_locks less often.
LWLock:BufferMapping
    guards a part of the table that finds a page in shared buffers, which changes whenever a page is replaced.
    [replacing?] Read fewer pages, or raise shared_buffers.
    [else] Many sessions look up the same few pages, as nested loops do: have their queries touch fewer.
LWLock:BufferContent Buffer:BufferShared Buffer:BufferShareExclusive Buffer:BufferExclusive
    guards the contents of one page, which many sessions use while some change it.
    [multixacts] Many transactions lock one row at once, by a foreign key or FOR SHARE, and look each other up under
    the lock of its page. Have fewer sessions refer to the same row, and have long transactions finish sooner.
    [sequence] Give it a CACHE, if its values may have gaps and come out of order.
    [else] Look for a hot row, or the end of a table or index that all insert into, and spread the writes over more pages.
BufferPin:BufferPin Buffer:BufferCleanup
    is a wait for all others to let go of a page, mostly by VACUUM or by recovery. Look for an open cursor or a long
    query.
LWLock:WALWrite
    is held while WAL is written and flushed, so commits queue here behind the disk.
    [indexes] Drop the unused indexes of that table.
    [images] A greater max_wal_size saves such images, if pg_wal has the room and recovery from a crash may take longer.
    [wal_buffers] Raise wal_buffers.
    [much?] Write less WAL: change fewer rows, and drop unused indexes.
    [small?] Commit less often, or get a faster disk for pg_wal. Turn synchronous_commit off only for transactions that
    you can afford to lose in a crash or a failover.
LWLock:WALInsert
    is one of the 8 locks under which records are copied into the WAL buffers.
    [indexes] Drop the unused indexes of that table.
    [images] A greater max_wal_size saves such images, if pg_wal has the room and recovery from a crash may take longer.
    [wal_buffers] Raise wal_buffers.
    [much?] Write less WAL: load with COPY, and drop unused indexes.
    [else] Have fewer sessions write at once, since a holder that has lost its CPU keeps the others waiting.
LWLock:WALBufMapping
    is held while a page of the WAL buffers is made ready for new records.
    [wal_buffers?] Raise wal_buffers.
    [else] Write less WAL.
LWLock:ProcArray
    guards the list of running transactions, which snapshots read, and which connecting, leaving and the end of a
    writing transaction change.
    [connections?] Keep connections open, and use them again.
    [crowd?] Have fewer connections.
    [writers?] Make fewer, larger transactions.
    [else] None of that explains the waits, so look for a process that holds the lock for long.
IPC:ProcArrayGroupUpdate
    is a wait for LWLock:ProcArray, by transactions that found it busy as they ended, and let one of them take it for
    all.
    [connections?] Keep connections open, and use them again.
    [crowd?] Have fewer connections.
    [writers?] Make fewer, larger transactions.
    [else] None of that explains the waits, so look for a process that holds the lock for long.
LWLock:XidGen
    guards the next transaction ID. Make fewer transactions that write. A savepoint or EXCEPTION block that writes takes
    an ID too.
LWLock:OidGen
    guards the next object ID, which each value that is stored in a TOAST table needs. Once that counter has wrapped
    around, a table with very many such values has to try one ID after another to find a free one. Keep fewer of them in
    one table, for example by partitioning it.
LWLock:XactSLRU LWLock:XactBuffer
    guards the cache of which transactions have committed.
    [misses?] Vacuum new rows sooner, so that readers need not look them up. From version 17, raise transaction_buffers.
    [else] Make fewer, larger transactions, and vacuum new rows sooner.
IPC:XactGroupUpdate
    is a wait for LWLock:XactSLRU, by transactions that found it busy as they committed, and let one of them take it for
    all. Make fewer, larger transactions.
LWLock:SubtransSLRU LWLock:SubtransBuffer
    guards the cache of subtransactions' parents, which readers need once any transaction has over 64 subtransactions
    that write.
    [overflowed] Leave out the savepoints and EXCEPTION blocks that are not needed there.
    [misses] Raise subtransaction_buffers.
    [else] Have long transactions finish sooner, and leave out the savepoints and EXCEPTION blocks that are not needed.
LWLock:MultiXactOffsetSLRU LWLock:MultiXactOffsetBuffer LWLock:MultiXactMemberSLRU LWLock:MultiXactMemberBuffer LWLock:MultiXactGen
    guards the record of rows that several transactions lock at once, by foreign keys or FOR SHARE.
    [misses] Raise multixact_offset_buffers and multixact_member_buffers.
    [else] Have fewer sessions refer to the same row, and have long transactions finish sooner.
LWLock:CommitTs LWLock:CommitTsSLRU LWLock:CommitTsBuffer
    guards commit timestamps. Make fewer, larger transactions. Turning track_commit_timestamp off discards the
    timestamps for good, so do that only if nothing reads them, as logical replication does to detect conflicts.
LWLock:NotifyQueue LWLock:NotifyQueueTail LWLock:NotifySLRU LWLock:NotifyBuffer LWLock:NotifyChannelHash
    guards the queue or the listeners of NOTIFY. Notify less often, and have fewer sessions LISTEN.
LWLock:SerializableXactHash LWLock:SerializableFinishedList LWLock:SerializablePredicateList LWLock:PredicateLockManager LWLock:PerXactPredicateList LWLock:SerialSLRU LWLock:SerialBuffer LWLock:SerialControl
    guards the bookkeeping of SERIALIZABLE transactions. Run fewer at once, keep them short, and declare those READ ONLY
    that are.
LWLock:SInvalRead LWLock:SInvalWrite sinvaladt.c SIInsertDataEntries SIGetDataEntries
    guards the queue that tells every session of changes to the catalogs. Run less DDL, make fewer temporary tables, and
    have fewer connections.
LWLock:pg_stat_statements qtext_store entry_dealloc need_gc_qtexts
    is busy when pg_stat_statements keeps adding statements and evicting others, or its view is read.
    [evictions?] Raise pg_stat_statements.max until dealloc in pg_stat_statements_info stops growing, or send fewer
    different statements.
    [else] Read or reset that view less often.
LWLock:PgStatsData LWLock:PgStatsHash LWLock:PgStatsDSA
    guards the cumulative statistics, which sessions add to as they go and when they leave. Keep connections open, and
    create and drop fewer tables.
LWLock:SyncRep
    guards the queue of commits that wait for a synchronous standby. Commit less often.
LWLock:CheckpointerComm
    guards the queue of files that the checkpointer is to sync, which gets an entry for each page that others write.
    Raise shared_buffers, so that sessions write fewer pages themselves.
LWLock:TwoPhaseState
    guards the list of prepared transactions. Have fewer of them at a time.
LWLock:ControlFile
    is held while pg_control is written and flushed, and while a new WAL file is put in place. A standby does the first
    whenever it writes a page that is newer than the last such flush. Look at the latency of the disk, and call
    pg_control_checkpoint() and the like less often.
LWLock:ReplicationSlotControl
    guards the list of replication slots. It is read whenever one advances, and changed when one is made or dropped.
    Make and drop slots less often, temporary ones too, and read pg_replication_slots less often.
LWLock:AioWorkerSubmissionQueue LWLock:AioUringCompletion
    belongs to asynchronous reading. Read fewer pages from disk, or try another io_method, of those that pg_settings
    lists for this build.
LWLock:ParallelHashJoin LWLock:ParallelQueryDSA LWLock:ParallelAppend LWLock:ParallelBtreeScan LWLock:SharedTidBitmap LWLock:SharedTupleStore nbtree.c nodeBitmapHeapscan.c _bt_parallel_seize _bt_parallel_release BitmapHeapNext
    is shared by the workers of one parallel query. Lower max_parallel_workers_per_gather for it.
LWLock:
    is not one of the well-known LWLocks. The manual's table of wait events, or the extension of that name, says what it
    guards. Fewer active sessions shorten the queue.
Lock:transactionid Lock:tuple
    is a wait for a row that another transaction has changed or locked.
    [else] Commit sooner, and have fewer sessions change the same rows.
Lock:relation
    is a wait for a table or index that another session has locked or is waiting to lock, mostly for DDL.
    [else] Take strong locks less often, and commit soon after.
Lock:extend
    is held while a table or index grows. Spread the inserts over several tables or partitions.
Lock:page
    is held while a GIN index's pending list is moved into the index, and holds up VACUUM or gin_clean_pending_list() on
    that index. A smaller gin_pending_list_limit for the index makes those moves shorter, but inserts then make more of
    them.
Lock:spectoken
    is a wait for another INSERT ... ON CONFLICT with the same key to find out whether its row goes in. Have fewer
    sessions insert the same key at once.
Lock:virtualxid
    is a wait for older transactions to end, mostly by CREATE INDEX, REINDEX or DETACH PARTITION with CONCURRENTLY.
    Cancelling the waiter leaves an invalid index, or a partition that is half detached.
Lock:object
    is a lock on something other than a table. Transactions that NOTIFY take one to commit, and so commit one at a time.
Lock:advisory
    is a lock that the application takes itself.
    [else] Hold it for less time, or spread the work over more keys.
Lock:
    is a heavyweight lock. pg_locks says on what.
Timeout:SpinDelay
    is a sleep for a spinlock, after spinning has not got it. Fewer active sessions help, since a holder that has lost
    its CPU keeps all others waiting.
Timeout:VacuumTruncate
    is VACUUM trying for an exclusive lock, to cut empty pages off a table that is in use. It gives up after 5 s.
    Setting vacuum_truncate off for that table spares the tries, but its file then keeps its size.
IO:
    is a wait for the disk or the kernel's cache, and not for a lock.
IPC:
    is a wait for another process to do its part, and not for a lock.
Client:
    is a wait for the client or the network, and not for a lock.
pg_stat_statements.c pg_stat_statements.so pgss_store
    guards the counters of one entry of pg_stat_statements, which every session running that statement updates. Run the
    hottest statement less often. If pg_stat_statements.track is "all" or track_planning is on, their defaults update
    less, but leave out nested statements and planning.
ReserveXLogInsertLocation ReserveXLogSwitch WaitXLogInsertionsToFinish
    guards the WAL insert position, which every record advances and every flush reads. Write fewer records: load with
    COPY, and drop unused indexes.
GetXLogInsertRecPtr GetXLogInsertEndRecPtr
    guards the WAL insert position, and these sessions only read it, as pg_current_wal_insert_lsn() does. Ask for it
    less often.
GetFlushRecPtr GetXLogWriteRecPtr GetInsertRecPtr GetRedoRecPtr
    guards the WAL bookkeeping (info_lck), and these processes only read it, as WAL senders, checkpoints and
    pg_current_wal_lsn() may. Ask for WAL positions less often. Standbys that need not be synchronous can follow another
    standby.
xlog.c XLogInsertRecord XLogFlush XLogWrite XLogSetAsyncXactLSN XLogBackgroundFlush AdvanceXLInsertBuffer
    guards the WAL bookkeeping (info_lck), such as how far WAL must be written and flushed. Commit less often, and write
    less WAL.
XLogInsertRecord?
    guards either the WAL insert position or the WAL bookkeeping (info_lck); without debug information there is no
    telling which. For both, write less WAL: drop unused indexes, and load with COPY.
GetFakeLSNForUnloggedRel
    guards the counter that stands in for WAL positions in unlogged GiST indexes. It is gone in version 17.
xlogrecovery.c ApplyWalRecord GetXLogReplayRecPtr GetCurrentReplayRecPtr GetLatestXTime SetLatestXTime
    guards how far recovery has come, which changes with each record. Ask for pg_last_wal_replay_lsn() and the like less
    often.
walsender.c syncrep.c XLogSendLogical XLogSendPhysical ProcessStandbyReplyMessage SyncRepGetCandidateStandbys WalSndWakeup pg_stat_get_wal_senders
    guards the state of one WAL sender, which pg_stat_replication and synchronous replication read, and before version
    16 every WAL flush. Read that view less often. Standbys that need not be synchronous can follow another standby.
walreceiver.c walreceiverfuncs.c XLogWalRcvFlush GetWalRcvFlushRecPtr pg_stat_get_wal_receiver
    guards the state of the WAL receiver, such as how far it has flushed. Ask for pg_last_wal_receive_lsn() and
    pg_stat_wal_receiver less often.
slot.c slotfuncs.c logical.c PhysicalConfirmReceivedLocation PhysicalReplicationSlotNewXmin ReadReplicationSlot LogicalConfirmReceivedLocation ReplicationSlotsComputeRequiredLSN ReplicationSlotsComputeRequiredXmin
    guards one replication slot. Whenever one advances, all are read. Let their consumers confirm less often, if pg_wal
    has room for the WAL that is then kept for longer. Drop a slot only if its consumer is gone for good.
freelist.c StrategyGetBuffer StrategyFreeBuffer ClockSweepTick
    guards the buffer free list (up to version 18) and the clock sweep. The list is busy after a start, or after tables
    were dropped, until it is empty. Page faults add to that, so load the data with pg_prewarm before the clients come.
    Huge pages help too: reserve them in the kernel, and leave huge_pages at try, since with on the server does not
    start if they run short.
LockBufHdr WaitBufHdrUnlocked
    guards the header of one buffer that many sessions use, such as the root of an index, and holds up pinning it. From
    version 19 it also guards the list of those who wait for that page, so look for waits of the type Buffer. Spread the
    load over more pages, or use fewer active sessions.
LWLockWaitListLock
    guards the list of those who wait for an LWLock, so that LWLock is the real bottleneck. The wait events name it.
dynahash.c hash_search_with_hash_value get_hash_entry
    guards the free entries of a shared hash table, mostly that of locks or of buffers. Lock fewer tables and indexes in
    a transaction, or replace fewer pages.
lock.c BeginStrongLockAcquire RemoveLocalLock
    guards the counts of strong locks on tables. Run less DDL, TRUNCATE and LOCK TABLE, also on temporary tables.
proc.c InitProcess ProcKill
    guards the list of free process slots. Keep connections open, and use them again.
procarray.c KnownAssignedXidsGetAndSetXmin
    guards a standby's list of running transactions, which each snapshot reads. It is gone in version 17.
snapmgr.c GetSnapshotCurrentTimestamp GetOldSnapshotThresholdTimestamp MaintainOldSnapshotTimeMapping
    is taken for each snapshot while old_snapshot_threshold is on. Setting that to -1 turns it off, after which a long
    transaction can bloat the tables again. It is gone in version 17.
condition_variable.c ConditionVariableBroadcast ConditionVariablePrepareToSleep ConditionVariableTimedSleep ConditionVariableCancelSleep
    guards a list of processes that wait for something else, such as a page that is being read, or new WAL to send. The
    wait events name it.
END

# What must be known before following some advice, by the words that give it.  It is added to each text that has them.
my @PRECONDITIONS = (
	qr/unused indexes/ => 'An index is unused only if no standby scans it either, and it enforces no constraint.',
	qr/max_locks_per_transaction/ =>
	  'Raise max_locks_per_transaction on every standby before the primary, or they pause their '
	  . 'recovery. Each needs a restart, and the memory for it.',
	qr/\w_buffers|pg_stat_statements\.max/ =>
	  'A greater setting needs a restart, and the memory for it, huge pages included.',
	qr/track_commit_timestamp|io_method|old_snapshot_threshold/ => 'Changing that setting needs a restart.',
	qr/larger transactions|Commit less often/ => 'A larger transaction holds its row locks for longer.');

my $WITH_PAGES =
  q{They are looked up under the lock of the row's page, so any waits for that are part of this finding.};

# A place with so many page faults a second has its holders held up by them.
my $MANY_FAULTS = 200;

# The case of a wait event's name differs between versions.
my %TEXT;
while ($TABLE =~ /^(\S.*)\n((?: .*\n)+)/mg)
{
	my ($names, $text) = ($1, join ' ', split ' ', $2);
	$TEXT{ lc $_ } = $text for split ' ', $names;
}

# All the names of the table.
sub names
{
	return map { split ' ' } $TABLE =~ /^(\S.*)/mg;
}

sub _with_preconditions
{
	my (@sentences) = @_;
	my $text = join ' ', grep { length } @sentences;

	return join ' ', $text, pairmap { $text =~ $a ? $b : () } @PRECONDITIONS;
}

# Choose among the remedies of a text.  $test is given the name of a cause, and answers as Spinstress::Trace::Analyze::Causes does.
# Returns the figures and the remedies apart from what goes before them.
sub _choose
{
	my ($text, $test) = @_;
	my ($description, @remedies) = split / \[(\w+\??)\] /, $text;
	my (@open, @figures, $otherwise);

	while (my ($mark, $remedy) = splice @remedies, 0, 2)
	{
		my ($is_cause, $figure) = $mark eq 'else' ? () : $test->($mark =~ s/\?//r);

		return ($description, [$figure], $remedy) if $is_cause;
		$otherwise = $remedy if $mark eq 'else';
		push @figures, $figure // ();
		push @open, $remedy if !defined $is_cause && $mark =~ /\?/;
	}
	return ($description, [ uniq @figures ], @open ? @open : $otherwise // ());
}

sub _text_of
{
	my ($wait) = @_;
	return $TEXT{ lc "$wait->{type}:$wait->{event}" } // $TEXT{ lc "$wait->{type}:" } // 'is not a wait for a lock.';
}

# Does a trace's evidence show the cause of one of its waits?
sub is_explained
{
	my ($wait, $trace) = @_;
	return any { (Spinstress::Trace::Analyze::Causes::test($_, $trace, $wait))[0] } _text_of($wait) =~ /\[(?!else)(\w+)/g;
}

# Takes a wait's type, event and query, and a trace with its evidence.  Where that has a culprit, its remedy is the one.
sub for_wait
{
	my ($wait, $trace) = @_;
	my $name = "$wait->{type}:$wait->{event}";
	my ($description, $figures, @remedies) =
	  _choose(_text_of($wait), sub { Spinstress::Trace::Analyze::Causes::test($_[0], $trace // {}, $wait) });
	my $culprit = first { $_->{name} eq $name } @{ ($trace // {})->{culprits} // [] };

	return _with_preconditions("$name $description", @$figures, @remedies) unless $culprit;
	return _with_preconditions("$name " . $description =~ s/\. .*/./r, $culprit->{remedy})
	  if $culprit->{kind} ne 'horizon';
	return _with_preconditions("$name $description", $name =~ /MultiXact/ ? $WITH_PAGES : (), $culprit->{remedy},
		@$figures);
}

sub for_cost
{
	return 'Even a reader changes an LWLock, whose cache line then moves from CPU to CPU. '
	  . 'Have queries call that function less often, or run fewer of them at once.';
}

# Takes a function, a file, a line and the page faults a second.  Without a
# line, the function may stand for one that is inlined in it.
sub for_site
{
	my ($site) = @_;
	my @names = ($site->{line} ? () : "$site->{function}?", @$site{qw(function file)});
	my $text = (first { defined } map { $TEXT{ lc $_ } } @names)
	  // 'is not one of the well-known ones. The comments in its source say what it guards.';
	my ($description, undef, @remedies) = _choose($text, sub { () });

	@remedies =
	  sprintf 'That function took %.0f page faults a second, which keep its holders from letting go. '
	  . 'Huge pages make them rare: reserve them in the kernel, and restart.', $site->{faults}
	  if ($site->{faults} // 0) >= $MANY_FAULTS;
	return _with_preconditions("The lock in $site->{function} $description", @remedies);
}

1;
