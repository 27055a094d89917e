package Spinstress::Trace::Sample::Activity;

# One sample of a server: the query that reads what its processes are doing, and the meaning of the answer.

use strict;
use warnings;

use List::Util qw(none pairkeys pairvalues);

use Spinstress::Trace::Sample::LockTable;
use Spinstress::Trace::WaitEvents;

# A sample says this much about each session that it describes.  The functions use the catalog caches, and lock no table.
my @DETAILS = (
	event => q{wait_event_type || ':' || wait_event},
	state => 'state',
	type => 'backend_type',
	application => 'application_name',
	user => 'pg_get_userbyid(usesysid)',
	database => q{(pg_identify_object_as_address('pg_database'::regclass, datid, 0)).object_names[1]},
	query => 'CASE WHEN backend_type IS NOT NULL THEN query END');
my @DETAIL_NAMES = pairkeys @DETAILS;

# The texts may be in any database's encoding, so they come as bytes, with a byte of 1 between them.
my $DETAILS = sprintf 'substr(textsend(concat(%s)), 1, 1400)', join q{, E'\001', }, pairvalues @DETAILS;
my $QUERY_BYTES = 1024;

# Sessions with the same details share a row, in which each has these figures of its own.  The times are exact, since a
# printed statement uses them to tell whether the session has moved on.
my @FIGURES = (
	pid => 'pid',
	changed => 'extract(epoch FROM state_change)',
	began => 'extract(epoch FROM xact_start)',
	leader => 'leader_pid',
	xid => 'backend_xid',
	xmin => 'backend_xmin',
	database_oid => 'datid');
my $FIGURES = sprintf 'concat(%s)', join q{, ',', }, pairvalues @FIGURES;
my @FIGURE_NAMES = pairkeys @FIGURES;

# Write a condition that a process is in one of the events of the rows that some code accepts.
sub _is_in
{
	my ($accepts) = @_;
	my @names = map { lc } Spinstress::Trace::WaitEvents::names_where($accepts);
	my @types = map { /(.*):\z/ } @names;
	my @events = map { /:(.+)/ } @names;

	return sprintf q{(lower(wait_event_type) = ANY ('{%s}') OR lower(wait_event) = ANY ('{%s}'))}, join(',', @types),
	  join(',', @events);
}

# Whom to count.  An extension's background worker waits in its main loop with an event of the type Extension.
our $CLIENTS = q{backend_type = 'client backend'};
our $ACTIVE = sprintf <<'END', _is_in(sub { $_[0]{class} eq 'rest' });
CASE WHEN wait_event IS NULL THEN backend_type = 'client backend' OR state IS DISTINCT FROM 'idle'
     WHEN wait_event_type = 'Extension' THEN backend_type IN ('client backend', 'parallel worker')
     ELSE NOT %s END
END

# The function behind pg_stat_activity, unlike the view, locks no table.
my $ACTIVITY = <<'END';
SELECT pid, state_change, xact_start, leader_pid, backend_xid, backend_xmin, wait_event_type, wait_event, query, state,
       backend_type, application_name, usesysid, datid,
       CASE WHEN backend_type IS NULL THEN 'hidden' WHEN %s THEN 'counted'
            WHEN state = 'disabled' OR state_change > to_timestamp(%s) THEN 'lately' END AS kind
FROM pg_stat_get_activity(NULL) WHERE pid <> pg_backend_pid() OFFSET 0
END

# Reading the lock table takes all its partitions for a moment, and keeps those that it has while it waits for the
# next.  So it is left alone while anybody waits for one.
my $MAY_READ_LOCKS = sprintf 'NOT EXISTS (SELECT FROM activity WHERE %s)', _is_in(sub { $_[0]{guards_lock_table} });
my %READS_LOCKS = (
	always => $MAY_READ_LOCKS,
	if_waiting => sprintf(
		'EXISTS (SELECT FROM activity WHERE %s) AND %s',
		_is_in(sub { $_[0]{class} eq 'heavyweight' }),
		$MAY_READ_LOCKS));

# The first row tells how long the server took to get a snapshot.
my $FIRST_ROW = <<'END';
SELECT concat_ws('|', date_part('epoch', clock_timestamp() - now()), date_part('epoch', now()), pg_backend_pid(),
                 :SERVER_VERSION_NUM, encode(namesend(current_database()), 'hex'),
                 extract(epoch FROM pg_postmaster_start_time()))
END

my $SESSIONS = <<'END';
SELECT concat(string_agg(figures, ' '), '|', kind, '|', encode(details, 'hex'))
FROM (SELECT kind, CASE WHEN is_described THEN %s ELSE pid::text END AS figures, CASE WHEN is_described THEN %s END AS details
      FROM (SELECT *, kind = 'counted' OR %s AS is_described FROM %s) chosen) described
GROUP BY kind, details
END

# Any of these may be in another's way.
my $MAY_BLOCK = q{state IS DISTINCT FROM 'idle' OR pid IN (SELECT unnest(pids) FROM locks)};
my $OWN_XMIN = q{SELECT concat('|xmin|', pg_snapshot_xmin(pg_current_snapshot()))};

# The last row tells how long the whole sample took in the server, which needs ProcArrayLock again for each process.
my $LAST_ROW = q{SELECT concat('|took|', date_part('epoch', clock_timestamp() - now()))};

