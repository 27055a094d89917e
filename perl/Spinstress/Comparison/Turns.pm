package Spinstress::Comparison::Turns;

# Candidates that take turns under pgbench: the base class of Spinstress::Comparison::Strategies and ::Builds.
#
# Short slices cancel the machine's drift, but not the luck that a server has had in its
# start.  So all of a candidate's slices in a round make just one run.
#
# A subclass has "loads", and these methods:
#   begin_round          makes sure that the servers are newly started
#   load_of(turn)        the load of a turn, which has a candidate and its strategy
#   take_turn(turn, ...) makes its slice; the further arguments are those of a load's slice()
#   settle(load, ...)    the same for the slice before them, which is not measured

use strict;
use warnings;

use List::Util qw(all any max min);
use POSIX qw(sysconf _SC_CLK_TCK);
use Time::HiRes qw(time);

use Spinstress::Pgbench::Calibration;
use Spinstress::Pgbench::Load;
use Spinstress::Pgbench::Tally;
use Spinstress::System qw(read_file);
use Spinstress::Words qw(seconds);

# All times are in seconds.  The shorter the slices, the more of the machine's noise they cancel.  But one has
# to hold some of the load's slow passes, and unless the clients are pinned, the scheduler has to place them.
my ($SLOW_PASSES_PER_SLICE, $PINNED_SLICE, $UNPINNED_SLICE) = (5, 0.005, 0.025);

# Clients that share a CPU take long to show how the scheduler treats them.
my $CROWDED_SLICE = 1;

# New backends fill their caches for at least this long.  Those that share
# a CPU take this much longer to reach the speed that they have in a long run.
my ($SETTLING, $CROWDING) = (0.03, 0.5);

# A slice longer than this makes a whole run.  The schedule chooses the length of any other.
my $LONG_SLICE = 0.1;

# A load that ages is measured as it is in its first minute.
my $AGEING_RUN = 60;

# A slice is made once more if a hypervisor has taken the CPUs away for over this share of it.
my $STOLEN_SHARE = 0.25;

# For telling how long a verdict takes: the time of a run over its window, and enough rounds.
my ($RUN_FACTOR, $ROUNDS_NEEDED) = (1.6, 10);

# Make a meter, given the command's options, the experiment, and the subclass's fields.
sub new
{
	my ($class, $options, $experiment, %self) = @_;

	# Where the microbenchmark runs too, --duration is in builds for that alone.
	my $asked = defined $options->{time} ? "$options->{time} s" : $self{duration};

	return bless {
		%self,
		experiment => $experiment,
		patience => scalar $experiment->time_limit,
		asked => $asked && $experiment->seconds_in($asked),
		cpus => $self{loads}[0]{server}->fact('usable_cpus'),
		tallies => {}
	}, $class;
}

# Say why runs of so many seconds do not fit the time limit, and what would do.
sub _too_slow
{
	my ($self, $reason, $run, $about) = @_;
	my $needed = $ROUNDS_NEEDED * $RUN_FACTOR * $run * min($self->{candidates}, 5);

	return sprintf '%s, so it needs a --time-limit of %s %s for each number of clients', $reason, $about,
	  seconds($needed);
}

sub _pass_too_slow
{
	my ($self) = @_;
	return $self->_too_slow(
		'a pass took over ' . seconds($self->{patience}),
		$SLOW_PASSES_PER_SLICE * $self->{patience},
		'at least');
}

sub _refusal
{
	my ($self, $reason) = @_;
	return sprintf "this load cannot be measured in %s, and gets no verdict: %s\n", seconds($self->{patience}), $reason;
}

