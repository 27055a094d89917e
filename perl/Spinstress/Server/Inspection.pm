package Spinstress::Server::Inspection;

# Collects what is needed to compare builds of the server: their lock headers and their machine code.

use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use List::Util qw(uniq);

use Spinstress::Server::MachineCode;
use Spinstress::System qw(read_file);

our @HEADERS = qw(s_lock.h spin.h);

# The machine code of @FUNCTIONS is always saved, and so is that of up to $MAX_LISTINGS functions that differ.
our @FUNCTIONS = qw(s_lock perform_spin_delay LWLockAcquire LWLockRelease);
my $MAX_LISTINGS = 20;

# Return the instructions of some functions as a list for each, which is undef if the build has no such function.
sub _listings
{
	my ($code, @names) = @_;
	return { map { ($_ => $code->{$_} && [ split /\n/, $code->{$_} ]) } @names };
}

# List the functions that differ between two builds, or that only one has.  Those that differ most come first.
sub _changed
{
	my ($old, $new) = @_;
	my @names = sort grep { ($old->{$_} // '') ne ($new->{$_} // '') } uniq keys %$old, keys %$new;

	return [ Spinstress::Server::MachineCode::by_change(_listings($old, @names), _listings($new, @names), @names) ];
}

sub _files
{
	my ($installation) = @_;
	my $headers = "$installation->{'includedir-server'}/storage";
	my $binary = read_file($installation->program('postgres'));

	return {
		pg_config => $installation->{pg_config},
		binary => md5_hex($binary),

		# An ELF file that has not been stripped has a section of this name.
		has_symbols => index($binary, "\0.symtab\0") >= 0,
		headers => { map { ($_ => [ -f "$headers/$_" ? split /\n/, read_file("$headers/$_") : () ]) } @HEADERS }
	};
}

# Return what results.json keeps of each installation, as the "sides" of its "comparison".
sub examine
{
	my (@installations) = @_;
	my @builds = map { _files($_) } @installations;
	my %paths = map { ($builds[$_]{binary} => $installations[$_]->program('postgres')) } 0 .. $#builds;

	# Disassembling takes seconds, so skip it if all builds have the same binary.
	my %code_of =
	  map { ($_ => keys %paths > 1 ? Spinstress::Server::MachineCode::disassemble($paths{$_}) : {}) } keys %paths;

	for my $build (@builds[ 1 .. $#builds ])
	{
		my ($first, $own) = @code_of{ $builds[0]{binary}, $build->{binary} };
		$build->{changed_functions} = _changed($first, $own) if keys %paths == 1 || %$first && %$own;
	}

	my @kept = grep { defined } @FUNCTIONS,
	  map { (@{ $_->{changed_functions} // [] })[ 0 .. $MAX_LISTINGS - 1 ] } @builds;
	$_->{code} = _listings($code_of{ $_->{binary} }, @kept) for @builds;
	return @builds;
}

1;
