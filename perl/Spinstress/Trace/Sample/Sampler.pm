package Spinstress::Trace::Sample::Sampler;

# Samples a server again and again, over a connection that may hang, be refused or break.
#
# It does not wait for the server beyond the end of the trace, and connects again when it has to.  It accounts for
# each gap, which is time in which it could not sample, in a Spinstress::Trace::Sample::Gaps.

use strict;
use warnings;

use List::Util qw(max min sum0);
use Time::HiRes qw(sleep time);

use Spinstress::System qw(on_interrupt);
use Spinstress::Trace::Error qw(error);
use Spinstress::Trace::Sample::Activity;
use Spinstress::Trace::Sample::Gaps;

# All times are in seconds.  A sample costs the server more the more processes it has.
my $SAMPLES_WANTED = 60;
my ($MIN_PAUSE, $MAX_PAUSE, $PAUSE_PER_PROCESS) = (0.02, 1 / 6, 0.0005);
my ($FIRST_RETRY, $SLOWEST_RETRY) = (0.1, 1);

# A lock table that is large, or has long queues, is left out of some samples.  Long queues may be a short stall,
# so their pause has a limit, and the table is read at least this many times in any trace.
my ($PAUSE_PER_LOCK, $PAUSE_PER_REQUEST, $MAX_PAUSE_FOR_QUEUES, $LEAST_READINGS) = (0.0002, 0.01, 0.35, 5);

# The trace begins once there is a connection, or after this long without one.
my $TIME_TO_CONNECT = 1;

# A step that takes the first of these leaves a gap.  A sample counts as held up if its snapshot takes the second.
my ($LATE, $HELD) = ($Spinstress::Trace::Sample::Gaps::LATE, 0.005);

# The query for a counter may take longer, until its own timeout.
my $QUERY_IS_LATE = 2.5;

# One Ctrl-C may reach us twice within this time, from the terminal and through sudo.
my $SAME_INTERRUPT = 0.25;

# The cause of a gap, by the step that gets no answer.  To log in, a backend needs all that our
# query needs.  A pooler lets us in by itself, and only then looks for a free connection.
my %UNANSWERED = (login => 'silent', first_sample => 'queued', sample => 'silent', query => 'silent');

# A timeout has ended the sample, and the connection is still good.
my %IS_TIMEOUT = map { ($_ => 1) } qw(55P03 57014);

# The server lacks a function, or refuses it.
my %IS_REFUSED_FUNCTION = map { ($_ => 1) } qw(42501 42883 0A000);

# Takes a Spinstress::Trace::Sample::Target, and the length of the trace.
sub new
{
	my ($class, $target, $seconds) = @_;
	my %self = (target => $target, seconds => $seconds, samples => 0, queries => []);

	return (bless \%self, $class)->_begin;
}

sub _begin
{
	my ($self) = @_;

	$self->{began} = $self->{accounted} = time + $TIME_TO_CONNECT;
	@$self{qw(due gaps)} = (time, Spinstress::Trace::Sample::Gaps->new);
	return $self;
}

# When the trace began, how long it is, and when it ends.
sub began
{
	my ($self) = @_;
	return $self->{began};
}

sub seconds
{
	my ($self) = @_;
	return $self->{seconds};
}

sub end
{
	my ($self) = @_;
	return $self->{began} + $self->{seconds};
}

# Have all further samples describe those who may be in another's way, and read the lock table if somebody waits there.
sub follow_waits
{
	my ($self) = @_;
	$self->{follows} = 1;
	return;
}

# Have one of the next samples read the lock table, even if nobody waits there.
sub need_lock_table
{
	my ($self) = @_;
	@$self{qw(follows needs_lock_table)} = (1, 1);
	return;
}

# Run some statements between two samples.  The code is called with the answer of Spinstress::Server::Session.
sub ask
{
	my ($self, $sql, $code) = @_;
	push @{ $self->{queries} }, { sql => $sql, answer => $code };
	return;
}

# Account for the time since the last call.  It is a gap of this cause if it is longer than allowed.
# Otherwise it is one only if we are still recovering from a failure.
sub _account
{
	my ($self, $cause, $allowed) = @_;
	my $seconds = time - $self->{accounted};

	$cause = $self->{failure} if $seconds <= $allowed;
	$self->{gaps}->add($cause, $seconds) if $cause;
	$self->{accounted} = max(time, $self->{began});
	return;
}

# The usual pause between two samples.
sub _pause
{
	my ($self) = @_;
	return min(max($self->{seconds} / $SAMPLES_WANTED, $MIN_PAUSE), $MAX_PAUSE);
}

