package Spinstress::Trace::Probe::LwlockProgram;

# Writes the parts of the bpftrace program that find who makes others wait for LWLocks, and why.
#
# A waiter sleeps on its semaphore, and the holder wakes it once it has released the lock.  So probes on those two
# calls cost nothing while nobody waits, and each sleep can be charged to the process and function that end it.

use strict;
use warnings;

use POSIX qw(uname);

use Spinstress::Trace::Probe::Program;

# One page fault in this many is sampled.
our $FAULT_PERIOD = 17;

# The class of an LWLock's wait event, whose other bits are the lock's tranche.
our $LWLOCK = 0x01000000;

# A sample of a holder finds it in the server's code, in the kernel, or in a page fault.
our @KINDS = (0, 1, 2);

# Old versions search all of a file's debug information for each cast, so we index memory from two null pointers.
my $BEGIN = <<'END';
$ints = uptr((uint32 *) 0); $words = uptr((uint64 *) 0); $none = (uint64) 0;
$is_ours = *($ints + {PostmasterPid} / 4) == {postmaster};
END

# @asleep has when a process fell asleep, its pid and its wait event.  @woken has when it was last woken, how long
# it has slept in all, and the pid, event and place that were mostly to blame for its last sleep.
#
# The waker may only be passing the lock on.  The time for which it slept too is charged to whom it had to blame,
# and only the rest is its own.  @held has the total and the longest of a process's own times, and its last release.
#
# A waker can come before its waiter has fallen asleep.  The semaphore's second word counts those who have.
# No process has the pid 0: that line tells new versions the types of maps which are read before they are written.
my $SEMAPHORES = <<'END';
uprobe:{binary}:PGSemaphoreLock {
    {begin}
    if (pid == 0) { @woken[$none] = ($none, $none, $none, $none, $none); @held[$none, $none] = ($none, $none, $none); }
    if ($is_ours) {
        @asleep[arg0] = (nsecs, $none + pid, $none + *($ints + *($words + {my_wait_event_info} / 8) / 4));
    }
}
uprobe:{binary}:PGSemaphoreUnlock {
    {begin}
    @wake_ups[cpu]++;
    if (@wake_ups[cpu] > {budget}) { @spent = 1; }
    $sleep = @asleep[arg0];
    if ($is_ours && $sleep.2 != 0 && *($ints + arg0 / 4 + 1) != 0) {
        {at_entry}
        {unwind} {step} {step} {step}
        $now = nsecs; $me = $none + pid; $mine = @woken[$me];
        $from = $mine.0 > $sleep.0 ? $mine.0 : $sleep.0;
        $own = $now - $from; $passed = $from - $sleep.0;
        $slept = @woken[$sleep.1].1 + $own + $passed;
        @caused[$me, $sleep.2, $place] = @caused[$me, $sleep.2, $place] + $own;
        if ($passed > 0) { @caused[$mine.2, $mine.3, $mine.4] = @caused[$mine.2, $mine.3, $mine.4] + $passed; }
        if ($passed > $own) { @woken[$sleep.1] = ($now, $slept, $mine.2, $mine.3, $mine.4); }
        else { @woken[$sleep.1] = ($now, $slept, $me, $sleep.2, $place); }
        $held = @held[$me, $sleep.2];
        $hold = $held.2 > $from ? $now - $held.2 : $own;
        @held[$me, $sleep.2] = ($held.0 + $hold, $hold > $held.1 ? $hold : $held.1, $now);
    }
}
END

# $event becomes that of the last or the first lock that the process holds, if somebody waits for it.  An
# LWLock begins with its tranche, and its third word is its first waiter, which is out of range if there is none.
my $FIND_HELD = <<'END';
$event = $none; $count = $none + *($ints + {held_count} / 4);
if ($count > 0) {
    $lock = *($words + {held} / 8 + 2 * $count - 2);
    if (*($ints + $lock / 4 + 2) >= 0x7fffffff) { $lock = *($words + {held} / 8); }
    if (*($ints + $lock / 4 + 2) < 0x7fffffff) { $event = $none + {lwlock} + (*($ints + $lock / 4) & 0xffff); }
}
END

# The timer finds holders that are on a CPU, and the time that goes into taking and releasing.
my $SAMPLE = <<'END';
{begin}
if ($is_ours) {
    {find_held}
    if ($event != 0) {
        @holding[pid, $event, $none + ($ip >> 63)]++;
        if ($ip >> 63 == 0) { @running_at[pid] = ($ip, $sp); }
    }
    {at_helper}
    if ({is_busy}) {
        {unwind} {step} {step}
        @busy[elapsed / {stretch}, $place]++;
    }
}
END

my $FAULTS = <<'END';
software:page-faults:{fault_period} {
    {begin}
    if ($is_ours) {
        {at_sample}
        @faults[$ip]++;
        {find_held}
        if ($event != 0) { @holding[pid, $event, $none + {fault}]++; }
    }
}
END

# A step goes from a $place in one of the lock functions to its caller.  ARM64 always has frame pointers.
sub _unwinding
{
	my ($code) = @_;
	my $within = \&Spinstress::Trace::Probe::Program::within;
	my @frames = @{ $code->{frames} };

	return (
		unwind => '$place = $ip; $top = reg("r29");',
		step => 'if '
		  . $within->('$place', @frames)
		  . ' { $place = *($words + $top / 8 + 1) & 0xffffffffffff; $top = *($words + $top / 8); }',
		at_helper => 'if (!{is_busy} && ' . $within->('reg("r30")', @{ $code->{busy} }) . ') { $ip = reg("r30"); }'
	) if (uname())[4] eq 'aarch64';
	return (
		unwind => '$place = $ip; $top = $sp;',
		step => '$size = $none; '
		  . join(' else ', map { 'if ' . $within->('$place', $_) . " { \$size = \$none + $_->[2] + 8; }" } @frames)
		  . ' if ($size > 0) { $top = $top + $size; $place = *($words + $top / 8 - 1); }',
		at_helper => '');
}

# Takes what Spinstress::Trace::Probe::Code::Lwlocks has found, and how many wake-ups on one CPU end the program.
sub parts
{
	my ($code, $budget) = @_;

	return {
		%$code{qw(binary postmaster PostmasterPid my_wait_event_info held_count held)},
		_unwinding($code),
		begin => $BEGIN,
		find_held => $FIND_HELD,
		is_busy => Spinstress::Trace::Probe::Program::within('$ip', @{ $code->{busy} }),
		lwlock => $LWLOCK,
		fault => $KINDS[-1],
		fault_period => $FAULT_PERIOD,
		budget => int $budget,
		is_spent => '@spent != 0',
		sample_more => $SAMPLE,
		more_probes => $SEMAPHORES . $FAULTS
	};
}

1;
