package Spinstress::Trace::Sample::EndlessSampler;

# A Spinstress::Trace::Sample::Sampler that has no end, for a watch.
#
# It samples seldom unless it is told to hurry.  It waits for a server that is down, gives up a connection that stays
# silent, and does not stay connected to a server that would otherwise be free to shut down.

use strict;
use warnings;

use parent 'Spinstress::Trace::Sample::Sampler';

use List::Util qw(max min);
use Scalar::Util qw(weaken);
use Time::HiRes qw(time);

use Spinstress::Trace::Error qw(error);
use Spinstress::Trace::Sample::Counters;

# In seconds: the pause between samples unless we hurry, and the longest pauses between readings of the lock table.
my ($CALM_PAUSE, $CALM_READINGS, $HURRIED_READINGS) = (0.5, 2, 0.4);

# A host that has failed may never close our connection, so we give that up after this many seconds, and each login
# too.  If the server only hangs, each such try leaves a backend waiting there.  So the next waits twice as long.
my $FIRST_TIMEOUT = 5;

# A smart shutdown waits for the last client, and no view shows that one has begun.  So we ask after every so many
# seconds whether we are the last, and if so connect anew, which such a server refuses.  While there are other
# clients, we keep our connection, since they might take its slot.  The pause is at least so many times as long as a login.
my ($LAST_CLIENT_PAUSE, $PAUSE_PER_LOGIN) = (5, 10);
my $OTHER_CLIENTS = <<'END';
SELECT count(*) FROM pg_stat_get_activity(NULL)
WHERE backend_type = 'client backend' AND pid <> pg_backend_pid() AND application_name <> 'spinstress'
END

# Takes a Spinstress::Trace::Sample::Target.
sub new
{
	my ($class, $target) = @_;
	my $self = $class->SUPER::new($target, 'Inf');

	@$self{qw(timeout login_seconds last_asked)} = ($FIRST_TIMEOUT, 0, time);
	return $self;
}

sub _begin
{
	my ($self) = @_;

	$self->SUPER::_begin;
	$self->{began} = $self->{accounted} = time;
	delete $self->{unanswered_since};
	return $self;
}

sub _pause
{
	my ($self) = @_;
	return $self->{hurries} ? $self->SUPER::_pause : $CALM_PAUSE;
}

sub _longest_lock_table_pause
{
	my ($self) = @_;
	return $self->{hurries} ? $HURRIED_READINGS : $CALM_READINGS;
}

# A watch may well be started before its server.
sub _note_failure
{
	my ($self, $error, $step) = @_;
	my $is_new_connection = $step eq 'login' || $step eq 'first_sample';

	$self->{unanswered_since} = min($self->{unanswered_since} // time, time);
	$self->{timeout} *= 2 if $is_new_connection && time - $self->{step_began} > $self->{timeout} / 2;
	return if $error->{kind} =~ /^(?:full|unavailable|unreachable)\z/;
	@$self{qw(refusal due)} = ($error, $self->end);
	return;
}

# Return how long a step may take before that says anything about the server.  A query for a counter has its own timeout.
# A login may have to try a host that is gone first, and if we have left by choice, that is no news.
sub _usual_seconds
{
	my ($self, $step) = @_;

	return $Spinstress::Trace::Sample::Counters::TIMEOUT if $step eq 'query';
	return $step eq 'login' ? $self->{login_seconds} : 0;
}

sub _take_step
{
	my ($self, $step) = @_;

	$self->{unanswered_since} //= time + $self->_usual_seconds($step);
	@$self{qw(login_seconds last_asked)} = (time - $self->{step_began}, time) if ($self->{step} // '') eq 'login';
	$self->{step_began} = time;
	$self->{session} //= $self->{target}->start_session(undef, $self->{timeout});
	return $self->SUPER::_take_step($step);
}

sub _note_query
{
	my ($self, $answer) = @_;

	delete $self->{unanswered_since};
	return $self->SUPER::_note_query($answer);
}

sub _note_sample
{
	my ($self, $output) = @_;

	delete $self->{unanswered_since};
	$self->{timeout} = $FIRST_TIMEOUT;
	return $self->SUPER::_note_sample($output);
}

sub _leave_if_last_client
{
	my ($self) = @_;

	weaken $self;
	$self->{last_asked} = time;
	return $self->ask(
		Spinstress::Trace::Sample::Counters::transaction($OTHER_CLIENTS),
		sub { delete $self->{session} if $_[0]{output} eq '0' });
}

sub advance
{
	my ($self, $until) = @_;
	my $sample = $self->SUPER::advance($until);

	$self->_leave_if_last_client
	  if $sample && time >= $self->{last_asked} + max($LAST_CLIENT_PAUSE, $PAUSE_PER_LOGIN * $self->{login_seconds});

	# A login is timed by psql, which then goes on to the next host.
	$self->_fail(error(unavailable => "the server did not answer for $self->{timeout} s\n"))
	  if ($self->{step} // 'login') ne 'login' && time - $self->{step_began} > $self->{timeout};
	return $sample;
}

# Since when we have been trying in vain to take a sample, or undef.
sub unanswered_since
{
	my ($self) = @_;
	return $self->{unanswered_since};
}

# Say after a sample whether the next is to come as soon as in a trace, and whether it is to follow waits.
sub set_pace
{
	my ($self, %pace) = @_;

	$self->{hurries} = $pace{hurries};
	$self->{follows} = $pace{hurries} || $pace{follows};
	return $self->_schedule;
}

1;
