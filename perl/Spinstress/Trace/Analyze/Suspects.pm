package Spinstress::Trace::Analyze::Suspects;

# The ways in which locks may hold a server up, and how much each does in a trace.

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(all max);

use Spinstress::Trace::WaitEvents qw(event_row is_lock);

our @EXPORT_OK = qw(is_idle lock_waits $WAITING_MATTERS $FAR);

# Locks matter from these shares on: of the active sessions' time for waiting, and of the CPU time
# for spinning, which is only a part of what a contended spinlock costs.
our ($WAITING_MATTERS, $SPINNING_MATTERS) = (0.05, 0.01);

# Taking and releasing LWLocks costs a few percent of the CPU time even where nobody else wants them.
my $LWLOCK_COST_MATTERS = 0.15;

# A share that is this many times less is not worth a word.  Locks are not cleared while one may be this many times more.
our $FAR = 5;

# In sessions or CPUs.
my $IDLE = 0.05;

# The server's CPU seconds that one of our own samples may take.  A short trace has some fifty samples a second.
my $COST_OF_SAMPLE = 0.003;

sub is_idle
{
	my ($trace) = @_;
	my $busy = $trace->{cpu} && $trace->{cpu}{busy} - $COST_OF_SAMPLE * $trace->{samples} / $trace->{seconds};

	return all { ($_ // 0) < $IDLE } @$trace{qw(active_sessions sleepers)}, $busy;
}

# Return a trace's waits for locks, the greatest first.
sub lock_waits
{
	my ($trace) = @_;
	return grep { is_lock($_->{name}) } @{ $trace->{waits} // [] };
}

# Is there enough waiting for spinlocks that its places are worth a word?  Any busy server spins a little.
sub spinlocks_show
{
	my ($trace) = @_;
	my ($lock) = lock_waits($trace);

	return
		 $lock && event_row($lock->{name})->{class} eq 'spinlock'
	  || $trace->{spinning} && $trace->{spinning}{share} >= $SPINNING_MATTERS / $FAR
	  || $trace->{sleeping} && $trace->{sleeping}{share} >= $WAITING_MATTERS / $FAR;
}

sub _wait_events
{
	my ($trace) = @_;
	my ($lock) = lock_waits($trace);
	my $is_spinlock = !$lock || event_row($lock->{name})->{class} eq 'spinlock';

	return {
		%{ $trace->{locks} },
		kind => 'wait_events',
		wait => $lock,
		matters => $WAITING_MATTERS,
		weight => $lock ? $lock->{share} : 0,
		$is_spinlock ? (is_spinlock => 1) : (name => $lock->{name})
	};
}

# Sleeps for LWLocks count as the probes have found them only if the samples have missed most.
sub _lwlock_sleeps
{
	my ($trace) = @_;
	my ($waiting, $functions) = @{ $trace->{lwlocks} }{qw(waiting functions)};
	my $share = $waiting / max($trace->{active_sessions} // 0, $waiting + ($trace->{cpu} ? $trace->{cpu}{busy} : 0), 1);

	return if !@$functions || $share <= 2 * ($trace->{waits} ? $trace->{locks}{share} : 0);
	return {
		(map { ($_ => $share) } qw(share low high weight)),
		kind => 'lwlock_sleeps',
		matters => $WAITING_MATTERS,
		name => $functions->[0]{name}
	};
}

# List the ways in which the server may be held up by locks.  Each has its "kind", a share with its interval, the share from
# which it "matters", and a "weight", which is in the active sessions' time.  One that has a wait event has its
# "name", and the others say whether it "is_spinlock".
sub list
{
	my ($trace) = @_;
	my ($spinning, $sleeping, $lwlocks) = @$trace{qw(spinning sleeping lwlocks)};
	my $running = $trace->{waits} ? $trace->{running}{share} : undef;
	my @suspects = ($trace->{waits} ? _wait_events($trace) : (), $lwlocks ? _lwlock_sleeps($trace) : ());

	return @suspects if is_idle($trace);
	push @suspects,
	  {
		%{ $lwlocks->{cost} },
		kind => 'lwlock_cost',
		matters => $LWLOCK_COST_MATTERS,
		weight => $lwlocks->{cost}{share} * ($running // 1)
	  }
	  if $lwlocks;
	push @suspects,
	  {
		%$spinning,
		kind => 'spinning',
		is_spinlock => 1,
		matters => $SPINNING_MATTERS,
		weight => $spinning->{share} * ($running // 1 - ($sleeping ? $sleeping->{share} : 0))
	  }
	  if $spinning;
	push @suspects,
	  { %$sleeping, kind => 'sleeping', is_spinlock => 1, matters => $WAITING_MATTERS, weight => $sleeping->{share} }
	  if $sleeping;
	return @suspects;
}

1;
