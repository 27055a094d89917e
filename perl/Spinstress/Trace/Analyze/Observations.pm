package Spinstress::Trace::Analyze::Observations;

# Gathers what a trace sees.  Each sample goes to those who keep track of shares, sessions, durations and the wait graph,
# and decides what to ask the server next.  The modules that are needed only where something waits are loaded only then.

use strict;
use warnings;

use List::Util qw(any first max uniq);

use Spinstress::Trace::Analyze::Charges;
use Spinstress::Trace::Analyze::SampleGraph;
use Spinstress::Trace::Analyze::Sessions;
use Spinstress::Trace::Analyze::Shares;
use Spinstress::Trace::Ranking qw(greatest);
use Spinstress::Trace::Sample::LockTable;
use Spinstress::Trace::Sample::Postmaster;
use Spinstress::Trace::Sample::WaitDurations;
use Spinstress::Trace::WaitEvents qw(event_row is_lock);

# Counters are read for an event that has this many observations, and this share of them.
my ($OBSERVATIONS_TO_ASK, $SHARE_TO_ASK) = (3, 0.01);

# Takes a Spinstress::Trace::Sample::Target, and the Spinstress::Trace::Sample::Sampler that samples it.
sub new
{
	my ($class, $target, $sampler) = @_;

	return bless {
		target => $target,
		sampler => $sampler,
		shares => Spinstress::Trace::Analyze::Shares->new,
		sessions => Spinstress::Trace::Analyze::Sessions->new,
		charges => Spinstress::Trace::Analyze::Charges->new,
		durations => Spinstress::Trace::Sample::WaitDurations->new,
		databases => {}
	}, $class;
}

# Note that the pids of the samples are those of this machine.
sub is_on_this_machine
{
	my ($self) = @_;

	$self->{is_stopped} = \&Spinstress::Trace::Sample::Postmaster::is_stopped;
	return $self->{durations}->count_wake_ups_by(\&Spinstress::Trace::Sample::Postmaster::wake_ups);
}

sub _statistics
{
	my ($self) = @_;

	require Spinstress::Trace::Sample::Statistics;
	return $self->{statistics} //= Spinstress::Trace::Sample::Statistics->new(@$self{qw(target sampler)});
}

