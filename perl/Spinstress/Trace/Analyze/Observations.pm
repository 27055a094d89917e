package Spinstress::Trace::Analyze::Observations;

# Gathers the evidence on who waits for whom.  Each look goes to those who keep track of that, and decides
# what to ask next.  The modules that are needed only where something waits are loaded only then.

use strict;
use warnings;

use List::Util qw(any max);
use Time::HiRes qw(time);

use Spinstress::Trace::Sample::Postmaster;
use Spinstress::Trace::Analyze::Charges;
use Spinstress::Trace::Ranking qw(greatest);
use Spinstress::Trace::Analyze::Sessions;
use Spinstress::Trace::Sample::WaitDurations;
use Spinstress::Trace::Analyze::Shares;

# Counters are read for an event that has so many samples, and this share of them.
my ($SAMPLES_TO_ASK, $SHARE_TO_ASK) = (3, 0.01);

# In seconds: how long the last answers may take, and the least that is a long wait.
my ($LAST_ANSWERS, $LONG_WAIT) = (0.4, 1);
my $LOOKS_OF_LONG_WAIT = 5;

# Takes a Spinstress::Trace::Sample::Target, and the Spinstress::Trace::Analyze::Shares that makes the looks.
sub new
{
	my ($class, $target, $events) = @_;
	my %parts = (queues => Spinstress::Trace::Analyze::Charges->new, roster => Spinstress::Trace::Analyze::Sessions->new, spells => Spinstress::Trace::Sample::WaitDurations->new);

	return bless { %parts, target => $target, events => $events }, $class;
}

# Note that the pids of the looks are those of this machine.
sub is_on_this_machine
{
	my ($self) = @_;
	return $self->{spells}->count_wake_ups_by(\&Spinstress::Trace::Sample::Postmaster::wake_ups);
}

sub _is_lock_table_jammed
{
	my ($self) = @_;
	return
	  any { $_->{event} =~ /^LWLock:Lock(?:Manager|FastPath)\z/ && $_->{looks} > 3 && $_->{seconds} > 0.5 }
	  $self->{spells}->current;
}

sub _ask
{
	my ($self, $look, @waiters) = @_;
	my ($totals, $samples) = ($self->{events}->totals, $self->{events}->samples);
	my @events = grep {
		$totals->{$_} >= max($SAMPLES_TO_ASK, $SHARE_TO_ASK * $samples)
		  && Spinstress::Trace::Analyze::Shares::names_lock($_)
	} keys %$totals;
	my @heads = @{ $look->{chains} } ? $self->{queues}->persistent : ();

	return if !@events && !@heads;
	if (!$self->{readings})
	{
		my %databases;

		$databases{ $_->{database} }++ for grep { length $_->{database} } @waiters;
		require Spinstress::Trace::Sample::Statistics;
		$self->{readings} = Spinstress::Trace::Sample::Statistics->new($self->{target}, $look, greatest(\%databases, 1));
	}
	$self->{readings}->count(scalar $self->_is_lock_table_jammed, @events);
	$self->{readings}->name_locks(@heads);
	return;
}

sub add
{
	my ($self, $look) = @_;
	my @waiters = map { @$_ } grep { Spinstress::Trace::Analyze::Shares::names_lock($_->[0]{event}) } @{ $look->{groups} };

	$self->{looked} = time;
	$self->{$_}->add($look) for qw(roster queues);
	$self->{spells}->add($look->{time}, @waiters);
	$self->{events}->follow($self->{queues}->to_follow($self->{spells}->current));
	$self->_ask($look, @waiters) if @waiters;
	$self->{readings}->collect if $self->{readings};
	return;
}

sub ask_last_questions
{
	my ($self) = @_;

	$self->{answers_due} = time + $LAST_ANSWERS;
	$self->{readings}->close_counters(scalar $self->_is_lock_table_jammed) if $self->{readings};
	return;
}

