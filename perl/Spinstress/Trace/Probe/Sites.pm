package Spinstress::Trace::Probe::Sites;

# Turns the addresses that the probes have found on a waiter's stack into places in the source.

use strict;
use warnings;

use File::Basename qw(basename);
use List::Util qw(sum0 uniq);

use Spinstress::Trace::Probe::Code::Memory;

# Where a function has no symbol, a page fault counts as its own if it is within this many bytes of the wait.
my $NEAR = 512;

# A string in the memory of the first of these processes that still has it.
sub _string_at
{
	my ($address, @pids) = @_;

	for my $pid (@pids)
	{
		my $string = Spinstress::Trace::Probe::Code::Memory->new($pid)->string($address);
		return $string if $string =~ /^[ -~]+\z/;
	}
	return;
}

# The place that a wait names itself, or undef.  From version 19 on, SpinLockAcquire() is a function, and names only itself.
sub _named_place
{
	my ($addresses, @pids) = @_;
	my (undef, $file, $line, $function) = split /,\s*/, $addresses;

	($file, $function) = map { $_ && scalar _string_at($_, @pids) } $file, $function;
	return unless $file && $function && $file =~ /\.[ch]\w*\z/ && $function ne 'SpinLockAcquire';
	return { function => $function, file => basename($file), line => 0 + $line };
}

sub _caller
{
	my ($addresses) = @_;
	return (split /,/, $addresses)[0];
}

# Takes a Spinstress::Trace::Probe::Code::Symbols, and entries, each with a pid, and as its site the addresses of caller, file, line
# and function.  Returns the places by those addresses.  A place has function, file and line, and is the same
# reference however it was reached.  A wait that was just beginning or ending may have none.
sub identify
{
	my ($symbols, @entries) = @_;
	my (%pids, %named, %callers, %places, %sites);

	push @{ $pids{ $_->{site} } }, $_->{pid} for @entries;
	for my $addresses (keys %pids)
	{
		my @pids = uniq @{ $pids{$addresses} };

		$named{$addresses} = _named_place($addresses, $symbols->{postmaster}, @pids);
		push @{ $callers{ _caller($addresses) } }, @pids if !$named{$addresses} && _caller($addresses);
	}

	my $called_from = $symbols->places(\%callers);

	for my $addresses (keys %pids)
	{
		my $place = $named{$addresses} // $called_from->{ _caller($addresses) } // next;

		$sites{$addresses} = $places{ join ' ', map { $_ // '' } @$place{qw(function file line)} } //=
		  { line => undef, %$place };
	}
	return \%sites;
}

# A spinlock does not record its holder.  But its critical section is a few instructions of the function that waits
# for it, so page faults in that function are likely a holder's.  Give each place its "faults", from those by address.
sub add_faults
{
	my ($symbols, $sites, $faults, @entries) = @_;
	my (%seen, %counted);

	for my $entry (grep { $sites->{ $_->{site} } && !$seen{ $_->{site} }++ } @entries)
	{
		my ($place, $caller) = ($sites->{ $entry->{site} }, _caller($entry->{site}));

		next if !$caller;
		my ($start, $end) = $symbols->extent_around($caller, $entry->{pid});

		($start, $end) = ($caller - $NEAR, $caller + $NEAR) unless $start;
		$place->{faults} +=
		  sum0 @$faults{ grep { $_ >= $start && $_ < $end && !$counted{$place}{$_}++ } keys %$faults };
	}
	return;
}

# The places, with their shares of the entries' seconds, the greatest first.
sub ranked
{
	my ($sites, @entries) = @_;
	my @placed = grep { $sites->{ $_->{site} } } @entries;
	my $total = sum0 map { $_->{seconds} } @placed;
	my %seconds;

	$seconds{ $sites->{ $_->{site} } } += $_->{seconds} for @placed;
	my @ranked = sort { $b->{share} <=> $a->{share} || $a->{function} cmp $b->{function} }
	  map { +{ %$_, share => $seconds{$_} / $total } } uniq values %$sites;
	return @ranked;
}

1;
