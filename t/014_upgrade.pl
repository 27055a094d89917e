# What users of version 1.0 have stored and written goes on working.

use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use File::Temp ();
use Test::More;

use Spinstress::System qw(read_file run);
use TestCommand qw(spinstress fails);
use TestServer;

is(md5_hex(read_file('spinstress--1.0.sql')), 'c75197a292c5538c0e2314f627e01390', 'the released script is unchanged');

my $server = TestServer->new;
my $cluster = $server->{cluster};
my $short = q{'{1}', '{tas,ttas}', '', '1ms', 1};
my %calls = (
	run => q{run(2, 1000, 'tas', 'latency=on')},
	last_workers => 'last_workers()',
	last_histogram => 'last_histogram()',
	strategies => 'strategies()',
	options => 'options()',
	machine => 'machine()',
	delays => 'delays()',
	profile => q{profile('1ms')},
	plan => "plan($short)",
	trials => "trials($short)",
	sweep => "sweep($short)",
	compare => q{compare('tas', 'ttas', '{1}', '', '1ms', 1)},
	verdict => q{verdict('{2}', '{1}')},
	summary => 'summary((SELECT array_agg(t) FROM runs t))',
	report => 'report((SELECT array_agg(t) FROM runs t))');
my @names = ('run', grep { $_ ne 'run' } sort keys %calls);

sub connect_to
{
	my ($database) = @_;
	my $session = $cluster->session($database);

	$session->query('SET client_min_messages = error');
	return $session;
}

$server->query("CREATE DATABASE $_") for qw(old restored restored_early);
$server->query('CREATE ROLE tester');
my $old = connect_to('old');

$old->query(<<'END');
CREATE EXTENSION spinstress VERSION '1.0';
CREATE TABLE runs OF spinstress_trial;
\copy runs FROM 't/data/results-1.0/results.csv' CSV HEADER
CREATE TABLE whole AS SELECT spinstress_run(1, 10) AS result;
CREATE VIEW verdicts AS SELECT * FROM spinstress_summary((SELECT array_agg(t) FROM runs t));
CREATE VIEW suite AS SELECT spinstress_report();
GRANT SELECT ON runs, verdicts TO tester;
GRANT EXECUTE ON FUNCTION spinstress_run, spinstress_trials, spinstress_sweep,
    spinstress_compare, spinstress_report() TO tester
END
$old->query("CREATE TABLE kept_$_ AS SELECT * FROM spinstress_$calls{$_}; CREATE VIEW live_$_ AS SELECT * FROM spinstress_$calls{$_}") for @names;

is($old->query(q{SELECT string_agg(DISTINCT substr(proname, 12), ' ' ORDER BY substr(proname, 12)) FROM pg_proc WHERE proname LIKE 'spinstress%'}) =~ tr/_//dr,
	join(' ', sort map { tr/_//dr } @names), 'every function of 1.0 has its table');

my $stored = join ';', map { "SELECT t FROM $_ t ORDER BY t::text" } qw(runs whole verdicts), map { "kept_$_" } @names;
my $before = $old->query($stored);

sub still_works
{
	my ($session, $when) = @_;

	is($session->query($stored), $before, "$when: all that was stored is there, with the same verdicts");
	is($session->submit("BEGIN; INSERT INTO kept_$_ SELECT * FROM spinstress_$calls{$_}; INSERT INTO kept_$_ TABLE live_$_; ROLLBACK")->answer->{sqlstate},
		'00000', "$when: $_ has its columns")
	  for @names;
	is($session->query("BEGIN; INSERT INTO runs SELECT * FROM spinstress_trials($short); SELECT count(*) FROM runs; ROLLBACK"), 34, "$when: trials fit the table");

	$session->query('SET ROLE tester');
	is($session->submit("SELECT * FROM spinstress_$calls{$_}")->answer->{sqlstate}, '00000', "$when: the role may call $_")
	  for grep { $_ ne 'profile' } @names;

	# The standard suite is too long for a test, but it must get as far as making runs.
	$session->submit('SELECT spinstress_report()');
	TestServer::wait_until('a worker runs', sub { scalar $server->workers });
	kill 'INT', $session->{pid};
	is($session->answer->{sqlstate}, '57014', "$when: and the standard suite");
	$session->query('RESET ROLE');
	return;
}

sub dump_into
{
	my ($database) = @_;
	my $dump = File::Temp->new;

	run([ $cluster->{installation}->program('pg_dump'), qw(-Fc -d old -f), $dump->filename ], env => $cluster->env);
	run([ $cluster->{installation}->program('pg_restore'), qw(--exit-on-error -d), $database, $dump->filename ], env => $cluster->env);
	return connect_to($database);
}

is($old->query(q{SELECT workers, verdict FROM verdicts WHERE label = 'backoff'}), "1|inconclusive\n2|faster", 'the saved runs have their verdicts');
still_works($old, 'before the update');
fails(spinstress(qw(report -d), $server->conninfo('old')), 1, 'ALTER EXTENSION spinstress UPDATE', 'the command says to update');
still_works(dump_into('restored_early'), 'restored without an update');

my $signatures = q{SELECT p.oid::regprocedure, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid) FROM pg_proc p WHERE proname LIKE 'spinstress%'};
my @released = split /\n/, $old->query($signatures);

$old->query('ALTER EXTENSION spinstress UPDATE');
still_works($old, 'after the update');
still_works(dump_into('restored'), 'restored');

my %now = map { ($_ => 1) } split /\n/, $old->query($signatures);
is_deeply([ grep { !$now{$_} } @released ], [], 'no function has changed its arguments, defaults or result');
is($old->query(q{SELECT proname FROM pg_proc WHERE proname LIKE 'spinstress%' GROUP BY 1 HAVING count(*) > 1}), 'spinstress_report', 'or gained an overload');

my $objects = <<'END';
SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::text), pg_get_functiondef(p.oid),
       ARRAY(SELECT a::text FROM unnest(p.proacl) a WHERE a::text NOT LIKE 'tester=%')
FROM pg_depend LEFT JOIN pg_proc p ON classid = 'pg_proc'::regclass AND p.oid = objid
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'spinstress') ORDER BY 1
END
like($server->query($objects), qr/spinstress_settle/, 'a fresh installation is the newest version');
is($old->query($objects), $server->query($objects), 'and has the same objects and privileges as an updated one');

done_testing();
