package Spinstress::Trace::Sample::LockTable;

# The part of a sample that reads the table of heavyweight locks.
#
# One reading shows every queue as it was at one moment.  pg_blocking_pids() would take the whole table once for each
# waiter, and knows neither the startup process nor one prepared transaction from another.

use strict;
use warnings;

use List::Util qw(any pairkeys pairvalues);

# The modes that each mode conflicts with, as in lock.c.
my %CONFLICTS = (
	AccessShare => [qw(AccessExclusive)],
	RowShare => [qw(Exclusive AccessExclusive)],
	RowExclusive => [qw(Share ShareRowExclusive Exclusive AccessExclusive)],
	ShareUpdateExclusive => [qw(ShareUpdateExclusive Share ShareRowExclusive Exclusive AccessExclusive)],
	Share => [qw(RowExclusive ShareUpdateExclusive ShareRowExclusive Exclusive AccessExclusive)],
	ShareRowExclusive => [qw(RowExclusive ShareUpdateExclusive Share ShareRowExclusive Exclusive AccessExclusive)],
	Exclusive => [qw(RowShare RowExclusive ShareUpdateExclusive Share ShareRowExclusive Exclusive AccessExclusive)],
	AccessExclusive =>
	  [qw(AccessShare RowShare RowExclusive ShareUpdateExclusive Share ShareRowExclusive Exclusive AccessExclusive)]);

# Queries and changes of rows take no other modes on a table.
my %IS_WEAK = map { ($_ => 1) } qw(AccessShare RowShare RowExclusive);

# The OIDs of pg_class and pg_database, and the first that a user's object can have.
my ($PG_CLASS, $PG_DATABASE, $FIRST_USER_OID) = (1259, 1262, 16_384);

my @TAG = qw(locktype database relation page tuple virtualxid transactionid classid objid objsubid);
my @REQUEST = (
	pid => 'pid',
	transaction => 'virtualtransaction',
	mode => 'left(mode, -4)',
	is_granted => 'granted::int',
	since => q{date_part('epoch', waitstart)});

# Beside the locks that somebody waits for, we need three kinds.  Who waits for a transaction has first locked the
# tuple that it wants, which names the table.  A prepared transaction's lock on its own ID tells which one it is.
# And some locks would keep a new connection waiting.
my $QUERY = <<"END";
tags AS MATERIALIZED (
    SELECT concat(@{[ join q{, ',', }, @TAG ]}) AS tag, array_agg(pid) AS pids,
           string_agg(concat(@{[ join q{, ',', }, pairvalues @REQUEST ]}), ' ') AS requests,
           bool_or(NOT granted OR locktype = 'tuple' OR locktype = 'transactionid' AND pid IS NULL OR classid = $PG_DATABASE
                   OR mode = 'AccessExclusiveLock' AND relation < $FIRST_USER_OID) AS is_wanted
    FROM reading WHERE NOT fastpath AND mode <> 'SIReadLock' GROUP BY 1),
locks AS (SELECT * FROM tags WHERE is_wanted)
END

# What each process holds that tells of its changes: its transaction IDs, and its locks on tables other than a reader's.
my $HOLDINGS = <<"END";
SELECT concat(pid, '|holdings|', string_agg(concat(relation, ',', left(mode, -4)), ' ')) FROM reading
WHERE granted AND pid IS NOT NULL
  AND (locktype = 'transactionid' AND mode = 'ExclusiveLock'
       OR locktype = 'relation' AND relation >= $FIRST_USER_OID AND mode NOT IN ('AccessShareLock', 'SIReadLock'))
GROUP BY pid
END

# Our own transaction has a lock, so a table that was read has at least one row.
our @ROWS = (
	q{SELECT concat(requests, '|lock|', tag) FROM locks},
	$HOLDINGS, q{SELECT concat('|lock_rows|', count(*)) FROM reading});

# Write the common table expressions that @ROWS need.  The table is read only if a condition holds.
sub query
{
	my ($condition) = @_;
	return "reading AS MATERIALIZED (SELECT * FROM pg_lock_status() WHERE $condition),\n$QUERY";
}

# Read one lock.  It has the columns of pg_locks that say what is locked, and its "requests".  Each of those has a pid,
# which is empty for a prepared transaction, its virtual "transaction", a mode, "is_granted", and "since" when it waits.
sub parse
{
	my ($tag, $requests) = @_;
	my %lock;

	@lock{@TAG} = split /,/, $tag, -1;
	for my $fields (split ' ', $requests)
	{
		my %request;

		@request{ pairkeys @REQUEST } = split /,/, $fields, -1;
		push @{ $lock{requests} }, \%request;
	}
	return \%lock;
}

sub conflicting_modes
{
	my ($mode) = @_;
	return @{ $CONFLICTS{$mode} };
}

# Return what a sample shows a process to hold: the number of its "xids", and the modes of its "tables" by their OIDs.
sub holdings
{
	my ($sample, $pid) = @_;
	my %holdings = (xids => 0, tables => {});

	for my $holding (split ' ', $sample->{holdings}{$pid} // '')
	{
		my ($table, $mode) = split /,/, $holding;

		if ($table) { $holdings{tables}{$table}{$mode} = 1 }
		else { $holdings{xids}++ }
	}
	return \%holdings;
}

# Is this a request for a table by DDL or the like, which holds up the queries or the changes of rows that come after it?
sub holds_up_queries
{
	my ($lock, $mode) = @_;
	return $lock->{locktype} eq 'relation' && any { $IS_WEAK{$_} } conflicting_modes($mode);
}

# Is this the lock that a transaction takes to commit, if it has sent a NOTIFY?
sub is_for_notify
{
	my ($lock) = @_;
	return $lock->{locktype} eq 'object' && $lock->{classid} == $PG_DATABASE && $lock->{objid} == 0;
}

# Return the object that a lock is on, as the OIDs of its database, its catalog and itself, or nothing.
sub object
{
	my ($lock) = @_;

	return ($lock->{database}, $PG_CLASS, $lock->{relation}) if $lock->{relation};
	return @$lock{qw(database classid objid)} if $lock->{locktype} eq 'object' && $lock->{objid};
	return;
}

# Return an advisory lock's key, as the application gave it.
sub advisory_key
{
	my ($lock) = @_;
	my $bytes = pack 'N2', @$lock{qw(classid objid)};

	return $lock->{objsubid} == 1 ? unpack 'q>', $bytes : sprintf '(%d,%d)', unpack 'l>2', $bytes;
}

sub _is_asked_for_against
{
	my ($lock, $mode) = @_;
	my %conflicts = map { ($_ => 1) } conflicting_modes($mode);

	return any { $conflicts{ $_->{mode} } } @{ $lock->{requests} };
}

# Would one of these locks keep a new connection to the database with this OID waiting?  To log in, a backend locks
# its database and reads catalogs, with no timeout, and it goes on waiting after its client has gone.
sub blocks_login
{
	my ($locks, $database) = @_;

	for my $lock (@$locks)
	{
		my ($in_database, $catalog, $oid) = object($lock) or next;

		return 1 if $catalog == $PG_DATABASE && $oid == $database && _is_asked_for_against($lock, 'RowExclusive');
		return 1
		  if $lock->{locktype} eq 'relation'
		  && $oid < $FIRST_USER_OID
		  && ($in_database == 0 || $in_database == $database)
		  && _is_asked_for_against($lock, 'AccessShare');
	}
	return 0;
}

1;
