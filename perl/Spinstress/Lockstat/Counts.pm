package Spinstress::Lockstat::Counts;

# Runs a load while every lock is counted.  That takes several runs, since each figure is best seen in other conditions:
#
# - The usual clients give the number of acquisitions.
# - One client alone gives holds that nobody disturbs.
# - Many clients show which locks are shared, and which only two of them happen to meet on.
# - Clients that take turns give the writes to each cache line.

use strict;
use warnings;

use List::Util qw(max min sum0);
use Time::HiRes qw(time);

use Spinstress::Lockstat::BusyTime;
use Spinstress::Lockstat::Clients;
use Spinstress::Lockstat::Counters;
use Spinstress::Lockstat::Coverage;
use Spinstress::Lockstat::Lines;
use Spinstress::Lockstat::Sharing;
use Spinstress::Lockstat::WalWrites;
use Spinstress::Lockstat::Writes;
use Spinstress::Pgbench::FreeRun;
use Spinstress::Pgbench::Tally;
use Spinstress::Progress;
use Spinstress::System;

# All times are in seconds.  A run has at least this many slices, since the differences between them show how exact
# its counts are.
my ($LONGEST_SLICE, $FEWEST_SLICES) = (0.5, 8);

# New backends settle for this share of the time for which they are then counted.
my $SETTLING_SHARE = 0.1;

# It takes the first number of clients to share a lock at all.  The second shows which locks are shared, unless the usual
# clients are more.
my ($FEW_CLIENTS, $MANY_CLIENTS) = (2, 16);

# The shares of the time for warming the server up after its restart, and for each of the runs.  What the warm-up leaves
# goes to the others.
my %SHARE_OF = (warm_up => 0.15, usual => 0.16, lone => 0.17, spinlocks => 0.07, writes => 0.26, many => 0.19);

# Each of many clients should have time for this many transactions, even if they have to take turns.
my $TRANSACTIONS_OF_EACH = 4;

# It takes about this many of each to find the busiest of a dozen locks.  We overrun a short time limit for those, so
# long as they take no more than this time.
my ($WANTED_OF_EACH, $QUICK_SHARING) = (100, 1.5);

# A lone client's mean hold is of use if it rests on this many samples, or on as many as that of the usual clients.
my $FEWEST_SAMPLES = 8;

# Watching a spinlock seldom finds it held if its holds are shorter than this many nanoseconds, so they count as that.
my $SHORTEST_SPINLOCK_HOLD = 10;

# Spinlocks are watched for at least the first of these times.  The client runs until that is over, and on a busy machine
# it may begin as late as the second.
my ($SHORTEST_WATCH, $LATEST_WATCH) = (0.5, 10);

# Return the seconds for the next part, which is its share of what is left.
sub _time_for
{
	my ($self, $part) = @_;
	my $share = delete $self->{parts}{$part};
	my $fair = ($self->{end} - time) * $share / ($share + sum0 values %{ $self->{parts} });

	Spinstress::Progress::show('Counting locks', 1 - $share - sum0 values %{ $self->{parts} });
	return max($fair, $share * $self->{seconds} / 2);
}

