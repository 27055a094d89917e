package Bench::Bottlenecks;

# The bottleneck that lockstat names, against what plain pgbench waits for and reaches.
#
# LOADS="a b" in the environment chooses some of the loads.

use strict;
use warnings;

use List::Util qw(max min pairs reduce uniq);
use Time::HiRes qw(sleep time);

use Bench::Common qw(:all);
use ProbeLibrary;
use Spinstress::Cleanup qw(temp_file);
use Spinstress::Json qw(from_json);
use Spinstress::Server;
use Spinstress::System qw(reap run spawn write_file);

my $TABLES = <<'END';
CREATE TABLE counter (id int PRIMARY KEY, n bigint);
INSERT INTO counter SELECT generate_series(1, 100), 0;
CREATE TABLE events (at timestamptz DEFAULT clock_timestamp(), v int);
CREATE INDEX events_at ON events (at);
CREATE TABLE readings (series int[] DEFAULT array_fill(7, '{400}'), at timestamptz DEFAULT clock_timestamp());
CREATE INDEX readings_series_at ON readings (series, at);
CREATE TABLE orders (customer int REFERENCES counter);
CREATE TABLE documents (words int[]);
CREATE INDEX documents_words ON documents USING gin (words);
CREATE TABLE blobs (data text);
ALTER TABLE blobs ALTER data SET STORAGE PLAIN;
END

# Each load has the lines of its script, and may have settings.
my @SATURATING = (
	row => { lines => [ 'BEGIN;', 'UPDATE counter SET n = n + 1 WHERE id = 1;', 'SELECT pg_sleep(0.002);', 'END;' ] },
	'tpcb-like' => {},
	wal => { lines => [q{SELECT pg_logical_emit_message(true, 'x', repeat('x', 200000));}], set => { fsync => 'on' } },
	index => { lines => ['INSERT INTO events (v) SELECT generate_series(1, 20);'] },
	advisory =>
	  { lines => [ 'SELECT pg_advisory_lock(7);', '\sleep 1 ms', 'SELECT pg_advisory_unlock(7);', '\sleep 10 ms' ] },
	table => {
		lines => [
			'\set kind random(1, 20)',
			'BEGIN;',
			'\if :kind = 1',
			'LOCK orders IN SHARE MODE;',
			'\else', 'INSERT INTO orders VALUES (NULL);',
			'\endif', '\sleep 3 ms', 'END;'
		]
	},
	object => { lines => ['NOTIFY anybody;'] },
	page => {
		lines => [
			'INSERT INTO documents SELECT array_agg((random() * 1e5)::int) FROM generate_series(1, 200);',
			q{SELECT gin_clean_pending_list('documents_words');}
		]
	},
	extension => { lines => [q{INSERT INTO blobs SELECT repeat('x', 5000) FROM generate_series(1, 100);}] },
	spinlock => { lines => ['SELECT planted_spinlock_hold(200000);'] },
	'wide-index' => { lines => ['INSERT INTO readings SELECT FROM generate_series(1, 20);'] });

# These keep no lock busy here, so their bottleneck is an estimate.
my @UNSATURATED = (
	'scale-10' => { scale => 10 },
	'own-keys' => {
		lines => [
			'SELECT count(pg_advisory_lock(:client_id)), count(pg_advisory_unlock(:client_id)) FROM generate_series(1, 50);'
		]
	});

my @CLIENTS = (1, 2, 4, 16, 64);
my $SECONDS = 2;

my $WAITS = <<'END';
SELECT wait_event_type || ':' || replace(wait_event, 'tuple', 'transactionid') FROM pg_stat_activity
WHERE backend_type = 'client backend' AND wait_event_type IN ('Lock', 'LWLock', 'Buffer')
END

sub _chosen
{
	my (@loads) = @_;
	my %is_chosen = map { ($_ => 1) } split ' ', $ENV{LOADS} // '';

	return grep { !%is_chosen || $is_chosen{ $_->key } } pairs @loads;
}

sub _init
{
	return $TABLES . ProbeLibrary::declarations($installation, $server->{cluster}{directory}, @ProbeLibrary::PLANTED);
}

