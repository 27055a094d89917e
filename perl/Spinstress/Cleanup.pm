package Spinstress::Cleanup;

# Runs some code when an object goes, or this process does, however that ends.
#
# A child waits for a pipe from us to close, which even SIGKILL does.  It leads a
# process group of its own, so that a signal to ours spares it.  Programs that
# must not outlive us can be started in that group, for the code to signal.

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

	pipe my $listen, my $lifeline or die "could not create a pipe: $!\n";
	my $pid = fork // die "could not fork: $!\n";
	if (!$pid)
	{
		close $lifeline;
		eval { _wait_and_run($listen, $code); 1 } or print {*STDERR} $@;
		POSIX::_exit(0);
	}

	POSIX::setpgid($pid, $pid);
	return bless { owner => $$, group => $pid, lifeline => $lifeline }, $class;
}

sub _wait_and_run
{
	my ($listen, $code) = @_;

	local @SIG{qw(INT TERM HUP)} = ('IGNORE') x 3;
	POSIX::setpgid(0, 0);
	chdir '/';

	# Let go of every other pipe, lest it keep a psql or another child waiting.
	# Perl still counts those descriptors as open, so they must stay taken.
	defined POSIX::close($_) and POSIX::dup2(fileno $listen, $_) for grep { $_ != fileno $listen } 3 .. 255;
	sysread $listen, my $nothing, 1;
	return $code->();
}

sub DESTROY
{
	my ($self) = @_;
	return unless $self->{owner} == $$;

	local ($?, $!) = (0, 0);
	close $self->{lifeline} if $self->{lifeline};
	waitpid $self->{group}, 0;
	return;
}

# A program that is still at work in a directory may keep it from being removed at the first try.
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

# Returns whether it is gone.
sub remove_directory
{
	my ($directory) = @_;

	remove_tree($directory, { error => \my $ignored });
	return !-e $directory;
}

# A new directory under $parent, which only we may enter.
sub make_directory
{
	my ($parent, $template) = @_;
	return
	  eval { File::Temp::tempdir($template, DIR => $parent) }
	  // die "could not make a directory in $parent: $!; set TMPDIR to another place\n";
}

my ($scratch, $scratch_cleanup);

# The directory for all temporary files.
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
	return
	  eval { File::Temp->new(DIR => scratch()) }
	  // die $scratch ? "could not make a file in $scratch: $!; set TMPDIR to another place\n" : $@;
}

# The process group for a program that writes there, and has to end before it is removed.
sub scratch_group
{
	scratch();
	return $scratch_cleanup->{group};
}

1;
