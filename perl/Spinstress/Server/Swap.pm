package Spinstress::Server::Swap;

# A throwaway server under pgbench, in which strategies take turns as its way of waiting
# for a spinlock.  src/swap/ is the library that makes this possible.

use strict;
use warnings;

use parent 'Spinstress::Server::Turns';

use List::Util qw(max min sum0);

use Spinstress::Json qw(from_json to_json);
use Spinstress::Progress;
use Spinstress::Server::Load;
use Spinstress::Server::Pgbench;
use Spinstress::Server::Session qw(literal);
use Spinstress::Server::Settings;
use Spinstress::System qw(inform);
use Spinstress::Trace::Share;

our $DECLARATIONS = <<'END';
CREATE FUNCTION public.spinstress_wait_by(lock text, fields bytea) RETURNS void AS 'spinstress_swap' LANGUAGE C STRICT;
CREATE FUNCTION public.spinstress_waits() RETURNS json AS 'spinstress_swap' LANGUAGE C
END

# Start the server whose way of waiting is swapped, given the command's options, the experiment, and a throwaway
# server that stays as it is.
sub new
{
	my ($class, $options, $experiment, $host, $search) = @_;
	my $installation = $host->{cluster}{installation};
	my @ways = $host->ways($options->{strategy}, $search);

	Spinstress::Progress::show('Setting up pgbench');
	my $server = Spinstress::Server::Pgbench::start_server($installation, $options);
	$server->restart_with_library;

	# This fails unless the swap has taken effect.
	$server->session->query("$DECLARATIONS; SELECT public.spinstress_waits()");

	my $self = $class->SUPER::new(
		$options, $experiment,
		server => $server,
		loads => [ Spinstress::Server::Load->new($options, $server, $installation) ],
		candidates => scalar @ways,
		duration => $options->{duration},
		strategies => [ map { $_->{strategy} } @ways ],
		way_of => { map { ($_->{strategy} => $_) } @ways, $host->ways(['postgres']) },
		warnings => $host->value('_spinstress_build_warnings'),
		settings => Spinstress::Server::Settings::noteworthy({ server => $server }));

	# Tell the user at once whether the load waits at all.
	$self->prepare($options->{workers});
	inform($host->value(_spinstress_describe_waits => jsonb => to_json($self->_waits($_))), "\n")
	  for values %{ $self->{seen} };
	$self->rest;
	return $self;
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
	my ($self, $strategy) = @_;
	return $self->{server}->session->query(
		sprintf 'SELECT public.spinstress_wait_by(%s::text, %s::bytea)',
		map { literal($_) } @{ $self->{way_of}{$strategy} }{qw(lock fields)});
}

sub settle
{
	my ($self, $load, $clients, @arguments) = @_;

	$self->_wait_by('postgres');
	return $load->slice(@arguments);
}

sub take_turn
{
	my ($self, $turn, @arguments) = @_;

	$self->_wait_by($turn->{strategy});
	my $slice = $self->load_of->slice(@arguments) // return;
	my $waits = from_json($self->{server}->session->query('SELECT public.spinstress_waits()'));

	$slice->{used}{$_} = $waits->{$_} for qw(contended spins sleeps);
	$turn->{longest_wait} = max($turn->{longest_wait} // 0, $waits->{longest});
	$self->_note_waits($turn, $slice, $waits) if $turn->{candidate} == 1;
	return $slice;
}

sub result_of
{
	my ($self, $turn) = @_;
	my $result = $self->SUPER::result_of($turn);

	unshift @{ $result->{warnings} }, @{ $self->{warnings} };
	return { %$result, wait_max_ns => $turn->{longest_wait} };
}

# Add a slice of the baseline's to the earlier ones with so many clients.  Times are kept in milliseconds.
sub _note_waits
{
	my ($self, $turn, $slice, $waits) = @_;
	my @working = grep { $_->{works} } @{ $slice->{clients} } or return;
	my $seen = $self->{seen}{ $turn->{workers} } //= { %$turn{qw(strategy workers)}, sites => {} };
	my $ms = sum0(map { $_->{all_time} } @working) / 1e6;

	$seen->{count} += $waits->{contended};
	$seen->{seconds} += $ms / @working / 1000;
	$seen->{sites}{ $_->[0] } += $_->[1] / 1e6 for @{ $waits->{sites} };
	push @{ $seen->{waited} }, sum0(map { $_->[1] } @{ $waits->{sites} }) / 1e6;
	push @{ $seen->{worked} }, $ms;
	return;
}

# Make an item of spinlock_waits.  A wait that sleeps takes a millisecond or more, so with that for a sample, the
# margin also allows for the few such waits that we may have missed.
sub _waits
{
	my ($self, $seen) = @_;
	my $installation = $self->{server}{cluster}{installation};
	my ($worked, %sites) = sum0 @{ $seen->{worked} };

	$sites{ $installation->function_at($_) } += $seen->{sites}{$_} for keys %{ $seen->{sites} };
	return {
		workers => 0 + $seen->{workers},
		strategy => $seen->{strategy},
		cpus => 0 + $self->{cpus},
		per_second => $seen->{count} / $seen->{seconds},
		%{ Spinstress::Trace::Share::estimate(@$seen{qw(waited worked)}) }{qw(share margin)},
		sites => [
			map { +{ function => $_, share => min($sites{$_} / $worked, 1) } }
			sort { $sites{$b} <=> $sites{$a} || $a cmp $b } keys %sites
		]
	};
}

# Return the keys of results.json that say how the baseline's clients have waited, and on what server.
sub findings
{
	my ($self) = @_;
	return (
		spinlock_waits => [ map { $self->_waits($self->{seen}{$_}) } sort { $a <=> $b } keys %{ $self->{seen} } ],
		server_settings => $self->{settings});
}

1;
