package Spinstress::Lockstat::Profile;

# Takes a lock profile: runs a load on its throwaway server, first unchanged to measure its speed, and then with every
# lock counted.

use strict;
use warnings;

use List::Util qw(max min sum0);
use Time::HiRes qw(time);

use Spinstress::Lockstat::Ceilings;
use Spinstress::Lockstat::Counters;
use Spinstress::Pgbench::LongRun;
use Spinstress::Pgbench::Tally;
use Spinstress::Progress;

# All times are in seconds.  A run has at least this many slices, since the differences between them show how exact
# its counts are.
my ($LONGEST_SLICE, $FEWEST_SLICES) = (0.5, 8);

# New backends get time to fill their caches and choose their plans.  That is this share of the time for which they
# are measured, or about ten transactions if those take longer, up to this limit.
my ($SETTLING_SHARE, $LONG_SETTLING) = (0.1, 1);

# Measuring the speed of all clients takes the first share of the time, and so does measuring that of one.  Counting
# gets at least the second share.
my ($SPEED_SHARE, $LEAST_COUNTING_SHARE) = (0.1, 0.25);

# Warming the server up after its restart takes about this share of the time.
my $WARM_UP_SHARE = 0.2;

# What a contended atomic operation commonly takes on one chip, and across sockets, in nanoseconds.
my ($USUAL_MOVE, $SOCKET_MOVE) = (20, 150);

# Return what a move of a cache line costs: the time of an atomic addition that two workers contend for.
# A run with a warning may not have had two CPUs, and then the line has not moved.
sub moves
{
	my ($server) = @_;
	my $run = $server->call(
		spinstress_run => int => 2,
		bigint => undef,
		text => 'atomic',
		text => 'cpus=cores',
		interval => '15ms');
	my $answer = $server->session->submit(<<"END")->answer;
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY (r).ns_per_op)
FROM (SELECT $run AS r FROM generate_series(1, 7) OFFSET 0) runs
WHERE array_to_string((r).warnings, ' ') !~ 'busy machine|low overlap|more workers|throttled'
END
	my $measured = $answer->{sqlstate} eq '00000' && $answer->{output};

	return (
		move_ns => $measured || $USUAL_MOVE,
		move_measured => !!$measured,
		socket_move_ns => max($SOCKET_MOVE, $measured || 0));
}

# Start this many clients, and let them settle.  Returns false if a transaction outlasts the timeout.
sub _start
{
	my ($self, $clients, $seconds) = @_;
	my ($load, $plan) = @$self{qw(load plan)};

	$load->start(clients => $clients, prewarm => 1, $clients == $self->{clients} ? %$plan{qw(idle_threshold pin)} : ());

	# Only the clients that finish a transaction in this first slice take part in the next.
	$load->slice($plan->{slice}) if $plan->{idle_threshold};
	return $load->slice(max($SETTLING_SHARE * $seconds, min(2 * $plan->{slice}, $LONG_SETTLING)),
		timeout => $self->{timeout});
}

# After a restart, run the load until its throughput is level, or the time for that is up.  A load whose transactions
# are too slow to judge that in such a time only settles.
sub _warm_up
{
	my ($self) = @_;
	my $most = $WARM_UP_SHARE * $self->{seconds};

	$self->_start($self->{clients}, 0) or die "a transaction took too long\n";
	return if Spinstress::Pgbench::LongRun::least_seconds($self->{plan}{slow_transaction}) > 2 * $most;
	return Spinstress::Pgbench::LongRun::until_level(
		clients => $self->{clients},
		slow_transaction => $self->{plan}{slow_transaction},
		least => $most / 3,
		most => $most,
		for_precision => 0,
		slice => sub { $self->{load}->slice(@_, timeout => $self->{timeout}) });
}

# Run the clients for this many seconds, and return their tally.  The optional code is called with the tally after
# each slice.  Returns nothing if a transaction outlasts the timeout.
sub _run
{
	my ($self, $seconds, $after_slice) = @_;
	my $tally = Spinstress::Pgbench::Tally->new;
	my $end = time + $seconds;
	my $window = min($seconds / $FEWEST_SLICES, $LONGEST_SLICE);

	do
	{
		my $share_done = 1 - ($self->{end} - time) / $self->{seconds};

		Spinstress::Progress::show('counting locks', min(max($share_done, 0), 1));

		my $slice = $self->{load}->slice($window, timeout => $self->{timeout}) // return;

		$tally->add($slice);
		$after_slice->($tally) if $after_slice;
	} while (time < $end);
	return $tally;
}

# Return the tps of this many clients, and how many of them are not idle.  All transactions count, and not just the
# measured ones, since one that is longer than a window may never begin within one.
sub _speed
{
	my ($self, $clients) = @_;
	my $seconds = $SPEED_SHARE * $self->{seconds};

	$self->_start($clients, $seconds) or return;

	my $tally = $self->_run($seconds) // return;
	my @rates = map { 1e9 * $_->{all_transactions} / $_->{all_time} } grep { $_->{all_time} } @{ $tally->{clients} };

	return @rates ? (sum0(@rates), scalar @rates) : ();
}

