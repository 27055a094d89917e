# "builds --pgbench": servers that take turns, each under its own pgbench.

use strict;
use warnings;

use List::Util qw(all any sum0 uniq);
use Test::More;

use ShortLongRuns;
use Spinstress::Command::Experiment;
use Spinstress::Comparison::Builds;
use Spinstress::Pgbench::Load;
use Spinstress::Pgbench::Program;
use Spinstress::Pgbench::Tally;
use Spinstress::Server::Installation;
use Spinstress::System qw(read_file write_file);
use TestCommand qw(start finish spinstress fails clusters files_in saved record first_round_seconds flowed $SCRATCH);
use TestServer qw(wait_until);

my $stock = Spinstress::Server::Installation->new;
my @builds = ('builds', ($stock->{pg_config}) x 2, qw(--pgbench-only --scale 1));

sub runs_of
{
	my ($directory, $label) = @_;
	return grep { $_->{label} eq $label } @{ record($directory)->{runs} };
}

# Clients queue for one lock, which each holds for as many milliseconds as its build has megabytes of work_mem.
# Each run of the script makes three transactions in the server, one of them rolled back, and works only with the simple protocol.
{
	mkdir "$SCRATCH/seen";
	chmod 0777, "$SCRATCH/seen";
	write_file("$SCRATCH/init.sql", <<"END");
CREATE FUNCTION hold1() RETURNS void LANGUAGE plpgsql AS \$\$ BEGIN
    EXECUTE format('COPY (SELECT) TO %L', '$SCRATCH/seen/' || concat_ws(',', current_setting('work_mem'),
        current_setting('temp_buffers'), extract(epoch FROM pg_postmaster_start_time())));
    PERFORM pg_advisory_xact_lock(1), pg_sleep(pg_size_bytes(current_setting('work_mem')) / 2^20 / 1000);
END \$\$;
END
	write_file("$SCRATCH/my\@queue.sql", "\\set n 1\nSELECT hold:n();\nSELECT 1;\nBEGIN;\nROLLBACK;\n");
	my $result = spinstress(
		@builds,
		qw(--init init.sql --script my@queue.sql --protocol simple --workers 4 --rounds 2 --time 2 -o queue),
		qw(--label old --label old:new --set work_mem=5MB --set old:new:work_mem=50MB --set temp_buffers=9MB));
	my $brief = flowed(saved('queue/brief.txt'));
	my @runs = @{ record('queue')->{runs} };
	my @seen = @{ files_in('seen') };

	is($result->{status}, 0, 'one build against itself') or diag $result->{stderr};
	is(join(' ', map { $_->{strategy} } @runs), join(' ', ('pgbench') x 4), 'has only runs of pgbench');
	ok((all { $_->{duration} ge '00:00:02' } @runs) && first_round_seconds('queue') >= 2 * 2, 'each as long as --time');
	is( join(' ', sort { $a cmp $b } uniq map { s/,[^,]*\z//r } @seen),
		'50MB,9MB 5MB,9MB',
		'a build has its own setting');
	cmp_ok(scalar(grep { /^50MB/ } @seen), '>=', 2, 'and a start of the server for each run');

	for my $case ([ old => 5 ], [ 'old:new' => 50 ])
	{
		my ($label, $ms) = @$case;
		ok( (   all { $_->{acquisitions} > 0 && $_->{acquisitions} <= 1.2 * $_->{elapsed_ms} / $ms }
				  runs_of(queue => $label)),
			"$label counts one transaction for each run of the script") or diag explain \@runs;
	}
	ok(!(any { /failed transactions/ } map { @{ $_->{warnings} } } @runs), 'whose own ROLLBACK is no failure');

	like(
		$brief,
		qr/ old:new 0\.\d+ inconclusive .* under pgbench my\@queue\.sql, scale 1, simple protocol, from 2 pairs of runs\./,
		'the verdict');
	like(
		$brief,
		qr/Settings that differ: old has work_mem=5MB and old:new has work_mem=50MB\./,
		'the settings that differ');
	like($brief, qr/All have .*fsync=off, .*temp_buffers=9MB/, 'and those that are not the default');
	unlike(
		$brief,
		qr/identical|hardly waits|_file=|_director/,
		q{no caution is called for, and the clusters' paths are left out});
	like(
		flowed($result->{stdout}),
		qr/old:new, 4 clients all waits for locks [\d.]+% \d+ .*Lock:advisory [\d.]+% .*Timeout:PgSleep/,
		'the wait events');

	# One of the four clients sleeps, and three wait for it.
	my ($count) = @{ record('queue')->{comparison}{sides}[1]{wait_events} };
	my %share = map { ($_->{event} => $_->{share}) } @{ $count->{events} };
	my $both = $share{advisory} + $share{PgSleep};
	ok($share{advisory} > 0 && $share{PgSleep} > 0 && $both < 1.001, 'are those that were planted')
	  or diag explain $count;
	is(spinstress(qw(report --from queue -o again))->{stdout}, $result->{stdout}, 'all of that is saved');
	is_deeply(
		[ @{ record('queue')->{settings} }{qw(strategies workloads)} ],
		[ [], [] ],
		'and nothing of the microbenchmark');
}

# The states of those of a server's processes whose titles match.
sub states
{
	my ($server, $titles) = @_;
	my $postmaster = $server->{cluster}->postmaster;
	my @files = map {
		eval { read_file("/proc/$_/stat") . read_file("/proc/$_/cmdline") }
		  // ''
	} split ' ', read_file("/proc/$postmaster/task/$postmaster/children");

	return join '', map { /\) ([^ZX])/ } grep { /$titles/ } @files;
}

{
	my %options = (
		pgbench => 1,
		builtin => ['spinlock'],
		protocol => 'prepared',
		workers => [1],
		rounds => 1,
		scale => 1,
		seed => 1);
	my ($host, @servers) = map { Spinstress::Pgbench::Program::start_server($stock, \%options) } 0 .. 3;
	my $experiment = Spinstress::Command::Experiment->new($host, undef, %options);
	my ($turns) = Spinstress::Comparison::Builds->set_up(\%options, $experiment, @servers);
	my $take_turn = \&Spinstress::Comparison::Builds::take_turn;
	my @order;

	no warnings 'redefine';    ## no critic (ProhibitNoWarnings)
	local *Spinstress::Comparison::Builds::take_turn = sub {
		push @order, $_[1]{candidate};
		for my $other (@servers[ grep { $_ != $order[-1] - 1 } 0 .. $#servers ])
		{
			wait_until('stopped', sub { states($other, qr/checkpointer|writer/) eq 'TTT' });
			die "a client is stopped\n" if states($other, qr/\[local\]/) !~ /^[^T]{2,}\z/;
		}
		return $take_turn->(@_);
	};

	# The host seems to take all the time of the second slice, and none of any other.
	local *Spinstress::Comparison::Turns::_stolen =
	  sub { (@order >= 2 ? 1e6 : 0, 0.01) };    ## no critic (ProtectPrivateVars)

	my @drawn = (2, 3, 1);
	my @round = map { +{ candidate => $_, workers => 1 } } @drawn;
	my %plan = (warm_up => 0.03, run => 0.35, slice => 0.1);

	ok(eval { $turns->make_round(\%plan, @round); 1 },
		q{in a server's slice, the others' checkpointers are stopped, but no client})
	  or diag $@;
	is(splice(@order, 2, 1), $order[1], 'a slice that the host has disturbed is made again');
	is(join(' ', map { scalar @{ $_->{slices} } } @round), '3 3 3', 'and counts for nothing');
	is_deeply(\@order, [ @drawn, reverse(@drawn), @drawn ], 'they go back and forth, in the order that was drawn');
	ok( eval {
			wait_until(
				'all go on',
				sub {
					!any { states($_, qr/./) =~ /T/ } @servers;
				});
		},
		'afterwards none is stopped');

	is( $servers[0]{cluster}->signal(0 => getppid, 0, -1, ''),
		$> ? 1 : 0,
		q{root signals only as the server's user, and no group});
	is("$< $>", "$> $<", 'and is itself again');

	my $cpus_of = sub { (read_file("/proc/$_[0]/status") =~ /^Cpus_allowed_list:\s*(\S+)/m)[0] };
	my $placing = sub {
		my ($load) = @{ $turns->{loads} };

		$load->start(clients => 1, pin => $_[0]);
		my @places = map { $cpus_of->($_) } $load->slice(0.01)->{clients}[0]{backend}, $load->{gate}{pid};
		$load->stop;
		return "@places";
	};
	my $all = $cpus_of->($$);
	my ($first) = $all =~ /^(\d+)/;

	is($placing->(1), "$first $first", 'a pinned client shares one CPU with its backend');
	is($placing->(0), "$all $all", 'and another may use all');

	# Whoever gets the lock takes 1 ms, and the other client sleeps for 40 ms, which is longer than a slice.
	write_file("$SCRATCH/parks.sql",
		"SELECT pg_sleep(CASE WHEN pg_try_advisory_xact_lock(1) THEN 0.001 ELSE 0.04 END);\n");
	my $parking =
	  Spinstress::Pgbench::Load->new({ %options, builtin => undef, script => ["$SCRATCH/parks.sql"] }, $host, $stock);
	my $tally = Spinstress::Pgbench::Tally->new;

	$parking->start(clients => 2);
	$tally->add($parking->slice(0.005)) for 1 .. 20;
	$parking->stop;
	cmp_ok($tally->tps, '<=', 1000 + 2 * 25, 'the time of a client that sleeps since the lead-in counts');

	my $executable = sub { (stat '/proc/' . $servers[0]{cluster}->postmaster . '/exe')[1] };
	my $before = $executable->();

	$servers[0]->restart;
	isnt($executable->(), $before, 'a restart has a new copy of the executable');
}

# 80 clients do not fit into this limit on open files.
{
	my @many = (@builds, qw(--workers 80 --rounds 1 --duration 700ms --script idle.sql -o many));
	my $under = sub { finish(start(\@many, through => [ 'prlimit', "--nofile=$_[0]" ])) };

	write_file("$SCRATCH/idle.sql", "SELECT 1;\n\\sleep 25 ms\n");
	fails($under->('75:75'), 2, 'raise the hard limit', 'too few open files are refused before anything starts');

	my $result = $under->('75:200');
	is(join(' ', $result->{status}, map { $_->{workers} } runs_of(many => 'B')), '0 80', 'a soft limit is raised')
	  or diag $result->{stderr};
	is(record('many')->{settings}{pgbench}{time}, 0.7, 'without the microbenchmark, --duration is the length of a run');
}

fails(
	spinstress(@builds, qw(--script my@queue.sql)),
	1,
	'function hold\S+ does not exist.* give that as --init',
	'a script that lacks its --init fails at once, with a hint');

is(clusters(), '', 'no cluster is left');

done_testing();
