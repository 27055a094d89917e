# Who is blamed, and who is not, given made-up looks and probes.

use strict;
use warnings;

use List::Util qw(shuffle);
use Test::More;

use Spinstress::Trace::Output::RootBlocker;
use Spinstress::Trace::Analyze::RootBlockers;
use Spinstress::Trace::Analyze::Horizon;
use Spinstress::Trace::Probe::Code::Lwlocks;
use Spinstress::Trace::Analyze::Charges;
use Spinstress::Trace::Analyze::Sessions;
use Spinstress::Trace::Sample::WaitDurations;
use Spinstress::Trace::Analyze::Shares;

my ($LOOKS, $SECONDS) = (60, 10);

# Takes code that returns the sessions of a look, each as pid, event, query, the start of its transaction, and its blocker.
sub culprits
{
	my ($sessions_at, %more) = @_;
	my ($events, $queues, $roster) =
	  (Spinstress::Trace::Analyze::Shares->new('true'), Spinstress::Trace::Analyze::Charges->new, Spinstress::Trace::Analyze::Sessions->new);

	for my $time (map { 1000 + $_ * $SECONDS / $LOOKS } 1 .. $LOOKS)
	{
		my @sessions = $sessions_at->($time);
		my @waiters = shuffle grep { $_->[4] } @sessions;
		my $details = sub { unpack 'H*', join "\x01", $_[0][1], 'active', 'client backend', qw(app me db), $_[0][2] };
		my $look = $events->add(
			join "\n", "0|$time|1|180000",
			(map { "$_->[0],$_->[3],$_->[3]|wanted|" . $details->($_) } @sessions),
			map { "$_->[0]|chain|$_->[4]" } splice @waiters,
			0, 12);

		$_->add($look) for $queues, $roster;
	}
	return Spinstress::Trace::Analyze::RootBlockers::find(
		seconds => $SECONDS,
		events => $events,
		roster => $roster,
		heads => [ $queues->heads ],
		held => {},
		counters => {},
		%more);
}

# Sessions that each want one row for this share of the time, and get it in a random order, for about so many seconds.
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
my @accused;
for my $count (2, 3, 8, 32)
{
	for my $wanting (0.05, 0.3, 1)
	{
		for my $hold ((0.001, 0.1, 0.4) x 3)
		{
			push @accused, "$count $wanting $hold"
			  if culprits(hot_row($count, $wanting, $hold, sub { 'UPDATE t SET v = ' . int rand 1000 }));
		}
	}
}
is("@accused", '', 'of equal sessions, none is accused');

my $victims = sub {
	my ($time, $event, $blocker) = @_;
	map { [ $_, $event, "SELECT $_", $time, $blocker ] } 2 .. 9;
};
my @found =
  culprits(sub { return ([ 1, '', 'UPDATE t', $_[0] ], $victims->($_[0], rand() < 0.3 ? ('Lock:tuple', 1) : '')) });
is_deeply([ map { @$_{qw(pid share)} } @found ], [ 1, 1 ], 'one whose short transactions block all others is');

@found = culprits(sub { return ([ 1, 'IO:WalSync', 'COMMIT', 1000 ], $victims->(1000, 'Lock:tuple', 1)) });
is(scalar @found, 0, 'but not one whose commit waits for the disk');

@found = culprits(sub { return ([ 1, '', 'UPDATE t', 1000 ], $_[0] < 1003 ? $victims->(1000, 'Lock:tuple', 1) : ()) });
my $over = Spinstress::Trace::Output::RootBlocker::of($found[0], sub { $_[0] });
ok($over->{reason} =~ /has since let go/ && !$over->{statement}, 'one that has let go is not to be ended');

@found = culprits(
	sub { return ([ 1, rand() < 0.5 ? 'IO:WalWrite' : '', 'VACUUM FULL', 1000 ], $victims->(1000, 'Lock:relation', 1)) }
);
cmp_ok($found[0]{share}, '>', 0.9, 'one that writes WAL as it works is to blame for all that time');

