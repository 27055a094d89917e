package Spinstress::Trace::Probe::Code::Frames;

# The stack frames of the server's lock functions.  On x86-64 a server may have
# no frame pointers, so a probe gets to a caller by the sizes that we read from the code.

use strict;
use warnings;

use List::Util qw(first);

# How much of a function is read if it has no symbol, and how many calls deep the waking of a waiter may be.
my ($UNNAMED_LENGTH, $DEPTH) = (1024, 2);

my $BRANCH = qr/^(?:addr32 +|bnd +)?(?:call|jmp|bl?)\s+([[:xdigit:]]+) <(.*)>/;

# The size of the frame that some instructions build, and the address of the last that does so.
sub size
{
	my (@instructions) = @_;
	my ($size, $built) = (0, 0);

	for my $instruction (@instructions)
	{
		next unless $instruction->{text} =~ /^(?:push|sub\w* +\$(0x\w+),%rsp)/;
		($size, $built) = ($size + (defined $1 ? hex $1 : 8), $instruction->{address});
	}
	return ($size, $built);
}

# Find out whether a function leads to one that is in %$frames, and add it and any between.  The compiler
# decides which static functions remain, and a stripped file has no names for them, so we follow the calls.
sub _explore
{
	my ($elf, $frames, $depth, $start, $length) = @_;
	my @code = $elf->instructions($start, $length // $UNNAMED_LENGTH) or return 0;
	my @calls = grep { $_->{target} < $start || $_->{target} > $code[-1]{address} }
	  map { $code[$_]{text} =~ $BRANCH ? { index => $_, target => hex $1, name => $2 } : () } 0 .. $#code;
	my @static = $depth ? grep { $_->{name} =~ /Wakeup|Unlock|Release|\+0x/ && $_->{name} !~ /\.cold/ } @calls : ();
	my $call = (first { exists $frames->{ $_->{target} } } @calls)
	  // (first { _explore($elf, $frames, $depth - 1, $_->{target}) } @static) // return 0;

	$frames->{$start} = [ $start, $code[-1]{address}, (size(@code[ 0 .. $call->{index} ]))[0] ];
	return 1;
}

# The functions from these releases down to PGSemaphoreUnlock(), with the innermost first where they overlap.
# Each is a list of its first address, its last, and the size of its frame, in the file's own terms.
sub of_releases
{
	my ($elf, @names) = @_;
	my %frames = (($elf->symbol('PGSemaphoreUnlock'))[0] => undef);

	for my $name (@names)
	{
		my @extent = $elf->symbol($name) or next;
		_explore($elf, \%frames, $DEPTH, @extent);
	}

	my @frames = sort { $b->[0] <=> $a->[0] } grep { defined } values %frames;
	return @frames;
}

1;
