package Spinstress::Trace::Sample::Statistics;

# Decides when to put which question to the server, and keeps the answers.  A server that waits for no lock gets none.

use strict;
use warnings;

use List::Util qw(any first min uniq);
use Time::HiRes qw(time);

use Spinstress::Trace::Sample::StatisticsConnection;
use Spinstress::Trace::Sample::Counters;

# The pause between two readings of the lock table doubles, from the first of these seconds to the second.
my ($SHORTEST_PAUSE, $LONGEST_PAUSE) = (0.1, 10);

# Takes a Spinstress::Trace::Sample::Target, a look, and the database that most of the waiters are in.
sub new
{
	my ($class, $target, $look, $database) = @_;
	my %self =
	  (target => $target, home => $look->{database}, %$look{qw(version started)}, pause => $SHORTEST_PAUSE, due => 0);

	return bless { %self, database => length $database ? $database : $self{home}, counters => {}, held => {} }, $class;
}

sub _inquiry
{
	my ($self, $database) = @_;
	return $self->{inquiries}{$database} //=
	  Spinstress::Trace::Sample::StatisticsConnection->new(@$self{qw(target started)}, $database eq $self->{home} ? undef : $database);
}

# pg_stat_statements is often installed only in the database from which a server is monitored.
sub _read
{
	my ($self, $jammed, $name, $rows) = @_;
	return if $jammed && $rows =~ /pg_lock_status/;

	my $readings = $self->{counters}{$name} //= [];

	$self->{rows}{$name} = $rows;
	$self->_inquiry($_)->ask(Spinstress::Trace::Sample::Counters::reading($name, $rows), sub { push @$readings, @_ })
	  for uniq $self->{database}, $name eq 'statements' ? $self->{home} : ();
	return;
}

# Begin to read the counters that bear on these events.  While waiters for the lock table do not move on, "jammed" is
# true.  A reader of that table would then join them, and hold its other partitions meanwhile.
sub count
{
	my ($self, $jammed, @events) = @_;

	for my $counter (@Spinstress::Trace::Sample::Counters::COUNTERS)
	{
		my ($name, $pattern, $rows, $version) = @$counter;

		next if $self->{counters}{$name} || $self->{version} < ($version // 0);
		$self->_read($jammed, $name, $rows) if any { $_ =~ $pattern } @events;
	}
	return;
}

# Find out what some heads hold, unless that is known.  Takes pairs of a pid and a name for its hold.
sub name_locks
{
	my ($self, %holds) = @_;
	my ($held, @pids) = ($self->{held}, keys %holds);

	delete @$held{ grep { $held->{$_} && $held->{$_}[0]{hold} ne $holds{$_} } @pids };
	return if time < $self->{due} || !any { !$held->{$_} } @pids;
	$self->{pause} = min(2 * $self->{pause}, $LONGEST_PAUSE);
	$self->{due} = time + $self->{pause};
	$self->_inquiry($self->{database})->ask(
		Spinstress::Trace::Sample::Counters::held_by(@pids),
		sub {
			my %locks;

			push @{ $locks{ $_->{pid} } }, { %$_, hold => $holds{ $_->{pid} }, read => time } for @{ $_[0] };
			@$held{ keys %locks } = values %locks;
		});
	return;
}

# Take in the answers that have come, or come by this time.
sub collect
{
	my ($self, $until) = @_;
	$_->collect($until) for values %{ $self->{inquiries} };
	return;
}

# Ask for the last readings.
sub close_counters
{
	my ($self, $jammed) = @_;

	$self->_read($jammed, $_, $self->{rows}{$_}) for sort keys %{ $self->{counters} };
	return;
}

sub _by_key
{
	my ($reading) = @_;
	return { map { ($_->{key} => $_) } @{ $reading->{rows} } };
}

# Wait until this time at most, and disconnect.  Returns:
#   counters, by name, each with its rows by key "before" and "after", and the seconds between;
#   held, the locks of the heads by pid.  Each has the answer's columns, and the time at which it was "read";
#   unread, which says why something could not be read.
sub finish
{
	my ($self, $until) = @_;
	my %counters;

	$self->collect($until);
	for my $name (keys %{ $self->{counters} })
	{
		my ($first, $last) = (sort { $a->{time} <=> $b->{time} } @{ $self->{counters}{$name} })[ 0, -1 ];

		$counters{$name} =
		  { before => _by_key($first), after => _by_key($last), seconds => $last->{time} - $first->{time} }
		  if $first && $last->{time} > $first->{time};
	}
	return (
		counters => \%counters,
		held => $self->{held},
		unread => first { defined } map { $_->error } values %{ delete $self->{inquiries} // {} });
}

1;
