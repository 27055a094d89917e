package Spinstress::Trace::Output::Stall;

# What the report of a stall says beyond that of a trace.

use strict;
use warnings;

use Spinstress::Trace::Output::Phrases qw(timestamp);
use Spinstress::Words qw(counted enumerated percent);

my %CAUSE = (
	long_wait => 'a wait for a lock took over a second',
	surge => 'many sessions suddenly waited for locks',
	no_answer => 'the server did not answer',
	restart => 'the server was restarted, or another has taken its place');

# Write the first sentence of a stall's report, or nothing for any other trace.
sub opening
{
	my ($trace) = @_;
	my $stall = $trace->{stall} // return;

	return sprintf 'A stall began at %s, and %s: %s.', timestamp($trace->{started_at}),
	  $stall->{goes_on} ? "goes on after $trace->{seconds} s" : "lasted for $trace->{seconds} s",
	  enumerated(@CAUSE{ @{ $stall->{causes} } });
}

# Say what the server did in the seconds before a stall.
sub before
{
	my ($trace) = @_;
	my $before = $trace->{stall}{before} // return 'There is no sample of the seconds before the stall.';
	my ($wait) = @{ $before->{waits} };

	return sprintf(
		q{In the %s s before the stall, %s found %.1f active sessions on average, and waits for locks took %s of their time.},
		$before->{seconds},
		counted($before->{samples}, 'sample'),
		$before->{active_sessions},
		$before->{locks}{share} ? percent($before->{locks}{share}) : 'none'),
	  $wait ? "The greatest wait was $wait->{type}:$wait->{event}." : ();
}

# Write the line that gives the whole length of a stall which went on after its report.
sub ending
{
	my (%stall) = @_;

	return sprintf "The stall that began at %s %s after %s s.\n", timestamp($stall{started_at}),
	  $stall{goes_on} ? 'still went on when the watch ended,' : 'ended', $stall{seconds};
}

1;
