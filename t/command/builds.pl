# spinstress builds, with a second build that really differs.

use strict;
use warnings;

use File::Basename qw(dirname);
use File::Path qw(make_path remove_tree);
use JSON::PP qw(encode_json);
use Test::More;

use Spinstress::Server::Binary;
use Spinstress::Server::Installation;
use Spinstress::System qw(read_file write_file find_program run);
use TestCommand qw(spinstress fails clusters saved record flowed $SCRATCH);
use TestServer;

my $stock = Spinstress::Server::Installation->new;

# conda's programs work only where they were installed, so there only the headers differ.
my $movable = !-d dirname($stock->{bindir}) . '/conda-meta';

# The second build's path has characters that a shell would interpret.
my $odd = "$SCRATCH/a `touch pwned` \$(touch pwned) build";
my %moved = map { ($_ => "$odd$stock->{$_}") } qw(pkgincludedir includedir-server),
  $movable ? qw(bindir sharedir pkglibdir pgxs) : ();

umask 022;
for my $name (grep { $moved{$_} } qw(pkgincludedir bindir sharedir pkglibdir))
{
	make_path(dirname($moved{$name}));
	run([ 'cp', '-RsT', $stock->{$name}, $moved{$name} ]);
}

sub patch
{
	my ($path, $change) = @_;
	local $_ = read_file($path);

	$change->() or die "could not patch $path\n";
	unlink $path;
	write_file($path, $_);
	chmod 0755, $path;
	return;
}

write_file("$odd/pg_config",
	"#!/bin/sh\ncat <<'END'\n" . run([ $stock->{pg_config} ]) =~
	  s/^([A-Z-]+) = \K(.*)/$moved{ lc $1 } \/\/ $2/gemr . "END\n");
chmod 0755, "$odd/pg_config";

# Optimising the extension for it would take most of this test's time.
patch($moved{pgxs} =~ s{makefiles/pgxs\.mk}{Makefile.global}r, sub { $_ .= "CFLAGS += -O0 -g0\n" }) if $movable;

