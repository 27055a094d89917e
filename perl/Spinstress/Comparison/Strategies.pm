package Spinstress::Comparison::Strategies;

# A throwaway server under pgbench, in which strategies take turns as its way of waiting
# for a spinlock or for an LWLock.  src/swap/ is the library that makes this possible.

use strict;
use warnings;

use parent 'Spinstress::Comparison::Turns';

use List::Util qw(any max uniq);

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

# The server's own way for each kind of lock.  Either leaves the other kind alone too.
my %SERVERS_WAY = (spinlock => 'postgres', lwlock => 'lwlock');

# By default, a kind of lock gets strategies if it has at least this part of the other's waiting.
my $LESSER_KIND = 0.1;

sub _kind_of
{
	my ($way) = @_;
	return $way->{lock} eq 'lwlock' ? 'lwlock' : 'spinlock';
}

# Start the server whose way of waiting is swapped, given the command's options, the experiment, and a throwaway
# server that stays as it is.
sub new
{
	my ($class, $options, $experiment, $host, $search) = @_;
	my $installation = $host->{cluster}{installation};
	my @ways = $options->{strategy} ? $host->ways($options->{strategy}, $search) : ();

	unshift @ways, $host->ways(['lwlock']) if @ways == 1 && $ways[0]{lock} eq 'lwlock' && $ways[0]{options}{spins};
	Spinstress::Progress::show('Setting up pgbench');
	my $server = Spinstress::Pgbench::Program::start_server($installation, $options);
	$server->restart_with_library;
	$server->session->query($DECLARATIONS);

	my $self = $class->SUPER::new(
		$options, $experiment,
		host => $host,
		server => $server,
		loads => [ Spinstress::Pgbench::Load->new($options, $server, $installation) ],
		duration => $options->{duration},
		warnings => $host->value('_spinstress_build_warnings'),
		settings => Spinstress::Server::Settings::noteworthy({ server => $server }));

	# The first look is by the baseline, or by the server's way for a kind of lock that can be swapped.
	my $swapped = $self->_counts;
	$self->_use_ways(@ways ? @ways : $host->ways([ $swapped->{lwlock} ? 'lwlock' : 'postgres' ]));
	$self->prepare($options->{workers});

	my %seen = map { ($_ => $self->_weigh($_)) } keys %$swapped;
	my @defaults = (_spinstress_default_ways => 'text[]' => [ _kinds_to_try(%seen) ], boolean => $search ? 1 : 0);

	$self->_use_ways($host->ways($host->value(@defaults), $search)) unless @ways;
	$self->_check_names(map { $_->{name} } @{ $seen{lwlock}{sites} // [] });
	inform("$seen{$_}{sentence}\n") for grep { $seen{$_}{sentence} && !$options->{is_check} } @{ $self->{kinds} };
	$self->rest;
	return $self;
}

# Take these for the candidates.  This fails unless the swap has taken effect for them.
sub _use_ways
{
	my ($self, @ways) = @_;
	my @changes = grep { $_->{strategy} ne $SERVERS_WAY{ _kind_of($_) } } @ways;

	$self->{candidates} = @ways;
	$self->{strategies} = [ map { $_->{strategy} } @ways ];
	$self->{way_of} = { map { ($_->{strategy} => $_) } @ways };
	$self->{kinds} = [ uniq map { _kind_of($_) } @changes ? @changes : @ways ];
	$self->_wait_by({ lock => $SERVERS_WAY{$_} }) for @{ $self->{kinds} };
	return;
}

# Return the waits for a kind of lock in the first look, with a sentence on them, and whether they are negligible.
sub _weigh
{
	my ($self, $kind) = @_;
	my ($waits) = $self->_items($kind) or return { negligible => 1, share => 0 };

	return { %$waits,
		%{ $self->{host}->value(_spinstress_describe_waits => jsonb => to_json($waits), text => $kind) } };
}

# Choose the kinds of lock that the load waits for.  If there is none, any will show as much.
sub _kinds_to_try
{
	my (%seen) = @_;
	my @kinds = grep { !$seen{$_}{negligible} } keys %seen;
	my $most = max map { $seen{$_}{share} } @kinds;

	return $seen{spinlock} ? 'spinlock' : 'lwlock' unless @kinds;
	return grep { $seen{$_}{share} >= $LESSER_KIND * $most } @kinds;
}

# A misspelt name would pass for a lock on which spinning has no effect.  Those of extensions are known only from waits.
sub _check_names
{
	my ($self, @waited_for) = @_;

	for my $name (grep { $_ ne 'all' } map { $_->{options}{only} // () } values %{ $self->{way_of} })
	{
		next if any { lc eq $name } @waited_for;
		next if $self->{server}->session->query('SELECT public.spinstress_has_lwlock(' . literal($name) . ')') eq 't';
		refuse(
			"only=$name: the server has no LWLock of that name, and this load has waited for "
			  . (join(', ', @waited_for) || 'none'));
	}
	return;
}

sub batch
{
	my ($self) = @_;
	return ($self->SUPER::batch, strategies => $self->{strategies});
}

sub turns_to_look_at
{
	my ($self) = @_;
	return { candidate => 1, strategy => $self->{strategies}[0] };
}

sub load_of
{
	my ($self) = @_;
	return $self->{loads}[0];
}

# Stop the server until the next round.
sub rest
{
	my ($self) = @_;

	return if $self->{resting}++;
	$self->stop_load;
	$self->{server}->stop;
	return;
}

# Do nothing, since each round begins with a restart anyway.
sub restart
{
	return;
}

sub begin_round
{
	my ($self) = @_;

	$self->rest;
	$self->{server}{cluster}->start;
	$self->{resting} = 0;
	return $self->load_of->warm_up;
}

sub _wait_by
{
	my ($self, $way, $candidate) = @_;
	return $self->{server}->session->query(
		sprintf 'SELECT public.spinstress_wait_by(%s::text, %s::bytea, %d)',
		(map { literal($_ // '') } @$way{qw(lock fields)}),
		$candidate // 0);
}

sub _counts
{
	my ($self) = @_;
	return from_json($self->{server}->session->query('SELECT public.spinstress_waits()'));
}

sub settle
{
	my ($self, $load, $clients, @arguments) = @_;

	$self->_wait_by({ lock => $SERVERS_WAY{ $self->{kinds}[0] } });
	return $load->slice(@arguments);
}

# A run has the waits for those kinds of lock that any candidate changes, so that all can be compared.
sub take_turn
{
	my ($self, $turn, @arguments) = @_;

	$self->_wait_by($self->{way_of}{ $turn->{strategy} }, $turn->{candidate});
	my $slice = $self->load_of->slice(@arguments) // return;
	my $counts = $self->_counts;

	for my $waits (map { $_ // () } @$counts{ @{ $self->{kinds} } })
	{
		$slice->{used}{$_} += $waits->{$_} for qw(contended spins sleeps);
		$turn->{longest_wait} = max($turn->{longest_wait} // 0, $waits->{longest});
		$turn->{sampled} ||= $waits->{sampled};
	}
	for my $kind ($turn->{candidate} == 1 ? keys %$counts : ())
	{
		($self->{seen}{$kind}{ $turn->{workers} } //=
			  Spinstress::Comparison::Waits->new(workers => 0 + $turn->{workers}, cpus => 0 + $self->{cpus}))
		  ->add($slice, $counts->{$kind});
	}
	return $slice;
}

sub result_of
{
	my ($self, $turn) = @_;
	my $result = $self->SUPER::result_of($turn);

	unshift @{ $result->{warnings} }, @{ $self->{warnings} };

	# The longest wait is unknown if only a sample was timed, or if all were too short for that.
	my $is_known = !$turn->{sampled} && ($turn->{longest_wait} || !$result->{contended});
	return { %$result, wait_max_ns => $is_known ? $turn->{longest_wait} : undef };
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
	return ((map { ("${_}_waits" => [ $self->_items($_) ]) } keys %SERVERS_WAY), server_settings => $self->{settings});
}

1;
