package Spinstress::Server::Cluster;

# A throwaway cluster, reachable only through a socket in a private directory.  It is removed when the object is
# destroyed or this process ends, even by SIGKILL.  If the child process that removes it is killed too, the
# server at least shuts down.
#
# For root, the server runs as "nobody", an account that is meant to own nothing.
# It gets only the data directory, which also holds the socket and the log.  Root
# never opens a path in there as root, since it could be a link to anywhere.
#
# $SPINSTRESS_WRAPPER names a program to run the server under, such as valgrind.
# $SPINSTRESS_TEMPLATE names a data directory to copy, which is quicker than initdb.

use strict;
use warnings;

use File::Copy qw(cp);
use File::Spec ();
use POSIX qw(WNOHANG);
use Time::HiRes qw(sleep);

use Spinstress::Cleanup;
use Spinstress::ParentDeathSignal;
use Spinstress::Server::Session;
use Spinstress::System qw(write_file spawn reap capture run as_user);

# A socket's whole path must fit into about 100 bytes, and pg_ctl's shell must
# find nothing to expand in it.
my $SAFE_TMPDIR = qr{^/[\w /.+-]{0,60}$}a;

# How many seconds to wait for a fast shutdown.  A worker that is stuck in a user's own lock never obeys one.
my $SHUTDOWN_TIMEOUT = 3;
my $POLL_SECONDS = 0.002;

# Timeouts that a user sets are meant for the load, and not for our own statements.
my @TIMEOUTS = qw(statement_timeout lock_timeout idle_session_timeout idle_in_transaction_session_timeout);

# Settings are as in postgresql.conf.
sub new
{
	my ($class, $installation, %settings) = @_;
	my $tmpdir = File::Spec->tmpdir =~ $SAFE_TMPDIR ? File::Spec->tmpdir : '/tmp';
	my $self = bless {
		installation => $installation,
		user => scalar _server_user(),
		death_signal => Spinstress::ParentDeathSignal->new
	}, $class;

	# The server's user may be unable to enter root's TMPDIR.
	$tmpdir = '/tmp' if $self->{user} && (capture([ 'test', '-x', $tmpdir ], user => $self->{user}))[0];

	$self->{directory} = Spinstress::Cleanup::make_directory($tmpdir, 'spinstress-XXXXXX');
	$self->{data} = "$self->{directory}/data";
	$self->{log} = "$self->{data}/server.log";
	$self->{bindir} = $installation->staged_bindir("$self->{directory}/root");
	$self->{cleanup} = Spinstress::Cleanup->new(
		sub {
			Spinstress::Cleanup::keep_trying(sub { $self->_remove });
		});

	$installation->stage("$self->{directory}/root");
	$self->{postgres} = "$self->{bindir}/postgres";
	$self->_wrap($ENV{SPINSTRESS_WRAPPER}) if $ENV{SPINSTRESS_WRAPPER};
	mkdir $self->{data}, oct 700 or die "could not create $self->{data}: $!\n";
	$self->_hand_over if $self->{user};

	$self->{given} = { map { (lc $_ => 1) } keys %settings };
	$self->_initialize;
	$self->configure(
		listen_addresses => '',
		unix_socket_directories => qq{"$self->{data}"},
		port => 5432,
		fsync => 'off',
		autovacuum => 'off',
		%settings);
	$self->_start_first_time;
	return $self;
}

sub _initialize
{
	my ($self) = @_;
	my @initdb = ("$self->{bindir}/initdb", qw(--no-sync --no-locale -E UTF8 -A trust -U postgres -D));

	return run([ $ENV{SPINSTRESS_TEMPLATE} ? (qw(cp -R), "$ENV{SPINSTRESS_TEMPLATE}/.") : @initdb, $self->{data} ],
		$self->as_server);
}

sub _start_first_time
{
	my ($self) = @_;

	$self->start;
	$self->session->query('CREATE EXTENSION spinstress') unless $ENV{SPINSTRESS_TEMPLATE};
	return;
}

