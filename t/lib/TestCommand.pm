package TestCommand;

# Runs bin/spinstress in a scratch directory, as a user would.

use strict;
use warnings;

use Cwd qw(getcwd);
use Exporter qw(import);
use File::Temp qw(tempdir);
use JSON::PP qw(decode_json);
use List::Util qw(min);
use Test::More;
use Time::Local qw(timegm);

use Spinstress::System qw(read_file write_file spawn reap);

our @EXPORT_OK =
  qw(start finish spinstress fails clusters files_in saved saved_runs record without_probes with_bpftrace traced start_of first_round_seconds flowed $SCRATCH $COMMAND @FILES);

our $COMMAND = getcwd() . '/bin/spinstress';
our $SCRATCH = tempdir('a b XXXX', TMPDIR => 1, CLEANUP => 1);
our @FILES = qw(brief.txt repeat report.html report.txt results.csv results.json);

# The command's clusters go here, where the server's user must be able to follow.
mkdir "$SCRATCH/tmp";
chmod 0755, $SCRATCH, "$SCRATCH/tmp";

# Options: env (is added to ours), through (a command to run it under), and stdout.
sub start
{
	my ($arguments, %option) = @_;
	my %child = (stdout => File::Temp->new, stderr => File::Temp->new);

	$child{pid} = spawn(
		[ @{ $option{through} // [] }, $^X, $COMMAND, @$arguments ], %child,
		$option{stdout} ? (stdout => $option{stdout}) : (),
		cwd => $SCRATCH,
		env => { %ENV, TMPDIR => "$SCRATCH/tmp", %{ $option{env} // {} } });
	return \%child;
}

sub finish
{
	my ($child) = @_;
	return { status => reap($child->{pid}), map { ($_ => read_file($child->{$_}->filename)) } qw(stdout stderr) };
}

sub spinstress
{
	my (@arguments) = @_;
	return finish(start(\@arguments));
}

# Assert that the command exited with this status and this message, and printed nothing on standard output.
sub fails
{
	my ($result, $status, $message, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like("$result->{status} [$result->{stdout}] $result->{stderr}", qr/^$status \[\] .*$message/s, $name);
}

sub clusters
{
	return join ' ', glob qq{"$SCRATCH/tmp/spinstress-*"};
}

sub files_in
{
	my ($directory) = @_;
	return [ map { s{.*/}{}r } glob qq{"$SCRATCH/$directory/*"} ];
}

sub saved
{
	my ($path) = @_;
	return read_file("$SCRATCH/$path");
}

sub saved_runs
{
	my ($directory) = @_;
	return -f "$SCRATCH/$directory/results.csv" ? saved("$directory/results.csv") =~ tr/\n// - 1 : 0;
}

sub record
{
	my ($directory) = @_;
	return decode_json(saved("$directory/results.json"));
}

# Returns a PATH that has this server's psql and nothing else, so that a trace finds no bpftrace.
sub without_probes
{
	my ($server) = @_;

	mkdir "$SCRATCH/bin";
	symlink $server->{cluster}{installation}->program('psql'), "$SCRATCH/bin/psql";
	return "$SCRATCH/bin";
}

# Returns a PATH on which this shell script stands in for bpftrace.
sub with_bpftrace
{
	my ($script) = @_;

	mkdir "$SCRATCH/stand-in";
	write_file("$SCRATCH/stand-in/bpftrace", "#!/bin/sh\n$script\n");
	chmod 0755, "$SCRATCH/stand-in/bpftrace";
	return "$SCRATCH/stand-in:$ENV{PATH}";
}

# The JSON of a trace.  Takes one that has been started, or a duration and further arguments.
sub traced
{
	my ($child, @arguments) = @_;
	my $result = finish(ref $child ? $child : start([ qw(trace --json --duration), $child, @arguments ]));

	die $result->{stderr} if $result->{status} != 0 || $result->{stderr} =~ /\.pm line \d+/;
	return decode_json($result->{stdout});
}

# When a run began, in seconds since the epoch.
sub start_of
{
	my ($run) = @_;
	my ($year, $month, $day, $hour, $minute, $second, $zone, $part) =
	  $run->{started_at} =~ /^(\d+)-(\d+)-(\d+)T(\d+):(\d+):([\d.]+)(?:([-+]\d+):(\d+))?/;

	return timegm(0, $minute, $hour, $day, $month - 1, $year) + $second -
	  ($zone ? 3600 * $zone + ($zone < 0 ? -60 : 60) * $part : 0);
}

# Return the seconds from the start of the first round to the start of the second.  The first round's runs
# cannot have taken longer.
sub first_round_seconds
{
	my ($directory) = @_;
	my @starts = map {
		my $round = $_;
		min map { start_of($_) } grep { $_->{round} == $round } @{ record($directory)->{runs} }
	} 1, 2;

	return $starts[1] - $starts[0];
}

# Return a text with its line breaks and runs of spaces replaced by single spaces.
sub flowed
{
	my ($text) = @_;
	return $text =~ s/(?: \\)?\s+/ /gr;
}

1;
