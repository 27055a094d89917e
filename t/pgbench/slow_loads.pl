# Under pgbench, clients that only idle hold up nobody, and a load that cannot be measured gets no verdict.

use strict;
use warnings;

use Test::More;

use ShortLongRuns;
use Spinstress::System qw(write_file);
use TestCommand qw(start finish spinstress fails clusters saved_runs record flowed $SCRATCH);
use TestServer qw(wait_until);

my @report = qw(report --pgbench-only --scale 1 --strategy postgres --strategy tas --brief);

my $idlers = <<'END';
\if :client_id = 0
BEGIN;
SELECT txid_current();
\sleep 60 s
COMMIT;
\elif :client_id = 1
SELECT pg_sleep(60);
\else
%s
\endif
END
{
	write_file("$SCRATCH/idle.sql", sprintf $idlers, "SELECT 1;\n\\sleep 2 ms");
	my $result = spinstress(@report, qw(--script idle.sql --workers 4 --rounds 2 -o idle));
	my $rate = record('idle')->{verdicts}[0]{ops_per_s};
	my $busy_clients = $rate * record('idle')->{passes}[0]{latency_ns} / 1e9;

	ok($rate <= 1000 && abs($busy_clients / 2 - 1) < 0.15, 'the two clients that work are always in a transaction');
	like(
		flowed($result->{stdout}),
		qr/4 clients, (?:more than there are CPUs, )?of which 2 only idled/,
		'and the brief mentions the others');
}

write_file("$SCRATCH/sleeps.sql", "\\sleep 60 s\n");
fails(
	spinstress(@report, qw(--script sleeps.sql --time-limit 1s)),
	1,
	'cannot be measured in 1s, and gets no verdict: a transaction took over 1s, .* at least 3min',
	'a load that finishes no transaction within the time limit is refused');
write_file("$SCRATCH/sleeps.sql", "\\sleep 500 ms\n");
fails(
	spinstress(@report, qw(--script sleeps.sql --time-limit 5s)),
	1,
	'its slow transactions take \d+ms, .* --time-limit of about \d+(?:s|min) ',
	'and one that is too slow is told how long it needs');

# This one stalls once the test has seen some of its rounds.
{
	write_file("$SCRATCH/stalls.sql",
		"SELECT pg_sleep(600) FROM pg_stat_file('$SCRATCH/now', true) WHERE size >= 0;\n");
	my $child = start([ @report, qw(--script stalls.sql --workers 1 --time-limit 10s -o stalls) ]);

	wait_until('a round is saved', sub { saved_runs('stalls') >= 2 });
	write_file("$SCRATCH/now", '');
	my $result = finish($child);
	my $refusal = qr/^There is no verdict on tas: a transaction took over 10s, so it needs a --time-limit of at least/;

	like("$result->{status} $result->{stderr}", qr/^1 .*cannot be measured/s, 'a late stall ends the command');
	like(flowed($result->{stdout}), $refusal, 'and takes away the verdict of the rounds before it');
	like(flowed(spinstress(qw(report --brief --from stalls/results.csv))->{stdout}), $refusal,
		'wherever they are read');
}

is(clusters(), '', 'no cluster is left');

done_testing();