sub _longest_lock_table_pause
{
	my ($self) = @_;
	return $self->{seconds} / $LEAST_READINGS;
}

sub _is_lock_table_due
{
	my ($self) = @_;
	my $reading = $self->{last_reading} // return 1;

	return time >= $reading->{time} + min($reading->{pause}, $self->_longest_lock_table_pause);
}

# A connection's first sample is always a whole one, so that its backend has read the catalogs before one is locked.
sub _sample_sql
{
	my ($self, $step) = @_;
	my $is_due = $step eq 'first_sample' || $self->{follows} && $self->_is_lock_table_due;

	$self->{is_whole} = $is_due && !$self->{lock_table_error};
	return Spinstress::Trace::Sample::Activity::sql(
		whom => $Spinstress::Trace::Sample::Activity::ACTIVE,
		since => $self->{since},
		$self->{is_whole} ? (lock_table => $self->{needs_lock_table} ? 'always' : 'if_waiting') : ());
}

sub _take_step
{
	my ($self, $step) = @_;

	$self->{session} //= $self->{target}->start_session;
	$self->{session}
	  ->submit($step eq 'login' ? undef : $step eq 'query' ? $self->{queries}[0]{sql} : $self->_sample_sql($step));
	$self->{step} = $step;
	return;
}

# Give up, unless another try may succeed.  A server that we have reached before may be restarting.  One that we never
# have is more likely misspelt.
sub _note_failure
{
	my ($self, $error) = @_;

	return if $error->{kind} eq 'full' || $error->{kind} eq 'unavailable';
	return if $self->{samples} && $error->{kind} eq 'unreachable';
	$self->{refusal} = $error unless $self->{samples};
	$self->{due} = $self->end;
	return;
}

# The connection has failed with a Spinstress::Trace::Error.  Decide whether and when to connect again.
sub _fail
{
	my ($self, $error) = @_;
	my $step = delete $self->{step} // 'login';

	delete $self->{session};
	return $self->_begin if !$self->{samples} && $self->{target}->mend($error);

	$self->{retry} = $self->{failure} ? min(2 * $self->{retry}, $SLOWEST_RETRY) : $FIRST_RETRY;
	$self->{due} = time + $self->{retry};
	$self->{failure} = $error->{kind} eq 'full' ? 'full' : 'lost';
	$self->{gaps}->add_error($error->{message});
	$self->_account($UNANSWERED{$step}, $LATE);
	return $self->_note_failure($error, $step);
}

sub _note_error
{
	my ($self, $answer) = @_;
	my ($sqlstate, $message) = @$answer{qw(sqlstate messages)};

	return $self->_fail($self->{target}->login_failure($message)) if $self->{step} eq 'login';
	if ($IS_TIMEOUT{$sqlstate})
	{
		$self->_account(slow => 0);
		delete $self->{step};
		$self->{due} = time + $FIRST_RETRY;
	}
	elsif ($IS_REFUSED_FUNCTION{$sqlstate} && $self->{is_whole})
	{
		$self->{lock_table_error} = $message;
		$self->_take_step($self->{step});
	}

	# A pooler ends the connection once it has waited too long for the server.
	else { $self->_fail(error($self->{samples} || $sqlstate eq 'lost' ? 'unavailable' : 'refused', $message)) }
	return;
}

sub _note_query
{
	my ($self, $answer) = @_;

	$self->_account(slow => $QUERY_IS_LATE);
	delete $self->{step};
	shift(@{ $self->{queries} })->{answer}->($answer);
	return;
}

sub _note_lock_table
{
	my ($self, $sample) = @_;
	my $requests = sum0 map { scalar @{ $_->{requests} } } @{ $sample->{locks} };
	my $pause = max($PAUSE_PER_LOCK * $sample->{lock_rows}, min($PAUSE_PER_REQUEST * $requests, $MAX_PAUSE_FOR_QUEUES));

	$self->{last_reading} = { time => time, pause => $pause };
	delete $self->{needs_lock_table};
	return;
}

# Decide when the next sample is due.  With a fixed pause, we could fall into step with something that the server does.
sub _schedule
{
	my ($self) = @_;

	$self->{due} = time + (0.5 + rand) * max($self->_pause, $PAUSE_PER_PROCESS * $self->{processes});
	return;
}

