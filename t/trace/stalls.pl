# What a watch takes for a stall, and when it reports one, on simulated servers with a simulated clock.

use strict;
use warnings;
use feature qw(state);

use JSON::PP qw(decode_json);
use List::Util qw(max sum0);
use Scalar::Util qw(refaddr reftype);
use Test::More;

use SimulatedWatch qw(working contending queue);
use Spinstress::Trace::Output::Json;

my $SEEDS = 10;

# Watch a server for so many seconds.  Returns the JSON of the reports, each with the seconds from the start of the
# watch to its "start" and to when it was "reported", and with its "whole_seconds" if its end was reported too.
sub reports
{
	my ($seconds, $server) = @_;
	my ($watch, @reports, %by_start);

	$watch = SimulatedWatch->new(
		sub {
			my ($trace) = @_;

			push @reports,
			  $by_start{ $trace->{started_at} } = {
				%{ decode_json(Spinstress::Trace::Output::Json::text($trace)) },
				start => $trace->{started_at} - $SimulatedWatch::EPOCH,
				reported => $watch->{seconds}
			  };
		},
		sub { my %end = @_; $by_start{ $end{started_at} }{whole_seconds} = $end{seconds} });
	$watch->run_until($seconds, $server)->{stalls}->finish;
	return @reports;
}

# Assert that, with every seed, some code describes a server's reports by these texts.
sub always
{
	my ($name, $seconds, $server, $describe, @expected) = @_;
	my @found = map {
		srand $_;
		join '; ', map { $describe->($_) } reports($seconds, $server)
	} 1 .. $SEEDS;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(\@found, [ (join '; ', @expected) x $SEEDS ], $name);
}

sub outline
{
	my ($report) = @_;
	return join ' ', @{ $report->{causes} }, $report->{ongoing} ? 'ongoing' : 'over',
	  map { $_->{pid} } @{ $report->{culprits} };
}

sub causes
{
	my ($report) = @_;
	return "@{ $report->{causes} }";
}

# The rows of a queue at a time, if it is there.
sub queue_for
{
	my ($now, $since, $seconds, @pids) = @_;
	return $now >= $since && $now < $since + $seconds ? queue($since, @pids) : ();
}

# The rows of a server to which ten sessions connect in each second.
sub connecting
{
	my ($now) = @_;
	state $before = 0;

	my ($count, $known) = (int(10 * $now) + 1, $before);

	$known = 0 if $known >= $count;
	$before = $count;
	return working($known + 1 .. $count), join(' ', 0 .. $known) . '||';
}

my $two_stalls = sub { [ working(1 .. 4), queue_for($_[0], 12, 2, 10, 11), queue_for($_[0], 16, 2, 20, 21 .. 40) ] };

