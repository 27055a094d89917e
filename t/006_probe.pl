# The parts that SQL cannot reach: the loop's insides, the histogram's buckets,
# and the facts of machines that we do not have.

use strict;
use warnings;

use File::Basename qw(dirname);
use File::Copy qw(cp);
use File::Path qw(make_path);
use Test::More;

use Spinstress::System qw(write_file);
use TestServer;

my $server = TestServer->new;
my $home = $server->{cluster}{home};

umask 022;
cp($server->{cluster}{installation}->build('t/probe.so') . '/t/probe.so', "$home/probe.so") or die "$!\n";
chmod 0755, "$home/probe.so";
$server->query("CREATE FUNCTION $_ AS '$home/probe.so' LANGUAGE C")
  for 'probe_machine(text) RETURNS TABLE (name text, value text)',
  'probe_interference(text, text) RETURNS text[]',
  'probe_bucket(bigint, OUT low bigint, OUT high bigint)',
  'probe_hammer(iters int, nest bool = false, nesting_check bool = false, extra int = 0, stall_every int = 0, '
  . 'latency bool = false, OUT nested bool, OUT kind int, OUT samples bigint, OUT stalled_samples bigint)';

sub hammer
{
	my ($columns, $arguments) = @_;
	return $server->query("SELECT $columns FROM probe_hammer($arguments)");
}

is(hammer('nested', '100, nest => true, nesting_check => true'), 't', 'the nesting check fires on a nested acquire');
is(hammer('nested', '100, nest => true, nesting_check => true, extra => 5'), 't', 'with extra work too');
is(hammer('nested', '100, nesting_check => true'), 'f', 'but not without one');
is(hammer('nested', '100, nest => true'), 'f', 'nor when it is off');

is(hammer('kind', '100, nesting_check => true'), 0, 'the nesting check stays in the bare loop');
is(hammer('kind', '100, extra => 5'), 1, 'extra work has a loop without the workload');

# The mean gap is 1024, so a fixed gap would sample every stall or none.
is(hammer('samples BETWEEN 3800 AND 4200, stalled_samples BETWEEN 30 AND 100', '4096000, stall_every => 64, latency => true'),
	't|t', 'stalls get their fair share of the samples');

is($server->query(<<'END'), '0|0', 'every wait lies in its bucket, and buckets are within 3%');
SELECT count(*) FILTER (WHERE ns < low OR ns >= high), count(*) FILTER (WHERE high - low > greatest(1, 0.03 * low))
FROM (SELECT generate_series(0, 5000)
      UNION ALL SELECT (2::bigint << bits) + step FROM generate_series(5, 41) bits, generate_series(-1, 1) step
      UNION ALL SELECT (1.003 ^ i)::bigint FROM generate_series(1, 9650) i) t(ns),
     probe_bucket(ns)
END

sub tree
{
	my ($name, %files) = @_;
	for my $path (keys %files)
	{
		make_path(dirname("$home/$name/$path"));
		write_file("$home/$name/$path", "$files{$path}\n");
	}
	return "$home/$name";
}

# The facts that are not NULL.
sub facts
{
	my (@tree) = @_;
	my $root = tree(@tree);
	return { map { split /\|/, $_, 2 } split /\n/, $server->query("SELECT * FROM probe_machine('$root') WHERE value <> ''") };
}

my $cpu = 'sys/devices/system/cpu';
my $clock = 'sys/devices/system/clocksource/clocksource0';

is_deeply(facts('nothing'), {}, 'what cannot be read is NULL');

