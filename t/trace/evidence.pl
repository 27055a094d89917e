# The advice gives the remedy that the counters support, with its figure, and leaves out the rest.

use strict;
use warnings;

use Test::More;

use Spinstress::Trace::Output::Advice;
use Spinstress::Trace::Output::Text;

# Make counters that have grown from zero in two seconds, by these rates.  A key that begins with "=" stays as it is.
sub counters
{
	my (%rates) = @_;
	my %counters;

	for my $path (keys %rates)
	{
		my ($counter, $key, $figure) = split /\//, $path;
		my $is_level = $figure =~ s/^=//;

		$counters{$counter}{seconds} = 2;
		$counters{$counter}{before}{$key}{$figure} = $is_level ? $rates{$path} : 0;
		$counters{$counter}{after}{$key}{$figure} = $is_level ? $rates{$path} : 2 * $rates{$path};
	}
	return \%counters;
}

sub wal
{
	my (@each) = @_;
	my ($bytes, $records, $images) = map { 1000 * ($_ // 0) } @each[ 0 .. 2 ];

	return (
		'transactions//xids' => 1000,
		'wal_position//bytes' => $bytes,
		'wal//bytes' => $bytes,
		'wal//records' => $records,
		'wal//images' => $images,
		'wal//full' => 0);
}

my @quiet = ('databases//connections' => 0, 'databases//=backends' => 9, 'transactions//xids' => 0);
my @indexed = ('tables/t/rows' => 1000, 'tables/t/=indexes' => 25);
my @fast_path = ('fast_path/1/=locks' => 301, 'fast_path/1/=beyond' => 285);

# Each has an event, what its advice must say, what it must not, and the evidence.
my @cases = (
	[
		WALWrite => '2.0 kB of WAL each, in 28 records. Most are for the 25 indexes of t. Drop',
		'disk for', wal(2048, 28), @indexed
	],
	[ WALWrite => '0.5 kB of WAL each, in 7 records. Commit less often', 'indexes', wal(512, 7) ],
	[ WALWrite => 'Commit less often', 'indexes', wal(512, 7), @indexed, 'tables/t/rows' => 1 ],
	[ WALWrite => 'images, 4000 a second.*max_wal_size.*has the room', 'indexes|disk for', wal(30_000, 7, 4) ],
	[
		WALWrite => 'full 500 times a second. Raise wal_buffers.*needs a restart',
		'disk for', wal(1e6, 9000), 'wal//full' => 500
	],
	[ WALWrite => 'Write less WAL', 'disk for', wal(2048, 28) ],
	[ WALWrite => 'Write less WAL.*faster disk', 'a second' ],
	[ BufferContent => 'hot row', 'CACHE|sequence' ],
	[ BufferContent => 'hot row', 'CACHE|sequence', 'sequences/s/calls' => 1, query => 'INSERT INTO t' ],
	[ BufferContent => 'hot row', 'CACHE|sequence', 'sequences/s/calls' => 5000, query => 'UPDATE t' ],
	[
		BufferContent => 'sequence s.* 5000 values a second.*CACHE.*out of order',
		'hot row',
		'sequences/s/calls' => 5000,
		query => 'INSERT INTO t'
	],
	[ ProcArray => '300 new connections a second. Keep', 'fewer', @quiet, 'databases//connections' => 300 ],
	[ ProcArray => '900 sessions. Have fewer', 'Keep', @quiet, 'databases//=backends' => 900 ],
	[ ProcArray => 'holds the lock for long', 'fewer|Keep', @quiet ],
	[ LockManager => '285 of them did not fit.*prune', 'max_locks', @fast_path ],
	[
		LockManager => '285 of them did not fit.*max_locks_per_transaction.*standby',
		'Advisory', @fast_path, version => 180_000
	],
	[
		LockManager => 'max_locks_per_transaction from 128 to 1024',
		'version', @fast_path,
		'settings/max_locks_per_transaction/=value' => 128,
		version => 190_000
	],
	[
		WALBufMapping => 'wal_buffers from 4MB to 16MB',
		'less WAL', wal(512, 7),
		'wal//full' => 500,
		'settings/wal_buffers/=value' => '4MB'
	],
	[ WALBufMapping => 'wal_buffers from 512MB to 1GB', 'less WAL', 'settings/wal_buffers/=value' => '512MB' ],
	[ WALBufMapping => 'wal_buffers, which is 1GB', 'less WAL', 'settings/wal_buffers/=value' => '1GB' ],
	[ WALWrite => '2.0 kB of WAL each, in 28 records', 'disk for', wal(2048, 28), 'wal_position//bytes' => 0 ],
	[ LockManager => 'Advisory locks', 'prune|max_locks', @fast_path, 'fast_path/1/=beyond' => 0 ],
	[
		SubtransSLRU => '400 missed the cache. Raise subtransaction_buffers',
		'not the cause',
		'caches/subtransaction/hits' => 600,
		'caches/subtransaction/reads' => 400,
		version => 170_000
	],
	[
		SubtransSLRU => 'no setting for its size. Leave out',
		'Raise',
		'caches/Subtrans/hits' => 600,
		'caches/Subtrans/reads' => 400
	],
	[
		SubtransSLRU => 'not the cause',
		'Raise',
		'caches/subtransaction/hits' => 600,
		'caches/subtransaction/reads' => 0,
		version => 170_000
	],
	[ SubtransSLRU => 'finish sooner', 'not the cause', 'caches/Subtrans/hits' => 0, 'caches/Subtrans/reads' => 0 ],
	[ SubtransSLRU => 'found in process 77', 'Raise', 'overflowed/77/=key' => 77 ],
	[
		BufferMapping => '9000 pages a second.*shared_buffers',
		'same few',
		'databases//reads' => 9000,
		'databases//hits' => 1
	],
	[ BufferMapping => 'same few pages', '[Rr]aise', 'databases//reads' => 0, 'databases//hits' => 9000 ],
	[ pg_stat_statements => '40.0 times a second. Raise', 'reset', 'statements//evictions' => 40 ],
	[ pg_stat_statements => 'reset that view', 'Raise', 'statements//evictions' => 0 ],
	[ pg_stat_statements => 'Raise', 'a second', 'statements//evictions' => -5 ]);
for my $case (@cases)
{
	my ($event, $wanted, $unwanted, %rates) = @$case;
	my %wait = (name => "LWLock:$event", query => delete $rates{query});
	my $version = delete $rates{version} // 150_000;

	like(
		Spinstress::Trace::Output::Advice::for_wait(\%wait, { version => $version, counters => counters(%rates) }),
		qr/^(?!.*(?:$unwanted)).*$wanted/,
		"$event: $wanted");
}

like(
	Spinstress::Trace::Output::Advice::for_wait(
		{ name => 'LWLock:LockManager' },
		{ version => 150_000, counters => { fast_path => { before => {}, after => {} } } }),
	qr/^(?!.*prune).*Advisory locks/,
	'LockManager, where no table is locked at all');

like(
	Spinstress::Trace::Output::Advice::for_wait(
		{ name => 'LWLock:MultiXactGen' },
		{
			root_blockers => [
				{
					kind => 'slot',
					slot => 's',
					name => 'LWLock:MultiXactGen',
					explains => { 'LWLock:MultiXactGen' => 1 },
					steps => [],
					horizon => { age => 9000, event => 'LWLock:MultiXactGen' }
				}
			]
		}),
	qr/fewer sessions refer to the same row.* part of this finding\..* slot s\. Have the consumer/,
	q{what holds back the horizon adds its remedy to the others});

my %share = (low => 0.3, high => 0.5, share => 0.4);
my $text = Spinstress::Trace::Output::Text::text(
	{
		started_at => 0,
		seconds => 10,
		samples => 60,
		version => 150_000,
		active_sessions => 9,
		locks => \%share,
		running => \%share,
		(map { ($_ => []) } qw(gaps waiters root_blockers groups)),
		waits => [
			map { +{ %share, name => "LWLock:$_", type => 'LWLock', event => $_ } }
			  qw(MultiXactOffsetSLRU BufferContent)
		]
	},
	'It') =~ s/\s+/ /gr;

like(
	$text,
	qr/^(?!.*SLRU guards).*BufferContent guards.* one finding.* foreign key/,
	'waits for a page beside those for MultiXacts');

done_testing();
