# Which functions differ between two builds, as each compiler makes them and each objdump shows them.

use strict;
use warnings;

use Test::More;

use Spinstress::Server::Inspection;
use Spinstress::Server::Installation;
use Spinstress::System qw(write_file find_program run);
use TestCommand qw($SCRATCH);

plan skip_all => 'needs objdump' unless find_program('objdump');

# A server in miniature, which has each way of passing on a line number.
my $SOURCE = <<'END';
#define OPAQUE __attribute__((noinline, weak))
#define ereport(level) do { if (errstart(level)) errmsg(#level), errfinish(__FILE__, __LINE__, __func__); } while (0)
typedef struct { int spins, delays, delay; const char *file; int line; const char *func; } SpinDelayStatus;
volatile int state, table[100];
OPAQUE int errstart(int level) { return level + state; }
OPAQUE void errmsg(const char *format) { state = *format; }
OPAQUE void errfinish(const char *file, int line, const char *func) { state = line; }
OPAQUE void s_lock(volatile int *lock, const char *file, int line, const char *func) { *lock = line; }
OPAQUE void perform_spin_delay(SpinDelayStatus *status) { state = status->line; }
/* Here come more lines. */
static __attribute__((noinline)) void LWLockWaitListLock(void)
{
	SpinDelayStatus status = {0, 0, 0, __FILE__, __LINE__, __func__};
	while (state & 1024)
		perform_spin_delay(&status);
}
OPAQUE void LWLockAcquire(int mode)
{
	if (mode == 1)
		ereport(21);
	else if (mode == 7)
		ereport(19);
	LWLockWaitListLock();
	table[mode]++;
}
OPAQUE void _bt_readpage(int n)
{
	table[n] = 5;
}
OPAQUE void Allocate(int n)
{
	if (state)
		s_lock(&state, __FILE__, __LINE__, __func__);
	table[n] = errstart(15);
}
int main(void) { LWLockAcquire(state); Allocate(state); return 0; }
END

my $builds = 0;

sub build
{
	my ($compiler, $source) = @_;
	my $directory = "$SCRATCH/" . ++$builds;

	mkdir $directory;
	write_file("$directory/server.c", $source);
	run([ @$compiler, qw(-O2 -o postgres server.c) ], cwd => $directory);
	return bless { bindir => $directory, 'includedir-server' => $directory }, 'Spinstress::Server::Installation';
}

my $moved = $SOURCE =~ s{/\* Here.*}{"\n" x 40}er;
my @cases = (
	[ '', $moved ],
	[ 'added', $moved =~ s/(?=OPAQUE int errstart)/char more[9000] = {1}; char *added(void) { return more; }\n/r ],
	[ 'LWLockWaitListLock', $moved =~ s/1024/2048/r ],
	[
		'_bt_readpage Allocate',
		$moved =~ s/errstart\(15\)/errstart(17)/r =~ s/= 5;/= 5; while (state) table[n] += state * n;/r
	]);

sub check_with
{
	my ($objdump, $name, @installations) = @_;

	unlink "$SCRATCH/objdump";
	symlink $objdump, "$SCRATCH/objdump";
	local $ENV{PATH} = $SCRATCH;
	my (undef, @builds) = Spinstress::Server::Inspection::examine(@installations);

	return is_deeply(
		[ map { join ' ', @{ $_->{changed_functions} // ['unknown'] } } @builds ],
		[ map { $_->[0] } @cases ],
		"$name: only what has changed is named, the most changed first");
}

for my $compiler ([qw(cc)], [qw(cc -fno-pie -no-pie)], [qw(clang)], [qw(aarch64-linux-gnu-gcc)])
{
	SKIP:
	{
		skip "needs $compiler->[0]", 2 unless find_program($compiler->[0]);
		my @installations = map { build($compiler, $_) } $SOURCE, map { $_->[1] } @cases;
		my $gnu_objdump = $compiler->[0] =~ /(.*-)gcc/ ? "$1objdump" : 'objdump';

		for my $name ($gnu_objdump, 'llvm-objdump')
		{
			SKIP:
			{
				my $objdump = find_program($name) or skip "needs $name", 1;
				check_with($objdump, "@$compiler and $name", @installations);
			}
		}
	}
}

done_testing();
