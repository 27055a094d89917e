package Spinstress::Command::Checks;

# Runs the finalist of "tune --pgbench" on ordinary loads.  It is recommended only if it does not slow those
# down.

use strict;
use warnings;

use List::Util qw(max min sum0);
use Time::HiRes qw(time);

use Spinstress::Command::Experiment;
use Spinstress::Comparison::Strategies;
use Spinstress::Server;
use Spinstress::System qw(inform);

# Each check has a load, a number of clients per CPU, and a weight for its share of the time.  Clients that
# share a CPU take longer to measure.
my @CHECKS = map { ([ $_, 1, 1 ], [ $_, 8, 4 ]) } qw(select-only tpcb-like);
my $MAX_CLIENTS = 1000;

# The scale follows the number of CPUs, within these bounds.  With too few branches, tpcb-like would only wait
# for their rows.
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
		strategy => $strategies);
	my @left = @CHECKS;

	# Unless the user has given a limit, a check may take longer if its load is slow to level off.
	my $kind_of_limit = defined $options->{'time-limit'} ? 'time-limit' : 'usual_time';

	while (my $next = shift @left)
	{
		my ($load, $per_cpu, $part) = @$next;
		my %case = (%check, builtin => $load, workers => [ min($per_cpu * $cpus, $MAX_CLIENTS) ]);
		my $limit = sprintf '%.0f s', max(($end - time) * $part / sum0($part, map { $_->[2] } @left), 1);

		# The search's own server may have no room for a schedule with so many clients.
		my $host = Spinstress::Server->throwaway($server->{cluster}{installation}, $case{workers});
		my $experiment = $search->follow_up($host, %case, $kind_of_limit => $limit);

		inform("Checking $strategies->[1] on $load with --workers $case{workers}[0], for about $limit.\n");
		my (undef, $meter) = Spinstress::Comparison::Strategies->set_up(\%case, $experiment, $host);
		$experiment->add_sliced_batch(sub { +{ server => $server } }, $meter);
		my $error = $experiment->carry_out;

		$meter->rest;
		return $error if $error;
	}
	return;
}

1;
