package Spinstress::Lockstat::Scaling;

# Runs a load with more and more clients while nothing is counted, and tells whether it stops scaling on this machine.
#
# A "run" has its number of "clients", its "tps", its "idle_cpus", and its "waits".  Each of those has a wait event's
# "type" and "event", and the mean number of "processes" that were in it.

use strict;
use warnings;

use List::Util qw(first max min sum0);
use POSIX qw(sysconf _SC_CLK_TCK);
use Time::HiRes qw(time);

use Spinstress::Lockstat::Clients;
use Spinstress::Pgbench::FreeRun;
use Spinstress::Pgbench::Tally;
use Spinstress::System qw(proc_file read_file);

# The numbers of clients to try.  Those up to $MANY_CLIENTS are tried even if the CPUs are busy.
my @CLIENTS = (1, 4, 16, 64, 256);
my $MANY_CLIENTS = 16;

# The server needs room for a run, for the backends of the one before it as they exit, and for our own connections.
my $OWN_CONNECTIONS = 4;
our $CONNECTIONS = $CLIENTS[-1] + $CLIENTS[-2] + $OWN_CONNECTIONS;

# A load has stopped scaling if $STEP times the clients give less than $FLAT times the throughput.  It still scales
# well if they give $STEEP times as much.
my ($STEP, $FLAT, $STEEP) = (4, 1.25, 2.5);

# CPUs stand idle if they do so for this much of one CPU's time, and for this share of all of theirs.
my ($IDLE_CPUS, $IDLE_SHARE) = (0.3, 0.1);

# The scheduler may leave a CPU that idle while clients are ready to run.  So if most clients are in no wait event, the
# CPUs must be this many times as idle.
my $WITHOUT_WAITS_FACTOR = 2.5;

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

# Sample the server's wait events for this many seconds.  Older servers raise a notice about spinlocks.
sub _waits
{
	my ($server, $seconds) = @_;
	my $profile = $server->call(spinstress_profile => interval => sprintf '%.3f s', max($seconds, 0.001));

	$server->session->query('SET client_min_messages = warning');
	return [ $server->session->rows("SELECT type, event, avg_waiting AS processes FROM $profile") ];
}

