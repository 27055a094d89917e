package Spinstress::Trace::Sample::Gaps;

# Adds up the time in which a server could not be sampled, by its cause.  Spinstress::Trace::Output::Gaps explains those.

use strict;
use warnings;

use List::Util qw(max min);

use Spinstress::Trace::Ranking qw(greatest);

# A step that takes this many seconds leaves a gap.
our $LATE = 0.5;

# So do short waits for a snapshot, if this many samples have them, and this share of all.
my ($HELD_SAMPLES, $HELD_SHARE) = (4, 0.15);

sub new
{
	my ($class) = @_;
	return bless { seconds => {}, samples => 0, held_samples => 0 }, $class;
}

sub add
{
	my ($self, $cause, $seconds) = @_;

	$self->{seconds}{$cause} += $seconds if $seconds > 0;
	return;
}

# Count a sample, which has waited this many seconds for its snapshot.
sub add_sample
{
	my ($self, $held) = @_;

	$self->{samples}++;
	$self->{held_samples}++ if $held;
	return $self->add(held => $held);
}

# Note why a connection has failed.  Only the first message is kept.
sub add_error
{
	my ($self, $message) = @_;

	$self->{error} //= $message;
	return;
}

# Add the gaps of a later time.
sub merge
{
	my ($self, $later) = @_;

	$self->add($_, $later->{seconds}{$_}) for keys %{ $later->{seconds} };
	$self->{$_} += $later->{$_} for qw(samples held_samples);
	return $self->add_error($later->{error});
}

# Takes the length of the trace.  Returns the gaps, the longest first, each with its cause and seconds.  Some have
# the "error" that began them, or the number of "samples" that they are made of.
sub list
{
	my ($self, $length) = @_;
	my %seconds = %{ $self->{seconds} };
	my %details = (held => [ samples => $self->{held_samples} ], lost => [ error => $self->{error} ]);
	my $is_seldom = $self->{held_samples} < max($HELD_SAMPLES, $HELD_SHARE * $self->{samples});

	delete $seconds{held} if $is_seldom && ($seconds{held} // 0) < $LATE;
	return map { +{ cause => $_, seconds => min($seconds{$_}, $length), @{ $details{$_} // [] } } } greatest(\%seconds);
}

1;
