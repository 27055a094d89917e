# As root, a trace names the holder of an LWLock, its function, and why it holds so long.

use strict;
use warnings;

use Test::More;

use Spinstress::System qw(read_file run);
use Spinstress::Trace::Probe::Prerequisites;
use Spinstress::Trace::Probe::Run;
use TestCommand qw(start traced);
use TestServer qw(wait_until freeze thaw);

if (my $missing = Spinstress::Trace::Probe::Prerequisites::missing())
{
	plan skip_all => "the probes cannot run: $missing->{message}";
}

my $server = TestServer->new;
my $cluster = $server->{cluster};
my @pid = ('--pid', $server->{postmaster});

$server->load_probe(
	map { "probe_$_ RETURNS void" } 'hog(bool, "char", int, int)',
	'hog_to_the_end(int, int)',
	'hog_page(regclass, int, int)',
	'take_lwlock(bool, int)',
	'faulting_lock()');
$server->query('CREATE TABLE t AS SELECT 1 AS v');

# Trace while sessions repeat these statements.  Returns the trace, and their pids.
sub trace_of
{
	my (@statements) = @_;
	my @sessions = map { $cluster->session } @statements;

	$sessions[$_]->submit("SELECT $statements[$_] \\watch 0.001") for 0 .. $#sessions;

	# Their output has to go somewhere.
	my $child = start([ qw(trace --json --duration 2500ms), @pid ]);
	wait_until('the trace has ended', sub { $_->answer(0) for @sessions; -s $child->{stdout}->filename });
	kill 'TERM', map { $_->{pid} } @sessions;
	$_->answer for @sessions;
	return (traced($child), map { $_->{pid} } @sessions);
}

sub blamed
{
	my ($trace) = @_;
	return [ map { [ @$_{qw(pid function)}, $_->{event} =~ s/^Buffer.*/Buffer/r, $_->{reason} =~ /mostly (.*)\./ ] }
		  @{ $trace->{culprits} } ];
}

my %why = (s => 'asleep', r => 'running', f => 'taking page faults');
for my $how (sort keys %why)
{
	my ($trace, $pid) = trace_of("probe_hog(true, '$how', 5000, 5000)", ('1') x 4);

	is_deeply(
		blamed($trace),
		[ [ $pid, qw(probe_hog ProcArray), $why{$how} ] ],
		"a holder of ProcArrayLock that is $why{$how}") or diag explain $trace;
	next if $how ne 's';
	cmp_ok($trace->{culprits}[0]{share}, '>', 0.9, 'is charged with the waiting');
	like($trace->{culprits}[0]{query}, qr/^SELECT probe_hog\(\?, \?, \?, \?\)/, 'its query is shown, masked');
	like($trace->{headline}, qr/Process $pid \(application "psql"\) is to blame/, 'and the headline names it');
}

{
	my @sessions = map { $cluster->session } 0 .. 5;
	my ($cpu) = read_file('/proc/self/status') =~ /^Cpus_allowed_list:\s*(\d+)/m;
	my ($holder, @rivals) = @sessions;

	run([ 'taskset', '-pc', $cpu, $_->{pid} ]) for @sessions;
	$holder->submit(q{DO $$ BEGIN LOOP PERFORM probe_hog(false, 'r', 200000, 50000); END LOOP; END $$});
	$_->submit('DO $$ BEGIN LOOP END LOOP; END $$') for @rivals;

	my ($trace) = trace_of(('probe_take_lwlock(true, 1)') x 2);

	is_deeply(
		blamed($trace),
		[ [ $holder->{pid}, qw(probe_hog OidGen), 'waiting for a CPU' ] ],
		'a holder that shares its CPU');
	kill 'TERM', map { $_->{pid} } @sessions;
	$_->answer for @sessions;
}

{
	# Each waiter wakes the next.
	my ($trace, @pids) = trace_of(
		"probe_hog(false, 's', 30000, 100000)",
		'probe_hog_to_the_end(15000, 130000)',
		('probe_take_lwlock(true, 1)') x 5);
	my ($first, $second) = map { $_->{share} } @{ $trace->{culprits} };

	is_deeply(
		[ map { @$_[ 0, 1 ] } @{ blamed($trace) } ],
		[ $pids[0], 'probe_hog', $pids[1], 'HoldToTheEnd' ],
		'of two holders, the longer comes first, and a function that jumps to its release is named too'
	) or diag explain $trace;
	cmp_ok($first + $second, '>', 0.85, 'those who only pass the lock on are not charged');
}

