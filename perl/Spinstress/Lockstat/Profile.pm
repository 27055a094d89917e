package Spinstress::Lockstat::Profile;

# Takes a lock profile: runs a load on its throwaway server, first unchanged to measure its speed, and then with every
# lock counted.

use strict;
use warnings;

use List::Util qw(max min);
use Time::HiRes qw(time);

use Spinstress::Lockstat::Bottleneck;
use Spinstress::Lockstat::BusyTime;
use Spinstress::Lockstat::Ceilings;
use Spinstress::Lockstat::Counts;
use Spinstress::Lockstat::Objects;
use Spinstress::Lockstat::Scaling;
use Spinstress::Progress;

# Shares of the time: that for which each number of clients is measured, that for trying many clients, and the least for
# counting.
my ($WINDOW_SHARE, $SCALING_SHARE, $LEAST_COUNTING_SHARE) = (0.05, 0.25, 0.4);

# Return how many clients are to show which locks are shared.
sub _many_clients
{
	my ($server, $scaling) = @_;
	my $room = $server->session->query('SHOW max_connections') - $Spinstress::Lockstat::Scaling::OWN_CONNECTIONS - 1;
	my $most_that_work = $scaling->cut_short && ($scaling->runs)[-1]{clients};

	return min($Spinstress::Lockstat::Scaling::MANY_CLIENTS, $room, $most_that_work || ());
}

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

# Return the keys that only lockstat.json has.
sub _conclusion
{
	my ($locks, $scaling) = @_;
	my $unchecked = $scaling->cut_short // 'the load is too slow to try it with many clients in this time';

	return (
		bottleneck => scalar Spinstress::Lockstat::Bottleneck::find($locks, $scaling),
		scaling => {
			runs => [ $scaling->runs ],
			checked => $scaling->is_checked,
			cut_short => $scaling->is_checked ? $scaling->cut_short : $unchecked
		});
}

# Take the lock profile of a Spinstress::Pgbench::Load.  %how has the number of "clients", their "plan", which is a
# calibration with the length of a "slice", the "timeout" for one transaction, and the "seconds" for the whole profile.
# Returns "locks", "uncounted" and "counting", as the JSON has them.  With "find_bottleneck", it also tries more clients,
# and returns "scaling" and "bottleneck".  The server's code stays changed afterwards.
sub take
{
	my ($load, %how) = @_;
	my ($server, $end) = ($load->{server}, time + $how{seconds});
	my $scaling = Spinstress::Lockstat::Scaling->new(
		$load, %how{qw(plan timeout)},
		usual_clients => $how{clients},
		window => $WINDOW_SHARE * $how{seconds});

	$scaling->try_many_clients($SCALING_SHARE * $how{seconds}) if $how{find_bottleneck};

	my $count = Spinstress::Lockstat::Counts::take(
		$load, %how{qw(clients plan timeout)},
		many_clients => _many_clients($server, $scaling),
		seconds => max($end - time, $LEAST_COUNTING_SHARE * $how{seconds}));
	my %seen = (alone => $scaling->lone_rate, peak => $scaling->peak, succeeding => $count->{succeeding});
	my $locks = Spinstress::Lockstat::Ceilings::locks($count, \%seen);

	_add_object($server->session, $_) for @$locks;
	my %conclusion = $how{find_bottleneck} ? _conclusion($locks, $scaling) : ();

	delete $_->{estimate} for @$locks;
	Spinstress::Progress::finish();
	return (
		%conclusion,
		locks => $locks,
		uncounted => $count->{uncounted},
		counting => {
			%$count{qw(passes failed)},
			workers => $how{clients},
			passes_per_second => $scaling->usual_rate,
			alone_per_second => $scaling->lone_rate,
			move_ns => $Spinstress::Lockstat::BusyTime::MOVE,
			move_measured => 0,
			socket_move_ns => $Spinstress::Lockstat::BusyTime::SOCKET_MOVE
		});
}

1;
