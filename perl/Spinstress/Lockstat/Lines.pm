package Spinstress::Lockstat::Lines;

# Makes the rows of "cache_lines" from a count of Spinstress::Lockstat::Writes.

use strict;
use warnings;

use List::Util qw(any max sum0);

use Spinstress::Lockstat::Ceilings;
use Spinstress::Lockstat::Estimate;
use Spinstress::Lockstat::Objects;

# A line is "steady" if another client has written it last in this share of all transactions.
my $STEADY_SHARE = 0.9;

# A few clients may meet on a line by chance, as on a partition of a lock.  So it is taken for one that more clients
# would write too if this share of them write it, and at least this many.
my ($WRITING_SHARE, $FEWEST_WRITING) = (0.5, 3);

# But if this share of the clients meet in groups on the lines of one structure, those are a fixed number of shards.
my $SHARDED_SHARE = 0.75;

# Return a line's "name", its "object", and its "structure", which is what it has in common with lines of its kind.
sub _names
{
	my ($counters, $line) = @_;
	my ($kind, $name, $offset) = @$line{qw(kind name offset)};
	my $number = defined $line->{number} ? " $line->{number}" : '';

	return (name => "LWLock $name$number", structure => "LWLock $name", object => undef) if $kind eq 'LWLock';
	if ($line->{in_buffer})
	{
		my $relation = Spinstress::Lockstat::Objects::relation_of_page($counters->{server}->session, $name);
		my $page = "page$number of $relation";

		return (name => "descriptor of $page", structure => "descriptors of $relation", object => $page)
		  if $kind eq 'descriptor';
		return (name => "$page at offset $offset", structure => "pages of $relation", object => $page);
	}

	my %structures = (structure => $name, unnamed => "unnamed memory after $name", dynamic => 'dynamic shared memory');
	my $place = "$structures{$kind}$number at offset $offset";
	my $lock = ($line->{lock_type} // '') eq 'LWLock' && "LWLock $line->{lock_name}";

	return (name => $lock ? "$lock in $place" : $place, structure => $structures{$kind}, object => undef);
}

# Does a line have the same contents in every run?  Which page has a row is a matter of chance, and so is the place of an
# entry in a hash table, or the partition of a lock that guards it.
sub _is_fixed
{
	my ($line) = @_;

	return 0 if defined $line->{number};
	return $line->{kind} eq 'LWLock' || $line->{kind} eq 'structure' && $line->{name} !~ /(?:hash|table)\z/i;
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

sub _is_steady
{
	my ($line, $transactions) = @_;
	return $line->{handovers} + 1 >= $STEADY_SHARE * $transactions;
}

sub _is_written_by_many
{
	my ($line, $count) = @_;
	return $line->{writing_clients} >= max($WRITING_SHARE * $count->{clients}, $FEWEST_WRITING);
}

# Mark the lines that are shards.  Each is written all the time by a few clients, which use the same bytes.
sub _mark_shards
{
	my ($count) = @_;
	my %groups_of;

	for my $line (grep { !$_->{in_buffer} && !_is_written_by_many($_, $count) } @{ $count->{lines} })
	{
		my $transactions = $count->{transactions} * $line->{writing_clients} / $count->{clients};

		push @{ $groups_of{"$line->{kind} $line->{name}"} }, $line
		  if $line->{writing_clients} > 1
		  && $line->{clients_of_byte} == $line->{writing_clients}
		  && _is_steady($line, $transactions);
	}
	for my $groups (values %groups_of)
	{
		$_->{shard} = sum0(map { $_->{writing_clients} } @$groups) >= $SHARDED_SHARE * $count->{clients} for @$groups;
	}
	return;
}

# Would the line get busier with every further client?  Not if each has bytes of its own, since few of those fit into it.
sub _can_be_limit
{
	my ($line, $count) = @_;
	return $line->{shard} || _is_written_by_many($line, $count) && $line->{clients_of_byte} > 1;
}

sub _row
{
	my ($counters, $line, $count) = @_;
	my $transactions = $count->{transactions};
	my $writers = _writers($counters, $line, $transactions);
	my $lock_type = $line->{lock_type} // '';

	# Readers count only for a line with a single writer.
	my $sharers = $line->{writing_clients} > 1 ? $line->{writing_clients} : $line->{clients};

	return {
		_names($counters, $line),
		%$line{qw(writes standard_error structure_writes structure_error clients writing_clients)},
		shard => !!$line->{shard},
		fixed => _is_fixed($line),
		moves => $line->{moves} / $transactions,
		false_sharing => 2 * $line->{clients_of_byte} <= $sharers,
		lwlock => $lock_type eq 'LWLock' ? $line->{lock_name} : undef,
		has_spinlock => $lock_type eq 'spinlock',
		steady => _is_steady($line, $transactions),
		writers => $writers,
		dirtied => $line->{kind} eq 'page' || (any { $_->{function} eq 'MarkBufferDirty' } @$writers),
		can_be_limit => _can_be_limit($line, $count)
	};
}

# Return the rows without their estimates, given the Spinstress::Lockstat::Counters and the count.  The server has to be
# running.
sub rows
{
	my ($counters, $count) = @_;

	return [] unless $count->{lines};
	_mark_shards($count);
	return [ map { _row($counters, $_, $count) } @{ $count->{lines} } ];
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
