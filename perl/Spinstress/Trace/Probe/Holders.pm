package Spinstress::Trace::Probe::Holders;

# Samples who holds the LWLocks that others wait for, from the processes' own memory.
#
# The probes see a hold only as it ends.  This sees one that never does, and the holder's state and query meanwhile.
# It needs no connection and takes no lock, so it works while ProcArrayLock is stuck.

use strict;
use warnings;

use List::Util qw(any max min sum0);
use Time::HiRes qw(sleep time);

use Spinstress::System qw(proc_file);
use Spinstress::Trace::Probe::Code::Memory;
use Spinstress::Trace::Probe::LwlockProgram;
use Spinstress::Trace::Sample::Postmaster;
use Spinstress::Trace::Sample::Query;
use Spinstress::Trace::Sample::WaitDurations;

# The pause between samples is this many seconds once somebody has waited, or this many times what a sample takes,
# but no longer than it is until then.
my ($PAUSE, $PAUSE_PER_COST, $MAX_PAUSE) = (0.05, 100, 0.2);

# A hold of this many seconds is charged here, as well as by the probes if they see its end.
my $LONG_HOLD = 0.5;

# The classes of the wait events Activity and Client, and that of IO.
my %AT_REST = (5 => 1, 6 => 1);
my $IO = 10;

my ($MAX_OPEN, $MAX_HELD, $MAX_HOLDERS, $MAX_QUERIES) = (256, 200, 10_000, 20);

# Until a process has its place in shared memory, its wait event is in a variable within this many bytes of the pointer.
my $NEARBY = 2**24;

# Takes the postmaster, and what Spinstress::Trace::Probe::Code::Lwlocks has found.
sub new
{
	my ($class, $postmaster, $code) = @_;
	my $durations = Spinstress::Trace::Sample::WaitDurations->new;
	my %self =
	  (postmaster => $postmaster, code => $code, shared => Spinstress::Trace::Probe::Code::Memory->new($postmaster));

	die "this kernel does not list a process's children\n" unless -e "/proc/$postmaster/task/$postmaster/children";
	$durations->count_wake_ups_by(\&Spinstress::Trace::Sample::Postmaster::wake_ups);
	return bless {
		%self,
		durations => $durations,
		processes => {},
		holders => {},
		holds => {},
		time => time,
		began => time
	  },
	  $class;
}

sub _memory
{
	my ($self, $process) = @_;
	my $memory = $process->{memory} // Spinstress::Trace::Probe::Code::Memory->new($process->{pid});

	$process->{memory} = $memory if keys %{ $self->{processes} } <= $MAX_OPEN;
	return $memory;
}

