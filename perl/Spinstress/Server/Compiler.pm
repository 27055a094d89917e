package Spinstress::Server::Compiler;

# Builds the extension for an installation, in a copy of the source.
#
# Make takes further flags from $COPT.

use strict;
use warnings;

use Cwd qw(abs_path);
use Digest::MD5 qw(md5_hex);
use Fcntl qw(:flock);
use File::Basename qw(basename dirname);
use File::Glob qw(bsd_glob);
use File::Path qw(make_path remove_tree);

use Spinstress::Cleanup qw(scratch scratch_group);
use Spinstress::Progress;
use Spinstress::System qw(read_file write_file find_program capture run inform);

my $MODULES = abs_path(dirname(__FILE__) . '/../..');
my @DIRECTORIES = qw(bindir docdir htmldir includedir pkgincludedir includedir-server libdir pkglibdir
  localedir mandir sharedir sysconfdir);
my @LOCK_HEADERS = qw(pg_config.h storage/s_lock.h storage/spin.h port/atomics.h port/atomics/*.h port/spin*.h);

# Return the source tree that this module is part of; undef once it is installed.
sub checkout
{
	return -f "$MODULES/../spinstress.c" ? dirname($MODULES) : undef;
}

# Find the source, of which "make install" puts a copy beside the modules.
sub source
{
	return checkout() // "$MODULES/source";
}

sub _sources
{
	my $top = source();
	my $pattern =
	  quotemeta($top) . '/{Makefile,spinstress.c,spinstress.control,*.sql,t/modules/*.c,src/*/*.[ch],src/*/*/*.[ch]}';
	return grep { -f "$top/$_" } map { substr $_, length "$top/" } bsd_glob($pattern);
}

# Name the strategy that a user's file defines.
sub lock_name
{
	my ($file) = @_;
	return lc basename($file) =~ s/\.c\z//r;
}

# Builds are kept in the checkout's build/ if we may write there, and otherwise in a temporary directory.
sub _parent_directory
{
	my ($installation) = @_;
	my $top = checkout() // return _scratch($installation);
	my $is_writable = -d "$top/build" ? -w "$top/build" : -w $top;

	return $is_writable ? "$top/build" : _scratch($installation);
}

# Return a checksum that changes whenever the extension must be built again.  The server's lock headers are part of
# it, because one may be patched without the server being rebuilt.
sub _stamp
{
	my ($installation) = @_;
	my ($size, $modified) = (stat $installation->program('postgres'))[ 7, 9 ];
	my @sources = map { source() . "/$_" } grep { !/\.sql$/ } _sources();
	my $includes = quotemeta $installation->{'includedir-server'};
	my @headers = grep { -f } map { bsd_glob("$includes/$_") } @LOCK_HEADERS;

	return md5_hex($size, $modified, map { read_file($_) } @sources, @headers);
}

