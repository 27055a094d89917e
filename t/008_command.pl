# bin/spinstress, as a user meets it.

use strict;
use warnings;

use Cwd qw(getcwd);
use File::Temp qw(tempdir);
use JSON::PP qw(decode_json);
use Test::More;

use Spinstress::System qw(read_file write_file find_program spawn reap);
use TestServer qw(wait_until is_alive);

my $command = getcwd() . '/bin/spinstress';
my $server = TestServer->new;
my $pg_config = $server->{cluster}{installation}{pg_config};
my $scratch = tempdir('a b XXXX', TMPDIR => 1, CLEANUP => 1);
my @brief = ('--workers=1,2', '--duration=5ms');
my @files = qw(report.html report.txt results.csv results.json);

# The command's clusters go here, where the server's user must be able to follow.
mkdir "$scratch/tmp";
chmod 0755, $scratch, "$scratch/tmp";

sub start
{
	my ($arguments, %env) = @_;
	my %child = (stdout => File::Temp->new, stderr => File::Temp->new);

	$child{pid} =
	  spawn([ $^X, $command, @$arguments ], %child, cwd => $scratch, env => { %ENV, TMPDIR => "$scratch/tmp", %env });
	return \%child;
}

sub finish
{
	my ($child) = @_;
	return { status => reap($child->{pid}), map { ($_ => read_file($child->{$_}->filename)) } qw(stdout stderr) };
}

sub spinstress
{
	my (@arguments) = @_;
	return finish(start(\@arguments));
}

sub clusters
{
	return join ' ', glob qq{"$scratch/tmp/spinstress-*"};
}

sub files_in
{
	my ($directory) = @_;
	return [ map { s{.*/}{}r } glob qq{"$scratch/$directory/*"} ];
}

sub saved_runs
{
	my ($directory) = @_;
	return -f "$scratch/$directory/results.csv" ? read_file("$scratch/$directory/results.csv") =~ tr/\n// - 1 : 0;
}

sub fails
{
	my ($result, $status, $message, $name) = @_;
	return like("$result->{status} [$result->{stdout}] $result->{stderr}", qr/^$status \[\] .*$message/s, $name);
}

like(spinstress(@$_)->{stdout}, qr/^Usage:/m, "@$_") for ['--help'], [qw(report --help)];

