package Spinstress::Trace::Analyze::CpuUse;

# Where to look next, if locks are not to blame: what the sessions that have
# no wait event tell, when they are set against the use of the CPUs.

use strict;
use warnings;

use List::Util qw(max);

# The machine is saturated if this share of its CPUs is in use.
my $SATURATED = 0.85;

# Two figures differ if one is this many times the other, and by this many sessions or CPUs.
my ($FACTOR, $DIFFERENCE) = (2, 0.5);

# A new connection takes a few milliseconds of CPU time, so this many for each CPU second are a good part of it.
my $MANY_FORKS = 50;

my $FIRST_WITH_SPIN_DELAY = 160_000;

sub _exceeds
{
	my ($greater, $lesser) = @_;
	return $greater >= max($FACTOR * $lesser, $lesser + $DIFFERENCE);
}

# How many sessions had no wait event, on average.
sub running
{
	my ($trace) = @_;
	return $trace->{active_sessions} * $trace->{running}{share};
}

# Would a session that sleeps for a spinlock have been taken to be running?
sub misses_sleeps
{
	my ($trace) = @_;
	return !$trace->{sleeping} && $trace->{version} < $FIRST_WITH_SPIN_DELAY;
}

sub _is_saturated
{
	my ($cpu) = @_;
	return $cpu->{busy} + $cpu->{others} >= $SATURATED * $cpu->{cpus};
}

# Do the figures look as a stuck spinlock would, where we could not have seen one?
sub may_be_stuck
{
	my ($trace) = @_;
	my $cpu = $trace->{cpu};

	return 0 if !misses_sleeps($trace) || $cpu && _is_saturated($cpu) && $cpu->{busy} > $cpu->{others};
	return _exceeds(running($trace), $cpu ? $cpu->{busy} : 0);
}

sub _shortage
{
	my ($cpu) = @_;

	return 'other_programs' if $cpu->{others} > max($cpu->{busy}, $cpu->{cpus} / 2);
	return _is_saturated($cpu) ? 'saturated' : ();
}

sub _sessions
{
	my ($trace) = @_;
	my ($running, $cpu) = (running($trace), $trace->{cpu});

	return 'running_without_cpu' if $cpu && !_is_saturated($cpu) && _exceeds($running, $cpu->{busy});
	return $cpu->{forks} > $MANY_FORKS * $cpu->{busy} ? 'connecting' : 'short_queries'
	  if $cpu && _exceeds($cpu->{busy}, $running);
	return $running >= $DIFFERENCE && $trace->{running}{share} >= 1 / 2 ? 'running' : ();
}

# Return the names of what the figures point to, which may be none.
sub findings
{
	my ($trace) = @_;
	return ($trace->{cpu} ? _shortage($trace->{cpu}) : (), _sessions($trace));
}

1;
