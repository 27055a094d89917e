package Spinstress::Trace::Analyze::RootBlockers;

# Decides who or what is to blame.
#
# Only a root of the wait graph can be, which is an end that is known to wait for nothing else.  But somebody holds every
# lock that others wait for, so that is not enough: a root blocker also stands out from the sessions that it keeps waiting.
# In doubt, there is none.

use strict;
use warnings;

use List::Util qw(any first max min sum0);

use Spinstress::Trace::Analyze::NextBlockers;
use Spinstress::Trace::Analyze::ProcessKind;
use Spinstress::Trace::Analyze::SampleGraph;
use Spinstress::Trace::Analyze::Steps;
use Spinstress::Trace::Analyze::TraceGraph;
use Spinstress::Trace::Ranking qw(greatest);
use Spinstress::Trace::Sample::Query;
use Spinstress::Trace::Sample::WaitDurations;
use Spinstress::Trace::WaitEvents qw(event_row is_lock);

# In seconds: a hold that counts by itself, and one that is to blame whoever has it.
my ($LONG_HOLD, $FORGOTTEN) = (1, 5);

# Shorter holds count if they cause this share of all waiting for locks, and of the active sessions' time,
# and if this many samples have found them, or the probes have measured this many times the longest of them.
my ($OF_WAITING, $OF_TIME, $SAMPLES, $HOLDS) = (0.1, 0.025, 6, 3);

# A root blocker causes this many times as much waiting as it suffers.  Locks are not fair, so one of many
# sessions that run the same kind of query may well get ahead of the others, and has to exceed the second figure.
my ($RATIO, $RATIO_AMONG_EQUALS) = (4, 25);

my %IS_NO_ROOT = map { ($_ => 1) } qw(hidden unseen deadlock);

