package Spinstress::Trace::Analyze::RootBlockers;

# Decides who is to blame.  Somebody holds every lock that others wait for, so holding one is not enough:
# a culprit stands out from the sessions that it keeps waiting.  In doubt, there is none.

use strict;
use warnings;

use List::Util qw(any max min sum0);

use Spinstress::Trace::Analyze::Horizon;
use Spinstress::Trace::Sample::Query;
use Spinstress::Trace::Ranking qw(greatest);
use Spinstress::Trace::Sample::WaitDurations;
use Spinstress::Trace::Analyze::Shares;

# In seconds: a hold that counts by itself, and one that is to blame whoever has it.
my ($LONG_HOLD, $FORGOTTEN) = (1, 5);

# Shorter holds count if they cause this share of all waiting for locks, and of the active sessions' time,
# and if so many looks have found them, or the probes have measured so many times the longest of them.
my ($OF_WAITING, $OF_TIME, $LOOKS, $HOLDS) = (0.1, 0.025, 6, 3);

# A culprit causes so many times as much waiting as it suffers.  Locks are not fair, so one of many
# sessions that run the same kind of query may well get ahead of the others, and has to exceed the second figure.
my ($RATIO, $RATIO_AMONG_EQUALS) = (4, 25);

# The waits that the probes see as sleeps on a semaphore.
my $LIGHTWEIGHT = qr/$Spinstress::Trace::Analyze::Shares::LWLOCK|GroupUpdate/;

# The holder of this lock writes the WAL of all who wait for it.
my $FOR_ALL = 'LWLock:WALWrite';

sub _waiting_in
{
	my ($case, $pattern) = @_;
	my $totals = $case->{events}->totals;

	return sum0(@$totals{ grep { $_ =~ $pattern && Spinstress::Trace::Analyze::Shares::names_lock($_) } keys %$totals }) /
	  $case->{looks};
}

