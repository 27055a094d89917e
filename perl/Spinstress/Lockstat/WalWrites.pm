package Spinstress::Lockstat::WalWrites;

# Finds the part of WALWrite's holds that batching cannot save.
#
# One flush serves many commits, so its fixed cost vanishes as clients are added.  But each byte of WAL has to be written
# all the same.  We measure the time for a byte with commits that are so large that their fixed cost hardly counts.

use strict;
use warnings;

use List::Util qw(min sum0);
use Time::HiRes qw(time);

# These commits fill two segments, so the cost of beginning a segment is among theirs.  A slow disk gets fewer.
my ($COMMITS, $COMMIT_BYTES, $MOST_SECONDS) = (32, 1024 * 1024, 0.3);

# Return how many bytes of WAL a server has had so far.
sub position
{
	my ($server) = @_;
	return $server->session->query(q{SELECT pg_current_wal_insert_lsn() - '0/0'});
}

sub _is_write
{
	my ($site) = @_;
	return $site->{name} eq 'WALWrite' && $site->{access} ne 'release';
}

sub _time_held
{
	my (@sites) = @_;
	return sum0 map { $_->{calls} * ($_->{hold} // 0) } grep { _is_write($_) } @sites;
}

# Return the nanoseconds for which WALWrite is held for one byte of a large commit.
sub _time_for_byte
{
	my ($counters) = @_;
	my $server = $counters->{server};
	my $writer = $server->{cluster}->session;
	my ($began, $end) = (position($server), time + $MOST_SECONDS);

	$writer->query('SET synchronous_commit = local');
	$counters->reset_counters;
	for (1 .. $COMMITS)
	{
		$writer->query("SELECT pg_logical_emit_message(true, 'spinstress', repeat('12345678', $COMMIT_BYTES / 8))");
		last if time > $end;
	}
	return _time_held($counters->sites(position($server) - $began));
}

# Give each call site whose holds can be batched its "unbatched_hold", which is the part that would remain.  Takes a
# Spinstress::Lockstat::Counters, whose count is discarded, the sites, and the bytes of WAL in a transaction.
#
# Another lock that is taken as WALWrite is, with LWLockAcquireOrWait(), is an extension's.  We cannot know what its
# batches save, and so count none of its hold.
sub add_unbatched_holds
{
	my ($counters, $sites, $bytes) = @_;
	my @writes = grep { _is_write($_) } @$sites;
	my $held_for_clients = sum0 map { $_->{clients_calls} * ($_->{hold} // 0) } @writes;

	$_->{unbatched_hold} = 0 for grep { $_->{access} eq 'or wait' } @$sites;
	return unless $held_for_clients > 0;

	# The WAL writer's work counts too, since it grows with the load.
	my $needed = min($bytes * _time_for_byte($counters), _time_held(@writes));
	$_->{unbatched_hold} = ($_->{hold} // 0) * $needed / $held_for_clients for @writes;
	return;
}

1;