# Only its spin.h is patched: the public acquire takes 100 us more, and the private macros are gone.
patch("$moved{'includedir-server'}/storage/spin.h", sub { s/(?=#endif[^\n]*\s*\z)/<<'END'/e });
static inline void
PatchedAcquire(volatile slock_t *lock)
{
	SpinLockAcquire(lock);
	pg_usleep(100);
}

static inline void
PatchedRelease(volatile slock_t *lock)
{
	SpinLockRelease(lock);
}

static inline void
PatchedInit(volatile slock_t *lock)
{
	SpinLockInit(lock);
}

#undef SpinLockInit
#undef SpinLockAcquire
#undef SpinLockRelease
#define SpinLockInit(lock) PatchedInit(lock)
#define SpinLockAcquire(lock) PatchedAcquire(lock)
#define SpinLockRelease(lock) PatchedRelease(lock)
#undef S_LOCK
#undef S_UNLOCK
#undef TAS
#undef TAS_SPIN
#undef SPIN_DELAY

END

# Its perform_spin_delay() has another instruction of the same length for PAUSE.
my $elf = $movable && find_program('objdump') && Spinstress::Server::Binary->new($stock->program('postgres'));
my ($address, $length) = $elf ? $elf->symbol('perform_spin_delay') : ();
my $code_differs = $address && grep { $_->{text} =~ /pause/ } $elf->instructions($address, $length);

patch("$moved{bindir}/postgres", sub { substr($_, $address - $elf->{code_shift}, $length) =~ s/\xf3\x90/\x88\xc0/ })
  if $code_differs;

{
	delete local $ENV{SPINSTRESS_TEMPLATE};    # initdb has to cope with the path too
	my $server = TestServer->new(installation => Spinstress::Server::Installation->new("$odd/pg_config"));

	like(
		$server->query(q{SELECT string_agg(name, ' ') FROM spinstress_strategies() WHERE reason LIKE '%TAS macro%'}),
		qr/^postgres ttas tas /,
		'without the private macros, some locks are unavailable, with the reason');
	is($server->query("SELECT lost_updates FROM spinstress_run(2, 100, '$_')"), 0, "but $_ works")
	  for 's_lock', 'ttas width=4', qw(futex ticket lwlock rw_add handoff);
	is($server->query(q{SELECT strategy FROM spinstress_plan('{1}', rounds => 1) WHERE candidate = 1}),
		's_lock', 'and s_lock is the baseline');
	is($server->query(q{SELECT ns_per_op > 1e5 FROM spinstress_run(1, 10, 's_lock')}),
		't', 'which measures a patch to spin.h');
	is( $server->query(
			q{SELECT contended > 0, sleeps > 0 FROM spinstress_run(2, 2, 's_lock', 'stall=100ms stall_every=1')}),
		't|t',
		'and still sees its waits');
}

# Would the Makefile notice an acquire that does without s_lock()?
{
	my $built = $stock->build;
	my $hides = sub {
		my $plan = run(
			[ qw(make -n -W src/locks/s_lock.c src/locks/s_lock.o PG_CONFIG=server/pg_config), @_ ],
			cwd => $built,
			env => { PATH => "$ENV{PATH}:$stock->{bindir}" });
		return $plan =~ /-DSPIN_H_HIDES_WAITS/ ? 'hidden' : 'seen';
	};

	is($hides->() . ' ' . $hides->('COPT=-Ds_lock=waits_elsewhere'),
		'seen hidden', 'waits that bypass s_lock() are known to be hidden');
}

# Homebrew's server has its files in share/postgresql@17.  The paths of Debian's can be changed to such, in place.
SKIP:
{
	my $rename = sub { $_[0] =~ s{(/usr/share/postgresql)/(?=\d\d)}{$1@}gr };
	my $brew = "$SCRATCH/brew";

	skip q{needs Debian's server}, 1 if $rename->($stock->{sharedir}) eq $stock->{sharedir};
	make_path("$brew$stock->{bindir}", "$brew/usr/share");
	run([ 'cp', '-RsT', $stock->{$_}, $brew . $rename->($stock->{$_}) ]) for qw(bindir sharedir pkglibdir);
	patch("$brew$stock->{bindir}/$_", sub { $_ = $rename->($_) }) for qw(postgres initdb pg_ctl pg_config);

	my $installation = Spinstress::Server::Installation->new("$brew$stock->{bindir}/pg_config");
	my $built = $stock->build;

	local *Spinstress::Server::Installation::build = sub { $built };
	delete local $ENV{SPINSTRESS_TEMPLATE};
	like(
		TestServer->new(installation => $installation)->query(q{SELECT setting FROM pg_config WHERE name = 'SHAREDIR'}),
		qr{/root/.*/postgresql@\d+\z},
		'a server whose directories have "@" in their names');
}

my @builds = ('builds', $stock->{pg_config}, "$odd/pg_config");
my @short = qw(--workers 1 --duration 10ms --workload hold=1us);

{
	my $result = spinstress(@builds, @short,
		qw(--rounds 7 --label zebra --label =patched --strategy s_lock --set work_mem=7MB -o patched));
	my $brief = flowed(saved('patched/brief.txt'));

	is($result->{status}, 0, 'builds') or diag $result->{stderr};
	like(
		$brief,
		qr/^=patched is slower than zebra with 1 worker.*, with s_lock /,
		'the verdict is on the second, whatever their names');
	like(
		$brief,
		qr/To repeat: (?:env .*)?spinstress builds .*--label zebra --label =patched .*--set work_mem=7MB/,
		'the command repeats it');
	like($result->{stdout}, qr/^\+\s*pg_usleep\(100\);$/m, 'the report has the diff of spin.h');
	like(flowed($result->{stdout}), qr/From zebra to =patched .* tas \S.* tas_spin /, 'and the facts that differ');
	like(
		$brief,
		$code_differs
		? qr/differs from zebra in spin\.h and the machine code of perform_spin_delay\./
		: qr/CAUTION: .*identical/,
		'and says whether the binary holds a patch');

	like($brief, qr/zebra is PostgreSQL \d\S*\. =patched is /, 'and what each build is');

	my $json = record('patched');
	SKIP:
	{
		skip 'needs a server whose PAUSE instruction can be changed', 2 unless $code_differs;
		like(saved('patched/report.html'), qr/^-pause\n\+mov /m, 'with the disassembly on the page');
		isnt(
			$json->{builds}{zebra}{server_checksum},
			$json->{builds}{'=patched'}{server_checksum},
			q{a build's identity has its binary});
	}
	is(scalar(keys %{ { map { ($_->{workload} => 1) } @{ $json->{runs} } } }), 1, 'both get the same work');
	is(spinstress(qw(report --from patched -o again))->{stdout}, $result->{stdout}, 'all of that is saved');
	ok(!-e "$SCRATCH/pwned" && !-e 'pwned' && !glob('build/*/pwned'), 'and no path has reached a shell');

	# Each caution, from a record that is changed to call for it.
	my $reporter = TestServer->new;
	my $cautions = sub {
		my ($change) = @_;
		my $copy = record('patched');

		$_->{code} = { s_lock => ['ret'] } for my @compared = @{ $copy->{comparison}{sides} };
		$_->{cflags} = '-O2' for values %{ $copy->{builds} };
		$_->{assertions} = 'off' for values %{ $copy->{builds} };
		@{ $compared[1] }{qw(binary changed_functions)} = ('another', []);
		$change->($compared[1], $copy->{builds}{'=patched'}, $compared[0]);
		write_file("$SCRATCH/changed.json", encode_json($copy));
		return join ' ',
		  flowed(
			spinstress(qw(report --brief --force -o changed --from changed.json -d), $reporter->conninfo)->{stdout}) =~
		  /CAUTION: ([^:]*?(?:differ|identical).*?\.) /g;
	};
	like(
		$cautions->(sub { }),
		qr/^spin\.h differs, but .* may be stale\.\z/,
		'a caution if the headers differ and the code does not');
	like(
		$cautions->(sub { $_[0]{binary} = $_[2]{binary} }),
		qr/identical, although spin\.h is not/,
		'if the binaries are identical');
	like($cautions->(sub { $_[1]{assertions} = 'on' }), qr/differ in assertions/, 'if assertions differ');
	like($cautions->(sub { $_[1]{cflags} .= ' -Og' }), qr/differ in optimisation/, 'or optimisation');
	is($cautions->(sub { $_[0]{changed_functions} = ['s_lock'] }), '', 'and none otherwise');
	is($cautions->(sub { delete $_[0]{changed_functions}; $_[0]{code}{s_lock} = ['nop'] }),
		'', 'also in a record of 1.1');
}

# Both builds are the second one here, which saves disassembling two binaries again.
{
	my $result = spinstress('builds', ("$odd/pg_config") x 2,
		@short, qw(--rounds 2 --pgbench --builtin spinlock --strategy lwlock -o pgbench));

	like($result->{stdout}, qr/^hold=1us, with lwlock /m, '--strategy chooses the lock') or diag $result->{stderr};
	is( join(' ', map { $_->{strategy} } @{ record('pgbench')->{runs} }),
		join(' ', (qw(lwlock lwlock pgbench pgbench)) x 2),
		'pgbench ends each round of every case, so that the work it leaves cannot disturb the microbenchmark');
}

fails(
	spinstress(@builds, qw(--set work_mem=lots)),
	1,
	'build A: .*invalid value for parameter "work_mem"',
	'a bad setting is an error that names the build');
fails(
	spinstress(@builds, qw(--set shared_preload_libraries=plpgsql --set plpgsql.check_assert=on)),
	1,
	'unrecognized.*plpgsql.check_assert',
	'also one of a preloaded library');
is(clusters(), '', 'no cluster is left');

# The second build's path is new each time, so what was compiled for it can never be used again.
my $compiled = Spinstress::Server::Installation->new("$odd/pg_config")->build;
remove_tree($compiled, "$compiled.lock");

done_testing();
