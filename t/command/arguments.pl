# The table of subcommands and options, and all that comes from it: checks, defaults, help, the manual page, and the
# command that repeats a run.  None of this needs a server.

use strict;
use warnings;

use List::Util qw(max);
use Test::More;

use Spinstress::Command::Arguments;
use Spinstress::Command::Arguments::Manual;
use Spinstress::Command::Arguments::Table qw(commands command options_of);
use Spinstress::Results::Scripts;
use Spinstress::System qw(write_file find_program capture run);
use TestCommand qw(spinstress fails files_in flowed $SCRATCH);

for my $case (
	[ [], 'no command' ],
	[ ['frobnicate'], 'unknown command' ],
	[ [qw(report --fast)], 'unknown option' ],
	[ [qw(report extra)], 'unexpected argument' ],
	[ [qw(report --workers two)], 'takes numbers' ],
	[ [qw(report --rounds x)], 'invalid for option' ],
	[ [qw(report --duration 50)], 'needs a unit' ],
	[ [qw(builds one)], '2 to 26 pg_config' ],
	[ [qw(builds a b --scale 1)], 'needs --pgbench' ],
	[ [qw(report --time-limit 5)], 'needs a unit' ],
	[ [qw(report --time-limit abc)], 'needs a number and a unit' ],
	[ [qw(report --time-limit 5s --rounds 3)], 'not both' ],
	[ [qw(tune --rounds 3)], 'unknown option' ],
	[ [qw(report --label a)], 'needs --from' ],
	[ [qw(report --from a b --label a)], 'once for each path' ],
	[ [qw(report --from a b --label a --label a)], 'must differ' ],
	[ [qw(report --from a --quick)], 'makes no runs' ],
	[ [ qw(report --from a --label), "\xc3\xa9" x 41 ], '1 to 40 characters' ],
	[ [ qw(report --from a --label), "\xe9" ], 'UTF-8' ],
	[ [qw(report --lock none.c)], 'could not read none.c' ],
	[ [qw(report --lock none.c -d x)], 'only on a throwaway' ],
	[ [qw(builds a b --set port=1)], 'cannot change port' ],
	[ [qw(builds a b --set work_mem)], 'NAME=VALUE' ],
	[ [qw(builds a b --set work_mem=1MB --set Work_Mem=2MB)], 'twice; for one build alone, write B:Work_Mem=2MB' ],
	[ [qw(builds a b --set A:work_mem=1MB --set A:work_mem=2MB)], 'gives work_mem twice' ],
	[ [qw(report --pgbench --set jit=on --set jit=off)], 'gives jit twice' ],
	[ [qw(builds a b --label x --label y --set B:jit=on)], 'no build is labelled "B"; the labels are: x y' ],
	[ [qw(builds a b --set B:port=1)], 'cannot change port' ],
	[ [qw(report --pgbench --set A:jit=on)], 'a label only in builds' ],
	[ [qw(builds a b --pgbench-only --strategy lwlock)], '--strategy is for the microbenchmark' ],
	[ [qw(builds a b --pgbench --builtin x)], 'takes one of' ],
	[ [qw(builds a b --pgbench --script none)], 'could not read' ],
	[ [qw(trace --duration 10)], 'needs a unit' ],
	[ [qw(trace --pid 1 -d x)], 'not both' ],
	[ [ qw(lockstat --workers), '1,2' ], 'takes one number' ],
	[ [qw(lockstat --workers 1025)], 'from 1 to 1024' ],
	[ [qw(lockstat --builtin select-only@x)], 'takes one of' ],
	[ [qw(lockstat --builtin select-only@0 --builtin lwlock@0)], 'must not all be 0' ],
	[ [qw(report --connect)], 'needs --pgbench' ],
	[ [qw(builds a b --checks)], 'needs --pgbench' ],
	[ [qw(lockstat --scale 0)], 'at least 1' ],
	[ [qw(lockstat --builtin lwlock --script x)], 'not both' ],
	[ [qw(trace --duration 2h)], 'from 500ms to 60min' ],
	[ [ qw(report --output), '' ], 'needs a directory' ],
	[ [qw(tune --fast)], 'Try "spinstress tune --help"' ])
{
	fails(spinstress(@{ $case->[0] }), 2, $case->[1], "refused: @{ $case->[0] }");
}
is_deeply(files_in('.'), ['tmp'], 'none of these leaves a file');

sub parsed
{
	my ($name, @arguments) = @_;
	my ($options) = eval { Spinstress::Command::Arguments::parse(command($name), @arguments) };

	return $options // die "$name @arguments: " . (ref $@ ? $@->{message} : $@) . "\n";
}

