package Bench::Blockers;

# Whether a trace finds a planted holder, and blames nobody on a healthy server.

use strict;
use warnings;

use File::Temp ();
use List::Util qw(max pairs sum0);
use Time::HiRes qw(sleep);

use Bench::Common qw(:all);
use ProbeLibrary;
use Spinstress::System qw(spawn reap);
use Spinstress::Trace::Probe::Prerequisites;

my $TRACES = 10;

# Make the functions of t/modules/held.c that hold an LWLock.
sub _load_holders
{
	my @signatures = map { "$_ RETURNS void" } 'probe_hog(bool, "char", int, int)', 'probe_take_lwlock(bool, int)';
	return ProbeLibrary::create_functions($server->{cluster}, $session, @signatures);
}

# Return the results of some code, which is called while pgbench runs with these arguments.
sub _under_load
{
	my ($code, @arguments) = @_;
	my $pid = spawn(
		[ $installation->program('pgbench'), qw(-n -j 2 -T 3600), @arguments ],
		env => $server->{cluster}->env,
		stdout => File::Temp->new);

	sleep 1;
	my @results = $code->();

	kill 'TERM', $pid;
	reap($pid) == 128 + 15 or die "pgbench failed\n";
	return @results;
}

# Trace while sessions repeat these statements, the first of which causes this share of the waiting.
sub _plant
{
	my ($name, $share, $load, @statements) = @_;
	my @holders = map { $server->{cluster}->session->submit("DO \$\$ BEGIN LOOP $_; END LOOP; END \$\$") } @statements;
	my @firsts = _under_load(
		sub {
			map { traced()->{culprits}[0] // { pid => 0, share => 0 } } 1 .. $TRACES;
		},
		-c => 8,
		@$load);
	my @shares = map { $_->{share} } @firsts;

	kill 'TERM', map { $_->{pid} } @holders;
	$_->answer for @holders;
	show("$name: first", scalar(grep { $_->{pid} == $holders[0]{pid} } @firsts), $TRACES, undef, "of $TRACES");
	show(
		'  greatest error of its share',
		max(map { abs $_ - $share } @shares),
		undef, 0.1,
		sprintf 'mean %.3f, planted %.3f',
		sum0(@shares) / @shares, $share);
	return;
}

# The clients all queue up within a small part of a hold.  So with two holders, which
# take turns by the clock, the waiting is shared as the holds are.
sub planted
{
	pgbench(qw(-i -q));
	_load_holders();
	_plant(
		'An advisory lock for 20 ms in 60',
		1,
		[ script('SELECT pg_advisory_xact_lock_shared(1);') ],
		'PERFORM pg_advisory_xact_lock(1), pg_sleep(0.02); COMMIT; PERFORM pg_sleep(0.04)');
	return if Spinstress::Trace::Probe::Prerequisites::missing();

	_plant('ProcArrayLock for 2 ms in 6, asleep', 1, ['-S'], q{PERFORM probe_hog(true, 's', 2000, 4000)});
	_plant('The same, running', 1, ['-S'], q{PERFORM probe_hog(true, 'r', 2000, 4000)});
	_plant(
		'Two holders, of 30 and 10 ms',
		0.75,
		[ script('SELECT probe_take_lwlock(true, 1);') ],
		map {
			"PERFORM pg_sleep(0.1 - mod(extract(epoch FROM clock_timestamp())::numeric + $_->[0], 0.1)::float8), probe_hog(false, 's', $_->[1], 0)"
		} [ 0, 30_000 ],
		[ 0.05, 10_000 ]);
	return;
}

sub healthy
{
	my @lock = ('BEGIN;', 'SELECT pg_advisory_xact_lock(1);', 'SELECT pg_sleep(0.01);', 'END;');
	my $insert = 'INSERT INTO serials (v) SELECT generate_series(1, 100);';
	my @loads = (
		'select-only' => [qw(-S -c 64)],
		'select-only, connecting anew' => [qw(-S -C -c 8)],
		'tpcb-like, 2 clients' => [qw(-c 2)],
		'tpcb-like, 32 clients' => [qw(-c 32)],
		'simple-update' => [qw(-N -c 16)],
		'mixed' => [qw(-b select-only@9 -b tpcb-like@1 -c 24)],
		'one advisory lock' => [ script(@lock), -c => 8 ],
		'inserts with a serial key' => [ script('SET synchronous_commit = off;', $insert), -c => 16 ],
		'one LWLock, 2 clients' => [ script(q{SELECT probe_hog(false, 's', 1000, 0);}), -c => 2 ],
		'one LWLock, 16 clients' => [ script(q{SELECT probe_hog(true, 'r', 100, 0);}), -c => 16 ]);
	my $blamed = 0;

	pgbench(qw(-i -q));
	_load_holders();
	$session->query('CREATE TABLE serials (id bigserial PRIMARY KEY, v int)');
	for my $load (pairs @loads)
	{
		for my $trace (
			_under_load(
				sub {
					map { traced() } 1, 2;
				},
				@{ $load->value }))
		{
			my ($wait) = grep { $_->{type} =~ /Lock/ } @{ $trace->{waits} };

			$blamed += @{ $trace->{culprits} } || $trace->{stuck} ? 1 : 0;
			show(
				$load->key, scalar @{ $trace->{culprits} },
				undef, undef, join ' ',
				$wait ? sprintf('%s %.0f%%', $wait->{event}, 100 * $wait->{share}) : (),
				map { $_->{reason} } @{ $trace->{culprits} });
		}
	}
	show('Traces with a root blocker, or a stuck lock', $blamed, undef, 0, 'of ' . @loads);
	return;
}

1;
