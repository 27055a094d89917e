# On a machine with nothing else to do, a trace clears a healthy server, and gives the lead that was planted.

use strict;
use warnings;

use Test::More;

use TestCommand qw(start without_probes traced);
use TestServer qw(wait_until freeze thaw);

my $server = TestServer->new;
my $PATH = without_probes($server);

sub headline
{
	return traced(start([ qw(trace --json --duration 1s -d), $server->conninfo ], env => { PATH => $PATH }))
	  ->{headline};
}

my @idlers = map { $server->{cluster}->session } 1 .. 20;

like(headline(), qr/^The server was idle/, 'connections that do nothing can hide no stall');
$server->while_looping([''],
	sub { like(headline(), qr/^Locks are not the problem, as far as.* look at their query/, 'a server that computes') }
);

$_->submit('DO $$ BEGIN LOOP END LOOP; END $$') for @idlers[ 0, 1 ];
wait_until('two run', sub { $server->query(q{SELECT count(*) FROM pg_stat_activity WHERE query ~ '^DO'}) == 2 });
freeze($_->{pid}) for @idlers[ 0, 1 ];
like(headline(), qr/2\.0 sessions seemed to run, but the server used only 0\.\d CPUs/, 'sessions that are stopped');
thaw(map { $_->{pid} } @idlers[ 0, 1 ]);
kill 'TERM', map { $_->{pid} } @idlers[ 0, 1 ];

$_->submit('SELECT \watch 0.02') for @idlers[ 2 .. $#idlers ];
like(headline(), qr/a short stall of many sessions/, 'connections that work between the samples could hide one');

done_testing();
