package Spinstress::Command::Builds;

# "spinstress builds": sets builds of the server against the first of them.
#
# All servers are restarted after each lap, so that the effects of memory layout are
# independent from pair to pair.  A further server, which stays up, keeps the schedule.

use strict;
use warnings;

use List::Util qw(max min uniq);

use Spinstress::Command::Experiment;
use Spinstress::Comparison::Builds;
use Spinstress::Lockstat::Profile;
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

# Counting a side's locks takes this share of the time limit, within these bounds in seconds.
my ($CENSUS_SHARE, $SHORTEST_CENSUS, $LONGEST_CENSUS) = (0.07, 1, 20);

sub _start
{
	my ($label, $installation, $options) = @_;
	my $server = eval { Spinstress::Pgbench::Program::start_server($installation, $options, $label) };

	die $@ eq $Spinstress::System::INTERRUPTED ? $@ : "build $label: $@" unless $server;
	return { label => $label, server => $server };
}

# Have a build check a strategy and a workload, and return the workload's canonical spelling.
sub _checked
{
	my ($side, $strategy, $workload) = @_;
	my $plan = $side->{server}->call(
		spinstress_plan => 'int[]' => [1],
		'text[]' => [$strategy],
		text => $workload,
		interval => '1ms',
		int => 1,
		int => 1);
	my ($step) = $side->{server}->session->rows("SELECT workload FROM $plan");

	return $step->{workload};
}

# Add the microbenchmark's batches, in which each strategy is compared with itself across the builds.
sub _add_microbenchmarks
{
	my ($experiment, $options, @sides) = @_;
	my $server = $sides[0]{server};
	my $loops = $server->fact('loops_per_us');
	my @strategies =
	  uniq map { @{ $server->value(spinstress_grid => text => $_) } } @{ $options->{strategy} // ['s_lock'] };

	for my $strategy (@strategies)
	{
		for my $given ($experiment->workloads)
		{
			my ($workload) = map { _checked($_, $strategy, $given) } @sides;

			# All builds must do the same busy work, whatever each would calibrate.
			$experiment->add_batch(
				sub { $sides[ $_[0] - 1 ] },
				strategies => [ ($strategy) x @sides ],
				workload => $workload =~ s/^(?!.*loops_per_us)/loops_per_us=$loops /r);
		}
	}
	return;
}

# Say whether a side spins under the load, or why there is no telling.  Ctrl-C sets $$error.
sub _trace
{
	my ($turns, $number, $side, $clients, $error) = @_;
	my $obstacle = Spinstress::Trace::Probe::Prerequisites::missing();
	my $trace = $obstacle ? undef : eval {
		$turns->while_running(
			$number, $clients,
			sub {
				Spinstress::Trace::Probe::Run::trace($side->{server}{cluster}->postmaster, $TRACE_SECONDS, pause => @_);
			});
	};

	$$error = $@ if !$obstacle && $@ eq $Spinstress::System::INTERRUPTED;
	return (untraced => $obstacle ? $obstacle->{message} : $@ =~ s/[.\s]*\n.*//sr) unless $trace;
	return (
		spin_share => $trace->{spinning}{share},
		spin_site => @{ $trace->{sites} } ? $trace->{sites}[0]{function} : undef);
}

# Add to the sides of a record how each has waited under pgbench.  Unless the runs ended in an
# error, each is traced with the most clients.  Returns that error, or a Ctrl-C in a trace, which spares the report.
sub _add_waits
{
	my ($records, $turns, $error, @sides) = @_;

	for my $number (1 .. @sides)
	{
		my $events = $turns->wait_events($number);
		my %trace =
		  $error || !@$events ? () : _trace($turns, $number, $sides[ $number - 1 ], $events->[-1]{workers}, \$error);

		$records->[ $number - 1 ] = { %{ $records->[ $number - 1 ] }, wait_events => $events, %trace };
	}
	return $error;
}

# Add to the sides of a record the locks that each takes, or why they were not counted.  Ctrl-C leaves out the rest.
sub _add_locks
{
	my ($records, $turns, $scheduler, $time_limit) = @_;
	my %how = (seconds => min(max($CENSUS_SHARE * ($time_limit // 0), $SHORTEST_CENSUS), $LONGEST_CENSUS));

	for my $number (1 .. @$records)
	{
		my %census = eval {
			$how{moves} //= { Spinstress::Lockstat::Profile::moves($scheduler) };
			$turns->census($number, %how);
		};
		my $error = $@;

		$turns->stop_load;
		return if $error eq $Spinstress::System::INTERRUPTED;
		%census = (uncounted => [ { name => 'all locks', reason => $error =~ s/^.*because |[.:\s]*\n.*//gsr } ])
		  if $error;
		$records->[ $number - 1 ] = { %{ $records->[ $number - 1 ] }, %census };
	}
	return;
}

sub run
{
	my ($options, @pg_configs) = @_;

	Spinstress::Pgbench::Program::choose_load($options, 'select-only');

	my $results = Spinstress::Results::Directory->new(@$options{qw(output force)});
	my @labels = @{ $options->{labels} };
	my @installations = map { Spinstress::Server::Installation->new($_)->always_build } @pg_configs;
	my @sides = map { _start($labels[$_], $installations[$_], $options) } 0 .. $#labels;
	my $scheduler = Spinstress::Server->throwaway($installations[0], $options->{workers});
	my $turns;
	my @servers = map { $_->{server} } @sides;
	my $restart = sub { $turns ? $turns->restart : Spinstress::Server::restart(@servers) };

	# Setting up pgbench and tracing it take the rest of a minute, which is
	# enough for narrow intervals only at a few client counts.
	my $experiment = Spinstress::Command::Experiment->new(
		$scheduler, $results, %$options,
		usual_time => $options->{quick} ? '20s' : $options->{pgbench} ? '45s' : '1min',
		few_counts => $options->{pgbench} && !defined $options->{'time-limit'},
		between_laps => $restart);

	# pgbench comes last in a lap, so that the restart clears away what work it leaves.
	_add_microbenchmarks($experiment, $options, @sides) unless $options->{'pgbench-only'};
	$turns = Spinstress::Comparison::Builds->new($options, $experiment, @servers) if $options->{pgbench};
	$experiment->add_sliced_batch(sub { $sides[ $_[0] - 1 ] }, $turns) if $turns;

	my @examined = Spinstress::Server::Inspection::examine(@installations);
	my $common = $options->{settings}{''} // {};
	my %about = (
		Spinstress::Command::Experiment::environment('COPT'),
		machine => $sides[0]{server}->facts,
		machines => { map { ($_->{server}->fact('summary') => $_->{server}->facts) } @sides },
		builds => { map { ($_->{label} => $_->{server}->facts) } @sides },
		server_settings => Spinstress::Server::Settings::noteworthy(@sides),
		comparison => {
			settings => [ map { "$_=$common->{$_}" } sort keys %$common ],
			sides => [ map { +{ label => $labels[$_], %{ $examined[$_] } } } 0 .. $#sides ]
		});
	my $error = $experiment->carry_out;
	my $cut_short = !$turns || _add_waits($about{comparison}{sides}, $turns, $error, @sides);

	_add_locks($about{comparison}{sides}, $turns, $scheduler, scalar $experiment->time_limit) unless $cut_short;
	return $experiment->conclude($error, %about);
}

1;
