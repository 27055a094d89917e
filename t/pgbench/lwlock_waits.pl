# Strategies for LWLocks in a real server, and the checks that a search's finalist gets.

use strict;
use warnings;

use List::Util qw(all uniq);
use JSON::PP qw(decode_json);
use Test::More;

use ProbeLibrary;
use ShortLongRuns;
use Spinstress::Server::Installation;
use Spinstress::System qw(write_file capture);
use TestCommand qw(start finish spinstress fails clusters files_in saved record flowed $SCRATCH $COMMAND);

write_file("$SCRATCH/init.sql",
	ProbeLibrary::declarations(Spinstress::Server::Installation->new, $SCRATCH, @ProbeLibrary::PLANTED));

# Each transaction holds one lock for 2 ms, asleep, so the other client waits for it.
write_file("$SCRATCH/it's held.sql", "SELECT planted_exclusive('Planted', 1, 0, 1, -2000000);\n");
write_file("$SCRATCH/batched.sql", "SELECT planted_or_wait('Planted', 1, 0, -2000000);\n");

my @planted = qw(--pgbench-only --init init.sql --scale 1 --workers 2);
my @held = (@planted, '--script', q{it's held.sql});
my $ENDLESS = 'lwlock spins=1000000000';

# Return the sums of each strategy's counts, given a folder.
sub counts
{
	my ($folder) = @_;
	my %sums;

	for my $run (@{ record($folder)->{runs} })
	{
		$sums{ $run->{strategy} }{$_} += $run->{$_} for qw(acquisitions contended spins sleeps);
	}
	return \%sums;
}

sub strategies_in
{
	my ($folder) = @_;
	return join ', ', @{ record($folder)->{settings}{strategies} };
}

sub sleeps_at_once
{
	my ($sum) = @_;
	return $sum->{spins} == 0 && $sum->{sleeps} > $sum->{contended} / 2;
}

sub never_sleeps
{
	my ($sum) = @_;
	return $sum->{spins} > 0 && $sum->{sleeps} < $sum->{contended} / 10;
}

# A few waits may end while they spin, or be for the server's own locks.
{
	my %tests = (
		lwlock => \&sleeps_at_once,
		$ENDLESS => \&never_sleeps,
		"$ENDLESS only=planted" => \&never_sleeps,
		"$ENDLESS only=oidgen" => \&sleeps_at_once,
		'lwlock spins=40' => sub { abs($_[0]{spins} / $_[0]{contended} - 40) < 5 && $_[0]{sleeps} > 0 },
		'lwlock spins=40 adapt=on' => sub { $_[0]{spins} <= 5 * $_[0]{contended} + 3 * 2 * 3 * 40 && $_[0]{spins} > 0 }
	);
	my $result =
	  spinstress(qw(report --rounds 3 --duration 300ms -o held), @held, map { ('--strategy', $_) } sort keys %tests);
	my $sums = counts('held');
	my ($waits) = @{ record('held')->{lwlock_waits} };

	is($result->{status}, 0, 'strategies for LWLocks take turns') or diag $result->{stderr};
	ok($sums->{$_}{contended} > 0 && $tests{$_}->($sums->{$_}), "the server waits as $_ does")
	  or diag explain $sums->{$_}
	  for sort keys %tests;
	ok( $waits->{share} > 0
		  && $waits->{share} < 1
		  && $waits->{per_second} < 600
		  && $waits->{sites}[0]{name} eq 'Planted',
		'the planted waits are found, and no more than there can be') or diag explain $waits;
	like(
		$result->{stderr},
		qr/2 clients waited for an LWLock .*, mostly for Planted\./,
		'and announced before the runs');
	like($result->{stdout}, qr/^Waits for an LWLock\n.*^  Planted +[\d.]+%$/ms, 'and in the report');
	is(spinstress(qw(report --brief --from held -o again))->{stdout},
		saved('held/brief.txt'), 'saved results say the same');
	is_deeply(files_in('again/repeat'), files_in('held/repeat'), 'and bring their scripts along');
}

{
	spinstress(qw(report --rounds 2 --duration 200ms --script batched.sql@3 -o batched --strategy), $ENDLESS, @planted);
	my $sums = counts('batched');

	is(strategies_in('batched'), "lwlock, $ENDLESS", q{a lone strategy is compared with the server's own});
	ok(sleeps_at_once($sums->{lwlock}) && never_sleeps($sums->{$ENDLESS}), 'LWLockAcquireOrWait() spins too')
	  or diag explain $sums;

	# The folder does without the user's files, wherever it is.
	unlink "$SCRATCH/batched.sql";
	rename "$SCRATCH/batched", "$SCRATCH/moved away";
	my ($status, $output) = capture(
		[ "$SCRATCH/moved away/repeat/run.sh", '-o', "$SCRATCH/repeated" ],
		cwd => '/',
		env => { %ENV, SPINSTRESS => $COMMAND, TMPDIR => "$SCRATCH/tmp" });
	my @steps = map {
		[ map { "@$_{qw(workload workers round strategy duration)}" } @{ record($_)->{runs} } ]
	} 'repeated', 'moved away';

	is($status, 0, 'a saved folder repeats its runs') or diag $output;
	is_deeply($steps[0], $steps[1], 'in their order');
}

spinstress(qw(report --rounds 1 --duration 20ms -o default), @held);
is(strategies_in('default'), 'lwlock, lwlock spins=100, lwlock_adaptive', 'the default strategies follow the load');
is(saved('default/repeat/it_s_held.sql'), saved(q{it's held.sql}), 'a copy of a script has a harmless name');

fails(
	spinstress('report', @held, '--strategy', 'lwlock spins=9 only=Plantd'),
	2,
	'no LWLock of that name.*waited for Planted',
	'a misspelt lock');

{
	my $profile = decode_json(spinstress(qw(lockstat --builtin lwlock --time-limit 6s --json))->{stdout});
	my ($lock) = grep { $_->{name} eq 'LockManager' } @{ $profile->{locks} };

	# A spread load would give each partition a sixteenth.
	ok(abs($lock->{exclusive} - 400) < 4 && $lock->{busiest_share} > 1 / 2,
		'--builtin lwlock takes one lock, and exclusively')
	  or diag explain $lock;
}

# Which finalist wins is a matter of timing, so here it is given. sql/conclusions.sql has what follows from the
# checks.  Their tables are made small, since their size does not matter here.  Each check gets only seconds, and whether
# a load is refused as too slow for that is a matter of timing too.  So none is, and slow_loads.pl tests the refusal.
{
	write_file("$SCRATCH/Given.pm", <<'END');
require Spinstress::Command::Experiment;
*Spinstress::Command::Experiment::finalist = sub { 'lwlock spins=9 only=planted' };
require Spinstress::Comparison::Strategies;
my $set_up = \&Spinstress::Comparison::Strategies::set_up;
*Spinstress::Comparison::Strategies::set_up = sub { $_[1]{scale} = 1; goto &$set_up };
my $new = \&Spinstress::Comparison::Turns::new;
*Spinstress::Comparison::Turns::new = sub { $_[1] = undef; goto &$new };
1;
END
	my $result = finish(
		start(
			[
				qw(tune --time-limit 5s --brief --set work_mem=5MB -o checked --strategy),
				'lwlock spins=9 only=planted', @held
			],
			env => {
				PERL5LIB => "$SCRATCH:$ENV{PERL5LIB}",
				PERL5OPT => "$ENV{PERL5OPT} -MGiven"
			}));
	my $record = record('checked');
	my @checks = grep { $_->{workload} =~ /check/ } @{ $record->{runs} };
	my $cpus = $record->{machine}{usable_cpus};

	is($result->{status}, 0, 'a search with checks') or diag $result->{stderr};
	is_deeply(
		[ sort { $a cmp $b } uniq map { $_->{workload} =~ /: ([\w-]+)/ } @checks ],
		[qw(select-only tpcb-like tpcc-like)],
		'runs three ordinary loads');
	ok((all { $_->{workers} == $cpus || $_->{workers} == 8 * $cpus } @checks),
		'with a client for each CPU, or many more');
	is( join(', ', sort { $a cmp $b } uniq map { $_->{strategy} } @checks),
		'lwlock, lwlock spins=9 only=planted',
		'for the finalist and the baseline');
	is($record->{recommended}, 'lwlock', 'and so few rounds recommend nothing');
	is_deeply($record->{settings}{workers}, [2], q{the settings stay the search's});
	like(
		flowed($result->{stdout}),
		qr/tpcb-like, \d+ clients .* These are the checks of lwlock spins=9 only=planted/,
		'the brief has them');
}

is(clusters(), '', 'no cluster is left');

done_testing();
