package Spinstress::Command::Trace;

# "spinstress trace": names the lock that a live server waits for, and its root blocker.

use strict;
use warnings;

use List::Util qw(all);

use Spinstress::Progress;
use Spinstress::System qw(printable say_all);
use Spinstress::Trace::Run;
use Spinstress::Trace::Sample::Target;

# Did the trace fail?  It did if the server refused or dropped our connections.  A server that does not answer
# is itself a finding.
sub _saw_nothing
{
	my ($trace) = @_;
	return !$trace->{waits} && $trace->{unprobed} && all { $_->{cause} =~ /^(?:full|lost)\z/ } @{ $trace->{gaps} };
}

# Return the report as text or JSON.  The output modules are loaded only here, so that they do not delay the
# first sample.
sub _report
{
	my ($trace, $options) = @_;

	if ($options->{json} && !_saw_nothing($trace))
	{
		require Spinstress::Trace::Output::Json;
		return Spinstress::Trace::Output::Json::text($trace);
	}
	require Spinstress::Trace::Output::Text;
	die $Spinstress::System::INTERRUPTED if _saw_nothing($trace) && $trace->{is_interrupted};
	die Spinstress::Trace::Output::Text::failure($trace) if _saw_nothing($trace);

	my $directory = $trace->{postmaster} && readlink "/proc/$trace->{postmaster}/cwd";
	return printable(
		Spinstress::Trace::Output::Text::text($trace, $directory ? "the cluster in $directory" : 'the server'));
}

sub run
{
	my ($options) = @_;
	my $seconds = $options->{duration};
	my $target = Spinstress::Trace::Sample::Target->new(%$options{qw(pid dbname)});
	my $tick = sub { Spinstress::Progress::show(sprintf('tracing, %.0f s left', $_[0]), 1 - $_[0] / $seconds) };
	my $trace = { %{ Spinstress::Trace::Run::trace($target, $seconds, $tick) }, %$options{literals} };

	Spinstress::Progress::finish();
	die $trace->{unconnected}{message} if $trace->{unconnected} && !$trace->{postmaster};

	my $status = say_all(_report($trace, $options));

	die $Spinstress::System::INTERRUPTED if $trace->{is_interrupted};
	return $status;
}

1;
