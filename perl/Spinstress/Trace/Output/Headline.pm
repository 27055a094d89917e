package Spinstress::Trace::Output::Headline;

# Decides what a trace shows, and says so.

use strict;
use warnings;

use List::Util qw(any first max min sum0 uniq);

use Spinstress::Words qw(duration enumerated percent seconds);
use Spinstress::Trace::Output::Gaps;
use Spinstress::Trace::Analyze::CpuUse;
use Spinstress::Trace::Analyze::Suspects qw(of_sessions place is_idle $WAITING_MATTERS $FAR);
use Spinstress::Trace::Analyze::Shares;

# In seconds.  Up to the first, a longer trace has no more looks.
my ($USUAL_DURATION, $LONGEST_DURATION) = (10, 3600);

sub _stuck_spinlock
{
	my (@waiters) = @_;
	my @places = uniq sort map { $_->{function} ? place($_) : () } @waiters;

	return
		sprintf 'A spinlock is stuck%s: %s for it, and nobody has got it for %d s or more. After about two minutes, '
	  . 'a waiter will PANIC and restart the server. Look for its holder, a process that hangs or is stopped. '
	  . 'One in state T in ps goes on after SIGCONT.',
	  @places ? ' in ' . enumerated(@places) : '', @waiters > 1 ? @waiters . ' processes wait' : 'a process waits',
	  max map { $_->{seconds} } @waiters;
}

sub _stuck
{
	my ($trace) = @_;
	my @waiters = @{ $trace->{waiters} };
	my @spinning = grep { $_->{event} eq 'SpinDelay' } @waiters;
	my $has_holder = any { $_->{kind} eq 'lwlock' } @{ $trace->{culprits} };

	return _stuck_spinlock(@spinning) if @spinning;
	return sprintf 'An LWLock is stuck: %s for %s, which has not been released for %d s or more.%s',
	  @waiters > 1 ? @waiters . ' processes wait' : 'a process waits', enumerated(uniq map { $_->{name} } @waiters),
	  $waiters[0]{seconds}, $has_holder
	  ? ''
	  : ' Its holder could not be seen: look for a process that hangs or is stopped.';
}

# Name the first culprit.
sub _accusation
{
	my ($trace) = @_;
	my ($first, @others) = @{ $trace->{culprits} } or return;
	my ($share, $more) = map { percent($_) } $first->{share}, sum0 map { $_->{share} } @others;

	return ucfirst("$first->{who} is to blame for $share of the waiting for locks."), $first->{reason},
	  @others ? (@others > 1 ? @others . ' others are' : 'One other is') . " to blame for $more more." : ();
}

# Would it take probes to tell who holds the lock of this event?  The holder of WALWrite works for all its waiters.
sub needs_probes
{
	my ($trace, $name) = @_;
	return
		!$trace->{lwlocks}
	  && $name =~ /$Spinstress::Trace::Analyze::Shares::LWLOCK|GroupUpdate/
	  && $name ne 'LWLock:WALWrite';
}

# Say why the lock of this event has no culprit.
sub _nobody
{
	my ($trace, $name) = @_;
	my ($type) = split /:/, $name;

	return 'Its holder is not known, since no queue could be followed.' if $type eq 'Lock' && !defined $trace->{heads};
	return "No one session is shown to be the cause: $trace->{heads} took turns holding such locks."
	  if $type eq 'Lock' && $trace->{heads} > 1;
	return 'No session is shown to be the cause, and only probes can see who holds that lock.'
	  if needs_probes($trace, $name);
	return 'No one session is shown to be the cause.';
}

sub long_wait
{
	my ($trace) = @_;
	my $wait = $trace->{longest_wait} // return;

	return
	  "Process $wait->{pid} was found waiting for $wait->{name} at every look for " . duration($wait->{seconds}) . '.';
}

