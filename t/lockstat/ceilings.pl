# The rows of a lock profile, from made-up counts.

use strict;
use warnings;

use List::Util qw(sum0);
use Test::More;

use Spinstress::Lockstat::Ceilings;
use Spinstress::Lockstat::Coverage;

my $MOVE = $Spinstress::Lockstat::BusyTime::MOVE;

# The numbers of some modes, and those that each conflicts with.
my %MODES = (
	access_share => [ 1, 8 ],
	row_share => [ 2, 7, 8 ],
	exclusive => [ 7, 2 .. 8 ],
	access_exclusive => [ 8, 1 .. 8 ]);

# Make a call site with one call in a transaction.  Its "on" has the share of each lock that the clients share.
sub site
{
	my (%site) = @_;
	my ($mode, @conflicts) = @{ $MODES{ $site{mode} // '' } // [0] };

	%site = (name => 'A', function => 'f', access => $mode ? 'lock' : 'exclusive', calls => 1, on => { 1 => 1 }, %site);
	return {
		type => $mode ? 'Lock' : $site{access} eq 'spin' ? 'spinlock' : 'LWLock',
		clients_calls => $site{calls},
		longest => 0,
		%site,
		mode => $mode,
		conflicts => sum0 map { 1 << $_ } @conflicts
	};
}

sub shares_of
{
	my ($site) = @_;
	return [ map { +{ lock => $_, share => $site->{on}{$_}, moving => $_ eq 'moving' } } keys %{ $site->{on} } ];
}

# Return the rows for some sites.  A hash may come first, with further keys of the count and of what was seen.
sub rows
{
	my (@sites) = @_;
	my %with = $sites[0]{type} ? () : %{ shift @sites };

	$sites[$_]{id} = $_ for 0 .. $#sites;

	my %count = (
		sites => \@sites,
		shares => { map { ($_->{id} => shares_of($_)) } @sites },
		spinlock_takers => [],
		standard_error => sub { 0 });
	return
	  @{ Spinstress::Lockstat::Ceilings::locks({ %count, %with }, { alone => 1, peak => 1, succeeding => 1, %with }) };
}

# Return the nanoseconds that the first row's ceiling allows for a transaction.
sub busy_time
{
	my (@sites) = @_;
	my ($row) = rows(@sites);

	return $row->{ceiling} ? sprintf '%.0f', 1e9 / $row->{ceiling} : 'none';
}

my $hold = 1000 - $MOVE;

for my $case (
	[ 'holds that exclude each other add up', 3000, site(mode => 'exclusive', calls => 3, hold => $hold) ],
	[
		'modes that do not conflict are no limit',
		'none',
		site(mode => 'row_share', hold => $hold),
		site(mode => 'access_share', hold => $hold)
	],
	[
		'nor do they add to a mode that they do not conflict with',
		1000,
		site(mode => 'exclusive', hold => $hold),
		site(mode => 'access_share', calls => 9, hold => $hold)
	],
	[
		'of a batch of readers, the last keeps a writer waiting',
		1900,
		site(mode => 'access_exclusive', hold => $hold),
		site(mode => 'access_share', calls => 9, hold => $hold)
	],
	[
		'but not a writer of another lock',
		1000,
		site(mode => 'access_exclusive', hold => $hold),
		site(mode => 'access_share', calls => 9, hold => $hold, on => { 2 => 1 })
	],
	[ 'callers that give up wait for nobody', 'none', site(mode => 'exclusive', gives_up => 1, hold => $hold) ],
	[ q{a client's own lock is no limit}, 'none', site(hold => $hold, on => {}) ],
	[ 'nor is the work of a background process', 'none', site(hold => $hold, clients_calls => 0) ],
	[ 'the busiest of several locks counts', 300, site(hold => $hold, on => { 1 => 0.3, 2 => 0.2 }) ],
	[ 'as does a hot spot that moves', 900, site(hold => $hold, on => { 1 => 0.01, moving => 0.9 }) ],
	[ 'unless a fixed one explains it', 100, site(hold => $hold, on => { 1 => 0.1, moving => 0.13 }) ],
	[ q{a reader's hold keeps no other reader out}, 2 * $MOVE, site(access => 'shared', calls => 2, hold => $hold) ],
	[
		'batching saves the acquisition, but not the work',
		$hold,
		site(access => 'for group', batched => 1, hold => $hold)
	],
	[ 'or only a part of the work', 50, site(access => 'or wait', batched => 1, hold => $hold, unbatched_hold => 50) ],
	[ q{a spinlock's hold counts like an LWLock's}, 1000, site(access => 'spin', hold => $hold) ],
	[ 'failed transactions use up the lock', 4000, { succeeding => 0.25 }, site(hold => $hold) ],
	[ 'no ceiling is below what was seen', 100, { peak => 1e7 }, site(hold => $hold) ])
{
	my ($name, $expected, @sites) = @$case;
	is(busy_time(@sites), $expected, $name);
}

for my $case (
	[ LockManager => 0, 1 / 8 ],
	[ LockManager => 1 / 16, 1 / 8 ],
	[ LockManager => 1 / 2, 1 / 2 ],
	[ WALInsert => 1 / 2, 1 / 8 ])
{
	my ($name, $seen, $share) = @$case;
	my ($row) = rows({ partitions => { $name => 8 } }, site(name => $name, calls => 16, on => { 1 => $seen }));

	is("$row->{busiest_share} $row->{partitions}", "$share 8", "the busiest of 8 partitions of $name, with $seen seen");
}

{
	my @rows = rows({ spinlock_takers => [ [qw(f g)], [qw(g h)], ['i'] ] },
		map { site(access => 'spin', name => $_, function => $_, calls => $_ eq 'g' ? 5 : 1) } qw(f g h i));

	is(join(', ', map { "$_->{name} $_->{exclusive}" } @rows), 'g 7, i 1', 'one spinlock has one row');
}

{
	my @rows = rows(map { site(name => 'transactionid', mode => 'exclusive', table_id => $_, hold => 1000 * $_) } 1, 2);

	is(join(' ', map { $_->{table_id} } @rows), '2 1', 'each table has a row, and the lowest ceiling is first');
	ok($_->{tps_low} < $_->{tps} && $_->{tps} < $_->{ceiling}, 'the estimate is within its range') for @rows;
}

for my $case (
	[ 'a shared lock moves its line twice', '2000 6000 667', site(access => 'shared', calls => 10, hold => 5000) ],
	[ 'so does an exclusive one, beside its hold', '1200 1600 1067', site(hold => 1000) ],
	[ 'whose further lines count once each', '2700 6100 1567', site(hold => 1000, lines => 16) ],
	[ 'a batched acquisition costs nothing', '1000 1000 1000', site(hold => 1000, lines => 16, batched => 1) ],
	[ 'a heavyweight lock waits for a wake-up', '51000 151000 17667', site(mode => 'exclusive', hold => 1000) ],
	[
		'a call site that was not seen writes as many lines as the others',
		'2000 6000 667',
		site(hold => 0, lines => 9),
		site(hold => 0, function => 'g')
	])
{
	my ($name, $expected, @sites) = @$case;
	my ($row) = rows(@sites);

	is(join(' ', map { sprintf '%.0f', 1e9 / $row->{$_} } qw(tps tps_low tps_high)), $expected, "estimate: $name");
}

is( join(
		' ',
		map { $_->{name} } rows(
			{ alone => 1000 },
			site(name => 'Noise', calls => 0.01, hold => 100),
			site(name => 'Long', calls => 0.01, hold => 1e7),
			site(name => 'Private', hold => 100, on => {}))),
	'Long Private',
	'a rare lock is left out, unless it is held for long');

{
	my @sites =
	  map { +{ type => 'LWLock', name => $_->[0], access => $_->[1], calls => $_->[2] } } [qw(Whole shared 3)],
	  [qw(Whole release 3)], [qw(Part exclusive 1)], [qw(Part release 2)];
	my $uncounted = sub {
		my $list = Spinstress::Lockstat::Coverage::uncounted(\@sites, { no_rows => 'a reason' }, 1000, {@_});
		join ', ', map { $_->{name} } @$list;
	};

	is( $uncounted->(failure => 'a reason'),
		'Part, cache lines, row locks',
		'more releases than acquisitions are reported, as are failures');
	is( $uncounted->(has_reads => 1),
		'row locks, the holds of Part',
		q{with its line's writes, only the holds are missing});
	like($uncounted->(), qr/^lines that only one client writes, /, 'and without reads, some lines are');
	is( scalar Spinstress::Lockstat::Coverage::counted_sites([ site(access => 'spin') ],
			{ no_spinlocks => 'a reason' }),
		0,
		q{a spinlock's waits are not taken for its acquisitions});
}

done_testing();
