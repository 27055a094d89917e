package Spinstress::Trace::Watch::Surge;

# Finds a sudden large share of waits for locks, however short each of them is.
#
# Many a healthy load waits for locks most of the time, so a share is sudden only by comparison with the same load's
# earlier samples.  A load that has only just begun has none.  Its surge is doubtful, and needs a root blocker to count.

use strict;
use warnings;

use List::Util qw(max sum0);

use Spinstress::Trace::Sample::Activity;
use Spinstress::Trace::WaitEvents qw(is_lock);

# A sample's share is large if this many sessions wait for locks, and this share of the active ones.
our $WAITERS = 4;
my $SHARE = 0.5;

# We compare it with the samples of this many seconds, of which we need this many.  At most this share of those
# may have been large, and this many times as many sessions must wait as did on average.
my ($HISTORY, $LEAST_HISTORY, $SELDOM, $FACTOR) = (30, 6, 0.1, 4);

# An earlier sample is of the same load if this many of the sessions that were at work then wait now, or this
# many are still connected.  Fewer may just be monitoring a server that is idle.
my ($NOW_WAITING, $STILL_CONNECTED) = (2, 4);

# A surge begins once this share of the samples has been large for so many seconds and samples.  It ends once none has.
my ($MOSTLY, $SECONDS, $SAMPLES) = (2 / 3, 1, 5);

sub new
{
	my ($class) = @_;
	return bless { history => [], is_connected => {} }, $class;
}

sub _waiters
{
	my ($sample) = @_;
	return map { $_->{pid} } map { @$_ } grep { is_lock($_->[0]{event}) } @{ $sample->{groups} };
}

# Return what we keep of a sample.  To have logged in since the last one is no work.
sub _summary
{
	my ($self, $now, $sample) = @_;
	my $waiters = () = _waiters($sample);
	my $was_connected = $self->{is_connected};

	$self->{is_connected} = { map { ($_ => 1) } Spinstress::Trace::Sample::Activity::pids($sample) };
	return {
		time => $now,
		waiters => $waiters,
		is_large => $waiters >= max($WAITERS, $SHARE * ($sample->{counts}{counted} // 0)),
		at_work =>
		  [ grep { $was_connected->{$_} } Spinstress::Trace::Sample::Activity::pids($sample, qw(counted lately)) ]
	};
}

sub _is_same_load
{
	my ($self, $earlier, $is_waiting) = @_;
	my @connected = grep { $self->{is_connected}{$_} } @{ $earlier->{at_work} };

	return @connected >= $STILL_CONNECTED || grep({ $is_waiting->{$_} } @connected) >= $NOW_WAITING;
}

sub _are_calm
{
	my (@summaries) = @_;
	return @summaries >= $LEAST_HISTORY && grep({ $_->{is_large} } @summaries) <= $SELDOM * @summaries;
}

# Return a surge that may begin with this large sample, or nothing if such samples are usual.
sub _begin
{
	my ($self, $summary, $sample) = @_;
	my @history = @{ $self->{history} };

	return unless _are_calm(@history);

	my %is_waiting = map { ($_ => 1) } _waiters($sample);
	my @same_load = grep { $self->_is_same_load($_, \%is_waiting) } @history;
	my $is_doubtful = @same_load < $LEAST_HISTORY;
	my @usual = $is_doubtful ? @history : @same_load;
	my $least = $FACTOR * sum0(map { $_->{waiters} } @usual) / @usual;

	return if !_are_calm(@usual) || $summary->{waiters} < $least;
	return { since => $summary->{time}, least => $least, is_doubtful => $is_doubtful, first => [] };
}

# Follow the surge by one sample.  Returns whether it goes on.
sub _follow
{
	my ($surge, $summary) = @_;
	my ($now, $first) = ($summary->{time}, $surge->{first});

	if ($summary->{is_large} && $summary->{waiters} >= $surge->{least})
	{
		@$surge{qw(until misses)} = ($now, 0);
		$surge->{hits}++;
	}
	else { $surge->{misses}++ }
	return $surge->{misses} < $SAMPLES || $now - $surge->{until} < $SECONDS if $surge->{is_sure};

	push @$first, $summary;

	my $is_mostly_large = $surge->{hits} >= $MOSTLY * @$first;

	return $is_mostly_large || @$first < $SAMPLES && $surge->{misses} < 2
	  if @$first < $SAMPLES || $surge->{until} - $surge->{since} < $SECONDS;
	return $surge->{is_sure} = $is_mostly_large;
}

# Takes the time and a sample.  Returns a sign as Spinstress::Trace::Watch::Stalls takes it, or nothing.
sub add
{
	my ($self, $now, $sample) = @_;
	my ($summary, $history) = ($self->_summary($now, $sample), $self->{history});
	my $surge = $self->{surge} //= $summary->{is_large} ? $self->_begin($summary, $sample) : undef;

	return { %$surge{qw(since until is_sure is_doubtful)}, cause => 'surge', keys => ['surge'] }
	  if $surge && _follow($surge, $summary);

	# What has not become a surge is a part of the usual load.
	push @$history, $surge && !$surge->{is_sure} ? @{ $surge->{first} } : $summary;
	shift @$history while $history->[0]{time} < $now - $HISTORY;
	delete $self->{surge};
	return;
}

# Take the present load for a new one, and forget what was usual before.
sub accept_load
{
	my ($self) = @_;

	@$self{qw(history surge)} = ([], undef);
	return;
}

1;
