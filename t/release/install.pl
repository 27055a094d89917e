# The version numbers that a release must keep equal, and what "make install" and "make uninstall" do.

use strict;
use warnings;

use Cwd qw(getcwd);
use File::Basename qw(basename);
use File::Temp qw(tempdir);
use JSON::PP qw(decode_json);
use Test::More;

use Spinstress::Server::Binary;
use Spinstress::Server::Installation;
use Spinstress::System qw(read_file write_file run);
use TestServer;

my $meta = decode_json(read_file('META.json'));
my ($control) = read_file('spinstress.control') =~ /default_version = '(.*)'/;

like($meta->{version}, qr/^\Q$control\E\.\d+$/, 'META.json has the version of the control file');
is($meta->{provides}{spinstress}{version}, $meta->{version}, 'in both places');
is(run([qw(bin/spinstress --version)]), "spinstress $meta->{version}\n", 'so has --version');
like(read_file('debian/changelog'), qr/\Aspinstress \(\Q$meta->{version}\E-\d+\)/, 'and the Debian package');

# A build from another directory, which must not use what is lying in the source.
my $source = getcwd();
my $scratch = tempdir(CLEANUP => 1);
my $installation = Spinstress::Server::Installation->new;
my %env = (%ENV, PATH => "$ENV{PATH}:$installation->{bindir}");

# Some servers have -O2 in CPPFLAGS too, and that comes last.  Without optimisation and debug information, this compiles sooner.
my $cppflags = run([ $installation->{pg_config}, '--cppflags' ]) =~ s/\s*\z/ -O0 -g0/r;

delete @env{qw(MAKEFLAGS MFLAGS MAKELEVEL COPT)};
mkdir "$scratch/build";
symlink $source, "$scratch/source";

sub make
{
	my ($target) = @_;
	my @variables = ("CPPFLAGS=$cppflags", "PG_CONFIG=$installation->{pg_config}", "DESTDIR=$scratch/root");

	return run([ qw(make -s -j2 -f ../source/Makefile), $target, @variables ], cwd => "$scratch/build", env => \%env);
}

make('install');

my $library = Spinstress::Server::Binary->new("$scratch/root$installation->{pkglibdir}/spinstress.so");
ok(scalar $library->symbol($_), "an out-of-tree build has $_") for qw(spinstress_run spinstress_worker_main);

# That library was compiled with -O0.
{
	my $server = TestServer->new;
	my $copy = "$server->{cluster}{directory}/unoptimised.so";
	my $warned =
	  q{SELECT warnings::text ~ 'unoptimised build: .*; .*-O2', spinstress_brief(ARRAY[r]) ~ 'CAUTION: Unoptimised build' FROM %s(1, 1, 'tas', '', NULL) r};

	write_file($copy, read_file("$scratch/root$installation->{pkglibdir}/spinstress.so"));
	chmod 0755, $copy;
	$server->query(
		"CREATE FUNCTION unoptimised(int, bigint, text, text, interval) RETURNS spinstress_result AS '$copy', 'spinstress_run' LANGUAGE C"
	);
	is($server->query(sprintf $warned, 'unoptimised'), 't|t',
		'and says in each run and brief that it is not optimised');
	SKIP:
	{
		skip 'needs an optimised server', 1 if $installation->{cflags} !~ /-O[1-3s]/;
		is( $server->{cluster}->session->query("SET client_min_messages = error; " . sprintf $warned, 'spinstress_run'),
			'f|f',
			'which an optimised build does not');
	}
}

my $shared = "$scratch/root$installation->{sharedir}";
is_deeply([ map { basename($_) } glob "$shared/extension/*.sql" ], [ glob '*.sql' ], 'make install ships every script');
is_deeply(
	[ map { substr $_, length "$shared/spinstress/source/" } glob "$shared/spinstress/source/src/*/{,*/}*.[ch]" ],
	[ glob 'src/*/{,*/}*.[ch]' ],
	'and the source, for the command to compile');

like(
	read_file("$scratch/root$installation->{mandir}/man1/spinstress.1"),
	qr/^\.TH SPINSTRESS 1 .*"spinstress \Q$meta->{version}\E"/m,
	'and the manual page');

make('uninstall');
is(run([ 'find', "$scratch/root", qw(-type f) ]), '', 'make uninstall leaves no file');

done_testing();