# Return the bottleneck of a default run, and its seconds.
sub _lockstat
{
	my ($load, @further) = @_;
	my @arguments =
	  ('--scale', $load->{scale} // 1, map { ('--set', "$_=$load->{set}{$_}") } keys %{ $load->{set} // {} });
	my $began = time;

	write_file("$scratch/tables.sql", _init());
	push @arguments, '--init', "$scratch/tables.sql", '--script', (script(@{ $load->{lines} }))[1] if $load->{lines};
	return (from_json(spinstress(qw(lockstat --json), @arguments, @further) =~ s/^[^{]*//r)->{bottleneck} // {},
		time - $began);
}

# Return the lock that the clients are most often found waiting for, while a pgbench runs.
sub _main_wait
{
	my ($plain, @command) = @_;
	my $pid = spawn(\@command, env => $plain->{cluster}->env, stdout => temp_file());
	my %samples = ('no lock' => 20);

	for (1 .. 100)
	{
		sleep $SECONDS / 100;
		$samples{$_}++ for split /\n/, $plain->session->query($WAITS);
	}
	reap($pid);
	return reduce { $samples{$b} > $samples{$a} ? $b : $a } sort keys %samples;
}

# Return the peak of plain pgbench on a server of its own, and the lock that 16 clients wait for.  A first run of 6 s lets
# the server get past its start.
sub _truth
{
	my ($load) = @_;
	my %settings = (max_connections => 100, shared_buffers => '144MB', %{ $load->{set} // {} });
	my $plain = Spinstress::Server->throwaway($installation, [1], %settings);

	# pgbench uses at most a thread for each client.  With fewer, one that prepares a statement could block a lock's holder.
	my @pgbench =
	  ($installation->program('pgbench'), qw(-n -M prepared -j 64), $load->{lines} ? script(@{ $load->{lines} }) : ());
	my $tps = sub { (run([ @pgbench, @_ ], env => $plain->{cluster}->env) =~ /^tps = ([\d.]+)/m)[0] };

	run([ $pgbench[0], qw(-i -q) ], env => $plain->{cluster}->env);
	$plain->{cluster}->session->query(_init());
	$tps->(qw(-T 6 -c 2));
	return (
		max(map { $tps->('-T', $SECONDS, '-c', $_) } @CLIENTS),
		_main_wait($plain, @pgbench, '-T', $SECONDS, qw(-c 16)));
}

sub _named
{
	my ($bottleneck) = @_;
	return
	  join(':', map { $_ // '-' } @$bottleneck{qw(type name)})
	  . ($bottleneck->{object} ? " on $bottleneck->{object}" : '');
}

# A spinlock's waiters show no wait event before version 16, so for that load plain pgbench should show no lock.
sub saturated
{
	for my $pair (_chosen(@SATURATING))
	{
		my ($bottleneck, $seconds) = _lockstat($pair->value);
		my ($peak, $wait) = _truth($pair->value);
		my $expected = ($bottleneck->{type} // '') eq 'spinlock' ? 'no lock' : _named($bottleneck) =~ s/ on .*//r;
		my $how = $bottleneck->{measured} ? 'measured' : 'expected';

		show(
			$pair->key . ': tps / peak',
			($bottleneck->{tps} // 0) / $peak,
			0.75, 1.25, sprintf '%s %s against %.0f',
			$how, $bottleneck->{tps} // '-', $peak);
		show(
			'  the same lock',
			0 + ($expected eq $wait =~ s/^Buffer:.*/LWLock:BufferContent/r),
			1, 1, _named($bottleneck) . " against $wait");
		show('  seconds', $seconds, undef, 30);
	}
	return;
}

# How far three runs of one load differ.  The last has other options, which should not matter.
sub repeated
{
	for my $pair (_chosen(@SATURATING[ 0 .. 7 ], @UNSATURATED))
	{
		my @found = map { (_lockstat($pair->value, @$_))[0] } [], [], [qw(--workers 64 --time-limit 12s)];
		my @tps = map { $_->{tps} // 'Inf' } @found;

		show(
			$pair->key . ': highest / lowest',
			max(@tps) / min(@tps),
			undef, 1.25, join ', ', map { "$_->{name} $_->{tps}" } @found);
		show('  locks named', scalar uniq(map { $_->{name} } @found), 1, 1);
	}
	return;
}

1;
