package Spinstress::Trace::Output::RootBlocker;

# Says what a root blocker is, and what it has done.

use strict;
use warnings;

use List::Util qw(any first max);

use Spinstress::Trace::Analyze::Shares;
use Spinstress::Trace::Output::Nodes qw(is_replay);
use Spinstress::Trace::Output::Phrases qw(shown_name shown_query processes);
use Spinstress::Trace::Output::RootRemedy;
use Spinstress::Trace::Output::Steps;
use Spinstress::Trace::WaitEvents qw(event_row);
use Spinstress::Words qw(counted duration percent);

# Say what a session is doing, and for how long it has.
sub _doing
{
	my ($root, $trace) = @_;
	my $session = $root->{session};
	my ($state, $changed, $began, $event) = (@$session{qw(state changed began)}, shown_name($session->{event}));
	my $age = sub { duration(max($session->{time} - $_[0], 0)) };

	return if !$state || $state eq 'disabled' || $root->{holder} && $root->{is_forgotten} && $state eq 'active';

	my $doing = $state eq 'active' ? 'running its query' : $state;

	$doing .= ' for ' . $age->($changed) if $changed;
	$doing .= ', in a transaction that began ' . $age->($began) . ' ago'
	  if $changed && $began && $changed - $began >= 1;
	$doing .= ", and was seen in $event" if $event;
	return (_is_over($root) || _is_past_stall($trace) ? 'It had been' : 'It has been') . " $doing.";
}

sub _is_over
{
	my ($root) = @_;
	return $root->{queued} && $root->{is_long} && !$root->{goes_on};
}

sub _is_past_stall
{
	my ($trace) = @_;
	return $trace->{stall} && !$trace->{stall}{goes_on};
}

sub _how_it_ended
{
	my ($root, $trace) = @_;
	my $end = $trace->{stall} ? 'the time of this report' : 'the end of the trace';

	return 'Whether it still does could not be seen.' if $trace->{is_unanswered} && $root->{queued}{goes_on};
	return $root->{now_waits} ? "At $end it was waiting itself." : "That was over by $end.";
}

# Say how many sessions wait behind a root, and for how long, as the end of a sentence.
sub _waiters
{
	my ($root) = @_;
	my $count = grep { $_->{waiter}{pid} && !is_replay($_->{waiter}) } @{ $root->{queue} };
	my $has_replay = any { is_replay($_->{waiter}) } @{ $root->{queue} };
	my $waiters = join ' and ', $has_replay ? 'the replay of WAL' : (), $count ? counted($count, 'session') : ();
	my $first = $count + $has_replay > 1 ? 'the first ' : '';

	# Waiters that give up and try again have each waited for less than the hold has lasted.
	my $seconds = $root->{link}{since} ? max($root->{shown_time} - $root->{link}{since}, 0) : $root->{longest};

	return "$waiters waiting, ${first}for " . duration($seconds) . ' or more';
}

