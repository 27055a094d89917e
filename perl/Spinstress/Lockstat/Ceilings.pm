package Spinstress::Lockstat::Ceilings;

# Works out each lock's row from the sums of Spinstress::Lockstat::Counters.  That includes its ceiling, which is the
# highest throughput that the lock would allow.
#
# Counts are per transaction, and times are in nanoseconds.  A "move" is the transfer of a lock's cache line from one
# CPU to another.  A lock's "use" is a hash of its calls, the reads among those, and the time held exclusively.

use strict;
use warnings;

use File::Basename qw(basename);
use List::Util qw(any max min sum0);

# The microbenchmark's limits.
my ($LONGEST_HOLD, $LONGEST_THINK) = (1e7, 1e9);

# Moving a few cache lines takes up to this long.  If a hold grows by more than that, there is another reason.
my $MOST_DISTURBANCE = 500;

# Releases may outnumber acquisitions by this share, plus this many for the locks that were held when counting began.
my ($UNMATCHED_SHARE, $UNMATCHED_COUNT) = (0.01, 20);

sub _calls
{
	my (@sites) = @_;
	return sum0 map { $_->{calls} } @sites;
}

sub _mean_hold
{
	my (@sites) = @_;
	my @timed = grep { defined $_->{hold} && $_->{type} eq 'LWLock' } @sites;

	return @timed ? sum0(map { $_->{calls} * $_->{hold} } @timed) / _calls(@timed) : undef;
}

# Return a lock's busy time, given the cost of a move.  That is the time per transaction in which nobody else can have
# it.
sub _busy_time
{
	my ($use, $move) = @_;
	return $use->{held} + $move * $use->{calls};
}

sub _holders
{
	my ($move, @sites) = @_;
	my %busy_time;

	$busy_time{ $_->{function} } += _busy_time(_use($_), $move) for @sites;
	return [
		map { +{ function => $_, share => min($busy_time{$_} / sum0(values %busy_time), 1) } }
		sort { $busy_time{$b} <=> $busy_time{$a} || $a cmp $b } keys %busy_time
	];
}

