package Spinstress::Trace::Watch;

# Drives a watch: samples a server until we are interrupted, and makes a trace of each stall.

use strict;
use warnings;

use List::Util qw(any max);
use Time::HiRes qw(time);

use Spinstress::Priority;
use Spinstress::Trace::Analyze::Observations;
use Spinstress::Trace::Error qw(error);
use Spinstress::Trace::Sample::Activity;
use Spinstress::Trace::Sample::EndlessSampler;
use Spinstress::Trace::Sample::Postmaster;
use Spinstress::Trace::Watch::Stalls;

# In seconds: how often we look at the clock, and how much later than that shows that we did not run ourselves.
my ($TICK, $ABSENT) = (0.25, 0.5);

# Are two samples from one run of one server?  After a crash, the postmaster stays, but all its processes are new.
sub _is_same_server
{
	my ($before, $sample) = @_;

	return 0 if $before->{started} ne $sample->{started};
	return 1 if $before->{pid} == $sample->{pid};

	my %was_there = map { ($_ => 1) } Spinstress::Trace::Sample::Activity::pids($before);

	return any { $was_there{$_} } Spinstress::Trace::Sample::Activity::pids($sample);
}

# Note which server a sample is from.  Returns whether that is another than before.
sub _note_server
{
	my ($self, $sample, $stalls) = @_;
	my $before = $self->{last_sample};

	$self->{last_sample} = $sample;
	return 0 if $before && _is_same_server($before, $sample);

	my $postmaster = Spinstress::Trace::Sample::Postmaster::of_backend($sample->{pid});

	@$self{qw(version postmaster)} = ($sample->{version}, $postmaster);
	$self->{is_local} = $postmaster && Spinstress::Trace::Sample::Postmaster::inner_pid($postmaster) == $postmaster;
	$stalls->count_wake_ups_by($self->{is_local} ? \&Spinstress::Trace::Sample::Postmaster::wake_ups : undef);
	return defined $before;
}

sub _observe
{
	my ($self) = @_;
	my $observations = Spinstress::Trace::Analyze::Observations->new(@$self{qw(target sampler)});

	$observations->is_on_this_machine if $self->{is_local};
	return $observations;
}

# Add to a stall's trace what we know of the server.
sub _completed
{
	my ($self, $trace) = @_;
	my $closed = $trace->{closed} // {};

	$self->{target}->note_closed($_, $closed->{$_}) for keys %$closed;
	return {
		%$trace,
		%$self{qw(postmaster version)},
		lock_table_error => $self->{sampler}->lock_table_error,

		# While the stall goes on, a trace with probes can still be run.
		unprobed => error($trace->{stall}{goes_on} ? 'needs_root' : 'unsupported', 'a watch attaches none')
	};
}

# Wait for a sample, but no longer than a tick.  Returns a moment as Spinstress::Trace::Watch::Stalls takes it.
sub _next_moment
{
	my ($self, $stalls) = @_;
	my $sampler = $self->{sampler};
	my $since = $sampler->unanswered_since;
	my $sample = $sampler->advance(time + $TICK);
	my %moment = (time => time);

	# An answer that is late because we were stopped says nothing about the server.
	$self->{present_since} = $moment{time} if $moment{time} - $self->{last_tick} > $TICK + $ABSENT;
	$self->{last_tick} = $moment{time};
	$moment{silent_since} = max($since, $self->{present_since}) if defined $since;
	return \%moment unless $sample;

	die "this role sees only its own sessions, so a watch would miss the stalls of all others: GRANT pg_monitor to it\n"
	  if $sample->{counts}{hidden};
	return {
		%moment,
		sample => $sample,
		gaps => $sampler->take_gaps,
		has_lock_table => !$sampler->lock_table_error,
		is_restarted => $self->_note_server($sample, $stalls)
	};
}

# Takes a Spinstress::Trace::Sample::Target, and the code to "report" and to "report_end" of
# Spinstress::Trace::Watch::Stalls.  Returns after Ctrl-C or SIGTERM, and dies if the server refuses our login.
sub watch
{
	my ($target, %code) = @_;

	Spinstress::Priority::lower();

	my $sampler = Spinstress::Trace::Sample::EndlessSampler->new($target);
	my $self = bless { target => $target, sampler => $sampler, last_tick => time, present_since => 0 }, __PACKAGE__;
	my $stalls = Spinstress::Trace::Watch::Stalls->new(
		%code{report_end},
		report => sub { $code{report}->($self->_completed(@_)) },
		observe => sub { $self->_observe },
		take_gaps => sub { $sampler->take_gaps });

	local @SIG{qw(INT TERM HUP)} = $sampler->end_on_interrupt;
	until ($sampler->is_interrupted || $sampler->refusal)
	{
		my $moment = $self->_next_moment($stalls);

		$stalls->add($moment);
		$sampler->set_pace($stalls->pace) if $moment->{sample};
	}
	$stalls->finish;
	die $sampler->refusal->{message} if $sampler->refusal;
	return;
}

1;
