package Spinstress::Trace::Output::Gaps;

# What a gap in a trace points to.

use strict;
use warnings;

use List::Util qw(any);
use POSIX qw(ceil);

# By the causes that Spinstress::Trace::Sample::Sampler tells apart.
my %TEXT = (
	held => 'The server did not answer for %s. That points to ProcArrayLock, which every query needs, '
	  . q{the trace's own too, so the figures miss the waits for it. }
	  . 'Look for a process that holds it for long, or for a flood of connections or commits.',
	slow => 'The server did not answer for %s, though it had begun the query, as happens when ProcArrayLock is held, '
	  . 'a system catalog is locked, or the CPUs are overloaded.',
	silent => 'The server did not answer for %s. That points to a process that does not release ProcArrayLock, '
	  . 'which every query and new connection needs: look for one that hangs or is stopped. '
	  . 'A pooler with no free connection, a locked system catalog or a broken network looks the same.',
	queued =>
	  'The server did not answer for %s. The likely cause is a pooler, such as PgBouncer, whose connections are '
	  . q{all taken, often by sessions that wait for a lock: trace the server's own port. }
	  . 'Without a pooler, it is the network, or a lack of CPU time.',
	login => 'The server did not answer a new connection for %s, as happens when ProcArrayLock is held, '
	  . 'or the CPUs are overloaded.',
	full => 'There was no connection for %s, because all connection slots were taken, often by sessions that wait for '
	  . q{a lock. Connect to the server's own port as a superuser, for whom some slots are reserved, }
	  . 'or close an idle client to free one.',
	lost => 'There was no connection for %s.',
	stopped => 'The trace itself was stopped, or had no CPU, for %s.');

# Some sentences on each of a trace's gaps.  Where the holder of ProcArrayLock is known, there is no need to guess.
sub sentences
{
	my ($trace) = @_;
	my $is_explained = any { $_->{name} eq 'LWLock:ProcArray' } @{ $trace->{culprits} };

	return map {
		my $looks = ($_->{looks} // 0) > 1 ? ", keeping $_->{looks} of $trace->{looks} looks waiting" : '';
		my $text = $TEXT{ $_->{cause} };

		$text =~ s/%s\K.*/./ if $is_explained && $text =~ /ProcArrayLock/;
		sprintf $text, sprintf('%.1f of %s s', ceil(10 * $_->{seconds}) / 10, $trace->{seconds}) . $looks;
	} @{ $trace->{gaps} };
}

1;
