package Bench::Agreement;

# Whether "builds" gives the throughput and the ratio of plain pgbench, on loads that are unlike each other.

use strict;
use warnings;

use List::Util qw(pairs sum0);

use Bench::Common qw(:all);
use Spinstress::Server::Pgbench;
use Spinstress::System qw(write_file run);

# Plain pgbench makes so many runs of so many seconds on each side, half before the report and half after it.
my ($PLAIN_RUNS, $PLAIN_SECONDS, $STUDENTS_T) = (10, 3, 2.26);

# For each load: its clients, the setting that side B has, and its script or the name of a built-in one.
my @LOADS = (
	reading => [ 2, 'plan_cache_mode=force_custom_plan', 'select-only' ],
	writing => [ 2, 'wal_compression=on', 'tpcb-like' ],
	contended => [ 8, 'synchronous_commit=off', "UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;\n" ],
	sleeping => [ 8, 'geqo=off', <<'END' ],
SELECT current_setting('geqo')::bool::int AS listens \gset
\if :listens
LISTEN a;
\endif
NOTIFY a;
\sleep 10 ms
END
	failing => [ 4, 'default_transaction_isolation=serializable', <<'END' ],
\set r random(1, 10)
BEGIN;
UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;
\if :r = 1
ROLLBACK;
\else
COMMIT;
\endif
END
	'rarely slow' => [ 2, 'geqo=off', <<'END' ]);
SELECT CASE WHEN current_setting('geqo')::bool THEN (SELECT count(*) FROM generate_series(1, 3000))
            WHEN random() < 0.005 THEN length(pg_sleep(0.1)::text) END;
END

# Pairs of the two servers' passes a second, which take turns to go first.
sub _plain_pairs
{
	my ($servers, @arguments) = @_;
	my @command = ($installation->program('pgbench'), qw(-n -M prepared -T), $PLAIN_SECONDS, @arguments);
	my $rate = sub { (run(\@command, env => $servers->[ $_[0] ]{cluster}->env) =~ /^tps = ([\d.]+)/m)[0] };

	return map {
		my %rates = map { ($_ => $rate->($_)) } $_ % 2 ? (0, 1) : (1, 0);
		[ @rates{ 0, 1 } ]
	} 1 .. $PLAIN_RUNS / 2;
}

sub _compare
{
	my ($name, $clients, $setting, $script) = @_;
	my %options = (pgbench => 1, scale => 10, workers => [$clients], settings => { B => { split /=/, $setting } });
	my @servers = map { Spinstress::Server::Pgbench::start_server($installation, \%options, $_) } qw(A B);
	my @load = $script =~ /\n/ ? ('--script', "$scratch/load.sql") : ('--builtin', $script);
	my @plain = ($load[0] =~ s/script/file/r, $load[1], -c => $clients, -j => $clients);

	write_file("$scratch/load.sql", $script);
	for my $env (map { $_->{cluster}->env } @servers)
	{
		run([ $installation->program('pgbench'), @$_ ], env => $env) for [qw(-i -q -s 10)], [ qw(-n -T 3), @plain ];
	}

	my @pairs = _plain_pairs(\@servers, @plain);
	my $record = recorded(
		'builds',
		($installation->{pg_config}) x 2,
		qw(--pgbench-only --time-limit 30s --workers),
		$clients, '--set', "B:$setting", @load);
	push @pairs, _plain_pairs(\@servers, @plain);

	my ($base, $verdict) = @{ $record->{verdicts} };
	my @means = map { my $side = $_; sum0(map { $_->[$side] } @pairs) / @pairs } 0, 1;
	my $ratio = $means[1] / $means[0];
	my $error = sqrt(sum0(map { ($_->[1] / $means[1] - $_->[0] / $means[0])**2 } @pairs) / @pairs / $#pairs);

	show("$name: plain pgbench's ratio", $ratio, map { sprintf '%.3f', $_ } @$verdict{qw(ci_low ci_high)});
	show('  its own margin (%)', 100 * $STUDENTS_T * $error, undef, undef, 'ours is ' . interval($verdict));
	show('  throughput of A, ours / its', $base->{ops_per_s} / $means[0],
		undef, undef, sprintf 'of %.0f a second; %s', $means[0], $record->{passes}[0]{pinned} ? 'pinned' : 'unpinned');
	return;
}

sub loads
{
	_compare($_->key, @{ $_->value }) for pairs @LOADS;
	return;
}

1;
