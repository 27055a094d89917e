package Spinstress::Trace::Probe::Code::Spinlocks;

# Where a running server has the code that waits for a spinlock.  All processes of
# a cluster are forks of one, and have that code at the same addresses.
#
# Link-time optimisation moves it about.  gcc then inlines pg_usleep(), and splits off the half of
# perform_spin_delay() that sleeps, as a function with no name.  So we read what the code really calls.

use strict;
use warnings;

use List::Util qw(any first);

my $SLEEP_CALL = qr/^(?:addr32 +)?(?:call|bl)\b.*<(pg_usleep|nanosleep|select)[@>]/;
my $BYTES_BEFORE_SLEEP = 512;

# The instructions of the half that has been split off, up to the one to which its sleep returns.
sub _split_half
{
	my ($elf, @delay) = @_;

	for my $target (map { $_->{text} =~ /^(?:bnd +)?(?:jmp|b)\s+([[:xdigit:]]+) / ? hex $1 : () } @delay)
	{
		next if any { $_->{address} == $target } @delay;

		my @half = $elf->instructions($target, $BYTES_BEFORE_SLEEP);
		my $call = first { $half[$_]{text} =~ $SLEEP_CALL } 0 .. $#half - 1;

		return @half[ 0 .. $call + 1 ] if defined $call;
	}
	return;
}

# A path to the C library that the server has loaded, which an upgrade may since have replaced.
sub _libc
{
	my ($symbols) = @_;
	my $postmaster = $symbols->{postmaster};
	my $libc = first { $_->{path} =~ m{/(?:libc[.-]|ld-musl)[^/]*\z} } $symbols->mappings($postmaster);

	return $libc && sprintf '/proc/%d/map_files/%x-%x', $postmaster, @$libc{qw(start end)};
}

# Takes a Spinstress::Trace::Probe::Code::Symbols.  Returns:
#   s_lock, and delay, each as a list of address ranges;
#   instructions, which are those of s_lock();
#   inlined, if s_lock() has the delay inside, and so keeps its SpinDelayStatus in registers;
#   sleep, the function that both sleep by, and sleep_file, which has it.  Undef if that was not found.
sub of
{
	my ($symbols) = @_;
	my ($binary, $path, $elf, $bias) = @$symbols{qw(binary path elf bias)};
	my ($s_lock, $delay) = map {
		my @extent = $elf->symbol($_) or die "$path does not export $_, so it cannot be traced\n";
		[ $elf->instructions(@extent) ]
	} qw(s_lock perform_spin_delay);

	my @half = _split_half($elf, @$delay);
	my $entries = join '|', map { sprintf '%x', $_->{address} } $delay->[0], $half[0] // ();
	my $inlined = !any { $_->{text} =~ /\s(?:$entries) </ } @$s_lock;
	my ($sleep) = map { $_->{text} =~ $SLEEP_CALL } $inlined ? @$s_lock : (@$delay, @half);
	my $range = sub {
		[ map { $bias + $_->{address} } @_[ 0, -1 ] ]
	};

	return {
		s_lock => [ $range->(@$s_lock) ],
		delay => [ $range->(@$delay), @half ? $range->(@half) : () ],
		instructions => [ map { +{ %$_, address => $bias + $_->{address} } } @$s_lock ],
		inlined => $inlined,
		sleep => $sleep,
		sleep_file => ($sleep // '') eq 'pg_usleep' ? $binary : $sleep && _libc($symbols)
	};
}

1;
