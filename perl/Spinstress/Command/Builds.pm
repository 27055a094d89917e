package Spinstress::Command::Builds;

# "spinstress builds": compares builds of the server with the first of them.
#
# All servers are restarted after each round of every case, so that the effects of memory layout are independent
# from one pair of runs to the next.  The schedule is kept by an additional server, which stays up.

use strict;
use warnings;

use List::Util qw(max min uniq);
use Time::HiRes qw(time);

use Spinstress::Command::Checks;
use Spinstress::Command::Experiment;
use Spinstress::Comparison::Builds;
use Spinstress::Pgbench::Program;
use Spinstress::Results::Directory;
use Spinstress::Server;
use Spinstress::Server::Inspection;
use Spinstress::Server::Installation;
use Spinstress::Server::Settings;
use Spinstress::System;
use Spinstress::Trace::Probe::Prerequisites;
use Spinstress::Trace::Probe::Run;

my $TRACE_SECONDS = 2;

# Profiling one build's locks takes this share of the time limit, within these bounds in seconds.
my ($PROFILE_SHARE, $SHORTEST_PROFILE, $LONGEST_PROFILE) = (0.07, 1, 20);

sub _start
{
	my ($label, $installation, $options) = @_;
	my $server = eval { Spinstress::Pgbench::Program::start_server($installation, $options, $label) };

	die $@ eq $Spinstress::System::INTERRUPTED ? $@ : "build $label: $@" unless $server;
	return { label => $label, installation => $installation, server => $server };
}

# Have a build check a strategy and a workload, and return the workload's canonical spelling.
sub _checked
{
	my ($build, $strategy, $workload) = @_;
	my $plan = $build->{server}->call(
		spinstress_plan => 'int[]' => [1],
		'text[]' => [$strategy],
		text => $workload,
		interval => '1ms',
		int => 1,
		int => 1);
	my ($step) = $build->{server}->session->rows("SELECT workload FROM $plan");

	return $step->{workload};
}

# Add the microbenchmark's batches, in which each strategy is compared with itself across the builds.
sub _add_microbenchmarks
{
	my ($experiment, $options, @builds) = @_;
	my $server = $builds[0]{server};
	my $loops = $server->fact('loops_per_us');
	my @strategies =
	  uniq map { @{ $server->value(spinstress_grid => text => $_) } } @{ $options->{strategy} };

	for my $strategy (@strategies)
	{
		for my $given ($experiment->workloads)
		{
			my ($workload) = map { _checked($_, $strategy, $given) } @builds;

			# All builds must do the same busy work, whatever each would calibrate.
			$workload = "loops_per_us=$loops $workload" if $workload !~ /loops_per_us/;
			$experiment->add_batch(
				sub { $builds[ $_[0] - 1 ] },
				strategies => [ ($strategy) x @builds ],
				workload => $workload);
		}
	}
	return;
}

