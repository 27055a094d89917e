package Spinstress::Lockstat::Writes;

# Runs a load while every write to shared memory is counted.  src/profile/lines/write_log.h describes how.
#
# That makes each write take some microseconds.  Clients that ran side by side would then queue and retry, which would
# add writes.  So they take turns, and a "round" is one transaction of each.  All times are in seconds.

use strict;
use warnings;

use List::Util qw(max);
use Time::HiRes qw(time);

use Spinstress::Lockstat::Clients;
use Spinstress::Lockstat::Counters;

my $DECLARATIONS = <<'END';
CREATE FUNCTION pg_temp.spinstress_test_writes() RETURNS text AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_begin_writes(pids int[], seconds float8, most_of_each int) RETURNS void
AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_begin_reads(seconds float8) RETURNS void AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_end_round() RETURNS text AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_lines() RETURNS TABLE (
    kind text, name text, number bigint, "offset" bigint, site int, writes float8, standard_error float8,
    structure_writes float8, structure_error float8, moves int, handovers int,
    clients int, writing_clients int, clients_of_byte int, writers text[])
AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION pg_temp.spinstress_hold_lines() RETURNS TABLE (site int, lines int) AS 'spinstress_swap' LANGUAGE C
END

# So many of the busiest lines are read of each structure, and of all buffers together.  Without those limits, one scan
# would push all other lines out.
our ($MOST_OF_STRUCTURE, $MOST_OF_BUFFERS) = (64, 100);

# Each line comes with a lock that is in it.
my $LINES = <<"END";
SELECT l.*, s.type AS lock_type, s.name AS lock_name
FROM (SELECT *, row_number() OVER (PARTITION BY CASE WHEN NOT in_buffer THEN kind || name END
                                   ORDER BY writes DESC, kind, name, number, "offset") AS place
      FROM pg_temp.spinstress_lines(), LATERAL (SELECT kind IN ('descriptor', 'page')) k(in_buffer)) l
    LEFT JOIN ($Spinstress::Lockstat::Counters::SITES) s USING (site)
WHERE place <= CASE WHEN in_buffer THEN $MOST_OF_BUFFERS ELSE $MOST_OF_STRUCTURE END
ORDER BY writes DESC, kind, l.name, number, "offset"
END

my $HOLD_LINES = <<"END";
SELECT id, avg(lines)::float8 AS lines
FROM pg_temp.spinstress_hold_lines() JOIN ($Spinstress::Lockstat::Counters::SITES) s USING (site) GROUP BY id
END

# The first number of clients tells a line of all clients from one of a few neighbours.  The second has to do if there
# would be no time for this many rounds with the first.
my ($CLIENTS, $FEWER_CLIENTS, $WANTED_ROUNDS) = (8, 4, 4);

# To foresee that, we allow this long for the writes that go with one acquisition of a lock.
my $TIME_PER_ACQUISITION = 50e-6;

# Each part has a "share" of the time, and makes from its "fewest" to its "most" rounds.  For the fewest, it may take
# $OVERRUN times its share, or its "allowance" of seconds if that is more.  A prepared statement gets its generic plan after
# five executions, so the settling is over by then.
my %PARTS = (
	settling => { share => 0.1, fewest => 0, most => 6, allowance => 0.5 },
	writes => { share => 0.75, fewest => $WANTED_ROUNDS, most => 500, allowance => 4.5 },
	reads => { share => 0.15, fewest => 1, most => 3, allowance => 2 });
my $OVERRUN = 1.5;

# A turn is given up once it has outlasted its part by this many seconds, and this many slow transactions.
my ($GRACE_SECONDS, $GRACE_TRANSACTIONS) = (2, 4);

# Of a transaction that cannot be counted whole, this many writes still show the lines that its holds write.
my $FIRST_WRITES = 30_000;

my $TOO_SLOW = 'a transaction takes too long for the time limit while its writes are counted';

# Return the most time that a part may take.
sub _longest
{
	my ($self, $part) = @_;
	return max($OVERRUN * $PARTS{$part}{share} * $self->{seconds}, $PARTS{$part}{allowance});
}

sub _query
{
	my ($self, $call) = @_;
	return $self->{load}{server}->session->query("SELECT pg_temp.spinstress_$call");
}

# Give each of these clients a turn, unless this time passes first.  Returns whether all have had one.
sub _round
{
	my ($self, $deadline, @clients) = @_;

	for my $client (@clients)
	{
		return 0 if time > $deadline;

		# A client may wait for a lock that another keeps between two of its transactions.
		$self->{load}{gate}->turn($client, $deadline - time + $self->{grace})
		  or die "a transaction did not end while the other clients waited for their turn\n";
	}
	return 1;
}