# Compare a holder's queries with that of the usual waiter: 0 if it does something else, 1 for the same kind, 2 for the same.
sub _likeness
{
	my ($case, $holder) = @_;
	my $waiter = $case->{events}->usual_session($holder->{name}) // return 0;
	my $entry = $case->{roster}->of($holder->{pid});
	my @queries = (values %{ $entry->{queries} }, $holder->{query} // ());
	my $shape = Spinstress::Trace::Sample::Query::shape($waiter->{query});

	return 0 if any { (($entry->{latest} // $holder->{session})->{$_} // '') ne $waiter->{$_} } qw(application user);
	return 2 if any { $_ eq $waiter->{query} } @queries;
	return (any { Spinstress::Trace::Sample::Query::shape($_) eq $shape } @queries) ? 1 : 0;
}

sub _stands_out
{
	my ($case, $holder) = @_;

	return 1 if $holder->{is_forgotten};
	return 0
	  if !$holder->{is_long}
	  && !($holder->{is_repeated}
		&& $holder->{share} >= $OF_WAITING
		&& $holder->{caused} >= $OF_TIME * $case->{active});

	my $likeness = _likeness($case, $holder);
	return 0 if $likeness == 2 && !$holder->{is_long};
	return $holder->{caused} >= ($likeness ? $RATIO_AMONG_EQUALS : $RATIO) * $holder->{suffered};
}

# A head of a queue, once for each prepared transaction that it stands for.
sub _heads
{
	my ($case, $head) = @_;
	my @locks = @{ $case->{held}{ $head->{pid} } // [] };
	my $waited = $head->{goes_on} ? max(0, map { $_->{seconds} // 0 } @locks) : 0;
	my $caused = $head->{part} * _waiting_in($case, qr/^Lock:/);
	my $is_long = $head->{holds} >= 3 && max($head->{longest}, $head->{is_throughout} ? $waited : 0) >= $LONG_HOLD
	  || $head->{is_throughout} && $head->{longest} >= $case->{seconds} / 2;

	return map {
		+{
			%$head,
			kind => 'queue',
			name => $head->{event},
			lock => $_,
			prepared => $_ && $_->{prepared},
			caused => $caused / max(1, scalar @locks),
			share => $caused / max(1, scalar @locks) / $case->{waiting},
			suffered => ($case->{roster}->of($head->{pid})->{waits} + 1) / $case->{looks},
			is_long => $is_long,
			is_repeated => $head->{holds} >= $LOOKS,
			is_forgotten => $is_long && $head->{goes_on} && ($head->{is_throughout} || $head->{longest} >= $FORGOTTEN)
		}
	} @locks ? @locks : undef;
}

sub _holder
{
	my ($case, $holder) = @_;
	my $is_stuck = ($holder->{goes_on} // 0) >= $Spinstress::Trace::Sample::WaitDurations::STUCK_SECONDS;

	return if $holder->{name} eq $FOR_ALL && !$is_stuck;
	return {
		%$holder,
		kind => 'lwlock',
		session => $holder->{goes_on} && $holder->{session}{state} && $holder->{session}{state} ne 'active'
		? $holder->{session}
		: $case->{roster}->of($holder->{pid})->{latest} // $holder->{session},
		share => $holder->{caused} / $case->{lwlocks}{waiting} * $case->{light} / $case->{waiting},
		is_long => $holder->{longest} >= $LONG_HOLD,
		is_repeated => ($holder->{holds} // 0) >= $HOLDS,
		is_forgotten => $is_stuck
	};
}

# Waits for a page's contents belong with those for MultiXacts, since a row's lockers are looked up under its page's lock.
sub _horizon
{
	my ($case) = @_;
	my $lookups = qr/^LWLock:(?:Subtrans|MultiXact)/;
	my $caused = _waiting_in($case, $lookups);
	my ($name) = grep { $_ =~ $lookups } greatest($case->{events}->totals);

	return if !$case->{counters}{horizon} || $caused < $OF_TIME * $case->{active};
	$caused += _waiting_in($case, $Spinstress::Trace::Analyze::Shares::PAGE) if $name =~ /MultiXact/;

	my @holders = Spinstress::Trace::Analyze::Horizon::holders($case->{counters}{horizon},
		sub { $case->{roster}->of($_[0])->{waits} >= $case->{looks} / 10 });

	return map {
		+{
			%$_{qw(age is_running prepared slot)},
			kind => 'horizon',
			name => $name,
			pid => $_->{session} && $_->{session}{pid},
			session => $_->{session} ? { %{ $_->{session} }, query => pack 'H*', $_->{session}{query} // '' } : {},
			share => $caused / @holders / $case->{waiting}
		}
	} @holders;
}

# Takes what a trace has gathered: its "seconds", the "events", the "roster", the "heads" of queues, what those have
# "held", the "counters", and the report on "lwlocks" or undef.  Returns the culprits, with the greatest share first.
# Each has the keys of its kind, which is queue, lwlock or horizon, and also:
#   name, of the wait event that it causes, and share, of all waiting for locks;
#   pid and session, which are empty for a prepared transaction or a slot.
sub find
{
	my (%case) = @_;
	my %by_pid;

	# The looks miss some waits for ProcArrayLock, which the probes see.  Amounts of waiting are averages of waiters.
	$case{looks} = $case{events}->looks || 1;
	my $seen = _waiting_in(\%case, $LIGHTWEIGHT);

	$case{light} = max($seen, $case{lwlocks} ? $case{lwlocks}{waiting} : 0);
	$case{waiting} = _waiting_in(\%case, qr/:/) - $seen + $case{light} or return;
	$case{active} = max($case{events}->samples / $case{looks} - $seen + $case{light}, 1);

	my @holders = (
		(map { _heads(\%case, $_) } @{ $case{heads} }),
		map { _holder(\%case, $_) } $case{lwlocks} ? @{ $case{lwlocks}{holders} } : ());
	my @culprits = sort { $b->{share} <=> $a->{share} } _horizon(\%case), grep { _stands_out(\%case, $_) } @holders;

	# A process that is to blame in several ways is listed once, under the greatest.
	for my $culprit (grep { $_->{pid} } @culprits)
	{
		my $first = $by_pid{ $culprit->{pid} } //= $culprit;
		$first->{share} += $culprit->{share} if $first != $culprit;
	}
	$_->{share} = min($_->{share}, 1) for @culprits;
	@culprits = sort { $b->{share} <=> $a->{share} } grep { !$_->{pid} || $by_pid{ $_->{pid} } == $_ } @culprits;
	return @culprits;
}

1;
