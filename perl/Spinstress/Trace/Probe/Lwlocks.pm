package Spinstress::Trace::Probe::Lwlocks;

# Puts together what the probes and the samples of memory have found out about LWLocks.

use strict;
use warnings;

use List::Util qw(all max sum0);

use Spinstress::Trace::Probe::Code::Callers;
use Spinstress::Trace::Probe::Code::Lwlocks;
use Spinstress::Trace::Probe::HolderActivity;
use Spinstress::Trace::Probe::Holders;
use Spinstress::Trace::Probe::LwlockProgram;
use Spinstress::Trace::Ranking qw(greatest);
use Spinstress::Trace::Sample::Postmaster;

# The probes end once a CPU has made this many wake-ups for each second of the trace, or of the least that counts.
our $WAKE_UPS_PER_SECOND = 1500;
my $LEAST_SECONDS = 10;

# Less than this many waiters on average, or such a share of the CPU time, is not worth the work of finding
# names, unless a hold has taken a second.
my ($FEW_WAITERS, $LITTLE_CPU) = (0.02, 0.1);

my ($MAX_HOLDERS, $MAX_PLACES) = (10, 6);

my %TYPE = ($Spinstress::Trace::Probe::LwlockProgram::LWLOCK => 'LWLock', 0x04000000 => 'Buffer');

# Takes a Spinstress::Trace::Probe::Code::Symbols, and the length of the trace.
sub new
{
	my ($class, $symbols, $seconds) = @_;
	my $code = Spinstress::Trace::Probe::Code::Lwlocks::of($symbols);

	return bless {
		symbols => $symbols,
		code => $code,
		budget => $WAKE_UPS_PER_SECOND * max($seconds, $LEAST_SECONDS),
		holders => Spinstress::Trace::Probe::Holders->new($symbols->{postmaster}, $code)
	}, $class;
}

sub program
{
	my ($self) = @_;
	return Spinstress::Trace::Probe::LwlockProgram::parts(@$self{qw(code budget)});
}

sub sample_until
{
	my ($self, $until) = @_;
	return $self->{holders}->sample_until($until);
}

