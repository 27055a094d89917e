package Spinstress::Usage;

# The error for arguments that cannot be used, for which the command exits with status 2.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(refuse);

# bin/spinstress tells this error from others by its class.
sub refuse
{
	my ($message) = @_;
	chomp $message;
	die bless { message => $message }, __PACKAGE__;
}

1;
