package Spinstress::Trace::WaitEvents;

# Samples of what a server's processes are waiting for.  A look takes one sample of each.

use strict;
use warnings;

use List::Util qw(max reduce sum0);

use Spinstress::System qw(printable);
use Spinstress::Trace::Query;
use Spinstress::Trace::Share;

# Whom to sample.  spinstress_profile() takes the same processes to be at rest.
our $CLIENTS = q{backend_type = 'client backend'};
our $ACTIVE = <<'END';
CASE WHEN wait_event IS NULL THEN backend_type = 'client backend' OR state IS DISTINCT FROM 'idle'
     WHEN wait_event_type = 'Extension' THEN backend_type IN ('client backend', 'parallel worker')
     ELSE wait_event_type <> 'Activity' AND lower(wait_event) NOT IN (
         'basebackupthrottle', 'checkpointwritedelay', 'clientread', 'recoveryapplydelay', 'recoverypause',
         'recoveryretrieveretryinterval', 'vacuumdelay', 'walreceiverwaitstart', 'walsenderwaitforwal',
         'walsummarizererror') END
END

# The first row tells how long the server took to get a snapshot.  The function behind pg_stat_activity,
# unlike the view, locks no table.  A query may be in any database's encoding, so it comes as bytes.
# The settings are local, for the sake of a pooler.
my $QUERY = <<'END';
SET LOCAL search_path = pg_catalog \; SET LOCAL client_encoding = 'SQL_ASCII' \;
SELECT concat_ws('|', date_part('epoch', clock_timestamp() - now()), date_part('epoch', now()), pg_backend_pid(),
                 :SERVER_VERSION_NUM)
UNION ALL
SELECT format('%%s|%%s|%%s|%%s', string_agg(pid::text, ' '), kind, encode(query, 'hex'), event)
FROM (SELECT pid, kind, CASE kind WHEN 'wanted' THEN substr(textsend(query), 1, 1024) END AS query,
             CASE WHEN kind = 'wanted' AND wait_event <> 'ClientRead' THEN wait_event_type || ':' || wait_event END AS event
      FROM (SELECT *, CASE WHEN backend_type IS NULL THEN 'hidden' WHEN %s THEN 'wanted'
                           WHEN state = 'disabled' OR state_change > to_timestamp(%s) THEN 'lately' END AS kind
            FROM pg_stat_get_activity(NULL) WHERE pid <> pg_backend_pid() OFFSET 0) a) b
GROUP BY kind, query, event
END

# The events of other types that are waits for a lock.  A group update follows a failed try for its lock.
my $OTHER_LOCKS = qr/^(?:SpinDelay|ProcArrayGroupUpdate|XactGroupUpdate|VacuumTruncate)\z/i;

# Masking a query takes time.  Where a look finds more different ones than this, some are drawn to stand for the rest.
my ($QUERIES_PER_LOOK, $MAX_QUERIES_PER_EVENT) = (20, 1000);

# Unless the option "literals" is true, queries are masked.
sub new
{
	my ($class, $whom, %option) = @_;
	return bless { %option, whom => $whom, looks => [], queries => {}, latest => {} }, $class;
}

# The statements of the next look.
sub sql
{
	my ($self) = @_;
	return sprintf $QUERY, $self->{whom}, $self->{last_look} // 'NULL';
}

