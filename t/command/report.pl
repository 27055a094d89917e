# bin/spinstress, as a user meets it.

use strict;
use warnings;

use Test::More;

use Spinstress::Command::Psql;
use Spinstress::Json qw(from_json);
use Spinstress::System qw(write_file find_program capture);
use TestCommand
  qw(start finish spinstress fails clusters files_in saved saved_runs record flowed $SCRATCH $COMMAND @FILES);
use TestServer;

my $server = TestServer->new;
my @short = ('--workers=1,2', '--duration=5ms');

# Only the server can refuse these.  arguments.pl has those that the command refuses by itself.
for my $case ([ [qw(report --workers 0)], 'out of range' ],
	[ [ qw(report --strategy), q{tas'); DROP TABLE t; --\\! `true` :x} ], 'unknown strategy' ])
{
	fails(spinstress(@{ $case->[0] }), 2, $case->[1], "refused: @{ $case->[0] }");
}
fails(spinstress(qw(builds ./nowhere ./nowhere)), 1, 'could not find', 'a missing pg_config');
is_deeply(files_in('.'), ['tmp'], 'none of these leaves a file');

{
	my $directory = q{it's a <b> $(dir)};
	my @arguments = ('report', @short, qw(--rounds 7 --strategy postgres --strategy), 'TTAS count=2', '-o', $directory);

	# No PG variable of the user's may lead away from the throwaway cluster.
	my $result = finish(
		start(
			\@arguments, env => { PGSERVICE => 'none', PGDATABASE => 'none', PGOPTIONS => '-c none=1', GNUTERM => 'qt' }
		));
	is($result->{status}, 0, 'report') or diag $result->{stderr};
	is_deeply([ grep { !-s "$SCRATCH/$directory/$_" } @FILES ], [], 'writes its files');
	is($result->{stdout}, saved("$directory/report.txt"), 'and prints the text');
	is(index($result->{stdout}, saved("$directory/brief.txt")), 0, 'which opens with the brief');
	like(
		flowed(saved("$directory/brief.txt")),
		qr/spinstress report --strategy postgres --strategy 'TTAS count=2' --workers 1,2 --rounds 7 --duration 5ms --seed ${\ record($directory)->{settings}{seed} } (?:To|The microbenchmark) /,
		'and that ends in the command, with the seed, and in how to go on');
	unlike($result->{stderr}, qr/[\r\e]/, 'with no progress bar off a terminal');

	my $json = record($directory);
	is_deeply(
		[ $json->{format_version}, scalar @{ $json->{runs} }, @{ $json->{settings} }{qw(strategies workers rounds)} ],
		[ 1, 84, [ 'postgres', 'ttas count=2' ], [ 1, 2 ], 7 ],
		'results.json has the settings and every run');
	is_deeply([ grep { $_->{seed} != $json->{settings}{seed} } @{ $json->{runs} } ], [], 'and the seed of every batch');
	is($json->{machine}{summary}, $json->{runs}[0]{machine}, 'and the machine');

	is_deeply(
		[
			saved("$directory/results.json") =~
			  /^ *((?:"(?:workers|round|rounds|seed|candidate|acquisitions)" : )?"\d+",?)$/mg
		],
		['"7",'],
		'whose numbers are numbers, apart from a word of the command');

	my ($acquisitions, $in_buckets) = (0, 0);
	$acquisitions += $_->{acquisitions} for @{ $json->{runs} };
	$in_buckets += $_ for map { values %{ $_->{buckets} } } @{ $json->{waits} };
	is($in_buckets, $acquisitions, 'and histograms of all acquisitions');

	write_file("$SCRATCH/copy.csv", saved("$directory/results.csv"));
	my $again = $server->query(<<"END");
CREATE TABLE loaded OF spinstress_trial;
\\copy loaded FROM '$SCRATCH/copy.csv' CSV HEADER
SELECT spinstress_report(array_agg(t)) FROM loaded t
END
	is( $again =~ s/.*^Tables$|^Machine$(?s:.*)//msgr,
		$result->{stdout} =~ s/.*^Tables$|^Machine$(?s:.*)//msgr,
		'results.csv gives the same tables in SQL');

	my $by_candidate = sub {
		return { map { ("@$_{qw(workload workers candidate)}" => $_) } @{ $_[0] } };
	};
	my $summary = $server->query('SELECT json_agg(s) FROM spinstress_summary(ARRAY(SELECT t FROM loaded t)) s');
	is(scalar @{ $json->{verdicts} }, 12, 'results.json has a verdict for each candidate in each case');
	is_deeply(
		$by_candidate->($json->{verdicts}),
		$by_candidate->(from_json($summary)),
		'which are the rows of the summary');

	# A short row may have filled a gap on an earlier page, so the order of the rows means nothing.
	my $shapes = sub {
		my ($header, @rows) = split /^/, $_[0];
		return [ $header, sort map { s/\d+(?:\.\d+)?e[-+]\d+|\d+\.\d+|\d+/0/gr } @rows ];
	};
	is_deeply(
		$shapes->($server->query('COPY loaded TO STDOUT CSV HEADER') . "\n"),
		$shapes->(saved("$directory/results.csv")),
		'and is written as COPY would');

	is(spinstress(qw(report -o again --from), $directory)->{stdout},
		$result->{stdout}, 'the folder gives the same report again');
	is_deeply(record('again')->{verdicts}, $json->{verdicts}, 'and the same verdicts');
	is(saved('again/report.html'), saved("$directory/report.html"), 'and the same page');

	my $html = saved("$directory/report.html");
	like($html, qr/Verdicts.*<td class="\w+">.*Plots.*Tables.*Machine/s, 'the page has its sections in order');
	unlike($html, qr/<script|<link|src=|href=["'][^#]|https?:/, 'and needs nothing else');
	SKIP:
	{
		skip 'needs gnuplot', 2 unless find_program('gnuplot');
		is(scalar(() = $html =~ m{<strong>(?:Throughput|Speedup|Context switches)</strong>.*\n<svg}g),
			9, 'it has plots for each workload, whatever GNUTERM is');
		like(
			$html,
			qr{</h1>\n(?:<p\b.*\n){2}<figure>.*Speedup over postgres.*\n<svg},
			'and opens with one of the speedups');
	}

	fails(spinstress(@arguments), 1, 'earlier results', 'results are not overwritten');
	is(saved("$directory/report.txt"), $result->{stdout}, 'or touched');
	is( spinstress(@arguments, qw(--force --rounds 1 --brief --seed 3))->{stdout},
		saved("$directory/brief.txt"),
		'unless asked; --brief prints the brief');
	is_deeply([ saved_runs($directory), record($directory)->{runs}[0]{seed} ], [ 12, 3 ], 'and then wholly');
}

my @here = ('-d', $server->conninfo);

{
	my $result = spinstress('report', @here, qw(--workers 2 --rounds 2 --duration 200ms -o modes --strategy),
		'rwlock|ticket', '--workload', 'reads=0/100 think=500us stall=2ms stall_every=1 latency=on');
	is_deeply(record('modes')->{settings}{strategies}, [qw(rwlock ticket)], '--strategy takes a grid');
	like(
		$result->{stdout},
		qr/^ +reads\/s.*\n2 workers\n  rwlock .*\n  ticket /m,
		'the report has a table of readers and writers');
	like($result->{stdout}, qr/^  # Add --dbname/m, 'and says that its command lacks the server');
	SKIP:
	{
		skip 'needs gnuplot', 1 unless find_program('gnuplot');
		like(
			saved('modes/report.html'),
			qr/Readers&#39; waits.*Writers&#39; waits/s,
			q{readers' and writers' waits are shown apart});
	}
}

{
	my @planted = (qw(--workers 1 --workload hold=1us --strategy), 'postgres extra=1ms');
	my $result =
	  spinstress('report', @here, qw(--strategy postgres), @planted, qw(--duration 30ms --time-limit 1h -o settled));

	like(
		flowed($result->{stdout}),
		qr/^postgres extra=1ms is slower than postgres with 1 worker/,
		'without --rounds, it stops when all is decided');
	like(
		$result->{stderr},
		qr/0 of 1 verdicts decided so far, at most 3600 s left/,
		'and shows the verdicts and the time');
	like(
		spinstress('report', @here, @planted, qw(--strategy tas --time-limit 1ms -o short))->{stderr},
		qr/\ANOTICE: +the time limit is too short/,
		'a limit that is too short is said at the start');
	is(saved_runs('short'), 2, 'and is kept within one round');

	# No candidate is like the baseline, so that all are soon decided, and the search ends well before its limit.
	$result = spinstress(
		'tune', @here,
		qw(--workers 1 --workload hold=100us --duration 10ms --time-limit 20s -o tuned --strategy),
		'postgres hold=1us|200us|300us|400us|500us|600us|700us');
	like(flowed($result->{stdout}), qr/^Use postgres hold=1us: /, 'tune recommends the planted winner')
	  or diag $result->{stderr};
	is(scalar(keys %{ { map { ($_->{label} => 1) } @{ record('tuned')->{runs} } } }), 5,
		'and keeps only the finalists');
}

{
	$server->query('CREATE DATABASE bare');
	fails(
		spinstress('report', '-d', $server->conninfo('bare')),
		1,
		'CREATE EXTENSION spinstress',
		'a database without the extension');
	fails(spinstress('report', '-d', $server->conninfo('none')), 1, 'does not exist', 'a database that is not there');
	$server->{cluster}->session('bare')->query('CREATE SCHEMA "A b"; CREATE EXTENSION spinstress SCHEMA "A b"');

	# A PATH with psql on it, but not gnuplot.
	mkdir "$SCRATCH/path";
	symlink $server->{cluster}{installation}->program('psql'), "$SCRATCH/path/psql";
	my $result = finish(
		start(
			[ 'report', @short, qw(--rounds 1 -o existing -d), $server->conninfo('bare') . ' password=secret' ],
			env => { PATH => "$SCRATCH/path" }));
	is($result->{status}, 0, 'an existing server') or diag $result->{stderr};
	like($result->{stderr}, qr/Install gnuplot/, 'without gnuplot, it says what to install');
	is_deeply(files_in('existing'), \@FILES, 'and still writes the rest');
	is_deeply([ grep { saved("existing/$_") =~ /secret/ } map { s{^repeat}{repeat/run.sh}r } @FILES ],
		[], 'none of which has the password');
}

{
	my $result = finish(
		start(
			[ 'report', @short, qw(--rounds 1 --strategy tas --workload hold=0 --brief -o chosen) ],
			env => { PG_CONFIG => $server->{cluster}{installation}{pg_config} }));
	like(
		flowed($result->{stdout}) =~ s/\\ //gr,
		qr/To repeat: env .*PG_CONFIG=\S+pg_config spinstress report/,
		'the command names a server that was chosen');
}

SKIP:
{
	skip 'needs script', 2 unless find_program('script');

	local @ENV{qw(PERL COMMAND SERVER OUTPUT)} = ($^X, $COMMAND, $server->conninfo, "$SCRATCH/terminal");
	my $progress = (
		capture(
			[
				qw(script -qec),
				'$PERL $COMMAND report -d "$SERVER" -o "$OUTPUT" --brief --workers 1 --rounds 3 --duration 1ms --strategy tas --strategy ttas </dev/null >/dev/null',
				'/dev/null'
			]))[1];

	like(
		$progress,
		qr/\A(?:\r\e\[K\e\[\?7l\[[# ]{10}\] [^\r\n]+\e\[\?7h\r){18}\r\e\[K/,
		'on a terminal, progress is one line that never wraps');
	like($progress, qr/\e\[K\r\nSaved in/, 'and is gone at the end');
}

my $wide_row = q{SELECT repeat('a', 60) AS first, repeat('b', 60) AS second};

SKIP:
{
	skip 'needs script', 1 unless find_program('script');

	local @ENV{qw(PERL COMMAND SQL COLUMNS)} = ($^X, $COMMAND, $wide_row, 80);
	my $queries =
	  q{-c "$SQL" -c 'SELECT 1 AS narrow' -c '\pset format csv' -c "$SQL" -c '\pset format unaligned' -c "$SQL"};
	my (undef, $shown) =
	  capture([ qw(script -qec), "\$PERL \$COMMAND psql -qX -P pager=off $queries </dev/null", '/dev/null' ]);

	like(
		$shown =~ tr/\r//dr,
		qr/^first +\| a+\nsecond \| b+\n.*^ narrow \n.*^first,second\na+,b+\n.*^first\|second\na+\|b+\n/ms,
		'on a terminal, psql expands a wide row, but only in the aligned format');
}

for my $case (
	[ 0, qw(-X -c -t) ],
	[ 0, qw(-cselect --set x=t -Pborder=2) ],
	[ 1, qw(-XAtc SELECT) ],
	[ 1, qw(postgres --tuples) ],
	[ 1, qw(-qx) ],
	[ 1, qw(-P expanded) ],
	[ 1, qw(--pset=tuples_only=on) ])
{
	my ($expected, @arguments) = @$case;
	is(Spinstress::Command::Psql::chooses_layout(@arguments) ? 1 : 0,
		$expected, "psql @arguments " . ($expected ? 'keeps its own layout' : 'leaves the layout to us'));
}

like(
	spinstress(qw(psql -X -P columns=80 -c), $wide_row, '-c', 'SELECT acquisitions FROM spinstress_run(20, 5)')
	  ->{stdout},
	qr/^ a+ \| b+\n.*^ +100$/ms,
	'psql has room for many workers, and does not expand output that goes to a file');
is(spinstress(qw(psql -XAtc), 'SELECT 1/0')->{status}, 1, 'passes on its status');
is(clusters(), '', 'no cluster is left');

done_testing();
