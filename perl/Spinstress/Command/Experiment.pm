package Spinstress::Command::Experiment;

# Makes the runs that a server's schedule asks for, and saves each at once.

use strict;
use warnings;

use List::Util qw(max uniq);

use Spinstress::Progress;
use Spinstress::Results::Document;
use Spinstress::Results::Scripts;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(on_interrupt);

my $FIXED_DURATION = '50ms';
my $QUICK_DURATION = '20ms';

# Begin an experiment, whose schedule the server keeps.  %design has the user's options, and may also have:
#
#   tune                 true if this is a search for the best strategy
#   usual_time           the time limit if the user gives none
#   share                the share of the time limit that this experiment may take
#   few_counts           true to use the worker counts of --quick
#   between_full_rounds  code to call after each round of every case, if another follows
sub new
{
	my ($class, $server, $results, %design) = @_;
	my $self = bless { server => $server, results => $results, design => \%design, batches => [], follow_ups => [] },
	  $class;

	$self->{scripts} = Spinstress::Results::Scripts->new(\%design);

	my $few_counts = $design{quick} || $design{tune} || $design{few_counts};
	my $limit = $design{share} ? $design{share} * $self->time_limit . ' s' : $self->_time_limit_text;
	my $may_overrun = !defined $design{'time-limit'} && (!$design{tune} || $design{pgbench});

	$self->{seed} = $server->value(
		'_spinstress_begin_design',
		boolean => $design{tune} ? 1 : 0,
		'int[]' => $design{workers},
		boolean => $few_counts ? 1 : 0,
		int => $design{rounds},
		interval => $limit,
		boolean => $may_overrun ? 1 : 0,
		int => $design{seed});
	return $self;
}

# Begin a further experiment, whose runs are saved and reported with those of this one.
sub follow_up
{
	my ($self, $server, %design) = @_;

	push @{ $self->{follow_ups} }, (ref $self)->new($server, $self->{results}, %design);
	return $self->{follow_ups}[-1];
}

sub seconds_in
{
	my ($self, $interval) = @_;
	return $self->{seconds_in}{$interval} //=
	  $self->{server}->session->query('SELECT extract(epoch FROM interval ' . literal($interval) . ')');
}

sub _time_limit_text
{
	my ($self) = @_;
	return $self->{design}{'time-limit'} // $self->{design}{usual_time};
}

# Return the time limit in seconds.  There is none with a fixed number of rounds.
sub time_limit
{
	my ($self) = @_;
	return defined $self->{design}{rounds} ? undef : $self->seconds_in($self->_time_limit_text);
}

