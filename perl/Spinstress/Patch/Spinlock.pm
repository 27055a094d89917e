package Spinstress::Patch::Spinlock;

# Changes a tree so that it waits for spinlocks as a strategy does.  It follows SpinUntil() in src/locks/spinning.h.
#
# Pausing and parking go into perform_spin_delay(), so that they also serve buffer headers and the wait lists of LWLocks.
# The server's own code still does the sleeping, with its wait event and its check for a stuck spinlock.

use strict;
use warnings;

use List::Util qw(max);

use Spinstress::Patch::Code qw(comment indented padded constants);
use Spinstress::Patch::Stock qw($S_LOCK_C $S_LOCK_H %CPU_BLOCKS);
use Spinstress::Usage qw(refuse);

# The constants of the server's s_lock.c.
my ($MAX_SPINS_PER_DELAY, $NUM_DELAYS, $MIN_DELAY_USEC, $MAX_DELAY_USEC) = (1000, 1000, 1000, 1_000_000);

# Each sleep is 1 to 2 times as long as the one before, which is 4/e times in the geometric mean.  A series of sleeps
# from the first up to a second then takes about 2.4 s.
my ($SLEEP_GROWTH, $SECONDS_PER_SERIES) = (1.47, 2.4);

# The server computes a moving average of spins_per_delay in an int, with an intermediate value 16 times as
# large.
my $MOST_SPINS = 100_000_000;

# The server detects a stuck spinlock only by counting sleeps.  So even a waiter that is meant not to sleep
# begins to after about $DELAYS_WITHOUT_SLEEP delay instructions, which take seconds with PAUSE.  A yield counts
# as $DELAYS_PER_YIELD of them.
my ($DELAYS_WITHOUT_SLEEP, $DELAYS_PER_YIELD, $SECONDS_PER_DELAY) = (100_000_000, 50, 20e-9);

