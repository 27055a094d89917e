package Bench::Locks;

# What our locks achieve, and the questions whose answers are known.

use strict;
use warnings;

use Bench::Common qw(:all);

my $LIGHT = 'hold=50ns think=500ns cachelines=2';
my $STALLS = "$LIGHT stall=200us stall_every=5000";

# Compare handoff with postgres.  In the last case, it is known to lose.
sub handoff
{
	for my $case (
		[ 2, '', 2 ],
		[ 1, $LIGHT, 0.98 ],
		[ 2, $LIGHT, 0.98 ],
		[ 8, $LIGHT, 0.98 ],
		[ 2, $STALLS, 1.15 ],
		[ 8, $STALLS, 1.15 ],
		[ 8, '' ],
		[ 2, 'hold=200ns think=200ns cachelines=2' ],
		[ 2, 'hold=500ns' ])
	{
		my ($workers, $workload, $target) = @$case;
		my %waits;
		my $timed = sub {
			my ($strategy) = @_;
			return sub {
				my $run = one_run($workers, $strategy, "$workload latency=on", $workers > 2 ? 120 : $MS);
				push @{ $waits{$strategy} }, $run->{wait_max_ns} / 1e3;
				return $run->{ns_per_op};
			};
		};
		my ($gain) = ratio($timed->('postgres'), $timed->('handoff'));
		my ($ours, $theirs) = map { median(@{ $waits{$_} }) } qw(handoff postgres);
		my $longest_allowed;

		# Where handoff is to gain, it may not wait longer than postgres.  Where it loses, a millisecond is the limit.
		$longest_allowed = sprintf '%.0f', $theirs + 0.5 if $target;
		$longest_allowed = 1000 if $workload eq 'hold=500ns';

		print "  $workers worker(s), ", $workload || 'no workload', "\n";
		show('  throughput over that of postgres', $gain, $target);
		show('  median longest wait (us)', $ours, undef, $longest_allowed, sprintf 'postgres: %.0f', $theirs);
	}
	return;
}

sub known
{
	my $pinned = 'cpus=0,1';

	for my $lock (qw(lwlock rwlock rw_cas rw_add ticket))
	{
		my ($gain) =
		  ratio(cost_of(2, $lock, "$pinned hold=5us", 20), cost_of(2, $lock, "$pinned hold=5us reads=100", 20), 21);
		show("two readers / two writers, $lock", $gain, $lock eq 'ticket' ? (0.95, 1.05) : 1.8);
	}

	my ($speedup, $verdict) = split /\|/, $session->query(<<"END");
SET client_min_messages = error;
SELECT speedup, verdict FROM spinstress_compare('postgres', 'postgres stride=16', '{2}', 'locks=2 pick=own $pinned')
END
	show('throughput of stride=16 / a cache line each', $speedup, undef, $verdict eq 'slower' ? 1 : 0, $verdict);

	# One worker waits for as long as the other stalls, and each of its spins is one count.
	for my $delay (qw(pause none))
	{
		my @lengths = map {
			$session->query(
				"SELECT wait_max_ns / spins FROM spinstress_run(2, 1, '$delay count=1us park=never', '$pinned stall=50ms stall_every=1 latency=on')"
			)
		} 1 .. 11;
		show("count=1us with $delay (ns)", median(@lengths), 850, 1150);
	}

	for my $reads (100, 90)
	{
		show_ratio(
			"$_ / ck_rwlock, $reads% reads (ns)",
			1.10,
			cost_of(2, $_, "$pinned reads=$reads"),
			bare("ck_rwlock_$reads", $MS)) for qw(rw_cas rw_add);
	}
	return;
}

1;
