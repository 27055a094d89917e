package Spinstress::Trace::Output::Headline;

# Says what a trace shows.  What could not be seen comes first, unless a lock is stuck.

use strict;
use warnings;

use List::Util qw(any max min sum0 uniq);

use Spinstress::Trace::Analyze::CpuUse;
use Spinstress::Trace::Analyze::Remedies;
use Spinstress::Trace::Analyze::Suspects qw(is_idle $WAITING_MATTERS $FAR);
use Spinstress::Trace::Analyze::Verdict;
use Spinstress::Trace::Output::Gaps;
use Spinstress::Trace::Output::Nodes;
use Spinstress::Trace::Output::Phrases qw(shown_name with_interval of_sessions place processes);
use Spinstress::Trace::Output::RootBlocker;
use Spinstress::Trace::WaitEvents qw(event_row is_lock);
use Spinstress::Words qw(duration enumerated percent seconds);

# In seconds.  Up to the first, a longer trace has no more samples.
my ($USUAL_DURATION, $LONGEST_DURATION) = (10, 3600);

sub _waiters
{
	my (@waiters) = @_;
	return @waiters > 1 ? @waiters . ' processes wait' : 'a process waits';
}

sub _stuck_spinlock
{
	my ($trace, @waiters) = @_;
	my @places = uniq sort map { $_->{function} ? place($_) : () } @waiters;
	my ($where, $seconds) = (@places ? ' in ' . enumerated(@places) : '', max map { $_->{seconds} } @waiters);

	return
	  sprintf
	  'A spinlock%s starves its waiters, or is stuck: %s for it, the first for %d s or more. Its holder may take it '
	  . 'again at once each time, or may hang. Look among the processes that are at work.', $where, _waiters(@waiters),
	  $seconds
	  if $trace->{may_starve};
	return
		sprintf 'A spinlock is stuck%s: %s for it, and nobody has got it for %d s or more. After about two minutes, '
	  . 'a waiter will PANIC and restart the server. Look for its holder, a process that hangs or is stopped. '
	  . 'One in state T in ps goes on after SIGCONT.', $where, _waiters(@waiters), $seconds;
}

sub _stuck
{
	my ($trace) = @_;
	my @waiters = @{ $trace->{waiters} };
	my @spinning = grep { event_row($_->{name})->{class} eq 'spinlock' } @waiters;
	my $is_explained = any { $_->{holder} || $_->{kind} eq 'disk' } @{ $trace->{root_blockers} };

	return _stuck_spinlock($trace, @spinning) if @spinning;
	return sprintf(
		'An LWLock is stuck: %s for %s, which has not been released for %d s or more.',
		_waiters(@waiters),
		enumerated(uniq map { shown_name($_->{name}) } @waiters),
		$waiters[0]{seconds}),
	  $is_explained ? () : 'Its holder could not be seen: look for a process that hangs or is stopped.';
}

# Name the first root blocker.
sub _blame
{
	my ($trace) = @_;
	my ($first, @others) = @{ $trace->{root_blockers} } or return;
	my $described = Spinstress::Trace::Output::RootBlocker::describe($first, $trace);
	my ($share, $more) = map { percent($_) } $first->{share}, sum0 map { $_->{share} } @others;
	my $is_all_locks = !any { !is_lock($_) } map { keys %{ $_->{charged} } } $first, @others;
	my $blamed = $described->{is_doubtful} ? 'may be the cause of up to' : 'is to blame for';

	return ucfirst("$described->{who} $blamed $share of the waiting") . ($is_all_locks ? ' for locks.' : '.'),
	  $described->{reason},
	  @others ? (@others > 1 ? @others . ' others are' : 'One other is') . " to blame for $more more." : ();
}

