# Every option has an effect, and one that has no test here is a failure.

use strict;
use warnings;

use File::Temp qw(tempdir);
use Test::More;

use Spinstress::Server::Installation;
use Spinstress::System qw(read_file write_file);
use TestServer;

# "shy" is the example lock, but does its waiting within its first attempt.
my $shy = tempdir(CLEANUP => 1) . '/shy.c';
write_file($shy, read_file('examples/lock.c') =~ s/\.counts_spins/.hides_waits/r);

my $server =
  TestServer->new(installation => Spinstress::Server::Installation->new(undef, 't/modules/locks/spy.c', $shy));
my ($cpu) = read_file('/proc/self/status') =~ /^Cpus_allowed_list:.*?(\d+)$/m;

$server->load_probe('probe_count(text) RETURNS int');
my $can_step = $server->load_stepper;

# Each of these gives a query, and what it must return.
sub run
{
	my ($columns, $arguments, $expected) = @_;
	return [ "SELECT $columns FROM spinstress_run($arguments)", $expected // 't' ];
}

sub per_worker
{
	my ($column, $arguments, $expected) = @_;
	return [
		"DO \$\$ BEGIN PERFORM spinstress_run($arguments); END \$\$; SELECT array_agg($column ORDER BY worker) FROM spinstress_last_workers()",
		$expected
	];
}

sub stepped
{
	my ($columns, $arguments, $expected) = @_;
	return [ "SELECT $columns FROM probe_wait($arguments)", $expected // 't' ];
}

# One worker waits while the other stalls.
sub behind_stall
{
	my ($columns, $strategy, $expected) = @_;
	return run($columns, "2, 2, '$strategy', 'stall=60ms stall_every=1'", $expected);
}

my $SPIN = q{park=never};
my $NO_DOZE = 'doze=65536';

# The state of each queue lock while another process holds it.
my %TAKEN = (ticket => '\x0000000001000000', mcs => '\x02000000');

# By the option's name and the first strategy that takes it.
my %tests = (
	'spins postgres' => [
		map {
			behind_stall("sleeps > 0 AND spins BETWEEN $_ * sleeps AND ($_ + 2) * (sleeps + contended)",
				"postgres spins=$_")
		} 3,
		5000
	],

	# The word starts as 5, and an attempt leaves 1 in it.
	'test ttas' => [
		map {
			stepped('after', qq{'ttas width=4 $SPIN test=$_->[0]', '\\x05000000', 500, marks => true},
				"\\x0$_->[1]000000")
		} [ never => 1 ],
		[ waiting => 2 ],
		[ always => 6 ]
	],
	'width ttas' =>
	  [ map { stepped('acquired', qq{'ttas $SPIN width=$_->[0]', '\\x00ffffff', 500}, $_->[1]) } [ 1, 1 ], [ 4, 0 ] ],
	'delay ttas' => [
		map {
			(   stepped('pauses', "'$_ delay=none', steps => 2000", 0),
				stepped('pauses > 10', "'$_ delay=pause', steps => 2000"))
		} "ttas $SPIN",
		"cas $SPIN",
		"rw_add $SPIN",
		'ticket',
		"handoff count=1 $NO_DOZE"
	],
	'count ttas' => [
		(map { stepped("round(pauses / (spins - 1.5))", "'ttas $SPIN count=$_'", $_) } 1, 7),

		# Ten times the time is ten times the delays, and none takes under 0.1 ns or over 10 us.
		map {
			[
				"SELECT abs(n - 10 * probe_count('ttas delay=$_ count=100us')) <= 10 AND n BETWEEN 100 AND 1e7 FROM probe_count('ttas delay=$_ count=1ms') n",
				't'
			]
		} qw(none cpu)
	],

	# Once the count has reached the limit, a delay is 50 to 100% of it.
	'backoff ttas' =>
	  [ map { stepped("pauses::float8 / spins BETWEEN 0.6 * $_ AND 0.9 * $_", "'ttas $SPIN backoff=$_'") } 8, 32 ],
	'spins ttas' => [ map { stepped("abs(spins - $_ * sleeps) <= $_ + 2", "'ttas park=yield spins=$_'") } 3, 50 ],
	'park ttas' => [
		behind_stall('sleeps = 0', 'ttas park=never'),
		behind_stall('sleeps > 0 AND voluntary_switches < sleeps / 2', 'ttas spins=1 park=yield'),
		behind_stall('sleeps > 0 AND voluntary_switches >= sleeps', 'ttas spins=1 park=sleep')
	],
	'first_sleep ttas' => [
		map {
			stepped(
				q{sleeps > 0 AND clock_timestamp() - now() >= sleeps * interval '100ms'},
				"'$_ spins=1 park=sleep first_sleep=100ms', steps => 1500")
		} qw(ttas ticket)
	],

	'spins ticket' => [
		map {
			my ($lock, $state) = ($_, $TAKEN{$_});
			(   (   map {
						stepped(
							"sleeps > 0 AND sleeps = (spins - 1) / $_",
							"'$lock park=yield spins=$_', '$state', 5000")
					} 3,
					50),
				stepped('sleeps > 0 AND sleeps = (spins - 1) / 100', "'$lock park=yield', '$state', 5000"))
		} sort keys %TAKEN
	],
	'park ticket' => [
		(   map {
				(   behind_stall('spins > 0 AND sleeps = 0', "$_ spins=1"),
					behind_stall(
						'sleeps > 0 AND voluntary_switches < sleeps / 2 + acquisitions',
						"$_ spins=1 park=yield"),
					behind_stall('sleeps > 0 AND voluntary_switches >= sleeps', "$_ park=sleep"))
			} sort keys %TAKEN),

		# The release of mcs waits for its successor's link, and parks there too.
		map { stepped('acquired, spins, sleeps > 0', "'mcs $_->[0]', '\\x00000000', 3000, 'unlinked'", $_->[1]) }
		  [ 'spins=3', '1|0|f' ],
		[ 'spins=3 park=yield', '1|0|t' ]
	],

	# Behind a stall, the first attempt fails, and then every poll.  A worker that has failed twice makes an eighth of the polls.
	'spins lwlock' => [
		behind_stall('spins IS NULL', 'lwlock'),
		map { behind_stall("spins BETWEEN 1 + $_ AND (1 + $_) * contended", "lwlock spins=$_") } 3, 500
	],
	'adapt lwlock' => [
		map {
			run("spins $_->[1] 51 * contended + 2 * 3 * 350",
				"2, 20, 'lwlock spins=400 adapt=$_->[0]', 'stall=20ms stall_every=1 think=2ms'")
		} [ off => '>' ],
		[ on => '<=' ]
	],

	# The microbenchmark's lock stands in for the one that is named.  t/pgbench/lwlock_waits.pl has the effect in a server.
	'only lwlock' =>
	  [ behind_stall('strategy, spins > 0', 'lwlock spins=5 only=WALInsert', 'lwlock spins=5 only=walinsert|t') ],
	'spins futex' => [ map { behind_stall("spins BETWEEN $_ AND ($_ + 10) * contended", "futex spins=$_") } 0, 3000 ],

	# The locks of one semaphore exclude each other, and others do not.
	'semaphores sysv' => [
		map {
			run('contended > 0',
				"2, 3, 'sysv semaphores=$_->[0]', 'locks=2 pick=own stall=30ms stall_every=1'",
				$_->[1])
		} [ 1, 't' ],
		[ each => 'f' ]
	],

	# Beside one for each stall, a waiter that blocks sleeps once, and one that polls again and again.
	'wait sysv' => [
		behind_stall('voluntary_switches - acquisitions <= contended + 1', 'sysv wait=block'),
		behind_stall('voluntary_switches - acquisitions > contended + 3', 'sysv wait=poll')
	],

	# The seventh byte of the state says that an overdue waiter wants the lock.
	'count handoff' =>
	  [ map { stepped("round(pauses::float8 / spins)", "'handoff count=$_ backoff=1 $NO_DOZE'", $_) } 1, 9 ],
	'backoff handoff' => [
		map {
			stepped(
				"pauses::float8 / spins BETWEEN 0.7 * $_ AND 1.2 * $_",
				"'handoff count=1 patience=65536 backoff=$_', holder => 'racing'")
		} 10,
		100
	],
	'patience handoff' => [
		map {
			stepped(
				'sign(get_byte(after, 6))',
				"'handoff count=1 patience=$_->[0] $NO_DOZE', '\\x0100000000000000', 3000",
				$_->[1])
		} [ 5, 1 ],
		[ 60000, 0 ]
	],
	'doze handoff' => [
		map { stepped('sleeps > 0', "'handoff count=1 doze=$_->[0]', steps => 3000", $_->[1]) } [ 10, 't' ],
		[ 60000, 'f' ]
	],

	'nesting_check postgres' => [
		run('acquisitions', q{1, 5, 'spy see=nesting'}, 5),
		run('acquisitions', q{1, 5, 'spy see=nesting nesting_check=on'}, qr/acquired a lock while holding one/)
	],

	# Busy work cannot take under a quarter of its time.  Under a lock, two workers' cannot overlap.
	'extra postgres' => [ run('elapsed_ms > 25', q{1, 10, 'postgres extra=10ms'}) ],
	'hold postgres' => [
		run('elapsed_ms > 25', q{1, 10, workload => 'hold=10ms'}),
		run('sleeps', q{1, 1, 'spy see=busy_work'}, 0),
		per_worker('hold_ns > 1e6', q{3, 1, workload => 'hold=10ms/0'}, '{t,f,f}'),
		per_worker('cpu_ms > 25', q{2, 10, 'futex spins=0', 'hold=0/10ms'}, '{f,t}')
	],
	'think postgres' => [
		run('elapsed_ms > 25', q{1, 10, workload => 'think=10ms'}),
		per_worker('cpu_ms > 25', q{3, 10, 'futex', 'think=0/10ms/0'}, '{f,t,f}')
	],
	'loops_per_us postgres' => [ run('cpu_ms > 25', q{1, 1, workload => 'hold=1ms loops_per_us=100000'}) ],
	'reads postgres' => [
		map {
			[
				"SELECT acquisitions FROM spinstress_run(2, 50000, workload => 'reads=$_->[0]'); "
				  . q{SELECT string_agg(mode || round(acquisitions / 1e4), ' ') FROM spinstress_last_modes()},
				"100000\n$_->[1]"
			]
		} [ 0, 'write10' ],
		[ 90, 'read9 write1' ],
		[ 100, 'read10' ],
		[ '100/0', 'read5 write5' ]
	],
	'locks postgres' => [ map { run('sleeps', "1, 1000, 'spy', 'locks=$_'", 2**$_ - 1) } 1, 5 ],
	'pick postgres' => [ per_worker('sleeps', q{3, 1, 'spy', 'locks=3 pick=own'}, '{1,2,4}') ],
	'stride postgres' => [
		(map { run('sleeps', "1, 100, 'spy see=stride', 'locks=4 stride=$_'", $_) } 16, 40, 4096),
		map { run('sleeps', "1, 100, 'spy see=counter', 'locks=4 stride=$_->[0]'", $_->[1]) } [ 16, 8 ],
		[ 40, 32 ],
		[ line => 56 ]
	],

	# The histogram lies behind the lines, and so the spy can read past them.
	'cachelines postgres' =>
	  [ map { run('sleeps', "1, 100, 'spy see=lines', 'cachelines=$_ latency=on'", $_) } 0, 3, 8 ],
	'cpus postgres' => [
		per_worker('cpu', "6, 1, workload => 'cpus=$cpu'", '{' . join(',', ($cpu) x 6) . '}'),
		map {
			[
				"SELECT workers FROM spinstress_run(2, 1, workload => 'cpus=$_'); SELECT count(DISTINCT cpu) = least(2, min(value::int)) "
				  . q{FROM spinstress_last_workers(), spinstress_machine() WHERE name = 'usable_cpus'},
				"2\nt"
			]
		} qw(cores siblings nodes)
	],
	'stall postgres' => [ run('elapsed_ms >= 3 * 40', q{1, 3, workload => 'stall=40ms stall_every=1'}) ],
	'stall_every postgres' =>
	  [ run('sleeps, voluntary_switches >= 20', q{1, 200, 'spy see=stalls', 'stall=1ms stall_every=10'}, '20|t') ],
	'fault_every postgres' => [
		map { per_worker("minor_faults / 100", "2, 10000, workload => 'fault_every=$_->[0]'", $_->[1]) }
		  [ 10, '{10,10}' ],
		[ '2 reads=100', '{50,50}' ],
		[ off => '{0,0}' ]
	],
	'latency postgres' => [
		per_worker('samples', q{1, 200000, 'postgres', 'latency=off'}, '{NULL}'),
		per_worker('samples', q{1, 200000, 'postgres', 'latency=on'}, '{200000}'),
		per_worker('samples BETWEEN 100 AND 400', q{1, 200000, 'shy', 'latency=on'}, '{t}'),
		per_worker('samples', q{1, 200000, 'shy', 'latency=all'}, '{200000}')
	]);

is_deeply(
	[ sort keys %tests ],
	[
		sort split /\n/,
		$server->query(q{SELECT name || ' ' || strategies[1] FROM spinstress_options() WHERE name <> 'see'})
	],
	'every option has its tests');

for my $option (sort keys %tests)
{
	for my $test (@{ $tests{$option} })
	{
		my ($sql, $expected) = @$test;

		SKIP:
		{
			skip 'single steps are written for x86-64', 1 if $sql =~ /probe_wait/ && !$can_step;

			my $answer = $server->{bystander}->submit($sql)->answer;
			like(
				$answer->{output} . $answer->{messages},
				ref $expected ? $expected : qr/^\Q$expected\E\z/,
				"$option: $sql");
		}
	}
}

cmp_ok($server->query(q{SELECT max(sleeps) FROM spinstress_trials('{1}', '{spy see=runs}', '', '1ms', 20)}),
	'>', 1, 'a worker makes many runs, and prepares its lock for each');

done_testing();
