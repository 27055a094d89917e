package Spinstress::Trace::Watch::Stalls;

# Decides when a stall begins and ends, and when it is reported.  It reads no clock, and asks the server nothing.
#
# It is given one moment after another.  A moment has its "time", and may have:
#   sample         a sample, with the "gaps" since the last, and whether the server "has_lock_table" to show;
#   silent_since   when we began to wait for an answer;
#   is_restarted   if the server has been restarted or replaced since the last sample.
#
# A moment may show signs of a stall.  A sign has:
#   cause          long_wait, surge, no_answer or restart;
#   since, until   when it began, and when it was last seen;
#   is_sure        unless it may only become a stall, and so is a reason to sample faster;
#   is_doubtful    if it counts only where there is a root blocker;
#   is_silence     if it has one of the last two causes, and then has_ended if this moment has a sample;
#   keys           the processes or the like that it involves, and perhaps "related" ones.
#
# One stall at a time is open, and gathers all signs until it is reported.  If it then goes on, it keeps only the signs that
# share a key with it.  So a session that waits all night is reported once, and hides no other stall.  But if one of
# its waiters gets the lock and then keeps it for long, that is a new stall, which has another root blocker.

use strict;
use warnings;

use List::Util qw(any first max min sum0);

use Spinstress::Trace::Sample::Activity;
use Spinstress::Trace::Watch::Evidence;
use Spinstress::Trace::Watch::LongWaits;
use Spinstress::Trace::Watch::Surge;

# All times are in seconds.  A server does not answer once it has not for this long.
my $SILENCE = 1;

# A stall is over once there has been no sign of it for this long.
my $QUIET = 0.5;

# One that goes on is reported when it is this old.  But its latest cause is first sampled for this long.
my ($REPORT_AFTER, $LEAST_SAMPLED) = (4, 1);

# A waiter that has got the lock begins a new stall once it has kept the others waiting for this long.
my $NEXT_HOLD = $REPORT_AFTER - $LEAST_SAMPLED;

# We know of a stall only some time after its start, so we keep the moments for longer than a report looks back.
my $KEPT = $Spinstress::Trace::Watch::Evidence::BEFORE + 5;

my @CAUSES = qw(restart no_answer long_wait surge);

# Takes code for each of these:
#   observe     returns new Spinstress::Trace::Analyze::Observations;
#   take_gaps   returns the gaps since the last sample;
#   report      is called with the trace of each stall;
#   report_end  is called later for one that went on, with its "started_at", its "seconds", and whether it still "goes_on".
sub new
{
	my ($class, %code) = @_;

	return bless {
		%code,
		long_waits => Spinstress::Trace::Watch::LongWaits->new,
		surge => Spinstress::Trace::Watch::Surge->new,
		recent => [],
		reported => [],
		settled => 0,
		handed_over => 0
	}, $class;
}

# See Spinstress::Trace::Sample::WaitDurations.
sub count_wake_ups_by
{
	my ($self, $code) = @_;
	return $self->{long_waits}->count_wake_ups_by($code);
}

