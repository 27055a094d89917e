package Spinstress::Results::Contention;

# What a report says of how builds waited under pgbench, and so of whether the load reached a patch.

use strict;
use warnings;

use List::Util qw(all any sum0 uniq);

use Spinstress::Results::Words qw(clients percent);
use Spinstress::Trace::WaitEvents;

# Of the clients' time for wait events, and of the server's CPU time for spinning.
my $NEGLIGIBLE = 0.01;
my $FEWEST_SAMPLES = 1 / $NEGLIGIBLE;
my $EVENTS_IN_BRIEF = 3;

sub _counts
{
	my ($side) = @_;
	return grep { $_ && $_->{workers} && $_->{samples} } @{ $side->{wait_events} // [] };
}

sub _events
{
	my ($count) = @_;
	return grep {
		$_ && all { defined }
		  @$_{qw(type event share)}
	} @{ $count->{events} // [] };
}

sub _lock_share
{
	my ($count) = @_;
	return sum0 map { $_->{share} } grep { Spinstress::Trace::WaitEvents::is_lock($_) } _events($count);
}

sub _shares
{
	my (@events) = @_;
	return map { percent($_->{share}) . " $_->{type}:$_->{event}" } @events;
}

sub _spinning
{
	my ($side) = @_;

	return unless defined $side->{spin_share};
	return 'spinning under 1%' if $side->{spin_share} < $NEGLIGIBLE;
	return 'spinning ' . percent($side->{spin_share}) . ($side->{spin_site} ? ", most in $side->{spin_site}" : '');
}

# Versions before 1.2 only traced.  The trace is of the most clients.
sub _sentence
{
	my ($side) = @_;
	my $count = (_counts($side))[-1];
	my @shares =
	  $count ? _shares(grep { $_ && $_->{share} >= $NEGLIGIBLE } (_events($count))[ 0 .. $EVENTS_IN_BRIEF - 1 ]) : ();
	my @parts = ($count ? join(', ', @shares) || 'no event over 1%' : (), _spinning($side)) or return;

	return
		"Waits of $side->{label}"
	  . ($count ? ' (' . clients($count->{workers}) . ')' : '') . ': '
	  . join('; ', @parts) . '.';
}

# Spinning shows no wait event, so without a trace we cannot rule it out.
sub _too_little
{
	my (@sides) = @_;
	my @counts = map { _counts($_) } @sides;

	return if any { ($_->{spin_share} // 0) >= $NEGLIGIBLE } @sides;
	return if any { _lock_share($_) >= $NEGLIGIBLE } @counts;
	return if any {
		sum0(map { $_->{samples} } _counts($_)) < $FEWEST_SAMPLES
	} @sides;
	return 'This load hardly waits for a lock, so it cannot show a patch that shortens such waits.'
	  if all { defined $_->{spin_share} } @sides;
	return
	  'This load hardly waits for an LWLock or a heavyweight lock, so it cannot show a patch that shortens such waits. '
	  . 'Spinning was not traced.';
}

# Add to a report's "about" what the sides of a record's comparison have seen.
sub describe
{
	my ($about, $record) = @_;
	my @sides = grep { $_ && defined $_->{label} } @{ ($record->{comparison} // {})->{sides} // [] } or return;
	my @items;

	push @{ $about->{waits} }, _too_little(@sides), map { _sentence($_) } @sides;
	for my $side (@sides)
	{
		push @items,
		  sprintf '%s, %s, %d samples: %s.', $side->{label}, clients($_->{workers}), $_->{samples},
		  join(', ', _shares(_events($_))) || 'none'
		  for _counts($side);
	}
	push @items,
	  q{Each is a share of the clients' time, sampled before each run. ClientRead is left out. }
	  . q{Spinning is a share of the server's CPU time.}
	  if @items;
	push @items, "Whether pgbench spins was not traced: $_." for uniq grep { defined } map { $_->{untraced} } @sides;
	push @{ $about->{items} }, map { +{ section => 'Wait events', text => $_ } } @items;
	return;
}

1;
