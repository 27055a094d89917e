package Spinstress::Trace::Output::Gaps;

# What a gap in a trace points to.

use strict;
use warnings;

use List::Util qw(any);
use POSIX qw(ceil);

use Spinstress::Trace::WaitEvents qw(event_row);

my $NO_ANSWER = 'The server did not answer for %s';

# By the causes that Spinstress::Trace::Sample::Sampler tells apart: what happened, and the rest of the text.
# That is left out if it "guesses_at_procarray", and the holder of that lock is known.
my %TEXT = (
	held => {
		what => $NO_ANSWER,
		guesses_at_procarray => 1,
		rest =>
		  q{. That points to ProcArrayLock, which every query needs, the trace's own too, so the figures miss the }
		  . 'waits for it. Look for a process that holds it for long, or for a flood of connections or commits.'
	},
	slow => {
		what => $NO_ANSWER,
		guesses_at_procarray => 1,
		rest => ', though it had begun the query, as happens when ProcArrayLock is held, a system catalog is locked, '
		  . 'or the CPUs are overloaded.'
	},
	silent => {
		what => $NO_ANSWER,
		guesses_at_procarray => 1,
		rest => '. That points to a process that does not release ProcArrayLock, which every query and new connection '
		  . 'needs: look for one that hangs or is stopped. A pooler with no free connection, a locked system catalog '
		  . 'or a broken network looks the same.'
	},
	queued => {
		what => $NO_ANSWER,
		rest => '. The likely cause is a pooler, such as PgBouncer, whose connections are all taken, often by sessions '
		  . q{that wait for a lock: trace the server's own port. Without a pooler, it is the network, or a lack of CPU time.}
	},
	login => {
		what => 'The server did not answer a new connection for %s',
		guesses_at_procarray => 1,
		rest => ', as happens when ProcArrayLock is held, or the CPUs are overloaded.'
	},
	full => {
		what => 'There was no connection for %s',
		rest => ', because all connection slots were taken, often by sessions that wait for a lock. Connect to the '
		  . q{server's own port as a superuser, for whom some slots are reserved, or close an idle client to free one.}
	},
	lost => { what => 'There was no connection for %s', rest => '.' },
	stopped => { what => 'The trace itself was stopped, or had no CPU, for %s', rest => '.' });

# Write some sentences on each of a trace's gaps.
sub sentences
{
	my ($trace) = @_;
	my $is_explained = any { event_row($_->{name})->{is_needed_to_sample} } @{ $trace->{root_blockers} };
	my @sentences;

	for my $gap (@{ $trace->{gaps} })
	{
		my $text = $TEXT{ $gap->{cause} };
		my $length = sprintf '%.1f of %s s', ceil(10 * $gap->{seconds}) / 10, $trace->{seconds};

		$length .= ", keeping $gap->{samples} of $trace->{samples} samples waiting" if ($gap->{samples} // 0) > 1;
		push @sentences,
		  sprintf($text->{what}, $length) . ($is_explained && $text->{guesses_at_procarray} ? '.' : $text->{rest});
	}
	return @sentences;
}

1;
