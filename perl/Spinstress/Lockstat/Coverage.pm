package Spinstress::Lockstat::Coverage;

# Tells which locks a count lacks.  The "coverage" is what Spinstress::Lockstat::Counters returns under that name.

use strict;
use warnings;

use File::Basename qw(basename);

# Releases may outnumber acquisitions by this share, plus this many for the locks that were held when counting began.
my ($UNMATCHED_SHARE, $UNMATCHED_COUNT) = (0.01, 20);

# List the names of which more LWLocks were released than we saw acquired.
sub _inlined
{
	my ($sites, $transactions) = @_;
	my (%acquired, %released);

	for my $site (grep { $_->{type} eq 'LWLock' } @$sites)
	{
		my $sums = $site->{access} eq 'release' ? \%released : \%acquired;
		$sums->{ $site->{name} } += $site->{calls};
	}
	return grep { $released{$_} > (1 + $UNMATCHED_SHARE) * ($acquired{$_} // 0) + $UNMATCHED_COUNT / $transactions }
	  keys %released;
}

# Return the call sites whose counts can be trusted.  If the spinlocks' fast paths could not be removed, for example, we
# have counted only their waits.
sub counted_sites
{
	my ($sites, $coverage) = @_;
	my %failures =
	  (spin => $coverage->{no_spinlocks}, lock => $coverage->{no_heavyweight_locks}, row => $coverage->{no_rows});

	return grep { !$failures{ $_->{access} } && !($coverage->{no_pages} && $_->{name} eq 'BufferContent') } @$sites;
}

# Return the list "uncounted", given the sites, the coverage, the number of transactions, the count of
# Spinstress::Lockstat::Writes, and whether each transaction has a new backend.
sub uncounted
{
	my ($sites, $coverage, $transactions, $writes, $connects) = @_;
	my @unwatched = grep { $_->{cannot_be_watched} } @$sites;
	my %unseen_locks = (
		spinlocks => $coverage->{no_spinlocks} // (
			$coverage->{partly_counted}
			  && 'only those in ' . basename($coverage->{partly_counted}) . ' whose code was not recognised'),
		BufferContent => $coverage->{no_pages},
		ProcStructLock => $connects && 'a backend takes it before it has its counters, and after',
		map { ($_ => 'some of its acquisitions are inlined') } _inlined($sites, $transactions));

	# Such locks still show as writes to their cache lines, and then only the time for which they are held is missing.
	my $prefix = $writes->{failure} ? '' : 'the holds of ';
	my %reasons = (
		(map { ("$prefix$_" => $unseen_locks{$_}) } keys %unseen_locks),
		'cache lines' => $writes->{failure},
		'lines that only one client writes' => !$writes->{failure}
		  && !$writes->{has_reads}
		  && 'there was no time to see who reads them',
		'the holds of some spinlocks' => @unwatched && 'those outside the main shared memory segment',
		'heavyweight locks' => $coverage->{no_heavyweight_locks},
		'row locks' => $coverage->{no_rows});

	return [ map { +{ name => $_, reason => $reasons{$_} } } grep { $reasons{$_} } sort keys %reasons ];
}

1;
