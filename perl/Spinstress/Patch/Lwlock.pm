package Spinstress::Patch::Lwlock;

# Changes a tree so that it spins for an LWLock before it sleeps.  It follows src/locks/lwlock_spin.h.

use strict;
use warnings;

use Spinstress::Patch::Code qw(comment indented block constants);
use Spinstress::Patch::Stock qw($LWLOCK_C);
use Spinstress::Usage qw(refuse);

my ($FAILED_SPIN_DEBT, $BRIEF_SPIN_DIVISOR, $DEBT_SLOTS) = (1000, 8, 256);

# The files that may name the server's locks.  Each version has only some of them.
my @NAME_FILES = ($LWLOCK_C, qw(src/include/storage/lwlocklist.h src/backend/storage/lmgr/lwlocknames.txt));
my $README = 'src/backend/storage/lmgr/README';

# Takes a Spinstress::Patch::Tree, a strategy's options, and their Spinstress::Patch::Pause.
sub new
{
	my ($class, $tree, $options, $pause) = @_;
	my $self = bless { %$options, adapt => $options->{adapt} eq 'on', tree => $tree, pause => $pause }, $class;

	Spinstress::Patch::Stock::require_lwlocks($tree);
	@$self{qw(name is_another)} = $self->_find_lock($options->{only}) if $options->{only} ne 'all';
	return $self;
}

# Return a lock's name as the tree spells it, and a C condition that is true if "lock" is a different lock.
sub _find_lock
{
	my ($self, $name) = @_;
	my $tree = $self->{tree};
	my $names = join '', map { $tree->text($_) } grep { $tree->has($_) } @NAME_FILES;

	return ($1, "lock != $1Lock") if $names =~ /^(?|PG_LWLOCK\(\d+, ($name)\)|($name)Lock\s+\d+$)/mi;
	return ($2, "lock->tranche != LWTRANCHE_$1")
	  if $names =~ m{(?|LWTRANCHE_(\w+)(?:\]\s*=|:\s\*/)\s*"($name)"|^PG_LWLOCKTRANCHE\((\w+),\s($name)\))}mix;
	return refuse("only=$name: this tree has no LWLock of that name, and cannot know those of extensions");
}

sub _debts
{
	my ($self) = @_;

	return unless $self->{adapt};
	return constants(
		'Spinning helps only while the holder is running, and no other process wants our CPU.  A failed spin means that holds are '
		  . 'long or that holders get preempted, and then even successful spins take CPU time from others.  So a failure adds '
		  . "LW_FAILED_SPIN_DEBT to this backend's debt for the tranche, and every wait reduces that debt by 1.  While we owe more than one "
		  . 'failure, we poll only LW_BRIEF_SPINS times, and not at all if others are asleep already.  In the long run, at '
		  . 'most one wait in LW_FAILED_SPIN_DEBT thus wastes a whole spin.',
		LW_FAILED_SPIN_DEBT => $FAILED_SPIN_DEBT,
		LW_BRIEF_SPINS => "(LW_MAX_SPINS / $BRIEF_SPIN_DIVISOR)"),
	  "/* The debts, by tranche.  If there are more tranches, some share a debt. */\nstatic int16 spin_debts[$DEBT_SLOTS];\n\n";
}

sub _spin_function
{
	my ($self) = @_;
	my $pause = $self->{pause};
	my $variables = "uint32\t\tbusy = mode == LW_SHARED ? LW_VAL_EXCLUSIVE : LW_LOCK_MASK;\n";

	$variables .= <<"END" if $self->{adapt};
int16\t   *debt = &spin_debts[lock->tranche % lengthof(spin_debts)];
bool\t\tbrief = *debt > LW_FAILED_SPIN_DEBT;
END
	$variables .= "int\t\t\tspins = LW_MAX_SPINS;\n";
	$variables .= "int\t\t\tpause_limit = 0;\n" if $pause->backs_off;

	my @paragraphs = ($variables);

	push @paragraphs, "if ($self->{is_another})\n\treturn false;\n" if $self->{name};
	push @paragraphs, <<'END' if $self->{adapt};
if (*debt > 0)
	(*debt)--;

/* This is only a hint, so we need not lock the wait list. */
if (brief)
	spins = proclist_is_empty(&lock->waiters) ? LW_BRIEF_SPINS : 0;
END
	push @paragraphs, block('while (spins-- > 0)', $pause->statement('pause_limit', '&lock->state, busy'), <<'END');
if ((pg_atomic_read_u32(&lock->state) & busy) == 0 &&
	!LWLockAttemptLock(lock, mode))
	return true;
END

	my $add_debt = $self->{adapt} ? "if (!brief)\n\t*debt += LW_FAILED_SPIN_DEBT;\n" : '';
	push @paragraphs, "${add_debt}return false;\n";

	return comment(
			'Poll a busy lock for a short while, in the hope of saving the system calls that it takes to sleep and to '
		  . 'be woken.  We try again only when the lock looks free, so as not to take its cache line from the holder.  Returns '
		  . 'true if we got the lock.'),
	  block("static bool\nLWLockSpin(LWLock *lock, LWLockMode mode)", join "\n", @paragraphs), "\n";
}

