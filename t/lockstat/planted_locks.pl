# "lockstat" on locks that are planted by a library which each backend loads after its start.

use strict;
use warnings;

use JSON::PP qw(decode_json);
use List::Util qw(all any sum0);
use POSIX qw(uname);
use Test::More;

use ProbeLibrary;
use Spinstress::Server::Installation;
use Spinstress::System qw(find_program read_file write_file);
use TestCommand qw(start finish spinstress fails clusters files_in saved flowed $SCRATCH);

my $installation = Spinstress::Server::Installation->new;
my ($major) = $installation->{version} =~ /(\d+)/;
my $planted = ProbeLibrary::declarations($installation, $SCRATCH, @ProbeLibrary::PLANTED);
my @quick = qw(--scale 1 --time-limit 4s);

# Where only counts are checked, this line keeps a script from using much CPU time.
my $PAUSE = '\sleep 2 ms';

write_file("$SCRATCH/init.sql", $planted);

sub script
{
	my ($name, @calls) = @_;

	write_file("$SCRATCH/$name.sql", join '', map { /^\\/ ? "$_\n" : "SELECT $_;\n" } @calls);
	return ('--script', "$name.sql");
}

# Return the JSON of a command that has been started, and its locks by name.
sub profile_of
{
	my ($child) = @_;
	my $result = finish($child);
	my $json = $result->{status} == 0 ? decode_json($result->{stdout}) : die $result->{stderr};

	return ($json, { map { ($_->{name} => $_) } @{ $json->{locks} } });
}

sub counting
{
	my (@arguments) = @_;
	return start([ qw(lockstat --json --init init.sql), @quick, @arguments ]);
}

