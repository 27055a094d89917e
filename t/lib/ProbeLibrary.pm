package ProbeLibrary;

# The C functions with which tests and benchmarks plant faults in a server.

use strict;
use warnings;

use File::Copy qw(cp);

# Make the functions of t/probe.so that these signatures name, through a session of a cluster.
sub create_functions
{
	my ($cluster, $session, @signatures) = @_;
	my $library = "$cluster->{directory}/probe.so";

	-e $library or cp($cluster->{installation}->build('t/probe.so') . '/t/probe.so', $library) or die "$!\n";
	chmod 0755, $library;
	$session->query("CREATE FUNCTION $_ AS '$library' LANGUAGE C") for @signatures;
	return;
}

1;
