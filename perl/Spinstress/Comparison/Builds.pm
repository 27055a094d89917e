package Spinstress::Comparison::Builds;

# Several servers, each with its own pgbench, that take turns at the machine.

use strict;
use warnings;

use parent 'Spinstress::Comparison::Turns';

use List::Util qw(first min);

use Spinstress::Comparison::Meter;
use Spinstress::Lockstat::Profile;
use Spinstress::Pgbench::Load;
use Spinstress::Progress;
use Spinstress::System qw(read_file);
use Spinstress::Trace::Analyze::Shares;
use Spinstress::Trace::Sample::Activity;

# While a server warms up, its wait events are sampled from this share of that time on.  We take about this many
# samples, but let at most this many seconds pass between two.
my ($FIRST_SAMPLE, $SAMPLES, $LONGEST_STEP) = (0.4, 12, 0.01);

my $MOMENT = 0.1;

# Set up pgbench on each build, given the command's options, the experiment, and the throwaway servers.  Returns
# the object, and the Spinstress::Comparison::Meter for its runs.
sub set_up
{
	my ($class, $options, $experiment, @servers) = @_;

	Spinstress::Progress::show('Setting up pgbench');
	my $self = $class->new(
		scalar $experiment->time_limit,
		loads => [ map { Spinstress::Pgbench::Load->new($options, $_, $servers[0]{cluster}{installation}) } @servers ],
		labels => $options->{labels},
		candidates => scalar @servers);

	# If the microbenchmark runs too, --duration applies only to that.
	my $duration = $options->{'pgbench-only'} && $options->{duration};
	return ($self, Spinstress::Comparison::Meter->new($experiment, $self, $options, $duration));
}

sub batch
{
	my ($self) = @_;
	return (of_builds => 1, strategies => [ ('pgbench') x $self->{candidates} ]);
}

sub calibration_turns
{
	my ($self) = @_;
	return map { +{ candidate => $_ } } 1 .. $self->{candidates};
}

sub load_of
{
	my ($self, $turn) = @_;
	return $self->{loads}[ $turn->{candidate} - 1 ];
}

sub name_of
{
	my ($self, $turn) = @_;
	return $self->{labels}[ $turn->{candidate} - 1 ];
}

sub isolate
{
	my ($self) = @_;
	$_->freeze for @{ $self->{loads} };
	return;
}

# Do nothing, since between two rounds the servers are idle anyway.
sub rest
{
	return;
}

# Count the context switches of the whole machine, since a backend's own are not available.
sub _context_switches
{
	return (read_file('/proc/stat') =~ /^ctxt (\d+)/m)[0] // 0;
}

sub _slice_of
{
	my ($load, @arguments) = @_;

	$load->thaw;
	my $before = _context_switches();
	my $slice = $load->slice(@arguments) // return;

	$slice->{used}{voluntary_switches} = _context_switches() - $before;
	$load->freeze;
	return $slice;
}

sub take_turn
{
	my ($self, $turn, @arguments) = @_;
	return _slice_of($self->load_of($turn), @arguments);
}

# Sample the wait events while the server warms up.  Doing so in a run would slow the clients down.
sub settle
{
	my ($self, $turn, $seconds, @options) = @_;
	my $load = $self->load_of($turn);
	my $events = $load->{wait_events}{ $turn->{workers} } //= Spinstress::Trace::Analyze::Shares->new;
	my $sql = Spinstress::Trace::Sample::Activity::sql(whom => $Spinstress::Trace::Sample::Activity::CLIENTS);
	my $take_sample = sub {
		my ($course) = @_;
		my $share_done = $course->seconds / $seconds;

		$events->add(Spinstress::Trace::Sample::Activity::parse($load->{server}->session->query($sql)))
		  if $share_done >= $FIRST_SAMPLE && $share_done < 1;
		return 0;
	};
	my $step = min((1 - $FIRST_SAMPLE) * $seconds / $SAMPLES, $LONGEST_STEP);

	return _slice_of($load, $seconds, @options, step => $step, watch => $take_sample);
}

# Return what the clients of a build have waited for, as results.json has it.
sub wait_events
{
	my ($self, $number) = @_;
	my $seen = $self->{loads}[ $number - 1 ]{wait_events} // {};
	my @counts;

	for my $clients (sort { $a <=> $b } keys %$seen)
	{
		my @events = map { +{ %$_{qw(type event share)} } } $seen->{$clients}->events;
		push @counts, { workers => $clients, samples => $seen->{$clients}->observations, events => \@events };
	}
	return \@counts;
}

# Call some code while only one build has its load, with the clients of a plan, and return the code's value.  The code
# is given a function that runs the load for a moment, and has to call that whenever it would otherwise sleep.
sub while_running
{
	my ($self, $number, $clients, $plan, $code) = @_;
	my $turn = { candidate => $number, workers => $clients };
	my $load = $self->load_of($turn);
	my $value = eval {
		$self->connect_clients($plan, $turn);
		$load->thaw;
		$code->(sub { $load->slice($MOMENT, timeout => $self->{timeout}) // die "a transaction took too long\n" });
	};
	my $error = $@;

	$self->stop_load;
	return $value // die ref $error ? "a transaction took too long\n" : $error;
}

# Take a build's lock profile, with the fewest of these numbers of clients that can share a lock.  This changes the
# server's code, so it has to come last.
sub lock_profile
{
	my ($self, $number, $counts, %how) = @_;
	my $clients = (first { $_ > 1 } @$counts) // $counts->[0];

	return Spinstress::Lockstat::Profile::take(
		$self->{loads}[ $number - 1 ], %how,
		clients => $clients,
		plan => $self->calibration($clients),
		timeout => $self->{timeout});
}

1;
