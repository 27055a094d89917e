# Who is blamed, and who is not, given made-up samples and probes.

use strict;
use warnings;

use List::Util qw(sum0);
use Test::More;

use Spinstress::Trace::Analyze::Horizon;
use Spinstress::Trace::Analyze::Observations;
use Spinstress::Trace::Analyze::ProcessKind;
use Spinstress::Trace::Analyze::Standbys;
use Spinstress::Trace::Analyze::WaitGraph;
use Spinstress::Trace::Output::RootBlocker;
use Spinstress::Trace::Probe::Code::Lwlocks;
use Spinstress::Trace::Sample::Activity;
use Spinstress::Trace::Sample::WaitDurations;

my ($SAMPLES, $SECONDS) = (60, 10);

# Write a sample's rows for a session, which is a pid, an event, a query, the start of its transaction, and its blocker.
sub rows
{
	my ($pid, $event, $query, $began, $blocker) = @_;
	my $details = unpack 'H*', join "\x01", $event, 'active', 'client backend', qw(app me db), $query;

	return "$pid,$began,$began,,,,5|counted|$details" unless $blocker;
	return "$pid,$began,$began,,,,5|counted|$details",
	  "$blocker,1/1,Exclusive,1, $pid,2/2,Share,0,$began|lock|" . $event =~ s/.*://r . ',5,16384,,,,,0,1,1';
}

# Takes code that returns the sessions of a sample at a time, and what else a trace has found.  Returns the findings.
sub findings
{
	my ($sessions_at, %more) = @_;
	my $observations = Spinstress::Trace::Analyze::Observations->new;

	for my $time (map { 1000 + $_ * $SECONDS / $SAMPLES } 1 .. $SAMPLES)
	{
		my @rows = ("0|$time|1|180000", '|lock_rows|1', map { rows(@$_) } $sessions_at->($time));
		$observations->add(Spinstress::Trace::Sample::Activity::parse(join "\n", @rows));
	}
	return { $observations->findings(seconds => $SECONDS, counters => {}, %more) };
}

# Returns the root blockers, as they are described.
sub blamed
{
	my (@arguments) = @_;
	my $trace = findings(@arguments);

	return map { Spinstress::Trace::Output::RootBlocker::describe($_, $trace) } @{ $trace->{root_blockers} };
}

# Sessions that each want one row for this share of the time, and get it in a random order, for about this many seconds.
sub hot_row
{
	my ($count, $wanting, $hold, $query_of) = @_;
	my ($holder, $began, $until) = (0, 0, 0);

	return sub {
		my ($time) = @_;

		($holder, $began, $until) = (1 + int rand $count, $time, $time + 2 * rand $hold) if $time >= $until;
		return map {
				$_ == $holder ? [ $_, '', $query_of->($_), $began ]
			  : rand() < $wanting ? [ $_, 'Lock:transactionid', $query_of->($_), $time, $holder ]
			  : [ $_, '', 'SELECT 1', $time ]
		} 1 .. $count;
	};
}

srand 1;
my @blamed;
for my $count (2, 3, 8, 32)
{
	for my $wanting (0.05, 0.3, 1)
	{
		for my $hold ((0.001, 0.1, 0.4) x 3)
		{
			push @blamed, "$count $wanting $hold"
			  if blamed(hot_row($count, $wanting, $hold, sub { 'UPDATE t SET v = ' . int rand 1000 }));
		}
	}
}
is("@blamed", '', 'of equal sessions, none is blamed');

my $victims = sub {
	my ($time, $event, $blocker) = @_;
	map { [ $_, $event, "SELECT $_", $time, $blocker ] } 2 .. 9;
};
my @found =
  blamed(sub { return ([ 1, '', 'UPDATE t', $_[0] ], $victims->($_[0], rand() < 0.3 ? ('Lock:tuple', 1) : '')) });
is_deeply([ map { @$_{qw(pid share)} } @found ], [ 1, 1 ], 'one whose short transactions block all others is');

@found = blamed(sub { return ([ 1, 'IO:WalSync', 'COMMIT', 1000 ], $victims->(1000, 'Lock:tuple', 1)) });
is(scalar(grep { $_->{pid} } @found), 0, 'but not one whose commit waits for the disk');

