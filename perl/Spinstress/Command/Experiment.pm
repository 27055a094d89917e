package Spinstress::Command::Experiment;

# Makes the runs that a server's schedule asks for, and saves each at once.

use strict;
use warnings;

use List::Util qw(max uniq);

use Spinstress::Command::Progress;
use Spinstress::Json qw(from_json);
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(on_interrupt);

my $FIXED_DURATION = '50ms';
my $QUICK_DURATION = '20ms';

# The server keeps the schedule.  Beside the user's options, %design may have
# tune, usual_time (the time limit if the user gives none), few_counts (those of
# --quick), and between_passes (code to call before each pass but the first).
sub new
{
	my ($class, $server, $results, %design) = @_;
	my $self = bless { server => $server, results => $results, design => \%design, series => [] }, $class;

	$self->{seed} = $server->session->query(
		'SELECT '
		  . $server->call(
			'_spinstress_begin_design',
			boolean => $design{tune} ? 1 : 0,
			'int[]' => $design{workers},
			boolean => $design{quick} || $design{tune} || $design{few_counts} ? 1 : 0,
			int => $design{rounds},
			interval => $design{'time-limit'} // $design{usual_time},
			boolean => defined $design{'time-limit'} || $design{tune} && !$design{pgbench} ? 0 : 1,
			int => $design{seed}));
	return $self;
}

sub seconds_in
{
	my ($self, $interval) = @_;
	return $self->{seconds_in}{$interval} //=
	  $self->{server}->session->query('SELECT extract(epoch FROM interval ' . literal($interval) . ')');
}

