package Spinstress::Trace::Probes;

# Finds how much of a live server's CPU time goes to spinning, and where.
#
# The share comes from timer samples, with no probe on the server.  Unless it
# is idle, perform_spin_delay() is then probed, briefly: every wait for a
# spinlock, a buffer header or an LWLock's wait list calls it in a loop, before
# it has the lock, and tells it the place in the source.

use strict;
use warnings;

use File::Basename qw(basename);
use List::Util qw(first max min sum0);
use POSIX qw(uname);
use Time::HiRes qw(time);

use Spinstress::System qw(read_file find_program capture run);
use Spinstress::Trace::Binary;
use Spinstress::Trace::Bpftrace;
use Spinstress::Trace::Postmaster;

my @SPINNING = qw(s_lock perform_spin_delay);

# A probe slows every cluster that runs the same binary, so both limits are tight.
my $PROBE_BUDGET = 20_000;
my $PROBE_SHARE = 0.1;    # of the duration
my ($MIN_PROBE_SECONDS, $MAX_PROBE_SECONDS) = (0.5, 1);

our $IDLE_CPUS = 0.01;

# Samples a second, over all CPUs.  Odd rates do not fall into step with timers.
my $SAMPLES = 1000;
my $MIN_RATE = 49;

# Where a function finds its return address as it is entered.
my %RETURN_ADDRESS = (x86_64 => '*(uint64 *) reg("sp")', aarch64 => 'reg("r30")');
my %INSTRUCTION = (x86_64 => 'reg("ip")', aarch64 => 'reg("pc")');

# What is missing for a trace, as far as can be told without trying.
sub obstacle
{
	my $machine = (uname())[4];

	return "tracing needs Linux\n" if $^O ne 'linux';
	return "tracing needs x86-64 or ARM64, not $machine\n" unless $INSTRUCTION{$machine};
	return "tracing needs bpftrace: install it (on Debian, apt-get install bpftrace)\n" unless find_program('bpftrace');
	return "tracing needs objdump: install it (on Debian, apt-get install binutils)\n" unless find_program('objdump');
	return "tracing needs root: run it with sudo\n" if $> != 0;
	return;
}

# All processes of a cluster are forks of one, and have its code at the same
# addresses, which address randomisation keeps apart from any other cluster's.
sub _examine
{
	my ($postmaster) = @_;
	my $binary = "/proc/$postmaster/exe";
	my $path = readlink($binary) // die "could not read $binary: $!\n";
	my $elf = Spinstress::Trace::Binary->new($binary);
	my $mapping = first { $_->{path} eq $path } Spinstress::Trace::Binary::code_mappings($postmaster);
	my %server = (pid => $postmaster, binary => $binary, elf => $elf, ip => $INSTRUCTION{ (uname())[4] });

	die "could not find the server's code in /proc/$postmaster/maps\n" unless $mapping;
	for my $name (@SPINNING)
	{
		my ($address, $length) = $elf->function($name) or die "$path does not export $name, so it cannot be traced\n";
		my $start = $address + $elf->bias($mapping);

		$server{in}{$name} = sprintf '(%1$s >= %2$d && %1$s < %3$d)', $server{ip}, $start, $start + $length;
	}
	return \%server;
}

