package Spinstress::Trace::Headline;

# Decides what a trace shows, and says so.

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(all any first max min sum0 uniq);
use POSIX qw(ceil floor);

use Spinstress::Words qw(duration enumerated percent seconds);
use Spinstress::Trace::Gaps;
use Spinstress::Trace::Lead;
use Spinstress::Trace::WaitEvents;

our @EXPORT_OK = qw(with_interval place);

# Locks matter from these shares on: of the active sessions' time for waiting, and of the CPU time
# for spinning, which is only a part of what a contended spinlock costs.
my ($WAITING_MATTERS, $SPINNING_MATTERS) = (0.05, 0.01);

# Taking and releasing LWLocks costs a few percent of the CPU time even where nobody else wants them.
my $LWLOCK_COST_MATTERS = 0.15;

# A share that is this many times less is not worth a word.  Locks are not cleared while one may be so many times more.
my $FAR = 5;

# In sessions or CPUs.
my $IDLE = 0.05;

# The server's CPU seconds that one of our own looks may take.  A short trace has some fifty looks a second.
my $COST_OF_LOOK = 0.003;

# In seconds.  Up to the first, a longer trace has no more looks.
my ($USUAL_DURATION, $LONGEST_DURATION) = (10, 3600);

# Write an estimate of Spinstress::Trace::Share with its interval.
sub with_interval
{
	my ($estimate) = @_;
	my ($share, $low, $high) = @$estimate{qw(share low high)};
	my $digits = $high < 0.1 || $share > 0 && $share < 0.01 ? 1 : 0;
	my $unit = 10**$digits;

	return sprintf '%.*f%% (%s to %s)', $digits, 100 * $share, floor(100 * $unit * $low) / $unit,
	  ceil(100 * $unit * $high) / $unit;
}

