package Spinstress::Trace::Output::Steps;

# Writes a step of Spinstress::Trace::Analyze::Steps as a statement, and says what that does.
#
# A statement is run some time after the trace.  By then its session may be in another transaction, may have written, may block
# nobody, or may have committed and be waiting for a standby, and what we said would no longer be true.  So each has conditions under which it does nothing.

use strict;
use warnings;

use List::Util qw(any first);
use POSIX qw(strftime);

use Spinstress::Trace::Output::Nodes qw(is_replay);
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

sub _advisory_link
{
	my ($target) = @_;
	return !$target->{is_waiter} && first { $_->{lock} && $_->{lock}{locktype} eq 'advisory' }
	  @{ $target->{links} // [] };
}

# Write the condition that a root's session is still at the same work.  An advisory lock may be held across short
# transactions, and then all that we can ask is whether the same waiter still waits for it.
sub _same_work
{
	my ($target) = @_;
	my ($session, $advisory) = ($target->{node}{session}, _advisory_link($target));

	return "pid = ANY (pg_blocking_pids($advisory->{waiter}{pid}))"
	  if $advisory && $session->{time} - ($session->{began} || $session->{changed}) < $SHORT_TRANSACTION;
	return 'state_change = ' . _timestamp($session->{changed}) if $target->{action} eq 'cancel' || !$session->{began};
	return 'xact_start = ' . _timestamp($session->{began});
}

# Write the condition that somebody still waits for a root.  pg_blocking_pids() does not know what replay waits for.
sub _still_blocks
{
	my ($target) = @_;
	my $replay = first { is_replay($_) } map { $_->{waiter} } @{ $target->{links} };

	return "EXISTS (SELECT FROM pg_locks WHERE NOT granted AND $target->{node}{pid} = ANY (pg_blocking_pids(pid)))"
	  unless $replay;
	return "EXISTS (SELECT FROM pg_stat_get_activity($replay->{pid}) WHERE wait_event = '"
	  . $replay->{session}{event} =~ s/.*://r . q{')};
}

# Write the conditions under which a target is as the trace has seen it.
sub _conditions
{
	my ($target) = @_;

	return ('state_change = ' . _timestamp($target->{node}{session}{changed}), q{wait_event_type = 'Lock'})
	  if $target->{is_waiter};
	return (_same_work($target),
		$target->{loses_changes} ? "wait_event IS DISTINCT FROM '$COMMITTED'" : 'backend_xid IS NULL',
		_still_blocks($target));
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

	push @sentences,
	  'With pg_cancel_backend(), a statement fails and its transaction rolls back, but the session stays.'
	  if any { $_->{action} eq 'cancel' } @targets;
	push @sentences, 'With pg_terminate_backend(), the client loses its connection, and an open transaction rolls back.'
	  if any { $_->{action} eq 'terminate' } @targets;
	push @sentences, 'Its advisory locks are released too, so whatever they guard is open to others, finished or not.'
	  if any { _advisory_link($_) } @targets;
	push @sentences,
	  'That loses the changes that ' . _pids(@losing) . (@losing > 1 ? ' have' : ' has') . ' not committed.'
	  if @losing;
	push @sentences, 'No uncommitted change was seen there.' if !@losing && !$targets[0]{is_waiter};
	push @sentences, 'Run that work again later, with a lock_timeout, so that it gives up before others pile up.'
	  if $targets[0]{is_waiter};
	return @sentences;
}

# Say what that does for the waiters.
sub _gain
{
	my ($step) = @_;
	my ($count, @first) = ($step->{frees}, @{ $step->{runs_first} // [] });
	my $other = $step->{targets}[0]{is_waiter} ? 'other ' : '';

	return 'Nobody can then queue behind it.' unless $count;
	return 'That frees ' . counted($count, 'waiter') . ', and the others go on waiting.' unless $step->{is_complete};
	return 'Then ' . processes(@first) . ' will run first, and the other waiters go on once that is done.'
	  if @first && $count > @first;
	return $count == 1 ? "The ${other}waiter then goes on." : "The $other$count waiters then go on.";
}

# Say what the wait graph cannot rule out.
sub _doubts
{
	my ($step) = @_;
	my @holding = grep {
		$_->{action} eq 'cancel' && any { $_->{held} || !$_->{lock} }
		  @{ $_->{links} }
	} @{ $step->{targets} };

	return (
		@holding
		? 'But if the cancelled statement comes after a savepoint, the locks from before that stay until its client rolls back.'
		: (),
		$step->{rows_stay_with}
		? "One that wants a row which process $step->{rows_stay_with} has changed or locked will then wait for that."
		: ());
}

# Returns a step's "action", which completes a sentence that begins with "to", its "effect", and its "statement".
sub describe
{
	my ($step) = @_;
	my @targets = @{ $step->{targets} };
	my $is_sql = $targets[0]{action} ne 'continue';

	return {
		action => _action(@targets),
		effect => $is_sql
		? join(' ', _losses(@targets), _gain($step), _doubts($step))
		: 'It goes on from where it was stopped.',
		statement => join(' ', map { _statement($_) } @targets),
		is_sql => $is_sql
	};
}

1;
