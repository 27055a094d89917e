# Random rows into every function that takes rows, and random text into the
# option parser.  $CASES says how many, and $SEED which; a failure names the seed
# that repeats it with CASES=1.

use strict;
use warnings;

use List::Util qw(all any max min uniq);
use Test::More;

use RandomTrials qw(pick chance odd_text plausible_trials wild_trials);
use Spinstress::Json qw(to_json from_json);
use Spinstress::Server::Session qw(literal);
use TestServer;

my $CASES = $ENV{CASES} || 100;
my $SEED = $ENV{SEED} // 1;

my $server = TestServer->new;

# For each: the database's encoding, the client's, and some characters beyond ASCII.
my @UTF8 = ("\xc3\xa9", "\xe3\x81\x82", "\xf0\x9f\x94\x92", "e\xcc\x81", "\xe2\x80\xae", "\xc2\x9b");
my @ENCODINGS = (
	[ UTF8 => UTF8 => @UTF8 ],
	[ SQL_ASCII => UTF8 => @UTF8 ],
	[ SQL_ASCII => SQL_ASCII => "\xff", "\xe3\x81", "\x80", "\xf0" ],
	[ LATIN1 => LATIN1 => "\xe9", "\x9b", "\xff" ],
	[ EUC_JP => EUC_JP => "\xa4\xa2", "\x8e\xb1", "\x8f\xb0\xa1" ]);

$server->query('CREATE ROLE anybody');
for my $encoding (uniq map { $_->[0] } @ENCODINGS)
{
	$server->query(qq{CREATE DATABASE "$encoding" ENCODING '$encoding' TEMPLATE template0});
	$server->{cluster}->session($encoding)->query('CREATE EXTENSION spinstress');
}

