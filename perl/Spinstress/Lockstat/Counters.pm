package Spinstress::Lockstat::Counters;

# A throwaway server in which every lock is counted, and the sums of its processes' ledgers.
# src/profile/ledger.h says what those hold.

use strict;
use warnings;

use List::Util qw(max sum0);

my $DECLARATIONS = <<'END';
CREATE FUNCTION pg_temp.spinstress_coverage(
    OUT no_spinlocks text, OUT partly_counted text, OUT own_buffer_locks boolean,
    OUT "WALInsert" int, OUT "LockManager" int, OUT "BufferMapping" int, OUT "PredicateLockManager" int)
AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_count_anew() RETURNS void AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_sites() RETURNS TABLE (
    site int, tranche int, lock text, function text, access text, calls float8, weight float8, held float8, longest float8)
AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_entries() RETURNS TABLE (
    site int, lock bigint, client int, samples float8, weight float8, held float8, variance float8)
AS 'spinstress_swap' LANGUAGE C
END

# Before version 19, a process that has not registered a tranche knows it only as "extension".
#
# Some acquisitions are batched: a process that does not get the lock has another do its work, so that
# there are fewer of them as the load grows.  That goes for WAL writes, and for the group updates at commit.
my $SITES = <<'END';
SELECT *, access = 'or wait' OR access = 'tried' AND name IN ('ProcArray', 'XactSLRU') AS batched
FROM (SELECT *, CASE access WHEN 'spin' THEN 'spinlock' ELSE 'LWLock' END AS type,
          CASE access WHEN 'spin' THEN function
              ELSE first_value(lock) OVER (PARTITION BY tranche ORDER BY lock = 'extension') END AS name
      FROM pg_temp.spinstress_sites()) s
END

my $SITE_SUMS = <<"END";
SELECT type, name, function, access, batched, sum(calls) AS calls, max(longest) AS longest,
    greatest(sum(held), 0) / nullif(sum(weight), 0) AS hold
FROM ($SITES) s GROUP BY type, name, function, access, batched
END

# A lock's load is the time for which it is held exclusively, and a move of its cache line for each acquisition.
#
# The part of the load that bounds the throughput is its "common" share.  A lock that is nearly all one client's is that
# client's own, and a further client would have another, so only its visitors count.  The greatest of several estimates is
# likely to be too great, so each is lowered by a multiple of its standard error.
my $BUSIEST = <<"END";
WITH parts AS (
    SELECT *, held + :move * calls AS load FROM (
        SELECT type, name, function, e.lock, client, s.calls * e.weight / s.weight AS calls, access = 'shared' AS reads,
            CASE access WHEN 'shared' THEN 0 ELSE s.calls * greatest(e.held, 0) / s.weight END AS held,
            CASE access WHEN 'shared' THEN 0 ELSE (s.calls / s.weight) ^ 2 * variance END AS hold_variance,
            greatest(1 - e.weight / s.weight, 0) / samples AS share_variance
        FROM pg_temp.spinstress_entries() e JOIN ($SITES) s USING (site)
        WHERE NOT batched AND s.weight > 0 AND e.weight > 0) p),
locks AS (
    SELECT lock, sum(load) AS load, sum(calls) AS calls, sum(reads) AS reads, sum(held) AS held,
        CASE WHEN max(load) < :own * sum(load) THEN 1 ELSE (1 - max(load) / sum(load)) * :visitors END
            / (1 + 2.5 * sqrt(sum(variance)) / sum(load)) AS common
    FROM (SELECT lock, sum(load) AS load, sum(calls) AS calls, sum(calls * reads::int) AS reads, sum(held) AS held,
              sum(hold_variance + load ^ 2 * share_variance) AS variance
          FROM parts GROUP BY lock, client) c
    GROUP BY lock)
SELECT DISTINCT ON (type, name) type, name, common * l.calls AS calls, common * l.reads AS reads, common * l.held AS held,
    function
FROM parts p JOIN locks l USING (lock)
ORDER BY type, name, common * l.load DESC, sum(p.load) OVER (PARTITION BY lock, function) DESC
END

# A lock is a client's own if that has this share of its load, or more where it makes most of the passes anyway.
my $OWN_SHARE = 0.9;

# Restart a Spinstress::Server with the library, and fail unless a known acquisition is counted.
sub new
{
	my ($class, $server) = @_;
	my $self = bless { server => $server }, $class;

	$server->restart_with_library('spinstress_swap.count' => 'on');
	$server->session->query($DECLARATIONS);
	$self->coverage;
	return $self;
}

# Return what is not counted, and under "partitions", how many locks there are of some names.
sub coverage
{
	my ($self) = @_;
	my ($row) = $self->{server}->session->rows('SELECT * FROM pg_temp.spinstress_coverage()');

	return { %$row, partitions => { %$row{ grep { /^[A-Z]/ } keys %$row } } };
}

sub count_anew
{
	my ($self) = @_;
	return $self->{server}->session->query('SELECT pg_temp.spinstress_count_anew()');
}

# Return the rows of a query, with names for their functions, and some columns divided by the passes.
sub _rows_per_pass
{
	my ($self, $query, $passes, @columns) = @_;
	my $installation = $self->{server}{cluster}{installation};
	my @rows = $self->{server}->session->rows($query);

	for my $row (@rows)
	{
		$_ /= $passes for @$row{@columns};
		$row->{$_} = $self->{functions}{ $row->{$_} } //= $installation->function_at($row->{$_})
		  for grep { defined $row->{$_} } 'function', $row->{type} eq 'spinlock' ? 'name' : ();
	}
	return @rows;
}

# Return the call sites, with their calls for each of so many passes, and their mean and longest hold.
sub sites
{
	my ($self, $passes) = @_;
	return $self->_rows_per_pass($SITE_SUMS, $passes, 'calls');
}

# Return the acquisitions so far, by a lock's type and name with a space between.
sub calls_by_name
{
	my ($self) = @_;
	my $query = "SELECT type, name, sum(calls) AS calls FROM ($SITES) s WHERE access <> 'release' GROUP BY type, name";
	my %calls;

	$calls{"$_->{type} $_->{name}"} += $_->{calls} for $self->_rows_per_pass($query, 1);
	return \%calls;
}

# Takes the nanoseconds of a move, and the passes of each client.  Returns for each name the calls, the
# reads and the time held that the clients have in common on its busiest lock, in a pass, and its main function.
# Processes that work for no client do not grow with the load, and have no part in them.
sub busiest
{
	my ($self, $move, @passes) = @_;
	my %values = (
		move => $move,
		own => max($OWN_SHARE, (1 + max(@passes) / sum0(@passes)) / 2),
		visitors => @passes / max($#passes, 1));

	return $self->_rows_per_pass($BUSIEST =~ s/(?<!:):(\w+)/$values{$1}/gr, sum0(@passes), qw(calls reads held));
}

1;
