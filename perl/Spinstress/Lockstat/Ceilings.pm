package Spinstress::Lockstat::Ceilings;

# Works out each lock's row, and its ceiling, from the sums of Spinstress::Lockstat::Counters.
# Counts are for each pass, and times are in nanoseconds.

use strict;
use warnings;

use File::Basename qw(basename);
use List::Util qw(any max min sum0);

# The microbenchmark's limits.
my ($LONGEST_HOLD, $LONGEST_THINK) = (1e7, 1e9);

# A few moves of cache lines take up to so long.  A hold that grows by more has another reason.
my $MOST_DISTURBANCE = 500;

# Releases may outnumber acquisitions by this share, and by so many that were under way when counting began.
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

# The time of a pass for which nobody else can have a lock, given the cost of a move.
sub _load
{
	my ($use, $move) = @_;
	return $use->{held} + $move * $use->{calls};
}

sub _holders
{
	my ($move, @sites) = @_;
	my %load;

	$load{ $_->{function} } += _load(_use($_), $move) for @sites;
	return [
		map { +{ function => $_, share => min($load{$_} / sum0(values %load), 1) } }
		sort { $load{$b} <=> $load{$a} || $a cmp $b } keys %load
	];
}

# Add up the use of some sites, as the ledgers do for a busiest lock.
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

# Return the use of a name's busiest lock on a large machine, or nothing if the clients share none.
#
# Where a name has a fixed number of partitions, one of them gets at least its even share, even if our few clients
# never meet.  A client moves on from a WAL insertion lock that it finds busy, so those get no more than that.
sub _busiest
{
	my ($name, $whole, $partitions, $move, @seen) = @_;
	my @even = $partitions && @seen ? { map { ($_ => $whole->{$_} / $partitions) } keys %$whole } : ();
	my @uses = grep { $_->{calls} > 0 } @even, $name eq 'WALInsert' ? () : @seen;

	return (sort { _load($b, $move) <=> _load($a, $move) } @uses)[0];
}

# Write the microbenchmark's workload for a client that takes a lock so often, and holds it for so long.
sub _workload
{
	my ($use, $hold, $alone) = @_;
	my $think = max(1e9 / $alone / $use->{calls} - $hold, 0);

	return sprintf 'hold=%.0fns think=%.0fns reads=%s', min($hold, $LONGEST_HOLD), min($think, $LONGEST_THINK),
	  0 + sprintf '%.1f', 100 * $use->{reads} / $use->{calls};
}

# No bound can be below what the server has been seen to do.  A client
# that takes a lock again and again may keep its line, and so save some moves.
sub _bounds
{
	my ($busiest, $counting) = @_;
	my ($ceiling, $across) =
	  map { $busiest && max(1e9 / _load($busiest, $_), @$counting{qw(passes_per_second alone_per_second)}) }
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
		busiest_share => $busiest && min(_load($busiest, $move) / _load($whole, $move), 1),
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

# Return the part of a name's holds that is not the fetching of data, given its sites with several clients and with one.
sub _kept
{
	my (@counts) = @_;
	my ($hold, $alone) = map {
		scalar _mean_hold(grep { $_->{access} !~ /shared|release/ && $_->{calls} > 0 } @{ $_ // [] })
	} @counts;

	return $hold && defined $alone ? 1 - min(max($hold - $alone, 0), $MOST_DISTURBANCE) / $hold : 1;
}

# A hold is longer if its data must first come from another CPU.  A better way of waiting can keep that data in one place,
# so a bound must do without.  Return a count in which the loads have a lone client's holds, given that client's sites.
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

	# Where spinlocks keep their first try, only their waits reach us.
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
	my ($sites, $passes) = @_;
	my $sites_of = _by_name(@$sites);

	return map { $_->[0]{name} } grep {
		my $acquired = _calls(grep { $_->{access} ne 'release' } @$_);
		_calls(@$_) - $acquired > (1 + $UNMATCHED_SHARE) * $acquired + $UNMATCHED_COUNT / $passes
	} @$sites_of{ sort keys %$sites_of };
}

# Return the list "uncounted", given the sites, the coverage, and the number of passes.
sub uncounted
{
	my ($sites, $coverage, $passes) = @_;
	my %reasons = (
		'buffer headers' => 'they are a bit in an atomic variable',
		spinlocks => $coverage->{no_spinlocks} // (
			$coverage->{partly_counted}
			  && 'only those in ' . basename($coverage->{partly_counted}) . ' whose code was not recognised'),
		$coverage->{own_buffer_locks} && !(any { $_->{name} eq 'BufferContent' } @$sites)
		? (BufferContent => 'in this version it is no LWLock')
		: (),
		map { ($_ => 'some of its acquisitions are inlined') } _inlined($sites, $passes));

	return [ map { +{ name => $_, reason => $reasons{$_} } } grep { $reasons{$_} } sort keys %reasons ];
}

1;