# Throw all data away, and start anew with the same settings and marks.
sub recreate
{
	my ($self) = @_;

	$self->stop('immediate') or die "could not stop the server\n";
	run([ 'find', $self->{data}, qw(-mindepth 1 -delete) ], $self->as_server);
	$self->_initialize;
	$self->_append($_, $self->{appended}{$_}) for keys %{ $self->{appended} };
	return $self->_start_first_time;
}

# Append to a file in the data directory.
sub _append
{
	my ($self, $name, $text) = @_;
	return as_user($self->{user}, sub { write_file("$self->{data}/$name", $text, '>>') });
}

# The server refuses to run as root.
sub _server_user
{
	return if $> != 0;
	my (undef, undef, $uid, $gid) = getpwnam 'nobody';
	return $uid ? [ $uid, $gid ] : die "there is no user \"nobody\" to run the server as: do not run as root\n";
}

sub _hand_over
{
	my ($self) = @_;

	chown @{ $self->{user} }, $self->{data} or die "could not give $self->{data} to the user \"nobody\": $!\n";
	chmod 0711, $self->{directory};
	die "the user \"nobody\", who runs root's throwaway servers, cannot read $self->{installation}{sharedir}: "
	  . "open the installation to all, or run this as its owner\n"
	  if (capture([ 'test', '-r', "$self->{installation}{sharedir}/postgres.bki" ], user => $self->{user}))[0];
	return;
}

