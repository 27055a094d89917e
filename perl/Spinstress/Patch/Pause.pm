package Spinstress::Patch::Pause;

# Writes the C code that pauses between two attempts on a lock, with only the parts that the
# options delay, count and backoff need.  It follows Pause() in src/locks/spinning.h.

use strict;
use warnings;

use List::Util qw(min);

use Spinstress::Patch::Code qw(comment block constants);

# For each delay other than the server's: its name, what it is, where it can be compiled, and its statements.
my $ARM64 = 'defined(__aarch64__)';
my %DELAYS = (
	isb => [
		'ISB', 'ISB flushes the pipeline, which takes some tens of cycles.',
		$ARM64, qq{__asm__ __volatile__("isb");\n}
	],
	arm_yield =>
	  [ 'YIELD', q{YIELD is ARM64's hint that we are in a spin loop.}, $ARM64, qq{__asm__ __volatile__("yield");\n} ],
	sb => [
		'SB',
		'SB, the speculation barrier, is an illegal instruction on older CPUs, so we ask the kernel whether it is available.  Older '
		  . 'assemblers know it only by its number, and older C libraries do not name HWCAP_SB, which is bit 29.',
		"$ARM64 && defined(__linux__)",
		<<'END' ],
static int	have_sb = -1;

if (unlikely(have_sb < 0))
	have_sb = (getauxval(AT_HWCAP) & (1UL << 29)) != 0;
if (have_sb)
	__asm__ __volatile__(".inst 0xd50330ff");
else
	SPIN_DELAY();
END
	wfe => [
		'WFE',
		'We consume any stale event, and then let WFE wait for the next store to the lock, unless the '
		  . 'bits that block us are already clear.  If the address of the lock is NULL, we use the ordinary delay.',
		$ARM64,
		<<'END' ]);
if (word == NULL)
	SPIN_DELAY();
else
	__asm__ __volatile__("sevl; wfe; ldxr w16, [%0]; tst w16, %w1;"
						 "b.eq 1f; wfe; 1:"
						 :: "r"(word), "r"(bits) : "x16", "cc", "memory");
END

# One WFE may last until the kernel's next event, up to 100 us later, and a PAUSE takes about 20 ns.
my $PAUSES_PER_WFE = 5000;

# With no delay instruction, each of several delays is a multiplication, as in RepeatDelay().
my $MULTIPLYING = <<'END';
/*
 * Spend a few cycles on each delay, without any hint to the CPU.  Each
 * multiplication depends on the one before it, so that they cannot overlap.
 */
static inline void
multiply(int delays)
{
	uint32		product = delays;

	while (delays-- > 0)
	{
		product *= product;
#ifdef __GNUC__
		__asm__ __volatile__("" : "+r"(product));
#else
		SPIN_DELAY();
#endif
	}
}

END

# Takes a strategy's options, and whether the tree has pg_prng.
sub new
{
	my ($class, $options, $has_prng) = @_;
	my $self = bless { delay => 'cpu', count => 1, backoff => 0, %$options, has_prng => $has_prng }, $class;

	$self->{delay} = 'cpu' if $self->{delay} eq 'pause';
	$self->{count} = min($self->{count}, $self->{backoff}) if $self->{backoff};
	return $self;
}

sub backs_off
{
	my ($self) = @_;
	return $self->{backoff} > 0;
}

sub needs_word
{
	my ($self) = @_;
	return $self->{delay} eq 'wfe';
}

# Return the length of the longest pause, as a rough number of PAUSE instructions.
sub longest
{
	my ($self) = @_;
	return ($self->{backoff} || $self->{count}) * ($self->needs_word ? $PAUSES_PER_WFE : 1);
}

sub _repeats
{
	my ($self) = @_;
	return $self->{backoff} || $self->{count} > 1;
}

sub _multiplies
{
	my ($self) = @_;
	return $self->{delay} eq 'none' && $self->_repeats;
}

# Return sentences that say how this pause differs from the server's single delay instruction.
sub description
{
	my ($self) = @_;
	my $instruction = $DELAYS{ $self->{delay} };
	my @sentences;

	if ($self->{backoff})
	{
		push @sentences, "The pause between two attempts doubles from $self->{count} to $self->{backoff} delay "
		  . q{instructions, with random jitter, so that waiters leave the lock's cache line to its holder.};
	}
	elsif ($self->{count} > 1)
	{
		push @sentences, "The pause between two attempts is $self->{count} delay instructions long, so that waiters "
		  . 'disturb the holder less often.';
	}
	elsif ($self->{delay} eq 'none')
	{
		push @sentences, 'There is no delay instruction between two attempts.';
	}
	push @sentences, "The delay instruction is $instruction->[0] where that is available." if $instruction;
	push @sentences, 'The delay instruction is a multiplication.' if $self->_multiplies;
	return @sentences;
}

# Return the #include lines for any system headers that the code needs.
sub system_includes
{
	my ($self) = @_;
	return $self->{delay} eq 'sb' ? "#if $DELAYS{sb}[2]\n#include <sys/auxv.h>\n#endif\n" : ();
}

sub needs_prng
{
	my ($self) = @_;
	return $self->{backoff} && $self->{has_prng};
}

sub _delay_function
{
	my ($self) = @_;
	my (undef, $explanation, $condition, $code) = @{ $DELAYS{ $self->{delay} } // return };
	my $parameters = $self->needs_word ? 'volatile void *word, uint32 bits' : 'void';

	return
		comment("Execute one delay instruction.  $explanation")
	  . block("static inline void\nwait_delay($parameters)", "#if $condition\n$code#else\nSPIN_DELAY();\n#endif\n")
	  . "\n";
}

sub _backoff_function
{
	my ($self) = @_;
	my $random = $self->{has_prng} ? 'pg_prng_uint32(&pg_global_prng_state)' : 'random()';

	return constants(
		'The bounds of the pause between two attempts, in delay instructions.  A longer pause disturbs the holder less, '
		  . 'but may leave the lock idle for longer once it is released.',
		MIN_DELAYS_PER_PAUSE => $self->{count},
		MAX_DELAYS_PER_PAUSE => $self->{backoff}),
	  comment(
		'Choose the number of delay instructions in the next pause.  *limit is 0 at the start of a wait, and doubles '
		  . 'with each pause.  We subtract up to half at random, so that waiters do not retry in step.'), <<"END";
static inline int
next_pause(int *limit)
{
	uint32		jitter = $random;

	*limit = Min(Max(2 * *limit, MIN_DELAYS_PER_PAUSE), MAX_DELAYS_PER_PAUSE);
	return *limit - jitter % (*limit / 2 + 1);
}

END
}

# Return the constants and functions that must come before the function that pauses.
sub definitions
{
	my ($self) = @_;
	my @delay = $self->_multiplies ? $MULTIPLYING : $self->_delay_function;

	return ($self->_backoff_function, @delay) if $self->{backoff};
	return @delay if $self->{count} == 1;

	my $explanation = 'The pause between two attempts, in delay instructions.  A longer one disturbs the holder less, '
	  . 'but may leave the lock idle for longer once it is released.';
	return (constants($explanation, DELAYS_PER_PAUSE => $self->{count}), @delay);
}

# Return the C statement that pauses, which may be empty.  $limit names the variable for a backoff's limit, and
# $word has the arguments for WFE.
sub statement
{
	my ($self, $limit, $word) = @_;
	my $delay =
	  $DELAYS{ $self->{delay} } ? 'wait_delay(' . ($self->needs_word ? $word : '') . ");\n" : "SPIN_DELAY();\n";
	my $count = $self->{backoff} ? "next_pause(&$limit)" : 'DELAYS_PER_PAUSE';

	return "multiply($count);\n" if $self->_multiplies;
	return "for (int i = $count; i > 0; i--)\n\t$delay" if $self->_repeats;
	return $self->{delay} eq 'none' ? '' : $delay;
}

1;
