# Whatever happens to the caller, at whatever stage, the server is unharmed.

use strict;
use warnings;

use Test::More;

use TestServer qw(wait_until thaw is_alive);

my $server = TestServer->new;
my @strategies = $server->strategies;

sub signal_caller
{
	my ($signal) = @_;
	return kill $signal, $server->caller_session->{pid};
}

# Each ends the caller's run, and checks what the caller gets.
my %faults = (
	'cancelled' => sub {
		signal_caller('INT');
		$server->fails_with('57014', qr/user request/, @_);
	},
	'cancelled again and again' => sub {
		my $answer;
		signal_caller('INT') until $answer = $server->{caller}->answer(0.002);
		is($answer->{sqlstate}, '57014', $_[0]);
	},
	'terminated' => sub {
		signal_caller('TERM');
		$server->fails_with('lost', qr/administrator command/, @_);
		$server->drop_caller;
	},
	'client killed' => sub {
		my $pid = $server->{caller}{pid};
		kill 'KILL', $server->{caller}{client};
		ok(wait_until('the caller is gone', sub { !is_alive($pid) }), $_[0]);
		$server->drop_caller;
	});

for my $strategy (@strategies)
{
	my $workload = 'hold=1us reads=0/100/50';

	for my $fault (sort keys %faults)
	{
		$server->start_run($strategy, workload => $workload);
		$faults{$fault}->("$strategy, $fault");
		$server->unharmed("$strategy, $fault");
	}

	$server->caller_session->submit(
		'SET statement_timeout = 100; ' . $server->run_sql($strategy) . '; RESET statement_timeout');
	$server->fails_with('57014', qr/statement timeout/, "$strategy, timed out");
	is(scalar $server->workers, 0, "$strategy: the workers are gone before the caller goes on");
	$server->unharmed("$strategy, timed out");
}

# Before the gate opens, only the locks that own something differ from the rest.
$faults{'timed out'} = sub { $server->fails_with('57014', qr/statement timeout/, @_) };
my @early = qw(sysv lwlock s_lock);
for my $fault (sort keys %faults)
{
	push @early, my $strategy = shift @early;
	my $sql = $server->run_sql($strategy);
	$sql = "SET statement_timeout = :timeout; $sql; RESET statement_timeout" if $fault eq 'timed out';

	$server->start_run_in_launch($sql);
	$faults{$fault}->("in launch, $fault");
	thaw($server->{postmaster});
	$server->unharmed("in launch, $fault");

	my ($late) = $server->start_run_at_gate($sql);
	$faults{$fault}->("at the gate, $fault");
	thaw($late->{pid});
	$server->unharmed("at the gate, $fault");
}

for my $strategy (qw(postgres s_lock sysv lwlock))
{
	my $endless = $server->run_sql($strategy);
	my $short = $server->run_sql($strategy, iters => 10);

	$server->caller_session->submit(<<"END");
DO \$\$ BEGIN PERFORM FROM ($endless) r; EXCEPTION WHEN query_canceled THEN RAISE NOTICE 'then %', ($short); END \$\$
END
	$server->wait_for_workers(3, qr/running/);
	signal_caller('INT');
	$server->fails_with('00000', qr/then 30/, "$strategy runs again in an exception handler");
	$server->unharmed("$strategy, exception block");

	$server->{caller}->query('BEGIN; SAVEPOINT s');
	$server->start_run($strategy);
	$faults{cancelled}->("$strategy, cancelled in a savepoint");
	is($server->{caller}->query('ROLLBACK TO s; SELECT count(*) FROM spinstress_last_workers()'),
		0, 'a failed run leaves no last run');
	is($server->{caller}->query($short), 30, "$strategy runs again in the same transaction");
	$server->unharmed("$strategy, savepoint, with the transaction still open");
	$server->{caller}->query('COMMIT');
}

done_testing();