my @sessions = map { $server->{cluster}->session($_->[0]) } @ENCODINGS;
$sessions[$_]->query("\\encoding $ENCODINGS[$_][1]\n" . <<'END') for 0 .. $#sessions;
SET ROLE anybody;
SET client_min_messages = error;
CREATE FUNCTION pg_temp.try(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE query INTO result;
    RETURN 'result ' || coalesce(result, '');
EXCEPTION WHEN others THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$
END

# Run the code for each case.  It returns what was wrong, and may count what it has seen.
sub holds
{
	my ($name, $cases, $code) = @_;
	my @faults;

	for my $seed ($SEED .. $SEED + $cases - 1)
	{
		srand $seed;
		push @faults, map { "SEED=$seed: $_" } $code->($seed % @ENCODINGS);
		last if @faults > 10;
	}
	return is(join("\n", @faults), '', $name);
}

# The result of a query, or else undef and what is wrong with its error.  A text
# that was cut within a character cannot be sent to us, which ends the test.
sub attempt
{
	my ($session, $sql) = @_;
	my $answer = $session->query('SELECT pg_temp.try(' . literal($sql) . ')');

	return $1 if $answer =~ /\Aresult (.*)/s;
	return (undef, $answer =~ /\A(?:22|0A000|53\d+ .*(?:worker|memory)|54000 a )/ ? () : "$sql: $answer");
}

# Each part of a brief has a limit of its own, and all of them together come to less than 100 lines.
sub layout_faults
{
	my ($text, $is_brief) = @_;
	my @lines = split /\n/, $text;

	# A byte is no column, but no character of these encodings has a second byte in ASCII.
	return (
		$is_brief && @lines >= 100 ? 'the brief has ' . @lines . ' lines' : (),
		map { "the line \"$_\"" }
		  grep { tr/\0-\x7f// > 72 || /[\0-\x1f]|\(null\)|\b-?(?:nan|inf)(?:inity)?(?:x|ns|s|%|G)?\b/i } @lines);
}

my %CALLS = (
	spinstress_summary => 'count(*) FROM spinstress_summary(:rows, :baseline, :margin, :alpha)',
	spinstress_brief => 'spinstress_brief(:rows)',
	spinstress_report => 'spinstress_report(:rows)',
	_spinstress_summary => 'count(*) FROM _spinstress_summary(:trials, :baseline, :margin, :alpha)',
	_spinstress_finalists => 'count(*) FROM _spinstress_finalists(:trials)',
	_spinstress_render => 'report FROM _spinstress_render(:trials, :about)',
	_spinstress_render_locks => 'text FROM _spinstress_render_locks(:about)',
	spinstress_verdict =>
	  'spinstress_verdict(ARRAY(SELECT ns_per_op FROM typed), ARRAY(SELECT wait_max_ns FROM typed), :margin, :alpha)');

is($server->query(<<'END'), join(' ', sort keys %CALLS), 'every function that takes rows is tried');
SELECT string_agg(proname, ' ' ORDER BY proname) FROM pg_proc
WHERE proname ~ 'spinstress' AND (proargtypes[0] IN ('anyarray'::regtype, 'spinstress_trial[]'::regtype) OR proname ~ 'verdict$|render')
END

# The keys of a record, by how deep they lie.
my @KEYS = (
	[
		qw(repeat sources machines machine_names places versions own_locks differences comparison server_settings spinlock_waits waits passes reported_runs complete
		  locks cache_lines counting uncounted machine load next subject)
	],
	[
		qw(m1 lock1 lock2 name value label first other inspected same_binary code_known facts headers diffs functions listings outweighing telling settings
		  sides workers cpus share margin per_second sites candidate mode buckets acquisitions failed passes idle_clients spinlock_waits
		  lock_changes type reason holders busiest_holder exclusive hold_ns ceiling saturates_at alone_per_second move_ns summary
		  line_changes line_clients line_passes structure writes writers writing_clients clients false_sharing function what line tps)
	],
	[
		qw(usable_cpus name first other text function share label wait_events spin_share spin_site untraced workers 10
		  what moved_to locks counting uncounted)
	],
	[qw(workers samples lock_share events name reason ceiling saturates_at passes)],
	[qw(type event share)]);

sub odd_json
{
	my ($depth, @letters) = @_;
	return pick(undef, \1, -1, 0, 0.5, 2, 1e300, odd_text(@letters))
	  if $depth == @KEYS || $depth && chance(0.25 * $depth);
	return [ odd_text(@letters) ] if $depth > 1 && chance(0.3);

	my %object = map { ($_ => odd_json($depth + 1, @letters)) } grep { chance($depth ? 0.6 : 0.3) } @{ $KEYS[$depth] };
	return $depth && chance(0.6) ? [ \%object ] : \%object;
}

my %answered;
holds(
	'any rows give a result or a clean error, and a brief fits',
	$CASES,
	sub {
		my ($place) = @_;
		my ($session, undef, undef, @letters) = ($sessions[$place], @{ $ENCODINGS[$place] });
		my ($trials, $columns) = wild_trials(@letters);
		my $text = literal(to_json($trials));
		my %values = (
			rows => 'ARRAY(SELECT t FROM ' . pick(qw(given given typed)) . ' t)',
			trials => 'ARRAY(SELECT t::spinstress_trial FROM typed t)',
			baseline => literal(chance(0.2) ? pick(@$trials, {})->{strategy} : undef),
			margin => pick(0.02, 0.02, 0, 1e300),
			alpha => pick(0.05, 0.05, 1e-300, 0.999),
			about => literal(to_json({ %{ odd_json(0, @letters) }, tuning => pick(\0, \1) })));
		my @faults;

		$session->query(<<"END");
DROP TABLE IF EXISTS given, typed;
CREATE TEMP TABLE given AS SELECT * FROM json_to_recordset($text) t($columns);
CREATE TEMP TABLE typed OF spinstress_trial;
INSERT INTO typed SELECT * FROM json_populate_recordset(NULL::spinstress_trial, $text)
END
		for my $function (sort keys %CALLS)
		{
			my ($result, @fault) = attempt($session, "SELECT $CALLS{$function}" =~ s/(?<!:):(\w+)/$values{$1}/gr);

			$answered{ defined $result ? $function : 'error' }++;
			push @faults, @fault, defined $result
			  && $function =~ /brief|report|render/ ? layout_faults($result, scalar $function =~ /brief/) : ();
		}
		return @faults;
	});
cmp_ok($answered{spinstress_report} // 0, '>=', int($CASES / 4), 'many of them give a report');

# What a headline says, as a test of the report's results: those of the lock that it names, or else all.
# A test gets the results, and what the pattern has captured.
my $NAME = qr/lock\d+(?: #\d+)?/;
my $SHARE = qr/(with \d+ workers?|in both cases|in all \d+ cases|in \d+ of \d+ cases)/;
my $GAIN = qr/(?|(?:is|trade-off:) ([\d.]+)x as fast as|faster than [^(]* cases \((?:up to )?([\d.]+)x)/;

sub having
{
	my ($verdicts, $results) = @_;
	return grep { $_->{verdict} =~ /^(?:$verdicts)\z/ } @$results;
}

# Is that the share of the results that have this verdict?
sub is_share
{
	my ($verdict, $results, $share) = @_;
	my ($count, $total) = $share =~ s/^with.*/1/r =~ s/both/2/r =~ /(\d+)(?: of (\d+))?/;
	return having($verdict, $results) == $count && @$results == ($total // $count);
}

sub is_extreme
{
	my ($verdict, $results, $speedup) = @_;
	my @speedups = map { $_->{speedup} } having($verdict, $results);
	return $speedup == ($verdict eq 'faster' ? max(@speedups) : min(@speedups));
}

my @CLAIMS = (
	[ qr/faster than (?:$NAME|the baseline) $SHARE/, sub { is_share('faster', @_) } ],
	[ qr/is slower than (?:$NAME|the baseline) $SHARE/, sub { is_share('slower', @_) } ],
	[
		qr/is within 2% of (?:$NAME|the baseline) $SHARE/,
		sub {
			is_share('equivalent', @_) && all { abs($_->{speedup} - 1) <= 0.0201 } @{ $_[0] };
		}
	],
	[ qr/^$NAME is (?:a trade-off: )?[\d.]+x as fast as/, sub { is_share('faster', $_[0], 1) } ],
	[ $GAIN, sub { is_extreme('faster', @_) } ],
	[ qr/slower (?:than|in \d)[^(]*\((?:down to )?([\d.]+)x/, sub { is_extreme('slower', @_) } ],
	[ qr/as low as about ([\d.]+)x/, sub { is_extreme('inconclusive', @_) } ],
	[ qr/is a trade-off: .*, but it /, sub { having('faster', $_[0]) && !having('slower', $_[0]) } ],
	[ qr/but slower in (\d+)/, sub { having('slower', $_[0]) == $_[1] } ],
	[ qr/(\d+) comparisons? (?:is|are) inconclusive/, sub { having('inconclusive', $_[0]) == $_[1] } ],
	[ qr/(\d+) cases? ha(?:s|ve) no verdict/, sub { having('none', $_[0]) == $_[1] } ],
	[ qr/^$NAME is faster/, sub { !having('slower', $_[0]) } ],
	[ qr/and slower in none\./, sub { !having('slower|inconclusive|negligible|none', $_[0]) } ],
	[
		qr/(?:no gain was shown|(?:to be|^No.* is) faster than \S+(?: #\d+)?|to beat them)(?:\.|,(?! apart))/,
		sub { !having('faster|negligible', $_[0]) }
	],
	[ qr/^No.* is faster/, sub { !having('faster|inconclusive|none', $_[0]) } ],
	[
		qr/not shown to differ from \S+(?: #\d+)?(?:\.|,(?! apart))/, sub { !having('faster|slower|negligible', $_[0]) }
	],
	[ qr/not shown to differ.*, apart from a negligible/, sub { !having('faster|slower', $_[0]) } ],
	[ qr/differs from .* by over 2%|is within 2% of/, sub { having('equivalent', $_[0]) == @{ $_[0] } } ],
	[
		qr/result is inconclusive|every comparison was inconclusive/,
		sub { !having('faster|slower|equivalent|negligible', $_[0]) }
	],
	[ qr/but that is not yet a verdict/, sub { having('inconclusive', $_[0]) == @{ $_[0] } } ],
	[
		qr/is ahead of .* at about ([\d.]+)x/,
		sub {
			$_[1] > 1 && $_[1] == min map { $_->{speedup} } @{ $_[0] };
		}
	],
	[ qr/^There is no verdict/, sub { having('none', $_[0]) == @{ $_[0] } } ],
	[
		qr/^Use /,
		sub {
			all { ($_->{low} // $_->{speedup}) >= 0.95 } @{ $_[0] };
		}
	]);

my %VERDICTS = ('within 2%' => 'equivalent');

# The results in the rows of a page's tables that have a verdict column, less the baseline's.
sub results_in
{
	my ($page) = @_;
	my @results;

	for my $row ($page =~ m{<tr>(<td>.*?)</tr>}gs)
	{
		my @entries = $row =~ m{<td>(.*?)</td>}g;
		my ($place) =
		  grep { $entries[$_] =~ /^(?:faster|slower|within 2%|inconclusive|negligible|none)!?\z/ } 1 .. $#entries
		  or next;
		my ($speedup) = grep { /^[\d.]+\z/ } @entries[ $place - 1, $place - 2 ];

		push @results,
		  {
			name => ($entries[0] =~ /($NAME)/)[0] // '',
			verdict => $VERDICTS{ $entries[$place] } // $entries[$place],
			speedup => $speedup,
			low => ($entries[ $place - 1 ] =~ /^([\d.]+)-/)[0] // $speedup
		  };
	}
	return @results;
}

my %claimed;
holds(
	'a headline is one sentence that agrees with the tables, and a lock that lost updates is not in it',
	2 * $CASES,
	sub {
		my $trials = plausible_trials();
		my %broken = map { ($_->{strategy} => 1) } grep { $_->{lost_updates} } @$trials;
		my ($answer, @faults) = attempt(
			$sessions[0],
			sprintf
			  q{SELECT json_build_array(brief, page) FROM _spinstress_render(ARRAY(SELECT t FROM json_populate_recordset(NULL::spinstress_trial, %s) t), '{"tuning": %s}')},
			literal(to_json($trials)),
			pick(qw(false false true)));
		return @$trials ? "an error @faults" : () unless defined $answer;

		my ($brief, $page) = @{ from_json($answer) };
		my $headline = $brief =~ s/\n\n.*//sr =~ tr/\n/ /r;
		my ($subject) = $headline =~ /^(?:Use |Keep .*?: )?($NAME)/;
		my @all = results_in($page =~ s{.*<h2>Tables</h2>}{}sr);
		my @results = grep { !$subject || $_->{name} eq $subject } @all;

		for my $claim (grep { $headline =~ $_->[0] } @CLAIMS)
		{
			$claimed{ $claim->[0] }++;
			push @faults, "$claim->[0] in\n$brief" unless $claim->[1]->(\@results, $headline =~ $claim->[0]);
		}
		push @faults, "more than a sentence in\n$brief" if $headline =~ /\. /;
		push @faults, "a broken lock in\n$brief"
		  if any { $broken{s/ #.*//r} } $subject // (), map { $_->{name} } having('(?!none).*', \@all);
		my ($best) = $headline =~ $GAIN;
		push @faults, "its gain is not in the table of\n$brief"
		  if $best && !any { $_->{speedup} && $_->{speedup} == $best } results_in($page =~ s{<h2>.*}{}sr);
		return @faults, layout_faults($brief, 1);
	});
is(join("\n", grep { !$claimed{$_} } map { $_->[0] } @CLAIMS), '', 'each kind of claim was made') if $CASES >= 100;

my @presets = split /\n/, $server->query('SELECT name FROM spinstress_strategies()');
my @options = map { [ split /\|/, $_, 3 ] } split /\n/,
  $server->query('SELECT name, kind, valid_values FROM spinstress_options()');
my @NUMBERS = (qw(0 1 2 4 64 100 1e3 0x10 -1 1.5 .5 4294967296 99999999999999999999 NaN), '', '0' x 300 . '1');

sub random_options
{
	my ($kind, @letters) = @_;
	my @own = grep { $_->[1] eq $kind || chance(0.1) } @options;
	my $text = join pick(' ', ' ', ',', "\t"), map {
		my $option = pick(@own);
		my $value =
		  sub { chance(0.5) ? pick($option->[2] =~ /(\w+)/g) : pick(@NUMBERS) . pick('', '', qw(ns us ms s %)) };
		$option->[0] . pick('=', '=', '=', ' = ', '') . join pick(qw(| / -), ','),
		  map { $value->() }
		  1 .. pick(1, 1, 1, 2, 70)
	} 1 .. pick(0, 0, 1, 1, 1, 2, 6);

	substr $text, rand length $text, pick(0, 1), odd_text(@letters) if chance(0.15);
	return $text;
}

my $parsed = 0;
holds(
	'any text gives a plan or a clean error, and a spelling is its own spelling',
	20 * $CASES,
	sub {
		my ($place) = @_;
		my (undef, undef, @letters) = @{ $ENCODINGS[$place] };
		my $plan = sub {
			return attempt(
				$sessions[$place],
				sprintf
				  q{SELECT strategy || E'\n' || workload FROM spinstress_plan('{1}', ARRAY[%s], %s, rounds => 1) WHERE candidate = 1},
				map { literal($_) } @_);
		};
		my ($spelt, @faults) = $plan->(
			pick(@presets) . ' ' . random_options('strategy', @letters),
			chance(0.5) ? '' : random_options('workload', @letters));
		return @faults unless defined $spelt;

		$parsed++;
		return ($plan->(split /\n/, $spelt, 2))[0] eq $spelt ? () : "\"$spelt\" is spelt differently the second time";
	});
cmp_ok($parsed, '>=', $CASES, 'many of them are valid');

unlike($server->new_log, qr/PANIC|TRAP|terminated by signal|leak|runtime error|Sanitizer/,
	'the server came to no harm');

done_testing();
