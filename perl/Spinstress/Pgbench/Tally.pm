package Spinstress::Pgbench::Tally;

# Adds up slices of pgbench: those of one run, or all that a candidate has had in one case.

use strict;
use warnings;

use List::Util qw(max min sum0);
use POSIX qw(strftime);

my @COUNTS = qw(passes failed elapsed latency all_passes all_time all_squares);

sub new
{
	my ($class) = @_;
	return bless { clients => [], latencies => {}, used => {}, elapsed => 0 }, $class;
}

# Takes a slice of a Spinstress::Pgbench::Gate.  Its "used" may have counts of what its
# passes took, measured or not, by the names of a trial's columns.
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

# The backends of the clients that have only idled.
sub idlers
{
	my ($self) = @_;
	return map { $_->{backend} } grep { !$_->{works} } @{ $self->{clients} };
}

# Passes a second, with those that failed.
sub rate
{
	my ($self) = @_;
	return $self->{elapsed} ? 1e9 * ($self->total('passes') + $self->total('failed')) / $self->{elapsed} : 0;
}

# The mean seconds of the pass that the slowest client is in at a random moment.  A rare
# pass has little part in the mean of all passes, but in this one it has its share of the time.
sub slow_pass
{
	my ($self) = @_;
	return max 0, map { $_->{all_squares} / $_->{all_time} / 1e9 } grep { $_->{all_time} } @{ $self->{clients} };
}

# Jain's index of the working clients' rates.
sub _fairness
{
	my ($self) = @_;
	my @rates = map { $_->{passes} / ($_->{elapsed} || 1) } grep { $_->{works} } @{ $self->{clients} };

	return min(sum0(@rates)**2 / @rates / sum0(map { $_**2 } @rates), 1);
}

sub _percentile
{
	my ($self, $share) = @_;
	my $left = $share * $self->total('passes');

	for my $latency (sort { $a <=> $b } keys %{ $self->{latencies} })
	{
		return $latency if ($left -= $self->{latencies}{$latency}) <= 0;
	}
	return;
}

# The columns of a spinstress_result, with passes for acquisitions.
sub result
{
	my ($self) = @_;
	my ($passes, $failed, $all) = map { $self->total($_) } qw(passes failed all_passes);
	my $began = $self->{began};
	my %used = map { ($_ => max($self->{used}{$_}, 0) * ($passes + $failed) / ($all || 1)) } keys %{ $self->{used} };

	$_ = int $_ + 0.5 for @used{ grep { $_ ne 'cpu_ms' } keys %used };
	return {
		%used,
		started_at => strftime('%Y-%m-%dT%H:%M:%S', gmtime $began) . sprintf('.%06dZ', 1e6 * ($began - int $began)),
		elapsed_ms => $self->{elapsed} / 1e6,
		acquisitions => $passes,
		ns_per_op => $passes ? $self->{elapsed} / $passes : undef,
		fairness => $passes ? $self->_fairness : undef,
		warnings => [
			$passes || $failed ? () : 'too few acquisitions: no pass was measured in the run; use a longer --time',
			$failed
			? sprintf(
				'failed transactions: %d of %d passes met a serialization failure or a deadlock, and are not in the throughput',
				$failed, $passes + $failed)
			: ()
		]
	};
}

# What an item of "passes" in results.json says of the clients.
sub figures
{
	my ($self) = @_;
	my ($passes, $all) = map { $self->total($_) } qw(passes all_passes);

	return (
		passes => $passes,
		failed => $self->total('failed'),
		idle_clients => scalar(() = $self->idlers),
		latency_ns => $passes ? $self->total('latency') / $passes : undef,
		latency_p99_ns => scalar $self->_percentile(0.99),
		cpu_ns => $all && defined $self->{used}{cpu_ms} ? 1e6 * max($self->{used}{cpu_ms}, 0) / $all : undef);
}

1;
