package ProbeLibrary;

# The C functions with which tests and benchmarks plant faults in a server.

use strict;
use warnings;

use File::Copy qw(cp);

# The functions of t/modules/planted.c.
our @PLANTED = map { "planted_$_ RETURNS int" } 'exclusive(text, int, int, int, int)', 'shared(text, int, int, int)',
  'or_wait(text, int, int, int)', 'nest(text, int, int, int)', 'private(int)', 'tranches()', 'nameless()',
  'spinlock(int)', 'spinlock_hold(int)', 'flag()';

# Those of t/modules/writes.c.
our @WRITES = map { "planted_$_ RETURNS int" } 'atomics(int, int)', 'stores(int, int)', 'read(int)', 'fill(int, int)',
  'dynamic(int)', 'guarded(int, int)', 'io(int)', 'signals()', 'children()', 'refusal()';

# Put t/modules/probe.so into a directory that servers can read, and return the SQL that makes some of its functions.
sub declarations
{
	my ($installation, $directory, @signatures) = @_;
	my $library = "$directory/probe.so";

	-e $library or cp($installation->build('t/modules/probe.so') . '/t/modules/probe.so', $library) or die "$!\n";
	chmod 0755, $library;
	return join '', map { "CREATE FUNCTION $_ AS '$library' LANGUAGE C;\n" } @signatures;
}

# Make the functions that these signatures name, through a session of a cluster.
sub create_functions
{
	my ($cluster, $session, @signatures) = @_;
	return $session->query(declarations(@$cluster{qw(installation directory)}, @signatures));
}

1;
