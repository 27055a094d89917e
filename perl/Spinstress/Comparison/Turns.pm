package Spinstress::Comparison::Turns;

# Candidates that take turns under pgbench: the base class of Spinstress::Comparison::Strategies and ::Builds.
#
# Short slices cancel the machine's drift.  They do not cancel the chance differences between
# two starts of a server, so all of a candidate's slices in a round make just one run.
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

# All times are in seconds.  The shorter the slices, the more of the machine's noise they cancel.  But a slice has to
# hold several of the load's slow transactions, and unless the clients are pinned, the scheduler needs time to place
# them.
my ($SLOW_TRANSACTIONS_PER_SLICE, $PINNED_SLICE, $UNPINNED_SLICE) = (5, 0.005, 0.025);

# With more clients than CPUs, a slice must be this long to show how the scheduler treats them.
my $CROWDED_SLICE = 1;

# New backends get at least the first of these times to fill their caches.  With more clients than CPUs they get the
# second as well, since they take longer to reach the speed that they have in a long run.
my ($SETTLING, $CROWDING) = (0.03, 0.5);

# A slice that is longer than this makes a whole run.  Otherwise the schedule chooses the length of a run.
my $LONG_SLICE = 0.1;

# A load that gets ever slower is measured over its first minute.
my $AGEING_RUN = 60;

# A slice is made once more if a hypervisor has taken the CPUs away for over this share of it.
my $STOLEN_SHARE = 0.25;

# To estimate how long a verdict takes: the ratio of a run's whole time to its measured time, and the number of
# rounds.
my ($RUN_FACTOR, $ROUNDS_NEEDED) = (1.6, 10);

# Takes the command's options, the experiment, and the subclass's fields.
sub new
{
	my ($class, $options, $experiment, %self) = @_;

	# If "builds" runs the microbenchmark too, --duration applies only to that, and the subclass leaves it out.
	my $asked = defined $options->{time} ? "$options->{time} s" : $self{duration};

	return bless {
		%self,
		experiment => $experiment,
		timeout => scalar $experiment->time_limit,
		asked => $asked && $experiment->seconds_in($asked),
		cpus => $self{loads}[0]{server}->fact('usable_cpus'),
		tallies => {}
	}, $class;
}

# Say why runs of this many seconds do not fit into the time limit, and which limit would be enough.
sub _too_slow
{
	my ($self, $reason, $run, $about) = @_;
	my $needed = $ROUNDS_NEEDED * $RUN_FACTOR * $run * min($self->{candidates}, 5);

	return sprintf '%s, so it needs a --time-limit of %s %s for each number of clients', $reason, $about,
	  seconds($needed);
}

sub _transaction_too_slow
{
	my ($self) = @_;
	return $self->_too_slow(
		'a transaction took over ' . seconds($self->{timeout}),
		$SLOW_TRANSACTIONS_PER_SLICE * $self->{timeout},
		'at least');
}

sub _refusal
{
	my ($self, $reason) = @_;
	return sprintf "this load cannot be measured in %s, and gets no verdict: %s\n", seconds($self->{timeout}), $reason;
}

