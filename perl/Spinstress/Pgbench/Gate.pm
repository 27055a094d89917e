package Spinstress::Pgbench::Gate;

# A running pgbench, whose clients run transactions only in the slices that we ask for. src/gate/ is the library that
# holds them back in between.  pgbench is killed when this object is destroyed.

use strict;
use warnings;

use IO::Handle ();
use IO::Select ();
use Socket qw(AF_UNIX SOCK_STREAM PF_UNSPEC);
use Time::HiRes qw(time);

use Spinstress::Cleanup qw(scratch_group temp_file);
use Spinstress::ParentDeathSignal;
use Spinstress::System qw(read_file spawn reap);

# The library knows the log by this name, and opens no file for it.
my $LOG_PREFIX = '/spinstress-gate';

# What the library reports for each client.  Times are in nanoseconds.
my @CLIENT_FIELDS = qw(first_backend backend works transactions failed latency all_transactions all_time all_squares);

# Start pgbench.  Takes a Spinstress::Pgbench::Program, and the settings for src/gate/hooks.c: clients, idle_threshold
# in seconds, pin and first_query.
sub new
{
	my ($class, $pgbench, %how) = @_;
	my $self = bless {
		pgbench => $pgbench,
		owner => $$,
		log => temp_file(),
		death_signal => Spinstress::ParentDeathSignal->new
	  },
	  $class;
	my $cluster = $pgbench->{server}{cluster};

	socketpair $self->{socket}, my $theirs, AF_UNIX, SOCK_STREAM, PF_UNSPEC or die "could not create a socket: $!\n";
	$self->{socket}->autoflush(1);

	# Ctrl-Z does not reach this process group, so it never stops a client within a transaction.  While we are
	# suspended, we just ask for no more slices.
	$self->{pid} = spawn(
		[ $pgbench->command($how{clients}), '--log', "--log-prefix=$LOG_PREFIX" ],
		env => {
			%{ $pgbench->env },
			LD_PRELOAD => join(' ', $ENV{LD_PRELOAD} // (), $pgbench->{gate_library}),
			LD_LIBRARY_PATH => join(':', $cluster->{directory}, $ENV{LD_LIBRARY_PATH} || ()),
			SPINSTRESS_CLIENTS => $how{clients},
			SPINSTRESS_IDLE_THRESHOLD => sprintf('%.0f', 1e9 * ($how{idle_threshold} // 0)),
			SPINSTRESS_PIN => $how{pin} ? 1 : 0,
			SPINSTRESS_CONNECT => $pgbench->{connect} ? 1 : 0,
			SPINSTRESS_FIRST_QUERY => $how{first_query}
		},
		group => scratch_group(),
		inherit => $self->{death_signal}->end,
		stdin => $theirs,
		stdout => $self->{log},
		stderr => $self->{log});
	$self->{death_signal}->set_target($self->{pid}, 'KILL');
	return $self;
}

# src/gate/gate.c lists the requests.
sub _request
{
	my ($self, @requests) = @_;

	local $SIG{PIPE} = 'IGNORE';
	print { $self->{socket} } join '', map { "$_\n" } @requests;
	return;
}

# Return the answer to a request, or nothing if it takes over this many seconds, unless that is undef.
sub _answer
{
	my ($self, $seconds) = @_;

	local $! = 0;
	if (!IO::Select->new($self->{socket})->can_read($seconds))
	{
		die $Spinstress::System::INTERRUPTED if $!{EINTR};
		return;
	}

	my $line = readline $self->{socket};
	die $self->{pgbench}->failure(read_file($self->{log}->filename)) unless defined $line && $line =~ /\n/;
	return $line;
}

# Begin a slice, given the seconds of its lead-in and of its window, and whether each client is to stop as soon as
# that time is up.  The first slice waits until all clients are connected.
sub begin
{
	my ($self, $lead_in, $window, $each_stops) = @_;

	$self->{began} = time;
	return $self->_request(sprintf 'begin %.0f %.0f %d', 1e9 * $lead_in, 1e9 * $window, !!$each_stops);
}

# Return the seconds for which the slice has run, and the transactions that have succeeded in it.  Returns nothing
# if the clients are still not connected after the optional timeout.
sub progress
{
	my ($self, $timeout) = @_;

	$self->_request('progress');
	my ($ns, $transactions) = split ' ', $self->_answer($timeout) // return;
	return ($ns / 1e9, 0 + $transactions);
}

# Sleep, but fail at once if pgbench does.
sub pause
{
	my ($self, $seconds) = @_;
	return $self->_answer($seconds);
}

# Make the slice end as soon as each client has finished its transaction.
sub cut
{
	my ($self) = @_;
	return $self->_request('cut');
}

# Wait for the slice to end, and return it: when it began, the nanoseconds of its window, its clients' counts, and for
# each latency the number of transactions that had it.  Returns nothing if it outlasts the optional timeout.
sub result
{
	my ($self, $timeout) = @_;

	$self->_request('result');
	my ($elapsed, @parts) = split /;/, $self->_answer($timeout) // return;
	my %latencies = split ' ', pop @parts;
	my @clients;

	for my $part (@parts)
	{
		my %client;

		@client{@CLIENT_FIELDS} = split ' ', $part;
		push @clients, \%client;
	}
	return { began => $self->{began}, elapsed => $elapsed, clients => \@clients, latencies => \%latencies };
}

# Let one client, given by its number, run one transaction while the others wait.  Returns false if that outlasts the
# timeout.
sub turn
{
	my ($self, $client, $timeout) = @_;

	$self->_request("turn $client");
	return defined $self->result($timeout);
}

sub DESTROY
{
	my ($self) = @_;
	return unless $self->{pid} && $self->{owner} == $$;

	local ($?, $!) = (0, 0);
	kill 'KILL', $self->{pid};
	reap($self->{pid});
	return;
}

1;
