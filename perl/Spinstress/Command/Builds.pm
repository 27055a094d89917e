package Spinstress::Command::Builds;

# "spinstress builds": sets builds of the server against the first of them.
#
# One server process may just be lucky in its addresses and pages.  So all are
# restarted after each pass, and no two pairs of runs behind a verdict share
# that luck.  A further server, which is never restarted, keeps the schedule.

use strict;
use warnings;

use List::Util qw(max min uniq);

use Spinstress::Command::Experiment;
use Spinstress::Json qw(from_json);
use Spinstress::Results::Directory;
use Spinstress::Server;
use Spinstress::Server::Inspection;
use Spinstress::Server::Installation;
use Spinstress::Server::Pgbench;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(inform);
use Spinstress::Trace::Probes;

my $MB_PER_SCALE = 16;
my $TRACE_SECONDS = 2;

sub _start
{
	my ($label, $installation, $options, %settings) = @_;
	my %room = $options->{pgbench} ? (shared_buffers => min(128 + $MB_PER_SCALE * $options->{scale}, 4096) . 'MB') : ();
	my $server = eval { Spinstress::Server->throwaway($installation, $options->{workers}, %room, %settings) };

	die $@ if $@ eq $Spinstress::System::INTERRUPTED;
	die "build $label: $@"
	  . (
		$@ =~ /could not access file/
		? "Install that library into this build; contrib's are not part of a plain \"make install\".\n"
		: '') unless $server;

	# The server takes any name with a dot for the setting of some library yet to be loaded.
	for my $name (grep { /\./ } sort keys %settings)
	{
		die
		  qq{build $label: unrecognized configuration parameter "$name"; is its library in shared_preload_libraries?\n}
		  unless $server->session->query('SELECT 1 FROM pg_settings WHERE lower(name) = ' . literal($name));
	}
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
	my %load = %$options{qw(builtin script init scale time)};
	my $program = $sides[0]{server}{cluster}{installation}->program('pgbench');
	my $clients = max(@{ $options->{workers} // [ 2 * $sides[0]{server}->fact('usable_cpus') ] });

	inform("Setting up pgbench\n");
	$_->{meter} = Spinstress::Server::Pgbench->new(%load, program => $program, server => $_->{server})->set_up
	  for @sides;
	for my $side (@sides)
	{
		$side->{meter}->warm_up;
		$side->{traced} = { _trace($side, $clients) };
	}

	$experiment->add_series(
		sub { $sides[ $_[0] - 1 ] },
		strategies => [ ('pgbench') x @sides ],
		workload => Spinstress::Server::Pgbench::load_name(%load),
		duration => "$options->{time} s");
	return;
}

sub run
{
	my ($options, @pg_configs) = @_;

	$options->{builtin} //= 'select-only' unless defined $options->{script};
	$options->{scale} //= 10;
	$options->{time} //= $options->{quick} ? 1 : 3;

	my $results = Spinstress::Results::Directory->new(@$options{qw(output force)});
	my @labels = @{ $options->{label} // [ ('A' .. 'Z')[ 0 .. $#pg_configs ] ] };
	my @installations = map { Spinstress::Server::Installation->new($_)->always_build } @pg_configs;
	my %settings = map { /^(.*?)\s*=\s*(?|'(.*)'|(.*))\z/s ? (lc $1, $2) : () } @{ $options->{set} // [] };
	my @sides = map { _start($labels[$_], $installations[$_], $options, %settings) } 0 .. $#labels;
	my $scheduler = Spinstress::Server->throwaway($installations[0], $options->{workers});
	my $restart = sub {
		$_->{server}->restart for @sides;
		$_->{meter} && $_->{meter}->warm_up for @sides;
	};
	my $experiment = Spinstress::Command::Experiment->new(
		$scheduler, $results, %$options,
		usual_time => $options->{quick} ? '20s' : '1min',
		between_passes => $restart);

	_add_microbenchmarks($experiment, $options, @sides);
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
