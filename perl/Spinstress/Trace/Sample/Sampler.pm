package Spinstress::Trace::Sample::Sampler;

# Samples a server again and again, over a connection that may hang, be refused or break.
#
# It does not wait for the server beyond the end of the trace, and connects again when it has to.  It accounts for
# each gap, which is time in which it could not sample.  Spinstress::Trace::Output::Gaps explains their causes.

use strict;
use warnings;

use List::Util qw(max min sum0);
use Time::HiRes qw(sleep time);

use Spinstress::System;
use Spinstress::Trace::Error qw(error);
use Spinstress::Trace::Ranking qw(greatest);
use Spinstress::Trace::Sample::Activity;

# All times are in seconds.  A sample costs the server more the more processes it has.
my $SAMPLES_WANTED = 60;
my ($MIN_PAUSE, $MAX_PAUSE, $PAUSE_PER_PROCESS) = (0.02, 1 / 6, 0.0005);
my ($FIRST_RETRY, $SLOWEST_RETRY) = (0.1, 1);

# A lock table that is large, or has long queues, is left out of some samples.  Long queues may be a short stall,
# so their pause has a limit, and the table is read at least this many times in any trace.
my ($PAUSE_PER_LOCK, $PAUSE_PER_REQUEST, $MAX_PAUSE_FOR_QUEUES, $LEAST_READINGS) = (0.0002, 0.01, 0.35, 5);

# The trace begins once there is a connection, or after this long without one.
my $TIME_TO_CONNECT = 1;

# A step that takes this long leaves a gap.  So do short waits for a snapshot, if enough samples have them.
my $LATE = 0.5;
my ($HELD, $HELD_SAMPLES, $HELD_SHARE) = (0.005, 4, 0.15);

# The query for a counter may take longer, until its own timeout.
my $QUERY_IS_LATE = 2.5;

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
	my %self = (target => $target, seconds => $seconds, samples => 0, queries => [], lock_table_due => 0);

	return (bless \%self, $class)->_begin;
}

sub _begin
{
	my ($self) = @_;

	$self->{began} = $self->{accounted} = time + $TIME_TO_CONNECT;
	@$self{qw(due gaps held_samples)} = (time, {}, 0);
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
	$self->{gaps}{$cause} += $seconds if $cause && $seconds > 0;
	$self->{accounted} = max(time, $self->{began});
	return;
}

# A connection's first sample is always a whole one, so that its backend has read the catalogs before one is locked.
sub _sample_sql
{
	my ($self, $step) = @_;
	my $is_due = $step eq 'first_sample' || $self->{follows} && time >= $self->{lock_table_due};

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

# The connection has failed with a Spinstress::Trace::Error.  Decide whether and when to connect again.
sub _fail
{
	my ($self, $error) = @_;
	my $step = delete $self->{step};

	delete $self->{session};
	return $self->_begin if !$self->{samples} && $self->{target}->mend($error);

	$self->{retry} = $self->{failure} ? min(2 * $self->{retry}, $SLOWEST_RETRY) : $FIRST_RETRY;
	$self->{due} = time + $self->{retry};
	$self->{failure} = $error->{kind} eq 'full' ? 'full' : 'lost';
	$self->{error} //= $error->{message};
	$self->_account($UNANSWERED{ $step // 'login' }, $LATE);

	# A server that we have reached before may be restarting.  One that we never have is more likely misspelt.
	return if $error->{kind} eq 'full' || $error->{kind} eq 'unavailable';
	return if $self->{samples} && $error->{kind} eq 'unreachable';
	$self->{refusal} = $error unless $self->{samples};
	$self->{due} = $self->end;
	return;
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

	$self->{lock_table_due} = time + min($pause, $self->{seconds} / $LEAST_READINGS);
	delete $self->{needs_lock_table};
	return;
}

sub _note_sample
{
	my ($self, $output) = @_;
	my $sample = Spinstress::Trace::Sample::Activity::parse($output);
	my $pause = min(max($self->{seconds} / $SAMPLES_WANTED, $MIN_PAUSE), $MAX_PAUSE);

	# A new backend has catalogs to read, so its first sample takes longer.
	my $held = $sample->{held} > ($self->{step} eq 'sample' ? $HELD : $LATE) ? $sample->{held} : 0;
	my $slow = $sample->{took} - $held > $LATE ? $sample->{took} - $held : 0;

	$self->{held_samples}++ if $held;
	$self->{gaps}{held} += $held if $held;
	$self->{gaps}{slow} += $slow if $slow;

	# Delays inside the server are not a pooler's doing.
	$self->{accounted} += $held + $slow;
	$self->_account(queued => $LATE);
	delete @$self{qw(step failure)};
	$self->{samples}++;
	$self->{since} = $sample->{began};
	$self->_note_lock_table($sample) if $sample->{locks};

	# With a fixed pause, we could fall into step with something that the server does.
	$self->{due} = time + (0.5 + rand) * max($pause, $PAUSE_PER_PROCESS * sum0 values %{ $sample->{counts} });
	return $sample;
}

# Wait until the next step is due, or until this time, and take it.
sub _take_next_step
{
	my ($self, $until) = @_;

	return $self->_take_step('query') if $self->{session} && @{ $self->{queries} };
	sleep max(min($self->{due}, $until) - time, 0);
	return if $self->{due} >= $until || $self->{is_cut_short};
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
		last if $self->{is_cut_short};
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

# End the trace now.  It is then a whole number of tenths of a second long.  A signal handler may call this.
sub cut_short
{
	my ($self) = @_;

	$self->{accounted} = $self->{began} -= $TIME_TO_CONNECT if time < $self->{began};
	$self->{is_cut_short} = 1;
	$self->{seconds} = min($self->{seconds}, max(int(10 * (time - $self->{began})), 1) / 10);
	return;
}

# Disconnect.  Returns the gaps, the longest first, each with its cause and seconds.  Some have
# the "error" that began them, or the number of "samples" that they are made of.
sub finish
{
	my ($self) = @_;
	my $until = $self->{is_cut_short} ? time : $self->{accounted} + $LATE;

	# A last step gets the time to be answered, or to be late.
	$self->advance($until) while ($self->{step} || $self->{session} && @{ $self->{queries} }) && time < $until;
	if (!$self->{step}) { $self->_account(stopped => max($self->{due} - $self->{accounted}, 0) + $LATE) }
	else { $self->_account($UNANSWERED{ $self->{step} }, $self->{step} eq 'query' ? $QUERY_IS_LATE : $LATE) }
	delete $self->{session};
	return if $self->{refusal};

	my %seconds = %{ $self->{gaps} };
	my %details = (held => [ samples => $self->{held_samples} ], lost => [ error => $self->{error} ]);
	my $is_seldom = $self->{held_samples} < max($HELD_SAMPLES, $HELD_SHARE * $self->{samples});

	delete $seconds{held} if $is_seldom && ($seconds{held} // 0) < $LATE;
	return
	  map { +{ cause => $_, seconds => min($seconds{$_}, $self->{seconds}), @{ $details{$_} // [] } } }
	  greatest(\%seconds);
}

1;