# Decide how to measure so many clients.  If that cannot be done in the time, the plan has the obstacle.
sub _make_plan
{
	my ($self, $clients) = @_;
	my @looks;

	for my $turn ($self->turns_to_look_at)
	{
		my $turn_of = sub { $self->take_turn({ %$turn, workers => $clients }, $_[0], patience => $self->{patience}) };

		push @looks,
		  Spinstress::Pgbench::Calibration::at($self->load_of($turn), $clients, $self->{patience}, $turn_of)
		  // return { obstacle => $self->_pass_too_slow };
	}

	my $slow = max map { $_->{slow_pass} } @looks;
	my $ages = !$self->{asked} && any { $_->{ages} } @looks;
	my $pin = all { $_->{pin} } @looks;
	my $slice = max($pin ? $PINNED_SLICE : $UNPINNED_SLICE, $SLOW_PASSES_PER_SLICE * $slow);
	my %plan = (
		pin => $pin,
		slice => $slice,
		run => $ages ? $AGEING_RUN : $slice,
		idle_pass => max(map { $_->{idle_pass} // 0 } @looks));

	return \%plan if !defined $self->{patience} || 2 * $RUN_FACTOR * $plan{run} <= max($self->{patience}, 1);

	my $reason =
	  $ages
	  ? 'it gets ever slower while a client keeps a transaction open, and unless --time is given, a run takes a minute'
	  : sprintf 'with --workers %d, its slow passes take %s', $clients, seconds($slow);
	return { obstacle => $self->_too_slow($reason, $plan{run}, 'about') };
}

sub start_load
{
	my ($self, $load, $clients) = @_;
	return $load->start(clients => $clients, %{ $self->{plans}{$clients} }{qw(idle_pass pin)});
}

# Start the loads, in this order, and let them settle.  Returns false if a pass outlasts our patience.
sub _start_loads
{
	my ($self, $clients, @loads) = @_;
	my $plan = $self->{plans}{$clients};
	my $seconds = max($SETTLING + ($clients > $self->{cpus} ? $CROWDING : 0), $plan->{slice} / 2);

	$self->start_load($_, $clients) for @loads;
	for my $load (@loads)
	{
		# Only those that end a pass in this first slice have a part in the next.
		$load->slice($plan->{slice}) if $plan->{idle_pass};
		$self->settle($load, $clients, $seconds, patience => $self->{patience}) or return 0;
	}
	return 1;
}

# Check at once that the load works and fits the time with the most clients, and time the start of a round.
sub prepare
{
	my ($self, $counts) = @_;
	my $clients = max @{ $counts // [ 2 * $self->{cpus} ] };
	my $plan = $self->{first_plan} = $self->{plans}{$clients} = $self->_make_plan($clients);

	die $self->_refusal($plan->{obstacle}) if $plan->{obstacle};

	my $began = time;
	$self->restart;
	$self->begin_round;
	$self->{preparation} = time - $began + @{ $self->{loads} } * max($SETTLING, $plan->{slice});
	return $self;
}

# Describe the batch: its workload, and three times in seconds.  They are that of a run unless the schedule is to
# choose, that of its preparation, and how much longer that takes with more clients than CPUs.
sub batch
{
	my ($self) = @_;
	my $run = $self->{first_plan}{run};

	return (
		workload => $self->{loads}[0]{pgbench}->name,
		seconds => $self->{asked} || $run > $LONG_SLICE ? max($self->{asked} // 0, $run) : undef,
		preparation => $self->{preparation} / $self->{candidates},
		crowding => $CROWDING * @{ $self->{loads} } / $self->{candidates});
}

sub stop_load
{
	my ($self) = @_;
	$_->stop for @{ $self->{loads} };
	return;
}

# Add a slice to its run, and to all of its candidate's in that case.
sub _keep
{
	my ($self, $turn, $slice) = @_;

	$turn->{tally}->add($slice);
	($self->{tallies}{ $turn->{workers} }{ $turn->{candidate} } //= Spinstress::Pgbench::Tally->new)->add($slice)
	  unless $turn->{screening};
	return;
}

# Return the seconds that a hypervisor has taken from the mean CPU so far, and the step in which they are counted.
sub _stolen
{
	my ($all, @cpus) = read_file('/proc/stat') =~ /^cpu\d* +(?:\d+ ){7}(\d+)/mg;
	my $step = 1 / sysconf(_SC_CLK_TCK) / (@cpus || 1);

	return (($all // 0) * $step, $step);
}

# Make a turn, and repeat it if the host stalled.  The load's own slow passes have no steal time, and so always count.
sub _undisturbed_turn
{
	my ($self, $turn, $seconds) = @_;
	my @arguments = ($turn, $seconds, patience => $self->{patience});
	my ($began, $before) = (time, _stolen());
	my $slice = $self->take_turn(@arguments) // return;
	my ($after, $step) = _stolen();

	return $after - $before - $step > $STOLEN_SHARE * (time - $began) ? $self->take_turn(@arguments) : $slice;
}

# Make the runs of these turns.  Returns why the load cannot be measured, if it cannot.
sub _make_round
{
	my ($self, $clients, $seconds, @turns) = @_;

	$self->begin_round;
	my $plan = $self->{plans}{$clients} //= $self->_make_plan($clients);
	return $plan->{obstacle} if $plan->{obstacle};

	my %started;
	$self->_start_loads($clients, grep { !$started{$_}++ } map { $self->load_of($_) } @turns)
	  or return $self->_pass_too_slow;

	$seconds = max($seconds, $plan->{run});
	my $slices = int($seconds / max($plan->{slice}, $clients > $self->{cpus} ? min($seconds, $CROWDED_SLICE) : 0));

	# Going back and forth cancels a steady drift.
	for my $turn (map { $_ % 2 ? @turns : reverse @turns } 1 .. $slices)
	{
		$self->_keep($turn, $self->_undisturbed_turn($turn, $seconds / $slices) // return $self->_pass_too_slow);
	}
	return;
}

# Return the result of a step.  The first of a round makes all of its runs.
sub measure
{
	my ($self, $step) = @_;
	my %given = %$step{qw(strategy workload workers)};

	if (!$step->{same_crew})
	{
		my @turns = map { +{ %$step, %$_, tally => Spinstress::Pgbench::Tally->new } } $self->{experiment}->round;
		my $obstacle = $self->_make_round($step->{workers}, $self->{experiment}->seconds_in($step->{duration}), @turns);

		$self->stop_load;
		$self->{round} = { map { ($_->{candidate} => $_) } @turns };
		$self->{refusal} = $obstacle && $self->_refusal($obstacle);

		# This warning keeps the runs before it from having a verdict, wherever they are read.
		return { %given, warnings => ["load not measurable: $obstacle"] } if $obstacle;
	}
	return { %given, %{ $self->result_of($self->{round}{ $step->{candidate} }) } };
}

sub result_of
{
	my ($self, $turn) = @_;
	return $turn->{tally}->result;
}

# Return the error that is to end the experiment, if the last round has found the load not to be measurable.
sub refusal
{
	my ($self) = @_;
	return $self->{refusal};
}

# Return the items of "passes" in results.json, but for their batch.
sub passes
{
	my ($self) = @_;
	my @items;

	for my $clients (sort { $a <=> $b } keys %{ $self->{tallies} })
	{
		my $tallies = $self->{tallies}{$clients};

		push @items,
		  {
			workers => $clients,
			candidate => $_,
			pinned => $self->{plans}{$clients}{pin} || 0,
			$tallies->{$_}->figures
		  }
		  for sort { $a <=> $b } keys %$tallies;
	}
	return @items;
}

1;
