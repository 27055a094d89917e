package Spinstress::Server::Swap;

# A throwaway server under pgbench, in which strategies take turns as its way of waiting
# for a spinlock.  Each turn is a slice, measured as if it were a run.  src/swap/ is the
# library that makes this possible.

use strict;
use warnings;

use List::Util qw(max min sum0);

use Spinstress::Command::Arguments;
use Spinstress::Results::Waits;
use Spinstress::Server::Load;
use Spinstress::Server::Pgbench;
use Spinstress::Server::Settings;
use Spinstress::System qw(find_program inform);
use Spinstress::Trace::Binary;

my $TRANSACTIONS_PER_CLIENT = 4;
my $FIRST_LOOK = '500ms';

# A slice's part in the restart that begins a round.
my $PREPARATION = '30ms';

# $host is a throwaway server that stays as it is.  The options are the command's.
sub new
{
	my ($class, $host, $options, $search) = @_;
	my $installation = $host->{cluster}{installation};
	my $program = $installation->program('pgbench');
	my $self = bless { ways => [ $host->ways($options->{strategy}, $search) ], seen => {} }, $class;

	Spinstress::Command::Arguments::refuse("--pgbench needs $program, which is not installed") unless -x $program;
	$self->{way_of} = { map { ($_->{strategy} => $_) } @{ $self->{ways} } };
	$self->{cpus} = $host->fact('usable_cpus');
	$self->{warnings} = _build_warnings($host);

	inform("Setting up pgbench\n");
	$self->{server} = Spinstress::Server::Pgbench::start_server($installation, $options);
	$self->{load} = Spinstress::Server::Load->new(
		$options,
		server => $self->{server},
		program => $program,
		usual_way => $host->ways(['postgres']));
	$self->{load}->study_script;
	$self->{settings} = Spinstress::Server::Settings::noteworthy({ server => $self->{server} });

	my $suitable = $self->_look_at_load(max(@{ $options->{workers} // [ 2 * $self->{cpus} ] }));
	$self->{duration} = defined $options->{time} ? "$options->{time} s" : $options->{duration} // $suitable;
	return $self;
}

# What a run would say of the server's build holds for a slice too.
sub _build_warnings
{
	my ($host) = @_;
	my ($run) = $host->measure({ workers => 1, strategy => 'postgres', workload => '', duration => '1ms' });

	return [ grep { /^\w+ build: / } @{ $run->{warnings} } ];
}

# Start the server afresh, and return once so many clients are at work.
sub _begin_round
{
	my ($self, $clients) = @_;

	$self->rest;
	$self->{server}{cluster}->start;
	$self->{resting} = 0;
	$self->{load}{pgbench}->warm_up;
	return $self->{load}->start($clients);
}

sub stop_load
{
	my ($self) = @_;
	return $self->{load}{pgbench}->stop;
}

# Stop the server too, until the next round.
sub rest
{
	my ($self) = @_;

	return if $self->{resting}++;
	$self->stop_load;
	$self->{server}->stop;
	return;
}

# Tell the user at once whether the load waits at all.  Returns a length for its slices.
sub _look_at_load
{
	my ($self, $clients) = @_;

	$self->_begin_round($clients);
	my $slice = $self->{load}->slice($FIRST_LOOK);
	my $waits = $self->_waits(_add_up({ strategy => 'postgres', workers => $clients }, $slice));
	my $ms = $self->{load}->suitable_ms($slice, $TRANSACTIONS_PER_CLIENT);

	$self->rest;
	inform(Spinstress::Results::Waits::sentence($waits), "\n");
	return "${ms}ms";
}

# What an experiment needs to know; see its add_slices().
sub series
{
	my ($self) = @_;
	return (
		strategies => [ map { $_->{strategy} } @{ $self->{ways} } ],
		workload => $self->{load}{pgbench}->name,
		duration => $self->{duration},
		preparation => $PREPARATION);
}

# Add a slice's waits to those of earlier ones.
sub _add_up
{
	my ($sum, $slice) = @_;

	$sum->{$_} += $slice->{$_} for qw(waits elapsed);
	$sum->{timed} += $slice->{lead_in} * $sum->{workers};
	$sum->{sites}{ $_->[0] } += $_->[1] for map { @{ $_->{sites} } } @{ $slice->{clients} };
	return $sum;
}

# The function at a site such as "postgres+0x1234", if objdump can tell.
sub _function_at
{
	my ($self, $site) = @_;
	my ($file, $offset) = $site =~ /^(.+)\+0x(\w+)\z/ or return $site;
	my ($path) = grep { -f } map { "$_/$file" } @{ $self->{server}{cluster}{installation} }{qw(bindir pkglibdir)};

	return $site unless $path && find_program('objdump');
	return ($self->{binaries}{$path} //= Spinstress::Trace::Binary->new($path))->name_at(hex $offset) // $site;
}

sub _waits
{
	my ($self, $sum) = @_;
	my $sites = {};

	$sites->{ $self->_function_at($_) } += $sum->{sites}{$_} for keys %{ $sum->{sites} // {} };
	my $share = sub { min(sum0(@$sites{@_}) / ($sum->{timed} || 1), 1) };

	return {
		%$sum{qw(workers strategy)},
		cpus => $self->{cpus},
		per_second => 1e9 * $sum->{waits} / $sum->{elapsed},
		share => $share->(keys %$sites),
		sites => [
			map { +{ function => $_, share => $share->($_) } }
			sort { $sites->{$b} <=> $sites->{$a} || $a cmp $b } keys %$sites
		]
	};
}

# The keys of results.json that say how the baseline's clients have waited, and on what server.
sub findings
{
	my ($self) = @_;
	return (
		spinlock_waits => [ map { $self->_waits($self->{seen}{$_}) } sort { $a <=> $b } keys %{ $self->{seen} } ],
		server_settings => $self->{settings});
}

sub measure
{
	my ($self, $step) = @_;

	$self->_begin_round($step->{workers}) unless $step->{same_crew};

	my $slice = $self->{load}->slice($step->{duration}, $self->{way_of}{ $step->{strategy} });
	my $result = $self->{load}->result($step, $slice);

	_add_up($self->{seen}{ $step->{workers} } //= { %$step{qw(strategy workers)} }, $slice) if $step->{candidate} == 1;
	return {
		%$result,
		%$slice{qw(spins sleeps)},
		contended => $slice->{waits},
		wait_max_ns => max(map { $_->{longest_wait} } @{ $slice->{clients} }),
		warnings => [ @{ $self->{warnings} }, @{ $result->{warnings} } ]
	};
}

1;
