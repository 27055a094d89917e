package Spinstress::Server::Swap;

# A throwaway server under pgbench, in which strategies take turns as its way of waiting
# for a spinlock.  Each turn is a slice, measured as if it were a run.  src/swap/ is the
# library that makes this possible.

use strict;
use warnings;

use List::Util qw(max min sum0);
use POSIX qw(ceil strftime);
use Time::HiRes qw(time);

use Spinstress::Command::Arguments;
use Spinstress::Json qw(from_json);
use Spinstress::Results::Waits;
use Spinstress::Server::Pgbench;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(find_program inform);
use Spinstress::Trace::Binary;

our $DECLARATION = <<'END';
CREATE FUNCTION public.spinstress_slice(lock text, fields bytea, duration interval) RETURNS json
AS 'spinstress_swap' LANGUAGE C STRICT
END

# Only whole transactions count.  With this many, one more or less moves a pair's ratio by 1%.
my $COMMITS_PER_SLICE = 200;
my $COMMITS_PER_CLIENT = 4;
my ($SHORTEST_MS, $LONGEST_MS, $MS_PER_TURN) = (30, 2000, 12);

# A new backend is slow until it has touched the shared buffers that it uses.
my ($SETTLING, $SETTLING_ON_TABLES) = ('10ms', '250ms');
my $FIRST_LOOK = '500ms';
my $START_SECONDS = 60;

# $host is a throwaway server that stays as it is.  The options are the command's.
sub new
{
	my ($class, $host, $options, $search) = @_;
	my $installation = $host->{cluster}{installation};
	my $program = $installation->program('pgbench');
	my $self = bless { ways => [ $host->ways($options->{strategy}, $search) ], seen => {} }, $class;

	Spinstress::Command::Arguments::refuse("--pgbench needs $program, which is not installed") unless -x $program;
	$self->{way_of} = { map { ($_->{strategy} => $_) } @{ $self->{ways} }, $host->ways(['postgres']) };
	$self->{cpus} = $host->fact('usable_cpus');
	$self->{warnings} = _build_warnings($host);

	inform("Setting up pgbench\n");
	$self->{server} = Spinstress::Server::Pgbench::start_server($installation, $options);
	$self->_preload;
	$self->{pgbench} =
	  Spinstress::Server::Pgbench->new($options, program => $program, server => $self->{server})->set_up;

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

# The first slice fails if the swap has not taken effect.
sub _preload
{
	my ($self) = @_;
	my $server = $self->{server};
	my $others = $server->session->query('SHOW shared_preload_libraries');

	$server->{cluster}->mark('spinstress_throwaway');
	$server->{cluster}->configure(shared_preload_libraries => join ',', grep { length } 'spinstress_swap', $others);
	$server->restart;
	$server->session->query($DECLARATION);
	$self->_slice('postgres', '1ms');
	return;
}

# What src/swap/slice.c returns, and each of the clients' counts summed up.
sub _slice
{
	my ($self, $strategy, $duration) = @_;
	my @arguments = map { literal($_) } @{ $self->{way_of}{$strategy} }{qw(lock fields)}, $duration;
	my $call = sprintf 'SELECT public.spinstress_slice(%s::text, %s::bytea, %s::interval)', @arguments;
	my $slice = from_json($self->{server}->session->query($call));

	for my $count (qw(commits aborts waits spins sleeps))
	{
		$slice->{$count} = sum0 map { $_->{$count} } @{ $slice->{clients} };
	}
	return $slice;
}

# Start the server afresh, and return once so many clients are at work.
sub _begin_round
{
	my ($self, $clients) = @_;
	my $deadline = time + $START_SECONDS;

	$self->rest;
	$self->{server}{cluster}->start;
	$self->{resting} = 0;
	$self->{pgbench}->warm_up;
	$self->{pgbench}->start($clients);

	while (time < $deadline)
	{
		my $slice = $self->_slice('postgres', $SETTLING);

		$self->{pgbench}->check;
		next if @{ $slice->{clients} } < $clients || $slice->{commits} == 0;
		$self->_slice('postgres', $SETTLING_ON_TABLES) unless $self->{pgbench}{own};
		return;
	}
	die "pgbench committed no transaction in $START_SECONDS s, and only those are counted\n";
}

sub stop_load
{
	my ($self) = @_;
	return $self->{pgbench}->stop;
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
	my $slice = $self->_slice('postgres', $FIRST_LOOK);
	my $waits = $self->_waits(_add_up({ strategy => 'postgres', workers => $clients }, $slice));
	my $commits = max($COMMITS_PER_SLICE, $COMMITS_PER_CLIENT * $clients);
	my $ms = $slice->{elapsed} / 1e6 * $commits / max($slice->{commits}, 1);

	$self->rest;
	inform(Spinstress::Results::Waits::sentence($waits), "\n");
	return ceil(min(max($ms, $SHORTEST_MS, $MS_PER_TURN * $clients / $self->{cpus}), $LONGEST_MS)) . 'ms';
}

sub strategies
{
	my ($self) = @_;
	return map { $_->{strategy} } @{ $self->{ways} };
}

sub workload
{
	my ($self) = @_;
	return $self->{pgbench}->name;
}

sub duration
{
	my ($self) = @_;
	return $self->{duration};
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

# How the baseline's clients have waited, as results.json has it in spinlock_waits.
sub waits
{
	my ($self) = @_;
	return [ map { $self->_waits($self->{seen}{$_}) } sort { $a <=> $b } keys %{ $self->{seen} } ];
}

# A spinstress_result with clients for workers, and commits for acquisitions.
sub measure
{
	my ($self, $step) = @_;

	$self->_begin_round($step->{workers}) unless $step->{same_crew};

	my $began = time;
	my $slice = $self->_slice(@$step{qw(strategy duration)});
	my ($commits, @clients) = ($slice->{commits}, @{ $slice->{clients} });

	$self->{pgbench}->check;
	die "a client of pgbench has gone\n" if @clients < $step->{workers};
	_add_up($self->{seen}{ $step->{workers} } //= { %$step{qw(strategy workers)} }, $slice) if $step->{candidate} == 1;

	return {
		%$step{qw(strategy workload workers)},
		%$slice{qw(spins sleeps)},
		started_at => strftime('%Y-%m-%dT%H:%M:%S', gmtime $began) . sprintf('.%06dZ', 1e6 * ($began - int $began)),
		elapsed_ms => $slice->{elapsed} / 1e6,
		acquisitions => $commits,
		contended => $slice->{waits},
		ns_per_op => $commits ? $slice->{elapsed} / $commits : undef,
		fairness => $commits ? min($commits**2 / $step->{workers} / sum0(map { $_->{commits}**2 } @clients), 1) : undef,
		wait_max_ns => max(map { $_->{longest_wait} } @clients),
		warnings => [
			@{ $self->{warnings} },
			$commits ? () : 'too few acquisitions: no transaction was committed in the slice; use a longer --duration',
			Spinstress::Server::Pgbench::failure_warning($slice->{aborts})
		]
	};
}

1;
