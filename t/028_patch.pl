# "spinstress patch".  Its diffs are applied to the stand-in tree of t/data/tree, which
# then says what a waiter did until it found its lock stuck.

use strict;
use warnings;

use List::Util qw(max);
use POSIX qw(uname);
use Test::More;

use Spinstress::Patch::Loop;
use Spinstress::Patch::Tree;
use Spinstress::Server;
use Spinstress::Server::Installation;
use Spinstress::System qw(read_file write_file run);
use TestCommand qw(spinstress fails clusters $SCRATCH);

my $SOURCE = 'src/backend/storage/lmgr/s_lock.c';
my $TREE = "$SCRATCH/-a tree";
my $server = Spinstress::Server->throwaway(Spinstress::Server::Installation->new, [1]);
my $x86 = (uname())[4] eq 'x86_64';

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
	my ($strategy, %traits) = @_;
	my $tree = do { fresh_tree(); Spinstress::Patch::Tree->new($TREE) };

	return $tree->diff(Spinstress::Patch::Loop->new($server->ways([$strategy]), $tree->traits, x86 => 1, %traits));
}

# The counts of the patched program, which ends with 0 only if it finds the lock stuck.
sub behaviour
{
	my ($strategy) = @_;

	apply(diff_for($strategy));
	run([ qw(cc -O2 -Wall -Werror -Wdeclaration-after-statement -Wshadow -o waiter), $SOURCE ], cwd => $TREE);
	return split ' ', run([ 'timeout', 60, "$TREE/waiter" ]);
}

# The stand-in has 50 for spins_per_delay, and is stuck at its 100th sleep.  Its
# perform_spin_delay() makes a delay of its own.
my %SERVERS = (reads => 5000, atomics => 1, delays => 5000, yields => 0, adaptions => 1, first_sleep => 1000);
for my $case (
	[ postgres => () ],
	[ tas => (reads => 0, atomics => 5001) ],
	[ ttas_always => (reads => 5001, atomics => 0) ],
	[ none => (delays => 100) ],
	[ 'ttas count=7' => (delays => 35_000) ],
	[ 'ttas count=7 delay=none' => (delays => 100) ],
	[ 'ttas first_sleep=3ms' => (delays => 5100, first_sleep => 3000) ],
	[ 'postgres spins=3' => (reads => 300, delays => 400, adaptions => 0) ],
	[ sleep => (reads => 99, delays => 200, adaptions => 0) ],
	[ pg80 => (reads => 10_001, atomics => 0, delays => 10_100, adaptions => 0, first_sleep => 10_000) ],
	[ yield => (reads => 9_004_999, delays => 9_010_000, yields => 9_005_000, adaptions => 0) ],
	[ 'ttas count=100 park=yield' => (reads => 1_005_000, delays => 100_505_000, yields => 20_100) ],
	[ 'ttas count=100 park=never' => (reads => 1_005_000, delays => 100_505_000, adaptions => 0) ])
{
	my ($strategy, %differences) = @$case;
	is_deeply({ behaviour($strategy) }, { %SERVERS, %differences }, "$strategy waits as it says, and gets stuck");
}

{
	my %did = behaviour('backoff');
	my $mean = $did{delays} / 3200;

	ok($did{reads} == 3199 && abs($mean / (0.75 * 1024) - 1) < 0.02, "backoff's delays are 50 to 100% of the limit");
	%did = behaviour('ttas count=4 backoff=65536 spins=1');
	cmp_ok($did{delays}, '<', 0.75 * 65_536 * 93, 'which they reach by doubling');
}

for my $strategy ('backoff', 'backoff park=yield', 'backoff first_sleep=2ms spins=adaptive')
{
	my @lines = split /\n/, diff_for($strategy, has_prng => 1);

	cmp_ok(scalar @lines, '<=', 60, "$strategy is short");
	cmp_ok(max(map { length(s/\t/    /gr) - 1 } grep { /^\+\s/ } @lines), '<=', 79, q{and has the server's width});
}
unlike(diff_for('ttas count=7'), qr/^[-+].*(?:spins\b|tries\+|limit|sched)/m, 'a patch has only what its options need');
like(diff_for('ttas', x86 => 0), qr/^\+\twhile \(\*\(lock\) \|\| TAS/m, 'off x86, reading first is spelt out');

fresh_tree();
my @source = ('--source', '-a tree');
my $result = spinstress('patch', 'TTAS count=1us', @source);

ok($result->{status} == 0 && $result->{stdout} =~ /^\+#define DELAYS_PER_TRY\t+\d+$/m, 'the command counts out a time')
  or diag $result->{stderr};
is(run([ qw(diff -r t/data/tree), $TREE ]), '', 'and leaves the tree alone');
like(spinstress('patch', 'pg80', @source)->{stderr}, qr/first try.*builds/, 'it says what slices cannot have measured');
is_deeply(
	[ @{ spinstress('patch', 'postgres', @source) }{qw(status stdout stderr)} ],
	[ 0, '', qq{"postgres" is already how this server waits, so there is nothing to change.\n} ],
	'or that there is nothing to do');

fails(spinstress('patch', $_, @source), 2, 'another lock word.*builds', "$_ is refused")
  for 'handoff', $x86 ? 'ttas width=4' : 'ttas width=1';
fails(spinstress('patch', 'ttas count=1|2', @source), 2, 'one strategy', 'so is a grid');
fails(spinstress(qw(patch tas)), 2, 'needs --source', 'and a missing tree');
fails(spinstress(qw(patch tas --source tmp)), 1, 'has no src/', 'or another directory');

apply($result->{stdout});
fails(spinstress('patch', 'tas', @source), 1, 's_lock\.c is not recognised', 'a tree that is patched already');
for my $change (
	[ $SOURCE => 'static int spins_per_delay' ],
	[ 'src/include/storage/s_lock.h' => '#define TAS_SPIN' ],
	[ 'src/include/storage/s_lock.h' => '#define S_LOCK' ])
{
	my ($file, $text) = @$change;

	fresh_tree();
	write_file("$TREE/$file", read_file("$TREE/$file") =~ s/\Q$text\E/${text}_2/r);
	fails(spinstress('patch', 'pg80', @source), 1, "$file is not recognised", "or lacks $text");
}
is(clusters(), '', 'no cluster is left');

done_testing();
