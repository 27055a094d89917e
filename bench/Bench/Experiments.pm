package Bench::Experiments;

# How well an experiment spends its time, and whether its short runs are true.

use strict;
use warnings;

use List::Util qw(max);

use Bench::Common qw(:all);
use MadeUp;
use Spinstress::Json qw(from_json);
use Spinstress::System qw(read_file);
use TestServer;

my $LONG_RUN = '500ms';

# Make runs with some SQL.  Returns the share of its time that they measure, and the milliseconds between two of them.
sub _share_and_gap
{
	my ($runs) = @_;
	my $answer;
	my $ms = 1000 * seconds_for(
		sub {
			$answer = $session->query("SET client_min_messages = warning; SELECT sum(elapsed_ms), count(*) FROM $runs");
		});
	my ($measured, $count) = split /\|/, $answer;

	return ($measured / $ms, ($ms - $measured) / $count);
}

sub pool
{
	for my $workload ('', 'hold=200ns think=200ns cachelines=2 latency=on')
	{
		my $sweep = "spinstress_trials('{2}', '{postgres,tas}', '$workload', '5ms', 100)";
		show(
			'time measuring, 2 workers, 5 ms runs',
			median(map { (_share_and_gap($sweep))[0] } 1 .. 11),
			0.85, undef, $workload);
	}

	show_ratio(
		'gap with 64 workers / with new ones (ms)',
		0.25,
		sub { (_share_and_gap(q{spinstress_trials('{64}', '{postgres}', '', '50ms', 20)}))[1] },
		sub { (_share_and_gap(q{generate_series(1, 5) i, spinstress_run(64 + 0 * i, duration => '50ms')}))[1] },
		7);
	return;
}

# Add this many rounds of the default strategies to a table.  Without a duration, the schedule chooses.
sub _add_rounds
{
	my ($table, $rounds, $workers, $workload, $duration) = @_;

	$session->query(<<"END");
SET client_min_messages = warning;
CREATE TABLE IF NOT EXISTS $table OF spinstress_trial;
INSERT INTO $table SELECT t.* FROM generate_series(1, $rounds) i,
    spinstress_settle(ARRAY[$workers + 0 * i], NULL, '$workload', '1ms', ${\ ($duration ? "'$duration'" : 'NULL') }) t
END
	return;
}

# Return each candidate's speedups in two such tables, case by case.  Each interval has a risk of 5% to itself.
sub _speedups_in
{
	my (@tables) = @_;
	my ($one, $other) = map { <<"END" } @tables;
SELECT regexp_replace(workload, 'cpus=\\w+ ', '') AS workload, s.workers, label, speedup, ci_low, ci_high
FROM (SELECT array_agg(t) AS runs FROM $_ t GROUP BY workload, workers) c, spinstress_summary(runs, alpha => 0.25) s
WHERE candidate > 1
END

	return $session->rows(<<"END");
SELECT workload, workers, label, to_json(a) AS one, to_json(b) AS other
FROM ($one) a JOIN ($other) b USING (workload, workers, label) ORDER BY length(workload), 2, 3
END
}

sub _workloads
{
	return split /\n/, $session->query('SELECT unnest(_spinstress_standard_workloads())');
}

# A difference is a share of the greater of the two throughputs in the long runs.
sub lengths
{
	my ($untrue, $heading) = (0, '');

	for (1 .. 11)
	{
		for my $workload (_workloads())
		{
			for my $workers (1, 2, 4)
			{
				_add_rounds('chosen', 6, $workers, $workload);
				_add_rounds('long', 1, $workers, $workload, $LONG_RUN);
			}
		}
	}

	for my $row (_speedups_in(qw(chosen long)))
	{
		my ($chosen, $long) = @$row{qw(one other)};
		my $difference = ($chosen->{speedup} - $long->{speedup}) / max(1, $long->{speedup});
		my $apart = $chosen->{ci_low} > $long->{ci_high} || $chosen->{ci_high} < $long->{ci_low};

		print '  ', $heading = $row->{workload}, "\n" if $heading ne $row->{workload};
		printf "    %d %-8s %7.3f (%.3f-%.3f), in $LONG_RUN %7.3f (%.3f-%.3f) %+5.1f%% %s\n", @$row{qw(workers label)},
		  (map { @$_{qw(speedup ci_low ci_high)} } $chosen, $long), 100 * $difference, $apart ? 'apart' : '';
		$untrue += $apart && abs $difference > 0.03;
	}
	show('disjoint intervals, over 3% apart, of 45', $untrue, undef, 0);
	return;
}

