package Spinstress::Trace::Probe::HolderActivity;

# Says what the holders of an LWLock were mostly doing while others waited for them.
#
# The timer tells how long they were on a CPU.  For the rest, the samples of memory tell sleep from waiting for one.
# If those have seldom found them, the time went by between a waiter's wake-up and its taking the lock.

use strict;
use warnings;

use List::Util qw(any min sum0);

use Spinstress::Trace::Probe::LwlockProgram;
use Spinstress::Trace::Ranking qw(greatest);

# The samples of the timer that the holds must span.  Those of memory must have found them this often, or span this many.
my ($TIMER_SAMPLES, $FOUND, $MEMORY_SAMPLES) = (9, 3, 18);

# A page fault is taken to last at most this many seconds.
my $LONGEST_FAULT = 20e-6;

my $MOSTLY = 0.4;

# A holder of which this is said is no root blocker.
our $DISK = 'waiting for the disk';

# By the states of ps.
my %ASLEEP = (S => 'asleep', D => $DISK, T => 'stopped', t => 'stopped');

sub _on_cpu
{
	my ($kind, @holders) = @_;
	return sum0 map { $_->{on_cpu}[$kind] // 0 } @holders;
}

# Takes the timer's "rate" and "seconds" and the number of "samples" of memory, and holders.  Each has the number
# of its event, the seconds that it has "held" the lock in a second, the timer's samples "on_cpu" in a second, and
# its samples by "states".  Returns words for that, or nothing if it is not clear.
sub of
{
	my ($sampling, @holders) = @_;
	my ($rate, $samples) = @$sampling{qw(rate samples)};
	my $held = sum0 map { $_->{held} } @holders;
	my %states;

	# Both see only what is in a process's list of LWLocks.
	return if any { ($_->{number} & 0xff000000) != $Spinstress::Trace::Probe::LwlockProgram::LWLOCK } @holders;
	return if $held * $rate * $sampling->{seconds} < $TIMER_SAMPLES;
	for my $states (map { $_->{states} // () } @holders)
	{
		$states{$_} += $states->{$_} for keys %$states;
	}

	my ($user, $kernel, $faults) = map { _on_cpu($_, @holders) } @Spinstress::Trace::Probe::LwlockProgram::KINDS;
	my $faulting =
	  min($kernel / $rate, $faults * $Spinstress::Trace::Probe::LwlockProgram::FAULT_PERIOD * $LONGEST_FAULT);
	my %time = (running => ($user + $kernel) / $rate - $faulting, 'taking page faults' => $faulting);
	my $found = sum0 values %states;
	my $knows_sleep = $found >= $FOUND || $held * $samples >= $MEMORY_SAMPLES;

	$time{ $ASLEEP{$_} } += $states{$_} * min($held / $found, 2 / $samples)
	  for grep { $knows_sleep && $ASLEEP{$_} } keys %states;
	$time{ $knows_sleep ? 'waiting for a CPU' : 'off the CPU' } = $held - sum0 values %time;

	my ($greatest) = greatest(\%time);
	return $time{$greatest} >= $MOSTLY * $held ? $greatest : undef;
}

1;
