package Spinstress::Command::Psql;

# "spinstress psql": a prompt on a throwaway cluster.

use strict;
use warnings;

use Spinstress::Server;
use Spinstress::Server::Installation;
use Spinstress::System qw(spawn reap on_interrupt);

sub run
{
	my ($options, @arguments) = @_;
	my $installation = Spinstress::Server::Installation->new($options->{pg_config});
	my $server = Spinstress::Server->throwaway($installation, [1024], max_connections => 100);
	my $psql = spawn([ $installation->program('psql'), @arguments ], env => $server->{cluster}->env);

	# Ctrl-C is for psql, which cancels its query.
	local @SIG{qw(INT TERM HUP)} = ('IGNORE', (on_interrupt(sub { kill 'TERM', $psql }))[ 1, 2 ]);
	return reap($psql);
}

1;
