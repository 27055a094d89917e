package Spinstress::Comparison::Turns;

# Candidates that take turns under pgbench: the base class of Spinstress::Comparison::Strategies and ::Builds.
# It makes the slices and the rounds of a plan.  Spinstress::Comparison::Meter decides which.
#
# Short slices cancel the machine's drift.  They do not cancel the chance differences between
# two starts of a server, so all of a candidate's slices in a round make just one run.
#
# A "turn" is a hash with a candidate's number, its strategy, and its clients as "workers".  A subclass has "loads",
# and these methods:
#
#   batch                  the keys that describe its batch, such as "strategies"
#   rest                   makes way for the microbenchmark
#   calibration_turns      lists the turns that need a calibration run
#   load_of(turn)          its Spinstress::Pgbench::Load
#   name_of(turn)          its candidate's name
#   take_turn(turn, ...)   makes its slice; the further arguments are those of a load's slice()
#   settle(turn, ...)      the same for the slice in which its server warms up

use strict;
use warnings;

use List::Util qw(all max);
use POSIX qw(sysconf _SC_CLK_TCK);
use Time::HiRes qw(time);

use Spinstress::Comparison::Refusal;
use Spinstress::Pgbench::BackgroundWork;
use Spinstress::Pgbench::Calibration;
use Spinstress::Pgbench::LongRun;
use Spinstress::Server;
use Spinstress::System qw(read_file);
use Spinstress::Words qw(seconds);

# All times are in seconds.  The shorter the slices, the more of the machine's noise they cancel.  But a slice has to
# hold several of the load's slow transactions, and unless the clients are pinned, the scheduler needs time to place
# them.  A server that follows another has to refill the CPUs' caches, and a strategy that sleeps needs many sleeps.
my ($SLOW_TRANSACTIONS_PER_SLICE, $PINNED_SLICE, $UNPINNED_SLICE) = (5, 0.015, 0.025);

# With more clients than CPUs, a slice must be this long to show how the scheduler treats them.
my $CROWDED_SLICE = 1;

# A slice is made once more if a hypervisor has taken the CPUs away for over this share of it.
my $STOLEN_SHARE = 0.25;

# Takes the experiment's time limit, which is also the timeout for a transaction, and the subclass's fields.
#
# "servers_are" is "new" until they have run the load since their start, and then "used", or "down".
sub new
{
	my ($class, $timeout, %self) = @_;
	my $cpus = $self{loads}[0]{server}->fact('usable_cpus');

	return bless { %self, timeout => $timeout, cpus => $cpus, servers_are => 'used' }, $class;
}

sub _refuse_slow_transaction
{
	my ($self) = @_;
	return Spinstress::Comparison::Refusal::raise_for_runs(
		'a transaction took over ' . seconds($self->{timeout}),
		'at least', $SLOW_TRANSACTIONS_PER_SLICE * $self->{timeout},
		$self->{candidates});
}

# Return the least length of a slice, given the calibration and the length of a slow transaction.
sub slice_for
{
	my ($self, $calibration, $slow) = @_;
	return max($calibration->{pin} ? $PINNED_SLICE : $UNPINNED_SLICE, $SLOW_TRANSACTIONS_PER_SLICE * $slow);
}