# The entries of a map, each as a list of its keys and its value.
sub _rows
{
	my ($map) = @_;
	return map { [ split(/,\s*/), $map->{$_} ] } keys %{ $map // {} };
}

# The page faults a second, by the address of their instruction.
sub faults
{
	my ($self, $maps) = @_;
	my $factor = $Spinstress::Trace::Probe::LwlockProgram::FAULT_PERIOD * 1e9 / $maps->{elapsed};

	return { map { ($_->[0] => $_->[1] * $factor) } _rows($maps->{faults}) };
}

# Return the holders by "pid event".  What they have "caused" and "held" is in seconds for each second,
# so that the probes and the samples can be compared though they have not run for equally long.
sub _merge
{
	my ($self, $maps, $rate) = @_;
	my ($probed, ($sampled, $samples)) = ($maps->{elapsed}, $self->{holders}->extent);
	my %holders;
	my $holder =
	  sub { $holders{"@_[0, 1]"} //= { pid => $_[0], number => $_[1], caused => 0, held => 0, longest => 0 } };

	for my $row (_rows($maps->{caused}))
	{
		$holder->(@$row)->{places}{ $row->[2] } = $row->[3] / $probed;
		$holder->(@$row)->{caused} += $row->[3] / $probed;
	}
	for my $row (grep { $_->[2][1] } _rows($maps->{held}))
	{
		my ($total, $longest) = @{ $row->[2] };
		@{ $holder->(@$row) }{qw(held longest holds)} = ($total / $probed, $longest / 1e9, $total / $longest);
	}
	$holder->(@$_)->{on_cpu}[ $_->[2] ] = 1e9 * $_->[3] / $probed for _rows($maps->{holding});
	for my $seen (values %{ $self->{holders}->holders })
	{
		my $merged = $holder->(@$seen{qw(pid event)});

		@$merged{qw(query states goes_on)} = @$seen{qw(query states goes_on)};
		next unless $seen->{longest};
		$merged->{caused} = max($merged->{caused}, $seen->{caused} / $sampled);
		$merged->{held} = max($merged->{held}, $seen->{longest} / $sampled);
		$merged->{longest} = max($merged->{longest}, $seen->{longest});
	}
	$self->{sampling} = { rate => $rate, seconds => $probed / 1e9, samples => $samples };
	return \%holders;
}

# Return the type and the name of a wait event.  Only the server's own LWLocks have a name here.
sub _named
{
	my ($self, $number) = @_;
	my $type = $TYPE{ $number & 0xff000000 };

	return (type => $type) if ($type // '') ne 'LWLock';
	require Spinstress::Trace::Probe::Code::Tranches;
	$self->{names} //= [ Spinstress::Trace::Probe::Code::Tranches::names($self->{symbols}) ];
	return (type => $type, event => $self->{names}[ $number & 0xffff ] || undef);
}

sub _describe
{
	my ($self, $maps, $holder, $places) = @_;
	my ($pid, ($address)) = ($holder->{pid}, greatest($holder->{places} // {}, 1));
	my $place =
	  $holder->{goes_on} || !$address
	  ? Spinstress::Trace::Probe::Code::Callers::of_hold($self->{symbols}, $pid, $maps->{running_at}{$pid})
	  : $places->{$address};

	return {
		%$holder{qw(caused held holds longest goes_on query)},
		$self->_named($holder->{number}),
		pid => Spinstress::Trace::Sample::Postmaster::inner_pid($pid),
		host_pid => $pid,
		is_stopped => Spinstress::Trace::Sample::Postmaster::is_stopped($pid),
		suffered => ($maps->{woken}{$pid} // [ 0, 0 ])->[1] / $maps->{elapsed},
		place => $place,
		why => scalar Spinstress::Trace::Probe::HolderActivity::of($self->{sampling}, $holder),
		session => $self->{holders}->describe($pid)
	};
}

# Return who and what has caused waiting.  A group's leader that updates for its members makes them wait for no lock.
sub _blame
{
	my ($self, $maps, $holders) = @_;
	my @holders = grep { $TYPE{ $_->{number} & 0xff000000 } && $_->{caused} } values %$holders;
	my (%by_place, %by_event, %pids, %by_function);

	for my $holder (@holders)
	{
		push @{ $by_event{ $holder->{number} } }, $holder;
		for my $address (keys %{ $holder->{places} // {} })
		{
			$by_place{"$holder->{number} $address"} += $holder->{places}{$address};
			push @{ $pids{$address} }, $holder->{pid};
		}
	}

	my @top = @$holders{ greatest({ map { ("$_->{pid} $_->{number}" => $_->{caused}) } @holders }, $MAX_HOLDERS) };
	my @keys = greatest(\%by_place, 2 * $MAX_PLACES);
	my @addresses = ((map { (split)[1] } @keys), map { greatest($_->{places} // {}, 1) } @top);
	my $places = Spinstress::Trace::Probe::Code::Callers::of_returns($self->{symbols}, { %pids{@addresses} });

	for my $key (@keys)
	{
		my ($number, $address) = split ' ', $key;
		my $place = $places->{$address} // next;

		(   $by_function{"$number $place->{function}"} //= {
				$self->_named($number),
				place => $place,
				why => scalar Spinstress::Trace::Probe::HolderActivity::of($self->{sampling}, @{ $by_event{$number} })
			})->{caused} += $by_place{$key};
	}
	return (
		holders => [ map { $self->_describe($maps, $_, $places) } @top ],
		locks => [
			map {
				+{ $self->_named($_), caused => sum0(map { $_->{caused} } @{ $by_event{$_} }) }
			} keys %by_event
		],
		functions => [ sort { $b->{caused} <=> $a->{caused} } values %by_function ]);
}

# Return the LWLocks' share of the CPU time, and the function that most of it was spent for.
sub _cost
{
	my ($self, $maps, $rate, $of_cpu_time) = @_;
	my @rows = _rows($maps->{busy});
	my $cost = $of_cpu_time->(map { +{ stretch => $_->[0], seconds => $_->[2] / $rate } } @rows);
	my (%samples, %by_function);

	return $cost if $cost->{share} < $LITTLE_CPU;
	$samples{ $_->[1] } += $_->[2] for @rows;

	my %addresses = map { ($_ => [ $self->{holders}->pids ]) } greatest(\%samples, 2 * $MAX_PLACES);
	my $places = Spinstress::Trace::Probe::Code::Callers::of_returns($self->{symbols}, \%addresses);

	$by_function{ $places->{$_}{function} } += $samples{$_} for keys %$places;
	return { %$cost, function => (greatest(\%by_function))[0] };
}

sub _stuck
{
	my ($self, $waiter) = @_;

	return {
		$self->_named($waiter->{number}),
		pid => Spinstress::Trace::Sample::Postmaster::inner_pid($waiter->{pid}),
		seconds => $waiter->{seconds},
		query => $self->{holders}->describe($waiter->{pid})->{query}
	};
}

# Takes the maps of the probes, their timer's rate, and code that makes a share of the CPU time from seconds by stretch.
# Waiting is given as an average of waiters.  Returns:
#   waiting, in all, and is_spent, if the probes have ended early;
#   locks, each with type, event, and the waiting that it has caused;
#   holders, which have caused most of it.  Each has pid, type, event, query and a description of its session; the
#     waiting that it has caused and suffered; its longest hold, and how many such holds its time makes; the seconds
#     of one that goes_on; its place, why it held so long, and whether it "is_stopped" by a signal;
#   functions, each with type, event, place, what it has caused, and why that lock was held so long;
#   stuck, the processes that wait for a stuck lock, each with pid, type, event, seconds and query;
#   at_work, the pids of the processes that neither wait for an LWLock nor rest;
#   cost, a share of the CPU time;
#   names, of the server's own LWLocks.  The event of any other is undef.
sub report
{
	my ($self, $maps, $rate, $of_cpu_time) = @_;
	my $holders = $self->_merge($maps, $rate);
	my $waiting = sum0 map { $_->{caused} } values %$holders;
	my $is_slight = $waiting < $FEW_WAITERS && all { $_->{longest} < 1 } values %$holders;

	return {
		waiting => $waiting,
		is_spent => $maps->{spent},
		$is_slight ? (holders => [], functions => [], locks => []) : $self->_blame($maps, $holders),
		stuck => [ map { $self->_stuck($_) } $self->{holders}->stuck ],
		at_work => [ map { Spinstress::Trace::Sample::Postmaster::inner_pid($_) } $self->{holders}->at_work ],
		cost => $self->_cost($maps, $rate, $of_cpu_time),
		names => $self->{names} // []
	};
}

1;
