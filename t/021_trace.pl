# spinstress trace finds known locks, on the named cluster alone, and leaves nothing attached.

use strict;
use warnings;

use JSON::PP qw(decode_json);
use List::Util qw(first);
use Test::More;

use Spinstress::System qw(read_file);
use Spinstress::Trace::Advice;
use Spinstress::Trace::Probes;
use TestCommand qw(start finish spinstress fails flowed);
use TestServer qw(wait_until is_alive);

my %advice = (
	'pgss_store pg_stat_statements.c' => 'pg_stat_statements.track',
	'ReserveXLogInsertLocation xlog.c' => 'WAL insert position',
	'XLogFlush xlog.c' => 'WAL bookkeeping',
	'StrategyGetBuffer freelist.c' => 'free list',
	'LockBufHdr bufmgr.c' => 'buffer header',
	'LWLockWaitListLock lwlock.c' => 'wait for an LWLock');
for my $place (sort keys %advice)
{
	my ($function, $file) = split ' ', $place;
	like(Spinstress::Trace::Advice::advice({ function => $function, file => $file }),
		qr/\Q$advice{$place}/, "advice on $place");
}

fails(finish(start(['trace'], env => { PATH => '/nonexistent' })), 1, 'needs bpftrace', 'without bpftrace, it says so');

if (my $obstacle = Spinstress::Trace::Probes::obstacle())
{
	SKIP: { skip $obstacle =~ s/\n//r, 1 }
	done_testing();
	exit;
}

my ($busy, $idle) = map { TestServer->new(%$_) }
  { shared_preload_libraries => 'pg_stat_statements', 'pg_stat_statements.track' => 'all' }, {};

sub trace
{
	my (@arguments) = @_;
	my $result = spinstress(qw(trace --json --duration 1s), @arguments);

	return $result->{status} == 0 ? decode_json($result->{stdout}) : die $result->{stderr};
}

sub under_load
{
	my ($sql, $code) = @_;
	my @sessions = map { $busy->{cluster}->session->submit("DO \$\$ BEGIN LOOP $sql; END LOOP; END \$\$") } 1 .. 4;

	$code->();
	kill 'TERM', map { $_->{pid} } @sessions;
	$_->answer for @sessions;
	return;
}

# A short trace can miss a rare wait, and any wait on a machine that has other work.
sub trace_until
{
	my ($test, @arguments) = @_;
	return wait_until(
		'a wait is seen',
		sub {
			first { $test->() } trace(@arguments);
		});
}

sub first_site
{
	return trace_until(sub { @{ $_->{sites} } }, '--pid', $busy->{postmaster})->{sites}[0];
}

sub bpftraces_of
{
	my ($pid) = @_;
	my @children = split ' ', eval { read_file("/proc/$pid/task/$pid/children") } // '';

	return map {
		(eval { read_file("/proc/$_/cmdline") } // '') =~ /^\S*bpftrace\0.*uprobe/s
		  ? $_
		  : bpftraces_of($_)
	} @children;
}

fails(
	spinstress('trace'), 1,
	qr/several clusters.*--pid $idle->{postmaster} /s,
	'with several clusters, one must be named');
fails(spinstress('trace', '--pid', $busy->{bystander}{pid}), 1, 'is not a postmaster', 'by its postmaster');

under_load(
	'PERFORM 1',
	sub {
		my $site = first_site();
		like(
			"$site->{function} $site->{file}",
			qr/^(?:pgss_store )?.*pg_stat_statements/,
			'the entry of pg_stat_statements');
		ok($site->{line} > 0, 'with its line') if $busy->query('SHOW server_version_num') < 190_000;
	});

under_load(
	'PERFORM max(greatest(' . join(',', ('pg_current_wal_insert_lsn()') x 10) . ')) FROM generate_series(1, 1000)',
	sub {
		my $trace = trace_until(sub { @{ $_->{sites} } && $_->{samples} }, '-d', $busy->conninfo);
		my $shares = 0;

		$shares += $_->{share} for @{ $trace->{sites} };
		is($trace->{sites}[0]{function}, 'GetXLogInsertRecPtr', 'the WAL insert position');
		ok($trace->{spin_share} > 0 && $trace->{spin_share} < 1 && abs($shares - 1) < 1e-9,
			'with shares that are possible');

		my @in_words = (qw(trace --duration 1s --pid), $busy->{postmaster});
		like(
			flowed(
				wait_until(
					'a wait is seen',
					sub {
						first { /waiting in/ } spinstress(@in_words)->{stdout};
					})),
			qr/GetXLogInsertRecPtr .* guards the WAL insert position/,
			'and in words');

		$trace = trace('-d', $idle->conninfo);
		is_deeply([ @$trace{qw(spin_share sites)} ], [ 0, [] ], 'an idle cluster beside it does not spin');

		# bpftrace is stopped, so that it cannot end by itself.
		my $child = start([ qw(trace --duration 1s --pid), $busy->{postmaster} ]);
		my $bpftrace = wait_until('the probe is under way', sub { (bpftraces_of($child->{pid}))[0] });
		TestServer::freeze($bpftrace);
		kill 'KILL', $child->{pid};
		finish($child);
		ok(wait_until('bpftrace is gone', sub { !is_alive($bpftrace) }), 'SIGKILL leaves no probe attached');
	});

$busy->start_run('lwlock', workers => 4, workload => 'hold=200ns');
is(first_site()->{function}, 'LWLockWaitListLock', q{an LWLock's wait list});
kill 'INT', $busy->{caller}{pid};
$busy->answer;

like(
	flowed(
		Spinstress::Trace::Advice::text(
			{ spin_share => 0, samples => 0, busy_cpus => 2, seconds => 10, sites => [] }, 'It')),
	qr/^Spinning is negligible\./,
	'no spinning is said plainly');

done_testing();
