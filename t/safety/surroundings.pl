# Runs in every kind of server, transaction and installation.

use strict;
use warnings;

use File::Temp ();
use Test::More;

use Spinstress::System qw(read_file write_file capture);
use TestServer;

my $server = TestServer->new;
my $cluster = $server->{cluster};
my $installation = $cluster->{installation};
my $short = $server->run_sql('postgres', iters => 100);

sub restart_with
{
	my ($change) = @_;
	$cluster->stop('fast') or die "could not stop the server\n";
	$change->();
	$cluster->start;
	return $server->after_start;
}

sub refuses
{
	my ($sql, @expected) = @_;
	$server->caller_session->submit($sql);
	return $server->fails_with(@expected);
}

# First, while the value is low enough for a rise to show.
$server->query('SELECT count(spinstress_run(7, 1000)) FROM generate_series(1, 100)');
$server->unharmed('many runs');

for my $workers (8, 1024)
{
	my $needed = $workers + 1;
	refuses(
		"SELECT spinstress_run($workers, 1)",
		'53400',
		qr/$workers wanted, 7 free\n.*max_worker_processes to at least $needed /,
		"$workers workers");
}
refuses(q{SELECT spinstress_trials('{1,8}')}, '53400', qr/8 wanted, 7 free/, 'trials check their slots first');
$server->after_exits;
$server->unharmed('too few slots');

is($server->query("BEGIN READ ONLY; $short; COMMIT"), 300, 'a read-only transaction');

{
	my $force = $server->query('SHOW server_version_num') < 160_000 ? 'force_parallel_mode' : 'debug_parallel_query';
	is($server->query("SET $force = on; $short; RESET $force"), 300, 'with parallel query forced');
	unlike($server->query("SET $force = on; EXPLAIN $short; RESET $force"),
		qr/Gather/, 'a run is never in a parallel plan');
	$server->unharmed('parallel query');
}

