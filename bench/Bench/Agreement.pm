package Bench::Agreement;

# Whether "builds" gives the throughput and the ratio of plain pgbench, on loads that are unlike each other.

use strict;
use warnings;

use List::Util qw(pairs sum0);
use POSIX qw(WNOHANG);
use Time::HiRes qw(sleep);

use Bench::Common qw(:all);
use Spinstress::Cleanup qw(temp_file);
use Spinstress::Json qw(from_json);
use Spinstress::Pgbench::Program;
use Spinstress::System qw(read_file write_file run spawn);

# In seconds: the time for the report to set up, for each of its turns, for its last slice to end, and for a plain run.
my ($SETTING_UP, $TURN, $LAST_SLICE, $PLAIN_RUN) = (10, 2, 0.3, 2);

# For each load: its clients, the setting that build B has, and its script or the name of a built-in one.
my @LOADS = (
	reading => [ 2, 'plan_cache_mode=force_custom_plan', 'select-only' ],
	writing => [ 2, 'wal_compression=on', 'tpcb-like' ],
	contended =>
	  [ 8, 'synchronous_commit=off', "UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;\n" ],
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

# The machine's speed drifts, so the report is suspended again and again for a pair of plain runs.
# Takes the code for a plain run of each build.  Returns the results.json, and the pairs of rates.
sub _interleave
{
	my ($builds, @arguments) = @_;
	my $log = temp_file();
	my @pairs;
	my $pid =
	  spawn([ 'bin/spinstress', @arguments, qw(--force -o), "$scratch/results" ], stdout => $log, stderr => $log);

	sleep $SETTING_UP;
	until (waitpid $pid, WNOHANG)
	{
		kill 'STOP', $pid;
		sleep $LAST_SLICE;
		my %rates = eval {
			map { ($_ => $builds->[$_]->()) } @pairs % 2 ? (0, 1) : (1, 0);
		};
		kill 'CONT', $pid;
		die $@ unless %rates;
		push @pairs, [ @rates{ 0, 1 } ];
		sleep $TURN;
	}
	die read_file($log->filename) if $?;
	return (from_json(read_file("$scratch/results/results.json")), @pairs);
}

# Returns code that gives the rate of a plain run.  Each build has a server of its own, since
# the dead rows that one leaves behind would slow the other down.
sub _plain_build
{
	my ($clients, $load, %settings) = @_;
	my $plain = Spinstress::Pgbench::Program::start_server($installation,
		{ pgbench => 1, scale => 10, workers => [$clients], settings => { '' => \%settings } });
	my $pgbench = sub { run([ $installation->program('pgbench'), @_ ], env => $plain->{cluster}->env) };
	my $rate = sub {
		my $output = $pgbench->(qw(-n -M prepared), @$load, -c => $clients, -j => $clients, -T => $PLAIN_RUN);
		return ($output =~ /^tps = ([\d.]+)/m)[0];
	};

	$pgbench->(qw(-i -q -s 10));
	$rate->();
	return $rate;
}

sub _compare
{
	my ($name, $clients, $setting, $script) = @_;
	my @load = $script =~ /\n/ ? ('--script', "$scratch/load.sql") : ('--builtin', $script);

	write_file("$scratch/load.sql", $script);

	my @builds = map { _plain_build($clients, [ $load[0] =~ s/script/file/r, $load[1] ], @$_) } [],
	  [ split /=/, $setting ];
	my ($record, @pairs) = _interleave(
		\@builds, 'builds',
		($installation->{pg_config}) x 2,
		qw(--pgbench-only --time-limit 3min --workers),
		$clients, '--set', "B:$setting", @load);
	my ($base, $verdict) = @{ $record->{verdicts} };
	my @means = map {
		my $build = $_;
		sum0(map { $_->[$build] } @pairs) / @pairs
	} 0, 1;

	# The relative standard error of the ratio of the two means.
	my $squares = sum0 map { ($_->[1] / $means[1] - $_->[0] / $means[0])**2 } @pairs;
	my $error = sqrt($squares / @pairs / (@pairs - 1));

	show(
		"$name: plain pgbench's ratio",
		$means[1] / $means[0],
		map { sprintf '%.3f', $_ } @$verdict{qw(ci_low ci_high)});
	show('  twice its standard error (%)', 200 * $error, undef, undef,
		@pairs . ' pairs; ours is ' . interval($verdict));
	show(
		q{  throughput of A, ours / plain pgbench's},
		$base->{ops_per_s} / $means[0],
		undef, undef, sprintf 'of %.0f tps; %s',
		$means[0], $record->{passes}[0]{pinned} ? 'pinned' : 'unpinned');
	return;
}

sub loads
{
	_compare($_->key, @{ $_->value }) for pairs @LOADS;
	return;
}

1;
