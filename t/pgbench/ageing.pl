# A verdict under pgbench is that of a server that has been running.  These loads sleep for a time that depends on the
# server's age, so the most throughput that they can have is known.

use strict;
use warnings;

use JSON::PP qw(encode_json);
use List::Util qw(all max uniq);
use Test::More;

use Spinstress::Server::Installation;
use Spinstress::System qw(find_program write_file);
use TestCommand qw(start finish spinstress clusters saved record with_bpftrace flowed $SCRATCH $COMMAND);

my $stock = Spinstress::Server::Installation->new;
my @report = qw(report --pgbench-only --scale 1 --strategy postgres --strategy tas --brief);
my @builds = ('builds', ($stock->{pg_config}) x 2, qw(--pgbench-only --scale 1 --brief --workers 2));

# Tracing each build would take longer than its runs.
local $ENV{PATH} = with_bpftrace('exit 1');

# Start the command with a usual age of 6 s.  All of them run at once, since they mostly sleep.
write_file("$SCRATCH/Young.pm",
	"require Spinstress::Comparison::Plan;\n\$Spinstress::Comparison::Plan::USUAL_AGE = 6;\n1;\n");

sub begin
{
	my ($name, $init, $script, @arguments) = @_;
	my $libraries = join ':', $SCRATCH, $COMMAND =~ s{bin/spinstress}{perl}r, $ENV{PERL5LIB} // ();

	write_file("$SCRATCH/$name-init.sql", $init);
	write_file("$SCRATCH/$name.sql", $script);
	return start([ @arguments, '--init', "$name-init.sql", '--script', "$name.sql", '-o', $name ],
		env => { PERL5LIB => $libraries, PERL5OPT => '-MYoung' });
}

# Under B, the first 100 transactions after a restart are fast, and all later ones take 40 ms.  The load writes.
my $young = begin(young => <<'INIT', <<'SCRIPT', @builds, qw(--set B:geqo=off --rounds 2 --time 1));
CREATE TABLE calls (start timestamptz);
INIT
INSERT INTO calls VALUES (pg_postmaster_start_time());
SELECT pg_sleep(CASE WHEN NOT current_setting('geqo')::bool AND count(*) <= 100 THEN 0.002 ELSE 0.04 END)
FROM calls WHERE start = pg_postmaster_start_time();
SCRIPT

# Each transaction leaves dead rows.  Its sleep doubles every 1.5 s, which is steep enough to show on a busy machine.
# It is 20 ms longer on tables that no earlier server has used.
my @BLOAT = (<<'INIT', <<'SCRIPT');
CREATE TABLE queue (id int);
CREATE TABLE calls (start timestamptz);
INIT
INSERT INTO calls VALUES (pg_postmaster_start_time());
INSERT INTO queue SELECT generate_series(1, 10);
DELETE FROM queue WHERE ctid = ANY (ARRAY(SELECT ctid FROM queue FOR UPDATE SKIP LOCKED));
SELECT pg_sleep(0.008 * 2 ^ (extract(epoch FROM now() - backend_start) / 1.5)
                + (SELECT 0.02 * (min(start) = max(start))::int FROM calls))
FROM pg_stat_get_activity(pg_backend_pid());
SCRIPT
my $bloat = begin(bloat => @BLOAT, @builds, qw(--set B:autovacuum=on --set autovacuum_naptime=1s --rounds 2));
my $shared = begin(shared => @BLOAT, @report, qw(--workers 2 --rounds 1));

{
	my $result = finish($young);
	my $record = record('young');
	my $item = $record->{passes}[1];

	is($result->{status}, 0, 'a load that changes after its start') or diag $result->{stderr};
	ok( (all { $_->{acquisitions} <= 2 * $_->{elapsed_ms} / 40 + 2 } grep { $_->{label} eq 'B' } @{ $record->{runs} }),
		'is measured only once it has changed') or diag explain $record->{runs};
	ok($item->{long_run}{level_after} > 0 && $item->{rounds}{warm_up_seconds} >= $item->{long_run}{level_after},
		'since each round warms up for as long as the long run took to level off')
	  or diag explain $item;
	like(
		flowed(saved('young/report.txt')),
		qr/level after .* Each round restarted each server, and ran the load for [\d.]+ s before it measured/,
		'which the report says');
	like(
		flowed($result->{stdout}),
		qr/of the throughput at which \w+ uninterrupted run .*levelled off/,
		'and the brief');

	$_->{long_run}{tps} = 100 for @{ $record->{passes} };
	$item->{long_run}{tps} = 1;
	write_file("$SCRATCH/unlike.json", encode_json($record));
	like(
		flowed(spinstress(qw(report --brief --from unlike.json -o unlike))->{stdout}),
		qr/The runs of B have \d+% .* and those of A have \d+%\. .* Repeat this/,
		'which names the builds if their runs are not equally close to their long runs');
}

