# As root, spinstress trace finds known spinlocks, on the named cluster alone, and leaves nothing attached.

use strict;
use warnings;

use List::Util qw(first sum0);
use Test::More;
use Time::HiRes qw(sleep);

use Spinstress::System qw(read_file proc_file write_file find_program run spawn reap);
use Spinstress::Trace::Probe::Prerequisites;
use Spinstress::Trace::Probe::Run;
use TestCommand qw(start finish spinstress flowed traced with_bpftrace $SCRATCH);
use TestServer qw(wait_until is_alive);

if (my $missing = Spinstress::Trace::Probe::Prerequisites::missing())
{
	plan skip_all => "the probes cannot run: $missing->{message}";
}

my ($busy, $idle) = map { TestServer->new } 1, 2;
my @busy = ('--pid', $busy->{postmaster});
my $READ_POSITION =
  'PERFORM max(greatest(' . join(',', ('pg_current_wal_insert_lsn()') x 10) . ')) FROM generate_series(1, 1000)';

$busy->load_probe(map { "probe_held_$_(int) RETURNS void" } qw(lock header));

sub share_in
{
	my ($trace, $function) = @_;
	return sum0 map { $_->{share} } grep { $_->{function} eq $function } @{ $trace->{sites} };
}

# A bpftrace among the descendants of a process, once it has attached its probes.
sub bpftrace_of
{
	my ($pid) = @_;
	my @children = split ' ', proc_file($pid, "task/$pid/children");
	my $links = grep { (readlink($_) // '') =~ /perf_event/ } glob "/proc/$pid/fd/*";

	return $links > 2 ? $pid : first { $_ } map { bpftrace_of($_) } @children;
}

$busy->while_looping(
	[ ($READ_POSITION) x 4 ],
	sub {
		my $trace = traced('2s', '-d', $busy->conninfo);

		is($trace->{sites}[0]{function}, 'GetXLogInsertRecPtr', 'four sessions that do nothing but take one spinlock');
		SKIP:
		{
			skip 'from version 19 on, s_lock() is not told the line of the caller', 1
			  if $busy->query('SHOW server_version_num') >= 190_000;
			ok($trace->{sites}[0]{line} > 0, 'with its line');
		}
		ok( $trace->{spin_share} > 0
			  && $trace->{spin_share} < 1
			  && $trace->{spin_margin} > 0
			  && abs(sum0(map { $_->{share} } @{ $trace->{sites} }) - 1) < 1e-9,
			'the WAL insert position, with shares that are possible');
		unlike($trace->{sites}[0]{advice}, qr/COPY/, 'its readers are not told to write less');
		is_deeply([ !!$trace->{stuck}, $trace->{missing} ], [ '', [] ], 'it is not stuck, and no part is missing');

		$trace = traced('1s', '-d', $idle->conninfo);
		is_deeply([ @$trace{qw(spin_share sites)} ], [ 0, [] ], 'an idle cluster beside it does not spin');

		# bpftrace is stopped, so that it cannot end by itself.
		my $child = start([ 'trace', @busy ]);
		my $bpftrace = wait_until('the probes are attached', sub { bpftrace_of($child->{pid}) });
		ok(getpriority(0, $bpftrace) < 0 || getpriority(0, 0) > 0, 'the probes go before the backends');
		wait_until(
			'our session is as it was',
			sub {
				(eval { read_file('/proc/self/autogroup') } // '') !~ /nice -/;
			});
		TestServer::freeze($bpftrace);
		kill 'KILL', $child->{pid};
		finish($child);
		ok(wait_until('bpftrace is gone', sub { !is_alive($bpftrace) }), 'SIGKILL leaves no probe attached');
	});

{
	my $child = start([ qw(trace --duration 10min), @busy ]);
	my $bpftrace = wait_until('the probes are attached', sub { bpftrace_of($child->{pid}) });

	$busy->query('SELECT probe_held_lock(100000) FROM generate_series(1, 10)');
	kill 'INT', $child->{pid};

	my $result = finish($child);

	is_deeply([ $result->{status}, !!is_alive($bpftrace) ], [ 130, '' ], 'an interrupt ends the probes first');
	like($result->{stdout}, qr/probe_held_lock/, 'and what they have found is printed');
}

$busy->while_looping(
	['PERFORM probe_held_header(50000)'],
	sub {
		like(
			flowed(spinstress(qw(trace --duration 1s --literals), @busy)->{stdout}),
			qr/^The greatest wait is for the spinlock in LockBufHdr .* probe_held_header.* guards the header of one buffer/,
			'a wait that is not in s_lock(), in words and with its query');
	});

{
	my $child = start([ qw(trace --json --duration 3s), @busy ]);

	wait_until('the probes are attached', sub { bpftrace_of($child->{pid}) });
	sleep 0.3;
	$busy->query('SELECT probe_held_lock(100000) FROM generate_series(1, 3)');
	is(share_in(traced($child), 'probe_held_lock'), 1, 'a burst early in the trace has its site');
}

$busy->while_looping(
	[ 'PERFORM probe_held_lock(100000)', ('PERFORM pg_sleep(60)') x 3 ],
	sub {
		$busy->wait_for_events(3, 'PgSleep');

		my $trace = traced('3s', @busy);

		ok(!$trace->{stuck}, 'a lock that is held long, but released, is not stuck');
		ok( $trace->{sleep_share} > 0 && $trace->{sleep_share} < 0.3,
			'one session in four sleeps for it, and so no more than that can') or diag $trace->{sleep_share};
	});

{
	my $waiter = $busy->{cluster}->session->submit('SELECT probe_held_lock(600000000)');
	my $trace = traced('3s', @busy);

	ok($trace->{stuck}, 'a lock that is never released is stuck');
	is_deeply(
		[ map { @$_{qw(pid function query)} } @{ $trace->{waiters} } ],
		[ $waiter->{pid}, 'probe_held_lock', 'SELECT probe_held_lock(?) ;' ],
		'with who waits, and where');

	like($trace->{headline}, qr/will PANIC/, 'nobody else is at work who could be taking it');
	$busy->while_looping(
		[''],
		sub {
			like(
				traced('3s', @busy)->{headline},
				qr/^(?!.*PANIC).*starves its waiters, or is stuck/,
				'or else that may be so');
		});

	SKIP:
	{
		skip 'sleeps for a spinlock are a wait event from version 16 on', 1
		  if $busy->query('SHOW server_version_num') < 160_000;

		my @blind = (env => { PATH => with_bpftrace(<<'END') });
echo '{"type": "printf"}'; /bin/sleep 1; echo '{"type": "map", "data": {"@ended": 1, "@elapsed": 1000000000}}'
END
		is(traced(start([ qw(trace --json --duration 2s), @busy ], @blind))->{waiters}[0]{pid},
			$waiter->{pid}, 'probes that see nothing do not overrule the wait events');
	}

	# From here on, root can make no connection.
	write_file("$busy->{cluster}{data}/pg_hba.conf", "local all all reject\n");
	$busy->query('SELECT pg_reload_conf()');
	like(
		flowed(spinstress(qw(trace --duration 3s), @busy)->{stdout}),
		qr/^A spinlock is stuck in probe_held_lock .* $waiter->{pid} .* Wait events would name an LWLock/,
		'in words, and without a connection');
	is(traced('500ms', @busy)->{waits}, undef, 'there are then no waits');
	$busy->{cluster}->stop('immediate');
}

{
	my @arguments = (qw(trace --json --duration 1s -d), $idle->conninfo);
	my $trace =
	  traced(start(\@arguments, env => { PATH => with_bpftrace(q{echo 'ERROR: Could not read tracefs' >&2}) }));

	is_deeply([ @$trace{qw(spin_share waits)} ], [ undef, [] ], 'where bpftrace fails, the wait events remain');
	like("@{ $trace->{missing} }", qr/mount -t tracefs.*Could not read tracefs/, 'with its words, and a remedy');

	$trace = traced(start(\@arguments, env => { PATH => with_bpftrace('exec /bin/sleep 3600') }));
	like("$trace->{looks} @{ $trace->{missing} }", qr/^[1-9].* too busy for them to start/,
		'and where it never starts');

	my $bpftrace = find_program('bpftrace');
	$arguments[3] = q{4s};
	$trace = traced(
		start(
			\@arguments,
			env => { PATH => with_bpftrace(qq{case "\$*" in *while*) exit 1; esac; exec '$bpftrace' "\$@"}) }));
	is($trace->{spin_share}, 0, 'one that has no while loops will do');
}

for my $layout ([qw(-DSPLIT)], [qw(-DBY_SELECT)], [qw(-DBY_POLL)])
{
	run([ qw(cc -O2 -s -rdynamic -o), "$SCRATCH/stuck", @$layout, 't/modules/stuck.c' ]);

	my $pid = spawn([ qw(timeout 60), "$SCRATCH/stuck" ]);
	my $stuck = wait_until(
		'it runs',
		sub {
			first { (readlink "/proc/$_/exe") =~ /stuck\z/ } split ' ', read_file("/proc/$pid/task/$pid/children");
		});
	my $is_known = "@$layout" ne '-DBY_POLL';
	my $trace = Spinstress::Trace::Probe::Run::trace($stuck, $is_known ? 1.5 : 0.5);

	kill 'TERM', $pid;
	reap($pid);
	is($trace->{slept}, undef, 'sleeps that cannot be probed are not given as none') unless $is_known;
	next unless $is_known;
	is_deeply(
		[ map { @$_{qw(pid function)} } @{ $trace->{waiters} } ],
		[ $stuck, 'main' ],
		"without pg_usleep(), @$layout");
	ok(sum0(@{ $trace->{slept} }) > 0 && sum0(@{ $trace->{slept} }) <= $trace->{seconds} + 0.1,
		'its sleeps are seen, and fit into the trace');
}

done_testing();
