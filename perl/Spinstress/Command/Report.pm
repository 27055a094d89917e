package Spinstress::Command::Report;

# "spinstress report": compares strategies on one server, or reports on saved results.

use strict;
use warnings;
use feature qw(state);

use FindBin qw($RealBin);
use Time::HiRes qw(time);

use Spinstress::Command::Checks;
use Spinstress::Command::Experiment;
use Spinstress::Command::UserLock;
use Spinstress::Comparison::Strategies;
use Spinstress::Results::Directory;
use Spinstress::Results::Saved;
use Spinstress::Results::Scripts;
use Spinstress::Server;
use Spinstress::Server::Compiler;
use Spinstress::Server::Installation;
use Spinstress::System qw(find_program);

# The checks after "tune --pgbench" get $USUAL_CHECKS seconds.  With --time-limit, the search gets $SEARCH_SHARE
# of the limit, and the checks get the rest.
my ($USUAL_CHECKS, $SEARCH_SHARE) = (180, 0.4);

sub _server_for
{
	my ($options) = @_;

	return Spinstress::Server->existing(-x "$RealBin/psql" ? "$RealBin/psql" : find_program('psql'), $options->{dbname})
	  if defined $options->{dbname};
	return Spinstress::Server->throwaway(
		Spinstress::Server::Installation->new($options->{pg_config}, @{ $options->{lock} // [] }),
		$options->{workers});
}

# If a search under pgbench has a finalist to recommend, check it.  Returns any error or interrupt.
sub _check
{
	my ($experiment, $options, $swap, $began) = @_;
	my $baseline = $swap->{strategies}[0];
	my $seconds =
	  defined $options->{'time-limit'}
	  ? $began + $experiment->seconds_in($options->{'time-limit'}) - time
	  : $USUAL_CHECKS;

	$swap->rest;
	my $error;
	my $finished = eval {
		my $finalist = $experiment->finalist($swap->findings) // $baseline;

		$error = Spinstress::Command::Checks::run($experiment, $options, [ $baseline, $finalist ], $seconds)
		  if $finalist ne $baseline;
		1;
	};
	return $finished ? $error : $@;
}

# Return the strategies for the microbenchmark, or undef for the default ones.
sub _strategies
{
	my ($options, $swap, $facts, @own_locks) = @_;

	# The comparison under pgbench may have added a baseline to those that were given.
	return $swap ? $swap->{strategies} : $options->{strategy} if $options->{strategy};
	return unless @own_locks;

	my $baseline = defined $facts->{tas} ? 'postgres' : 's_lock';
	return [ $baseline, @own_locks ];
}

# Make the runs and their report.  Spinstress::Command::Experiment::new() describes %design.
sub compare
{
	my ($options, %design) = @_;
	my $results = Spinstress::Results::Directory->new(@$options{qw(output force)});
	my $server = _server_for($options);
	my @locks = map { Spinstress::Server::Compiler::lock_name($_) } @{ $options->{lock} // [] };
	my $facts = $server->facts;

	Spinstress::Command::UserLock::try_out($server, $_) for @locks;

	$design{share} = $SEARCH_SHARE if $design{tune} && $options->{pgbench} && defined $options->{'time-limit'};

	my $experiment = Spinstress::Command::Experiment->new($server, $results, %$options, %design);
	my ($swap, $meter) =
	  $options->{pgbench}
	  ? Spinstress::Comparison::Strategies->set_up($options, $experiment, $server, $design{tune})
	  : ();
	my $strategies = _strategies($options, $swap, $facts, @locks);

	# "tune --pgbench" runs the microbenchmark only if the user names a workload.
	my $with_microbenchmark = !$options->{'pgbench-only'} && !($swap && $design{tune} && !$options->{workload});
	my $candidate = sub { +{ server => $server } };

	$experiment->add_sliced_batch($candidate, $meter) if $swap;
	if ($with_microbenchmark)
	{
		$experiment->add_batch($candidate, strategies => $strategies, workload => $_) for $experiment->workloads;
	}

	my $began = time;
	my $error = $experiment->carry_out;
	$error //= _check($experiment, $options, $swap, $began) if $swap && $design{tune};
	$error = Spinstress::Command::UserLock::explain($server, $experiment->failed_step, $error)
	  if $error && @locks && $experiment->failed_step;
	return $experiment->conclude(
		$error,
		$swap ? $swap->findings : (),
		machine => $facts,
		machines => { $facts->{summary} => $facts },
		defined $options->{dbname}
		? (existing_server => 1)
		: Spinstress::Command::Experiment::environment(qw(PG_CONFIG COPT)));
}

sub run
{
	my ($options) = @_;
	my $both = $options->{pgbench} && !$options->{'pgbench-only'};

	return compare($options, usual_time => $options->{quick} && !$both ? '22s' : '45s') unless $options->{from};

	my $results = Spinstress::Results::Directory->new(@$options{qw(output force)});

	# Start the server while this process is small.  Large results make each fork slow, and a child that stays would keep
	# a copy of them.
	my $server = _server_for({ %$options, workers => [1] });

	# Keep the record until we exit, since it takes seconds to free a large one run by run.
	state $record = Spinstress::Results::Saved::load($options->{from}, $options->{label} // []);

	$results->conclude(
		{ %$record, spinstress_version => $options->{version} },
		server => $server,
		scripts => { @{ $options->{from} } == 1 ? Spinstress::Results::Scripts::saved($options->{from}[0]) : () },
		brief => $options->{brief});
	return 0;
}

1;
