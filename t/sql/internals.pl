# The parts that SQL cannot reach: the loop's insides, the histogram's buckets,
# and the facts of machines that we do not have.

use strict;
use warnings;

use Test::More;

use TestServer;

my $server = TestServer->new;

$server->load_probe(
	'probe_machine(text) RETURNS TABLE (name text, value text)',
	q{probe_warnings(before text, after text, cpus text = '0', newer int = 0) RETURNS text[]},
	'probe_few_waits(spins int, cpu_ms int) RETURNS text[]',
	'probe_optimises(text) RETURNS bool',
	'probe_memory(text, int, text) RETURNS void',
	'probe_cpus(text, text, int) RETURNS text',
	'probe_wfe(adds bool, reads bool, word bigint) RETURNS bool',
	'probe_decode(hex text) RETURNS int',
	'probe_bucket(bigint, OUT low bigint, OUT high bigint)',
	'probe_loop(iters int, nest bool = false, nesting_check bool = false, extra int = 0, stall_every int = 0, '
	  . 'latency int = 0, OUT nested bool, OUT kind int, OUT samples bigint, OUT stalled_samples bigint)');

sub run_loop
{
	my ($columns, $arguments) = @_;
	return $server->query("SELECT $columns FROM probe_loop($arguments)");
}

is(run_loop('nested', '100, nest => true, nesting_check => true'), 't', 'the nesting check fires on a nested acquire');
is(run_loop('nested', '100, nest => true, nesting_check => true, extra => 5'), 't', 'with extra work too');
is(run_loop('nested', '100, nesting_check => true'), 'f', 'but not without one');
is(run_loop('nested', '100, nest => true'), 'f', 'nor when it is off');

is(run_loop('kind', '100, nesting_check => true'), 0, 'the nesting check stays in the bare loop');
is(run_loop('kind', '100, extra => 5'), 1, 'extra work has a loop without the workload');

# The mean gap is 1024, so a fixed gap would sample every stall or none.
is( run_loop(
		'samples BETWEEN 3800 AND 4200, stalled_samples BETWEEN 30 AND 100',
		'4096000, stall_every => 64, latency => 1'),
	't|t',
	'stalls get their fair share of the samples');

is($server->query(<<'END'), '0|0', 'every wait lies in its bucket, and buckets are within 3%');
SELECT count(*) FILTER (WHERE ns < low OR ns >= high), count(*) FILTER (WHERE high - low > greatest(1, 0.03 * low))
FROM (SELECT generate_series(0, 5000)
      UNION ALL SELECT (2::bigint << bits) + step FROM generate_series(5, 41) bits, generate_series(-1, 1) step
      UNION ALL SELECT (1.003 ^ i)::bigint FROM generate_series(1, 9650) i) t(ns),
     probe_bucket(ns)
END

# The facts that are not NULL, given a name for the reader, and files.
sub facts
{
	my (undef, @files) = @_;
	my $root = $server->tree(@files);
	return { map { split /\|/, $_, 2 } split /\n/,
		$server->query("SELECT * FROM probe_machine('$root') WHERE value <> ''") };
}

my $cpu = 'sys/devices/system/cpu';
my $clock = 'sys/devices/system/clocksource/clocksource0';

is_deeply(facts('nothing'), {}, 'what cannot be read is NULL');

is_deeply(
	facts(
		'two sockets',
		'proc/cpuinfo' =>
		  "processor\t: 0\nmodel\t\t: 85\nmodel name\t: Intel(R) Xeon(R) Gold 6130\nflags\t\t: fpu ht sse2",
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
		cpu_model => 'Intel(R) Xeon(R) Gold 6130',
		sockets => 2,
		cores => 4,
		threads => 8,
		numa_nodes => 2,
		cache_line => 64,
		cpu_quota => 'none',
		hypervisor => 'none',
		governor => 'powersave',
		kernel => '6.1.0',
		preemption => 'voluntary',
		transparent_huge_pages => 'never',
		reserved_huge_pages => 512,
		clock_source => 'tsc'
	},
	'two sockets with SMT');

my $arm = "processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t:";
is_deeply(
	facts(
		'arm',
		'proc/cpuinfo' => "$arm 0xd0c",
		"$cpu/online" => '0,2',
		(   map {
				("$cpu/cpu$_/topology/core_siblings_list" => '0,2', "$cpu/cpu$_/topology/thread_siblings_list" => $_)
			} 0,
			2),
		'proc/sys/kernel/version' => '#1 SMP Debian'),
	{
		cpu_model => 'Arm Neoverse N1',
		lse_atomics => 'no',
		sockets => 1,
		cores => 2,
		threads => 2,
		preemption => 'none or voluntary'
	},
	'ARM64, with a CPU offline');
