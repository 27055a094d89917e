package Spinstress::Trace::Sample::Statistics;

# Decides when to read which counter or name, and keeps the answers.  A server on which nothing waits is asked for none.
#
# Most queries go over the sampler's connection, between two samples.  Those for another database wait for a
# sample that has read the lock table, which tells whether a connection to that database would get in.

use strict;
use warnings;

use List::Util qw(max min);
use Time::HiRes qw(time);

use Spinstress::Json qw(from_json);
use Spinstress::Trace::Sample::Counters;
use Spinstress::Trace::Sample::LockTable;

# A counter is read again while its waits go on, so that an interrupted trace has its rates too.  The pauses begin at so
# many seconds, and each is this many times the last.
my ($FIRST_PAUSE, $GROWTH) = (1, 3);

# The last reading is due this many seconds before the end, or this share of a short trace.
my ($LEAD, $LEAD_SHARE) = (1, 0.3);

# Further objects get no name.
my $MAX_NAMES = 100;

# Takes a Spinstress::Trace::Sample::Target, and the Spinstress::Trace::Sample::Sampler that samples it.
sub new
{
	my ($class, $target, $sampler) = @_;
	my %parts = map { ($_ => {}) } qw(due pauses counters names errors queued);

	return bless { %parts, closed => { $target->refusals }, target => $target, sampler => $sampler }, $class;
}

# Have a query run in the database of a session, or else in our own.  $what names it in an error.
sub _ask
{
	my ($self, $sample, $session, %query) = @_;
	my ($errors, $closed, $database) = ($self->{errors}, $self->{closed}, $session && $session->{database});
	my $answer = sub {
		my ($result) = @_;

		# Another try at a database that has refused us could lock the role out.
		$closed->{$database} = $result->{messages} if $result->{sqlstate} eq 'lost' && length $database;
		$errors->{ $query{what} } = $result->{messages};
		return if $result->{sqlstate} ne '00000';
		delete $errors->{ $query{what} };
		$query{keep}->(from_json($result->{output})) if length $result->{output};
	};

	$errors->{ $query{what} } //= $closed->{ $database // '' } // 'the server did not answer in time'
	  if $query{is_first};
	if (!length $database || $database eq $sample->{database})
	{
		$self->{sampler}->ask(Spinstress::Trace::Sample::Counters::transaction($query{sql}), $answer);
	}
	elsif (!$closed->{$database})
	{
		$self->{queued}{$database}{oid} = $session->{database_oid};
		$self->{queued}{$database}{queries}{ $query{sql} } = { %query{qw(what sql)}, answer => $answer };
	}
	return;
}

sub _is_due
{
	my ($self, $counter) = @_;
	my ($name, $sampler) = ($counter->{name}, $self->{sampler});
	my $last_call = $sampler->end - min($LEAD, $LEAD_SHARE * $sampler->seconds);

	return 0 if time < ($self->{due}{$name} // 0);

	my $pause = $self->{pauses}{$name} = $self->{pauses}{$name} ? $GROWTH * $self->{pauses}{$name} : $FIRST_PAUSE;

	$self->{due}{$name} = $counter->{once} || time >= $last_call ? 'Inf' : min(time + $pause, $last_call);
	return 1;
}

# Read those of some counters that are due.  Takes the last sample, and:
#   names, of the counters;
#   waiter, a session in the database that has most of the waits;
#   is_jammed, if the waiters for the lock table do not move on.  A reader would join them, and hold its other parts.
sub read_counters
{
	my ($self, $sample, %wanted) = @_;

	for my $name ('settings', @{ $wanted{names} })
	{
		my $counter = Spinstress::Trace::Sample::Counters::counter($name, $sample->{version});

		next if $wanted{is_jammed} && $counter->{reads_lock_table} || !$self->_is_due($counter);

		# Two readings must be of one database.
		my $session = $counter->{per_database} ? $self->{waiter} //= $wanted{waiter} : undef;
		my $readings = $self->{counters}{$name} //= {};

		$self->_ask(
			$sample, $session,
			what => $name,
			is_first => !%$readings,
			sql => Spinstress::Trace::Sample::Counters::reading($counter),
			keep => sub { $readings->{first} //= $_[0]; $readings->{last} = $_[0] });
	}
	return;
}

# Find the name of what a lock is on, unless that is known.  Takes the last sample, the lock, and one of its waiters.
sub name_object
{
	my ($self, $sample, $lock, $waiter) = @_;
	my ($database, @object) = Spinstress::Trace::Sample::LockTable::object($lock) or return;
	my ($names, $key) = ($self->{names}, "$database @object");

	return if exists $names->{$key} || keys %$names >= $MAX_NAMES || $database && !length $waiter->{database};
	$names->{$key} = undef;
	return $self->_ask(
		$sample, $database ? $waiter : undef,
		what => 'names',
		is_first => 1,
		sql => Spinstress::Trace::Sample::Counters::name_of(@object),
		keep => sub { $names->{$key} = $_[0][0] });
}

# Take in the answers from another database that have come, or come by this time.
sub collect
{
	my ($self, $until) = @_;

	delete $self->{connection} if $self->{connection} && $self->{connection}->collect($until);
	return;
}

# Connect to a database that has queries waiting, if this sample shows that it would let us in.
sub send_queued
{
	my ($self, $sample) = @_;
	my $queued = $self->{queued};

	delete @$queued{ keys %{ $self->{closed} } };
	return if !%$queued || $self->{connection};
	return $self->{sampler}->need_lock_table unless $sample->{locks};
	for my $database (sort keys %$queued)
	{
		my @queries = values %{ $queued->{$database}{queries} };

		if (Spinstress::Trace::Sample::LockTable::blocks_login($sample->{locks}, $queued->{$database}{oid}))
		{
			$self->{errors}{ $_->{what} } = q{the waiters' database, or one of its catalogs, was locked} for @queries;
			next;
		}
		require Spinstress::Trace::Sample::StatisticsConnection;
		delete $queued->{$database};
		$self->{connection} =
		  Spinstress::Trace::Sample::StatisticsConnection->new($self->{target}, $sample->{started}, $database,
			@queries);
		last;
	}
	return;
}

sub _by_key
{
	my ($reading) = @_;
	return { map { ($_->{key} => $_) } @{ $reading->{rows} } };
}

# Wait until this time at most, and disconnect.  Returns:
#   counters, by name, each with its rows by key "before" and "after", and the "seconds" between, which may be 0;
#   names, of objects, by the OIDs of Spinstress::Trace::Sample::LockTable::object() with spaces between;
#   unread, which has a message by the name of each counter that could not be read, or by "names";
#   closed, which has a message by each database to which a connection has failed.
sub finish
{
	my ($self, $until) = @_;
	my %counters;

	$self->collect($until);
	delete $self->{connection};
	for my $name (keys %{ $self->{counters} })
	{
		my ($first, $last) = @{ $self->{counters}{$name} }{qw(first last)};

		next unless $first;
		$counters{$name} =
		  { before => _by_key($first), after => _by_key($last), seconds => max($last->{time} - $first->{time}, 0) };
	}
	return (counters => \%counters, names => $self->{names}, unread => $self->{errors}, %$self{closed});
}

1;
