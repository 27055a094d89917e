package Spinstress::Comparison::Strategies;

# A throwaway server under pgbench, in which strategies for spinlocks or LWLocks take turns. src/swap/ is the library
# that makes this possible.

use strict;
use warnings;

use parent 'Spinstress::Comparison::Turns';

use List::Util qw(any max uniq);

use Spinstress::Comparison::Meter;
use Spinstress::Comparison::Waits;
use Spinstress::Json qw(from_json to_json);
use Spinstress::Pgbench::Load;
use Spinstress::Pgbench::Program;
use Spinstress::Progress;
use Spinstress::Server::Session qw(literal);
use Spinstress::Server::Settings;
use Spinstress::System qw(inform);
use Spinstress::Usage qw(refuse);

my $DECLARATIONS = <<'END';
CREATE FUNCTION public.spinstress_wait_by(lock text, fields bytea, candidate int) RETURNS void
AS 'spinstress_swap' LANGUAGE C STRICT;
CREATE FUNCTION public.spinstress_waits() RETURNS json AS 'spinstress_swap' LANGUAGE C;
CREATE FUNCTION public.spinstress_has_lwlock(name text) RETURNS boolean AS 'spinstress_swap' LANGUAGE C STRICT
END

# The server's own strategy for each kind of lock.  With either one, the other kind is unchanged too.
my %SERVERS_STRATEGY = (spinlock => 'postgres', lwlock => 'lwlock');

# By default, strategies are tried for a kind of lock if its waiting is at least this share of the other kind's.
my $LESSER_KIND = 0.1;

sub _kind_of
{
	my ($strategy) = @_;
	return $strategy->{lock} eq 'lwlock' ? 'lwlock' : 'spinlock';
}

sub _is_change
{
	my ($strategy) = @_;
	return $strategy->{strategy} ne $SERVERS_STRATEGY{ _kind_of($strategy) };
}