for my $case (
	[ [], 'no command' ], [ ['frobnicate'], 'unknown command' ], [ [qw(report --fast)], 'unknown option' ],
	[ [qw(report extra)], 'unexpected argument' ], [ [qw(report --workers two)], 'takes numbers' ],
	[ [qw(report --rounds x)], 'invalid for option' ], [ [qw(report --duration 50)], 'needs a unit' ],
	[ [qw(builds one)], 'two pg_config' ], [ [qw(builds a b --scale 1)], 'needs --pgbench' ],
	[ [qw(report --workers 0)], 'out of range' ],
	[ [ qw(report --strategy), q{tas'); DROP TABLE t; --\\! `true` :x} ], 'unknown strategy' ])
{
	fails(spinstress(@{ $case->[0] }), 2, $case->[1], "refused: @{ $case->[0] }");
}
fails(spinstress(qw(builds ./nowhere ./nowhere)), 1, 'could not find', 'a missing pg_config');
is_deeply(files_in('.'), ['tmp'], 'none of these leaves a file');

{
	my $directory = q{it's a <b> $(dir)};
	my @arguments = ('report', @brief, qw(--rounds 7 --seed 3 --strategy postgres --strategy), 'TTAS count=2', '-o', $directory);

	# No PG variable of the user's may lead away from the throwaway cluster.
	my $result = finish(start(\@arguments, PGSERVICE => 'none', PGDATABASE => 'none', PGOPTIONS => '-c none=1'));
	is($result->{status}, 0, 'report') or diag $result->{stderr};
	is_deeply([ grep { !-s "$scratch/$directory/$_" } @files ], [], 'writes four files');
	is($result->{stdout}, read_file("$scratch/$directory/report.txt"), 'and prints the text');
	unlike($result->{stderr}, qr/[\r\e]/, 'with no progress bar off a terminal');

	my $json = decode_json(read_file("$scratch/$directory/results.json"));
	is_deeply(
		[ $json->{format_version}, scalar @{ $json->{runs} }, @{ $json->{settings} }{qw(strategies workers seed)} ],
		[ 1, 56, [ 'postgres', 'ttas count=2' ], [ 1, 2 ], 3 ],
		'results.json has the settings and every run');
	is($json->{machine}{summary}, $json->{runs}[0]{machine}, 'and the machine');

	write_file("$scratch/copy.csv", read_file("$scratch/$directory/results.csv"));
	my $again = $server->query(<<"END");
CREATE TABLE loaded OF spinstress_trial;
\\copy loaded FROM '$scratch/copy.csv' CSV HEADER
SELECT spinstress_report(array_agg(t)) FROM loaded t
END
	my $changing = qr/^ +(spins_per_delay|loops_per_us) .*/m;
	is("$again\n" =~ s/$changing//gr, $result->{stdout} =~ s/$changing//gr, 'results.csv gives the same report again');

	my $html = read_file("$scratch/$directory/report.html");
	like($html, qr/Findings.*Plots.*Tables.*Machine/s, 'the page has its sections in order');
	unlike($html, qr/<script|<link|src=|href=["'][^#]|https?:/, 'and needs nothing else');
  SKIP:
	{
		skip 'needs gnuplot', 1 unless find_program('gnuplot');
		is(scalar(() = $html =~ /<svg/g), 8, 'it has four plots for each workload');
	}

	fails(spinstress(@arguments), 1, 'earlier results', 'results are not overwritten');
	is(read_file("$scratch/$directory/report.txt"), $result->{stdout}, 'or touched');
	is(spinstress(@arguments, qw(--force --rounds 1))->{status}, 0, 'unless asked');
	is(saved_runs($directory), 8, 'and then wholly');
}

{
	require Spinstress::Page;
	my $text = q{<b>&"'`};
	my %row = (label => $text, baseline => $text, machine => "$text, 2 CPUs, x", workload => $text, strategy => 'tas',
		workers => 1, candidate => 1);
	my @contents = map { +{ section => $_, title => $text, item => $text } } qw(Findings Warnings Machine Builds);

	push @contents, { section => 'Tables', title => $text, item => "$text\t$text\n$text", study => [ \%row ] };
	unlike(Spinstress::Page::render(\@contents, {}), qr/<b>|&"/, 'text stays text in the page');
}

{
	my $env = $server->{cluster}->env;
	my $conninfo = "host='$env->{PGHOST}' port=5432 user=postgres dbname=";

	$server->query('CREATE DATABASE bare');
	fails(spinstress('report', '-d', "${conninfo}bare"), 1, 'CREATE EXTENSION spinstress', 'a database without the extension');
	fails(spinstress('report', '-d', "${conninfo}none"), 1, 'does not exist', 'a database that is not there');
	$server->{cluster}->session('bare')->query('CREATE SCHEMA "A b"; CREATE EXTENSION spinstress SCHEMA "A b"');

	# A PATH with psql on it, but not gnuplot.
	mkdir "$scratch/path";
	symlink $server->{cluster}{installation}->program('psql'), "$scratch/path/psql";
	my $result = finish(start([ 'report', @brief, qw(--rounds 1 -o existing -d), "${conninfo}bare" ], PATH => "$scratch/path"));
	is($result->{status}, 0, 'an existing server') or diag $result->{stderr};
	like($result->{stderr}, qr/Install gnuplot/, 'without gnuplot, it says what to install');
	is_deeply(files_in('existing'), \@files, 'and still writes the rest');
}

for my $signal (qw(INT TERM KILL))
{
	my $child = start([ 'report', @brief, qw(--rounds 1000 --workload hold=0 -o), $signal ]);
	wait_until('two rounds are saved', sub { saved_runs($signal) > 20 });
	my ($postmaster) = read_file(clusters() . '/data/postmaster.pid') =~ /^(\d+)/;

	kill $signal, $child->{pid};
	my $result = finish($child);
	if ($signal eq 'KILL')
	{
		ok(wait_until('the cluster is gone', sub { !clusters() && !is_alive($postmaster) }), 'SIGKILL leaves no cluster');
		next;
	}

	my $rounds = int(saved_runs($signal) / 10);
	is($result->{status}, 130, "SIG$signal");
	is(scalar(() = $result->{stdout} =~ /^  \w+ +$rounds .*[a-z]$/mg), 10, 'gives a report of the finished rounds');
	is_deeply(files_in($signal), \@files, 'and all files');
	is(clusters(), '', 'and leaves no cluster');
}

{
	my $result = spinstress('builds', $pg_config, $pg_config,
		qw(--workers 2 --duration 5ms --rounds 2 --workload hold=1us --pgbench --scale 1 --time 1 -o builds));
	is($result->{status}, 0, 'builds') or diag $result->{stderr};
	like($result->{stdout}, qr/Inconclusive against A: B with 2 workers.*B with 2 clients.*macros are the same/s,
		'sets a server against itself');
	is_deeply(files_in('builds'), \@files, 'writes four files');

	my %kinds;
	$kinds{"$_->{label} $_->{strategy} $_->{workload}"}++
	  for @{ decode_json(read_file("$scratch/builds/results.json"))->{runs} };
	like(join(';', map { "$_ x$kinds{$_}" } sort keys %kinds),
		qr/^A (pgbench [^;]* x2);A (s_lock hold=1us loops_per_us=\d+ x2);B \1;B \2\z/, 'gives both sides the same work');
}

is(spinstress(qw(psql -XAtc), 'SELECT acquisitions FROM spinstress_run(20, 5)')->{stdout}, "100\n", 'psql');
is(spinstress(qw(psql -XAtc), 'SELECT 1/0')->{status}, 1, 'passes on its status');
is(clusters(), '', 'no cluster is left');

done_testing();
