package MadeUp;

# The real schedule on made-up machines, for the tests and the benchmarks.

use strict;
use warnings;

use Spinstress::Server::Session qw(literal);

# The seconds that each command has for its runs.
our %LIMITS = ('report' => 45, 'report --quick' => 22, 'tune' => 60);

# Gives a TestServer probe_schedule() of t/modules/made_up.c.
sub new
{
	my ($class, $server) = @_;

	$server->load_probe(<<'END');
probe_schedule(
    tune bool, counts int[], strategies text[], time_limit interval, seed int, noise float8 = 0.02, margin float8 = 0.02,
    cpus int = 2, workloads int = 1, few bool = false, may_overrun bool = false, slowness float8 = 1, root text = '/none',
    first_is_sliced bool = false)
RETURNS TABLE (
    strategy text, workload text, workers int, round int, candidate int, ns_per_op float8, fairness float8,
    elapsed_ms float8, duration interval, clock interval, pool int)
END
	return bless { server => $server }, $class;
}

# What one of those commands does by default, on so many CPUs.  Its candidates never get a
# verdict, so it uses all its time.  %change may have counts, slowness and root.
sub experiment
{
	my ($self, $command, $cpus, %change) = @_;
	my $tune = $command eq 'tune';
	my $arguments = join ', ', map { literal($_) } $tune ? 't' : 'f', $change{counts},
	  [ map { "lock$_ 100 1" } 1 .. ($tune ? 24 : 6) ], "$LIMITS{$command} s", 1, 0.02, 0, $cpus, 3,
	  $command eq 'report' ? 'f' : 't', $tune ? 'f' : 't', $change{slowness} // 1, $change{root} // '/none';
	my $answer = $self->{server}{bystander}->submit(<<"END")->answer;
SET client_min_messages = notice;
SELECT extract(epoch FROM max(clock)), array_to_string(array_agg(DISTINCT workers), ','), min(rounds), max(pool)
FROM (SELECT workers, max(round) AS rounds, max(clock) AS clock, max(pool) AS pool
      FROM probe_schedule($arguments) GROUP BY workload, workers) each_case;
SET client_min_messages = error
END
	my %outcome = (messages => $answer->{messages});

	die $answer->{messages} if $answer->{sqlstate} ne '00000';
	@outcome{qw(seconds counts fewest_rounds pools)} = split /\|/, $answer->{output};
	return \%outcome;
}

1;
