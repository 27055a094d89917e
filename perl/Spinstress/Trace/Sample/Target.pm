package Spinstress::Trace::Sample::Target;

# The server that the user means: the way to connect to it, and its postmaster if that is known.

use strict;
use warnings;

use List::Util qw(any);
use POSIX qw(ECHO TCSANOW);

use Spinstress::Server::Session;
use Spinstress::System qw(read_file find_program as_user);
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
	return { arguments => [ "--host=$sockets", "--port=$port" ], env => \%env, as => [ user => $owner, cwd => '/' ] };
}

sub _choose
{
	my ($pid, @running) = @_;
	my $list = join '', map { "  --pid $_  " . Spinstress::Trace::Sample::Postmaster::data_directory($_) . "\n" } @running;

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

	my @conninfo = $option{dbname} // ();
	return
	  bless { psql => { arguments => [ map { $_->argument } @conninfo ], env => { %ENV, map { $_->env } @conninfo } } },
	  $class;
}

# Start a session, which has yet to connect.  It gets no connect_timeout from us: each try
# that we gave up would leave a backend waiting, and those would use up the server's slots.
sub start_session
{
	my ($self) = @_;
	my $program = find_program('psql') // die "could not find psql\n";
	my $psql = $self->{psql} //= _as_owner($self->{postmaster});

	return Spinstress::Server::Session->start(
		[ $program, '--no-password', @{ $psql->{arguments} } ],
		{ PGAPPNAME => 'spinstress', %{ $psql->{env} } },
		@{ $psql->{as} // [] });
}

# psql would ask again for each connection, and with the trace's clock running.
sub _ask_for_password
{
	open my $terminal, '+<', '/dev/tty' or return;    ## no critic (RequireBriefOpen)
	my $modes = POSIX::Termios->new;

	$modes->getattr(fileno $terminal);
	my $usual = $modes->getlflag;
	my $set = sub { $modes->setlflag($_[0]); $modes->setattr(fileno $terminal, TCSANOW) };
	my $line = eval { $set->($usual & ~ECHO); syswrite $terminal, "\r\e[KPassword: "; readline $terminal };

	$set->($usual);
	syswrite $terminal, "\n";
	die $@ if $@;
	return ($line // '') =~ s/\n\z//r;
}

# The first connection has failed with this message.  Returns whether we now know better.
sub mend
{
	my ($self, $message) = @_;
	my $psql = $self->{psql} // return 0;
	my $env = $psql->{env};

	return $env->{PGUSER} = 'postgres' if $psql->{as} && !$env->{PGUSER} && $message =~ /role ".*" does not exist/;
	return length($env->{PGPASSWORD} = _ask_for_password() // '')
	  if !$psql->{as} && !length $env->{PGPASSWORD} && $message =~ /no password supplied/;
	return 0;
}

1;
