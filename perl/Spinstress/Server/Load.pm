package Spinstress::Server::Load;

# A throwaway server under pgbench, whose transactions are counted in slices of time.
# src/swap/ is the library that counts them.

use strict;
use warnings;

use List::Util qw(max min sum0);
use POSIX qw(ceil strftime);
use Time::HiRes qw(time);

use Spinstress::Json qw(from_json);
use Spinstress::Server::Pgbench;
use Spinstress::Server::Session qw(literal);

our $DECLARATION = <<'END';
CREATE FUNCTION public.spinstress_slice(lock text, fields bytea, duration interval) RETURNS json
AS 'spinstress_swap' LANGUAGE C STRICT
END

# Only whole transactions count.  With this many, one more or less moves a pair's ratio by 1%.
my $TRANSACTIONS_PER_SLICE = 200;
my ($SHORTEST_MS, $LONGEST_MS, $MS_PER_TURN) = (30, 2000, 12);

# A new backend is slow until it has touched the shared buffers that it uses.
my ($SETTLING, $SETTLING_ON_TABLES) = ('10ms', '250ms');
my $START_SECONDS = 60;

# Takes the command's options, and then the server, the pgbench program, and either the
# usual_way for the server to wait in, or none if it is to keep its own s_lock().
sub new
{
	my ($class, $options, %self) = @_;
	my $self = bless { %self, per_script => 1 }, $class;

	$self->_preload;
	$self->{pgbench} = Spinstress::Server::Pgbench->new($options, %self{qw(server program)})->set_up;
	return $self;
}

# The first slice fails if a swap has not taken effect.
sub _preload
{
	my ($self) = @_;
	my $server = $self->{server};
	my $others = $server->session->query('SHOW shared_preload_libraries');

	$server->{cluster}->mark($_) for 'spinstress_throwaway', $self->{usual_way} ? () : 'spinstress_count_only';
	$server->{cluster}->configure(shared_preload_libraries => join ',', grep { length } 'spinstress_swap', $others);
	$server->restart;
	$server->session->query($DECLARATION);
	$self->slice('1ms');
	return;
}

# The commits and the aborts that a pgbench of so many transactions causes.
sub _ends_of
{
	my ($self, $transactions) = @_;
	my $before = $self->slice('1ms')->{ever};

	$self->{pgbench}->run_alone($transactions);
	my $after = $self->slice('1ms')->{ever};
	return map { $after->{$_} - $before->{$_} } qw(commits aborts);
}

# A transaction of pgbench's is a pass through its script, which may be several of the server's,
# or end in a rollback.  Learn how many.  Loads that are compared must make the same passes,
# since a script may branch at random.
sub study_script
{
	my (@loads) = @_;
	my $passes = $loads[0]{pgbench}->passes_to_study or return;

	for my $load (@loads)
	{
		my @once = $load->_ends_of(1);
		my @more = $load->_ends_of(1 + $passes);

		$load->{per_script} = (sum0(@more) - sum0(@once)) / $passes || 1;
		$load->{rolls_back} = $more[1] > 0;
	}
	return;
}

# What src/swap/slice.c returns, with when it began, and each of the clients' counts summed up.
sub slice
{
	my ($self, $duration, $way) = @_;
	my @arguments = map { literal($_ // '') } @{ $way // $self->{usual_way} // {} }{qw(lock fields)}, $duration;
	my $call = sprintf 'SELECT public.spinstress_slice(%s::text, %s::bytea, %s::interval)', @arguments;
	my $began = time;
	my $slice = from_json($self->{server}->session->query($call));

	for my $client (@{ $slice->{clients} })
	{
		$client->{commits} += delete $client->{aborts} if $self->{rolls_back};
		$client->{transactions} = $client->{commits} / $self->{per_script};
	}
	for my $count (qw(transactions aborts waits spins sleeps))
	{
		$slice->{$count} = sum0 map { $_->{$count} // 0 } @{ $slice->{clients} };
	}
	return { %$slice, began => $began };
}

# Start pgbench, and return once so many clients are at work.
sub start
{
	my ($self, $clients) = @_;
	my $deadline = time + $START_SECONDS;

	$self->{pgbench}->start($clients);
	while (time < $deadline)
	{
		my $slice = $self->slice($SETTLING);

		$self->{pgbench}->check;
		next if @{ $slice->{clients} } < $clients || $slice->{transactions} == 0;
		$self->slice($SETTLING_ON_TABLES) unless $self->{pgbench}{own};
		return;
	}
	die "pgbench completed no transaction in $START_SECONDS s\n";
}

# Milliseconds for the slices of a load like that of this one, in which each client is to make so many transactions.
sub suitable_ms
{
	my ($self, $slice, $per_client) = @_;
	my $clients = @{ $slice->{clients} };
	my $wanted = max($TRANSACTIONS_PER_SLICE, $per_client * $clients);
	my $ms = $slice->{elapsed} / 1e6 * $wanted / max($slice->{transactions}, 1);

	return ceil(
		min(max($ms, $SHORTEST_MS, $MS_PER_TURN * $clients / $self->{server}->fact('usable_cpus')), $LONGEST_MS));
}

# Some slices of one pgbench, as the spinstress_result of a step, with clients for workers and transactions for acquisitions.
sub result
{
	my ($self, $step, @slices) = @_;
	my $began = $slices[0]{began};
	my (%sum, @each);

	$self->{pgbench}->check;
	for my $slice (@slices)
	{
		die "a client of pgbench has gone\n" if @{ $slice->{clients} } < $step->{workers};
		$sum{$_} += $slice->{$_} for qw(elapsed transactions aborts);
		$each[$_] += $slice->{clients}[$_]{transactions} for 0 .. $#{ $slice->{clients} };
	}

	my $done = $sum{transactions};
	return {
		%$step{qw(strategy workload workers)},
		started_at => strftime('%Y-%m-%dT%H:%M:%S', gmtime $began) . sprintf('.%06dZ', 1e6 * ($began - int $began)),
		elapsed_ms => $sum{elapsed} / 1e6,
		acquisitions => int($done + 0.5),
		ns_per_op => $done ? $sum{elapsed} / $done : undef,
		fairness => $done ? min($done**2 / $step->{workers} / sum0(map { $_**2 } @each), 1) : undef,
		warnings => [
			$done ? () : 'too few acquisitions: no transaction was completed in the run; use a longer --time',
			$sum{aborts}
			? "failed transactions: $sum{aborts} were rolled back, and are not counted; use a lower isolation level"
			: ()
		]
	};
}

1;