# Say what a process or a prepared transaction holds, and who waits for that.
sub _holding
{
	my ($root, $trace) = @_;
	my $link = $root->{link};
	my $object = Spinstress::Trace::Output::Nodes::object($link, $trace)
	  // 'a snapshot whose rows replay has to remove';
	my @next = @{ $root->{next_blockers} // [] };

	$object .= " ($link->{held}Lock)" if $link->{held} && $link->{lock}{locktype} eq 'relation';
	return sprintf 'It %s %s again and again, with %.1f sessions waiting on average.',
	  _is_past_stall($trace) ? 'held' : 'holds', $object, $root->{caused}
	  unless $root->{is_long};
	return "It held $object with " . _waiters($root) . '.', _how_it_ended($root, $trace) if _is_over($root);
	return "It holds $object, and has " . _waiters($root) . '.',
	  @next ? 'Once it is gone, the waiters may have to wait for ' . processes(@next) . ' next.' : ();
}

sub _holding_lwlock
{
	my ($root, $subject) = @_;
	my $holder = $root->{holder};
	my $lock = shown_name($holder->{name}) . ($holder->{place} ? " in $holder->{place}{function}" : '');
	my $why = $holder->{why} ? ", mostly $holder->{why}" : '';

	return "$subject has held $lock for " . duration($holder->{goes_on}) . " or more$why."
	  if $holder->{goes_on} && $root->{is_long};
	return "$subject held $lock for up to " . duration($holder->{longest}) . " at a time$why." if $root->{is_long};
	return "$subject holds $lock with others waiting for " . percent($holder->{held}) . " of the time$why.";
}

sub _holding_horizon
{
	my ($root) = @_;
	my $horizon = $root->{horizon};
	my $lookups = event_row($horizon->{event})->{lookups} eq 'subtransactions' ? 'subtransactions' : 'row locks';

	return
	  "It blocks nobody, but $horizon->{age} transaction IDs have been assigned since its own, and while it is open, readers have to look up the $lookups among all of those."
	  if $horizon->{has_xid};
	return "It blocks nobody, but its xmin is $horizon->{age} transaction IDs old, which keeps dead rows for "
	  . 'readers to step over. The trace cannot tell how many of the waits would remain without it.';
}

# Say what a thing is waited for by.
sub _awaited
{
	my ($root, $trace) = @_;
	my $had = _is_over($root) ? 'had' : 'has';
	my @sentences = "It $had " . _waiters($root) . '.';
	my $link = first { $_->{lock} && $_->{blocker}{pid} } @{ $root->{queue} };

	if ($root->{kind} eq 'standby')
	{
		my $standbys = Spinstress::Trace::Output::Nodes::standbys($trace);

		unshift @sentences, $standbys->{are_missing}
		  ? 'It is missing: it is not connected, or is still catching up.'
		  : 'It is connected, but does not confirm commits.'
		  if $standbys && $root->{goes_on};
	}
	elsif ($root->{kind} eq 'disk')
	{
		my $first = $root->{link}{waiter};

		push @sentences, "Process $first->{pid} was found in " . shown_name($first->{session}{event}) . ' meanwhile.';
	}
	if ($link)
	{
		my $object = Spinstress::Trace::Output::Nodes::object($link, $trace);

		push @sentences,
		  is_replay($link->{blocker})
		  ? "Replay holds $object until it gets to the end of the transaction that locked it on the primary."
		  : "Process $link->{blocker}{pid} holds $object while it waits.";
	}
	push @sentences, _how_it_ended($root, $trace) if _is_over($root);
	return @sentences;
}

sub _reason
{
	my ($root, $trace) = @_;
	my $prepared = $root->{kind} eq 'prepared' && Spinstress::Trace::Output::Nodes::prepared_row($root, $trace);
	my @sentences = $root->{pid} ? _doing($root, $trace) : ();

	push @sentences, 'It was prepared ' . duration(max($root->{shown_time} - $prepared->{prepared}, 0)) . ' ago.'
	  if $prepared && $root->{shown_time};
	return (@sentences, _holding_horizon($root)) if $root->{horizon};
	return (@sentences, _holding_lwlock($root, 'It')) if $root->{holder};
	return _holding_lwlock($root->{by_way_of}, "Process $root->{by_way_of}{pid}") if $root->{by_way_of};
	return (@sentences, _holding($root, $trace)) if $root->{pid} || $root->{kind} eq 'prepared';
	return _awaited($root, $trace);
}

# Return the waiters on the longest path from a root, the nearest first.
sub _longest_chain
{
	my ($root) = @_;
	return if !$root->{is_long} || !$root->{queue};

	my %link_of = map { ($_->{waiter}{key} => $_) } @{ $root->{queue} };
	my @chain;

	for (my $link = $root->{queue}[-1]; $link; $link = $link_of{ $link->{blocker}{key} })
	{
		unshift @chain, $link->{waiter};
	}
	return @chain;
}

# Takes a root blocker of Spinstress::Trace::Analyze::RootBlockers, and the trace.  Returns its description with the keys
# that the JSON has, with "short_who", which leaves out the application, and "is_doubtful" if its share is only the most that it may cause.
sub describe
{
	my ($root, $trace) = @_;
	my $prepared = $root->{kind} eq 'prepared' && Spinstress::Trace::Output::Nodes::prepared_row($root, $trace);
	my %session =
	  $root->{kind} eq 'prepared' ? (%{ $prepared || {} }, state => 'prepared') : %{ $root->{session} // {} };
	my @steps = map { Spinstress::Trace::Output::Steps::describe($_) } @{ $root->{steps} };
	my $holder = $root->{holder} // ($root->{by_way_of} // {})->{holder};
	my $link = $root->{queued} && first { $_->{lock} } $root->{link}, $root->{pid} ? () : @{ $root->{queue} };

	return {
		%$root{qw(kind pid share)},
		Spinstress::Trace::Analyze::Shares::named($root->{name}),
		(map { ($_ => shown_name($session{$_})) } qw(user database application state)),
		who => Spinstress::Trace::Output::Nodes::name($root, $trace),
		short_who => Spinstress::Trace::Output::Nodes::name($root, $trace, 1),
		query => shown_query($trace, $root->{query} || $session{query}),
		function => $holder && $holder->{place} && $holder->{place}{function},
		object => $link ? Spinstress::Trace::Output::Nodes::object($link, $trace) : undef,
		queue => [
			map { +{ pid => $_->{pid}, query => shown_query($trace, ($_->{session} // {})->{query}) } }
			  _longest_chain($root)
		],
		reason => join(' ', _reason($root, $trace)),
		remedy => join(' ', Spinstress::Trace::Output::RootRemedy::sentences($root, $trace)),
		is_doubtful => $root->{horizon} && !$root->{horizon}{has_xid},
		steps => \@steps,
		statement => @steps ? $steps[0]{statement} : undef
	};
}

1;
