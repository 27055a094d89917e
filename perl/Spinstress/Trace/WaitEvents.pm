package Spinstress::Trace::WaitEvents;

# What a trace knows about each wait event.  No other file tests an event by its name, so a new event is one row here.
#
# A row has these keys:
#
#   events     The names, as "type:event", from every version since 14.  Their case does not matter, since it differs
#              between versions.  "type:" stands for the rest of that type.
#   class      heavyweight, lwlock, group_update, spinlock and other_lock are waits for a lock.  A process in the class
#              rest has nothing to do, or pauses to spare the others.  Any other wait has the class other.
#   waits_for  Where the wait graph leads from a process in this wait:
#                lock_table        to those that the lock table shows to be in its way;
#                standby           to the synchronous standbys;
#                snapshot          to the session whose snapshot holds up replay;
#                pause, delay      to the pause of replay, or to recovery_min_apply_delay;
#                disk              to the disk;
#                unseen            to something that no view shows.
#              Without this key, the wait is part of the process's own work.
#   is         The rest of a sentence that begins with the event's name.
#   counters   What to read once the event shows, by the names in Spinstress::Trace::Sample::Counters.
#   remedies   What to do.  See below.
#
# Some rows have further keys:
#
#   holder_in            The events that a process is in only while it holds this LWLock and waits for the disk.
#   lwlock               The LWLock that a group's leader waits for.
#   lookups              Which lookups get more with an old horizon: subtransactions or multixacts.
#   cache                A pattern for the SLRU's names in pg_stat_slru.
#   is_page              It is a wait for the contents of a page.
#   is_for_client        It is a wait for the client, during which a cancel is put off.
#   guards_lock_table    Reading pg_locks needs this LWLock.
#   is_needed_to_sample  Every query needs this LWLock, the trace's own too.
#   works_for_waiters    The holder does the work of all who wait for it.
#
# A remedy has a "text", or settings to "raise", or both.  It may have these keys too:
#
#   when              It is given only if the counters show this cause of Spinstress::Trace::Analyze::Causes.
#   unless_ruled_out  It is given if they show this cause, or cannot tell.
#   since, before     The first major version that it applies to, and the first that it no longer does.
#   needs             What must be known before following it, by the names in %PRECONDITIONS.
#
# The first remedy whose cause is shown is given alone.  A remedy without a cause is given if no other is.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(event_row is_lock);

our %PRECONDITIONS = (
	unused_index => 'An index is unused only if no standby scans it either, and it enforces no constraint.',
	standbys_first =>
	  'Raise max_locks_per_transaction on every standby before the primary, or they pause their recovery.',
	memory => 'A greater setting needs a restart, and the memory for it, huge pages included.',
	restart => 'Changing that setting needs a restart.',
	row_locks => 'A larger transaction holds its row locks for longer.');

# These remedies and descriptions serve several rows.
my $FEWER_SESSIONS = { text => 'Have fewer sessions active at once, which shortens the queue.' };
my $LARGER_TRANSACTIONS = { text => 'Make fewer, larger transactions.', needs => ['row_locks'] };
my $FASTER_DISK = { text => 'Look at the latency of the disk.' };
my @WAL_COUNTERS = qw(transactions wal_position wal tables);
my @LESS_WAL = (
	{ when => 'indexes', text => 'Drop the unused indexes of that table.', needs => ['unused_index'] },
	{
		when => 'images',
		raise => ['max_wal_size'],
		text => 'That saves such images, if pg_wal has the room and recovery from a crash may take longer.'
	},
	{ when => 'wal_buffers', raise => ['wal_buffers'], needs => ['memory'] });
my @PROC_ARRAY_REMEDIES = (
	{ unless_ruled_out => 'connections', text => 'Keep connections open, and use them again.' },
	{ unless_ruled_out => 'many_sessions', text => 'Have fewer connections.' },
	{ unless_ruled_out => 'writers', %$LARGER_TRANSACTIONS },
	{ text => 'None of that explains the waits, so look for a process that holds the lock for long.' });