sub near
{
	my ($got, $expected, $share, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(defined $got && abs($got - $expected) <= $share * $expected, $name)
	  || diag 'got ', $got // 'null', ", expected $expected";
}

write_file("$SCRATCH/bad.sql", "SELECT no_such_column;\n");
for my $case (
	[ [ '--workers', '2,4' ], 2, 'one number' ],
	[ [qw(--workers 0)], 2, 'from 1 to' ],
	[ [qw(--time-limit 20)], 2, 'needs a unit' ],
	[ [qw(--builtin x)], 2, 'takes one of' ],
	[ [qw(-d x)], 2, 'unknown option' ],
	[ [ '--script', "caf\xe9.sql" ], 2, 'in UTF-8' ],
	[ [qw(--set no_such=1 --time-limit 1h)], 1, 'unrecognized configuration' ],
	[ [qw(--script bad.sql --scale 1 --time-limit 1h)], 1, 'no_such_column' ],
	[ [ script(slow => 'pg_sleep(1.1)'), @quick ], 1, 'needs a --time-limit of' ])
{
	fails(spinstress('lockstat', @{ $case->[0] }), @$case[ 1, 2 ], "refused: @{ $case->[0] }");
}

{
	my @script = script(
		planted => '\set any random(0, 3)',
		q{planted_exclusive('Hot', 1, 0, 3, 20000), planted_shared('Hot', 1, 0, 9)},
		q{planted_exclusive('Quarters', 4, :any, 1, 40000), planted_exclusive('Own', 256, :client_id, 2, 50000)},
		q{planted_exclusive('Apart', 257, :client_id, 1, 20000), planted_shared('Apart', 257, 256, 1)},
		q{planted_shared('Read', 1, 0, 50), planted_private(11), planted_spinlock(37), planted_flag(), planted_nameless()},
		'planted_spinlock_hold(1000)');
	my ($json, $lock) = profile_of(counting(@script, qw(-o out)));
	my ($hot, $counting) = ($lock->{Hot}, $json->{counting});
	my @ceilings = map { $_->{ceiling} // 'Inf' } @{ $json->{locks} };
	my $move = $counting->{move_ns};

	is_deeply(
		[ map { @{ $lock->{$_} }{qw(exclusive shared)} } qw(Hot Quarters Own Read SharedTidBitmap) ],
		[ 3, 9, 1, 0, 2, 0, 0, 50, 11, 0 ],
		'each acquisition is counted');
	is_deeply([ @{ $lock->{Read} }{qw(type hold_ns)} ], [ 'LWLock', undef ], 'a lock that is only read has no hold');
	is(sum0(map { $lock->{$_}{exclusive} } grep { /^other locks|unassigned/ } keys %$lock), 1, 'also without a name');
	cmp_ok($hot->{hold_ns}, '>', 10_000, 'a hold is timed');
	cmp_ok($hot->{longest_hold_ns}, '>=', int $hot->{hold_ns}, 'and the longest is no shorter');
	near($hot->{ceiling}, 1e9 / (3 * $hot->{hold_ns} + 12 * $move), 0.5, 'a ceiling comes from the holds');
	near($lock->{Read}{ceiling}, 1e9 / 50 / $move, 0.001, 'or from the moves alone');
	near(
		$lock->{Read}{ceiling_across_sockets},
		1e9 / 50 / $counting->{socket_move_ns},
		0.001, 'which are slower between CPU sockets');
	near($hot->{saturates_at}, $hot->{ceiling} / $counting->{alone_per_second},
		0.001, 'the number of clients that saturate it');
	near($lock->{Quarters}{busiest_share}, 0.25, 0.6, 'of four locks, the busiest counts');
	is_deeply(
		[ map { @{ $lock->{$_} }{qw(ceiling saturates_at)} } qw(Own SharedTidBitmap) ],
		[ (undef) x 4 ],
		q{a client's own lock has no ceiling, even at another's address});
	is_deeply(\@ceilings, [ sort { $a <=> $b } @ceilings ], 'the lowest ceiling is first');
	is( join(' ', map { $_->{function} =~ s/^probe.so.* under planted_shared/TryToShare/r } @{ $hot->{holders} }),
		'planted_exclusive TryToShare',
		'its holders are named');
	like($lock->{Apart}{busiest_holder}, qr/TryToShare|under planted_shared/, 'as is that of the busiest lock');
	near(sum0(map { $_->{share} } @{ $hot->{holders} }), 1, 0.001, 'with their shares');
	like($hot->{workload}, qr/^hold=@{[ sprintf '%.0f', $hot->{hold_ns} ]}ns think=\d+ns reads=75\z/,
		'and its pattern');

	SKIP:
	{
		skip 'spinlocks are counted on x86-64', 2 if (uname())[4] ne 'x86_64';
		my ($spinlock, @others) = grep { defined } @$lock{qw(planted_spinlock planted_spinlock_hold)};

		is_deeply(
			[ @$spinlock{qw(type exclusive shared)}, @others ],
			[ 'spinlock', 38, 0 ],
			'so is each of a spinlock, which still excludes, and has one row');
		near($spinlock->{ceiling}, 1e9 / 38 / ($spinlock->{hold_ns} + $move), 0.001,
			'its ceiling comes from its holds');
	}

	my $text = saved('out/lockstat.txt');
	my @next = flowed($text) =~ /large machine: spinstress (report .* --workload) '(.*)' \z/;

	is_deeply(files_in('out'), [qw(lockstat.html lockstat.json lockstat.txt repeat)], 'the files are saved');
	is_deeply(decode_json(saved('out/lockstat.json')), $json, 'with the same JSON');
	like(flowed($text), qr/^The first bottleneck is Hot, mostly in planted_exclusive\. .* about [\d,]+ tps/,
		'the headline');
	is(scalar(grep { length > 72 } split /\n/, $text), 0, 'it fits into a mail');
	SKIP:
	{
		skip 'needs gnuplot', 1 unless find_program('gnuplot');
		like(saved('out/lockstat.html'), qr/with its range.*<svg.*clients/s, 'the page has its plot');
	}
	is(spinstress(split(' ', $next[0]), $next[1], qw(--workers 1 --rounds 1 --duration 5ms -o next))->{status},
		0, 'the last command runs');
	fails(spinstress(qw(lockstat -o out)), 1, 'holds earlier results', 'which are not replaced');
}

SKIP:
{
	skip 'spinlocks are counted on x86-64', 2 if (uname())[4] ne 'x86_64';
	my ($json, $lock) =
	  profile_of(counting(script(spinning => 'planted_spinlock_hold(1000000)', q{planted_shared('Read', 1, 0, 2)})));

	cmp_ok($lock->{planted_spinlock_hold}{hold_ns}, '>', 100_000, q{a spinlock's hold is timed});
	is($json->{bottleneck}{name}, 'planted_spinlock_hold', 'and makes it the bottleneck');
}

# With one CPU for all, a holder is often preempted, and then waits for the others' turns.
{
	my ($cpu) = read_file('/proc/self/status') =~ /^Cpus_allowed_list:\s*(\d+)/m;
	my @script = script(
		crowded => q{planted_exclusive('Run', 256, :client_id, 1, 3000000)},
		q{planted_exclusive('Sleep', 256, :client_id, 1, -2000000)});
	my $began = time;
	my ($json, $lock) = profile_of(
		start(
			[ qw(lockstat --json --init init.sql --workers 6 --scale 1 --time-limit 8s --force -o out), @script ],
			through => [ qw(taskset -c), $cpu ]));

	cmp_ok(time - $began, '>=', 6, 'the runs use the time that they are given');
	cmp_ok($lock->{Run}{hold_ns}, '<', 3.6e6, 'a hold leaves out the time without a CPU');
	cmp_ok($lock->{Sleep}{hold_ns}, '>', 1.8e6, 'but not a sleep of its own');
	ok( (all { $_->{idle_cpus} < 1.2 } @{ $json->{scaling}{runs} }),
		'CPUs that the load may not use do not count as idle');
	is(decode_json(saved('out/lockstat.json'))->{counting}{workers}, 6, '--force replaces the files');
}

# Each of 40 rows is scanned by a parallel worker, which takes the lock twice for it.
{
	write_file("$SCRATCH/parallel-init.sql", $planted . <<'END');
ALTER FUNCTION planted_exclusive PARALLEL SAFE;
CREATE TABLE forty WITH (parallel_workers = 2) AS SELECT 0 AS place FROM generate_series(1, 40);
END
	my (undef, $lock) = profile_of(
		counting(
			script(parallel => q{sum(planted_exclusive('Worked', 1, place, 2, 0)) FROM forty}, '\sleep 30 ms'),
			qw(--init parallel-init.sql --workers 1 --time-limit 8s),
			map { ('--set', $_) } qw(parallel_setup_cost=0 parallel_leader_participation=off)));

	is($lock->{Worked}{exclusive}, 80, q{parallel workers' locks are counted});
	ok($lock->{Worked}{ceiling}, 'and with one client, a second shows that they are shared');
}

# A process's counters have no room for this many locks.
{
	my @script = script(
		many =>
		  q{sum(planted_exclusive('Many', 200000, (random() * 199999)::int, 1, 30000)) FROM generate_series(1, 100)},
		q{planted_exclusive('Many', 200000, 7, 100, 30000)});
	my (undef, $lock) = profile_of(counting(@script, qw(--time-limit 8s)));

	is($lock->{Many}{exclusive}, 200, 'the overflow is kept under its name');
	near($lock->{Many}{busiest_share}, 0.5, 0.3, 'and the busiest lock is found among it');
}

# Nor have they room for this many names, which some of the server's own may then join.
SKIP:
{
	skip 'from 19 on, a tranche must be registered', 1 if $major >= 19;
	my (undef, $lock) = profile_of(counting(script(names => 'planted_tranches()', $PAUSE)));
	my $count = sum0 map { $lock->{$_}{exclusive} } 'extension', 'other locks';

	ok($count > 699.9 && $count < 2 * 700, 'the overflow of names is counted once') or diag $count;
}

{
	my ($json) = profile_of(counting(script(long => 'pg_sleep(0.15)'), qw(--time-limit 2s)));
	my $alone = $json->{counting}{alone_per_second};

	ok($alone > 0 && $alone <= 1 / 0.15, 'the speed is right for transactions that outlast a slice');
}

{
	my @scripts =
	  (script(one => q{planted_exclusive('One', 1, 0, 1, 0)}, $PAUSE), script(never => 'planted_private(1)'));
	my ($json, $lock) = profile_of(counting(map { s/never.sql/never.sql\@0/r } @scripts, qw(--protocol simple)));

	is_deeply([ $lock->{One}{exclusive}, $lock->{SharedTidBitmap} ], [ 1, undef ], 'scripts have their weights');
	like($json->{load}, qr/scale 1, simple protocol/, 'and their protocol');
}

{
	my ($json, $lock) = profile_of(start([ qw(lockstat --json), @quick ]));
	my %uncounted = map { ($_->{name} => 1) } @{ $json->{uncounted} };

	like($json->{load}, qr/tpcb-like/, 'the default load');
	near($lock->{XidGen}{exclusive}, 1, 0.001, 'takes one transaction ID per transaction');
	is($lock->{LockFastPath}{ceiling}, undef, 'each backend has its own fast path');
	near($lock->{WALInsert}{busiest_share}, 1 / 8, 0.001, 'WAL insertions spread over their locks');
	ok($lock->{WALWrite}{batched} && $lock->{WALWrite}{ceiling}, 'WAL writes are batched, but their bytes set a limit');
	is( "@{ $json->{bottleneck} }{qw(type name object)}",
		'Lock transactionid pgbench_branches',
		'its one branch is the first');
	ok((all { ($_->{ceiling} // 'Inf') >= $json->{counting}{passes_per_second} } @{ $json->{locks} }),
		'no ceiling is below what the server did');
	ok($lock->{BufferContent}{hold_ns}, q{buffers' locks are counted});
	ok(((any { $_->{type} eq 'spinlock' } @{ $json->{locks} }) xor $uncounted{'the holds of spinlocks'}),
		'spinlocks are too, or are said not to be');
	is(join(' ', grep { $_ ne 'the holds of spinlocks' } keys %uncounted), '', 'nothing is inlined');
}

is(clusters(), '', 'no cluster is left');

done_testing();
