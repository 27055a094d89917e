package Bench::Lwlocks;

# Spinning for an LWLock: what it gains in a real server, and what it costs.

use strict;
use warnings;

use List::Util qw(first);

use Bench::Common qw(:all);
use Spinstress::System qw(run write_file);

# The second is the third with a fixed number of spins.
my @STRATEGIES = ('lwlock', 'lwlock spins=56 count=300ns', 'lwlock_adaptive');

# A transaction with over 64 subtransactions stays open, so readers look up the parent of each
# newer row's transaction.  Those take more pages of pg_subtrans than its cache had before version 17.
my $OVERFLOW = <<'END';
CREATE TABLE orders (id int PRIMARY KEY, total int);
CREATE TABLE jobs (id int);
CREATE FUNCTION load(target regclass, rows int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    id int;
BEGIN
    FOR id IN SELECT g FROM generate_series(1, rows) g ORDER BY random() LOOP
        BEGIN
            EXECUTE format('INSERT INTO %s VALUES ($1)', target) USING id;
        EXCEPTION WHEN unique_violation THEN NULL;
        END;
    END LOOP;
END $$;
BEGIN;
SELECT load('jobs', 100);
PREPARE TRANSACTION 'long';
SELECT load('orders', 100000);
END

# Return the arguments for a load of our own.
sub _load
{
	my ($name, $init, $script) = @_;

	write_file("$scratch/$name-init.sql", $init);
	write_file("$scratch/$name.sql", $script);
	return (qw(--scale 1 --set max_prepared_transactions=1 --init),
		"$scratch/$name-init.sql", '--script', "$scratch/$name.sql");
}

sub _show_load
{
	my ($name, $target, @arguments) = @_;
	my $record = recorded(qw(report --pgbench-only), (map { ('--strategy', $_) } @STRATEGIES), @arguments);

	for my $verdict (grep { $_->{candidate} > 1 } @{ $record->{verdicts} })
	{
		my ($base, $own) = map {
			my $candidate = $_;
			first { $_->{workers} == $verdict->{workers} && $_->{candidate} == $candidate } @{ $record->{passes} }
		} 1, $verdict->{candidate};
		my $adapts = $verdict->{candidate} == @STRATEGIES;

		show(
			"$name, $verdict->{workers} clients, " . ($adapts ? 'adaptive' : 'fixed'),
			$verdict->{speedup},
			$adapts ? $target : undef,
			undef,
			sprintf '%s; CPU %.2f, p99 %.2f',
			interval($verdict),
			map { $own->{$_} / $base->{$_} } qw(cpu_ns latency_p99_ns));
	}
	return;
}

sub loads
{
	my @overflow = _load(
		overflow => $OVERFLOW,
		"\\set id random(1, 99900)\nSELECT count(total) FROM orders WHERE id BETWEEN :id AND :id + 99;\n");
	my @inserts = _load(
		inserts => 'CREATE TABLE t (id bigserial PRIMARY KEY, v int);',
		"INSERT INTO t (v) SELECT generate_series(1, 100);\n");

	for my $load (
		[ lwlock => 1.3, qw(--builtin lwlock) ],
		[ overflow => 1.15, @overflow ],
		[ inserts => undef, @inserts ],
		map { [ $_ => 0.99, '--builtin', $_ ] } qw(select-only tpcb-like))
	{
		my ($name, $target, @arguments) = @$load;
		my $is_ordinary = ($target // 1) < 1;

		# The inserts write so much WAL that their runs have to include checkpoints.
		my @limits = $is_ordinary ? qw(60s 150s) : $name eq 'inserts' ? qw(5min 5min) : qw(30s 75s);

		_show_load($name, $target, @arguments, qw(--workers 2 --time-limit), $limits[0]);
		_show_load($name, $is_ordinary ? $target : undef, @arguments, qw(--workers 32 --time-limit), $limits[1]);
	}
	return;
}

# The loads that patches are judged on, each with a client for each CPU and with many.
sub judged_loads
{
	my @partitions = qw(--scale 1 --init examples/partitions/schema.sql --script examples/partitions/load.sql);

	for my $load (
		[ 'tpcc-like', qw(--builtin tpcc-like) ],
		[ 'connecting', qw(--builtin select-only --connect) ],
		[ '300 partitions', @partitions ])
	{
		my ($name, @arguments) = @$load;

		_show_load($name, 0.99, @arguments, qw(--workers 2 --time-limit 60s));
		_show_load($name, 0.99, @arguments, qw(--workers 32 --time-limit 90s));
	}
	return;
}

sub warehouses
{
	for my $count (1, 8)
	{
		my @files = map { ('-f', "loads/tpcc-like-$_.sql") } qw(tables procedures);
		my @psql = ($installation->program('psql'), qw(-X -q -v ON_ERROR_STOP=1 -v), "scale=$count", "tpcc$count");

		$session->query("CREATE DATABASE tpcc$count");
		my $seconds = seconds_for(sub { run([ @psql, @files ], env => $server->{cluster}->env) });
		show("seconds for each of $count warehouses", $seconds / $count, undef, 10);
	}
	return;
}

# Return the acquisitions a second and the longest wait of one mode, in a run of the microbenchmark.
sub _mode
{
	my ($mode, $workers, $strategy, $workload) = @_;
	my ($result, $modes) = $server->measure(
		{ workers => $workers, strategy => $strategy, workload => "$workload latency=on", duration => '100ms' });
	my $own = first { $_->{mode} eq $mode } @$modes;

	return {
		rate => 1 + 1000 * $own->{acquisitions} / $result->{elapsed_ms},
		longest => 1 + ($own->{wait_max_ns} // 0) / 1000
	};
}

# Worker 1 writes and the others read, or all write.
sub costs
{
	for my $case (
		[ 2, 'reads=0/100 hold=1us think=100ns' ],
		[ 8, 'reads=0/100 hold=1us think=2us' ],
		[ 2, 'hold=20us think=20us' ],
		[ 8, 'hold=20us think=20us' ])
	{
		my ($workers, $workload) = @$case;

		print "  $workers workers, $workload\n";
		for my $figure (
			[ write => 'rate', 'writes a second' ],
			[ write => 'longest', q{a writer's longest wait (us)} ],
			$workload =~ /reads/ ? [ read => 'rate', 'reads a second' ] : ())
		{
			my ($mode, $key, $name) = @$figure;

			show_ratio(
				"  $name",
				undef,
				(   map {
						my $strategy = $_;
						sub { _mode($mode, $workers, $strategy, $workload)->{$key} }
					} @STRATEGIES[ -1, 0 ]),
				21);
		}
	}
	return;
}

1;
