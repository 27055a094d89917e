package Spinstress::Trace::WaitEvents;

# Samples of what a server's clients are waiting for.  A sample is one client at one moment.

use strict;
use warnings;

# A backend that waits for its client to send something is not held up by the server.
my $QUERY = <<'END';
SELECT count(*), CASE WHEN wait_event <> 'ClientRead' THEN wait_event_type || ':' || wait_event END
FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid() GROUP BY 2
END

sub new
{
	my ($class) = @_;
	return bless { samples => 0, counts => {} }, $class;
}

# Take a sample of each client.
sub look
{
	my ($self, $session) = @_;

	for my $row (split /\n/, $session->query($QUERY))
	{
		my ($count, $event) = split /\|/, $row, 2;

		$self->{samples} += $count;
		$self->{counts}{$event} += $count if length $event;
	}
	return;
}

# The number of samples, and the events with their shares of them, the greatest first.
sub summary
{
	my ($self) = @_;
	my $counts = $self->{counts};
	my @events;

	for my $name (sort { $counts->{$b} <=> $counts->{$a} || $a cmp $b } keys %$counts)
	{
		my ($type, $event) = split /:/, $name, 2;
		push @events, { type => $type, event => $event, share => $counts->{$name} / $self->{samples} };
	}
	return (samples => $self->{samples}, events => \@events);
}

1;
