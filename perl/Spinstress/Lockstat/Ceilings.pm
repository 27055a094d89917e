package Spinstress::Lockstat::Ceilings;

# Makes the row of each lock, with the throughput that it would allow.  Counts are per transaction, and times are in
# nanoseconds.

use strict;
use warnings;

use List::Util qw(max min sum0 uniq);

use Spinstress::Lockstat::BusyTime;
use Spinstress::Lockstat::Estimate;

# The microbenchmark's limits.
my ($LONGEST_HOLD, $LONGEST_THINK) = (1e7, 1e9);

# A lock is background noise if it has fewer acquisitions than this, and would allow over this many clients.
my ($RARE_CALLS, $COUNTLESS_CLIENTS) = (0.1, 10_000);

sub _calls
{
	my (@sites) = @_;
	return sum0 map { $_->{calls} } @sites;
}

# Return the mean of a figure of each call, over the sites that have it.
sub _mean
{
	my ($key, @sites) = @_;
	my @known = grep { defined $_->{$key} } @sites;

	return @known ? sum0(map { $_->{calls} * $_->{$key} } @known) / _calls(@known) : undef;
}

# Return the keys of a hash, from the greatest value down.
sub _by_value
{
	my ($values) = @_;
	my @keys = sort { $values->{$b} <=> $values->{$a} || $a cmp $b } keys %$values;

	return @keys;
}

