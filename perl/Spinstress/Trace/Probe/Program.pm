package Spinstress::Trace::Probe::Program;

# Writes the bpftrace program that watches one cluster's waits for spinlocks.
#
# Every wait for a spinlock, a buffer header or an LWLock's wait list is a loop around
# perform_spin_delay(), which now and then sleeps.  Timer samples find the spinning, and a probe
# on what it calls finds the sleeps.  Neither runs on the way into or out of a lock, so both can
# stay for the whole trace.  Each time, the waiter's stack tells which lock it wants.

use strict;
use warnings;

use POSIX qw(uname);

use Spinstress::Trace::Interval;
use Spinstress::Trace::Probe::Code::Frames;

# A sleep may end this many nanoseconds late.
our $LATE = 0.25e9;

# The program has to end by itself, because old versions of bpftrace can miss a signal.
my $CLOCK = <<'END';
interval:ms:50 {
    if (@ended == 0) { printf("attached\n"); }
    @ended = nsecs; @elapsed = elapsed;
    if (elapsed >= {most} || elapsed >= {least} && nsecs >= {deadline} || {is_spent}) { exit(); }
}
END

# Every key has a pid, so plain sums are safe.  count() and sum() would allocate a map for each CPU.
my $SPINNING = <<'END';
profile:hz:{rate} {
    {at_sample}
    if (IN_S_LOCK($ip) || IN_DELAY($ip)) {
        {find_site}
        @spun[elapsed / {stretch}, pid, $caller, $file, $line, $function]++;
    }
    {sample_more}
}
END

# A wait's first sleep is of 1,000 us.  They then grow by up to twice, and beyond a second begin again.
my $SLEEPING = <<'END';
uprobe:{sleep_file}:{sleep} {
    {at_entry}
    if (IN_S_LOCK($ip) || IN_DELAY($ip)) {
        $us = (uint64) ({microseconds});
        {find_site}
        @slept[elapsed / {stretch}, pid, $caller, $file, $line, $function] += (int64) $us;
        $until = @until[pid, $caller, $file, $line, $function];
        if ($until == 0 || ($us == 1000 && (@length[pid] < 500000 || nsecs > $until + {late}))) {
            @freed[pid, $caller, $file, $line, $function] = $until;
            @began[pid] = nsecs - 1000 * $us;
        }
        @until[pid, $caller, $file, $line, $function] = nsecs + 1000 * $us;
        @length[pid] = $us;
    }
}
END

# The length of a sleep, from the arguments of each function that may be used for it.
my %MICROSECONDS = (
	pg_usleep => 'arg0',
	nanosleep => '*uptr((uint64 *) arg0) * 1000000 + *uptr((uint64 *) (arg0 + 8)) / 1000',
	select => '*uptr((uint64 *) arg4) * 1000000 + *uptr((uint64 *) (arg4 + 8))');

# Within 24 words of the top of the stack is the wait's SpinDelayStatus: two counts of up to 1,000, the length
# of a sleep, and then file, line and function.  $s_lock_sp becomes the stack pointer of s_lock().
# There are few casts, since for each of those, old versions search all of a file's debug information.
my $FIND_SITE = <<'END';
$zero = (uint64) 0; $caller = $zero; $file = $zero; $line = $zero; $function = $zero;
$s_lock_sp = $zero; $in_delay = IN_DELAY($ip);
if (IN_S_LOCK($ip)) { $s_lock_sp = $sp; }
if ({has_status}) {
    $stack = uptr((uint64 *) $sp); $i = $zero;
    while ($i < 24) {
        if ($file == 0) {
            $word = *($stack + $i);
            if ($in_delay && IN_S_LOCK($word)) { $s_lock_sp = $sp + 8 * $i + 8; }
            if (($word & 0x000003ff000003ff) == $word) {
                $file = *($stack + $i + 2); $line = *($stack + $i + 3) & 0xffffffff; $function = *($stack + $i + 4);
                if ($line == 0 || $line > 100000 || $file < 0x100000 || $file > $sp ||
                    $file > $function + 0x1000000 || $function > $file + 0x1000000) { $file = $zero; }
            }
        }
        $i++;
    }
}
{find_caller}
if ($file == 0) { $line = $zero; $function = $zero; if ({has_status}) { $caller = $zero; } }
END