# The settings are local, for the sake of a pooler.  A backend that waits for a locked catalog does not notice
# that its client has gone, so without the timeout it could outlast the trace for good.
my $SETTINGS = q{SET LOCAL search_path = pg_catalog \; SET LOCAL client_encoding = 'SQL_ASCII' \; }
  . q{SET LOCAL lock_timeout = '3s' \; };

# Write the statements of a sample.  It describes the processes that meet the condition "whom", and counts those that
# have done something "since" a time of the server's.  With the option "lock_table", it also describes all that may be
# in another's way, and reads that table "always", or "if_waiting" for a heavyweight lock.
sub sql
{
	my (%ask) = @_;
	my $activity = sprintf $ACTIVITY, $ask{whom}, $ask{since} // 'NULL';

	if (!$ask{lock_table})
	{
		my $sessions = sprintf $SESSIONS, $FIGURES, $DETAILS, 'false', "($activity) activity";
		return $SETTINGS . join ' UNION ALL ', $FIRST_ROW, $sessions, $LAST_ROW;
	}

	my $locks = Spinstress::Trace::Sample::LockTable::query($READS_LOCKS{ $ask{lock_table} });
	my $sessions = sprintf $SESSIONS, $FIGURES, $DETAILS, $MAY_BLOCK, 'activity';

	return "$SETTINGS SET LOCAL jit = off \\; WITH activity AS MATERIALIZED ($activity), $locks\n" . join ' UNION ALL ',
	  $FIRST_ROW, $sessions, $OWN_XMIN, @Spinstress::Trace::Sample::LockTable::ROWS, $LAST_ROW;
}

sub _add_sessions
{
	my ($sample, $kind, $members, $hex) = @_;
	my @members = split ' ', $members;
	my (%details, @group);

	$sample->{counts}{$kind} += @members;
	push @{ $sample->{pids}{$kind} }, $hex eq '' ? @members : map { /^(\d+)/ } @members;
	return if $hex eq '';

	@details{@DETAIL_NAMES} = split /\x01/, pack('H*', $hex), scalar @DETAIL_NAMES;
	$details{query} = substr $details{query}, 0, $QUERY_BYTES;
	@details{qw(event reads_from_client)} = ('', 1) if $details{event} eq $Spinstress::Trace::WaitEvents::CLIENT_READ;
	for my $member (@members)
	{
		my %session = (%details, time => $sample->{time});

		@session{@FIGURE_NAMES} = split /,/, $member, -1;
		push @group, $sample->{sessions}{ $session{pid} } = \%session;
	}
	push @{ $sample->{groups} }, \@group if $kind eq 'counted';
	return;
}

# Read the output of those statements.  Returns:
#   pid, version and database of the backend that answered, and when its server was "started";
#   began, by the server's clock, held, the seconds that the sample was then held up, and time, when it was taken;
#   took, the seconds from when it began to when it ended;
#   counts, of the processes of each kind;
#   sessions, by pid.  Each has the details, the figures and the sample's time.  The event is named as "type:event",
#     and is empty if there is no wait.  The type is empty if our role may not see what the session does;
#   groups, which are lists of the counted sessions that have the same details.
# With the option "lock_table" there is also the "xmin" of a new snapshot.  If that table was read, there are its
# "locks" and "holdings", as Spinstress::Trace::Sample::LockTable reads them, and the number of all its "lock_rows".
sub parse
{
	my ($output) = @_;
	my ($first, @rows) = split /\n/, $output;
	my %sample = (counts => {}, pids => {}, sessions => {}, groups => []);

	@sample{qw(held began pid version database started)} = split /\|/, $first;
	@sample{qw(time database)} = ($sample{began} + $sample{held}, pack 'H*', $sample{database} // '');
	for my $row (@rows)
	{
		my ($members, $kind, $rest) = split /\|/, $row, 3;

		if ($kind eq 'lock') { push @{ $sample{locks} }, Spinstress::Trace::Sample::LockTable::parse($rest, $members) }
		elsif ($kind eq 'holdings') { $sample{holdings}{$members} = $rest }
		elsif ($members eq '') { $sample{$kind} = $rest }
		else { _add_sessions(\%sample, $kind, $members, $rest) }
	}
	$sample{locks} //= [] if $sample{lock_rows};
	return \%sample;
}

# Return a copy of a sample that counts none of some processes, nor anybody who waits for one of their locks.  Takes a
# hash that has their pids as keys.
sub without
{
	my ($sample, $pids) = @_;
	my %is_left_out = %$pids;
	my (@locks, @groups);

	for my $lock (@{ $sample->{locks} // [] })
	{
		my @requests = @{ $lock->{requests} };

		if (none { $pids->{ $_->{pid} } } @requests)
		{
			push @locks, $lock;
			next;
		}
		$is_left_out{ $_->{pid} } = 1 for grep { !$_->{is_granted} } @requests;
	}
	for my $group (@{ $sample->{groups} })
	{
		my @members = grep { !$is_left_out{ $_->{pid} } } @$group;

		push @groups, \@members if @members;
	}
	return { %$sample, groups => \@groups, $sample->{locks} ? (locks => \@locks) : () };
}

# Return the pids of a sample's processes of some kinds, or of all.
sub pids
{
	my ($sample, @kinds) = @_;
	return map { @{ $sample->{pids}{$_} // [] } } @kinds ? @kinds : keys %{ $sample->{pids} };
}

1;
