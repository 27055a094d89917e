package Spinstress::Command::Patch;

# "spinstress patch": prints a diff that makes a strategy a server's way of waiting, or a mail that has it.

use strict;
use warnings;

use Spinstress::Patch::Lwlock;
use Spinstress::Patch::Mail;
use Spinstress::Patch::Pause;
use Spinstress::Patch::Spinlock;
use Spinstress::Patch::Stock qw($S_LOCK_C);
use Spinstress::Patch::Tree;
use Spinstress::Server;
use Spinstress::Server::Installation;
use Spinstress::System qw(inform say_all);

# Change a tree to a row of _spinstress_ways(), for a CPU.  Returns a subject, and sentences on the change.
sub change
{
	my ($tree, $way, $cpu) = @_;
	my $pause = Spinstress::Patch::Pause->new($way->{options}, scalar $tree->text($S_LOCK_C) =~ /pg_prng\.h/);
	my $class = $way->{lock} eq 'lwlock' ? 'Spinstress::Patch::Lwlock' : 'Spinstress::Patch::Spinlock';

	return $class->new($tree, $way->{options}, $pause, { amd64 => 'x86_64', arm64 => 'aarch64' }->{$cpu} // $cpu)
	  ->apply;
}

sub run
{
	my ($options, $strategy) = @_;
	my $tree = Spinstress::Patch::Tree->new($options->{source});

	Spinstress::Patch::Stock::require_spinlocks($tree);
	my $mail = $options->{from} && Spinstress::Patch::Mail->new(@{ $options->{from} });

	# The extension has the only parser, and times the delays for a count such as 100ns.
	my $server = Spinstress::Server->throwaway(Spinstress::Server::Installation->new($options->{pg_config}), [1]);
	my ($way) = $server->ways([$strategy]);
	my ($subject, @sentences) = change($tree, $way, $server->fact('architecture'));
	my $diff = $tree->diff;

	if ($diff eq '')
	{
		inform(qq{"$way->{strategy}" is already how this server waits, so there is nothing to change.\n});
		return 0;
	}
	inform(qq{This also changes the first try, which "report --pgbench" cannot. Measure it with "builds --pgbench".\n})
	  if ($way->{options}{test} // '') eq 'always';
	return say_all($diff) unless $mail;

	my %patch =
	  (strategy => $way->{strategy}, source => $options->{source}, subject => $subject, sentences => \@sentences);
	return say_all($mail->text($server, %patch, diff => $diff));
}

1;
