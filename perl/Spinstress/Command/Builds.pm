package Spinstress::Command::Builds;

# "spinstress builds": sets builds of the server against the first of them.
#
# One server process may just be lucky in its addresses and pages.  So all are
# restarted after each pass, and no two pairs of runs behind a verdict share
# that luck.  A further server, which is never restarted, keeps the schedule.

use strict;
use warnings;

use List::Util qw(max uniq);

use Spinstress::Command::Experiment;
use Spinstress::Json qw(from_json);
use Spinstress::Results::Directory;
use Spinstress::Server;
use Spinstress::Server::Inspection;
use Spinstress::Server::Installation;
use Spinstress::Server::Pgbench;
use Spinstress::System qw(inform);
use Spinstress::Trace::Probes;

my $TRACE_SECONDS = 2;

sub _start
{
	my ($label, $installation, $options) = @_;
	my $server = eval { Spinstress::Server::Pgbench::start_server($installation, $options) };

	die $@ eq $Spinstress::System::INTERRUPTED ? $@ : "build $label: $@" unless $server;
	return { label => $label, server => $server };
}

# A strategy and a workload in canonical spelling, once a build has accepted them.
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

# Each strategy is compared with itself, across the builds.
sub _add_microbenchmarks
{
	my ($experiment, $options, @sides) = @_;
	my $server = $sides[0]{server};
	my $loops = $server->fact('loops_per_us');
	my @strategies = uniq map {
		@{
			from_json(
				$server->session->query(sprintf 'SELECT to_json(%s)', $server->call(spinstress_grid => text => $_)))
		}
	} @{ $options->{strategy} // ['s_lock'] };

	for my $strategy (@strategies)
	{
		for my $given ($experiment->workloads)
		{
			my ($workload) = map { _checked($_, $strategy, $given) } @sides;

			# All builds must do the same busy work, whatever each would calibrate.
			$experiment->add_series(
				sub { +{ %{ $sides[ $_[0] - 1 ] }{qw(label server)} } },
				strategies => [ ($strategy) x @sides ],
				workload => $workload =~ s/^(?!.*loops_per_us)/loops_per_us=$loops /r);
		}
	}
	return;
}

# Say whether the load spins at all, or why there is no telling.
sub _trace
{
	my ($side, $clients) = @_;
	my $obstacle = Spinstress::Trace::Probes::obstacle();
	my $trace = $obstacle ? undef : eval {
		$side->{meter}->while_running($clients,
			sub { Spinstress::Trace::Probes::trace($side->{server}{cluster}->postmaster, $TRACE_SECONDS) });
	};

	die $@ if !$obstacle && $@ eq $Spinstress::System::INTERRUPTED;
	return (untraced => ($obstacle // $@) =~ s/[.\s]*\n.*//sr) unless $trace;
	return (
		spin_share => $trace->{spin_share},
		spin_site => @{ $trace->{sites} } ? $trace->{sites}[0]{function} : undef);
}

sub _add_pgbench
{
	my ($experiment, $options, @sides) = @_;
	my $program = $sides[0]{server}{cluster}{installation}->program('pgbench');
	my $clients = max(@{ $options->{workers} // [ 2 * $sides[0]{server}->fact('usable_cpus') ] });

	inform("Setting up pgbench\n");
	$_->{meter} = Spinstress::Server::Pgbench->new($options, program => $program, server => $_->{server})->set_up
	  for @sides;
	for my $side (@sides)
	{
		$side->{meter}->warm_up;
		$side->{traced} = { _trace($side, $clients) };
	}

	$experiment->add_series(
		sub { $sides[ $_[0] - 1 ] },
		strategies => [ ('pgbench') x @sides ],
		workload => $sides[0]{meter}->name,
		duration => "$options->{time} s");
	return;
}

sub run
{
	my ($options, @pg_configs) = @_;

	Spinstress::Server::Pgbench::choose_load($options, 'select-only');
	$options->{time} //= $options->{quick} ? 1 : 3;

	my $results = Spinstress::Results::Directory->new(@$options{qw(output force)});
	my @labels = @{ $options->{label} // [ ('A' .. 'Z')[ 0 .. $#pg_configs ] ] };
	my @installations = map { Spinstress::Server::Installation->new($_)->always_build } @pg_configs;
	my %settings = %{ $options->{settings} // {} };
	my @sides = map { _start($labels[$_], $installations[$_], $options) } 0 .. $#labels;
	my $scheduler = Spinstress::Server->throwaway($installations[0], $options->{workers});
	my $restart = sub {
		$_->{server}->restart for @sides;
		$_->{meter} && $_->{meter}->warm_up for @sides;
	};
	my $experiment = Spinstress::Command::Experiment->new(
		$scheduler, $results, %$options,
		usual_time => $options->{quick} ? '20s' : '1min',
		between_passes => $restart);

	_add_microbenchmarks($experiment, $options, @sides) unless $options->{'pgbench-only'};
	_add_pgbench($experiment, $options, @sides) if $options->{pgbench};

	my %about = (
		Spinstress::Command::Experiment::environment('COPT'),
		machine => $sides[0]{server}->facts,
		machines => { map { ($_->{server}->fact('summary') => $_->{server}->facts) } @sides },
		builds => { map { ($_->{label} => $_->{server}->facts) } @sides },
		comparison => {
			settings => [ map { "$_=$settings{$_}" } sort keys %settings ],
			sides => [
				map {
					+{
						%{ Spinstress::Server::Inspection::examine($labels[$_], $installations[$_]) },
						%{ $sides[$_]{traced} // {} }
					}
				} 0 .. $#sides
			]
		});
	return $experiment->conclude(scalar $experiment->carry_out, %about);
}

1;
