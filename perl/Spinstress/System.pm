package Spinstress::System;

# Files and child processes.  Nothing here goes through a shell.

use strict;
use warnings;

use Exporter qw(import);
use Fcntl qw(F_SETFD);
use POSIX ();

use Spinstress::Progress;

our @EXPORT_OK = qw(read_file proc_file write_file write_whole append_whole find_program spawn capture run reap
  as_user on_interrupt printable count_characters inform say_all);

our $INTERRUPTED = "interrupted\n";

sub read_file
{
	my ($path) = @_;
	open my $file, '<:raw', $path or die "could not read $path: $!\n";
	local $/ = undef;
	my $contents = <$file>;
	close $file;
	return $contents // '';
}

# Read one of a process's files in /proc, which is empty if the process has gone.
sub proc_file
{
	my ($pid, $name) = @_;
	return eval { read_file("/proc/$pid/$name") } // '';
}

# Write a file.  The mode is '>' by default; '>>' appends.
sub write_file
{
	my ($path, $contents, $mode) = @_;
	open my $file, $mode // '>', $path or die "could not write $path: $!\n";
	print {$file} $contents;
	close $file or die "could not write $path: $!\n";
	return;
}

# Replace a file, or leave it as it was.
sub write_whole
{
	my ($path, $contents) = @_;
	my $partial = "$path.partial";

	return if eval { write_file($partial, $contents); rename $partial, $path or die "could not write $path: $!\n" };
	my $error = $@;
	unlink $partial;
	die $error =~ s/\Q$partial\E/$path/r;
}

# Add all of a text to a file, or none of it.
sub append_whole
{
	my ($path, $contents) = @_;
	my $size = -s $path;

	return if eval { write_file($path, $contents, '>>'); 1 };
	my $error = $@;
	if ($size)
	{
		truncate $path, $size;
	}
	else
	{
		unlink $path;
	}
	die $error;
}

# Return the values for @SIG{qw(INT TERM HUP)} that install this handler.  If SIGHUP is ignored, as under nohup,
# it stays ignored.  SIGINT is always handled, although a shell script starts its background jobs with it
# ignored.
sub on_interrupt
{
	my ($handler) = @_;
	return ($handler, $handler, ($SIG{HUP} // '') eq 'IGNORE' ? 'IGNORE' : $handler);
}

# Replace the control characters in UTF-8 text with spaces, except for line breaks, so that it is safe to print
# on a terminal.
sub printable
{
	my ($text) = @_;
	return $text =~ s{
		  [\x00-\x09\x0b-\x1f\x7f]    # ASCII controls
		| \xc2[\x80-\x9f]             # U+0080 to U+009F, the C1 controls
		| \xe2\x80[\xa8-\xae]         # U+2028 to U+202E, separators and changes of direction
		| \xe2\x81[\xa6-\xa9]         # U+2066 to U+2069, directional isolates
	}{ }gxr;
}

# Count the characters of a text; undef if it is not UTF-8.
sub count_characters
{
	my ($text) = @_;
	return utf8::decode($text) ? length $text : undef;
}

# Print a message for the user on standard error.
sub inform
{
	my (@text) = @_;
	my $text = printable(join '', @text);

	Spinstress::Progress::finish() if length $text;
	print {*STDERR} $text;
	return;
}

# Print the output, and return the exit status of success.
sub say_all
{
	my ($text) = @_;
	print $text and STDOUT->flush or die "could not print: $!\n";
	return 0;
}

sub find_program
{
	my ($name) = @_;
	my ($path) = grep { -f && -x } map { "$_/$name" } split /:/, $ENV{PATH} // '';
	return $path;
}

# Start a command, and return its pid.  Options: env (replaces %ENV), cwd, user
# ([uid, gid]), group (a process group to join), the handles stdin, stdout and
# stderr, and inherit (a further handle that it is to have).
sub spawn
{
	my ($command, %option) = @_;
	my $pid = fork // die "could not fork: $!\n";
	return $pid if $pid;

	# The child must never return into its parent's code.
	eval {
		local %ENV = %{ $option{env} // \%ENV };
		local @SIG{qw(INT TERM HUP PIPE XFSZ)} = (on_interrupt('DEFAULT'), 'DEFAULT', 'DEFAULT');
		my %descriptor = (stdin => 0, stdout => 1, stderr => 2);
		POSIX::dup2(fileno $option{$_}, $descriptor{$_}) for grep { $option{$_} } keys %descriptor;
		fcntl $option{inherit}, F_SETFD, 0 if $option{inherit};
		chdir $option{cwd} or die "$option{cwd}: $!\n" if $option{cwd};
		POSIX::setpgid(0, $option{group}) if $option{group};
		_become(@{ $option{user} }) if $option{user};

		local $SIG{__WARN__} = sub { };
		exec { $command->[0] } @$command or die "$!\n";
	} or print {*STDERR} "could not run $command->[0]: $@";
	return POSIX::_exit(127);
}

sub _become
{
	my ($uid, $gid) = @_;

	$) = "$gid $gid";    ## no critic (RequireLocalizedPunctuationVars)
	POSIX::setgid($gid);
	POSIX::setuid($uid);
	die "could not give up root: $!\n" if $< != $uid || $> != $uid;
	return;
}

# Call some code with the rights of a user, given as [uid, gid].  If that is undef, keep our own rights.
sub as_user
{
	my ($user, $code) = @_;
	return $code->() unless $user;

	local $) = "$user->[1] $user->[1]";
	local $> = $user->[0];
	die "could not give up root: $!\n" if $> != $user->[0];
	return $code->();
}

# Wait for a child, and return its status as a shell would.
sub reap
{
	my ($pid) = @_;
	waitpid $pid, 0;
	return $? & 127 ? 128 + ($? & 127) : $? >> 8;
}

# Run a command to its end.  Returns its status, and all that it printed.
sub capture
{
	my ($command, %option) = @_;

	# Use a pipe and not a file, which would lose the message that says that the disk is full.
	pipe my $from, my $to or die "could not create a pipe: $!\n";
	my $pid = spawn($command, stdout => $to, stderr => $to, %option);
	close $to;
	my $output = do { local $/ = undef; <$from> };
	return (reap($pid), $output // '');
}

# Run a command that must succeed, and return what it printed.
sub run
{
	my ($command, %option) = @_;
	my ($status, $output) = capture($command, %option);
	die "$command->[0] failed:\n$output" =~ s/\n*\z/\n/r if $status != 0;
	return $output;
}

1;
