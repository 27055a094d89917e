package Spinstress::Lockstat::Bottleneck;

# Decides what limits a load first.  What was measured goes before what the counts lead us to expect.

use strict;
use warnings;

use List::Util qw(first max min reduce uniq);
use POSIX qw(ceil floor);

# A lock that allows this many busy clients is no bottleneck.
our $MOST_CLIENTS = 500;

# A measured throughput may differ by this factor in another run.
my $NOISE = 1.25;

# Enough clients reach this share of the peak.
my $NEAR_PEAK = 0.85;

# A lock that was counted fits a measured limit if it is expected to allow at most the first of these times as much, and
# explains it with at most the second.
my ($FITS, $EXPLAINS) = (5, 1.5);

# A cache line may be that of a lock, and the lock says more.  So a line comes first only if it does by this factor.
my $LINE_FACTOR = 1.1;

# Clients have waited for a lock if this share of them did so in some run.
my $LEAST_WAITING = 0.05;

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

# Return the figures of the JSON, given the exact ones.  The range is rounded outwards.
sub _figures
{
	my (%exact) = @_;

	return (
		tps => _rounded($exact{tps}, \&_nearest),
		tps_low => _rounded(min($exact{low}, $exact{tps} / $NOISE), \&floor),
		tps_high => _rounded($exact{high}, \&ceil),
		clients => _rounded(max(_nearest($exact{clients}), 1), \&_nearest));
}

sub _description
{
	my ($lock) = @_;
	return (%$lock{qw(type name object busiest_share moving)}, function => $lock->{busiest_holder});
}

sub _line_description
{
	my ($line) = @_;
	return (
		%$line{qw(name object)},
		type => 'line',
		function => $line->{writers}[0]{function},
		busiest_share => undef,
		moving => 0);
}

sub _first_expected
{
	my (@locks) = @_;
	return reduce { $b->{estimate}{tps} < $a->{estimate}{tps} ? $b : $a } grep { $_->{estimate} } @locks;
}

# Return the type and the name of the lock that a wait event stands for, with a colon between them.  A spinlock's name is
# empty.
sub _lock_of
{
	my ($event) = @_;
	return $LOCK_OF_FOLDED{ lc $event } // $event;
}

sub _rows_named
{
	my ($locks, $name) = @_;
	return grep { $name eq "$_->{type}:" || $name eq "$_->{type}:$_->{name}" } @$locks;
}

# Return the lock that most of the further clients have waited for.
sub _most_added
{
	my ($added) = @_;
	my %by_lock;

	$by_lock{ _lock_of($_) } += $added->{$_} for keys %$added;
	return (sort { $by_lock{$b} <=> $by_lock{$a} || $a cmp $b } keys %by_lock)[0];
}

# List the locks that clients have waited for in some run.
sub _waited_for
{
	my (@runs) = @_;

	return uniq map {
		my $least = $LEAST_WAITING * $_->{clients};
		map { _lock_of("$_->{type}:$_->{event}") }
		  grep { $_->{processes} >= $least && $_->{type} ne 'CPU' }
		  @{ $_->{waits} }
	} @runs;
}

# Can this be the lock at which the load has stopped scaling, given that the clients wait for one of its name?  Most
# heavyweight locks have no other way to be waited for than those that we count.  But a wait for a transaction need not be
# for a row, and an LWLock may be kept busy by its readers, so there the figures must fit.
sub _can_be_cause
{
	my ($lock, $scaling) = @_;
	return $lock->{type} eq 'Lock' && $lock->{name} ne 'transactionid' || $lock->{tps} <= $FITS * $scaling->peak;
}

# Return the row of the lock that limits the load here, or else the type and the name of a wait.
#
# The longest queue need not be at that lock.  With enough clients, for example, those that wait for WALWrite hold all
# WAL insertion locks, and the others wait for those.  So a lock whose own busy time explains the peak comes first.
# That goes for the postmaster too, for which clients wait before they have a wait event.
sub _cause
{
	my ($locks, $scaling, $added) = @_;
	my $busiest = _first_expected(map { _rows_named($locks, $_) } _waited_for($scaling->runs), 'process:postmaster');

	return _description($busiest), ceiling => $busiest->{ceiling}
	  if $busiest && $busiest->{tps} <= $EXPLAINS * $scaling->peak;

	my $most_added = _most_added($added);
	my $lock = _first_expected(_rows_named($locks, $most_added));

	return _description($lock), ceiling => $lock->{ceiling} if $lock && _can_be_cause($lock, $scaling);

	my ($type, $name) = $most_added eq 'spinlock:' ? ('unknown', 'no wait event') : split /:/, $most_added, 2;
	return (type => $type, name => $name, object => undef, function => undef, busiest_share => undef, moving => 0);
}

