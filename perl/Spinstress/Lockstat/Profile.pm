package Spinstress::Lockstat::Profile;

# Runs a load on its throwaway server, first as that is, and then with every lock counted.

use strict;
use warnings;

use List::Util qw(max min sum0);
use Time::HiRes qw(time);

use Spinstress::Lockstat::Ceilings;
use Spinstress::Lockstat::Counters;
use Spinstress::Pgbench::Tally;
use Spinstress::Progress;

# All times are in seconds.  A run has at least so many slices, whose differences show how exact its counts are.
my ($LONGEST_SLICE, $FEWEST_SLICES) = (0.5, 8);

# New backends fill their caches and choose their plans for this share of the
# time that they are measured, or for about ten passes if that takes up to this long.
my ($SETTLING_SHARE, $LONG_SETTLING) = (0.1, 1);

# Each of the two speeds takes this share of the time, and counting takes at least that one.
my ($SPEED_SHARE, $LEAST_COUNTING_SHARE) = (0.1, 0.25);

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

# Start so many clients, and let them settle.  Returns false if a pass outlasts our patience.
sub _start
{
	my ($self, $clients, $seconds) = @_;
	my ($load, $plan) = @$self{qw(load plan)};

	$load->start(clients => $clients, $clients == $self->{clients} ? %$plan{qw(idle_pass pin)} : ());

	# Only those that end a pass in this first slice have a part in the next.
	$load->slice($plan->{slice}) if $plan->{idle_pass};
	return $load->slice(max($SETTLING_SHARE * $seconds, min(2 * $plan->{slice}, $LONG_SETTLING)),
		patience => $self->{patience});
}

# Run the clients for so many seconds, and return their tally.  Any code is given the
# tally after each slice.  Returns nothing if a pass outlasts our patience.
sub _run
{
	my ($self, $seconds, $after_slice) = @_;
	my ($tally, $end) = (Spinstress::Pgbench::Tally->new, time + $seconds);

	do
	{
		my $window = min($seconds / $FEWEST_SLICES, $LONGEST_SLICE);

		Spinstress::Progress::show('counting locks', min(max(1 - ($self->{end} - time) / $self->{seconds}, 0), 1));
		$tally->add($self->{load}->slice($window, patience => $self->{patience}) // return);
		$after_slice->($tally) if $after_slice;
	} while (time < $end);
	return $tally;
}

# Return the passes a second of so many clients, and how many of them work.  All
# passes count, since one that is longer than a window never begins within it.
sub _speed
{
	my ($self, $clients) = @_;
	my $seconds = $SPEED_SHARE * $self->{seconds};
	my $tally = $self->_start($clients, $seconds) && $self->_run($seconds) or return;
	my @rates = map { 1e9 * $_->{all_passes} / $_->{all_time} } grep { $_->{all_time} } @{ $tally->{clients} };

	return @rates ? (sum0(@rates), scalar @rates) : ();
}

# Where some clients only idle, the one that would run alone might be one of them.
sub _speeds
{
	my ($self) = @_;
	my ($together, $working) = $self->_speed($self->{clients}) or die "a pass took too long\n";
	my ($alone) = $self->{clients} > 1 && !$self->{plan}{idle_pass} ? $self->_speed(1) : ();

	return (passes_per_second => $together, alone_per_second => $alone // $together / $working);
}

# Takes the passes and the calls so far, as of the end of each slice.  Returns for
# each name the standard error of its calls in a pass, by the method of batch means.
sub _standard_errors
{
	my (@readings) = @_;
	my ($passes, $calls) = @{ $readings[-1] }{qw(passes calls)};
	my %errors;

	for my $name (@readings > 1 ? keys %$calls : ())
	{
		my @excess = (0, map { ($_->{calls}{$name} // 0) - $_->{passes} * $calls->{$name} / $passes } @readings);
		my $squares = sum0 map { ($excess[$_] - $excess[ $_ - 1 ])**2 } 1 .. @readings;

		$errors{$name} = sqrt($squares * @readings / $#readings) / $passes;
	}
	return \%errors;
}

# Count the locks of so many clients, for so many seconds in all.
sub _count
{
	my ($self, $ledgers, $clients, $seconds, $move) = @_;
	my $end = time + $seconds;

	$self->_start($clients, $seconds) or die "a pass took too long\n";
	$ledgers->count_anew;

	my @readings;
	my $read = sub { push @readings, { passes => $_[0]->total('all_passes'), calls => $ledgers->calls_by_name } };
	my $tally = $self->_run(max($end - time, $seconds / 2), $read) // die "a pass took too long\n";
	my @passes = map { $_->{all_passes} } @{ $tally->{clients} };

	return {
		passes => sum0(@passes),
		failed => $tally->total('failed'),
		errors => _standard_errors(@readings),
		sites => [ $ledgers->sites(sum0 @passes) ],
		busiest => [ $ledgers->busiest($move, @passes) ]
	};
}

# Take the census of a Spinstress::Pgbench::Load.  %how has the clients, their plan as Spinstress::Comparison::Turns makes
# it, the patience for one pass, the seconds for all, and the moves.  Returns "locks", "uncounted" and "counting",
# as the JSON has them.  The server's code stays changed.
sub take
{
	my ($load, %how) = @_;
	my $self = bless { %how, load => $load, end => time + $how{seconds} }, __PACKAGE__;
	my %counting = (%{ $how{moves} }, workers => $how{clients}, $self->_speeds);

	$load->stop;
	my $ledgers = Spinstress::Lockstat::Counters->new($load->{server});
	$load->warm_up;

	# It takes several clients to show which locks are shared, and a lone one to show holds that no other disturbs.
	my $seconds = max($self->{end} - time, $LEAST_COUNTING_SHARE * $how{seconds});
	my $lone_share = $how{clients} == 1 ? 0.5 : $how{plan}{idle_pass} ? 0 : $SPEED_SHARE;
	my $lone = $lone_share && $self->_count($ledgers, 1, $lone_share * $seconds, $counting{move_ns});
	my $several = Spinstress::Lockstat::Ceilings::undisturbed(
		$self->_count($ledgers, max($how{clients}, 2), (1 - $lone_share) * $seconds, $counting{move_ns}),
		$lone ? $lone->{sites} : []);
	my $count = $how{clients} == 1 ? $lone : $several;
	my $coverage = $ledgers->coverage;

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
