package Spinstress::Command::Checks;

# Compares candidates on ordinary loads, to show whether a gain elsewhere costs anything there.  "tune --pgbench" does so
# with its finalist, and "report" and "builds" do if they are given --checks.

use strict;
use warnings;

use List::Util qw(max min uniq);
use Time::HiRes qw(time);

use Spinstress::Comparison::Refusal;
use Spinstress::Server;
use Spinstress::System qw(inform);

# The scale of a load follows the number of CPUs, within these bounds.  With too few branches or warehouses, the clients
# would only wait for their rows.
#
# A finalist cannot be recommended without tpcb-like, so with that one last, an interrupt cannot spare it another check.
our @LOADS = (
	{ name => 'select-only', least_scale => 10, greatest_scale => 100 },
	{ name => 'tpcc-like', least_scale => 2, greatest_scale => 32 },
	{ name => 'tpcb-like', least_scale => 10, greatest_scale => 100 });

# Each load is run with these numbers of clients for each CPU.
my @CLIENTS_PER_CPU = (1, 8);
my $MAX_CLIENTS = 1000;

# The checks get this share of a --time-limit.  Without one, each load gets the first of these seconds, or with --quick the second.
my $SHARE = 0.6;
my ($USUAL_SECONDS, $QUICK_SECONDS) = (90, 30);

# However little time is left, a load gets this many seconds.  With fewer, it might count as too slow.
my $LEAST_SECONDS = 5;

# Return the key for the design of an experiment that is to leave the checks their part of a time limit.
sub leaving_time
{
	my ($options) = @_;
	return defined $options->{'time-limit'} ? (share => 1 - $SHARE) : ();
}

# Return the option that limits the time of the next load, given when the main experiment's runs began, and how many loads
# are left.  Unless the user has given a limit, a load may take longer if it is slow to level off.
sub _limit
{
	my ($main, $options, $began, $left) = @_;
	my $given = $options->{'time-limit'};

	return (usual_time => $options->{quick} ? $QUICK_SECONDS : $USUAL_SECONDS) unless defined $given;
	return ('time-limit' => max(int(($began + $main->seconds_in($given) - time) / $left), $LEAST_SECONDS));
}

# Return the options of the command that would compare on one of the loads.
sub _options_of
{
	my ($load, $options, $cpus) = @_;

	return {
		%$options{qw(settings seed labels)},
		defined $options->{rounds} ? %$options{qw(rounds time)} : (),
		pgbench => 1,
		is_check => 1,
		builtin => [ $load->{name} ],
		protocol => 'prepared',
		scale => min(max($cpus, $load->{least_scale}), $load->{greatest_scale}),
		workers => [ uniq map { min($_ * $cpus, $MAX_CLIENTS) } @CLIENTS_PER_CPU ]
	};
}

# Make the checks on one load, given their options with their time limit.  Dies with any error that is to end all checks.
sub _make
{
	my ($main, $options, $add_batch) = @_;

	# The main experiment's server may have no room for a schedule with so many clients.
	my $host = Spinstress::Server->throwaway($main->{server}{cluster}{installation}, $options->{workers});
	my $experiment = $main->follow_up($host, %$options);
	my $meter = $add_batch->($options, $experiment, $host);
	my $error = $experiment->carry_out;

	$meter->discard_servers;
	$host->discard;

	# A load that cannot be measured in its time has no verdict, and the report says why.
	die $error if $error && $error ne ($meter->refusal // '');
	return;
}

# Add the checks to an experiment, given the command's options and when the experiment's runs began.  $add_batch sets one
# load up: it takes that load's options, its experiment and that one's server, and returns its Spinstress::Comparison::Meter.
# Returns the error or interrupt that ended the checks early, if any.
sub run
{
	my ($main, $options, $began, $add_batch) = @_;
	my $cpus = min($main->{server}->fact('usable_cpus'), $MAX_CLIENTS / 2);
	my @left = @LOADS;

	local $Spinstress::Comparison::Refusal::SHARE_OF_CASE = $SHARE / @LOADS / @CLIENTS_PER_CPU;
	while (my $load = shift @left)
	{
		my $own = _options_of($load, $options, $cpus);
		my $clients = join ' and ', @{ $own->{workers} };
		my ($kind, $seconds) = _limit($main, $options, $began, 1 + @left);

		$own->{$kind} = "$seconds s";
		inform("Checking on $load->{name} with $clients clients"
			  . (defined $own->{rounds} ? ".\n" : ", for about $seconds s.\n"));
		return $@ unless eval { _make($main, $own, $add_batch); 1 };
	}
	return;
}

1;