# Trace a build under the load.  Returns the keys for its record that say how much it spins, or why it could not
# be traced.  Ctrl-C sets $$error.
sub _trace
{
	my ($meter, $number, $build, $clients, $error) = @_;
	my $missing = Spinstress::Trace::Probe::Prerequisites::missing();

	return (untraced => $missing->{message}) if $missing;

	my $probe = sub {
		Spinstress::Trace::Probe::Run::trace($build->{server}{cluster}->postmaster, $TRACE_SECONDS, pause => @_);
	};
	my $trace = eval { $meter->{turns}->while_running($number, $clients, $meter->plan_of($clients), $probe) };

	$$error = $@ if $@ eq $Spinstress::System::INTERRUPTED;
	return (untraced => $@ =~ s/[.\s]*\n.*//sr) unless $trace;

	my ($busiest) = @{ $trace->{sites} };
	return (spin_share => $trace->{spinning}{share}, spin_site => $busiest && $busiest->{function});
}

# Add each build's wait events under pgbench to its record.  Unless the runs ended in an error, also trace each
# build at the largest client count.  Returns that error, or the interrupt if Ctrl-C ended a trace.  The report
# is still made in either case.
sub _add_waits
{
	my ($records, $meter, $error, @builds) = @_;

	for my $number (1 .. @builds)
	{
		my $events = $meter->{turns}->wait_events($number);
		my %trace =
		  $error || !@$events ? () : _trace($meter, $number, $builds[ $number - 1 ], $events->[-1]{workers}, \$error);

		$records->[ $number - 1 ] = { %{ $records->[ $number - 1 ] }, wait_events => $events, %trace };
	}
	return $error;
}

# Add each build's lock profile to its record, or the reason why its locks were not counted.  After Ctrl-C, the
# remaining builds are left out, and the interrupt is returned.
sub _add_locks
{
	my ($records, $meter, $time_limit) = @_;
	my %how = (seconds => min(max($PROFILE_SHARE * ($time_limit // 0), $SHORTEST_PROFILE), $LONGEST_PROFILE));

	for my $number (1 .. @$records)
	{
		my %profile = eval { $meter->{turns}->lock_profile($number, [ $meter->client_counts ], %how) };
		my $error = $@;

		$meter->stop_load;
		return $error if $error eq $Spinstress::System::INTERRUPTED;
		%profile = (uncounted => [ { name => 'all locks', reason => $error =~ s/^.*because |[.:\s]*\n.*//gsr } ])
		  if $error;
		$records->[ $number - 1 ] = { %{ $records->[ $number - 1 ] }, %profile };
	}
	return;
}

# Compare the builds on the ordinary loads, on new servers.  Returns any error or interrupt.
sub _check
{
	my ($experiment, $options, $began, @builds) = @_;
	my $add_batch = sub {
		my ($own_options, $check) = @_;
		my @servers = map { _start($_->{label}, $_->{installation}, $own_options)->{server} } @builds;
		my (undef, $meter) = Spinstress::Comparison::Builds->set_up($own_options, $check, @servers);

		$check->add_sliced_batch(sub { $builds[ $_[0] - 1 ] }, $meter);
		return $meter;
	};

	return Spinstress::Command::Checks::run($experiment, $options, $began, $add_batch);
}

# Return the default time limit.  With pgbench, setting it up and tracing it take the rest of a minute.
sub _usual_time
{
	my ($options) = @_;

	return '20s' if $options->{quick};
	return $options->{pgbench} ? '45s' : '1min';
}

sub run
{
	my ($options, @pg_configs) = @_;
	my $results = Spinstress::Results::Directory->new(@$options{qw(output force)});
	my @labels = @{ $options->{labels} };
	my @installations = map { Spinstress::Server::Installation->new($_)->always_build } @pg_configs;
	my @builds = map { _start($labels[$_], $installations[$_], $options) } 0 .. $#labels;
	my $scheduler = Spinstress::Server->throwaway($installations[0], $options->{workers});
	my ($turns, $meter);
	my @servers = map { $_->{server} } @builds;
	my $restart = sub { $turns ? $turns->restart : Spinstress::Server::restart(@servers) };

	# The default time limit gives narrow intervals under pgbench only if there are few client counts.
	my $experiment = Spinstress::Command::Experiment->new(
		$scheduler, $results, %$options,
		$options->{checks} ? Spinstress::Command::Checks::leaving_time($options) : (),
		usual_time => _usual_time($options),
		few_counts => $options->{pgbench} && !defined $options->{'time-limit'},
		between_full_rounds => $restart);

	# pgbench comes last in each round of every case, so that the restart clears away any background work that
	# it leaves.
	_add_microbenchmarks($experiment, $options, @builds) unless $options->{'pgbench-only'};
	($turns, $meter) = Spinstress::Comparison::Builds->set_up($options, $experiment, @servers) if $options->{pgbench};
	$experiment->add_sliced_batch(sub { $builds[ $_[0] - 1 ] }, $meter) if $turns;

	my @examined = Spinstress::Server::Inspection::examine(@installations);
	my $common = $options->{settings}{''} // {};
	my %about = (
		Spinstress::Command::Experiment::environment('COPT'),
		machine => $builds[0]{server}->facts,
		machines => { map { ($_->{server}->fact('summary') => $_->{server}->facts) } @builds },
		builds => { map { ($_->{label} => $_->{server}->facts) } @builds },
		server_settings => Spinstress::Server::Settings::noteworthy(@builds),
		comparison => {
			settings => [ map { "$_=$common->{$_}" } sort keys %$common ],
			sides => [ map { +{ label => $labels[$_], %{ $examined[$_] } } } 0 .. $#builds ]
		});
	my $began = time;
	my $error = $experiment->carry_out;
	my $cut_short = !$turns || _add_waits($about{comparison}{sides}, $meter, $error, @builds);

	$cut_short ||= _add_locks($about{comparison}{sides}, $meter, scalar $experiment->time_limit);
	if ($options->{checks} && !$error)
	{
		$meter->discard_servers;
		$error = $cut_short || _check($experiment, $options, $began, @builds);
	}
	return $experiment->conclude($error, %about);
}

1;