{
	my $result = finish($bloat);
	my $record = record('bloat');
	my ($off, $on) = @{ $record->{passes} };
	my $brief = flowed($result->{stdout});

	is($result->{status}, 0, 'a load that never levels off') or diag $result->{stderr};
	is(join(' ', uniq map { $_->{duration} } @{ $record->{runs} }), '00:00:06', 'is compared at equal age');

	# With the 20 ms, those sleeps leave room for about 240 transactions in 6 s.  Without them, there would be about 500.
	my @counts = map { $_->{acquisitions} } grep { $_->{label} eq 'A' } @{ $record->{runs} };
	ok(max(@counts) < 270, 'on new tables in each round') or diag "@counts";
	ok($off->{rounds}{autovacuums} == 0 && $on->{rounds}{autovacuums} > 0, 'autovacuum takes place where it is on');
	like(
		$brief,
		qr/throughput of A does not level off: with 2 clients it fell from .* in 6 s\. .* equal age/,
		'the brief has the trend');
	like($brief, qr/Dead rows piled up under A, since spinstress sets autovacuum=off/, 'its likely cause');
	like($brief, qr/the server of B had [1-9]\d* autovacuums? and/, 'and the background work');
	like(
		flowed(spinstress(qw(report --brief --from bloat/results.csv -o csv))->{stdout}),
		qr/throughput not level/,
		'the runs alone still have a warning');
	is(spinstress(qw(report --brief --from bloat -o again))->{stdout}, $result->{stdout}, 'all of that is saved');

	SKIP:
	{
		skip 'gnuplot is not installed', 1 unless find_program('gnuplot');
		like(saved('bloat/report.html'), qr{Throughput over time with 2 clients</strong>[^\n]*\n<svg}, 'and plotted');
	}
}

{
	my $result = finish($shared);
	my @runs = @{ record('shared')->{runs} };

	is($result->{status}, 0, 'strategies under such a load') or diag $result->{stderr};
	is(join(' ', map { $_->{duration} } @runs), '00:00:03 00:00:03', 'share the age of one server');
	like(flowed($result->{stdout}), qr/does not level off/, 'and the brief says so');
}

# This load slows down beside a transaction that an idle client keeps open.
write_file("$SCRATCH/open.sql", <<'END');
\if :client_id = 0
BEGIN;
SELECT txid_current();
\sleep 60 s
COMMIT;
\else
SELECT pg_sleep(extract(epoch FROM now() - min(xact_start)) / 100) FROM pg_stat_activity;
\endif
END
{
	my $result = spinstress(@report, qw(--script open.sql --workers 5 --time-limit 10s -o open));
	my $refusal = qr/of postgres fell from \d+ to \d+ tps in [\d.]+ s, and did not level off, .* of about \d+min/;

	like("$result->{status} $result->{stderr}", qr/^1 .*gets no verdict: .*$refusal/s, 'too short a limit is refused');
	like(flowed($result->{stdout}), qr/^There is no verdict on tas: .*$refusal/, 'with a brief that has what was seen');
}

write_file("$SCRATCH/writes.sql", "SELECT txid_current(), pg_sleep(0.002);\n");
like(
	spinstress(@report, qw(--script writes.sql --workers 1 --set autovacuum=on --time-limit 5s -o naptime))->{stderr},
	qr/no verdict: its runs have to include the autovacuum that comes every 60 s, .* of about \d+min/,
	'and so is one that leaves no time for the background work that was asked for');

is(clusters(), '', 'no cluster is left');

done_testing();
