package Spinstress::ParentDeathSignal;

# Has the kernel signal another process when this object goes, or we do, however that ends.
#
# Unlike a Spinstress::Cleanup, it needs no process of ours to survive.  The other process
# holds one end of a pipe, and Linux signals the owner of that end when ours is closed.
# On other systems it does nothing.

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

# The handle that the other process has to inherit.
sub end
{
	my ($self) = @_;
	return $self->{theirs};
}

# For the other process to call, if it is a fork of ours and so has our end too.
sub let_go
{
	my ($self) = @_;
	close $self->{ours};
	return;
}

# The kernel remembers the process and not its number, so no later one with that pid is hit.
sub tie_to
{
	my ($self, $pid, $signal) = @_;

	return if $^O ne 'linux';
	fcntl $self->{theirs}, Fcntl::F_SETSIG(), $SIGNALS{$signal};
	fcntl $self->{theirs}, F_SETOWN, 0 + $pid;
	fcntl $self->{theirs}, F_SETFL, O_ASYNC;
	return;
}

1;
