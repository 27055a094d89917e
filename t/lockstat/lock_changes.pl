# "builds --pgbench" lists the locks whose use has changed, and none that it could not count.

use strict;
use warnings;

use POSIX qw(uname);
use Test::More;
use Text::ParseWords qw(shellwords);

use ProbeLibrary;
use Spinstress::Results::LockChanges;
use Spinstress::Server::Installation;
use Spinstress::System qw(run write_file);
use TestCommand qw(spinstress clusters record saved flowed $SCRATCH);

# Make a build's lock profile from texts such as "name exclusive shared key=value".  A name in lower case is a
# spinlock's.
sub profile
{
	my (@locks) = @_;
	return {
		counting => { passes => 10_000 },
		uncounted => [ map { /^no (.*)/ ? { name => $1 } : () } @locks ],
		locks => [
			map {
				my ($name, $exclusive, $shared, %rest) = split /[ =]/;
				+{
					name => $name,
					type => $name =~ /^[a-z]/ ? 'spinlock' : 'LWLock',
					exclusive => $exclusive,
					shared => $shared,
					%rest
				}
			} grep { !/^no / } @locks
		]
	};
}

for my $case (
	[
		'the greatest is first',
		[ 'A 5 0', 'B 600 2' ],
		[ 'A 0 1', 'B 3 0' ],
		'B acquisitions 602 3; A acquisitions 5 1'
	],
	[ 'one that has gone, and one that has come', ['A 2 0'], ['B 1 0'], 'A acquisitions 2 0; B acquisitions 0 1' ],
	[ 'a change of mode', ['A 4 0'], ['A 0 4'], 'A exclusive 4 0' ],
	[ 'a split', ['A 4 0 busiest_share=1'], ['A 4 0 busiest_share=0.125'], 'A busiest_share 1 0.125' ],
	[ 'more partitions', ['A 6 0 partitions=8'], ['A 6 0 partitions=16'], 'A partitions 8 16' ],
	[
		'one acquisition fewer',
		[ 'A 1 0', 'B 3 0 standard_error=0.01' ],
		['B 2 0'],
		'A acquisitions 1 0; B acquisitions 3 2'
	],
	[ 'a spinlock that has moved', [ 'f 6 0', 'g 1 0' ], ['g 7 0'], 'f acquisitions 6 0 g' ],
	[ 'no small change', [ 'A 100 0', 'B 0.01 0' ], [ 'A 95 0', 'B 0.09 0' ], '' ],
	[ 'none within the error', ['A 60 0 standard_error=5'], ['A 40 0 standard_error=5'], '' ],
	[ 'none that only some transactions make', ['A 0.39 0'], ['A 0.04 0'], '' ],
	[ 'none that drifts as the buffers fill', ['A 4.5 0 standard_error=0.3'], ['A 7.1 0 standard_error=0.3'], '' ],
	[ 'none from where the hot keys fall', ['A 0 16 busiest_share=0.31'], ['A 0 16 busiest_share=0.055'], '' ],
	[ 'nor from a second bank', ['A 1 3 busiest_share=1'], ['A 1 3 busiest_share=0.5'], '' ],
	[
		'nor from a background process that takes over', ['A 3 0 busiest_share=0.9 standard_error=0.1'],
		['A 2 0 busiest_share=0.03 standard_error=0.1'], ''
	],
	[ 'none from batching', ['A 10 0 batched=1'], ['A 7 0 batched=1'], '' ],
	[ 'none that was not counted', [ 'A 9 0', 'f 3 0' ], [ 'no A', 'no spinlocks' ], '' ],
	[ 'or only as writes', [ 'A 9 0', 'f 3 0' ], [ 'no the holds of A', 'no the holds of spinlocks' ], '' ])
{
	my ($name, $first, $other, $expected) = @$case;
	my $changes = Spinstress::Results::LockChanges::between(profile(@$first), profile(@$other));

	is(join('; ', map { join ' ', @$_{qw(name what first other)}, $_->{moved_to} // () } @$changes), $expected, $name);
}
is_deeply([ Spinstress::Results::LockChanges::between(profile('A 1 0'), {}) ],
	[], 'a build without a lock profile has no list');

{
	my $spinlock = sub {
		my %calls = @_;
		my @holders = map { +{ function => $_, acquisitions => $calls{$_} } } keys %calls;
		+{ name => $_[0], type => 'spinlock', exclusive => $_[1] + $_[3], holders => \@holders };
	};
	my $rows = sub { +{ name => 'transactionid', type => 'Lock', object => $_[0], exclusive => $_[1] } };
	my @builds = map { +{ counting => { passes => 10_000 }, locks => $_ } }
	  [ $spinlock->(f => 51, g => 50), $rows->(a => 1), $rows->(b => 5) ],
	  [ $spinlock->(g => 51, f => 50), $rows->(b => 2), $rows->(a => 1) ];

	is(join('; ', map { "@$_{qw(object first other)}" } @{ Spinstress::Results::LockChanges::between(@builds) }),
		'b 5 2', 'rows are compared by their table, and a spinlock by each function');
}

my $installation = Spinstress::Server::Installation->new;
my @builds = (
	'builds',
	($installation->{pg_config}) x 2,
	qw(--pgbench-only --scale 1 --workers 2 --rounds 1 --init init.sql --script load.sql));

# The counts do not depend on the speed, so the loads need not keep the CPUs busy.
my $PAUSE = "\\sleep 1 ms\n";

# Nothing else reads these settings.
write_file("$SCRATCH/init.sql",
	ProbeLibrary::declarations($installation, $SCRATCH, @ProbeLibrary::PLANTED, @ProbeLibrary::WRITES));
write_file("$SCRATCH/load.sql",
	"SELECT planted_exclusive('Planted', 1, 0, current_setting('geqo_generations')::int, 0), planted_shared('Same', 1, 0, 5);\nSELECT planted_atomics(64, current_setting('geqo_effort')::int);\n$PAUSE"
);

{
	my $result =
	  spinstress(@builds, qw(--set A:geqo_generations=602 --set B:geqo_generations=3 --set B:geqo_effort=4 -o changed));
	my @counts = map {
		map { $_->{exclusive} }
		  grep { $_->{name} eq 'Planted' }
		  @{ $_->{locks} }
	} @{ record('changed')->{comparison}{sides} };
	my $listed = qr/changed from A to B:\nPlanted: 602 per transaction, now 3\n\n/;
	my $lines = 'from A to B: LWLock Planted in dynamic shared memory at offset 0: 1.20k writes per transaction, now 6 '
	  . 'planted_writes at offset 64: 5 writes per transaction, now 4 ';

	is("@counts", '602 3', 'each build has its locks') or diag $result->{stderr};
	like(saved('changed/brief.txt'), $listed, 'the brief lists the one that has changed');
	like(flowed(saved('changed/brief.txt')), qr/\Q$lines\E(?! ?\S+ at offset)/, 'and the lines whose writes have');
	like(
		saved('changed/report.txt'),
		qr/The busiest locks and cache lines of B\n.*Same +0 +5 /s,
		q{the report has each build's table});
	like(spinstress(qw(report --from changed --brief -o again))->{stdout}, $listed, 'also from the saved results');
}

# Without optimisation, a spinlock's fast path is a call.
SKIP:
{
	skip 'spinlocks are counted on x86-64', 3 if (uname())[4] ne 'x86_64';
	write_file("$SCRATCH/plain.c", <<'END');
#include "postgres.h"
#include "fmgr.h"
#include "storage/spin.h"
PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(plain);
static slock_t lock;
Datum plain(PG_FUNCTION_ARGS) { SpinLockAcquire(&lock); SpinLockRelease(&lock); return 0; }
END

	# This one has a byte that looks like a call, and leads to a real one.  It is loaded last, and so would be named.
	write_file("$SCRATCH/stray.c", <<'END');
#include "postgres.h"
#include "fmgr.h"
PG_MODULE_MAGIC;
__asm__(".text; lock xchg %al,(%rdi); test %al,%al; jne 1f; ret; .byte 0xe8,0,0,0,0; 1: mov %rax,%rsi; call s_lock@PLT; .fill 32");
END

	# A server from conda has its own compiler, beside its programs.
	local $ENV{PATH} = "$ENV{PATH}:$installation->{bindir}";
	my @compiler = (shellwords($installation->{cc}), qw(-O0 -shared -fPIC -D_GNU_SOURCE));

	for my $name (qw(plain stray))
	{
		run([ @compiler, "-I$installation->{'includedir-server'}", '-o', "$SCRATCH/$name.so", "$SCRATCH/$name.c" ]);
		chmod 0755, "$SCRATCH/$name.so";
	}
	write_file("$SCRATCH/init.sql", "CREATE FUNCTION plain() RETURNS int AS '$SCRATCH/plain.so' LANGUAGE C;\n");
	write_file("$SCRATCH/load.sql", "SELECT plain();\nLOAD '$SCRATCH/stray.so';\n$PAUSE");

	my $text = flowed(spinstress(@builds, qw(-o plain))->{stdout});
	like($text, qr/No lock that was counted shows a change .* not counted: .*spinlocks/, 'equal builds have no change');
	like($text, qr/No cache line that was counted shows a change/, 'nor have their lines');
	like($text, qr/spinlocks \(only those in plain.so/, 'spinlocks that cannot be counted are reported, and no others');
}

is(clusters(), '', 'no cluster is left');

done_testing();
