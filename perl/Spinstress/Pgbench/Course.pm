package Spinstress::Pgbench::Course;

# A load's throughput over time, as readings of the seconds and of the transactions that have succeeded so far.

use strict;
use warnings;

sub new
{
	my ($class) = @_;
	return bless { seconds => [0], transactions => [0] }, $class;
}

sub seconds
{
	my ($self) = @_;
	return $self->{seconds}[-1];
}

# Add a reading.  Returns false, and adds nothing, if no time has passed since the last.
sub add
{
	my ($self, $seconds, $transactions) = @_;

	return 0 if $seconds <= $self->seconds;
	push @{ $self->{seconds} }, $seconds;
	push @{ $self->{transactions} }, $transactions;
	return 1;
}

# Return the transactions up to some time, interpolated between the two readings around it.
sub _transactions_at
{
	my ($self, $time) = @_;
	my ($seconds, $transactions) = @$self{qw(seconds transactions)};
	my ($before, $after) = (0, $#$seconds);

	while ($after - $before > 1)
	{
		my $middle = int(($before + $after) / 2);
		($seconds->[$middle] <= $time ? $before : $after) = $middle;
	}

	my $share = ($time - $seconds->[$before]) / ($seconds->[$after] - $seconds->[$before]);
	return $transactions->[$before] + $share * ($transactions->[$after] - $transactions->[$before]);
}

# Return the throughput between two times.
sub tps
{
	my ($self, $from, $to) = @_;
	return ($self->_transactions_at($to) - $self->_transactions_at($from)) / ($to - $from);
}

# Divide the time between two others into so many equal parts, and return the throughput in each.
sub tps_in_parts
{
	my ($self, $from, $to, $parts) = @_;
	my $length = ($to - $from) / $parts;

	return map { $self->tps($from + $_ * $length, $from + ($_ + 1) * $length) } 0 .. $parts - 1;
}

1;
