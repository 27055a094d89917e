package Spinstress::Results::Duplicates;

# Removes runs that are given twice, which would otherwise count as more evidence.

use strict;
use warnings;

use List::Util qw(all);

use Spinstress::System qw(inform);

# A spreadsheet may have rounded the costs of a copy by this much.
my $ROUNDING = 0.005;

# Return a key for each of some runs that is equal for two copies of one run.  It is undef if the run has too few
# columns to tell.
sub _identities
{
	my ($runs) = @_;
	my (@identities, %descriptions);

	no warnings 'uninitialized';    ## no critic (ProhibitNoWarnings)
	for my $run (@$runs)
	{
		my $is_numbered = defined $run->{round} && defined $run->{candidate};
		my @place = $is_numbered ? @$run{qw(round candidate)} : @$run{qw(started_at strategy)};

		# A report on several machines has put each machine's name before its description.
		my $machine = $descriptions{ $run->{machine} } //= $run->{machine} =~ s/^.*: //sr;

		push @identities, defined $place[0] ? join("\0", $machine, @place, @$run{qw(batch workload workers)}) : undef;
	}
	return \@identities;
}

sub _same_cost
{
	my ($run, $other) = @_;
	my ($cost, $other_cost) = map { $_->{ns_per_op} // 0 } $run, $other;
	return abs($cost - $other_cost) <= $ROUNDING * $cost;
}

# Remove the runs that were seen before from a record.  If it is a copy of an earlier record, move its other
# runs and keys to that one.
sub _drop_repeats
{
	my ($record, $seen) = @_;
	my $runs = $record->{runs};
	my $identities = _identities($runs);
	my @known = grep { defined $identities->[$_] && $seen->{ $identities->[$_] } } 0 .. $#$runs;
	my $is_copy = @known && all { _same_cost($runs->[$_], $seen->{ $identities->[$_] }{run}) } @known;
	my $owner = $is_copy ? $seen->{ $identities->[ $known[0] ] }{record} : $record;
	my $repeats = 0;

	$record->{runs} = [];
	for my $i (0 .. $#$runs)
	{
		my ($run, $identity) = ($runs->[$i], $identities->[$i]);
		my $earlier = defined $identity && $seen->{$identity};

		if ($earlier && ($is_copy || $earlier->{record} == $record) && _same_cost($run, $earlier->{run}))
		{
			$repeats++;
			next;
		}
		$seen->{$identity} = { run => $run, record => $owner } if defined $identity;
		push @{ $owner->{runs} }, $run;
	}

	if ($is_copy)
	{
		$owner->{$_} //= $record->{$_} for keys %$record;
		$owner->{machines} = { %{ $record->{machines} }, %{ $owner->{machines} } };
	}
	inform("$repeats runs of $record->{path} were given twice, and count once.\n") if $repeats;
	return;
}

# Remove the repeated runs from records, each of which has its "path".  Returns the records that have runs left.
sub drop
{
	my (@records) = @_;
	my %seen;

	_drop_repeats($_, \%seen) for @records;
	return grep { @{ $_->{runs} } } @records;
}

1;
