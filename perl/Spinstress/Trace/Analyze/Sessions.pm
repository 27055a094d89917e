package Spinstress::Trace::Analyze::Sessions;

# Who the samples have seen: each session by itself, and the groups that have one application, user and database.

use strict;
use warnings;

use List::Util qw(sum0);

use Spinstress::Trace::Ranking qw(greatest);
use Spinstress::Trace::WaitEvents qw(is_lock);

# Clients that connect again and again must not fill our memory.  Further groups are counted as one.
my ($MAX_SESSIONS, $MAX_GROUPS) = (20_000, 1000);

our @NAMES = qw(application user database);

sub new
{
	my ($class) = @_;
	return bless { sessions => {}, groups => {} }, $class;
}

sub _forget_old
{
	my ($self) = @_;
	my $sessions = $self->{sessions};
	my @pids = sort { $sessions->{$b}{latest}{time} <=> $sessions->{$a}{latest}{time} } keys %$sessions;

	delete @$sessions{ @pids[ $MAX_SESSIONS / 2 .. $#pids ] };
	return;
}

sub add
{
	my ($self, $sample) = @_;
	my $groups = $self->{groups};

	for my $members (@{ $sample->{groups} })
	{
		my $waits = is_lock($members->[0]{event});
		my $key = join "\0", @{ $members->[0] }{@NAMES};
		my $group = $groups->{$key} || keys %$groups < $MAX_GROUPS
		  ? $groups->{$key} //= { %{ $members->[0] }{@NAMES} }
		  : ($groups->{''} //= { map { ($_ => '(others)') } @NAMES });

		$group->{observations} += @$members;
		$group->{waits} += $waits * @$members;
		$group->{events}{ $members->[0]{event} } += @$members if $waits;
		for my $session (@$members)
		{
			my $entry = $self->{sessions}{ $session->{pid} } //= {};

			$entry->{latest} = $session;
			$entry->{queries}{ $session->{event} } = $session->{query};
			$entry->{waits} += $waits;
		}
	}
	$self->_forget_old if keys %{ $self->{sessions} } > $MAX_SESSIONS;
	return;
}

# Returns a process's "latest" description, its last "queries" by wait event, and how many
# samples found that it "waits" for a lock.  Those are undefined or empty if it was never seen at work.
sub of
{
	my ($self, $pid) = @_;
	return $self->{sessions}{$pid} // { queries => {}, waits => 0 };
}

# The groups, with those that wait most first.  Each has its names, its average of active_sessions, its
# share of all the waiting for locks, and the share of its own time that is "waiting", and the name of its greatest such "event".
sub groups
{
	my ($self, $samples) = @_;
	my @groups = @{ $self->{groups} }{ sort keys %{ $self->{groups} } };
	my $waits = sum0(map { $_->{waits} } @groups) || 1;

	return map {
		+{
			%$_{@NAMES},
			event => (greatest($_->{events} // {}))[0] // '',
			active_sessions => $_->{observations} / $samples,
			share => $_->{waits} / $waits,
			waiting => $_->{waits} / $_->{observations}
		}
	} sort { $b->{waits} <=> $a->{waits} || $b->{observations} <=> $a->{observations} } @groups;
}

1;