sub _calibrate
{
	my ($self, $clients) = @_;
	my @found;

	$self->start_servers(restart => 0);
	for my $turn (map { +{ %$_, workers => $clients } } $self->calibration_turns)
	{
		my $slice = sub {
			my $made = $self->slice_of($turn, @_);

			$self->note_waits($turn, $made);
			return $made;
		};

		push @found,
		  Spinstress::Pgbench::Calibration::at($self->load_of($turn), $clients, $self->{timeout}, $slice)
		  // $self->_refuse_slow_transaction;
	}

	my $slow = max map { $_->{slow_transaction} } @found;
	my %calibration = (
		slow_transaction => $slow,
		pin => scalar(all { $_->{pin} } @found),
		idle_threshold => max(map { $_->{idle_threshold} // 0 } @found));
	my $slice = $self->slice_for(\%calibration, $slow);
	my $cause = sprintf 'with --workers %d, its slow transactions take %s', $clients, seconds($slow);

	Spinstress::Comparison::Refusal::raise_for_runs($cause, 'about', $slice, $self->{candidates})
	  if Spinstress::Comparison::Refusal::is_too_long($slice, $self->{timeout});
	return { %calibration, slice => $slice };
}

# Return what the calibration runs show of this many clients, and the least length of their "slice".
sub calibration
{
	my ($self, $clients) = @_;
	return $self->{calibrations}{$clients} //= $self->_calibrate($clients);
}

# Do not pin this many clients from now on.  Returns whether they were pinned.
sub unpin
{
	my ($self, $clients) = @_;
	return delete $self->calibration($clients)->{pin};
}

# Make sure that the servers are up.  With "restart", none of them has run the load since its start.
sub start_servers
{
	my ($self, %how) = @_;

	return if $self->{servers_are} eq 'new' || $self->{servers_are} eq 'used' && !$how{restart};
	return $self->restart;
}

sub restart
{
	my ($self) = @_;

	$self->stop_load;
	Spinstress::Server::restart(map { $_->{server} } @{ $self->{loads} });
	$self->{servers_are} = 'new';
	return;
}

# Give a turn's server new tables, and a new start.
sub renew
{
	my ($self, $turn) = @_;
	my $load = $self->load_of($turn);

	$load->renew;
	$self->{ages}{ $turn->{workers} }{$load} = 0;
	return;
}

sub stop_load
{
	my ($self) = @_;
	$_->stop for @{ $self->{loads} };
	return;
}

sub discard_servers
{
	my ($self) = @_;

	$self->stop_load;
	$_->{server}->discard for @{ $self->{loads} };
	return;
}

# Return the seconds for which a turn's server has run the load with its number of clients.
sub age_of
{
	my ($self, $turn) = @_;
	return $self->{ages}{ $turn->{workers} }{ $self->load_of($turn) } // 0;
}

sub reset_ages
{
	my ($self, $clients) = @_;
	delete $self->{ages}{$clients};
	return;
}

# Finish a slice that a subclass has made, or has given up on.
sub _finish_slice
{
	my ($self, $turn, $slice) = @_;

	$self->{servers_are} = 'used';
	$self->_refuse_slow_transaction unless $slice;
	$slice->{age} = $self->age_of($turn);
	$self->{ages}{ $turn->{workers} }{ $self->load_of($turn) } +=
	  max map { $_->{all_time} / 1e9 } @{ $slice->{clients} };
	return $slice;
}

# Make a turn's slice.  The further arguments are those of a load's slice().
sub slice_of
{
	my ($self, $turn, @arguments) = @_;
	return $self->_finish_slice($turn, scalar $self->take_turn($turn, @arguments, timeout => $self->{timeout}));
}

# Run the load on a turn's server for this many seconds, without measuring it.
sub warm_up
{
	my ($self, $turn, $seconds) = @_;
	return $self->_finish_slice($turn,
		scalar $self->settle($turn, $seconds, lead_in => 0, timeout => $self->{timeout}));
}

# Start pgbench on the servers of some turns.  With "prewarm" in the plan, each backend reads the tables.
sub connect_clients
{
	my ($self, $plan, @turns) = @_;
	my $clients = $turns[0]{workers};
	my $calibration = $self->calibration($clients);

	$self->load_of($_)->start(clients => $clients, %$calibration{qw(idle_threshold pin)}, %$plan{prewarm}) for @turns;

	# Only the clients that finish a transaction in this first slice take part in the next.
	$self->warm_up($_, $calibration->{slice}) for $calibration->{idle_threshold} ? @turns : ();
	return;
}

# Return a reading of Spinstress::Pgbench::BackgroundWork from a turn's server.
sub background_work
{
	my ($self, $turn) = @_;
	my $load = $self->load_of($turn);

	return $load->while_thawed(sub { Spinstress::Pgbench::BackgroundWork::reading($load->{server}) });
}

# Keep the other servers' background work out of the slices that follow.  With one server, there is nothing to do.
sub isolate
{
	return;
}

# Take note of a slice that counts for a turn's run.
sub note_waits
{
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
sub _undisturbed_slice
{
	my ($self, $turn, $seconds) = @_;
	my ($began, $before) = (time, _stolen());
	my $slice = $self->slice_of($turn, $seconds);
	my ($after, $step) = _stolen();

	return $after - $before - $step > $STOLEN_SHARE * (time - $began) ? $self->slice_of($turn, $seconds) : $slice;
}

# List one of these turns for each of their servers.
sub one_for_each_server
{
	my ($self, @turns) = @_;
	my %seen;

	return grep { !$seen{ $self->load_of($_) }++ } @turns;
}

# Connect the clients of these turns, warm their servers up, and let them take turns.
sub _alternate
{
	my ($self, $plan, @turns) = @_;
	my @servers = $self->one_for_each_server(@turns);
	my $run = $plan->{run};

	$self->connect_clients($plan, @servers);
	$self->warm_up($_, $plan->{warm_up}) for $plan->{warm_up} ? @servers : ();
	if ($plan->{equal_age} && @turns == 1)
	{
		$turns[0]{slices} =
		  [ $self->slice_of($turns[0], $run, lead_in => 0, step => $Spinstress::Pgbench::LongRun::STEP) ];
		return;
	}

	my $shortest = max($plan->{slice}, $turns[0]{workers} > $self->{cpus} ? $CROWDED_SLICE : 0);
	my $slices = max(int($run / $shortest), 1);

	# Going back and forth cancels a steady drift.
	for my $turn (map { $_ % 2 ? @turns : reverse @turns } 1 .. $slices)
	{
		push @{ $turn->{slices} }, $self->_undisturbed_slice($turn, $run / $slices);
	}
	return;
}

# Make a round by a plan of Spinstress::Comparison::Plan.  Each turn gets its "slices".  In a plan for equal age, it
# also gets the "autovacuums" and the "checkpoints" that its server has had in that time.
sub make_round
{
	my ($self, $plan, @turns) = @_;

	$_->{slices} = [] for @turns;
	$self->start_servers(restart => $plan->{restart} && !$self->{keeps_servers});
	$self->isolate;
	$self->_alternate($plan, @turns) unless $plan->{equal_age};

	for my $first ($plan->{equal_age} ? $self->one_for_each_server(@turns) : ())
	{
		my @sharing = grep { $self->load_of($_) == $self->load_of($first) } @turns;

		$self->renew($first);
		my $before = $self->background_work($first);
		$self->_alternate($plan, @sharing);
		my $after = $self->background_work($first);

		for my $count (qw(autovacuums checkpoints))
		{
			$_->{$count} = max($after->{$count} - $before->{$count}, 0) for @sharing;
		}
	}
	return $self->stop_load;
}

# Return the columns of a turn's run, given the Spinstress::Pgbench::Tally of its slices.
sub result_of
{
	my ($self, $turn, $tally) = @_;
	return $tally->result;
}

1;
