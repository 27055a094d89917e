package Spinstress::Priority;

# Lets root's trace start on a machine with many busy backends, where a fair share of
# the CPUs would make it take many seconds.  It uses no more CPU time for that.
#
# Linux may share the CPUs among sessions, before it looks at their processes.  Our
# session has the user's other programs too, so it must not stay raised for long.

use strict;
use warnings;

use Spinstress::System qw(read_file write_file);

my $NICE = -15;
my $SESSION = '/proc/self/autogroup';
my $raised_by = 0;

# A priority that somebody has chosen is left alone.
sub raise
{
	return if $> != 0;
	setpriority 0, 0, $NICE if getpriority(0, 0) == 0;
	$raised_by = $$ if eval { read_file($SESSION) =~ / nice 0$/ && (write_file($SESSION, $NICE), 1) };
	return;
}

sub lower_session
{
	write_file($SESSION, 0) if $raised_by == $$;
	$raised_by = 0;
	return;
}

END { lower_session() }

1;