# Make the rounds of a part.  Returns their number, and if that is zero, the reason.
sub _rounds
{
	my ($self, $part) = @_;
	my ($share, $fewest, $most) = @{ $PARTS{$part} }{qw(share fewest most)};
	my $began = time;
	my ($end, $deadline) = ($began + $share * $self->{seconds}, $began + $self->_longest($part));
	my $rounds = 0;

	while ($rounds < $most)
	{
		my $next_ends = time + (time - $began) / max($rounds, 1);
		last if $next_ends > ($rounds < $fewest ? $deadline : $end);

		last unless $self->_round($deadline, @{ $self->{working} });

		my $failure = $part ne 'settling' && $self->_query('end_round()');
		return ($rounds, $failure) if $failure;
		$rounds++;
	}
	return ($rounds, $TOO_SLOW);
}

# Start the clients, and return those that do not just idle.  Each is known by the pid of its first backend.
sub _start
{
	my ($self, $acquisitions) = @_;
	my $longest = $self->_longest('writes');
	my $transaction = $self->{transaction} + $TIME_PER_ACQUISITION * $acquisitions;
	my $count = $WANTED_ROUNDS * $CLIENTS * $transaction < $longest ? $CLIENTS : $FEWER_CLIENTS;
	my $clients =
	  Spinstress::Lockstat::Clients::start($self->{load}, $self, 0, clients => $count, prewarm => 0)->{clients};

	$self->{working} = [ grep { $clients->[$_]{works} } 0 .. $#$clients ];
	$self->_rounds('settling');
	return map { $clients->[$_]{first_backend} } @{ $self->{working} };
}

# Begin to count the writes of these clients, and if a number is given, only so many of each.
sub _begin
{
	my ($self, $pids, $most_of_each) = @_;
	my $longest = $self->_longest('writes');

	$self->{counters}->reset_counters;
	return $self->_query(sprintf q{begin_writes('{%s}', %f, %d)}, join(',', @$pids), $longest, $most_of_each // 0);
}

sub _lines_of_hold
{
	my ($self) = @_;
	return { map { ($_->{id} => $_->{lines}) } $self->{load}{server}->session->rows($HOLD_LINES) };
}

# Return the lines of the holds at the start of a transaction.  Two clients show which of those are shared.
sub _lines_of_first_holds
{
	my ($self, $pids) = @_;

	$self->_begin($pids, $FIRST_WRITES);
	$self->_query('end_round()') if $self->_round(time + $self->_longest('writes'), @{ $self->{working} }[ 0, 1 ]);
	return $self->_lines_of_hold;
}

sub _count
{
	my ($self, $acquisitions) = @_;
	my $session = $self->{load}{server}->session;
	my $longest = $self->_longest('writes');

	$session->query($DECLARATIONS);
	my $failure = $self->_query('test_writes()');
	return { failure => $failure } if $failure;
	return { failure => $TOO_SLOW } if $FEWER_CLIENTS * $self->{transaction} > $longest;

	my @pids = $self->_start($acquisitions);
	return { failure => 'fewer than two clients ran transactions' } if @pids < 2;

	$self->_begin(\@pids);
	my ($rounds, $reason) = $self->_rounds('writes');
	return { failure => $reason, lines_of_hold => $self->_lines_of_first_holds(\@pids) } unless $rounds;

	$self->_query(sprintf 'begin_reads(%f)', $self->_longest('reads'));
	my ($read_rounds) = $self->_rounds('reads');

	return {
		lines => [ $session->rows($LINES) ],
		lines_of_hold => $self->_lines_of_hold,
		clients => scalar @pids,
		transactions => $rounds * @pids,
		has_reads => $read_rounds > 0
	};
}

# Count the writes of a Spinstress::Pgbench::Load.  %how has the "counters" of its server, the "plan" and the "timeout" of
# the profile, the "seconds" for this count, the usual time of a "transaction", and its "acquisitions" of locks.
#
# The result has the rows of the "lines", the mean "lines_of_hold" by the id of each call site, the number of "clients"
# and of their "transactions", and whether it "has_reads" too.  If no whole transaction could be counted, it has the reason
# as "failure", and perhaps "lines_of_hold".  Dies if the load fails.
sub take
{
	my ($load, %how) = @_;
	my $grace = $GRACE_SECONDS + $GRACE_TRANSACTIONS * $how{plan}{slow_transaction};
	my $self = bless { %how, load => $load, grace => $grace }, __PACKAGE__;
	my $count = $self->_count($how{acquisitions});

	$load->stop;
	return $count;
}

1;
