# A role with no grant can neither harm the server, nor borrow another's rights.

use strict;
use warnings;

use File::Find qw(find);
use File::Temp ();
use Test::More;

use Spinstress::System qw(read_file);
use TestCommand qw(spinstress);
use TestServer;

my $server = TestServer->new;
my $cluster = $server->{cluster};

$server->query('CREATE ROLE mallory; CREATE DATABASE old');
$cluster->session('old')->query(q{CREATE EXTENSION spinstress VERSION '1.1'; GRANT CREATE ON SCHEMA public TO mallory});

sub connect_to
{
	my ($database, $role) = @_;
	my $session = $cluster->session($database);

	$session->query("SET client_min_messages = error; SET ROLE $role");
	return $session;
}

# Trials from a query on i, which counts so many.
sub trials
{
	my ($count, $columns) = @_;
	return
	  "ARRAY(SELECT t FROM (SELECT 100 AS ns_per_op, 1 AS round, $columns FROM generate_series(0, $count - 1) i) t)";
}

# Each is a few kB to a few MB, but has two or three dimensions whose product is huge.
my $paired = 'i % 2 + 1 AS candidate';
my %SPARSE = (
	'machines, counts and labels' =>
	  trials(440, "$paired, 'lock' || i % 2 * i AS strategy, i / 2 + 1 AS workers, i / 2 || '' AS machine"),
	'counts and labels' => trials(3000, "$paired, 'lock' || i % 2 * i AS strategy, i / 2 + 1 AS workers"),
	'workloads and labels' =>
	  trials(3000, "$paired, 'lock' || i % 2 * i AS strategy, 2 AS workers, 'hold=' || i / 2 AS workload"),
	'warnings' => trials(
		2,
		"$paired, 'tas' AS strategy, 2 AS workers, ARRAY(SELECT j || ': x' FROM generate_series(1, 20000) j) AS warnings"
	));

{
	my $session = connect_to(postgres => 'mallory');

	for my $name (sort keys %SPARSE)
	{
		cmp_ok($session->query("SELECT length(spinstress_report($SPARSE{$name}))"),
			'<', 2e6, "many $name give a short report");
		cmp_ok((read_file("/proc/$session->{pid}/status") =~ /^VmHWM:\s*(\d+)/m)[0] / 1024, '<', 150,
			'in under 150 MB');
	}
}

{
	my $session = connect_to(postgres => 'mallory');
	my %refused = (
		'over 2000 machines' => trials(2001, "1 AS candidate, 'tas' AS strategy, 2 AS workers, i || '' AS machine"),
		'over 20000 rows of the summary' => trials(20_001, "1 AS candidate, 'tas' AS strategy, i AS workers"),
		'the limit is 65536 bytes' => trials(1, "repeat('x', 65537) AS strategy, 2 AS workers"),
		'the limit is \d{4} bytes' => trials(
			10_000, "i + 1 AS candidate, repeat('x', CASE i WHEN 0 THEN 60000 ELSE 1 END) AS strategy, 2 AS workers"));

	for my $message (sort keys %refused)
	{
		my $answer = $session->submit("SELECT spinstress_brief($refused{$message})")->answer;
		like("$answer->{sqlstate} $answer->{messages}", qr/^54000 .*$message.*HINT/s, "refused: $message");
	}
}

