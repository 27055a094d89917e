package Spinstress::Trace::Lead;

# Where to look next, if locks are not to blame: what the sessions that have
# no wait event tell, when they are set against the use of the CPUs.

use strict;
use warnings;

use List::Util qw(max);

# The machine is saturated if this share of its CPUs is in use.
my $SATURATED = 0.85;

# Two figures differ if one is this many times the other, and by so many sessions or CPUs.
my ($FACTOR, $DIFFERENCE) = (2, 0.5);

my $FIRST_WITH_SPIN_DELAY = 160_000;

sub _exceeds
{
	my ($greater, $lesser) = @_;
	return $greater >= max($FACTOR * $lesser, $lesser + $DIFFERENCE);
}

sub _running
{
	my ($trace) = @_;
	return $trace->{active_sessions} * $trace->{running}{share};
}

# Would a session that sleeps for a spinlock have been taken to be running?
sub _misses_sleeps
{
	my ($trace) = @_;
	return !$trace->{sleeping} && $trace->{version} < $FIRST_WITH_SPIN_DELAY;
}

sub _run_without_cpu
{
	my ($trace) = @_;
	my $cpu = $trace->{cpu};

	return $cpu && $cpu->{busy} + $cpu->{others} < $SATURATED * $cpu->{cpus} && _exceeds(_running($trace), $cpu->{busy});
}

# Do the figures look as a stuck spinlock would, where we could not have seen one?
sub may_be_stuck
{
	my ($trace) = @_;
	return _misses_sleeps($trace) && _run_without_cpu($trace);
}

# Some sentences, or none.
sub sentences
{
	my ($trace) = @_;
	my ($running, $cpu) = (_running($trace), $trace->{cpu});
	my $spinlock = _misses_sleeps($trace) ? ' Before version 16, a stuck spinlock looks like that too.' : '';

	if (!$cpu)
	{
		return if $running < $DIFFERENCE || $trace->{running}{share} < 0.5;
		return sprintf q{On average %.1f sessions had no wait event, so look at the server's CPUs, and at the }
		  . 'query that they were running.%s', $running, $spinlock;
	}

	return sprintf 'On average %.1f sessions seemed to run, but the server used only %.1f CPUs, and more were free. '
	  . 'Look for a wait that has no event: swapping, a limit on CPU time, a call into a library, or a stopped process.%s',
	  $running, $cpu->{busy}, $spinlock
	  if _run_without_cpu($trace);
	return sprintf q{Other programs, or a virtual machine's host, took %.1f of the %d CPUs.}, @$cpu{qw(others cpus)}
	  if $cpu->{others} > max($cpu->{busy}, $cpu->{cpus} / 2);
	return sprintf 'The server kept %.1f CPUs busy with only %.1f sessions running. Such work between the queries '
	  . 'is mostly that of making connections: look for clients that connect again and again.', $cpu->{busy}, $running
	  if _exceeds($cpu->{busy}, $running);
	return sprintf 'The CPUs are the limit: on average %.1f sessions wanted one, and there are %d.', $running, $cpu->{cpus}
	  if $cpu->{busy} + $cpu->{others} >= $SATURATED * $cpu->{cpus} && $running >= $cpu->{busy};
	return if $running < $DIFFERENCE || $trace->{running}{share} < 0.5;
	return q{The sessions mostly computed, so look at the query that they were running.};
}

1;
