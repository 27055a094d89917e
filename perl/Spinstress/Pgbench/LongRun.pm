package Spinstress::Pgbench::LongRun;

# Runs a load without interruption until its throughput is level.

use strict;
use warnings;

use List::Util qw(max);

use Spinstress::Pgbench::Level;
use Spinstress::Pgbench::Tally;

# All times are in seconds.  The throughput is read this often.
our $STEP = 0.02;

# A span has a meaningful throughput if it has this many readings, and this many slow transactions.  A run needs at
# least this many such spans.
my ($READINGS_PER_SPAN, $TRANSACTIONS_PER_SPAN, $FEWEST_SPANS) = (2, 2, 12);

# A run that is not level is judged again once it is this many times as long.  If it were judged after every reading,
# it would soon pass by chance.
my $GROWTH = 1.25;

# A hurried run is given up once it has been found to fall this many times in a row.
my $FALLS_TO_GIVE_UP = 2;

# Return the shortest run that can be judged, given the length of a slow transaction.
sub least_seconds
{
	my ($slow) = @_;
	return $FEWEST_SPANS * max($READINGS_PER_SPAN * $STEP, $TRANSACTIONS_PER_SPAN * $slow);
}

# Make the run, with a pgbench that has been started.  %how has:
#
#   slice             code that takes the arguments of a Spinstress::Pgbench::Load's slice(), and makes that slice
#   clients           their number
#   slow_transaction  as the calibration run has found it
#   least, most       the bounds on the run's length
#   for_precision     the length up to which it goes on if its scatter could hide a trend
#   is_hurried        true to give up early if the throughput keeps falling
#   meanwhile         optional code to call with the seconds so far, now and then
#
# Returns nothing if that code does.  Otherwise the result has the "course", its "seconds", its
# Spinstress::Pgbench::Level as "level", the length of a "slow_transaction" in it, and the server's "busy_cpus".
sub until_level
{
	my (%how) = @_;
	my $span = least_seconds($how{slow_transaction}) / $FEWEST_SPANS;
	my $next_test = max($how{least}, $FEWEST_SPANS * $span);
	my $level_of = sub { Spinstress::Pgbench::Level->new($_[0], $how{clients}, $span) };
	my $falls = 0;
	my $is_over = sub {
		my ($course) = @_;

		$how{meanwhile}->($course->seconds) if $how{meanwhile};
		return 0 if $course->seconds < $next_test;
		$next_test = $GROWTH * $course->seconds;

		my $level = $level_of->($course);

		$falls = $level->trend < 0 ? $falls + 1 : 0;
		return 1 if $how{is_hurried} && $falls >= $FALLS_TO_GIVE_UP;
		return $level->is_level && ($level->is_precise || $course->seconds >= $how{for_precision});
	};
	my $slice = $how{slice}->(max($how{most}, $next_test), lead_in => 0, step => $STEP, watch => $is_over) // return;

	return {
		course => $slice->{course},
		seconds => $slice->{course}->seconds,
		level => $level_of->($slice->{course}),
		busy_cpus => ($slice->{used}{cpu_ms} // 0) / 1000 / $slice->{course}->seconds,
		slow_transaction => Spinstress::Pgbench::Tally->new->add($slice)->slow_transaction
	};
}

1;