my $DELAY_FUNCTION = qr{(?=(?:^/\*\n(?: \*(?!/).*\n)* \*/\n)?^void\nperform_spin_delay\()}m;
my $OWN_COMMENT = qr{(?:^\t*/\*(?:[^*]|\*(?!/))*\*/\n)?}m;

# Matches the place before the test of whether the spins are used up, with any comment on that test.
my $PARKING = qr/^perform_spin_delay\((?:.*\n)*?\K$OWN_COMMENT(?=^\tif \(\+\+\(?status->spins)/m;
my $READ_FIRST = '(*(lock) ? 1 : TAS(lock))';

# Takes a Spinstress::Patch::Tree, a strategy's options, their Spinstress::Patch::Pause, and the CPU's architecture.
sub new
{
	my ($class, $tree, $options, $pause, $cpu) = @_;
	my %server = (test => 'server', park => 'sleep', first_sleep => 1000 * $MIN_DELAY_USEC);
	my $self = bless { %server, %$options, tree => $tree, pause => $pause, cpu => $cpu, sentences => [] }, $class;

	# A strategy that backs off, or has spins=1, pauses before its first retry, even if it never parks.
	$self->{pauses_first} = $self->{test} ne 'server' && ($pause->backs_off || $self->{spins} == 1);
	$self->{spins} = 0 if $self->{park} eq 'never';
	refuse("a server takes at most spins=$MOST_SPINS; for no sleeping, write park=never")
	  if $self->{spins} > $MOST_SPINS;
	return $self;
}

# Add a field to SpinDelayStatus, with the statement that clears it.
sub _add_field
{
	my ($self, $declaration, $name, $explanation) = @_;
	my $zero = $declaration =~ /\*/ ? 'NULL' : 0;
	my $field = padded("\t$declaration$name;");

	$self->{tree}->replace($S_LOCK_H, qr/^\tint\s+cur_delay;\n\K/m, "$field/* $explanation */\n");
	return $self->{tree}->replace($S_LOCK_H, qr/^\tstatus->cur_delay = 0;\n\K/m, "\tstatus->$name = $zero;\n");
}

# Change whether TAS() and TAS_SPIN() read the lock first.  Each CPU architecture has its own definitions, and
# only those of the architecture that was measured are changed.
sub _change_tas_macros
{
	my ($self) = @_;
	my ($tree, $test) = @$self{qw(tree test)};

	return if $test eq 'server' || $test eq 'waiting' && !$CPU_BLOCKS{ $self->{cpu} };
	my $pattern = $CPU_BLOCKS{ $self->{cpu} } // refuse("test=$test becomes a patch only on x86-64 and ARM64");
	my ($block) = $tree->text($S_LOCK_H) =~ /($pattern)/;
	my $reads = $block =~ /^#define TAS_SPIN/m;

	return if $test eq ($reads ? 'waiting' : 'never');
	$block =~ s/$OWN_COMMENT^#define TAS_SPIN\b.*\n\n?//m;
	if ($test eq 'always')
	{
		$block =~ s{^#define TAS\(lock\) tas\(lock\)}
		  {/* Read before every attempt, so that a busy lock stays in our cache. */\n#define TAS(lock) (*(lock) ? 1 : tas(lock))}m;
	}
	elsif ($test eq 'waiting')
	{
		$block =~
		  s{^#define TAS\(lock\).*\n\K}{\n/* A waiter reads the lock, and tries to take it only when it looks free. */\n#define TAS_SPIN(lock)\t$READ_FIRST\n}m;
	}
	$tree->replace($S_LOCK_H, $pattern, $block);
	$tree->alters('s_lock');

	my %change = (
		never => 'never reads the lock before',
		waiting => 'that is waiting reads the lock before',
		always => 'always reads the lock before');
	push @{ $self->{sentences} }, "On $self->{cpu}, a process $change{$test} it tries the atomic instruction.";
	return;
}

# Change the loop in s_lock(), if the strategy needs the lock's address or pauses before its first retry.
sub _change_loop
{
	my ($self) = @_;
	my $tree = $self->{tree};
	my $loop = qr/^\twhile \(TAS_SPIN\(lock\)\)\s*(\{[^}]*\})\n/m;
	my ($body) = $tree->text($S_LOCK_C) =~ $loop;
	my ($status) = $body =~ /&(\w+)/;

	$tree->replace($S_LOCK_C, qr/^\tinit_spin_delay\(.*\n\K/m, "\t$status.lock = lock;\n")
	  if $self->{pause}->needs_word;
	return unless $self->{pauses_first};

	$tree->alters('s_lock');
	push @{ $self->{sentences} }, 'In s_lock(), a waiter now also pauses before its first retry.';
	return $tree->replace($S_LOCK_C, $loop,
		"\t/* Our caller's attempt has only just failed, so wait before the next. */\n\tdo\n\t$body while (TAS_SPIN(lock));\n"
	);
}

sub _change_pause
{
	my ($self) = @_;
	my ($tree, $pause) = @$self{qw(tree pause)};
	my $statement = $pause->statement('status->pause_limit', 'status->lock, PG_UINT32_MAX');

	return if $statement eq "SPIN_DELAY();\n";
	$tree->alters('perform_spin_delay');
	$self->_add_field("int\t\t\t", pause_limit => 'the bound of the latest pause') if $pause->backs_off;
	$self->_add_field('volatile void *', lock => 'what we wait for, or NULL') if $pause->needs_word;
	$tree->include($S_LOCK_C, $pause->system_includes);
	$tree->replace(
		$S_LOCK_C,
		qr/^perform_spin_delay\(.*\n\{\n\K$OWN_COMMENT\tSPIN_DELAY\(\);\n\n?/m,
		$statement ? indented("/* Pause before the caller's next attempt */\n$statement\n") : ());
	return $tree->replace($S_LOCK_C, $DELAY_FUNCTION, $pause->definitions);
}

# Fix spins_per_delay by making its bounds equal.  That needs no change to the functions that adapt it, or to
# their callers.
sub _fix_spins
{
	my ($self) = @_;
	my ($tree, $spins) = @$self{qw(tree spins)};

	return unless $spins;
	$tree->alters('finish_spin_delay');
	$tree->replace(
		$S_LOCK_C,
		qr/^#define MIN_SPINS_PER_DELAY.*\n#define MAX_SPINS_PER_DELAY.*\n/m,
		comment('These bounds are equal, so finish_spin_delay() holds spins_per_delay at its default.'),
		"#define MIN_SPINS_PER_DELAY DEFAULT_SPINS_PER_DELAY\n#define MAX_SPINS_PER_DELAY DEFAULT_SPINS_PER_DELAY\n\n");
	$tree->replace(
		$S_LOCK_H,
		qr/$OWN_COMMENT^#define DEFAULT_SPINS_PER_DELAY.*/m,
		"/* Failed attempts before a waiter gives up the CPU; s_lock.c keeps it fixed */\n#define DEFAULT_SPINS_PER_DELAY  $spins"
	);
	push @{ $self->{sentences} },
	  'The bounds of spins_per_delay are now equal, so finish_spin_delay() no longer changes it.';
	$tree->reword(
		$S_LOCK_C,
		'MIN_SPINS_PER_DELAY should be just 1',
		sub {
			$_ = '';
			push @{ $self->{sentences} },
			  'The note against a limit of 1 was about Alpha, which is no longer supported.';
		}) if $spins == 1;
	$tree->reword(
		$S_LOCK_C,
		'converge to the minimum value',
		sub { $_ .= '  As long as those two are equal, it never moves.' });
	return;
}

# Return the most delay instructions that a waiter executes before it gives up the CPU.
sub _delays_before_parking
{
	my ($self) = @_;
	return ($self->{spins} || $MAX_SPINS_PER_DELAY) * $self->{pause}->longest;
}

# Define the constant that says how many times a waiter yields or retries before it starts to sleep.  $delays is
# how long one of those takes, in delay instructions.
sub _limit_waking
{
	my ($self, $name, $verb, $delays) = @_;
	my $digits = sprintf '%.0f', log(max($DELAYS_WITHOUT_SLEEP / $delays, 10)) / log 10;

	return $self->{tree}->replace(
		$S_LOCK_C,
		$DELAY_FUNCTION,
		constants(
			"How many times a waiter $verb before it starts to sleep, since only sleeping can detect a stuck spinlock.  The exact "
			  . 'number does not matter.  It should take a second or more, which is far longer than a holder is usually preempted for.',
			$name => 10**$digits));
}

sub _add_yielding
{
	my ($self) = @_;
	my $tree = $self->{tree};

	$tree->alters('perform_spin_delay');
	$self->_add_field("int\t\t\t", yields => 'times that we yielded the CPU');
	$self->_limit_waking(
		NUM_YIELDS => 'yields',
		$self->_delays_before_parking + $DELAYS_PER_YIELD);
	$tree->include($S_LOCK_C, "#ifndef WIN32\n#include <sched.h>\n#endif\n");
	$tree->replace($S_LOCK_C, $PARKING, "\t/* Give up the CPU every spins_per_delay attempts */\n");
	$tree->replace(
		$S_LOCK_C,
		qr/^perform_spin_delay\((?:.*\n)*?\K(?=^\t\tif \(\+\+\(?status->delays)/m,
		indented(indented(<<'END')));
/* Let a preempted holder run, without the cost of a whole sleep */
if (status->yields < NUM_YIELDS)
{
#ifdef WIN32
	SwitchToThread();
#else
	sched_yield();
#endif
	status->yields++;
	status->spins = 0;
	return;
}

END
	return if $self->{spins};
	return $tree->replace(
		$S_LOCK_C,
		qr/^finish_spin_delay\(.*\n\{\n\tif \(status->cur_delay == 0\K/m,
		' && status->yields == 0');
}

sub _put_off_sleeping
{
	my ($self) = @_;

	$self->{tree}->alters('perform_spin_delay');
	$self->_add_field("int\t\t\t", attempts => 'failed attempts, up to a limit');
	$self->_limit_waking(ATTEMPTS_WITHOUT_SLEEP => 'retries', $self->{pause}->longest);
	return $self->{tree}->replace($S_LOCK_C, $PARKING, indented(<<'END'));
/* Keep the CPU, unless the lock may be stuck */
if (status->attempts < ATTEMPTS_WITHOUT_SLEEP)
{
	status->attempts++;
	return;
}

/* From then on, sleep every spins_per_delay attempts */
END
}

# Return how many minutes a waiter takes to find a spinlock stuck, rounded to one digit, given its first sleep.
sub _minutes_until_stuck
{
	my ($self, $usec) = @_;
	my $sleeps_per_series = log($MAX_DELAY_USEC / $usec) / log $SLEEP_GROWTH;

	# No sleep is longer than a second.
	my $seconds_asleep = $sleeps_per_series > $SECONDS_PER_SERIES ? $SECONDS_PER_SERIES / $sleeps_per_series : 1;
	my $seconds_spinning = $self->_delays_before_parking * $SECONDS_PER_DELAY;
	my $minutes = $NUM_DELAYS * ($seconds_asleep + $seconds_spinning) / 60;

	return sprintf '%.0f', sprintf '%.1g', $minutes;
}

# Change the length of the first sleep, and the comment on how long it takes to detect a stuck spinlock.
sub _change_sleeps
{
	my ($self) = @_;
	my $tree = $self->{tree};
	my $usec = $self->{park} eq 'sleep' ? int $self->{first_sleep} / 1000 : $MIN_DELAY_USEC;
	my $sleep = $usec % 1000 ? "$usec usec" : $usec / 1000 . ' msec';
	my $minutes = $self->_minutes_until_stuck($usec);

	$tree->reword($S_LOCK_C, '2 or so minutes', sub { s/2 or so minutes/$minutes or so minutes/ }) if $minutes != 2;
	return if $usec == $MIN_DELAY_USEC;

	$tree->alters('perform_spin_delay');
	$tree->replace($S_LOCK_C, qr/^#define MIN_DELAY_USEC\s+\K\d+/m, $usec);
	$tree->reword($S_LOCK_C, 'The first delay is', sub { s/1 msec/$sleep/g; s/a 1-msec sleep/the shortest sleep/ });
	push @{ $self->{sentences} }, "A waiter's first sleep lasts $sleep.";
	return;
}

# Return sentences on how a waiter pauses and parks, where that differs from the server's behaviour.
sub _waiting
{
	my ($self) = @_;
	my $when =
	  $self->{spins} == 1
	  ? 'after each failed attempt'
	  : 'after every ' . ($self->{spins} || 'spins_per_delay') . ' failed attempts';
	my %parking = (
		sleep => $self->{spins} ? ["A waiter sleeps $when."] : [],
		yield => ["A waiter yields the CPU $when, and sleeps only once that has gone on for a second or so."],
		never => ['A waiter keeps its CPU for a second or so before it first sleeps.']);

	return $self->{pause}->description, @{ $parking{ $self->{park} } },
	  $self->{spins} ? 'That number of attempts is fixed, and does not adapt to the machine.' : ();
}

sub _subject
{
	my ($self) = @_;

	return 'Yield the CPU while waiting for a spinlock' if $self->{park} eq 'yield';
	return 'Back off exponentially while waiting for a spinlock' if $self->{pause}->backs_off;
	return 'Change how a process waits for a spinlock';
}

# Make the changes.  Returns a subject, and the sentences that describe them.
sub apply
{
	my ($self) = @_;
	my @waiting = $self->_waiting;

	$self->_change_tas_macros;
	$self->_change_loop;
	$self->_change_pause;
	$self->_fix_spins;
	$self->_change_sleeps;
	$self->_add_yielding if $self->{park} eq 'yield';
	$self->_put_off_sleeping if $self->{park} eq 'never';
	$self->{tree}->reword(
		$S_LOCK_C,
		'When waiting for a contended spinlock',
		sub {
			my $adapts = !$self->{spins} && $self->{park} ne 'never';
			my $how = $adapts ? 'for awhile before we give up the CPU' : 'until we get it';

			$_ = join '  ', "When waiting for a contended spinlock we retry $how.", @waiting, $adapts ? /\.  (.*)/ : ();
		}) if @waiting;

	push @waiting,
	  'This is done in perform_spin_delay(), so it also holds for buffer headers and the wait lists of LWLocks.'
	  if @waiting;
	return $self->_subject, @waiting, @{ $self->{sentences} };
}

1;