# Say where a queue leads whose root cannot be seen.
sub _unexplained
{
	my ($trace) = @_;
	my $end = $trace->{unexplained} // return;
	my $name = Spinstress::Trace::Output::Nodes::name($end, $trace);
	my $last = Spinstress::Trace::Output::Nodes::name($end->{link}{waiter}, $trace);
	my $start = @{ $trace->{root_blockers} } ? 'Nobody is blamed for another queue:' : 'Nobody is blamed:';
	my @candidates = map { $_->{pid} } @{ $end->{candidates} // [] };

	return "$start the queue leads to $name, and this role may not see whether that waits for something else."
	  if $end->{kind} eq 'hidden';
	return
	  "$start the queue leads to processes that wait for each other. The server ends a deadlock after deadlock_timeout."
	  if $end->{kind} eq 'deadlock';
	return "$start the queue leads to $last, which waits in $name, and no view shows for whom.",
	  @candidates ? 'The old snapshots are those of ' . processes(@candidates) . ', in different databases.' : ();
}

# Say why the lock of this event has no root blocker.
sub _nobody
{
	my ($trace, $name) = @_;
	my $is_heavyweight = event_row($name)->{class} eq 'heavyweight';
	my $end = $trace->{leads_to}{$name};

	return 'Its holder is not known, since no queue could be followed.'
	  if $is_heavyweight && !$trace->{followed}{$name};
	return
	  'No one session is shown to be the cause: the holders mostly wait for '
	  . Spinstress::Trace::Output::Nodes::name($end, $trace) . '.'
	  if $end
	  && ( $end->{kind} eq 'disk'
		|| $end->{kind} eq 'standby'
		|| $is_heavyweight && $end->{kind} eq 'unseen' && $end->{event} && $end->{event} ne $name);
	return
	  "No one session is shown to be the cause: the samples found $trace->{holders} different sessions holding such locks."
	  if $is_heavyweight && ($trace->{holders} // 0) > 1;
	return 'No session is shown to be the cause, and only probes can see who holds that lock.'
	  if Spinstress::Trace::Analyze::Verdict::needs_probes($trace, $name);
	return 'No one session is shown to be the cause.';
}

sub long_wait
{
	my ($trace) = @_;
	my $wait = $trace->{longest_wait} // return;

	return
		"Process $wait->{pid} was found waiting for "
	  . shown_name($wait->{name})
	  . ' in every sample for '
	  . duration($wait->{seconds}) . '.';
}

# Write a sentence on the greatest wait event, if that is for no lock, and has at least this share.
sub _other_wait
{
	my ($trace, $share) = @_;
	my ($wait) = @{ $trace->{waits} // [] };

	return if !$wait || is_lock($wait->{name}) || $wait->{share} < max($share, $WAITING_MATTERS);
	return "The greatest wait is $wait->{type}:$wait->{event}, with " . of_sessions($wait) . '.';
}

sub _spinlock
{
	my ($trace) = @_;
	my ($site) = @{ $trace->{sites} // [] };

	return $site ? 'the spinlock in ' . place($site) : 'a spinlock';
}

sub _lock_wait
{
	my ($suspect, $trace) = @_;
	my $wait = $suspect->{wait};
	my $shown = Spinstress::Trace::Analyze::Remedies::choose(event_row($wait->{name}), $trace, $wait)->{shown};
	my $name = "$wait->{type}:$wait->{event}";

	$name = _spinlock($trace) . ", as $name" if $suspect->{is_spinlock};
	$name = "the lock for committing a NOTIFY, as $name" if $shown && $shown->{cause} eq 'notify';
	return "$name, with " . of_sessions($wait);
}

# By the kind of a suspect, the end of a sentence that begins with "The greatest wait is for".
my %SUSPECT = (
	wait_events => \&_lock_wait,
	lwlock_cost => sub {
		'LWLocks, and shows no wait event: taking and releasing them takes at least '
		  . with_interval($_[0])
		  . ' of the CPU time'
		  . ($_[0]{function} ? ", most of all in $_[0]{function}" : '');
	},
	lwlock_sleeps => sub {
		sprintf '%s: the probes found %.1f processes asleep for LWLocks on average', shown_name($_[0]{name}),
		  $_[1]{lwlocks}{waiting};
	},
	spinning => sub { _spinlock($_[1]) . ': spinning takes ' . with_interval($_[0]) . ' of the CPU time' },
	sleeping => sub { _spinlock($_[1]) . ': sleeping takes at least ' . of_sessions($_[0]) });

sub _suspect
{
	my ($trace, $verdict) = @_;
	my $suspect = $verdict->{suspect};
	my @sentences = _other_wait($trace, $suspect->{weight});

	push @sentences,
		(@sentences ? 'Among locks, the greatest' : 'The greatest wait')
	  . ' is for '
	  . $SUSPECT{ $suspect->{kind} }->($suspect, $trace) . '.';
	$sentences[0] = 'In the rest of the trace, ' . lcfirst $sentences[0] if @{ $trace->{gaps} };
	return @sentences if @{ $trace->{root_blockers} } || $trace->{unexplained};
	push @sentences, 'Whether that matters is inconclusive: a longer trace narrows the interval.'
	  unless $verdict->{is_sure};
	push @sentences, _nobody($trace, $suspect->{name}) if $suspect->{name};
	return @sentences;
}

# Say how long a trace would have to be to rule out that stalls between its samples matter much.
sub _may_miss_stalls
{
	my ($trace) = @_;
	my ($odds, $enough) = map { $_ / max(1 - $_, 0.01) } $trace->{locks}{high}, $FAR * $WAITING_MATTERS;
	my $needed = min(2 * max($trace->{seconds}, $USUAL_DURATION) * $odds / $enough, $LONGEST_DURATION);

	return
		"No lock was seen to matter. But a short stall of many sessions can fall between $trace->{samples} samples: "
	  . 'if the trouble comes in bursts, use --duration '
	  . seconds($needed) . '.';
}

# In seconds: less time than this between the gaps shows nothing.
my $LEAST_REST = 0.1;

# Was there any time to speak of outside the gaps?
sub _has_rest
{
	my ($trace) = @_;
	return $trace->{waits} && sum0(map { $_->{seconds} } @{ $trace->{gaps} }) < $trace->{seconds} - $LEAST_REST;
}

# How far the locks are cleared, by the doubt that remains.
my %DOUBT = (
	long_wait => sub { 'Locks took little of the time in all. ' . long_wait(@_) },
	gaps => sub { _has_rest($_[0]) ? 'The rest of the trace shows no lock that matters.' : () },
	hidden => sub { 'No lock was seen to matter, but the sessions of other roles could not be seen.' },
	may_be_stuck => sub { 'No lock was seen to matter.' },
	may_miss_stalls => \&_may_miss_stalls,
	few_samples =>
	  sub { 'No lock was seen to matter, but there were few samples. Trace for longer, or while the server is busier.' }
	,
	only_probes_idle =>
	  sub { 'The server hardly ran, and not because of a spinlock. Waits for other locks could not be seen.' },
	only_probes => sub { 'Spinning is negligible. Waits for other locks could not be seen.' },
	only_timer => sub { 'No spinning was seen. Sleeps and waits for other locks could not be seen.' },
	idle => sub { 'The server was idle, or nearly so. Trace it while it is slow.' },
	only_wait_events => sub { 'Locks are not the problem, as far as wait events show.' },
	cleared => sub { 'Locks are not the problem.' });

# Say what the use of the CPUs points to.
sub _cpu_use
{
	my ($trace) = @_;
	my ($running, $cpu) = (sprintf('%.1f', Spinstress::Trace::Analyze::CpuUse::running($trace)), $trace->{cpu} // {});
	my ($busy, $others, $forks) = map { sprintf '%.1f', $_ // 0 } @$cpu{qw(busy others forks)};
	my $cpus = $cpu->{cpus} // 0;
	my $spinlock =
	  Spinstress::Trace::Analyze::CpuUse::misses_sleeps($trace)
	  ? ' On this version, a stuck spinlock looks like that too.'
	  : '';
	my $outside = "With only $running sessions running, most of the server's CPU time was spent outside of queries.";
	my %sentences = (
		other_programs => "Other programs, or a virtual machine's host, took $others of the $cpus CPUs.",
		saturated => "The CPUs are the limit: the server kept $busy of $cpus busy, and little was left.",
		running_without_cpu =>
		  "On average $running sessions seemed to run, but the server used only $busy CPUs, and more were free. "
		  . "Look for a wait that has no event: swapping, a limit on CPU time, a call into a library, or a stopped process.$spinlock",
		connecting => "$outside The machine started "
		  . int($forks)
		  . ' processes a second: look for clients that connect again and again.',
		short_queries => "$outside That is usual with very many short ones, whose round trips cost more than they do.",
		running =>
		  "On average $running sessions were running or waiting for a CPU, so look at their query in the table below"
		  . ($trace->{cpu} ? '.' : ", and at the server's use of its CPUs.$spinlock"));

	return @sentences{ Spinstress::Trace::Analyze::CpuUse::findings($trace) };
}

sub _no_lock
{
	my ($trace, $verdict) = @_;
	my $saw_all = $trace->{waits} && !$trace->{hidden} && !@{ $trace->{gaps} };

	return _other_wait($trace, 0), long_wait($trace) if $trace->{unexplained};
	return $DOUBT{ $verdict->{doubt} }->($trace), is_idle($trace) ? () : _other_wait($trace, 0),
	  $saw_all ? _cpu_use($trace) : ();
}

# Takes a trace, and its verdict of Spinstress::Trace::Analyze::Verdict.
sub text
{
	my ($trace, $verdict) = @_;
	my @gaps = Spinstress::Trace::Output::Gaps::sentences($trace);
	my @blame = _blame($trace);

	return join ' ', _stuck($trace), @blame, @gaps if $verdict->{kind} eq 'stuck';
	return
	  join ' ', @gaps, @blame,
	  $verdict->{kind} eq 'suspect' ? _suspect($trace, $verdict)
	  : $verdict->{kind} eq 'no_lock' ? _no_lock($trace, $verdict)
	  : (),
	  _unexplained($trace);
}

1;
