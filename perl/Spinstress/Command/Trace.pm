package Spinstress::Command::Trace;

# "spinstress trace": names the lock that a live server waits for, and its root blocker.  With --watch, it
# does so for each stall.

use strict;
use warnings;

use List::Util qw(all);

use Spinstress::Progress;
use Spinstress::System qw(inform printable say_all);
use Spinstress::Trace::Run;
use Spinstress::Trace::Sample::Target;

# Did the trace fail?  It did if the server refused or dropped our connections.  A server that does not answer
# is itself a finding.
sub _saw_nothing
{
	my ($trace) = @_;
	return !$trace->{waits} && $trace->{unprobed} && all { $_->{cause} =~ /^(?:full|lost)\z/ } @{ $trace->{gaps} };
}

sub _failure
{
	my ($trace) = @_;

	require Spinstress::Trace::Output::Text;
	return $trace->{is_interrupted}
	  ? $Spinstress::System::INTERRUPTED
	  : Spinstress::Trace::Output::Text::failure($trace);
}

# Return the report as text or JSON.  The output modules are loaded only here, so that they do not delay the
# first sample.
sub _report
{
	my ($trace, $options) = @_;

	if ($options->{json})
	{
		require Spinstress::Trace::Output::Json;
		return Spinstress::Trace::Output::Json::text($trace);
	}
	require Spinstress::Trace::Output::Text;

	my $directory = $trace->{postmaster} && readlink "/proc/$trace->{postmaster}/cwd";
	return printable(
		Spinstress::Trace::Output::Text::text($trace, $directory ? "the cluster in $directory" : 'the server'));
}

# A watch may run for months, so it loads all its modules now, before an upgrade can replace them.
sub _watch
{
	my ($target, $options) = @_;

	require Spinstress::Trace::Analyze::RootBlockers;
	require Spinstress::Trace::Output::Json;
	require Spinstress::Trace::Output::Stall;
	require Spinstress::Trace::Output::Text;
	require Spinstress::Trace::Sample::LoginFailure;
	require Spinstress::Trace::Sample::Statistics;
	require Spinstress::Trace::Sample::StatisticsConnection;
	require Spinstress::Trace::Watch;
	Spinstress::Trace::Watch::watch(
		$target,
		report => sub { say_all(_report({ %{ $_[0] }, %$options{literals} }, $options) . "\n") },
		report_end => sub { inform(Spinstress::Trace::Output::Stall::ending(@_)) });
	return 0;
}

sub _trace
{
	my ($target, $options) = @_;
	my $seconds = $options->{duration};
	my $tick = sub { Spinstress::Progress::show(sprintf('tracing, %.0f s left', $_[0]), 1 - $_[0] / $seconds) };
	my $trace = { %{ Spinstress::Trace::Run::trace($target, $seconds, $tick) }, %$options{literals} };

	Spinstress::Progress::finish();
	die $trace->{unconnected}{message} if $trace->{unconnected} && !$trace->{postmaster};
	die _failure($trace) if _saw_nothing($trace);

	my $status = say_all(_report($trace, $options));

	die $Spinstress::System::INTERRUPTED if $trace->{is_interrupted};
	return $status;
}

sub run
{
	my ($options) = @_;
	my $target = Spinstress::Trace::Sample::Target->new(%$options{qw(pid dbname)});

	return $options->{watch} ? _watch($target, $options) : _trace($target, $options);
}

1;
