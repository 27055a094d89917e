package Spinstress::Trace::Error;

# Why a part of a trace has failed.  Decisions are made on an error's "kind", and its "message" is only shown.
#
# Spinstress::Trace::Sample::LoginFailure has the kinds of a failed connection.  The probes fail with these:
#
#   needs_root     We are not root on the server's host.
#   needs_program  bpftrace or objdump is not installed.
#   unsupported    The probes cannot work on this system.
#   failed         They were tried, and did not work.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(error);

sub error
{
	my ($kind, $message) = @_;
	return { kind => $kind, message => $message };
}

1;