sub _count_query
{
	my ($self, $event, $query, $count) = @_;
	my $queries = $self->{queries}{$event} //= {};
	my $shape = Spinstress::Trace::Query::shape($query);

	return if $query eq '' || !$queries->{$shape} && keys %$queries >= $MAX_QUERIES_PER_EVENT;
	($queries->{$shape} //= { text => $query })->{count} += $count;
	return;
}

# Count a look, given the output of its statements.  Returns the pid of the backend that
# answered, the server's version, and for how many seconds the look was held up inside the server.
sub add
{
	my ($self, $output) = @_;
	my ($first, @rows) = split /\n/, $output;
	my $weight = max(@rows / $QUERIES_PER_LOOK, 1);
	my (%look, %counts, %latest, %processes);

	(@look{qw(held pid version)}, $self->{last_look}) = (split /\|/, $first)[ 0, 2, 3, 1 ];
	for my $row (@rows)
	{
		my ($pids, $kind, $hex, $event) = split /\|/, $row, 4;
		my @pids = split ' ', $pids;
		my $query = pack 'H*', $hex;

		$processes{$kind} += @pids;
		next if $kind ne 'wanted';

		$counts{$event} += @pids;
		$self->_count_query($event, $query, max(scalar @pids, $weight))
		  if rand($weight) < @pids || !$self->{queries}{$event};
		$latest{$_} = { event => $event, query => $query } for @pids;
	}
	push @{ $self->{looks} }, \%counts;
	$self->{latest} = \%latest;
	$self->{processes} = sum0 values %processes;
	$self->{hidden} ||= $processes{hidden};

	# A stall since the last look can have involved only those who have done something since then.
	$self->{most_awake} = max($self->{most_awake} // 0, sum0 map { $_ // 0 } @processes{qw(wanted lately)});
	return \%look;
}

# Were there processes that our role may not see?
sub hidden
{
	my ($self) = @_;
	return $self->{hidden};
}

# The pids that were in this event at the last look.
sub now_in
{
	my ($self, $event) = @_;
	return grep { $self->{latest}{$_}{event} eq $event } keys %{ $self->{latest} };
}

sub _as_text
{
	my ($self, $query) = @_;
	return unless defined $query;
	return Spinstress::Trace::Query::line($self->{literals} ? $query : Spinstress::Trace::Query::masked($query));
}

# What this process was running at the last look, or undef.
sub query_of
{
	my ($self, $pid) = @_;
	return scalar $self->_as_text(($self->{latest}{$pid} // {})->{query});
}

# The share of some events together, as if each look had found at least so many sessions.
# An event is named as "type:event", and the empty name is for no wait.
sub _share
{
	my ($self, $fewest, @names) = @_;
	my (@hits, @samples);

	for my $counts (@{ $self->{looks} })
	{
		push @hits, sum0 map { $counts->{$_} // 0 } @names;
		push @samples, max($fewest, sum0 values %$counts);
	}
	return Spinstress::Trace::Share::estimate(\@hits, \@samples, $self->{most_awake});
}

# The share of the samples that have no wait event, and their usual query.
sub running
{
	my ($self) = @_;
	return { %{ $self->_share(0, '') }, query => $self->_usual_query('') };
}

# The share of all waits for locks.  On a server that is nearly idle, it is of a whole session's time.
sub locks
{
	my ($self) = @_;
	return $self->_share(1, grep { length && is_lock({ _named($_) }) } keys %{ $self->{queries} });
}

sub _named
{
	my ($name) = @_;
	my ($type, $event) = split /:/, printable($name), 2;

	return (type => $type, event => $event);
}

# The query that was seen most often in an event, or undef.
sub _usual_query
{
	my ($self, $name) = @_;
	my $queries = $self->{queries}{$name} // {};
	my $usual = reduce { $b->{count} > $a->{count} ? $b : $a } @$queries{ sort keys %$queries };

	return scalar $self->_as_text($usual && $usual->{text});
}

# How many processes there were at the last look, at rest or not.
sub processes
{
	my ($self) = @_;
	return $self->{processes} // 0;
}

sub looks
{
	my ($self) = @_;
	return scalar @{ $self->{looks} };
}

sub samples
{
	my ($self) = @_;
	return sum0 map { values %$_ } @{ $self->{looks} };
}

# Each has type, event, query, and a share with its interval.  The greatest comes first.
sub events
{
	my ($self) = @_;
	my @events = map { +{ _named($_), %{ $self->_share(0, $_) }, query => $self->_usual_query($_) } }
	  grep { length } keys %{ $self->{queries} };

	@events = sort { $b->{share} <=> $a->{share} || $a->{type} cmp $b->{type} || $a->{event} cmp $b->{event} } @events;
	return @events;
}

# Is this a wait for a lock, of whatever kind?
sub is_lock
{
	my ($wait) = @_;
	return $wait->{type} =~ /^(?:LWLock|Lock|Buffer|BufferPin)\z/ || $wait->{event} =~ $OTHER_LOCKS;
}

1;
