package Spinstress::Pgbench;

# Select-only pgbench on a throwaway server, measured as if it were a run.

use strict;
use warnings;

use List::Util qw(min);
use POSIX qw(strftime);
use Time::HiRes qw(time);

use Spinstress::System qw(read_file run);

# Every server is driven by the same pgbench program, so that it cancels out.
sub new
{
	my ($class, %self) = @_;    # program, server, scale, seconds
	return bless \%self, $class;
}

sub _pgbench
{
	my ($self, @arguments) = @_;
	return run([ $self->{program}, @arguments ], env => $self->{server}{cluster}->env);
}

# Load the tables, read them into memory, and run once unmeasured.
sub warm_up
{
	my ($self, $clients) = @_;

	$self->_pgbench('--initialize', '--quiet', "--scale=$self->{scale}");
	$self->{server}->session->query('CHECKPOINT; SELECT sum(abalance) FROM public.pgbench_accounts');
	$self->measure({ workers => $clients });
	return $self;
}

# Of the whole machine, as vmstat shows them: backends take theirs with them.
sub _context_switches
{
	return -r '/proc/stat' && read_file('/proc/stat') =~ /^ctxt (\d+)/m ? $1 : undef;
}

# A spinstress_result with clients for workers, and transactions for acquisitions.
sub measure
{
	my ($self, $step) = @_;
	my $clients = $step->{workers};
	my $threads = min($clients, $self->{server}->fact('usable_cpus'));
	my ($began, $before) = (time, _context_switches());
	my $output = $self->_pgbench(qw(--select-only --no-vacuum --protocol=prepared),
		"--client=$clients", "--jobs=$threads", "--time=$self->{seconds}");
	my ($ended, $after) = (time, _context_switches());

	my ($tps) = $output =~ /^tps = ([\d.]+)/m;
	my ($transactions) = $output =~ /actually processed: (\d+)/;
	die "pgbench gave no result:\n$output" unless $transactions && $tps;

	return {
		strategy => 'pgbench',
		workload => "pgbench select-only, scale $self->{scale}",
		workers => $clients,
		duration => "$self->{seconds} s",
		started_at => strftime('%Y-%m-%dT%H:%M:%SZ', gmtime $began),
		elapsed_ms => 1000 * ($ended - $began),
		acquisitions => 0 + $transactions,
		ns_per_op => 1e9 / $tps,
		voluntary_switches => defined $before ? $after - $before : undef,
		warnings => []
	};
}

1;
