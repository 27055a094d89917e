package Spinstress::Trace::Probe::Prerequisites;

# What the probes need, as far as can be told without loading their modules.

use strict;
use warnings;

use POSIX qw(uname);

use Spinstress::System qw(find_program);
use Spinstress::Trace::Error qw(error);

# Return the first thing that is missing, as a Spinstress::Trace::Error, or nothing.
sub missing
{
	my $machine = (uname())[4];

	return error(unsupported => 'that needs Linux') if $^O ne 'linux';
	return error(unsupported => "that needs x86-64 or ARM64, not $machine") if $machine !~ /^(?:x86_64|aarch64)\z/;
	return error(
		needs_program => 'that needs bpftrace: install it (on Debian, apt-get install bpftrace), and trace as root')
	  unless find_program('bpftrace');
	return error(needs_program => 'that needs objdump: install it (on Debian, apt-get install binutils)')
	  unless find_program('objdump');
	return error(needs_root => 'that needs root: use sudo') if $> != 0;
	return;
}

1;