is( facts('new arm', 'proc/cpuinfo' => "$arm 0xfff")->{cpu_model},
	'ARM implementer 0x41 part 0xfff',
	'an unknown ARM64 part');

my %models = (
	'Arm Neoverse V3' => "$arm 0xd84",
	'Arm Neoverse N3' => "$arm 0xd8e",
	'2 x Arm Cortex-A55 + 1 x Arm Cortex-A76' => "$arm 0xd05\n\n$arm 0xd05\n\n$arm 0xd0b",
	'POWER9 (raw)' =>
	  "processor\t: 0\ncpu\t\t: POWER9 (raw), altivec supported\nclock\t\t: 3800MHz\nrevision\t: 2.3\n\ntimebase\t: 512\nmodel\t\t: 9006",
	'IBM Z type 8561' =>
	  "vendor_id       : IBM/S390\n# processors    : 2\nprocessor 0: version = FF,  identification = 0133E8,  machine = 8561\n\ncpu number      : 0",
	'sifive,u74-mc' => "processor\t: 0\nhart\t\t: 1\nisa\t\t: rv64imafdc\nuarch\t\t: sifive,u74-mc",
	'RISC-V rv64imafdc' => "processor\t: 0\nisa\t\t: rv64imafdc_zicsr_zba");
is(facts($_, 'proc/cpuinfo' => $models{$_})->{cpu_model}, $_, $_) for sort keys %models;
is( facts('late', 'proc/cpuinfo' => "$arm 0xd05\n\n" x 500 . "$arm 0xd0b")->{cpu_model},
	'500 x Arm Cortex-A55 + 1 x Arm Cortex-A76',
	'a second kind of core, far down a long file');
is( facts(
		'hybrid',
		'proc/cpuinfo' => "model name\t: Core",
		'sys/devices/cpu_core/cpus' => '0-15',
		'sys/devices/cpu_atom/cpus' => '16-23')->{cpu_model},
	'Core (16 performance + 8 efficiency threads)',
	'two kinds of core under one name');
is(facts('lse', 'proc/cpuinfo' => "$arm 0xd0c" =~ s/asimd/asimd atomics fphp/r)->{lse_atomics}, 'yes', 'LSE atomics');

for my $case (
	[ 'full', 'PREEMPT', '6.12.1' ],
	[ 'full or lazy', 'PREEMPT', '7.0.0' ],
	[
		'lazy', 'PREEMPT', '7.0.0',
		'boot/config-7.0.0' => "CONFIG_PREEMPT_BUILD=y\n# CONFIG_PREEMPT is not set\nCONFIG_PREEMPT_LAZY=y"
	],
	[ 'lazy', 'PREEMPT_DYNAMIC', '7.0.0', 'sys/kernel/debug/sched/preempt' => 'full (lazy)' ],
	[
		'dynamic, lazy at boot', 'PREEMPT_DYNAMIC', '7.0.0',
		'proc/cmdline' => 'ro preempt=lazy quiet',
		'boot/config-7.0.0' => 'CONFIG_PREEMPT=y'
	])
{
	my ($mode, $flag, $release, @files) = @$case;
	is( facts($mode, 'proc/sys/kernel/version' => "#1 SMP $flag Fri", 'proc/sys/kernel/osrelease' => $release, @files)
		  ->{preemption},
		$mode,
		"preemption: $mode");
}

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
is_deeply(facts('garbage', map { ($_ => "\xff-:\n:") } keys %v1, keys %v2, "$cpu/online", 'proc/cpuinfo'),
	{}, 'garbage');

is( $server->query(
		q{SELECT probe_few_waits(spins, ms)::text ~ 'barely contended' FROM (VALUES (54 * 40000, 80), (500, 80), (54 * 40000, 42), (3000, 80), (8000, 400)) v(spins, ms)}
	),
	"f\nt\nt\nf\nt",
	'a few waits are real contention if their spins can have taken much of the time');
is( $server->query(
		q{SELECT string_agg(probe_optimises(f)::text, ' ') FROM unnest('{-g -O2,-Og,-O0 -O,-O2 -g -O0,-g -Wl\,-O1,""}'::text[]) f}
	),
	'true true true false false false',
	'the last -O flag counts, and none means no optimisation');

