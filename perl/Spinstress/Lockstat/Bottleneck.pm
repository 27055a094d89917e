package Spinstress::Lockstat::Bottleneck;

# Decides what limits a load first.  What was measured goes before what the counts lead us to expect.

use strict;
use warnings;

use List::Util qw(first max min reduce);
use POSIX qw(ceil floor);

# A lock that allows this many busy clients is no bottleneck.
our $MOST_CLIENTS = 500;

# A measured throughput may differ by this factor in another run.
my $NOISE = 1.25;

# A lock that was counted explains a measured limit only if it is expected to allow at most this many times as much.
my $EXPLAINS = 5;

# The wait events that stand for a lock of another name.  A sleep for a spinlock has none before version 16.
my %LOCK_OF = (
	'Lock:tuple' => 'Lock:transactionid',
	'IPC:ProcArrayGroupUpdate' => 'LWLock:ProcArray',
	'IPC:XactGroupUpdate' => 'LWLock:XactSLRU',
	'IO:WALWrite' => 'LWLock:WALWrite',
	'IO:WALSync' => 'LWLock:WALWrite',
	(map { ("Buffer:Buffer$_" => 'LWLock:BufferContent') } qw(Exclusive ShareExclusive Shared)),
	(map { ($_ => 'spinlock:') } 'Timeout:SpinDelay', 'CPU:CPU'));

# Versions differ in the case of their events' names.
my %LOCK_OF_FOLDED = map { (lc $_ => $LOCK_OF{$_}) } keys %LOCK_OF;

# Round to two significant digits, by a function such as ceil.
sub _rounded
{
	my ($number, $round) = @_;
	return 0 if $number <= 0;

	my $unit = 10**(floor(log($number) / log 10) - 1);
	return 0 + sprintf '%.2g', $unit * $round->(sprintf '%.6f', $number / $unit);
}

sub _nearest
{
	my ($number) = @_;
	return floor($number + 0.5);
}

# Return the figures of the JSON, given the exact ones.  Rounding does not take the throughput below the peak.
sub _figures
{
	my ($peak, %exact) = @_;
	my $tps = max(_rounded($exact{tps}, \&_nearest), _rounded($peak, \&ceil));

	return (
		tps => $tps,
		tps_low => _rounded($exact{low}, \&floor),
		tps_high => max(_rounded($exact{high}, \&ceil), $tps),
		clients => _rounded(max(_nearest($exact{clients}), 1), \&_nearest));
}

sub _description
{
	my ($lock) = @_;
	return (%$lock{qw(type name object busiest_share)}, function => $lock->{busiest_holder});
}

sub _first_expected
{
	my (@locks) = @_;
	return reduce { $b->{estimate}{tps} < $a->{estimate}{tps} ? $b : $a } grep { $_->{estimate} } @locks;
}

# Return the type and the name of what the further clients have waited for.  A spinlock's name is empty.
sub _waited_for
{
	my ($added) = @_;
	my %by_lock;

	$by_lock{ $LOCK_OF_FOLDED{ lc $_ } // $_ } += $added->{$_} for keys %$added;
	return split /:/, (sort { $by_lock{$b} <=> $by_lock{$a} || $a cmp $b } keys %by_lock)[0], 2;
}

# The load has stopped scaling here.  The wait events name the cause, and the counts add its object and its function.
sub _measured
{
	my ($locks, $scaling, $added) = @_;
	my $peak = $scaling->peak;
	my ($type, $name) = _waited_for($added);
	my $lock = _first_expected(grep { $_->{type} eq $type && ($name eq '' || $_->{name} eq $name) } @$locks);
	my $too_few = first { $NOISE * $_->{tps} < $peak } reverse grep { _is_before_peak($_, $scaling) } $scaling->runs;

	undef $lock if $lock && $lock->{tps} > $EXPLAINS * $peak;
	($type, $name) = ('unknown', 'no wait event') if $name eq '' && !$lock;
	return {
		$lock ? _description($lock) : (type => $type, name => $name, object => undef, function => undef),
		measured => 1,
		_figures(
			$peak,
			tps => $peak,
			low => $peak / $NOISE,
			high => min($peak * $NOISE, $lock ? $lock->{ceiling} : ()),
			clients => max($peak / $scaling->lone_rate, $too_few ? $too_few->{clients} + 1 : ()))
	};
}

sub _is_before_peak
{
	my ($run, $scaling) = @_;
	my $best = first { $_->{tps} == $scaling->peak } $scaling->runs;

	return $run->{clients} < $best->{clients};
}

# The load has used all CPUs, or was still scaling.  In the latter case, a lock whose ceiling it has passed is not as
# busy as we thought.
sub _expected
{
	my ($locks, $scaling) = @_;
	my @possible = grep { $_->{estimate} && !($scaling->still_scales && $_->{estimate}{ceiling} < $scaling->peak) } @$locks;
	my $lock = _first_expected(@possible) // return;
	my $clients = $lock->{tps} / $scaling->lone_rate;

	return if $clients >= $MOST_CLIENTS;
	return {
		_description($lock),
		measured => 0,
		_figures($scaling->peak, tps => $lock->{tps}, low => $lock->{tps_low}, high => $lock->{ceiling}, clients => $clients)
	};
}

# Return "bottleneck" as the JSON has it, given the rows of Spinstress::Lockstat::Ceilings with their objects, and a
# Spinstress::Lockstat::Scaling.  Returns nothing if there is none, or if the load could not be tried with many clients.
sub find
{
	my ($locks, $scaling) = @_;
	my $added = $scaling->added_waits;

	return unless $scaling->is_checked;
	return $added ? _measured($locks, $scaling, $added) : _expected($locks, $scaling);
}

1;