# Write a sentence on the greatest wait event, if that is for no lock, and has at least this share.
sub _other_wait
{
	my ($trace, $share) = @_;
	my ($wait) = @{ $trace->{waits} // [] };

	return if !$wait || Spinstress::Trace::Analyze::Shares::is_lock($wait) || $wait->{share} < max($share, $WAITING_MATTERS);
	return "The greatest wait is $wait->{type}:$wait->{event}, with " . of_sessions($wait) . '.';
}

# Say how long a trace would have to be to rule out that stalls between its looks matter much.
sub _duration_needed
{
	my ($trace) = @_;
	my ($odds, $enough) = map { $_ / max(1 - $_, 0.01) } $trace->{locks}{high}, $FAR * $WAITING_MATTERS;

	return seconds(min(2 * max($trace->{seconds}, $USUAL_DURATION) * $odds / $enough, $LONGEST_DURATION));
}

# Say how far the locks are cleared, when none was seen to be to blame.
sub _acquittal
{
	my ($trace, @suspects) = @_;

	return 'Locks took little of the time in all. ' . long_wait($trace) if $trace->{longest_wait};
	return $trace->{waits} ? 'The rest of the trace shows no lock that matters.' : () if @{ $trace->{gaps} };
	return 'No lock was seen to matter, but the sessions of other roles could not be seen.' if $trace->{hidden};
	return 'No lock was seen to matter.' if $trace->{waits} && Spinstress::Trace::Analyze::CpuUse::may_be_stuck($trace);
	return
	  sprintf 'No lock was seen to matter. But a short stall of many sessions can fall between %d looks: '
	  . 'if the trouble comes in bursts, use --duration %s.', $trace->{looks}, _duration_needed($trace)
	  if $trace->{waits} && $trace->{locks}{high} >= $FAR * $WAITING_MATTERS;
	return 'No lock was seen to matter, but there were few samples. Trace for longer, or while the server is busier.'
	  if any { $_->{high} >= $FAR * $_->{matters} } @suspects;
	return 'The server hardly ran, and not because of a spinlock. Waits for other locks could not be seen.'
	  if !$trace->{waits} && $trace->{sleeping} && is_idle($trace);
	return 'Spinning is negligible. Waits for other locks could not be seen.' if !$trace->{waits} && $trace->{sleeping};
	return 'No spinning was seen. Sleeps and waits for other locks could not be seen.' unless $trace->{waits};
	return 'The server was idle, or nearly so. Trace it while it is slow.' if is_idle($trace);

	my $was_probed = $trace->{sleeping} && !($trace->{lwlocks} && $trace->{lwlocks}{is_spent});
	return 'Locks are not the problem' . ($was_probed ? '.' : ', as far as wait events show.');
}

# Return the headline, and the suspect if it blames a lock.  What could not be seen comes first, unless a lock is stuck.
sub conclude
{
	my ($trace) = @_;
	my @gaps = Spinstress::Trace::Output::Gaps::sentences($trace);
	my @accusation = _accusation($trace);

	return (join(' ', _stuck($trace), @accusation, @gaps), { name => $trace->{waiters}[0]{name} })
	  if @{ $trace->{waiters} };

	my @suspects = sort { $b->{weight} <=> $a->{weight} } Spinstress::Trace::Analyze::Suspects::list($trace);
	my $suspect = first { $_->{share} >= $_->{matters} } @suspects;
	my $is_sure = any { $_->{low} >= $_->{matters} } @suspects;

	# That our own looks had to wait is better evidence than a doubtful share.
	my $is_held = !$is_sure && any { $_->{cause} eq 'held' } @{ $trace->{gaps} };

	return (join(' ', @gaps, @accusation), $trace->{culprits}[0]) if $is_held || @accusation && !$suspect;
	if (!$suspect)
	{
		my @leads = !$trace->{waits} || $trace->{hidden} || @gaps ? () : Spinstress::Trace::Analyze::CpuUse::sentences($trace);
		return join ' ', @gaps, _acquittal($trace, @suspects), is_idle($trace) ? () : _other_wait($trace, 0), @leads;
	}

	my @sentences = _other_wait($trace, $suspect->{weight});
	push @sentences, (@sentences ? 'Among locks, the greatest' : 'The greatest wait') . " is for $suspect->{text}.";
	push @sentences, 'Whether that matters is still open: a longer trace narrows the interval.'
	  if !$is_sure && !@accusation;
	push @sentences, _nobody($trace, $suspect->{name}) if $suspect->{name} && !@accusation;
	$sentences[0] = 'In the rest of the trace, ' . lcfirst $sentences[0] if @gaps;
	return (join(' ', @gaps, @accusation, @sentences), $suspect);
}

1;
