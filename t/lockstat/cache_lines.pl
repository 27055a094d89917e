# "lockstat" counts the writes to shared memory, whatever else the load does with that memory.

use strict;
use warnings;

use JSON::PP qw(decode_json);
use List::Util qw(all first);
use Test::More;

use ProbeLibrary;
use Spinstress::Server::Installation;
use Spinstress::System qw(find_program write_file);
use TestCommand qw(spinstress clusters saved flowed $SCRATCH);

my $installation = Spinstress::Server::Installation->new;
my ($major) = $installation->{version} =~ /(\d+)/;
my $planted = ProbeLibrary::declarations($installation, $SCRATCH, @ProbeLibrary::PLANTED, @ProbeLibrary::WRITES);

# Return the JSON of a run with this set-up and this script, and its lines by name.
sub profile
{
	my ($init, $script, @options) = @_;

	write_file("$SCRATCH/init.sql", $planted . $init);
	write_file("$SCRATCH/load.sql", $script);

	my $result = spinstress(qw(lockstat --json --init init.sql --script load.sql --scale 1 --time-limit 4s), @options);
	my $json = $result->{status} == 0 ? decode_json($result->{stdout}) : die $result->{stderr};
	return ($json, { map { ($_->{name} => $_) } @{ $json->{cache_lines} } });
}

sub uncounted
{
	my ($json, $name) = @_;
	return (first { $_->{name} eq $name } @{ $json->{uncounted} }) // { reason => 'counted' };
}

# Describe a line by its writes, its clients and how they share it.
sub figures
{
	my ($line) = @_;

	return 'not listed' unless $line;
	return join ' ', @$line{qw(writes clients writing_clients)}, $line->{false_sharing} ? 'false' : 'true',
	  defined $line->{tps} ? 'limit' : 'cost';
}