sub _signs_of_silence
{
	my ($moment) = @_;
	my ($now, $since) = ($moment->{time}, $moment->{silent_since} // $moment->{time});
	my @causes = ($now - $since >= $SILENCE ? 'no_answer' : (), $moment->{is_restarted} ? 'restart' : ());
	my %sign = (since => min($since, $now), until => $now, is_sure => 1, is_silence => 1, keys => ['silence']);

	return map { +{ %sign, cause => $_, has_ended => defined $moment->{sample} } } @causes;
}

sub _signs_of_locks
{
	my ($self, $moment) = @_;
	my @waits = $self->{long_waits}->add(@$moment{qw(time sample has_lock_table)});
	my ($surge) = $self->{surge}->add(@$moment{qw(time sample)}) or return @waits;
	my @long = grep { $_->{is_sure} } @waits;

	# Sessions may pile up behind a long wait that has been reported, and that is no new stall.
	$surge->{related} = [ map { @{ $_->{keys} } } @long ]
	  if sum0(map { $_->{waiters} } @long) >= $Spinstress::Trace::Watch::Surge::WAITERS;
	return @waits, $surge;
}

# Return the stall that a sign belongs to, among those that have been reported.
sub _reported_with
{
	my ($self, $sign) = @_;
	my @keys = (@{ $sign->{keys} }, @{ $sign->{related} // [] });

	return first {
		my $known = $_->{keys};
		any { $known->{$_} } @keys
	} @{ $self->{reported} };
}

sub _extend
{
	my ($stall, $sign, $now) = @_;

	$stall->{until} = max($stall->{until} // 0, $sign->{until});
	$stall->{goes_on} = 1 if $sign->{until} == $now && !$sign->{has_ended};
	$stall->{seen} = $now;
	$stall->{keys}{$_} = $now for @{ $sign->{keys} };
	return;
}

sub _seconds
{
	my ($stall) = @_;
	return max(0 + sprintf('%.1f', $stall->{until} - $stall->{since}), 0.1);
}

# A doubtful surge must not lend its start and its length to a stall that is certain.  Returns the signs that count.
sub _without_doubtful
{
	my ($self, @signs) = @_;
	my $open = $self->{open};
	my @certain = grep { !$_->{is_doubtful} } @signs;

	return @signs unless @certain || $open && !$open->{is_doubtful};
	delete $self->{open} if $open && $open->{is_doubtful};
	$self->{surge}->accept_load if @certain < @signs;
	return @certain;
}

# Return some moments without the sessions of the reported stalls, which are no part of a new one.
sub _without_reported
{
	my ($self, @moments) = @_;
	my %known = map { %{ $_->{keys} } } @{ $self->{reported} };

	return @moments unless %known;
	return
	  map { +{ %$_, sample => $_->{sample} && Spinstress::Trace::Sample::Activity::without($_->{sample}, \%known) } }
	  @moments;
}

# Give the open stall a moment, with its signs.  If there is none, these signs open one.
sub _gather
{
	my ($self, $moment, @signs) = @_;
	my $now = $moment->{time};
	my $stall = $self->{open} //= do
	{
		my $since = max($self->{handed_over}, min map { $_->{since} } @signs);
		my $evidence = Spinstress::Trace::Watch::Evidence->new($self->{observe}->(),
			$since, $self->_without_reported(@{ $self->{recent} }));

		+{ since => $since, evidence => $evidence, is_doubtful => $signs[0]{is_doubtful} };
	};

	for my $sign (@signs)
	{
		_extend($stall, $sign, $now);
		$stall->{causes}{ $sign->{cause} } //= $now;
		$stall->{evidence}->add_wait($sign->{waiter}, $sign->{until} - $sign->{since}) if $sign->{waiter};
	}
	($moment) = $self->_without_reported($moment);
	if ($stall->{until} == $now) { $stall->{evidence}->add($moment) }
	elsif ($moment->{sample}) { $stall->{evidence}->set_aside($moment) }
	return;
}

sub _report
{
	my ($self) = @_;
	my $stall = delete $self->{open};
	my ($evidence, $seconds, $goes_on) = (delete $stall->{evidence}, _seconds($stall), $stall->{goes_on} // 0);

	$evidence->add_gaps($self->{take_gaps}->()) if $goes_on;

	my %trace = ($evidence->findings($seconds, $goes_on), started_at => $stall->{since}, seconds => $seconds);
	my @causes = grep { $stall->{causes}{$_} } @CAUSES;

	return $self->{surge}->accept_load if $stall->{is_doubtful} && !@{ $trace{root_blockers} };
	$trace{stall} = { causes => \@causes, goes_on => $goes_on, before => delete $trace{before} };
	$stall->{blamed} = { map { ($_ => 1) } map { $_->{pid} // () } @{ $trace{root_blockers} } };
	push @{ $self->{reported} }, $stall if $goes_on;
	return $self->{report}->(\%trace);
}

sub _is_over
{
	my ($stall, $moment) = @_;
	return $moment->{sample} && $stall->{seen} < $moment->{time} && $moment->{time} - $stall->{until} >= $QUIET;
}

sub _is_due
{
	my ($stall) = @_;

	return
		 $stall->{goes_on}
	  && $stall->{until} - $stall->{since} >= $REPORT_AFTER
	  && $stall->{until} - max(values %{ $stall->{causes} }) >= $LEAST_SAMPLED;
}

sub _report_end
{
	my ($self, $stall) = @_;
	return $self->{report_end}->(started_at => $stall->{since}, seconds => _seconds($stall), %$stall{goes_on});
}

# Forget the reported stalls that are over, and what the others no longer involve.
sub _forget
{
	my ($self, $moment) = @_;

	$self->_report_end($_) for grep { _is_over($_, $moment) } @{ $self->{reported} };
	$self->{reported} = [ grep { !_is_over($_, $moment) } @{ $self->{reported} } ];
	for my $keys (map { $_->{keys} } @{ $self->{reported} })
	{
		delete @$keys{ grep { $keys->{$_} < $moment->{time} - $QUIET } keys %$keys };
	}
	return;
}

# End the reported stall of a sign if its lock has passed to a session that the report did not blame.
sub _end_if_handed_over
{
	my ($self, $now, $sign) = @_;
	my $stall = $self->_reported_with($sign) // return;
	my $served_at = $sign->{served_at} // {};
	my @times = @$served_at{ grep { !$stall->{blamed}{$_} } keys %$served_at };
	my $time = min(grep { $_ > $stall->{since} && $now - $_ >= $NEXT_HOLD } @times) // return;

	$self->{handed_over} = $time;
	$self->{reported} = [ grep { $_ != $stall } @{ $self->{reported} } ];
	return $self->_report_end({ %$stall, until => $time, goes_on => 0 });
}

# Let the reported stalls have their signs.  Returns the other signs that are sure.
sub _new_signs
{
	my ($self, $now, @signs) = @_;
	my @new;

	$self->_end_if_handed_over($now, $_) for grep { $_->{is_sure} } @signs;
	$self->{is_suspicious} = 0;
	for my $sign (@signs)
	{
		my $stall = $self->_reported_with($sign);

		$self->{is_suspicious} = 1 if !$stall || $sign->{until} < $now;
		next unless $sign->{is_sure};
		if ($stall) { _extend($stall, $sign, $now) }
		else { push @new, $sign }
	}
	return @new;
}

sub add
{
	my ($self, $moment) = @_;
	my ($now, $sample, $recent) = (@$moment{qw(time sample)}, $self->{recent});
	my @silence = _signs_of_silence($moment);

	return unless @silence || $sample;
	$_->{goes_on} = 0 for $sample ? (@{ $self->{reported} }, $self->{open} // ()) : ();
	$self->{settled} = $now + $SILENCE if @silence;

	my @signs = $self->_new_signs($now, @silence, $sample ? $self->_signs_of_locks($moment) : ());

	# When a server that stood still answers again, all its waits are old.  They are a further stall only if they go on.
	@signs = grep { $_->{is_silence} } @signs if !$self->{open} && $now < $self->{settled};
	@signs = $self->_without_doubtful(@signs);
	$self->_gather($moment, @signs) if @signs || $self->{open};
	$self->_report if $self->{open} && (_is_over($self->{open}, $moment) || _is_due($self->{open}));
	return unless $sample;

	$self->_forget($moment);
	push @$recent, $moment;
	shift @$recent while $recent->[0]{time} < $now - $KEPT;
	return;
}

# Return the pace that the next sample needs, as Spinstress::Trace::Sample::EndlessSampler takes it.
sub pace
{
	my ($self) = @_;
	return (
		hurries => $self->{is_suspicious} || defined $self->{open},
		follows => $self->{long_waits}->needs_lock_table);
}

# The watch ends.  Report what is known of any stall that has not.
sub finish
{
	my ($self) = @_;

	$self->_report_end($_) for splice @{ $self->{reported} };
	$self->_report if $self->{open};
	return;
}

1;