{
	$server->query('CREATE DATABASE other');
	my $other = $cluster->session('other');
	$other->query('CREATE EXTENSION spinstress');
	$server->start_run('sysv');
	my $answer = $other->submit($short)->answer;
	like("$answer->{sqlstate} $answer->{messages}", qr/^55006 .*another spinstress run/, 'a second run is refused');
	ok(defined $server->semaphore_set, 'and leaves the first one its semaphores');
	kill 'INT', $server->{caller}{pid};
	$server->fails_with('57014', qr//, 'the first run goes on until cancelled');
	is($other->query($short), 300, 'then the second can run');
	undef $other;
	$server->after_exits;
	$server->unharmed('two runs');
}

{
	my ($library) = glob qq{"$cluster->{directory}/root$installation->{pkglibdir}/spinstress.*"};
	my $bytes = read_file($library);

	rename $library, "$library.aside" or die "$!\n";
	refuses($short, '53000', qr/worker \d could not be started, or exited before it was ready/, 'the library is gone');

	ok($bytes =~ s/(spinstress build )\d/${1}x/, 'the library names its build');
	write_file($library, $bytes);
	chmod 0755, $library;
	refuses($short, '55000', qr/different build.*Reconnect/s, 'the library is replaced');
	$server->drop_caller;
	is($server->caller_session->query($short), 300, 'a new connection works with it');
	rename "$library.aside", $library or die "$!\n";
	$server->drop_caller;
	$server->after_exits;
	$server->unharmed('library replaced');
}

# Anything that a function finds through the search_path, or in its own schema
# without an exact match, is a trap.
{
	$server->query('CREATE DATABASE hostile');
	my $session = $cluster->session('hostile');
	$session->query(<<'END');
CREATE SCHEMA "my schema";
CREATE EXTENSION spinstress SCHEMA "my schema";
CREATE SCHEMA trap;
DO $$
DECLARE
    f record;
BEGIN
    FOR f IN SELECT proname, oidvectortypes(proargtypes) AS arguments FROM pg_proc
             WHERE (proname LIKE '%spinstress%' AND proname <> 'spinstress_verdict')
                OR proname IN ('clock_timestamp', 'gen_random_uuid', 'sqrt', 'cardinality', 'to_jsonb')
    LOOP
        EXECUTE format('CREATE FUNCTION trap.%I(%s) RETURNS int LANGUAGE plpgsql AS %L',
                       f.proname, f.arguments, 'BEGIN RAISE ''trapped''; END');
    END LOOP;
END $$;
CREATE FUNCTION trap.divide(float8, float8) RETURNS float8 LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
CREATE OPERATOR trap./ (LEFTARG = float8, RIGHTARG = float8, FUNCTION = trap.divide);
CREATE TEMP TABLE spinstress_trial (trap int);
SET search_path = trap, pg_catalog;
SET client_min_messages = error;
END
	like(
		$session->query(<<'END'), qr/^inconclusive\n.*Tables.*To repeat/s, 'another schema, and a hostile search_path');
SELECT verdict FROM "my schema".spinstress_compare('tas', 'ttas', '{1}', duration => '5ms', rounds => 2);
SELECT "my schema".spinstress_report(array_agg(t))
FROM "my schema".spinstress_trials('{1,2}', '{tas,ttas}', duration => '5ms', rounds => 7) t
END
}

$server->query('CREATE ROLE visitor');
refuses("SET ROLE visitor; SELECT spinstress_$_; RESET ROLE", '42501', qr/permission denied/, "$_ is not for everyone")
  for 'run(1, 1)', 'trials()', 'sweep()', q{compare('tas', 'tas')}, 'report()', q{profile('1ms')}, 'settle()', 'tune()';
refuses(
	"SET ROLE visitor; SELECT _spinstress_$_; RESET ROLE",
	'42501', qr/permission denied for function spinstress_run/,
	"nor is _$_")
  for 'claim()', q{make_step(1, 'tas', '', '1ms', false, false)}, q{suite(false, '{1}', '{tas}', '{""}', '1s', 1)},
  q{begin_design(false, '{1}', false, 1, NULL, false, 1)};

{
	my $cflags = q{SELECT value IS NULL FROM spinstress_machine() WHERE name = 'cflags'};
	my $summary = q{SELECT value FROM spinstress_machine() WHERE name = 'summary'};

	is($server->query("$cflags; SET ROLE visitor; $cflags; RESET ROLE"),
		"f\nt", 'cflags is hidden from those who may not read pg_config');
	is( $server->query("SET ROLE visitor; $summary; RESET ROLE"),
		$server->query($summary),
		'but the machine is the same to them');
	is($server->query("GRANT EXECUTE ON FUNCTION pg_config TO visitor; SET ROLE visitor; $cflags; RESET ROLE"),
		'f', 'and shown to those who may');
}

SKIP:
{
	my $report =
	  q{SELECT spinstress_report(array_agg(t)) FROM (VALUES ('tas', 1, 5.0, 'hold=1us')) t(strategy, workers, ns_per_op, workload)};

	skip 'this server has only standard strings', 1 if $server->query('SHOW server_version_num') >= 190_000;
	is( $server->query("SET standard_conforming_strings = off; $report; RESET standard_conforming_strings"),
		$server->query($report),
		'a report does not depend on standard_conforming_strings');
}

# Conda rewrites the paths in an executable as it installs it, and pads them with zero bytes.
# We do the same to the compiler's flags, which are a long string in every build.
{
	my $postgres = "$cluster->{bindir}/postgres";
	my $original = read_file($postgres);
	my $cflags = $server->query(q{SELECT setting FROM pg_config WHERE name = 'CFLAGS'});

	# Restart with other bytes in the executable.  A new file is needed, since the old one is running.
	my $install = sub {
		my ($bytes) = @_;
		write_file("$postgres.new", $bytes);
		chmod 0755, "$postgres.new";
		return restart_with(sub { rename "$postgres.new", $postgres or die "could not replace $postgres: $!\n" });
	};
	my $build_in = sub {
		my ($prefix, $patch) = @_;
		my $bytes = $original;
		my $padded = pack 'a' . length $cflags, "-O2 -isystem $prefix/include";

		$bytes =~ s/\Q$cflags\E/$padded/ or die "the executable does not contain its flags\n";
		$patch->(\$bytes) if $patch;
		$install->($bytes);
		return $server->query(q{SELECT value FROM spinstress_machine() WHERE name = 'summary'});
	};

	my $summary = $build_in->('/opt/pg');
	is($build_in->('/home/somebody/envs/pg'), $summary, 'a build has the same hash wherever it is installed');
	isnt($build_in->('/opt/pg', sub { ${ $_[0] } =~ s/stuck spinlock/Stuck spinlock/ }),
		$summary, 'and another hash if one byte elsewhere differs');
	$install->($original);
}

for my $type (qw(sysv mmap posix))
{
	restart_with(sub { $cluster->configure(dynamic_shared_memory_type => $type) });
	is($server->query($server->run_sql($_, iters => 300, workload => 'stall=100us stall_every=50')),
		900, "$type memory, $_")
	  for qw(postgres futex pthread lwlock);

	# Pages that were not touched beforehand fault in every run.  Those of a mapped file also fault
	# in the rare run during which the kernel writes the file out, so the median of five is judged.
	my @faults = sort { $a <=> $b } map { $server->query(<<'END') } 1 .. 5;
SELECT FROM spinstress_run(2, 200000, 'postgres', 'locks=4096 cachelines=8 latency=on') WHERE acquisitions < 0;
SELECT sum(minor_faults) FROM spinstress_last_workers()
END
	cmp_ok($faults[2], '<', 300, "$type memory takes no page faults while timed");
	$server->unharmed("$type memory");
}

restart_with(sub { $cluster->configure(min_dynamic_shared_memory => '8MB') });
is($server->query($short), 300, 'memory that is used again') for 1 .. 2;

restart_with(sub { $cluster->configure(max_worker_processes => 3) });
refuses(
	'SELECT max(workers) FROM spinstress_plan()',
	'00000',
	qr/counts stop at 2 .*max_worker_processes/s,
	'default worker counts say when they are cut short');

restart_with(
	sub {
		$cluster->configure(max_worker_processes => 8);
		my $input = File::Temp->new;
		write_file($input->filename, "$short\n");
		my (undef, $output) = capture([ $cluster->{postgres}, '--single', '-D', $cluster->{data}, 'postgres' ],
			$cluster->as_server, stdin => $input);
		like($output, qr/ERROR: .* single-user mode\n.*HINT/, 'single-user mode');
	});

restart_with(sub { write_file("$cluster->{data}/standby.signal", '') });
is($server->query('SELECT pg_is_in_recovery()'), 't', 'a hot standby');
is($server->query($server->run_sql($_, workers => 1, iters => 100)), 100, "$_ on a standby") for $server->strategies;
like(
	$server->query(q{SELECT spinstress_report(array_agg(t)) FROM spinstress_trials(duration => '1ms', rounds => 1) t}),
	qr/Tables/, 'default trials, and their report, on a standby');
$server->unharmed('standby');

done_testing();
