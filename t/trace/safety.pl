# A trace leaves its server alone, gets no role locked out, and prints what it has found when it is interrupted.

use strict;
use warnings;

use File::Temp qw(tempdir);
use JSON::PP qw(decode_json);
use Test::More;
use Time::HiRes qw(time);
use Time::Local qw(timegm);

use Spinstress::System qw(write_file capture run as_user);
use Spinstress::Trace::Sample::LoginFailure;
use TestCommand qw(start finish flowed without_probes traced);
use TestServer qw(wait_until);
use TestTrace qw(session blocked end start_trace roots);

# The server speaks German, if it has been built with translations and the locale can be made.
my $locales = tempdir(DIR => '/tmp', CLEANUP => 1);

chmod 0755, $locales;
local $ENV{LOCPATH} = $locales;
delete local @ENV{qw(LANGUAGE LC_ALL)};

my ($has_no_locale) = capture([ qw(localedef -i de_DE -f UTF-8), "$locales/de_DE.UTF-8" ]);
my $server = TestServer->new(max_connections => 12, $has_no_locale ? () : (lc_messages => 'de_DE.UTF-8'));
my $cluster = $server->{cluster};

# Our copy of the server looks for its translations beside itself.
my $translations = run([ $cluster->{installation}{pg_config}, '--localedir' ]) =~ s/\n//r;

$cluster->stop('fast');
symlink $translations, "$cluster->{directory}/root$translations";
$server->restart;
$server->after_start;
SKIP:
{
	skip 'the server has no German', 1 if $has_no_locale || !(() = glob "$translations/de/LC_MESSAGES/postgres-*.mo");
	like($server->{bystander}->submit('SELECT 1 / 0')->answer->{messages}, qr/durch Null/, 'the server speaks German');
}
$server->query(
	q{CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE ROLE guarded LOGIN IN ROLE pg_monitor PASSWORD 'right'});

sub wait_for_sample
{
	return wait_until(
		'it has sampled',
		sub {
			$server->query(
				q{SELECT 1 FROM pg_stat_activity WHERE application_name = 'spinstress' AND state = 'idle' AND query <> ''}
			);
		});
}

sub wait_for_no_trace
{
	return wait_until('its backend has gone',
		sub { !$server->query(q{SELECT 1 FROM pg_stat_activity WHERE application_name = 'spinstress'}) });
}

{
	$server->query('CREATE DATABASE doomed');

	my $holder = session($server, 'app', 'CREATE TABLE t (); BEGIN; LOCK t', 'dbname=doomed');
	my ($waiter) = blocked($server, 1, 'TABLE t', 'dbname=doomed');
	my $child = start_trace($server, '10min', '--json');

	# Only the trace rolls back there.
	wait_until('it has been there',
		sub { $server->query(q{SELECT xact_rollback > 0 FROM pg_stat_database WHERE datname = 'doomed'}) eq 't' });
	end($waiter, $holder);
	is($server->{bystander}->submit('DROP DATABASE doomed')->answer->{sqlstate},
		'00000', 'a database can be dropped while the trace goes on');

	kill 'TERM', $child->{pid};

	my $result = finish($child);
	my $trace = decode_json($result->{stdout});

	is_deeply(
		[ $result->{status}, $trace->{waits}[0]{event}, $trace->{seconds} < 600 ],
		[ 130, 'relation', 1 ],
		'SIGTERM prints what was found');
	wait_for_no_trace();
}

{
	$server->query('CREATE DATABASE closed');

	my ($holder, $waiter) = map { session($server, 'app', $_, 'dbname=closed') } 'CREATE TABLE t ()', 'TABLE t';

	$holder->query('BEGIN; LOCK t, pg_class');
	$waiter->submit('TABLE t');
	$server->wait_for_events(1, 'relation');

	my $trace = traced(start_trace($server, '2s', '--json'));

	is_deeply(roots($trace, 'pid'), [ [ $holder->{pid} ] ], 'where pg_class is locked, the root blocker is found');
	is($server->query('SELECT string_agg(pid::text, $$ $$) FROM pg_locks WHERE NOT granted'),
		$waiter->{pid}, 'and no backend of ours is left waiting');
	like(
		"@{ $trace->{missing} }",
		qr/names of locked objects: .* catalogs, was locked/,
		'the name that this costs is accounted for');
	end($waiter, $holder);
}