@found = blamed(sub { return ([ 1, '', 'UPDATE t', 1000 ], $_[0] < 1003 ? $victims->(1000, 'Lock:tuple', 1) : ()) });
ok($found[0]{reason} =~ /was over by the end/ && !$found[0]{statement}, 'one that has let go is not to be ended');

@found = blamed(
	sub { return ([ 1, rand() < 0.5 ? 'IO:WalWrite' : '', 'VACUUM FULL', 1000 ], $victims->(1000, 'Lock:relation', 1)) }
);
cmp_ok($found[0]{share}, '>', 0.9, 'one that writes WAL as it works is to blame for all that time');

@found = blamed(
	sub {
		return (
			[ 1, '', 'SELECT work()', $_[0] ],
			[ 2, 'Lock:advisory', 'SELECT', 1000, 1 ],
			map { [ $_, '', 'SELECT', 1 ] } 3 .. 99);
	});
like($found[0]{reason}, qr/has 1 session waiting/, 'an advisory lock is held across transactions');

# Each case changes a holder that is to blame.
my %hog = (
	pid => 1,
	name => 'LWLock:X',
	caused => 2,
	suffered => 0.01,
	held => 0.3,
	holds => 100,
	longest => 0.01,
	query => 'SELECT hog()');
my %cases = (
	'a holder of an LWLock' => [1],
	'that waits as much as it makes others' => [ 0, suffered => 1 ],
	'that causes little' => [ 0, caused => 0.1 ],
	'that was slow once' => [ 0, holds => 1.2, longest => 0.5 ],
	'that was very slow once' => [ 1, holds => 1.2, longest => 2 ],
	'that runs the same query as its waiters' => [ 0, query => 'SELECT 2' ],
	'or the same kind, and is a little ahead' => [ 0, query => 'SELECT 99', suffered => 0.2 ],
	'or far ahead' => [ 1, query => 'SELECT 99' ],
	'that waits for the disk' => [ 0, why => 'waiting for the disk' ],
	'that writes the WAL for all' => [ 0, name => 'LWLock:WALWrite' ],
	'and never finishes' => [ 1, name => 'LWLock:WALWrite', longest => 3, goes_on => 3 ]);
for my $name (sort keys %cases)
{
	my ($count, %change) = @{ $cases{$name} };
	my $holder = { %hog, session => { application => 'app', user => 'me' }, %change };

	@found = blamed(
		sub { $victims->($_[0], $holder->{name}) },
		probed => { lwlocks => { waiting => $holder->{caused}, names => [], holders => [$holder], locks => [$holder] } }
	);
	is_deeply([ map { $_->{statement} } grep { $_->{pid} } @found ], [ (undef) x $count ], "$name: $count");
}

# A holder that waits for something else.  Each case has its event, and what is to blame in its place.
for my $case (
	[ 'IPC:SyncRep', 'standby' ],
	[ 'IO:WalSync', 'disk' ],
	['LWLock:X'], ['Extension:Extension'], ['IPC:CheckpointDone'])
{
	my ($event, @kind) = @$case;

	for my $from (1000, 1004)
	{
		my $trace = findings(
			sub { return ([ 1, $_[0] > $from ? $event : '', 'UPDATE t', 1000 ], $victims->(1000, 'Lock:tuple', 1)) });

		is_deeply(
			[ (map { ($_->{kind}, @{ $_->{steps} }) } @{ $trace->{root_blockers} }), !!$trace->{unexplained} ],
			[ @kind, !@kind ],
			"a holder in $event from $from on is no root");
	}
}

@found =
  blamed(sub { return ([ 1, $_[0] > 1009.6 ? 'IPC:SyncRep' : '', 'COMMIT', 1000 ], $victims->(1000, 'Lock:tuple', 1)) }
  );
is_deeply(
	[ map { ($_->{statement}, $_->{reason} =~ /(waiting itself)/) } @found ],
	[ undef, 'waiting itself' ],
	'one that has only just committed is not to be ended');

@found = blamed(
	sub {
		my $time = $_[0];
		map { [ $_, 'IPC:SyncRep', 'COMMIT', $time ] } 1 .. 9;
	});
is(scalar @found, 0, 'a standby that confirms every commit is not to blame');

my $circle = findings(sub { return ([ 1, 'Lock:tuple', 'UPDATE t', 1000, 2 ], $victims->(1000, 'Lock:tuple', 1)) });
is_deeply(
	[ $circle->{root_blockers}, $circle->{unexplained}{kind} ],
	[ [], 'deadlock' ],
	'nor is anybody in a deadlock');

