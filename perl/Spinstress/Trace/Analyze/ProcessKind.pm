package Spinstress::Trace::Analyze::ProcessKind;

# What kind of work a process is at, which decides what cancelling or ending it would do.

use strict;
use warnings;

use Spinstress::Trace::Sample::Query;
use Spinstress::Trace::WaitEvents qw(event_row);

# A statement that has not run for this many seconds will be over before anybody can cancel it.
my $LONG_STATEMENT = 1;

# These match a query that has been masked, so that no string or comment can pass for a command.
my $START = qr{(?:^|;)(?:\s|/\* \? \*/)*};
my $COMMIT = qr/$START(?:commit|end|prepare\s+transaction|rollback\s+prepared)\b[^;]*;?\s*\z/i;
my $EXPORT = qr/${START}copy\b.*\bto\s+stdout\b/is;
my $CONCURRENT_INDEX = qr/$START(?:create\s+(?:unique\s+)?index|drop\s+index|reindex)\b.*\bconcurrently\b/is;
my $CONCURRENT_DETACH = qr/${START}alter\s+table\b.*\bdetach\s+partition\b.*\bconcurrently\b/is;

# The server does not translate this part of an autovacuum's activity.
my $WRAPAROUND = qr/\(to prevent wraparound\)\z/;

# Takes a session, and whether its process has been stopped, if that is known.  Returns one of these:
#   stopped              It acts on no request until it gets SIGCONT.
#   wraparound_vacuum    An autovacuum that no waiter can cancel, and that is soon back if it is ended.
#   autovacuum           Any other.
#   server_process       Any other process that serves no client.
#   backup               pg_dump, or an export like its own that has changed nothing.
#   concurrent_index     It leaves an invalid index if it fails.
#   concurrent_detach    It leaves a partition half detached if it fails.
#   committing           Its client would not learn whether it had committed.
#   idle                 It has no transaction.
#   idle_in_transaction
#   waiting_for_client   It is sending or receiving data, and ignores a cancel meanwhile.
#   in_transaction       It runs one short statement after another.
#   running              It runs one long statement.
#   unknown              The server does not track what it does.
sub of
{
	my ($session, $is_stopped) = @_;
	my ($type, $state, $application) = map { $_ // '' } @$session{qw(type state application)};
	my $query = $state eq 'active' ? Spinstress::Trace::Sample::Query::masked($session->{query} // '') : '';

	return 'stopped' if $is_stopped;
	return ($session->{query} // '') =~ $WRAPAROUND ? 'wraparound_vacuum' : 'autovacuum'
	  if $type eq 'autovacuum worker';
	return 'server_process' if $type ne 'client backend';
	return 'backup' if $application eq 'pg_dump' || $query =~ $EXPORT && !$session->{xid};
	return 'concurrent_index' if $query =~ $CONCURRENT_INDEX;
	return 'concurrent_detach' if $query =~ $CONCURRENT_DETACH;
	return 'idle' if $state eq 'idle';
	return 'idle_in_transaction' if $state =~ /^idle in transaction/;
	return 'unknown' if $state ne 'active' || !$session->{changed};

	# Several statements may come in one message, which then stays the session's query until all are done.
	return 'committing' if $query =~ $COMMIT && $query !~ /;\s*\S/;
	return 'waiting_for_client' if $session->{reads_from_client} || event_row($session->{event} // '')->{is_for_client};
	return $session->{time} - $session->{changed} >= $LONG_STATEMENT ? 'running' : 'in_transaction';
}

1;