# Measure the speed of all clients together, and of one alone.  If some clients are idle, the latter is derived from
# the former, since the one that ran alone might be an idle one.
sub _speeds
{
	my ($self) = @_;
	my ($together, $working) = $self->_speed($self->{clients}) or die "a transaction took too long\n";
	my ($alone) = $self->{clients} > 1 && !$self->{plan}{idle_threshold} ? $self->_speed(1) : ();

	return (passes_per_second => $together, alone_per_second => $alone // $together / $working);
}

# Takes the numbers of transactions and of calls so far, as read at the end of each slice.  Returns for each lock the
# standard error of its calls per transaction, by the method of batch means.
sub _standard_errors
{
	my (@readings) = @_;
	my $slices = @readings;
	my ($transactions, $calls) = @{ $readings[-1] }{qw(transactions calls)};
	my %errors;

	return {} if $slices < 2;
	for my $name (keys %$calls)
	{
		my ($squares, $excess_before) = (0, 0);

		# Each slice deviates by the calls that it has beyond those that the overall mean predicts for its transactions.
		for my $reading (@readings)
		{
			my $predicted = $reading->{transactions} * $calls->{$name} / $transactions;
			my $excess = ($reading->{calls}{$name} // 0) - $predicted;

			$squares += ($excess - $excess_before)**2;
			$excess_before = $excess;
		}
		$errors{$name} = sqrt($squares * $slices / ($slices - 1)) / $transactions;
	}
	return \%errors;
}

# Count the locks of this many clients.  The seconds include the time that they take to settle.
sub _count
{
	my ($self, $counters, $clients, $seconds, $move) = @_;
	my $end = time + $seconds;

	$self->_start($clients, $seconds) or die "a transaction took too long\n";
	$counters->reset_counters;

	my @readings;
	my $read =
	  sub { push @readings, { transactions => $_[0]->total('all_transactions'), calls => $counters->calls_by_name } };
	my $tally = $self->_run(max($end - time, $seconds / 2), $read) // die "a transaction took too long\n";
	my @transactions = map { $_->{all_transactions} } @{ $tally->{clients} };

	return {
		passes => sum0(@transactions),
		failed => $tally->total('failed'),
		errors => _standard_errors(@readings),
		sites => [ $counters->sites(sum0 @transactions) ],
		busiest => [ $counters->busiest($move, @transactions) ]
	};
}

# Return the share of the counting for which one client runs alone.
sub _lone_share
{
	my ($self) = @_;

	return 0.5 if $self->{clients} == 1;

	# The lone client might be one of those that only idle.
	return 0 if $self->{plan}{idle_threshold};
	return $SPEED_SHARE;
}

# Take the lock profile of a Spinstress::Pgbench::Load. %how has the number of clients, their plan, which is a
# calibration with the length of a "slice", the timeout for one transaction, the seconds for the whole profile, and the
# result of moves().  Returns "locks", "uncounted" and "counting", as the JSON has them.  The server's code stays
# changed afterwards.
sub take
{
	my ($load, %how) = @_;
	my $self = bless { %how, load => $load, end => time + $how{seconds} }, __PACKAGE__;
	my %counting = (%{ $how{moves} }, workers => $how{clients}, $self->_speeds);

	$load->stop;
	my $counters = Spinstress::Lockstat::Counters->new($load->{server});
	$self->_warm_up;

	# It takes several clients to show which locks are shared, and a lone one to show holds that no other disturbs.
	my $seconds = max($self->{end} - time, $LEAST_COUNTING_SHARE * $how{seconds});
	my $lone_share = $self->_lone_share;
	my $lone = $lone_share && $self->_count($counters, 1, $lone_share * $seconds, $counting{move_ns});
	my $disturbed = $self->_count($counters, max($how{clients}, 2), (1 - $lone_share) * $seconds, $counting{move_ns});
	my $several = Spinstress::Lockstat::Ceilings::undisturbed($disturbed, $lone ? $lone->{sites} : []);
	my $count = $how{clients} == 1 ? $lone : $several;
	my $coverage = $counters->coverage;

	$load->stop;
	Spinstress::Progress::finish();
	%counting = (%counting, %$count{qw(passes failed)});

	my $locks = Spinstress::Lockstat::Ceilings::locks($count->{sites}, $several->{busiest}, $coverage, \%counting);
	return (
		counting => \%counting,
		locks => [ map { +{ %$_, standard_error => $count->{errors}{"$_->{type} $_->{name}"} } } @$locks ],
		uncounted => Spinstress::Lockstat::Ceilings::uncounted($count->{sites}, $coverage, $counting{passes}));
}

1;
