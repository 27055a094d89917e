# The built-in loads, their mixing, and --connect.

use strict;
use warnings;

use List::Util qw(all);
use Test::More;

use ProbeLibrary;
use ShortLongRuns;
use Spinstress::Command::Arguments;
use Spinstress::Command::Arguments::Table qw(command);
use Spinstress::Pgbench::Load;
use Spinstress::Pgbench::Program;
use Spinstress::Pgbench::Tally;
use Spinstress::Server::Installation;
use Spinstress::System qw(read_file write_file);
use TestCommand qw(spinstress clusters record flowed $SCRATCH);

my $stock = Spinstress::Server::Installation->new;

# Return the Spinstress::Pgbench::Load that these options describe, and a session in its server.
sub load
{
	my (@arguments) = @_;
	my ($options) = Spinstress::Command::Arguments::parse(command('lockstat'), @arguments);
	my $server = Spinstress::Pgbench::Program::start_server($stock, $options);

	return (Spinstress::Pgbench::Load->new($options, $server, $stock), $server->{cluster}->plain_session);
}

# Run at least this many transactions, and return their Spinstress::Pgbench::Tally.
sub run_for
{
	my ($load, $clients, $transactions) = @_;
	my $tally = Spinstress::Pgbench::Tally->new;

	$load->start(clients => $clients, prewarm => 1);
	$tally->add($load->slice(0.2, each_stops => 1)) while $tally->total('all_transactions') < $transactions;
	$load->stop;
	return $tally;
}

# Could so many of some trials have this probability?  A true one is refused about once in a million times.
sub has_share
{
	my ($count, $trials, $probability, $name) = @_;
	my $expected = $trials * $probability;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return cmp_ok(abs($count - $expected), '<', 2 + 5 * sqrt($expected * (1 - $probability)), $name);
}

{
	my ($load, $session) = load(qw(--builtin tpcc-like@3 --builtin simple-update --builtin lwlock@0));
	my $count = sub { $session->query("SELECT count(*) FROM $_[0]") };
	my $consistency = read_file('t/data/tpcc-consistency.sql');

	is($load->{pgbench}->name, 'pgbench tpcc-like@3 simple-update lwlock@0, scale 2', 'a mix has all the names');
	is( join(' ', map { $count->($_) } qw(warehouse district customer history orders new_order stock item)),
		'2 20 60000 60000 60000 18000 200000 100000',
		q{the tables have the specification's sizes});

	my $tally = run_for($load, 8, 3000);
	my $updates = $count->('pgbench_history');
	my $runs = $tally->total('all_transactions') - $updates;
	my $orders = $count->('orders WHERE o_id > 3000');
	my $payments = $count->('history') - 60_000;
	my $lines = $count->('order_line WHERE ol_o_id > 3000');

	is($tally->total('failed'), 0, 'eight clients on two warehouses meet no deadlock');
	is($session->query($consistency), '', 'and leave all consistency conditions met');
	has_share($updates, $runs + $updates, 1 / 4, 'built-in loads are mixed by their weights');
	has_share($orders, $runs, 0.45 * 0.99, 'New-Order has its share');
	has_share($payments, $runs, 0.43, 'so has Payment');
	has_share($count->('orders WHERE o_id > 2100 AND o_carrier_id IS NOT NULL') / 10, $runs, 0.04, 'and Delivery');
	has_share($count->('history WHERE h_w_id <> h_c_w_id'), $payments, 0.15, 'some customers pay elsewhere');
	has_share($count->('order_line WHERE ol_supply_w_id <> ol_w_id'), $lines, 0.01, 'some items come from elsewhere');
	is($session->query('SELECT sum(s_order_cnt) FROM stock'), $lines, 'each line that was kept has changed the stock');

	# NURand() sets each of the lowest bits in three of four draws.  Without it, an eighth would have the last three set.
	has_share($count->('order_line WHERE ol_o_id > 3000 AND (ol_i_id - 7912) & 7 = 7'),
		$lines, 27 / 64, 'items are skewed');

	$session->query('UPDATE history SET h_amount = 11 WHERE (h_w_id, h_d_id, h_c_id) = (1, 1, 1)');
	is($session->query($consistency), '8 9 10', 'a wrong amount would be found');
}

# This script fails if its backend has run it before.  It would wait for ever if a client kept its connection between two
# slices.
write_file("$SCRATCH/init.sql", 'CREATE TABLE seen (pid int, name text);');
write_file("$SCRATCH/once.sql", <<'END');
CREATE TEMP TABLE mine ();
SELECT pg_advisory_lock(1);
INSERT INTO seen VALUES (pg_backend_pid(), current_setting('application_name'));
END

{
	my ($load, $session) = load(qw(--connect --scale 1 --init), "$SCRATCH/init.sql", '--script', "$SCRATCH/once.sql");
	my $transactions = run_for($load, 3, 20)->total('all_transactions');

	is( $session->query('SELECT count(*), count(DISTINCT pid), count(DISTINCT name) FROM seen'),
		"$transactions|$transactions|3",
		'with --connect, each transaction is counted, and has a backend of its own');
}

# Each transaction holds one lock for 0.1 s, asleep, so the other clients wait for it.
{
	write_file("$SCRATCH/init.sql", ProbeLibrary::declarations($stock, $SCRATCH, @ProbeLibrary::PLANTED));
	write_file("$SCRATCH/queue.sql", "SELECT planted_exclusive('Planted', 1, 0, 1, -100000000);\n");
	my $result = spinstress(
		qw(report --pgbench-only --connect --init init.sql --script queue.sql --scale 1),
		qw(--workers 4 --rounds 1 --strategy lwlock_adaptive -o connect));

	is($result->{status}, 0, 'strategies can be compared with --connect') or diag $result->{stderr};
	ok((all { $_->{contended} > $_->{acquisitions} / 2 } @{ record('connect')->{runs} }),
		'with the waits of backends that have exited');
	like(
		flowed($result->{stdout}),
		qr/queue\.sql, scale 1, connecting for each transaction.* --connect/,
		'and the report says so');
}

is(clusters(), '', 'no cluster is left');

done_testing();