# Add a run, given code that lets the clients run and returns their tps.  That code gets a function which samples the wait
# events for the length of a window.
sub _add_run
{
	my ($self, $clients, $run_clients) = @_;
	my $load = $self->{load};
	my ($began, $idle_before, $used_before) = (time, _idle_seconds(), $load->server_cpu_ms);
	my $waits;
	my $tps = $run_clients->(sub { $waits = _waits($load->{server}, $self->{window}) });
	my $elapsed = time - $began;
	my $idle = (_idle_seconds() - $idle_before) / $elapsed;
	my $used = ($load->server_cpu_ms - $used_before) / 1000 / $elapsed;

	push @{ $self->{runs} },
	  { clients => $clients, tps => $tps, idle_cpus => _spare_cpus($load->{server}, $idle, $used), waits => $waits };
	return;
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

# Add a run with a further number of clients.
sub _add_free_run
{
	my ($self, $clients) = @_;
	my $slow = $self->{plan}{slow_transaction};
	my $run = Spinstress::Pgbench::FreeRun->new(
		$self->{load},
		clients => $clients,
		prewarm => $clients <= $MOST_PREWARMED,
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
	return $run->stop;
}

# The same, but the load may fail with so many clients, or get stuck.  If so, note the reason, give the server a fresh
# start, and return false.
sub _try
{
	my ($self, $clients) = @_;

	return 1 if eval { $self->_add_free_run($clients); 1 };
	my $error = $@;
	die $error if $error eq $Spinstress::System::INTERRUPTED;

	my $reason = first { defined } map { ($error =~ $_)[0] } qr/(?:ERROR|FATAL): +(.*)/, qr/error: (.*)/, qr/(.*)/;
	$self->{cut_short} = "the run with $clients clients failed ($reason)";
	$self->{load}->stop;
	$self->{load}{server}->restart;
	return 0;
}

sub _has_idle_cpus
{
	my ($self, $run, $factor) = @_;
	return $run->{idle_cpus} > ($factor // 1) * max($IDLE_CPUS, $IDLE_SHARE * $self->{cpus});
}

# Return the run with the most clients, and the last one that has at most a quarter of those.
sub _last_step
{
	my ($self) = @_;
	my @runs = $self->runs;
	my $before = first { $STEP * $_->{clients} <= $runs[-1]{clients} } reverse @runs;

	return ($runs[-1], $before);
}

# Has the throughput stopped growing with the clients?
sub _is_flat
{
	my ($self) = @_;
	my ($last, $before) = $self->_last_step;

	return $before && $last->{tps} < $FLAT * max map { $_->{tps} }
	  grep { $_->{clients} <= $before->{clients} } $self->runs;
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
	my $last = ($self->runs)[-1];

	return !($self->_is_slow && $self->added_waits) if $clients <= $MANY_CLIENTS;
	return $self->_has_idle_cpus($last) && ($clients < $last->{clients} || !$self->_is_flat);
}

# Measure a Spinstress::Pgbench::Load with its usual clients, and with one.  %how has the number of "clients", their
# "plan", the "timeout" for a transaction, the longest "warm_up" of the server, and the "window" of a run.
sub new
{
	my ($class, $load, %how) = @_;
	my $self = bless { %how, load => $load, cpus => $load->{server}->fact('usable_cpus'), runs => [] }, $class;

	$self->_start($how{clients});

	my $usual = $self->_add_slice($how{clients});
	my @idlers = $usual->idlers;

	$self->{usual_rate} = $usual->rate;
	$self->{lone_rate} = $usual->rate / max($how{clients} - @idlers, 1);

	# If some clients are idle, the one that ran alone might be one of them.
	return $self if $how{clients} == 1 || $how{plan}{idle_threshold};

	$self->_start(1);
	$self->{lone_rate} = $self->_add_slice(1)->rate;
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
		my $runs_left =
		  $self->_has_idle_cpus(($self->runs)[-1]) ? 1 + @counts : 1 + grep { $_ <= $MANY_CLIENTS } @counts;

		last unless $self->_is_worth_trying($clients);
		if ($previous + $clients > $room)
		{
			$self->{cut_short} = "max_connections leaves no room for $clients clients";
			last;
		}
		$self->{window} = min($usual_window, max(($end - time) / $runs_left / $RUN_PER_WINDOW, $SHORTEST_WINDOW));
		$self->_try($clients) or last;
		$previous = $clients;
	}
	return;
}

# Return the runs, with the fewest clients first.
sub runs
{
	my ($self) = @_;
	my @runs = sort { $a->{clients} <=> $b->{clients} } @{ $self->{runs} };

	return @runs;
}

# Return why no more clients were tried, if that was not by our own choice.
sub cut_short
{
	my ($self) = @_;
	return $self->{cut_short};
}

# Return the transactions per second of the usual clients, including those that failed.
sub usual_rate
{
	my ($self) = @_;
	return $self->{usual_rate};
}

# The same for one client alone.
sub lone_rate
{
	my ($self) = @_;
	return $self->{lone_rate};
}

sub peak
{
	my ($self) = @_;
	return max map { $_->{tps} } $self->runs;
}

# Are there runs far enough apart to show how the load scales?
sub is_checked
{
	my ($self) = @_;
	my (undef, $before) = $self->_last_step;

	return defined $before;
}

sub still_scales
{
	my ($self) = @_;
	my ($last, $before) = $self->_last_step;

	return $before && $last->{tps} > $STEEP * $before->{tps};
}

# If the load has stopped scaling while CPUs stood idle, return by how many processes each wait event has grown in the
# last step.  That is where the further clients have gone.  Those that we did not see were waiting for pgbench.
sub added_waits
{
	my ($self) = @_;
	my ($last, $before) = $self->_last_step;
	my %added;

	return unless $self->_is_flat && $self->_has_idle_cpus($last);
	$added{"$_->{type}:$_->{event}"} += $_->{processes} for @{ $last->{waits} };
	$added{"$_->{type}:$_->{event}"} -= $_->{processes} for @{ $before->{waits} };
	$added{'Client:ClientRead'} = $last->{clients} - $before->{clients} - sum0 values %added;

	my $without_wait = sum0 map { $added{$_} // 0 } 'CPU:CPU', 'Client:ClientRead';
	return if 2 * $without_wait > sum0(values %added) && !$self->_has_idle_cpus($last, $WITHOUT_WAITS_FACTOR);
	return \%added;
}

1;
