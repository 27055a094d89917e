package Spinstress::Lockstat::Clients;

# Starts the clients of a lock profile, brings them and their server to their usual speed, and runs them.
#
# Most functions take a Spinstress::Pgbench::Load, and a hash with the "plan" and the "timeout" of the profile.  All times
# are in seconds.

use strict;
use warnings;

use List::Util qw(first max min);

use Spinstress::Pgbench::LongRun;

# New backends get time to fill their caches and choose their plans.  That is about ten transactions, up to this limit.
my $LONG_SETTLING = 1;

# Prewarming more backends than this takes too long.
my $MOST_PREWARMED = 16;

# Run a slice, given its length and any further options.  The loads that we are to examine are often those in which one
# client starves another, so none goes on once the time is up.
sub slice
{
	my ($load, $profile, @arguments) = @_;
	return $load->slice(@arguments, each_stops => 1, timeout => $profile->{timeout})
	  // die "a transaction took too long\n";
}

# Start some clients, and let them settle for at least this long.  %how has their number as "clients", and whether to
# "pin" them.  It may turn "prewarm" off.
sub start
{
	my ($load, $profile, $seconds, %how) = @_;
	my $plan = $profile->{plan};

	$load->start(prewarm => $how{clients} <= $MOST_PREWARMED, %how, idle_threshold => $plan->{idle_threshold});

	# Only the clients that finish a transaction in this first slice take part in the next.
	$load->slice($plan->{slice}, each_stops => 1) if $plan->{idle_threshold};
	return slice($load, $profile, max($seconds, min(2 * $plan->{slice}, $LONG_SETTLING)));
}

# After a restart, start the profile's "clients".  Run them until their throughput is level, or the time for that is up.
# A load whose transactions are too slow to judge that in such a time only settles.
sub warm_up
{
	my ($load, $profile, $most) = @_;
	my ($clients, $plan) = @$profile{qw(clients plan)};

	start($load, $profile, 0, clients => $clients, pin => $plan->{pin});
	return if Spinstress::Pgbench::LongRun::least_seconds($plan->{slow_transaction}) > 2 * $most;
	return Spinstress::Pgbench::LongRun::until_level(
		clients => $clients,
		slow_transaction => $plan->{slow_transaction},
		least => $most / 3,
		most => $most,
		for_precision => 0,
		slice => sub { slice($load, $profile, @_) });
}

# Return the cause of a failed run in a few words, given its error.
sub reason
{
	my ($error) = @_;
	return first { defined } map { ($error =~ $_)[0] } qr/(?:ERROR|FATAL): +(.*)/, qr/error: (.*)/, qr/(.*)/;
}

1;