sub warnings_between
{
	my ($before, $after, $arguments) = @_;
	my @roots = map { $server->tree(%$_) } $before, $after;

	return $server->query(
		sprintf
		  q{SELECT split_part(w, ';', 1) FROM unnest(probe_warnings('%s', '%s'%s)) w WHERE w !~ '^(assertion|unoptimised)'},
		@roots,
		$arguments ? ", $arguments" : '');
}

# The container's own quota is the tighter in %loose, but its parent's is the one that runs out.
my %loose = (%v2, 'sys/fs/cgroup/pod/container/cpu.max' => '100000 100000');
for my $case ([ \%v1, 'cpu,cpuacct' ], [ \%v2, 'pod' ], [ \%loose, 'pod' ], [ \%v2, 'pod/container' ])
{
	my ($files, $cgroup) = @$case;
	my @trees = map { +{ %$files, "sys/fs/cgroup/$cgroup/cpu.stat" => "nr_periods 90\nnr_throttled $_" } } 7, 8;

	like(warnings_between(@trees), qr/^throttled/, "throttling in $cgroup");
	is(warnings_between(@trees[ 0, 0 ]), '', 'but not that of earlier times');
}

# Of 200 CPUs, the last loses a fifth of its time, which is a thousandth of the whole.
sub stat_with
{
	my ($others, $last) = @_;
	return {
		'proc/stat' => join "\n",
		'cpu  1 1 1 1 1 1 1 1', (map { "cpu$_ 100 0 100 $others 0 0 0 50 0 0" } 0 .. 198), "cpu199 $last 0 0"
	};
}
my @stat = (
	stat_with(100, '100 0 100 100 0 0 0 50'),
	stat_with(200, '160 0 100 120 0 0 0 70'),
	stat_with(106, '105 0 100 100 0 0 0 51'));
is( warnings_between(@stat[ 0, 1 ], q{'199'}),
	'steal time: the hypervisor took 20% of the time of CPU 199',
	'steal time');
is(warnings_between(@stat[ 0, 1 ], q{'19'}), '', 'but not on a CPU that no worker used');
is(warnings_between(@stat[ 0, 2 ], q{'199'}), '', 'nor a single tick');

like(
	warnings_between({}, {}, 'newer => 2'),
	qr/^stale build: .* PostgreSQL (\d+)\.\d+, but the server is \1\./,
	'a server that was upgraded');

