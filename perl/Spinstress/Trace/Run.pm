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
use Spinstress::System qw(on_interrupt);
use Spinstress::Trace::Analyze::Observations;
use Spinstress::Trace::Error qw(error);
use Spinstress::Trace::Interval;
use Spinstress::Trace::Probe::Prerequisites;
use Spinstress::Trace::Sample::Postmaster;
use Spinstress::Trace::Sample::Sampler;

# In seconds: how often to show progress, how long our session may keep a raised priority, and how long the last
# answers may take.
my ($TICK, $HEAD_START, $LAST_ANSWERS) = (0.25, 1, 0.4);

# Start the probes.  SIGUSR1 ends them early, and they inherit its handler so that it cannot come too soon.
sub _start_probes
{
	my ($postmaster, $seconds, $end) = @_;
	my $is_over;

	local $SIG{USR1} = sub { $is_over = 1 };
	require Spinstress::Background;
	return Spinstress::Background->new(
		sub {
			# In a session of their own, they can keep a raised priority, and get no Ctrl-C.
			POSIX::setsid();
			local @SIG{qw(INT TERM HUP)} = on_interrupt(sub { die $Spinstress::System::INTERRUPTED });
			Spinstress::Priority::raise();
			require Spinstress::Trace::Probe::Run;
			Spinstress::Trace::Probe::Run::trace($postmaster, $seconds, end => $end, is_over => sub { $is_over });
		});
}

# Start what needs the server's processes: the meter of their CPU time, and the probes.
sub _join
{
	my ($self, $postmaster) = @_;
	my $seconds = $self->{sampler}->seconds;

	$self->{postmaster} = $postmaster;
	$self->{unprobed} = Spinstress::Trace::Probe::Prerequisites::missing();
	$self->{meter} = Spinstress::Trace::Sample::Postmaster::cpu_meter($postmaster);
	$self->{observations}->is_on_this_machine
	  if Spinstress::Trace::Sample::Postmaster::inner_pid($postmaster) == $postmaster;
	$self->{probes} = _start_probes($postmaster, $seconds, min($self->{sampler}->end, time + $seconds))
	  unless $self->{unprobed};
	return;
}

sub _sample
{
	my ($self, $tick) = @_;
	my ($sampler, $began) = ($self->{sampler}, time);

	while (!$sampler->is_interrupted && time < $sampler->end && (!$sampler->refusal || $self->{probes}))
	{
		$tick->(min($sampler->end - time, $sampler->seconds));
		my $sample = $sampler->advance(min(time + $TICK, $sampler->end));

		Spinstress::Priority::lower_session() if $sample || time > $began + $HEAD_START;
		$self->{observations}->collect;
		next unless $sample;
		$self->{observations}->add($sample);
		next if $self->{version};
		$self->{version} = $sample->{version};
		next if $self->{postmaster};
		$self->{unprobed} = error(needs_root => q{that needs root on the server's own host, outside any container});
		$self->_join($_) for Spinstress::Trace::Sample::Postmaster::of_backend($sample->{pid}) // ();
	}
	return;
}

# How many processes sleep for a spinlock on average, and what share of the active ones that is.
# Those include all that run or sleep, even if they are not in pg_stat_activity.  The sleeps are
# measured and not sampled, so we let each millisecond stand for an observation.
sub _sleeping
{
	my ($probed, $active_sessions) = @_;
	my @slept = map { 1000 * $_ } @{ $probed->{slept} // return };
	my $sleepers = sum0(@slept) / 1000 / $probed->{seconds};
	my $active = max($active_sessions // 0, $probed->{busy_cpus} + $sleepers);

	return (
		sleepers => $sleepers,
		sleeping =>
		  Spinstress::Trace::Interval::estimate(\@slept, [ map { 1000 * $active * $_ } @{ $probed->{lengths} } ]));
}

# Return what the probes have found, or undef.
sub _finish_probes
{
	my ($self) = @_;
	my $probes = $self->{probes} // return;

	$probes->signal('USR1') if $self->{sampler}->is_interrupted;

	my $probed = eval { $probes->value };

	die $@ if $@ eq $Spinstress::System::INTERRUPTED;
	$self->{unprobed} = error(failed => $@) unless $probed;
	return $probed;
}

sub _finish
{
	my ($self) = @_;
	my ($sampler, $observations) = @$self{qw(sampler observations)};
	my ($cpu, $answers_due) = (scalar($self->{meter} && $self->{meter}->()), time + $LAST_ANSWERS);
	my @gaps = $sampler->finish;
	my %read = $observations->last_answers($answers_due);
	my $probed = $self->_finish_probes;
	my %trace = (
		%$self{qw(postmaster version unprobed)},
		is_interrupted => $sampler->is_interrupted,
		%read,
		started_at => $sampler->began,
		seconds => $sampler->seconds,
		unconnected => $sampler->refusal,
		lock_table_error => $sampler->lock_table_error,
		cpu => $cpu,
		gaps => \@gaps,
		$observations->findings(
			%read{counters},
			seconds => $sampler->seconds,
			probed => $probed,
			is_out_of_date => $sampler->is_down));

	return \%trace unless $probed;
	return {
		%trace, %$probed{qw(timer_samples spinning sites lwlocks no_lwlocks)},
		probed_seconds => $probed->{seconds},
		_sleeping($probed, $trace{active_sessions})
	};
}

# Takes a Spinstress::Trace::Sample::Target, the length of the trace, and code to call now and then with the seconds that
# are left.  Returns the trace, in which "unconnected" and "unprobed" are each a Spinstress::Trace::Error or undef.  Its
# queries are not masked.  The first Ctrl-C or SIGTERM ends it early, so that it "is_interrupted", and a second gives it up.
sub trace
{
	my ($target, $seconds, $tick) = @_;
	my $sampler = Spinstress::Trace::Sample::Sampler->new($target, $seconds);
	my $observations = Spinstress::Trace::Analyze::Observations->new($target, $sampler);
	my $self = bless { sampler => $sampler, observations => $observations }, __PACKAGE__;

	local @SIG{qw(INT TERM HUP)} = $sampler->end_on_interrupt;

	$self->{unprobed} =
	  error(needs_root => q{that needs root on the server's own host, and --pid while it does not answer});
	$sampler->advance(time);
	$self->_join($target->{postmaster}) if $target->{postmaster};
	$self->_sample($tick);
	return $self->_finish;
}

1;
