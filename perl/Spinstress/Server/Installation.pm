package Spinstress::Server::Installation;

# A PostgreSQL installation, and a private copy of it that has the extension.

use strict;
use warnings;

use Cwd qw(abs_path);
use File::Basename qw(basename dirname);
use File::Copy qw(cp);
use File::Path qw(make_path);

use Spinstress::Server::Binary;
use Spinstress::Server::Compiler;
use Spinstress::System qw(read_file write_file find_program run);

# initdb and pg_ctl put their own paths into shell commands, within double quotes.
# No other character may be replaced: a server looks for its files by the names
# that it was built with, such as Homebrew's share/postgresql@17.
my $UNSAFE = qr{["\$`\\\n]};

# Describe the installation of a pg_config; by default the one in $PG_CONFIG, or else on the PATH.
# With lock files, the extension is built with those locks in it.
sub new
{
	my ($class, $name, @lock_files) = @_;
	$name //= $ENV{PG_CONFIG} || 'pg_config';
	my $pg_config = $name =~ m{/} ? $name : find_program($name);
	my $self = $pg_config && -f $pg_config && -x $pg_config ? _describe($pg_config) : undef;

	# If tools/setup could not install the headers, it has unpacked a private server, which we use instead.
	my $unpacked = ($ENV{SPINSTRESS_SERVERS} || "/var/tmp/spinstress-servers-$>") . '/unpacked';
	$self = _describe("$unpacked/pg_config")
	  if $name eq 'pg_config'
	  && Spinstress::Server::Compiler::checkout()
	  && -O dirname($unpacked)
	  && -x "$unpacked/pg_config"
	  && !($self && $self->{bindir} && -f "$self->{'includedir-server'}/postgres.h");

	die "could not find $name: install PostgreSQL and its server development files, or set PG_CONFIG\n" unless $self;
	die "$name is not a pg_config\n" unless $self->{bindir};
	die "there is no PostgreSQL server in $self->{bindir}\n" unless -x "$self->{bindir}/postgres";
	return bless { %$self, lock_files => \@lock_files }, $class;
}

sub _describe
{
	my ($pg_config) = @_;
	return {
		pg_config => abs_path($pg_config),
		map { /^([A-Z_-]+) = (.*)/ ? (lc $1, $2) : () } split /\n/, run([$pg_config])
	};
}

# Build the extension even if one is installed, which may predate a patch to the headers.
sub always_build
{
	my ($self) = @_;
	$self->{always_build} = 1;
	return $self;
}

sub program
{
	my ($self, $name) = @_;
	return "$self->{bindir}/$name";
}

# Build the extension and any further targets, and return the directory that has them.
sub build
{
	my ($self, @targets) = @_;
	return $self->{built}{"@targets"} //= Spinstress::Server::Compiler::build($self, @targets);
}

sub _entries
{
	my ($directory) = @_;
	opendir my $handle, $directory or die "could not read $directory: $!\n";
	my @names = sort grep { !/^\.\.?$/ } readdir $handle;
	closedir $handle;
	return @names;
}

# Do we compile the library ourselves, instead of using the installed one?
sub _builds
{
	my ($self) = @_;
	return Spinstress::Server::Compiler::checkout() || @{ $self->{lock_files} } || $self->{always_build};
}

# Return the path of one of our libraries, as built or installed.
sub library
{
	my ($self, $name) = @_;
	return ($self->_builds ? $self->build : $self->{pkglibdir}) . "/$name.so";
}

# Return the name of the function at a location such as "postgres+0x1234", in which the file may be a full path.
#  If objdump cannot find it, return the location.
sub function_at
{
	my ($self, $place) = @_;
	my ($file, $offset) = $place =~ /^(.+)\+0x(\w+)(?: under \w+)?\z/ or return $place;
	my @candidates = $file =~ m{^/} ? $file : map { "$_/$file" } @$self{qw(bindir pkglibdir)};
	my ($path) = grep { -f } @candidates;

	return basename($place) unless $path && find_program('objdump');

	# The offset is that of a return address, so the call itself is just before it.
	my $binary = $self->{binaries}{$path} //= Spinstress::Server::Binary->new($path);
	return $binary->name_at(hex($offset) - 1) || basename($place);
}

sub _under
{
	my ($root, $path) = @_;
	return $root . $path =~ s/$UNSAFE/_/gr;
}

# Return where the server's programs are, once stage() has been called.
sub staged_bindir
{
	my ($self, $root) = @_;
	return $self->_builds || $self->{bindir} =~ $UNSAFE ? _under($root, $self->{bindir}) : $self->{bindir};
}

# Make a private copy under $root, so that nothing need be installed.  A server
# finds its files relative to its executable, and all but ours can be symbolic links.
sub stage
{
	my ($self, $root) = @_;
	my $extension = "$self->{sharedir}/extension";

	die "spinstress is not installed for $self->{version}: set PG_CONFIG, or run make install\n"
	  unless $self->_builds || -f "$extension/spinstress.control";
	return if $self->staged_bindir($root) eq $self->{bindir};

	my ($built, $scripts) =
	  $self->_builds ? ($self->build, Spinstress::Server::Compiler::source()) : ($self->{pkglibdir}, $extension);
	my %copies = (
		(map { ($self->program($_) => $self->program($_)) } qw(postgres initdb pg_ctl)),
		(map { ("$self->{pkglibdir}/$_" => "$built/$_") } grep { /^spinstress(_swap)?\.(so|dylib)$/ } _entries($built)),
		(map { ("$extension/$_" => "$scripts/$_") } grep { /^spinstress.*\.(control|sql)$/ } _entries($scripts)));

	my $umask = umask 022;
	for my $path (keys %copies)
	{
		make_path(dirname(_under($root, $path)));
		cp($copies{$path}, _under($root, $path)) or die "could not copy $copies{$path} to $root: $!\n";
		chmod 0755, _under($root, $path);
	}
	for my $directory ($extension, @$self{qw(sharedir pkglibdir libdir)})
	{
		next unless -d _under($root, $directory);
		symlink "$directory/$_", _under($root, $directory) . "/$_" for grep { !/^spinstress/ } _entries($directory);
	}
	umask $umask;
	return $self->_relocate($root);
}

# Make our copy of a conda server use our copies of its directories.  Conda writes absolute paths into the
# executable when it installs it, and the server then looks nowhere else.  Those paths are followed by enough
# zero bytes for us to overwrite them with longer ones.  At least 64 of those must remain, since
# src/facts/executable.c recognises such a path by them.
sub _relocate
{
	my ($self, $root) = @_;
	my $postgres = _under($root, $self->program('postgres'));
	my $bytes = read_file($postgres);
	my $room = length $root;

	write_file($postgres, $bytes)
	  if $bytes =~ s/(\Q$self->{sharedir}\E|\Q$self->{pkglibdir}\E)\0{$room}(?=\0{64})/_under($root, $1)/ge;
	return;
}

1;