# Build the library, or any targets that are named, if they have changed, and return their directory.
sub build
{
	my ($installation, @targets) = @_;
	my $parent = _parent_directory($installation);
	my $key = md5_hex(@$installation{qw(bindir includedir-server)}, $ENV{COPT} // '', $>);
	my $directory = "$parent/" . substr $key, 0, 12;

	die "the server's headers are missing from $installation->{'includedir-server'}: install its development files\n"
	  unless -f "$installation->{'includedir-server'}/postgres.h";

	my $stamp = _stamp($installation);

	make_path($parent);
	open my $lock, '>', "$directory.lock" or die "could not write in $parent: $!\n";
	flock $lock, LOCK_EX;
	_copy_sources($installation, $directory, $stamp);
	_make_once($installation, $directory, $_) for 'all', @targets;
	$directory = _add_locks($installation, $directory)
	  if @{ $installation->{lock_files} } && !@targets;
	close $lock;
	return $directory;
}

sub _scratch
{
	my ($installation) = @_;
	return $installation->{scratch} //= Spinstress::Cleanup::make_directory(scratch(), 'build-XXXXXX');
}

sub _copy_sources
{
	my ($installation, $directory, $stamp) = @_;
	return if -f "$directory/stamp" && read_file("$directory/stamp") eq $stamp;

	Spinstress::Progress::show("Building spinstress for $installation->{version}");
	remove_tree($directory);
	for my $source (_sources())
	{
		make_path(dirname("$directory/$source"));
		write_file("$directory/$source", read_file(source() . "/$source"));
	}
	_stand_in_for_pg_config($installation, $directory);
	write_file("$directory/stamp", $stamp);
	return;
}

# Write a stand-in for pg_config that answers with symbolic links whose names are harmless.  PGXS passes these
# paths to a shell without quoting them.
sub _stand_in_for_pg_config
{
	my ($installation, $directory) = @_;
	my %answers = map { ($_ => "server/$_") } @DIRECTORIES;

	$answers{pgxs} = 'server/pgxs/src/makefiles/pgxs.mk';
	$answers{version} = $installation->{version};

	make_path("$directory/server/answers");
	symlink $installation->{$_}, "$directory/server/$_" for @DIRECTORIES;
	symlink $installation->{pgxs} =~ s{/src/makefiles/pgxs\.mk\z}{}r, "$directory/server/pgxs";
	write_file("$directory/server/answers/--$_", "$answers{$_}\n") for keys %answers;
	write_file("$directory/server/pg_config", qq{#!/bin/sh\nexec cat "server/answers/\$1"\n});
	chmod 0755, "$directory/server/pg_config";
	return;
}

# Find GNU make, which on the BSDs is "gmake".
sub _gnu_make
{
	for my $name (qw(make gmake))
	{
		my $program = find_program($name) // next;
		my (undef, $version) = capture([ $program, '--version' ]);

		return $program if $version =~ /^GNU Make/;
	}
	die "compiling spinstress needs GNU make, as \"make\" or \"gmake\": install it\n";
}

sub _make
{
	my ($installation, $directory, @arguments) = @_;

	# The server's bindir goes on the PATH, because some installations bring their own compiler.  -g1 leaves out
	# the debug information on variables, which changes no code and saves a third of the time that the locks
	# take to compile.
	my %env =
	  (%ENV, COPT => '-g1 ' . ($ENV{COPT} // ''), PATH => "$ENV{PATH}:$installation->{bindir}", TMPDIR => scratch());
	delete @env{qw(MAKEFLAGS MFLAGS MAKELEVEL)};

	my ($status, $output) = capture(
		[ _gnu_make(), qw(-s -j4 PG_CONFIG=server/pg_config enable_rpath=no), @arguments ],
		cwd => $directory,
		env => \%env,
		group => scratch_group());
	die "could not compile spinstress for $installation->{version}:\n" . $output =~ s/^g?make.*\n//mgr if $status;
	Spinstress::Progress::finish();
	inform($output);
	return;
}

# Make a target, unless an earlier command has.  The directory is emptied whenever a source changes, so there is no
# need to ask make, which takes a tenth of a second to find nothing to do.
sub _make_once
{
	my ($installation, $directory, $target) = @_;
	my $mark = "$directory/$target.made";

	return if -e $mark;
	_make($installation, $directory, $target);
	write_file($mark, '');
	return;
}

# Build a second copy, with the user's locks in its list.  Returns its directory.
sub _add_locks
{
	my ($installation, $built) = @_;
	my $directory = _scratch($installation) . '/with-locks';
	my $taken = read_file("$built/src/locks/list.h");
	my ($list, @flags) = ('');

	run([ 'cp', '-RPp', $built, $directory ]);
	mkdir "$directory/src/user";
	for my $file (@{ $installation->{lock_files} })
	{
		my ($name, $source) = (lock_name($file), read_file($file));

		die "$file would be the strategy \"$name\": name it like my_lock.c\n"
		  if $file !~ /\.c\z/ || $name !~ /^[a-z][a-z0-9_]{0,29}\z/;
		die "there is already a strategy \"$name\": rename $file\n" if "$taken$list" =~ /^STRATEGY\("$name"/m;
		die "$file does not define \"const LockType MyLock\": start from examples/lock.c\n"
		  if $source !~ /\bLockType\s+MyLock\b/;
		die "$file uses $1, which version 1.3 no longer has: CHANGELOG.md says how to change the file\n"
		  if $source =~ /^(DEFINE_\w*HAMMER)\s*\(/m;

		# Make the compiler's messages name the user's own file and line, and let it find headers beside that
		# file.
		my $path = $file =~ s{([^\w ./-])}{sprintf '\\%03o', ord $1}ager;
		write_file("$directory/src/user/$name.c", qq{#line 1 "$path"\n} . $source =~ s/\A\xef\xbb\xbf//r . "\n");

		# The link must be outside src/, or the Makefile would compile every C file in the user's directory.
		symlink dirname(abs_path($file)), "$directory/beside_$name";
		push @flags, "-iquote beside_$name";
		$list .= qq{STRATEGY("$name", $name, "", "the lock in $name.c", "The lock in $name.c")\n};
	}

	write_file("$directory/src/user/list.h", $list);
	unlink "$directory/src/worker/presets.o";
	_make($installation, $directory, 'all', "USER_LOCK_FLAGS=@flags");
	return $directory;
}

1;
