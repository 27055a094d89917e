package Spinstress::Patch::Stock;

# Checks that a tree's lock code is PostgreSQL's own, and has not been patched.
#
# The text differs from version to version in its comments, names and layout.  So we go by an outline of each part:
# its branches, loops, calls, constants, numbers and machine instructions, in their order.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw($S_LOCK_C $S_LOCK_H $LWLOCK_C %CPU_BLOCKS);

our $S_LOCK_C = 'src/backend/storage/lmgr/s_lock.c';
our $S_LOCK_H = 'src/include/storage/s_lock.h';
our $LWLOCK_C = 'src/backend/storage/lmgr/lwlock.c';

# The part of s_lock.h for each CPU that a server can be swapped on.  Each ends with a series of #endif.
my $TO_ITS_END = qr/.*\n(?:.*\n)*?(?:#endif.*\n)+/;
our %CPU_BLOCKS = (x86_64 => qr/^#ifdef __x86_64__$TO_ITS_END/m, aarch64 => qr/^#if defined\(__arm__\)$TO_ITS_END/m);

# Code that is left out of an outline: assertions, reporting and the choice of a random number, which differ
# between versions.
my $INCIDENTAL =
  qr/\b(?:Assert\w*|elog|fprintf|fflush|\w+_LWDEBUG|TRACE_\w+|pgstat_report_wait_\w+)\s*\(.*?\);|(?<=cur_delay\ \+=).*?;/sx;
my $TOKEN = qr/\b(?:if|else|for|while|do|goto|return|[A-Z][A-Z\d_]+|spins_per_delay|\d+|[A-Za-z]\w*(?=\())(?!\w)|\?/;

sub _function
{
	my ($name) = @_;
	return qr/^$name\(.*\n\K\{\n(?:.*\n)*?\}$/m;
}

# For each part: its file, its name, the pattern that finds it, and one for its outline.
my $READ_FIRST = 'TAS_SPIN \? 1 TAS';
my @SPINLOCKS = (
	[
		$S_LOCK_C,
		'its constants',
		qr/(?:^#define (?:M(?:IN|AX)_SPINS_PER_DELAY|NUM_DELAYS|M(?:IN|AX)_DELAY_USEC)\s.*\n)+/m,
		'\w+ 10 \w+ 1000 NUM_DELAYS 1000 \w+ 1000 \w+ 1000000'
	],
	[
		$S_LOCK_C, 's_lock()',
		_function('s_lock'), 'init_spin_delay while TAS_SPIN perform_spin_delay finish_spin_delay return'
	],
	[
		$S_LOCK_C,
		'perform_spin_delay()',
		_function('perform_spin_delay'),
		'SPIN_DELAY if spins_per_delay if NUM_DELAYS s_lock_stuck if 0 MIN_DELAY_USEC pg_usleep if MAX_DELAY_USEC MIN_DELAY_USEC 0'
	],
	[ $S_LOCK_C, 'finish_spin_delay()', _function('finish_spin_delay'), 'if 0 (?:\D+ )?100 \D+ 1 \D+' ],
	[
		$S_LOCK_H, 'x86-64', $CPU_BLOCKS{x86_64},
		"HAS_TEST_AND_SET TAS tas $READ_FIRST tas 1 lock xchgb return SPIN_DELAY spin_delay spin_delay rep nop"
	],
	[
		$S_LOCK_H, 'ARM64', $CPU_BLOCKS{aarch64},
		"HAS_TEST_AND_SET TAS tas tas return 1 S_UNLOCK(?: $READ_FIRST)?(?: SPIN_DELAY spin_delay spin_delay isb)?"
	],
	[
		$S_LOCK_H, 'S_LOCK()',
		qr/^#if !defined\(S_LOCK\)\n#define(?:.*\\\n)*.*/m, 'S_LOCK TAS \? s_lock (?:PG_FUNCNAME_MACRO )?0'
	],
	[ $S_LOCK_H, 'TAS_SPIN()', qr/^#if !defined\(TAS_SPIN\)\n#define.*/m, 'TAS_SPIN TAS' ],
	[ $S_LOCK_H, 'SPIN_DELAY()', qr/^#if !defined\(SPIN_DELAY\)\n#define.*/m, 'SPIN_DELAY 0' ],
	[ $S_LOCK_H, 'its constants', qr/^#define DEFAULT_SPINS_PER_DELAY\b.*/m, '\w+ 100' ]);
my @LWLOCKS = (
	[
		$LWLOCK_C, 'LWLockAttemptLock()',
		_function('LWLockAttemptLock'),
		'pg_atomic_read_u32 while (?:(?:if|else|LW_\w+|0) )+pg_atomic_compare_exchange_u32 .*'
	],
	[
		$LWLOCK_C,
		'LWLockAcquire()',
		_function('LWLockAcquire'),
		'.*HOLD_INTERRUPTS for LWLockAttemptLock if LWLockQueueSelf LWLockAttemptLock if LWLockDequeueSelf (?:\w+ if )?for PGSemaphoreLock .*'
	],
	[
		$LWLOCK_C, 'LWLockAcquireOrWait()',
		_function('LWLockAcquireOrWait'),
		'.*HOLD_INTERRUPTS LWLockAttemptLock if LWLockQueueSelf LW_WAIT_UNTIL_FREE LWLockAttemptLock .*'
	]);

# A string is left out, unless it ends in "\n" as a line of inline assembly does.  Then its words count.
sub _words_of
{
	my ($token) = @_;

	return $token if $token !~ /^"/;
	my ($assembly) = $token =~ /^"(.*)\\n"\z/ or return;
	return $assembly =~ /([a-z]+)/g;
}

sub _outline
{
	my ($code) = @_;

	$code =~ s{/\*.*?\*/|^#if(?:def | defined\()(?:LWLOCK_STATS|LOCK_DEBUG|S_LOCK_TEST).*?^#endif}{}gms;
	$code =~ s/^#(?:if|el|endif).*//gm;
	$code =~ s/$INCIDENTAL//g;
	$code =~ s/(?<=\d)L\b//g;

	my @tokens = $code =~ /(".*?"|$TOKEN)/g;
	return join ' ', map { _words_of($_) } @tokens;
}

sub _require
{
	my ($tree, @parts) = @_;

	for my $part (@parts)
	{
		my ($path, $name, $pattern, $outline) = @$part;

		$tree->refuse($path, $name) unless $tree->text($path) =~ /$pattern/p && _outline(${^MATCH}) =~ /^$outline\z/;
	}
	return;
}

# These refuse a Spinstress::Patch::Tree unless that code is PostgreSQL's own.
sub require_spinlocks
{
	my ($tree) = @_;
	return _require($tree, @SPINLOCKS);
}

sub require_lwlocks
{
	my ($tree) = @_;
	return _require($tree, @LWLOCKS);
}

1;