{
	my $holder = session($server, 'app', 'SELECT pg_advisory_lock(1)');
	my @waiters = blocked($server, 2, 'SELECT pg_advisory_lock(1)');
	my $before = int time;

	# Ctrl-C signals the whole process group, which has psql too.
	my $child = start(
		[ qw(trace --duration 10min -d), $server->conninfo ],
		env => { PATH => without_probes($server), TZ => 'IST-5:30' },
		through => [ $^X, '-e', 'setpgrp; exec @ARGV' ]);

	wait_for_sample();
	sleep 2;
	kill 'INT', -$child->{pid};

	my $result = finish($child);
	my @time = $result->{stdout} =~ /(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)\+05:30/;
	my $began = @time && timegm(@time[ 5, 4, 3, 2 ], $time[1] - 1, $time[0]) - 5.5 * 3600;

	like(
		"$result->{status} " . flowed($result->{stdout}),
		qr/^130 (?!.*no connection).*Process $holder->{pid} .* interrupted after/,
		'so does Ctrl-C');
	ok($began >= $before && $began <= time, 'the report has its time, with the offset');
	end(@waiters, $holder);
	wait_for_no_trace();
}

as_user($cluster->{user},
	sub { write_file("$cluster->{data}/pg_hba.conf", "local all guarded scram-sha-256\nlocal all all trust\n") });
$server->query('SELECT pg_reload_conf()');

# Count the refused passwords since the last call.  Their DETAIL quotes the line of pg_hba.conf in any language.
my $refusals = 0;

sub new_refusals
{
	my $before = $refusals;

	$refusals = () = $cluster->logged =~ /local all guarded scram/g;
	return $refusals - $before;
}

{
	my $result = finish(start_trace($server, '2s', \'user=guarded password=wrong'));

	is_deeply([ $result->{status}, new_refusals() ], [ 1, 1 ], 'a wrong password is tried once');

	my $child = start_trace($server, '5s', '--json', \'user=guarded password=right');

	wait_for_sample();
	$server->query(
		q{ALTER ROLE guarded PASSWORD 'changed'; SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'guarded'}
	);
	is_deeply(
		[ scalar(grep { $_->{cause} eq 'lost' } @{ traced($child)->{gaps} }), new_refusals() ],
		[ 1, 1 ],
		'and so is one that has been changed meanwhile');
}

# Takes how to connect, code that frees a slot, and the case's name.
sub waits_for_slot
{
	my ($conninfo, $free, $name) = @_;
	my $logged = length $cluster->logged;
	my $child = start_trace($server, '10min', '--json', \$conninfo);

	# Two tries are more than a refused password would get, with the one that asks for the SQLSTATE.
	wait_until(
		'it has tried again',
		sub {
			-s $child->{stderr}->filename && !TestServer::is_alive($child->{pid})
			  || 4 < (() = substr($cluster->logged, $logged) =~ /FATAL/g);
		});
	$free->();
	wait_until(
		'it has got in',
		sub {
			!TestServer::is_alive($child->{pid})
			  || $server->query(
				q{SELECT 1 FROM pg_stat_activity WHERE application_name = 'spinstress' AND state = 'idle' AND query <> ''}
			  );
		});
	sleep 1;
	kill 'TERM', $child->{pid};

	my $trace = eval { decode_json(finish($child)->{stdout}) } // {};

	wait_for_no_trace();
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($trace->{looks} && grep({ $_->{cause} eq 'full' } @{ $trace->{gaps} }), $name) || diag explain $trace;
}

# Take all slots but this many.
sub crowd
{
	my ($free) = @_;

	$server->wait_for_backends;
	return map { $cluster->session } 2 .. 12 - $free;
}

$server->query('ALTER ROLE monitor CONNECTION LIMIT 0');
waits_for_slot(
	'',
	sub { $server->query('ALTER ROLE monitor CONNECTION LIMIT -1') },
	q{a trace waits for a slot of its role's});
for my $case ([ 0, 'user=guarded password=changed' ], [ 2, '' ], [ 2, 'user=guarded password=changed' ])
{
	my @sessions = crowd($case->[0]);

	waits_for_slot(
		$case->[1],
		sub { end(splice @sessions) },
		"and for one of a server with $case->[0] reserved slots free: $case->[1]");
}

{
	my @sessions = crowd(0);
	my %login = (user => 'guarded', database => 'postgres');
	my $reason = qq{FATAL:  Passwort f\xc3\xbcr \xc2\xbbguarded\xc2\xab falsch\n};
	my @messages =
	  map { "psql: error: $_$reason" } qq{connection to server on socket "$cluster->{data}/.s.PGSQL.5432" failed: }, '';

	is_deeply(
		[ map { Spinstress::Trace::Sample::LoginFailure::classify($_, \%login)->{kind} } @messages ],
		[ ('refused') x 2 ],
		'a refused password stays so, if the server is full a moment later');
}

done_testing();