# In seconds.  There is none with a fixed number of rounds.
sub time_limit
{
	my ($self) = @_;
	my $design = $self->{design};

	return defined $design->{rounds} ? undef : $self->seconds_in($design->{'time-limit'} // $design->{usual_time});
}

# The workloads asked for, or those of the standard suite.
sub workloads
{
	my ($self) = @_;
	my $standard = $self->{server}->call('_spinstress_standard_workloads');

	return @{ $self->{design}{workload} // from_json($self->{server}->session->query("SELECT to_json($standard)")) };
}

# Add strategies under a workload; their runs make a batch.  $candidate takes a
# candidate's number, and gives its server, and optionally its label.
sub add_series
{
	my ($self, $candidate, %series) = @_;
	my $design = $self->{design};
	my $duration = $design->{duration}
	  // (!defined $design->{rounds} ? undef : $design->{quick} ? $QUICK_DURATION : $FIXED_DURATION);
	my $call = $self->{server}->call(
		'_spinstress_add_series',
		'text[]' => $series{strategies},
		text => $series{workload},
		interval => $duration,
		boolean => 0);
	my ($added) = $self->{server}->session->rows("SELECT *, gen_random_uuid() AS batch FROM $call");

	push @{ $self->{series} }, { %$added, candidate => $candidate };
	return;
}

# The same for runs under pgbench, which a meter makes: a Spinstress::Server::Turns.  It gives the
# strategies, the workload, and three times in seconds: that of a run unless the schedule is to choose,
# that of its preparation, and how much longer that takes with more clients than CPUs.
sub add_slices
{
	my ($self, $candidate, $meter) = @_;
	my %series = $meter->series;
	my $call = $self->{server}->call(
		'_spinstress_add_slices',
		'text[]' => $series{strategies},
		text => $series{workload},
		map { (interval => $_ && sprintf '%.3f s', max($_, 0.001)) } @series{qw(seconds preparation crowding)});

	$series{batch} = $self->{server}->session->query("SELECT gen_random_uuid() FROM $call");
	push @{ $self->{series} }, { %series, candidate => $candidate, meter => $meter };
	$self->{meter} = $meter;
	return;
}

# The candidate and the strategy of each run in the current round.
sub round
{
	my ($self) = @_;
	return $self->{server}->session->rows('SELECT * FROM ' . $self->{server}->call('_spinstress_round'));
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
	my $series = $self->{series}[ $step->{series} - 1 ];
	my $candidate = $series->{candidate}->($step->{candidate});

	# The hammer needs the CPUs to itself.
	$self->{meter}->rest if $self->{meter} && !$series->{meter};
	$self->{current} = $step;
	my ($result, $modes) = ($series->{meter} // $candidate->{server})->measure($step);
	delete $self->{current};
	return $result if $step->{screening};
	$self->{design}{time} //= $self->seconds_in($step->{duration}) if $series->{meter};

	$self->{results}->add(
		{
			%$step{qw(round candidate duration)},
			batch => $series->{batch},
			seed => $self->{seed},
			label => $candidate->{label} // $result->{strategy},
			machine => $candidate->{server}->fact('summary'),
			%$result
		},
		$modes);
	return $result;
}

# The step whose run failed, if one did.
sub failed_step
{
	my ($self) = @_;
	return $self->{current};
}

# Make the runs.  Returns the error or interrupt that ended them early, if any.
sub carry_out
{
	my ($self) = @_;
	my $progress = Spinstress::Command::Progress->new;
	my ($pass, $outcome, $interrupted) = (1, {});

	# Between two statements psql cannot be interrupted, so the flag is needed too.
	local @SIG{qw(INT TERM HUP)} = on_interrupt(sub { $interrupted = 1; Spinstress::Server::Session::interrupt_all() });
	my $finished = eval {
		$self->{server}->claim;
		while (!$interrupted && (my $step = $self->_next_step($outcome)))
		{
			if ($step->{pass} > $pass)
			{
				$self->{results}->end_pass;
				$self->{design}{between_passes}->() if $self->{design}{between_passes};
			}
			$pass = $step->{pass};
			$progress->show(@$step{qw(share progress)});
			$outcome = $self->_make_run($step);
			next unless $self->{meter} && $self->{meter}->refusal;
			$self->{results}->end_pass;
			die $self->{meter}->refusal;
		}
		1;
	};
	my $error = $interrupted ? $Spinstress::System::INTERRUPTED : $finished ? undef : $@;

	$progress->finish;
	$self->{meter}->stop_load if $self->{meter};
	$self->{results}->end_pass unless $error;
	$self->{server}->disconnect if $error;
	return $error;
}

# What was planned, with every default filled in.
sub _settings
{
	my ($self) = @_;
	my @runs = $self->{results}->runs;

	# The runs of builds under pgbench have no strategy, and only its name in place of one.
	my @own = grep { $_->{strategies}[0] ne 'pgbench' } @{ $self->{series} };

	return {
		workers => [ sort { $a <=> $b } uniq map { $_->{workers} } @runs ],
		strategies => @own ? $own[0]{strategies} : [],
		workloads => [ uniq map { $_->{workload} } @own ],
		rounds => $self->{design}{rounds} // max(map { $_->{round} } @runs),
		duration => @runs ? $runs[0]{duration} : undef,
		time_limit => defined $self->{design}{rounds} ? undef : $self->{design}{'time-limit'}
		  // $self->{design}{usual_time},
		seed => $self->{seed},
		$self->{design}{pgbench} ? (pgbench => { %{ $self->{design} }{qw(scale protocol time)} }) : (),
		batches => [ map { +{ %$_{qw(batch strategies workload)}, seed => $self->{seed} } } @{ $self->{series} } ]
	};
}

# The key of a record that has the passes under pgbench, if there were any.
sub _passes
{
	my ($self) = @_;
	my ($series) = grep { $_->{meter} } @{ $self->{series} } or return;

	return (passes => [ map { +{ %$_, batch => $series->{batch} } } $series->{meter}->passes ]);
}

# Those of some variables that are set, and so are needed to repeat the runs, as a record has them.
# "make demo" always sets PG_CONFIG, if only to its default.
sub environment
{
	my (@names) = @_;
	my %set = map { ($_ => $ENV{$_}) } grep { $ENV{$_} && $ENV{$_} ne 'pg_config' } @names;

	return %set ? (environment => \%set) : ();
}

# Report on the runs, given the error that ended them, if any, and what else the record is to say.
sub conclude
{
	my ($self, $error, %about) = @_;
	my ($results, $design) = @$self{qw(results design)};
	my $record = $results->record(
		%about, $design->{tune} ? (tuning => 1) : (),
		$self->_passes,
		spinstress_version => $design->{version},
		command => $design->{command},
		settings => $self->_settings,
		complete => !$error);

	$results->conclude($record, server => sub { $self->{server} }, brief => $design->{brief}, error => $error);
	return 0;
}

1;
