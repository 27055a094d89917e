# However the command is stopped, and whatever it cannot write, no run is lost in silence.

use strict;
use warnings;

use Test::More;

use Spinstress::Results::Directory;
use Spinstress::System qw(read_file write_file capture);
use TestCommand qw(start finish fails clusters files_in saved saved_runs $SCRATCH @FILES);
use TestServer qw(wait_until is_alive);

my $server = TestServer->new;
my @runs = ('report', qw(--workers 1 --duration 5ms --workload hold=0 --strategy), 'tas|ttas');
my @here = (@runs, '-d', $server->conninfo);

# As in a terminal, it gets a process group of its own, all of which Ctrl-C reaches.
sub start_endless
{
	my ($arguments, $directory, %option) = @_;
	my $child = start(
		[ @$arguments, qw(--rounds 100000 -o), $directory ],
		through => [ 'setsid', @{ delete $option{through} // [] } ],
		%option);

	wait_until('some rounds are saved', sub { saved_runs($directory) > 6 });
	return $child;
}

for my $signal (qw(INT TERM KILL))
{
	# A shell script starts its background jobs like this.
	local $SIG{INT} = 'IGNORE';
	my $child = start_endless(\@runs, $signal);
	my ($postmaster) = read_file(clusters() . '/data/postmaster.pid') =~ /^(\d+)/;

	kill $signal, $child->{pid};
	my $result = finish($child);
	if ($signal eq 'KILL')
	{
		ok(wait_until('the cluster is gone', sub { !@{ files_in('tmp') } && !is_alive($postmaster) }),
			'SIGKILL leaves no cluster, and no temporary file');
		next;
	}

	my @rounds = $result->{stdout} =~ /^  tt?as +(\d+) +[\d.]+[nu]s /mg;
	is($result->{status}, 130, "SIG$signal");
	ok(@rounds == 2 && $rounds[0] == $rounds[1] && saved_runs($signal) - 2 * $rounds[0] <= 2,
		'gives a report of the finished rounds');
	is_deeply([ files_in($signal), clusters() ], [ \@FILES, '' ], 'and all files, and leaves no cluster');
}

# A compiler that never ends, behind a make that is not GNU's, as on the BSDs.
{
	mkdir "$SCRATCH/bsd";
	write_file("$SCRATCH/bsd/make", "#!/bin/sh\necho 'usage: make [-BeikNnqrSstWwX]' >&2\nexit 2\n");
	write_file("$SCRATCH/bsd/gmake",
		qq{#!/bin/sh\n[ "\$1" = --version ] && echo 'GNU Make 4' && exit\nmktemp\nsleep 1000 &\necho \$! >'$SCRATCH/compiler'\nwait\n}
	);
	chmod 0755, "$SCRATCH/bsd/make", "$SCRATCH/bsd/gmake";

	# With flags of its own, it needs a build that has never been finished.
	my %env = (PATH => "$SCRATCH/bsd:$ENV{PATH}", COPT => '-DNEVER_BUILT');
	my $child = start([ @runs, qw(-o compiled) ], env => \%env);
	my $compiler = wait_until('gmake is at work', sub { -s "$SCRATCH/compiler" && 0 + saved('compiler') });

	kill 'KILL', $child->{pid};
	finish($child);
	ok(wait_until('all is gone', sub { !is_alive($compiler) && !@{ files_in('tmp') } }),
		q{SIGKILL ends make's children too, and their files go});
}

SKIP:
{
	my @tiny = (
		'unshare', '--mount', 'sh', '-c',
		'mount -t tmpfs -o size=4k none "$TMPDIR" && head -c 4096 /dev/zero >"$TMPDIR/filler" && exec "$@"', 'sh');

	skip 'needs the right to mount', 1 if (capture([ @tiny, 'true' ], env => { %ENV, TMPDIR => "$SCRATCH/tmp" }))[0];
	fails(
		finish(start([ @runs, qw(-o nowhere) ], through => \@tiny)),
		1,
		qr/\Q$SCRATCH\E.tmp.*No space left/,
		'a full TMPDIR is called that');
}

# Each finds the name free, before either has anything to save.
{
	my @results = map { Spinstress::Results::Directory->new } 1 .. 2;

	$_->{directory} = "$SCRATCH/same second" for @results;
	$results[$_]->add({ strategy => "lock$_", workers => 1 }) for 0, 1;
	is_deeply([ map { saved("$_/results.csv") =~ /^(lock\d)/mg } 'same second', 'same second+' ],
		[qw(lock0 lock1)], 'commands that start in one second get a folder each');
}

{
	my $child = start_endless(\@here, 'tee', through => [ 'sh', '-c', '"$@" 2>&1 | tee log', 'sh' ]);
	my $refusal = $server->caller_session->submit('SELECT spinstress_run(1, 1)')->answer;

	is($refusal->{sqlstate}, '55006', 'a newcomer is refused');
	is($server->{caller}->submit('SELECT spinstress_run(1, 1)')->answer->{sqlstate}, '55006', 'whenever it comes')
	  for 1 .. 20;

	kill 'INT', -$child->{pid};
	finish($child);
	ok(wait_until('the page is written', sub { -e "$SCRATCH/tee/report.html" }), 'Ctrl-C under tee leaves a report');
}

sub free_again
{
	return wait_until('the claim is free',
		sub { $server->query(q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'}) == 0 });
}

{
	free_again();
	my $child = start_endless(\@here, 'nohup', through => ['nohup']);

	kill 'HUP', -$child->{pid};
	my $before = saved_runs('nohup');
	ok(wait_until('it goes on', sub { saved_runs('nohup') > $before + 4 }), 'nohup protects a run');
	kill 'TERM', $child->{pid};
	is(finish($child)->{status}, 130, 'which can still be ended');
}

# A limit on the size of files fails a write just as a full disk does.
{
	free_again();
	pipe my $from, my $to or die "$!\n";
	my $child = start([ @here, qw(--rounds 1000 -o full) ], through => [qw(prlimit --fsize=5000)], stdout => $to);
	close $to;
	my $printed = do { local $/ = undef; <$from> };
	my $result = finish($child);

	is($result->{status}, 1, 'a full disk is a failure');
	like($printed, qr/^Tables$/m, 'but the report is printed');
	like(
		$result->{stderr},
		qr/Saved in full: brief\.txt, .*results\.csv \(\d+ of \d+ runs\).*could not write/s,
		'and it says what was saved');
	like(saved('full/results.csv'), qr/build \w+"\n\z/, 'which ends with a whole row');
	is_deeply([ grep { /partial|json/ } @{ files_in('full') } ], [], 'and what did not fit is not there');
}

{
	free_again();
	open my $full, '>', '/dev/full' or die "$!\n";
	my @results = map { finish(start($_, stdout => $full)) } [ @here, qw(--rounds 1 -o unprinted) ], ['--version'];
	close $full;

	like("$_->{status} $_->{stderr}", qr/^1 .*could not print/s, 'output that cannot be written is a failure')
	  for @results;
	is_deeply(files_in('unprinted'), \@FILES, 'and the files are saved all the same');
}

{
	free_again();
	mkdir "$SCRATCH/slow";
	write_file("$SCRATCH/slow/gnuplot", "#!/bin/sh\ntouch plotting\nexec sleep 60\n");
	chmod 0755, "$SCRATCH/slow/gnuplot";

	my $child =
	  start([ @here, qw(--rounds 1 -o plotted) ], through => ['setsid'], env => { PATH => "$SCRATCH/slow:$ENV{PATH}" });
	wait_until('it plots', sub { -e "$SCRATCH/plotting" });
	kill 'INT', -$child->{pid};

	my $result = finish($child);
	like(
		"$result->{status} $result->{stderr}",
		qr/^130 .*Saved in plotted: brief.txt, report.txt, results.csv, results.json\n/s,
		'Ctrl-C while plotting');
}

done_testing();
