package Spinstress::Trace::Sample::StatisticsConnection;

# A further connection, for the questions that a trace has once it has seen waits.  It is made to the waiters' database,
# since only that knows their tables.  Nothing waits for its answers, so a slow one leaves no gap in the looks.

use strict;
use warnings;

use List::Util qw(max);
use Time::HiRes qw(time);

use Spinstress::Json qw(from_json);

# These questions read catalogs, and must not join a queue for one.
my $TRANSACTION = <<'END';
BEGIN READ ONLY \; SET LOCAL search_path = pg_catalog \; SET LOCAL jit = off \;
SET LOCAL lock_timeout = '100ms' \; SET LOCAL statement_timeout = '2s';
%s
;
ROLLBACK
END

# Takes a Spinstress::Trace::Sample::Target, when its server was started, and a database if that is not the target's own.
sub new
{
	my ($class, $target, $started, $database) = @_;
	my $self = bless { target => $target, session => $target->start_session, pending => [] }, $class;

	# psql would read much into a name, but not into a URI in which every byte is escaped.
	if (defined $database)
	{
		$self->{session}
		  ->submit('\connect -reuse-previous=on postgresql:///' . unpack('H*', $database) =~ s/(..)/%$1/gr);
		$self->{is_switching} = 1;
	}

	# One address may stand for several servers.
	my $is_same = \$self->{is_same};
	$self->ask(q{SELECT json_build_array(date_part('epoch', pg_postmaster_start_time()))},
		sub { $$is_same = $_[0][0] == $started });
	return $self;
}

# Send a query whose result is JSON.  When that comes, the code is called with it.
sub ask
{
	my ($self, $sql, $code) = @_;

	push @{ $self->{pending} }, [ $sql, $code ];
	$self->{session}->submit(sprintf $TRANSACTION, $sql) if $self->{session};
	return;
}

# The waiters' database has turned us away.  Most questions can be asked in the target's own.
sub _stay
{
	my ($self) = @_;

	$self->{session} = $self->{target}->start_session;
	$self->ask(@$_) for splice @{ $self->{pending} };
	return;
}

# Hand on the answers that have come, or come by this time.
sub collect
{
	my ($self, $until) = @_;

	while ($self->{session} && @{ $self->{pending} })
	{
		my $answer = $self->{session}->answer(max(($until // 0) - time, 0)) // last;
		my $is_lost = $answer->{sqlstate} eq 'lost';

		if (delete $self->{is_switching})
		{
			$self->_stay if $is_lost;
			next;
		}
		$self->{error} //= $answer->{messages} if $answer->{sqlstate} ne '00000';
		if ($is_lost)
		{
			delete $self->{session};
			last;
		}

		my (undef, $code) = @{ shift @{ $self->{pending} } };
		$code->(from_json($answer->{output})) if $answer->{sqlstate} eq '00000' && length $answer->{output};
		next if $self->{is_same};
		$self->{error} //= 'a second connection has reached another server';
		delete $self->{session};
	}
	return;
}

# Why a question has had no answer, or undef.
sub error
{
	my ($self) = @_;
	return $self->{error} // (@{ $self->{pending} } ? 'the server did not answer in time' : undef);
}

1;
