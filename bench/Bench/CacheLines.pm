package Bench::CacheLines;

# What lockstat says of planted writes, whether it finds changes where there are none, and how its estimate compares with
# what large machines have reached.

use strict;
use warnings;

use List::Util qw(first pairs);
use Time::HiRes qw(time);

use Bench::Common qw(:all);
use ProbeLibrary;
use Spinstress::Json qw(from_json);
use Spinstress::Results::LineChanges;
use Spinstress::System qw(write_file);

my $REPORTS = 20;

my $PARTITIONS = <<'END';
CREATE TABLE t (a int) PARTITION BY HASH (a);
SELECT format('CREATE TABLE t_%%s PARTITION OF t FOR VALUES WITH (MODULUS %1$d, REMAINDER %%s)', i, i)
FROM generate_series(0, %1$d - 1) i \gexec
END
my $ROWS = "INSERT INTO t SELECT generate_series(1, 1000);\nVACUUM ANALYZE t;\n";

my %COUNT =
  (script => 'SELECT count(*) FROM t;', set => [qw(max_locks_per_transaction=256 max_parallel_workers_per_gather=0)]);
my %LEAF = (
	init => "CREATE INDEX ON pgbench_accounts (bid);\nANALYZE pgbench_accounts;\n",
	script => 'SELECT count(*) FROM pgbench_accounts WHERE bid = 0;');
my $DESCRIPTOR = qr/^descriptor of page \d+ of pgbench_accounts_bid_idx/;

# Tomas Vondra's loads, which docs/benchmarks.md cites.  Each has its "peak", with the bottleneck's name and the factor by
# which the estimate may be off, or else the throughput that it had "reached" without levelling off.
my @PUBLISHED = (
	'100 partitions' =>
	  { %COUNT, init => sprintf($PARTITIONS, 100) . $ROWS, peak => 58_703, factor => 2, name => qr/^LockManager/ },
	'1,000 partitions' =>
	  { %COUNT, init => sprintf($PARTITIONS, 1000) . $ROWS, peak => 7221, factor => 2, name => qr/^LockManager/ },
	'leaf page, with checksums' =>
	  { %LEAF, set => ['wal_log_hints=on'], peak => 1_062_150, factor => 3, name => $DESCRIPTOR },
	'leaf page, without checksums' => { %LEAF, peak => 1_862_008, factor => 3 },
	'no partitions' => { %COUNT, init => "CREATE TABLE t (a int);\n$ROWS", reached => 2_035_811 },
	'select-only, scale 100' => { builtin => 'select-only', scale => 100, reached => 3_785_195 });
my %PUBLISHED = @PUBLISHED;

my @COMPARED = (
	{ builtin => 'tpcb-like', scale => 10 },
	{ builtin => 'select-only', scale => 10 },
	{ builtin => 'simple-update' },
	{
		init => "CREATE TABLE events (id serial PRIMARY KEY, v int);\n",
		script => 'INSERT INTO events (v) SELECT generate_series(1, 5);'
	},
	$PUBLISHED{'100 partitions'});

sub _arguments
{
	my ($load) = @_;

	write_file("$scratch/lines.sql", $load->{init}) if $load->{init};
	return (
		'--scale',
		$load->{scale} // 1,
		$load->{builtin} ? ('--builtin', $load->{builtin}) : ('--script', (script($load->{script}))[1]),
		$load->{init} ? ('--init', "$scratch/lines.sql") : (),
		map { ('--set', $_) } @{ $load->{set} // [] });
}

sub _lockstat
{
	my ($load) = @_;
	return from_json(spinstress(qw(lockstat --json), _arguments($load)) =~ s/^[^{]*//r);
}

sub planted
{
	my $profile = _lockstat(
		{
			init => ProbeLibrary::declarations($installation, $server->{cluster}{directory}, @ProbeLibrary::WRITES),
			script => 'SELECT planted_atomics(0, 1), planted_atomics(64, 37), planted_stores(128, 1000),'
			  . ' planted_stores(1024 + 32 * (:client_id % 16), 8);'
		});
	my $at = sub {
		my $name = "planted_writes at offset $_[0]";
		return (first { $_->{name} eq $name } @{ $profile->{cache_lines} }) // { writes => 0 };
	};

	show("$_->[1] planted writes", $at->($_->[0])->{writes}, ($_->[1]) x 2) for pairs 0 => 1, 64 => 37, 128 => 1000;
	show('planted false sharing is found', 0 + !!$at->(1024)->{false_sharing}, 1, 1);
	show('true sharing is taken for false', 0 + !!$at->(64)->{false_sharing}, 0, 0);
	return;
}

sub unchanged
{
	my ($compared, @changes) = (0);

	for my $number (0 .. $REPORTS - 1)
	{
		my $record = recorded(
			'builds',
			($installation->{pg_config}) x 2,
			qw(--pgbench-only --workers 2 --rounds 1),
			_arguments($COMPARED[ $number % @COMPARED ]));
		my $changes = Spinstress::Results::LineChanges::between(@{ $record->{comparison}{sides} }) // next;

		$compared++;
		push @changes, map { "@$_{qw(name first other)}" } @$changes;
	}
	show('reports that compare the lines', $compared, $REPORTS, $REPORTS);
	show('changes listed', scalar @changes, 0, 0, join '; ', @changes);
	return;
}

# Later versions have the fixes for these bottlenecks.
sub published
{
	return print "  This needs PostgreSQL 17 or older.\n" if ($installation->{version} =~ /(\d+)/)[0] > 17;

	for my $pair (pairs @PUBLISHED)
	{
		my ($title, $load) = @$pair;
		my $began = time;
		my $found = _lockstat($load)->{bottleneck}
		  // { name => 'none', tps => 'Inf', tps_low => 'Inf', tps_high => 'Inf' };
		my $detail = sprintf '%s: %s (%s to %s), %s clients',
		  map { $_ // '-' } @$found{qw(name tps tps_low tps_high clients)};

		if ($load->{peak})
		{
			show(
				"$title: tps / peak",
				$found->{tps} / $load->{peak},
				sprintf('%.2f', 1 / $load->{factor}),
				$load->{factor}, $detail);
			show(
				'  in the range',
				0 + ($found->{tps_low} <= $load->{peak} && $load->{peak} <= $found->{tps_high}),
				1, 1);
			show('  the published bottleneck', 0 + ($found->{name} =~ $load->{name}), 1, 1) if $load->{name};
		}
		else
		{
			show("$title: tps_high / reached", $found->{tps_high} / $load->{reached}, 1, undef, $detail);
		}
		show('  seconds', time - $began, undef, 30);
	}
	return;
}

1;
