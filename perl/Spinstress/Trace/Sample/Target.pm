package Spinstress::Trace::Sample::Target;

# The server that the user means: the way to connect to it, and its postmaster if that is known.

use strict;
use warnings;

use List::Util qw(any);
use POSIX qw(ECHO TCSANOW);

use Spinstress::Server::Conninfo;
use Spinstress::Server::Session;
use Spinstress::System qw(read_file find_program as_user on_interrupt);
use Spinstress::Trace::Sample::Postmaster;

# Connect through a cluster's socket as its owner, whom it usually trusts.  The owner can read
# that psql's environment, so it gets little of ours.
sub _as_owner
{
	my ($postmaster) = @_;
	my $owner = $> == 0 ? Spinstress::Trace::Sample::Postmaster::owner($postmaster) : undef;
	my ($port, $sockets) =
	  (split /\n/, as_user($owner, sub { read_file("/proc/$postmaster/cwd/postmaster.pid") }))[ 3, 4 ];
	my %env = (PGDATABASE => 'postgres', $owner ? %ENV{ grep { $ENV{$_} } qw(PATH PGUSER PGDATABASE) } : %ENV);

	die "the server has no socket in the file system\n" if ($sockets // '') !~ m{^/};

	# In a container, the same path may lead to another server.
	$sockets = "/proc/$postmaster/root$sockets"
	  if readlink("/proc/$postmaster/ns/mnt") ne readlink('/proc/self/ns/mnt');
	delete @env{qw(PGHOSTADDR PGSERVICE)};
	return { arguments => [ "--host=$sockets", "--port=$port" ], env => \%env, owner => $owner, is_local => 1 };
}

sub _choose
{
	my ($pid, @running) = @_;
	my $list = join '',
	  map { "  --pid $_  " . Spinstress::Trace::Sample::Postmaster::data_directory($_) . "\n" } @running;

	die "process $pid is not a postmaster" . (@running ? "; these are:\n$list" : "\n")
	  if defined $pid && !any { $_ == $pid } @running;
	die "several clusters are running; choose one:\n$list" if !defined $pid && @running > 1;
	return $pid // $running[0];
}

# Takes "dbname", "pid" or neither.
sub new
{
	my ($class, %option) = @_;
	my @running = $option{dbname} ? () : Spinstress::Trace::Sample::Postmaster::all();

	if (!defined $option{pid})
	{
		# Without root, psql's own choice of server goes before one that we happen to own.
		@running = () if $> != 0 && any { $ENV{$_} } qw(PGHOST PGPORT PGSERVICE);
		@running = grep { $> == 0 || -r "/proc/$_/cwd" } @running;
	}
	return bless { postmaster => _choose($option{pid}, @running) }, $class if @running || defined $option{pid};

	my $conninfo = $option{dbname};
	return bless { psql => { conninfo => $conninfo, env => { %ENV, $conninfo ? $conninfo->env : () } } }, $class;
}

# Start a session, which has yet to connect, perhaps to another database.  Give it a default for connect_timeout only with
# care: each try that is given up may leave a backend waiting, and those would use up the server's slots.
sub start_session
{
	my ($self, $database, $timeout) = @_;
	my $program = find_program('psql') // die "could not find psql\n";
	my $psql = $self->{psql} //= _as_owner($self->{postmaster});
	my $conninfo = $psql->{conninfo} // (defined $database ? Spinstress::Server::Conninfo->new('') : undef);

	# LANGUAGE goes before any locale, and keeps the messages of libpq in English.
	return Spinstress::Server::Session->start(
		[ $program, '--no-password', @{ $psql->{arguments} // [] }, $conninfo ? $conninfo->argument($database) : () ],
		{
			PGAPPNAME => 'spinstress',
			$timeout ? (PGCONNECT_TIMEOUT => $timeout) : (), %{ $psql->{env} }, LANGUAGE => 'C'
		},
		$psql->{is_local} ? (user => $psql->{owner}, cwd => '/') : ());
}

# Return the login that psql tries, as Spinstress::Trace::Sample::LoginFailure takes it.  We do not read a service's file.
sub _login
{
	my ($self) = @_;
	my ($conninfo, $env, $owner) = @{ $self->{psql} }{qw(conninfo env owner)};
	my $given = sub { $conninfo && $conninfo->value($_[0]) || $env->{ $_[1] } };

	return {} if $conninfo && $conninfo->value('service') || $ENV{PGSERVICE} && $env->{PGSERVICE};

	my $user = $given->(user => 'PGUSER') || getpwuid($owner ? $owner->[0] : $>);
	my @modes = map { $given->($_ => "PG\U$_") // () } qw(sslmode gssencmode sslrootcert);

	return {
		user => $user,
		database => $given->(dbname => 'PGDATABASE') || $user,
		must_encrypt => scalar(any { /^(?:require|verify-ca|verify-full|system)\z/ } @modes),
		as => $owner
	};
}

# psql could not connect, and has printed this.  Returns a Spinstress::Trace::Error.
sub login_failure
{
	my ($self, $message) = @_;

	require Spinstress::Trace::Sample::LoginFailure;
	return $self->{failures}{$message} //= Spinstress::Trace::Sample::LoginFailure::classify($message, $self->_login);
}

# A connection to another database has failed with this message.  If the login was refused, note that for good.
sub note_closed
{
	my ($self, $database, $message) = @_;

	$self->{refusals}{$database} //= $message
	  if $self->login_failure($message)->{kind} =~ /^(?:refused|no_role|needs_password)\z/;
	return;
}

# Return those messages by database, as pairs.
sub refusals
{
	my ($self) = @_;
	return %{ $self->{refusals} // {} };
}

# psql would ask again for each connection, and with the trace's clock running.
sub _ask_for_password
{
	open my $terminal, '+<', '/dev/tty' or return;    ## no critic (RequireBriefOpen)
	my $modes = POSIX::Termios->new;

	local @SIG{qw(INT TERM HUP)} = on_interrupt(sub { die $Spinstress::System::INTERRUPTED });
	$modes->getattr(fileno $terminal);
	my $usual = $modes->getlflag;
	my $set = sub { $modes->setlflag($_[0]); $modes->setattr(fileno $terminal, TCSANOW) };
	my $line = eval { $set->($usual & ~ECHO); syswrite $terminal, "\r\e[KPassword: "; readline $terminal };

	$set->($usual);
	syswrite $terminal, "\n";
	die $@ if $@;
	return ($line // '') =~ s/\n\z//r;
}

# The first connection has failed with this Spinstress::Trace::Error.  Returns whether we now know better.
sub mend
{
	my ($self, $error) = @_;
	my $psql = $self->{psql} // return 0;
	my $env = $psql->{env};

	# The owner of a cluster need not have a role of that name.
	return $env->{PGUSER} = 'postgres' if $psql->{is_local} && !$env->{PGUSER} && $error->{kind} eq 'no_role';
	return length($env->{PGPASSWORD} = _ask_for_password() // '')
	  if !$psql->{is_local} && !length $env->{PGPASSWORD} && $error->{kind} eq 'needs_password';
	return 0;
}

1;
