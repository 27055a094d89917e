package Spinstress::Command::Checks;

# Runs the finalist of a search under pgbench on ordinary loads.  It is recommended only if it does no harm there.

use strict;
use warnings;

use List::Util qw(max min);
use Time::HiRes qw(time);

use Spinstress::Command::Experiment;
use Spinstress::Server;
use Spinstress::Server::Swap;
use Spinstress::System qw(inform);

my @LOADS = qw(select-only tpcb-like);
my ($CLIENTS_PER_CPU, $MAX_CLIENTS) = (8, 1000);

# With many CPUs, tpcb-like needs more branches, or it would only wait for their rows.
my ($LEAST_SCALE, $GREATEST_SCALE) = (10, 100);

# Add the checks to an experiment, given the command's options, the baseline and the finalist, and the seconds that they
# may take.  Returns the error or interrupt that ended them early, if any.
sub run
{
	my ($search, $options, $strategies, $seconds) = @_;
	my ($server, $end) = ($search->{server}, time + $seconds);
	my $cpus = min($server->fact('usable_cpus'), $MAX_CLIENTS / 2);
	my %check = (
		%$options{qw(settings seed)},
		pgbench => 1,
		is_check => 1,
		protocol => 'prepared',
		scale => min(max($cpus, $LEAST_SCALE), $GREATEST_SCALE),
		strategy => $strategies,
		workers => [ $cpus, min($CLIENTS_PER_CPU * $cpus, $MAX_CLIENTS) ]);

	# The search's own server may have no room for a schedule with so many clients.
	my $host = Spinstress::Server->throwaway($server->{cluster}{installation}, $check{workers});

	for my $place (0 .. $#LOADS)
	{
		my $limit = sprintf '%.1f s', max(($end - time) / (@LOADS - $place), 1);
		my $experiment = $search->sequel($host, %check, 'time-limit' => $limit);

		inform("Checking that $strategies->[1] does no harm on $LOADS[$place], for at most $limit.\n");
		$experiment->add_sliced_batch(sub { +{ server => $server } },
			Spinstress::Server::Swap->new({ %check, builtin => $LOADS[$place] }, $experiment, $host));
		my $error = $experiment->carry_out;
		return $error if $error;
	}
	return;
}

1;