# Compare a holder's queries with that of the usual waiter: 0 if it does something else, 1 for the same kind, 2 for the same.
sub _likeness
{
	my ($seen, $holder) = @_;
	my $waiter = $seen->{shares}->usual_session($holder->{name}) // return 0;
	my $entry = $seen->{sessions}->of($holder->{pid});
	my @queries = (values %{ $entry->{queries} }, $holder->{query} // ());
	my $shape = Spinstress::Trace::Sample::Query::shape($waiter->{query});

	return 0 if any { (($entry->{latest} // $holder->{session})->{$_} // '') ne $waiter->{$_} } qw(application user);
	return 2 if any { $_ eq $waiter->{query} } @queries;
	return (any { Spinstress::Trace::Sample::Query::shape($_) eq $shape } @queries) ? 1 : 0;
}

sub _stands_out
{
	my ($seen, $holder) = @_;

	return 1 if $holder->{horizon} || $holder->{is_forgotten};
	return $holder->{is_long} if $holder->{kind} ne 'process';

	my $is_heavy = $holder->{caused} >= max($OF_WAITING * $seen->{waiting}, $OF_TIME * $seen->{active});

	return 0 if !$holder->{is_long} && !($holder->{is_repeated} && $is_heavy);

	my $likeness = _likeness($seen, $holder);

	return 0 if $likeness == 2 && !$holder->{is_long};
	return $holder->{caused} >= ($likeness ? $RATIO_AMONG_EQUALS : $RATIO) * $holder->{suffered};
}

# Each of the next two returns what is known of a node's holds, from one kind of evidence.
sub _queued_holds
{
	my ($seen, $node) = @_;
	my $end = $node->{queued};
	my $goes_on = $end->{goes_on} && $seen->{last};

	# The lock table tells since when the first waiter has waited, which may be long before the trace.
	my $since = max($end->{link}{since} // $end->{shown_time}, $node->{session} && $node->{session}{began} || 0);
	my $longest = max($end->{longest}, $end->{is_from_start} ? $end->{shown_time} - $since : 0);
	my $is_long = $end->{samples} >= 3 && $longest >= $LONG_HOLD
	  || $end->{is_throughout} && $end->{longest} >= $seen->{seconds} / 2;

	return (
		%$end{qw(link queue shown_time now_waits)},
		longest => $longest,
		goes_on => $goes_on,
		is_long => $is_long,
		is_repeated => $end->{samples} >= $SAMPLES,
		is_forgotten => $is_long && ($end->{is_throughout} || $goes_on && $end->{longest} >= $FORGOTTEN),
		$node->{pid} ? (suffered => ($seen->{sessions}->of($node->{pid})->{waits} + 1) / $seen->{shares}->samples) : ()
	);
}

# The holder of some LWLocks does the work of all who wait for it, and is to blame only if it never finishes.
sub _lwlock_holds
{
	my ($seen, $node) = @_;
	my $holder = $node->{holder};
	my $is_stuck = ($holder->{goes_on} // 0) >= $Spinstress::Trace::Sample::WaitDurations::STUCK_SECONDS;
	my $counts = $is_stuck || !event_row($holder->{name})->{works_for_waiters};
	my $is_idle = $holder->{goes_on} && $holder->{session}{state} && $holder->{session}{state} ne 'active';

	return (
		%$holder{qw(name caused suffered longest goes_on query)},
		session => !$is_idle && $seen->{sessions}->of($holder->{pid})->{latest} || $holder->{session},
		is_long => $counts && $holder->{longest} >= $LONG_HOLD,
		is_repeated => $counts && ($holder->{holds} // 0) >= $HOLDS,
		is_forgotten => $is_stuck);
}

# Return a node with the waiting that it is charged with, by event and as a sum, and with what is known of its holds.
sub _described
{
	my ($seen, $node, $charged) = @_;
	my ($greatest) = greatest($charged);

	return {
		%$node,
		charged => $charged,
		amount => sum0(values %$charged),
		caused => sum0(values %$charged),
		name => $node->{horizon} ? $node->{horizon}{event} : $greatest,
		$node->{queued} ? _queued_holds($seen, $node) : $node->{holder} ? _lwlock_holds($seen, $node) : ()
	};
}

# The disk is to blame if a sample shows that, or in place of an LWLock's holder that would be if it did not wait for it.
sub _is_to_blame
{
	my ($seen, $graph, $root) = @_;

	return 1 if _stands_out($seen, $root);
	return 0 if $root->{kind} ne 'disk';

	my @holders = map { _described($seen, $_->{waiter}, {}) } grep { $_->{waiter}{holder} } $graph->links_to($root);

	($root->{by_way_of}) = sort { $b->{caused} <=> $a->{caused} } grep { _stands_out($seen, $_) } @holders;
	return defined $root->{by_way_of};
}

# Return each root once, under its greatest charge.  A process may be to blame in several ways, and
# a lock that it holds then goes before the horizon.
sub _merged
{
	my (@roots) = @_;
	my (%first, @merged);

	for my $root (sort { !$b->{horizon} <=> !$a->{horizon} || $b->{amount} <=> $a->{amount} } @roots)
	{
		my $first = $first{ $root->{pid} // $root->{key} } //= $root;

		if ($first == $root) { push @merged, $root; next }
		$first->{amount} += $root->{amount};
		$first->{charged}{$_} += $root->{charged}{$_} for keys %{ $root->{charged} };
	}
	@merged = sort { $b->{amount} <=> $a->{amount} || $a->{key} cmp $b->{key} } @merged;
	return @merged;
}

sub _describe_process
{
	my ($seen, $root) = @_;
	my $is_stopped = $seen->{is_stopped} && $seen->{is_stopped}->($root->{pid});
	my ($sample, $graph) = @{ $seen->{last} // {} }{qw(sample graph)};
	my $node = $root->{queued} && $root->{goes_on} && $graph->node($root->{key});

	$root->{process_kind} = Spinstress::Trace::Analyze::ProcessKind::of($root->{session}, $is_stopped);
	$root->{next_blockers} = [ $node ? Spinstress::Trace::Analyze::NextBlockers::of($sample, $graph, $node) : () ];
	return;
}

# Return the greatest lasting queue for heavyweight locks, or of replay, whose end cannot be seen.
sub _unexplained
{
	my (@ends) = @_;
	my @queues = grep { $IS_NO_ROOT{ $_->{kind} } && $_->{is_long} && $_->{goes_on} } @ends;

	return first {
		any { Spinstress::Trace::Analyze::SampleGraph::needs_whole_sample($_) }
		  keys %{ $_->{charged} }
	} sort { $b->{amount} <=> $a->{amount} } @queues;
}

# Return, by event, the end that most of its waiting leads to, if that is no process.
sub _leads_to
{
	my ($waiting, @ends) = @_;
	my %leads_to;

	for my $end (grep { $_->{kind} ne 'process' } @ends)
	{
		$leads_to{$_} = $end for grep { $end->{charged}{$_} > $waiting->{$_} / 2 } keys %{ $end->{charged} };
	}
	return \%leads_to;
}

# Takes what a trace has seen: its "seconds", the "shares", the "sessions", the "charges", the "last" sample and graph unless those are
# out of date, the waiters' "databases" by event, the "counters", the report on "lwlocks" or undef, and code that tells
# whether a process "is_stopped".  Returns:
#   root_blockers, with the greatest first.  Each is a node of Spinstress::Trace::Analyze::TraceGraph.  It has the "name" of the
#     wait event that it mostly causes, its "share" of the waiting, the events that it "explains" most of, and its "steps".
#     A process has its "process_kind", and the pids of its waiters' possible "next_blockers";
#   unexplained, an end with a lasting queue behind it that is no root, or undef;
#   leads_to, which has an end for some events, and holders, the number of processes that held heavyweight locks.
sub find
{
	my (%seen) = @_;
	my ($totals, $samples) = ($seen{shares}->totals, $seen{shares}->samples);

	$seen{averages} = { map { ($_ => $totals->{$_} / $samples) } keys %$totals };

	my $graph = Spinstress::Trace::Analyze::TraceGraph::of(\%seen);
	my $charges = $graph->charges;
	my @ends = map { _described(\%seen, $graph->node($_), $charges->{$_}) } keys %$charges;
	my %waiting;

	for my $charged (values %$charges) { $waiting{$_} += $charged->{$_} for keys %$charged }
	$seen{waiting} = sum0 @waiting{ grep { is_lock($_) } keys %waiting };
	$seen{active} = max($seen{waiting} + sum0(@{ $seen{averages} }{ grep { !is_lock($_) } keys %$totals }), 1);

	my $leads_to = _leads_to(\%waiting, @ends);
	my @roots = _merged(grep { !$IS_NO_ROOT{ $_->{kind} } && _is_to_blame(\%seen, $graph, $_) } @ends);

	# A wait for a standby or of replay is for no lock, and counts only as far as somebody is to blame for it.
	my $all = $seen{waiting};

	for my $charged (map { $_->{charged} } @roots)
	{
		$all += sum0 @$charged{ grep { !is_lock($_) } keys %$charged };
	}
	for my $root (@roots)
	{
		$root->{share} = min($root->{amount} / $all, 1);
		$root->{explains} = { map { ($_ => $root->{charged}{$_} >= $waiting{$_} / 2) } keys %{ $root->{charged} } };
		_describe_process(\%seen, $root) if $root->{pid};
	}
	$_->{steps} = [ Spinstress::Trace::Analyze::Steps::for_root($_, $seen{last}, @roots) ] for @roots;
	return (
		root_blockers => \@roots,
		unexplained => scalar _unexplained(@ends),
		leads_to => $leads_to,
		holders => scalar grep { $_->{queued} && $_->{pid} } @ends);
}

1;
