package Spinstress::Trace::Sample::WaitDurations;

# How long processes wait for locks.  A spell is a run of looks that all find a process in one wait of one statement.

use strict;
use warnings;

use List::Util qw(max reduce);

use Spinstress::Trace::Analyze::Shares;

# A lock is stuck if a spell has gone on for this many seconds and looks.  One that is merely busy can be
# taken at look after look too, so the spell must also be so many times as long as any of its kind that has ended.
our $STUCK_SECONDS = 1.5;
my ($STUCK_LOOKS, $OUTLASTING) = (5, 3);

# A waiter for an LWLock sleeps until that is released.  Signals may wake it, but hardly this often.
my $WAKE_UPS = 3;

my $SPIN_DELAY = 'Timeout:SpinDelay';

sub new
{
	my ($class) = @_;
	return bless { current => {}, sorted => [], ended => {} }, $class;
}

# Takes code that tells how often a process has been given a CPU so far, or undef.
sub count_wake_ups_by
{
	my ($self, $code) = @_;
	$self->{wake_ups} = $code;
	return;
}

sub _was_woken
{
	my ($self, $spell) = @_;
	return 0 if !$self->{wake_ups} || $spell->{event} !~ $Spinstress::Trace::Analyze::Shares::LWLOCK;

	my $count = $self->{wake_ups}->($spell->{pid}) // return 0;
	return $count - ($spell->{wake_ups} //= $count) >= $WAKE_UPS;
}

# Takes the time of a look, and the sessions that it found waiting for locks.
sub add
{
	my ($self, $time, @waiters) = @_;
	my ($before, %current) = ($self->{current});

	for my $waiter (@waiters)
	{
		my $key = join ' ', map { $_ // '' } @$waiter{qw(pid changed event)};
		my $goes_on = $before->{$key} && !$self->_was_woken($before->{$key});
		my $spell = $current{$key} = $goes_on ? delete $before->{$key} : { %$waiter, since => $time };

		$spell->{looks}++;
		$spell->{seconds} = $time - $spell->{since};
	}
	$self->{ended}{ $_->{event} } = _longest($_, $self->{ended}{ $_->{event} } // ()) for values %$before;
	$self->{spinlock_served} = $time if grep { $_->{event} eq $SPIN_DELAY } values %$before;
	$self->{current} = \%current;
	$self->{sorted} = [ sort { $b->{seconds} <=> $a->{seconds} || $a->{pid} <=> $b->{pid} } values %current ];
	return;
}

sub _longest
{
	my (@spells) = @_;
	return reduce { $b->{seconds} > $a->{seconds} ? $b : $a } @spells;
}

# The spells that go on, the longest first.  Each is its session, with seconds and looks.
sub current
{
	my ($self) = @_;
	return @{ $self->{sorted} };
}

# The longest spell of all, or undef.
sub longest
{
	my ($self) = @_;
	return _longest($self->current, values %{ $self->{ended} });
}

# The spells that wait for a spinlock or an LWLock that is stuck.  A spinlock has no queue, and may starve
# one sleeper while it serves others, so none of those must have got theirs meanwhile.
sub stuck
{
	my ($self) = @_;

	return grep {
		my $ended = $self->{ended}{ $_->{event} } // { seconds => 0 };

		(     $_->{event} eq $SPIN_DELAY
			? $_->{since} >= ($self->{spinlock_served} // 0)
			: $_->{event} =~ $Spinstress::Trace::Analyze::Shares::LWLOCK)
		  && $_->{looks} >= $STUCK_LOOKS
		  && $_->{seconds} >= max($STUCK_SECONDS, $OUTLASTING * $ended->{seconds})
	} $self->current;
}

1;
