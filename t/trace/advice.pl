# What a trace concludes from known figures, what it advises, and how wide its margins are.

use strict;
use warnings;

use List::Util qw(max min sum0 uniq);
use Test::More;

use SimulatedSamples;
use Spinstress::System qw(read_file);
use Spinstress::Trace::Analyze::Causes;
use Spinstress::Trace::Analyze::Shares;
use Spinstress::Trace::Analyze::Verdict;
use Spinstress::Trace::Error qw(error);
use Spinstress::Trace::Interval;
use Spinstress::Trace::Output::Advice;
use Spinstress::Trace::Output::Figures;
use Spinstress::Trace::Output::Headline;
use Spinstress::Trace::Output::Text;
use Spinstress::Trace::Sample::Counters;
use Spinstress::Trace::SpinlockSites;
use Spinstress::Trace::WaitEvents qw(is_lock);

my %NEWEST = (version => 190_000);

my %advice = (
	'pgss_store pg_stat_statements.c 1' => 'counters of one entry',
	'qtext_store pg_stat_statements.c 1' => 'pg_stat_statements.max',
	'entry_dealloc pg_stat_statements.c 1' => 'pg_stat_statements.max',
	'ReserveXLogInsertLocation xlog.c 1' => 'guards the WAL insert position',
	'GetXLogInsertRecPtr xlog.c 1' => 'only read it',
	'XLogInsertRecord xlog.c 1' => 'guards the WAL bookkeeping',
	'XLogInsertRecord postgres' => 'guards either',
	'CheckXLogRemoved xlog.c 1' => 'guards the WAL bookkeeping',
	'XLogSendLogical walsender.c 1' => 'one WAL sender',
	'XLogWalRcvFlush postgres' => 'the WAL receiver',
	'PhysicalConfirmReceivedLocation walsender.c 1' => 'one replication slot',
	'LockBufHdr bufmgr.c 1' => 'waits of the type Buffer',
	'XLogMine mine.c 1' => 'not one of the well-known');
for my $place (sort keys %advice)
{
	my %site;
	@site{qw(function file line)} = split ' ', $place;
	like(Spinstress::Trace::Output::Advice::for_site(\%site, \%NEWEST), qr/\Q$advice{$place}/, "advice on $place");
}

%advice = (
	'LWLock:pg_stat_statements' => 'pg_stat_statements.max',
	'LWLock:BufferContent' => 'contents of one page',
	'Buffer:BufferExclusive' => 'contents of one page',
	'LWLock:Mine' => 'not one of the well-known',
	'LWLock:LockManager' => 'Raise max_locks_per_transaction',
	'LWLock:OidGen' => 'TOAST',
	'LWLock:ControlFile' => 'pg_control',
	'LWLock:ReplicationSlotControl' => 'list of replication slots',
	'Lock:page' => 'pending list',
	'Lock:spectoken' => 'ON CONFLICT',
	'Lock:virtualxid' => 'CONCURRENTLY',
	'IPC:ProcarrayGroupUpdate' => 'LWLock:ProcArray',
	'IO:WalSync' => 'not for a lock');
for my $name (sort keys %advice)
{
	like(
		Spinstress::Trace::Output::Advice::for_wait({ name => $name }, \%NEWEST),
		qr/^\Q$name\E .*\Q$advice{$name}/,
		"advice on $name");
}