sub _change_code
{
	my ($self) = @_;
	my ($tree, $pause) = @$self{qw(tree pause)};

	$tree->alters('LWLockAcquire');
	$tree->include($LWLOCK_C, $pause->system_includes);
	$tree->replace($LWLOCK_C, qr/^(?=#include "miscadmin.h")/m, qq{#include "common/pg_prng.h"\n})
	  if $pause->needs_prng;
	$tree->replace(
		$LWLOCK_C,
		qr/^LWLockAttemptLock\((?:.*\n)*?\}\n\n\K/m,
		constants(
			'How many times a waiter polls a busy lock before it queues and sleeps.  With the pauses in between, that should '
			  . 'take about as long as to sleep and to be woken.',
			LW_MAX_SPINS => $self->{spins}),
		$self->_debts,
		$pause->definitions,
		$self->_spin_function);
	$tree->replace(
		$LWLOCK_C,
		qr/^LWLockAcquire\((?:.*\n)*?\t\tif \(!mustwait\)\n(?:.*\n)*?\t\t\}\n\n\K/m,
		indented(indented(<<'END')));
/*
 * Spin, unless we have slept already.  That counts as a wait, so that
 * a caller with a choice of locks still moves on to another.
 */
if (result && LWLockSpin(lock, mode))
{
	result = false;
	break;
}

END
	return $tree->replace(
		$LWLOCK_C,
		qr/^LWLockAcquireOrWait\((?:.*\n)*?\tmustwait = LWLockAttemptLock\(lock, mode\)\K/m,
		' && !LWLockSpin(lock, mode)');
}

sub _change_comments
{
	my ($self, $which) = @_;
	my $tree = $self->{tree};

	$tree->reword(
		$LWLOCK_C,
		'This protects us against',
		sub {
			$_ .= "  Before it first gets to Phase 2, a waiter for $which spins for a short while; see LWLockSpin().";
		});
	$tree->reword(
		$LWLOCK_C,
		'If the lock is not available, sleep',
		sub { s/, sleep/, spin or sleep/; s/had to sleep/had to wait/ });
	$tree->reword(
		$LWLOCK_C,
		q{isn't immediately free},
		sub {
			s/is currently free/is free, or becomes so while we spin/;
			s/If the lock isn't immediately free/Otherwise/;
		});
	$tree->reword(
		$README,
		'it blocks on a',
		sub {
			s/it blocks on a/it may spin for a short while, and then blocks on a/;
			s/Waiting processes/Blocked processes/;
		}) if $tree->has($README);
	return;
}

# Make the changes.  Returns a subject, and the sentences that describe them.
sub apply
{
	my ($self) = @_;
	my $which = $self->{name} // 'an LWLock';

	return unless $self->{spins};
	$self->_change_code;
	$self->_change_comments($which);
	return "Spin before sleeping on $which",
	  "A process that finds $which busy has so far queued and slept at once, which costs both it and the holder a system call.",
	  "Now it first polls the lock up to $self->{spins} times, and takes it if it comes free.",
	  $self->{pause}->description,
	  $self->{adapt} ? 'Where spinning has lately failed for a tranche, it spins only briefly, or not at all.' : (),
	  'A process that spins shows no wait event, and may overtake those that are asleep.';
}

1;
