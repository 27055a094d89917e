package Spinstress::Trace::Probe::Prerequisites;

# What is missing for the probes, as far as can be told without loading their modules.

use strict;
use warnings;

use POSIX qw(uname);

use Spinstress::System qw(find_program);

sub to_probes
{
	my $machine = (uname())[4];

	return "that needs Linux\n" if $^O ne 'linux';
	return "that needs x86-64 or ARM64, not $machine\n" if $machine !~ /^(?:x86_64|aarch64)\z/;
	return "that needs bpftrace, and root: install it (on Debian, apt-get install bpftrace)\n"
	  unless find_program('bpftrace');
	return "that needs objdump: install it (on Debian, apt-get install binutils)\n" unless find_program('objdump');
	return "that needs root: use sudo\n" if $> != 0;
	return;
}

1;