# Return code that gives the standard error of the calls per transaction of some sites together, by the method of batch
# means.  Takes the numbers of transactions and of calls so far, as read at the end of each slice.
sub _standard_error_from
{
	my (@readings) = @_;
	my $slices = @readings;
	my $transactions = $readings[-1]{transactions};

	return sub {
		my (@ids) = @_;
		my @calls = map {
			sum0 grep { defined }
			  @{ $_->{calls} }{@ids}
		} @readings;
		my ($squares, $excess_before) = (0, 0);

		return if $slices < 2;

		# Each slice deviates by the calls that it has beyond those that the overall mean predicts for its transactions.
		for my $number (0 .. $#readings)
		{
			my $excess = $calls[$number] - $readings[$number]{transactions} * $calls[-1] / $transactions;

			$squares += ($excess - $excess_before)**2;
			$excess_before = $excess;
		}
		return sqrt($squares * $slices / ($slices - 1)) / $transactions;
	};
}

# Count the locks of the clients that are running, until this time.
sub _count_until
{
	my ($self, $end) = @_;
	my ($counters, $server) = ($self->{counters}, $self->{load}{server});
	my $window = min(max($end - time, 0) / $FEWEST_SLICES, $LONGEST_SLICE);
	my $tally = Spinstress::Pgbench::Tally->new;
	my $wal_before = Spinstress::Lockstat::WalWrites::position($server);
	my @readings;

	$counters->reset_counters;
	do
	{
		$tally->add(Spinstress::Lockstat::Clients::slice($self->{load}, $self, $window));
		push @readings, { transactions => $tally->total('all_transactions'), calls => $counters->calls_by_site };
	} while (time < $end);

	my $transactions = $tally->total('all_transactions');
	return {
		passes => $transactions,
		failed => $tally->total('failed'),
		succeeding => $tally->rate ? $tally->tps / $tally->rate : 1,
		standard_error => _standard_error_from(@readings),
		sites => [ $counters->sites($transactions) ],
		wal_bytes => (Spinstress::Lockstat::WalWrites::position($server) - $wal_before) / $transactions
	};
}

# Give each site the hold that a lone client has there, unless that is longer.  Other clients make a hold longer by
# taking the holder's CPU or its cached data, which a larger machine or a better strategy might spare it.  WALWrite keeps
# its hold, which is longer because it writes the others' WAL too.
#
# The lone client shares a CPU with its backend.  Otherwise a hold that spans round trips would depend on where the
# scheduler happens to put the two.
sub _add_lone_holds
{
	my ($self, $sites) = @_;
	my $seconds = $self->_time_for('lone');
	my $end = time + $seconds;

	# The lone client might be one of those that only idle.
	return if $self->{plan}{idle_threshold};

	Spinstress::Lockstat::Clients::start($self->{load}, $self, $SETTLING_SHARE * $seconds, clients => 1, pin => 1);
	my %lone = map { ($_->{id} => $_) } @{ $self->_count_until(max($end, time + $seconds / 2))->{sites} };
	for my $site (grep { defined $_->{hold} && $_->{name} ne 'WALWrite' } @$sites)
	{
		my $alone = $lone{ $site->{id} } or next;

		$site->{hold} = min($site->{hold}, $alone->{hold} // ())
		  if $alone->{samples} >= min($FEWEST_SAMPLES, $site->{samples});

		# A row is locked by another function after a wait.
		$site->{function} = $alone->{function};
	}
	return;
}

# Give each site of a spinlock its hold.  This is a run of its own, since watching them disturbs other holds.
sub _add_spinlock_holds
{
	my ($self, $sites) = @_;
	my $seconds = max($self->_time_for('spinlocks'), $SHORTEST_WATCH);
	my $watch = $self->{counters}->spinlock_watcher($seconds);
	my $holds;
	my $watch_and_stop = sub {
		$holds = $watch->();
		$self->{load}{gate}->cut;
	};

	Spinstress::Lockstat::Clients::slice($self->{load}, $self, $seconds + $LATEST_WATCH, meanwhile => $watch_and_stop);
	for my $site (grep { $_->{type} eq 'spinlock' && exists $holds->{ $_->{function} } } @$sites)
	{
		my $hold = $holds->{ $site->{function} };

		$site->{hold} = max($hold, $SHORTEST_SPINLOCK_HOLD) if defined $hold;
		$site->{cannot_be_watched} = !defined $hold;
	}
	return;
}

# The load has failed with an error.  Give the server a fresh start, unless the user has interrupted us.
sub _recover_from
{
	my ($self, $error) = @_;

	die $error if $error eq $Spinstress::System::INTERRUPTED;
	$self->{load}->stop;
	$self->{load}{server}->restart;
	return $self->{counters}->attach;
}

# Count the writes to shared memory, and give each site the number of lines that its hold writes.
sub _writes
{
	my ($self, $sites) = @_;
	my %how = (
		%$self{qw(counters plan timeout)},
		seconds => $self->_time_for('writes'),
		transaction => $self->{plan}{slow_transaction} * min($FEW_CLIENTS / $self->{clients}, 1),
		acquisitions => sum0 map { $_->{clients_calls} } grep { $_->{access} ne 'release' } @$sites);
	my $writes = eval { Spinstress::Lockstat::Writes::take($self->{load}, %how) };

	if (!$writes)
	{
		my $error = $@;

		$self->_recover_from($error);
		return {
			failure => 'the load failed while they were counted: ' . Spinstress::Lockstat::Clients::reason($error) };
	}
	$_->{lines} = $writes->{lines_of_hold}{ $_->{id} } for @$sites;
	return $writes;
}

sub _sharing_among
{
	my ($self, $clients, $seconds) = @_;
	my $end = time + $seconds;
	my $slow = $self->{plan}{slow_transaction};
	my $run = Spinstress::Pgbench::FreeRun->new(
		$self->{load},
		clients => $clients,
		seconds => 2 * max($seconds, $QUICK_SHARING),
		slow_transaction => $slow,
		timeout => $self->{timeout});

	$run->go_on_for_each(1, $SETTLING_SHARE * $seconds, $seconds / 2);
	$self->{counters}->reset_counters(follow_clients => 1);
	$run->go_on_for_each($WANTED_OF_EACH, max($end - time, $seconds / 2, $slow), max($seconds, $QUICK_SHARING));
	$run->finish;
	return Spinstress::Lockstat::Sharing::of_latest_count($self->{counters}, $Spinstress::Lockstat::BusyTime::MOVE);
}

# Find out which locks are shared.  Many clients may fail, if the script or max_connections is meant for few.  Then we
# make do with those.
sub _sharing
{
	my ($self) = @_;
	my $seconds = $self->_time_for('many');
	my $few = max($self->{clients}, $FEW_CLIENTS);
	my $time_for_one = $TRANSACTIONS_OF_EACH * $self->{plan}{slow_transaction} / $self->{clients};
	my $many = min($MANY_CLIENTS, int($seconds / max($time_for_one, 1e-9)));

	if ($many > $few)
	{
		my $sharing = eval { $self->_sharing_among($many, $seconds) };

		return $sharing if $sharing;
		$self->_recover_from($@);
	}
	return $self->_sharing_among($few, $seconds);
}

# Count the locks of a Spinstress::Pgbench::Load.  %how has the number of "clients" and their "plan", the "timeout" for
# one transaction, and the "seconds" for it all.  The server's code stays changed.
#
# The result is a count as Spinstress::Lockstat::Ceilings takes it.  It also has its transactions as "passes", those
# that "failed", the share that is "succeeding", and the list "uncounted".  Its "lines" are the rows of
# Spinstress::Lockstat::Lines, which rest on "line_passes" transactions by "line_clients".
sub take
{
	my ($load, %how) = @_;
	my $self = bless { %how, load => $load, end => time + $how{seconds}, parts => {%SHARE_OF} }, __PACKAGE__;

	$load->stop;
	$self->{counters} = Spinstress::Lockstat::Counters->new($load->{server});
	Spinstress::Lockstat::Clients::warm_up($load, $self, $self->_time_for('warm_up'));

	my $count = $self->_count_until(time + $self->_time_for('usual'));
	my $sites = $count->{sites};

	$self->_add_lone_holds($sites);
	$self->_add_spinlock_holds($sites);

	my $writes = $self->_writes($sites);
	my $lines = Spinstress::Lockstat::Lines::rows($self->{counters}, $writes);
	my $sharing = $self->_sharing;

	Spinstress::Lockstat::WalWrites::add_unbatched_holds($self->{counters}, $sites, $count->{wal_bytes});

	my $coverage = $self->{counters}->coverage;
	return {
		%$count,
		%$sharing,
		sites => [ Spinstress::Lockstat::Coverage::counted_sites($sites, $coverage) ],
		partitions => $coverage->{partitions},
		lines => $lines,
		line_clients => $writes->{clients},
		line_passes => $writes->{transactions},
		uncounted => Spinstress::Lockstat::Coverage::uncounted(
			$sites, $coverage, $count->{passes}, $writes, $load->{pgbench}{connect})
	};
}

1;
