package Spinstress::Pgbench::BackgroundWork;

# Finds out how often a load brings about autovacuum and checkpoints.  They go by the clock and by the amount of WAL,
# so a run that looks level may just have ended before the first of them.

use strict;
use warnings;

use List::Util qw(min);
use Time::HiRes qw(time);

my $READING = <<'END';
SELECT pg_current_wal_insert_lsn() - '0/0' AS wal, pg_snapshot_xmax(pg_current_snapshot())::text AS xid,
    sum(autovacuum_count) AS autovacuums, sum(n_dead_tup) AS dead_rows, (SELECT %s) AS checkpoints
FROM pg_stat_all_tables
END

# Version 17 has moved these counts.
my $CHECKPOINTS = 'num_timed + num_requested FROM pg_stat_checkpointer';
my $OLDER_CHECKPOINTS = 'checkpoints_timed + checkpoints_req FROM pg_stat_bgwriter';

# A checkpoint begins once the WAL since the last has the size "distance".  Times are in seconds.
my $SETTINGS = <<'END';
SELECT current_setting('autovacuum')::bool AS autovacuum, naptime.setting AS naptime,
    timeout.setting AS timeout, timeout.boot_val AS usual_timeout,
    pg_size_bytes(current_setting('max_wal_size')) / (1 + current_setting('checkpoint_completion_target')::float8) AS distance,
    timeout.setting::int < timeout.boot_val::int OR wal.setting::int < wal.boot_val::int AS wants_checkpoints
FROM pg_settings naptime, pg_settings timeout, pg_settings wal
WHERE (naptime.name, timeout.name, wal.name) = ('autovacuum_naptime', 'checkpoint_timeout', 'max_wal_size')
END

# So many dead rows are enough to slow a load down.
my $MANY_DEAD_ROWS = 1000;

# Return a server's counters of WAL, transaction IDs, dead rows, autovacuums and checkpoints, with their time.
sub reading
{
	my ($server) = @_;
	my $session = $server->session;
	my $has_view = $session->query(q{SELECT to_regclass('pg_stat_checkpointer') IS NOT NULL}) eq 't';
	my ($row) = $session->rows(sprintf $READING, $has_view ? $CHECKPOINTS : $OLDER_CHECKPOINTS);

	return { %$row, time => time };
}

# Describe the background work of a server's load, given readings from before its long run, and from both ends of a
# span after that.  Checkpoints count if the user has asked for more of them, or if one comes within $horizon seconds.
#
# The result says whether the load "writes", and whether it leaves dead rows that only our own autovacuum=off keeps
# there ("needs_vacuum").  "periods" has the seconds from one "autovacuum" or "checkpoint" to the next.
sub of_load
{
	my ($server, $horizon, $first, $before, $after) = @_;
	my ($settings) = $server->session->rows($SETTINGS);
	my $writes = $after->{xid} > $first->{xid};
	my $wal_per_second = ($after->{wal} - $before->{wal}) / ($after->{time} - $before->{time});
	my $is_off_by_us = !$settings->{autovacuum} && !$server->{cluster}->was_given('autovacuum');
	my %periods;

	$periods{autovacuum} = $settings->{naptime} if $writes && $settings->{autovacuum};
	if ($writes && $wal_per_second > 0)
	{
		my $period = min($settings->{timeout}, $settings->{distance} / $wal_per_second);
		my $is_wanted = $settings->{wants_checkpoints} && $period < $settings->{usual_timeout};

		$periods{checkpoint} = $period if $period <= $horizon || $is_wanted;
	}

	return {
		writes => $writes,
		periods => \%periods,
		needs_vacuum => $is_off_by_us && $after->{dead_rows} >= $MANY_DEAD_ROWS
	};
}

1;