# Return about how many clients reach a throughput.  They are at least as many as came near the peak here, which lies
# between the last run that fell short of that and the next one.
sub _clients_for
{
	my ($scaling, $tps) = @_;
	my $wanted = $NEAR_PEAK * $scaling->peak;
	my $enough = first { $_->{tps} >= $wanted } $scaling->runs;
	my $too_few = first { $_->{clients} < $enough->{clients} } reverse $scaling->runs;
	my $at_lone_speed = $tps / $scaling->{lone_rate};

	return $at_lone_speed unless $too_few;

	my $way = ($wanted - $too_few->{tps}) / ($enough->{tps} - $too_few->{tps});
	return max($at_lone_speed, ceil($too_few->{clients} * ($enough->{clients} / $too_few->{clients})**$way));
}

# The load has stopped scaling here.  The wait events name the cause, and the counts add its object and its function.
sub _measured
{
	my ($locks, $scaling, $added) = @_;
	my $peak = $scaling->peak;
	my %cause = _cause($locks, $scaling, $added);
	my $high = min($peak * $NOISE, delete $cause{ceiling} // ());
	my $clients = _clients_for($scaling, $peak);

	return { %cause, measured => 1, _figures(tps => $peak, low => $peak, high => $high, clients => $clients) };
}

# Leave out the rows whose highest possible throughput the load has passed, while it was still scaling.  Those are not as
# busy as we thought.
sub _possible
{
	my ($scaling, @rows) = @_;

	@rows = grep { $_->{estimate} } @rows;
	return @rows unless $scaling->still_scales;
	return grep { ($_->{estimate}{ceiling} // $_->{estimate}{tps_high}) >= $scaling->peak } @rows;
}

# The load has used all CPUs, or was still scaling.
sub _expected
{
	my ($locks, $lines, $scaling) = @_;
	my $lock = _first_expected(_possible($scaling, @$locks));
	my $line = _first_expected(_possible($scaling, @$lines));
	my $is_line = $line && (!$lock || $LINE_FACTOR * $line->{estimate}{tps} < $lock->{estimate}{tps});
	my $first = ($is_line ? $line : $lock) // return;
	my $clients = _clients_for($scaling, $first->{tps});

	return if $clients >= $MOST_CLIENTS;

	my $high = max($first->{tps_high}, $NOISE * $scaling->peak);
	return {
		$is_line ? _line_description($line) : _description($lock),
		measured => 0,
		_figures(tps => $first->{tps}, low => $first->{tps_low}, high => $high, clients => $clients)
	};
}

# Return further items for "uncounted": the heavyweight locks that clients have waited for, although no lock of that name
# was seen to keep them from each other.
sub unexplained_waits
{
	my ($locks, $scaling) = @_;
	my @events = grep { /^Lock:/ && !_first_expected(_rows_named($locks, $_)) } _waited_for($scaling->runs);

	return map {
		my $example = $_ eq 'Lock:transactionid' ? ', as happens with duplicate keys' : '';
		+{ name => "the waits for $_", reason => "no lock that was counted explains them$example" }
	} sort @events;
}

# Return "bottleneck" as the JSON has it, given the rows of Spinstress::Lockstat::Ceilings with their objects and any
# row for the postmaster, those of Spinstress::Lockstat::Lines, and a Spinstress::Lockstat::Scaling.
# Returns nothing if there is none, or if the load could not be tried with many clients.
sub find
{
	my ($locks, $lines, $scaling) = @_;
	my $added = $scaling->added_waits;

	return unless $scaling->is_checked;
	return $added ? _measured($locks, $scaling, $added) : _expected($locks, $lines, $scaling);
}

1;
