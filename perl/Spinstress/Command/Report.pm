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
use Spinstress::System qw(find_program inform);

sub _server_for
{
	my ($options) = @_;

	return Spinstress::Server->existing(-x "$RealBin/psql" ? "$RealBin/psql" : find_program('psql'), $options->{dbname})
	  if defined $options->{dbname};
	return Spinstress::Server->throwaway(
		Spinstress::Server::Installation->new($options->{pg_config}, @{ $options->{lock} // [] }),
		$options->{workers});
}

# Compare some strategies on the ordinary loads.  Returns any error or interrupt.
sub _check
{
	my ($experiment, $options, $began, @strategies) = @_;
	my $add_batch = sub {
		my ($own_options, $check, $host) = @_;
		my (undef, $meter) =
		  Spinstress::Comparison::Strategies->set_up({ %$own_options, strategy => \@strategies }, $check, $host);

		$check->add_sliced_batch(sub { +{ server => $experiment->{server} } }, $meter);
		return $meter;
	};

	return Spinstress::Command::Checks::run($experiment, $options, $began, $add_batch);
}

# If a search under pgbench has a finalist to recommend, check it.  Returns any error or interrupt.
sub _check_finalist
{
	my ($experiment, $options, $began, $swap) = @_;
	my $baseline = $swap->{strategies}[0];
	my $finalist = eval { $experiment->finalist($swap->findings) // $baseline } // return $@;

	return if $finalist eq $baseline;
	inform("The finalist is $finalist.\n");
	return _check($experiment, $options, $began, $baseline, $finalist);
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

	my $has_checks = $options->{checks} || $design{tune} && $options->{pgbench};
	%design = (%design, Spinstress::Command::Checks::leaving_time($options)) if $has_checks;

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

	if ($has_checks && !$error && @{ $swap->{strategies} } > 1)
	{
		$swap->rest;
		$error =
		  $design{tune}
		  ? _check_finalist($experiment, $options, $began, $swap)
		  : _check($experiment, $options, $began, @{ $swap->{strategies} });
	}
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

	# Keep the record until we exit, since it takes seconds to free a large one run by run.
	state $record = Spinstress::Results::Saved::load($options->{from}, $options->{label} // []);
	my $server = _server_for({ %$options, workers => [1] });

	$results->conclude(
		{ %$record, spinstress_version => $options->{version} },
		server => $server,
		scripts => { @{ $options->{from} } == 1 ? Spinstress::Results::Scripts::saved($options->{from}[0]) : () },
		brief => $options->{brief});
	return 0;
}

1;
