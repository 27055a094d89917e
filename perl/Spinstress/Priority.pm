package Spinstress::Priority;

# Raises the scheduling priority of a trace that runs as root.  On a machine with many busy backends, it would
# otherwise take many seconds to start.  It uses no more CPU time than it would at normal priority.
#
# With autogroups, Linux divides the CPUs among sessions first, and only then among their processes.  So we
# raise our session's priority too.  That session also holds the user's other programs, so it must be lowered
# again soon.

use strict;
use warnings;

use Spinstress::System qw(read_file write_file);

my $NICE = -15;
my $SESSION = '/proc/self/autogroup';
my ($raised_by, $is_process_raised) = (0, 0);

# Raise the priority of this process and its session, unless the user has already changed it.
sub raise
{
	return if $> != 0;
	$is_process_raised = setpriority 0, 0, $NICE if getpriority(0, 0) == 0;

	# A kernel without autogroups has no such file.
	my $autogroup = eval { read_file($SESSION) } // '';
	return if $autogroup !~ / nice 0$/;
	$raised_by = $$ if eval { write_file($SESSION, $NICE); 1 };
	return;
}

sub lower_session
{
	write_file($SESSION, 0) if $raised_by == $$;
	$raised_by = 0;
	return;
}

# Undo all of raise().
sub lower
{
	setpriority 0, 0, 0 if $is_process_raised;
	$is_process_raised = 0;
	return lower_session();
}

END { lower_session() }

1;
