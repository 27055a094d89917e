package Spinstress::Patch::Loop;

# Writes the C code in which s_lock() waits as a strategy does, with only the parts that
# its options need.  It follows SpinUntil() in src/locks/spinning.h.
#
# Every sleep goes through the server's perform_spin_delay(), which keeps the wait event
# and the check for a stuck spinlock.

use strict;
use warnings;

use List::Util qw(max min pairmap);
use Text::Wrap ();

my $SERVERS_FIRST_SLEEP = 1_000_000;

# A waiter that never sleeps would never be found stuck.  So it goes over to the server's way after
# about this many delay instructions, which take seconds with PAUSE.  A yield counts as some of them.
my ($DELAYS_WITHOUT_SLEEP, $DELAYS_PER_YIELD) = (100_000_000, 10);

# For each instruction of ARM64: a comment, and the inline assembly.
my %ARM64 = (
	isb => [ 'ISB flushes the pipeline.', '"isb"' ],
	arm_yield => [ 'YIELD is the hint for a spin loop.', '"yield"' ],
	sb => [ 'This is SB, the speculation barrier.  A CPU that lacks it raises SIGILL.', '".inst 0xd50330ff"' ],
	wfe => [
		'Use up any stale event, and wait with WFE for the next store to the lock.',
		qq{"sevl; wfe; ldxr w16, [%0]; cbz w16, 1f; wfe; 1:" \\\n\t\t\t\t\t\t :: "r"(lock) : "x16", "memory"}
	]);

# Takes a row of _spinstress_ways(), and then: status (the name of the function's
# SpinDelayStatus), has_prng, and x86, where the server's TAS_SPIN() reads first.
sub new
{
	my ($class, $way, %tree) = @_;
	my %server = (test => 'server', delay => 'cpu', count => 1, backoff => 0, park => 'sleep');
	my $self = bless { %server, first_sleep => $SERVERS_FIRST_SLEEP, %{ $way->{options} }, %tree }, $class;

	$self->{name} = $way->{strategy};
	$self->{delay} = 'cpu' if $self->{delay} eq 'pause';
	$self->{count} = min($self->{count}, $self->{backoff}) if $self->{backoff};
	$self->{first_sleep} = undef if $self->{first_sleep} == $SERVERS_FIRST_SLEEP || $self->{park} ne 'sleep';
	$self->{parks_as_server} =
	  $self->{park} eq 'sleep' && !$self->{spins} && !$self->{first_sleep} && $self->{delay} eq 'cpu';
	$self->{only_tries_differ} = $self->{parks_as_server} && $self->{count} == 1 && !$self->{backoff};
	return $self;
}

sub _indented
{
	my (@code) = @_;
	return join('', @code) =~ s/^(?=.)/\t/mgr;
}

sub _block
{
	my ($head, @code) = @_;
	return "$head\n{\n" . _indented(@code) . "}\n";
}

sub _comment
{
	my ($text) = @_;

	local ($Text::Wrap::columns, $Text::Wrap::unexpand) = (79, 0);    ## no critic (ProhibitPackageVars)
	return "/*\n" . Text::Wrap::wrap(' * ', ' * ', $text) . "\n */\n";
}

sub _try
{
	my ($self) = @_;

	return 'TAS(lock)' if $self->{test} eq 'never';
	return $self->{test} eq 'server' || $self->{x86} ? 'TAS_SPIN(lock)' : '*(lock) || TAS(lock)';
}

# What S_LOCK() is to try first; undef to leave it alone.
sub first_try
{
	my ($self) = @_;
	return $self->{test} ne 'always' ? undef : $self->{x86} ? $self->_try : '(' . $self->_try . ')';
}

# Does a wait still adjust spins_per_delay?
sub adapts
{
	my ($self) = @_;
	return !$self->{spins} && $self->{park} ne 'never';
}

sub _counts_spins
{
	my ($self) = @_;
	return !$self->{parks_as_server} && $self->{park} ne 'never' && $self->{spins} != 1;
}

sub _spin_limit
{
	my ($self) = @_;
	return $self->{spins} ? 'SPINS_BEFORE_PARKING' : 'spins_per_delay';
}

sub _description
{
	my ($self) = @_;
	my $when = $self->{spins} == 1 ? 'after each failed try' : 'after every ' . $self->_spin_limit . ' tries';
	my %parking = (
		sleep => "A waiter sleeps $when.",
		yield => "A waiter yields the CPU $when.",
		never => 'A waiter keeps its CPU.');
	my $pausing =
	  $self->{backoff}
	  ? 'Back off exponentially between tries, with random jitter, to leave the holder alone.'
	  : 'The pause between tries is DELAYS_PER_TRY delays long.';

	return join '  ', $self->{backoff} || $self->{count} > 1 ? $pausing : (), $parking{ $self->{park} },
	  qq{In spinstress this is "$self->{name}".};
}

sub _tries_without_sleep
{
	my ($self) = @_;
	my $yields = $self->{park} eq 'yield' ? $DELAYS_PER_YIELD / ($self->{spins} || 1000) : 0;

	# One WFE may last until the kernel's next event, 100 us later.
	my $delays = ($self->{backoff} || $self->{count}) * ($self->{delay} eq 'wfe' ? 5000 : 1);
	return sprintf '%.0f', sprintf '%.1g', max($DELAYS_WITHOUT_SLEEP / ($delays + $yields), 10);
}

sub includes
{
	my ($self) = @_;
	return $self->{park} eq 'yield' ? "#include <sched.h>\n" : '';
}

