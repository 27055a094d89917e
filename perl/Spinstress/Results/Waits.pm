package Spinstress::Results::Waits;

# What a report says of how pgbench's clients waited for spinlocks.

use strict;
use warnings;

use List::Util qw(all max min reduce);

use Spinstress::Results::Words qw(clients percent);

# Both are for each CPU that the clients can use.  A strategy can save several times what the
# waits take, or a microsecond or so for each, but that is then still well under the margin.
my ($NEGLIGIBLE_SHARE, $NEGLIGIBLE_RATE) = (0.001, 1000);

sub _times
{
	my ($rate) = @_;

	return 'about once a second or less' if $rate < 1.5;
	return reverse(reverse(sprintf '%.0f', sprintf '%.2g', $rate) =~ s/\d{3}\K(?=\d)/,/gr) . ' times a second';
}

# Is the share negligible, even with so much added?
sub _is_negligible
{
	my ($waits, $margin) = @_;
	my $cpus = min($waits->{workers}, $waits->{cpus});

	return ($waits->{share} + ($margin // 0)) * $waits->{workers} < $NEGLIGIBLE_SHARE * $cpus
	  && $waits->{per_second} < $NEGLIGIBLE_RATE * $cpus;
}

sub _surely_negligible
{
	my ($waits) = @_;
	return _is_negligible($waits, $waits->{margin});
}

# Results of version 1.2 have no margin.
sub _bounds
{
	my ($waits) = @_;
	my ($share, $margin) = @$waits{qw(share margin)};

	return '' unless defined $margin;
	return sprintf ' (%s %s)',
	  $share - $margin < $Spinstress::Results::Words::LEAST_SHARE ? 'at most' : percent($share - $margin) . ' to',
	  percent(min(max($share + $margin, $Spinstress::Results::Words::LEAST_SHARE), 1));
}

sub _figures
{
	my ($waits) = @_;
	return sprintf 'With %s, %s waited for a spinlock %s, for %s of the time%s', $waits->{strategy},
	  clients($waits->{workers}), _times($waits->{per_second}), percent($waits->{share}), _bounds($waits);
}

sub _sites
{
	my ($waits) = @_;
	return grep { $_ && defined $_->{function} && defined $_->{share} } @{ $waits->{sites} // [] };
}

# Takes an item of a record's spinlock_waits.
sub sentence
{
	my ($waits) = @_;
	my ($site) = _sites($waits);

	return sprintf '%s, which %s too little for a strategy to matter.', _figures($waits),
	  _surely_negligible($waits) ? 'is' : 'may be'
	  if _is_negligible($waits);
	return _figures($waits) . '.' unless $site;
	return
		_figures($waits)
	  . (2 * $site->{share} > $waits->{share} ? ', mostly' : ', partly')
	  . " in $site->{function}.";
}

# Add to a report's "about" what the sources of a record have seen.  The brief gets the
# client count that waited the most, and the report gets all.
sub describe
{
	my ($about, @sources) = @_;
	my (@busiest, @items);

	for my $source (@sources)
	{
		my $name = @sources > 1 ? ($source->{name} // '') . ': ' : '';
		my @counts = grep {
			$_ && all { defined }
			  @$_{qw(workers cpus strategy per_second share)}
		} @{ $source->{spinlock_waits} // [] }
		  or next;
		my @telling = grep { !_surely_negligible($_) } @counts;

		push @busiest, reduce { $b->{share} > $a->{share} ? $b : $a } @telling ? @telling : @counts;
		push @{ $about->{waits} }, $name . sentence($busiest[-1]);
		for my $waits (@counts)
		{
			my $where = join ', ', map { percent($_->{share}) . " in $_->{function}" } _sites($waits);
			push @items, $name . _figures($waits) . ($where ? ": $where." : '.');
		}
	}
	return unless @items;

	$about->{hardly_waits} = \1 if @busiest == @sources && all { _surely_negligible($_) } @busiest;
	push @{ $about->{remarks} }, 'Buffer headers and LWLocks spin outside s_lock(), and were left alone.';
	push @{ $about->{items} }, map { +{ section => 'Waits for a spinlock', text => $_ } } @items,
	  'The strategies took turns in place of s_lock(), in a server that was restarted for each round.';
	return;
}

1;
