package Spinstress::Lockstat::Scaling;

# How a load scales on this machine, and whether it stops doing so.  Spinstress::Lockstat::ScalingRuns makes the runs.
#
# A "run" has its number of "clients", its "tps", its "idle_cpus", and its "waits".  Each of those has a wait event's
# "type" and "event", and the mean number of "processes" that were in it.
#
# Besides the runs, an object has these members:
#
#   usual_rate     the transactions per second of the usual clients, including those that failed
#   lone_rate      the same for one client alone
#   postmaster_ns  with --connect, the postmaster's CPU time for each transaction
#   cut_short      why no more clients were tried, if that was not by our own choice

use strict;
use warnings;

use List::Util qw(first max sum0);

# A load has stopped scaling if $STEP times the clients give less than $FLAT times the throughput.  It still scales
# well if they give $STEEP times as much.
my ($STEP, $FLAT, $STEEP) = (4, 1.25, 2.5);

# CPUs stand idle if they do so for this much of one CPU's time, and for this share of all of theirs.
my ($IDLE_CPUS, $IDLE_SHARE) = (0.3, 0.1);

# The scheduler may leave a CPU that idle while clients are ready to run.  So if most clients are in no wait event, the
# CPUs must be this many times as idle.
my $WITHOUT_WAITS_FACTOR = 2.5;

# Takes the number of CPUs that the load may use.
sub new
{
	my ($class, $cpus) = @_;
	return bless { cpus => $cpus, runs => [] }, $class;
}

sub add_run
{
	my ($self, $run) = @_;

	@{ $self->{runs} } = sort { $a->{clients} <=> $b->{clients} } @{ $self->{runs} }, $run;
	return;
}

# Return the runs, with the fewest clients first.
sub runs
{
	my ($self) = @_;
	return @{ $self->{runs} };
}

sub most_clients
{
	my ($self) = @_;
	return $self->{runs}[-1]{clients};
}

# Did CPUs stand idle in the run with the most clients?  An optional factor raises the threshold.
sub has_idle_cpus
{
	my ($self, $factor) = @_;
	return $self->{runs}[-1]{idle_cpus} > ($factor // 1) * max($IDLE_CPUS, $IDLE_SHARE * $self->{cpus});
}

# Return the run with the most clients, and the last one that has at most a quarter of those.
sub _last_step
{
	my ($self) = @_;
	my @runs = $self->runs;
	my $before = first { $STEP * $_->{clients} <= $runs[-1]{clients} } reverse @runs;

	return ($runs[-1], $before);
}

# Has the throughput stopped growing with the clients?
sub is_flat
{
	my ($self) = @_;
	my ($last, $before) = $self->_last_step;

	return 0 unless $before;

	my @fewer = grep { $_->{clients} <= $before->{clients} } $self->runs;
	return $last->{tps} < $FLAT * max(map { $_->{tps} } @fewer);
}

sub peak
{
	my ($self) = @_;
	return max map { $_->{tps} } $self->runs;
}

# Are there runs far enough apart to show how the load scales?
sub is_checked
{
	my ($self) = @_;
	my (undef, $before) = $self->_last_step;

	return defined $before;
}

sub still_scales
{
	my ($self) = @_;
	my ($last, $before) = $self->_last_step;

	return $before && $last->{tps} > $STEEP * $before->{tps};
}

# If the load has stopped scaling while CPUs stood idle, return by how many processes each wait event has grown in the
# last step.  That is where the further clients have gone.  Those that we did not see were waiting for pgbench.
sub added_waits
{
	my ($self) = @_;
	my ($last, $before) = $self->_last_step;
	my %added;

	return unless $self->is_flat && $self->has_idle_cpus;
	$added{"$_->{type}:$_->{event}"} += $_->{processes} for @{ $last->{waits} };
	$added{"$_->{type}:$_->{event}"} -= $_->{processes} for @{ $before->{waits} };
	$added{'Client:ClientRead'} = $last->{clients} - $before->{clients} - sum0 values %added;

	my $without_wait = sum0 map { $added{$_} // 0 } 'CPU:CPU', 'Client:ClientRead';
	return if 2 * $without_wait > sum0(values %added) && !$self->has_idle_cpus($WITHOUT_WAITS_FACTOR);
	return \%added;
}

1;
