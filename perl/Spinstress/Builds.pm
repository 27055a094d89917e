package Spinstress::Builds;

# Sets one build of the server against another.

use strict;
use warnings;

use List::Util qw(max min);

use Spinstress::Experiment;
use Spinstress::Installation;
use Spinstress::Pgbench;
use Spinstress::Server;

my @LABELS = qw(A B);
my @BUILD_FACTS = qw(server_version compiler cflags assertions slock_t_size s_lock_h_checksum s_lock tas tas_spin spin_delay);
my $PGBENCH_ROUNDS = 10;
my $MB_PER_SCALE = 16;

# Paragraphs that say what is known to differ.
sub _differences
{
	my (@servers) = @_;
	my @paragraphs = map { "$LABELS[$_] is $servers[$_]{cluster}{installation}{pg_config}" } 0, 1;

	for my $name (@BUILD_FACTS)
	{
		my @values = map { $_->fact($name) // 'unknown' } @servers;
		next if $values[0] eq $values[1];

		# Of a long list of flags, only those that the other side lacks, and no paths.
		if ($name eq 'cflags')
		{
			my @flags = map { +{ map { ($_ => 1) } split ' ' } } @values;
			@values = map {
				my $other = $flags[ 1 - $_ ];
				join(' ', grep { !$other->{$_} && !m{/} } split ' ', $values[$_]) || 'none'
			} 0, 1;
			push @paragraphs, map { "cflags that only $LABELS[$_] has: $values[$_]" } 0, 1;
			next;
		}
		push @paragraphs, "$name: A has $values[0]; B has $values[1]";
	}

	push @paragraphs, 'Version, flags, assertions and macros are the same.' if @paragraphs == 2;
	return @paragraphs, 'A change to s_lock.c is measured, but cannot be listed.';
}

sub _add_pgbench
{
	my ($experiment, $options, @servers) = @_;

	print {*STDERR} "Loading and warming up pgbench at scale $options->{scale}\n";
	my @meters = map {
		Spinstress::Pgbench->new(
			program => $servers[0]{cluster}{installation}->program('pgbench'),
			server => $_,
			scale => $options->{scale},
			seconds => $options->{time}
		)->warm_up(max @{ $experiment->{counts} })
	} @servers;

	# Only the order of this plan is used.
	$experiment->add_batch(
		sub { +{ server => $servers[ $_[0] - 1 ], label => $LABELS[ $_[0] - 1 ], meter => $meters[ $_[0] - 1 ] } },
		strategies => [ ('s_lock') x 2 ],
		rounds => $options->{rounds} // $PGBENCH_ROUNDS,
		duration => "$options->{time} s");
	return;
}

sub compare
{
	my ($results, $options, $about, @pg_configs) = @_;

	die "\"builds\" compiles the extension, so run it from a checkout of spinstress\n"
	  unless Spinstress::Installation::checkout();

	my %settings =
	  $options->{pgbench} ? (shared_buffers => min(128 + $MB_PER_SCALE * $options->{scale}, 4096) . 'MB') : ();
	my @installations = map { Spinstress::Installation->new($_) } @pg_configs;
	my @servers = map { Spinstress::Server->throwaway($_, $options->{workers}, %settings) } @installations;
	my $experiment = Spinstress::Experiment->new($servers[0], $results, $options);
	my $loops = $servers[0]->fact('loops_per_us');

	for my $workload ($experiment->workloads)
	{
		# Its canonical spelling shows whether the user has fixed the calibration.
		my ($step) = $servers[0]->plan(workers => [1], rounds => 1, workload => $workload);

		$experiment->add_batch(
			sub { +{ server => $servers[ $_[0] - 1 ], label => $LABELS[ $_[0] - 1 ] } },
			strategies => [ ('s_lock') x 2 ],
			workload => $step->{workload} =~ s/^(?!.*loops_per_us)/loops_per_us=$loops /r);
	}
	_add_pgbench($experiment, $options, @servers) if $options->{pgbench};

	my %builds = map { ($LABELS[$_] => $servers[$_]->facts) } 0, 1;
	$experiment->carry_out({ %$about, builds => \%builds }, [ 'Builds', _differences(@servers) ]);
	return;
}

1;
