package Spinstress::Trace::Watch::Evidence;

# Makes a trace of one stall's samples, by the same analysis as for any other.

use strict;
use warnings;

use Time::HiRes qw(time);

use Spinstress::Trace::Analyze::Observations;
use Spinstress::Trace::Analyze::Shares;
use Spinstress::Trace::Sample::Gaps;

# In seconds: how far back a report looks, and how long it waits for the last names and counters.
our $BEFORE = 10;
my $LAST_ANSWERS = 0.3;

# Samples come faster where there are waits.  So that those do not count for more, only one is used in so many seconds.
my $SPAN = 0.5;

sub _before
{
	my ($since, @moments) = @_;
	my $shares = Spinstress::Trace::Analyze::Shares->new;
	my %is_taken;

	return unless @moments;
	$shares->add($_->{sample}) for grep { !$is_taken{ int($_->{time} / $SPAN) }++ } @moments;
	return { $shares->summary, samples => $shares->samples, seconds => 0 + sprintf '%.1f', $since - $moments[0]{time} };
}

# Takes new Spinstress::Trace::Analyze::Observations, when the stall began, and the moments before we knew of it.
# Spinstress::Trace::Watch::Stalls says what a moment is.
sub new
{
	my ($class, $observations, $since, @moments) = @_;
	my $gaps = Spinstress::Trace::Sample::Gaps->new;
	my $before = _before($since, grep { $_->{time} < $since && $_->{time} >= $since - $BEFORE } @moments);

	for my $moment (grep { $_->{time} >= $since } @moments)
	{
		$observations->add_earlier($moment->{sample});
		$gaps->merge($moment->{gaps});
	}
	return bless { observations => $observations, gaps => $gaps, before => $before, aside => [] }, $class;
}

# Add a moment of the stall.  It may have no sample.
sub add
{
	my ($self, $moment) = @_;
	my @aside = splice @{ $self->{aside} };

	$self->{observations}->add_earlier($_->{sample}) for @aside;
	$self->{observations}->collect;
	$self->{observations}->add($moment->{sample}) if $moment->{sample};
	$self->add_gaps($_->{gaps}) for @aside, $moment->{sample} ? $moment : ();
	$self->{is_unanswered} = !$moment->{sample};
	return;
}

# Keep a moment that shows no stall.  It counts only if the stall then goes on.
sub set_aside
{
	my ($self, $moment) = @_;

	push @{ $self->{aside} }, $moment;
	return;
}

# Note that a session has waited for this many seconds, which the lock table may know better than the samples.
sub add_wait
{
	my ($self, $session, $seconds) = @_;

	return if $self->{longest_wait} && $self->{longest_wait}{seconds} >= $seconds;
	$self->{longest_wait} =
	  { %$session{qw(pid query)}, Spinstress::Trace::Analyze::Shares::named($session->{event}), seconds => $seconds };
	return;
}

sub add_gaps
{
	my ($self, $gaps) = @_;
	return $self->{gaps}->merge($gaps);
}

# Takes the stall's length, and whether it goes on.  Returns as pairs the parts of a trace, a summary of the
# samples "before" it or undef, and whether the last try at a sample "is_unanswered".
#
# Once a sample has shown no stall, or none can be taken, the root blocker may have gone or moved on.  The
# analysis then offers no statement against it.
sub findings
{
	my ($self, $seconds, $goes_on) = @_;
	my $observations = $self->{observations};
	my %read = $observations->last_answers(time + $LAST_ANSWERS);

	return (
		%read,
		%$self{qw(before is_unanswered)},
		gaps => [ $self->{gaps}->list($seconds) ],
		$observations->findings(
			%read{counters},
			seconds => $seconds,
			is_out_of_date => !$goes_on || $self->{is_unanswered}),
		$self->{longest_wait} ? %$self{longest_wait} : ());
}

1;
