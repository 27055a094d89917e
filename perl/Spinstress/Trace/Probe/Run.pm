package Spinstress::Trace::Probe::Run;

# Runs the probes on a live server.  They find how much of its time goes to waiting for spinlocks, and where.
# Spinstress::Trace::Probe::Lwlocks adds what they can tell of LWLocks.

use strict;
use warnings;

use List::Util qw(any max min sum0);
use POSIX qw(ceil);
use Time::HiRes qw(sleep time);

use Spinstress::System;
use Spinstress::Trace::Interval;
use Spinstress::Trace::Probe::Bpftrace;
use Spinstress::Trace::Probe::Code::Spinlocks;
use Spinstress::Trace::Probe::Code::Symbols;
use Spinstress::Trace::Probe::Lwlocks;
use Spinstress::Trace::Probe::Program;
use Spinstress::Trace::Probe::Sites;
use Spinstress::Trace::Sample::Postmaster;

# Samples a second, over all CPUs.  Odd rates do not fall into step with timers.
my $SAMPLES = 1000;
my $MIN_RATE = 49;

# In nanoseconds.  A lock is stuck if it has a waiter, and nobody has got it, for $STUCK.  One site
# may serve many locks, so a wait of $SURELY_STUCK is enough alone.
my ($STUCK, $SURELY_STUCK) = (1e9, 10e9);

# In seconds.  Probes that join a trace late stay for this long all the same, but they must join by this long after its end.
my ($LEAST_TIME, $LAST_CALL) = (2, 1);
my $POLL = 0.1;

my ($KEYS_PER_PROCESS, $KEYS_PER_CPU_SECOND) = (64, 800);

# The timer's samples a second on each CPU.
sub rate
{
	return max(int($SAMPLES / Spinstress::Trace::Sample::Postmaster::cpus()) - 1 | 1, $MIN_RATE);
}