sub pinning
{
	for (1 .. 30)
	{
		for my $workload (_workloads())
		{
			for my $workers (1, 2)
			{
				_add_rounds('pinned', 2, $workers, "$workload cpus=cores");
				_add_rounds('unpinned', 2, $workers, $workload);
			}
		}
	}

	my @rows = _speedups_in(qw(pinned unpinned));
	my $width = sub { log($_[0]{ci_high} / $_[0]{ci_low}) };
	for my $workers (1, 2)
	{
		my @ratios = map { $width->($_->{one}) / $width->($_->{other}) } grep { $_->{workers} == $workers } @rows;
		show(
			"interval pinned / unpinned, $workers worker(s)",
			median(@ratios), undef, undef,
			sprintf 'narrower in %d of %d',
			scalar(grep { $_ < 1 } @ratios),
			scalar @ratios);
	}
	return;
}

# Run "report --quick" with these arguments.  Returns its inconclusive verdicts, the seconds that it estimates for
# deciding them, and the seconds that it took.
sub _quick_report
{
	my (@arguments) = @_;
	my $seconds = seconds_for(sub { spinstress(qw(report --quick --force -o), "$scratch/demo", @arguments) });
	my $verdicts = from_json(read_file("$scratch/demo/results.json"))->{verdicts};
	my ($estimate, $unit) = read_file("$scratch/demo/report.txt") =~ /give\s+it\s+--time-limit\s+(\d+)(s|min)/;

	return {
		inconclusive =>
		  [ map { "@$_{qw(workload workers label)}" } grep { ($_->{verdict} // '') eq 'inconclusive' } @$verdicts ],
		estimate => $estimate && $estimate * ($unit eq 'min' ? 60 : 1),
		seconds => $seconds
	};
}

sub demo
{
	my @demos = map { _quick_report() } 1 .. 7;
	my @inconclusive = map { scalar @{ $_->{inconclusive} } } @demos;
	my @shares;

	show('inconclusive in report --quick, of 45', median(@inconclusive), undef, 15, "each: @inconclusive");
	show('the slowest of those reports (s)', max(map { $_->{seconds} } @demos), undef, 30);

	for my $demo (grep { $_->{estimate} } @demos[ 0 .. 4 ])
	{
		my %still = map { ($_ => 1) } @{ _quick_report('--time-limit', "$demo->{estimate}s")->{inconclusive} };
		my $decided = grep { !$still{$_} } @{ $demo->{inconclusive} };

		printf "    in the %d s that it estimated: %d of %d decided, and %d inconclusive in all\n", $demo->{estimate},
		  $decided,
		  scalar @{ $demo->{inconclusive} }, scalar keys %still;
		push @shares, $decided / @{ $demo->{inconclusive} };
	}
	show('share of them decided in the estimated time', median(@shares), 0.5) if @shares;
	return;
}

sub machines
{
	my $made_up = MadeUp->new(TestServer->new);

	for my $cpus (2, 96, 384)
	{
		for my $command (sort keys %MadeUp::LIMITS)
		{
			my $outcome = $made_up->experiment($command, $cpus);
			show("$command on $cpus made-up CPUs (s)", $outcome->{seconds}, undef, $MadeUp::LIMITS{$command},
				"workers $outcome->{counts}; $outcome->{fewest_rounds} rounds or more; $outcome->{pools} worker pools");
		}
	}
	return;
}

1;