# Add up the use of some call sites, as Spinstress::Lockstat::Counters does for a busiest lock.
sub _use
{
	my (@sites) = @_;
	return {
		calls => _calls(@sites),
		reads => _calls(grep { $_->{access} eq 'shared' } @sites),
		held => sum0 map { $_->{calls} * ($_->{hold} // 0) * ($_->{kept} // 1) }
		  grep { $_->{access} ne 'shared' } @sites
	};
}

# Of the locks with one name, return the use of the one that would be busiest on a large machine.  Returns nothing if
# the clients share none of them.
#
# Where a name has a fixed number of partitions, one of them gets at least an even share, even if our few clients
# never meet.  A client moves on from a WAL insertion lock that it finds busy, so those get no more than that.
sub _busiest
{
	my ($name, $whole, $partitions, $move, @seen) = @_;
	my @even = $partitions && @seen ? { map { ($_ => $whole->{$_} / $partitions) } keys %$whole } : ();
	my @uses = grep { $_->{calls} > 0 } @even, $name eq 'WALInsert' ? () : @seen;

	return (sort { _busy_time($b, $move) <=> _busy_time($a, $move) } @uses)[0];
}

# Return the microbenchmark's workload that imitates one client's use of a lock.
sub _workload
{
	my ($use, $hold, $alone) = @_;
	my $think = max(1e9 / $alone / $use->{calls} - $hold, 0);

	return sprintf 'hold=%.0fns think=%.0fns reads=%s', min($hold, $LONGEST_HOLD), min($think, $LONGEST_THINK),
	  0 + sprintf '%.1f', 100 * $use->{reads} / $use->{calls};
}

# Return the ceilings.  None can be below the throughput that the server has been seen to reach: a client that takes a
# lock again and again may keep its cache line, and so save some moves.
sub _bounds
{
	my ($busiest, $counting) = @_;
	my ($ceiling, $across) =
	  map { $busiest && max(1e9 / _busy_time($busiest, $_), @$counting{qw(passes_per_second alone_per_second)}) }
	  @$counting{qw(move_ns socket_move_ns)};

	return (
		ceiling => $ceiling,
		ceiling_across_sockets => $across,
		saturates_at => $ceiling && $ceiling / $counting->{alone_per_second});
}

sub _lock
{
	my ($sites, $uses, $coverage, $counting) = @_;
	my ($type, $name) = @{ $sites->[0] }{qw(type name)};
	my @shared = grep { $_->{access} eq 'shared' } @$sites;
	my @exclusive = grep { $_->{access} ne 'shared' } @$sites;
	my $hold = _mean_hold(@exclusive);
	my $move = $counting->{move_ns};
	my $holders = _holders($move, @$sites);
	my $whole = _use(grep { !$_->{batched} } @$sites);
	my $busiest = $whole->{calls} ? _busiest($name, $whole, $coverage->{partitions}{$name}, $move, @$uses) : undef;

	return {
		name => $name,
		type => $type,
		exclusive => _calls(@exclusive),
		shared => _calls(@shared),
		hold_ns => $hold,
		longest_hold_ns => defined $hold ? max(map { $_->{longest} } @exclusive) : undef,
		batched => 2 * _calls(grep { $_->{batched} } @$sites) > _calls(@$sites),
		partitions => $coverage->{partitions}{$name} || undef,
		busiest_share => $busiest && min(_busy_time($busiest, $move) / _busy_time($whole, $move), 1),
		busiest_holder => $busiest && ($busiest->{function} // $holders->[0]{function}),
		_bounds($busiest, $counting),
		holders => $holders,
		workload =>
		  _workload($busiest // _use(@$sites), $hold // _mean_hold(@shared) // 0, $counting->{alone_per_second})
	};
}

sub _by_name
{
	my (@rows) = @_;
	my %groups;

	push @{ $groups{"$_->{type} $_->{name}"} }, $_ for @rows;
	return \%groups;
}

# Return the share of a lock's hold time that is not spent fetching data from another CPU.  Takes its call sites as
# counted with several clients, and as counted with one.
sub _kept
{
	my (@counts) = @_;
	my ($hold, $alone) = map {
		scalar _mean_hold(grep { $_->{access} !~ /shared|release/ && $_->{calls} > 0 } @{ $_ // [] })
	} @counts;

	return $hold && defined $alone ? 1 - min(max($hold - $alone, 0), $MOST_DISTURBANCE) / $hold : 1;
}

# A hold is longer if its data must first come from another CPU.  A better strategy can keep that data in one place,
# so an upper bound must leave that time out.  Return a copy of a count in which the busy times are based on a lone
# client's holds, given that client's call sites.
sub undisturbed
{
	my ($count, $lone) = @_;
	my ($sites_of, $lone_of) = map { _by_name(@$_) } $count->{sites}, $lone;
	my %kept = map { ($_ => _kept($sites_of->{$_}, $lone_of->{$_})) } keys %$sites_of;
	my $kept = sub { $kept{"$_->{type} $_->{name}"} // 1 };

	return {
		%$count,
		sites => [ map { +{ %$_, kept => $kept->() } } @{ $count->{sites} } ],
		busiest => [ map { +{ %$_, held => $_->{held} * $kept->() } } @{ $count->{busiest} } ]
	};
}

# Return the list "locks", given the sites, the busiest locks, the coverage, and the record's "counting".
sub locks
{
	my ($sites, $busiest, $coverage, $counting) = @_;

	# If the spinlocks' fast paths could not be removed, we have counted only their waits.
	my %left_out = (release => 1, spin => $coverage->{no_spinlocks});
	my $sites_of = _by_name(grep { !$left_out{ $_->{access} } && $_->{calls} > 0 } @$sites);
	my $uses_of = _by_name(@$busiest);

	return [
		sort {
				 !$a->{ceiling} <=> !$b->{ceiling}
			  || ($a->{ceiling} // 0) <=> ($b->{ceiling} // 0)
			  || $b->{exclusive} + $b->{shared} <=> $a->{exclusive} + $a->{shared}
			  || $a->{name} cmp $b->{name}
		} map { _lock($sites_of->{$_}, $uses_of->{$_} // [], $coverage, $counting) } keys %$sites_of
	];
}

# List the names of which more locks were released than we saw acquired.
sub _inlined
{
	my ($sites, $transactions) = @_;
	my $sites_of = _by_name(@$sites);

	return map { $_->[0]{name} } grep {
		my $acquired = _calls(grep { $_->{access} ne 'release' } @$_);
		_calls(@$_) - $acquired > (1 + $UNMATCHED_SHARE) * $acquired + $UNMATCHED_COUNT / $transactions
	} @$sites_of{ sort keys %$sites_of };
}

# Return the list "uncounted", given the sites, the coverage, and the number of transactions.
sub uncounted
{
	my ($sites, $coverage, $transactions) = @_;
	my %reasons = (
		'buffer headers' => 'they are a bit in an atomic variable',
		spinlocks => $coverage->{no_spinlocks} // (
			$coverage->{partly_counted}
			  && 'only those in ' . basename($coverage->{partly_counted}) . ' whose code was not recognised'),
		$coverage->{own_buffer_locks} && !(any { $_->{name} eq 'BufferContent' } @$sites)
		? (BufferContent => 'in this version it is no LWLock')
		: (),
		map { ($_ => 'some of its acquisitions are inlined') } _inlined($sites, $transactions));

	return [ map { +{ name => $_, reason => $reasons{$_} } } grep { $reasons{$_} } sort keys %reasons ];
}

1;
