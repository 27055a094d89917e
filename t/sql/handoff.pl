# The protocol of handoff, against a holder that the test plays.

use strict;
use warnings;

use Test::More;

use TestServer qw($TIMEOUT);

my $server = TestServer->new;

plan skip_all => 'single steps are written for x86-64' unless $server->load_stepper;
$server->load_probe(
	'probe_crowd(text, int, int, int, OUT acquisitions bigint, OUT hand_overs bigint, OUT polls bigint, OUT longest_wait bigint)'
);

my %WORD = (free => 0, held => 1, handed => 2);
my $AFTER = 'get_byte(after, 0) AS word, get_byte(after, 7) AS sleepers';

# Acquire and release the lock once, and return some columns of the result.  %state has the initial
# values of the lock's fields, and says how its holder behaves.
sub tried
{
	my ($columns, $options, %state) = @_;
	my $bytes = unpack 'H*', pack 'L S C C', $WORD{ $state{word} }, 0, map { $_ // 0 } @state{qw(requester sleepers)};
	my $wait = sprintf q{probe_wait('handoff count=1 %s', '\x%s', 5000, '%s')}, $options, $bytes, $state{holder} // '';
	my $answer = $server->{bystander}->submit("SELECT $columns FROM (SELECT *, $AFTER FROM $wait) w")->answer($TIMEOUT);

	return $answer ? $answer->{output} . $answer->{messages} : die "the waiter sleeps for ever\n";
}

is(tried('acquired, word, wakes', '', word => 'free'),
	'1|0|0', 'a release that nobody waits for frees the lock, with no system call');
is(tried('acquired, word', '', word => 'free', requester => 1),
	'1|2', 'a release hands the lock over if a waiter has asked for that');
is(tried('wakes, sleepers', '', word => 'free', sleepers => 1), '1|0', 'a release wakes sleepers');
is(tried('sleeps > 0, sleepers', 'doze=10', word => 'held'), 't|1', 'and a waiter says that it sleeps');

is(tried('acquired, sleeps', 'doze=10 patience=65536', word => 'held', holder => 'greedy'),
	'1|2', 'a sleeper that finds the lock taken again is handed it next time');
is(tried('acquired, sleeps', 'doze=10', word => 'held', holder => 'leaving'),
	'1|1', 'a sleeper gets the lock even if its wake-up is missed');

is(tried('acquired', 'doze=65536', word => 'handed'), 0, 'a newcomer leaves a lock that was handed to another');
is(tried('acquired, spins >= 8 * 3', 'doze=3', word => 'handed'),
	'1|t', 'but takes it if the other has not done so for a long time');

# A waiter polls 200 times before it is overdue, and the requester polls once in each of a hold's 20 delays.
for my $workers (8, 96, 384)
{
	my ($polls, $cycles) = split /\|/, $server->query(<<"END");
SELECT polls / hand_overs, longest_wait / ($workers * 20 + 200)
FROM probe_crowd('handoff count=1 backoff=80 patience=200 doze=65536', $workers, 20, 100000)
END
	cmp_ok($polls, '<', 260, "$workers workers make $polls polls for each hand-over");
	cmp_ok($cycles, '<', 4, 'and none waits much longer than it takes for all to have a turn');
}

done_testing();