sub place
{
	my ($site) = @_;

	return $site->{function} if index($site->{function}, "$site->{file}+") == 0;
	return "$site->{function} (" . join(':', $site->{file}, $site->{line} // ()) . ')';
}

sub _of_sessions
{
	my ($estimate) = @_;
	return with_interval($estimate) . q{ of the active sessions' time};
}

sub is_idle
{
	my ($trace) = @_;
	my $busy = $trace->{cpu} && $trace->{cpu}{busy} - $COST_OF_LOOK * $trace->{looks} / $trace->{seconds};

	return all { ($_ // 0) < $IDLE } @$trace{qw(active_sessions sleepers)}, $busy;
}

# Is there enough waiting for spinlocks that its places are worth a word?
sub spinlocks_show
{
	my ($trace) = @_;
	return $trace->{spinning} && $trace->{spinning}{share} >= $SPINNING_MATTERS / $FAR
	  || $trace->{sleeping} && $trace->{sleeping}{share} >= $WAITING_MATTERS / $FAR;
}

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
	my @spinning = grep { $_->{event} eq 'SpinDelay' } @{ $trace->{waiters} };
	my @waiters = @{ $trace->{waiters} };

	return _stuck_spinlock(@spinning) if @spinning;
	return sprintf 'An LWLock is stuck: %s for %s, which has not been released for %d s or more.%s',
	  @waiters > 1 ? @waiters . ' processes wait' : 'a process waits', enumerated(uniq map { $_->{name} } @waiters),
	  $waiters[0]{seconds}, (any { $_->{kind} eq 'lwlock' } @{ $trace->{culprits} })
	  ? ''
	  : ' Its holder could not be seen: look for a process that hangs or is stopped.';
}

# Name the first culprit.
sub _accusation
{
	my ($trace) = @_;
	my ($first, @others) = @{ $trace->{culprits} } or return;

	return
		ucfirst "$first->{who} is to blame for "
	  . percent($first->{share})
	  . " of the waiting for locks. $first->{reason}",
	  @others
	  ? sprintf(
		'%s to blame for %s more.',
		@others > 1 ? @others . ' others are' : 'One other is',
		percent(sum0 map { $_->{share} } @others))
	  : ();
}

# Would it take probes to tell who holds the lock of this event?  The holder of WALWrite works for all its waiters.
sub needs_probes
{
	my ($trace, $name) = @_;
	return
		!$trace->{lwlocks}
	  && $name =~ /$Spinstress::Trace::WaitEvents::LWLOCK|GroupUpdate/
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

# What the probes add to the suspects for LWLocks.  Their sleeps count only if the looks have missed most of them.
sub _lwlock_suspects
{
	my ($trace) = @_;
	my ($cost, $waiting, $functions) = @{ $trace->{lwlocks} // return }{qw(cost waiting functions)};
	my $share = $waiting / max($trace->{active_sessions} // 0, $waiting + ($trace->{cpu} ? $trace->{cpu}{busy} : 0), 1);
	my $is_missed = @$functions && $share > 2 * ($trace->{waits} ? $trace->{locks}{share} : 0);

	return {
		%$cost,
		matters => $LWLOCK_COST_MATTERS,
		weight => $cost->{share} * ($trace->{waits} ? $trace->{running}{share} : 1),
		text => 'LWLocks, and shows no wait event: taking and releasing them takes at least '
		  . with_interval($cost)
		  . ' of the CPU time'
		  . ($cost->{function} ? ", most of all in $cost->{function}" : '')
	  },
	  $is_missed
	  ? {
		(map { ($_ => $share) } qw(share low high weight)),
		matters => $WAITING_MATTERS,
		name => $functions->[0]{name},
		text =>
		  sprintf('%s: the probes found %.1f processes asleep for LWLocks on average', $functions->[0]{name}, $waiting)
	  }
	  : ();
}

# List the ways in which the server may be held up by locks.  Each has a share with its interval, the share from which
# it matters, and a weight, which is in the active sessions' time.  It "is_spinlock", or has the name of its wait event if there is one.
sub _suspects
{
	my ($trace) = @_;
	my ($spinning, $sleeping) = @$trace{qw(spinning sleeping)};
	my ($site) = @{ $trace->{sites} // [] };
	my $spinlock = $site ? 'the spinlock in ' . place($site) : 'a spinlock';
	my @suspects;

	if ($trace->{waits})
	{
		my $lock = first { Spinstress::Trace::WaitEvents::is_lock($_) } @{ $trace->{waits} };
		my $name = $lock && ($lock->{event} eq 'SpinDelay' ? "$spinlock, as " : '') . "$lock->{type}:$lock->{event}";

		push @suspects,
		  {
			%{ $trace->{locks} },
			matters => $WAITING_MATTERS,
			weight => $lock ? $lock->{share} : 0,
			$lock && $lock->{event} ne 'SpinDelay' ? (name => $name) : (is_spinlock => 1),
			text => $lock && "$name, with " . _of_sessions($lock)
		  };
	}
	push @suspects, grep { $_->{name} || !is_idle($trace) } _lwlock_suspects($trace);
	return @suspects if is_idle($trace);

	push @suspects,
	  {
		%$spinning,
		is_spinlock => 1,
		matters => $SPINNING_MATTERS,
		weight => $spinning->{share} *
		  ($trace->{waits} ? $trace->{running}{share} : 1 - ($sleeping ? $sleeping->{share} : 0)),
		text => "$spinlock: spinning takes " . with_interval($spinning) . ' of the CPU time'
	  }
	  if $spinning;
	push @suspects,
	  {
		%$sleeping,
		is_spinlock => 1,
		matters => $WAITING_MATTERS,
		weight => $sleeping->{share},
		text => "$spinlock: sleeping takes at least " . _of_sessions($sleeping)
	  }
	  if $sleeping;
	return @suspects;
}

# Write a sentence on the greatest wait event, if that is for no lock, and has at least this share.
sub _other_wait
{
	my ($trace, $share) = @_;
	my ($wait) = @{ $trace->{waits} // [] };

	return if !$wait || Spinstress::Trace::WaitEvents::is_lock($wait) || $wait->{share} < max($share, $WAITING_MATTERS);
	return "The greatest wait is $wait->{type}:$wait->{event}, with " . _of_sessions($wait) . '.';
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
	return 'No lock was seen to matter.' if $trace->{waits} && Spinstress::Trace::Lead::may_be_stuck($trace);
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
	return 'Locks are not the problem' . ($trace->{sleeping} ? '.' : ', as far as wait events show.');
}

# Return the headline, and the suspect if it blames a lock.  What could not be seen comes first, unless a lock is stuck.
sub conclude
{
	my ($trace) = @_;
	my @gaps = Spinstress::Trace::Gaps::sentences($trace);
	my @accusation = _accusation($trace);

	return (join(' ', _stuck($trace), @accusation, @gaps), { name => $trace->{waiters}[0]{name} })
	  if @{ $trace->{waiters} };

	my @suspects = sort { $b->{weight} <=> $a->{weight} } _suspects($trace);
	my $suspect = first { $_->{share} >= $_->{matters} } @suspects;
	my $is_sure = any { $_->{low} >= $_->{matters} } @suspects;

	# That our own looks had to wait is better evidence than a doubtful share.
	my $is_held = !$is_sure && any { $_->{cause} eq 'held' } @{ $trace->{gaps} };

	return (join(' ', @gaps, @accusation), $trace->{culprits}[0]) if $is_held || @accusation && !$suspect;
	if (!$suspect)
	{
		my @leads = !$trace->{waits} || $trace->{hidden} || @gaps ? () : Spinstress::Trace::Lead::sentences($trace);
		return (join(' ', @gaps, _acquittal($trace, @suspects), is_idle($trace) ? () : _other_wait($trace, 0), @leads),
			undef);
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
