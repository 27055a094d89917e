package Spinstress::Pgbench::Tally;

# Adds up slices of pgbench: those of one run, or all that a candidate has had in one case.

use strict;
use warnings;

use List::Util qw(max min sum0);
use POSIX qw(strftime);

my @COUNTS = qw(transactions failed elapsed latency all_transactions all_time all_squares);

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

# Jain's index of the working clients' rates.
sub _fairness
{
	my ($self) = @_;
	my @rates = map { $_->{transactions} / ($_->{elapsed} || 1) } grep { $_->{works} } @{ $self->{clients} };

	return min(sum0(@rates)**2 / @rates / sum0(map { $_**2 } @rates), 1);
}

sub _percentile
{
	my ($self, $share) = @_;
	my $left = $share * $self->total('transactions');

	for my $latency (sort { $a <=> $b } keys %{ $self->{latencies} })
	{
		return $latency if ($left -= $self->{latencies}{$latency}) <= 0;
	}
	return;
}

# Return the columns of a spinstress_result, in which each transaction counts as an acquisition.
sub result
{
	my ($self) = @_;
	my ($transactions, $failed, $all) = map { $self->total($_) } qw(transactions failed all_transactions);
	my $began = $self->{began};
	my %used =
	  map { ($_ => max($self->{used}{$_}, 0) * ($transactions + $failed) / ($all || 1)) } keys %{ $self->{used} };

	$_ = int $_ + 0.5 for @used{ grep { $_ ne 'cpu_ms' } keys %used };
	return {
		%used,
		started_at => strftime('%Y-%m-%dT%H:%M:%S', gmtime $began) . sprintf('.%06dZ', 1e6 * ($began - int $began)),
		elapsed_ms => $self->{elapsed} / 1e6,
		acquisitions => $transactions,
		ns_per_op => $transactions ? $self->{elapsed} / $transactions : undef,
		fairness => $transactions ? $self->_fairness : undef,
		warnings => [
			$transactions
			  || $failed ? () : 'too few acquisitions: no transaction was measured in the run; use a longer --time',
			$failed
			? sprintf(
				'failed transactions: %d of %d transactions met a serialization failure or a deadlock, and are not in the throughput',
				$failed, $transactions + $failed)
			: ()
		]
	};
}

# Return the figures for an item of "passes" in results.json.
sub figures
{
	my ($self) = @_;
	my ($transactions, $all) = map { $self->total($_) } qw(transactions all_transactions);

	return (
		passes => $transactions,
		failed => $self->total('failed'),
		idle_clients => scalar(() = $self->idlers),
		latency_ns => $transactions ? $self->total('latency') / $transactions : undef,
		latency_p99_ns => scalar $self->_percentile(0.99),
		cpu_ns => $all && defined $self->{used}{cpu_ms} ? 1e6 * max($self->{used}{cpu_ms}, 0) / $all : undef);
}

1;