# For each CPU: where the waiter is at a sample and on entry to a function, and where s_lock() returns
# to.  On ARM64, s_lock() may call the compiler's helper for an atomic operation, which is spinning
# too, and a saved return address may have a signature in its upper bits.
my %CPU = (
	x86_64 => {
		at_sample => '$ip = reg("ip"); $sp = reg("sp");',
		at_entry => '$ip = *uptr((uint64 *) reg("sp")); $sp = reg("sp") + 8;',
		find_caller =>
		  'if ($s_lock_sp != 0 && {has_frame}) { $caller = *uptr((uint64 *) ($s_lock_sp + {frame_size})); }'
	},
	aarch64 => {
		at_sample =>
		  '$ip = reg("pc"); $sp = reg("sp"); if (!IN_DELAY($ip) && IN_S_LOCK(reg("r30"))) { $ip = reg("r30"); }',
		at_entry => '$ip = reg("r30"); $sp = reg("sp");',
		find_caller => <<'END' });
$frame = reg("r29");
$saved = *uptr((uint64 *) ($frame + 8)) & 0xffffffffffff;
if (IN_S_LOCK($saved)) { $caller = *uptr((uint64 *) (*uptr((uint64 *) $frame) + 8)) & 0xffffffffffff; }
else if (IN_S_LOCK($ip) || IN_S_LOCK(reg("r30"))) { $caller = $saved; }
END

# The size of s_lock()'s frame does not hold while that is being built or taken down.
sub _frame
{
	my (@instructions) = @_;
	my ($size, $built) = Spinstress::Trace::Probe::Code::Frames::size(@instructions);

	return (
		frame_size => $size,
		has_frame => join ' && ',
		'(IN_DELAY($ip) || $ip > ' . $built . ')',
		map { '$ip != ' . $_->{address} } grep { $_->{text} =~ /^(?:pop|ret)/ } @instructions);
}

# Write a test of whether an address is in one of some ranges.
sub within
{
	my ($address, @ranges) = @_;
	return '(' . (join(' || ', map { "$address >= $_->[0] && $address <= $_->[1]" } @ranges) || 0) . ')';
}

# The program for the code that Spinstress::Trace::Probe::Code::Spinlocks has found, with $rate samples a second on each CPU.  $more has
# parts to add, as Spinstress::Trace::Probe::LwlockProgram writes them.  The program runs for the "least" to the "most"
# seconds, and within those up to a "deadline", in seconds since boot.
sub text
{
	my ($code, $rate, $more, %seconds) = @_;
	my $program = $CLOCK . $SPINNING . ($code->{sleep_file} ? $SLEEPING : '') . '{more_probes}';
	my %part = (
		%{ $CPU{ (uname())[4] } },
		%$code{qw(sleep sleep_file)},
		_frame(@{ $code->{instructions} }),
		has_status => $code->{inlined} ? 'IN_DELAY($ip)' : '$ip != 0',
		find_site => $FIND_SITE,
		microseconds => $MICROSECONDS{ $code->{sleep} // '' },
		rate => $rate,
		late => $LATE,
		(map { ($_ => sprintf '%.0f', 1e9 * $seconds{$_}) } keys %seconds),
		stretch => int(1e9 * $seconds{most} / $Spinstress::Trace::Interval::STRETCHES),
		is_spent => 0,
		sample_more => '',
		more_probes => '',
		%$more);

	1 while $program =~ s/\{(\w+)\}/$part{$1}/g;
	return $program =~ s/IN_(S_LOCK|DELAY)\((\$\w+|reg\(.*?\))\)/within($2, @{ $code->{ lc $1 } })/ger;
}

1;
