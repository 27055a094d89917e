package Spinstress::Trace::Analyze::TraceGraph;

# Builds the wait graph of a whole trace, whose ends are the candidates for blame.
#
# It begins with the ends of the samples' graphs, and adds the links that no one sample shows: from an LWLock to the holders
# that the probes have found, from lookups to what holds back the horizon, and from a holder that has since begun to wait
# to what it waits for.  An amount of waiting is an average number of waiters.
#
# A node that somebody has waited for has the evidence on that under one of these keys:
#   queued    an end of Spinstress::Trace::Analyze::Charges;
#   holder    a holder of Spinstress::Trace::Probe::Lwlocks;
#   horizon   a node of Spinstress::Trace::Analyze::Horizon.

use strict;
use warnings;

use List::Util qw(max sum0);

use Spinstress::Trace::Analyze::Horizon;
use Spinstress::Trace::Analyze::SampleGraph;
use Spinstress::Trace::Analyze::WaitGraph;
use Spinstress::Trace::Probe::HolderActivity;
use Spinstress::Trace::WaitEvents qw(event_row is_lock);

# The horizon matters once lookups take this share of the active sessions' time.
my $LOOKUPS_MATTER = 0.025;

# Return the name under which the holders of the LWLock behind an event are gathered.  The probes cannot tell one wait
# for a page from another.
sub _lwlock_of
{
	my ($event) = @_;
	my $row = event_row($event);

	return $row->{is_page} ? $Spinstress::Trace::WaitEvents::PAGE_LOCK : $row->{lwlock} // $event;
}

sub _add_samples
{
	my ($graph, $seen) = @_;
	my ($averages, $followed) = ($seen->{averages}, $seen->{charges}->followed);

	for my $end ($seen->{charges}->ends)
	{
		my %waiting = map { ($_ => $end->{parts}{$_} * $averages->{$_}) } keys %{ $end->{parts} };

		$graph->add_node($end->{key}, %{ $end->{node} }, queued => $end, waiting => \%waiting);
	}
	$graph->add_unseen($_)->{waiting}{$_} = $averages->{$_}
	  for grep { is_lock($_) && !$followed->{$_} } keys %$averages;
	return;
}

# If the last sample has found a holder in a lasting wait, link its node to the ends of that wait.  Takes its key in that sample.
sub _link_if_waiting
{
	my ($graph, $last, $node, $key) = @_;
	my $now = $last && $last->{graph}->node($key) or return;

	return if $last->{graph}->is_end($now);
	return if $now->{pid} && ($now->{seconds} // 0) < $Spinstress::Trace::Analyze::SampleGraph::LASTING;

	my %ends = $last->{graph}->ends_behind($now);

	$graph->add_link($node, $graph->node($_), weight => $ends{$_}) for grep { $graph->node($_) } keys %ends;
	return;
}

# A row's lockers are looked up under the lock of its page, so waits for that belong with those for MultiXacts.
sub _link_horizon
{
	my ($graph, $seen) = @_;
	my $averages = $seen->{averages};
	my @events = grep { event_row($_)->{lookups} } keys %$averages;

	return if sum0(@$averages{@events}) < $LOOKUPS_MATTER * max(sum0(values %$averages), 1);

	my $is_victim = sub { $seen->{sessions}->of($_[0])->{waits} >= $seen->{shares}->samples / 10 };
	my %databases = map { %{ $seen->{databases}{$_} // {} } } @events;
	my @holders = Spinstress::Trace::Analyze::Horizon::holders($seen->{counters}, \%databases, $is_victim);
	my ($greatest) = sort { $averages->{$b} <=> $averages->{$a} } @events;

	push @events, grep { event_row($_)->{is_page} } keys %$averages if event_row($greatest)->{lookups} eq 'multixacts';
	for my $holder (@holders)
	{
		my $node = $graph->add_node($holder->{key}, %$holder, horizon => { %$holder, event => $greatest });

		$graph->add_link($graph->add_unseen($_), $node) for @events;
		_link_if_waiting($graph, $seen->{last}, $node, "process $node->{pid}") if $node->{pid};
	}
	return;
}

# The probes report only the greatest holders of a lock, and the rest of its waiting has no known end.
sub _link_holders
{
	my ($graph, $lock, $probed, @holders) = @_;
	my $others = $probed - sum0 map { $_->{caused} } @holders;

	$graph->add_link($lock, $graph->add_node('others', kind => 'unseen'), weight => $others) if $others > 0;
	for my $holder (@holders)
	{
		my %node = (kind => 'process', %$holder{qw(pid session)}, holder => $holder);
		my $node = $graph->add_node("holder $holder->{pid} $holder->{name}", %node);

		$graph->add_link($lock, $node, weight => $holder->{caused});
		$graph->add_link($node, $graph->add_thing('disk'))
		  if ($holder->{why} // '') eq $Spinstress::Trace::Probe::HolderActivity::DISK;
	}
	return;
}

sub _link_lwlocks
{
	my ($graph, $seen) = @_;
	my ($averages, $lwlocks) = @$seen{qw(averages lwlocks)};
	my (%probed, %named, %holders);

	for my $lock (@{ $lwlocks->{locks} })
	{
		$probed{ _lwlock_of($lock->{name}) } += $lock->{caused};
		$named{ _lwlock_of($lock->{name}) } = $lock->{name};
	}
	push @{ $holders{ _lwlock_of($_->{name}) } }, $_ for @{ $lwlocks->{holders} };
	for my $name (keys %probed)
	{
		my @events = grep { _lwlock_of($_) eq $name } keys %$averages;
		my $sampled = sum0 @$averages{ grep { event_row($_)->{class} eq 'lwlock' } @events };
		my $lock = $graph->add_node("lwlock $name", kind => 'unseen', event => $named{$name});

		# The samples miss some waits, above all those for the lock that they need themselves.
		$lock->{waiting}{ $named{$name} } = $probed{$name} - $sampled if $probed{$name} > $sampled;
		$graph->add_link($_, $lock) for grep { $graph->is_end($_) } map { $graph->add_unseen($_) } @events;
		_link_holders($graph, $lock, $probed{$name}, @{ $holders{$name} // [] });
	}
	return;
}

# Takes what a trace has seen, as Spinstress::Trace::Analyze::RootBlockers::find() does, and returns the graph.
sub of
{
	my ($seen) = @_;
	my $graph = Spinstress::Trace::Analyze::WaitGraph->new;

	_add_samples($graph, $seen);
	_link_if_waiting($graph, $seen->{last}, $_, $_->{key})
	  for grep { $_->{queued} && $_->{queued}{now_waits} } $graph->waiters_first;
	_link_horizon($graph, $seen);
	_link_lwlocks($graph, $seen) if $seen->{lwlocks};
	return $graph;
}

1;
