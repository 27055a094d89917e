package Spinstress::Installation;

# A PostgreSQL installation, and the extension built for it.

use strict;
use warnings;

use Cwd qw(abs_path);
use Digest::MD5 qw(md5_hex);
use Fcntl qw(:flock);
use File::Basename qw(dirname);
use File::Copy qw(cp);
use File::Glob qw(bsd_glob);
use File::Path qw(make_path remove_tree);
use File::Temp qw(tempdir);

use Spinstress::System qw(read_file write_file find_program run);

# The source tree that this module is part of; undef once it is installed.
sub checkout
{
	my $top = abs_path(dirname(__FILE__) . '/../..');
	return -f "$top/spinstress.c" ? $top : undef;
}

# Takes a pg_config; by default the one in $PG_CONFIG, or else on the PATH.
sub new
{
	my ($class, $name) = @_;
	$name //= $ENV{PG_CONFIG} || 'pg_config';
	my $pg_config = $name =~ m{/} ? $name : find_program($name);

	die "could not find $name: install PostgreSQL and its server development files, "
	  . "or set PG_CONFIG\n"
	  unless $pg_config && -f $pg_config && -x $pg_config;

	my %self = map { /^([A-Z_-]+) = (.*)/ ? (lc $1, $2) : () } split /\n/, run([$pg_config]);
	die "$name is not a pg_config\n" unless $self{bindir};
	die "there is no PostgreSQL server in $self{bindir}\n" unless -x "$self{bindir}/postgres";
	return bless { %self, pg_config => abs_path($pg_config) }, $class;
}

sub program
{
	my ($self, $name) = @_;
	return "$self->{bindir}/$name";
}

sub _entries
{
	my ($directory) = @_;
	opendir my $handle, $directory or die "could not read $directory: $!\n";
	my @names = sort grep { !/^\.\.?$/ } readdir $handle;
	closedir $handle;
	return @names;
}

sub _sources
{
	my $top = checkout();
	my $pattern = quotemeta($top) . '/{Makefile,spinstress.c*,*.sql,t/*.c,src/*.[ch],src/*/*.[ch]}';
	return map { substr $_, length "$top/" } bsd_glob($pattern);
}

# Build a copy of the checkout, if that or the server has changed since last
# time, and return its directory.  Make takes further flags from $COPT.
sub build
{
	my ($self, @targets) = @_;
	my $top = checkout();
	my $home = -w (-d "$top/build" ? "$top/build" : $top) ? "$top/build" : ($self->{scratch} //= tempdir(CLEANUP => 1));
	my $directory = "$home/" . substr md5_hex($self->{bindir}, $ENV{COPT} // '', $>), 0, 12;

	# A patched header must reach the extension even if the server is older.
	my $stamp = md5_hex(
		(stat $self->program('postgres'))[ 7, 9 ],
		map { read_file($_) } (map { "$top/$_" } grep { !/\.sql$/ } _sources()),
		grep { -f } map { "$self->{'includedir-server'}/$_" } qw(pg_config.h storage/s_lock.h storage/spin.h));

	make_path($home);
	open my $lock, '>', "$directory.lock" or die "could not write in $home: $!\n";
	flock $lock, LOCK_EX;
	$self->_copy_sources($directory, $stamp);
	$self->_make($directory, 'all', @targets);
	close $lock;
	return $directory;
}

sub _copy_sources
{
	my ($self, $directory, $stamp) = @_;
	return if -f "$directory/stamp" && read_file("$directory/stamp") eq $stamp;

	print {*STDERR} "Building spinstress for $self->{version}\n";
	remove_tree($directory);
	for my $source (_sources())
	{
		make_path(dirname("$directory/$source"));
		write_file("$directory/$source", read_file(checkout() . "/$source"));
	}
	write_file("$directory/stamp", $stamp);
	return;
}

sub _make
{
	my ($self, $directory, @targets) = @_;

	# Some installations bring their own compiler.
	my %env = (%ENV, PATH => "$ENV{PATH}:$self->{bindir}");
	delete @env{qw(MAKEFLAGS MFLAGS MAKELEVEL)};

	print {*STDERR}
	  run([ 'make', '-s', '-j4', "PG_CONFIG=$self->{pg_config}", @targets ], cwd => $directory, env => \%env);
	return;
}

# Return the path of a server that has the extension.  From a checkout, that is
# a private copy under $root, so that nothing need be installed: a server finds
# its files relative to its executable, and all but ours can be symbolic links.
sub stage
{
	my ($self, $root) = @_;
	my $top = checkout();

	if (!$top)
	{
		die "spinstress is not installed for $self->{version}: set PG_CONFIG, or run make install\n"
		  unless -f "$self->{sharedir}/extension/spinstress.control";
		return $self->program('postgres');
	}

	my ($library) = grep { /^spinstress\.(so|dylib)$/ } _entries(my $built = $self->build);
	my %copies = (
		"$self->{bindir}/postgres" => $self->program('postgres'),
		"$self->{pkglibdir}/$library" => "$built/$library",
		map { ("$self->{sharedir}/extension/$_" => "$top/$_") }
		  grep { /^spinstress.*\.(control|sql)$/ } _entries($top));

	my $umask = umask 022;
	for my $path (keys %copies)
	{
		make_path(dirname("$root$path"));
		cp($copies{$path}, "$root$path") or die "could not copy $copies{$path}: $!\n";
		chmod 0755, "$root$path";
	}
	for my $directory ("$self->{sharedir}/extension", @$self{qw(sharedir pkglibdir libdir)})
	{
		next unless -d "$root$directory";
		symlink "$directory/$_", "$root$directory/$_" for grep { !/^spinstress/ } _entries($directory);
	}
	umask $umask;
	return $self->_relocate($root);
}

# Conda installs by overwriting the paths within an executable, after which it
# looks nowhere else.  But that leaves room to overwrite them again, in our copy.
sub _relocate
{
	my ($self, $root) = @_;
	my $postgres = "$root$self->{bindir}/postgres";
	my $bytes = read_file($postgres);
	my $room = length $root;

	write_file($postgres, $bytes)
	  if $bytes =~ s/(\Q$self->{sharedir}\E|\Q$self->{pkglibdir}\E)\0{$room}(?=\0{64})/$root$1/g;
	return $postgres;
}

1;
