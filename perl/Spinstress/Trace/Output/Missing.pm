package Spinstress::Trace::Output::Missing;

# What a trace could not see.

use strict;
use warnings;

use List::Util qw(any);

use Spinstress::Trace::Output::Phrases qw(shown_name);
use Spinstress::Words qw(enumerated);

# What each query of Spinstress::Trace::Sample::Statistics is for.
my %SUBJECT = (
	caches => 'pg_stat_slru',
	databases => 'pg_stat_database',
	fast_path => 'the use of the fast path',
	names => 'the names of locked objects',
	overflowed => 'the numbers of subtransactions',
	prepared => 'pg_prepared_xacts',
	sequences => 'the counters of sequences',
	settings => 'the settings',
	slots => 'pg_replication_slots',
	snapshots => 'the ages of transactions',
	standbys => 'pg_stat_replication',
	statements => 'pg_stat_statements_info',
	statements_here => 'pg_stat_statements_info',
	tables => 'the counters of tables',
	transactions => 'the next transaction ID',
	wal => 'pg_stat_wal',
	wal_position => 'the WAL position');

# Quote an error message, as the end of a sentence.
sub _quoted
{
	my ($message) = @_;
	return (shown_name($message) // '') =~ s/[. ]*\z/./r;
}

sub _first_line
{
	my ($message) = @_;
	return $message =~ s/\n.*//sr;
}

sub _of_samples
{
	my ($trace) = @_;
	my ($error) = map { $_->{error} // () } @{ $trace->{gaps} };
	my @sentences;

	push @sentences,
	  ($trace->{waits} ? 'The wait events cover only a part of the trace' : 'No wait event could be read')
	  . ($error ? ': ' . _quoted(_first_line($error)) : '.')
	  if @{ $trace->{gaps} };
	push @sentences,
		'Wait events would name an LWLock or a heavyweight lock, and its query. '
	  . 'Name a connection with -d, since none could be made: '
	  . _quoted($trace->{unconnected}{message})
	  if $trace->{unconnected};
	push @sentences, 'This role sees only its own sessions. For the waits and queries of all, GRANT pg_monitor to it.'
	  if $trace->{hidden};
	push @sentences,
	  'No queue could be followed, since pg_locks could not be read: '
	  . _quoted(_first_line($trace->{lock_table_error}))
	  if $trace->{lock_table_error};
	return @sentences;
}

sub _of_probes
{
	my ($trace) = @_;
	my @sentences;

	# A watch writes many reports, so it says this only where probes might have added to one.
	return if $trace->{stall} && (!$trace->{waits} || any { $_->{queued} } @{ $trace->{root_blockers} });
	push @sentences,
	  'Spinning shows no wait event. Probes would measure it, name the spinlock, and name the holder of an LWLock, but '
	  . _quoted($trace->{unprobed}{message})
	  if $trace->{unprobed};
	push @sentences,
	  'The probes could not find where this build sleeps for a spinlock, so they cannot see one that is stuck.'
	  if $trace->{spinning} && !$trace->{sleeping};
	push @sentences, 'The probes cannot see who holds an LWLock, since ' . _quoted($trace->{no_lwlocks})
	  if $trace->{no_lwlocks};
	push @sentences, sprintf 'The probes ended after %.1f s, having used up their budget of events.',
	  $trace->{probed_seconds}
	  if $trace->{lwlocks} && $trace->{lwlocks}{is_spent};
	return @sentences;
}

# Several counters may have failed for one reason.
sub _of_counters
{
	my ($trace) = @_;
	my $unread = $trace->{unread} // {};
	my %subjects;

	$subjects{ _quoted(_first_line($unread->{$_})) }{ $SUBJECT{$_} } = 1 for keys %$unread;
	return map { 'The trace could not read ' . enumerated(sort keys %{ $subjects{$_} }) . ": $_" } sort keys %subjects;
}

# Write a sentence or two for each part that the trace lacks, with what it would have added.
sub sentences
{
	my ($trace) = @_;
	return (_of_samples($trace), _of_probes($trace), _of_counters($trace));
}

1;
