package Spinstress::Trace::Analyze::Shares;

# Samples of what a server's processes are waiting for.  A look takes one sample of each.

use strict;
use warnings;

use List::Util qw(max reduce sum0);

use Spinstress::System qw(printable);
use Spinstress::Trace::Sample::Activity;
use Spinstress::Trace::Sample::Query;
use Spinstress::Trace::Interval;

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

# The events of other types that are waits for a lock.  A group update follows a failed try for its lock.
my $OTHER_LOCKS = qr/^(?:SpinDelay|ProcArrayGroupUpdate|XactGroupUpdate|VacuumTruncate)\z/i;

# The names of the waits for an LWLock, and of those among them for the contents of a page.
# From version 19 on, a page has a lock of another kind, which works like one.
our $PAGE = qr/^(?:LWLock:BufferContent\z|Buffer:Buffer(?!Cleanup))/;
our $LWLOCK = qr/^LWLock:|$PAGE/;

# Masking a query takes time.  Where a look finds more different ones than this, some are drawn to stand for the rest.
my ($QUERIES_PER_LOOK, $MAX_QUERIES_PER_EVENT) = (20, 1000);

# Unless the option "literals" is true, queries are masked.
sub new
{
	my ($class, $whom, %option) = @_;
	return bless { %option, whom => $whom, looks => [], queries => {}, follow => {} }, $class;
}

# Have the next looks follow chains of waiters, by the options of Spinstress::Trace::Sample::Activity::sql().
sub follow
{
	my ($self, %option) = @_;
	$self->{follow} = \%option;
	return;
}

# The statements of the next look.
sub sql
{
	my ($self) = @_;
	return Spinstress::Trace::Sample::Activity::sql(%$self{qw(whom since)}, %{ $self->{follow} });
}

sub _count_query
{
	my ($self, $session, $count) = @_;
	my $queries = $self->{queries}{ $session->{event} } //= {};
	my $shape = Spinstress::Trace::Sample::Query::shape($session->{query});

	return if $session->{query} eq '' || !$queries->{$shape} && keys %$queries >= $MAX_QUERIES_PER_EVENT;
	($queries->{$shape} //= { session => $session })->{count} += $count;
	return;
}

# Count a look, given the output of its statements.  Returns it as Spinstress::Trace::Sample::Activity has read it.
sub add
{
	my ($self, $output) = @_;
	my $look = Spinstress::Trace::Sample::Activity::parse($output);
	my $weight = max(@{ $look->{groups} } / $QUERIES_PER_LOOK, 1);
	my $processes = $look->{counts};
	my %counts;

	for my $group (@{ $look->{groups} })
	{
		my $event = $group->[0]{event};

		$counts{$event} += @$group;
		$self->_count_query($group->[0], max(scalar @$group, $weight))
		  if rand($weight) < @$group || !$self->{queries}{$event};
	}
	push @{ $self->{looks} }, \%counts;
	$self->{totals}{$_} += $counts{$_} for keys %counts;
	$self->{since} = $look->{began};
	$self->{processes} = sum0 values %$processes;
	$self->{hidden} ||= $processes->{hidden};

	# A stall since the last look can have involved only those who have done something since then.
	$self->{most_awake} = max($self->{most_awake} // 0, sum0 map { $_ // 0 } @$processes{qw(wanted lately)});
	return $look;
}

# Were there processes that our role may not see?
sub hidden
{
	my ($self) = @_;
	return $self->{hidden};
}

# A query as it is to be shown, or undef.
sub as_text
{
	my ($self, $query) = @_;
	return scalar Spinstress::Trace::Sample::Query::line(
		  $self->{literals}
		? $query // ''
		: Spinstress::Trace::Sample::Query::masked($query // ''));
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
	return Spinstress::Trace::Interval::estimate(\@hits, \@samples, $self->{most_awake});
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
	return $self->_share(1, grep { names_lock($_) } keys %{ $self->{queries} });
}

# Split the name of an event into its type and the event proper.
sub named
{
	my ($name) = @_;
	my ($type, $event) = split /:/, printable($name), 2;

	return (type => $type, event => $event);
}

# A session with the query that was seen most often in an event, or undef.
sub usual_session
{
	my ($self, $name) = @_;
	my $queries = $self->{queries}{$name} // {};
	my $usual = reduce { $b->{count} > $a->{count} ? $b : $a } @$queries{ sort keys %$queries };

	return $usual && $usual->{session};
}

sub _usual_query
{
	my ($self, $name) = @_;
	return $self->as_text(($self->usual_session($name) // {})->{query});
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

# The number of samples so far, by the name of their event.
sub totals
{
	my ($self) = @_;
	return $self->{totals} // {};
}

sub samples
{
	my ($self) = @_;
	return sum0 values %{ $self->totals };
}

# Each has type, event, query, and a share with its interval.  The greatest comes first.
sub events
{
	my ($self) = @_;
	my @events = map { +{ named($_), %{ $self->_share(0, $_) }, query => $self->_usual_query($_) } }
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

# The same for the name of an event.  This is asked of every sample.
my %names_lock = ('' => 0);

sub names_lock
{
	my ($name) = @_;
	return $names_lock{$name} //= is_lock({ named($name) }) ? 1 : 0;
}

1;