# The probes know an event by its number, and have no name for an extension's lock, or for a buffer's.  The looks have.
sub _name_events
{
	my ($self, $lwlocks) = @_;
	my %is_built_in = map { ("LWLock:$_" => 1) } @{ $lwlocks->{names} };
	my @seen = grep { !$is_built_in{$_} } greatest($self->{events}->totals);
	my @extensions = grep { /^LWLock:/ } @seen;
	my %unnamed = (
		LWLock => @extensions == 1 ? $extensions[0] : 'LWLock:extension',
		Buffer => (grep { $_ =~ $Spinstress::Trace::Analyze::Shares::PAGE } @seen)[0] // 'Buffer:BufferExclusive');

	$_->{name} = $_->{event} ? "$_->{type}:$_->{event}" : $unnamed{ $_->{type} }
	  for map { @{ $lwlocks->{$_} } } qw(holders functions stuck);
	return;
}

sub _shown
{
	my ($self, $waiter) = @_;
	my $query = $waiter->{query} // ($self->{roster}->of($waiter->{pid})->{latest} // {})->{query};

	return {
		%$waiter{qw(pid seconds function file line name)}, Spinstress::Trace::Analyze::Shares::named($waiter->{name}),
		query => $self->{events}->as_text($query)
	};
}

# Return the processes that wait for a stuck lock.  The probes know a waiter's place.  The looks stand for any other,
# unless the probes have seen it get a lock: one that sleeps again and again can look as if it never woke.
sub _stuck
{
	my ($self, $probed, $is_down) = @_;
	my %waiters = map { ($_->{pid} => { %$_, name => $_->{event} }) } $is_down ? () : $self->{spells}->stuck;

	delete @waiters{ grep { $waiters{$_} && $waiters{$_}{name} =~ /SpinDelay/ } @{ $probed->{served} // [] } };
	$waiters{ $_->{pid} } = { %$_, name => 'Timeout:SpinDelay' } for @{ $probed->{waiters} // [] };
	$waiters{ $_->{pid} } //= $_ for $probed->{lwlocks} ? @{ $probed->{lwlocks}{stuck} } : ();
	return
	  map { $self->_shown($_) } sort { $b->{seconds} <=> $a->{seconds} || $a->{pid} <=> $b->{pid} } values %waiters;
}

# The lock table was read some time ago.  Add that time to what has gone on since.
sub _bring_up_to_date
{
	my ($self, @locks) = @_;
	my %waited = map { ($_->{pid} => $_->{seconds}) } $self->{spells}->current;

	for my $lock (@locks)
	{
		my $since = max($self->{looked} - $lock->{read}, 0);

		$lock->{seconds} += $since if ($waited{ $lock->{waiter} } // 0) >= $since;
		$lock->{prepared}{seconds} += $since if $lock->{prepared};
	}
	return;
}

sub _culprits
{
	my ($self, %case) = @_;
	return if !@{ $case{heads} } && !$case{counters}{horizon} && !($case{lwlocks} && @{ $case{lwlocks}{holders} });

	require Spinstress::Trace::Output::RootBlocker;
	require Spinstress::Trace::Analyze::RootBlockers;
	return map {
		Spinstress::Trace::Output::RootBlocker::of($_, sub { $self->{events}->as_text(@_) })
	} Spinstress::Trace::Analyze::RootBlockers::find(%case, %$self{qw(events roster)});
}

# Takes the trace's seconds, what the probes have found, and whether the connection is broken.  Returns:
#   culprits, as Spinstress::Trace::Output::RootBlocker has them, and the waiters for a stuck lock;
#   longest_wait, if there was a long one, and the groups of Spinstress::Trace::Analyze::Sessions;
#   heads, how many there were at the heads of queues, or undef if no queue could be followed;
#   counters and unread, from Spinstress::Trace::Sample::Statistics, and lwlocks, from the probes.
sub findings
{
	my ($self, $seconds, $probed, $is_down) = @_;
	my %read = $self->{readings} ? $self->{readings}->finish($self->{answers_due}) : (counters => {}, held => {});
	my ($longest, @heads) = (scalar $self->{spells}->longest, $self->{queues}->heads);
	my $is_long = $longest && $longest->{seconds} >= $LONG_WAIT && $longest->{looks} >= $LOOKS_OF_LONG_WAIT;

	$self->_bring_up_to_date(map { @$_ } values %{ $read{held} });
	$self->_name_events($probed->{lwlocks}) if $probed->{lwlocks};
	return (
		%read{qw(counters unread)},
		%$probed{lwlocks},
		culprits => [ $self->_culprits(%read, %$probed{lwlocks}, seconds => $seconds, heads => \@heads) ],
		waiters => [ $self->_stuck($probed, $is_down) ],
		longest_wait => $is_long ? $self->_shown({ %$longest, name => $longest->{event} }) : undef,
		groups => [ $self->{roster}->groups($self->{events}->looks) ],
		heads => $self->{queues}->followed ? scalar @heads : undef);
}

1;
