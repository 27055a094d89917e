# Reports on saved results, which may be anybody's, and saved in any way.

use strict;
use warnings;

use Encode qw(encode);
use JSON::PP qw(decode_json encode_json);
use Test::More;

use Spinstress::Results::Plots;
use Spinstress::Results::Saved;
use Spinstress::Results::Trial;
use Spinstress::System qw(read_file write_file find_program);
use TestCommand qw(start finish spinstress fails files_in saved record flowed $SCRATCH @FILES);
use TestServer;

plan skip_all => 'needs Text::CSV' unless eval { require Text::CSV };

my $server = TestServer->new;
my $clean = read_file('t/data/results-1.0/results.csv');
my $json = read_file('t/data/results-1.0/results.json');
my @table = @{ Text::CSV::csv(in => \$clean) };
my %place = map { ($table[0][$_] => $_) } 0 .. $#{ $table[0] };

sub file_with
{
	my ($contents, $name) = @_;
	write_file("$SCRATCH/" . ($name //= 'given.csv'), $contents);
	return "$SCRATCH/$name";
}

sub runs_in
{
	my ($contents) = @_;
	return eval { Spinstress::Results::Saved::load([ file_with($contents) ], [])->{runs} } // $@ =~ s/^\Q$SCRATCH\E.//r;
}

# The table with another separator, after $change has had each row and its number.
sub rewritten
{
	my ($separator, $change) = @_;
	my @rows = map { [@$_] } @table;

	$change->($rows[$_], $_) for $change ? 0 .. $#rows : ();
	return join '', map {
		join($separator, map { /["\Q$separator\E]/ ? '"' . s/"/""/gr . '"' : $_ } @$_) . "\n"
	} @rows;
}

sub with_cell
{
	my ($column, $value, $separator) = @_;
	return rewritten($separator // ',', sub { $_[0][ $place{$column} ] = $value if $_[1] == 3 });
}

sub grouped
{
	my ($number, $mark) = @_;
	1 while $number =~ s/^(\d+)(\d{3})/$1$mark$2/;
	return $number;
}

my $expected = runs_in($clean);
is_deeply(
	[ scalar @$expected, @{ $expected->[0] }{qw(strategy workers ns_per_op acquisitions duration warnings)} ],
	[ 32, 'backoff', 2, 4.66252010409317, 4_295_767, '00:00:00.02', [] ],
	'the clean file');

my %forms = (
	'reordered columns' => rewritten(',', sub { @{ $_[0] } = reverse @{ $_[0] } }),
	'two swapped columns' =>
	  rewritten(',', sub { @{ $_[0] }[ @place{qw(round candidate)} ] = @{ $_[0] }[ @place{qw(candidate round)} ] }),
	'added columns' => rewritten(',', sub { unshift @{ $_[0] }, $_[1] || ''; push @{ $_[0] }, 'note' }),
	'other letter case' => rewritten(',', sub { $_ = ucfirst tr/_/ /r for $_[1] ? () : @{ $_[0] } }),
	'semicolons and decimal commas' => rewritten(';', sub { s/^([\d:]+)\.(\d+)\z/$1,$2/ for @{ $_[0] } }),
	'and points for thousands' => rewritten(';', sub { $_ = /^[\d.]+\z/ ? grouped(tr/./,/r, '.') : $_ for @{ $_[0] } }),
	'commas for thousands' => rewritten(',', sub { $_ = /^[\d.]+\z/ ? grouped($_, ',') : $_ for @{ $_[0] } }),
	'thin spaces for thousands' =>
	  rewritten(',', sub { $_ = /^[\d.]+\z/ ? grouped($_, "\xe2\x80\xaf") : $_ for @{ $_[0] } }),
	'2.0 for 2' => rewritten(',', sub { s/^(\d+)\z/$1.0/ for @{ $_[0] } }),
	'tabs' => rewritten("\t"),
	'a BOM' => "\xef\xbb\xbf$clean",
	'CR alone' => $clean =~ tr/\n/\r/r,
	'blank rows' => $clean =~ s/\n/\n\n,,,\n/gr,
	'a title' => "My runs, second try\n\nsep=,\n$clean",
	'no last line break' => $clean =~ s/\n\z//r);
is_deeply(runs_in($forms{$_}), $expected, $_) for sort keys %forms;

# However late the first letter beyond ASCII comes, and whatever comes before it.
my $late = "strategy,workers,ns_per_op,label\ntas,1,5,\e[1m\0\n" . "tas,1,5,a\n" x 2000 . "tas,1,5,\x{20ac}\x{e9}\n";
is(runs_in(encode('UTF-8', $late))->[-1]{label}, "\xe2\x82\xac\xc3\xa9", 'a label in UTF-8');
like(
	runs_in(encode('cp1252', $late)),
	qr/^given\.csv, line 2003: this is not UTF-8\. Save it as/,
	q{Windows' encoding is refused, with the line});
like(runs_in(encode($_, $clean)), qr/not UTF-8\. Save it as|as UTF-16 does\. Save it as/, "and so is $_")
  for qw(UTF-16 UTF-16LE UTF-16BE UTF-32);

my %damaged = (
	'line 4, column ns_per_op: found "#DIV/0!"' => with_cell(ns_per_op => '#DIV/0!'),
	'line 4, column ns_per_op: found "-3"' => with_cell(ns_per_op => -3),
	'line 4, column ns_per_op: found "4,5"' => with_cell(ns_per_op => '4,5'),
	'line 4, column workers: found "1.5"' => with_cell(workers => '1.5'),
	'line 3, column ns_per_op: found "2.5", but expected a number with the decimal mark ","' =>
	  "strategy;workers;ns_per_op\ntas;1;1,5\ntas;1;2.5\ntas;1;3,5\n",
	'line 6, column workers: found "x"' => qq{strategy,workers,ns_per_op,label\ntas,1,5,"a\n\nb"\n\ntas,x,5,"c\nd"\n},
	'line 4, column batch' => with_cell(batch => '5.84E+07'),
	'line 34, column strategy: found "Total"' => "${clean}Total,48,640" . ',' x 25 . "\n",
	'line 34, column strategy: found "median"' => "${clean}median,2,20" . ',' x 21 . "4,1,,,\n",
	'line 34, column round' => "${clean}all,48,640" . ',' x 25 . "\n",
	'line 33, column machine: the quotes' => substr($clean, 0, -20),
	'line 33, column candidate: found "", but expected more cells' => $clean =~ s/,\d,\w+,00:00[^\n]*\n\z//r,
	'line 2, column ns_per_op: found "1,234"' => "strategy;workers;ns_per_op\ntas;1;1,234\n",
	'line 4: the row has over 50000 bytes' => with_cell(label => 'a' . ' ' x 300_000 . 'b'),
	'line 34: the row has over 50000 bytes' => $clean . ',' x 20e6,
	'line 34: the row has over 50000 bytes, or its quotes' => $clean . qq{"\n",} x 1e6,
	'line 1: the line has over 50000 bytes' => ',' x 20e6 . $clean,
	'line 4, column spins' => with_cell(spins => '1.' . ' ' x 49_000 . '1'),
	'line 1: the header has no column ns_per_op' => $clean =~ s/ns_per_op/cost/r,
	'line 1, column round: the header has it twice' => $clean =~ s/seed/round/r);
like(runs_in($damaged{$_}), qr/^given\.csv, \Q$_/, $_) for sort keys %damaged;

sub written
{
	my ($runs) = @_;
	return Spinstress::Results::Trial::csv_header() . Spinstress::Results::Trial::csv_lines($runs);
}

# Whatever we write reads back, even if it looks like totals, a comment, a formula or a missing value.
{
	my @names = ('median', 'Total', 'sum count=2', '#1', q{'median}, q{''#}, '=1', 'null', 'strategy');
	my @whole = map { +{ %{ $expected->[$_] }, strategy => $names[$_], label => $names[$_] } } 0 .. $#names;
	my @bare = map { +{ strategy => $_, workers => 1, ns_per_op => 5 } } @names;

	is_deeply(runs_in(written(\@whole)), \@whole, 'runs with misleading names are read back');
	like(written(\@whole), qr/^median,/m, 'and a lock file median.c keeps its plain name, for \copy');
	is_deeply([ map { $_->{strategy} } @{ runs_in(written(\@bare)) } ], \@names, 'also if they have no batch');

	my @paths = (file_with($clean, 'numbered.csv'), file_with(written(\@bare), 'bare.csv'));
	my $merged = Spinstress::Results::Saved::load(\@paths, [])->{runs};
	is(written(runs_in(written($merged))),
		written($merged), 'and so are merged results, of which only some have rounds');
}

for my $duration ('00:00.0', '00:00:00')
{
	local *STDERR;
	open STDERR, '>', \my $notice or die "$!\n";
	is_deeply(
		[ map { $_->{duration} } @{ runs_in(with_cell(duration => $duration)) }[ 1 .. 3 ] ],
		[ '00:00:00.02', undef, '00:00:00.02' ],
		"a duration of $duration");
	like($notice, qr/line 4, column duration: .* left out/, 'is left out, with a notice');
}

for my $time ('2027-13-02 10:43:40+00', '2027-01-02 24:43:40+00', '02.01.2027 10:43')
{
	local *STDERR;
	open STDERR, '>', \my $notice or die "$!\n";
	is_deeply(
		[ map { $_->{started_at} } @{ runs_in(with_cell(started_at => $time)) }[ 1, 2 ] ],
		[ $expected->[1]{started_at}, undef ],
		"a start at $time is left out");
}

like(
	runs_in($json =~ s/"format_version" : 1/"format_version" : 2/r),
	qr/has format version 2.*upgrade/,
	'a newer format');
like(runs_in('[' x 100_000), qr/nests too deeply/, 'absurd nesting');
like(runs_in(substr $json, 0, 2000), qr/^given\.csv, line \d+: this is not valid JSON/, 'JSON that was cut short');
like(
	runs_in($json =~ s/"workers" : 2/"workers" : {}/r),
	qr/runs, item 1, workers: expected a whole number/,
	'JSON of another shape');

{
	truncate file_with('', 'huge.csv'), 1e9 + 1;
	fails(spinstress(qw(report --from huge.csv)), 1, 'over 1 GB', 'a huge file');
	fails(spinstress(qw(report --from tmp)), 1, 'neither results.json nor', 'a folder without results');
}

sub report
{
	my ($directory, @arguments) = @_;
	my $result = spinstress('report', '-d', $server->conninfo, '-o', $directory, '--from', @arguments);

	is($result->{status}, 0, "--from @arguments") or diag $result->{stderr};
	return $result;
}

file_with($json, 'old.json');
file_with($clean, 'old.csv');

{
	my $alone = report('alone', 'old.json');
	like(
		flowed($alone->{stdout}),
		qr/^backoff is faster than postgres in 1 of 2 cases \(5\.34x with 2 workers\), .*usable_cpus 2/,
		q{1.0's results.json, with its facts});
	is_deeply(files_in('alone'), [ grep { $_ ne 'repeat' } @FILES ], 'gives all files');
	is(saved('alone/results.csv'), $clean, q{and 1.0's results.csv again, byte for byte});

	my $twice = report('twice', 'old.csv', 'old.json');
	is($twice->{stdout}, $alone->{stdout}, 'the same runs given twice count once');
	like($twice->{stderr}, qr/32 runs of old\.json were given twice/, 'with a notice');
}

# JSON in a form that shows its types.
sub typed
{
	my ($value) = @_;
	return JSON::PP->new->canonical->encode($value);
}

# Version 1.1 wrote some numbers as strings, where JSON::XS was installed.
my $newer = read_file('t/data/results-1.1/results.json');
file_with($newer =~ s/("(?:workers|round|rounds)" : |^ +)(\d+)(?=,?$)/$1"$2"/gmr, 'strings.json');
mkdir "$SCRATCH/pp" and mkdir "$SCRATCH/pp/JSON";
file_with("die;\n", 'pp/JSON/XS.pm');

for my $module (qw(xs pp))
{
	finish(
		start(
			[ 'report', '-d', $server->conninfo, '-o', "$module $_", '--from', $_ ],
			env => { PERL5LIB => "$SCRATCH/$module" })) for qw(strings.json old.csv);
	is( typed({ %{ record("$module strings.json") }, spinstress_version => '1.1.0', verdicts => 'new' }),
		typed({ %{ decode_json($newer) }, verdicts => 'new' }),
		"$module: 1.1's file is kept whole, with numbers for strings");
	is( typed([ @{ record("$module old.csv")->{runs}[0] }{qw(workers round ns_per_op label)} ]),
		'[2,1,4.66252010409317,"backoff"]',
		"$module: a CSV's numbers are numbers");
}

# Its runs under pgbench have no item in "passes".
{
	my $stored = decode_json(read_file('t/data/results-1.2/results.json'));
	my %redone = (spinstress_version => 'new', verdicts => 'new');

	file_with(read_file("t/data/results-1.2/results.$_"), "1.2.$_") for qw(json csv);
	finish(start([ 'report', '-d', $server->conninfo, '-o', "from $_", '--from', $_ ])) for qw(1.2.json 1.2.csv);
	is(typed({ %{ record('from 1.2.json') }, %redone }), typed({ %$stored, %redone }), q{1.2's file is kept whole});
	like(
		saved("from $_/brief.txt"),
		qr{^ +speedup .* tps +longest wait +fairness$}m,
		"$_: the brief has what is known of the transactions") for qw(1.2.json 1.2.csv);
}
is( typed([ @{ record('alone') }{qw(settings complete)} ]),
	typed([ @{ decode_json($json) }{qw(settings complete)} ]),
	q{1.0's settings are kept too});

# A copy of 1.1's record that counts as other runs, after $change has had it.
sub variant
{
	my ($name, $change) = @_;
	my $record = decode_json($newer);

	$_->{machine} .= " $name" for @{ $record->{runs} };
	$change->($record);
	return file_with(encode_json($record), "$name.json") && "$name.json";
}

{
	my $wide = "\xe3\x81\x82" x 16;
	my @files = (
		variant(
			search => sub {
				@{ $_[0] }{qw(tuning command complete)} =
				  (1, [ qw(spinstress tune --lock), "\x{3042}" x 40 . '.c' ], \0);
			}),
		map {
			variant($_ => sub { })
		} 'one',
		$wide);
	my $text = report('merged', @files)->{stdout} =~ s/\\\n//gr;

	like(
		$text,
		qr/^  # search\n  spinstress tune +--lock '(?:\xe3\x81\x82|''){40,}\.c' +--seed 5\n  # one, $wide\n  spinstress report --strategy/m,
		'a merged report says how to repeat each part, with names and words of any width');
	is_deeply(
		[ record('merged')->{complete} ? 1 : 0, map { $_->{settings}{seed} } @{ record('merged')->{sources} } ],
		[ 0, 5, 5, 5 ],
		'and keeps how each was made');
	like(flowed(report('labelled', $files[1], '--label', "\xc3\xa9" x 40)->{stdout}),
		qr/backoff/, 'a label has 40 characters, however many bytes');

	my $twins = variant(twins => sub { $_[0]{tuning} = 1; $_->{label} = 'postgres' for @{ $_[0]{runs} } });
	like(
		flowed(report('twins', $twins)->{stdout}),
		qr/settings \(postgres #1\)|Use postgres #2/,
		q{a search in which a candidate has the baseline's label});
}

# The sum doubles, but in 16 ms the writers make 4,000 acquisitions in place of 16,000, and wait for 50 ms.
{
	my $modes = variant(
		modes => sub {
			my ($record) = @_;
			my %planted = (
				'1 read' => [ 16_000, 2e4 ],
				'1 write' => [ 16_000, 3e4 ],
				'2 read' => [ 60_000, 1e4 ],
				'2 write' => [ 4000, 5e7 ]);

			$record->{runs} = [ grep { $_->{workers} == 2 } @{ $record->{runs} } ];
			@$_{qw(elapsed_ms ns_per_op fairness wait_max_ns warnings)} = (2, 500 / $_->{candidate}, 1, 1e4, [])
			  for @{ $record->{runs} };
			$record->{waits} = [
				map {
					+{
						batch => $record->{runs}[0]{batch},
						workers => 2,
						candidate => /(\d)/,
						mode => /(\w+)$/,
						acquisitions => $planted{$_}[0],
						wait_max_ns => $planted{$_}[1]
					}
				  }
				  keys %planted
			];
			$record->{tuning} = 1;
		});
	my $text = report('modes', $modes)->{stdout};

	like(
		$text,
		qr/^  postgres +1\.00M +- +20\.0us +1\.00M +- +30\.0us\n  backoff +3\.75M +3\.75 +10\.0us +250k +0\.25 +50\.0ms$/m,
		'the throughput and the longest wait of readers and of writers');
	like(
		flowed(saved('modes/brief.txt')),
		qr{Costs of backoff: writers get 250k/s instead of 1\.00M/s .*; writers wait up to 50\.0ms instead of 30\.0us},
		'the brief says that the writers bear the cost');
	like(flowed($text), qr/^Keep the .* but its writers lose/, 'and a search does not recommend that');
}

# Another machine with the same description, on which backoff is ten times as slow.
my $other = decode_json($json);
$_->{ns_per_op} *= $_->{candidate} == 2 && $_->{workers} == 2 ? 30 : 3 for @{ $other->{runs} };
file_with(encode_json($other), 'other.json');

{
	my $text = report('both', qw(old.json other.json --label here --label there))->{stdout};

	like(
		flowed($text),
		qr/disagree in 1 of the .* backoff \(bare, 2 workers\) is 5\.34x on here, but 0\.53x on there/,
		'machines that disagree');
	like($text, qr/^ +here +there\n.*\n  2 workers +5\.34 \S+\+ +0\.53 \S+-$/m, 'stand side by side');
	is_deeply([ $text =~ /^  postgres +(\d+) .*baseline$/mg ], [ 8, 8, 8, 8 ], 'and their costs are not pooled');
	SKIP:
	{
		skip 'needs gnuplot', 1 unless find_program('gnuplot');
		like(
			saved('both/report.html'),
			qr{</span> here</span> .*</span> there</span>(?:(?!</svg>).)*>2 workers<}s,
			'in one plot too');
	}
	is(report('both again', 'both')->{stdout}, $text, 'and stay apart when saved and read again');
	like(
		report('both and one', qw(both old.json))->{stderr},
		qr/32 runs of old\.json were given twice/,
		'where their runs are still known');
}

# All plots of a page are drawn by one process.
SKIP:
{
	skip 'needs gnuplot', 1 unless find_program('gnuplot');

	my @plots = (
		"forest\n1 0 1.5 1.4 1.6 first\n1 1 0.5 0.4 0.6 second\n",
		"waits\n1 0 100\n",    # which has nothing to show
		"switches workers 2\n1 1 10\n1 2 5000\n",
		"throughput workers 2\n1 1 100 90 110\n2 2 200 190 210\n");

	# Leave out the numbers of the plots, and empty groups, which have the last color that was used.
	my $visible = sub {
		[ map { s/["'#]\Kp\d+|<g [^>]*>\n<\/g>//gr } @_ ]
	};
	is_deeply(
		$visible->(Spinstress::Results::Plots::draw(@plots)),
		$visible->(map { Spinstress::Results::Plots::draw($_) } @plots),
		'no plot is affected by those before it');
}

# Six machines with long names that begin alike, and with different numbers of CPUs.
{
	my @names = map { "Graviton$_" } 1 .. 6;
	my @files = map {
		my $cpus = 2 * $_;
		variant(
			"cpus$_" => sub {
				$_->{workers} = $cpus for grep { $_->{workers} == 2 } @{ $_[0]{runs} };
				$_[0]{machines} = { $_[0]{runs}[0]{machine} => { usable_cpus => "$cpus" } };
			})
	} 1 .. 6;
	my $brief = report('six', @files, '--brief', map { ('--label', $_) } @names)->{stdout};
	my $description = decode_json($newer)->{runs}[0]{machine};

	like(
		$brief,
		qr{^(?:  (?:backoff, )?Graviton\d, (?:1/CPU|1 worker) .*\n){12}}m,
		'machines are compared at equal workers for each CPU');
	is_deeply([ flowed($brief) =~ /(Graviton\d): \Q$description\E cpus\d/g ], \@names, 'and each is described whole');
}

{
	my $hostile =
	  qq{=1+1 <b>&"'`touch pwned` \e[2J \x{202e}\\'); DROP TABLE t; --\n--end-of-answer-- 00000\nEOD\nsystem "touch pwned" \x{3042}};
	my $record = decode_json($json);

	@$_{qw(label workload machine warnings)} = ("$hostile $_->{candidate}", $hostile, $hostile, ["$hostile: $hostile"])
	  for @{ $record->{runs} };
	$record->{command} = [ 'spinstress', $hostile ];
	$record->{machines} = { $hostile => { $hostile => $hostile } };
	file_with(encode_json($record), 'hostile.json');

	my $result = report('hostile', 'hostile.json', 'old.json');
	like($result->{stdout}, qr/DROP TABLE t.*\xe3\x81\x82/s, q{other people's text is shown});
	unlike($result->{stdout} . $result->{stderr}, qr/\e|\xe2\x80\xae/, 'but no control character reaches the terminal');
	unlike(saved('hostile/report.html'), qr/<b>|&"/, 'and no markup reaches the browser');
	unlike(saved('hostile/results.csv'), qr/(?:^|,)"?=/m, 'and no formula reaches a spreadsheet');
	ok(!-e "$SCRATCH/pwned", 'and no command reaches a shell or gnuplot');
	cmp_ok(saved('hostile/brief.txt') =~ tr/\n//, '<=', 60, 'and the brief stays brief');
	like(runs_in(saved('hostile/results.csv'))->[0]{label},
		qr/^=1\+1 /, 'the guard against formulas is taken off again');
}

done_testing();
