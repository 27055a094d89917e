package Spinstress::Command::Arguments::Table;

# The subcommands and their options.
#
# Parsing, checks, defaults, --help, the manual page, the command that repeats a run and the copies of its files
# all come from these two tables.  A new option needs a row here, the code that uses it, and a line in docs/.
#
# "spinstress trace" loads this file, and has to start quickly on a busy machine.  So it must load no other module.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(commands command options_of option_names);

# The subcommands, in the order of the help.  Each is run by the module of its name in Spinstress::Command.
#
#   name         what the user types
#   summary      its line in the overview
#   usage        the forms of its arguments
#   description  a paragraph for its help and the manual page
#   example      a command line, without "spinstress" and the name
#   implies      a flag that is always set for it
#   is_verbatim  true if its arguments are not parsed, but passed on
my @COMMANDS = (
	{
		name => 'psql',
		summary => 'open psql on a throwaway cluster that has the extension',
		usage => ['[ARGUMENT]...'],
		description => 'Starts a throwaway cluster that has the extension and room for 1,024 workers, and runs psql '
		  . 'on it. All arguments go to psql. On a terminal, a row that is too wide is shown with a line for each column, as with "\\x auto". The cluster is removed when psql exits.',
		example => q{-c "SELECT * FROM spinstress_run(2, 100000, 'backoff')"},
		is_verbatim => 1
	},
	{
		name => 'report',
		summary => 'compare strategies for waiting, and write a report with plots',
		usage => [ '[OPTION]...', '--from PATH... [OPTION]...' ],
		description => 'Compares strategies in the microbenchmark, and with --pgbench also in a real server. It prints '
		  . 'a report, and saves that with its plots and data. With --from, it reports on results that were saved earlier.',
		example => q{--strategy postgres --strategy backoff --workers 1,2,8}
	},
	{
		name => 'tune',
		summary => 'search for the best strategy on this machine',
		usage => ['[OPTION]...'],
		description => 'Searches for the best strategy on this machine, and either recommends it or says to keep the '
		  . q{server's own. With --pgbench it searches in a real server, and checks what it finds on ordinary loads.},
		example => '--pgbench --script mine.sql'
	},
	{
		name => 'trace',
		summary => 'name the lock that a live server waits for, and its root blocker',
		usage => ['[OPTION]...'],
		description =>
		  'Samples a live server, and names the lock that it waits for and the root blocker. It needs a role '
		  . 'in pg_monitor, but not the extension. To see spinlocks and the holders of LWLocks, it also needs root and bpftrace.',
		example => '--dbname postgres --duration 30s'
	},
	{
		name => 'lockstat',
		summary => 'count locks and cache lines, and name the first bottleneck',
		usage => ['[OPTION]...'],
		description =>
		  'Runs pgbench on a throwaway server, counts and times its locks on rows, its other heavyweight locks, '
		  . 'its LWLocks and its spinlocks, and counts its writes to each cache line of shared memory. '
		  . 'It names the first bottleneck, and checks that by running the load with more and more clients.',
		example => '--script mine.sql --output mine',
		implies => 'pgbench'
	},
	{
		name => 'patch',
		summary => q{turn a strategy into a diff for PostgreSQL's source},
		usage => ['STRATEGY --source DIR [--from RESULTS]...'],
		description =>
		  'Prints a diff that makes a server wait by a strategy. With --from, it prints a mail for "git am" '
		  . 'that has the diff and its evidence. The source tree is only read.',
		example => q{'backoff backoff=4096' --source ~/postgresql > backoff.diff}
	},
	{
		name => 'builds',
		summary => 'compare patched builds of the server with an unpatched one',
		usage => ['PG_CONFIG PG_CONFIG... [OPTION]...'],
		description =>
		  'Compares builds of the server with the first of them, in the microbenchmark, and with --pgbench '
		  . 'also under a real load. Each build is named by the path of its pg_config.',
		example => 'master/bin/pg_config patched/bin/pg_config --pgbench'
	});

my @COMPARING = qw(report tune builds);
my @WITH_PGBENCH = (@COMPARING, 'lockstat');

my $THROWAWAY_ONLY = 'the code of the server is changed, which is done only in a throwaway cluster';
my $NOT_SWAPPABLE =
  'your own lock cannot be swapped into a server. Build it into one, and use "spinstress builds --pgbench"';

# The options, under the headings and in the order of the help.  One name may have several rows, for different commands.
#
#   name, letter   the long form, and any short one
#   commands       the subcommands that take it
#   help           what it does
#   value          the name of its value in the help; without one, it is a flag
#   type           how a value is checked and converted; see Spinstress::Command::Arguments::Values
#   min, max       the range of a number
#   choices        code that returns the values that are allowed
#   is_weighted    true if a choice may be followed by "@" and a weight
#   is_list        true if it may be repeated, which makes its value a list
#   is_required    true if it must be given
#   is_reported    true if its text goes into the report, and so must be UTF-8
#   measures       true if it says what is measured.  It is then part of the command that repeats the runs, and any
#                  file that it names is copied into repeat/.  A connection string is not, as it may hold a password.
#   default        its value if it is not given.  This is not used if a given option conflicts with it.
#   usually        words for the help on a default that is computed
#   needs          a flag that must be set too, in those commands that have that flag
#   conflicts      the options that it cannot go with, each with the reason, which may be empty
#   implies        a flag that it sets too
#   except         for some of its commands, the keys that are different there
my @SECTIONS = (
	'What to compare' => [
		{
			name => 'label',
			commands => ['builds'],
			value => 'NAME',
			type => 'label',
			is_list => 1,
			is_reported => 1,
			measures => 1,
			usually => 'A, B, ...',
			help => 'the name of a build; give one for each'
		},
		{
			name => 'lock',
			commands => [qw(report tune)],
			value => 'FILE.c',
			type => 'file',
			is_list => 1,
			measures => 1,
			conflicts => { dbname => 'your own lock runs only on a throwaway cluster' },
			help => 'compile your own lock, as a strategy that has the name of the file without .c'
		},
		{
			name => 'strategy',
			commands => \@COMPARING,
			value => 'TEXT',
			is_list => 1,
			measures => 1,
			usually => 'a standard set',
			help => q{a strategy such as 'ttas backoff=256' or 'lwlock spins=100', or a grid such as }
			  . q{'ttas count=1|4|16'; the first is the baseline},
			except => {
				tune =>
				  { help => q{a strategy to try against the server's own, or a grid such as 'ttas count=1|4|16'} },
				builds => {
					default => 's_lock',
					conflicts => { 'pgbench-only' => '--strategy is for the microbenchmark' },
					help => 'the strategy that the microbenchmark runs in each build'
				}
			}
		},
		{
			name => 'workload',
			commands => \@COMPARING,
			value => 'TEXT',
			is_list => 1,
			measures => 1,
			conflicts => { 'pgbench-only' => '--workload is for the microbenchmark' },
			usually => 'the standard suite',
			help => q{a workload for the microbenchmark, such as 'hold=50ns think=1us'}
		},
		{
			name => 'workers',
			commands => \@COMPARING,
			value => 'N,N,...',
			type => 'counts',
			is_list => 1,
			measures => 1,
			usually => 'from 1 worker up to 4 for each CPU',
			help => 'the numbers of workers',
			except => { tune => { usually => '1, the number of CPUs, and twice that' } }
		}
	],
	'How long to measure' => [
		{
			name => 'quick',
			commands => \@COMPARING,
			measures => 1,
			help => 'use fewer worker counts and a shorter time limit'
		},
		{
			name => 'rounds',
			commands => [qw(report builds)],
			value => 'N',
			type => 'integer',
			measures => 1,
			conflicts => { 'time-limit' => '' },
			help => 'make exactly this many rounds, with no time limit'
		},
		{
			name => 'time-limit',
			commands => \@COMPARING,
			value => 'TIME',
			type => 'interval',
			measures => 1,
			usually => '45s',
			help => 'run until every comparison is decided, but at most this long',
			except => {
				tune =>
				  { usually => '1min, and 5min more for the checks under pgbench', help => 'search for this long' },
				builds => { usually => '1min, or 45s with pgbench' }
			}
		},
		{
			name => 'time-limit',
			commands => ['lockstat'],
			value => 'TIME',
			type => 'seconds',
			measures => 1,
			default => '25s',
			help => 'how long it takes in all'
		},
		{
			name => 'duration',
			commands => \@COMPARING,
			value => 'TIME',
			type => 'interval',
			measures => 1,
			usually => 'chosen to suit',
			help => 'the length of each run'
		},
		{
			name => 'duration',
			commands => ['trace'],
			value => 'TIME',
			type => 'seconds',
			default => '10s',
			conflicts => { watch => 'a watch runs until it is interrupted' },
			help => 'how long to trace the server, from 500ms to 1h'
		},
		{
			name => 'watch',
			commands => ['trace'],
			help => 'run until interrupted, and print a report for each stall: a wait for a lock of over a second, a '
			  . 'sudden large share of waits for locks, or a server that does not answer'
		},
		{
			name => 'seed',
			commands => \@COMPARING,
			value => 'N',
			type => 'integer',
			measures => 1,
			usually => 'random',
			help => 'the seed for the order of the runs'
		}
	],
	'Under pgbench' => [
		{
			name => 'pgbench',
			commands => \@COMPARING,
			measures => 1,
			conflicts => { dbname => $THROWAWAY_ONLY, lock => $NOT_SWAPPABLE },
			help =>
			  'also compare under pgbench, with a client for each worker; the candidates take turns in short slices',
			except => { tune => { help => 'search under pgbench; the microbenchmark then runs only for a --workload' } }
		},
		{
			name => 'pgbench-only',
			commands => \@COMPARING,
			measures => 1,
			implies => 'pgbench',
			conflicts => { dbname => $THROWAWAY_ONLY, lock => $NOT_SWAPPABLE },
			help => 'the same, without the microbenchmark'
		},
		{
			name => 'workers',
			commands => ['lockstat'],
			value => 'N',
			type => 'count',
			min => 1,
			max => 1024,
			measures => 1,
			default => 2,
			help => 'the number of clients whose locks are counted'
		},
		{
			name => 'builtin',
			commands => \@WITH_PGBENCH,
			value => 'NAME[@WEIGHT]',
			choices => sub { require Spinstress::Pgbench::Builtins; Spinstress::Pgbench::Builtins::names() },
			is_weighted => 1,
			is_list => 1,
			measures => 1,
			default => 'spinlock',
			needs => 'pgbench',
			conflicts => { script => '' },
			help => q{one of pgbench's built-in scripts, a load derived from TPC-C, or one that contends for a single }
			  . q{lock; several are mixed by their weights},
			except => { builds => { default => 'select-only' }, lockstat => { default => 'tpcb-like' } }
		},
		{
			name => 'script',
			commands => \@WITH_PGBENCH,
			value => 'FILE[@WEIGHT]',
			type => 'script',
			is_list => 1,
			is_reported => 1,
			measures => 1,
			needs => 'pgbench',
			help => 'a pgbench script to run instead of a built-in one'
		},
		{
			name => 'init',
			commands => \@WITH_PGBENCH,
			value => 'FILE',
			type => 'sql_file',
			is_reported => 1,
			measures => 1,
			needs => 'pgbench',
			help => 'SQL to run on each server first'
		},
		{
			name => 'scale',
			commands => \@WITH_PGBENCH,
			value => 'N',
			type => 'integer',
			min => 1,
			measures => 1,
			needs => 'pgbench',
			usually => '10, or 2 with tpcc-like',
			help => q{pgbench's scale factor, which for tpcc-like is the number of warehouses}
		},
		{
			name => 'protocol',
			commands => \@WITH_PGBENCH,
			value => 'NAME',
			choices => sub { qw(simple extended prepared) },
			measures => 1,
			default => 'prepared',
			needs => 'pgbench',
			help => q{pgbench's query protocol}
		},
		{
			name => 'connect',
			commands => \@WITH_PGBENCH,
			measures => 1,
			needs => 'pgbench',
			help => 'make a new connection for each transaction, as "pgbench -C" does'
		},
		{
			name => 'checks',
			commands => [qw(report builds)],
			measures => 1,
			needs => 'pgbench',
			help => 'also compare on select-only, tpcb-like and tpcc-like, each with few and with many clients; '
			  . 'that takes about 5min more, or 60% of a --time-limit'
		},
		{
			name => 'time',
			commands => \@COMPARING,
			value => 'SECONDS',
			type => 'integer',
			min => 1,
			measures => 1,
			needs => 'pgbench',
			usually => 'chosen to suit',
			help => 'the length of each run under pgbench, where it overrides --duration'
		}
	],
	'The server' => [
		{
			name => 'set',
			commands => \@WITH_PGBENCH,
			value => 'NAME=VALUE',
			is_list => 1,
			is_reported => 1,
			measures => 1,
			needs => 'pgbench',
			help => 'a setting for the server under pgbench',
			except => {
				builds => {
					value => '[LABEL:]NAME=VALUE',
					needs => undef,
					help => 'a setting for all builds, or for the one with this label'
				}
			}
		},
		{
			name => 'dbname',
			letter => 'd',
			commands => [qw(report tune trace)],
			value => 'CONNINFO',
			type => 'conninfo',
			help => 'use this database, which must have the extension, instead of a throwaway cluster',
			except => {
				trace => {
					conflicts => { pid => '' },
					usually => q{the only cluster running here, or else psql's choice},
					help => 'the server to connect to'
				}
			}
		},
		{
			name => 'pid',
			commands => ['trace'],
			value => 'POSTMASTER',
			type => 'integer',
			help => 'a cluster on this machine, by the pid of its postmaster'
		}
	],
	'Input' => [
		{
			name => 'source',
			commands => ['patch'],
			value => 'DIR',
			type => 'directory',
			is_required => 1,
			help => q{the top of PostgreSQL's source tree}
		},
		{
			name => 'from',
			commands => [qw(report patch)],
			value => 'PATH...',
			is_list => 1,
			help => 'make no runs, but report on these saved folders or files, side by side',
			except => { patch => { value => 'RESULTS', help => 'saved results to quote as evidence in a mail' } }
		},
		{
			name => 'label',
			commands => ['report'],
			value => 'NAME',
			type => 'label',
			is_list => 1,
			is_reported => 1,
			needs => 'from',
			help => 'the name of a machine; give one for each path of --from'
		}
	],
	'Output' => [
		{ name => 'brief', commands => \@COMPARING, help => 'print only the conclusion' },
		{ name => 'json', commands => [qw(lockstat trace)], help => 'print JSON instead of text' },
		{
			name => 'literals',
			commands => ['trace'],
			help => q{show what is otherwise masked: the literals and comments in queries, advisory keys, and the }
			  . q{identifiers of prepared transactions}
		},
		{
			name => 'output',
			letter => 'o',
			commands => \@WITH_PGBENCH,
			value => 'DIR',
			type => 'directory',
			usually => 'a new directory',
			help => 'the directory for the files',
			except =>
			  { lockstat => { usually => undef, help => 'save the text, the JSON and a page with a plot here' } }
		},
		{ name => 'force', commands => \@WITH_PGBENCH, help => 'replace earlier results in that directory' }
	]);

sub commands
{
	return @COMMANDS;
}

# Return the row of a subcommand, or undef if there is none of that name.
sub command
{
	my ($name) = @_;
	my ($command) = grep { $_->{name} eq $name } @COMMANDS;
	return $command;
}

# Return the rows of a subcommand's options, as they are for that subcommand.  Each also has its "section".
sub options_of
{
	my ($name) = @_;
	my @sections = @SECTIONS;
	my @options;

	while (my ($section, $rows) = splice @sections, 0, 2)
	{
		for my $row (@$rows)
		{
			next unless grep { $_ eq $name } @{ $row->{commands} };

			my $exceptions = $row->{except} && $row->{except}{$name};
			push @options, { %$row, %{ $exceptions || {} }, section => $section };
		}
	}
	return @options;
}

# Return the names of all options, without their dashes.
sub option_names
{
	my %names = map { ($_->{name} => 1) } map { options_of($_->{name}) } @COMMANDS;
	my @sorted = sort keys %names;
	return @sorted;
}

1;
