package Spinstress::Server::Inspection;

# What builds of the server are made of: their lock headers and their machine code.

use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use List::Util qw(uniq);

use Spinstress::Server::MachineCode;
use Spinstress::System qw(read_file);

our @HEADERS = qw(s_lock.h spin.h);

# The code of these is always kept, and that of so many of those that differ.
our @FUNCTIONS = qw(s_lock perform_spin_delay LWLockAcquire LWLockRelease);
my $MAX_LISTINGS = 20;

# List the functions that differ, or that only one has.  Those of the lock code come first.
sub _changed
{
	my ($old, $new) = @_;
	my @names = sort grep { ($old->{$_} // '') ne ($new->{$_} // '') } uniq keys %$old, keys %$new;

	return [
		uniq(
			(grep { /LWLock|[Ss]pin|(?:^|_)s_lock|atomic/ } @names),
			(grep { /(?<![Bb])(?:Lock|lock)/ } @names),
			@names)
	];
}

sub _files
{
	my ($installation) = @_;
	my $headers = "$installation->{'includedir-server'}/storage";

	return {
		pg_config => $installation->{pg_config},
		binary => md5_hex(read_file($installation->program('postgres'))),
		headers => { map { ($_ => [ -f "$headers/$_" ? split /\n/, read_file("$headers/$_") : () ]) } @HEADERS }
	};
}

# Return what results.json keeps of each installation, as the "sides" of its "comparison".
sub examine
{
	my (@installations) = @_;
	my @sides = map { _files($_) } @installations;
	my %paths = map { ($sides[$_]{binary} => $installations[$_]->program('postgres')) } 0 .. $#sides;

	# Disassembling takes seconds, and has nothing to find in one binary.
	my %code_of =
	  map { ($_ => keys %paths > 1 ? Spinstress::Server::MachineCode::disassemble($paths{$_}) : {}) } keys %paths;

	for my $side (@sides[ 1 .. $#sides ])
	{
		my ($first, $own) = @code_of{ $sides[0]{binary}, $side->{binary} };
		$side->{changed_functions} = _changed($first, $own) if keys %paths == 1 || %$first && %$own;
	}

	my @kept = grep { defined } @FUNCTIONS,
	  map { (@{ $_->{changed_functions} // [] })[ 0 .. $MAX_LISTINGS - 1 ] } @sides;
	for my $side (@sides)
	{
		my $code = $code_of{ $side->{binary} };
		$side->{code} = { map { ($_ => $code->{$_} && [ split /\n/, $code->{$_} ]) } @kept };
	}
	return @sides;
}

1;
