# As root, spinstress trace finds known spinlocks, on the named cluster alone, and leaves nothing attached.

use strict;
use warnings;

use List::Util qw(first sum0);
use Test::More;
use Time::HiRes qw(sleep);

use Spinstress::System qw(read_file write_file);
use Spinstress::Trace::Postmaster;
use Spinstress::Trace::Obstacle;
use TestCommand qw(start finish spinstress fails flowed traced $SCRATCH);
use TestServer qw(wait_until is_alive);

if (my $obstacle = Spinstress::Trace::Obstacle::to_probes())
{
	SKIP: { skip $obstacle =~ s/\n//r, 1 }
	done_testing();
	exit;
}

my ($busy, $idle) = map { TestServer->new(%$_) }
  { shared_preload_libraries => 'pg_stat_statements', 'pg_stat_statements.track' => 'all' }, {};
my @busy = ('--pid', $busy->{postmaster});
my $READ_POSITION =
  'PERFORM max(greatest(' . join(',', ('pg_current_wal_insert_lsn()') x 10) . ')) FROM generate_series(1, 1000)';

$busy->load_probe('probe_held_lock(int) RETURNS void');

# A short trace can miss a rare wait, and any wait on a machine that has other work.
sub trace_until
{
	my ($test, @arguments) = @_;
	return wait_until(
		'a wait is seen',
		sub {
			first { $test->() } traced('1s', @arguments);
		});
}

sub share_in
{
	my ($trace, $function) = @_;
	return sum0 map { $_->{share} } grep { $_->{function} eq $function } @{ $trace->{sites} };
}

# A bpftrace among the descendants of a process, once it has attached its probes.
sub bpftrace_of
{
	my ($pid) = @_;
	my @children = split ' ', eval { read_file("/proc/$pid/task/$pid/children") } // '';
	my $links = grep { (readlink($_) // '') =~ /perf_event/ } glob "/proc/$pid/fd/*";

	return $links > 2 ? $pid : first { $_ } map { bpftrace_of($_) } @children;
}

fails(
	spinstress('trace'), 1,
	qr/several clusters.*--pid $idle->{postmaster} /s,
	'with several clusters, one must be named');
fails(spinstress('trace', '--pid', $busy->{bystander}{pid}), 1, 'is not a postmaster', 'by its postmaster');

$busy->while_looping(
	[ ('PERFORM 1') x 4 ],
	sub {
		my $site = trace_until(sub { @{ $_->{sites} } }, @busy)->{sites}[0];

		like("$site->{file} $site->{advice}", qr/^pg_stat_statements.* counters of one entry/, 'pg_stat_statements');
		ok($site->{line} > 0, 'with its line') if $busy->query('SHOW server_version_num') < 190_000;
	});

$busy->while_looping(
	[ ($READ_POSITION) x 4 ],
	sub {
		my $trace =
		  trace_until(sub { $_->{samples} && share_in($_, 'GetXLogInsertRecPtr') > 0.5 }, '-d', $busy->conninfo);

		ok( $trace->{spin_share} > 0
			  && $trace->{spin_share} < 1
			  && $trace->{spin_margin} > 0
			  && abs(sum0(map { $_->{share} } @{ $trace->{sites} }) - 1) < 1e-9,
			'the WAL insert position, with shares that are possible');
		unlike($trace->{sites}[0]{advice}, qr/COPY/, 'its readers are not told to write less');
		is_deeply([ !!$trace->{stuck}, $trace->{missing} ], [ '', [] ], 'it is not stuck, and no part is missing');

		my $text = wait_until(
			'the spinlock is blamed',
			sub {
				first { /^The greatest wait is for the spinlock in GetXLogInsertRecPtr/ }
				  flowed(spinstress(qw(trace --duration 1s), @busy)->{stdout});
			});
		like($text, qr/pg_current_wal_insert_lsn.* guards the WAL insert position/, 'in words, with the query');

		$trace = traced('1s', '-d', $idle->conninfo);
		is_deeply([ @$trace{qw(spin_share sites)} ], [ 0, [] ], 'an idle cluster beside it does not spin');

		# bpftrace is stopped, so that it cannot end by itself.
		my $child = start([ 'trace', @busy ]);
		my $bpftrace = wait_until('the probes are attached', sub { bpftrace_of($child->{pid}) });
		TestServer::freeze($bpftrace);
		kill 'KILL', $child->{pid};
		finish($child);
		ok(wait_until('bpftrace is gone', sub { !is_alive($bpftrace) }), 'SIGKILL leaves no probe attached');
	});

$busy->start_run('lwlock', workers => 4, workload => 'hold=200ns');
ok(trace_until(sub { share_in($_, 'LWLockWaitListLock') > 0.5 }, @busy), q{an LWLock's wait list});
kill 'INT', $busy->{caller}{pid};
$busy->answer;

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
		my $trace = traced('3s', @busy);

		ok(!$trace->{stuck}, 'a lock that is held long, but released, is not stuck');
		ok($trace->{sleep_share} > 0.1 && $trace->{sleep_share} < 0.3, 'one session in four sleeps for it')
		  or diag $trace->{sleep_share};
	});

{
	my $waiter = $busy->{cluster}->session->submit('SELECT probe_held_lock(600000000)');
	my $trace = traced('3s', @busy);

	ok($trace->{stuck}, 'a lock that is never released is stuck');
	is_deeply(
		[ map { @$_{qw(pid function query)} } @{ $trace->{waiters} } ],
		[ $waiter->{pid}, 'probe_held_lock', 'SELECT probe_held_lock(600000000) ;' ],
		'with who waits, and where');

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
	mkdir "$SCRATCH/bin";
	write_file("$SCRATCH/bin/bpftrace", "#!/bin/sh\necho 'ERROR: Could not read tracefs' >&2\n");
	chmod 0755, "$SCRATCH/bin/bpftrace";

	my $trace = traced(
		start([ qw(trace --json --duration 500ms -d), $idle->conninfo ], env => { PATH => "$SCRATCH/bin:$ENV{PATH}" }));
	is_deeply([ @$trace{qw(spin_share waits)} ], [ undef, [] ], 'where bpftrace fails, the wait events remain');
	like("@{ $trace->{missing} }", qr/mount -t tracefs.*Could not read tracefs/, 'with its words, and a remedy');
}

done_testing();
