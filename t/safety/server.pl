# The server stops or crashes under a run: nothing hangs, and nothing is left.

use strict;
use warnings;

use Test::More;

use TestServer qw(wait_until freeze thaw);

my $server = TestServer->new;
my $cluster = $server->{cluster};

sub no_workers
{
	return wait_until('no worker is left', sub { !$server->workers });
}

# A semaphore set may outlive a crash, but not the next run.
sub recovers
{
	my ($name) = @_;

	unlike($server->new_log, qr/PANIC/, "$name: no PANIC");
	$server->after_start;
	$server->query('SELECT spinstress_run(1, 1)');
	return $server->unharmed($name);
}

my %faults = (
	'fast shutdown' => sub {
		ok($cluster->stop('fast'), $_[0]);
		is(join(' ', $server->leftovers), '', "$_[0]: nothing is left while the server is down");
		$server->restart;
	},
	'immediate shutdown' => sub {
		ok($cluster->stop('immediate'), $_[0]);
		$server->restart;
	},
	'postmaster killed' => sub {
		kill 'KILL', $server->{postmaster};
		ok(no_workers(), $_[0]);
		$server->restart;
	},
	'worker killed' => sub {
		kill 'KILL', ($server->workers)[0]{pid};
		$server->fails_with('lost', qr//, @_);
		wait_until('the server restarts', sub { $server->new_log =~ /reinitializing/ });
	});

for my $strategy ($server->strategies)
{
	for my $fault (sort keys %faults)
	{
		$server->start_run($strategy, workload => 'hold=1us reads=0/100/50');
		$faults{$fault}->("$strategy, $fault");
		recovers("$strategy, $fault");
	}
}

# The late worker has to be thawed to leave, so each fault comes in two halves.
my %signals = (
	'fast shutdown' => 'INT',
	'immediate shutdown' => 'QUIT',
	'postmaster killed' => 'KILL');
for my $fault (sort keys %signals)
{
	my ($late) = $server->start_run_at_gate($server->run_sql('sysv'));
	kill $signals{$fault}, $server->{postmaster};
	ok(wait_until('only the late worker is left', sub { $server->workers <= 1 }), "at the gate, $fault");
	thaw($late->{pid});
	$server->restart;
	recovers("at the gate, $fault");

	$server->start_run_in_launch($server->run_sql('sysv'));
	kill $signals{$fault}, $server->{postmaster};
	thaw($server->{postmaster});
	$server->fails_with('lost', qr//, "in launch, $fault");
	$server->restart;
	recovers("in launch, $fault");
}

# Workers do not rely on their leader to learn that the postmaster has died.
for my $strategy (qw(postgres s_lock futex lwlock mcs))
{
	$server->start_run($strategy);
	my $leader = freeze($server->{caller}{pid});
	kill 'KILL', $server->{postmaster};
	ok(no_workers(), "$strategy, postmaster killed and leader frozen");
	thaw($leader);
	$server->restart;
	recovers("$strategy, postmaster killed and leader frozen");
}

done_testing();
