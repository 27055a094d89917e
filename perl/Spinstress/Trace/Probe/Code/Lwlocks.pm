package Spinstress::Trace::Probe::Code::Lwlocks;

# Where a running server has the code of its LWLocks, and the variables that tell who holds and who waits.

use strict;
use warnings;

use Spinstress::Trace::Probe::Code::Frames;
use Spinstress::Trace::Probe::Code::Memory;

my @VARIABLES = qw(PostmasterPid my_wait_event_info debug_query_string application_name);

# From version 19 on, a buffer's content lock is no LWLock, but its waiters sleep in the same way.
my @RELEASES = qw(LWLockRelease LockBuffer UnlockBuffer UnlockReleaseBuffer);

# The time in these is the LWLocks' cost on the CPU.
my @BUSY =
  qw(LWLockAcquire LWLockRelease LWLockConditionalAcquire LWLockAcquireOrWait LWLockWaitForVar LWLockUpdateVar);

# The count is the only integer that is loaded from an address, and the array is the first other address.
sub _held_on_x86
{
	my (@texts) = @_;
	my ($count, $array);

	for my $text (@texts)
	{
		my ($address) = $text =~ /# ([[:xdigit:]]+) </ ? $1 : $text =~ /0x([[:xdigit:]]{6,8})\b/ or next;

		if ($text =~ /^(?:movslq|cmpl) |^mov +[^\$]*,%(?:e\w\w|r\d+d)\b/) { $count //= hex $address }
		else { $array //= hex $address }
	}
	return ($count, $array);
}

# Addresses are built in registers, from a page and offsets.
sub _held_on_arm
{
	my (@texts) = @_;
	my (%register, $count, $array);

	for my $text (@texts)
	{
		if ($text =~ /^adrp\s+(x\d+), ([[:xdigit:]]+)/) { $register{$1} = hex $2 }
		elsif ($text =~ /^add\s+(x\d+), (x\d+), #(0x\w+)\z/) { $register{$1} = $register{$2} && $register{$2} + hex $3 }
		elsif ($text =~ /^(ldr\s+w|ldrsw\s+x|ldr\s+x)\d+, \[(x\d+)(?:, #(\d+))?[],]/ && $register{$2})
		{
			my $address = $register{$2} + ($3 // 0);
			if (index($1, 'w') >= 0) { $count //= $address }
			else { $array //= $address }
		}
	}
	return ($count, $array);
}

# Each process lists the LWLocks that it holds, in num_held_lwlocks and held_lwlocks.  Those are static, but they are
# all that LWLockHeldByMe() looks at.  Takes the texts of its instructions, and returns their addresses, or nothing.
sub held_list
{
	my (@texts) = @_;
	my ($count, $array) = (grep { /^adrp/ } @texts) ? _held_on_arm(@texts) : _held_on_x86(@texts);

	return $count && $array ? ($count, $array) : ();
}

# Takes a Spinstress::Trace::Probe::Code::Symbols.  Returns the addresses of the variables by their names, and:
#   binary, and postmaster, which is what PostmasterPid has in the cluster's processes;
#   held_count and held, the addresses of that list;
#   frames, which a probe steps over to get to the function that takes or releases a lock;
#   busy, a list of address ranges.
sub of
{
	my ($symbols) = @_;
	my ($elf, $bias) = @$symbols{qw(elf bias)};
	my $unknown = "the code of this build's LWLocks could not be read\n";
	my %code = map { ($_ => ($symbols->extent($_))[0] // die $unknown) } @VARIABLES,
	  qw(PGSemaphoreLock PGSemaphoreUnlock LWLockHeldByMe LWLockAcquire LWLockRelease);
	my @held = held_list(map { $_->{text} } $elf->instructions($elf->symbol('LWLockHeldByMe'))) or die $unknown;
	my @acquire = $elf->instructions($elf->symbol('LWLockAcquire'));
	my @frames = (
		Spinstress::Trace::Probe::Code::Frames::of_releases($elf, @RELEASES),
		[ (map { $_->{address} } @acquire[ 0, -1 ]), (Spinstress::Trace::Probe::Code::Frames::size(@acquire))[0] ]);

	return {
		%code,
		binary => $symbols->{binary},
		postmaster => Spinstress::Trace::Probe::Code::Memory->new($symbols->{postmaster})->int32($code{PostmasterPid})
		  || die($unknown),
		held_count => $bias + $held[0],
		held => $bias + $held[1],
		frames => [ map { [ $bias + $_->[0], $bias + $_->[1], $_->[2] ] } @frames ],
		busy => [ map { @$_ ? [ $_->[0], $_->[0] + $_->[1] - 1 ] : () } map { [ $symbols->extent($_) ] } @BUSY ]
	};
}

1;