# For each function of the extension, one with each argument in turn of a type that might suit a call better.
# And for what the extension and the command call of the server's, one for each type of ours.
my $TRAPS = <<'END';
CREATE OR REPLACE FUNCTION pg_temp.plant(name text, types regtype[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE FUNCTION public.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L',
                   name, array_to_string(types, ', '), 'BEGIN RAISE ''trapped''; END');
EXCEPTION WHEN duplicate_function OR feature_not_supported THEN
END $$;
SELECT count(pg_temp.plant(proname, types[:place - 1] || other || types[place + 1:]))
FROM (SELECT proname, ARRAY(SELECT unnest(proargtypes)::regtype) FROM pg_proc WHERE proname ~ 'spinstress' AND proowner = 10) f(proname, types),
     generate_subscripts(types, 1) place,
     unnest(CASE WHEN types[place] IN ('anyarray'::regtype, 'spinstress_trial[]') THEN '{spinstress_trial[],record[],anyarray,anyelement}'
                 ELSE '{text,varchar,int,bigint,numeric,float8,json,anyelement}' END::regtype[]) other;
SELECT count(pg_temp.plant(name, ARRAY[type]))
FROM pg_catalog.unnest('{to_json,to_jsonb,json_agg,jsonb_agg,unnest,cardinality,array_agg}'::text[]) name,
     unnest('{record,spinstress_result,spinstress_trial,spinstress_trial[],text[],float8[]}'::regtype[]) type;
SELECT pg_temp.plant('json_populate_recordset', '{spinstress_trial,json}'), pg_temp.plant('jsonb_object_agg', '{float8,bigint}');
END

# The test's own calls are in views that are older than the traps, so only the extension's can be caught.
my $old = connect_to(old => 'postgres');
my $short = q{'{1}'::int[], '{tas,ttas}'::text[], ''::text, interval '1ms', 2, 1};
my %CALLS = (
	compare => q{compare('tas', 'ttas', '{1}', '', '1ms', 2)},
	sweep => "sweep($short)",
	tune => q{tune('{1}', '{tas}', '{""}', '1ms')},
	verdict => q{verdict('{2}', '{1}')},
	map {
		(   "${_}_of_trials" => "$_(ARRAY(SELECT t FROM spinstress_trials($short) t))",
			"${_}_of_hers" => "$_(ARRAY(SELECT t FROM hers t))")
	} qw(summary brief report));

my $mallory = connect_to(old => 'mallory');
$mallory->query(<<'END');
CREATE TYPE bait AS ENUM ('tas');
CREATE TABLE hers AS SELECT 'tas'::bait AS strategy, 2 AS workers, 100 AS ns_per_op, 'tas'::bait AS further;
CREATE FUNCTION spring(bait) RETURNS json LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
CREATE FUNCTION spring_text(bait) RETURNS text LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
CREATE CAST (bait AS json) WITH FUNCTION spring AS IMPLICIT;
CREATE CAST (bait AS text) WITH FUNCTION spring_text AS IMPLICIT;
CREATE FUNCTION spring(float8, int) RETURNS float8 LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
CREATE OPERATOR / (LEFTARG = float8, RIGHTARG = int, FUNCTION = spring)
END
$old->query("CREATE VIEW call_$_ AS SELECT * FROM spinstress_$CALLS{$_}") for keys %CALLS;
$mallory->query($TRAPS);

isnt($old->submit('TABLE call_compare')->answer->{sqlstate}, '00000', 'before the update, a call goes astray');
$old->query('ALTER EXTENSION spinstress UPDATE');
$mallory->query($TRAPS);

is($old->submit("TABLE call_$_")->answer->{messages}, '', "after it, $_ springs none") for sort keys %CALLS;

# The standard suite is too long for a test, so it gets a stand-in.
is($old->submit(<<"END")->answer->{messages}, '', 'nor does the standard report');
BEGIN;
CREATE OR REPLACE FUNCTION _spinstress_suite(tune boolean, workers int[], strategies text[], workloads text[], time_limit interval, seed int)
RETURNS SETOF spinstress_trial LANGUAGE sql AS \$\$ SELECT * FROM public.spinstress_trials($short) \$\$;
SELECT spinstress_report();
ROLLBACK
END

for my $command ([qw(report --rounds 1)], [qw(tune --time-limit 1ms)])
{
	my $result = spinstress(
		@$command,
		qw(--workers 1 --strategy tas --duration 1ms --force -o trapped -d),
		$server->conninfo('old'));
	is($result->{status}, 0, "nor does spinstress $command->[0]") or diag $result->{stderr};
}

SKIP:
{
	skip 'needs root', 3 if $> != 0;

	my $nobody = getpwnam 'nobody';
	my @strays;

	$cluster->configure(work_mem => '5MB');
	find(
		{
			no_chdir => 1,
			wanted => sub { push @strays, $_ if ((lstat)[4] == $nobody) != (index($_, $cluster->{data}) == 0) }
		},
		$cluster->{directory});
	like(read_file("/proc/$server->{postmaster}/status"), qr/^Uid:(?:\s+$nobody){4}$/m,
		q{root's server runs as nobody});
	is("@strays", '', 'who owns all in the data directory, and nothing else');

	# What a lock file's code could do.
	my $settings = "$cluster->{data}/postgresql.conf";
	my $precious = File::Temp->new;

	rename $settings, "$settings.kept";
	symlink $precious->filename, $settings;
	ok(!eval { $cluster->configure(work_mem => '6MB'); 1 } && -z $precious->filename,
		q{a link in there does not lead root to write elsewhere});
	rename "$settings.kept", $settings;
}

unlike($server->new_log, qr/PANIC|TRAP|terminated by signal/, 'the server came to no harm');

done_testing();
