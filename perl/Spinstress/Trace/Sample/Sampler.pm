package Spinstress::Trace::Sample::Sampler;

# Looks at a server's wait events again and again, over a connection that may hang, be refused or break.
#
# It does not wait for the server beyond the end of the trace, and connects again when it has to.  It accounts
# for each gap, which is time in which it could not look.  Spinstress::Trace::Output::Gaps explains their causes.

use strict;
use warnings;

use List::Util qw(max min);
use Time::HiRes qw(sleep time);

use Spinstress::System;
use Spinstress::Trace::Ranking qw(greatest);

# All times are in seconds.  A look costs the server more the more processes it has.
my $LOOKS_WANTED = 60;
my ($MIN_PAUSE, $MAX_PAUSE, $PAUSE_PER_PROCESS) = (0.02, 1 / 6, 0.0005);
my ($FIRST_RETRY, $SLOWEST_RETRY) = (0.1, 1);

# The trace begins once there is a connection, or after this long without one.
my $TIME_TO_CONNECT = 1;

# A step that takes this long leaves a gap.  So do short waits for a snapshot, if enough looks have them.
my $LATE = 0.5;
my ($HELD, $HELD_LOOKS, $HELD_SHARE) = (0.005, 4, 0.15);

# The cause of a gap, by the step that gets no answer.  To log in, a backend needs all that our
# query needs.  A pooler lets us in by itself, and only then looks for a free connection.
my %UNANSWERED = (login => 'silent', first_look => 'queued', look => 'silent');

my $FULL = qr/too many (?:clients|connections)|connection slots are reserved|no more connections allowed/;
my $PASSING = qr/the database system is|timeout|timed out/;

# Takes a Spinstress::Trace::Sample::Target, the Spinstress::Trace::Analyze::Shares to fill, and the length of the trace.
sub new
{
	my ($class, $target, $events, $seconds) = @_;
	return (bless { target => $target, events => $events, seconds => $seconds }, $class)->_begin;
}

sub _begin
{
	my ($self) = @_;

	$self->{began} = $self->{accounted} = time + $TIME_TO_CONNECT;
	@$self{qw(due gaps held_looks)} = (time, {}, 0);
	return $self;
}

# When the trace ends.
sub end
{
	my ($self) = @_;
	return $self->{began} + $self->{seconds};
}

# Account for the time since the last call.  It is a gap of this cause if it is longer than allowed.
# Otherwise it is one only if we are still recovering from a failure.
sub _account
{
	my ($self, $cause, $allowed) = @_;
	my $seconds = time - $self->{accounted};

	$cause = $self->{failure} if $seconds <= $allowed;
	$self->{gaps}{$cause} += $seconds if $cause && $seconds > 0;
	$self->{accounted} = max(time, $self->{began});
	return;
}

sub _take_step
{
	my ($self, $step) = @_;

	$self->{session} //= $self->{target}->start_session;
	$self->{session}->submit($step eq 'login' ? undef : $self->{events}->sql);
	$self->{step} = $step;
	return;
}

# Decide whether and when to connect again.  Wrong passwords could get the role locked out.
sub _fail
{
	my ($self, $message) = @_;
	my $step = delete $self->{step};

	delete $self->{session};
	return $self->_begin if !$self->{looked} && $self->{target}->mend($message);

	$self->{retry} = $self->{failure} ? min(2 * $self->{retry}, $SLOWEST_RETRY) : $FIRST_RETRY;
	$self->{due} = time + $self->{retry};
	$self->{failure} = $message =~ $FULL ? 'full' : 'lost';
	$self->{error} //= $message;
	$self->_account($UNANSWERED{ $step // 'login' }, $LATE);

	my $may_pass = $self->{looked} || $message =~ /$FULL|$PASSING/;
	return if $may_pass && $message !~ /authentication failed/;
	$self->{refusal} = $message unless $self->{looked};
	$self->{due} = $self->end;
	return;
}

sub _note_look
{
	my ($self, $output) = @_;
	my $look = $self->{events}->add($output);
	my $pause = min(max($self->{seconds} / $LOOKS_WANTED, $MIN_PAUSE), $MAX_PAUSE);

	# A new backend has catalogs to read, so its first look takes longer.
	my $held = $look->{held} > ($self->{step} eq 'look' ? $HELD : $LATE) ? $look->{held} : 0;
	my $slow = $look->{took} - $held > $LATE ? $look->{took} - $held : 0;

	$self->{held_looks}++ if $held;
	$self->{gaps}{held} += $held if $held;
	$self->{gaps}{slow} += $slow if $slow;

	# Delays inside the server are not a pooler's doing.
	$self->{accounted} += $held + $slow;
	$self->_account(queued => $LATE);
	delete @$self{qw(step failure)};
	$self->{looked} = 1;

	# With a fixed pause, we could fall into step with something that the server does.
	$self->{due} = time + (0.5 + rand) * max($pause, $PAUSE_PER_PROCESS * $self->{events}->processes);
	return $look;
}

# Go on until a look has been answered, or at most until this time.  Returns the look, or nothing.
sub advance
{
	my ($self, $until) = @_;

	if (!$self->{step})
	{
		sleep max(min($self->{due}, $until) - time, 0);
		return if $self->{due} >= $until;
		$self->_account(stopped => $self->{due} + $LATE - $self->{accounted});
		if (!eval { $self->_take_step($self->{session} ? 'look' : 'login'); 1 })
		{
			die $@ if $@ eq $Spinstress::System::INTERRUPTED;
			$self->_fail("$@");
		}
	}
	while (my $answer = $self->{step} && $self->{session}->answer(max($until - time, 0)))
	{
		$self->{began} = $self->{accounted} = time if time < $self->{began};
		if ($answer->{sqlstate} ne '00000') { $self->_fail($answer->{messages}) }
		elsif ($self->{step} ne 'login') { return $self->_note_look($answer->{output}) }
		else { $self->_account(login => $LATE); $self->_take_step('first_look') }
	}
	return;
}

# Why there has been no connection, and will be none.  Undef otherwise.
sub refusal
{
	my ($self) = @_;
	return $self->{refusal};
}

# Is the connection broken at present?
sub is_down
{
	my ($self) = @_;
	return defined $self->{failure};
}

# Disconnect.  Returns the gaps, the longest first, each with its cause and seconds.  Some have
# the "error" that began them, or the number of "looks" that they are made of.
sub finish
{
	my ($self) = @_;

	# A last look gets the time to be answered, or to be late.
	$self->advance($self->{accounted} + $LATE) while $self->{step} && time < $self->{accounted} + $LATE;
	$self->_account(
		$self->{step} ? ($UNANSWERED{ $self->{step} }, 0) : (stopped => $self->{due} + $LATE - $self->{accounted}));
	delete $self->{session};
	return if $self->{refusal};

	my %seconds = %{ $self->{gaps} };
	my %details = (held => [ looks => $self->{held_looks} ], lost => [ error => $self->{error} ]);

	delete $seconds{held}
	  if ($seconds{held} // 0) < $LATE && $self->{held_looks} < max($HELD_LOOKS, $HELD_SHARE * $self->{events}->looks);
	return
	  map { +{ cause => $_, seconds => min($seconds{$_}, $self->{seconds}), @{ $details{$_} // [] } } }
	  greatest(\%seconds);
}

1;