always(
	'two stalls in a row get a report each, which names a blocker that has gone',
	25, $two_stalls,
	sub { outline($_[0]) =~ s/ surge//r },
	'long_wait over 10',
	'long_wait over 20');
always(
	'with the start, the length and the seconds before, and no statement',
	25,
	$two_stalls,
	sub {
		my ($report) = @_;

		sprintf '%.1f %d %d %s', $report->{start}, $report->{seconds} >= 1.7 && $report->{seconds} <= 2,
		  $report->{before}{seconds} >= 9, $report->{next} // $report->{culprits}[0]{statement} // 'null';
	},
	'12.0 1 1 null',
	'16.0 1 1 null');
# Session 10 holds a lock for this long, and then session 11, which has waited for it.  Session 12 waits for both.
for my $case (
	[ 6, 6, 'ongoing 10 12', 'ongoing 11 18' ],
	[ 2, 7, 'ongoing 10 12', 'ongoing 11 14' ],
	[ 6, 2, 'ongoing 10 12' ])
{
	my ($first, $second, @expected) = @$case;

	always(
		"a lock that is held for $first s, and then for $second s by a waiter",
		40,
		sub {
			[
				$_[0] < 12 + $first
				? queue_for($_[0], 12, $first, 10, 11, 12)
				: queue_for($_[0], 12, $first + $second, 11, 12)
			]
		},
		sub { outline($_[0]) =~ s/long_wait //r . ' ' . int($_[0]{start} + 0.01) },
		@expected);
}
always('a wait of under a second is no stall',
	60, sub { [ queue_for($_[0], 2 * int($_[0] / 2), 0.95, 10, 11) ] }, \&outline);

always(
	'a stall that goes on is reported once, within 5 s and with a statement, and then its end',
	40,
	sub { [ working(1 .. 4), queue_for($_[0], 10, 20, 10, 11 .. max(11, 2 + $_[0])) ] },
	sub {
		my ($report) = @_;

		sprintf '%s %d %d %s', outline($report) =~ s/ surge//r, $report->{reported} < 15, $report->{whole_seconds} > 19,
		  $report->{culprits}[0]{statement} =~ /(\w+\(10\))/;
	},
	'long_wait ongoing 10 1 1 pg_terminate_backend(10)');
always(
	'nor is it repeated when its queue passes from one holder to the next',
	40, sub { [ queue_for($_[0], 5, 30, 100 + int($_[0] / 3), 11, 12) ] },
	\&causes, 'long_wait');
always(
	'a wait that is older than the watch is reported, and neither hides a later stall nor is blamed for it',
	30,
	sub { [ queue(-600, 10, 11 .. 13), queue_for($_[0], 20, 2, 20, 21, 22) ] },
	sub { sprintf '%.0f %s', $_[0]{start}, outline($_[0]) },
	'-600 long_wait ongoing 10',
	'20 long_wait over 20');
always(
	'a stall is not lost at the end of the watch',
	12.5, sub { [ queue_for($_[0], 10, 60, 10, 11) ] },
	\&outline, 'long_wait ongoing 10');

always(
	'short waits that suddenly hold up a load are a stall',
	40, sub { [ $_[0] >= 20 && $_[0] < 23 ? contending($_[0], 1 .. 16) : working(1 .. 16) ] },
	\&outline, 'surge over');
always(
	'and only one, if they stay',
	200, sub { [ $_[0] >= 20 ? contending($_[0], 1 .. 16) : working(1 .. 16) ] },
	\&outline, 'surge ongoing');
always('but not if the load always has them',
	200, sub { [ contending($_[0], 1 .. rand 17), working(21, 22) ] }, \&outline);
always('nor if it begins on an idle server', 60, sub { [ $_[0] >= 20 ? contending($_[0], 1 .. 64) : () ] }, \&outline);
always('or on one that is only monitored',
	60, sub { [ working(101 .. 103), $_[0] >= 20 ? contending($_[0], 1 .. 64) : () ] }, \&outline);
always('or after its clients have taken long to connect',
	60, sub { [ $_[0] >= 20 ? contending($_[0], 1 .. 200) : connecting($_[0]) ] }, \&outline);
always('or in place of another load',
	60, sub { [ $_[0] >= 20 ? contending($_[0], 1 .. 64) : working(101 .. 116) ] }, \&outline);
always(
	'and such a load does not change the report of a stall',
	60,
	sub { [ $_[0] >= 20 ? contending($_[0], 1 .. 8) : (), queue_for($_[0], 22, 2, 10, 11) ] },
	sub { sprintf '%.1f %s', $_[0]{start}, outline($_[0]) },
	'22.0 long_wait over 10');

always(
	'a server that stands still is one stall, though its waits are old afterwards',
	40, sub { $_[0] >= 10 && $_[0] < 20 ? undef : [ queue_for($_[0], 9.9, 10.5, 10, 11) ] },
	\&outline, 'no_answer ongoing');
always(
	'but a blocker that is still there is then named',
	40, sub { $_[0] < 20 ? undef : [ queue(-5, 10, 11) ] },
	\&outline,
	'no_answer ongoing',
	'long_wait ongoing 10');
always(
	'no statement is offered while the server does not answer',
	40,
	sub { $_[0] >= 12.5 ? undef : [ queue_for($_[0], 10, 60, 10, 11) ] },
	sub {
		my ($root) = @{ $_[0]{culprits} };
		join ' ', outline($_[0]), $root->{statement} // 'null', $root->{reason} =~ /(could not be seen|was over)/;
	},
	'no_answer long_wait ongoing 10 null could not be seen');

# Count the values that can be reached from these.
sub size
{
	my ($seen, @values) = @_;
	my @new = grep { ref && !$seen->{ refaddr $_ }++ } @values;

	return @values + sum0 map { size($seen, reftype $_ eq 'HASH' ? values %$_ : reftype $_ eq 'ARRAY' ? @$_ : ()) }
	  @new;
}

{
	my ($reports, @sizes) = 0;
	my $watch = SimulatedWatch->new(sub { $reports++ });

	srand 1;
	push @sizes, size({}, $watch->run_until(100 * $_ + 60, \&SimulatedWatch::changing_server)) for 1 .. 50;
	is($reports, 1 + 4 * 50 + 2, 'with sessions coming and going, each stall is reported');
	cmp_ok(max(@sizes[ 40 .. 49 ]), '<', 1.15 * max(@sizes[ 0 .. 9 ]), 'and what the watch keeps does not grow');
}

done_testing();
