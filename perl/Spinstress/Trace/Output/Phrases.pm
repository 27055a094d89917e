package Spinstress::Trace::Output::Phrases;

# Pieces of a trace's sentences.  Everything that comes from the server passes through one of the first two.

use strict;
use warnings;

use Exporter qw(import);
use POSIX qw(ceil floor strftime);

use Spinstress::Trace::Sample::Query;
use Spinstress::Words qw(enumerated);

our @EXPORT_OK = qw(shown_name shown_query with_interval of_sessions place processes timestamp);

# Return a name as one line of UTF-8, or undef if it is empty.
sub shown_name
{
	my ($bytes) = @_;
	return scalar Spinstress::Trace::Sample::Query::line($bytes // '');
}

# The same for a query, which is masked unless the trace is to show literals.
sub shown_query
{
	my ($trace, $query) = @_;
	return shown_name($trace->{literals} ? $query : Spinstress::Trace::Sample::Query::masked($query // ''));
}

# Write an estimate of Spinstress::Trace::Interval.
sub with_interval
{
	my ($estimate) = @_;
	my ($share, $low, $high) = @$estimate{qw(share low high)};
	my $digits = $high < 0.1 || $share > 0 && $share < 0.01 ? 1 : 0;
	my $unit = 10**$digits;

	return sprintf '%.*f%% (%s to %s)', $digits, 100 * $share, floor(100 * $unit * $low) / $unit,
	  ceil(100 * $unit * $high) / $unit;
}

sub of_sessions
{
	my ($estimate) = @_;
	return with_interval($estimate) . q{ of the active sessions' time};
}

# Write a place in the source.
sub place
{
	my ($site) = @_;

	return $site->{function} if index($site->{function}, "$site->{file}+") == 0;
	return "$site->{function} (" . join(':', $site->{file}, $site->{line} // ()) . ')';
}

# Name some processes, or the first few of many.
sub processes
{
	my (@pids) = @_;

	return "process $pids[0]" if @pids == 1;
	splice @pids, 3, @pids, (@pids - 3) . ' more' if @pids > 4;
	return 'the processes ' . enumerated(@pids);
}

# Write seconds since the epoch in ISO 8601, as this machine's local time with its offset.
sub timestamp
{
	my ($seconds) = @_;
	return strftime('%Y-%m-%dT%H:%M:%S%z', localtime $seconds) =~ s/(\d\d)\z/:$1/r;
}

1;
