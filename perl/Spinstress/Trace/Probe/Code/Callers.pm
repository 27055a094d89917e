package Spinstress::Trace::Probe::Code::Callers;

# Finds the function that holds an LWLock, from what is on the holder's stack.

use strict;
use warnings;

use List::Util qw(any first uniq);
use POSIX qw(uname);

use Spinstress::Server::Binary;
use Spinstress::System qw(proc_file);
use Spinstress::Trace::Probe::Code::Memory;

my $LOCK_FUNCTION = qr/^(?:LWLock|PGSemaphore|BufferLock|(?:Conditional|Un)?[lL]ock(?:Release)?Buffer)/;
my $TAKES_LOCK = qr/<(?:LWLock(?:Conditional)?Acquire\w*|(?:Conditional)?LockBuffer)[@>]/;

# How much of a stack is searched, and for how many functions.
my ($STACK_BYTES, $MAX_FUNCTIONS) = (16_384, 12);

# The target of the direct call that returns to an address, or undef.
sub _called
{
	my ($memory, $address) = @_;
	my $bytes = $memory->bytes($address - 5, 5);

	return if length $bytes < 5;
	if ((uname())[4] eq 'aarch64')
	{
		my $word = unpack 'x L', $bytes;
		return $word >> 26 == 0x25 ? $address - 4 + 4 * ((($word & 0x3ffffff) ^ 0x2000000) - 0x2000000) : undef;
	}

	my ($opcode, $distance) = unpack 'C l', $bytes;
	return $opcode == 0xe8 ? $address + $distance : undef;
}

# Takes a Spinstress::Trace::Probe::Code::Symbols, and return addresses of calls of a lock
# function, each with a list of pids.  Returns the places by those addresses.  A function that ends in a release
# jumps to it, and so is not on the stack.  It is then the one that was called.
sub of_returns
{
	my ($symbols, $pids) = @_;
	my (%stands_for, %wanted);

	for my $address (keys %$pids)
	{
		my @pids = uniq @{ $pids->{$address} };
		my $target = first { defined }
		  map { scalar _called(Spinstress::Trace::Probe::Code::Memory->new($_), $address) } $symbols->{postmaster},
		  $pids[0] // ();
		my ($start, undef, $name) = $target ? $symbols->extent_around($target, @pids) : ();

		$stands_for{$address} = $name && $start == $target && $name !~ $LOCK_FUNCTION ? $target + 1 : $address;
		$wanted{ $stands_for{$address} } = \@pids;
	}

	my $places = $symbols->places(\%wanted);
	return { map { $places->{ $stands_for{$_} } ? ($_ => $places->{ $stands_for{$_} }) : () } keys %stands_for };
}

# The place in which a process holds a lock now, or undef.  That is the innermost function on its stack that takes one.
# The kernel tells where a sleeping process is.  For a running one, we have the timer's last instruction and stack pointer.
sub of_hold
{
	my ($symbols, $pid, $running_at) = @_;
	my @sleeping_at = proc_file($pid, 'syscall') =~ /0x(\w+) 0x(\w+)$/;
	my ($stack, $instruction) =
	  @sleeping_at
	  ? map { Spinstress::Server::Binary::address($_) } @sleeping_at
	  : reverse @{ $running_at // return };
	my $memory = Spinstress::Trace::Probe::Code::Memory->new($pid);
	my %tried;

	for my $address ($instruction, map { $_ & (2**48 - 1) } unpack 'Q*', $memory->bytes($stack, $STACK_BYTES))
	{
		my $file = $symbols->file_at($address, $pid);

		next if !$file || $file->{name} =~ /^libc[.-]/;
		my ($start, $end, $name) = $symbols->extent_around($address, $pid) or next;

		next if $address == $start || $name =~ $LOCK_FUNCTION || $tried{$start}++;
		last if keys %tried > $MAX_FUNCTIONS;
		return { function => $name, file => $file->{name} }
		  if any { $_->{text} =~ $TAKES_LOCK } $file->{elf}->instructions($start - $file->{bias}, $end - $start);
	}
	return;
}

1;
