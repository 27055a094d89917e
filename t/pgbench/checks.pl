# "--checks" in "builds" and "report".  sql/conclusions.sql has what follows from their verdicts.

use strict;
use warnings;

use Test::More;

use ShortLongRuns;
use Spinstress::Server::Installation;
use Spinstress::System qw(write_file);
use TestCommand qw(start finish spinstress clusters files_in record flowed $SCRATCH);

my $stock = Spinstress::Server::Installation->new;

# The tables' size does not matter here, and neither does a lock profile.  lwlock_waits.pl has a search with all the loads.
write_file("$SCRATCH/Small.pm", <<'END');
require Spinstress::Command::Builds;
splice @Spinstress::Command::Checks::LOADS, 1;
my $start_server = \&Spinstress::Pgbench::Program::start_server;
*Spinstress::Pgbench::Program::start_server = sub { $_[1]{scale} = 1; goto &$start_server };
*Spinstress::Command::Builds::_add_locks = *Spinstress::Command::Builds::_add_waits = sub { undef };
1;
END

sub start_small
{
	my (@arguments) = @_;
	return start(
		[ @arguments, qw(--pgbench-only --checks --workers 1 --rounds 1 --brief) ],
		env => { PERL5LIB => "$SCRATCH:$ENV{PERL5LIB}", PERL5OPT => "$ENV{PERL5OPT} -MSmall" });
}

# List the checks' runs by their load, their clients for each CPU, and their candidate.
sub checks
{
	my ($record) = @_;
	my $cpus = $record->{machine}{usable_cpus};

	return [
		sort map { join ' ', $_->{workload} =~ /: ([\w-]+)/, $_->{workers} / $cpus, $_->{label} }
		grep { $_->{workload} =~ /^pgbench check: [^,]+, scale 1\z/ } @{ $record->{runs} }
	];
}

{
	my $result = finish(
		start_small(
			'builds',
			($stock->{pg_config}) x 2,
			qw(--label old --label new --builtin tpcc-like --connect --protocol simple -o builds)));
	my $brief = flowed($result->{stdout});

	is($result->{status}, 0, 'builds --checks') or diag $result->{stderr};
	is_deeply(
		checks(record('builds')),
		[ map { ("select-only $_ new", "select-only $_ old") } 1, 8 ],
		q{runs the ordinary loads, without the user's options});
	like(
		$brief,
		qr/^[^.]*, and on select-only a loss is not ruled out, since 2 of 2 checks have no interval\./,
		'the headline has them');
	like($brief, qr/(?:select-only, \d+ clients .*){2} These are the checks of new/, 'and so has a table');
	like($brief, qr/derived from TPC-C\. Its results are not comparable/, 'tpcc-like is not taken for TPC-C');

	is(spinstress(qw(report --brief --from builds -o again))->{stdout}, $result->{stdout}, 'all of that is saved');
	is_deeply(
		files_in('again/repeat'),
		[qw(run.sh tpcc-like-procedures.sql tpcc-like-tables.sql tpcc-like.sql)],
		q{with the load's files});
}

{
	my $result = finish(start_small(qw(report --strategy postgres --strategy tas --strategy backoff -o report)));

	is($result->{status}, 0, 'report --checks') or diag $result->{stderr};
	is_deeply(
		checks(record('report')),
		[ map { ("select-only $_ backoff", "select-only $_ postgres", "select-only $_ tas") } 1, 8 ],
		'checks every strategy');
}

is(clusters(), '', 'no cluster is left');

done_testing();
