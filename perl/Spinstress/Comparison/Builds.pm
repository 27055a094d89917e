package Spinstress::Comparison::Builds;

# Several servers, each with its own pgbench, that take turns at the machine.

use strict;
use warnings;

use parent 'Spinstress::Comparison::Turns';

use List::Util qw(first);
use Time::HiRes qw(time);

use Spinstress::Lockstat::Profile;
use Spinstress::Pgbench::Load;
use Spinstress::Progress;
use Spinstress::Server;
use Spinstress::System qw(read_file);
use Spinstress::Trace::Analyze::Shares;
use Spinstress::Trace::Sample::Activity;

# While a load settles, we take this many samples of its wait events, beginning after this share of the slice.
my ($SAMPLES_PER_ROUND, $FIRST_SAMPLE) = (12, 0.4);

my $MOMENT = 0.1;

# Set up pgbench on each build, given the command's options, the experiment, and the throwaway servers.
sub new
{
	my ($class, $options, $experiment, @servers) = @_;

	Spinstress::Progress::show('Setting up pgbench');
	return $class->SUPER::new(
		$options, $experiment,
		loads => [ map { Spinstress::Pgbench::Load->new($options, $_, $servers[0]{cluster}{installation}) } @servers ],
		candidates => scalar @servers,
		duration => $options->{'pgbench-only'} && $options->{duration})->prepare($options->{workers});
}

sub batch
{
	my ($self) = @_;
	return ($self->SUPER::batch, of_builds => 1, strategies => [ ('pgbench') x $self->{candidates} ]);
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

# Restart the servers.  That happens before each round of every case, so the cases share one start of each server.
sub restart
{
	my ($self) = @_;

	Spinstress::Server::restart(map { $_->{server} } @{ $self->{loads} });
	$self->{warm} = 0;
	return;
}

sub begin_round
{
	my ($self) = @_;
	Spinstress::Pgbench::Load::warm_up(@{ $self->{loads} }) unless $self->{warm}++;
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

# Sample the wait events while the load settles.  Doing so in a run would slow the clients down.
sub settle
{
	my ($self, $load, $clients, $seconds, @options) = @_;
	my $events = $load->{wait_events}{$clients} //= Spinstress::Trace::Analyze::Shares->new;
	my $sql = Spinstress::Trace::Sample::Activity::sql(whom => $Spinstress::Trace::Sample::Activity::CLIENTS);
	my $take_samples = sub {
		my ($gate) = @_;
		my $end = time + $seconds;

		$gate->closes_within($FIRST_SAMPLE * $seconds);
		for (1 .. $SAMPLES_PER_ROUND)
		{
			last if $gate->closes_within(rand $seconds / $SAMPLES_PER_ROUND) || time > $end;
			$events->add(Spinstress::Trace::Sample::Activity::parse($load->{server}->session->query($sql)));
		}
	};

	return _slice_of($load, $seconds, @options, meanwhile => $take_samples);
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

# Call some code while only one build has its load, and return the code's value.  The code is given a function that
# runs the load for a moment, and has to call that whenever it would otherwise sleep.
sub while_running
{
	my ($self, $number, $clients, $code) = @_;
	my $load = $self->{loads}[ $number - 1 ];
	my $value = eval {
		$self->begin_round;
		$self->start_load($load, $clients);
		$code->(sub { $load->slice($MOMENT, timeout => $self->{timeout}) // die "a transaction took too long\n" });
	};
	my $error = $@;

	$self->stop_load;
	return $value // die $error;
}

# Take a build's lock profile, with the fewest clients that can share a lock.  This changes the server's code, so it
# has to come last.
sub lock_profile
{
	my ($self, $number, %how) = @_;
	my @counts = sort { $a <=> $b } grep { !$self->{plans}{$_}{unmeasurable} } keys %{ $self->{plans} };
	my $clients = (first { $_ > 1 } @counts) // $counts[0];

	return Spinstress::Lockstat::Profile::take(
		$self->{loads}[ $number - 1 ], %how,
		clients => $clients,
		plan => $self->{plans}{$clients},
		timeout => $self->{timeout});
}

1;