sub _holders
{
	my (@sites) = @_;
	my (%busy_time, %calls);

	for my $site (@sites)
	{
		my $held = $site->{access} eq 'shared' ? 0 : $site->{calls} * ($site->{hold} // 0);

		$busy_time{ $site->{function} } +=
		  Spinstress::Lockstat::BusyTime::of({ calls => $site->{calls}, held => $held });
		$calls{ $site->{function} } += $site->{calls};
	}

	my $total = sum0 values %busy_time;
	return [ map { +{ function => $_, share => min($busy_time{$_} / $total, 1), acquisitions => $calls{$_} } }
		  _by_value(\%busy_time) ];
}

# Return the microbenchmark's workload that imitates one client's use of a lock.
sub workload
{
	my ($calls, $reads, $hold, $alone) = @_;
	my $think = max(1e9 / $alone / $calls - $hold, 0);

	return sprintf 'hold=%.0fns think=%.0fns reads=%s', min($hold, $LONGEST_HOLD), min($think, $LONGEST_THINK),
	  0 + sprintf '%.1f', 100 * $reads / $calls;
}

# Return the throughputs that a lock's use allows.
sub _throughputs
{
	my ($type, $use, $seen) = @_;
	return map { ($_ => undef) } qw(ceiling ceiling_across_sockets saturates_at tps tps_low tps_high) unless $use;

	my $wake_ups = $type eq 'Lock' ? $use->{calls} : 0;
	my %tps = Spinstress::Lockstat::Estimate::throughputs(
		$seen,
		Spinstress::Lockstat::Estimate::busy_times(%$use{qw(held fetches)}, wake_ups => $wake_ups),
		ceiling => Spinstress::Lockstat::BusyTime::of($use),
		ceiling_across_sockets => $use->{held} + $Spinstress::Lockstat::BusyTime::SOCKET_MOVE * $use->{calls});

	return (%tps, saturates_at => $tps{ceiling} / $seen->{alone});
}

# Return the row for the call sites of one name.
sub _lock
{
	my ($sites, $count, $seen) = @_;
	my ($type, $name) = @{ $sites->[0] }{qw(type name)};
	my $lines = _mean(lines => @$sites);

	# A call site may have had no call while writes were counted.
	$_->{lines} //= $lines for @$sites;

	my @exclusive = grep { Spinstress::Lockstat::BusyTime::excludes_itself($_) } @$sites;
	my @shared = grep { !Spinstress::Lockstat::BusyTime::excludes_itself($_) } @$sites;
	my $hold = _mean(hold => @exclusive);
	my $holders = _holders(@$sites);
	my $partitions = $count->{partitions}{$name} || undef;
	my $busiest = Spinstress::Lockstat::BusyTime::busiest($sites, $count->{shares}, $partitions);
	my $item = $busiest && $busiest->{item};
	my $all = Spinstress::Lockstat::BusyTime::even_use(1, @$sites);
	my @pattern = $busiest && $busiest->{calls} ? @$busiest{qw(calls reads)} : (_calls(@$sites), _calls(@shared));

	return {
		name => $type eq 'spinlock' ? $holders->[0]{function} : $name,
		type => $type,
		exclusive => _calls(@exclusive),
		shared => _calls(@shared),
		standard_error => scalar $count->{standard_error}->(map { $_->{id} } @$sites),
		hold_ns => $hold,
		longest_hold_ns => defined $hold && $type ne 'spinlock' ? max(map { $_->{longest} } @exclusive) : undef,
		lines_per_hold => $lines,
		batched => 2 * _calls(grep { $_->{batched} } @$sites) > _calls(@$sites),
		partitions => $partitions,
		busiest_share => $busiest
		  && min(Spinstress::Lockstat::BusyTime::of($busiest) / Spinstress::Lockstat::BusyTime::of($all), 1),
		busiest_holder => $busiest && (_by_value($busiest->{holders}))[0],
		moving => $item && $item->{moving} ? 1 : 0,
		_throughputs($type, $busiest, $seen),
		holders => $holders,
		workload => workload(@pattern, $hold // _mean(hold => @shared) // 0, $seen->{alone}),
		item => $item,
		table_id => $sites->[0]{table_id}
	};
}

# Given lists of the functions that take one spinlock, return for each function one that stands for its whole group.
sub _spinlock_groups
{
	my (@lists) = @_;
	my %group_of;

	for my $functions (@lists)
	{
		my @members = sort { $a cmp $b } uniq map { @{ $group_of{$_} // [$_] } } @$functions;
		$group_of{$_} = \@members for @members;
	}
	return { map { ($_ => $group_of{$_}[0]) } keys %group_of };
}

# Divide the call sites into those of each row.  Each table has its own for its rows' locks.
sub _sites_by_row
{
	my ($count) = @_;
	my $group_of = _spinlock_groups(@{ $count->{spinlock_takers} });
	my %sites_of;

	for my $site (
		sort { $a->{id} cmp $b->{id} }
		grep { $_->{access} ne 'release' && $_->{calls} > 0 } @{ $count->{sites} })
	{
		my $name = $site->{type} eq 'spinlock' && $group_of->{ $site->{name} } || $site->{name};

		push @{ $sites_of{ join ' ', $site->{type}, $name, $site->{table_id} // () } }, $site;
	}
	return values %sites_of;
}

sub _is_noise
{
	my ($lock) = @_;
	return $lock->{exclusive} + $lock->{shared} < $RARE_CALLS && ($lock->{saturates_at} // 'Inf') > $COUNTLESS_CLIENTS;
}

sub _unbounded_ceiling
{
	my ($lock) = @_;
	return $lock->{estimate} ? $lock->{estimate}{ceiling} : 'Inf';
}

# Return the rows, with the lowest ceiling first.  The count has:
#
#   sites                    as Spinstress::Lockstat::Counters returns them, with the "lines" that a hold writes
#   shares, spinlock_takers  as Spinstress::Lockstat::Sharing returns them
#   partitions               the number of locks in each partitioned tranche
#   standard_error           code that returns the error of the calls of some sites together, given their ids
#
# $seen has the tps of one client "alone", the "peak" with any number, and the share of transactions "succeeding".
# Beyond the keys of the JSON, a row has its "estimate", and the "item" and the "table_id" that name its object.
sub locks
{
	my ($count, $seen) = @_;
	my @locks = grep { !_is_noise($_) } map { _lock($_, $count, $seen) } _sites_by_row($count);

	return [
		sort {
				 _unbounded_ceiling($a) <=> _unbounded_ceiling($b)
			  || $b->{exclusive} + $b->{shared} <=> $a->{exclusive} + $a->{shared}
			  || $a->{name} cmp $b->{name}
		} @locks
	];
}

1;