# The cluster's processes.  Each has its pid, and the number of the LWLock's event that it "waits" for, or 0.
# One that neither does so nor sleeps for want of work "is_at_work".
sub _processes
{
	my ($self) = @_;
	my ($postmaster, $variable) = ($self->{postmaster}, $self->{code}{my_wait_event_info});
	my @pids = Spinstress::Trace::Sample::Postmaster::children($postmaster);
	my @processes = map { $self->{processes}{$_} // { pid => $_ } } @pids;

	$self->{processes} = { map { ($_->{pid} => $_) } @processes };
	for my $process (@processes)
	{
		my $address = $process->{address} // $self->_memory($process)->pointer($variable);
		my $event = abs($address - $variable) < $NEARBY ? 0 : $self->{shared}->int32($process->{address} = $address);

		$process->{waits} = ($event & 0xff000000) == $Spinstress::Trace::Probe::LwlockProgram::LWLOCK ? $event : 0;
		$process->{is_at_work} = !$process->{waits} && !$AT_REST{ $event >> 24 };
		$process->{is_in_io} = $event >> 24 == $IO;
	}
	return @processes;
}

# The locks that a process holds and others wait for.  Each has the process, the lock's address and its event.
sub _holds
{
	my ($self, $process) = @_;
	my $memory = $self->_memory($process);
	my $count = min($memory->int32($self->{code}{held_count}), $MAX_HELD) or return;

	return map {
		my ($tranche, $waiter) = unpack 'S x6 L', $memory->bytes($_, 12) . "\xff" x 12;
		my $event = $Spinstress::Trace::Probe::LwlockProgram::LWLOCK + $tranche;

		$waiter < 0x7fffffff ? { process => $process, lock => $_, event => $event } : ()
	} unpack '(Q x8)*', $memory->bytes($self->{code}{held}, 16 * $count);
}

# Share some waiting for an event among its holds.  A holder that waits for another lock passes its share on.
sub _charge
{
	my ($by_event, $event, $waiters, %passed) = @_;
	my @holds = @{ $by_event->{$event} // [] };

	for my $hold (@holds)
	{
		my $next = $hold->{process}{waits};

		if ($by_event->{$next} && $next != $event && !$passed{$next})
		{
			_charge($by_event, $next, $waiters / @holds, %passed, $event => 1);
		}
		else { $hold->{waiters} += $waiters / @holds }
	}
	return;
}

sub _note_holder
{
	my ($self, $hold) = @_;
	my ($pid, $memory) = ($hold->{process}{pid}, $self->_memory($hold->{process}));
	my $state = (Spinstress::Trace::Sample::Postmaster::status($pid) // return)->{state};
	my $query = $memory->string($memory->pointer($self->{code}{debug_query_string}));
	my $holders = $self->{holders};

	delete @$holders{ grep { sum0(values %{ $holders->{$_}{states} }) < 3 } keys %$holders }
	  if keys %$holders > $MAX_HOLDERS;

	my $holder = $holders->{"$pid $hold->{event}"} //= { pid => $pid, event => $hold->{event}, queries => {} };
	my $shape = Spinstress::Trace::Sample::Query::shape($query);

	# On some file systems, such as those over a network, a wait for the disk is an ordinary sleep.
	$state = 'D' if $state eq 'S' && $hold->{process}{is_in_io};
	$holder->{states}{$state}++;
	($holder->{queries}{$shape} //= { text => $query })->{count}++
	  if $holder->{queries}{$shape} || keys %{ $holder->{queries} } < $MAX_QUERIES;
	return $holder;
}

# A busy lock may be found with one holder in sample after sample.  It was held throughout only if a waiter slept on.
sub _follow_holds
{
	my ($self, $now, @holds) = @_;
	my (%slept, %going_on);

	$slept{ $_->{number} } //= $_->{seconds} for $self->{durations}->current;
	for my $hold (grep { $_->{waiters} } @holds)
	{
		my $key = "$hold->{process}{pid} $hold->{lock}";
		my $holder = $self->_note_holder($hold) // next;
		my $before = $self->{holds}{$key};
		my $seconds = $before ? min($before->{seconds} + $now - $self->{time}, $slept{ $hold->{event} } // 0) : 0;
		my $uncharged = $before
		  && $seconds > $before->{seconds} ? $before->{uncharged} + $hold->{waiters} * ($now - $self->{time}) : 0;

		if ($seconds >= $LONG_HOLD)
		{
			$holder->{caused} += $uncharged;
			$holder->{longest} = max($holder->{longest} // 0, $seconds);
			$uncharged = 0;
		}
		$going_on{$key} = { holder => $holder, seconds => $seconds, uncharged => $uncharged };
	}
	$self->{holds} = \%going_on;
	return;
}

# Find the holds.  Most holders are at work, so the many others are searched only if a lasting wait has none yet.
sub _find_holds
{
	my ($self, @processes) = @_;
	my @holds = map { $self->_holds($_) } grep { $_->{is_at_work} } @processes;
	my %is_found = map { ($_->{event} => 1) } @holds;

	return @holds
	  unless any { !$is_found{ $_->{number} } && $_->{seconds} >= $LONG_HOLD / 2 } $self->{durations}->current;
	return @holds, map { $self->_holds($_) } grep { !$_->{is_at_work} } @processes;
}

sub _sample
{
	my ($self) = @_;
	my $now = time;
	my @processes = $self->_processes;
	my @waiters = grep { $_->{waits} } @processes;
	my (%by_event, %waiting);

	$self->{durations}
	  ->add($now, map { +{ pid => $_->{pid}, event => "LWLock:$_->{waits}", number => $_->{waits} } } @waiters);

	my @holds = @waiters ? $self->_find_holds(@processes) : ();

	push @{ $by_event{ $_->{event} } }, $_ for @holds;
	$waiting{ $_->{waits} }++ for @waiters;
	_charge(\%by_event, $_, $waiting{$_}) for keys %waiting;
	$self->_follow_holds($now, @holds);
	$self->{time} = $now;
	$self->{samples}++;
	$self->{has_waiters} ||= @waiters;

	my $pause = $self->{has_waiters} ? min(max($PAUSE, $PAUSE_PER_COST * (time - $now)), $MAX_PAUSE) : $MAX_PAUSE;

	$self->{due} = time + (0.5 + rand) * $pause;
	return;
}

# Take samples as they are due, until this time.
sub sample_until
{
	my ($self, $until) = @_;

	while (time < $until)
	{
		$self->_sample if time >= ($self->{due} // 0);
		sleep max(min($self->{due}, $until) - time, 0);
	}
	return;
}

# The holders, by "pid event".  Each has its pid, the number of its event, its usual query, and how many samples found
# it in which of the "states" of ps.  One with long holds has the "longest", and the seconds of waiting that they have
# "caused".  If such a hold "goes_on", that has its seconds.
sub holders
{
	my ($self) = @_;

	for my $hold (grep { $_->{seconds} >= $LONG_HOLD } values %{ $self->{holds} })
	{
		$hold->{holder}{goes_on} = max($hold->{holder}{goes_on} // 0, $hold->{seconds});
	}
	for my $holder (values %{ $self->{holders} })
	{
		my ($usual) = sort { $b->{count} <=> $a->{count} } values %{ delete $holder->{queries} };
		$holder->{query} = $usual->{text};
	}
	return $self->{holders};
}

sub pids
{
	my ($self) = @_;
	return keys %{ $self->{processes} };
}

sub at_work
{
	my ($self) = @_;
	return grep { $self->{processes}{$_}{is_at_work} } $self->pids;
}

# For how many seconds we have sampled, and how many samples that was.
sub extent
{
	my ($self) = @_;
	return (time - $self->{began}, $self->{samples});
}

# The processes that wait for a stuck lock.  Each has its pid, the "number" of its event, and its seconds.
sub stuck
{
	my ($self) = @_;
	return map { +{ %$_{qw(pid number seconds)} } } $self->{durations}->stuck;
}

# What a process's memory and title tell of it, for want of a connection.
sub describe
{
	my ($self, $pid) = @_;
	my $memory = Spinstress::Trace::Probe::Code::Memory->new($pid);
	my $title = unpack 'Z*', proc_file($pid, 'cmdline');
	my %session = map { ($_->[0] => $memory->string($memory->pointer($self->{code}{ $_->[1] }))) }
	  [ application => 'application_name' ], [ query => 'debug_query_string' ];

	if (my ($user, $database, $doing) = $title =~ /(\S+) (\S+) (?:\[local\]|\S+\(\d+\)) ?(.*?) *\z/)
	{
		@session{qw(type user database state)} =
		  ('client backend', $user, $database, $doing =~ /^idle/ ? $doing : 'active');
	}
	else { ($session{type}) = $title =~ /.*: (.*?) *\z/ }
	return \%session;
}

1;
