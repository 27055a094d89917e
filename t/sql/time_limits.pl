# A time limit holds on machines of any size, with the real schedule and a made-up clock.

use strict;
use warnings;

use Test::More;

use MadeUp;
use TestServer;

my $server = TestServer->new;
my $made_up = MadeUp->new($server);

for my $cpus (2, 96, 384)
{
	for my $command (sort keys %MadeUp::LIMITS)
	{
		my ($usual, $slow) = map { $made_up->experiment($command, $cpus, slowness => $_) } 1, 10;
		my @counts = split /,/, $usual->{counts};
		my $verdicts = 3 * @counts * ($command eq 'tune' ? 4 : 5);
		my $unlimited = $command eq 'report' ? { 2 => 4, 96 => 10, 384 => 12 }->{$cpus} : 3;
		my $name = "$command on $cpus CPUs";

		cmp_ok($usual->{seconds}, '<=', $MadeUp::LIMITS{$command}, "$name keeps its limit");
		cmp_ok(2**$usual->{fewest_rounds}, '>=', 2 * $verdicts / 0.05, "$name has enough rounds for every verdict");
		cmp_ok($usual->{pools}, '>', 1, "$name has several pools");
		like($usual->{counts}, qr/^1,(?:.*,)?$cpus\b/, "$name has one worker, and one on each CPU");
		like(
			$usual->{messages},
			@counts < $unlimited
			? qr/^NOTICE: +to keep the time limit, the worker counts are ${\ join ', ', @counts}, and not/
			: qr/^\z/,
			"$name says if it leaves counts out");
		cmp_ok(
			$slow->{seconds}, '<=',
			1.05 * $MadeUp::LIMITS{$command},
			"$name keeps it where launches take ten times as long");
		note "$name: @$usual{qw(counts seconds fewest_rounds pools)}; slow @$slow{qw(seconds fewest_rounds)}";
	}
}

is($made_up->experiment('report --quick', 2)->{counts}, '1,2,4', 'a quick report keeps all its cases on 2 CPUs');

{
	my $chosen = $made_up->experiment('report --quick', 384, counts => [ 1, 384, 768 ]);
	my ($said) = $chosen->{messages} =~ /^NOTICE: +this will take about (\d+) s, and not the usual 22 s/;

	is($chosen->{counts}, '1,384,768', 'counts that the user chose all stay');
	ok($said && $chosen->{seconds} <= $said && $chosen->{fewest_rounds} >= 11,
		'a default limit is then extended, as the notice says');
}

is($server->query(<<'END'), 't', 'a limit that is far too short is kept to within one round');
SELECT max(clock) FILTER (WHERE round_began) < '1s' FROM (
    SELECT lag(clock) OVER () AS clock, row_number() OVER () % 2 = 1 AS round_began
    FROM probe_schedule(false, '{64,128,256}', '{a 1 1, b 1 1}', '1s', 1, workloads => 10)) r
END

is( $server->query(
		<<'END'), 't|t', 'slices are expensive, but get their rounds beside the microbenchmark, and keep the limit');
SELECT max(round) FILTER (WHERE workload = 'pgbench') >= 0.9 * max(round), max(clock) < '45.5s'
FROM probe_schedule(false, '{2}', '{a 1 1, b 1 1}', '45s', 1, margin => 0, workloads => 3, first_is_sliced => true)
END

for my $case ([ max => '1,96,192' ], [ 450_000 => '1,4' ], [ 50_000 => '1,2' ], [ 20_000_000 => '1,96,192' ])
{
	my $root = $server->tree('proc/self/cgroup' => '0::/', 'sys/fs/cgroup/cpu.max' => "$case->[0] 100000");
	is($made_up->experiment('tune', 96, root => $root)->{counts},
		$case->[1], "default counts under a quota of $case->[0]");
}

done_testing();