my @event_rows = @Spinstress::Trace::WaitEvents::ROWS;
my @rows = (@event_rows, grep { !$_->{like} } @Spinstress::Trace::SpinlockSites::ROWS);
my @events = map { @{ $_->{events} } } @event_rows;
my @sites = map { @{ $_->{sites} // [] } } @Spinstress::Trace::SpinlockSites::ROWS;
my @remedies = map { @{ $_->{remedies} // [] } } @rows;

is(scalar(uniq map { lc } @events, @sites), @events + @sites, 'no name has two rows');
is_deeply(
	[
		(   grep {
				!$Spinstress::Trace::Analyze::Causes::TEST{$_} || !$Spinstress::Trace::Output::Figures::SENTENCES{$_}
			} map { $_->{when} // $_->{unless_ruled_out} // () } @remedies),
		(grep { !$Spinstress::Trace::WaitEvents::PRECONDITIONS{$_} } map { @{ $_->{needs} // [] } } @remedies),
		(   grep { !Spinstress::Trace::Sample::Counters::counter($_, 140_000) }
			map { @{ $_->{counters} // [] } } @event_rows)
	],
	[],
	'every cause, precondition and counter that a row names exists');

my @texts;
for my $version (map { 10_000 * $_ } 14 .. 20)
{
	my @without = grep { !@{ Spinstress::Trace::Analyze::Remedies::choose($_, { version => $version })->{remedies} } }
	  grep { ($_->{class} // '') ne 'rest' } @rows;
	my @advice = (
		(map { Spinstress::Trace::Output::Advice::for_wait({ name => $_ }, { version => $version }) } @events),
		map {
			Spinstress::Trace::Output::Advice::for_site({ function => $_, file => '', line => 1 },
				{ version => $version })
		} @sites);

	is_deeply([ map { $_->{is} } @without ], [], "on $version, each event and site has a remedy");
	is_deeply([ grep { /\b(?:up to|before|from|in) version|(?:from|in) 1\d\b/i } @advice ],
		[], 'and none is for another version');
	push @texts, @advice;
}

# Most remedies for a cause are given only when that is shown.
push @texts, map {
	join ' ', @{ $_->{raise} // [] }, $_->{text} // (),
	  @Spinstress::Trace::WaitEvents::PRECONDITIONS{ @{ $_->{needs} // [] } }
} @remedies;

# Advice that can do harm, and what has to go with it.
my %preconditions = (
	'max_locks_per_transaction' => 'on every standby before the primary',
	'unused indexes' => 'no standby scans it either, and it enforces no constraint',
	'synchronous_commit' => 'crash or a failover',
	'shared_buffers|wal_buffers|transaction_buffers|pg_stat_statements.max' => 'needs a restart, and the memory',
	'track_commit_timestamp' => 'discards',
	'Drop a slot' => 'gone for good',
	'huge_pages' => 'does not start');
for my $remedy (sort keys %preconditions)
{
	my @giving = grep { /$remedy/ } @texts;
	ok(@giving && !grep({ !/\Q$preconditions{$remedy}/ } @giving), "$remedy has its precondition");
}
is_deeply([ grep { /max_wal_senders|tables unlogged/ } @texts ],
	[], 'what stops a standby or loses data is not advised');

for my $name (qw(IPC:ProcArrayGroupUpdate IPC:ProcarrayGroupUpdate IPC:XactGroupUpdate Timeout:VacuumTruncate))
{
	ok(is_lock($name), "$name counts as a wait for a lock");
	like(headline($name, 0.5, 0.01, 0), qr/^The greatest wait is for $name/, 'and a trace blames it');
}

my ($in_c) = read_file('src/facts/profile.c') =~ /RestingEvents\[\] = \{(.*?)\}/s;
my ($types_in_c) = read_file('src/facts/profile.c') =~ /^IsResting.*?\{(.*?)return true/ms;
my @resting = Spinstress::Trace::WaitEvents::names_where(sub { $_[0]{class} eq 'rest' });

is_deeply(
	[ sort map { lc s/.*:(?=.)//r } @resting ],
	[ sort map { lc } $in_c =~ /"(\w+)"/g, map { "$_:" } $types_in_c =~ /PG_WAIT_(\w+)/g ],
	'a trace and a profile take the same events for rest');

sub around
{
	my ($share, $margin) = @_;
	return { share => $share, low => max($share - $margin, 0), high => min($share + $margin, 1), margin => $margin };
}

# A busy server with one wait event, or none for "-", and with a share of spinning, or no probes for undef.
sub trace
{
	my ($name, $share, $margin, $spinning, %more) = @_;
	my @waits = $name ne '-' ? { Spinstress::Trace::Analyze::Shares::named($name), %{ around($share, $margin) } } : ();
	my %probes = (
		spinning => around($spinning // 0, 0.002),
		sleeping => around(0, 0.001),
		probed_seconds => 9,
		sites => [ { function => 'f', file => 'f.c', line => 1, share => 1 } ]);

	return {
		started_at => 0,
		seconds => 10,
		samples => 60,
		gaps => [],
		version => 150_000,
		active_sessions => 4,
		cpu => cpu(3, 0),
		waits => \@waits,
		locks => around(grep({ is_lock($_->{name}) } @waits) ? $share : 0, $margin),
		running => around(1 - $share, $margin),
		waiters => [],
		root_blockers => [],
		groups => [],
		defined $spinning ? %probes : (unprobed => error(needs_root => 'no root')), %more
	};
}

sub cpu
{
	my ($busy, $others, $forks) = @_;
	return { cpus => 8, busy => $busy, others => $others, forks => $forks // 0 };
}

sub headline
{
	my (@arguments) = @_;
	my $trace = trace(@arguments);

	return Spinstress::Trace::Output::Headline::text($trace, Spinstress::Trace::Analyze::Verdict::of($trace));
}

my @calm = ('-', 0, 0.01);
my @idle = (active_sessions => 0.01, cpu => cpu(0.01, 0));
my @lost = (gaps => [ { cause => 'lost', seconds => 3.5 } ]);
my @cases = (
	[ qr/^Locks are not the problem\. On average 4.0 sessions were running/, @calm, 0.001 ],
	[ qr/^Locks are not the problem, as far as/, @calm, undef ],
	[ qr/^Locks are not the problem, as far as/, @calm, 0, sleeping => undef ],
	[ qr/^Locks are not the problem\. The greatest wait is IO:X/, 'IO:X', 0.5, 0.01, 0 ],
	[
		qr/^The greatest wait is for LWLock:X, with 50% \(37 to 63\) of the active sessions' time\. No session is shown/,
		'LWLock:X',
		0.5,
		0.125,
		0.02
	],
	[ qr/^The greatest wait is for the spinlock in f \(f.c:1\).*CPU time\.\z/, 'LWLock:X', 0.1, 0.03, 0.3 ],
	[ qr/^The greatest wait is IO:X.* Among locks, the greatest is for the spinlock/, 'IO:X', 0.5, 0.01, 0.1 ],
	[ qr/1\.1% \(0\.\d to 1\.\d\).* is inconclusive/, @calm, 0.011 ],
	[ qr/6% \(0 to 56\).* is inconclusive/, 'LWLock:X', 0.06, 0.495, 0 ],
	[ qr/^No lock was seen to matter\. But a short stall.* --duration 60s/, '-', 0, 0.5, 0 ],
	[ qr/^No lock was seen to matter\. But a short stall/, '-', 0, 0.5, 0, @idle ],
	[ qr/few samples/, @calm, 0, spinning => around(0, 0.1) ],
	[ qr/^The server was idle[^%]*\z/, @calm, 0, @idle ],
	[ qr/^The server was idle/, @calm, 0, @idle, cpu => cpu(0.08, 0), seconds => 1, samples => 50 ],
	[ qr/^Locks are not the problem/, @calm, 0, @idle, cpu => cpu(0.08, 0), seconds => 10, samples => 60 ],
	[ qr/^The server was idle.* Other programs.* 7\.0 of the 8 CPUs/, @calm, 0, @idle, cpu => cpu(0, 7) ],
	[ qr/^No lock was seen.* a stuck spinlock looks like that/, @calm, undef, cpu => cpu(0.01, 0) ],
	[ qr/^No lock was seen.* a stuck spinlock looks like that/, @calm, undef, cpu => undef ],
	[ qr/^No lock was seen.* Other programs/, @calm, undef, cpu => cpu(0.01, 7.9) ],
	[ qr/^Locks are not the problem/, @calm, undef, cpu => undef, version => 160_000 ],
	[ qr/seemed to run(?!.*spinlock)/, @calm, undef, cpu => cpu(0.01, 0), version => 160_000 ],
	[ qr/^Locks are not the problem\. .*seemed to run(?!.*spinlock)/, @calm, 0, cpu => cpu(0.01, 0) ],
	[ qr/The CPUs are the limit(?!.*seemed)/, @calm, 0, cpu => cpu(7.5, 0), active_sessions => 64 ],
	[ qr/outside of queries.* connect again and again/, @calm, 0, cpu => cpu(2, 0, 500), active_sessions => 0.2 ],
	[ qr/outside of queries.* many short ones/, @calm, 0, cpu => cpu(2, 0, 5), active_sessions => 0.2 ],
	[ qr/^Spinning is negligible\. Waits for other locks could not be seen/, @calm, 0, waits => undef ],
	[ qr/^No spinning was seen\. Sleeps and waits/, @calm, 0, @idle, waits => undef, sleeping => undef ],
	[ qr/^There was no connection for 3\.5 of 10 s\. The rest [^.]*\.\z/, @calm, 0, @lost, @idle ],
	[ qr/^There was no connection.* In the rest of the trace, the greatest wait is for/, 'Lock:X', 0.5, 0.1, 0, @lost ]
);
like(headline(@$_[ 1 .. $#$_ ]), $_->[0], "the headline $_->[0]") for @cases;

my ($spinning, $hardly) = map { Spinstress::Trace::Output::Text::text(trace('LWLock:X', 0.4, 0.03, $_), 'It') } 0.02,
  0.0001;
like($spinning, qr/100%  f \(f\.c:1\).*The lock in f/s, 'where there is spinning, its place is shown and explained');
unlike($hardly, qr/f\.c|lock in f/, 'and where there is next to none, it is not');

my @many = map { +{ Spinstress::Trace::Analyze::Shares::named($_), %{ around(0.02, 0.01) } } }
  qw(LWLock:XidGen IO:DataFileRead LWLock:OidGen IPC:CheckpointDone Lock:extend Client:ClientWrite);
my @places =
  map { +{ function => $_, file => 'f.c', line => 1, share => 0.2 } } qw(InitProcess LockBufHdr get_hash_entry f g);
my $text =
  Spinstress::Trace::Output::Text::text(trace('LWLock:X', 0.4, 0.03, 0.02, waits => \@many, sites => \@places), 'it')
  =~ s/\s+/ /gr;

is_deeply(
	[
		grep { $text !~ / \Q$_\E (?:is|guards) |holds for \Q$_\E too/ } (map { $_->{name} } @many),
		map { $_->{function} } @places
	],
	[],
	'each event and each site that has a row has its advice');

# With 200 traces, a coverage of 95% comes out as 91% or more.  The figures are the widest that the intervals may be.
my %widest = (
	'200 that stall for 2% of the time' => 0.85,
	'8 that wait each on its own' => 0.15,
	'8 that wait together' => 0.3,
	'8 that wait in stalls of 3 samples' => 0.45);
my %traces;

srand 1;
for my $name (sort keys %widest)
{
	my @traces = @{ $traces{$name} = [ map { SimulatedSamples::trace($name) } 1 .. 200 ] };

	cmp_ok(SimulatedSamples::coverage($name, @traces), '>=', 0.91, "$name: the intervals hold the truth");
	cmp_ok(sum0(map { $_->{high} - $_->{low} } @traces) / @traces, '<', $widest{$name}, 'and say something');
	is_deeply([ grep { $_->{low} < 0 || $_->{high} > 1 } @traces ], [], 'that is possible');
}

my @unseen = grep { $_->{share} == 0 } @{ $traces{'200 that stall for 2% of the time'} };
ok(@unseen && !grep({ headline(@calm, 0, locks => $_) =~ /not the problem/ } @unseen),
	'a trace that misses the stalls does not clear the locks');

# For independent trials, Clopper and Pearson's interval is from 3.76% to 20.51%.
my $estimate = Spinstress::Trace::Interval::estimate([ (1, (0) x 9) x 6 ], [ (1) x 60 ]);
cmp_ok(abs($estimate->{low} - 0.0376) + abs($estimate->{high} - 0.2051),
	'<', 0.002, '6 hits in 60 samples at one session');

done_testing();
