package Spinstress::Lockstat::Scaling;

# Runs a load with more and more clients while nothing is counted, and tells whether it stops scaling on this machine.
#
# A "run" has its number of "clients", its "tps", its "idle_cpus", and its "waits".  Each of those has a wait event's
# "type" and "event", and the mean number of "processes" that were in it.

use strict;
use warnings;

use List::Util qw(first max min sum0 uniq);
use POSIX qw(sysconf _SC_CLK_TCK);
use Time::HiRes qw(time);

use Spinstress::Pgbench::Tally;
use Spinstress::Progress;
use Spinstress::System qw(proc_file read_file);

# The numbers of clients to try.  Those up to $MANY_CLIENTS are tried even if the CPUs are busy.
my @CLIENTS = (1, 4, 16, 64, 256);
our $MANY_CLIENTS = 16;

# The server needs room for a run, for the backends of the one before it as they exit, and for our own connections.
our $OWN_CONNECTIONS = 4;
our $CONNECTIONS = $CLIENTS[-1] + $CLIENTS[-2] + $OWN_CONNECTIONS;

# A load has stopped scaling if $STEP times the clients give less than $FLAT times the throughput.  It still scales
# well if they give $STEEP times as much.
my ($STEP, $FLAT, $STEEP) = (4, 1.25, 2.5);

# CPUs stand idle if they do so for this much of one CPU's time, and for this share of all of theirs.
my ($IDLE_CPUS, $IDLE_SHARE) = (0.3, 0.1);

# New backends fill their caches and choose their plans for this share of the time for which they are then measured.
my $SETTLING_SHARE = 0.3;

# In a slice, each client runs at least this many transactions.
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

# Make one run.  Returns nothing if a transaction outlasts the timeout.
sub _run
{
	my ($self, $clients, $timeout) = @_;
	my ($load, $plan, $window) = @$self{qw(load plan window)};
	my $is_usual = $clients == $self->{usual_clients};
	my $waits;

	$load->start(
		clients => $clients,
		prewarm => $is_usual || $clients <= $MOST_PREWARMED,
		idle_threshold => $plan->{idle_threshold},
		pin => $is_usual && $plan->{pin});

	# Only the clients that finish a transaction in the first slice take part in the next, if some may be idle.
	$load->slice($plan->{slice}) if $plan->{idle_threshold};
	my $is_quick = $LEAST_TRANSACTIONS * $plan->{slow_transaction} < $window;
	return if $is_quick && !$load->slice($SETTLING_SHARE * $window, timeout => $timeout);

	my ($began, $idle_before) = (time, _idle_seconds());
	my $sample_waits = sub { $waits = _waits($load->{server}, $window) };
	my $slice = $load->slice($window, lead_in => 0, timeout => $timeout, meanwhile => $sample_waits) // return;
	my $elapsed = time - $began;
	my $idle = (_idle_seconds() - $idle_before) / $elapsed;
	my $tally = Spinstress::Pgbench::Tally->new->add($slice);
	my @idlers = $tally->idlers;

	$self->{rates}{$clients} = $tally->rate;
	$self->{working}{$clients} = $clients - @idlers;
	return {
		clients => $clients,
		tps => $tally->tps,
		idle_cpus => _spare_cpus($load->{server}, $idle, ($slice->{used}{cpu_ms} // 0) / 1000 / $elapsed),
		waits => $waits
	};
}

# Add a run with a number of clients that the user has not chosen.  The load may fail with it, or get stuck.  If so, note
# the reason, and give the server a fresh start.
sub _try
{
	my ($self, $clients) = @_;
	my $timeout = min($self->{timeout}, 2 * $self->{seconds} + 2 * $self->_longest_run($clients));
	my $run = eval { $self->_run($clients, $timeout) };
	my $error = $@;

	return push @{ $self->{runs} }, $run if $run;
	die $error if $error eq $Spinstress::System::INTERRUPTED;

	my ($message) = $error =~ /(?:ERROR|FATAL): +(.*)/;
	($message) = $error =~ /error: (.*)/ unless $message;
	$self->{cut_short} = "with $clients clients, "
	  . ($error ? 'the load fails' . ($message ? " ($message)" : '') : 'a transaction takes too long');
	$self->{load}->stop;
	$self->{load}{server}->restart;
	return 0;
}

# Return how long a run with this many clients would take at worst, which is if it has no more throughput than the last.
sub _longest_run
{
	my ($self, $clients) = @_;
	my $rate = max values %{ $self->{rates} };

	return $LEAST_TRANSACTIONS * $clients / $rate;
}

sub _has_idle_cpus
{
	my ($self, $run) = @_;
	return $run->{idle_cpus} > max($IDLE_CPUS, $IDLE_SHARE * $self->{load}{server}->fact('usable_cpus'));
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

	return $before && $last->{tps} < $FLAT * max map { $_->{tps} } grep { $_->{clients} <= $before->{clients} } $self->runs;
}

# Would a run with more clients tell us anything, and is there time for it?
sub _is_worth_trying
{
	my ($self, $clients) = @_;
	my $last = ($self->runs)[-1];

	return 1 if $clients <= $STEP || $clients < $last->{clients};
	return 0 if $self->_is_flat && ($last->{clients} >= $MANY_CLIENTS || $self->_longest_run($clients) > $self->{window});
	return 0 if $last->{clients} >= $MANY_CLIENTS && !$self->_has_idle_cpus($last);
	return $self->still_scales || $self->_longest_run($clients) < $self->{seconds};
}

# Measure a Spinstress::Pgbench::Load with its usual clients, and with one.  %how has the "usual_clients", their "plan",
# the "timeout" for a transaction, and the "window" of a run.
sub new
{
	my ($class, $load, %how) = @_;
	my $self = bless { %how, load => $load, runs => [] }, $class;

	# If some clients are idle, the one that ran alone might be one of them.
	for my $clients (uniq $how{usual_clients}, $how{plan}{idle_threshold} ? () : 1)
	{
		push @{ $self->{runs} }, $self->_run($clients, $how{timeout}) // die "a transaction took too long\n";
	}
	return $self;
}

# Go on with more and more clients, for about this many seconds.
sub try_many_clients
{
	my ($self, $seconds) = @_;
	my $room = $self->{load}{server}->session->query('SHOW max_connections') - $OWN_CONNECTIONS;
	my $previous = 1;

	$self->{seconds} = $seconds;
	for my $clients (grep { $_ > 1 && $_ != $self->{usual_clients} } @CLIENTS)
	{
		last unless $self->_is_worth_trying($clients);
		if ($previous + $clients > $room)
		{
			$self->{cut_short} = "max_connections leaves no room for $clients clients";
			last;
		}
		Spinstress::Progress::show('trying more clients');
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
	return $self->{rates}{ $self->{usual_clients} };
}

# The same for one client alone.
sub lone_rate
{
	my ($self) = @_;
	return $self->{rates}{1} // $self->usual_rate / $self->{working}{ $self->{usual_clients} };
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
	return \%added;
}

1;