# Each core is a list of its threads.
sub topology
{
	my ($online, $cores, @nodes) = @_;
	return {
		"$cpu/online" => $online,
		(   map {
				my $threads = join ',', @$_;
				map { ("$cpu/cpu$_/topology/thread_siblings_list" => $threads) } @$_
			} @$cores),
		@nodes
		? ( 'sys/devices/system/node/online' => "0-$#nodes",
			map { ("sys/devices/system/node/node$_/cpulist" => $nodes[$_]) } 0 .. $#nodes)
		: ()
	};
}

my %topologies = (
	adjacent => topology('0-7', [ map { [ 2 * $_, 2 * $_ + 1 ] } 0 .. 3 ]),
	apart => topology('0-7', [ map { [ $_, $_ + 4 ] } 0 .. 3 ]),
	offline => topology('0,2-4,7', [ [0], [ 2, 3 ], [4], [7] ]),
	numa => topology('0-15', [ map { [ 2 * $_, 2 * $_ + 1 ] } 0 .. 7 ], '0-3', '4-7', '8-11', '12-15'),
	unknown => {});
my %orders = (all => 1, cores => 2, siblings => 3, nodes => 4);

for my $case (
	[qw(adjacent 0-7 cores 0/2/4/6/1/3/5/7)], [qw(adjacent 0-7 siblings 0-7)],
	[qw(adjacent 1-4 cores 1-2/4/3)], [qw(apart 0-7 cores 0-7)],
	[qw(apart 0-7 siblings 0/4/1/5/2/6/3/7)], [qw(apart 0-7 nodes 0-7)],
	[qw(offline 0-7 cores 0/2/4/7/3)], [qw(offline 0-7 all 0/2-4/7)],
	[qw(numa 0-15 nodes 0/4/8/12/2/6/10/14/1/5/9/13/3/7/11/15)], [qw(numa 2-8 nodes 2/4/8/3/6/5/7)],
	[qw(unknown 0-3 nodes 0-3)])
{
	my ($name, $allowed, $order, $expected) = @$case;
	is( $server->query(
			sprintf q{SELECT probe_cpus('%s', '%s', %d)}, $server->tree(%{ $topologies{$name} }),
			$allowed, $orders{$order}),
		$expected =~ tr{/}{,}r,
		"cpus=$order of $allowed, $name");
}

like(
	warnings_between(@topologies{qw(adjacent adjacent)}, q{'0,2-3'}),
	qr/^shared core: workers 2 and 3 /,
	'two workers on a core');
like(
	warnings_between(@topologies{qw(apart apart)}, q{'1,5'}),
	qr/^shared core: workers 1 and 2 /,
	'numbered the other way');
is(warnings_between(@topologies{qw(apart apart)}, "'$_'"), '', "but not on CPUs $_") for '0-1', '0-4';

# 65,536 locks with 64 lines each take 520 MB, with 16 lines 136 MB, and with 4 lines 40 MB.
my $MB = 2**20;
my %memory_v2 = (
	'proc/self/cgroup' => '0::/pod/pg',
	'sys/fs/cgroup/pod/pg/memory.max' => 'max',
	'sys/fs/cgroup/pod/memory.max' => 400 * $MB);
my %memory_v1 = (
	'proc/self/cgroup' => "4:memory:/pod/pg\n3:cpu:/\n0::/",
	'sys/fs/cgroup/memory/pod/pg/memory.limit_in_bytes' => '9223372036854771712',
	'sys/fs/cgroup/memory/pod/memory.limit_in_bytes' => 400 * $MB);
my %used =
  ('sys/fs/cgroup/pod/memory.current' => 350 * $MB, 'sys/fs/cgroup/memory/pod/memory.usage_in_bytes' => 350 * $MB);
my %cached = (
	'sys/fs/cgroup/pod/memory.stat' => "anon 1\nfile 999999999\ninactive_file " . 300 * $MB,
	'sys/fs/cgroup/memory/pod/memory.stat' => "inactive_file 0\ntotal_inactive_file " . 300 * $MB);

sub memory
{
	my ($workers, $workload, %files) = @_;
	my $answer = $server->{bystander}
	  ->submit(sprintf q{SELECT probe_memory('%s', %d, '%s')}, $server->tree(%files), $workers, $workload)->answer;
	return "$answer->{sqlstate} $answer->{messages}";
}

for my $cgroup (\%memory_v1, \%memory_v2)
{
	like(
		memory(2, 'locks=65536 cachelines=64', %$cgroup),
		qr/^53200 .* half of the 400 MB that the server's cgroup has left/,
		q{a parent's memory limit});
	is(memory(2, 'locks=65536 cachelines=4', %$cgroup), '00000 ', 'leaves room for a smaller run');
	like(memory(2, 'locks=65536 cachelines=4', %$cgroup, %used), qr/^53200 .* the 50 MB/, 'unless it is in use');
	is(memory(2, 'locks=65536 cachelines=4', %$cgroup, %used, %cached), '00000 ', 'by more than cached files');
	like(memory(512, '', %$cgroup), qr/^53200/, 'workers count too');
}
like(
	memory(2, 'locks=65536 cachelines=16', 'proc/meminfo' => "MemTotal: 99999999 kB\nMemAvailable:   204800 kB"),
	qr/^53200 .* 200 MB that the machine has free/,
	q{and so does the machine's free memory});

# The word is free, has two readers, has a writer, and has a writer with a reader passing through.
for my $adds (qw(false true))
{
	is($server->query(<<"END"), "fftt\nfttt", "WFE waits for whatever keeps a reader or a writer out (adds: $adds)");
SELECT string_agg(left(probe_wfe($adds, reads, word)::text, 1), '' ORDER BY word)
FROM unnest('{t,f}'::bool[]) reads, unnest('{0,2,2147483648,2147483649}'::bigint[]) word GROUP BY reads ORDER BY NOT reads
END
}

# Compilers begin functions with the first five.  A patched s_lock() clears a register for its SpinDelayStatus.
for my $case (
	[ push => '41 54', 2 ],
	[ pxor => '66 0f ef c0', 4 ],
	[ xorps => '0f 57 c0', 3 ],
	[ punpcklqdq => '66 0f 6c c1', 4 ],
	[ movq => '48 c7 04 24 00 00 00 00', 8 ],
	[ ret => 'c3', 0 ])
{
	my ($name, $bytes, $length) = @$case;
	is($server->query("SELECT probe_decode('$bytes')"), $length, "the swap can move $length bytes of $name");
}

done_testing();
