# The bottleneck that follows from made-up runs and counts, and the text that says so.

use strict;
use warnings;

use List::Util qw(pairs);
use Test::More;

use Spinstress::Json qw(to_json);
use Spinstress::Lockstat::Bottleneck;
use Spinstress::Lockstat::NextCommand;
use Spinstress::Lockstat::Scaling;
use Spinstress::Results::Record;
use Spinstress::Server;
use Spinstress::Server::Installation;
use TestCommand qw(flowed);

my $server = Spinstress::Server->throwaway(Spinstress::Server::Installation->new, [1]);

my @uncounted = ('spinlocks');

# Make the runs of a machine with 2 CPUs from texts such as "clients tps idle_cpus type:event processes".
sub scaling
{
	my (@texts) = @_;
	my $scaling = Spinstress::Lockstat::Scaling->new(2);

	for my $text (@texts)
	{
		my ($clients, $tps, $idle, @waits) = split ' ', $text;
		my @events =
		  map { +{ type => $_->key =~ s/:.*//r, event => $_->key =~ s/.*://r, processes => $_->value } } pairs @waits;

		$scaling->add_run({ clients => $clients, tps => $tps, idle_cpus => $idle, waits => \@events });
		$scaling->{lone_rate} //= $tps;
	}
	return $scaling;
}

# Make the row of a lock or a line, given its type, its name, and the tps that it is expected to allow.
sub row
{
	my ($type, $name, $tps, %rest) = @_;
	my %figures = (tps => $tps, tps_low => $tps / 2, tps_high => 2 * $tps, ceiling => 3 * $tps);

	return {
		type => $type,
		name => $name,
		busiest_holder => 'f',
		busiest_share => 1,
		workload => 'hold=1ns think=1ns reads=0',
		%figures,
		estimate => \%figures,
		%rest
	};
}

# Return the bottleneck, the report's text as one line, and the next command.
sub conclusion
{
	my ($scaling, @rows) = @_;
	my @locks = grep { $_->{type} ne 'line' } @rows;
	my @lines = map {
		+{ %$_{qw(name object lwlock workload tps tps_low tps_high estimate)}, writers => [ { function => 'w' } ] }
	} grep { $_->{type} eq 'line' } @rows;
	my $bottleneck = Spinstress::Lockstat::Bottleneck::find(\@locks, \@lines, $scaling);

	delete $_->{estimate} for @locks, @lines;

	my $record = Spinstress::Results::Record::typed_lock_profile(
		{
			command => [qw(spinstress lockstat --connect --scale 3)],
			bottleneck => $bottleneck,
			locks => \@locks,
			cache_lines => \@lines,
			uncounted => [ map { +{ name => $_, reason => 'a reason' } } @uncounted ],
			scaling =>
			  { runs => [ $scaling->runs ], checked => $scaling->is_checked, cut_short => $scaling->{cut_short} }
		});
	my ($report) =
	  $server->session->rows('SELECT * FROM ' . $server->call(_spinstress_render_locks => jsonb => to_json($record)));
	my $next = Spinstress::Lockstat::NextCommand::choose($record, {});

	return ($bottleneck, flowed($report->{text}), $next && "@{ $next->{command} }");
}

my @QUEUE = ('1 428 2', '4 424 2 Lock:tuple 2 Lock:transactionid 1', '16 420 2 Lock:tuple 14 Lock:transactionid 1');
my @BUSY_CPUS = ('1 1000 1', '4 2000 0 CPU:CPU 3', '16 1900 0 CPU:CPU 9 Lock:transactionid 5');

{
	my ($found, $text, $next) = conclusion(
		scaling(@QUEUE),
		row(LWLock => LockManager => 334_000),
		row(Lock => transactionid => 450, object => 't'));

	is("@$found{qw(type name object tps clients measured)}", 'Lock transactionid t 430 1 1', 'a measured limit');
	ok($found->{tps_low} < 428 && $found->{tps_high} >= 428, 'whose range holds the peak');
	like(
		$text,
		qr/^The first bottleneck is the lock on one row of t\. The load stops scaling here at about 430 tps, with 1 busy client, while CPUs stand idle\. +measured here/,
		'needs no caution');
	like($text, qr/16 clients +420 +2\.0 +Lock:tuple +14 /, 'the runs follow');
	is($next, 'spinstress trace', 'no strategy is suggested for a row');
}

{
	my ($found, $text) = conclusion(
		scaling(@QUEUE),
		row(LWLock => LockManager => 334_000),
		row(Lock => transactionid => 90_000, object => 'unrelated'));

	is_deeply([ @$found{qw(name object tps)} ], [ 'transactionid', undef, 430 ], 'it stands whatever the counts say');
	like(
		$text,
		qr/^The first bottleneck is the wait for other transactions to end/,
		'and blames no table that does not fit');
}

{
	my ($found, undef, $next) = conclusion(
		scaling('1 4000 1', '16 4800 1 LWLock:WALWrite 12', '64 4500 1 LWLock:WALInsert 45 LWLock:WALWrite 8'),
		row(LWLock => WALInsert => 20_000),
		row(LWLock => WALWrite => 5000));

	is( "$found->{name} $next",
		'WALWrite spinstress trace',
		'the lock that explains the peak goes before the longest queue');
}

# Clients that wait for the postmaster have no backend yet, and so no wait event.
{
	my $stalled = scaling('1 500 1', '4 1900 1', '16 2000 1');
	my ($found, $text, $next) =
	  conclusion($stalled, row(LWLock => ProcArray => 90_000), row(process => postmaster => 2100));

	is("@$found{qw(type name measured)}", 'process postmaster 1', 'the postmaster can explain a measured limit');
	like($text, qr/^The first bottleneck is the postmaster, /, 'which the headline says');
	is($next, 'spinstress lockstat --scale 3', 'and the next step is to keep the connections');

	($found) = conclusion($stalled, row(process => postmaster => 9000));
	is($found->{name}, 'ClientRead', 'but not if it had time to spare');
}

{
	my ($found, $text) = conclusion(scaling('1 100 2', '4 110 2 IO:DataFileRead 4'), row(LWLock => A => 9000));

	like($text, qr/^The first bottleneck is the wait event IO:DataFileRead\. /, 'a limit need not be a lock');
	($found) = conclusion(scaling('1 100 2', '4 110 2 Lock:extend 3'), row(Lock => extend => 9000, object => 't'));
	is("@$found{qw(name object tps)}", 'extend t 110', 'a lock that a slow disk has made busier keeps its table');
	($found) = conclusion(scaling('1 100 1', '4 101 1 CPU:CPU 4'), row(spinlock => f => 105));
	is("$found->{name} $found->{measured}", 'f 1', 'a sleep for a spinlock may have no wait event');
	($found) = conclusion(scaling('1 100 1', '4 101 0.4 CPU:CPU 4'), row(LWLock => A => 9000));
	is($found->{measured}, 0, 'a little idle time without waits proves nothing');
}

{
	my ($found, $text, $next) = conclusion(
		scaling(@BUSY_CPUS),
		row(LWLock => Later => 90_000),
		row(LWLock => BufferContent => 41_234, object => 'page 3 of t'));

	is("@$found{qw(name tps tps_low tps_high clients measured)}", 'BufferContent 41000 20000 83000 41 0',
		'an estimate');
	like(
		$text,
		qr/^The first bottleneck is BufferContent on page 3 of t, mostly in f\. .* about 41,000 tps \(range 20,000 to 83,000\), with about 41 busy clients\. What was not counted .*: spinlocks\./,
		'comes with its range and with what was not counted');
	like($next, qr/--strategy lwlock_adaptive --workload/, q{a lock without readers gets no readers' lock});
	(undef, undef, $next) = conclusion(scaling(@BUSY_CPUS), row(LWLock => A => 9000, workload => 'reads=50'));
	like($next, qr/--strategy rw_add /, 'but one with readers does');
	(undef, $text) =
	  conclusion(scaling(@BUSY_CPUS), row(Lock => transactionid => 9000, object => 't', busiest_share => 0.1));
	like($text, qr/^The first bottleneck is the locks on rows of t, where about 10 rows share the load\./,
		'several rows');
	(undef, $text) =
	  conclusion(scaling(@BUSY_CPUS), row(Lock => advisory => 9000, object => 'key 3', busiest_share => 0.25));
	like($text, qr/where about 4 keys share the load, such as key 3\./, 'several keys');
	unlike($text, qr/the same limit/, 'a lone lock has no rival');
	(undef, $text) = conclusion(scaling(@BUSY_CPUS), row(LWLock => A => 9000), row(LWLock => B => 10_000));
	like($text, qr/^The first bottleneck is A,.* About the same limit is expected from B\./, 'a near tie is stated');
	(undef, $text) = conclusion(scaling(@BUSY_CPUS), row(LWLock => A => 9000), row(LWLock => B => 20_000));
	unlike($text, qr/the same limit/, 'but no other');
}

{
	my $scaling =
	  scaling('1 440 2', '4 1100 2 Lock:advisory 1', '16 1700 2 Lock:advisory 12', '64 1700 2 Lock:advisory 60');
	my ($found) = conclusion($scaling, row(Lock => advisory => 1700));

	is($found->{clients}, 9, 'clients that wait on the way to the peak count too');
}

{
	my $scaling = scaling(@BUSY_CPUS);
	my $names = sub {
		join ', ', map { $_->{name} } Spinstress::Lockstat::Bottleneck::unexplained_waits([@_], $scaling);
	};
	my (undef, $text) = conclusion($scaling, row(LWLock => A => 9000));

	like($text, qr/Many clients wait for Lock:transactionid\. That proves no limit/, 'a long queue is explained');
	(undef, $text) = conclusion($scaling, row(Lock => transactionid => 9000));
	unlike($text, qr/Many clients wait/, 'unless it is at the bottleneck');
	is($names->(row(LWLock => A => 9000)), 'the waits for Lock:transactionid', 'a wait with no counted lock is listed');
	is($names->(row(Lock => transactionid => 9000)), '', 'but not one with such a lock');
	(undef, $text) = conclusion(scaling('1 5000 1', '16 16000 0 LWLock:WALWrite 8'), row(LWLock => A => 90_000));
	like($text, qr/Many clients wait for WALWrite\. But one flush serves/, 'so is group commit');
}

{
	my ($found, $text, $next) = conclusion(scaling(@BUSY_CPUS), row(LWLock => A => 500_000));

	is_deeply([ $found, $next ], [ undef, undef ], 'a lock that allows 500 clients is no winner');
	like(
		$text,
		qr/^No lock or cache line that was counted is expected to limit this load with under 500 busy clients\. What was not counted/,
		'and the headline says so');
	($found) = conclusion(scaling('1 10 2', '64 640 2', '256 2500 2'),
		row(LWLock => A => 2500, estimate => { tps => 50, ceiling => 100 }));
	is($found, undef, 'nor is one whose ceiling the load has passed, while it was still scaling');
}

{
	my $scaling = scaling('1 100 1', '2 200 0');

	$scaling->{cut_short} = 'a reason';
	my ($found, $text) = conclusion($scaling, row(LWLock => A => 900));
	is($found, undef, 'without the check there is no conclusion');
	like($text, qr/^No bottleneck can be named, because .*: a reason\./, 'but the reason for that');
}

{
	my $headline = sub { (conclusion(scaling(@BUSY_CPUS), row(LWLock => A => $_[0])))[1] =~ s/measured here.*//r };

	like($headline->(5000), qr/not counted .*spinlocks/, 'what was not counted could set a lower limit');
	unlike($headline->(2200), qr/not counted/, 'unless the load has come near to this one');
	@uncounted = ();
	unlike($headline->(5000), qr/not counted/, 'or everything was counted');
}

{
	my @line = (line => 'descriptor of page 1 of i');
	my ($found, $text, $next) = conclusion(
		scaling(@BUSY_CPUS),
		row(LWLock => A => 90_000),
		row(@line, 50_000, object => 'page 1 of i', workload => 'reads=100'));

	is( join(', ', @$found{qw(type name object function tps)}),
		"line, $line[1], page 1 of i, w, 50000",
		'a line can be first');
	like($text, qr/^The first bottleneck is a cache line: $line[1], written mostly by w\. This is an estimate/,
		'its headline');
	like($next, qr/--strategy rw_add --workload reads=100/, 'and its microbenchmark');
	(undef, $text) = conclusion(scaling(@BUSY_CPUS), row(LWLock => A => 52_000), row(@line, 50_000));
	like($text, qr/^The first bottleneck is A,.* expected from a cache line: $line[1]\./, 'but a lock wins a near tie');
	(undef, $text) = conclusion(scaling(@BUSY_CPUS), row(LWLock => A => 52_000), row(@line, 50_000, lwlock => 'A'));
	unlike($text, qr/the same limit/, 'and its own line is no rival');
	($found) = conclusion(scaling(@QUEUE), row(Lock => transactionid => 450), row(@line, 100));
	is($found->{name}, 'transactionid', 'and so does a measured limit');
}

done_testing();
