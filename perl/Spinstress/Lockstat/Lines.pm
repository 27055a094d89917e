package Spinstress::Lockstat::Lines;

# Makes the rows of "cache_lines" from a count of Spinstress::Lockstat::Writes.

use strict;
use warnings;

use List::Util qw(max);

use Spinstress::Lockstat::Ceilings;
use Spinstress::Lockstat::Estimate;
use Spinstress::Lockstat::Objects;

# A line is "steady" if another client has written it last in this share of all transactions.
my $STEADY_SHARE = 0.9;

# A few clients may meet on a line by chance, as on a partition of a lock.  So it is taken for one that more clients
# would write too if this share of them write it, and at least this many.
my ($WRITING_SHARE, $FEWEST_WRITING) = (0.5, 3);

# Return the name of the structure of a line in the main segment, and the line's offset in that.  The entries of a hash
# table, for example, follow its header, and have no name of their own.
sub _allocation
{
	my ($line) = @_;
	return ('the main shared memory segment', $line->{offset}) unless defined $line->{allocation};

	my $offset = $line->{offset} - $line->{allocation_offset};
	return ($line->{allocation}, $offset) if $offset < $line->{allocation_size};
	return ("unnamed memory after $line->{allocation}", $offset - $line->{allocation_size});
}

# Return a line's "name", its "object", and its "structure", which is what it has in common with lines of its kind.
sub _names
{
	my ($counters, $line) = @_;
	my ($kind, $name, $offset) = @$line{qw(kind name offset)};
	my $number = defined $line->{number} ? " $line->{number}" : '';

	return (name => "LWLock $name$number", structure => "LWLock $name", object => undef) if $kind eq 'LWLock';
	if ($kind eq 'descriptor' || $kind eq 'page')
	{
		my ($block, $relation) = Spinstress::Lockstat::Objects::page($counters->{server}->session, $name);
		my $page = "page $block of $relation";

		return (name => "descriptor of $page", structure => "descriptors of $relation", object => $page)
		  if $kind eq 'descriptor';
		return (name => "$page at offset $offset", structure => "pages of $relation", object => $page);
	}

	($name, $offset) = _allocation($line) if $kind eq 'main';
	$name = 'dynamic shared memory' if $kind eq 'dynamic';

	my $lock = ($line->{lock_type} // '') eq 'LWLock' ? " (LWLock $line->{lock_name})" : '';
	return (name => "$name$number at offset $offset$lock", structure => $name, object => undef);
}

# Add up the writes of each function, with the most first.
sub _writers
{
	my ($counters, $line, $transactions) = @_;
	my %writes;

	for my $text (@{ $line->{writers} })
	{
		my ($writes, $place) = split / /, $text, 2;
		$writes{ $counters->function_at($place) } += $writes;
	}
	return [
		map { +{ function => $_, writes => $writes{$_} / $transactions } }
		sort { $writes{$b} <=> $writes{$a} || $a cmp $b } keys %writes
	];
}

# Would the line get busier with every further client?  Not if each has bytes of its own, since few of those fit into it.
sub _can_be_limit
{
	my ($line, $count) = @_;
	return $line->{writing_clients} >= max($WRITING_SHARE * $count->{clients}, $FEWEST_WRITING)
	  && $line->{clients_of_byte} > 1;
}

sub _row
{
	my ($counters, $line, $count) = @_;
	my $transactions = $count->{transactions};

	# Readers count only for a line with a single writer.
	my $sharers = $line->{writing_clients} > 1 ? $line->{writing_clients} : $line->{clients};

	return {
		_names($counters, $line),
		%$line{qw(clients writing_clients standard_error)},
		writes => $line->{writes} / $transactions,
		moves => $line->{moves} / $transactions,
		false_sharing => 2 * $line->{clients_of_byte} <= $sharers,
		has_spinlock => ($line->{lock_type} // '') eq 'spinlock',
		steady => $line->{handovers} + 1 >= $STEADY_SHARE * $transactions,
		writers => _writers($counters, $line, $transactions),
		can_be_limit => _can_be_limit($line, $count)
	};
}

# Return the rows without their estimates, given the Spinstress::Lockstat::Counters and the count.  The server has to be
# running.
sub rows
{
	my ($counters, $count) = @_;
	return [ map { _row($counters, $_, $count) } @{ $count->{lines} // [] } ];
}

# Give a row the throughputs that its line allows, and its workload.  $seen is as for Spinstress::Lockstat::Ceilings.
sub add_estimate
{
	my ($row, $seen) = @_;
	my %busy_times = Spinstress::Lockstat::Estimate::busy_times(held => 0, fetches => $row->{moves}, wake_ups => 0);
	my %throughputs =
	  delete $row->{can_be_limit}
	  ? Spinstress::Lockstat::Estimate::throughputs($seen, %busy_times)
	  : map { ($_ => undef) } keys %busy_times;

	@$row{ keys %throughputs } = values %throughputs;

	# The microbenchmark imitates a line by a lock that is only read, which takes two atomic writes each time.
	$row->{workload} = Spinstress::Lockstat::Ceilings::workload(($row->{moves} / 2) x 2, 0, $seen->{alone});
	return;
}

1;
