package TestTrace;

# Sets up queues on a TestServer, traces it with neither root nor bpftrace, and follows the advice.

use strict;
use warnings;

use Exporter qw(import);
use Test::More;

use Spinstress::Server::Session;
use TestCommand qw(start finish flowed without_probes traced);
use TestServer qw(wait_until);

our @EXPORT_OK = qw(session running blocked end start_trace trace roots frees);

# Takes a server, an application's name, and optionally statements to run first and a further connection string.
sub session
{
	my ($server, $application, $sql, $conninfo) = @_;
	my $session = Spinstress::Server::Session->new(
		[ $server->{cluster}{installation}->program('psql'), join ' ', $server->conninfo, $conninfo // () ],
		{ %ENV, PGAPPNAME => $application });

	$session->query($sql) if $sql;
	return $session;
}

# Have a session run a statement that gets into pg_sleep(), and wait until it has.
sub running
{
	my ($server, $session, $sql) = @_;

	$session->submit($sql);
	wait_until(
		'it sleeps',
		sub { $server->query("SELECT 1 FROM pg_stat_activity WHERE pid = $session->{pid} AND wait_event = 'PgSleep'") }
	);
	return $session;
}

# Start this many sessions on a statement, one after the other, and wait until each is blocked.
sub blocked
{
	my ($server, $count, $sql, $conninfo) = @_;

	return map {
		my $session = session($server, 'victim', undef, $conninfo)->submit($sql);

		wait_until(
			'it waits',
			sub {
				$server->query("SELECT 1 FROM pg_stat_get_activity($session->{pid}) "
					  . q{WHERE wait_event_type = 'Lock' OR wait_event = 'SyncRep'});
			});
		$session;
	} 1 .. $count;
}

sub end
{
	my (@sessions) = @_;

	kill 'TERM', map { $_->{pid} } @sessions;
	wait_until(
		'they are gone',
		sub {
			!grep { TestServer::is_alive($_->{pid}) } @sessions;
		});
	return;
}

# Start a trace as the role "monitor".  Takes a server, a duration, further arguments, and as a reference a further connection string.
sub start_trace
{
	my ($server, $duration, @arguments) = @_;
	my $conninfo = join ' ', $server->conninfo, 'user=monitor', map { $$_ } grep { ref } @arguments;

	return start([ 'trace', '-d', $conninfo, '--duration', $duration, grep { !ref } @arguments ],
		env => { PATH => without_probes($server) });
}

# Return the JSON of a trace, with the "text" of another that has run beside it, and that text "flowed" into one line.
sub trace
{
	my ($server, @arguments) = @_;
	my ($json, $text) = map { start_trace($server, '2500ms', @$_, @arguments) } ['--json'], [];
	my $printed = finish($text);

	die $printed->{stderr} if $printed->{status} || $printed->{stderr} =~ / line \d+/;
	note $printed->{stdout};
	return { %{ traced($json) }, text => $printed->{stdout}, flowed => flowed($printed->{stdout}) };
}

# Return these keys of each root blocker.  A share is rounded to a tenth, since other sessions may wait for a moment too.
sub roots
{
	my ($trace, @keys) = @_;
	my @roots = map { +{ %$_, share => 0 + sprintf '%.1f', $_->{share} } } @{ $trace->{culprits} };

	return [ map { [ @$_{@keys} ] } @roots ];
}

# Run the last line of a trace's text, as a DBA would.  Assert that it is the statement of the JSON, and that
# the statements of these sessions then succeed.
sub frees
{
	my ($server, $trace, $waiters, $name) = @_;
	my ($statement) = $trace->{text} =~ /^  (SELECT .*;)\n\z/m;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return fail("$name: there is no statement") unless $statement;
	$server->query($statement);
	return is_deeply(
		[
			$trace->{next}, $trace->{culprits}[0]{statement},
			map { ($_->answer($TestServer::TIMEOUT) // {})->{sqlstate} } @$waiters
		],
		[ $statement, $statement, ('00000') x @$waiters ],
		$name);
}

1;
