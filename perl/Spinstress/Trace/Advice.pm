package Spinstress::Trace::Advice;

# Tells a DBA what a trace means.

use strict;
use warnings;

use List::Util qw(first);
use Text::Wrap qw(wrap);

use Spinstress::Json qw(to_json);
use Spinstress::Results::Shape;
use Spinstress::Trace::Probes;

my ($NEGLIGIBLE, $MINOR) = (0.001, 0.01);
my $MAX_SITES = 10;
my $MIN_EXPLAINED_SHARE = 0.05;

# The well-known places, by a pattern for "function file".  The first match counts.
my @PLACES = (
	[
		qr/ pg_stat_statements\./,
		'guards the counters of one pg_stat_statements entry, which every session running that statement updates. '
		  . 'Set pg_stat_statements.track to top and track_planning to off, or run the hottest statement less often.'
	],
	[
		qr/^(?:ReserveXLog\w+|XLogInsertRecord|WaitXLogInsertionsToFinish|GetXLogInsert\w*RecPtr) /,
		'guards the WAL insert position, which every WAL record must advance. '
		  . 'Write fewer records: use COPY, drop unused indexes, or make scratch tables unlogged.'
	],
	[
		qr/^(?!GetFakeLSN)\w+ xlog\.c|^(?:XLog|GetRedoRecPtr|GetFlushRecPtr|AdvanceXLInsertBuffer)\w* /,
		'guards the WAL bookkeeping (info_lck), such as how far WAL must be written and flushed. '
		  . 'Commit less often, by batching or with commit_delay, and use fewer active sessions.'
	],
	[
		qr/ freelist\.c|^(?:Strategy\w+|ClockSweepTick) /,
		'guards the buffer free list (up to version 18) and the clock sweep. Many sessions need a buffer at once: '
		  . 'read less, or raise shared_buffers. Just after a start, page faults under this lock add to it, so use huge pages.'
	],
	[
		qr/^(?:LockBufHdr|WaitBufHdrUnlocked) /,
		'guards a buffer header, and holds up pinning that buffer. Many sessions use one page, such as the root of an '
		  . 'index or a tiny table: spread the load over more pages, or use fewer active sessions.'
	],
	[
		qr/^LWLockWaitListLock /,
		'guards the list of those who wait for an LWLock, so that LWLock is the real bottleneck. '
		  . 'The wait events of type LWLock name it, in pg_stat_activity or spinstress_profile().'
	]);

# What the lock at a site guards and what people do about it, or undef.
sub advice
{
	my ($site) = @_;
	my $place = first { "$site->{function} $site->{file}" =~ $_->[0] } @PLACES;
	return $place && $place->[1];
}

sub _paragraph
{
	my ($text) = @_;

	local ($Text::Wrap::columns, $Text::Wrap::huge) = (73, 'overflow');
	return wrap('', '', $text) . "\n";
}

sub _headline
{
	my ($trace, $subject) = @_;
	my $share = $trace->{spin_share};

	return "$subject was idle for $trace->{seconds} s, so there was no spinning to see. Trace it while it is slow."
	  if $trace->{busy_cpus} < $Spinstress::Trace::Probes::IDLE_CPUS && !$trace->{samples};

	my $figures = sprintf '%s kept %.1f CPUs busy for %s s, and spent %s of that time spinning.', $subject,
	  @$trace{qw(busy_cpus seconds)}, $share == 0 ? 'none' : $share < 0.001 ? 'under 0.1%' : sprintf '%.1f%%',
	  100 * $share;
	return "Spinning is negligible. $figures" if $share < $NEGLIGIBLE;
	return $share < $MINOR ? "$figures That is too little to explain a slow server." : $figures;
}

# $subject names the cluster.
sub text
{
	my ($trace, $subject) = @_;
	my @sites = grep { defined } @{ $trace->{sites} }[ 0 .. $MAX_SITES - 1 ];
	my @parts = _paragraph(_headline($trace, $subject));
	my %explained;

	push @parts, join '', "  share  waiting in\n",
	  map { sprintf "  %4.0f%%  %s (%s)\n", 100 * $_->{share}, $_->{function}, join ':', $_->{file}, $_->{line} // () }
	  @sites
	  if @sites;
	push @parts, _paragraph('No wait was seen in the moment when its place was looked for. Try again.')
	  if !@sites && $trace->{spin_share} >= $NEGLIGIBLE;
	for my $site (grep { $_->{share} >= $MIN_EXPLAINED_SHARE } @sites)
	{
		my $advice = advice($site)
		  // "is not one of the well-known ones. The comments in $site->{file} say what it guards.";
		push @parts, _paragraph("The lock in $site->{function} $advice") unless $explained{$advice}++;
	}
	return join "\n", @parts;
}

sub json
{
	my ($trace) = @_;
	my %shape = (
		postmaster => 'place',
		seconds => 'amount',
		busy_cpus => 'amount',
		samples => 'count',
		spin_share => 'share',
		sites => [ { function => 'text', file => 'text', line => 'count', share => 'share' } ]);

	return to_json(Spinstress::Results::Shape::typed(\%shape, $trace), 1);
}

1;
