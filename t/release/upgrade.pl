# What users of each released version have stored and written goes on working.

use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use File::Temp ();
use Test::More;

use Spinstress::Server;
use Spinstress::System qw(read_file run);
use TestCommand qw(spinstress fails);
use TestServer;

my %RELEASED = (
	'spinstress--1.0.sql' => 'c75197a292c5538c0e2314f627e01390',
	'spinstress--1.0--1.1.sql' => '93eb0ec7b7c4255cb7b95d6c0ed2b86f',
	'spinstress--1.1--1.2.sql' => '51378125588918af569da5cfb525365e',
	'spinstress--1.2--1.3.sql' => 'a028d05ef33f3aeccdaadc5127460e77');
is(md5_hex(read_file($_)), $RELEASED{$_}, "the released $_ is unchanged") for sort keys %RELEASED;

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
my %added_in_1_1 = (
	last_modes => 'last_modes()',
	last_trials => 'last_trials()',
	grid => q{grid('ttas count=1|2')},
	settle => q{settle('{1}', '{tas,ttas}', '', '1ms', '1ms')},
	tune => q{tune('{1}', '{tas}', '{""}', '1ms')},
	brief => 'brief((SELECT array_agg(t) FROM runs t))');

# For each version: its functions, and those of them that take a grant.
my $granted = 'spinstress_run, spinstress_trials, spinstress_sweep, spinstress_compare, spinstress_report()';
my %VERSIONS = (
	'1.0' => [ \%calls, $granted ],
	'1.1' => [ +{ %calls, %added_in_1_1 }, "$granted, spinstress_settle, spinstress_tune" ]);
$VERSIONS{'1.3'} = $VERSIONS{'1.2'} = $VERSIONS{'1.1'};

my %SAVED_VERDICTS = (
	'1.0' => "1|inconclusive\n2|faster",
	'1.1' => "1|inconclusive\n2|faster",
	'1.2' => "2|faster\n2|faster",
	'1.3' => '2|faster');

sub connect_to
{
	my ($database) = @_;
	my $session = $cluster->session($database);

	$session->query('SET client_min_messages = error');
	return $session;
}

# Between "make install" and the update, a call works or names the update, and what was stored is there.
sub works_or_asks
{
	my ($session, $kept, $version) = @_;

	for my $name (@{ $kept->{names} })
	{
		my $answer = $session->submit("SELECT * FROM spinstress_$kept->{calls}{$name}")->answer;
		like(
			"$answer->{sqlstate} $answer->{messages}",
			qr/^00000|^55000 .*ALTER EXTENSION spinstress UPDATE/,
			"$version before the update: $name");
	}
	SKIP:
	{
		skip "the standard suite of $version needs no update, and is too long to run", 1 if $version =~ /^1\.[03]\z/;
		like(
			$session->submit('SELECT spinstress_report()')->answer->{messages},
			qr/ALTER EXTENSION spinstress UPDATE/,
			'the standard suite asks at once');
	}
	return;
}

sub still_works
{
	my ($session, $kept, $when) = @_;
	my ($calls, @names) = ($kept->{calls}, @{ $kept->{names} });

	is($session->query($kept->{query}),
		$kept->{contents}, "$when: all that was stored is there, with the same verdicts");
	is( $session->submit(
			"BEGIN; INSERT INTO kept_$_ SELECT * FROM spinstress_$calls->{$_}; INSERT INTO kept_$_ TABLE live_$_; ROLLBACK"
		)->answer->{sqlstate},
		'00000',
		"$when: $_ has its columns") for @names;
	is( $session->query(
			"BEGIN; INSERT INTO runs SELECT * FROM spinstress_trials($short); SELECT count(*) FROM runs; ROLLBACK"),
		$kept->{runs} + 2,
		"$when: trials fit the table");

	$session->query('SET ROLE tester');
	is($session->submit("SELECT * FROM spinstress_$calls->{$_}")->answer->{sqlstate},
		'00000', "$when: the role may call $_")
	  for grep { $_ ne 'profile' } @names;

	# The standard suite is too long for a test, but it must get as far as making runs.
	$session->submit('SELECT spinstress_report()');
	TestServer::wait_until('a worker runs', sub { scalar $server->workers });
	kill 'INT', $session->{pid};
	is($session->answer->{sqlstate}, '57014', "$when: and the standard suite");
	$session->query('RESET ROLE');
	return;
}

sub copy_by_dump
{
	my ($from, $to) = @_;
	my $dump = File::Temp->new;

	$server->query(qq{CREATE DATABASE "$to"});
	run([ $cluster->{installation}->program('pg_dump'), qw(-Fc -d), $from, '-f', $dump->filename ],
		env => $cluster->env);
	run([ $cluster->{installation}->program('pg_restore'), qw(--exit-on-error -d), $to, $dump->filename ],
		env => $cluster->env);
	return connect_to($to);
}