{
	my ($json, $line) = profile('', <<'END', qw(-o out));
SELECT planted_atomics(0, 40), planted_stores(8, 3), planted_stores(64, 50);
SELECT planted_stores(128 + 4 * (:client_id % 16), 5), planted_atomics(1024 + 32 * (:client_id % 16), 8);
SELECT planted_atomics(2048 + 64 * (:client_id % 16), 9), planted_atomics(192 + 8 * (:client_id % 2), 6);
\if :client_id = 0
SELECT planted_stores(256, 16), planted_stores(320, 16);
\else
SELECT planted_read(256), planted_read(360);
\endif
SELECT planted_guarded(512, 5), planted_dynamic(7), planted_fill(4096, 8192), planted_atomics(3072 + 64 * (:client_id / 2 % 4), 4);
END
	my $clients = $json->{counting}{line_clients} // die uncounted($json, 'cache lines')->{reason};
	my $at = sub { $line->{"planted_writes at offset $_[0]"} };
	my @writes = map { $_->{writes} } @{ $json->{cache_lines} };
	my ($guard) = grep { $_->{name} eq 'SharedTidBitmap' } @{ $json->{locks} };

	is(figures($at->(0)), "43 $clients $clients true limit", 'each write to a line of all clients is counted');
	is_deeply(
		$at->(0)->{writers},
		[ { function => 'planted_atomics', writes => 40 }, { function => 'planted_stores', writes => 3 } ],
		'under its function');
	is(join(' ', map { $at->($_)->{moves} } 0, 64, 512, 4160),
		'43 50 1 1', 'a line moves for each update, but once in a hold or when it is filled');
	is(figures($at->(128)), "5 $clients $clients false cost", 'bytes of their own are false sharing, and no limit');
	is(figures($at->(1024)), 16 / $clients . ' 2 2 false cost', 'also between two neighbours');
	is(figures($at->(192)), "6 $clients $clients false limit", 'but two variables of many clients each are a limit');
	is(figures($at->(3072)), 8 / $clients . ' 2 2 true limit', 'as are the shards of a counter');
	is(figures($at->(2048)), 'not listed', q{a client's own line is not shared});
	is(figures($at->(256)), 16 / $clients . " $clients 1 true cost", 'unless others read it');
	is(figures($at->(320)), 16 / $clients . " $clients 1 false cost", 'or read something else in it');
	is($at->(4160)->{writers}[0]{function}, 'planted_fill', 'the writes of memset() are those of its caller');
	is($line->{'dynamic shared memory at offset 128'}{writes}, 7, 'a segment that is attached meanwhile is counted');
	is($line->{'planted_segment at offset 64'}{writes}, $major >= 17 ? 7 : undef, 'and a named one has its name');
	is($guard->{lines_per_hold}, 6, q{a hold has each line that it writes once, with its lock's});
	is_deeply(\@writes, [ sort { $b <=> $a } @writes ], 'the busiest line is first');
	is($at->(0)->{tps}, 1e9 / 43 / $json->{counting}{line_fetch_ns}, 'the estimate comes from the moves');

	my $text = flowed(saved('out/lockstat.txt'));
	like(
		$text,
		qr/planted_writes at offset 0: 43 writes, by planted_atomics and planted_stores\. It is written by all/,
		'the report has the line');
	like($text, qr/planted_writes, \d lines: [^:]* \(false sharing\)/, 'and its false sharing');
}

{
	my ($json, $line) =
	  profile('CREATE INDEX by_bid ON pgbench_accounts (bid);', <<'END', qw(--set enable_seqscan=off -o leaf));
SELECT (SELECT count(*) FROM pgbench_accounts WHERE bid = n) FROM generate_series(-9, 0) n;
END
	my $leaf = $line->{'descriptor of page 1 of by_bid'};
	my $bottleneck = $json->{bottleneck};

	is("$leaf->{object}, $leaf->{steady}", 'page 1 of by_bid, 1', q{a buffer's descriptor is named by its page});
	ok($leaf->{writes} >= 30 && $leaf->{writes} % 10 == 0, 'and has a pin and a lock for each scan');
	like("@$bottleneck{qw(type name)}", qr/^line descriptor of page \d+ of by_bid\z/, 'a line can be the bottleneck');
	ok($line->{'LWLock ProcArray'}, q{a line of the server's LWLocks is named by its lock});
	is(join(', ', grep { !/spinlocks/ } map { $_->{name} } @{ $json->{uncounted} }), '',
		'pins and headers are counted');
	like(
		flowed(saved('leaf/lockstat.txt')),
		qr/^The first bottleneck is a cache line: .* estimate for a large machine/,
		'the headline');
	SKIP:
	{
		skip 'needs gnuplot', 1 unless find_program('gnuplot');
		like(
			saved('leaf/lockstat.html'),
			qr/<h1>spinstress lockstat.*with its range.*<svg.*> *512</s,
			'the page has its plot');
	}
}

{
	my ($json, $line) = profile('', <<'END');
SELECT planted_io(:client_id), planted_signals(), planted_children(), planted_atomics(0, 3);
\sleep 5 ms
END
	is(uncounted($json, 'cache lines')->{reason}, 'counted', 'I/O, signals, children and threads are not disturbed');
	is($line->{'planted_writes at offset 0'}{writes}, 3, 'and do not disturb the count');
}

# The buffers are too few for the table, and the transactions fail if they see that their sum has changed.
{
	my ($json, $line) = profile(<<'END', <<'END', map { ('--set', $_) } qw(shared_buffers=1MB parallel_setup_cost=0));
CREATE TABLE scanned WITH (parallel_workers = 1) AS SELECT 1 AS one, planted_atomics(0, 0) FROM generate_series(1, 10);
ALTER FUNCTION planted_atomics PARALLEL SAFE;
CREATE TABLE growing (filler char(2000));
ALTER TABLE growing ALTER filler SET STORAGE PLAIN;
END
\set a random(1, 100000)
UPDATE pgbench_accounts SET abalance = abalance + 1, bid = bid - 1 WHERE aid = :a;
SELECT 1 / (abalance + bid = 1)::int FROM pgbench_accounts WHERE aid = :a;
INSERT INTO growing VALUES (''), ('');
COPY (SELECT 1) TO PROGRAM 'cat >/dev/null';
SET parallel_leader_participation = off;
SET parallel_tuple_cost = 0;
SELECT planted_atomics(0, one) FROM scanned;
NOTIFY anybody;
\sleep 10 ms
END
	is(uncounted($json, 'cache lines')->{reason}, 'counted', 'a load may read, extend, fork and notify');
	is($line->{'planted_writes at offset 0'}{writes}, 10, q{parallel workers' writes are their client's});
}

{
	my ($json, $line) =
	  profile('', "SELECT planted_atomics(0, 7), planted_atomics(2048 + 64 * (:client_id % 16), 9);\n", '--connect');
	my $clients = $json->{counting}{line_clients} // die uncounted($json, 'cache lines')->{reason};
	my %lock = map { ($_->{name} => $_) } @{ $json->{locks} };
	my @functions = map { $_->{function} } map { @{ $_->{writers} } } values %$line;

	is(figures($line->{'planted_writes at offset 0'}), "7 $clients $clients true limit", 'new backends are counted');
	is(figures($line->{'planted_writes at offset 2048'}), 'not listed', 'as those of their client');
	ok((grep { $_ eq 'InitProcess' } @functions), 'from their start');
	cmp_ok($lock{ProcArray}{exclusive}, '>', 1.5, 'each enters the ProcArray and leaves it');
	cmp_ok($json->{counting}{postmaster_ns}, '>', 0, q{the postmaster's time is measured});
}

{
	my ($json) =
	  profile('', "SELECT planted_guarded(512, 5), planted_stores(0, 3000000);\n\\sleep 5 ms\n", qw(-o endless));

	like(uncounted($json, 'cache lines')->{reason}, qr/takes too long/,
		'a transaction with endless writes is given up');
	is_deeply(
		[
			@{ $json->{cache_lines} },
			map { $_->{lines_per_hold} } grep { $_->{name} eq 'SharedTidBitmap' } @{ $json->{locks} }
		],
		[6],
		'with no lines, but with those of its first holds');
	like(flowed(saved('endless/lockstat.txt')), qr/^[^:]*lower limit: cache lines/, 'and the headline says so');
}

{
	my ($json) = profile('', "SELECT planted_refusal();\n\\sleep 5 ms\n");

	like(uncounted($json, 'cache lines')->{reason}, qr/failed.*a planted refusal/, 'so is a load that fails meanwhile');
	ok((all { $_->{tps} > 0 } @{ $json->{scaling}{runs} }), 'and the other runs go on');
}

is(clusters(), '', 'no cluster is left');

done_testing();
