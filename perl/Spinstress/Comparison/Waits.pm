package Spinstress::Comparison::Waits;

# Adds up how the clients of a swapped server have waited for one kind of lock, at one number of clients.

use strict;
use warnings;

use List::Util qw(min sum0);

use Spinstress::Trace::Interval;

# Takes the keys and values that identify the item that item() will return.
sub new
{
	my ($class, %about) = @_;
	return bless { about => \%about, sites => {} }, $class;
}

# Add a slice, and its counts from spinstress_waits().  Times are kept in milliseconds.
sub add
{
	my ($self, $slice, $counts) = @_;
	my @working = grep { $_->{works} } @{ $slice->{clients} } or return;
	my $ms = sum0(map { $_->{all_time} } @working) / 1e6;

	$self->{about}{covers_loops} = $counts->{covers_loops} if exists $counts->{covers_loops};
	$self->{count} += $counts->{contended};
	$self->{seconds} += $ms / @working / 1000;
	$self->{sites}{ $_->[0] } += $_->[1] / 1e6 for @{ $counts->{sites} };
	push @{ $self->{waited} }, sum0(map { $_->[1] } @{ $counts->{sites} }) / 1e6;
	push @{ $self->{worked} }, $ms;
	return;
}

# Make an item of spinlock_waits or lwlock_waits, given the key for a site's name, and code that looks that name up.
#
# The interval is estimated as in a trace, with each millisecond counting as one sample.  A spinlock's wait that
# sleeps takes at least that long, so the margin also allows for a few such waits that we may have missed.
sub item
{
	my ($self, $key, $name_of) = @_;
	my ($worked, %sites) = sum0 @{ $self->{worked} // return };

	$sites{ $name_of->($_) } += $self->{sites}{$_} for keys %{ $self->{sites} };
	return {
		%{ $self->{about} },
		per_second => $self->{count} / $self->{seconds},
		%{ Spinstress::Trace::Interval::estimate(@$self{qw(waited worked)}) }{qw(share margin)},
		sites => [
			map { +{ $key => $_, share => min($sites{$_} / $worked, 1) } }
			sort { $sites{$b} <=> $sites{$a} || $a cmp $b } keys %sites
		]
	};
}

1;