# Store something from every function.  Returns what still_works() needs to check it.
sub store
{
	my ($session, $version) = @_;
	my ($calls, $grants) = @{ $VERSIONS{$version} };
	my @names = ('run', grep { $_ ne 'run' } sort keys %$calls);

	# Before 1.3, a throughput under pgbench was the median run's, so there only the verdict has to stay.  A rate may differ in its last digit.
	my @verdicts = (
		q{(SELECT to_jsonb(v) - '{spins_per_op,sleeps_per_op,switches_per_s}'::text[],
		         ARRAY[spins_per_op, sleeps_per_op, switches_per_s]::float4[] FROM verdicts v WHERE workload !~ '^pgbench')},
		'(SELECT workload, label, verdict FROM verdicts)');
	my $query = join ';', map { "SELECT t FROM $_ t ORDER BY t::text" } qw(runs whole), @verdicts,
	  map { "kept_$_" } @names;

	$session->query(<<"END");
CREATE EXTENSION spinstress VERSION '$version';
CREATE TABLE runs OF spinstress_trial;
\\copy runs FROM 't/data/results-$version/results.csv' CSV HEADER
CREATE TABLE whole AS SELECT spinstress_run(1, 10) AS result;
CREATE VIEW verdicts AS SELECT * FROM spinstress_summary((SELECT array_agg(t) FROM runs t));
CREATE VIEW suite AS SELECT spinstress_report();
GRANT SELECT ON runs, verdicts TO tester;
GRANT EXECUTE ON FUNCTION $grants TO tester
END

	# Those that ask for the update can store nothing now.
	for my $name (@names)
	{
		my $call = "AS SELECT * FROM spinstress_$calls->{$name}";

		$session->query("CREATE TABLE kept_$name $call WITH NO DATA; CREATE VIEW live_$name $call");
		$session->submit("INSERT INTO kept_$name TABLE live_$name")->answer;
	}

	is( $session->query(
			q{SELECT string_agg(DISTINCT substr(proname, 12), ' ' ORDER BY substr(proname, 12)) FROM pg_proc WHERE proname LIKE 'spinstress%'}
		) =~ tr/_//dr,
		join(' ', sort map { tr/_//dr } @names),
		"every function of $version has its table");
	return {
		runs => read_file("t/data/results-$version/results.csv") =~ tr/\n// - 1,
		calls => $calls,
		names => \@names,
		query => $query,
		contents => $session->query($query)
	};
}

my $signatures =
  q{SELECT p.oid::regprocedure, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid) FROM pg_proc p WHERE proname LIKE 'spinstress%'};
my $objects = <<'END';
SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::text), pg_get_functiondef(p.oid),
       ARRAY(SELECT a::text FROM unnest(p.proacl) a WHERE a::text NOT LIKE 'tester=%'),
       ARRAY(SELECT (attname, atttypid::regtype)::text FROM pg_type t JOIN pg_attribute ON attrelid = typrelid
             WHERE classid = 'pg_type'::regclass AND t.oid = objid ORDER BY attnum)
FROM pg_depend LEFT JOIN pg_proc p ON classid = 'pg_proc'::regclass AND p.oid = objid
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'spinstress') ORDER BY 1
END
like($server->query($objects), qr/_spinstress_finalists/, 'a fresh installation is the newest version');
ok(-f 'spinstress--' . $server->query(q{SELECT extversion FROM pg_extension WHERE extname = 'spinstress'}) . '.sql',
	'from a script of its own');

# These lists must grow with each release.
my @older = map { /^spinstress--([\d.]+)--[\d.]+\.sql\z/ } glob 'spinstress--*.sql';
is(join(' ', sort keys %VERSIONS), "@older", 'every version that has an update script is tested here');
is(scalar keys %RELEASED, scalar @older, 'and has the checksum of its script');

# The command knows no list of versions, but compares with its own.
{
	my $set_version = q{UPDATE pg_extension SET extversion = '%s' WHERE extname = 'spinstress'};
	my $current = Spinstress::Server::extension_version();

	for my $case ([ '0.9', 'ALTER EXTENSION spinstress UPDATE' ],
		[ '1.100', 'use the command that was installed with it' ])
	{
		my ($version, $advice) = @$case;

		$server->query(sprintf $set_version, $version);
		fails(
			spinstress(qw(report -d), $server->conninfo),
			1,
			qr/version \Q$version\E .* version \Q$current\E: .*$advice/,
			"the command refuses version $version");
	}
	$server->query(sprintf $set_version, $current);
}

$server->query('CREATE ROLE tester');
for my $version (sort keys %VERSIONS)
{
	$server->query(qq{CREATE DATABASE "$version"});
	my $old = connect_to($version);
	my $kept = store($old, $version);
	my @released = split /\n/, $old->query($signatures);

	is( $old->query(q{SELECT workers, verdict FROM verdicts WHERE label IN ('backoff', 'lwlock_adaptive')}),
		$SAVED_VERDICTS{$version},
		"the runs that $version saved have their verdicts");
	works_or_asks($old, $kept, $version);
	fails(
		spinstress(qw(report -d), $server->conninfo($version)),
		1,
		'ALTER EXTENSION spinstress UPDATE',
		'the command says to update');
	still_works(copy_by_dump($version, "$version early"), $kept, "$version restored without an update");

	$old->query('ALTER EXTENSION spinstress UPDATE');
	still_works($old, $kept, "$version after the update");
	still_works(copy_by_dump($version, "$version late"), $kept, "$version restored");

	my %now = map { ($_ => 1) } split /\n/, $old->query($signatures);
	is_deeply([ grep { !$now{$_} } @released ], [], 'no function has changed its arguments, defaults or result');
	is($old->query(q{SELECT proname FROM pg_proc WHERE proname LIKE 'spinstress%' GROUP BY 1 HAVING count(*) > 1}),
		'spinstress_report', 'or gained an overload');
	is( $old->query($objects),
		$server->query($objects),
		'it has the same functions, types, comments and privileges as a fresh installation');
}

done_testing();
