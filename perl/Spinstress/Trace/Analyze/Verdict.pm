package Spinstress::Trace::Analyze::Verdict;

# Decides what a trace shows.

use strict;
use warnings;

use List::Util qw(any first);

use Spinstress::Trace::Analyze::CpuUse;
use Spinstress::Trace::Analyze::Suspects qw(is_idle $WAITING_MATTERS $FAR);
use Spinstress::Trace::WaitEvents qw(event_row);

# Would it take probes to tell who holds the lock of this event, and be worth knowing?
sub needs_probes
{
	my ($trace, $name) = @_;
	my $row = event_row($name);

	return !$trace->{lwlocks} && ($row->{class} eq 'lwlock' || $row->{lwlock}) && !$row->{works_for_waiters};
}

# No lock was seen to be to blame.  Return the first reason why the locks are not cleared all the same, or else "cleared".
sub _doubt
{
	my ($trace, @suspects) = @_;

	return 'long_wait' if $trace->{longest_wait};
	return 'gaps' if @{ $trace->{gaps} };
	return 'hidden' if $trace->{hidden};
	return 'may_be_stuck' if $trace->{waits} && Spinstress::Trace::Analyze::CpuUse::may_be_stuck($trace);
	return 'may_miss_stalls' if $trace->{waits} && $trace->{locks}{high} >= $FAR * $WAITING_MATTERS;
	return 'few_samples' if any { $_->{high} >= $FAR * $_->{matters} } @suspects;
	return !$trace->{sleeping} ? 'only_timer' : is_idle($trace) ? 'only_probes_idle' : 'only_probes'
	  if !$trace->{waits};
	return 'idle' if is_idle($trace);
	return 'only_wait_events' if !$trace->{sleeping} || $trace->{lwlocks} && $trace->{lwlocks}{is_spent};
	return 'cleared';
}

# Return the verdict on a trace.  Its "kind" is one of these:
#   stuck     A spinlock or an LWLock is stuck.
#   suspect   Locks matter.  It has the greatest "suspect" of Spinstress::Trace::Analyze::Suspects, and whether that "is_sure".
#   blocker   There is a root blocker, and no suspect.
#   held      Our own samples had to wait for a lock, which is better evidence than a doubtful share.
#   no_lock   It has the "doubt" that remains.
# If a wait event is blamed, the verdict has its "name".
sub of
{
	my ($trace) = @_;
	my ($root) = @{ $trace->{root_blockers} };

	return { kind => 'stuck', name => $trace->{waiters}[0]{name} } if @{ $trace->{waiters} };

	my @suspects = sort { $b->{weight} <=> $a->{weight} } Spinstress::Trace::Analyze::Suspects::list($trace);
	my $suspect = first { $_->{share} >= $_->{matters} } @suspects;
	my $is_sure = any { $_->{low} >= $_->{matters} } @suspects;
	my $is_held = !$is_sure && any { $_->{cause} eq 'held' } @{ $trace->{gaps} };

	return { kind => 'blocker', name => $root->{name} } if $root && ($is_held || !$suspect);
	return { kind => 'held' } if $is_held;
	return { kind => 'suspect', suspect => $suspect, is_sure => $is_sure, name => $suspect->{name} } if $suspect;
	return { kind => 'no_lock', doubt => _doubt($trace, @suspects) };
}

1;
