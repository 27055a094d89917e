package Spinstress::Pgbench::Tally;

# Adds up slices of pgbench: those of one run, or all that a candidate has had in one case.

use strict;
use warnings;

use List::Util qw(max min sum0);
use POSIX qw(strftime);

my @COUNTS = qw(transactions failed latency all_transactions all_time all_squares);

sub new
{
	my ($class) = @_;
	return bless { clients => [], latencies => {}, used => {}, elapsed => 0 }, $class;
}

# Add a slice from a Spinstress::Pgbench::Gate.  Its optional hash "used" has what all of its transactions consumed,
# measured or not, such as CPU time and spins.  The keys are names of a trial's columns.
sub add
{
	my ($self, $slice) = @_;

	$self->{began} //= $slice->{began};
	$self->{elapsed} += $slice->{elapsed};
	for my $sums (qw(latencies used))
	{
		$self->{$sums}{$_} += $slice->{$sums}{$_} for keys %{ $slice->{$sums} // {} };
	}
	for my $number (0 .. $#{ $slice->{clients} })
	{
		my ($sum, $client) = ($self->{clients}[$number] //= {}, $slice->{clients}[$number]);

		$sum->{$_} += $client->{$_} for @COUNTS;
		@$sum{qw(backend works)} = @$client{qw(backend works)};
	}
	return $self;
}

sub total
{
	my ($self, $count) = @_;
	return sum0 map { $_->{$count} } @{ $self->{clients} };
}

# Return the backends' pids of the clients that have only idled.
sub idlers
{
	my ($self) = @_;
	return map { $_->{backend} } grep { !$_->{works} } @{ $self->{clients} };
}

sub seconds
{
	my ($self) = @_;
	return $self->{elapsed} / 1e9;
}

# Return the transactions that succeeded in a second.
sub tps
{
	my ($self) = @_;
	return $self->{elapsed} ? $self->total('transactions') / $self->seconds : 0;
}

# Return the transactions per second, including those that failed.
sub rate
{
	my ($self) = @_;
	return $self->{elapsed} ? 1e9 * ($self->total('transactions') + $self->total('failed')) / $self->{elapsed} : 0;
}

# Return the length of a slow transaction, in seconds.  That is the expected length of the transaction in which the
# slowest client is at a random moment.  A rare long transaction hardly affects the plain mean, but in this one it is
# weighted by its share of the time.
sub slow_transaction
{
	my ($self) = @_;
	return max 0, map { $_->{all_squares} / $_->{all_time} / 1e9 } grep { $_->{all_time} } @{ $self->{clients} };
}

# Jain's index of the working clients' transactions.
sub _fairness
{
	my ($self) = @_;
	my @counts = map { $_->{transactions} } grep { $_->{works} } @{ $self->{clients} };
	my $sum_of_squares = sum0 map { $_**2 } @counts;

	# Rounding errors could take it over 1.
	return min(sum0(@counts)**2 / @counts / $sum_of_squares, 1);
}

sub _percentile
{
	my ($self, $share) = @_;
	my $left = $share * $self->total('transactions');

	for my $latency (sort { $a <=> $b } keys %{ $self->{latencies} })
	{
		$left -= $self->{latencies}{$latency};
		return $latency if $left <= 0;
	}
	return;
}

# Return what the measured transactions have consumed, which is their share of what all have.
sub _used_by_measured
{
	my ($self) = @_;
	my $measured = $self->total('transactions') + $self->total('failed');
	my $all = $self->total('all_transactions') || 1;
	my %used;

	for my $column (keys %{ $self->{used} })
	{
		my $amount = max($self->{used}{$column}, 0) * $measured / $all;

		# All other columns are counts.
		$used{$column} = $column eq 'cpu_ms' ? $amount : int($amount + 0.5);
	}
	return %used;
}

sub _timestamp
{
	my ($epoch) = @_;
	my $microseconds = 1e6 * ($epoch - int $epoch);

	return strftime('%Y-%m-%dT%H:%M:%S', gmtime $epoch) . sprintf '.%06dZ', $microseconds;
}

# Return the columns of a spinstress_result, in which each transaction counts as an acquisition.
sub result
{
	my ($self) = @_;
	my $succeeded = $self->total('transactions');
	my $failed = $self->total('failed');
	my $measured = $succeeded + $failed;
	my @warnings;

	push @warnings, 'too few acquisitions: no transaction was measured in the run; use a longer --time'
	  unless $measured;
	push @warnings,
	  "failed transactions: $failed of $measured transactions met a serialization failure or a deadlock, and are not in the throughput"
	  if $failed;

	return {
		$self->_used_by_measured,
		started_at => _timestamp($self->{began}),
		elapsed_ms => $self->{elapsed} / 1e6,
		acquisitions => $succeeded,
		ns_per_op => $succeeded ? $self->{elapsed} / $succeeded : undef,
		fairness => $succeeded ? $self->_fairness : undef,
		warnings => \@warnings
	};
}

# Return the figures for an item of "passes" in results.json.
sub figures
{
	my ($self) = @_;
	my ($transactions, $all) = map { $self->total($_) } qw(transactions all_transactions);
	my @idlers = $self->idlers;

	return (
		passes => $transactions,
		failed => $self->total('failed'),
		idle_clients => scalar @idlers,
		latency_ns => $transactions ? $self->total('latency') / $transactions : undef,
		latency_p99_ns => scalar $self->_percentile(0.99),
		cpu_ns => $all && defined $self->{used}{cpu_ms} ? 1e6 * max($self->{used}{cpu_ms}, 0) / $all : undef);
}

1;
