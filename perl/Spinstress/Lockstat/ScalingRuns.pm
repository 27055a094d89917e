package Spinstress::Lockstat::ScalingRuns;

# Runs a load with more and more clients while nothing is counted.  The results go into its member "scaling", which is a
# Spinstress::Lockstat::Scaling.

use strict;
use warnings;

use List::Util qw(max min);
use POSIX qw(sysconf _SC_CLK_TCK);
use Time::HiRes qw(time);

use Spinstress::Lockstat::Clients;
use Spinstress::Lockstat::Scaling;
use Spinstress::Pgbench::FreeRun;
use Spinstress::Pgbench::Tally;
use Spinstress::System qw(proc_file read_file);

# The numbers of clients to try.  Those up to $MANY_CLIENTS are tried even if the CPUs are busy.
my @CLIENTS = (1, 2, 4, 16, 64, 256);
my $MANY_CLIENTS = 16;

# The server needs room for a run, for the backends of the one before it as they exit, and for our own connections.
my $OWN_CONNECTIONS = 4;
our $CONNECTIONS = $CLIENTS[-1] + $CLIENTS[-2] + $OWN_CONNECTIONS;

# New backends fill their caches and choose their plans for this share of the time for which they are then measured.
my $SETTLING_SHARE = 0.3;

# The kernel counts idle time in hundredths of a second, so a run that has to show it lasts at least this long.
my $SHORTEST_WINDOW = 0.25;

# With connecting and settling, a run takes about this many times as long as its window.
my $RUN_PER_WINDOW = 1.5;

# A run lasts at least as long as this many slow transactions.
my $LEAST_TRANSACTIONS = 3;

# Prewarming more backends than this takes too long.
my $MOST_PREWARMED = 4;

# Return the seconds for which the CPUs that we may use have been idle so far.
sub _idle_seconds
{
	my ($list) = proc_file($$, 'status') =~ /^Cpus_allowed_list:\s*(\S+)/m;
	my %allowed = map { ($_ => 1) } map { /(\d+)-(\d+)/ ? $1 .. $2 : $_ } split /,/, $list;
	my $ticks = 0;

	for my $line (split /\n/, read_file('/proc/stat'))
	{
		my ($name, undef, undef, undef, $idle, $waiting_for_io) = split ' ', $line;
		$ticks += $idle + $waiting_for_io if $name =~ /^cpu(\d+)\z/ && $allowed{$1};
	}
	return $ticks / sysconf(_SC_CLK_TCK);
}