# Decide how to measure this many clients.  If they cannot be measured within the time limit, the plan has only the
# reason, under "unmeasurable".
sub _make_plan
{
	my ($self, $clients) = @_;
	my @calibrations;

	for my $turn ($self->calibration_turns)
	{
		my $turn_of = sub { $self->take_turn({ %$turn, workers => $clients }, $_[0], timeout => $self->{timeout}) };

		push @calibrations,
		  Spinstress::Pgbench::Calibration::at($self->load_of($turn), $clients, $self->{timeout}, $turn_of)
		  // return { unmeasurable => $self->_transaction_too_slow };
	}

	my $slow = max map { $_->{slow_transaction} } @calibrations;
	my $ages = !$self->{asked} && any { $_->{ages} } @calibrations;
	my $pin = all { $_->{pin} } @calibrations;
	my $slice = max($pin ? $PINNED_SLICE : $UNPINNED_SLICE, $SLOW_TRANSACTIONS_PER_SLICE * $slow);
	my %plan = (
		pin => $pin,
		slice => $slice,
		run => $ages ? $AGEING_RUN : $slice,
		idle_threshold => max(map { $_->{idle_threshold} // 0 } @calibrations));

	return \%plan if !defined $self->{timeout} || 2 * $RUN_FACTOR * $plan{run} <= max($self->{timeout}, 1);

	my $reason =
	  $ages
	  ? 'it gets ever slower while a client keeps a transaction open, and unless --time is given, a run takes a minute'
	  : sprintf 'with --workers %d, its slow transactions take %s', $clients, seconds($slow);
	return { unmeasurable => $self->_too_slow($reason, $plan{run}, 'about') };
}

sub start_load
{
	my ($self, $load, $clients) = @_;
	return $load->start(clients => $clients, %{ $self->{plans}{$clients} }{qw(idle_threshold pin)});
}

# Start the loads, in this order, and let them settle.  Returns false if a transaction outlasts the timeout.
sub _start_loads
{
	my ($self, $clients, @loads) = @_;
	my $plan = $self->{plans}{$clients};
	my $seconds = max($SETTLING + ($clients > $self->{cpus} ? $CROWDING : 0), $plan->{slice} / 2);

	$self->start_load($_, $clients) for @loads;
	for my $load (@loads)
	{
		# Only the clients that finish a transaction in this first slice take part in the next.
		$load->slice($plan->{slice}) if $plan->{idle_threshold};
		$self->settle($load, $clients, $seconds, timeout => $self->{timeout}) or return 0;
	}
	return 1;
}

# Check at once that the load works and fits the time with the most clients, and time the start of a round.
sub prepare
{
	my ($self, $counts) = @_;
	my $clients = max @{ $counts // [ 2 * $self->{cpus} ] };
	my $plan = $self->{first_plan} = $self->{plans}{$clients} = $self->_make_plan($clients);

	die $self->_refusal($plan->{unmeasurable}) if $plan->{unmeasurable};

	my $began = time;
	$self->restart;
	$self->begin_round;
	$self->{preparation} = time - $began + @{ $self->{loads} } * max($SETTLING, $plan->{slice});
	return $self;
}

# Describe the batch: its workload, and three times in seconds.  "seconds" is the length of a run, or undef if the
# schedule is to choose it.  "preparation" is the time that it takes to prepare a run, and "crowding" is how much
# longer that takes with more clients than CPUs.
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

# Add a slice to its run, and to the total of its candidate in that case.
sub _keep
{
	my ($self, $turn, $slice) = @_;

	$turn->{tally}->add($slice);
	($self->{tallies}{ $turn->{workers} }{ $turn->{candidate} } //= Spinstress::Pgbench::Tally->new)->add($slice)
	  unless $turn->{screening};
	return;
}

# Return the seconds that a hypervisor has taken from the average CPU so far, and the resolution of that figure.
sub _stolen
{
	my ($all, @cpus) = read_file('/proc/stat') =~ /^cpu\d* +(?:\d+ ){7}(\d+)/mg;
	my $step = 1 / sysconf(_SC_CLK_TCK) / (@cpus || 1);

	return (($all // 0) * $step, $step);
}

# Run a turn's slice, and repeat it if the hypervisor stalled us.  The load's own slow transactions cause no steal
# time, and so always count.
sub _undisturbed_turn
{
	my ($self, $turn, $seconds) = @_;
	my @arguments = ($turn, $seconds, timeout => $self->{timeout});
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
	return $plan->{unmeasurable} if $plan->{unmeasurable};

	my %started;
	$self->_start_loads($clients, grep { !$started{$_}++ } map { $self->load_of($_) } @turns)
	  or return $self->_transaction_too_slow;

	$seconds = max($seconds, $plan->{run});
	my $slices = int($seconds / max($plan->{slice}, $clients > $self->{cpus} ? min($seconds, $CROWDED_SLICE) : 0));

	# Going back and forth cancels a steady drift.
	for my $turn (map { $_ % 2 ? @turns : reverse @turns } 1 .. $slices)
	{
		$self->_keep($turn, $self->_undisturbed_turn($turn, $seconds / $slices) // return $self->_transaction_too_slow);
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
		my $reason = $self->_make_round($step->{workers}, $self->{experiment}->seconds_in($step->{duration}), @turns);

		$self->stop_load;
		$self->{round} = { map { ($_->{candidate} => $_) } @turns };
		$self->{refusal} = $reason && $self->_refusal($reason);

		# This warning is saved with the runs, so that the earlier ones get no verdict either, wherever they are read.
		return { %given, warnings => ["load not measurable: $reason"] } if $reason;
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

# Return the items of "passes" in results.json.  The caller adds their batch.
sub transaction_figures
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
