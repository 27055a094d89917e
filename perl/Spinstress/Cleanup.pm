package Spinstress::Cleanup;

# Runs cleanup code when an object is destroyed or when this process ends, even if it is killed.
#
# The code runs in a child process, which waits for a pipe from this process to close.  That happens even after
# SIGKILL.  The child leads a process group of its own, so that a signal to our group does not reach it.
# Programs that must not outlive us can be started in the child's group, and the cleanup code can then signal
# them all.

use strict;
use warnings;

use Exporter qw(import);
use File::Path qw(remove_tree);
use File::Spec ();
use File::Temp ();
use POSIX ();
use Time::HiRes qw(sleep);

our @EXPORT_OK = qw(scratch scratch_group temp_file);

sub new
{
	my ($class, $code) = @_;

	pipe my $read_end, my $write_end or die "could not create a pipe: $!\n";
	my $pid = fork // die "could not fork: $!\n";
	if (!$pid)
	{
		close $write_end;
		eval { _wait_and_run($read_end, $code); 1 } or print {*STDERR} $@;
		POSIX::_exit(0);
	}

	POSIX::setpgid($pid, $pid);
	return bless { owner => $$, group => $pid, write_end => $write_end }, $class;
}

sub _wait_and_run
{
	my ($read_end, $code) = @_;

	local @SIG{qw(INT TERM HUP)} = ('IGNORE') x 3;
	POSIX::setpgid(0, 0);
	chdir '/';

	# Close all other inherited descriptors, because an open pipe would keep a psql or another child waiting.
	# Perl still believes that they are open, so each number is filled with a copy of our own pipe, to prevent
	# its reuse.
	for my $descriptor (3 .. 255)
	{
		next if $descriptor == fileno $read_end;

		my $was_open = defined POSIX::close($descriptor);
		POSIX::dup2(fileno $read_end, $descriptor) if $was_open;
	}
	sysread $read_end, my $nothing, 1;
	return $code->();
}

sub DESTROY
{
	my ($self) = @_;
	return unless $self->{owner} == $$;

	local ($?, $!) = (0, 0);
	close $self->{write_end} if $self->{write_end};
	waitpid $self->{group}, 0;
	return;
}

# Call the code until it returns true, for up to 5 seconds.  Removing a directory can fail at first, while a
# program is still writing to it.
sub keep_trying
{
	my ($code) = @_;

	for (1 .. 50)
	{
		last if $code->();
		sleep 0.1;
	}
	return;
}

# Remove a directory with its contents.  Returns whether it is gone.
sub remove_directory
{
	my ($directory) = @_;

	remove_tree($directory, { error => \my $ignored });
	return !-e $directory;
}

# Create a directory under $parent that only our user may enter, and return its path.
sub make_directory
{
	my ($parent, $template) = @_;
	return
	  eval { File::Temp::tempdir($template, DIR => $parent) }
	  // die "could not make a directory in $parent: $!; set TMPDIR to another place\n";
}

my ($scratch, $scratch_cleanup);

# Return the directory for all temporary files, creating it on first use.
sub scratch
{
	return $scratch if $scratch;

	$scratch = make_directory(File::Spec->tmpdir, 'spinstress.XXXXXX');
	$scratch_cleanup = __PACKAGE__->new(
		sub {
			kill 'TERM', -$$;
			keep_trying(sub { remove_directory($scratch) });
		});
	return $scratch;
}

sub temp_file
{
	my $directory = scratch();
	return
	  eval { File::Temp->new(DIR => $directory) }
	  // die "could not make a file in $directory: $!; set TMPDIR to another place\n";
}

# Return the process group for programs that write to the temporary directory.  They are ended before it is
# removed.
sub scratch_group
{
	scratch();
	return $scratch_cleanup->{group};
}

1;
