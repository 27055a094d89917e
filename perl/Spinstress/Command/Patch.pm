package Spinstress::Command::Patch;

# "spinstress patch": prints a diff that makes a server wait by a strategy, or a mail that contains the diff.

use strict;
use warnings;

use Spinstress::Command::Arguments::Table qw(commands options_of);
use Spinstress::Patch::Lwlock;
use Spinstress::Patch::Mail;
use Spinstress::Patch::Pause;
use Spinstress::Patch::Spinlock;
use Spinstress::Patch::Stock qw($S_LOCK_C);
use Spinstress::Patch::Tree;
use Spinstress::Server;
use Spinstress::Server::Installation;
use Spinstress::System qw(inform say_all);

my %ARCHITECTURE_ALIASES = (amd64 => 'x86_64', arm64 => 'aarch64');

# Change a tree so that it waits by a strategy, given as a row of _spinstress_ways(), on a CPU architecture.
# Returns a subject line, and sentences that describe the change.
sub change
{
	my ($tree, $strategy, $cpu) = @_;
	my $has_prng = $tree->text($S_LOCK_C) =~ /pg_prng\.h/;
	my $pause = Spinstress::Patch::Pause->new($strategy->{options}, $has_prng);
	my $class = $strategy->{lock} eq 'lwlock' ? 'Spinstress::Patch::Lwlock' : 'Spinstress::Patch::Spinlock';
	my $architecture = $ARCHITECTURE_ALIASES{$cpu} // $cpu;

	return $class->new($tree, $strategy->{options}, $pause, $architecture)->apply;
}

# List the options, with their dashes, whose values are files that say what was measured.
sub _file_options
{
	my @rows = map { options_of($_->{name}) } commands();
	return map { "--$_->{name}" } grep { $_->{measures} && ($_->{value} // '') =~ /^FILE/ } @rows;
}

sub run
{
	my ($options, $strategy_text) = @_;
	my $tree = Spinstress::Patch::Tree->new($options->{source});

	Spinstress::Patch::Stock::require_spinlocks($tree);
	my $mail = $options->{from} && Spinstress::Patch::Mail->new($options->{from}, [ _file_options() ]);

	# A server is needed because only the extension can parse a strategy, and turn a count such as 100ns into a
	# number of delays.
	my $server = Spinstress::Server->throwaway(Spinstress::Server::Installation->new($options->{pg_config}), [1]);
	my ($strategy) = $server->server_strategies([$strategy_text]);
	my ($subject, @sentences) = change($tree, $strategy, $server->fact('architecture'));
	my $diff = $tree->diff;

	if ($diff eq '')
	{
		inform(qq{"$strategy->{strategy}" is already how this server waits, so there is nothing to change.\n});
		return 0;
	}
	my $changes_fast_path = ($strategy->{options}{test} // '') eq 'always';

	if (!$mail)
	{
		inform(
			qq{This also changes the inline fast path, which "report --pgbench" cannot measure. Use "builds --pgbench".\n}
		) if $changes_fast_path;
		return say_all($diff);
	}

	my %patch = (
		strategy => $strategy->{strategy},
		tree => $tree,
		changes_fast_path => $changes_fast_path,
		subject => $subject,
		sentences => \@sentences);
	return say_all($mail->text($server, %patch, diff => $diff));
}

1;
