package Spinstress::Experiment;

# Makes the runs of one or more plans, saves each, and reports on them.

use strict;
use warnings;

use List::Util qw(max uniq);

use Spinstress::Progress;
use Spinstress::Session qw(literal);

my %QUICK = (rounds => 15, duration => '20ms');

# About what it takes to launch a run and save it.
my $SECONDS_PER_LAUNCH = 0.01;

# The server is the one that plans and reports.
sub new
{
	my ($class, $server, $results, $options) = @_;
	return bless { server => $server, results => $results, options => $options, steps => [] }, $class;
}

# One worker, a worker on each CPU, and the first count past that.
sub _quick_counts
{
	my ($self) = @_;
	my $cpus = $self->{server}->fact('usable_cpus');
	my @counts = sort { $a <=> $b } map { $_->{workers} } $self->{server}->plan(rounds => 1);
	my @beyond = grep { $_ > $cpus } @counts;

	return [ uniq 1, max(grep { $_ <= $cpus } @counts), $beyond[0] // () ];
}

# The workloads asked for, or those of the standard suite.
sub workloads
{
	my ($self) = @_;
	return @{ $self->{options}{workload}
		  // [ split /\n/, $self->{server}->session->query('SELECT _spinstress_standard_workloads()') ] };
}

# Add a batch.  %argument goes to spinstress_plan(), over the user's options.
# $contestants gives, for a candidate's number, its server, and optionally its
# label and what measures it in place of the server.
sub add_batch
{
	my ($self, $contestants, %argument) = @_;
	my %option = ($self->{options}{quick} ? %QUICK : (), %{ $self->{options} });
	my $session = $self->{server}->session;

	$option{workers} //= $self->{counts} // ($option{quick} ? $self->_quick_counts : undef);
	my @steps = $self->{server}->plan(%option{qw(workers rounds duration seed)}, %argument);
	$self->{counts} //= [ sort { $a <=> $b } uniq map { $_->{workers} } @steps ];

	my ($batch) = $session->rows(
		sprintf 'SELECT gen_random_uuid() AS id, extract(epoch FROM %s::interval) AS seconds',
		literal($steps[0]{duration}));
	push @{ $self->{steps} },
	  map { +{ %$_, batch => $batch->{id}, seconds => $batch->{seconds}, %{ $contestants->($_->{candidate}) } } }
	  @steps;
	return;
}

sub _make_run
{
	my ($self, $step) = @_;
	my ($result, $histogram) = ($step->{meter} // $step->{server})->measure($step);
	my %trial = (
		%$step{qw(batch seed round candidate duration)},
		label => $step->{label} // $result->{strategy},
		machine => $step->{server}->fact('summary'),
		%$result);

	$self->{results}->save($self->{server}->session, \%trial, $histogram);
	return;
}

# Make every run, round by round across the batches, so that an early end
# leaves something of each.  Returns the steps not made, and why.
sub _make_runs
{
	my ($self) = @_;
	my @planned = @{ $self->{steps} };
	my @steps = @planned[ sort { $planned[$a]{round} <=> $planned[$b]{round} || $a <=> $b } 0 .. $#planned ];
	my $progress = Spinstress::Progress->new(map { $_->{seconds} + $SECONDS_PER_LAUNCH } @steps);
	my @sessions = map { $_->session } uniq map { $_->{server} } @steps;
	my $interrupted;

	local @SIG{qw(INT TERM HUP)} = (sub { $interrupted = 1; $_->interrupt for @sessions }) x 3;
	my $finished = eval {
		while (@steps && !$interrupted)
		{
			$self->_make_run($steps[0]);
			shift @steps;
			$progress->advance;
		}
		1;
	};
	my $error = $interrupted ? "interrupted\n" : $finished ? undef : $@;

	$progress->finish;
	return (\@steps, $error);
}

# Run, print the report and write the files.  $extra is as for write_reports().
# An error or an interrupt is passed on only once what was measured is safe.
sub carry_out
{
	my ($self, $about, $extra) = @_;
	my $results = $self->{results};
	my %about = (machine => $self->{server}->facts, %$about);
	my ($unmade, $error) = $self->_make_runs;
	my @runs = $results->runs;

	die $error unless @runs;
	$results->write_json(%about, settings => $self->_settings, complete => @$unmade ? \0 : \1);

	if ($error)
	{
		$self->{server}->disconnect;
		my $round = @$unmade ? $unmade->[0]{round} : 0;
		@runs = grep { $_->{round} < $round } @runs if $round > 1;
		printf {*STDERR} "Stopped early: reporting on %d of %d runs.\n", scalar @runs, scalar @{ $self->{steps} };
	}

	print $results->write_reports($self->{server}->session, \@runs, $extra);
	STDOUT->flush;
	print {*STDERR} "\nSaved in $results->{directory}: report.html, report.txt, results.csv, results.json\n";
	die $error if $error;
	return;
}

# What was planned, with every default filled in.
sub _settings
{
	my ($self) = @_;
	my @steps = @{ $self->{steps} };
	my %strategies = map { ($_->{candidate} => $_->{strategy}) } @steps;

	return {
		workers => $self->{counts},
		strategies => [ @strategies{ sort { $a <=> $b } keys %strategies } ],
		workloads => [ uniq map { $_->{workload} } grep { !$_->{meter} } @steps ],
		rounds => max(map { $_->{round} } @steps),
		duration => $steps[0]{duration},
		seed => $steps[0]{seed},
		$self->{options}{pgbench} ? (pgbench => { %{ $self->{options} }{qw(scale time)} }) : ()
	};
}

1;