# Start the server whose strategy is swapped.  Takes the command's options, the experiment, a throwaway server that
# stays unchanged and runs the extension's functions, and whether this is a search.  Returns the object, and the
# Spinstress::Comparison::Meter for its runs.
sub set_up
{
	my ($class, $options, $experiment, $host, $search) = @_;
	my $installation = $host->{cluster}{installation};
	my @strategies = $options->{strategy} ? $host->server_strategies($options->{strategy}, $search) : ();

	unshift @strategies, $host->server_strategies([ $SERVERS_STRATEGY{ _kind_of($strategies[0]) } ])
	  if @strategies == 1 && _is_change($strategies[0]);
	Spinstress::Progress::show('Setting up pgbench');
	my $server = Spinstress::Pgbench::Program::start_server($installation, $options);
	$server->restart_with_library;
	$server->session->query($DECLARATIONS);

	my $self = $class->new(
		scalar $experiment->time_limit,
		host => $host,
		server => $server,
		loads => [ Spinstress::Pgbench::Load->new($options, $server, $installation) ],
		warnings => $host->value('_spinstress_build_warnings'),
		settings => Spinstress::Server::Settings::noteworthy({ server => $server }));

	# The calibration run uses the baseline.  If none is given, it uses the server's own strategy for a kind of lock
	# that can be swapped.
	my $swapped = $self->_counts;
	$self->_use_strategies(
		@strategies ? @strategies : $host->server_strategies([ $swapped->{lwlock} ? 'lwlock' : 'postgres' ]));
	my $meter = Spinstress::Comparison::Meter->new($experiment, $self, $options, $options->{duration});

	my %seen = map { ($_ => $self->_calibration_waits($_)) } keys %$swapped;
	my @defaults = (_spinstress_default_ways => 'text[]' => [ _kinds_to_try(%seen) ], boolean => $search ? 1 : 0);

	$self->_use_strategies($host->server_strategies($host->value(@defaults), $search)) unless @strategies;

	# An ordinary load need not know the lock that a strategy is for.
	if (!$options->{is_check})
	{
		$self->_check_names(map { $_->{name} } @{ $seen{lwlock}{sites} // [] });
		inform("$seen{$_}{sentence}\n") for grep { $seen{$_}{sentence} } @{ $self->{kinds} };
	}
	$self->rest;
	return ($self, $meter);
}

# Make these strategies the candidates.  This fails unless the swap has taken effect for their kinds of lock.
sub _use_strategies
{
	my ($self, @strategies) = @_;
	my @changes = grep { _is_change($_) } @strategies;

	$self->{candidates} = @strategies;
	$self->{strategies} = [ map { $_->{strategy} } @strategies ];
	$self->{strategy_named} = { map { ($_->{strategy} => $_) } @strategies };
	$self->{kinds} = [ uniq map { _kind_of($_) } @changes ? @changes : @strategies ];
	$self->_wait_by({ lock => $SERVERS_STRATEGY{$_} }) for @{ $self->{kinds} };
	return;
}

# Return the calibration run's waits for a kind of lock, with a sentence about them, and whether they are negligible.
sub _calibration_waits
{
	my ($self, $kind) = @_;
	my ($waits) = $self->_items($kind) or return { negligible => 1, share => 0 };

	return { %$waits,
		%{ $self->{host}->value(_spinstress_describe_waits => jsonb => to_json($waits), text => $kind) } };
}

# Choose the kinds of lock that the load waits for.  If it waits for none, either kind will show that.
sub _kinds_to_try
{
	my (%seen) = @_;
	my @kinds = grep { !$seen{$_}{negligible} } keys %seen;
	my $most = max map { $seen{$_}{share} } @kinds;

	return $seen{spinlock} ? 'spinlock' : 'lwlock' unless @kinds;
	return grep { $seen{$_}{share} >= $LESSER_KIND * $most } @kinds;
}

# Refuse only=NAME if there is no such LWLock, since a misspelt name would look like a lock on which spinning has no
# effect.  The names of extensions' locks are known only from the waits for them.
sub _check_names
{
	my ($self, @waited_for) = @_;

	for my $name (grep { $_ ne 'all' } map { $_->{options}{only} // () } values %{ $self->{strategy_named} })
	{
		next if any { lc eq $name } @waited_for;
		next if $self->{server}->session->query('SELECT public.spinstress_has_lwlock(' . literal($name) . ')') eq 't';
		refuse("only=$name: the server has no LWLock of that name, and this load has waited for "
			  . (join(', ', @waited_for) || 'none'));
	}
	return;
}

sub batch
{
	my ($self) = @_;
	return (strategies => $self->{strategies});
}

sub calibration_turns
{
	my ($self) = @_;
	return { candidate => 1, strategy => $self->{strategies}[0] };
}

sub load_of
{
	my ($self) = @_;
	return $self->{loads}[0];
}

sub name_of
{
	my ($self, $turn) = @_;
	return $turn->{strategy};
}

# Stop the server until the next round, unless some case needs it to stay up.
sub rest
{
	my ($self) = @_;

	return if $self->{keeps_servers} || $self->{servers_are} eq 'down';
	$self->stop_load;
	$self->{server}->stop;
	$self->{servers_are} = 'down';
	return;
}

sub renew
{
	my ($self, $turn) = @_;

	$self->SUPER::renew($turn);
	return $self->{server}->session->query($DECLARATIONS);
}

sub _wait_by
{
	my ($self, $strategy, $candidate) = @_;
	return $self->{server}->session->query(
		sprintf 'SELECT public.spinstress_wait_by(%s::text, %s::bytea, %d)',
		(map { literal($_ // '') } @$strategy{qw(lock fields)}),
		$candidate // 0);
}

sub _counts
{
	my ($self) = @_;
	return from_json($self->{server}->session->query('SELECT public.spinstress_waits()'));
}

sub settle
{
	my ($self, $turn, @arguments) = @_;

	$self->_wait_by({ lock => $SERVERS_STRATEGY{ $self->{kinds}[0] } });
	return $self->load_of->slice(@arguments);
}

# A run has the waits for those kinds of lock that any candidate changes, so that all can be compared.
sub _changed_waits
{
	my ($self, $slice) = @_;
	return map { $_ // () } @{ $slice->{waits} }{ @{ $self->{kinds} } };
}

sub take_turn
{
	my ($self, $turn, @arguments) = @_;

	$self->_wait_by($self->{strategy_named}{ $turn->{strategy} }, $turn->{candidate});
	my $slice = $self->load_of->slice(@arguments) // return;

	$slice->{waits} = $self->_counts;
	for my $waits ($self->_changed_waits($slice))
	{
		$slice->{used}{$_} += $waits->{$_} for qw(contended spins sleeps);
	}
	return $slice;
}

sub note_waits
{
	my ($self, $turn, $slice) = @_;

	for my $kind ($turn->{candidate} == 1 ? grep { $slice->{waits}{$_} } keys %{ $slice->{waits} } : ())
	{
		($self->{seen}{$kind}{ $turn->{workers} } //=
			  Spinstress::Comparison::Waits->new(workers => 0 + $turn->{workers}, cpus => 0 + $self->{cpus}))
		  ->add($slice, $slice->{waits}{$kind});
	}
	return;
}

sub result_of
{
	my ($self, $turn, $tally) = @_;
	my $result = $tally->result;
	my @waits = map { $self->_changed_waits($_) } @{ $turn->{slices} };
	my $longest = max 0, map { $_->{longest} } @waits;

	unshift @{ $result->{warnings} }, @{ $self->{warnings} };

	# The longest wait is unknown if only a sample was timed, or if all were too short for that.
	my $is_known = !(any { $_->{sampled} } @waits) && ($longest || !$result->{contended});
	return { %$result, wait_max_ns => $is_known ? $longest : undef };
}

# List the baseline's waits for a kind of lock, by the number of clients.
sub _items
{
	my ($self, $kind) = @_;
	my $installation = $self->{server}{cluster}{installation};
	my @naming = $kind eq 'lwlock' ? (name => sub { $_[0] }) : (function => sub { $installation->function_at($_[0]) });
	my $seen = $self->{seen}{$kind} // {};

	return map { +{ %$_, strategy => $self->{strategies}[0] } }
	  map { $seen->{$_}->item(@naming) } sort { $a <=> $b } keys %$seen;
}

# Return the keys of results.json that say how the baseline's clients have waited, and on what server.
sub findings
{
	my ($self) = @_;
	return ((map { ("${_}_waits" => [ $self->_items($_) ]) } keys %SERVERS_STRATEGY),
		server_settings => $self->{settings});
}

1;
