package Spinstress::Trace::Output::Missing;

# The parts of a trace's report that its text and its JSON have in common, other than the headline and the advice.

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(any first);

use Spinstress::Trace::Output::Advice;
use Spinstress::Trace::Output::Headline;
use Spinstress::Trace::Sample::Query;
use Spinstress::Trace::Analyze::Sessions;
use Spinstress::Trace::Analyze::Shares;

our @EXPORT_OK = qw(missing lock_waits holders groups next_command);

# Quote an error message, as the end of a sentence.
sub _quoted
{
	my ($message) = @_;
	return $message =~ s/\s+/ /gr =~ s/[. ]*\z/./r;
}

# Write a sentence or two for each part that the trace lacks, with what it would have added.
sub missing
{
	my ($trace) = @_;
	my ($error) = map { ($_->{error} // '') =~ /(.+)/ } @{ $trace->{gaps} };

	return (
		@{ $trace->{gaps} }
		? ($trace->{waits} ? 'The wait events cover only a part of the trace' : 'No wait event could be read')
		  . ($error ? ': ' . _quoted($error) : '.')
		: (),
		$trace->{unconnected}
		? 'Wait events would name an LWLock or a heavyweight lock, and its query. Name a connection with -d, since none could be made: '
		  . _quoted($trace->{unconnected})
		: (),
		$trace->{hidden}
		? q{This role sees only its own sessions. For the waits and queries of all, GRANT pg_monitor to it.}
		: (),
		$trace->{unprobed}
		? 'Spinning shows no wait event. Probes would measure it, name the spinlock, and name the holder of an LWLock, but '
		  . _quoted($trace->{unprobed})
		: (),
		$trace->{spinning} && !$trace->{sleeping}
		? 'The probes could not find where this build sleeps for a spinlock, so they cannot see one that is stuck.'
		: (),
		$trace->{no_lwlocks} ? 'The probes cannot see who holds an LWLock, since ' . _quoted($trace->{no_lwlocks}) : (),
		$trace->{lwlocks} && $trace->{lwlocks}{is_spent}
		? sprintf('The probes ended after %.1f s, having used up their budget of events.', $trace->{probed_seconds})
		: (),
		$trace->{unread}
		? 'Some counters or the names of locks could not be read: ' . _quoted($trace->{unread} =~ /(.+)/)
		: ());
}

sub lock_waits
{
	my ($trace) = @_;
	return grep { Spinstress::Trace::Analyze::Shares::is_lock($_) } @{ $trace->{waits} // [] };
}

# Return the functions that have held LWLocks, each with its share of the waiting for those.
sub holders
{
	my ($trace) = @_;
	my $lwlocks = $trace->{lwlocks} // return;

	return map {
		+{
			%{ $_->{place} }, %$_{qw(name why)},
			Spinstress::Trace::Analyze::Shares::named($_->{name}), share => $_->{caused} / $lwlocks->{waiting}
		}
	} @{ $lwlocks->{functions} };
}

# Return the groups of sessions, with names that are fit to show.
sub groups
{
	my ($trace) = @_;

	return map {
		my $group = $_;
		+{
			%$group,
			map { ($_ => scalar Spinstress::Trace::Sample::Query::line($group->{$_})) } @Spinstress::Trace::Analyze::Sessions::NAMES,
			'event'
		}
	} @{ $trace->{groups} };
}

# Return the command that would help next, and words to introduce it.  Takes the headline's suspect too.
sub next_command
{
	my ($trace, $suspect) = @_;
	my $culprit = $trace->{culprits}[0];
	my $was_held = any { $_->{cause} =~ /^(?:held|silent)\z/ } @{ $trace->{gaps} };
	my $name = $suspect ? $suspect->{name} : $was_held && 'LWLock:ProcArray';
	my $wait = $name && first { "$_->{type}:$_->{event}" eq $name } lock_waits($trace);

	return $culprit->{statement} ? @$culprit{qw(statement introduction)} : () if $culprit;
	return ('sudo spinstress trace', q{To name the holder, run this on the server's host})
	  if $name
	  && ($trace->{unprobed} // '') =~ /^that needs (?:root|bpftrace)/
	  && Spinstress::Trace::Output::Headline::needs_probes($trace, $name)
	  && !($wait && Spinstress::Trace::Output::Advice::is_explained($wait, $trace));
	return ('spinstress report --pgbench',
		'To see whether waiting in another way would help, run this, with --script for a load like yours')
	  if $suspect && $suspect->{is_spinlock};
	return;
}

1;
