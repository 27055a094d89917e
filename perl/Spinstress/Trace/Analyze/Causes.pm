package Spinstress::Trace::Analyze::Causes;

# What the server's counters say for or against each cause that a remedy in Spinstress::Trace::WaitEvents is for.
#
# A session adds to most counters only between its statements.  So one that has not moved at all proves nothing.

use strict;
use warnings;

use List::Util qw(reduce sum0);

use Spinstress::Trace::Sample::Query;
use Spinstress::Trace::WaitEvents qw(event_row);

# This many of these a second are enough to cause waits.
my %MANY = (misses => 100, reads => 100, connections => 20, xids => 500, full => 100, calls => 1000, evictions => 0.1);
my $MANY_BACKENDS = 200;

# A transaction that changes a few rows writes less WAL than this.  A full-page image has about this many bytes.
my ($SMALL_BYTES, $SMALL_RECORDS, $BULK_BYTES, $IMAGE_BYTES) = (1500, 15, 16_384, 6000);

# How much a figure has grown in a second, in the rows with these keys, or undef.
sub _rate
{
	my ($counter, $figure, @keys) = @_;
	return if !$counter || !$counter->{seconds};

	my @both = grep { defined $_->[0] && defined $_->[1] }
	  map { [ ($counter->{before}{$_} // {})->{$figure}, ($counter->{after}{$_} // {})->{$figure} ] } @keys;
	my $growth = sum0 map { $_->[1] - $_->[0] } @both;

	return @both && $growth >= 0 ? $growth / $counter->{seconds} : undef;
}

# The same for a counter that has only one row.
sub _rate_of
{
	my ($trace, $name, $figure) = @_;
	return scalar _rate($trace->{counters}{$name}, $figure, '');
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

# Test whether the rate of a counter's figure is great enough.
sub _many
{
	my ($trace, $name, $figure) = @_;
	my $rate = _rate_of($trace, $name, $figure) // return;

	return { is_shown => $rate >= $MANY{$figure}, rate => $rate };
}

sub _misses
{
	my ($trace, $wait) = @_;
	my $cache = event_row($wait->{name})->{cache} // return;
	my $counter = $trace->{counters}{caches} // return;
	my @keys = grep { $_ =~ $cache } keys %{ $counter->{after} };
	my ($hits, $misses) = map { _rate($counter, $_, @keys) // return } qw(hits reads);

	return if !$hits && !$misses;
	return { is_shown => $misses >= $MANY{misses}, lookups => $hits + $misses, misses => $misses };
}

# The transactions a second that write, the bytes of WAL for each, its records if those are known, and whether that "is_small".
sub _wal
{
	my ($trace) = @_;
	my $transactions = _rate_of($trace, transactions => 'xids') || return;
	my ($records, $counted) = map { _rate_of($trace, wal => $_) } qw(records bytes);
	my $bytes = (_rate_of($trace, wal_position => 'bytes') || $counted || return) / $transactions;

	$records = $counted ? $records / $counted * $bytes : undef;
	return {
		transactions => $transactions,
		bytes => $bytes,
		records => $records,
		is_small => $records ? $records < $SMALL_RECORDS : $bytes < $SMALL_BYTES
	};
}

sub _indexes
{
	my ($trace) = @_;
	my $wal = _wal($trace) // return;
	my ($table, $entries) = _busiest($trace->{counters}{tables}, qw(rows indexes));
	my $records = _rate_of($trace, wal => 'records');

	return if !$records || $entries < $records / 2;
	return {
		is_shown => 1,
		wal => $wal,
		table => $table,
		indexes => $trace->{counters}{tables}{after}{$table}{indexes}
	};
}

sub _images
{
	my ($trace) = @_;
	my $wal = _wal($trace) // return;
	my ($images, $bytes) = map { _rate_of($trace, wal => $_) || return } qw(images bytes);

	return if $wal->{bytes} < $BULK_BYTES || $images * $IMAGE_BYTES < $bytes / 2;
	return { is_shown => 1, wal => $wal, rate => $images };
}

sub _sequence
{
	my ($trace, $wait) = @_;
	my $counter = $trace->{counters}{sequences} // return;
	my ($sequence, $calls) = _busiest($counter, 'calls');
	my $query = Spinstress::Trace::Sample::Query::masked($wait->{query} // '');

	return { is_shown => 1, sequence => $sequence, rate => $calls }
	  if $calls >= $MANY{calls} && $query =~ /\b(?:insert|copy|nextval)\b/i;
	return { is_shown => 1 } if $query =~ /\bnextval\b/i && %{ $counter->{after} };
	return;
}

sub _fast_path
{
	my ($trace) = @_;
	my $counter = $trace->{counters}{fast_path} // return;
	my $most = reduce { $b->{beyond} > $a->{beyond} ? $b : $a } +{ beyond => 0 },
	  map { values %$_ } @$counter{qw(before after)};

	return { is_shown => $most->{beyond} > 0, %$most{qw(locks beyond)} };
}

sub _multixacts
{
	my ($trace) = @_;
	my @waits = grep { (event_row($_->{name})->{lookups} // '') eq 'multixacts' } @{ $trace->{waits} // [] };
	my $share = sum0 map { $_->{share} } @waits;

	return $share >= 0.01 ? { is_shown => 1, share => $share } : ();
}

sub _overflowed
{
	my ($trace) = @_;
	my $counter = $trace->{counters}{overflowed} // return;
	my %rows = map { %$_ } @$counter{qw(before after)};

	return %rows ? { is_shown => 1, pids => [ sort { $a <=> $b } keys %rows ] } : ();
}

sub _notify
{
	my ($trace) = @_;
	my $waits = $trace->{object_waits} // return;

	return unless $waits->{all};
	return { is_shown => $waits->{notify} > $waits->{all} / 2, share => $waits->{notify} / $waits->{all} };
}

sub _many_sessions
{
	my ($trace) = @_;
	my $backends = ($trace->{counters}{databases} // return)->{after}{''}{backends};

	return { is_shown => $backends >= $MANY_BACKENDS, sessions => $backends };
}

sub _replacing
{
	my ($trace) = @_;

	return unless _rate_of($trace, databases => 'hits') || _rate_of($trace, databases => 'reads');
	return _many($trace, databases => 'reads');
}

our %TEST = (
	connections => sub { _many($_[0], databases => 'connections') },
	evictions => sub { _many($_[0], statements => 'evictions') // _many($_[0], statements_here => 'evictions') },
	fast_path => \&_fast_path,
	images => \&_images,
	indexes => \&_indexes,
	large_transactions => sub { my $wal = _wal($_[0]) // return; +{ is_shown => !$wal->{is_small}, wal => $wal } },
	many_sessions => \&_many_sessions,
	misses => \&_misses,
	multixacts => \&_multixacts,
	notify => \&_notify,
	overflowed => \&_overflowed,
	replacing => \&_replacing,
	sequence => \&_sequence,
	small_transactions => sub { my $wal = _wal($_[0]) // return; +{ is_shown => $wal->{is_small}, wal => $wal } },
	wal_buffers => sub { _rate_of($_[0], wal => 'records') ? _many($_[0], wal => 'full') : () },
	writers => sub { _many($_[0], transactions => 'xids') });

# Takes the name of a cause, a trace and one of its waits.  Returns the "cause", whether that "is_shown" or is ruled
# out, and the figures that say so.  If there is no telling, it returns undef.
sub test
{
	my ($cause, $trace, $wait) = @_;
	my $finding = $TEST{$cause}->($trace, $wait);

	return $finding && { %$finding, cause => $cause };
}

1;
