package Spinstress::Pgbench::FreeRun;

# Runs a load without slices, and reads its progress from time to time.
#
# A slice lasts until every client has finished a transaction, which takes long if hundreds of them are queued for a lock.
# A free run waits for all its clients at most once, at its end.

use strict;
use warnings;

use List::Util qw(max min);
use Time::HiRes qw(time);

# All times are in seconds.
my $SHORTEST_POLL = 0.001;

# The progress is read this many times in the length of a slow transaction.
my $POLLS_PER_TRANSACTION = 10;

# A load is stuck if it goes without progress for this much longer than one transaction of each client would take.
my $STUCK = 10;

# At the end, a client gets this much longer than that to finish its script.  One that needs more is taken to be asleep.
my $TIME_TO_FINISH = 1;

my $END_BACKENDS = <<'END';
SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
END

# Start a Spinstress::Pgbench::Load.  %how has the number of "clients", whether to "prewarm" them, about how many "seconds"
# the run is to last at most, the length of a "slow_transaction", and an optional "timeout" that limits the wait for any
# progress.
sub new
{
	my ($class, $load, %how) = @_;
	my $poll = max($how{slow_transaction} / $POLLS_PER_TRANSACTION, $SHORTEST_POLL);
	my $round = $how{clients} * $how{slow_transaction};
	my $timeout = min($how{timeout} // (), $STUCK + $round);

	# The clients do stop by themselves in the end, so that they cannot fill the disk while we are suspended.
	$load->start(%how{qw(clients prewarm)});
	$load->{gate}->begin(0, $how{seconds} + 2 * $timeout, 'each stops');
	return bless { load => $load, clients => $how{clients}, poll => $poll, round => $round, timeout => $timeout },
	  $class;
}

sub _progress
{
	my ($self) = @_;
	my ($seconds, $transactions) = $self->{load}{gate}->progress($self->{timeout})
	  or die "the clients could not connect in time\n";

	return { seconds => $seconds, transactions => $transactions };
}

# Let the load run for this long, and then until a transaction has succeeded.  Returns the "seconds" and the
# "transactions" since the start.
sub go_on
{
	my ($self, $seconds) = @_;
	my $gate = $self->{load}{gate};

	# This waits until all clients are connected.
	$self->_progress;
	$gate->pause($seconds);

	my $before = $self->_progress;
	my ($now, $deadline) = ($before, time + $self->{timeout});
	while ($now->{transactions} == $before->{transactions})
	{
		die "a transaction took too long\n" if time > $deadline;
		$gate->pause($self->{poll});
		$now = $self->_progress;
	}
	return $now;
}

# The same, but go on for up to the longer time if the clients have not yet had this many further transactions each.
sub go_on_for_each
{
	my ($self, $transactions, $least, $most) = @_;
	my $first = $self->_progress;
	my $now = $self->go_on($least);

	$now = $self->go_on($self->{poll})
	  while $now->{transactions} < $first->{transactions} + $transactions * $self->{clients}
	  && $now->{seconds} < $first->{seconds} + $most;
	return $now;
}

# Let the clients finish their script, and stop.  Use this if another run is to follow, since a script with several
# transactions may otherwise leave rows behind that make it fail.
sub finish
{
	my ($self) = @_;

	$self->{load}{gate}->cut;
	$self->{load}{gate}->result(min($self->{timeout}, $TIME_TO_FINISH + $self->{round}));
	return $self->stop;
}

# End pgbench at once, and its backends, which may be queued for a lock.
sub stop
{
	my ($self) = @_;

	$self->{load}->stop;

	# One that has exited by itself meanwhile gives a warning, which is of no interest.
	$self->{load}{server}->session->submit($END_BACKENDS)->answer;
	return;
}

1;