# These go before the function.
sub definitions
{
	my ($self) = @_;
	my ($comment, $assembly) = @{ $ARM64{ $self->{delay} } // [] };
	my @constants = (
		  $self->{backoff} ? (MIN_DELAYS_PER_TRY => $self->{count}, MAX_DELAYS_PER_TRY => $self->{backoff})
		: $self->{count} > 1 ? (DELAYS_PER_TRY => $self->{count})
		: (),
		$self->_counts_spins && $self->{spins} ? (SPINS_BEFORE_PARKING => $self->{spins}) : (),
		$self->{first_sleep} ? (FIRST_SLEEP_USEC => int $self->{first_sleep} / 1000) : (),
		$self->{park} ne 'sleep' ? (TRIES_WITHOUT_SLEEP => $self->_tries_without_sleep) : ());

	return if $self->{only_tries_differ};
	return _comment($self->_description),
	  (pairmap { "#define $a" . "\t" x (8 - int((8 + length $a) / 4)) . "$b\n" } @constants), "\n",
	  $assembly ? <<"END" : ();
/* $comment */
#if defined(__aarch64__)
#define WAIT_DELAY(lock) \\
	__asm__ __volatile__($assembly)
#else
#define WAIT_DELAY(lock) SPIN_DELAY()
#endif

END
}

sub declarations
{
	my ($self) = @_;

	return map { "\t$_;\n" } $self->{backoff} ? "int\t\t\tlimit = MIN_DELAYS_PER_TRY" : (),
	  $self->_counts_spins ? "int\t\t\tspins = 0" : (),
	  $self->{park} ne 'sleep' ? "int\t\t\ttries = 0" : (),
	  $self->_multiplies ? "uint64\t\tbusy = 1" : ();
}

# With no delay instruction, each of several delays is a multiplication, as in RepeatDelay().
sub _multiplies
{
	my ($self) = @_;
	return $self->{delay} eq 'none' && ($self->{backoff} || $self->{count} > 1);
}

# The paragraphs of code that pause between two tries.
sub _pause
{
	my ($self) = @_;
	my $delay = { cpu => "SPIN_DELAY();\n", none => '' }->{ $self->{delay} } // "WAIT_DELAY(lock);\n";
	my $count = $self->{backoff} ? 'delays' : $self->{count} > 1 ? 'DELAYS_PER_TRY' : undef;
	my $jitter = $self->{has_prng} ? 'pg_prng_uint32(&pg_global_prng_state)' : 'random()';

	return $self->{parks_as_server} || $delay eq '' ? () : $delay unless $count;

	# perform_spin_delay() makes one of the delays.
	my $for = 'for (int i = ' . ($self->{parks_as_server} ? 1 : 0) . "; i < $count; i++)";
	my $delays =
	  $self->_multiplies
	  ? _block($for,
		qq{/* A delay that no compiler removes. */\nbusy *= busy;\n__asm__ __volatile__("" : "+r"(busy));\n})
	  : "$for\n\t$delay";

	return $delays unless $self->{backoff};
	return "uint32\t\tjitter = $jitter;\nint\t\t\tdelays = limit - jitter % (limit / 2 + 1);\n",
	  $delays . "limit = Min(2 * limit, MAX_DELAYS_PER_TRY);\n";
}

sub _yield
{
	my ($self) = @_;
	return "sched_yield();\n", $self->adapts ? <<"END" : ();

/* Have finish_spin_delay() count that as a sleep. */
$self->{status}.cur_delay = MIN_DELAY_USEC;
END
}

sub _sleep
{
	my ($self) = @_;
	return $self->{first_sleep} ? <<"FIRST" : (), <<"END";
if ($self->{status}.cur_delay == 0)
	$self->{status}.cur_delay = FIRST_SLEEP_USEC;

FIRST
/* With its spins used up, this sleeps, or finds us stuck. */
$self->{status}.spins = spins_per_delay;
perform_spin_delay(&$self->{status});
END
}

# The paragraphs that give up the CPU.
sub _park
{
	my ($self) = @_;
	my $as_server = "perform_spin_delay(&$self->{status});\n";
	my $at_last =
	  "/* Sleep at last, so as to detect a stuck lock. */\nif (++tries > TRIES_WITHOUT_SLEEP)\n\t$as_server";

	return $as_server if $self->{parks_as_server};
	return $at_last if $self->{park} eq 'never';

	my $park = join '', $self->{park} eq 'yield' ? $self->_yield : $self->_sleep;
	$park = _block('if (++spins >= ' . $self->_spin_limit . ')', $park, "spins = 0;\n") if $self->_counts_spins;
	return $park, $self->{park} eq 'yield' ? $at_last : ();
}

# The loop, given the one that it replaces.  One that backs off, or parks after each try,
# begins by waiting, since its caller's try has just failed.
sub code
{
	my ($self, $old) = @_;
	my $try = $self->_try;
	my $body = join "\n", $self->_pause, $self->_park;

	if ($self->{only_tries_differ})
	{
		my $how = $self->{test} eq 'never' ? 'Try the atomic instruction at once' : 'Read the lock before each try';
		return $try eq 'TAS_SPIN(lock)' ? $old : "\t/* $how. */\n" . $old =~ s/TAS_SPIN\(lock\)/$try/r;
	}
	return _indented(_block("while ($try)", $body))
	  if $self->{test} eq 'server' || !$self->{backoff} && $self->{spins} != 1;
	return _indented(_block('do', $body) =~ s/\n\z/ while ($try);\n/r);
}

1;
