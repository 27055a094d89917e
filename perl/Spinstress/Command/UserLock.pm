package Spinstress::Command::UserLock;

# Handles the failures of a lock from --lock, which may crash or wait for ever.

use strict;
use warnings;

use Time::HiRes qw(sleep);

use Spinstress::System;

my $ITERS = 50;

# Return a message that says what a lock did wrong, given the error that ended its run.  The server is
# restarted, because it has either crashed or has workers that will never exit.
sub explain
{
	my ($server, $step, $error) = @_;
	my $cluster = $server->{cluster};
	my $where =
		"with $step->{workers} worker"
	  . ($step->{workers} == 1 ? '' : 's')
	  . ($step->{workload} ? " and $step->{workload}" : '');
	my $cause;

	return $error if $error eq $Spinstress::System::INTERRUPTED;

	# The postmaster may log a crash a moment after we have lost the connection.
	my $polls = $error =~ /^ERROR/ ? 1 : 20;
	for (1 .. $polls)
	{
		last if ($cause) = $cluster->logged =~ /was terminated by (signal \d+.*)/;
		sleep 0.05;
	}
	$server->disconnect;
	$cluster->stop('immediate') and $cluster->start;

	return qq{"$step->{strategy}" crashed a worker, $where: $cause. Only the throwaway cluster was affected.\n}
	  if $cause;
	return
	  qq{"$step->{strategy}" waits for ever, $where, and did not stop when told to. Every loop that waits must ask MustStop().\n}
	  if $error =~ /stopped making progress|is not responding/;
	return $error;
}

# Make two short runs with a fixed number of acquisitions, and die if they do not finish.  In a timed run, a
# lock that is never released would only seem very slow.
sub try_out
{
	my ($server, $name) = @_;

	for my $workers (1, 2)
	{
		my $run = $server->call(
			spinstress_run => int => $workers,
			bigint => $ITERS,
			text => $name,
			text => '',
			interval => '2s');
		my $made = eval {
			$server->session->query(
				"SET client_min_messages = error; SELECT acquisitions FROM $run; RESET client_min_messages");
		} // die explain($server, { strategy => $name, workers => $workers }, "$@");

		die sprintf qq{"%s" waits for ever: %s made %d of %d acquisitions in 2 s. Does its release free the lock?\n},
		  $name, $workers == 1 ? 'one worker' : 'two workers', $made, $workers * $ITERS
		  if $made < $workers * $ITERS;
	}
	return;
}

1;