# Return a valid text for an option.
sub sample
{
	my ($row) = @_;
	my $file = "$SCRATCH/$row->{name}.sql";
	my %by_type = (
		(map { ($_ => $file) } qw(file sql_file script)),
		(map { ($_ => 3) } qw(integer count counts)),
		(map { ($_ => '3s') } qw(interval seconds)));

	write_file($file, "-- for $row->{name}\n");
	return ($row->{choices}->())[0] if $row->{choices};
	return $by_type{ $row->{type} // '' } // 'name=value';
}

# Return the arguments that give an option to a subcommand, with whatever else that needs.
sub arguments_with
{
	my ($command, $row) = @_;
	my @operands = $command->{name} eq 'builds' ? qw(a b) : ();
	my @needed = $row->{needs} && !$command->{implies} ? "--$row->{needs}" : ();
	my @own = ("--$row->{name}", $row->{value} ? sample($row) : ());

	push @own, '--label', 'second' if $row->{name} eq 'label';
	return (@operands, @needed, @own);
}

{
	my $overview = spinstress('--help')->{stdout};

	is_deeply([ $overview =~ /^  (\w+)  +\w/mg ], [ map { $_->{name} } commands() ], 'the overview has every command');
	like($overview, qr/^Commands:\n  psql .*\n  report /m, 'and leads with psql and report');
	is(spinstress(qw(help tune))->{stdout}, spinstress(qw(tune -h))->{stdout}, '"help" takes a command too');
}

my $manual;
SKIP:
{
	skip 'needs groff', 1 unless find_program('groff');
	write_file("$SCRATCH/spinstress.1", Spinstress::Command::Arguments::Manual::page('spinstress 0'));

	my @groff = (qw(groff -man -Tascii), "$SCRATCH/spinstress.1");
	is_deeply([ capture([ @groff, qw(-ww -z) ]) ], [ 0, '' ], 'the manual page renders without warnings');

	# On very long lines, with no bold type, nothing comes between the letters of a word.
	$manual = run([ @groff, qw(-rLL=1000n -P-cbou) ]);
}

for my $command (commands())
{
	my $name = $command->{name};
	my @rows = options_of($name);
	my @flags = map { "--$_->{name}" } @rows;
	my $help = spinstress($name, '--help')->{stdout};
	my $flag_of_item = qr/^ {2,7}(?:-\w, )?(--[\w-]+)/m;

	like(
		$help,
		qr/\AUsage:\n  spinstress $name .*^Example:\n  spinstress $name /ms,
		"$name --help has its usage and an example");
	is_deeply([ $help =~ /$flag_of_item/g ], \@flags, 'and lists its own options');
	is_deeply(
		[ grep { defined $_->{default} && flowed($help) !~ /--$_->{name} [^(]*\(default: \Q$_->{default}\E\)/ } @rows ],
		[],
		'with their defaults');
	cmp_ok(max(map { length } split /\n/, $help), '<=', 79, 'in lines that fit a terminal');
	SKIP:
	{
		skip 'needs groff', 1 unless $manual;
		my ($section) = $manual =~ /^   spinstress $name\n(.*?)^ {0,3}\S/ms;
		is_deeply([ $section =~ /$flag_of_item/g ], \@flags, 'and so does its section of the manual page');
	}

	SKIP:
	{
		skip 'pgbench needs Linux', 1 if $^O ne 'linux';
		for my $row (grep { $_->{measures} } @rows)
		{
			my @arguments = arguments_with($command, $row);
			my $options = parsed($name, @arguments);

			is("@{ $options->{command} }", "spinstress $name @arguments", "$name repeats --$row->{name}");
			next unless $row->{value} && -f sample($row);

			my %files = Spinstress::Results::Scripts->new($options)->files($options);
			is($files{"$row->{name}.sql"}, "-- for $row->{name}\n", 'with a copy of its file');
			like($files{'run.sh'}, qr{--$row->{name} "\$here"/$row->{name}\.sql }, 'which run.sh uses');
		}
	}
}

is( "@{ parsed(qw(report --brief --force -o x -d password=secret))->{command} }",
	'spinstress report',
	'options that do not say what is measured are not repeated');

SKIP:
{
	skip 'pgbench needs Linux', 6 if $^O ne 'linux';
	for my $case (
		[ [qw(report --pgbench-only)], { pgbench => 1, builtin => ['spinlock'], scale => 10, protocol => 'prepared' } ],
		[
			[ 'report', '--workers=2,1', '--workers=02' ],
			{ workers => [ 2, 1 ], builtin => undef, 'time-limit' => undef }
		],
		[ [qw(builds a b --pgbench)], { builtin => ['select-only'], strategy => ['s_lock'], labels => [qw(A B)] } ],
		[ [qw(lockstat --builtin tpcc-like)], { scale => 2 } ],
		[
			[qw(lockstat --builtin tpcc-like@2 --builtin lwlock --scale 3)],
			{ builtin => [qw(tpcc-like@2 lwlock)], scale => 3 }
		],
		[ ['lockstat'], { builtin => ['tpcb-like'], scale => 10, workers => [2], 'time-limit' => 25 } ],
		[ [ qw(lockstat --script), "$SCRATCH/script.sql" ], { builtin => undef } ],
		[ ['trace'], { duration => 10 } ])
	{
		my ($arguments, $expected) = @$case;
		my $options = parsed(@$arguments);

		is_deeply({ %$options{ keys %$expected } }, $expected, "the values and defaults of $arguments->[0]");
	}
}

{
	my $program = 'use Spinstress::Command::Arguments; use Spinstress::Command::Arguments::Table qw(command);'
	  . 'Spinstress::Command::Arguments::parse(command("trace"), qw(--json -d x)); print "$_\n" for keys %INC';
	my @loaded = split /\n/, run([ $^X, '-Iperl', '-e', $program ]);

	is(join(' ', grep { m{^(?:Pod|Text|File)/|/Pgbench/|/Help\.pm|/Server\.pm} } @loaded),
		'', q{parsing a trace's arguments loads nothing heavy});
}

done_testing();
