# "spinstress patch".  Its diffs are applied to the stand-in tree of t/data/tree, whose
# programs then say what a waiter did.

use strict;
use warnings;

use Cwd qw(getcwd);
use List::Util qw(max);
use POSIX qw(uname);
use Test::More;

use ProbeLibrary;
use Spinstress::Command::Patch;
use Spinstress::Patch::Stock qw($S_LOCK_C $S_LOCK_H $LWLOCK_C);
use Spinstress::Patch::Tree;
use Spinstress::Server;
use Spinstress::Server::Installation;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(read_file write_file run);
use TestCommand qw(start finish spinstress fails clusters flowed $SCRATCH);

my $TREE = "$SCRATCH/-a tree";
my $server = Spinstress::Server->throwaway(Spinstress::Server::Installation->new, [1]);
my $cpu = (uname())[4];

sub fresh_tree
{
	run([ qw(rm -rf), $TREE ]);
	run([ qw(cp -R t/data/tree), $TREE ]);
	return;
}

sub apply
{
	my ($diff) = @_;

	write_file("$SCRATCH/diff", $diff);
	run([ qw(patch -s -p1 -F0 -i), "$SCRATCH/diff" ], cwd => $TREE);
	return;
}

sub diff_for
{
	my ($strategy, $other_cpu) = @_;
	my $tree = do { fresh_tree(); Spinstress::Patch::Tree->new($TREE) };

	Spinstress::Command::Patch::change($tree, $server->server_strategies([$strategy]), $other_cpu // $cpu);
	return $tree->diff;
}

# Build a patched program, and return code that runs it.
sub program
{
	my ($strategy, $source) = @_;

	apply(diff_for($strategy));
	run([ qw(cc -O2 -Wall -Werror -Wdeclaration-after-statement -Wshadow -Isrc/include -o waiter), $source ],
		cwd => $TREE);
	return sub { split ' ', run([ 'timeout', 60, "$TREE/waiter", @_ ]) };
}

# The stand-in is stuck when it would sleep for the 101st time.  "spins" is its spins_per_delay after that wait.
my %SERVERS = (atomics => 1, delays => 10_100, yields => 0, first_sleep => 1000, spins => 99);
for my $case (
	[ postgres => () ],
	[ tas => (atomics => 10_101) ],
	[ ttas_always => (atomics => 0) ],
	[ none => (delays => 0) ],
	[ 'ttas count=7' => (delays => 70_700) ],
	[ 'ttas count=7 delay=none' => (delays => 0) ],
	[ 'ttas first_sleep=3ms' => (first_sleep => 3000) ],
	[ 'postgres spins=3' => (delays => 303, spins => 3) ],
	[ sleep => (delays => 101, spins => 1) ],
	[ 'tas spins=1' => (atomics => 101, delays => 101, spins => 1) ],
	[ pg80 => (atomics => 0, first_sleep => 10_000, spins => 100) ],
	[ yield => (delays => 1_000_101, yields => 1_000_000, spins => 1) ],
	[ 'ttas count=100 park=yield' => (delays => 11_010_000, yields => 1000) ],
	[ 'ttas count=100 park=never' => (delays => 101_010_000) ])
{
	my ($strategy, %differences) = @$case;
	my $waiter = program($strategy, $S_LOCK_C);

	is_deeply({ $waiter->() }, { %SERVERS, %differences }, "$strategy waits as it says, and gets stuck");
	is_deeply({ $waiter->('header') }, { %SERVERS, %differences, atomics => 0 }, q{and so does a buffer header's loop});
}

{
	my %did = program('backoff', $S_LOCK_C)->();

	cmp_ok(abs($did{delays} / (101 * 32) / (0.75 * 1024) - 1),
		'<', 0.02, "backoff's delays are 50 to 100% of the limit");
	%did = program('ttas count=4 backoff=65536 spins=1', $S_LOCK_C)->();
	cmp_ok($did{delays}, '<', 0.75 * 65_536 * 93, 'which they reach by doubling');
}

# lwlock.c says what these waits are, and what is printed of each.
for my $case (
	[ lwlock => 'x0 x5 o5', '0,true 0,queued 0,queued' ],
	[ 'lwlock spins=10' => 'x0 x5 s5 o5 x11 s11 o11', '0,true 5 5 5,true 10,queued 10,queued 10,queued' ],
	[ 'lwlock spins=10 count=3' => 'x5 x99', '6 30,queued' ],
	[ 'lwlock spins=3 count=9 backoff=1' => 'x99', '3,queued' ],
	[ 'lwlock spins=10 only=WALInsert' => 'x5 p5', '5 0,queued' ],
	[ 'lwlock spins=10 only=ProcArray' => 'x5 p5', '0,queued 5' ],
	[ 'lwlock spins=16 adapt=on' => 'x99 x99 x99 x2 x5 p5', '16,queued 16,queued 2,queued 2 2,queued 5' ])
{
	my ($strategy, $waits, $expected) = @$case;
	is(join(' ', program($strategy, $LWLOCK_C)->(split ' ', $waits)), $expected, "$strategy waits as it says");
}
is(join(' ', (program('lwlock spins=16 adapt=on', $LWLOCK_C)->(qw(x99 x99), ('x5') x 1000))[ -2, -1 ]),
	'2,queued 5', 'a debt is paid off');
like(
	(program('lwlock spins=9 backoff=64', $LWLOCK_C)->('x999'))[0],
	qr/^(?:1[3-9]|2[0-5])\d,queued/,
	'and a backoff grows');

# A patch must wait exactly as the code that was measured does, given the same random numbers.  Each case has a
# strategy and a series of waits, each given as the number of delay instructions for which the lock stays busy.  The
# series of short and long waits also move the adaptive limit on spins, and an LWLock's debt, up and down.
my $prober = $server->{cluster}->session;
ProbeLibrary::create_functions($server->{cluster}, $prober, 'probe_delays(text, text[], bool) RETURNS text');
my @adapting = (0, 350, 1, 250, (3) x 12, 2500, 2500);
for my $case (
	(map { [ $_, @adapting ] } 'ttas', 'tas', 'ttas park=yield', 'ttas park=never', 'ttas count=3', 'ttas backoff=4'),
	(map { [ $_, 0, 1, 45, 7 ] } 'sleep', 'yield', 'ttas spins=2', 'tas spins=1 park=never', 'ttas spins=3 park=never'),
	[ 'ttas spins=1 first_sleep=300ms', 40 ],
	[ 'ttas spins=5 first_sleep=1us count=7', 0, 8, 2000 ],
	[ 'pg80', 0, 99, 100, 2500 ],
	[ 'backoff', 0, 1, 90_000, 500 ],
	[ 'ttas count=3 backoff=100 spins=4 park=yield', 0, 1000, 1000 ],
	[ 'ttas count=9 backoff=5 spins=1', 0, 100 ],
	[ 'ttas backoff=65536 park=never', 500_000, 3 ],
	[ 'lwlock spins=10', 1, 10, 11, 99 ],
	[ 'lwlock spins=10 count=3', 1, 30, 31 ],
	[ 'lwlock spins=9 count=2 backoff=64', 1, 100, 999, 100 ],
	[ 'lwlock spins=17 adapt=on', 99, 5, 99, 99, 2, 3, (5) x 1000, 99, 5 ])
{
	my ($strategy, @holds) = @$case;
	my $is_lwlock = $strategy =~ /^lwlock/ ? 1 : 0;
	my $call = sprintf 'probe_delays(%s)', join ', ', map { literal($_) } $strategy, \@holds, $is_lwlock;
	my @measured = split ' ', $prober->query("SELECT $call");
	my @patched = program($strategy, $is_lwlock ? $LWLOCK_C : $S_LOCK_C)->('sequence', @holds);

	is_deeply(\@patched, \@measured, "$strategy makes the same pauses, yields and sleeps in a patch and in src/locks/");
}

# What a committer would object to.
for my $strategy (
	'yield',
	'backoff park=never',
	'backoff first_sleep=2ms spins=adaptive',
	'pg80', 'none count=3', 'lwlock_adaptive backoff=99')
{
	my $diff = diff_for($strategy);
	my @added = $diff =~ /^\+(?!\+\+)(.*)/mg;

	cmp_ok(max(map { length s/\t/    /gr } @added), '<=', 80, "$strategy has the server's width");
	unlike(
		$diff,
		qr/spinstress|^\+.*[ \t]$|^-.*finish_spin_delay\(&/mi,
		'no mention of spinstress, no trailing space, and no call that is dropped');
	unlike($diff, qr{^.(?!.*\*/$|#define).*\n\+#define}m, 'and a comment on each constant');
}
like(
	diff_for('yield'),
	qr/^\+#ifndef WIN32\n\+#include <sched.h>.*^\+#ifdef WIN32\n\+\s*SwitchToThread/ms,
	'yielding is portable');
like(
	flowed(diff_for('yield') =~ s/^\+ \*//mgr),
	qr/until we get it\. A waiter yields the CPU after each failed attempt/,
	q{the file's header says what it does});
like(
	diff_for('ttas first_sleep=100ms'),
	qr/^\+ \* The first delay is 100 msec\.\n.*^\+ .* after [5-9] or so minutes/ms,
	'and how long it sleeps');
unlike(
	diff_for('ttas count=7'),
	qr/^[-+].*(?:spins_per|attempts\+|limit|sched)/m,
	'a patch has only what its options need');
like(
	diff_for('tas', 'x86_64'),
	qr{^-/\* This comment is about reading first.*\n-#define TAS_SPIN.*\n(?:[^-].*\n)*\z}m,
	'the TAS macros change for one CPU architecture only');

{
	fresh_tree();
	write_file("$TREE/$S_LOCK_H", read_file("$TREE/$S_LOCK_H") =~ s/S_UNLOCK.*\n\K#define TAS_SPIN.*\n//r);
	my $tree = Spinstress::Patch::Tree->new($TREE);

	Spinstress::Patch::Stock::require_spinlocks($tree);
	Spinstress::Command::Patch::change($tree, $server->server_strategies(['ttas']), 'arm64');
	like($tree->diff, qr/^\+#define TAS_SPIN\(lock\)\t\(\*\(lock\) \? 1 : TAS/m, 'an older ARM64 learns to read first');
}

for my $case ([ 'ttas spins=1 park=never', 1 ], [ 'backoff', 1 ], [ 'ttas spins=50', 0 ])
{
	my ($strategy, $pauses_first) = @$case;
	my $tree = do { fresh_tree(); Spinstress::Patch::Tree->new($TREE) };
	my (undef, @sentences) = Spinstress::Command::Patch::change($tree, $server->server_strategies([$strategy]), $cpu);

	is(scalar(grep { /before its first retry/ } @sentences),
		$pauses_first, "the message for $strategy says whether the first retry is delayed");
}

fresh_tree();
my @source = ('--source', '-a tree');
my $result = spinstress('patch', 'TTAS count=1us', @source);

ok($result->{status} == 0 && $result->{stdout} =~ /^\+#define DELAYS_PER_PAUSE\t+\d+$/m,
	'the command turns a time into a number of delays')
  or diag $result->{stderr};
is(run([ qw(diff -r t/data/tree), $TREE ]), '', 'and leaves the tree alone');
like(
	spinstress('patch', 'pg80', @source)->{stderr},
	qr/fast path.*builds/,
	'it says what report --pgbench cannot have measured');
is_deeply(
	[ @{ spinstress('patch', $_, @source) }{qw(status stdout stderr)} ],
	[ 0, '', qq{"$_" is already how this server waits, so there is nothing to change.\n} ],
	'or that there is nothing to do') for qw(postgres lwlock);

fails(spinstress('patch', $_, @source), 2, 'another lock word.*builds', "$_ is refused")
  for 'handoff', $cpu eq 'x86_64' ? 'ttas width=4' : 'ttas width=1';
fails(spinstress('patch', 'ttas count=1|2', @source), 2, 'one strategy', 'so is a grid');
fails(spinstress('patch', 'ttas spins=200000000', @source), 2, 'at most spins=', 'a limit that would overflow');
fails(spinstress('patch', 'lwlock spins=9 only=Nonsense', @source), 2, 'no LWLock of that name', 'an unknown lock');
fails(spinstress(qw(patch tas)), 2, 'needs --source', 'and a missing tree');
fails(spinstress(qw(patch tas --source tmp)), 1, 'has no src/', 'or another directory');

for my $strategy (qw(yield backoff sleep ttas_always none), 'ttas first_sleep=2ms', 'lwlock spins=5')
{
	apply(diff_for($strategy));
	fails(
		spinstress('patch', $strategy =~ /lwlock/ ? 'lwlock' : 'postgres', @source),
		1,
		'is not recognised',
		"a tree that has $strategy already");
}
for my $change (
	[ $S_LOCK_C, '>= spins_per_delay', '>= 2 * spins_per_delay', 'perform_spin_delay' ],
	[ $S_LOCK_C, "\tSPIN_DELAY();", "\tSPIN_DELAY(); SPIN_DELAY();", 'perform_spin_delay' ],
	[ $S_LOCK_H, '#define TAS_SPIN(lock) (*(lock) ? 1 : TAS(lock))', '', 'x86-64' ],
	[ $S_LOCK_H, 'rep nop', 'lfence', 'x86-64' ],
	[ $S_LOCK_H, '// isb', '// sb', 'ARM64' ],
	[ $S_LOCK_H, '(TAS(word) ? s_lock', '(TAS_SPIN(word) ? s_lock', 'S_LOCK' ])
{
	my ($file, $old, $new, $part) = @$change;

	fresh_tree();
	write_file("$TREE/$file", read_file("$TREE/$file") =~ s/\Q$old\E/$new/r);
	fails(spinstress('patch', 'postgres', @source), 1, "$file is not recognised \\($part", "or a change to $part");
}

# The evidence has a better candidate than the patch's, and a script that looks like the start of a diff.
{
	my %speedups = (postgres => 1, backoff => 2, yield => 1.5, tas => 0.5);
	my @strategies = qw(postgres backoff yield tas);
	my @rows = map {
		my $round = $_;
		map {
			my $ns = 1e6 / $speedups{ $strategies[$_] } + 100 * ($round * $_ % 3);
			join(',', $strategies[$_], 'pgbench mine.sql', 2, $round, $_ + 1, $ns, 100, $ns / 1e4) . "\n"
		} 0 .. 3
	} 1 .. 12;
	my %env = (
		GIT_AUTHOR_NAME => "Zo\xc3\xab Tester",
		GIT_AUTHOR_EMAIL => 'tester@spinstress.example',
		GIT_COMMITTER_NAME => 'tester',
		GIT_COMMITTER_EMAIL => 'tester@spinstress.example');
	my $git = sub {
		run([ 'git', @_ ],
			cwd => $TREE,
			env => { %ENV, %env, GIT_AUTHOR_NAME => 'another', GIT_CONFIG_GLOBAL => '/dev/null' });
	};

	mkdir $_ for "$SCRATCH/saved", "$SCRATCH/saved/repeat";
	write_file("$SCRATCH/saved/results.csv", join '',
		"strategy,workload,workers,round,candidate,ns_per_op,acquisitions,elapsed_ms\n", @rows);
	write_file("$SCRATCH/saved/repeat/run.sh", qq{spinstress report --script "\$here"/mine.sql\n});
	write_file("$SCRATCH/saved/repeat/mine.sql", "\xef\xbb\xbf--- a/x\r\ndiff -u\r\nFrom here\r\nSELECT 1;");
	write_file("$SCRATCH/saved/repeat/stale.sql", "SELECT 'stale';\n");
	fresh_tree();
	$git->(@$_) for [qw(init -q)], [qw(add .)], [qw(commit -qm stock)];

	my $mail = finish(start([ qw(patch yield --from saved), @source ], env => \%env));
	write_file("$SCRATCH/mail", $mail->{stdout});
	$git->(qw(am -q --whitespace=error), "$SCRATCH/mail");

	like(
		$git->(qw(log -1), '--format=%an <%ae> %s'),
		qr/^$env{GIT_AUTHOR_NAME} <tester@\S+> Yield the CPU/,
		'git takes the mail, from its user');
	like(
		flowed($git->(qw(log -1 --format=%b))),
		qr/yields the CPU after each failed attempt.*finish_spin_delay\(\) no longer.* yield is 1\.50x as fast as postgres with 2 clients.* backoff 2\.00 .* 12 pairs/,
		'whose message has the change, and all the evidence');
	unlike($mail->{stdout}, qr/To make it a patch|stale/, 'and nothing else');
	like($mail->{stdout}, qr/^---\nThe load's mine\.sql:\n\n  --- a.*^  SELECT 1;$/ms, 'its notes have the script');
	like(read_file("$TREE/$S_LOCK_C"), qr/NUM_YIELDS/, 'and its diff is applied');
	unlike($mail->{stderr}, qr/no gain/, 'a gain under pgbench draws no warning');

	fresh_tree();
	fails(
		spinstress(qw(patch sleep --from saved), @source),
		1,
		'has no verdict on "sleep"',
		'evidence for something else is refused');
	fails(spinstress(qw(patch sleep --from nowhere), @source), 1, 'could not read nowhere', 'and so is none');
	$mail = finish(start([ qw(patch tas --from saved), @source ], env => { GIT_AUTHOR_NAME => '' }));
	like(
		$mail->{stderr} . flowed($mail->{stdout}),
		qr/show no gain.*no user\.name.*From: .*@.* tas is slower than postgres/s,
		'a loss stays a loss');

	$mail = finish(start([ qw(patch backoff --from), getcwd() . '/t/data/results-1.0', @source ], env => \%env));
	like(
		"$mail->{status} $mail->{stderr}",
		qr/^0 .* show no gain under pgbench/,
		'a gain in the microbenchmark alone draws a warning');
}
is(clusters(), '', 'no cluster is left');

done_testing();
