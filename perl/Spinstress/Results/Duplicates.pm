package Spinstress::Results::Duplicates;

# Runs that are given twice would pass for more evidence, so they count once.

use strict;
use warnings;

use List::Util qw(all);

use Spinstress::System qw(inform);

# A spreadsheet may have rounded the costs of a copy by this much.
my $ROUNDING = 0.005;

# Return what makes two rows the same run, or nothing if there is no telling.
sub _identity
{
	my ($run) = @_;
	my @keys = defined $run->{round}
	  && defined $run->{candidate} ? qw(round candidate) : defined $run->{started_at} ? qw(started_at strategy) : ();

	# An earlier report on several machines has put their names in front.
	my $machine = ($run->{machine} // '') =~ s/^.*: //sr;

	return @keys ? join "\0", $machine, map { $_ // '' } @$run{ @keys, qw(batch workload workers) } : ();
}

sub _same_cost
{
	my ($run, $other) = @_;
	my ($cost, $other_cost) = map { $_->{ns_per_op} // 0 } $run, $other;
	return abs($cost - $other_cost) <= $ROUNDING * $cost;
}

# Take out of a record the runs that were seen before.  If it is another copy
# of an earlier record, whatever else it knows goes to that one.
sub _drop_repeats
{
	my ($record, $seen) = @_;
	my @runs = @{ $record->{runs} };
	my @identities = map { scalar _identity($_) } @runs;
	my @known = grep { defined $identities[$_] && $seen->{ $identities[$_] } } 0 .. $#runs;
	my $is_copy = @known && all { _same_cost($runs[$_], $seen->{ $identities[$_] }[0]) } @known;
	my $owner = $is_copy ? $seen->{ $identities[ $known[0] ] }[1] : $record;
	my $repeats = 0;

	$record->{runs} = [];
	for my $i (0 .. $#runs)
	{
		my $earlier = defined $identities[$i] && $seen->{ $identities[$i] };

		next
		  if $earlier && ($is_copy || $earlier->[1] == $record) && _same_cost($runs[$i], $earlier->[0]) && ++$repeats;
		$seen->{ $identities[$i] } = [ $runs[$i], $owner ] if defined $identities[$i];
		push @{ $owner->{runs} }, $runs[$i];
	}

	if ($is_copy)
	{
		$owner->{$_} //= $record->{$_} for keys %$record;
		$owner->{machines} = { %{ $record->{machines} }, %{ $owner->{machines} } };
	}
	inform("$repeats runs of $record->{path} were given twice, and count once.\n") if $repeats;
	return;
}

# Take the repeats out of records that know their "path", and return those that have runs left.
sub drop
{
	my (@records) = @_;
	my %seen;

	_drop_repeats($_, \%seen) for @records;
	return grep { @{ $_->{runs} } } @records;
}

1;
