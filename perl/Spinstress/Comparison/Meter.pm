package Spinstress::Comparison::Meter;

# Makes the runs under pgbench that an experiment's schedule asks for.
#
# Before a case's first round, each candidate has its long run.  The case then gets the first of the plans that those
# suggest whose trial has their throughput.

use strict;
use warnings;

use List::Util qw(any max);
use Time::HiRes qw(time);

use Spinstress::Comparison::LongRuns;
use Spinstress::Comparison::Plan;
use Spinstress::Comparison::Refusal;
use Spinstress::Comparison::Timeline;
use Spinstress::Pgbench::Tally;
use Spinstress::System qw(inform);
use Spinstress::Words qw(duration);

# All times are in seconds.  A slice that is longer than this makes a whole run.  Otherwise the schedule chooses the
# length of a run.
my $LONG_SLICE = 0.1;

# The first round may overrun the time limit, unless its warm-up takes this long.  We then ask for time for so many rounds.
my ($LONG_WARM_UP, $ROUNDS_WANTED) = (2, 5);

# If no trial agrees with the long runs, the machine's speed may just have changed.  So all is done once more, unless
# it took over this share of the time that is left.
my $REPEAT_SHARE = 0.5;

# Takes the experiment, a Spinstress::Comparison::Turns, the command's options, and the --duration that applies if
# those have no --time.  It checks at once that the load works and fits the time with the most clients.
sub new
{
	my ($class, $experiment, $turns, $options, $duration) = @_;
	my $self = bless { experiment => $experiment, turns => $turns, cases => {} }, $class;
	my $clients = max @{ $options->{workers} // [ 2 * $turns->{cpus} ] };
	my $reason =
	  Spinstress::Comparison::Refusal::caught_in(sub { $self->{slice} = $turns->calibration($clients)->{slice} });

	die Spinstress::Comparison::Refusal::message($reason, $turns->{timeout}) if $reason;
	$self->{asked} = $options->{time} // ($duration ? $experiment->seconds_in($duration) : undef);

	my $began = time;
	$turns->restart;
	$self->{preparation} =
	  time - $began + @{ $turns->{loads} } * Spinstress::Comparison::Plan::quick_warm_up($self->{slice});
	return $self;
}

# Describe the batch: its workload, its strategies, and two times in seconds.  "seconds" is the length of a run, or
# undef if the schedule is to choose it.  "preparation" is the least time that it takes to prepare a run.
sub batch
{
	my ($self) = @_;
	my ($turns, $asked, $slice) = @$self{qw(turns asked slice)};

	return (
		$turns->batch,
		workload => $turns->{loads}[0]{pgbench}->name,
		seconds => $asked || $slice > $LONG_SLICE ? max($asked // 0, $slice) : undef,
		preparation => $self->{preparation} / $turns->{candidates});
}

sub _tally_of
{
	my ($turn, $tally) = @_;

	$tally //= Spinstress::Pgbench::Tally->new;
	$tally->add($_) for @{ $turn->{slices} };
	return $tally;
}

# Make a round, and note how long it took.
sub _make_round
{
	my ($self, $plan, @round) = @_;
	my $began = time;

	$self->{turns}->make_round($plan, @round);
	$self->{round_seconds} = time - $began;
	return;
}

# Make rounds by a plan until they show whether it has the throughput of the long runs.
sub _passes_trial
{
	my ($self, $plan, $long_runs, @round) = @_;
	my $seconds = 0;
	my %tallies;

	while ($seconds < $Spinstress::Comparison::LongRuns::TRIAL_SECONDS)
	{
		$self->_make_round($plan, @round);
		$tallies{ $_->{candidate} } = _tally_of($_, $tallies{ $_->{candidate} }) for @round;
		$seconds += $plan->{run};
	}
	return Spinstress::Comparison::LongRuns::agree_with($long_runs, \%tallies, $plan);
}

# Make the long runs of a round's candidates.  Returns what Spinstress::Comparison::Plan needs to know of the case.
sub _make_long_runs
{
	my ($self, $case, @round) = @_;
	my $turns = $self->{turns};
	my @in_order = sort { $a->{candidate} <=> $b->{candidate} } @round;
	my @servers = $turns->one_for_each_server(@in_order);
	my $calibration = $turns->calibration($round[0]{workers});

	$turns->start_servers(restart => 1);

	# Tables that another case has bloated would hide the trend in this one.
	if (any { $_->{plan}{equal_age} } values %{ $self->{cases} })
	{
		$turns->renew($_) for @servers;
	}
	$turns->isolate;
	$turns->reset_ages($round[0]{workers});

	my $runs = $case->{long_runs} =
	  Spinstress::Comparison::LongRuns::make($turns, $self->{experiment}->time_for_case, @in_order);
	my $slow = max $calibration->{slow_transaction}, map { $_->{slow_transaction} } values %$runs;

	$case->{timelines} = { map { ($_ => Spinstress::Comparison::Timeline->new($runs->{$_})) } keys %$runs };
	return {
		long_runs => [ @$runs{ sort { $a <=> $b } keys %$runs } ],
		loads => scalar @servers,
		turns => @round / @servers,
		slice => $turns->slice_for($calibration, $slow),
		run => $self->{experiment}->seconds_in($round[0]{duration}),
		asked => $self->{asked} && max($self->{asked}, $calibration->{slice})
	};
}

# A load that writes may age too slowly for a long run to show it, so all servers are to have had it equally long.
sub _equalize_ages
{
	my ($self, @round) = @_;
	my $turns = $self->{turns};
	my $oldest = max map { $turns->age_of($_) } @round;

	for my $turn ($turns->one_for_each_server(@round))
	{
		my $lacking = $oldest - $turns->age_of($turn);

		$turns->warm_up($turn, $lacking) if $lacking > $LONG_SLICE;
	}
	return;
}

sub _plan_for_equal_age
{
	my ($self, $known) = @_;
	my $setting_up = max map { $_->{setting_up} } @{ $self->{turns}{loads} };
	my $time = defined $self->{turns}{timeout} ? $self->{experiment}->time_for_case : {};
	my $plan = Spinstress::Comparison::Plan::for_equal_age({ %$known, %$time, setting_up => $setting_up });
	my $cause = Spinstress::Comparison::LongRuns::describe_ageing(@{ $known->{long_runs} });

	Spinstress::Comparison::Refusal::raise($cause, 'about', $plan->{needed}) if $plan->{needed};
	inform(sprintf "Each server runs the load for %s at a time, on new tables, because %s.\n",
		duration($plan->{equal_age}), $cause);
	return $plan;
}

# Refuse a load whose warm-up leaves no time for even one round, given the seconds that its long runs have taken.
sub _require_time_for
{
	my ($self, $plan, $known, $spent) = @_;
	my $time = $self->{experiment}->time_for_case;
	my $round = $known->{loads} * ($plan->{warm_up} + $known->{turns} * $plan->{run});

	return if !$time->{is_firm} || $plan->{warm_up} < $LONG_WARM_UP || $round <= $time->{seconds};
	return Spinstress::Comparison::Refusal::raise(
		'its throughput levelled off so late that each start needs a warm-up of ' . duration($plan->{warm_up}),
		'about', 2 * $spent + $ROUNDS_WANTED * $round);
}

# Choose a case's plan, and make its first round.
sub _choose_plan
{
	my ($self, $case, @round) = @_;
	my $began = time;
	my $known = $self->_make_long_runs($case, @round);
	my @plans;

	$known = $self->_make_long_runs($case, @round)
	  if Spinstress::Comparison::Plan::uses_cpus_unevenly($known) && $self->{turns}->unpin($round[0]{workers});

	if (Spinstress::Comparison::Plan::depends_on_age($known))
	{
		@plans = $self->_plan_for_equal_age($known);
	}
	else
	{
		$self->_equalize_ages(@round) if any { $_->{writes} } @{ $known->{long_runs} };
		@plans = Spinstress::Comparison::Plan::for_level_load($known);
	}

	my $last_resort = pop @plans;
	for my $plan (@plans)
	{
		$self->_require_time_for($plan, $known, time - $began);
		return $plan if any { $self->_passes_trial($plan, $case->{long_runs}, @round) } 1 .. $plan->{tries};
	}

	my $has_time = time - $began < $REPEAT_SHARE * $self->{experiment}->time_for_case->{seconds};
	return $self->_choose_plan($case, @round) if @plans && $has_time && !$case->{repeated}++;

	$self->_make_round($last_resort, @round);
	return $last_resort;
}

# Make the runs of a round, and add them to their case.
sub _measure_round
{
	my ($self, @round) = @_;
	my ($turns, $clients) = ($self->{turns}, $round[0]{workers});

	# The screening of a search claims nothing, so its server just stays up, and is soon warm.
	if ($round[0]{screening})
	{
		my $slice = $turns->calibration($clients)->{slice};
		my $run = max $slice, $self->{experiment}->seconds_in($round[0]{duration});

		return $turns->make_round(
			{ warm_up => Spinstress::Comparison::Plan::quick_warm_up($slice), run => $run, slice => $slice }, @round);
	}

	my $case = $self->{cases}{$clients} //= { plan => {} };
	if ($case->{duration})
	{
		$turns->make_round($case->{plan}, @round);
	}
	else
	{
		my $plan = $case->{plan} = $self->_choose_plan($case, @round);

		$turns->{keeps_servers} ||= $plan->{prewarm} && !$plan->{restart};
		$case->{duration} =
		  $self->{experiment}->plan_case($plan->{run}, $self->{round_seconds} / @round - $plan->{run});
	}

	for my $turn (@round)
	{
		my $candidate = $turn->{candidate};

		$case->{tallies}{$candidate} = _tally_of($turn, $case->{tallies}{$candidate});
		$case->{work}{$candidate}{$_} += $turn->{$_} for grep { exists $turn->{$_} } qw(autovacuums checkpoints);
		for my $slice (@{ $turn->{slices} })
		{
			$case->{timelines}{$candidate}->add($slice);
			$turns->note_waits($turn, $slice);
		}
	}
	return;
}

# Return the result of a step.  The first of a round makes all of its runs.
sub measure
{
	my ($self, $step) = @_;

	if (!$step->{same_crew})
	{
		my @round = map { +{ %$step, %$_ } } $self->{experiment}->round;

		$self->{unmeasurable} = Spinstress::Comparison::Refusal::caught_in(sub { $self->_measure_round(@round) });
		$self->{turns}->stop_load;
		$self->{unsaved} = { map { ($_->{candidate} => $_) } @round };
	}

	my $turn = delete $self->{unsaved}{ $step->{candidate} };
	my $case = $step->{screening} ? {} : $self->{cases}{ $step->{workers} };
	my %given = %$step{qw(strategy workload workers)};

	# These warnings are saved with the runs, so that they apply wherever those are read.  The first also takes the
	# verdict from the earlier runs.
	return { %given, warnings => ["load not measurable: $self->{unmeasurable}"] } if $self->{unmeasurable};

	my $result = $self->{turns}->result_of($turn, _tally_of($turn));
	push @{ $result->{warnings} },
	  sprintf('throughput not level: the runs cover the first %s on new tables; longer ones would give another speedup',
		duration($case->{plan}{equal_age}))
	  if any { $_->{trend} } values %{ $case->{long_runs} // {} };
	return { %given, %$result, duration => $case->{duration} // $step->{duration} };
}

# Return the error that is to end the experiment, if the round that has just been saved has found the load not to be
# measurable.
sub refusal
{
	my ($self) = @_;

	return if !$self->{unmeasurable} || %{ $self->{unsaved} };
	return Spinstress::Comparison::Refusal::message($self->{unmeasurable}, $self->{turns}{timeout});
}

# Let the microbenchmark have the CPUs to itself.
sub rest
{
	my ($self) = @_;
	return $self->{turns}->rest;
}

sub stop_load
{
	my ($self) = @_;
	return $self->{turns}->stop_load;
}

# Remove the servers once all runs are made.  The figures on those stay.
sub discard_servers
{
	my ($self) = @_;
	return $self->{turns}->discard_servers;
}

# Return the plan of a number of clients.  It is empty if they have none.
sub plan_of
{
	my ($self, $clients) = @_;
	return ($self->{cases}{$clients} // {})->{plan} // {};
}

# List the numbers of clients that have been measured.
sub client_counts
{
	my ($self) = @_;
	my @counts = sort { $a <=> $b } grep { $self->{cases}{$_}{tallies} } keys %{ $self->{cases} };

	return @counts;
}

# Return the item of "passes" in results.json for one candidate with so many clients.
sub _figures_of
{
	my ($self, $clients, $candidate) = @_;
	my $case = $self->{cases}{$clients};
	my $plan = $case->{plan};
	my $tally = ($case->{tallies} // {})->{$candidate} // Spinstress::Pgbench::Tally->new;
	my %rounds = (
		warm_up_seconds => $plan->{warm_up},
		equal_age_seconds => $plan->{equal_age},
		restarted => $plan->{equal_age} || $plan->{restart} && !$self->{turns}{keeps_servers} || 0,
		prewarmed => $plan->{prewarm} || 0,
		slices_failed => $plan->{slices_failed} || 0,
		%{ ($case->{work} // {})->{$candidate} // {} });

	return {
		workers => $clients,
		candidate => $candidate,
		pinned => $self->{turns}->calibration($clients)->{pin} || 0,
		$tally->figures,
		$case->{timelines}{$candidate}->figures($plan->{equal_age}),
		%$plan ? (rounds => \%rounds) : ()
	};
}

# Return the items of "passes" in results.json.  The caller adds their batch.
sub transaction_figures
{
	my ($self) = @_;
	my @items;

	for my $clients (sort { $a <=> $b } keys %{ $self->{cases} })
	{
		my @candidates = sort { $a <=> $b } keys %{ $self->{cases}{$clients}{timelines} // {} };

		push @items, map { $self->_figures_of($clients, $_) } @candidates;
	}
	return @items;
}

1;
