package Spinstress::Trace::Analyze::Causes;

# What the server's counters say for or against each cause that the advice knows.
#
# A session adds to most counters only between its statements.  So one that has not moved at all proves nothing.

use strict;
use warnings;

use List::Util qw(reduce sum0);

use Spinstress::Words qw(enumerated percent);

# So many of these a second are enough to cause waits.
my %MANY =
  (misses => 100, reads => 100, connections => 20, commits => 500, full => 100, calls => 1000, evictions => 0.1);
my $MANY_BACKENDS = 200;

# A transaction that changes a few rows writes less WAL than this.  A full-page image has about so many bytes.
my ($SMALL_BYTES, $SMALL_RECORDS, $BULK_BYTES, $IMAGE_BYTES) = (1500, 15, 16_384, 6000);

# The caches' names differ between versions.
my %CACHE = (
	Xact => qr/^(?:Xact|transaction)\z/,
	Subtrans => qr/^subtrans/i,
	MultiXact => qr/^multixact/i,
	CommitTs => qr/^commit/i);

my ($FIRST_WITH_CACHE_SETTINGS, $FIRST_WITH_MORE_SLOTS) = (170_000, 180_000);

# How much a figure has grown in a second, in the rows with these keys, or undef.
sub _rate
{
	my ($counter, $figure, @keys) = @_;
	my @both = grep { defined $_->[0]{$figure} && defined $_->[1]{$figure} }
	  map { [ $counter->{before}{$_} // {}, $counter->{after}{$_} // {} ] } $counter ? @keys : ();
	my $growth = sum0 map { $_->[1]{$figure} - $_->[0]{$figure} } @both;

	return @both && $growth >= 0 ? $growth / $counter->{seconds} : undef;
}

# The key whose figure has grown most, when multiplied by another, and that growth.
sub _busiest
{
	my ($counter, $figure, $factor) = @_;
	my $best = reduce { $b->[1] > $a->[1] ? $b : $a } [ undef, 0 ],
	  map { [ $_, (_rate($counter, $figure, $_) // 0) * ($factor ? $counter->{after}{$_}{$factor} : 1) ] }
	  sort keys %{ $counter ? $counter->{after} : {} };

	return @$best;
}

sub _misses
{
	my ($trace, $wait) = @_;
	my ($cache) = $wait->{event} =~ /^(Xact|Subtrans|MultiXact|CommitTs)/ or return;
	my $counter = $trace->{counters}{caches} // return;
	my @keys = grep { $_ =~ $CACHE{$cache} } keys %{ $counter->{after} };
	my ($hits, $misses) = map { _rate($counter, $_, @keys) // return } qw(hits reads);

	return if !$hits && !$misses;

	my $figure = sprintf 'Of %.0f lookups a second, %.0f missed the cache.', $hits + $misses, $misses;
	return (1, $figure) if $misses >= $MANY{misses} && $trace->{version} >= $FIRST_WITH_CACHE_SETTINGS;
	return (0,
		$figure
		  . ($misses < $MANY{misses} ? ' So its size is not the cause.' : ' Its size is fixed before version 17.'));
}

sub _traffic
{
	my ($trace, $figure) = @_;
	return _rate($trace->{counters}{traffic}, $figure, '');
}

# The bytes of WAL for each transaction that writes, its records if those are known, and a sentence with both.
sub _wal
{
	my ($trace) = @_;
	my ($commits, $wal) = map { _traffic($trace, $_) || return } qw(xids wal);
	my ($records, $bytes) = map { _rate($trace->{counters}{wal}, $_, '') } qw(records bytes);
	my %each = (bytes => $wal / $commits, records => $bytes ? $records / $bytes * $wal / $commits : undef);

	return {
		%each,
		figure => sprintf(
			'%.0f transactions a second wrote %.1f kB of WAL each%s.',
			$commits,
			$each{bytes} / 1024,
			$each{records} ? sprintf(', in %.0f records', $each{records}) : '')
	};
}

sub _is_small
{
	my ($wal) = @_;
	return $wal->{records} ? $wal->{records} < $SMALL_RECORDS : $wal->{bytes} < $SMALL_BYTES;
}

sub _indexes
{
	my ($trace) = @_;
	my $wal = _wal($trace) // return;
	my ($table, $entries) = _busiest($trace->{counters}{tables}, qw(rows indexes));
	my $records = _rate($trace->{counters}{wal}, records => '');

	return if !$records || $entries < $records / 2;
	return (1, sprintf '%s Most are for the %d indexes of %s.',
		$wal->{figure}, $trace->{counters}{tables}{after}{$table}{indexes}, $table);
}

sub _images
{
	my ($trace) = @_;
	my $wal = _wal($trace) // return;
	my ($images, $bytes) = map { _rate($trace->{counters}{wal}, $_, '') || return } qw(images bytes);

	return if $wal->{bytes} < $BULK_BYTES || $images * $IMAGE_BYTES < $bytes / 2;
	return (1, sprintf '%s Much of that is full-page images, %.0f a second.', $wal->{figure}, $images);
}

sub _sequence
{
	my ($trace, $wait) = @_;
	my ($sequence, $calls) = _busiest($trace->{counters}{sequences}, 'calls');
	my $query = $wait->{query} // '';

	return (1, sprintf 'The sequence %s, which has no cache, gave %.0f values a second.', $sequence, $calls)
	  if $calls >= $MANY{calls} && $query =~ /\b(?:insert|copy|nextval)\b/i;
	return $query =~ /\bnextval\b/i && %{ ($trace->{counters}{sequences} // {})->{after} // {} }
	  ? (1, 'The waiting query calls nextval(), and there is a sequence with no cache.')
	  : ();
}

sub _fast_path
{
	my ($trace) = @_;
	my $counter = $trace->{counters}{fast_path} // return;
	my $most = reduce { $b->{beyond} > $a->{beyond} ? $b : $a } +{ beyond => 0 },
	  map { values %$_ } @$counter{qw(before after)};

	return (0, 'No session was found with more locks than its fast path takes.') unless $most->{beyond};
	return (1, "One session had $most->{locks} such locks, and $most->{beyond} of them did not fit.");
}

# The share of the waits for MultiXacts, if that is enough to explain others.
sub multixact_share
{
	my ($trace) = @_;
	my $share = sum0 map { $_->{share} } grep { $_->{event} =~ /^MultiXact/ } @{ $trace->{waits} // [] };

	return $share >= 0.01 ? $share : 0;
}

# Test whether some rate is great enough, and write it into a sentence.
sub _many
{
	my ($name, $rate, $sentence) = @_;
	return defined $rate ? ($rate >= $MANY{$name}, sprintf $sentence, $rate) : ();
}

my %TEST = (
	misses => \&_misses,
	indexes => \&_indexes,
	images => \&_images,
	sequence => \&_sequence,
	fast_path => \&_fast_path,
	slots => sub { ($_[0]{version} // return) >= $FIRST_WITH_MORE_SLOTS ? _fast_path(@_) : 0 },
	connections =>
	  sub { _many(connections => _traffic($_[0], 'connections'), 'There were %.0f new connections a second.') },
	writers => sub { _many(commits => _traffic($_[0], 'xids'), '%.0f transactions a second wrote.') },
	crowd => sub {
		my $backends = ($_[0]{counters}{traffic} // return)->{after}{''}{backends};
		return ($backends >= $MANY_BACKENDS, "There were $backends sessions.");
	},
	replacing => sub {
		return unless _traffic($_[0], 'hits') || _traffic($_[0], 'reads');
		return _many(reads => _traffic($_[0], 'reads'), '%.0f pages a second were read into shared buffers.');
	},
	wal_buffers => sub {
		return unless _rate($_[0]{counters}{wal}, records => '');
		return _many(full => _rate($_[0]{counters}{wal}, full => ''), 'The WAL buffers were full %.0f times a second.');
	},
	small => sub { my $wal = _wal($_[0]) // return; return _is_small($wal) ? (1, $wal->{figure}) : (0) },
	much => sub { my $wal = _wal($_[0]) // return; return _is_small($wal) ? (0) : (1, $wal->{figure}) },
	evictions => sub {
		_many(
			evictions => _rate($_[0]{counters}{statements}, evictions => ''),
			'It evicted statements %.1f times a second.');
	},
	multixacts => sub {
		my $share = multixact_share($_[0]) || return;
		return (1,
				'Waits for MultiXacts took another '
			  . percent($share)
			  . q{ of the sessions' time, and the two are one finding.});
	},
	overflowed => sub {
		my $counter = $_[0]{counters}{overflowed} // return;
		my %pids = map { %$_ } @$counter{qw(before after)};
		my @pids = sort { $a <=> $b } keys %pids or return;

		splice @pids, 3, @pids, (@pids - 3) . ' more' if @pids > 4;
		return (1,
				'Over 64 subtransactions were found in '
			  . (@pids > 1 ? 'the processes ' : 'process ')
			  . enumerated(@pids)
			  . '.');
	});

# Takes the name of a cause, a trace and one of its waits.  Returns whether that
# is a cause, and perhaps a sentence with the figure.  If there is no telling, it returns nothing.
sub test
{
	my ($cause, $trace, $wait) = @_;
	return $TEST{$cause}->($trace, $wait);
}

1;
