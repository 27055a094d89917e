package Spinstress::Lockstat::Sharing;

# Finds the individual locks that clients share, in the samples of a count with many clients.
#
# The result has only shares of each call site's use.  Many clients on few CPUs disturb each other's holds and cause
# retries, but that hardly changes which locks they take.

use strict;
use warnings;

use List::Util qw(max);

use Spinstress::Lockstat::Counters;

# For each client, call site and lock: the "part" of that client's use of the site that goes to the lock.  A use is
# weighted by its busy time.  The total comes from the site's own sums, since entries may have been pushed out.
my $PARTS = <<"END";
entries AS (
    SELECT id, site, e.lock, client, moving, e.samples, object, e.weight, s.weight AS site_weight,
        :move * e.weight + CASE access WHEN 'shared' THEN 0 ELSE greatest(e.held, 0) END AS busy,
        :move * s.weight + CASE access WHEN 'shared' THEN 0 ELSE greatest(s.held, 0) END AS site_busy
    FROM pg_temp.spinstress_entries() e JOIN ($Spinstress::Lockstat::Counters::SITES) s USING (site)),
totals AS (
    SELECT id, client, sum(total) AS total, count(*) OVER (PARTITION BY id) AS clients,
        sum(sum(total)) OVER (PARTITION BY id) AS of_all_clients
    FROM (SELECT id, client, site_busy * sum(weight) / sum(sum(weight)) OVER (PARTITION BY site) AS total
          FROM entries WHERE NOT moving GROUP BY id, site, client, site_busy) by_process
    GROUP BY id, client),
fixed AS (
    SELECT id, lock, count(*) OVER (PARTITION BY id) AS locks, count(DISTINCT client) AS users
    FROM entries WHERE NOT moving GROUP BY id, lock),
parts AS (
    SELECT id, lock, locks, clients, least(sum(busy) / total, 1) AS part, min(object) AS object
    FROM entries JOIN fixed USING (id, lock) JOIN totals USING (id, client)
    WHERE NOT moving AND users > ceil(clients / 4.0)
    GROUP BY id, lock, locks, clients, client, total)
END

# A lock's share is the interquartile mean of its parts.  That leaves out a lock which is one client's own, and one on
# which a few clients meet by chance.  A client that has used the site but not the lock has a part of zero.
#
# If a few long holds make up most of each client's use, that mean is too low for every lock.  But the locks that many
# clients take have a known part of the site's use together, and the busiest has at least an even share of that.
my $FIXED = <<"END";
WITH $PARTS
SELECT id, lock::text, locks, share, error, object, CASE place WHEN 1 THEN together / locks END AS at_least
FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY share DESC) AS place,
          sum(mean_part) OVER (PARTITION BY id) AS together
      FROM (SELECT id, lock, locks, min(object) AS object, sum(part) / clients AS mean_part,
                sum(part) FILTER (WHERE place > dropped_above AND place <= clients - dropped_below)
                    / (clients - dropped_above - dropped_below) AS share,
                sqrt(greatest(sum(part ^ 2) / clients - (sum(part) / clients) ^ 2, 0) / clients) AS error
            FROM (SELECT *, ceil(clients / 4.0) AS dropped_above, floor(clients / 4.0) AS dropped_below,
                      row_number() OVER (PARTITION BY id, lock ORDER BY part DESC) AS place
                  FROM parts) ranked
            GROUP BY id, lock, locks, clients, dropped_above, dropped_below) shares) ranked
WHERE place <= :most AND share > 0
END

# A hot spot that moves has the share of the acquisitions that followed another client.  Its object is the highest page
# that it has been on.  For a buffer, we also read how long its file is now.
my $MOVING = <<"END";
WITH $PARTS
SELECT *, CASE WHEN fields[1] = 'page' AND fields[5] = '0'
    THEN pg_relation_size(pg_filenode_relation(fields[2]::oid, fields[3]::oid)) / current_setting('block_size')::int END AS pages
FROM (SELECT id, lock::text, true AS moving, least(sum(busy) / min(of_all_clients), 1) AS share, sum(samples) AS samples,
          (array_agg(object ORDER BY split_part(object, ' ', 4)::bigint DESC))[1] AS object
      FROM entries JOIN totals USING (id, client) WHERE moving GROUP BY id, lock) spots,
    string_to_array(object, ' ') fields
END

my $SPINLOCK_TAKERS = <<"END";
SELECT DISTINCT array_agg(DISTINCT function) AS functions
FROM pg_temp.spinstress_entries() e JOIN pg_temp.spinstress_sites() s USING (site)
WHERE access = 'spin' AND NOT moving GROUP BY e.lock
END

# Of each call site, this many of the busiest locks are read.
my $LOCKS_PER_SITE = 40;

# A share counts as an even one if it is at least this part of that.
my $NEARLY_EVEN = 0.85;

# The greatest of K estimates of equal shares is too great by about sqrt(ln K) standard errors, so lower a share by that
# much.  But the busiest of a site's locks has at least an even share.
sub _lowered
{
	my ($row) = @_;
	my ($share, $error) = @$row{qw(share error)};

	$error //= $share * sqrt((1 - $share) / $row->{samples});

	my $lowered = max($share / (1 + sqrt(max(-log $share, 0)) * $error / $share), $row->{at_least} // 0);
	return $lowered if $row->{moving} || $share < $NEARLY_EVEN / $row->{locks};
	return max($lowered, 1 / $row->{locks});
}

# Read the latest count of a Spinstress::Lockstat::Counters, given the nanoseconds that an acquisition takes.
#
# Returns a hash with two keys.  "shares" has a list for the id of each call site.  An item of it has a "lock", its
# "share" of that site's use, its "object", and whether it is "moving".  A moving page also has the number of "pages" in its
# file.  "spinlock_takers" has lists of the functions that take one and the same spinlock.
sub of_latest_count
{
	my ($counters, $move) = @_;
	my $session = $counters->{server}->session;
	my %values = (move => $move, most => $LOCKS_PER_SITE);
	my %shares;

	for my $query ($FIXED, $MOVING)
	{
		# Fill in each :name, but leave casts such as ::text alone.
		for my $row ($session->rows($query =~ s/(?<!:):(\w+)/$values{$1}/gr))
		{
			push @{ $shares{ $row->{id} } }, { %$row{qw(lock moving object pages)}, share => _lowered($row) };
		}
	}

	my @takers = map {
		[ map { $counters->function_at($_) } @{ $_->{functions} } ]
	} $session->rows($SPINLOCK_TAKERS);
	return { shares => \%shares, spinlock_takers => \@takers };
}

1;