our @ROWS = (

	# Heavyweight locks.
	{
		events => [qw(Lock:transactionid Lock:tuple)],
		class => 'heavyweight',
		waits_for => 'lock_table',
		is => 'is a wait for a row that another transaction has changed or locked.',
		remedies => [ { text => 'Commit sooner, and have fewer sessions change the same rows.' } ]
	},
	{
		events => ['Lock:relation'],
		class => 'heavyweight',
		waits_for => 'lock_table',
		is => 'is a wait for a table or index that another session has locked or is waiting to lock, mostly for DDL.',
		remedies => [ { text => 'Take strong locks less often, and commit soon after.' } ]
	},
	{
		events => ['Lock:extend'],
		class => 'heavyweight',
		waits_for => 'lock_table',
		is => 'is held while a table or index grows.',
		remedies => [ { text => 'Spread the inserts over several tables or partitions.' } ]
	},
	{
		events => ['Lock:page'],
		class => 'heavyweight',
		waits_for => 'lock_table',
		is => q{is held while a GIN index's pending list is moved into the index, and holds up VACUUM or }
		  . 'gin_clean_pending_list() on that index.',
		remedies => [
			{
				text => 'A smaller gin_pending_list_limit for the index makes those moves shorter, '
				  . 'but inserts then make more of them.'
			}
		]
	},
	{
		events => ['Lock:spectoken'],
		class => 'heavyweight',
		waits_for => 'lock_table',
		is => 'is a wait for another INSERT ... ON CONFLICT with the same key to find out whether its row goes in.',
		remedies => [ { text => 'Have fewer sessions insert the same key at once.' } ]
	},
	{
		events => ['Lock:virtualxid'],
		class => 'heavyweight',
		waits_for => 'lock_table',
		is => 'is a wait for older transactions to end, mostly by CREATE INDEX, REINDEX or DETACH PARTITION '
		  . 'with CONCURRENTLY.',
		remedies => [
			{
				text => 'Have long transactions finish sooner. '
				  . 'Cancelling the waiter leaves an invalid index, or a partition that is half detached.'
			}
		]
	},
	{
		events => ['Lock:object'],
		class => 'heavyweight',
		waits_for => 'lock_table',
		is => 'is a lock on something other than a table, such as a schema, a role or a database.',
		remedies => [
			{
				unless_ruled_out => 'notify',
				text =>
				  'Transactions that NOTIFY all take the same one to commit, and so commit one at a time. Send NOTIFY '
				  . 'from fewer transactions, or from separate ones that write nothing else, whose commit is quicker.'
			},
			{ text => 'Change such objects less often, and commit soon after.' }
		]
	},
	{
		events => ['Lock:advisory'],
		class => 'heavyweight',
		waits_for => 'lock_table',
		is => 'is a lock that the application takes itself.',
		remedies => [ { text => 'Hold it for less time, or spread the work over more keys.' } ]
	},
	{
		events => ['Lock:'],
		class => 'heavyweight',
		waits_for => 'lock_table',
		is => 'is a heavyweight lock.',
		remedies => [ { text => 'See in pg_locks what it is on, and have its holders commit sooner.' } ]
	},

	# LWLocks.  From version 19 on, a page has a lock of another type, which works like one.
	{
		events => ['LWLock:LockManager'],
		class => 'lwlock',
		waits_for => 'unseen',
		guards_lock_table => 1,
		is => 'guards a part of the shared table of heavyweight locks. A transaction comes here when it locks more '
		  . 'tables, partitions and indexes than fit into its own fast-path slots.',
		counters => ['fast_path'],
		remedies => [
			{
				unless_ruled_out => 'fast_path',
				since => 18,
				raise => ['max_locks_per_transaction'],
				text =>
				  'Each session then has that many fast-path slots. A query whose partitions are pruned needs fewer.',
				needs => [qw(standbys_first memory)]
			},
			{
				unless_ruled_out => 'fast_path',
				text => 'Let the planner prune partitions, or have fewer of them, and drop unused indexes.',
				needs => ['unused_index']
			},
			{
				text => 'Advisory locks, waits for rows, strong locks, and all other locks on a table that has a '
				  . 'strong one always use the shared table: take fewer of those.'
			}
		]
	},
	{
		events => ['LWLock:LockFastPath'],
		class => 'lwlock',
		waits_for => 'unseen',
		guards_lock_table => 1,
		is =>
		  q{guards one session's own lock slots, which others search when they want a strong lock or read pg_locks.},
		remedies => [ { text => 'Run less DDL, TRUNCATE and LOCK TABLE, and read pg_locks less often.' } ]
	},
	{
		events => ['LWLock:BufferMapping'],
		class => 'lwlock',
		waits_for => 'unseen',
		is =>
		  'guards a part of the table that finds a page in shared buffers, which changes whenever a page is replaced.',
		counters => ['databases'],
		remedies => [
			{
				unless_ruled_out => 'replacing',
				raise => ['shared_buffers'],
				text => 'Or have the queries read fewer pages.',
				needs => ['memory']
			},
			{ text => 'Many sessions look up the same few pages, as nested loops do: have their queries touch fewer.' }
		]
	},
	{
		events => [qw(LWLock:BufferContent Buffer:BufferExclusive Buffer:BufferShared Buffer:BufferShareExclusive)],
		class => 'lwlock',
		waits_for => 'unseen',
		is_page => 1,
		is => 'guards the contents of one page, which many sessions use while some change it.',
		counters => ['sequences'],
		remedies => [
			{
				when => 'multixacts',
				text => 'Many transactions lock one row at once, by a foreign key or FOR SHARE, and look each other up '
				  . 'under the lock of its page. Have fewer sessions refer to the same row, and have long transactions '
				  . 'finish sooner.'
			},
			{ when => 'sequence', text => 'Give it a CACHE, if its values may have gaps and come out of order.' },
			{
				text => 'Look for a hot row, or the end of a table or index that all insert into, '
				  . 'and spread the writes over more pages.'
			}
		]
	},
	{
		events => ['LWLock:WALWrite'],
		class => 'lwlock',
		waits_for => 'unseen',
		holder_in => [qw(IO:WALSync IO:WALWrite)],
		works_for_waiters => 1,
		is => 'is held while WAL is written and flushed, so commits queue here behind the disk.',
		counters => \@WAL_COUNTERS,
		remedies => [
			@LESS_WAL,
			{
				unless_ruled_out => 'large_transactions',
				text => 'Write less WAL: change fewer rows, and drop unused indexes.',
				needs => ['unused_index']
			},
			{
				unless_ruled_out => 'small_transactions',
				text => 'Commit less often, or get a faster disk for pg_wal. Turn synchronous_commit off only for '
				  . 'transactions that you can afford to lose in a crash or a failover.',
				needs => ['row_locks']
			}
		]
	},
	{
		events => ['LWLock:WALInsert'],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'is one of the 8 locks under which records are copied into the WAL buffers.',
		counters => \@WAL_COUNTERS,
		remedies => [
			@LESS_WAL,
			{
				unless_ruled_out => 'large_transactions',
				text => 'Write less WAL: load with COPY, and drop unused indexes.',
				needs => ['unused_index']
			},
			{
				text =>
				  'Have fewer sessions write at once, since a holder that has lost its CPU keeps the others waiting.'
			}
		]
	},
	{
		events => ['LWLock:WALBufMapping'],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'is held while a page of the WAL buffers is made ready for new records.',
		counters => ['wal'],
		remedies => [
			{ unless_ruled_out => 'wal_buffers', raise => ['wal_buffers'], needs => ['memory'] },
			{ text => 'Write less WAL.' }
		]
	},
	{
		events => ['LWLock:ProcArray'],
		class => 'lwlock',
		waits_for => 'unseen',
		is_needed_to_sample => 1,
		is => 'guards the list of running transactions, which snapshots read, and which connecting, leaving and the '
		  . 'end of a writing transaction change.',
		counters => [qw(databases transactions)],
		remedies => \@PROC_ARRAY_REMEDIES
	},
	{
		events => ['IPC:ProcArrayGroupUpdate'],
		class => 'group_update',
		lwlock => 'LWLock:ProcArray',
		waits_for => 'unseen',
		is => 'is a wait for LWLock:ProcArray, by transactions that found it busy as they ended, and let one of them '
		  . 'take it for all.',
		counters => [qw(databases transactions)],
		remedies => \@PROC_ARRAY_REMEDIES
	},
	{
		events => ['LWLock:XidGen'],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'guards the next transaction ID.',
		remedies => [
			{
				text =>
				  'Make fewer transactions that write. A savepoint or EXCEPTION block that writes takes an ID too.'
			}
		]
	},
	{
		events => ['LWLock:OidGen'],
		class => 'lwlock',
		waits_for => 'unseen',
		is =>
		  'guards the next object ID, which each value that is stored in a TOAST table needs. Once that counter has '
		  . 'wrapped around, a table with very many such values has to try one ID after another to find a free one.',
		remedies => [ { text => 'Keep fewer of them in one table, for example by partitioning it.' } ]
	},
	{
		events => [qw(LWLock:XactSLRU LWLock:XactBuffer)],
		class => 'lwlock',
		waits_for => 'unseen',
		cache => qr/^(?:Xact|transaction)\z/,
		is => 'guards the cache of which transactions have committed.',
		counters => ['caches'],
		remedies => [
			{
				when => 'misses',
				since => 17,
				raise => ['transaction_buffers'],
				text => 'Vacuum new rows sooner, so that readers need not look them up.',
				needs => ['memory']
			},
			{ text => 'Make fewer, larger transactions, and vacuum new rows sooner.', needs => ['row_locks'] }
		]
	},
	{
		events => ['IPC:XactGroupUpdate'],
		class => 'group_update',
		lwlock => 'LWLock:XactSLRU',
		waits_for => 'unseen',
		is =>
		  'is a wait for LWLock:XactSLRU, by transactions that found it busy as they committed, and let one of them '
		  . 'take it for all.',
		remedies => [$LARGER_TRANSACTIONS]
	},
	{
		events => [qw(LWLock:SubtransSLRU LWLock:SubtransBuffer)],
		class => 'lwlock',
		waits_for => 'unseen',
		lookups => 'subtransactions',
		cache => qr/^subtrans/i,
		is => q{guards the cache of subtransactions' parents, which readers need once any transaction has over 64 }
		  . 'subtransactions that write.',
		counters => [qw(caches overflowed snapshots prepared slots)],
		remedies => [
			{
				when => 'misses',
				since => 17,
				raise => ['subtransaction_buffers'],
				text => 'Fewer savepoints and EXCEPTION blocks spare the lookups altogether.',
				needs => ['memory']
			},
			{
				when => 'overflowed',
				text => 'Leave out the savepoints and EXCEPTION blocks that are not needed there.'
			},
			{
				text => 'Leave out the savepoints and EXCEPTION blocks that are not needed, '
				  . 'and have long transactions that write finish sooner.'
			}
		]
	},
	{
		events => [
			qw(LWLock:MultiXactOffsetSLRU LWLock:MultiXactOffsetBuffer LWLock:MultiXactMemberSLRU
			  LWLock:MultiXactMemberBuffer LWLock:MultiXactGen)
		],
		class => 'lwlock',
		waits_for => 'unseen',
		lookups => 'multixacts',
		cache => qr/^multixact/i,
		is => 'guards the record of rows that several transactions lock at once, by foreign keys or FOR SHARE.',
		counters => [qw(caches snapshots prepared slots)],
		remedies => [
			{
				when => 'misses',
				since => 17,
				raise => [qw(multixact_offset_buffers multixact_member_buffers)],
				needs => ['memory']
			},
			{ text => 'Have fewer sessions refer to the same row, and have long transactions finish sooner.' }
		]
	},
	{
		events => [qw(LWLock:CommitTs LWLock:CommitTsSLRU LWLock:CommitTsBuffer)],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'guards commit timestamps.',
		remedies => [
			{
				text =>
				  'Make fewer, larger transactions. Turning track_commit_timestamp off discards the timestamps for '
				  . 'good, so do that only if nothing reads them, as logical replication does to detect conflicts.',
				needs => [qw(restart row_locks)]
			}
		]
	},
	{
		events => [
			qw(LWLock:NotifyQueue LWLock:NotifyQueueTail LWLock:NotifySLRU LWLock:NotifyBuffer LWLock:NotifyChannelHash)
		],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'guards the queue or the listeners of NOTIFY.',
		remedies => [ { text => 'Notify less often, and have fewer sessions LISTEN.' } ]
	},
	{
		events => [
			qw(LWLock:SerializableXactHash LWLock:SerializableFinishedList LWLock:SerializablePredicateList
			  LWLock:PredicateLockManager LWLock:PerXactPredicateList LWLock:SerialSLRU LWLock:SerialBuffer
			  LWLock:SerialControl)
		],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'guards the bookkeeping of SERIALIZABLE transactions.',
		remedies => [ { text => 'Run fewer at once, keep them short, and declare those READ ONLY that are.' } ]
	},
	{
		events => [qw(LWLock:SInvalRead LWLock:SInvalWrite)],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'guards the queue that tells every session of changes to the catalogs.',
		remedies => [ { text => 'Run less DDL, make fewer temporary tables, and have fewer connections.' } ]
	},
	{
		events => ['LWLock:pg_stat_statements'],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'is busy when pg_stat_statements keeps adding statements and evicting others, or its view is read.',
		counters => [qw(statements statements_here)],
		remedies => [
			{
				unless_ruled_out => 'evictions',
				raise => ['pg_stat_statements.max'],
				text =>
				  'Go on until dealloc in pg_stat_statements_info stops growing, or send fewer different statements.',
				needs => ['memory']
			},
			{ text => 'Read or reset that view less often.' }
		]
	},
	{
		events => [qw(LWLock:PgStatsData LWLock:PgStatsHash LWLock:PgStatsDSA)],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'guards the cumulative statistics, which sessions add to as they go and when they leave.',
		remedies => [ { text => 'Keep connections open, and create and drop fewer tables.' } ]
	},
	{
		events => ['LWLock:SyncRep'],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'guards the queue of commits that wait for a synchronous standby.',
		remedies => [$LARGER_TRANSACTIONS]
	},
	{
		events => ['LWLock:CheckpointerComm'],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'guards the queue of files that the checkpointer is to sync, which gets an entry for each page that '
		  . 'others write.',
		remedies => [
			{ raise => ['shared_buffers'], text => 'Sessions then write fewer pages themselves.', needs => ['memory'] }
		]
	},
	{
		events => ['LWLock:TwoPhaseState'],
		class => 'lwlock',
		waits_for => 'unseen',
		holder_in => [qw(IO:TwophaseFileSync IO:TwophaseFileWrite)],
		is => 'guards the list of prepared transactions.',
		remedies => [ { text => 'Have fewer of them at a time.' } ]
	},
	{
		events => ['LWLock:ControlFile'],
		class => 'lwlock',
		waits_for => 'unseen',
		holder_in => [qw(IO:ControlFileSyncUpdate IO:ControlFileWriteUpdate)],
		is => 'is held while pg_control is written and flushed, and while a new WAL file is put in place. A standby '
		  . 'does the first whenever it writes a page that is newer than the last such flush.',
		remedies =>
		  [ { text => 'Look at the latency of the disk, and call pg_control_checkpoint() and the like less often.' } ]
	},
	{
		events => ['LWLock:RelationMapping'],
		class => 'lwlock',
		waits_for => 'unseen',
		holder_in => [qw(IO:RelationMapSync IO:RelationMapWrite IO:RelationMapReplace)],
		is => 'is held while the map of the files of the system catalogs is written and flushed.',
		remedies => [$FASTER_DISK]
	},
	{
		events => ['LWLock:ReplicationSlotIO'],
		class => 'lwlock',
		waits_for => 'unseen',
		holder_in => [qw(IO:ReplicationSlotSync IO:ReplicationSlotWrite)],
		is => 'is held while the state of a replication slot is written and flushed.',
		remedies => [$FASTER_DISK]
	},
	{
		events => ['LWLock:ReplicationSlotControl'],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'guards the list of replication slots. It is read whenever one advances, and changed when one is made or '
		  . 'dropped.',
		remedies => [
			{ text => 'Make and drop slots less often, temporary ones too, and read pg_replication_slots less often.' }
		]
	},
	{
		events => [qw(LWLock:AioWorkerSubmissionQueue LWLock:AioUringCompletion)],
		class => 'lwlock',
		waits_for => 'unseen',
		is => 'belongs to asynchronous reading.',
		remedies => [
			{
				text =>
				  'Read fewer pages from disk, or try another io_method, of those that pg_settings lists for this build.',
				needs => ['restart']
			}
		]
	},
	{
		events => [
			qw(LWLock:ParallelHashJoin LWLock:ParallelQueryDSA LWLock:ParallelAppend LWLock:ParallelBtreeScan
			  LWLock:SharedTidBitmap LWLock:SharedTupleStore)
		],
		class => 'lwlock',
		is => 'is shared by the workers of one parallel query.',
		remedies => [ { text => 'Lower max_parallel_workers_per_gather for it.' } ]
	},
	{
		events => [qw(LWLock: Buffer:)],
		class => 'lwlock',
		waits_for => 'unseen',
		is =>
		  q{is not one of the well-known LWLocks. The manual's table of wait events, or the extension of that name, }
		  . 'says what it guards.',
		remedies => [$FEWER_SESSIONS]
	},

	# Other locks.
	{
		events => ['Timeout:SpinDelay'],
		class => 'spinlock',
		waits_for => 'unseen',
		is => 'is a sleep for a spinlock, after spinning has not got it.',
		remedies => [
			{
				text =>
				  'Have fewer sessions active at once, since a holder that has lost its CPU keeps all others waiting.'
			}
		]
	},
	{
		events => [qw(BufferPin: Buffer:BufferCleanup)],
		class => 'other_lock',
		waits_for => 'unseen',
		is => 'is a wait for all others to let go of a page, mostly by VACUUM or by recovery.',
		remedies => [ { text => 'Look for an open cursor or a long query.' } ]
	},
	{
		events => ['Timeout:VacuumTruncate'],
		class => 'other_lock',
		is =>
		  'is VACUUM trying for an exclusive lock, to cut empty pages off a table that is in use. It gives up after 5 s.',
		remedies => [
			{
				text => 'Setting vacuum_truncate off for that table spares the tries, but its file then keeps its size.'
			}
		]
	},

	# Replication.
	{
		events => ['IPC:SyncRep'],
		class => 'other',
		waits_for => 'standby',
		is =>
		  'is a wait for a synchronous standby, by a transaction that has committed here and still holds its locks.',
		counters => ['standbys'],
		remedies => [
			{
				text => q{Look at the standby's flush_lag in pg_stat_replication, at its disk and at the network, }
				  . 'or commit less often.',
				needs => ['row_locks']
			}
		]
	},
	{
		events => ['IPC:RecoveryConflictSnapshot'],
		class => 'other',
		waits_for => 'snapshot',
		is => 'is a wait of replay for queries on this standby that still need rows which the primary has removed.',
		remedies => [
			{
				text => 'Have long queries on the standby finish sooner. With hot_standby_feedback the primary keeps '
				  . 'those rows, but its tables then bloat.'
			}
		]
	},

	# Processes at rest.  RestingEvents in src/facts/profile.c has the same ones, which a test checks.
	{ events => ['IPC:RecoveryPause'], class => 'rest', waits_for => 'pause' },
	{ events => ['Timeout:RecoveryApplyDelay'], class => 'rest', waits_for => 'delay' },
	{
		events => [
			qw(Activity: Client:ClientRead Client:WalSenderWaitForWal IPC:WalReceiverWaitStart Timeout:BaseBackupThrottle
			  Timeout:CheckpointWriteDelay Timeout:RecoveryRetrieveRetryInterval Timeout:VacuumDelay
			  Timeout:WalSummarizerError)
		],
		class => 'rest'
	},

	# The disk.  A process that reads or writes a table is at work, but one that flushes can only wait.
	{
		events => [qw(IO:WALSync IO:WALWrite IO:WALInitSync IO:WALInitWrite)],
		class => 'other',
		waits_for => 'disk',
		is => 'is a wait for the disk to take WAL, and not for a lock.',
		remedies => [ { text => 'Commit less often, or get a faster disk for pg_wal.', needs => ['row_locks'] } ]
	},
	{
		events => [
			qw(IO:ControlFileSyncUpdate IO:ControlFileWriteUpdate IO:DataFileImmediateSync IO:DataFileSync
			  IO:RelationMapReplace IO:RelationMapSync IO:RelationMapWrite IO:ReplicationSlotSync IO:ReplicationSlotWrite
			  IO:SLRUFlushSync IO:SLRUSync IO:TwophaseFileSync IO:TwophaseFileWrite)
		],
		class => 'other',
		waits_for => 'disk',
		is => 'is a wait for the disk to take a file, and not for a lock.',
		remedies => [$FASTER_DISK]
	},
	{
		events => [qw(IO:BufFileRead IO:BufFileWrite)],
		class => 'other',
		is => 'is a wait for a temporary file, and not for a lock.',
		remedies => [ { text => 'Have that query sort or hash fewer rows, or give it alone a greater work_mem.' } ]
	},
	{
		events => [qw(IO: IPC:BufferIO)],
		class => 'other',
		is => q{is a wait for the disk or the kernel's cache, and not for a lock.},
		remedies => [ { text => 'Have that query touch fewer pages, and look at the latency of the disk.' } ]
	},

	# Everything else.
	{
		events => [
			qw(IPC:AppendReady IPC:BgWorkerShutdown IPC:BgWorkerStartup IPC:BtreePage IPC:ExecuteGather
			  IPC:HashBatchAllocate IPC:HashBatchElect IPC:HashBatchLoad IPC:HashBuildAllocate IPC:HashBuildElect
			  IPC:HashBuildHashInner IPC:HashBuildHashOuter IPC:MessageQueueInternal IPC:MessageQueuePutMessage
			  IPC:MessageQueueReceive IPC:MessageQueueSend IPC:ParallelBitmapScan IPC:ParallelCreateIndexScan
			  IPC:ParallelFinish)
		],
		class => 'other',
		is => 'is a wait for the other processes of a parallel query, and not for a lock.',
		remedies => [ { text => 'Look at the plan of that query, and at what its workers wait for.' } ]
	},
	{
		events => ['IPC:'],
		class => 'other',
		waits_for => 'unseen',
		is => 'is a wait for another process to do its part, and not for a lock.',
		remedies => [ { text => q{The manual's table of wait events says which process: look at what that is doing.} } ]
	},
	{
		events => ['Client:'],
		class => 'other',
		is_for_client => 1,
		is => 'is a wait for the client or the network, and not for a lock.',
		remedies => [ { text => 'Have the query return fewer rows, or the client read them faster.' } ]
	},
	{
		events => ['Extension:'],
		class => 'other',
		waits_for => 'unseen',
		is => 'is a wait inside an extension, such as for another server, and not for a lock of this one.',
		remedies => [ { text => 'Look at what that query asks of the extension.' } ]
	},
	{
		events => ['Timeout:'],
		class => 'other',
		is => 'is a sleep that was asked for, and not a wait for a lock.',
		remedies => [ { text => 'Sleep outside of transactions, which keep their locks meanwhile.' } ]
	});

my $UNKNOWN = {
	class => 'other',
	waits_for => 'unseen',
	is => 'is not a wait for a lock.',
	remedies => [ { text => q{The manual's table of wait events says what it is for.} } ]
};

# The probes find these without a name, or the trace is held up by them without seeing them.
our ($SPINLOCK, $NEEDED_TO_SAMPLE, $PAGE_LOCK) = qw(Timeout:SpinDelay LWLock:ProcArray Buffer:BufferExclusive);

# An idle session waits in this event, and so does an active one for the data of COPY.
our $CLIENT_READ = 'Client:ClientRead';

my %IS_LOCK = map { ($_ => 1) } qw(heavyweight lwlock group_update spinlock other_lock);
my %ROW_OF = ('' => { class => 'other' });

for my $row (@ROWS)
{
	$ROW_OF{ lc $_ } = $row for @{ $row->{events} };
}

# Return the row of an event, which is named as "type:event".  The empty name is for no wait.
sub event_row
{
	my ($name) = @_;
	return $ROW_OF{$name} //= $ROW_OF{ lc $name } // $ROW_OF{ lc $name =~ s/:.*/:/sr } // $UNKNOWN;
}

# Is this a wait for a lock, of whatever kind?
sub is_lock
{
	my ($name) = @_;
	return $IS_LOCK{ event_row($name)->{class} } // 0;
}

# Return the names in the rows that some code accepts.
sub names_where
{
	my ($accepts) = @_;
	return map { @{ $_->{events} } } grep { $accepts->($_) } @ROWS;
}

1;
