package Spinstress::Trace::Analyze::WaitGraph;

# A graph of who waits for whom, or for what.
#
# A node is a hash with a "key" and a "kind".  A link leads from a waiter to one of its blockers, and an end is a
# node from which no link leads.  Any node may have "waiting" of its own, which is an amount for each wait event.

use strict;
use warnings;

use List::Util qw(all sum0);

sub new
{
	my ($class) = @_;
	return bless { nodes => {}, from => {}, to => {} }, $class;
}

# Return the node with this key.  If it is new, it gets these attributes.
sub add_node
{
	my ($self, $key, %attributes) = @_;
	return $self->{nodes}{$key} //= { %attributes, key => $key };
}

# Return the one node of a kind of thing, such as the disk.
sub add_thing
{
	my ($self, $kind) = @_;
	return $self->add_node($kind, kind => $kind);
}

# Return the node for whatever ends a wait event, where that cannot be seen.
sub add_unseen
{
	my ($self, $event) = @_;
	return $self->add_node("unseen $event", kind => 'unseen', event => $event);
}

sub node
{
	my ($self, $key) = @_;
	return $self->{nodes}{$key};
}

# Say that one node waits for another.  A link may have a "weight", which is 1 by default, and any other attributes.
sub add_link
{
	my ($self, $waiter, $blocker, %attributes) = @_;
	my ($from, $to) = ($waiter->{key}, $blocker->{key});

	return if $from eq $to || $self->{from}{$from}{$to};
	$self->{from}{$from}{$to} = $self->{to}{$to}{$from} =
	  { weight => 1, %attributes, waiter => $waiter, blocker => $blocker };
	return;
}

sub has_link
{
	my ($self, $waiter, $blocker) = @_;
	return exists $self->{from}{ $waiter->{key} }{ $blocker->{key} };
}

sub _in_order
{
	my ($links) = @_;
	return $links ? @$links{ sort keys %$links } : ();
}

sub links_from
{
	my ($self, $node) = @_;
	return _in_order($self->{from}{ $node->{key} });
}

sub links_to
{
	my ($self, $node) = @_;
	return _in_order($self->{to}{ $node->{key} });
}

sub is_end
{
	my ($self, $node) = @_;
	return !%{ $self->{from}{ $node->{key} } // {} };
}

# Take away, again and again, those of some keys that no other of them has a link to.  $into and $out_of say which way
# the links are read.  Returns the keys in the order in which they were taken, and a list of those that remain.
sub _peel
{
	my ($into, $out_of, @keys) = @_;
	my %count = map { ($_ => 0) } @keys;

	$count{$_} = grep { exists $count{$_} } keys %{ $into->{$_} // {} } for @keys;

	my @order = grep { !$count{$_} } @keys;

	for (my $next = 0; $next < @order; $next++)
	{
		push @order, grep { exists $count{$_} && !--$count{$_} } keys %{ $out_of->{ $order[$next] } // {} };
	}
	return (\@order, [ grep { $count{$_} } @keys ]);
}

# Return the nodes, with each waiter before its blockers.  Those that wait for each other in a circle have no such
# order, and no end.  They are made to wait for a node of the kind "deadlock" instead.
sub waiters_first
{
	my ($self) = @_;
	my ($order, $rest) = _peel(@$self{qw(to from)}, keys %{ $self->{nodes} });

	return @{ $self->{nodes} }{@$order} unless @$rest;

	my (undef, $circle) = _peel(@$self{qw(from to)}, @$rest);
	my $deadlock = $self->add_thing('deadlock');

	for my $key (@$circle)
	{
		delete $self->{to}{$_}{$key} for keys %{ delete $self->{from}{$key} };
		$self->add_link($self->{nodes}{$key}, $deadlock);
	}
	return $self->waiters_first;
}

# Pass all waiting on along the links.  A waiter shares its own, and what it has been passed, among its blockers
# by their weights.  Returns what reaches each end, by that end's key and by event.  The waiting may also be given here.
sub charges
{
	my ($self, $waiting) = @_;
	my (%reached, %charges);

	for my $node ($self->waiters_first)
	{
		my $key = $node->{key};
		my ($amounts, $own) = (delete $reached{$key} // {}, $waiting ? $waiting->{$key} : $node->{waiting});
		my @links = values %{ $self->{from}{$key} // {} };
		my $weights = sum0 map { $_->{weight} } @links;

		$amounts->{$_} += $own->{$_} for keys %{ $own // {} };
		$charges{$key} = $amounts if %$amounts && !@links;
		for my $link (@links)
		{
			$reached{ $link->{blocker}{key} }{$_} += $amounts->{$_} * $link->{weight} / $weights for keys %$amounts;
		}
	}
	return \%charges;
}

# Return the ends that these nodes wait for, as pairs of a key and that end's part of their waiting.
sub ends_behind
{
	my ($self, @nodes) = @_;
	my $charges = $self->charges({ map { ($_->{key} => { '' => 1 / @nodes }) } @nodes });

	return map { ($_ => $charges->{$_}{''}) } keys %$charges;
}

# Return one link for each node that waits for this one, directly or not.  It begins that node's shortest path here,
# and the nearest come first.
sub queue_behind
{
	my ($self, $node) = @_;
	my %is_seen = ($node->{key} => 1);
	my @queue = $self->links_to($node);

	$is_seen{ $_->{waiter}{key} } = 1 for @queue;
	for (my $next = 0; $next < @queue; $next++)
	{
		push @queue, grep { !$is_seen{ $_->{waiter}{key} }++ } $self->links_to($queue[$next]{waiter});
	}
	return @queue;
}

# Return the waiters that would go on if some nodes were gone: all their blockers are gone, or go on too.  The
# optional code tells whether a link to one of those nodes stays all the same.
sub freed_without
{
	my ($self, $gone, $stays) = @_;
	my %is_gone = map { ($_->{key} => 1) } @$gone;
	my (%is_freed, @freed);
	my $is_cut = sub {
		my $key = $_[0]{blocker}{key};
		$is_freed{$key} || $is_gone{$key} && !($stays && $stays->($_[0]));
	};

	for my $node (reverse $self->waiters_first)
	{
		next if $is_gone{ $node->{key} } || $self->is_end($node);
		next unless all { $is_cut->($_) } $self->links_from($node);
		$is_freed{ $node->{key} } = 1;
		push @freed, $node;
	}
	return @freed;
}

1;
