package Spinstress::Trace::Analyze::Charges;

# Charges the waits for heavyweight locks to the heads of their queues.  A head
# blocks a waiter, perhaps by way of other waiters, and waits for no such lock itself.

use strict;
use warnings;

use List::Util qw(any max reduce sum0 uniq);

use Spinstress::Trace::Ranking qw(greatest);

# A look follows the chains of so many waiters, which stand for the rest.  The longest waiters are always among them.
my ($CHAINS, $LONGEST) = (12, 3);

# A head that is found only flushing WAL is committing, and waits for the disk like anybody else.
my $COMMITTING = qr/^(?:IO:WAL|LWLock:WALWrite\z)/i;

my $MAX_HEADS = 10_000;

# In seconds.
my $A_WHILE = 0.25;

sub new
{
	my ($class) = @_;
	return bless { heads => {}, follow => [], looks => 0, waiters => 0 }, $class;
}

sub _is_waiting
{
	my ($session) = @_;
	return $session && $session->{event} =~ /^Lock:/;
}

# Return the options for the next look, given the spells that go on, the longest first.
sub to_follow
{
	my ($self, @spells) = @_;
	my @pids = map { $_->{pid} } grep { _is_waiting($_) } @spells;

	$self->{any} ||= @pids;
	splice @pids, $LONGEST if @pids > $LONGEST;
	$self->{follow} = \@pids;
	return $self->{any} ? (chains => $CHAINS, follow => \@pids) : ();
}

# Return the whole chains of a look.  Each has its path, its heads, and the number of waiters that it stands for.
sub _chains
{
	my ($self, $look, $waiters) = @_;
	my %is_chosen = map { ($_ => 1) } @{ $self->{follow} };
	my %whole =
	  map { ($_->{path}[0] => $_) } sort { @{ $a->{path} } <=> @{ $b->{path} } } @{ $look->{chains} };
	my $chosen = grep { $is_chosen{$_} } keys %whole;

	return map {
		+{
			path => $whole{$_}{path},
			heads => [ grep { !_is_waiting($look->{sessions}{$_}) } uniq @{ $whole{$_}{blockers} } ],
			weight => $is_chosen{$_} ? 1 : ($waiters - $chosen) / (keys(%whole) - $chosen)
		}
	} sort keys %whole;
}

# A lock lasts for its transaction.  An advisory one may outlast that, as shows if a waiter's statement stays blocked.
sub _holds_on
{
	my ($self, $head, $hold, @advisory) = @_;
	return
		 $head
	  && $head->{last_look} == $self->{looks} - 1
	  && ($head->{hold} eq $hold || any { $head->{advisory}{$_} } @advisory);
}

# Note that a look has found these chains behind a head.
sub _charge
{
	my ($self, $look, $pid, @chains) = @_;
	my $session = $pid ? $look->{sessions}{$pid} // return : {};
	my $hold = $session->{began} || $session->{changed} || '';
	my @advisory = map { "@$_{qw(pid changed)}" }
	  grep { $_->{event} eq 'Lock:advisory' } map { $look->{sessions}{ $_->{path}[-1] } } @chains;
	my $holds_on = $self->_holds_on($self->{heads}{$pid}, $hold, @advisory);

	return if !$holds_on && ($session->{event} // '') =~ $COMMITTING;

	my $head = $self->{heads}{$pid} //= { pid => $pid, longest => 0 };
	my $deepest = reduce { @{ $b->{path} } > @{ $a->{path} } ? $b : $a } @chains;

	@$head{qw(hold since first_look)} = ($hold, $look->{time}, $self->{looks}) unless $holds_on;
	$head->{advisory} = { map { ($_ => 1) } @advisory };
	$head->{events}{ $look->{sessions}{ $_->{path}[0] }{event} } += $_->{weight} / @{ $_->{heads} } for @chains;
	$head->{looks}++;
	$head->{last_look} = $self->{looks};
	$head->{seconds} = $look->{time} - $head->{since};
	return if $head->{seconds} < $head->{longest} && $head->{longest} >= 1;

	# What is shown of a head is its latest hold, unless it has had a longer one of a second or more.
	$head->{longest} = max(@$head{qw(longest seconds)});
	@$head{qw(session shown_look)} = ($session, $self->{looks});
	$head->{behind} = sum0 map { $_->{weight} } @chains;
	$head->{path} = [ map { $look->{sessions}{$_} } reverse @{ $deepest->{path} } ];
	return;
}

sub add
{
	my ($self, $look) = @_;
	my $waiters = grep { _is_waiting($_) } values %{ $look->{sessions} };
	my ($heads, %behind) = ($self->{heads});

	return if $waiters && !@{ $look->{chains} };
	$self->{looks}++;
	delete @$heads{ grep { $heads->{$_}{looks} < 3 } keys %$heads } if keys %$heads > $MAX_HEADS;
	$self->{waiters} += $waiters;
	for my $chain ($self->_chains($look, $waiters))
	{
		push @{ $behind{$_} }, $chain for @{ $chain->{heads} };
	}
	$self->_charge($look, $_, @{ $behind{$_} }) for keys %behind;
	return;
}

# How many waits have been followed to their heads.
sub followed
{
	my ($self) = @_;
	return $self->{waiters};
}

# The heads, with those that have kept most waiting first.  Each has:
#   pid, which is 0 for prepared transactions;
#   part, of all waiting for heavyweight locks, and the event that most of its waiters had;
#   holds, the number of looks that found it, and longest, the seconds of its longest hold;
#   session, how many sessions were "behind" it, and the "path" from it to one of those, all as of one hold;
#   goes_on, if the last look still found that hold, and is_throughout, if all did but the first, which follows no chain.
sub heads
{
	my ($self) = @_;
	my @heads = map {
		my $events = $_->{events};

		+{
			%$_{qw(pid longest session behind path)},
			holds => $_->{looks},
			is_throughout => $_->{first_look} == 1 && $_->{shown_look} == $self->{looks},
			goes_on => $_->{shown_look} == $self->{looks},
			part => sum0(values %$events) / $self->{waiters},
			event => (greatest($events))[0]
		}
	} values %{ $self->{heads} };

	@heads = sort { $b->{part} <=> $a->{part} || $a->{pid} <=> $b->{pid} } @heads;
	return @heads;
}

# The heads that the last look found, and that have held on for a while, or are found again and again.
# Returns pairs of a pid and a name for its hold, which is empty for the second kind.
sub persistent
{
	my ($self) = @_;
	my @heads = grep { $_->{last_look} == $self->{looks} && $_->{looks} >= 3 } values %{ $self->{heads} };

	return map {
			$_->{seconds} >= $A_WHILE ? ($_->{pid} => $_->{hold})
		  : $_->{longest} < $A_WHILE && $_->{looks} >= $self->{looks} / 10 ? ($_->{pid} => '')
		  : ()
	} @heads;
}

1;