# Return the workloads asked for, or those of the standard suite.
sub workloads
{
	my ($self) = @_;
	return @{ $self->{design}{workload} // $self->{server}->value('_spinstress_standard_workloads') };
}

# Add a batch: some strategies under a workload.  $candidate takes a
# candidate's number, and gives its server, and optionally its label.
sub add_batch
{
	my ($self, $candidate, %batch) = @_;
	my $design = $self->{design};
	my $duration = $design->{duration};

	# With a time limit instead of a number of rounds, the schedule chooses the duration.
	$duration //= $design->{quick} ? $QUICK_DURATION : $FIXED_DURATION if defined $design->{rounds};

	my $call = $self->{server}->call(
		'_spinstress_add_batch',
		'text[]' => $batch{strategies},
		text => $batch{workload},
		interval => $duration);
	my ($added) = $self->{server}->session->rows("SELECT *, gen_random_uuid() AS batch FROM $call");

	push @{ $self->{batches} }, { %$added, candidate => $candidate };
	return;
}

sub _interval
{
	my ($seconds) = @_;
	return sprintf '%.3f s', max($seconds, 0.001);
}

# Add a batch of runs under pgbench.  $meter is the Spinstress::Comparison::Meter that makes them.
sub add_sliced_batch
{
	my ($self, $candidate, $meter) = @_;
	my %batch = $meter->batch;
	my $call = $self->{server}->call(
		'_spinstress_add_sliced_batch',
		'text[]' => $batch{strategies},
		text => $batch{workload},
		map { (interval => $_ && _interval($_)) } @batch{qw(seconds preparation)});

	$batch{batch} = $self->{server}->session->query("SELECT gen_random_uuid() FROM $call");
	push @{ $self->{batches} }, { %batch, candidate => $candidate, meter => $meter };
	$self->{meter} = $meter;
	return;
}

# Return the candidate and the strategy of each run in the current round.
sub round
{
	my ($self) = @_;
	return $self->{server}->session->rows('SELECT * FROM ' . $self->{server}->call('_spinstress_round'));
}

# Return the "seconds" that the current case may still take, and whether that limit "is_firm".
sub time_for_case
{
	my ($self) = @_;
	return ($self->{server}->session->rows('SELECT * FROM ' . $self->{server}->call('_spinstress_time_for_case')))[0];
}

# Tell the schedule the seconds of the current case's runs, and the seconds that each takes beyond those.  Returns the
# former as the duration of a trial.
sub plan_case
{
	my ($self, @seconds) = @_;
	return $self->{server}->value(_spinstress_plan_case => map { (interval => _interval($_)) } @seconds);
}

sub _next_step
{
	my ($self, $outcome) = @_;
	my ($step) = $self->{server}->prepared_rows(
		'SELECT * FROM %s',
		'_spinstress_next_step',
		(map { (float8 => $_) } @$outcome{qw(ns_per_op acquisitions fairness wait_max_ns)}),
		boolean => $outcome->{lost_updates} ? 1 : 0);

	return $step;
}

sub _make_run
{
	my ($self, $step) = @_;
	my $batch = $self->{batches}[ $step->{batch} - 1 ];
	my $candidate = $batch->{candidate}->($step->{candidate});

	# The microbenchmark needs the CPUs to itself.
	$self->{meter}->rest if $self->{meter} && !$batch->{meter};
	$self->{current} = $step;
	my ($result, $modes) = do
	{
		local $self->{under_pgbench} = defined $batch->{meter};
		($batch->{meter} // $candidate->{server})->measure($step);
	};
	delete $self->{current};
	return $result if $step->{screening};
	$self->{design}{time} //= $self->seconds_in($result->{duration} // $step->{duration}) if $batch->{meter};

	$self->{results}->add(
		{
			%$step{qw(round candidate duration)},
			batch => $batch->{batch},
			seed => $self->{seed},
			label => $candidate->{label} // $result->{strategy},
			machine => $candidate->{server}->fact('summary'),
			%$result
		},
		$modes);
	return $result;
}

# Return the step whose run failed, if one did.
sub failed_step
{
	my ($self) = @_;
	return $self->{current};
}

# Make the runs.  Returns the error or interrupt that ended them early, if any.
sub carry_out
{
	my ($self) = @_;
	my ($full_round, $outcome, $interrupted) = (1, {});

	# Between two statements psql cannot be interrupted, so the flag is needed too.  A round under pgbench may take
	# minutes, and is not waited for.
	my $interrupt = sub {
		my $is_first = !$interrupted++;

		Spinstress::Server::Session::interrupt_all();
		die $Spinstress::System::INTERRUPTED if $is_first && $self->{under_pgbench};
	};
	local @SIG{qw(INT TERM HUP)} = on_interrupt($interrupt);
	my $finished = eval {
		$self->{server}->value('_spinstress_claim');
		while (!$interrupted)
		{
			my $step = $self->_next_step($outcome) or last;

			if ($step->{lap} > $full_round)
			{
				$self->{results}->end_full_round;
				$self->{design}{between_full_rounds}->() if $self->{design}{between_full_rounds};
			}
			$full_round = $step->{lap};
			Spinstress::Progress::show(@$step{qw(progress share)});
			$outcome = $self->_make_run($step);
			next unless $self->{meter} && $self->{meter}->refusal;
			$self->{results}->end_full_round;
			die $self->{meter}->refusal;
		}
		1;
	};
	my $error = $finished ? undef : $@;

	$error = $Spinstress::System::INTERRUPTED if $interrupted;
	Spinstress::Progress::finish();
	$self->{meter}->stop_load if $self->{meter};
	$self->{results}->end_full_round unless $error;
	$self->{server}->disconnect if $error;
	return $error;
}

# Return what was planned, with every default filled in.
sub _settings
{
	my ($self) = @_;
	my %is_ours = map { ($_->{batch} => 1) } @{ $self->{batches} };
	my @runs = grep { $is_ours{ $_->{batch} } } $self->{results}->runs;

	# A batch of builds under pgbench has no strategies, but a name in their place.
	my @own = grep { !$_->{of_builds} } @{ $self->{batches} };

	return {
		workers => [ sort { $a <=> $b } uniq map { $_->{workers} } @runs ],
		strategies => @own ? $own[0]{strategies} : [],
		workloads => [ uniq map { $_->{workload} } @own ],
		rounds => $self->{design}{rounds} // max(map { $_->{round} } @runs),
		duration => @runs ? $runs[0]{duration} : undef,
		time_limit => defined $self->{design}{rounds} ? undef : $self->_time_limit_text,
		seed => $self->{seed},
		$self->{design}{pgbench} ? (pgbench => { %{ $self->{design} }{qw(scale protocol time)} }) : (),
		batches => [ map { +{ %$_{qw(batch strategies workload)}, seed => $self->{seed} } } @{ $self->{batches} } ]
	};
}

# If pgbench ran, return the record's key "passes", which has the figures on its transactions.
sub _transactions
{
	my ($self) = @_;
	my @items;
	my @batches = map { @{ $_->{batches} } } $self, @{ $self->{follow_ups} };

	for my $batch (grep { $_->{meter} } @batches)
	{
		push @items, map { +{ %$_, batch => $batch->{batch} } } $batch->{meter}->transaction_figures;
	}
	return $self->{meter} ? (passes => \@items) : ();
}

# Return the record's key "environment", with those of the named variables that are set.  PG_CONFIG is left out
# if it has its default value, because "make demo" always sets it.
sub environment
{
	my (@names) = @_;
	my %set = map { ($_ => $ENV{$_}) } grep { $ENV{$_} && $ENV{$_} ne 'pg_config' } @names;

	return %set ? (environment => \%set) : ();
}

# Return the strategy that a search will recommend if it passes the checks.  %about has the further keys of the
# record.
sub finalist
{
	my ($self, %about) = @_;
	my $record = $self->{results}->record(%about, tuning => 1);
	my $runs = @{ $record->{runs} } or return;

	return Spinstress::Results::Document::make($self->{server}, $record, $runs, before_checks => 1)->{recommended};
}

# Report on the runs and save the files.  $error is the error that ended them, if any, and %about has the
# further keys of the record.
sub conclude
{
	my ($self, $error, %about) = @_;
	my ($results, $design) = @$self{qw(results design)};
	my $record = $results->record(
		%about, $design->{tune} ? (tuning => 1) : (),
		$self->_transactions,
		spinstress_version => $design->{version},
		command => $design->{command},
		settings => $self->_settings,
		complete => !$error);

	$results->conclude(
		$record,
		server => $self->{server},
		brief => $design->{brief},
		error => $error,
		scripts => { $self->{scripts}->files($record) });
	return 0;
}

1;