# In any graph, all waiting reaches an end, and all waiters go on once the ends are gone.
srand 2;
my @wrong;
for my $round (1 .. 200)
{
	my $graph = Spinstress::Trace::Analyze::WaitGraph->new;
	my @nodes = map { $graph->add_node($_, waiting => { X => 1 }) } 1 .. 2 + rand 12;

	$graph->add_link((map { $nodes[ rand @nodes ] } 1, 2), weight => 0.1 + rand) for 1 .. rand 2 * @nodes;

	my $charges = $graph->charges;
	my @ends = map { $graph->node($_) } keys %$charges;

	push @wrong, $round
	  if abs(@nodes - sum0 map { $_->{X} } values %$charges) > 1e-9
	  || grep({ !$graph->is_end($_) } @ends)
	  || $graph->freed_without(\@ends) != grep { !$graph->is_end($_) } @nodes;
}
is("@wrong", '', 'a wait graph loses no waiting, and charges only its ends');

for my $case (
	[ running => 'REINDEX TABLE t' ],
	[ running => q{SELECT 'create index concurrently' /* reindex concurrently */} ],
	[ running => 'REFRESH MATERIALIZED VIEW CONCURRENTLY m' ],
	[ running => 'BEGIN; SELECT work(); COMMIT' ],
	[ concurrent_index => "/* x */ create unique index\nconcurrently ON t (a)" ],
	[ concurrent_index => 'REINDEX (CONCURRENTLY) TABLE t' ],
	[ concurrent_index => 'DROP INDEX CONCURRENTLY i' ],
	[ concurrent_detach => 'ALTER TABLE t DETACH PARTITION p CONCURRENTLY' ],
	[ backup => 'COPY public.t (a) TO stdout;' ],
	[ running => 'COPY public.t (a) TO stdout;', xid => 7 ],
	[ committing => 'COMMIT;' ],
	[ committing => q{PREPARE TRANSACTION 'a;b'} ],
	[ idle => 'CREATE INDEX CONCURRENTLY ON t (a)', state => 'idle' ],
	[ unknown => '', state => 'disabled' ],
	[ server_process => '', type => 'checkpointer' ],
	[ autovacuum => 'autovacuum: VACUUM public.t', type => 'autovacuum worker' ])
{
	my ($kind, $query, %more) = @$case;
	my %session = (type => 'client backend', state => 'active', time => 10, changed => 1, query => $query, %more);

	is(Spinstress::Trace::Analyze::ProcessKind::of(\%session), $kind, "$kind: " . $query =~ s/\n/ /r);
}

# Each has the setting, the standbys that stream, whether some are missing, and the names.
for my $case (
	[ 'a', '', 1, 'a' ],
	[ 'A, "b c"', 'a', 0, 'a' ],
	[ 'FIRST 2 (a, "b"",c")', 'a x', 1, 'b",c' ],
	[ 'any 1(a,b)', 'x', 1, 'a', 'b' ],
	[ '2 (*)', 'x', 1 ],
	[ '*', 'x', 0, 'x' ])
{
	my ($setting, $streaming, $are_missing, @names) = @$case;
	my @senders =
	  ({ name => 'b', state => 'catchup' }, map { +{ name => $_, state => 'streaming' } } split ' ', $streaming);

	is_deeply(
		Spinstress::Trace::Analyze::Standbys::of({ names => $setting, senders => \@senders }),
		{ are_missing => $are_missing, names => \@names },
		"the standbys of $setting");
}

# Each has who is to be found, and rows of a name, an age by ID, an age by snapshot, and whether it has moved or is in another database.
my @horizons = (
	[ 'a', [ a => 9000 ], [ b => 100, 9000 ], [ s => undef, 50_000 ] ],
	[ 'a b', [ a => 9000 ], [ b => 8000 ], [ c => 100 ] ],
	[ '', map { [ $_ => 9000 ] } 'a' .. 'h' ],
	[ '', [ a => 9000, undef, 'moved' ], [ b => 100 ] ],
	[ '', [ a => 10 ] ],
	[ '', [ s => undef, 50_000, 'elsewhere' ] ],
	[ 'a', [ a => 9000, undef, 'elsewhere' ] ],
	[ '', [ victim => 9000 ] ],
	[ 's', [ s => undef, 50_000 ], [ a => 20, 30 ], [ b => 10, 30 ] ]);
