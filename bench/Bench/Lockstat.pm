package Bench::Lockstat;

# What lockstat says of planted locks, and what its counting costs.

use strict;
use warnings;

use List::Util qw(first max);

use Bench::Common qw(:all);
use ProbeLibrary;
use Spinstress::Json qw(from_json);
use Spinstress::Lockstat::Counters;
use Spinstress::System qw(read_file write_file);

# Return the options of a load with the planted functions and these lines.
sub _load
{
	my (@lines) = @_;
	my $init = "$scratch/planted.sql";

	write_file($init, ProbeLibrary::declarations($installation, $server->{cluster}{directory}, @ProbeLibrary::PLANTED));
	return ('--init', $init, qw(--scale 1 --script), (script(@lines))[1]);
}

# Return the locks of a run by their names.
sub _locks
{
	my (@arguments) = @_;
	return { map { ($_->{name} => $_) }
		  @{ from_json(spinstress(qw(lockstat --json), @arguments) =~ s/^[^{]*//r)->{locks} } };
}

# Time one of this many repetitions that a call makes, in a server that counts nothing.
sub _ns_each
{
	my ($call, $times) = @_;
	my $query = sub { $session->query(sprintf "SELECT $call", $times) };

	return median(map { seconds_for($query) * 1e9 / $times } 1 .. 9);
}

# What a planted hold adds to a loop is a little more than was asked for.
sub _true_hold
{
	my ($ns) = @_;
	my ($with, $without) = map { _ns_each("planted_exclusive('True', 1, 0, %d, $_)", 1e8 / $ns) } $ns, 0;

	return $with - $without;
}

sub holds
{
	my @holds = (1000, 10_000, 300_000);
	my @load = _load(
		(map { "SELECT planted_exclusive('Hold$_', 1, 0, 3, $_);" } @holds),
		'\set rare random(1, 100) / 100',
		q{SELECT planted_exclusive('Mixed', 1, 0, 1, 1000 + :rare * 400000), planted_spinlock(37);},
		q{SELECT planted_nest('Nest', 2, 0, 200);});

	ProbeLibrary::create_functions($server->{cluster}, $session, @ProbeLibrary::PLANTED);
	for my $clients (2, 16)
	{
		my $lock = _locks(@load, '--workers', $clients);

		show("$clients clients: count of an LWLock", $lock->{Hold1000}{exclusive} / 3, 0.99, 1.01);
		show('  of a spinlock', $lock->{planted_spinlock}{exclusive} / 37, 0.99, 1.01);
		show(
			"  hold of $_ ns",
			$lock->{"Hold$_"}{hold_ns} / _true_hold($_),
			0.95, 1.05, sprintf '%.0f ns',
			_true_hold($_)) for @holds;
		show('  1 us, but 401 us once in 100', $lock->{Mixed}{hold_ns} / 5000);
		show(
			'  200 other locks within it',
			$lock->{Nest}{hold_ns} / (200 * _ns_each(q{planted_nest('Nest', 2, 0, %d)}, 2e6)),
			0.95, 1.05);
	}
	return;
}

# Compare a lock's ceiling with the highest tps that plain pgbench reaches with any number of clients.
sub ceilings
{
	my %scripts = (
		'300 us' => [q{SELECT planted_exclusive('Tight', 1, 0, 1, 300000);}],
		'2 ms' => [q{SELECT planted_exclusive('Tight', 1, 0, 1, 2000000);}],
		'50 times 10 us' => [q{SELECT planted_exclusive('Tight', 1, 0, 50, 10000);}],
		'500 times 1 us' => [q{SELECT planted_exclusive('Tight', 1, 0, 500, 1000);}],
		'four locks, asleep for 5 ms' =>
		  [ '\set any random(0, 3)', q{SELECT planted_exclusive('Four', 4, :any, 1, -5000000);} ]);

	ProbeLibrary::create_functions($server->{cluster}, $session, @ProbeLibrary::PLANTED);
	for my $name (sort keys %scripts)
	{
		my @lines = @{ $scripts{$name} };
		my $ceiling = (first { $_ } @{ _locks(_load(@lines)) }{qw(Tight Four)})->{ceiling};
		my $reached = max map { pgbench(qw(-n -M prepared -T 3 -j 2 -c), $_, script(@lines)) =~ /^tps = ([\d.]+)/m } 2,
		  4, 16, 90;

		show("$name: ceiling / reached", $ceiling / $reached, 1, 1.1, sprintf '%.0f against %.0f', $ceiling, $reached);
	}
	return;
}

# Return the kilobytes that a client's backend has written to its counters, with a buffer for each of this many pages.
sub _counters_kb
{
	my ($pages) = @_;

	$session->query("DROP TABLE IF EXISTS t; CREATE TABLE t WITH (fillfactor = 10) AS "
		  . "SELECT repeat('x', 800) FROM generate_series(1, $pages); SELECT count(*) FROM t");

	my $pid = $session->query('SELECT pg_backend_pid()');
	my @mappings = read_file("/proc/$pid/smaps") =~ m{^(\S+ rw-s .*/dev/zero.*\n(?:[A-Z].*\n)*)}mg;

	return max map { /^Rss: +(\d+)/m } grep { /^VmFlags:.* nr/m } @mappings;
}

# More samples are taken just after a reset of the counters, so a run has about the length that lockstat gives it.
sub cost
{
	my @counted = map { ('--set', "B:$_") } 'shared_preload_libraries=spinstress_swap', 'spinstress_swap.count=on';

	for my $load (qw(select-only tpcb-like))
	{
		my ($verdict) = pgbench_verdicts('builds', ($installation->{pg_config}) x 2,
			@counted, qw(--pgbench-only --workers 2 --time 12 --rounds 10 --builtin), $load);

		show("$load, counted / not", $verdict->{speedup}, 0.97, undef, interval($verdict));
	}

	$server->{cluster}->configure(shared_buffers => '1GB');
	Spinstress::Lockstat::Counters->new($server);
	$session = $server->session;
	$session->query('RESET search_path; SET client_min_messages = warning');

	my @kb = map { _counters_kb($_) } 10_000, 100_000;
	show('memory with ten times the buffers', $kb[1] / $kb[0], undef, 10, "$kb[1] kB against $kb[0] kB");
	return;
}

1;
