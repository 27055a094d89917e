package Spinstress::Lockstat::Counters;

# A throwaway server in which every lock is counted, and the sums of its per-process counters. src/profile/counters.h
# describes those.

use strict;
use warnings;

use List::Util qw(max sum0);

my $DECLARATIONS = <<'END';
CREATE FUNCTION pg_temp.spinstress_coverage(
    OUT no_spinlocks text, OUT partly_counted text, OUT own_buffer_locks boolean,
    OUT "WALInsert" int, OUT "LockManager" int, OUT "BufferMapping" int, OUT "PredicateLockManager" int)
AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_reset_counters() RETURNS void AS 'spinstress_swap' LANGUAGE C;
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

# A lock's busy time is the time for which it is held exclusively, plus a move of its cache line for each acquisition.
#
# Only the "common" share of the busy time limits the throughput.  If nearly all of it is one client's, the lock is
# that client's own, and a further client would have another.  In that case only its use by other clients, the
# "visitors", counts.
#
# The greatest of several estimates is likely to be too great, so each is lowered by a multiple of its standard error.
my $BUSIEST = <<"END";
WITH parts AS (
    SELECT *, held + :move * calls AS busy_time FROM (
        SELECT type, name, function, e.lock, client, s.calls * e.weight / s.weight AS calls, access = 'shared' AS reads,
            CASE access WHEN 'shared' THEN 0 ELSE s.calls * greatest(e.held, 0) / s.weight END AS held,
            CASE access WHEN 'shared' THEN 0 ELSE (s.calls / s.weight) ^ 2 * variance END AS hold_variance,
            greatest(1 - e.weight / s.weight, 0) / samples AS share_variance
        FROM pg_temp.spinstress_entries() e JOIN ($SITES) s USING (site)
        WHERE NOT batched AND s.weight > 0 AND e.weight > 0) p),
locks AS (
    SELECT lock, sum(busy_time) AS busy_time, sum(calls) AS calls, sum(reads) AS reads, sum(held) AS held,
        CASE WHEN max(busy_time) < :own * sum(busy_time) THEN 1 ELSE (1 - max(busy_time) / sum(busy_time)) * :visitors END
            / (1 + 2.5 * sqrt(sum(variance)) / sum(busy_time)) AS common
    FROM (SELECT lock, sum(busy_time) AS busy_time, sum(calls) AS calls, sum(calls * reads::int) AS reads, sum(held) AS held,
              sum(hold_variance + busy_time ^ 2 * share_variance) AS variance
          FROM parts GROUP BY lock, client) c
    GROUP BY lock)
SELECT DISTINCT ON (type, name) type, name, common * l.calls AS calls, common * l.reads AS reads, common * l.held AS held,
    function
FROM parts p JOIN locks l USING (lock)
ORDER BY type, name, common * l.busy_time DESC, sum(p.busy_time) OVER (PARTITION BY lock, function) DESC
END

# A lock is a client's own if that client has this share of its busy time.  The threshold is higher where one client
# runs most of the transactions anyway.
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

# Return what is not counted.  The hash "partitions" has the number of locks in each partitioned tranche.
sub coverage
{
	my ($self) = @_;
	my ($row) = $self->{server}->session->rows('SELECT * FROM pg_temp.spinstress_coverage()');

	# The columns that begin with a capital letter are names of tranches.
	my @tranches = grep { /^[A-Z]/ } keys %$row;

	return { %$row, partitions => { %$row{@tranches} } };
}

sub reset_counters
{
	my ($self) = @_;
	return $self->{server}->session->query('SELECT pg_temp.spinstress_reset_counters()');
}

# Return the rows of a query, with their functions' names looked up, and with the given columns divided by the number
# of transactions.
sub _rows_per_transaction
{
	my ($self, $query, $transactions, @columns) = @_;
	my @rows = $self->{server}->session->rows($query);

	for my $row (@rows)
	{
		$row->{$_} /= $transactions for @columns;
		$row->{function} = $self->_function_at($row->{function}) if defined $row->{function};

		# A spinlock is named after the function that takes it.
		$row->{name} = $self->_function_at($row->{name}) if $row->{type} eq 'spinlock';
	}
	return @rows;
}

sub _function_at
{
	my ($self, $place) = @_;
	return $self->{functions}{$place} //= $self->{server}{cluster}{installation}->function_at($place);
}

# Return the call sites, with their calls per transaction, and their mean and longest hold.
sub sites
{
	my ($self, $transactions) = @_;
	return $self->_rows_per_transaction($SITE_SUMS, $transactions, 'calls');
}

# Return a hash of the acquisitions so far.  Each key is a lock's type and its name, separated by a space.
sub calls_by_name
{
	my ($self) = @_;
	my $query = "SELECT type, name, sum(calls) AS calls FROM ($SITES) s WHERE access <> 'release' GROUP BY type, name";
	my %calls;

	$calls{"$_->{type} $_->{name}"} += $_->{calls} for $self->_rows_per_transaction($query, 1);
	return \%calls;
}

# Return the busiest lock of each name, given the nanoseconds that a move takes, and each client's number of
# transactions.  A row has the function with most of that lock's busy time, and the common share of its calls, reads
# and time held, per transaction.  Processes that work for no client are left out, since their number does not grow
# with the load.
sub busiest
{
	my ($self, $move, @transactions) = @_;
	my $clients = @transactions;
	my $total = sum0 @transactions;
	my $greatest_share = max(@transactions) / $total;
	my %values = (
		move => $move,
		own => max($OWN_SHARE, (1 + $greatest_share) / 2),

		# Of our N clients, N - 1 are visitors.  On a large machine, nearly all would be.
		visitors => $clients / max($clients - 1, 1));

	# Fill in each :name, but leave casts such as ::int alone.
	my $query = $BUSIEST =~ s/(?<!:):(\w+)/$values{$1}/gr;

	return $self->_rows_per_transaction($query, $total, qw(calls reads held));
}

1;
