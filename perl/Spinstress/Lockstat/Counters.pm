package Spinstress::Lockstat::Counters;

# A throwaway server in which every lock is counted, and the sums of its per-process counters.  src/profile/counters.h
# describes those.

use strict;
use warnings;

my $DECLARATIONS = <<'END';
CREATE FUNCTION pg_temp.spinstress_coverage(
    OUT no_spinlocks text, OUT no_pages text, OUT no_heavyweight_locks text, OUT no_rows text, OUT partly_counted text,
    OUT "WALInsert" int, OUT "LockManager" int, OUT "BufferMapping" int, OUT "PredicateLockManager" int)
AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_reset_counters(follow_clients boolean) RETURNS void AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_sites() RETURNS TABLE (
    site int, tranche int, lock text, function text, access text, mode int, conflicts int, gives_up boolean,
    for_client boolean, samples float8, calls float8, weight float8, held float8, longest float8)
AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_entries() RETURNS TABLE (
    site int, lock bigint, client int, moving boolean, samples float8, weight float8, held float8, object text)
AS 'spinstress_swap' LANGUAGE C
END

my $WATCH_DECLARATION = <<'END';
CREATE FUNCTION pg_temp.spinstress_spinlock_holds(seconds float8) RETURNS TABLE (function text, calls bigint, held bigint)
AS 'spinstress_swap' LANGUAGE C
END

# The call sites of all processes.  Those that differ only in their process have the same "id", also in another count.  So
# have all that lock a table's rows in one mode, since an update that has had to wait gets its row in heap_lock_tuple().
#
# Before version 19, a process that has not registered a tranche knows it only as "extension".
#
# Some acquisitions are batched: a process that does not get the lock has another do its work, so that
# there are fewer of them as the load grows.  That goes for WAL writes, and for the group updates at commit.
our $SITES = <<'END';
SELECT *,
    concat_ws(' ', access, mode, gives_up, tranche,
        CASE WHEN access <> 'row' THEN regexp_replace(function, ' under \w+$', '') END) AS id,
    access IN ('or wait', 'for group') OR access = 'tried' AND name IN ('ProcArray', 'XactSLRU') AS batched,
    CASE WHEN access = 'row' AND tranche <> -1 THEN tranche::oid END AS table_id
FROM (SELECT *, CASE type WHEN 'spinlock' THEN function WHEN 'Lock' THEN lock
              ELSE first_value(lock) OVER (PARTITION BY type, tranche ORDER BY lock = 'extension') END AS name
      FROM (SELECT *, CASE WHEN access = 'spin' THEN 'spinlock' WHEN mode > 0 THEN 'Lock' ELSE 'LWLock' END AS type
            FROM pg_temp.spinstress_sites()) typed) named
END

my $SITE_SUMS = <<"END";
SELECT id, type, min(name) AS name, (array_agg(function ORDER BY calls DESC))[1] AS function,
    access, mode, conflicts, gives_up, batched, table_id, sum(calls) AS calls, coalesce(sum(calls) FILTER (WHERE for_client), 0) AS clients_calls, sum(samples) AS samples,
    max(longest) AS longest, CASE WHEN type <> 'spinlock' AND sum(weight) > 0 THEN greatest(sum(held), 0) / sum(weight) END AS hold
FROM ($SITES) s GROUP BY id, type, access, mode, conflicts, gives_up, batched, table_id
END

my $SPINLOCK_HOLDS = <<'END';
SELECT function, sum(held) / sum(calls) AS hold FROM pg_temp.spinstress_spinlock_holds(%f)
WHERE calls > 0 GROUP BY function
END

# Restart a Spinstress::Server with the library, and fail unless a known acquisition is counted.  Writes can be counted
# only in pages of the usual size.
sub new
{
	my ($class, $server) = @_;
	my $self = bless { server => $server }, $class;

	$server->restart_with_library('spinstress_swap.count' => 'on', huge_pages => 'off');
	$self->attach;
	return $self;
}

# Prepare our session for reading the counters.  Call this again after a restart.
sub attach
{
	my ($self) = @_;

	$self->{server}->session->query($DECLARATIONS);
	$self->coverage;
	return;
}

# Return what is not counted.  The hash "partitions" has the number of locks in each partitioned tranche.  This
# discards the counts.
sub coverage
{
	my ($self) = @_;
	my ($row) = $self->{server}->session->rows('SELECT * FROM pg_temp.spinstress_coverage()');

	# The columns that begin with a capital letter are names of tranches.
	my @tranches = grep { /^[A-Z]/ } keys %$row;

	return { %$row, partitions => { %$row{@tranches} } };
}

# Begin a new count.  With the option "follow_clients", it also looks for hot spots that move.
sub reset_counters
{
	my ($self, %option) = @_;
	my $follow = $option{follow_clients} ? 'true' : 'false';

	return $self->{server}->session->query("SELECT pg_temp.spinstress_reset_counters($follow)");
}

# Return the name of the function at a place that the server has reported.
sub function_at
{
	my ($self, $place) = @_;
	return $self->{functions}{$place} //= $self->{server}{cluster}{installation}->function_at($place);
}

# Return the call sites, with their calls per transaction, the part of those that were made for clients, and their mean
# and longest hold.  A spinlock is named after the function that takes it.
sub sites
{
	my ($self, $transactions) = @_;
	my @sites = $self->{server}->session->rows($SITE_SUMS);

	for my $site (@sites)
	{
		$site->{$_} /= $transactions for qw(calls clients_calls);
		$site->{function} = $self->function_at($site->{function});
		$site->{name} = $site->{function} if $site->{type} eq 'spinlock';
	}
	return @sites;
}

# Return the acquisitions so far, by the id of their call site.
sub calls_by_site
{
	my ($self) = @_;
	my $query = "SELECT id, sum(calls) AS calls FROM ($SITES) s WHERE access <> 'release' GROUP BY id";

	return { map { ($_->{id} => $_->{calls}) } $self->{server}->session->rows($query) };
}

# Return code that watches the spinlocks for this many seconds.  That code returns the mean hold of each function that a
# client has called meanwhile, which is undef if its lock cannot be watched.
sub spinlock_watcher
{
	my ($self, $seconds) = @_;
	my $session = $self->{server}{cluster}->session_in_other_database;

	$session->query($WATCH_DECLARATION);
	return sub {
		my @rows = $session->rows(sprintf $SPINLOCK_HOLDS, $seconds);
		return { map { ($self->function_at($_->{function}) => $_->{hold}) } @rows };
	};
}

1;