@found = culprits(
	sub {
		return (
			[ 1, '', 'SELECT work()', $_[0] ],
			[ 2, 'Lock:advisory', 'SELECT', 1000, 1 ],
			map { [ $_, '', 'SELECT', 1 ] } 3 .. 99);
	});
ok(@found && $found[0]{is_long}, 'an advisory lock is held across transactions');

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
	'that writes the WAL for all' => [ 0, name => 'LWLock:WALWrite' ],
	'and never finishes' => [ 1, name => 'LWLock:WALWrite', longest => 3, goes_on => 3 ]);
for my $name (sort keys %cases)
{
	my ($count, %change) = @{ $cases{$name} };
	my $holder = { %hog, session => { application => 'app', user => 'me' }, %change };

	@found = culprits(sub { $victims->($_[0], $holder->{name}) },
		lwlocks => { waiting => $holder->{caused}, holders => [$holder] });
	is(scalar @found, $count, "$name: $count");
}

sub accusation
{
	my (%culprit) = @_;
	return Spinstress::Trace::Output::RootBlocker::of({ %hog, session => {}, %culprit }, sub { $_[0] });
}

is(accusation(kind => 'lwlock', session => { type => 'checkpointer' })->{statement},
	undef, q{the server's own processes are not to be ended});
for my $query ('REINDEX TABLE t', 'REINDEX TABLE CONCURRENTLY t')
{
	my @path = map { +{ pid => $_, event => 'Lock:relation', query => $query } } 2, 3;
	is( accusation(kind => 'queue', behind => 2, path => \@path)->{remedy} =~ /lock_timeout/ ? 'yes' : 'no',
		$query =~ /CONC/ ? 'no' : 'yes',
		"lock_timeout for $query");
}

# Each has who is to be found, and rows of a name, an age by ID, an age by snapshot, and whether it has moved.
my @horizons = (
	[ 'a', [ a => 9000 ], [ b => 100, 9000 ], [ s => undef, 50_000 ] ],
	[ 'a b', [ a => 9000 ], [ b => 8000 ], [ c => 100 ] ],
	[ '', map { [ $_ => 9000 ] } 'a' .. 'h' ],
	[ '', [ a => 9000, undef, 'moved' ], [ b => 100 ] ],
	[ '', [ a => 10 ] ],
	[ '', [ victim => 9000 ] ],
	[ 's', [ s => undef, 50_000 ], [ a => 20, 30 ], [ b => 10, 30 ] ]);
for my $case (@horizons)
{
	my ($expected, @rows) = @$case;
	my %after =
	  map { ($_->[0] => { key => $_->[0], xid => $_->[1], xid_age => $_->[1], xmin => $_->[2], xmin_age => $_->[2] }) }
	  @rows;
	my %before = map { ($_->[0] => $_->[3] ? { xid => 1 } : $after{ $_->[0] }) } @rows;
	my @holders =
	  Spinstress::Trace::Analyze::Horizon::holders({ before => \%before, after => \%after }, sub { $_[0] eq 'victim' });

	is(join(' ', map { $_->{key} } @holders), $expected, "the horizon, with @{[ map { $_->[0] } @rows ]}");
}

my %slot = (s => { key => 's', xmin => 5, xmin_age => 50_000, slot => 's' });
@found = culprits(sub { $victims->($_[0], 'LWLock:SubtransSLRU') },
	counters => { horizon => { before => \%slot, after => \%slot } });
like(
	join(
		' ',
		map {
			@{ Spinstress::Trace::Output::RootBlocker::of($_, sub { $_[0] }) }{qw(who share remedy)}
		} @found),
	qr/^the replication slot s 1 .*gone for good/,
	'what holds it back is to blame for waits for subtransactions');

sub stuck
{
	my ($waits_at, $wake_ups, $event) = @_;
	my $spells = Spinstress::Trace::Sample::WaitDurations->new;

	$spells->count_wake_ups_by($wake_ups);
	$spells->add($_ / 6, map { +{ pid => $_, event => $event // 'LWLock:X' } } $waits_at->($_)) for 1 .. $LOOKS;
	return join ' ', map { $_->{pid} } $spells->stuck;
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
