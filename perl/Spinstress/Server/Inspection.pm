package Spinstress::Server::Inspection;

# What a build of the server is made of: its lock headers and its machine code.

use strict;
use warnings;

use Digest::MD5 qw(md5_hex);

use Spinstress::System qw(read_file find_program capture);

our @HEADERS = qw(s_lock.h spin.h);
our @FUNCTIONS = qw(s_lock perform_spin_delay LWLockAcquire LWLockRelease);

sub _inside
{
	my ($offset) = @_;
	return '<.' . ($offset // '') . '>';
}

# Instructions, without the addresses that depend on what else is in the binary.
sub _without_addresses
{
	my ($function, @lines) = @_;
	my %pages;    # ARM64 forms an address from a page in a register, and an offset

	for (@lines)
	{
		s/\s+(?:##?\s|;\s|\/\/).*//;
		s/\b0x(?=[[:xdigit:]]+ <)//;
		s/<\K_(?=[a-z])//i if $^O eq 'darwin';
		s/\b[[:xdigit:]]+ <\Q$function\E(?:\@\@\w+)?(\+0x[[:xdigit:]]+)?>/_inside($1)/e
		  or s/\b[[:xdigit:]]+ <[^>]*[-+]0x[[:xdigit:]]+(?:\@plt)?>/<elsewhere>/
		  or s/\b[[:xdigit:]]+ <([^>\@]*)[^>]*>/<$1>/;
		s/-?(?:0x)?[[:xdigit:]]+\(%rip\)/(%rip)/;
		s/\s+/ /g;
		$pages{$1} = 1 if s/^adrp (\w+), \K.*/<page>/;
		s/^(?:add \w+, |[^[]*\[)(\w+)\K, #\w+// if /^(?:add \w+, |[^[]*\[)(\w+), #/ && $pages{$1};
	}
	return [ grep { !/^(?:(?:data16 |cs )*nop|xchg %ax,%ax)/ } @lines ];
}

# Undef without objdump, or if the binary has no such function.  On macOS and the
# BSDs it is LLVM's, which has another flag, and macOS puts "_" before each name.
sub disassemble
{
	my ($binary, $function) = @_;
	my $objdump = find_program('objdump') // find_program('llvm-objdump') // return;
	my $flag = (capture([ $objdump, '--version' ]))[1] =~ /LLVM/ ? '--disassemble-symbols' : '--disassemble';
	my ($status, $output) =
	  capture([ $objdump, '--no-show-raw-insn', "$flag=" . ($^O eq 'darwin' ? '_' : '') . $function, $binary ]);
	my @lines = $status ? () : $output =~ /^ *[[:xdigit:]]+: *\t(.*\S)/mg;

	return @lines ? _without_addresses($function, @lines) : undef;
}

# What results.json keeps of a build, as one of the "sides" of its "comparison".
sub examine
{
	my ($label, $installation) = @_;
	my $binary = $installation->program('postgres');
	my $headers = "$installation->{'includedir-server'}/storage";

	return {
		label => $label,
		pg_config => $installation->{pg_config},
		binary => md5_hex(read_file($binary)),
		headers => { map { ($_ => [ -f "$headers/$_" ? split /\n/, read_file("$headers/$_") : () ]) } @HEADERS },
		code => { map { ($_ => scalar disassemble($binary, $_)) } @FUNCTIONS }
	};
}

1;
