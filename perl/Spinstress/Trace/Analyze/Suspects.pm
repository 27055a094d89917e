package Spinstress::Trace::Analyze::Suspects;

# The ways in which locks may hold a server up, and how much each does in a trace.

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(all first max);
use POSIX qw(ceil floor);

use Spinstress::Trace::Analyze::Shares;

our @EXPORT_OK = qw(with_interval of_sessions place is_idle $WAITING_MATTERS $FAR);

# Locks matter from these shares on: of the active sessions' time for waiting, and of the CPU time
# for spinning, which is only a part of what a contended spinlock costs.
our ($WAITING_MATTERS, $SPINNING_MATTERS) = (0.05, 0.01);

# Taking and releasing LWLocks costs a few percent of the CPU time even where nobody else wants them.
my $LWLOCK_COST_MATTERS = 0.15;

# A share that is this many times less is not worth a word.  Locks are not cleared while one may be so many times more.
our $FAR = 5;

# In sessions or CPUs.
my $IDLE = 0.05;

# The server's CPU seconds that one of our own looks may take.  A short trace has some fifty looks a second.
my $COST_OF_LOOK = 0.003;

# Write an estimate of Spinstress::Trace::Interval with its interval.
sub with_interval
{
	my ($estimate) = @_;
	my ($share, $low, $high) = @$estimate{qw(share low high)};
	my $digits = $high < 0.1 || $share > 0 && $share < 0.01 ? 1 : 0;
	my $unit = 10**$digits;

	return sprintf '%.*f%% (%s to %s)', $digits, 100 * $share, floor(100 * $unit * $low) / $unit,
	  ceil(100 * $unit * $high) / $unit;
}

sub place
{
	my ($site) = @_;

	return $site->{function} if index($site->{function}, "$site->{file}+") == 0;
	return "$site->{function} (" . join(':', $site->{file}, $site->{line} // ()) . ')';
}

sub of_sessions
{
	my ($estimate) = @_;
	return with_interval($estimate) . q{ of the active sessions' time};
}

sub is_idle
{
	my ($trace) = @_;
	my $busy = $trace->{cpu} && $trace->{cpu}{busy} - $COST_OF_LOOK * $trace->{looks} / $trace->{seconds};

	return all { ($_ // 0) < $IDLE } @$trace{qw(active_sessions sleepers)}, $busy;
}

# Is there enough waiting for spinlocks that its places are worth a word?
sub spinlocks_show
{
	my ($trace) = @_;
	return $trace->{spinning} && $trace->{spinning}{share} >= $SPINNING_MATTERS / $FAR
	  || $trace->{sleeping} && $trace->{sleeping}{share} >= $WAITING_MATTERS / $FAR;
}

# What the probes add to the suspects for LWLocks.  Their sleeps count only if the looks have missed most of them.
sub _lwlock_suspects
{
	my ($trace) = @_;
	my ($cost, $waiting, $functions) = @{ $trace->{lwlocks} // return }{qw(cost waiting functions)};
	my $share = $waiting / max($trace->{active_sessions} // 0, $waiting + ($trace->{cpu} ? $trace->{cpu}{busy} : 0), 1);
	my $is_missed = @$functions && $share > 2 * ($trace->{waits} ? $trace->{locks}{share} : 0);

	return {
		%$cost,
		is_cost => 1,
		matters => $LWLOCK_COST_MATTERS,
		weight => $cost->{share} * ($trace->{waits} ? $trace->{running}{share} : 1),
		text => 'LWLocks, and shows no wait event: taking and releasing them takes at least '
		  . with_interval($cost)
		  . ' of the CPU time'
		  . ($cost->{function} ? ", most of all in $cost->{function}" : '')
	  },
	  $is_missed
	  ? {
		(map { ($_ => $share) } qw(share low high weight)),
		matters => $WAITING_MATTERS,
		name => $functions->[0]{name},
		text =>
		  sprintf('%s: the probes found %.1f processes asleep for LWLocks on average', $functions->[0]{name}, $waiting)
	  }
	  : ();
}

# List the ways in which the server may be held up by locks.  Each has a share with its interval, the share from which
# it matters, and a weight, which is in the active sessions' time.  One that has a wait event has its name,
# and the others say whether it "is_spinlock" or "is_cost".
sub list
{
	my ($trace) = @_;
	my ($spinning, $sleeping) = @$trace{qw(spinning sleeping)};
	my ($site) = @{ $trace->{sites} // [] };
	my $spinlock = $site ? 'the spinlock in ' . place($site) : 'a spinlock';
	my @suspects;

	if ($trace->{waits})
	{
		my $lock = first { Spinstress::Trace::Analyze::Shares::is_lock($_) } @{ $trace->{waits} };
		my $name = $lock && ($lock->{event} eq 'SpinDelay' ? "$spinlock, as " : '') . "$lock->{type}:$lock->{event}";

		push @suspects,
		  {
			%{ $trace->{locks} },
			matters => $WAITING_MATTERS,
			weight => $lock ? $lock->{share} : 0,
			$lock && $lock->{event} ne 'SpinDelay' ? (name => $name) : (is_spinlock => 1),
			text => $lock && "$name, with " . of_sessions($lock)
		  };
	}
	push @suspects, grep { $_->{name} || !is_idle($trace) } _lwlock_suspects($trace);
	return @suspects if is_idle($trace);

	push @suspects,
	  {
		%$spinning,
		is_spinlock => 1,
		matters => $SPINNING_MATTERS,
		weight => $spinning->{share} *
		  ($trace->{waits} ? $trace->{running}{share} : 1 - ($sleeping ? $sleeping->{share} : 0)),
		text => "$spinlock: spinning takes " . with_interval($spinning) . ' of the CPU time'
	  }
	  if $spinning;
	push @suspects,
	  {
		%$sleeping,
		is_spinlock => 1,
		matters => $WAITING_MATTERS,
		weight => $sleeping->{share},
		text => "$spinlock: sleeping takes at least " . of_sessions($sleeping)
	  }
	  if $sleeping;
	return @suspects;
}

1;
