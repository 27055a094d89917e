package Spinstress::Lockstat::BusyTime;

# Works out how busy a lock is in one transaction, and which of the locks with one name is the busiest.
#
# A lock's "use" is a hash of the time for which it is "held" in a way that keeps others out, its "calls", the "reads"
# among those, and the "fetches" of cache lines from other CPUs.  Counts are per transaction, and times are in nanoseconds.

use strict;
use warnings;

use List::Util qw(max reduce sum0);

# A contended atomic operation takes at least the first time on one chip, and commonly the second across CPU sockets.  We
# call that a "move" of the lock's cache line.  These are for the ceilings, and Estimate.pm has the expected cost.
our ($MOVE, $SOCKET_MOVE) = (20, 150);

# Where a hot spot stays in one place, both estimates find it, but the one for a moving hot spot scatters more.  So
# that one must be this many times as great to be believed.
my $MOVING_FACTOR = 2;

# A lock that is less busy than this is as good as unshared.
my $LEAST_BUSY_TIME = 1;

sub of
{
	my ($use) = @_;
	return $use->{held} + $MOVE * $use->{calls};
}

sub excludes_itself
{
	my ($site) = @_;
	return $site->{type} eq 'Lock' ? _conflict($site, $site) : $site->{access} ne 'shared';
}

sub _conflict
{
	my ($site, $other) = @_;
	return !!($site->{conflicts} & 1 << $other->{mode});
}

# Return the chance that somebody has to wait for a hold of a heavyweight lock, when a long queue of clients takes that
# lock.  The "takers" are its call sites, each with its calls.
#
# If a mode conflicts with itself, its holds follow one another.  Other holds overlap, and only the last of each batch
# keeps anybody waiting.  The same goes for a caller that would give up instead of waiting, as SKIP LOCKED does.
sub _chance_of_wait
{
	my ($site, @takers) = @_;
	return 1 if excludes_itself($site) && !$site->{gives_up};

	my @waiters = grep { _conflict($site, $_->{site}) && !$_->{site}{gives_up} } @takers;
	my @alike = grep { $_->{site}{mode} == $site->{mode} && !$_->{site}{gives_up} == !$site->{gives_up} } @takers;
	my ($waiting, $own) = map {
		sum0 map { $_->{calls} }
		  @$_
	} \@waiters, \@alike;

	return $waiting && $waiting / ($waiting + $own);
}

# Return the use of a lock by one of its takers.  A batched acquisition gets rarer as clients are added, so it costs no
# move, but the work that is done in its hold remains.
#
# The lock's own line is fetched twice, since others ask for the lock between its acquisition and its release.
sub _use_by
{
	my ($taker, @takers) = @_;
	my ($site, $calls) = @$taker{qw(site calls)};
	my $hold = $site->{unbatched_hold} // $site->{hold} // 0;

	return { calls => $calls, reads => $calls, held => 0, fetches => 2 * $calls } if $site->{access} eq 'shared';
	$calls *= _chance_of_wait($site, @takers) if $site->{type} eq 'Lock';

	my $unbatched = $site->{batched} ? 0 : $calls;
	my $lines = $site->{type} eq 'Lock' ? 0 : 1 + max($site->{lines} // 0, 1);
	return { calls => $unbatched, reads => 0, held => $calls * $hold, fetches => $unbatched * $lines };
}

# Add up the use of a lock by its takers.  The result also has the busy time of each function, as "holders".
sub _use
{
	my (@takers) = @_;
	my %total = (calls => 0, reads => 0, held => 0, fetches => 0, holders => {});

	for my $taker (@takers)
	{
		my $use = _use_by($taker, @takers);

		$total{$_} += $use->{$_} for keys %$use;
		$total{holders}{ $taker->{site}{function} } += of($use);
	}
	return \%total;
}

# Return the use of a lock that gets this share of all that clients do at these call sites.
sub even_use
{
	my ($share, @sites) = @_;
	return _use(map { +{ site => $_, calls => $share * $_->{clients_calls} } } @sites);
}

sub _busier
{
	my (@uses) = @_;
	return reduce { of($b) > of($a) ? $b : $a } grep { of($_) >= $LEAST_BUSY_TIME } @uses;
}

# Return the use of each lock that the clients share at these call sites, with the "item" of the shares that names it.
sub _shared_uses
{
	my ($shares, @sites) = @_;
	my %takers_of;

	for my $site (@sites)
	{
		push @{ $takers_of{ $_->{lock} } }, { site => $site, calls => $_->{share} * $site->{clients_calls}, item => $_ }
		  for @{ $shares->{ $site->{id} } // [] };
	}
	return map {
		my $main_taker = reduce { $b->{calls} > $a->{calls} ? $b : $a } @$_;
		+{ %{ _use(@$_) }, item => $main_taker->{item} }
	} @takers_of{ sort keys %takers_of };
}

# Of the locks of some call sites, return the use of the one that would be busiest on a large machine.  Returns undef if
# the clients do not keep each other from any of them.  The shares are those of Spinstress::Lockstat::Sharing.
#
# Where a name has a fixed number of partitions, one of them gets at least an even share.  A client moves on from a WAL
# insertion lock that it finds busy, so those get no more than that.
sub busiest
{
	my ($sites, $shares, $partitions) = @_;
	my @even = $partitions ? even_use(1 / $partitions, @$sites) : ();
	my @seen = $sites->[0]{name} eq 'WALInsert' ? () : _shared_uses($shares, @$sites);
	my $fixed = _busier(@even, grep { !$_->{item}{moving} } @seen);
	my $moving = _busier(grep { $_->{item}{moving} } @seen);

	return $fixed && (!$moving || of($moving) < $MOVING_FACTOR * of($fixed)) ? $fixed : $moving;
}

1;
