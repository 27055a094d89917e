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

# Each slice begins with a lead-in that is not measured.  This is its length, as a share of the measured window.
my $LEAD_IN_SHARE = 0.2;

# The library knows the log by this name, and opens no file for it.
my $LOG_PREFIX = '/spinstress-gate';

# What the library reports for each client.  Times are in nanoseconds.
my @CLIENT_FIELDS = qw(backend works transactions failed elapsed latency all_transactions all_time all_squares);

# Start pgbench.  Takes a Spinstress::Pgbench::Program, and the settings for src/gate/hooks.c: clients, idle_threshold
# in seconds, pin and warm_up.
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
			SPINSTRESS_WARM_UP => $how{warm_up}
		},
		group => scratch_group(),
		inherit => $self->{death_signal}->end,
		stdin => $theirs,
		stdout => $self->{log},
		stderr => $self->{log});
	$self->{death_signal}->set_target($self->{pid}, 'KILL');
	return $self;
}

# Begin a slice whose window lasts this many seconds.  The first slice waits until all clients are connected.
sub open_for
{
	my ($self, $seconds) = @_;

	local $SIG{PIPE} = 'IGNORE';
	$self->{began} = time;
	printf { $self->{socket} } "%.0f %.0f\n", 1e9 * $LEAD_IN_SHARE * $seconds, 1e9 * $seconds;
	return;
}

# Wait for the slice to end, but for at most this many seconds, unless that is undef.  Returns whether it has ended.
sub closes_within
{
	my ($self, $seconds) = @_;

	local $! = 0;
	return 1 if IO::Select->new($self->{socket})->can_read($seconds);
	die $Spinstress::System::INTERRUPTED if $!{EINTR};
	return 0;
}

# Return one elapsed time for all clients.  Each is measured from the end of one of its transactions to the end of
# another, so their times differ.  We take the mean of those, weighted by the clients' speeds so far, since dividing
# all transactions by that gives their true rate.
sub _common_time
{
	my ($self, @clients) = @_;
	my ($weighted_times, $weights) = (0, 0);

	for my $number (0 .. $#clients)
	{
		my $client = $clients[$number];
		my $so_far = $self->{transactions_so_far}[$number] // 0;

		$self->{transactions_so_far}[$number] = $so_far + $client->{all_transactions};
		next unless $client->{works};

		# In the first slice nothing is known of the speeds, and the 1 gives all clients the same weight.
		my $weight = 1 + $so_far;

		$weighted_times += $weight * $client->{elapsed};
		$weights += $weight;
	}
	return $weights ? $weighted_times / $weights : 0;
}

# Return the slice that has ended: when it began, its clients' counts, the nanoseconds that the measured transactions
# took, and for each latency the number of transactions that had it.
sub slice
{
	my ($self) = @_;
	my $line = readline $self->{socket};

	die $self->{pgbench}->failure(read_file($self->{log}->filename)) unless defined $line && $line =~ /\n/;

	my @parts = split /;/, $line;
	my %latencies = split ' ', pop @parts;
	my @clients;

	for my $part (@parts)
	{
		my %client;

		@client{@CLIENT_FIELDS} = split ' ', $part;
		push @clients, \%client;
	}

	return {
		began => $self->{began},
		clients => \@clients,
		elapsed => $self->_common_time(@clients),
		latencies => \%latencies
	};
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
