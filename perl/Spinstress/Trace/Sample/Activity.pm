package Spinstress::Trace::Sample::Activity;

# One look at a server: the query that reads what its processes are doing, and the meaning of the answer.

use strict;
use warnings;

use List::Util qw(pairkeys pairvalues);

# A look says this much about each session that it describes.  The functions use the catalog caches, and lock no table.
my @DETAILS = (
	event => q{CASE WHEN wait_event <> 'ClientRead' THEN wait_event_type || ':' || wait_event END},
	state => 'state',
	type => 'backend_type',
	application => 'application_name',
	user => 'pg_get_userbyid(usesysid)',
	database => q{(pg_identify_object_as_address('pg_database'::regclass, datid, 0)).object_names[1]},
	query => 'CASE WHEN backend_type IS NOT NULL THEN query END');

# The texts may be in any database's encoding, so they come as bytes, with a byte of 1 between them.
my $DETAILS = sprintf 'substr(textsend(concat(%s)), 1, 1400)', join q{, E'\001', }, pairvalues @DETAILS;
my $QUERY_BYTES = 1024;

# Follow some of the waiters for heavyweight locks, from one blocker to the next, up to those that do not wait.
# pg_blocking_pids() takes all partitions of the lock table for a moment, and keeps those that it has while it
# waits for the next.  So it is left alone while anybody waits for one.
my $CHAINS = <<'END';
waiting AS (SELECT pid FROM activity WHERE wait_event_type = 'Lock'),
chains(path, blockers) AS (
    SELECT ARRAY[pid], pg_blocking_pids(pid)
    FROM (SELECT pid FROM waiting ORDER BY pid <> ALL ('{%s}'), random() LIMIT %d) drawn
    WHERE NOT EXISTS (SELECT FROM activity WHERE wait_event IN ('LockManager', 'LockFastPath'))
    UNION ALL
    SELECT path || blockers[1], pg_blocking_pids(blockers[1]) FROM chains
    WHERE blockers <@ ARRAY(TABLE waiting) AND blockers[1] <> ALL (path) AND cardinality(path) < 10)
END

my $ACTIVITY = <<'END';
SELECT pid, state_change, xact_start, wait_event_type, wait_event, query, state, backend_type, application_name, usesysid, datid,
       CASE WHEN backend_type IS NULL THEN 'hidden' WHEN %s THEN 'wanted'
            WHEN state = 'disabled' OR state_change > to_timestamp(%s) THEN 'lately' END AS kind
FROM pg_stat_get_activity(NULL) WHERE pid <> pg_backend_pid() OFFSET 0
END

# The first row tells how long the server took to get a snapshot.  The function behind pg_stat_activity,
# unlike the view, locks no table.
my $ROWS = <<'END';
SELECT concat_ws('|', date_part('epoch', clock_timestamp() - now()), date_part('epoch', now()), pg_backend_pid(),
                 :SERVER_VERSION_NUM, encode(namesend(current_database()), 'hex'),
                 date_part('epoch', pg_postmaster_start_time()))
UNION ALL
SELECT concat(string_agg(concat(pid, ',', date_part('epoch', state_change), ',', date_part('epoch', xact_start)), ' '),
              '|', kind, '|', encode(details, 'hex'))
FROM (SELECT pid, state_change, xact_start, kind, CASE WHEN kind = 'wanted' OR %s THEN %s END AS details FROM %s) described
GROUP BY kind, details
END

# The last row tells how long the whole look took in the server, which needs ProcArrayLock again for each process.
my $TOOK = q{UNION ALL SELECT concat('|took|', date_part('epoch', clock_timestamp() - now()))};

# The settings are local, for the sake of a pooler.
my $SETTINGS = q{SET LOCAL search_path = pg_catalog \; SET LOCAL client_encoding = 'SQL_ASCII' \; };

# Write the statements of a look.  It describes the processes that meet the condition "whom", and counts those that
# have done something "since" a time of the server's.  It follows so many "chains", and first those of the pids to "follow".
sub sql
{
	my (%ask) = @_;
	my $activity = sprintf $ACTIVITY, $ask{whom}, $ask{since} // 'NULL';

	return $SETTINGS . sprintf($ROWS, 'false', $DETAILS, "($activity) activity") . $TOOK unless $ask{chains};
	return join "\n", $SETTINGS, "SET LOCAL jit = off \\; WITH RECURSIVE activity AS MATERIALIZED ($activity),",
	  sprintf($CHAINS, join(',', @{ $ask{follow} }), $ask{chains}),
	  sprintf($ROWS, 'pid IN (SELECT unnest(blockers) FROM chains)', $DETAILS, 'activity'),
	  q{UNION ALL SELECT concat(array_to_string(path, ' '), '|chain|', array_to_string(blockers, ' ')) FROM chains},
	  $TOOK;
}

# Read the output of those statements.  Returns:
#   pid, version and database of the backend that answered, and when its server was "started";
#   began, by the server's clock, held, the seconds that the look was then held up, and time, when it looked;
#   took, the seconds from when it began to when it ended;
#   counts, of the processes of each kind;
#   sessions, by pid.  Each has the details, the look's time, and when its state "changed" and its
#     transaction "began".  The event is named as "type:event", and is empty if there is no wait;
#   groups, which are lists of the wanted sessions that have the same details;
#   chains, each with a path of waiters, and the blockers of the last of them.  A prepared transaction has the pid 0.
sub parse
{
	my ($output) = @_;
	my ($first, @rows) = split /\n/, $output;
	my %look = (counts => {}, sessions => {}, groups => [], chains => []);

	@look{qw(held began pid version database started)} = split /\|/, $first;
	@look{qw(time database)} = ($look{began} + $look{held}, pack 'H*', $look{database} // '');
	for my $row (@rows)
	{
		my ($members, $kind, $rest) = split /\|/, $row, 3;
		my @members = split ' ', $members;

		if ($kind eq 'took')
		{
			$look{took} = $rest;
			next;
		}
		if ($kind eq 'chain')
		{
			push @{ $look{chains} }, { path => \@members, blockers => [ split ' ', $rest ] };
			next;
		}
		$look{counts}{$kind} += @members;
		next if $rest eq '';

		my (%details, @group);
		@details{ pairkeys @DETAILS } = split /\x01/, pack('H*', $rest), @DETAILS / 2;
		$details{query} = substr $details{query}, 0, $QUERY_BYTES;
		for my $member (@members)
		{
			my %session = (%details, time => $look{time});

			@session{qw(pid changed began)} = split /,/, $member, -1;
			push @group, $look{sessions}{ $session{pid} } = \%session;
		}
		push @{ $look{groups} }, \@group if $kind eq 'wanted';
	}
	return \%look;
}

1;
