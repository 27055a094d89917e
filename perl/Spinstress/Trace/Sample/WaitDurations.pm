package Spinstress::Trace::Sample::WaitDurations;

# How long processes have been in their waits.  A wait goes on while sample after sample finds a process in one event,
# within one statement and one transaction.

use strict;
use warnings;

use List::Util qw(any max reduce);

use Spinstress::Trace::WaitEvents qw(event_row is_lock);

# A lock is stuck if a wait has gone on for this many seconds and samples.  One that is merely busy can be found taken
# in sample after sample too, so the wait must also be this many times as long as any in that event that has ended.
our $STUCK_SECONDS = 1.5;
my ($STUCK_SAMPLES, $OUTLASTING) = (5, 3);

# A wait is long after this many seconds and samples.
our $LONG_SECONDS = 1;
my $LONG_SAMPLES = 5;

# The lock table may be jammed after a wait of this many seconds.
my $JAMMED_SECONDS = 0.5;

# A waiter for an LWLock sleeps until that is released.  Signals may wake it, but hardly this often.
my $WAKE_UPS = 3;

sub new
{
	my ($class) = @_;
	return bless { current => {}, ended => {} }, $class;
}

# Takes code that tells how often a process has been given a CPU so far, or undef.
sub count_wake_ups_by
{
	my ($self, $code) = @_;
	$self->{wake_ups} = $code;
	return;
}

sub _class
{
	my ($wait) = @_;
	return event_row($wait->{event})->{class};
}

sub _goes_on
{
	my ($self, $wait, $waiter) = @_;

	return 0 if any { ($wait->{$_} // '') ne ($waiter->{$_} // '') } qw(event changed began);
	return 1 if !$self->{wake_ups} || _class($wait) ne 'lwlock';

	my $count = $self->{wake_ups}->($wait->{pid}) // return 1;
	return $count - ($wait->{wake_ups} //= $count) < $WAKE_UPS;
}

sub _longest
{
	my (@waits) = @_;
	return reduce { $b->{seconds} > $a->{seconds} ? $b : $a } @waits;
}

# Takes the time of a sample, and the sessions that it found waiting.
sub add
{
	my ($self, $time, @waiters) = @_;
	my ($before, %current) = ($self->{current});

	for my $waiter (@waiters)
	{
		my $pid = $waiter->{pid};
		my $goes_on = $before->{$pid} && $self->_goes_on($before->{$pid}, $waiter);
		my $wait = $current{$pid} = $goes_on ? delete $before->{$pid} : { %$waiter, since => $time };

		$wait->{samples}++;
		$wait->{seconds} = $time - $wait->{since};
	}
	for my $wait (values %$before)
	{
		$self->{ended}{ $wait->{event} } = _longest($wait, $self->{ended}{ $wait->{event} } // ());
		$self->{spinlock_served} = $time if _class($wait) eq 'spinlock';
	}
	$self->{current} = \%current;
	return;
}

# For how many seconds a process has been found in its wait, or undef if it is in none.
sub seconds_of
{
	my ($self, $pid) = @_;
	return $self->{current}{$pid} && $self->{current}{$pid}{seconds};
}

# The waits that go on, the longest first.  Each is its session, with seconds and samples.
sub current
{
	my ($self) = @_;
	my @waits = sort { $b->{seconds} <=> $a->{seconds} || $a->{pid} <=> $b->{pid} } values %{ $self->{current} };

	return @waits;
}

# Has one of those waits been found for long?
sub is_long
{
	my ($wait) = @_;
	return $wait->{seconds} >= $LONG_SECONDS && $wait->{samples} >= $LONG_SAMPLES;
}

# The longest wait for a lock of all, or undef.
sub longest
{
	my ($self) = @_;
	return _longest(grep { is_lock($_->{event}) } $self->current, values %{ $self->{ended} });
}

sub _outlasts
{
	my ($self, $wait, $least) = @_;
	my $ended = $self->{ended}{ $wait->{event} };

	return $wait->{seconds} >= max($least, $ended ? $OUTLASTING * $ended->{seconds} : 0);
}

# Might those who wait for the lock table not be moving on?  They might as long as no such wait has been seen to end.
sub is_lock_table_jammed
{
	my ($self) = @_;
	my @waits = grep { event_row($_->{event})->{guards_lock_table} } values %{ $self->{current} };

	return any { !$self->{ended}{ $_->{event} } || $self->_outlasts($_, $JAMMED_SECONDS) } @waits;
}

# The waits for a spinlock or an LWLock that is stuck.  A spinlock has no queue, and may starve
# one sleeper while it serves others, so none of those must have got theirs meanwhile.
sub stuck
{
	my ($self) = @_;
	my @waits = grep { $_->{samples} >= $STUCK_SAMPLES && $self->_outlasts($_, $STUCK_SECONDS) } $self->current;

	return
	  grep { _class($_) eq 'lwlock' || _class($_) eq 'spinlock' && $_->{since} >= ($self->{spinlock_served} // 0) }
	  @waits;
}

1;
