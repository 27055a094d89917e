package Spinstress::Trace::Sample::StatisticsConnection;

# A short connection to the waiters' database, for what only that knows: the names and the counters of its tables.
#
# While anybody is connected to a database, it cannot be dropped, renamed or copied.  So this connection gets all its
# queries at once, and psql leaves as soon as it has the answers, even if the trace is stopped meanwhile.

use strict;
use warnings;

use List::Util qw(max);
use Time::HiRes qw(time);

use Spinstress::Trace::Sample::Counters;

my $STARTED = q{SELECT extract(epoch FROM pg_postmaster_start_time())};

# Takes a Spinstress::Trace::Sample::Target, when its server was started, a database, and queries.  Each of those has
# its "sql", and code that is called with the "answer" of Spinstress::Server::Session.
sub new
{
	my ($class, $target, $started, $database, @queries) = @_;
	my $session = $target->start_session($database);

	$session->submit(Spinstress::Trace::Sample::Counters::transaction($_)) for $STARTED, map { $_->{sql} } @queries;
	$session->end_input;
	return bless { session => $session, started => $started, pending => \@queries }, $class;
}

sub _fail
{
	my ($self, $message) = @_;

	$_->{answer}->({ sqlstate => 'lost', messages => $message }) for splice @{ $self->{pending} };
	return;
}

# Hand on the answers that have come, or come by this time.  Returns whether all have.
sub collect
{
	my ($self, $until) = @_;

	while (@{ $self->{pending} })
	{
		my $answer = $self->{session}->answer(max(($until // 0) - time, 0)) // last;

		# One address may stand for several servers, so the first answer has to show that this is the right one.
		if ($self->{is_checked}++) { shift(@{ $self->{pending} })->{answer}->($answer) }
		elsif ($answer->{sqlstate} ne '00000') { $self->_fail($answer->{messages}) }
		elsif ($answer->{output} ne $self->{started}) { $self->_fail('a second connection has reached another server') }
	}
	return !@{ $self->{pending} };
}

1;
