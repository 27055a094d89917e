# "report --pgbench" and "tune --pgbench": strategies that take turns in a real server.

use strict;
use warnings;

use List::Util qw(all any sum0 uniq);
use Test::More;

use ProbeLibrary;
use ShortLongRuns;
use Spinstress::System qw(read_file write_file capture);
use TestCommand
  qw(start finish spinstress fails clusters files_in saved record start_of first_round_seconds flowed $SCRATCH);
use TestServer;

my $server = TestServer->new;
my $cluster = $server->{cluster};

write_file(
	"$SCRATCH/init.sql",
	ProbeLibrary::declarations(
		@$cluster{qw(installation directory)},
		map { "probe_held_$_(int) RETURNS void" } qw(lock header)));
write_file("$SCRATCH/$_.sql", "SELECT probe_held_$_(5000);\n") for qw(lock header);
write_file("$SCRATCH/idle.sql", "SELECT 1;\n\\sleep 1 ms\n");

my @held = qw(--init init.sql --scale 1 --workers 1);
my @idle = qw(--script idle.sql --scale 1);

sub strategies
{
	my (@strategies) = @_;
	return map { ('--strategy', $_) } @strategies;
}

for my $case (
	[ [qw(report --pgbench -d x)], '--dbname, not both' ],
	[ [qw(tune --pgbench-only -d x)], '--dbname, not both' ],
	[ [qw(report --pgbench --lock idle.sql)], 'builds --pgbench' ],
	[ [qw(report --pgbench-only --workload hold=1us)], 'is for the microbenchmark' ],
	[ [qw(report --pgbench --protocol x)], 'takes one of' ],
	[ [qw(tune --set work_mem=1MB)], 'needs --pgbench' ],
	[ [qw(report --from x --pgbench)], 'makes no runs' ],
	[ [qw(report --pgbench --strategy ticket)], 'another lock word.*builds --pgbench' ],
	[ [qw(tune --pgbench --strategy atomic)], 'no lock' ],
	[ [qw(report --pgbench --strategy s_lock)], 'would be replaced' ],
	[ [ qw(report --pgbench --strategy), 'tas extra=1us' ], 'every acquisition' ],
	[ [ qw(report --pgbench --strategy), 'tas hold=1us' ], q{microbenchmark's workload} ])
{
	fails(spinstress(@{ $case->[0] }), 2, $case->[1], "refused: @{ $case->[0] }");
}

# Each transaction of this load has one wait, for a lock that is held for 5 ms.  A buffer header has a loop of its own.
for my $case ([ lock => 'probe_held_lock' ], [ header => 'LockBufHdr' ])
{
	my ($load, $function) = @$case;
	my %tests = (
		'postgres spins=7' => sub { abs($_[0]{spins} / $_[0]{sleeps} - 7) < 2 },
		'postgres spins=1000000000' => sub { $_[0]{sleeps} == 0 && $_[0]{spins} > 0 },
		postgres => sub {
			$_[0]{sleeps} > 0
			  && $_[0]{spins} / $_[0]{sleeps} > 9
			  && $_[0]{spins} <= 1000 * ($_[0]{sleeps} + $_[0]{contended} + 3);
		},
		'tas park=never' => sub { $_[0]{sleeps} == 0 && $_[0]{spins} > 0 },
		yield =>
		  sub { abs($_[0]{sleeps} - $_[0]{spins} - ($load eq 'lock' ? $_[0]{contended} : 0)) < 0.1 * $_[0]{sleeps} + 6 }
		,
		'ttas spins=1 first_sleep=40ms' => sub { abs($_[0]{sleeps} - $_[0]{contended}) <= 3 && $_[0]{longest} >= 40e6 }
	);
	my @order = ('postgres', sort grep { $_ ne 'postgres' } keys %tests);
	my $result = spinstress(qw(report --pgbench-only --rounds 3 --seed 1 --duration 150ms --force -o held),
		"--script=$load.sql", @held, strategies(@order));
	my $record = record('held');

	is($result->{status}, 0, 'a report from slices alone') or diag $result->{stderr};
	for my $strategy (@order)
	{
		my @runs = grep { $_->{strategy} eq $strategy } @{ $record->{runs} };
		my %sum = map {
			my $column = $_;
			($column => sum0 map { $_->{$column} } @runs)
		} qw(spins sleeps contended);

		($sum{longest}) = sort { $b <=> $a } map { $_->{wait_max_ns} } @runs;
		ok(@runs == 3 && $tests{$strategy}->(\%sum), "the server waits as $strategy does") or diag explain \@runs;
	}
	ok( (   all { $_->{contended} <= $_->{acquisitions} + 1 && $_->{acquisitions} <= $_->{elapsed_ms} / 5 + 1 }
			  @{ $record->{runs} })
		  && (any { $_->{contended} > 0 } @{ $record->{runs} }),
		'transactions and waits are counted, and no more than there can be');
	ok( (all { $_->{duration} eq '00:00:00.15' && $_->{elapsed_ms} > 0 } @{ $record->{runs} })
		  && first_round_seconds('held') >= 0.15 * @order,
		'a run has its --duration');
	ok(@{ $record->{verdicts} } == 6 && (all { $_->{workload} =~ /pgbench/ } @{ $record->{verdicts} }),
		'all verdicts are on pgbench');

	my ($waits) = @{ $record->{spinlock_waits} };
	ok($waits->{share} > 0 && $waits->{share} <= 1 && $waits->{per_second} > 0 && $waits->{per_second} <= 210,
		'the planted waits are found')
	  or diag explain $waits;
	like(
		$result->{stderr},
		qr/1 client waited for a spinlock .* of the time \(<?[\d.]+% to [\d.]+%\), mostly in $function\./,
		'with their margin and their place');
	like($result->{stdout}, qr/^  $function +[\d.]+%$/m, 'which the report has too');
	like(flowed($result->{stdout}), qr{ longest wait fairness 1 client postgres [\d.]+ms }, 'and the longest');
	unlike(flowed($result->{stdout}), qr/were not seen/, 'with no caveat');
	is(spinstress(qw(report --brief --from held --force -o again))->{stdout},
		saved('held/brief.txt'), 'saved results say the same');
}

{
	spinstress(qw(report --pgbench-only --rounds 5 --seed 1 --duration 50ms --script lock.sql -o after),
		@held, strategies('postgres', 'postgres spins=1000000000'));
	my @runs = @{ record('after')->{runs} };
	my @following = grep { $_->{candidate} == 1 } @runs[ grep { $_ % 2 } 0 .. $#runs ];

	ok(@following && (all { $_->{spins} <= 1000 * ($_->{sleeps} + $_->{contended} + 2) } @following),
		'fixed spins end with their slice');
}

# Each transaction leaves a file, whose name tells when and how it ran.
{
	mkdir "$SCRATCH/seen";
	chmod 0777, "$SCRATCH/seen";
	write_file("$SCRATCH/note.sql", <<"END");
CREATE FUNCTION note(scale int) RETURNS void LANGUAGE plpgsql AS \$\$ BEGIN
    EXECUTE format('COPY (SELECT) TO %L', '$SCRATCH/seen/' || concat_ws(',', extract(epoch FROM clock_timestamp()),
        extract(epoch FROM pg_postmaster_start_time()), current_setting('work_mem'), scale, current_query() ~ '[\$]1',
        (SELECT count(*) FROM pg_prepared_statements), current_setting('plpgsql.check_asserts')));
    PERFORM pg_sleep(0.002);
END \$\$;
END
	write_file("$SCRATCH/noted.sql", "SELECT note(:scale);\n");
	my $result = spinstress(
		qw(report --pgbench --quick --rounds 3 --duration 20ms --workload hold=1us --init note.sql --script noted.sql -o both),
		qw(--scale 2 --protocol extended --set work_mem=7MB --set shared_preload_libraries=plpgsql),
		qw(--set plpgsql.check_asserts=off));
	my @seen = map { [ split /,/ ] } @{ files_in('seen') };
	my @slices = grep { $_->{workload} =~ /^pgbench noted\.sql/ } @{ record('both')->{runs} };
	my @microbenchmark = grep { $_->{workload} eq 'hold=1us' } @{ record('both')->{runs} };
	my $during = sub {
		my ($run) = @_;
		my $start = start_of($run);

		return grep { $_->[0] >= $start && $_->[0] <= $start + $run->{elapsed_ms} / 1000 } @seen;
	};
	my %rounds_of;

	is($result->{status}, 0, 'a report from slices and the microbenchmark') or diag $result->{stderr};
	is_deeply([ uniq map { "@$_[2..6]" } @seen ], ['7MB 2 t 0 off'], 'the load has its settings, scale and protocol');
	is( join(' ', sort { $a cmp $b } uniq map { $_->{strategy} } @slices),
		'backoff postgres tas yield',
		'the default strategies');
	ok((any { $_->{strategy} eq 'yield' } @microbenchmark) && (any { $_->{strategy} eq 'ticket' } @microbenchmark),
		'which the microbenchmark runs beside its own');
	ok((all { $_->{workers} > 1 } @slices) && (any { $_->{workers} == 1 } @microbenchmark),
		'by default no client is alone');

	for my $slice (@slices)
	{
		$rounds_of{ $_->[1] }{"@$slice{qw(workers round)}"} = 1 for $during->($slice);
	}
	ok(keys %rounds_of >= 3 && (all { keys %$_ == 1 } values %rounds_of), 'each round has its own start of the server');
	is(scalar(map { $during->($_) } @microbenchmark), 0, 'and pgbench is off while the microbenchmark runs');
	like(
		flowed(saved('both/brief.txt')),
		qr/^Under pgbench(?!.*hold=1us,).* under pgbench noted\.sql/,
		'the brief is about pgbench alone');
}

{
	my $result = spinstress(qw(tune --pgbench --workers 1 --time-limit 3s --brief -o idle), @idle);

	like(
		$result->{stderr},
		qr/too little for a strategy to matter.*candidates still in/s,
		'a load that never waits is announced before the runs');
	like(flowed($result->{stdout}), qr/^Keep the server's settings \(postgres\)/, 'and tune keeps postgres');
	is(record('idle')->{recommended}, 'postgres', 'also in results.json');
	ok((all { $_->{workload} =~ /^pgbench/ } @{ record('idle')->{runs} }), 'having searched in the server alone');

	spinstress(qw(report --pgbench-only --workers 1 --rounds 2 --time 1 --strategy tas -o long), @idle);
	cmp_ok(first_round_seconds('long'), '>=', 1, q{--time is a run's length too});
	ok(!exists record('long')->{recommended}, 'only a search recommends');
}

# This script fails once the server has been restarted for the measuring.
write_file("$SCRATCH/start.sql", "CREATE TABLE first AS SELECT pg_postmaster_start_time() AS start;\n");
write_file("$SCRATCH/fails.sql", "SELECT 1 / (start = pg_postmaster_start_time())::int FROM first;\n");
fails(
	finish(
		start(
			[qw(report --pgbench-only --init start.sql --script fails.sql --scale 1 -o fails)],
			env => { PG_COLOR => 'always' })),
	1,
	'pgbench: error: .*division by zero',
	q{a client that fails later ends the command with pgbench's words, whatever PG_COLOR says});

# PR_SET_MDWE is a policy against writable code, on Linux 6.3 and later.
SKIP:
{
	my @deny = ($^X, '-e', 'require "syscall.ph"; syscall(&SYS_prctl, 65, 1, 0, 0, 0) == 0 and exec @ARGV; exit 1');

	skip 'this system has no such policy', 1 if (capture([ @deny, 'true' ]))[0];
	fails(
		finish(start([qw(report --pgbench)], through => \@deny)),
		2,
		'does not let a process change its own code.*builds --pgbench',
		'a system that forbids the swap');
}

# A page of code that a process has changed no longer belongs to the file.
sub code_is_changed
{
	my ($session) = @_;
	my @kb = read_file("/proc/$session->{pid}/smaps") =~ m{r-xp .*/postgres\n(?:.*\n)*?Anonymous: +(\d+)}g;
	return sum0(@kb) > 0 ? 'changed' : 'intact';
}

# What becomes of the code, and of a call, with these libraries preloaded.
sub with_preloaded
{
	my (@libraries) = @_;

	$cluster->stop('fast');
	$cluster->configure(shared_preload_libraries => join ',', @libraries);
	$cluster->start;

	my $session = $cluster->session;
	my $library = $libraries[1] // 'spinstress_swap';
	my $answer = $session->submit(<<"END")->answer;
LOAD 'spinstress';
CREATE FUNCTION pg_temp.spinstress_wait_by(text, bytea, int) RETURNS void AS '$library' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_waits() RETURNS json AS '$library' LANGUAGE C;
SELECT pg_temp.spinstress_waits(), pg_temp.spinstress_wait_by('postgres', '', 1), pg_temp.spinstress_wait_by('lwlock', '', 1)
END
	return code_is_changed($session) . " $answer->{sqlstate} $answer->{messages}$answer->{output}";
}

like(
	with_preloaded(qw(spinstress spinstress_swap)),
	qr/^intact 0A000 .*not preloaded into a throwaway/s,
	'no other cluster is changed');
$cluster->mark('spinstress_throwaway');
like(with_preloaded('spinstress'), qr/^intact 0A000 /, 'nor is a marked one by the extension, or by LOAD');
like(with_preloaded(qw(spinstress spinstress_swap)), qr/^changed 00000 .*"covers_loops":1/, 'but by its own library');

# Return a copy of the library that overwrites some other function in place of this one.
# Each has its own file, since a server that still runs may have mapped another.
sub misdirected
{
	my ($function) = @_;
	my $path = "$cluster->{directory}/misdirected_$function.so";
	my $other = pack 'a' . length $function, 'dacosh';

	write_file($path,
		read_file($cluster->{installation}->build . '/spinstress_swap.so') =~ s/\0$function\0/\0$other\0/gr);
	chmod 0755, $path;
	return $path;
}

like(
	with_preloaded('spinstress', misdirected('s_lock')),
	qr/^changed 0A000 .*do not call s_lock/s,
	'a swap without effect is found out');

my $misdirected = misdirected('LWLockAcquire');
like(with_preloaded('spinstress', $misdirected), qr/^changed 0A000 .*does not call LWLockAcquire/s, 'also for LWLocks');
$cluster->configure('spinstress_swap.count' => 'on');
with_preloaded('spinstress', $misdirected);
like(
	$cluster->session->submit(
		<<"END")->answer->{messages}, qr/locks cannot be counted.*may have been inlined/, 'and so is counting without effect');
CREATE FUNCTION pg_temp.spinstress_coverage() RETURNS record AS '$misdirected' LANGUAGE C;
SELECT pg_temp.spinstress_coverage()
END

is(clusters(), '', 'no cluster is left');

done_testing();