sub _note_sample
{
	my ($self, $output) = @_;
	my $sample = Spinstress::Trace::Sample::Activity::parse($output);

	# A new backend has catalogs to read, so its first sample takes longer.
	my $held = $sample->{held} > ($self->{step} eq 'sample' ? $HELD : $LATE) ? $sample->{held} : 0;
	my $slow = $sample->{took} - $held > $LATE ? $sample->{took} - $held : 0;

	$self->{gaps}->add_sample($held);
	$self->{gaps}->add(slow => $slow);

	# Delays inside the server are not a pooler's doing.
	$self->{accounted} += $held + $slow;
	$self->_account(queued => $LATE);
	delete @$self{qw(step failure)};
	$self->{samples}++;
	$self->{since} = $sample->{began};
	$self->_note_lock_table($sample) if $sample->{locks};
	$self->{processes} = sum0 values %{ $sample->{counts} };
	$self->_schedule;
	return $sample;
}

# Wait until the next step is due, or until this time, and take it.
sub _take_next_step
{
	my ($self, $until) = @_;

	return $self->_take_step('query') if $self->{session} && @{ $self->{queries} };
	sleep max(min($self->{due}, $until) - time, 0);
	return if $self->{due} >= $until || $self->is_interrupted;
	$self->_account(stopped => max($self->{due} - $self->{accounted}, 0) + $LATE);
	return if eval { $self->_take_step($self->{session} ? 'sample' : 'login'); 1 };
	die $@ if $@ eq $Spinstress::System::INTERRUPTED;
	return $self->_fail(error(refused => "$@"));
}

# Go on until a step has been answered, or at most until this time.  Returns the sample, if the step was one.
sub advance
{
	my ($self, $until) = @_;

	$self->_take_next_step($until) unless $self->{step};
	while (my $answer = $self->{step} && $self->{session}->answer(max($until - time, 0)))
	{
		# Ctrl-C reaches psql too, and what that then says is not the server's doing.
		last if $self->is_interrupted;
		$self->{began} = $self->{accounted} = time if time < $self->{began};
		if ($self->{step} eq 'query' && $answer->{sqlstate} ne 'lost') { $self->_note_query($answer) }
		elsif ($answer->{sqlstate} ne '00000') { $self->_note_error($answer) }
		elsif ($self->{step} ne 'login') { return $self->_note_sample($answer->{output}) }
		else { $self->_account(login => $LATE); $self->_take_step('first_sample') }
	}
	return;
}

# Why there has been no connection, and will be none, as a Spinstress::Trace::Error.  Undef otherwise.
sub refusal
{
	my ($self) = @_;
	return $self->{refusal};
}

# What the server said when it refused to show its lock table, or undef.
sub lock_table_error
{
	my ($self) = @_;
	return $self->{lock_table_error};
}

# Is the connection broken at present?
sub is_down
{
	my ($self) = @_;
	return defined $self->{failure};
}

# End the trace now.  It is then a whole number of tenths of a second long.
sub _cut_short
{
	my ($self) = @_;

	$self->{accounted} = $self->{began} -= $TIME_TO_CONNECT if time < $self->{began};
	$self->{interrupted_at} //= time;
	$self->{seconds} = min($self->{seconds}, max(int(10 * (time - $self->{began})), 1) / 10);
	return;
}

# Return the values for @SIG{qw(INT TERM HUP)} with which a first signal ends the sampling, and a second gives it up.
sub end_on_interrupt
{
	my ($self) = @_;

	return on_interrupt(
		sub {
			die $Spinstress::System::INTERRUPTED if time > ($self->{interrupted_at} // 'Inf') + $SAME_INTERRUPT;
			$self->_cut_short;
		});
}

sub is_interrupted
{
	my ($self) = @_;
	return defined $self->{interrupted_at};
}

# Return the Spinstress::Trace::Sample::Gaps from the last call until now.
sub take_gaps
{
	my ($self) = @_;
	my $gaps = $self->{gaps};

	if (!$self->{step}) { $self->_account(stopped => max($self->{due} - $self->{accounted}, 0) + $LATE) }
	else { $self->_account($UNANSWERED{ $self->{step} }, $self->{step} eq 'query' ? $QUERY_IS_LATE : $LATE) }
	$self->{gaps} = Spinstress::Trace::Sample::Gaps->new;
	return $gaps;
}

# Disconnect.  Returns the list of the gaps.
sub finish
{
	my ($self) = @_;
	my $until = $self->is_interrupted ? time : $self->{accounted} + $LATE;

	# A last step gets the time to be answered, or to be late.
	$self->advance($until) while ($self->{step} || $self->{session} && @{ $self->{queries} }) && time < $until;

	my $gaps = $self->take_gaps;

	delete $self->{session};
	return $self->{refusal} ? () : $gaps->list($self->{seconds});
}

1;
