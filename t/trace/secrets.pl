# A trace shows no literal or comment of a query, and a password reaches no command line or message.

use strict;
use warnings;

use Test::More;

use SimulatedSamples;
use Spinstress::Server::Conninfo;
use Spinstress::System qw(read_file write_file find_program spawn reap as_user);
use Spinstress::Trace::Analyze::Shares;
use Spinstress::Trace::Sample::Query;
use TestCommand qw(start finish spinstress traced flowed $SCRATCH $COMMAND);
use TestServer qw(wait_until);

# Every secret is made of Z and 7, which occur nowhere else.
my @queries = (
	[ q{ALTER ROLE app PASSWORD 'ZZ'}, 'ALTER ROLE app PASSWORD ?' ],
	[ q{a = 'Z''Z' AND b = '' AND c}, 'a = ? AND b = ? AND c' ],
	[ q{E'Z\'Z\\\\', e'Z''Z', a}, '?, ?, a' ],
	[ q{B'7', x'7', N'Z', U&'Z!7' UESCAPE 'Z', a}, '?, ?, ?, ? UESCAPE ?, a' ],
	[ qq{'Z'\n'Z', a}, "?\n?, a" ],
	[ qq{E'Z'\n'Z\\'Z', 'Z'}, "?\n?" ],
	[ q{'Z\'Z', 'Z'}, '?' ],
	[ q{'Z:\', 'Z'}, '?' ],
	[ q{'Z\Z', 'Z\\\\', a}, '?, ?, a' ],
	[ q{date'Z\', 'Z'}, 'date?' ],
	[ q{$$Z'Z$$, $a$Z$$Z$b$Z$a$, a}, '?, ?, a' ],
	[ qq{\$\xc3\xa9\$Z\nZ\$\xc3\xa9\$, a}, '?, a' ],
	[ q{a$b$, 'Z$b$Z', $1$$Z$$, $2}, 'a$b$, ?, $1?, $2' ],
	[ q{7, 7.7, .7, 7., 7e7, 7.7E-7, 7_7, 0x7F, 0o7, 0b1, -7, t1.c2}, '?, ?, ?, ?, ?, ?, ?, ?, ?, ?, -?, t1.c2' ],
	[ q{a = TRUE, false, truely, is_false}, 'a = ?, ?, truely, is_false' ],
	[ qq{a -- Z'Z\nb --Z\r'Z'}, "a /* ? */\nb /* ? */\r?" ],
	[ q{a /* Z /* Z' */ Z **/ b +/*/Z*/ 'Z'}, 'a /* ? */ b +/* ? */ ?' ],
	[ q{'--Z', '/*Z', a}, '?, ?, a' ],
	[ q{"it's", 'Z', "a""--", U&"b", 'Z'}, q{"it's", ?, "a""--", U&"b", ?} ],
	[ qq{\xe9t\xe91, '\xe9Z'}, "\xe9t\xe91, ?" ]);
for my $case (@queries)
{
	my ($query, $masked) = @$case;
	my @cuts = map { Spinstress::Trace::Sample::Query::masked(substr $query, 0, $_) } 1 .. length $query;

	is(join("\0", $cuts[-1], grep { /[Z7]/ } @cuts), $masked, 'masked, wherever it is cut: ' . $query =~ s/[^ -~]/ /gr);
}

my @shapes = map { Spinstress::Trace::Sample::Query::shape($_) } q{SELECT f(a) WHERE b IN (1, -2) /* x */},
  qq{-- y\nSELECT  f(a) WHERE b IN (\$\$z\$\$)}, q{SELECT f(a) WHERE b IN ('p', 'q', 'cut of},
  q{SELECT f(c) WHERE b IN (1)};
is_deeply([ map { $_ eq $shapes[0] ? 1 : 0 } @shapes ], [ 1, 1, 1, 0 ], 'literals and comments are no part of a shape');

my ($one, $other) = map { Spinstress::Trace::Sample::Query::shape(substr "SELECT '$_'" . ', name' x 200, 0, 1023) } 'a',
  'b' x 99;
is($one, $other, 'nor is the place at which it is cut off');

srand 1;
my $events = Spinstress::Trace::Analyze::Shares->new;
my @texts = ((map { "UPDATE t SET a = $_" } 1 .. 300), map { "SELECT c$_" } 1 .. 200);

$events->add(
	SimulatedSamples::sample(
		SimulatedSamples::row(100, 'Lock:X', 'COMMIT'),
		map { SimulatedSamples::row(1, 'Lock:X', $_) } @texts)) for 1 .. 10;
is( Spinstress::Trace::Sample::Query::masked(($events->events)[0]{query}),
	'UPDATE t SET a = ?',
	'the usual shape is found among hundreds of texts');

my @conninfos = (
	[ 'mine', 'mine', undef ],
	[ q{host=h password=ZZ user=u}, 'host=h user=u', 'ZZ' ],
	[ q{ password = 'Z \'Z\\\\' dbname='a b'port=1 host=}, q{dbname='a b' port=1 host=''}, qq{Z 'Z\\} ],
	[ q{password=Z\ Z password=7}, '', '7' ],
	[ 'postgresql://u:Z%40Z:Z?@h:1,[::1]:2/d?a=b', 'postgresql://u@h:1,[::1]:2/d?a=b', 'Z@Z:Z?' ],
	[ 'postgres://h/d?pass%77ord=Z%26&user=me@corp', 'postgres://h/d?user=me@corp', 'Z&' ],
	[ 'postgres://u@h:1/d', 'postgres://u@h:1/d', undef ]);
for my $case (@conninfos)
{
	my $conninfo = Spinstress::Server::Conninfo->new($case->[0]);
	is_deeply(
		[ $conninfo->argument, { $conninfo->env }->{PGPASSWORD} ],
		[ "--dbname=$case->[1]", $case->[2] ],
		$case->[0]);
}

for my $case (
	[ 'mine', q{dbname='a \'b\''} ],
	[ 'host=h dbname=d password=ZZ', q{host=h dbname=d dbname='a \'b\''} ],
	[ 'postgres://h/d', 'postgres://h/d?dbname=%61%20%27%62%27' ],
	[ 'postgres://h/d?port=1', 'postgres://h/d?port=1&dbname=%61%20%27%62%27' ])
{
	is(Spinstress::Server::Conninfo->new($case->[0])->argument(q{a 'b'}),
		"--dbname=$case->[1]", "another database of $case->[0]");
}

for my $arguments (
	(   map { [ qw(trace -d), $_ ] } 'password=Z ZZ', q{password='ZZ},
		'Password=ZZ', 'host=h;password=ZZ',
		'passwd=ZZ', 'service=s sslpassword=ZZ',
		'postgresql://u:Z@ZZ@h', 'postgresql://u:ZZ/Z@h/d',
		'postgresql://u:7/ZZ@h/d', 'postgresql://u@corp:ZZ@h',
		'postgresql://u:ZZ%Z@h', 'postgresql://h/d?password=Z&ZZ',
		'postgresql+psycopg2://u:ZZ@h/d', 'jdbc:postgresql://h/d?password=ZZ'),
	[qw(trace -d password=Z ZZ)],
	[qw(trace -dpostgresql://u:ZZ@h)],
	[ 'report', 'host=h password=ZZ' ],
	['postgresql://u:ZZ@h'])
{
	my $result = spinstress(@$arguments);
	like("$result->{status} $result->{stdout}$result->{stderr}", qr/^2 spinstress: [^Z]+\z/, "not quoted: @$arguments");
}

my $server = TestServer->new;
my $cluster = $server->{cluster};
my $psql = $cluster->{installation}->program('psql');
my $PASSWORD = q{ZZ 'Z@};

$server->query(q{CREATE ROLE monitor LOGIN IN ROLE pg_monitor PASSWORD 'ZZ ''Z@'});
as_user($cluster->{user},
	sub { write_file("$cluster->{data}/pg_hba.conf", "local all postgres trust\nlocal all all scram-sha-256\n") });
$server->query('SELECT pg_reload_conf()');

# This psql records its own command line, and that of the command.
mkdir "$SCRATCH/bin";
write_file("$SCRATCH/bin/psql", <<"END");
#!/bin/sh
{ echo "\$@"; /bin/cat /proc/\$PPID/cmdline; } >>'$SCRATCH/lines'
[ -z "\$PGSERVICEFILE" ] || /bin/cat "\$PGSERVICEFILE" >'$SCRATCH/service'
exec '$psql' "\$@"
END
chmod 0755, "$SCRATCH/bin/psql";

my @env = (env => { PATH => "$SCRATCH/bin" });
my $monitor = $server->conninfo . ' user=monitor';
my @trace = (qw(trace --duration 1s -d), "$monitor password='ZZ \\'Z\@' sslpassword=Z7");
my @sessions = map { $cluster->session } 0 .. 5;

# Three statements of one shape outnumber two that are the same.
$sessions[0]->query('SELECT pg_advisory_lock(7)');
$sessions[$_]->submit($_ <= 3 ? "SELECT pg_advisory_lock(7), \$\$Z$_\$\$ AS a /* Z$_ */" : 'SELECT pg_advisory_lock(7)')
  for 1 .. 5;
wait_until('five wait', sub { $server->query('SELECT count(*) FROM pg_locks WHERE NOT granted') == 5 });

is( traced(start([ @trace, '--json' ], @env))->{waits}[0]{query},
	'SELECT pg_advisory_lock(?), ? AS a /* ? */ ;',
	'JSON is masked');
like(flowed(finish(start(\@trace, @env))->{stdout}), qr/pg_advisory_lock\(\?\), \? AS a/, 'and so is the text');
like(
	traced(start([ @trace, qw(--json --literals) ], @env))->{waits}[0]{query},
	qr/\(7\), \$\$Z\d\$\$ AS a \/\* Z/,
	'but for --literals');

my $uri = 'postgresql://monitor:ZZ%20%27Z%40@/postgres?port=5432&host=' . $cluster->{data} =~ s/ /%20/gr;
like(finish(start([ qw(report -d), $uri ], @env))->{stderr}, qr/permission denied/, 'report logs in by a URI');
like(read_file("$SCRATCH/lines") =~ s/\Q$cluster->{data}//gr,
	qr/^[^Z]*monitor[^Z]*\z/, 'no command line has had a secret');
like(read_file("$SCRATCH/service"), qr/^sslpassword=Z7$/m, q{a key's password has reached psql});
like(
	finish(start([ qw(trace -d), "$monitor password=wrong" ], @env))->{stderr},
	qr/authentication failed/,
	'a wrong one fails');

SKIP:
{
	my $script = find_program('script') // skip 'needs script, for a terminal', 1;
	my $screen = File::Temp->new;

	pipe my $keyboard, my $keys or die "$!\n";
	my $pid = spawn(
		[ $script, '-qec', q{"$PERL" "$COMMAND" trace --duration 1s -d "$CONNINFO"}, '/dev/null' ],
		env =>
		  { %ENV, SHELL => '/bin/sh', PATH => "$SCRATCH/bin", PERL => $^X, COMMAND => $COMMAND, CONNINFO => $monitor },
		stdin => $keyboard,
		stdout => $screen);

	wait_until('it asks', sub { read_file("$screen") =~ /Password: / });
	syswrite $keys, "$PASSWORD\n";
	reap($pid);
	like(flowed(read_file("$screen")), qr/^(?!.*ZZ ').*Lock:advisory/, 'a password that it asks for is not shown');
}

done_testing();