# Return how many more CPUs the load could have had, given how many stood idle and how many it has used.
sub _spare_cpus
{
	my ($server, $idle, $used) = @_;
	my ($quota) = ($server->fact('cpu_quota') // '') =~ /^([\d.]+)/;

	return max 0, min($idle, $quota ? $quota - $used : ());
}

# Return code that samples a server's wait events for this many seconds.  Older servers raise a notice about spinlocks.
sub _wait_sampler
{
	my ($server, $seconds) = @_;
	my $session = $server->{cluster}->session_in_other_database;
	my $query = sprintf q{SELECT type, event, avg_waiting AS processes FROM public.spinstress_profile('%.3f s')},
	  max($seconds, 0.001);

	$session->query('SET client_min_messages = warning; CREATE EXTENSION IF NOT EXISTS spinstress SCHEMA public');
	return sub { [ $session->rows($query) ] };
}

# Add a run, given code that lets the clients run and returns their tps.  That code gets a function which samples the wait
# events for the length of a window.
sub _add_run
{
	my ($self, $clients, $run_clients) = @_;
	my $load = $self->{load};
	my $sample_waits = _wait_sampler($load->{server}, $self->{window});
	my ($began, $idle_before, $used_before) = (time, _idle_seconds(), $load->server_cpu_ms);
	my $waits;
	my $tps = $run_clients->(sub { $waits = $sample_waits->() });
	my $elapsed = time - $began;
	my $idle = (_idle_seconds() - $idle_before) / $elapsed;
	my $used = ($load->server_cpu_ms - $used_before) / 1000 / $elapsed;

	return $self->{scaling}->add_run(
		{ clients => $clients, tps => $tps, idle_cpus => _spare_cpus($load->{server}, $idle, $used), waits => $waits });
}

# Add a run of the clients that are waiting for a slice, and return its Spinstress::Pgbench::Tally.
sub _add_slice
{
	my ($self, $clients) = @_;
	my $tally = Spinstress::Pgbench::Tally->new;
	my $run_clients = sub {
		my ($sample_waits) = @_;
		my $slice =
		  Spinstress::Lockstat::Clients::slice($self->{load}, $self, $self->{window}, meanwhile => $sample_waits);

		return $tally->add($slice)->tps;
	};

	$self->_add_run($clients, $run_clients);
	return $tally;
}

# Add a run with a further number of clients.  It is left running, because only one that another follows has to be finished.
sub _add_free_run
{
	my ($self, $clients) = @_;
	my $slow = $self->{plan}{slow_transaction};

	(delete $self->{free_run})->finish if $self->{free_run};

	my $run = Spinstress::Pgbench::FreeRun->new(
		$self->{load},
		clients => $clients,
		prewarm => $clients <= $MOST_PREWARMED,
		seconds => 2 * $self->{window},
		slow_transaction => $slow,
		timeout => $self->{timeout});
	my $first = $run->go_on_for_each(1, $SETTLING_SHARE * $self->{window}, $self->{window});
	my $run_clients = sub {
		my ($sample_waits) = @_;

		$sample_waits->();
		my $last = $run->go_on(max($LEAST_TRANSACTIONS * $slow - $self->{window}, 0));
		return ($last->{transactions} - $first->{transactions}) / ($last->{seconds} - $first->{seconds});
	};

	$self->_add_run($clients, $run_clients);
	$self->{free_run} = $run;
	return;
}

# The same, but the load may fail with so many clients, or get stuck.  If so, note the reason, give the server a fresh
# start, and return false.
sub _try
{
	my ($self, $clients) = @_;

	return 1 if eval { $self->_add_free_run($clients); 1 };
	my $error = $@;
	die $error if $error eq $Spinstress::System::INTERRUPTED;

	my $reason = Spinstress::Lockstat::Clients::reason($error);
	$self->{scaling}{cut_short} = "the run with $clients clients failed ($reason)";
	$self->{load}->stop;
	$self->{load}{server}->restart;
	return 0;
}

# Do a few transactions outlast a window?  Then each run is costly, and new backends need no time to settle.
sub _is_slow
{
	my ($self) = @_;
	return $LEAST_TRANSACTIONS * $self->{plan}{slow_transaction} > $self->{window} && !$self->{plan}{idle_threshold};
}

# Start the usual clients, or a lone one, for a slice.
sub _start
{
	my ($self, $clients) = @_;
	my ($load, $is_usual) = ($self->{load}, $clients == $self->{clients});

	return $load->start(clients => $clients, pin => $is_usual && $self->{plan}{pin}) if $self->_is_slow;
	return Spinstress::Lockstat::Clients::warm_up($load, $self, $self->{warm_up}) if $is_usual;
	return Spinstress::Lockstat::Clients::start($load, $self, $SETTLING_SHARE * $self->{window}, clients => $clients);
}

# Would a run with this many clients tell us anything?
sub _is_worth_trying
{
	my ($self, $clients) = @_;
	my $scaling = $self->{scaling};

	return !($self->_is_slow && $scaling->added_waits) if $clients <= $MANY_CLIENTS;
	return $scaling->has_idle_cpus && ($clients < $scaling->most_clients || !$scaling->is_flat);
}

# Measure a Spinstress::Pgbench::Load with its usual clients, and with one.  %how has the number of "clients", their
# "plan", the "timeout" for a transaction, the longest "warm_up" of the server, and the "window" of a run.
sub new
{
	my ($class, $load, %how) = @_;
	my $scaling = Spinstress::Lockstat::Scaling->new($load->{server}->fact('usable_cpus'));
	my $self = bless { %how, load => $load, scaling => $scaling }, $class;

	$self->_start($how{clients});

	my $postmaster_before = $load->postmaster_cpu_ns;
	my $usual = $self->_add_slice($how{clients});
	my @idlers = $usual->idlers;

	$scaling->{postmaster_ns} =
	  ($load->postmaster_cpu_ns - $postmaster_before) / max($usual->total('all_transactions'), 1)
	  if $load->{pgbench}{connect};
	$scaling->{usual_rate} = $usual->rate;
	$scaling->{lone_rate} = $usual->rate / max($how{clients} - @idlers, 1);

	# If some clients are idle, the one that ran alone might be one of them.
	return $self if $how{clients} == 1 || $how{plan}{idle_threshold};

	# A lone client can be the slower one, since its CPUs fall asleep between its messages.  On a busy server they do not.
	$self->_start(1);
	$scaling->{lone_rate} = max($self->_add_slice(1)->rate, $scaling->{lone_rate});
	return $self;
}

# Go on with more and more clients.  Their windows get shorter if that is needed to finish by the given time.
sub try_many_clients
{
	my ($self, $end) = @_;
	my $room = $self->{load}{server}->session->query('SHOW max_connections') - $OWN_CONNECTIONS;
	my @counts = grep { $_ > 1 && $_ != $self->{clients} } @CLIENTS;
	my $usual_window = max($self->{window}, $SHORTEST_WINDOW);
	my $previous = 1;

	while (my $clients = shift @counts)
	{
		my $runs_left = $self->{scaling}->has_idle_cpus ? 1 + @counts : 1 + grep { $_ <= $MANY_CLIENTS } @counts;

		last unless $self->_is_worth_trying($clients);
		if ($previous + $clients > $room)
		{
			$self->{scaling}{cut_short} = "max_connections leaves no room for $clients clients";
			last;
		}
		$self->{window} = min($usual_window, max(($end - time) / $runs_left / $RUN_PER_WINDOW, $SHORTEST_WINDOW));
		$self->_try($clients) or last;
		$previous = $clients;
	}
	(delete $self->{free_run})->stop if $self->{free_run};
	return;
}

1;
