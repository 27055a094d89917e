package Spinstress::Trace::Analyze::Charges;

# Adds up, over the samples, how much waiting leads to each end of their wait graphs, and for how long it does so.
#
# This has to be done sample by sample: among sessions that take turns, the holder in one is a waiter in the next.

use strict;
use warnings;

use List::Util qw(any max min reduce sum0);

use Spinstress::Trace::Ranking qw(greatest);

my $MAX_ENDS = 10_000;

# The queue behind an end is kept once it has lasted this many seconds, for this many ends of a sample.
my ($A_WHILE, $MAX_QUEUES) = (0.25, 10);

sub new
{
	my ($class) = @_;
	return bless { ends => {}, graphs => 0, followed => {} }, $class;
}

# A lock is held until its transaction ends, so that identifies a hold.  A thing has no such identity.
sub _hold_of
{
	my ($node) = @_;

	return $node->{key} if $node->{kind} eq 'prepared';
	return $node->{kind} eq 'process' && ($node->{session}{began} || $node->{session}{changed}) || '';
}

# Has an earlier sample found this process at work or idle, with the hold that it has now?
sub has_worked
{
	my ($self, $node) = @_;
	my $end = $self->{ends}{ $node->{key} };

	return $end && $end->{hold} eq _hold_of($node);
}

# Return, by key, for how many seconds somebody has been found waiting for each node without a break.
sub _lasted
{
	my ($graph) = @_;
	my %lasted;

	for my $node ($graph->waiters_first)
	{
		my $behind = $lasted{ $node->{key} } // 0;
		my $seconds = $node->{waiting} ? $node->{seconds} : min($behind, $node->{seconds} // $behind);

		$lasted{ $_->{blocker}{key} } = max($lasted{ $_->{blocker}{key} } // 0, $seconds) for $graph->links_from($node);
	}
	return \%lasted;
}

# Note since when an end has had its present hold.  An advisory lock may outlast a transaction, and a thing has none.
# Those have held for as long as every sample has found them, and one waiter has stayed blocked.
sub _follow_hold
{
	my ($self, $end, $node, $lasted, @links) = @_;
	my ($hold, $time) = (_hold_of($node), $self->{time});
	my $may_outlast = $hold eq '' || any { $_->{lock} && $_->{lock}{locktype} eq 'advisory' } @links;

	if ($hold eq '' || $hold ne $end->{hold})
	{
		my $holds_on = $may_outlast && $lasted && $end->{last_graph} == $self->{graphs} - 1;

		$end->{since} = $holds_on ? max($end->{since}, $time - $lasted) : $time;
	}
	$end->{hold} = $hold;
	$end->{seconds} = $time - $end->{since};
	return;
}

# Return the link of the waiter that has waited longest for a lock, or else any.
sub _first_link
{
	my (@links) = @_;
	return reduce { ($b->{since} // 'Inf') < ($a->{since} // 'Inf') ? $b : $a } @links;
}

# Takes a graph of Spinstress::Trace::Analyze::SampleGraph, and the time of its sample.
sub add
{
	my ($self, $graph, $time) = @_;
	my ($ends, $charges) = ($self->{ends}, $graph->charges);
	my $lasted = %$charges && _lasted($graph);
	my $queues = 0;

	@$self{qw(graph time)} = ($graph, $time);
	$self->{first_time} //= $time;
	$self->{graphs}++;
	delete @$ends{ grep { $ends->{$_}{samples} < 3 } keys %$ends } if keys %$ends > $MAX_ENDS;
	for my $key (greatest({ map { ($_ => sum0 values %{ $charges->{$_} }) } keys %$charges }))
	{
		my ($node, $amounts) = ($graph->node($key), $charges->{$key});
		my $end = $ends->{$key} //= { key => $key, hold => '', longest => 0, last_graph => -1 };
		my @links = $graph->links_to($node);

		$self->_follow_hold($end, $node, $lasted->{$key}, @links);
		for my $event (keys %$amounts)
		{
			$_->{$event} += $amounts->{$event} for $end->{amounts} //= {}, $self->{followed};
		}
		$end->{samples}++;
		$end->{last_graph} = $self->{graphs};

		# What is shown of an end is its latest hold, unless it has had a longer one of a second or more.
		next if $end->{seconds} < $end->{longest} && $end->{longest} >= 1;
		$end->{longest} = max(@$end{qw(longest seconds)});
		@$end{qw(node link shown_time)} = ($node, _first_link(@links), $time);
		$end->{is_from_start} = $end->{since} <= $self->{first_time} + $A_WHILE;
		$end->{queue} =
		  $end->{seconds} >= $A_WHILE && $queues++ < $MAX_QUEUES ? [ $graph->queue_behind($node) ] : \@links;
	}
	return;
}

# How many waits have been followed to their ends, by event.
sub followed
{
	my ($self) = @_;
	return $self->{followed};
}

# Return the ends.  Each has:
#   key, and parts, which has its part of the waiting in each event;
#   samples, the number that found it, and longest, the seconds of its longest hold;
#   node, the "link" of its first waiter, the "queue" of links behind it, and shown_time, all as of one hold;
#   is_from_start, if the first sample found that hold, goes_on, if the last did, and is_throughout, if both did;
#   now_waits, if it still has that hold, but the last sample found it waiting itself.
sub ends
{
	my ($self) = @_;
	my @ends;

	for my $end (values %{ $self->{ends} })
	{
		my $goes_on = $end->{shown_time} == $self->{time};
		my $now = $self->{graph}->node($end->{key});

		push @ends,
		  {
			%$end{qw(key samples longest node link queue shown_time is_from_start)},
			parts => { map { ($_ => $end->{amounts}{$_} / $self->{followed}{$_}) } keys %{ $end->{amounts} } },
			goes_on => $goes_on,
			now_waits => $now && !$self->{graph}->is_end($now) && _hold_of($now) eq _hold_of($end->{node}),
			is_throughout => $goes_on && $end->{is_from_start}
		  };
	}
	return @ends;
}

# Return the ends that the last sample found, and that have held on for a while, or are found again and again.
sub persistent
{
	my ($self) = @_;
	my @ends = grep { $_->{last_graph} == $self->{graphs} && $_->{samples} >= 2 } values %{ $self->{ends} };

	return grep { $_->{seconds} >= $A_WHILE || $_->{samples} >= max(3, $self->{graphs} / 10) } @ends;
}

1;
