package Spinstress::Trace::Run;

# Watches a server for a while, by wait events and by probes, as far as each can be had.
#
# The probes can take long to start on a busy machine.  So they have a process of
# their own, and join when they are ready, while the wait events are sampled from the start.

use strict;
use warnings;

use List::Util qw(max min sum0);
use POSIX ();
use Time::HiRes qw(time);

use Spinstress::Priority;
use Spinstress::System;
use Spinstress::Trace::Analyze::Observations;
use Spinstress::Trace::Probe::Prerequisites;
use Spinstress::Trace::Sample::Postmaster;
use Spinstress::Trace::Sample::Sampler;
use Spinstress::Trace::Interval;
use Spinstress::Trace::Analyze::Shares;

# In seconds: how often to show progress, and how long our session may keep a raised priority.
my ($TICK, $HEAD_START) = (0.25, 1);

# Start what needs the server's processes: the meter of their CPU time, and the probes.
sub _join
{
	my ($self, $postmaster) = @_;
	my ($seconds, $end) = ($self->{seconds}, min($self->{sampler}->end, time + $self->{seconds}));

	$self->{postmaster} = $postmaster;
	$self->{unprobed} = Spinstress::Trace::Probe::Prerequisites::missing();
	$self->{meter} = Spinstress::Trace::Sample::Postmaster::cpu_meter($postmaster);
	$self->{case}->is_on_this_machine if Spinstress::Trace::Sample::Postmaster::inner_pid($postmaster) == $postmaster;
	return if $self->{unprobed};

	require Spinstress::Background;
	$self->{probes} = Spinstress::Background->new(
		sub {
			# In a session of their own, they can keep a raised priority.
			POSIX::setsid();
			Spinstress::Priority::raise();
			require Spinstress::Trace::Probe::Run;
			Spinstress::Trace::Probe::Run::trace($postmaster, $seconds, end => $end);
		});
	return;
}

sub _sample
{
	my ($self, $tick) = @_;
	my ($sampler, $began) = ($self->{sampler}, time);

	while (time < $sampler->end && (!$sampler->refusal || $self->{probes}))
	{
		$tick->(min($sampler->end - time, $self->{seconds}));
		my $look = $sampler->advance(min(time + $TICK, $sampler->end));

		Spinstress::Priority::lower_session() if $look || time > $began + $HEAD_START;
		next unless $look;
		$self->{case}->add($look);
		next if $self->{version};
		$self->{version} = $look->{version};
		next if $self->{postmaster};
		$self->{unprobed} = "that needs root on the server's own host, outside any container\n";
		$self->_join($_) for Spinstress::Trace::Sample::Postmaster::of_backend($look->{pid}) // ();
	}
	return;
}

sub _from_events
{
	my ($events) = @_;

	return (
		waits => [ $events->events ],
		active_sessions => $events->samples / $events->looks,
		map { ($_ => $events->$_) } qw(running locks hidden));
}

# How many processes sleep for a spinlock on average, and what share of the active ones that is.
# Those include all that run or sleep, even if they are not in pg_stat_activity.  The sleeps are
# measured and not sampled, so we let each millisecond stand for a sample.
sub _sleeping
{
	my ($probed, $active_sessions) = @_;
	my @slept = map { 1000 * $_ } @{ $probed->{slept} // return };
	my $sleepers = sum0(@slept) / 1000 / $probed->{seconds};
	my $active = max($active_sessions // 0, $probed->{busy_cpus} + $sleepers);

	return (
		sleepers => $sleepers,
		sleeping => Spinstress::Trace::Interval::estimate(\@slept, [ map { 1000 * $active * $_ } @{ $probed->{lengths} } ])
	);
}

# Takes a Spinstress::Trace::Sample::Target, code to call now and then with the seconds that are left, and the
# options "seconds" and "literals".  Returns the trace, in which "unconnected" and "unprobed" say what has failed.
sub watch
{
	my ($target, $tick, %option) = @_;
	my $events = Spinstress::Trace::Analyze::Shares->new($Spinstress::Trace::Analyze::Shares::ACTIVE, %option{literals});
	my $sampler = Spinstress::Trace::Sample::Sampler->new($target, $events, $option{seconds});
	my $case = Spinstress::Trace::Analyze::Observations->new($target, $events);
	my $self = bless { %option{seconds}, sampler => $sampler, case => $case }, __PACKAGE__;

	$self->{unprobed} = "that needs root on the server's own host, and --pid while it does not answer\n";
	$sampler->advance(time);
	$self->_join($target->{postmaster}) if $target->{postmaster};
	$self->_sample($tick);

	my $cpu = $self->{meter} && $self->{meter}->();

	$case->ask_last_questions;

	my @gaps = $sampler->finish;
	my $probed = $self->{probes} && eval { $self->{probes}->value };

	die $@ if $self->{probes} && $@ eq $Spinstress::System::INTERRUPTED;
	$self->{unprobed} = $@ if $self->{probes} && !$probed;

	my %trace = (
		%$self{qw(postmaster seconds version unprobed)},
		unconnected => $sampler->refusal,
		cpu => $cpu,
		gaps => \@gaps,
		looks => $events->looks,
		$case->findings($option{seconds}, $probed || {}, $sampler->is_down),
		$events->looks ? _from_events($events) : ());

	return \%trace unless $probed;
	return {
		%trace, %$probed{qw(samples spinning sites no_lwlocks)},
		probed_seconds => $probed->{seconds},
		_sleeping($probed, $trace{active_sessions})
	};
}

1;
