package Bench::Live;

# What watching a live server costs that server.

use strict;
use warnings;

use List::Util qw(sum0);
use Time::HiRes qw(sleep time);

use Bench::Common qw(:all);
use Spinstress::Server::Pgbench;
use Spinstress::System qw(read_file write_file spawn reap);
use Spinstress::Trace::Probes;

# Transactions finished in each millisecond, from pgbench's logs.
sub transactions_by_ms
{
	my %finished;
	for my $path (glob qq{"$scratch/load.*"})
	{
		my $log = read_file($path);
		$finished{ 1000 * $1 + int $2 / 1000 }++ while $log =~ / (\d+) (\d+)$/mg;
		unlink $path;
	}
	return \%finished;
}

# Call some code while pgbench runs for so long, and return its transactions by millisecond.
sub during_pgbench
{
	my ($seconds, $code, @arguments) = @_;

	open my $quiet, '>', '/dev/null' or die "$!\n";
	my $pid = spawn(
		[
			$installation->program('pgbench'), qw(-n -M prepared -j 2 -l), "--log-prefix=$scratch/load",
			-T => $seconds,
			@arguments
		],
		env => $server->{cluster}->env,
		stdout => $quiet);
	close $quiet;
	sleep 1;
	$code->();
	reap($pid) == 0 or die "pgbench failed\n";
	return transactions_by_ms();
}

# The throughput in each span that was watched, over that in its unwatched partner.
sub paired_ratios
{
	my ($finished, @spans) = @_;
	my @rates = map {
		my ($from, $to) = map { int 1000 * $_ } @$_{qw(from to)};
		sum0(map { $_ // 0 } @$finished{ $from .. $to - 1 }) / ($to - $from)
	} @spans;

	return map { $spans[$_]{watched} ? $rates[$_] / $rates[ $_ + 1 ] : $rates[ $_ + 1 ] / $rates[$_] }
	  grep { $_ % 2 == 0 && $rates[$_] && $rates[ $_ + 1 ] } 0 .. $#spans - 1;
}

# Spans in the order unwatched, watched, watched, unwatched, for so many seconds.
sub alternate
{
	my ($seconds, $watch, $idle) = @_;
	my ($end, @spans) = (time + $seconds);

	while (time < $end || @spans % 2)
	{
		my %span = (from => time, watched => @spans % 4 == 1 || @spans % 4 == 2);

		($span{watched} ? $watch : $idle)->();
		push @spans, { %span, to => time };
	}
	return @spans;
}

# pgbench's throughput wanders by more than the target from one second to the
# next.  So a profile of 10 s, which sets the rate, is cancelled after 100 ms.
sub profile
{
	my $seconds = 40;
	my $briefly = sub {
		my ($call) = @_;
		sub { $session->submit("SELECT $call")->answer }
	};

	pgbench(qw(-i -q));
	$session->query('SET statement_timeout = 100');
	for my $clients (4, 16)
	{
		my @spans;
		my $finished = during_pgbench(
			$seconds + 2,
			sub { @spans = alternate($seconds, $briefly->(q{spinstress_profile('10s')}), $briefly->('pg_sleep(10)')) },
			'-S',
			-c => $clients);
		my @ratios = paired_ratios($finished, @spans);

		show("pgbench, $clients clients, profiled / not", median(@ratios), 0.99, undef, @ratios . ' pairs');
	}
	return;
}

sub trace
{
	my $seconds = 150;
	my (@spans, $output);

	if (my $obstacle = Spinstress::Trace::Probes::obstacle()) { return print "  skipped: $obstacle" }

	write_file("$scratch/hot.sql", $Spinstress::Server::Pgbench::SPINLOCK_SCRIPT);
	my $cpu = sum0((times)[ 2, 3 ]);
	my $finished = during_pgbench(
		$seconds + 22,
		sub {
			@spans = alternate(
				$seconds,
				sub { $output = spinstress(qw(trace --json --pid), $server->{cluster}->postmaster) },
				sub { sleep 10 });
			$cpu = sum0((times)[ 2, 3 ]) - $cpu;
		},
		-c => 4,
		-f => "$scratch/hot.sql");
	my @ratios = paired_ratios($finished, @spans);

	show(
		'a saturated server, traced / not',
		median(@ratios), 0.97, undef,
		@ratios . ' pairs: ' . join ' ',
		map { sprintf '%.2f', $_ } sort @ratios);
	show('CPU time of one trace (s)', 2 * $cpu / @spans);
	show('its share of spinning', ($output =~ /"spin_share" : ([\d.e-]+)/)[0]);
	return;
}

1;
