package Spinstress::Command::Trace;

# "spinstress trace": names the lock that a live server waits for, and who is to blame.

use strict;
use warnings;

use List::Util qw(all);

use Spinstress::Progress;
use Spinstress::System qw(printable say_all);
use Spinstress::Trace::Sample::Target;
use Spinstress::Trace::Run;

# Did the trace fail?  A server that turns us away is a failure, but one that does not answer is a finding.
sub _saw_nothing
{
	my ($trace) = @_;
	return !$trace->{waits} && $trace->{unprobed} && all { $_->{cause} =~ /^(?:full|lost)\z/ } @{ $trace->{gaps} };
}

sub run
{
	my ($options) = @_;
	my $seconds = $options->{seconds};
	my $target = Spinstress::Trace::Sample::Target->new(%$options{qw(pid dbname)});
	my $tick = sub { Spinstress::Progress::show(sprintf('tracing, %.0f s left', $_[0]), 1 - $_[0] / $seconds) };
	my $trace = Spinstress::Trace::Run::watch($target, $tick, %$options{qw(seconds literals)});

	Spinstress::Progress::finish();
	die $trace->{unconnected} if $trace->{unconnected} && !$trace->{postmaster};

	# Loading these any sooner would put off the first look.
	if ($options->{json} && !_saw_nothing($trace))
	{
		require Spinstress::Trace::Output::Json;
		return say_all(Spinstress::Trace::Output::Json::text($trace));
	}
	require Spinstress::Trace::Output::Text;
	die Spinstress::Trace::Output::Text::failure($trace) if _saw_nothing($trace);

	my $directory = $trace->{postmaster} && readlink "/proc/$trace->{postmaster}/cwd";
	return say_all(
		printable(Spinstress::Trace::Output::Text::text($trace, $directory ? "The cluster in $directory" : 'The server')));
}

1;
