package Spinstress::Cluster;

# A throwaway cluster, reachable only through a socket in a private directory.
# It is removed when the object goes, or this process does, however that ends.
#
# $SPINSTRESS_WRAPPER names a program to run the server under, such as valgrind.

use strict;
use warnings;

use File::Path qw(remove_tree);
use File::Spec ();
use File::Temp qw(tempdir);
use POSIX ();
use Time::HiRes qw(sleep);

use Spinstress::Session;
use Spinstress::System qw(read_file write_file capture run);

# A socket's whole path must fit into about 100 bytes, and pg_ctl's shell must
# find nothing to expand in it.
my $SAFE_TMPDIR = qr{^/[\w /.+-]{0,60}$}a;

# Seconds.  A worker that is stuck in somebody's own lock never answers a fast shutdown.
my $JANITOR_PATIENCE = 3;

# The write ends of all janitors' pipes, which no janitor may keep open.
my %lifelines;

# Settings are as in postgresql.conf.
sub new
{
	my ($class, $installation, %settings) = @_;
	my $tmpdir = File::Spec->tmpdir =~ $SAFE_TMPDIR ? File::Spec->tmpdir : '/tmp';
	my $self = bless { installation => $installation, owner => $$, user => scalar _server_user() }, $class;

	# A TMPDIR of root's own is closed to the server's user.
	$tmpdir = '/tmp' if $self->{user} && (capture([ 'test', '-x', $tmpdir ], user => $self->{user}))[0];

	$self->{home} = tempdir('spinstress-XXXXXX', DIR => $tmpdir);
	$self->{data} = "$self->{home}/data";
	$self->{log} = "$self->{home}/server.log";
	$self->{bindir} = $installation->staged_bindir("$self->{home}/root");
	$self->_hire_janitor;

	$installation->stage("$self->{home}/root");
	$self->{postgres} = "$self->{bindir}/postgres";
	$self->_wrap($ENV{SPINSTRESS_WRAPPER}) if $ENV{SPINSTRESS_WRAPPER};
	chown @{ $self->{user} }, $self->{home} if $self->{user};

	run([ "$self->{bindir}/initdb", qw(--no-sync --no-locale -E UTF8 -A trust -U postgres -D), $self->{data} ],
		$self->as_server);
	$self->configure(
		listen_addresses => '',
		unix_socket_directories => qq{"$self->{home}"},
		port => 5432,
		fsync => 'off',
		autovacuum => 'off',
		%settings);
	$self->start;
	$self->session->query('CREATE EXTENSION spinstress');
	return $self;
}

# The server refuses to run as root.
sub _server_user
{
	return if $> != 0;
	for my $name (qw(postgres nobody))
	{
		my (undef, undef, $uid, $gid) = getpwnam $name;
		return [ $uid, $gid ] if $uid;
	}
	die "there is no user \"postgres\" or \"nobody\" to run the server as: do not run as root\n";
}

sub _wrap
{
	my ($self, $wrapper) = @_;
	my $script = "$self->{home}/postgres";

	write_file($script, qq{#!/bin/sh\nexec $wrapper "$self->{postgres}" "\$@"\n});
	chmod 0755, $script;
	$self->{postgres} = $script;
	return;
}

# The janitor waits for a pipe from us to close, which even SIGKILL does.
sub _hire_janitor
{
	my ($self) = @_;

	pipe my $listen, $lifelines{ $self->{home} } or die "could not create a pipe: $!\n";
	$self->{janitor} = fork // die "could not fork: $!\n";
	return if $self->{janitor};

	local @SIG{qw(INT TERM HUP)} = ('IGNORE') x 3;
	POSIX::setsid();
	close $_ for values %lifelines;

	# Nor may it keep a psql waiting for more input.
	POSIX::close($_) for grep { $_ != fileno $listen } 3 .. 255;
	sysread $listen, my $nothing, 1;

	# More than once, in case initdb or pg_ctl was still at work.
	for (1 .. 50)
	{
		eval { $self->stop('fast', $JANITOR_PATIENCE) || $self->stop('immediate'); 1 } or print {*STDERR} $@;
		remove_tree($self->{home}, { error => \my $ignored });
		last unless -e $self->{home};
		sleep 0.1;
	}
	return POSIX::_exit(0);
}

sub DESTROY
{
	my ($self) = @_;
	return unless $self->{janitor} && $self->{owner} == $$;

	local ($?, $!) = (0, 0);
	close delete $lifelines{ $self->{home} } if $lifelines{ $self->{home} };
	waitpid $self->{janitor}, 0;
	return;
}

# The environment for clients.  None of the user's own PG variables is left, so
# that none can lead to some other server.
sub env
{
	my ($self) = @_;
	return {
		(map { ($_ => $ENV{$_}) } grep { !/^PG[A-Z]/ } keys %ENV),
		PATH => "$self->{installation}{bindir}:$ENV{PATH}",
		PGHOST => $self->{home},
		PGPORT => 5432,
		PGUSER => 'postgres',
		PGDATABASE => 'postgres'
	};
}

# The options of spawn() for a program that touches the data directory.
sub as_server
{
	my ($self) = @_;
	return (env => $self->env, user => $self->{user}, cwd => '/');
}

sub session
{
	my ($self, @arguments) = @_;
	return Spinstress::Session->new([ $self->{installation}->program('psql'), @arguments ], $self->env);
}

sub configure
{
	my ($self, %settings) = @_;
	write_file("$self->{data}/postgresql.conf", "$_ = '" . $settings{$_} =~ s/(['\\])/$1$1/gr . "'\n", '>>')
	  for sort keys %settings;
	return;
}

sub pg_ctl
{
	my ($self, @arguments) = @_;
	return capture([ "$self->{bindir}/pg_ctl", '-D', $self->{data}, @arguments ],
		$self->as_server);
}

sub start
{
	my ($self) = @_;
	my ($status, $output) = $self->pg_ctl('start', '-p', $self->{postgres}, '-l', $self->{log});

	die "could not start the server:\n" . (-s $self->{log} ? read_file($self->{log}) : $output) if $status;
	return;
}

sub postmaster
{
	my ($self) = @_;
	return (read_file("$self->{data}/postmaster.pid") =~ /^(\d+)/)[0];
}

# Returns whether the server is down.
sub stop
{
	my ($self, $mode, $seconds) = @_;
	return 1 unless -f "$self->{data}/postmaster.pid";
	return ($self->pg_ctl('stop', '-m', $mode, '-t', $seconds // 20))[0] == 0;
}

1;