# The entries of a map whose keys begin with these fields, and end in a site's.  Where addresses
# are not randomised, other programs get past the test of addresses, and are left out here.
sub _entries
{
	my ($postmaster, $map, @fields) = @_;
	my (@entries, %is_stranger);

	for my $key (keys %{ $map // {} })
	{
		my %entry = (value => $map->{$key}, key => $key);

		@entry{ @fields, 'site' } = split /,\s*/, $key, @fields + 1;
		push @entries, \%entry
		  unless $is_stranger{ $entry{pid} } //=
		  Spinstress::Trace::Sample::Postmaster::is_stranger($postmaster, $entry{pid});
	}
	return @entries;
}

# The processes that still wait at the end, for a lock that is stuck.
sub _stuck
{
	my ($maps, $sites, @waits) = @_;
	my $end = $maps->{ended};
	my (%last_freed, %waiters, %nowhere);

	for my $wait (@waits)
	{
		my $goes_on = $wait->{value} + $Spinstress::Trace::Probe::Program::LATE > $end;
		my $site = $sites->{ $wait->{site} } // \%nowhere;

		$last_freed{$site} =
		  max($last_freed{$site} // 0, $goes_on ? $maps->{freed}{ $wait->{key} } // 0 : $wait->{value});
		push @{ $waiters{$site} },
		  { %$site, pid => $wait->{pid}, seconds => ($end - $maps->{began}{ $wait->{pid} }) / 1e9 }
		  if $goes_on;
	}
	return map { @{ $waiters{$_} } } grep {
		my $enough = $last_freed{$_} < $end - $STUCK ? $STUCK : $SURELY_STUCK;
		any { 1e9 * $_->{seconds} >= $enough } @{ $waiters{$_} }
	} keys %waiters;
}

# The entries' seconds in each stretch of the trace, given the lengths of those.
sub _by_stretch
{
	my ($lengths, @entries) = @_;
	my @sums = (0) x @$lengths;

	$sums[ min($_->{stretch}, $#sums) ] += $_->{seconds} for @entries;
	return \@sums;
}

# A map has a few keys for each stretch of each process, and more for those that connect during the trace.
sub _keys_needed
{
	my ($postmaster, $seconds) = @_;
	my @processes = Spinstress::Trace::Sample::Postmaster::children($postmaster);

	return max($KEYS_PER_PROCESS * @processes,
		$KEYS_PER_CPU_SECOND * Spinstress::Trace::Sample::Postmaster::cpus() * $seconds);
}

# Run the program.  Returns its maps, and what the cluster has used of the CPUs meanwhile.
sub _attach
{
	my ($postmaster, $program, %option) = @_;
	my $meter;
	my $maps = Spinstress::Trace::Probe::Bpftrace::run(
		$program,
		sub {
			my ($attached) = @_;

			$meter //= Spinstress::Trace::Sample::Postmaster::cpu_meter($postmaster) if $attached;
			die "the machine was too busy for them to start in time: trace for longer\n"
			  if !$attached && $option{end} && time > $option{end} + $LAST_CALL;
			die "the trace was interrupted before they had started\n" if !$attached && $option{is_over}->();
			$option{pause} ? $option{pause}->() : sleep $POLL;
		},
		%option{qw(keys is_over)});

	die "the machine was too busy for them to be followed: trace for longer\n" unless $meter;
	return ($maps, $meter->() // die "the server stopped during the trace\n");
}

# Watch a cluster for this many seconds, until the option "end", or until the code "is_over" returns true.  The
# option "pause" is code to pass the time.  Without that, the time is spent on the holders of LWLocks.  Returns:
#   seconds, for which the probes were attached, and busy_cpus in that time;
#   timer_samples, and spinning, which is their share of the CPU time;
#   slept, the seconds that processes have slept for a spinlock in each stretch of the trace, and the
#     stretches' lengths.  The first is undef if the sleeps could not be probed;
#   sites, each with its share of all the spinning and sleeping, the greatest first, and its page faults a second;
#   waiters, which are stuck, and the pids that have been served after a sleep;
#   lwlocks, as Spinstress::Trace::Probe::Lwlocks reports them, or else no_lwlocks, which says why not.
sub trace
{
	my ($postmaster, $seconds, %option) = @_;
	my $rate = rate();
	my $symbols = Spinstress::Trace::Probe::Code::Symbols->new($postmaster);
	my $code = Spinstress::Trace::Probe::Code::Spinlocks::of($symbols);
	my $lwlocks = !$option{pause} && eval { Spinstress::Trace::Probe::Lwlocks->new($symbols, $seconds) };
	my $no_lwlocks = $lwlocks || $option{pause} ? undef : $@;
	my %time = (
		least => $option{end} ? min($seconds, $LEAST_TIME) : $seconds,
		most => $seconds,
		deadline => Spinstress::Trace::Sample::Postmaster::uptime() + max(($option{end} // 0) - time, 0));

	$option{is_over} //= sub { 0 };
	die $no_lwlocks if ($no_lwlocks // '') eq $Spinstress::System::INTERRUPTED;
	$option{pause} = sub { $lwlocks->sample_until(time + $POLL) }
	  if $lwlocks;

	my $program = Spinstress::Trace::Probe::Program::text($code, $rate, $lwlocks ? $lwlocks->program : {}, %time);
	my ($maps, $cpu) = _attach($postmaster, $program, %option, keys => _keys_needed($postmaster, $seconds));

	# The probes may have spent their budget early, but the samples of memory go on.
	$option{pause}->() while $lwlocks && time + $POLL < ($option{end} // 0) && !$option{is_over}->();

	my ($elapsed, $stretch) = ($maps->{elapsed} / 1e9, $seconds / $Spinstress::Trace::Interval::STRETCHES);
	my @lengths = map { min($stretch, $elapsed - $_ * $stretch) } 0 .. ceil($elapsed / $stretch) - 1;
	my $of_cpu_time = sub {
		my @samples = map { $_ * $rate } @{ _by_stretch(\@lengths, @_) };
		Spinstress::Trace::Interval::estimate(\@samples, [ map { $cpu->{busy} * $rate * $_ } @lengths ]);
	};
	my @spun = map { +{ %$_, seconds => $_->{value} / $rate } } _entries($postmaster, $maps->{spun}, qw(stretch pid));
	my @slept = map { +{ %$_, seconds => $_->{value} / 1e6 } } _entries($postmaster, $maps->{slept}, qw(stretch pid));
	my $sites = Spinstress::Trace::Probe::Sites::identify($symbols, @spun, @slept);

	Spinstress::Trace::Probe::Sites::add_faults($symbols, $sites, $lwlocks->faults($maps), @spun, @slept) if $lwlocks;
	return {
		seconds => $elapsed,
		busy_cpus => $cpu->{busy},
		timer_samples => sum0(map { $_->{value} } @spun),
		spinning => $of_cpu_time->(@spun),
		slept => $code->{sleep_file} ? _by_stretch(\@lengths, @slept) : undef,
		lengths => \@lengths,
		sites => [ Spinstress::Trace::Probe::Sites::ranked($sites, @spun, @slept) ],
		waiters => [ _stuck($maps, $sites, _entries($postmaster, $maps->{until}, 'pid')) ],
		served => [ map { $_->{pid} } grep { $_->{value} } _entries($postmaster, $maps->{freed}, 'pid') ],
		lwlocks => $lwlocks ? $lwlocks->report($maps, $rate, $of_cpu_time) : undef,
		no_lwlocks => $no_lwlocks
	};
}

1;
