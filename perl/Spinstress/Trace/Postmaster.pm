package Spinstress::Trace::Postmaster;

# Finds running clusters and their processes in /proc.

use strict;
use warnings;

use List::Util qw(sum0);
use POSIX qw(sysconf _SC_CLK_TCK);

use Spinstress::Server::Session;
use Spinstress::System qw(read_file find_program);

# A backend that we have just connected to is no older than this.
my $NEW_BACKEND_SECONDS = 60;

# The name, the parent, the CPU seconds with those of children that have been
# reaped, and the start in seconds since boot.  Undef if the process has gone.
sub _status
{
	my ($pid) = @_;
	my ($name, $rest) = (eval { read_file("/proc/$pid/stat") } // '') =~ /\((.*)\) (.*)/s or return;
	my @fields = split ' ', $rest;
	my $tick = sysconf(_SC_CLK_TCK);

	return if $fields[0] eq 'Z';
	return {
		pid => $pid,
		name => $name,
		parent => $fields[1],
		seconds => sum0(@fields[ 11 .. 14 ]) / $tick,
		start => $fields[19] / $tick
	};
}

sub _processes
{
	return grep { $_ && $_->{name} =~ /^post(?:gres|master)\z/ } map { scalar _status(s{.*/}{}r) } glob '/proc/[0-9]*';
}

# A postmaster is a server process whose parent is none, and that has children.
sub all
{
	my %processes = map { ($_->{pid} => $_) } _processes();
	my %parents = map { ($_->{parent} => 1) } values %processes;
	my @pids = sort { $a <=> $b } grep { $parents{$_} && !$processes{ $processes{$_}{parent} } } keys %processes;

	return @pids;
}

sub data_directory
{
	my ($pid) = @_;
	return readlink("/proc/$pid/cwd") // 'an unknown directory';
}

sub cpu_seconds
{
	my ($pid) = @_;
	return sum0 map { $_->{seconds} } grep { $_->{pid} == $pid || $_->{parent} == $pid } _processes();
}

# The pids of other clusters' processes.
sub strangers
{
	my ($pid) = @_;
	return map { $_->{pid} } grep { $_->{pid} != $pid && $_->{parent} != $pid } _processes();
}

sub _behind
{
	my ($conninfo) = @_;
	my $psql = find_program('psql') // die "could not find psql: install it, or name the postmaster with --pid\n";
	my $session = Spinstress::Server::Session->new([ $psql, "--dbname=$conninfo" ], \%ENV);
	my $backend = _status($session->{pid});
	my ($uptime) = read_file('/proc/uptime') =~ /^(\S+)/;

	die
	  "that server is not on this machine, or is in a container: trace it on its own host, or name its postmaster with --pid\n"
	  if !$backend || $uptime - $backend->{start} > $NEW_BACKEND_SECONDS || !grep { $_ == $backend->{parent} } all();
	return $backend->{parent};
}

# The postmaster that the user means, by "pid", by "dbname", or by naming neither.
sub choose
{
	my (%option) = @_;
	my @running = all();
	my $list = join '', map { "  --pid $_  " . data_directory($_) . "\n" } @running;

	return _behind($option{dbname}) if defined $option{dbname};
	return $option{pid} if defined $option{pid} && grep { $_ == $option{pid} } @running;
	die "process $option{pid} is not a postmaster" . (@running ? "; these are:\n$list" : "\n") if defined $option{pid};
	die "no PostgreSQL server is running on this machine\n" unless @running;
	die "several clusters are running; choose one:\n$list" if @running > 1;
	return $running[0];
}

1;
