package Spinstress::Trace::Analyze::CpuUse;

# Where to look next, if locks are not to blame: what the sessions that have
# no wait event tell, when they are set against the use of the CPUs.

use strict;
use warnings;

use List::Util qw(max);

# The machine is saturated if this share of its CPUs is in use.
my $SATURATED = 0.85;

# Two figures differ if one is this many times the other, and by so many sessions or CPUs.
my ($FACTOR, $DIFFERENCE) = (2, 0.5);

# A new connection takes a few milliseconds of CPU time, so this many for each CPU second are a good part of it.
my $MANY_FORKS = 50;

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

sub _is_saturated
{
	my ($cpu) = @_;
	return $cpu->{busy} + $cpu->{others} >= $SATURATED * $cpu->{cpus};
}

sub _runs_without_cpu
{
	my ($trace) = @_;
	return $trace->{cpu} && !_is_saturated($trace->{cpu}) && _exceeds(_running($trace), $trace->{cpu}{busy});
}

# Do the figures look as a stuck spinlock would, where we could not have seen one?
sub may_be_stuck
{
	my ($trace) = @_;
	my $cpu = $trace->{cpu};

	return 0 if !_misses_sleeps($trace) || $cpu && _is_saturated($cpu) && $cpu->{busy} > $cpu->{others};
	return _exceeds(_running($trace), $cpu ? $cpu->{busy} : 0);
}

sub _shortage
{
	my ($cpu) = @_;

	return sprintf q{Other programs, or a virtual machine's host, took %.1f of the %d CPUs.}, @$cpu{qw(others cpus)}
	  if $cpu->{others} > max($cpu->{busy}, $cpu->{cpus} / 2);
	return unless _is_saturated($cpu);
	return sprintf 'The CPUs are the limit: the server kept %.1f of %d busy, and little was left.',
	  @$cpu{qw(busy cpus)};
}

sub _sessions
{
	my ($trace) = @_;
	my ($running, $cpu) = (_running($trace), $trace->{cpu});
	my $spinlock = _misses_sleeps($trace) ? ' Before version 16, a stuck spinlock looks like that too.' : '';

	return sprintf 'On average %.1f sessions seemed to run, but the server used only %.1f CPUs, and more were free. '
	  . 'Look for a wait that has no event: swapping, a limit on CPU time, a call into a library, or a stopped process.%s',
	  $running, $cpu->{busy}, $spinlock
	  if _runs_without_cpu($trace);
	return sprintf 'With only %.1f sessions running, most of the server\'s CPU time was spent outside of queries. %s',
	  $running,
	  $cpu->{forks} > $MANY_FORKS * $cpu->{busy}
	  ? sprintf('The machine started %d processes a second: look for clients that connect again and again.',
		$cpu->{forks})
	  : 'That is usual with very many short ones, whose round trips cost more than they do.'
	  if $cpu && _exceeds($cpu->{busy}, $running);
	return if $running < $DIFFERENCE || $trace->{running}{share} < 1 / 2;
	return sprintf 'On average %.1f sessions were running or waiting for a CPU, so look at their query%s', $running,
	  $cpu ? '.' : ", and at the server's use of its CPUs.$spinlock";
}

# Some sentences, or none.
sub sentences
{
	my ($trace) = @_;
	return ($trace->{cpu} ? _shortage($trace->{cpu}) : (), _sessions($trace));
}

1;
