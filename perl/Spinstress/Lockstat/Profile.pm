package Spinstress::Lockstat::Profile;

# Takes a lock profile: runs a load on its throwaway server, once unchanged to measure its speed, and once with every
# lock counted.

use strict;
use warnings;

use List::Util qw(max);
use Time::HiRes qw(time);

use Spinstress::Lockstat::Bottleneck;
use Spinstress::Lockstat::BusyTime;
use Spinstress::Lockstat::Ceilings;
use Spinstress::Lockstat::Counts;
use Spinstress::Lockstat::Estimate;
use Spinstress::Lockstat::Lines;
use Spinstress::Lockstat::Objects;
use Spinstress::Lockstat::ScalingRuns;
use Spinstress::Progress;

# Shares of the time: that for which each number of clients is measured, the most for warming up before the first of
# them, that for all those runs together, and the least for counting.
my ($WINDOW_SHARE, $WARM_UP_SHARE, $SCALING_SHARE, $LEAST_COUNTING_SHARE) = (0.04, 0.065, 0.37, 0.5);

sub _add_object
{
	my ($session, $lock) = @_;
	my ($item, $table_id) = delete @$lock{qw(item table_id)};

	$lock->{object} =
		$table_id ? Spinstress::Lockstat::Objects::table($session, $table_id)
	  : $item ? Spinstress::Lockstat::Objects::name($session, $lock->{type}, $item)
	  : undef;
	return;
}

# List the postmaster in the form of a lock, if it has to start a backend for each transaction.
sub _postmaster
{
	my ($scaling, $seen) = @_;
	my $ns = $scaling->{postmaster_ns} or return;

	return {
		type => 'process',
		name => 'postmaster',
		moving => 0,
		Spinstress::Lockstat::Estimate::throughputs(
			$seen, Spinstress::Lockstat::Estimate::busy_times_of_postmaster($ns))
	};
}

# Return the keys that only lockstat.json has.
sub _conclusion
{
	my ($locks, $lines, $scaling) = @_;

	return (
		bottleneck => scalar Spinstress::Lockstat::Bottleneck::find($locks, $lines, $scaling),
		scaling => {
			runs => [ $scaling->runs ],
			checked => $scaling->is_checked,
			cut_short => $scaling->{cut_short}
		});
}

sub _speed
{
	my ($load, $how, $warm_up_share) = @_;

	return Spinstress::Lockstat::ScalingRuns->new(
		$load, %$how{qw(clients plan timeout)},
		warm_up => $warm_up_share * $how->{seconds},
		window => $WINDOW_SHARE * $how->{seconds});
}

# Return the speed and the count of a server that has been running the load for some time.
sub _measure_and_count
{
	my ($load, %how) = @_;
	my $end = time + $how{seconds};
	my $scaling = _speed($load, \%how, 0)->{scaling};
	my $seconds = max($end - time, $LEAST_COUNTING_SHARE * $how{seconds});

	return ($scaling, Spinstress::Lockstat::Counts::take($load, %how, seconds => $seconds));
}

# Return the same for a new server, with runs of many clients too.  Those come last, because a new server is often slow
# in ways that do not last.  It has to create each WAL segment, for example, where later it recycles them.
sub _count_and_scale
{
	my ($load, %how) = @_;
	my ($server, $end) = ($load->{server}, time + $how{seconds});
	my %settings = map { ($_ => $server->session->query("SHOW $_")) } qw(shared_preload_libraries huge_pages);
	my $count = Spinstress::Lockstat::Counts::take($load, %how, seconds => (1 - $SCALING_SHARE) * $how{seconds});

	Spinstress::Progress::show('Trying more and more clients');
	$server->{cluster}->configure(%settings);
	$server->restart;

	my $runs = _speed($load, \%how, $WARM_UP_SHARE);
	$runs->try_many_clients($end);
	$load->stop;
	return ($runs->{scaling}, $count);
}

# Take the lock profile of a Spinstress::Pgbench::Load.  %how has the number of "clients", their "plan", which is a
# calibration with the length of a "slice", the "timeout" for one transaction, and the "seconds" for the whole profile.
# Returns "locks", "cache_lines", "uncounted" and "counting", as the JSON has them, and may leave the server's code changed.  With
# "find_bottleneck", it also returns "scaling" and "bottleneck".
sub take
{
	my ($load, %how) = @_;
	my $server = $load->{server};
	my ($scaling, $count) = $how{find_bottleneck} ? _count_and_scale($load, %how) : _measure_and_count($load, %how);
	my %seen = (alone => $scaling->{lone_rate}, peak => $scaling->peak, succeeding => $count->{succeeding});
	my $locks = Spinstress::Lockstat::Ceilings::locks($count, \%seen);
	my $lines = $count->{lines};

	Spinstress::Lockstat::Lines::add_estimate($_, \%seen) for @$lines;
	_add_object($server->session, $_) for @$locks;
	my %conclusion =
	  $how{find_bottleneck} ? _conclusion([ @$locks, _postmaster($scaling, \%seen) ], $lines, $scaling) : ();
	my @unexplained =
	  $how{find_bottleneck} ? Spinstress::Lockstat::Bottleneck::unexplained_waits($locks, $scaling) : ();

	delete $_->{estimate} for @$locks, @$lines;
	Spinstress::Progress::finish();
	return (
		%conclusion,
		locks => $locks,
		cache_lines => $lines,
		uncounted => [ @{ $count->{uncounted} }, @unexplained ],
		counting => {
			%$count{qw(passes failed line_clients line_passes)},
			workers => $how{clients},
			passes_per_second => $scaling->{usual_rate},
			alone_per_second => $scaling->{lone_rate},
			%$scaling{postmaster_ns},
			move_ns => $Spinstress::Lockstat::BusyTime::MOVE,
			move_measured => 0,
			line_fetch_ns => $Spinstress::Lockstat::Estimate::LINE_FETCH,
			wake_up_ns => $Spinstress::Lockstat::Estimate::WAKE_UP,
			socket_move_ns => $Spinstress::Lockstat::BusyTime::SOCKET_MOVE
		});
}

1;
