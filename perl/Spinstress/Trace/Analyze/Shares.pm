package Spinstress::Trace::Analyze::Shares;

# The share of each wait event in the sessions' time, and its usual query.  A sample makes one observation of each session.

use strict;
use warnings;

use List::Util qw(max reduce sum0);

use Spinstress::System qw(printable);
use Spinstress::Trace::Interval;
use Spinstress::Trace::Sample::Query;
use Spinstress::Trace::WaitEvents qw(is_lock);

# Masking a query takes time.  Where a sample has more different ones than this, some are drawn to stand for the rest.
my ($QUERIES_PER_SAMPLE, $MAX_QUERIES_PER_EVENT) = (20, 1000);

sub new
{
	my ($class) = @_;
	return bless { samples => [], queries => {}, totals => {}, most_awake => 0 }, $class;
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

# Count a sample of Spinstress::Trace::Sample::Activity.
sub add
{
	my ($self, $sample) = @_;
	my $weight = max(@{ $sample->{groups} } / $QUERIES_PER_SAMPLE, 1);
	my $processes = $sample->{counts};
	my %counts;

	for my $group (@{ $sample->{groups} })
	{
		my $event = $group->[0]{event};

		$counts{$event} += @$group;
		$self->_count_query($group->[0], max(scalar @$group, $weight))
		  if rand($weight) < @$group || !$self->{queries}{$event};
	}
	push @{ $self->{samples} }, \%counts;
	$self->{totals}{$_} += $counts{$_} for keys %counts;
	$self->{hidden} ||= $processes->{hidden};

	# A stall since the last sample can have involved only those who have done something since then.
	$self->{most_awake} = max($self->{most_awake}, sum0 map { $_ // 0 } @$processes{qw(counted lately)});
	return;
}

# Were there processes that our role may not see?
sub hidden
{
	my ($self) = @_;
	return $self->{hidden};
}

# The share of some events together, as if each sample had found at least this many sessions.
# An event is named as "type:event", and the empty name is for no wait.
sub _share
{
	my ($self, $fewest, @names) = @_;
	my (@hits, @sessions);

	for my $counts (@{ $self->{samples} })
	{
		push @hits, sum0 map { $counts->{$_} // 0 } @names;
		push @sessions, max($fewest, sum0 values %$counts);
	}
	return Spinstress::Trace::Interval::estimate(\@hits, \@sessions, $self->{most_awake});
}

# The share of the observations that have no wait event, and their usual query.
sub running
{
	my ($self) = @_;
	return { %{ $self->_share(0, '') }, query => $self->_usual_query('') };
}

# The share of all waits for locks.  On a server that is nearly idle, it is of a whole session's time.
sub locks
{
	my ($self) = @_;
	return $self->_share(1, grep { is_lock($_) } keys %{ $self->{totals} });
}

# Return an event's name, and its type and the event proper, as pairs.
sub named
{
	my ($name) = @_;
	my ($type, $event) = split /:/, printable($name), 2;

	return (name => $name, type => $type, event => $event);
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
	return ($self->usual_session($name) // {})->{query};
}

sub samples
{
	my ($self) = @_;
	return scalar @{ $self->{samples} };
}

# The number of observations so far, by the name of their event.
sub totals
{
	my ($self) = @_;
	return $self->{totals};
}

sub observations
{
	my ($self) = @_;
	return sum0 values %{ $self->{totals} };
}

# Each has name, type, event, its query, which is not masked, and a share with its interval.  The greatest comes first.
sub events
{
	my ($self) = @_;
	my @events = map { +{ named($_), %{ $self->_share(0, $_) }, query => $self->_usual_query($_) } }
	  grep { length } keys %{ $self->{totals} };

	@events = sort { $b->{share} <=> $a->{share} || $a->{name} cmp $b->{name} } @events;
	return @events;
}

# Return the waits, running, locks, hidden, and the average of active_sessions, as pairs.  Nothing if there is no sample.
sub summary
{
	my ($self) = @_;

	return unless $self->samples;
	return (
		waits => [ $self->events ],
		active_sessions => $self->observations / $self->samples,
		map { ($_ => $self->$_) } qw(running locks hidden));
}

1;