sub _wrap
{
	my ($self, $wrapper) = @_;
	my $script = "$self->{directory}/postgres";

	write_file($script, qq{#!/bin/sh\nexec $wrapper "$self->{postgres}" "\$@"\n});
	chmod 0755, $script;
	$self->{postgres} = $script;
	return;
}

# Replace the executable with a new copy, because its speed depends on which physical pages hold it.  This does
# nothing unless the executable is our private copy.
sub renew_executable
{
	my ($self) = @_;
	my $path = "$self->{bindir}/postgres";

	return if index($path, "$self->{directory}/") != 0;
	cp($path, "$path.new") or die "could not copy $path: $!\n";
	chmod 0755, "$path.new" or die "could not make $path.new executable: $!\n";
	rename "$path.new", $path or die "could not replace $path: $!\n";
	return;
}

# Stop the server and remove its files.  Returns whether they are gone.
# Remove the cluster now, without waiting for the end of this object.
sub remove
{
	my ($self) = @_;

	delete $self->{cleanup};
	return;
}

sub _remove
{
	my ($self) = @_;

	$self->stop('fast', $SHUTDOWN_TIMEOUT) or $self->stop('immediate');
	as_user($self->{user}, sub { Spinstress::Cleanup::remove_directory($self->{data}) });
	rmdir $self->{data};
	return !-e $self->{data} && Spinstress::Cleanup::remove_directory($self->{directory});
}

# Read a file in the data directory.  The result is empty if the file does not exist.
sub _read
{
	my ($self, $path) = @_;
	return as_user(
		$self->{user},
		sub {
			open my $file, '<:raw', $path or return '';
			my $contents = join '', <$file>;
			close $file;
			return $contents;
		});
}

sub logged
{
	my ($self) = @_;
	return $self->_read($self->{log});
}

# Return the environment for clients.  The user's own PG* variables are removed, so that none can lead to
# another server.
sub env
{
	my ($self) = @_;
	my @timeouts = (@TIMEOUTS, grep { $self->has_configured($_) } 'transaction_timeout');

	return {
		(map { ($_ => $ENV{$_}) } grep { !/^PG(?:[A-Z]|_COLOR)/ } keys %ENV),
		PGOPTIONS => join(' ', map { "-c $_=0" } @timeouts),
		PATH => "$self->{installation}{bindir}:$ENV{PATH}",
		PGHOST => $self->{data},
		PGPORT => 5432,
		PGUSER => 'postgres',
		PGDATABASE => 'postgres'
	};
}

# Return the options of spawn() for a program that touches the data directory.
sub as_server
{
	my ($self) = @_;
	return (env => $self->env, user => $self->{user}, cwd => '/');
}

sub session
{
	my ($self, @arguments) = @_;
	return Spinstress::Server::Session->new([ $self->{installation}->program('psql'), @arguments ], $self->env);
}

# Open a session for a query that lasts while a load runs.  In the load's own database, that query's snapshot would keep
# dead rows from being pruned, which can halve the throughput.
sub session_in_other_database
{
	my ($self) = @_;
	return $self->session('--dbname=template1');
}

# Open a session in which no setting is overridden, not even the timeouts.
sub plain_session
{
	my ($self) = @_;
	return Spinstress::Server::Session->new([ $self->{installation}->program('psql') ],
		{ %{ $self->env }, PGOPTIONS => '' });
}

sub configure
{
	my ($self, %settings) = @_;
	my $lines = join '', map { "$_ = '" . $settings{$_} =~ s/(['\\])/$1$1/gr . "'\n" } sort keys %settings;

	$self->{configured}{ lc $_ } = 1 for keys %settings;
	$self->{appended}{'postgresql.conf'} .= $lines;
	return $self->_append('postgresql.conf', $lines);
}

# Was this among the settings that the cluster was created with, and not just one of our defaults?
sub was_given
{
	my ($self, $name) = @_;
	return $self->{given}{$name};
}

sub has_configured
{
	my ($self, $name) = @_;
	return $self->{configured}{$name};
}

# Create an empty file in the data directory.
sub mark
{
	my ($self, $name) = @_;

	$self->{appended}{$name} = '';
	return $self->_append($name, '');
}

sub _pid_file
{
	my ($self) = @_;
	return $self->_read("$self->{data}/postmaster.pid");
}

# Start pg_ctl, and return code that waits for it.  That code returns pg_ctl's status and output, or success as
# soon as $done returns true.  pg_ctl itself polls only every 100 ms, which is slow for an experiment with a
# restart in each round.
sub _pg_ctl
{
	my ($self, $done, @arguments) = @_;

	pipe my $from, my $to or die "could not create a pipe: $!\n";
	my $pid = spawn(
		[ "$self->{bindir}/pg_ctl", '-D', $self->{data}, @arguments ], $self->as_server,
		inherit => $self->{death_signal}->end,
		stdout => $to,
		stderr => $to);
	close $to;

	return sub {
		while (waitpid($pid, WNOHANG) == 0)
		{
			sleep $POLL_SECONDS;
			next unless $done->();
			kill 'KILL', $pid;
			reap($pid);
			return 0;
		}
		return ($?, join '', <$from>);
	};
}

# Begin to start the server, and return code that waits until it is up.  After a crash, the previous
# postmaster.pid still exists, so that code waits for the file to change.
sub begin_start
{
	my ($self) = @_;
	my $stale = $self->_pid_file;
	my $ready = sub { my $file = $self->_pid_file; $file ne $stale && $file =~ /^ready *$/m };
	my $wait = $self->_pg_ctl($ready, 'start', '-p', $self->{postgres}, '-l', $self->{log});

	return sub {
		my ($status, $output) = $wait->();

		die "could not start the server:\n" . ($self->logged || $output) if $status;
		$self->{started} = $self->postmaster;
		$self->_as_signaller(sub { $self->{death_signal}->set_target($self->{started}, 'QUIT') });
		return;
	};
}

sub start
{
	my ($self) = @_;
	return $self->begin_start->();
}

sub postmaster
{
	my ($self) = @_;
	return ($self->_pid_file =~ /^(\d+)/)[0];
}

# Call code that signals the server's processes.  Their pids come from the server, which root must not trust, so
# the signals are sent with the rights of the server's user.
sub _as_signaller
{
	my ($self, $code) = @_;

	local $< = $self->{user} ? $self->{user}[0] : $<;
	return as_user($self->{user}, $code);
}

sub signal
{
	my ($self, $signal, @pids) = @_;
	return $self->_as_signaller(
		sub {
			kill $signal, grep { /^[1-9]\d*\z/a } @pids;
		});
}

# Begin to stop the server.  Returns code that waits for that, and returns whether the server is down.
sub begin_stop
{
	my ($self, $mode, $seconds) = @_;
	my $wait =
	  $self->postmaster && $self->_pg_ctl(sub { !$self->postmaster }, 'stop', '-m', $mode, '-t', $seconds // 20);

	return sub { !$wait || ($wait->())[0] == 0 };
}

sub stop
{
	my ($self, @how) = @_;
	return $self->begin_stop(@how)->();
}

1;
