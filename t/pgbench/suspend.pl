# What becomes of pgbench and its servers when the command is suspended, interrupted or killed.

use strict;
use warnings;

use List::Util qw(any sum0);
use Test::More;
use Time::HiRes qw(sleep);

use ShortLongRuns;
use Spinstress::Server::Installation;
use Spinstress::System qw(read_file proc_file write_file);
use TestCommand qw(start finish files_in saved_runs $SCRATCH $COMMAND @FILES);
use TestServer qw(wait_until);

my $stock = Spinstress::Server::Installation->new;
my %COMMANDS = (report => ['report'], builds => [ 'builds', ($stock->{pg_config}) x 2 ]);

# One client sleeps for long, and so would not notice that its server has gone.  The others queue for one row, so if
# its holder were ever stopped within a transaction, the next would run into lock_timeout.
write_file("$SCRATCH/load.sql", <<'END');
\if :client_id = 0
\sleep 1000 s
\else
BEGIN;
UPDATE pgbench_branches SET bbalance = 0;
\sleep 5 ms
COMMIT;
\endif
END

# The pids of the commands' processes: their own, their clients' and their servers'.
sub ours
{
	return grep {
			 index(readlink("/proc/$_/exe") // '', "$SCRATCH/") == 0
		  || index(proc_file($_, 'environ'), "TMPDIR=$SCRATCH/") >= 0
	} map { s{.*/}{}r } glob '/proc/[0-9]*';
}

sub named
{
	my ($name) = @_;
	return grep { proc_file($_, 'comm') =~ /^$name/ } ours();
}

# Returns once a command is in a later round.  It has a process group of its own, as under a shell.
sub measuring
{
	my ($command, $directory) = @_;
	my $child = start(
		[
			@{ $COMMANDS{$command} },
			qw(--pgbench-only --script load.sql --scale 1 --workers 3 --rounds 12 --time 1 --set lock_timeout=2s -o),
			$directory
		],
		through => [ $^X, '-e', 'setpgrp; exec @ARGV' ]);

	wait_until('pgbench is at work', sub { saved_runs($directory) > 0 && named('pgbench') });
	return $child;
}

for my $command (sort keys %COMMANDS)
{
	my $child = measuring($command, $command);
	my $switches = sub {
		sum0 map { read_file($_) =~ /^voluntary_ctxt_switches:\s+(\d+)/m }
		  map { glob "/proc/$_/task/*/status" } named('pgbench');
	};

	# The signal has to come within a slice, and not while the clients are still connecting.
	wait_until(
		'a client is in a transaction',
		sub {
			any { proc_file($_, 'cmdline') =~ /idle in transaction/ } named('postgres');
		});

	# A client that works waits for its server many times a second.
	kill 'TSTP', -$child->{pid};
	ok( eval {
			wait_until('the load rests', sub { my $before = $switches->(); sleep 2.5; $switches->() == $before });
		},
		"$command: Ctrl-Z pauses the load");

	my $runs = saved_runs($command);
	kill 'CONT', -$child->{pid};
	ok( eval {
			wait_until('more runs are made', sub { saved_runs($command) > $runs });
		},
		'which goes on with no timeout');

	kill 'INT', -$child->{pid};
	is_deeply([ finish($child)->{status}, files_in($command) ], [ 130, \@FILES ], 'Ctrl-C gives a report');
	ok( eval {
			wait_until('all is gone', sub { !@{ files_in('tmp') } && !ours() });
		},
		'and leaves no process or file');
}

{
	my $child = measuring(builds => 'killed');

	kill 'KILL', $child->{pid};
	finish($child);
	ok( eval {
			wait_until('all is gone', sub { !@{ files_in('tmp') } && !ours() });
		},
		'nor does SIGKILL');
}

# The cleaners are the command's children that have not run another program.
{
	my $child = measuring(builds => 'all killed');

	wait_until(
		'a checkpointer is stopped',
		sub {
			any { proc_file($_, 'stat') =~ /\) T / } named('postgres');
		});
	kill 'STOP', $child->{pid};
	kill 'KILL', (grep { $_ != $child->{pid} && index(proc_file($_, 'cmdline'), $COMMAND) >= 0 } ours()), $child->{pid};
	finish($child);
	ok( eval {
			wait_until('all have ended', sub { !ours() });
		},
		'no process outlives the command and its cleaners') or kill 'KILL', ours();
	ok(scalar @{ files_in('tmp') }, 'though nobody was left to remove the files');
}

done_testing();
