package Spinstress::Trace::Sample::Postmaster;

# Finds running clusters and their processes in /proc.

use strict;
use warnings;

use List::Util qw(first max sum0);
use POSIX qw(sysconf _SC_CLK_TCK);
use Time::HiRes qw(time);

use Spinstress::System qw(read_file proc_file);

# A backend that we have just connected to is no older than this.
my $NEW_BACKEND_SECONDS = 60;

my ($TRIES, $CLOSE_ENOUGH_SECONDS) = (3, 0.05);

# The name, the state as ps has it, the parent, the CPU seconds of its own and of the children
# that it has reaped, and the start in seconds since boot.  Undef if the process has gone.
sub status
{
	my ($pid) = @_;
	my ($name, $rest) = proc_file($pid, 'stat') =~ /\((.*)\) (.*)/s or return;
	my @fields = split ' ', $rest;
	my $tick = sysconf(_SC_CLK_TCK);

	return {
		pid => $pid,
		name => $name,
		state => $fields[0],
		parent => $fields[1],
		seconds => ($fields[11] + $fields[12]) / $tick,
		reaped => ($fields[13] + $fields[14]) / $tick,
		start => $fields[19] / $tick
	};
}

sub _processes
{
	return grep { $_ && $_->{name} =~ /^post(?:gres|master)\z/ } map { scalar status(s{.*/}{}r) } glob '/proc/[0-9]*';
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

# The uid and gid, as spawn() takes them.
sub owner
{
	my ($pid) = @_;
	return [ read_file("/proc/$pid/status") =~ /^[UG]id:\s+(\d+)/mg ];
}

# A backend's whole CPU time passes to the postmaster when it is reaped.  Until then it counts,
# even as a zombie.  Should it pass while we read, it is counted twice or not at all, so read again.
sub _cpu_seconds
{
	my ($pid) = @_;
	my $seconds;

	for (1 .. $TRIES)
	{
		my $before = status($pid) // return;

		$seconds = sum0 map { @$_{qw(seconds reaped)} } $before, grep { $_->{parent} == $pid } _processes();
		last if (status($pid) // $before)->{reaped} - $before->{reaped} < $CLOSE_ENOUGH_SECONDS;
	}
	return $seconds;
}

# The number of CPUs, the seconds for which they have been at work or taken away by a host, and the forks so far.
sub _machine
{
	my $text = read_file('/proc/stat');
	my ($all, @cpus) = $text =~ /^cpu\d* (.*)/mg;

	return {
		cpus => scalar @cpus,
		seconds => sum0((split ' ', $all)[ 0 .. 2, 5 .. 7 ]) / sysconf(_SC_CLK_TCK),
		forks => ($text =~ /^processes (\d+)/m)[0] // 0
	};
}

sub cpus
{
	return _machine()->{cpus};
}

# The pids of a postmaster's processes, if the kernel lists those.
sub children
{
	my ($pid) = @_;
	return split ' ', proc_file($pid, "task/$pid/children");
}

# Returns code that tells how many of the machine's "cpus" the cluster has kept "busy" since now, how many
# "others" have, and the machine's "forks" a second.  It returns nothing if that postmaster has gone.
sub cpu_meter
{
	my ($pid) = @_;
	my ($used, $began, $was) = (scalar _cpu_seconds($pid), time, _machine());

	return sub {
		my ($uses, $seconds, $is) = (scalar _cpu_seconds($pid), time - $began, _machine());
		return unless defined $used && defined $uses;

		my ($busy, $all, $forks) = map { max($_, 0) / $seconds } $uses - $used,
		  map { $is->{$_} - $was->{$_} } qw(seconds forks);
		return { cpus => $is->{cpus}, busy => $busy, others => max($all - $busy, 0), forks => $forks };
	};
}

# Is this process alive, but no part of the cluster?
sub is_stranger
{
	my ($postmaster, $pid) = @_;
	my $status = status($pid);

	return $status && $pid != $postmaster && $status->{parent} != $postmaster ? 1 : 0;
}

# Has a signal stopped this process?  One that a debugger has stopped is in another state, and ignores SIGCONT.
sub is_stopped
{
	my ($pid) = @_;
	my $status = status($pid);

	return $status && $status->{state} eq 'T' ? 1 : 0;
}

# How often a process has been given a CPU, or undef.
sub wake_ups
{
	my ($pid) = @_;
	return (split ' ', proc_file($pid, 'schedstat'))[2];
}

# The pid by which a process knows itself, which differs from ours for it if it is in a container.
sub inner_pid
{
	my ($pid) = @_;
	return proc_file($pid, 'status') =~ /^NSpid:.*\b(\d+)$/m ? $1 : $pid;
}

# The seconds since boot.
sub uptime
{
	return (split ' ', read_file('/proc/uptime'))[0];
}

# The postmaster of a backend that we have just connected to, if that is on this machine.
sub of_backend
{
	my ($pid) = @_;
	my $backend = status($pid) // return;

	return if uptime() - $backend->{start} > $NEW_BACKEND_SECONDS;
	return first { $_ == $backend->{parent} } all();
}

1;
