package Spinstress::Command::Patch;

# "spinstress patch": prints a diff that makes a strategy a server's way of waiting.

use strict;
use warnings;

use Spinstress::Patch::Loop;
use Spinstress::Patch::Tree;
use Spinstress::Server;
use Spinstress::Server::Installation;
use Spinstress::System qw(inform say_all);

sub run
{
	my ($options, $strategy) = @_;
	my $tree = Spinstress::Patch::Tree->new($options->{source});

	# The extension has the only parser, and times the delays for a count such as 100ns.
	my $server = Spinstress::Server->throwaway(Spinstress::Server::Installation->new($options->{pg_config}), [1]);
	my ($way) = $server->ways([$strategy]);
	my $loop =
	  Spinstress::Patch::Loop->new($way, $tree->traits, x86 => scalar $server->fact('architecture') =~ /86|amd64/);
	my $diff = $tree->diff($loop);

	inform(qq{"$way->{strategy}" is already how this server waits, so there is nothing to change.\n}) if $diff eq '';
	inform(qq{This also changes the first try, which "report --pgbench" cannot. Measure it with "builds --pgbench".\n})
	  if $loop->first_try;
	return say_all($diff);
}

1;