# Read the counters that bear on the waits of some groups of sessions, if those have been seen often enough.
sub _read_counters
{
	my ($self, $sample, @groups) = @_;
	my $totals = $self->{shares}->totals;
	my $enough = max($OBSERVATIONS_TO_ASK, $SHARE_TO_ASK * $self->{shares}->observations);
	my (%waiters, %in_database, @names);

	for my $group (grep { $totals->{ $_->[0]{event} } >= $enough } @groups)
	{
		my $session = $group->[0];

		push @names, @{ event_row($session->{event})->{counters} // [] };
		$waiters{ $session->{database} } += @$group;
		$in_database{ $session->{database} } = $session;
	}
	return unless %waiters;

	# A background process is in no database.
	my ($database) = grep { length } greatest(\%waiters);

	return $self->_statistics->read_counters(
		$sample,
		names => [ uniq @names ],
		waiter => defined $database ? $in_database{$database} : undef,
		is_jammed => scalar $self->{durations}->is_lock_table_jammed);
}

# Find out what the persistent ends of the wait graph are, and what they hold.
sub _name_ends
{
	my ($self, $sample) = @_;

	for my $end ($self->{charges}->persistent)
	{
		$self->_statistics->read_counters($sample, names => ['prepared']) if $end->{node}{kind} eq 'prepared';

		# Behind a thing, the first lock is some way down the queue.  Replay is in no database, but those behind it are.
		my $link = (first { $_->{lock} } $end->{link}, @{ $end->{queue} }) // next;
		my @same = grep { $_->{lock} && $_->{lock} == $link->{lock} } @{ $end->{queue} };
		my $session = first { length $_->{database} } map { $_->{waiter}{session} } @same;

		$session //= $end->{node}{session} // next;
		$self->_statistics->name_object($sample, $link->{row} // $link->{lock}, $session);
	}
	return;
}

# Count those who wait for a lock on an object, and those among them who wait to commit a NOTIFY.
sub _count_object_waits
{
	my ($self, @locks) = @_;

	for my $lock (grep { $_->{locktype} eq 'object' } @locks)
	{
		my $waiters = grep { !$_->{is_granted} } @{ $lock->{requests} };

		$self->{object_waits}{all} += $waiters;
		$self->{object_waits}{notify} += Spinstress::Trace::Sample::LockTable::is_for_notify($lock) ? $waiters : 0;
	}
	return;
}

sub add
{
	my ($self, $sample) = @_;
	my $charges = $self->{charges};
	my @waiting = grep { event_row($_->[0]{event})->{waits_for} || is_lock($_->[0]{event}) } @{ $sample->{groups} };

	$self->{$_}->add($sample) for qw(shares sessions);
	$self->{durations}->add($sample->{time}, map { @$_ } @waiting);
	$self->{databases}{ $_->[0]{event} }{ $_->[0]{database_oid} } = 1 for @waiting;
	$self->_count_object_waits(@{ $sample->{locks} // [] });
	$self->{last_sample} = $sample;

	my $graph =
	  Spinstress::Trace::Analyze::SampleGraph::of($sample, $self->{durations}, sub { $charges->has_worked(@_) });

	$charges->add($graph, $sample->{time}) if $graph;
	$self->{last_graphed} = { sample => $sample, graph => $graph } if $graph;
	return unless $self->{sampler};

	$self->{sampler}->follow_waits
	  if any { Spinstress::Trace::Analyze::SampleGraph::needs_whole_sample($_->[0]{event}) } @waiting;
	$self->_read_counters($sample, @waiting);
	$self->_name_ends($sample) if $graph;
	$self->{statistics}->send_queued($sample) if $self->{statistics};
	return;
}

# Add a sample that is out of date, and so is no reason to ask the server anything.
sub add_earlier
{
	my ($self, $sample) = @_;

	local $self->{sampler} = undef;
	return $self->add($sample);
}

# Take in what a second connection has answered meanwhile.
sub collect
{
	my ($self) = @_;

	$self->{statistics}->collect if $self->{statistics};
	return;
}

# The probes know an event by its number, and have no name for an extension's lock, or for a buffer's.  The samples have.
sub _name_events
{
	my ($self, $lwlocks) = @_;
	my %is_built_in = map { ("LWLock:$_" => 1) } @{ $lwlocks->{names} };
	my @seen = grep { !$is_built_in{$_} } greatest($self->{shares}->totals);
	my @extensions = grep { /^LWLock:/ } @seen;
	my %unnamed = (
		LWLock => @extensions == 1 ? $extensions[0] : 'LWLock:extension',
		Buffer => (first { event_row($_)->{is_page} } @seen) // $Spinstress::Trace::WaitEvents::PAGE_LOCK);

	$_->{name} //= $_->{event} ? "$_->{type}:$_->{event}" : $unnamed{ $_->{type} }
	  for map { @{ $lwlocks->{$_} // [] } } qw(holders functions locks stuck);
	return;
}

# Return the functions that have held LWLocks, each with its share of the waiting for those.
sub _functions
{
	my ($lwlocks) = @_;
	my @functions;

	for my $function (@{ $lwlocks->{functions} // [] })
	{
		my %named = Spinstress::Trace::Analyze::Shares::named($function->{name});

		push @functions,
		  { %{ $function->{place} }, %named, %$function{why}, share => $function->{caused} / $lwlocks->{waiting} };
	}
	return \@functions;
}

sub _with_query
{
	my ($self, $waiter) = @_;
	my $query = $waiter->{query} // ($self->{sessions}->of($waiter->{pid})->{latest} // {})->{query};

	return {
		%$waiter{qw(pid seconds function file line)}, Spinstress::Trace::Analyze::Shares::named($waiter->{name}),
		query => $query
	};
}

# Return the processes that wait for a stuck lock.  The probes know a waiter's place.  The samples stand for any other,
# unless the probes have seen it get a lock: one that sleeps again and again can look as if it never woke.
sub _stuck
{
	my ($self, $probed, $is_out_of_date) = @_;
	my %waiters = map { ($_->{pid} => { %$_, name => $_->{event} }) } $is_out_of_date ? () : $self->{durations}->stuck;
	my @served =
	  grep { $waiters{$_} && event_row($waiters{$_}{name})->{class} eq 'spinlock' } @{ $probed->{served} // [] };

	delete @waiters{@served};
	$waiters{ $_->{pid} } = { %$_, name => $Spinstress::Trace::WaitEvents::SPINLOCK } for @{ $probed->{waiters} // [] };
	$waiters{ $_->{pid} } //= $_ for $probed->{lwlocks} ? @{ $probed->{lwlocks}{stuck} } : ();
	return map { $self->_with_query($_) }
	  sort { $b->{seconds} <=> $a->{seconds} || $a->{pid} <=> $b->{pid} } values %waiters;
}

# Could a process be taking a spinlock again and again, and so be starving these waiters?  Nothing shows that
# directly.  It is ruled out only if every other process is known to rest, to wait for a lock, or to be stopped.
sub _may_starve
{
	my ($self, $probed, @waiters) = @_;
	my %is_waiter = map { ($_->{pid} => 1) } @waiters;
	my $sample = $self->{last_sample};
	my @at_work;

	if ($probed->{lwlocks}) { @at_work = @{ $probed->{lwlocks}{at_work} // [] } }
	elsif (!$sample || $self->{shares}->hidden) { return 1 }
	else
	{
		@at_work = map { $_->{pid} } map { @$_ } @{ $sample->{groups} };
	}

	return any
	{
		my $session = $sample && $sample->{sessions}{$_};

		!$is_waiter{$_}
		  && !($session && is_lock($session->{event}))
		  && !($self->{is_stopped} && $self->{is_stopped}->($_))
	} @at_work;
}

sub _root_blockers
{
	my ($self, %seen) = @_;
	my $is_anything_followed =
	  %{ $self->{charges}->followed } || $seen{counters}{snapshots} || $seen{lwlocks} && @{ $seen{lwlocks}{holders} };

	return (root_blockers => [], leads_to => {}) unless $is_anything_followed;
	require Spinstress::Trace::Analyze::RootBlockers;
	return Spinstress::Trace::Analyze::RootBlockers::find(%seen,
		%$self{qw(shares sessions charges databases is_stopped)});
}

# Wait until this time at most for the last answers.  Returns what Spinstress::Trace::Sample::Statistics has read.
sub last_answers
{
	my ($self, $until) = @_;
	return $self->{statistics} ? $self->{statistics}->finish($until) : (counters => {}, names => {}, unread => {});
}

# Takes the trace's "seconds", its "counters", what the probes have found as "probed", and whether the last sample
# "is_out_of_date", as it is once the connection has broken.
# Returns, beside what Spinstress::Trace::Analyze::RootBlockers finds:
#   samples, the summary of Spinstress::Trace::Analyze::Shares, and the groups of Spinstress::Trace::Analyze::Sessions;
#   waiters, for a stuck lock, and whether a spinlock "may_starve" them instead;
#   longest_wait, if there was a long one, and with probes the functions that have held LWLocks;
#   followed, the events whose waits could be followed, and object_waits, with a count of "all" and of those for "notify".
sub findings
{
	my ($self, %trace) = @_;
	my $probed = $trace{probed} || {};
	my $longest = $self->{durations}->longest;
	my $is_long = $longest && Spinstress::Trace::Sample::WaitDurations::is_long($longest);

	$self->_name_events($probed->{lwlocks}) if $probed->{lwlocks};

	my @waiters = $self->_stuck($probed, $trace{is_out_of_date});

	return (
		$self->{shares}->summary,
		$self->_root_blockers(
			%trace{qw(seconds counters)}, %$probed{lwlocks},
			last => $trace{is_out_of_date} ? undef : $self->{last_graphed}),
		samples => $self->{shares}->samples,
		groups => [ $self->{sessions}->groups($self->{shares}->samples) ],
		waiters => \@waiters,
		may_starve => @waiters && $self->_may_starve($probed, @waiters),
		longest_wait => $is_long ? $self->_with_query({ %$longest, name => $longest->{event} }) : undef,
		functions => $probed->{lwlocks} && _functions($probed->{lwlocks}),
		followed => $self->{charges}->followed,
		%$self{object_waits});
}

1;
