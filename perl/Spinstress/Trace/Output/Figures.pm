package Spinstress::Trace::Output::Figures;

# Says what the counters show about a cause.

use strict;
use warnings;

use Spinstress::Trace::Output::Phrases qw(shown_name processes);
use Spinstress::Words qw(percent);

my $FIRST_WITH_CACHE_SETTINGS = 170_000;

sub _wal
{
	my ($finding) = @_;
	my $wal = $finding->{wal};

	return sprintf '%.0f transactions a second wrote %.1f kB of WAL each%s.', $wal->{transactions},
	  $wal->{bytes} / 1024,
	  $wal->{records} ? sprintf(', in %.0f records', $wal->{records}) : '';
}

sub _misses
{
	my ($finding, $trace) = @_;

	return sprintf('Of %.0f lookups a second, %.0f missed the cache.', @$finding{qw(lookups misses)}),
	   !$finding->{is_shown} ? 'So its size is not the cause.'
	  : $trace->{version} < $FIRST_WITH_CACHE_SETTINGS ? 'This version has no setting for its size.'
	  : ();
}

sub _fast_path
{
	my ($finding) = @_;

	return 'No session was found with more locks than its fast path takes.' unless $finding->{is_shown};
	return "One session had $finding->{locks} such locks, and $finding->{beyond} of them did not fit.";
}

sub _sequence
{
	my ($finding) = @_;

	return 'The waiting query calls nextval(), and there is a sequence with no cache.' unless $finding->{sequence};
	return sprintf 'The sequence %s, which has no cache, gave %.0f values a second.', shown_name($finding->{sequence}),
	  $finding->{rate};
}

sub _rate
{
	my ($sentence) = @_;
	return sub { sprintf $sentence, $_[0]{rate} };
}

our %SENTENCES = (
	connections => _rate('There were %.0f new connections a second.'),
	evictions => _rate('It evicted statements %.1f times a second.'),
	fast_path => \&_fast_path,
	images => sub { (_wal(@_), sprintf 'Much of that is full-page images, %.0f a second.', $_[0]{rate}) },
	indexes => sub { (_wal(@_), "Most are for the $_[0]{indexes} indexes of " . shown_name($_[0]{table}) . '.') },
	large_transactions => \&_wal,
	many_sessions => sub { "There were $_[0]{sessions} sessions." },
	misses => \&_misses,
	multixacts => sub {
		'Waits for MultiXacts took another '
		  . percent($_[0]{share})
		  . q{ of the sessions' time, and the two are one finding.};
	},
	notify => sub { $_[0]{is_shown} ? 'Of these waits, ' . percent($_[0]{share}) . ' were to commit a NOTIFY.' : () },
	overflowed => sub { 'Over 64 subtransactions were found in ' . processes(@{ $_[0]{pids} }) . '.' },
	replacing => _rate('%.0f pages a second were read into shared buffers.'),
	sequence => \&_sequence,
	small_transactions => \&_wal,
	wal_buffers => _rate('The WAL buffers were full %.0f times a second.'),
	writers => _rate('%.0f transactions a second wrote.'));

# Takes a finding of Spinstress::Trace::Analyze::Causes, and the trace.
sub sentences
{
	my ($finding, $trace) = @_;
	return $SENTENCES{ $finding->{cause} }->($finding, $trace);
}

1;