# Where randomisation is off, other clusters get past the test of addresses.
sub _without_strangers
{
	my ($server, $counts) = @_;
	my %strangers = map { ($_ => 1) } Spinstress::Trace::Postmaster::strangers($server->{pid});

	return %$counts{ grep { !$strangers{s/,.*//sr} } keys %$counts };
}

sub _sample
{
	my ($server, $seconds, $tick) = @_;
	my $rate = max(int($SAMPLES / run([qw(getconf _NPROCESSORS_ONLN)])) - 1 | 1, $MIN_RATE);
	my ($began, $used) = (time, Spinstress::Trace::Postmaster::cpu_seconds($server->{pid}));
	my $maps = Spinstress::Trace::Bpftrace::run(
		sprintf(
			'profile:hz:%d /%s/ { @spinning[pid] = count(); } interval:ms:%d { @ended = 1; exit(); }',
			$rate,
			join(' || ', @{ $server->{in} }{@SPINNING}),
			1000 * $seconds),
		$tick);
	my $busy_cpus = max(Spinstress::Trace::Postmaster::cpu_seconds($server->{pid}) - $used, 0) / (time - $began);
	my %spinning = _without_strangers($server, $maps->{spinning} // {});
	my $samples = sum0 values %spinning;
	my $spinning_cpus = $samples / $rate / $seconds;

	return (
		samples => $samples,
		busy_cpus => $busy_cpus,
		spin_share => $samples ? $spinning_cpus / max($busy_cpus, $spinning_cpus) : 0);
}

# The argument is a SpinDelayStatus: three ints, then file, line and function.
sub _probe_program
{
	my ($server, $seconds) = @_;
	my $note_caller = sprintf 'uprobe:%s:s_lock { @caller[pid] = %s; }', $server->{binary},
	  $RETURN_ADDRESS{ (uname())[4] };
	my $hidden = index(read_file($server->{binary}), "SpinLockAcquire\0") >= 0;

	return
	  sprintf
	  <<'END', $hidden ? $note_caller : '', $server->{binary}, $server->{in}{perform_spin_delay}, $hidden ? '@caller[pid]' : 0, $PROBE_BUDGET, 1000 * $seconds;
%s
uprobe:%s:perform_spin_delay {
    if (%s) {
        @turns[pid, %s, *(int32 *) (arg0 + 24), *(uint64 *) (arg0 + 16), *(uint64 *) (arg0 + 32)] = count();
    }
    @events++;
    if (@events >= %d) { @ended = 1; exit(); }
}
interval:ms:%d { @ended = 1; exit(); }
END
}

# A string in the memory of the first of these processes that still has it.
sub _string_at
{
	my ($address, @pids) = @_;

	for my $pid (@pids)
	{
		open my $memory, '<:raw', "/proc/$pid/mem" or next;
		my $bytes = '';
		sysread $memory, $bytes, 512 if sysseek $memory, $address, 0;
		close $memory;
		return $1 if $bytes =~ /^([ -~]+)\0/;
	}
	return;
}

# From version 19 on, SpinLockAcquire() is a function, and names itself as the
# place.  The return address tells who called it, as far as the symbols do.
sub _caller_at
{
	my ($server, $address, @pids) = @_;
	my $mapping = first { $address > $_->{start} && $address <= $_->{end} }
	  map { Spinstress::Trace::Binary::code_mappings($_) } @pids;

	return { function => 'SpinLockAcquire', file => 'spin.h' } unless $mapping;

	my $library = basename($mapping->{path}) =~ s/ \(deleted\)\z//r;
	my $path =
	  $mapping->{path} eq readlink($server->{binary}) ? $server->{binary} : "/proc/$server->{pid}/root$mapping->{path}";
	my $elf = $server->{files}{$path} //= eval { Spinstress::Trace::Binary->new($path) }
	  or return { function => 'unknown', file => $library };
	my $call = $address - $elf->bias($mapping) - 1;

	# With debug information there is a line too, and the functions that were inlined.
	my $frames = (capture([ qw(addr2line -f -i -e), $path, sprintf '%#x', $call ]))[1];
	return { function => $1, file => $2, line => 0 + $3 } if $frames =~ m{^(\w+)\n(?:.*/)?([\w.-]+\.c):([1-9]\d*)}m;
	return { function => scalar($elf->name_at($call)) // sprintf('%s+%#x', $library, $call), file => $library };
}

sub _probe
{
	my ($server, $seconds, $tick) = @_;
	my %turns = _without_strangers($server,
		Spinstress::Trace::Bpftrace::run(_probe_program($server, $seconds), $tick)->{turns} // {});
	my (%places, %sites);

	for my $key (sort keys %turns)
	{
		my ($pid, $caller, $line, @names) = split /,\s*/, $key;
		my $place = $places{"$caller $line @names"} //= do
		{
			my ($file, $function) = map { _string_at($_, $pid, $server->{pid}) // 'unknown' } @names;

			$function eq 'SpinLockAcquire'
			  ? _caller_at($server, $caller, $pid, $server->{pid})
			  : { function => $function, file => basename($file), line => 0 + $line };
		};

		# This wait began before the probes were attached.
		next if $place->{function} eq 'SpinLockAcquire' && !$caller;

		my $site = $sites{ join ' ', map { $_ // '' } @$place{qw(function file line)} } //= { line => undef, %$place };

		$site->{share} += $turns{$key};
	}

	my $total = sum0 map { $_->{share} } values %sites;
	$_->{share} /= $total for values %sites;
	return [ sort { $b->{share} <=> $a->{share} || $a->{function} cmp $b->{function} } values %sites ];
}

# Returns spin_share, sites, samples and busy_cpus.  $tick is called now and then.
sub trace
{
	my ($postmaster, $seconds, $tick) = @_;
	my $server = _examine($postmaster);
	my $probe_seconds = min(max($PROBE_SHARE * $seconds, $MIN_PROBE_SECONDS), $MAX_PROBE_SECONDS);
	my %trace = _sample($server, max($seconds - $probe_seconds, $seconds / 2), $tick //= sub { });

	die "the server stopped during the trace\n" unless -e $server->{binary};
	return {
		%trace,
		sites => $trace{samples} || $trace{busy_cpus} >= $IDLE_CPUS ? _probe($server, $probe_seconds, $tick) : []
	};
}

1;
