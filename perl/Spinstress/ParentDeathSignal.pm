package Spinstress::ParentDeathSignal;

# Makes the kernel signal another process when this object is destroyed or this process ends, even if it is
# killed.
#
# Unlike Spinstress::Cleanup, this works even if all of our processes are killed at once.  The other process
# inherits the read end of a pipe and is made its owner with F_SETOWN.  Linux signals the owner when our write
# end is closed.  On other systems this does nothing.

use strict;
use warnings;

use Fcntl qw(F_SETFL F_SETOWN O_ASYNC);
use POSIX ();

my %SIGNALS = (QUIT => POSIX::SIGQUIT, KILL => POSIX::SIGKILL);

sub new
{
	my ($class) = @_;

	pipe my $theirs, my $ours or die "could not create a pipe: $!\n";
	return bless { theirs => $theirs, ours => $ours }, $class;
}

# Return the handle that the other process has to inherit.
sub end
{
	my ($self) = @_;
	return $self->{theirs};
}

# A child that was forked without exec has inherited our end of the pipe too, and must call this to close it.
sub close_parents_end
{
	my ($self) = @_;
	close $self->{ours};
	return;
}

# Choose the process and the signal that it will get.  The kernel remembers the process itself and not its pid,
# so a later process with the same pid is never signalled.
sub set_target
{
	my ($self, $pid, $signal) = @_;

	return if $^O ne 'linux';
	fcntl $self->{theirs}, Fcntl::F_SETSIG(), $SIGNALS{$signal};
	fcntl $self->{theirs}, F_SETOWN, 0 + $pid;
	fcntl $self->{theirs}, F_SETFL, O_ASYNC;
	return;
}

1;