is_deeply(
	facts(
		'two sockets',
		'proc/cpuinfo' => "processor\t: 0\nmodel\t\t: 85\nmodel name\t: Intel(R) Xeon(R) Gold 6130\nflags\t\t: fpu ht sse2",
		"$cpu/online" => '0-7',
		(map { ("$cpu/cpu$_/topology/core_siblings_list" => $_ % 4 < 2 ? '0-1,4-5' : '2-3,6-7') } 0 .. 7),
		(map { ("$cpu/cpu$_/topology/thread_siblings_list" => $_ % 4 . ',' . ($_ % 4 + 4)) } 0 .. 7),
		"$cpu/cpu0/cache/index0/coherency_line_size" => 64,
		"$cpu/cpu0/cpufreq/scaling_governor" => 'powersave',
		"$clock/current_clocksource" => 'tsc',
		'sys/devices/system/node/online' => '0-1',
		'sys/class/dmi/id/sys_vendor' => 'Some Maker',
		'sys/kernel/debug/sched/preempt' => 'none (voluntary) full',
		'sys/kernel/mm/transparent_hugepage/enabled' => 'always madvise [never]',
		'proc/sys/vm/nr_hugepages' => 512,
		'proc/sys/kernel/osrelease' => '6.1.0',
		'proc/sys/kernel/version' => '#1 SMP PREEMPT_DYNAMIC',
		'proc/self/cgroup' => '0::/system.slice/postgresql.service',
		'sys/fs/cgroup/system.slice/postgresql.service/cpu.max' => 'max 100000'),
	{
		cpu_model => 'Intel(R) Xeon(R) Gold 6130', sockets => 2, cores => 4, threads => 8, numa_nodes => 2,
		cache_line => 64, cpu_quota => 'none', hypervisor => 'none', governor => 'powersave', kernel => '6.1.0',
		preemption => 'voluntary', transparent_huge_pages => 'never', reserved_huge_pages => 512, clock_source => 'tsc'
	},
	'two sockets with SMT');

my $arm = "processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t:";
is_deeply(
	facts(
		'arm',
		'proc/cpuinfo' => "$arm 0xd0c",
		"$cpu/online" => '0,2',
		(map { ("$cpu/cpu$_/topology/core_siblings_list" => '0,2', "$cpu/cpu$_/topology/thread_siblings_list" => $_) } 0, 2),
		'proc/sys/kernel/version' => '#1 SMP Debian'),
	{ cpu_model => 'Arm Neoverse N1', sockets => 1, cores => 2, threads => 2, preemption => 'none or voluntary' },
	'ARM64, with a CPU offline');
is(facts('new arm', 'proc/cpuinfo' => "$arm 0xfff")->{cpu_model}, 'ARM implementer 0x41 part 0xfff', 'an unknown ARM64 part');

my %v2 = (
	'proc/self/cgroup' => '0::/pod/container',
	'sys/fs/cgroup/pod/cpu.max' => '150000 100000',
	'sys/fs/cgroup/pod/container/cpu.max' => '400000 100000');
my %v1 = (
	'proc/self/cgroup' => "5:cpuset:/other\n4:cpu,cpuacct:/docker/0123\n0::/",
	'sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us' => 50_000,
	'sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us' => 100_000);

is_deeply(
	facts('v2', %v2, 'proc/cpuinfo' => "flags\t: fpu hypervisor", "$clock/available_clocksource" => 'tsc kvm-clock '),
	{ cpu_quota => 1.5, hypervisor => 'KVM' },
	'a container whose parent has the tighter quota');
is(facts('v1', %v1)->{cpu_quota}, 0.5, 'a version 1 container, which sees only its own cgroup');
is_deeply(facts('garbage', map { ($_ => "\xff-:\n:") } keys %v1, keys %v2, "$cpu/online", 'proc/cpuinfo'), {}, 'garbage');

sub warnings_between
{
	my (@trees) = @_;
	my ($before, $after) = map { tree('run' . int rand 1e9, %$_) } @trees;
	return $server->query(
		"SELECT split_part(w, ';', 1) FROM unnest(probe_interference('$before', '$after')) w WHERE w NOT LIKE 'assertion%'");
}

for my $case ([ \%v1, 'cpu,cpuacct' ], [ \%v2, 'pod' ])
{
	my ($files, $cgroup) = @$case;
	my @trees = map { +{ %$files, "sys/fs/cgroup/$cgroup/cpu.stat" => "nr_periods 90\nnr_throttled $_" } } 7, 8;

	like(warnings_between(@trees), qr/^throttled/, "throttling in $cgroup");
	is(warnings_between(@trees[ 0, 0 ]), '', 'but not that of earlier times');
}

my @stat = map { +{ 'proc/stat' => "cpu  $_ 0 0\ncpu0 1 1 1 1 1 1 1 1" } }
  '100 0 100 100 0 0 0 50', '160 0 100 120 0 0 0 70', '105 0 100 100 0 0 0 51';
is(warnings_between(@stat[ 0, 1 ]), q{steal time: the hypervisor took 20% of the CPUs' time}, 'steal time');
is(warnings_between(@stat[ 0, 2 ]), '', 'but not a single tick');

done_testing();
