# spinstress report --lock, with the example and with what can go wrong in a copy of it.

use strict;
use warnings;

use Test::More;

use Spinstress::System qw(read_file write_file);
use TestCommand qw(spinstress fails clusters saved record flowed $SCRATCH);

my $example = read_file('examples/lock.c');
my $release = qr/__atomic_store_n\(&lock->held, 0, __ATOMIC_RELEASE\);/;

sub with_lock
{
	my ($name, $source, $rounds) = @_;

	write_file("$SCRATCH/$name.c", $source);
	return spinstress(qw(report --workers 2 --duration 20ms --workload hold=1us --brief --lock),
		"$name.c", '-o', $name, '--rounds', $rounds // 2);
}

write_file("$SCRATCH/beside.h", "#define BESIDE 1\n");
my $result = with_lock(mine => qq{#include "beside.h"\n$example});
is($result->{status}, 0, 'the example runs') or diag $result->{stderr};
is_deeply(
	[ sort map { "$_->{strategy} $_->{lost_updates}" } @{ record('mine')->{runs} } ],
	[ ('mine 0') x 2, ('postgres 0') x 2 ],
	q{as a working lock, against the server's});
like($result->{stdout}, qr/--lock mine\.c/, 'and the brief says how to repeat that');
like(saved('mine/report.txt'), qr/^mine: the lock in mine\.c/m, 'and the report what it is');

fails(
	with_lock(stored => read_file('t/data/results-1.1/mine.c')),
	1,
	'stored.c uses DEFINE_HAMMER.*CHANGELOG.md',
	'a file that was written for 1.1 is told where its upgrade step is');

$result = with_lock(open => $example =~ s/__atomic_exchange_n\([^)]*\)/lock->held/r, 7);
like(
	flowed($result->{stdout}),
	qr/^There is no verdict on open: it lost updates.* CAUTION: open lost updates/,
	'a lock that excludes nobody wins nothing') or diag $result->{stderr};

my $line = 1 + ($example =~ s/$release.*//sr =~ tr/\n//);
fails(
	with_lock(typo => $example =~ s/$release/unlokc(lock);/r),
	1,
	qr/^typo\.c:$line:\d+: error: .*unlokc/m,
	q{a compile error names the user's line});
fails(with_lock(ticket => $example), 1, 'already a strategy "ticket"', 'a name that is taken');
fails(
	with_lock(crash => $example =~ s/$release/*(volatile int *) (uintptr_t) me->scratch = lock->held;/r),
	1, '"crash" crashed a worker, with 1 worker: signal 11',
	'a crash');
fails(
	with_lock(kept => $example =~ s/$release/(void) lock;/r),
	1,
	'"kept" waits for ever: one worker made 1 of',
	'a lock that is never released');
fails(
	with_lock(deaf => $example =~ s/$release/(void) lock;/r =~ s/if \(MustStop\(me\)\)/if (false)/r),
	1,
	'"deaf" waits for ever.*MustStop',
	'a wait that cannot be stopped');
is(clusters(), '', 'none of these leaves a cluster');

done_testing();
