package Spinstress::Trace::Output::Steps;

# Writes a step of Spinstress::Trace::Analyze::Steps as a statement, and says what that does.
#
# A statement is run some time after the trace.  By then its session may be in another transaction, or may have committed
# and be waiting for a standby, and what we said would no longer be true.  So each has conditions under which it does nothing.

use strict;
use warnings;

use List::Util qw(any);
use POSIX qw(strftime);

use Spinstress::Trace::Output::Phrases qw(processes);
use Spinstress::Trace::WaitEvents;
use Spinstress::Words qw(counted);

my ($COMMITTED) =
  map { s/.*://r } Spinstress::Trace::WaitEvents::names_where(sub { ($_[0]{waits_for} // '') eq 'standby' });

# In seconds.
my $SHORT_TRANSACTION = 1;

# Write seconds since the epoch as a constant.  They come as text, since a double has too few digits.
sub _timestamp
{
	my ($epoch) = @_;
	my ($seconds, $fraction) = $epoch =~ /^(\d+)(\.\d+)?\z/;

	return strftime(q{'%Y-%m-%d %H:%M:%S}, gmtime $seconds) . ($fraction // '') . q{+00'};
}

# Write the conditions under which a target is as the trace has seen it.
sub _conditions
{
	my ($target) = @_;
	my $session = $target->{node}{session};
	my $same_statement = 'state_change = ' . _timestamp($session->{changed});
	my $uncommitted = "wait_event IS DISTINCT FROM '$COMMITTED'";

	return ($same_statement, q{wait_event_type = 'Lock'}) if $target->{is_waiter};

	# An advisory lock may be held across short transactions.  The same session may soon have another, for other work.
	return ("pid = ANY (pg_blocking_pids($target->{advisory_waiter}{pid}))", $uncommitted)
	  if $target->{advisory_waiter} && $session->{time} - ($session->{began} || $session->{changed}) < $SHORT_TRANSACTION;
	return ($same_statement, $uncommitted) if $target->{action} eq 'cancel' || !$session->{began};
	return ('xact_start = ' . _timestamp($session->{began}), $uncommitted);
}

sub _statement
{
	my ($target) = @_;
	my $pid = $target->{node}{pid};

	return "kill -CONT $target->{node}{holder}{host_pid}" if $target->{action} eq 'continue';
	return
	  "SELECT pg_$target->{action}_backend($pid) FROM pg_stat_activity WHERE "
	  . join(' AND ', "pid = $pid", _conditions($target)) . ';';
}

sub _pids
{
	my (@targets) = @_;
	return processes(map { $_->{node}{pid} } @targets);
}

# Say what is to be done, as the end of a sentence.
sub _action
{
	my (@targets) = @_;
	my @cancelled = grep { $_->{action} eq 'cancel' } @targets;
	my @ended = grep { $_->{action} eq 'terminate' } @targets;
	my $waiting = $targets[0]{is_waiter} ? 'waiting ' : '';

	return 'let ' . _pids(@targets) . ' go on' if $targets[0]{action} eq 'continue';
	return join ' and to ',
	  @cancelled ? "cancel the ${waiting}statement" . (@cancelled > 1 ? 's' : '') . ' of ' . _pids(@cancelled) : (),
	  @ended ? 'end the session' . (@ended > 1 ? 's' : '') . ' of ' . _pids(@ended) : ();
}

# Say what that does to the targets and their data.
sub _losses
{
	my (@targets) = @_;
	my @losing = grep { $_->{loses_changes} } @targets;
	my @sentences;

	return if $targets[0]{action} eq 'continue';
	push @sentences,
	  'With pg_cancel_backend(), a statement fails and its transaction rolls back, but the session stays.'
	  if any { $_->{action} eq 'cancel' } @targets;
	push @sentences, 'With pg_terminate_backend(), the client loses its connection, and an open transaction rolls back.'
	  if any { $_->{action} eq 'terminate' } @targets;
	push @sentences, 'Its advisory locks are released too, so whatever they guard is open to others, finished or not.'
	  if any { $_->{advisory_waiter} } @targets;
	push @sentences,
	  'That loses the changes that ' . _pids(@losing) . (@losing > 1 ? ' have' : ' has') . ' not committed.'
	  if @losing;
	return (@sentences, 'Run that work again later, with a lock_timeout, so that it gives up before others pile up.')
	  if $targets[0]{is_waiter};
	push @sentences, 'No uncommitted change was seen there.' unless @losing;
	return @sentences;
}

# Say what that does for the waiters.
sub _gain
{
	my ($step) = @_;
	my @first = @{ $step->{runs_first} // [] };

	return unless defined $step->{frees};
	return 'Nobody can then queue behind it.' unless $step->{frees};
	return 'The ' . ($step->{frees} == 1 ? 'other waiter then goes' : "other $step->{frees} waiters then go") . ' on.'
	  if $step->{is_complete} && $step->{targets}[0]{is_waiter};
	return 'That frees ' . counted($step->{frees}, 'waiter') . ', and the others go on waiting.'
	  unless $step->{is_complete};
	return
		'The waiters then go on, though '
	  . processes(@first)
	  . ' will run first, and the others wait until that is done.'
	  if @first && $step->{frees} > @first;
	return $step->{frees} == 1 ? 'The waiter then goes on.' : 'The waiters then go on.';
}

# Returns a step's "action", which completes a sentence that begins with "to", its "effect", and its "statement".
sub describe
{
	my ($step) = @_;
	my @targets = @{ $step->{targets} };
	my $is_running_root = any { $_->{action} eq 'cancel' && !$_->{is_waiter} } @targets;

	return {
		action => _action(@targets),
		effect => join(' ',
			_losses(@targets), _gain($step),
			$is_running_root ? 'After a savepoint, though, it keeps its locks until its client rolls back.' : ()),
		statement => join(' ', map { _statement($_) } @targets),
		is_sql => $targets[0]{action} ne 'continue',
		is_complete => $step->{is_complete}
	};
}

1;
