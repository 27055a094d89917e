# What a release must keep in step, and what it must install.

use strict;
use warnings;

use Cwd qw(getcwd);
use File::Basename qw(basename);
use File::Temp qw(tempdir);
use JSON::PP qw(decode_json);
use Test::More;

use Spinstress::Elf;
use Spinstress::Installation;
use Spinstress::System qw(read_file run);

my $meta = decode_json(read_file('META.json'));
my ($control) = read_file('spinstress.control') =~ /default_version = '(.*)'/;

like($meta->{version}, qr/^\Q$control\E\.\d+$/, 'META.json has the version of the control file');
is($meta->{provides}{spinstress}{version}, $meta->{version}, 'in both places');
is(run([qw(bin/spinstress --version)]), "spinstress $meta->{version}\n", 'so has --version');
like(read_file('debian/changelog'), qr/\Aspinstress \(\Q$meta->{version}\E-\d+\)/, 'and the Debian package');

# A build from another directory, which must not use what is lying in the source.
my $source = getcwd();
my $scratch = tempdir(CLEANUP => 1);
my $installation = Spinstress::Installation->new;
my %env = (%ENV, PATH => "$ENV{PATH}:$installation->{bindir}");

delete @env{qw(MAKEFLAGS MFLAGS MAKELEVEL COPT)};
mkdir "$scratch/build";
symlink $source, "$scratch/source";
run([ qw(make -s -j2 -f ../source/Makefile install COPT=-O0), "PG_CONFIG=$installation->{pg_config}", "DESTDIR=$scratch/root" ],
	cwd => "$scratch/build", env => \%env);

my $library = Spinstress::Elf->new("$scratch/root$installation->{pkglibdir}/spinstress.so");
ok(scalar $library->function($_), "an out-of-tree build has $_") for qw(spinstress_run spinstress_worker_main);

my $shared = "$scratch/root$installation->{sharedir}";
is_deeply([ map { basename($_) } glob "$shared/extension/*.sql" ], [ glob '*.sql' ], 'make install ships every script');
is_deeply([ map { substr $_, length "$shared/spinstress/source/" } glob "$shared/spinstress/source/src/*/*" ], [ glob 'src/*/*.[ch]' ],
	'and the source, for the command to compile');

done_testing();