{
	my ($trace, $pid) = trace_of("probe_hog_page('t', 5000, 5000)", ('v FROM t') x 3);

	is_deeply(
		[ map { @$_[ 0 .. 2 ] } @{ blamed($trace) } ],
		[ $pid, qw(probe_hog_page Buffer) ],
		q{the holder of a page's lock});
	like($trace->{culprits}[0]{reason}, qr/of the time(?:, mostly asleep)?\.\z/, 'has the right reason, or none');
}

{
	my ($trace) = trace_of(("probe_hog(false, 's', 2000, 0)") x 6);

	is_deeply(
		[ $trace->{culprits}, @{ $trace->{holders}[0] }{qw(event function why)} ],
		[ [], qw(OidGen probe_hog asleep) ],
		'among equal sessions there is no root blocker, but the function is named');
	like($trace->{headline}, qr/No one session is shown/, 'as the headline says');
}

{
	my ($trace) = trace_of(('probe_take_lwlock(false, 1000000)') x 2);

	like($trace->{headline}, qr/shows no wait event: .* most of all in probe_take_lwlock/, 'readers that never wait');
	ok($trace->{lwlock_share} > 0.15 && $trace->{lwlock_share} < 1, 'have their cost on the CPU');
}

$server->while_looping(
	[ ('PERFORM probe_faulting_lock() FROM generate_series(1, 100); PERFORM pg_sleep(0.01)') x 3 ],
	sub {
		my $trace = traced('2s', @pid);

		like(
			$trace->{sites}[0]{advice},
			qr/^The lock in probe_faulting_lock.* page faults a second/,
			q{a spinlock's holders that take page faults});
		is($trace->{next}, 'spinstress report --pgbench', 'and the next command for a spinlock');
	});

# The samples get no answer here, so all comes from the processes' memory.
for my $how (qw(s r))
{
	my ($holder, $waiter) = map { $cluster->session } 1, 2;

	$holder->submit("SELECT probe_hog(true, '$how', 600000000, 0)");
	wait_until('it holds', sub { !$waiter->submit('SELECT 1')->answer(0.3) });

	my $trace = traced('2s', @pid);

	is_deeply(
		[ !!$trace->{stuck}, blamed($trace), @{ $trace->{culprits}[0] }{qw(user database query statement)} ],
		[
			1,
			[ [ $holder->{pid}, qw(probe_hog ProcArray), $why{$how} ] ],
			qw(postgres postgres),
			'SELECT probe_hog(?, ?, ?, ?) ;', undef
		],
		"a holder that is $why{$how}, and never lets go");
	kill 'TERM', $holder->{pid};
	$_->answer for $holder, $waiter;
}

{
	my ($holder, $waiter) = map { $cluster->session } 1, 2;

	$server->wait_for_sleep($holder->submit(q{SELECT probe_hog(true, 's', 2000000, 0)}));
	freeze($holder->{pid});
	$waiter->submit('SELECT 1');

	my $statement = traced('3s', @pid)->{next};

	is($statement, "kill -CONT $holder->{pid}", 'a holder that has been stopped');
	run([ 'sh', '-c', $statement ]);
	is_deeply(
		[ map { $_->answer->{sqlstate} } $holder, $waiter ],
		[ ('00000') x 2 ],
		'goes on after that, and so does its waiter');
	thaw($holder->{pid});
}

{
	my $slow = TestServer->new_with_slow_disk;
	my @sessions = map { $slow->{cluster}->session } 1 .. 3;

	$slow->{cluster}->mark('slow_disk');
	$_->submit(q{SELECT pg_logical_emit_message(true, 'a', 'b')}) for @sessions;
	$slow->wait_for_events(1, qw(WALSync WalSync));

	my $trace = traced('3s', '--pid', $slow->{postmaster});

	is_deeply(
		[ (map { @$_{qw(kind pid)} } @{ $trace->{culprits} }), $trace->{next} ],
		[ 'disk', undef, undef ],
		'a holder that waits for the disk is not to blame');
	unlink "$slow->{cluster}{data}/slow_disk";
}

{
	local $Spinstress::Trace::Probe::Lwlocks::WAKE_UPS_PER_SECOND = 1;

	$server->while_looping(
		[ (q{PERFORM probe_hog(false, 's', 1000, 1000)}) x 3 ],
		sub {
			my $trace = Spinstress::Trace::Probe::Run::trace($server->{postmaster}, 60);
			ok( $trace->{lwlocks}{is_spent} && $trace->{seconds} < 60,
				'the probes end when they have spent their budget');
		});
}

done_testing();
