package Spinstress::Trace::Output::NextCommand;

# The command that would help next, which is a report's last line.

use strict;
use warnings;

use List::Util qw(any first);

use Spinstress::Trace::Analyze::Remedies;
use Spinstress::Trace::Analyze::Suspects qw(lock_waits);
use Spinstress::Trace::Analyze::Verdict;
use Spinstress::Trace::Output::Steps;
use Spinstress::Trace::WaitEvents qw(event_row);

my %IS_MENDED_BY_SUDO = (needs_root => 1, needs_program => 1);

# Return the steps to offer, as Spinstress::Trace::Output::Steps describes them.  They are those against the greatest root
# blocker that is still in the way.  While a greater one has none, a lesser one's would be no answer to the incident.
sub steps
{
	my ($trace) = @_;
	my $root = (first { $_->{goes_on} || !$_->{is_long} } @{ $trace->{root_blockers} }) // return;

	return map { Spinstress::Trace::Output::Steps::describe($_) } @{ $root->{steps} };
}

sub _would_probes_help
{
	my ($trace, $verdict) = @_;
	my $was_held = any { $_->{cause} eq 'held' || $_->{cause} eq 'silent' } @{ $trace->{gaps} };
	my $name = $verdict->{name}
	  // (!$verdict->{suspect} && $was_held && $Spinstress::Trace::WaitEvents::NEEDED_TO_SAMPLE);

	return 0 if !$name || !$trace->{unprobed} || !$IS_MENDED_BY_SUDO{ $trace->{unprobed}{kind} };
	return 0 unless Spinstress::Trace::Analyze::Verdict::needs_probes($trace, $name);

	my $wait = (first { $_->{name} eq $name } lock_waits($trace)) // return 1;

	return !Spinstress::Trace::Analyze::Remedies::choose(event_row($name), $trace, $wait)->{shown};
}

# Takes a trace and its verdict.  Returns the command and words to introduce it, or nothing.
sub of
{
	my ($trace, $verdict) = @_;

	if (@{ $trace->{root_blockers} })
	{
		my ($step) = steps($trace) or return;

		return ($step->{statement}, "To $step->{action}, run this on the server's host") unless $step->{is_sql};
		return ($step->{statement},
			"To $step->{action}, run this as a superuser. It does nothing, and returns no row, if the session is no longer as the trace saw it"
		);
	}
	return ('sudo spinstress trace', q{To name the holder, run this on the server's host})
	  if _would_probes_help($trace, $verdict);
	return ('spinstress report --pgbench',
		'To see whether another strategy for waiting would help, run this, with --script for a load like yours')
	  if $verdict->{suspect} && $verdict->{suspect}{is_spinlock};
	return;
}

1;