for my $case (@horizons)
{
	my ($expected, @rows) = @$case;
	my (%before, %after);

	for my $row (@rows)
	{
		my ($key, $xid, $xmin, $note) = (@$row, (undef) x 2);

		$after{$key} = {
			key => $key,
			xid => $xid,
			xid_age => $xid,
			xmin => $xmin,
			xmin_age => $xmin,
			session => { type => 'client backend' }
		};
		$after{$key}{database_oid} = ($note // '') eq 'elsewhere' ? 6 : 5;
		$before{$key} = ($note // '') eq 'moved' ? { xid => 1 } : $after{$key};
	}

	my %counters = (snapshots => { before => \%before, after => \%after, seconds => 1 });
	my @holders = Spinstress::Trace::Analyze::Horizon::holders(\%counters, { 5 => 1 }, sub { $_[0] eq 'victim' });

	is(join(' ', map { $_->{pid} } @holders), $expected, "the horizon, with @{[ map { $_->[0] } @rows ]}");
}

my %slot = (s => { key => 's', xmin => 5, xmin_age => 50_000 });
my %horizon =
  (snapshots => { before => {}, after => {} }, slots => { before => \%slot, after => \%slot, seconds => 1 });

@found = blamed(sub { $victims->($_[0], 'LWLock:SubtransSLRU') }, counters => \%horizon);
like(
	join(' ', map { @$_{qw(who share remedy)} } @found),
	qr/^the replication slot s 1 .*gone for good/,
	'what holds it back is to blame for waits for subtransactions');

sub stuck
{
	my ($waits_at, $wake_ups, $event) = @_;
	my $durations = Spinstress::Trace::Sample::WaitDurations->new;

	$durations->count_wake_ups_by($wake_ups);
	$durations->add($_ / 6, map { +{ pid => $_, event => $event // 'LWLock:X' } } $waits_at->($_)) for 1 .. $SAMPLES;
	return join ' ', map { $_->{pid} } $durations->stuck;
}

my $wake_ups = 0;
is(stuck(sub { return ($_[0] > 40 ? 1 : (), $_[0] % 2 ? 2 : ()) }),
	1, 'a waiter is stuck, though others of its kind come and go');
is(stuck(sub { $_[0] > 55 ? 1 : () }), '', 'but not after less than a second');
is(stuck(sub { $_[0] % 16 ? 1 : () }), '', 'or where such waits end');
is(stuck(sub { 1 }, sub { $wake_ups++ }), '', 'or if it is woken');
is(stuck(sub { $_[0] % 2 ? (1, 2) : 1 }, undef, 'Timeout:SpinDelay'), '', 'or if its spinlock serves others');

# The starts of LWLockHeldByMe(), as compilers make it.  The count is at 0x404cc0, and the array at 0x404040.
my %listings = (
	gcc => [ 'movslq 0x3b69(%rip),%rdx        # 404cc0 <a>', 'lea    0x2ee1(%rip),%rax        # 404040 <b>' ],
	'gcc -fno-pie' => [ 'movslq 0x3b69(%rip),%rdx        # 404cc0 <a>', 'mov    $0x404040,%eax' ],
	'gcc -O0' => [ 'lea    0x2ee1(%rip),%rax        # 404040 <b>', 'mov    0x2ea6(%rip),%eax        # 404cc0 <a>' ],
	clang => [
		'mov    0x3b49(%rip),%r8d        # 404cc0 <a>',
		'cmp    %rdi,0x2ebd(%rip)        # 404040 <b>',
		'lea    0x2ebf(%rip),%rcx        # 404050 <b>'
	],
	ARM64 => [
		"adrp\tx1, 404000 <c>",
		"add\tx1, x1, #0x10",
		"ldr\tw3, [x1, #3248]",
		"add\tx1, x1, #0x30",
		"add\tx3, x1, w3, sxtw #4",
		"ldr\tx2, [x1]",
		"add\tx1, x1, #0x10"
	]);
is_deeply(
	[ Spinstress::Trace::Probe::Code::Lwlocks::held_list(@{ $listings{$_} }) ],
	[ 0x404cc0, 0x404040 ],
	"the list of held locks: $_") for sort keys %listings;
is_deeply([ Spinstress::Trace::Probe::Code::Lwlocks::held_list('ret') ], [], 'or none');

done_testing();
