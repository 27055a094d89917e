package Spinstress::Trace::Watch::LongWaits;

# Finds the waits for a lock that have taken over a second, or may soon have.
#
# The lock table tells when a wait for a heavyweight lock began.  Any other has lasted for as long as the samples have
# found it, which Spinstress::Trace::Sample::WaitDurations follows.

use strict;
use warnings;

use List::Util qw(any reduce);

use Spinstress::Trace::Sample::WaitDurations;
use Spinstress::Trace::WaitEvents qw(event_row is_lock);

# A wait that may be this many seconds old is worth sampling faster for.
my $SUSPICIOUS = 0.25;

# We remember for this many seconds when a session stopped waiting.
my $REMEMBERED = 15;

# Other processes may wait for an LWLock, a pin or the chance to truncate a table, without holding anybody up.
my %IS_CLIENT = ('client backend' => 1, 'parallel worker' => 1);

sub new
{
	my ($class) = @_;
	return bless {
		durations => Spinstress::Trace::Sample::WaitDurations->new,
		queues => [],
		waiters => [],
		served_at => {}
	}, $class;
}

# See Spinstress::Trace::Sample::WaitDurations.
sub count_wake_ups_by
{
	my ($self, $code) = @_;
	return $self->{durations}->count_wake_ups_by($code);
}

sub _is_heavyweight
{
	my ($session) = @_;
	return $session && event_row($session->{event})->{class} eq 'heavyweight';
}

sub _sign
{
	my ($now, $session, $seconds, %rest) = @_;
	return { cause => 'long_wait', since => $now - $seconds, until => $now, waiter => $session, %rest };
}

# Return a sign for the oldest wait in the queue for a lock, unless that is young.
sub _of_queue
{
	my ($self, $now, $sample, $lock) = @_;
	my @requests = @{ $lock->{requests} };
	my @waiting = grep { $_->{since} && _is_heavyweight($sample->{sessions}{ $_->{pid} }) } @requests;
	my $first = (reduce { $b->{since} < $a->{since} ? $b : $a } @waiting) // return;
	my $seconds = $sample->{time} - $first->{since};
	my @served = grep { $self->{served_at}{$_} } map { $_->{pid} || () } grep { $_->{is_granted} } @requests;

	return if $seconds < $SUSPICIOUS;
	return _sign(
		$now, $sample->{sessions}{ $first->{pid} }, $seconds,
		is_sure => $seconds >= $Spinstress::Trace::Sample::WaitDurations::LONG_SECONDS,
		waiters => scalar @waiting,
		served_at => { %{ $self->{served_at} }{@served} },
		keys => [ map { $_->{pid} || $_->{transaction} } @requests ]);
}

# A wait is no older than its statement.
sub _may_be_old
{
	my ($sample, $wait) = @_;
	return !$wait->{changed} || $sample->{time} - $wait->{changed} >= $SUSPICIOUS;
}

# Return a sign for a wait whose start is not known.
sub _of_wait
{
	my ($now, $wait, $awaits_lock_table) = @_;

	return _sign(
		$now, $wait, $wait->{seconds},
		is_sure => !$awaits_lock_table && Spinstress::Trace::Sample::WaitDurations::is_long($wait),
		waiters => 1,
		keys => [ @$wait{qw(pid event)} ]);
}

# A large lock table is left out of some samples.  A long wait then goes on if its session has not moved.
sub _still_waiting
{
	my ($self, $now) = @_;
	my @signs = grep { $_->{is_sure} && $self->{durations}->seconds_of($_->{waiter}{pid}) } @{ $self->{queues} };

	return map { +{ %$_, until => $now } } @signs;
}

# Note when each session stops waiting for a heavyweight lock, given those that wait now.
sub _note_served
{
	my ($self, $now, @waiters) = @_;
	my $served_at = $self->{served_at};

	$served_at->{$_} = $now for @{ $self->{waiters} };
	delete @$served_at{ @waiters, grep { $served_at->{$_} < $now - $REMEMBERED } keys %$served_at };
	$self->{waiters} = \@waiters;
	return;
}

# Takes the time, a sample, and whether the server shows its lock table.  Returns signs as
# Spinstress::Trace::Watch::Stalls takes them.  Each also has its first "waiter", and the number of "waiters".  That of a queue
# has "served_at", which tells by pid when those of the lock's holders that had been waiting stopped doing so.
sub add
{
	my ($self, $now, $sample, $has_lock_table) = @_;
	my @groups = grep { _is_heavyweight($_->[0]) || is_lock($_->[0]{event}) && $IS_CLIENT{ $_->[0]{type} } }
	  @{ $sample->{groups} };
	my @signs;

	$self->_note_served($now, map { $_->{pid} } map { @$_ } grep { _is_heavyweight($_->[0]) } @groups);
	$self->{durations}->add($sample->{time}, map { @$_ } @groups);

	my @old = grep { _may_be_old($sample, $_) } $self->{durations}->current;

	$self->{needs_lock_table} = any { _is_heavyweight($_) } @old;
	$self->{queues} = [
		$sample->{locks}
		? map { $self->_of_queue($now, $sample, $_) } @{ $sample->{locks} }
		: $self->_still_waiting($now)
	];
	for my $wait (@old)
	{
		my $is_in_lock_table = $has_lock_table && _is_heavyweight($wait);

		push @signs, _of_wait($now, $wait, $is_in_lock_table) unless $is_in_lock_table && $sample->{locks};
	}
	return @{ $self->{queues} }, @signs;
}

# Did the last sample find a wait for a heavyweight lock that may be old?
sub needs_lock_table
{
	my ($self) = @_;
	return $self->{needs_lock_table};
}

1;
