# The mail of "spinstress patch --from" claims no more than its results show.  The results are made up, and the patches
# are for the stand-in tree of t/data/tree.

use strict;
use warnings;

use Cwd qw(getcwd);
use JSON::PP qw(encode_json);
use Test::More;

use Spinstress::Command::Patch;
use Spinstress::Patch::Mail;
use Spinstress::Patch::Stock qw($S_LOCK_H);
use Spinstress::Patch::Tree;
use Spinstress::Results::Document;
use Spinstress::Results::Saved;
use Spinstress::Server;
use Spinstress::Server::Installation;
use Spinstress::System qw(write_file);
use TestCommand qw(spinstress flowed $SCRATCH);

my $TREE = getcwd() . '/t/data/tree';
my $RESULTS = "$SCRATCH/results.json";
my $MACHINE = 'Imaginary 3000, 2 CPUs, Linux 6.1, PostgreSQL 18.1 build 3334cf';
my $server = Spinstress::Server->throwaway(Spinstress::Server::Installation->new, [1]);

local @ENV{qw(GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL)} = ('tester', 'tester@spinstress.example');

# Return a patch as Spinstress::Patch::Mail::text() takes it.
sub patch_for
{
	my ($text) = @_;
	my ($strategy) = $server->server_strategies([$text]);
	my $tree = Spinstress::Patch::Tree->new($TREE);

	Spinstress::Command::Patch::change($tree, $strategy, 'x86_64');
	return (
		strategy => $text,
		tree => $tree,
		changes_fast_path => ($strategy->{options}{test} // '') eq 'always',
		subject => 'A subject',
		sentences => ['A description.'],
		diff => '');
}

# Return the runs of a case under pgbench, given a label and a speedup for each candidate.  %case has further columns.
sub runs
{
	my ($candidates, %case) = @_;

	return map {
		my $round = $_;
		map {
			my ($label, $speedup) = @{ $candidates->[$_] };
			my $ns = 1e6 / $speedup + 100 * ($round * $_ % 3);
			+{
				strategy => $label,
				label => $label,
				workload => 'pgbench mine.sql',
				machine => $MACHINE,
				workers => 2,
				round => $round,
				candidate => $_ + 1,
				ns_per_op => $ns,
				acquisitions => 100,
				elapsed_ms => $ns / 1e4,
				%case
			}
		} 0 .. $#$candidates
	} 1 .. 12;
}

# Return a build that has the s_lock.h of a strategy's patch, and in which some functions have changed.
sub build
{
	my ($strategy, @functions) = @_;
	my %patch = patch_for($strategy);

	return {
		binary => "$strategy @functions",
		has_symbols => 1,
		headers => { 's_lock.h' => [ split /\n/, $patch{tree}->text($S_LOCK_H) ] },
		changed_functions => \@functions,
		code => { s_lock => ['ret'], map { ($_ => [ ('inc %eax') x 9 ]) } @functions }
	};
}

# Return the results of some builds, each of which is faster than the one before.
sub builds
{
	my (@builds) = @_;
	my @labels = ('A' .. 'Z')[ 0 .. $#builds ];

	return {
		command => [ qw(spinstress builds), (map { "/home/me/$_/bin/pg_config" } @labels), '--pgbench-only' ],
		runs => [ runs([ map { [ $labels[$_], 1 + $_ ] } 0 .. $#builds ], strategy => 'pgbench') ],
		builds => { map { ($_ => { server_version => '18.1 (Debian)', assertions => 'off' }) } @labels },
		comparison => { sides => [ map { +{ %{ $builds[$_] }, label => $labels[$_] } } 0 .. $#builds ] }
	};
}

sub save
{
	my ($record) = @_;

	write_file($RESULTS, encode_json({ %$record, format_version => 1 }));
	return $RESULTS;
}

# Return what the user is told, and then the mail or the error.  The results are a record or a path.
sub mail
{
	my ($strategy, $results) = @_;
	my $path = ref $results ? save($results) : $results;
	my $told = '';

	no warnings 'redefine';    ## no critic (ProhibitNoWarnings)
	local *Spinstress::Patch::Evidence::inform = sub { $told .= join '', @_ };
	my $mail = eval { Spinstress::Patch::Mail->new([$path], [])->text($server, patch_for($strategy)) };

	return flowed(defined $mail ? "$told$mail" : "REFUSED $@");
}

sub brief
{
	my ($record) = @_;

	$record = Spinstress::Results::Saved::load([ save($record) ], []);
	return flowed(Spinstress::Results::Document::make($server, $record, scalar @{ $record->{runs} })->{brief});
}

# Return a record after some code has changed it in $_.
sub changed
{
	my ($record, $code) = @_;

	$code->() for $record;
	return $record;
}

# Strategies that were swapped in.
{
	my @search = runs([ [ postgres => 1 ], [ backoff => 2 ], [ yield => 1.5 ], [ ttas_always => 1.2 ] ]);
	my $checks = sub {
		my ($speedup) = @_;
		map {
			my $load = $_;
			map {
				runs([ [ postgres => 1 ], [ backoff => $speedup ] ], workload => "pgbench check: $load", workers => $_)
			} 2, 16
		} qw(select-only tpcb-like tpcc-like);
	};
	my $report = mail(backoff => { runs => \@search });
	my $passed = { tuning => 1, runs => [ @search, $checks->(1) ] };

	like(
		$report,
		qr/Not checked .* only swapped .* ordinary loads.* more than 2 clients/,
		'a mail says what was not checked');
	unlike($report, qr/tune|3334cf/, 'and has neither a search that was not made, nor the hash');
	like(
		mail(backoff => { tuning => 1, runs => [ @search, $checks->(0.9) ] }),
		qr/does not recommend "backoff".*From: .* does not recommend .* Keep the server's settings .* only 0\.90x .* is 2\.00x/,
		q{the conclusion of a search comes before the strategy's gain});
	like(
		mail(backoff => { tuning => 1, runs => \@search }),
		qr/Keep the server's settings .* has not been checked/,
		'also if the checks were not made');
	like(mail(backoff => $passed), qr/^From .* recommends .* Use backoff: (?!.*- .{0,20}ordinary)/, 'or were passed');
	like(
		mail(yield => $passed),
		qr/does not recommend this change.* Use backoff: .* yield is 1\.50x .*Not checked .* ordinary loads/,
		'or were those of another strategy');
	like(
		mail(ttas_always => { runs => \@search }),
		qr/From: .*\(test=always\) was not measured in a server.* is 1\.20x/,
		'the fast path was not measured');
	like(
		mail(backoff => { runs => [ runs([ [ postgres => 1 ], [ backoff => 2 ] ], workload => 'hold=1us') ] }),
		qr/Not checked .* Only the microbenchmark ran/,
		'nor does the microbenchmark measure a server');
}

my $stock = build('postgres');
my @SPINNING = qw(s_lock perform_spin_delay finish_spin_delay);
my @CALLERS = map { "Caller$_" } 1 .. 30;
my $yield = build(yield => @SPINNING);
my $lwlock = changed(build(postgres => 'LWLockAcquire'), sub { push @{ $_->{code}{LWLockAcquire} }, 'pause' });
my $nbtree = build(postgres => '_bt_readpage');
my $stripped = { %{ build(yield => @SPINNING, 'Neighbour') }, has_symbols => 0 };
my $no_objdump = { %$yield, code => undef, changed_functions => undef };
my $with_setting = sub {
	$_->{server_settings} = [ map { +{ name => 'jit', label => $_->[0], value => $_->[1] } } [qw(A on)], [qw(B off)] ];
};

# Builds that cannot be the patch's.
for my $case (
	[ yield => builds($stock, $stock), 'identical binaries $' ],
	[ yield => changed(builds($stock, $stock), $with_setting), 'differ only in settings' ],
	[ yield => builds($stock, $nbtree), 'changes finish_spin_delay, .* but B differs from A in _bt_readpage' ],
	[ yield => builds($stock, $lwlock), 'but B differs from A in LWLockAcquire' ],
	[ lwlock_adaptive => builds($stock, $yield), 'changes LWLockAcquire, but' ],
	[ backoff => builds($stock, $yield), 'changes s_lock.h in another way' ],
	[ backoff => builds($stock, $no_objdump), 'changes s_lock.h in another way' ],
	[ 'ttas count=7' => builds($stock, $yield), 'changes s_lock.h in another way' ],
	[ yield => builds($yield, build(postgres => @SPINNING)), 'reverse order' ],
	[
		lwlock_adaptive => builds($lwlock, { %{ build(postgres => 'LWLockAcquire') }, binary => 'stock' }),
		'reverse order'
	],
	[ yield => builds($stock, build(yield => @SPINNING, '_bt_readpage')), 'also differs from A in _bt_readpage' ],
	[ yield => builds($stock, { %$stripped, changed_functions => [ @SPINNING, @CALLERS ] }), 'and 27 more' ],
	[ ttas_always => builds($stock, build(ttas_always => 's_lock')), 'make clean' ],
	[ yield => changed(builds($stock, $yield), sub { $_->{builds}{B}{server_version} = '19.0' }), 'but B is 19\.0' ],
	[ yield => changed(builds($stock, $yield), sub { $_->{builds}{B}{assertions} = 'on' }), 'differ in assertions' ])
{
	my ($strategy, $record, $cause) = @$case;
	like(mail($strategy, $record), qr/^REFUSED .* did not measure this patch: .*$cause/,
		"$strategy is refused: $cause");
}

# Builds that can, with nothing to tell the user.
my $inlined = build(yield => @SPINNING, 'PinBuffer');
push @{ $inlined->{code}{PinBuffer} }, 'call <perform_spin_delay>';

for my $case (
	[ yield => $yield, 'its own functions' ],
	[ yield => $inlined, 'a loop that is inlined elsewhere' ],
	[ lwlock_adaptive => $lwlock, 'LWLockSpin() inlined' ],
	[ lwlock_adaptive => build(postgres => qw(LWLockSpin LWLockAttemptLock LWLockAcquire)), 'static functions' ],
	[ ttas_always => build(ttas_always => 's_lock', @CALLERS), 'every caller' ])
{
	my ($strategy, $build, $name) = @$case;
	like(
		mail($strategy, builds($stock, $build)),
		qr/^From (?!.*(?:swapped|not measured)).* patched is 2\.00x as fast as unpatched .*Not checked .* ordinary loads/,
		"$strategy is taken, with $name");
}

# Builds that may.  Both the user and the reader are told.
my @columns = qw(strategy label workload workers round candidate ns_per_op acquisitions elapsed_ms);
my @rows = map { [ @$_{@columns} ] } @{ builds($stock, $yield)->{runs} };
write_file("$SCRATCH/builds.csv", join '', map { join(',', @$_) . "\n" } \@columns, @rows);

for my $case (
	[ "$SCRATCH/builds.csv", 'not checked that any of them has this patch' ],
	[ builds($stock, $no_objdump), 'not checked that any of them has this patch' ],
	[ builds($stock, $stripped), 'also differ in Neighbour' ],
	[ builds($stock, build(postgres => @SPINNING)), 'installed s_lock.h lacks' ],
	[ changed(builds($stock, $yield), $with_setting), 'also differ in their settings' ],
	[ builds($stock, $yield, $yield), 'could also be that of "C"' ])
{
	my ($results, $doubt) = @$case;
	like(mail(yield => $results), qr/$doubt.* From: .*$doubt/, "a doubt is stated: $doubt");
}
like(
	mail(yield => builds($stock, $yield, $nbtree)),
	qr/"B" was compared .* Under pgbench, B \([^)]+\) is 2\.00x/,
	'of several builds, the headline is about the one with the patch');

# What each build is.  The functions are in the order of their names, as older results have them.
{
	my $edited = build(postgres => qw(Alpha Beta Gamma _bt_readpage));

	push @{ $edited->{code}{_bt_readpage} }, 'dec %eax';
	like(
		brief(builds($stock, $edited)),
		qr/^Under pgbench, B \(PostgreSQL 18\.1 with changes to _bt_readpage and 3 more\) is 2\.00x .* A is PostgreSQL 18\.1\. B is .* code of _bt_readpage, Alpha/,
		'a brief says what each build is, with the most changed function first');
	like(
		brief(changed(builds($stock, $stock), $with_setting)),
		qr/^Under pgbench, B \(PostgreSQL 18\.1 with jit=off\) is /,
		'or with its setting');
	unlike(brief(builds($stock, $stock)), qr/3334cf/, 'and has no hash');
	like(
		brief(changed(builds($stock, $stock), sub { splice @{ $_->{runs} }, 4 })),
		qr/no interval with fewer than \d+ pairs/,
		'it says why it has no interval');
}

{
	my $record = builds($stock, $yield);
	my @arguments = (
		qw(--script /home/me/a/load.sql@3 --script b/load.sql --init ~/init.sql --set TimeZone=Europe/Paris --set B:jit=off),
		'--set',
		'session_preload_libraries=/home/me/my libs/mine.so');

	push @{ $record->{command} }, @arguments;
	$record->{environment} = { PG_CONFIG => '/home/me/bin/pg_config', COPT => '-I/home/me/include' };
	$record->{server_settings} = [ { name => 'session_preload_libraries', value => '/home/me/my libs/mine.so' } ];

	my $result = spinstress(qw(patch yield --source), $TREE, '--from', save($record));
	my $repeat = join ' ', qw(spinstress builds unpatched/bin/pg_config patched/bin/pg_config --pgbench-only),
	  qw(--script load.sql@3 --script _load.sql --init init.sql --set TimeZone=Europe/Paris --set patched:jit=off),
	  qw(--set session_preload_libraries=.../mine.so --label unpatched --label patched);

	like(flowed($result->{stdout}), qr/\Q$repeat/, 'the command in a mail names the copies of its files')
	  or diag $result->{stderr};
	unlike($result->{stdout}, qr{home|my libs|\Q$SCRATCH\E|3334cf}, 'and the mail has no local path');
}

done_testing();
