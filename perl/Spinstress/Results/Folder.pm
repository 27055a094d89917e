package Spinstress::Results::Folder;

# The folder that a command saves its files in.
#
# A file is written whole or not at all, and one that fails does not keep the
# others from being tried.

use strict;
use warnings;

use File::Basename qw(dirname);
use File::Path qw(make_path);
use POSIX qw(strftime);

use Spinstress::Results::Scripts;
use Spinstress::System qw(write_whole inform);

# Check the directory for files of these names, but create nothing until there is something to save.
sub new
{
	my ($class, $directory, $force, @files) = @_;

	my $self = bless {
		force => $force,
		files => [ @files, "$Spinstress::Results::Scripts::FOLDER/$Spinstress::Results::Scripts::RUN" ],
		errors => [],
		unnamed => !defined $directory
	}, $class;
	my $parent = $self->{directory} = $directory // strftime('spinstress-results-%Y%m%d-%H%M%S', localtime);

	$parent = '.' if $self->{unnamed};
	$parent = dirname($parent) until -e $parent;
	die "cannot write results in $parent: choose another place with --output\n" unless -d $parent && -w $parent;
	$self->_check_unused unless $self->{unnamed};
	return $self;
}

sub _check_unused
{
	my ($self) = @_;
	die "$self->{directory} holds earlier results: choose another --output, or replace them with --force\n"
	  if !$self->{force} && grep { -e "$self->{directory}/$_" } @{ $self->{files} };
	return;
}

sub path
{
	my ($self, $file) = @_;

	if (!$self->{created})
	{
		# Of two commands that were started in the same second, only one can make the directory.
		$self->{directory} .= '+' while $self->{unnamed} && !mkdir($self->{directory}) && $!{EEXIST};
		$self->_check_unused;
		make_path($self->{directory}, { error => \my $ignored });
		unlink map { "$self->{directory}/$_" } @{ $self->{files} };
		$self->{created} = 1;
	}
	return "$self->{directory}/$file";
}

# Try one step of saving.  After an interrupt, no further step is begun.
sub attempt
{
	my ($self, $code) = @_;

	return if grep { $_ eq $Spinstress::System::INTERRUPTED } @{ $self->{errors} };
	eval { $code->(); 1 } or push @{ $self->{errors} }, $@;
	return;
}

# Try to save what some code returns.
sub save
{
	my ($self, $file, $contents) = @_;
	return $self->attempt(sub { write_whole($self->path($file), $contents->()) });
}

# Try to save the files that repeat the runs, given their contents by name.
sub save_scripts
{
	my ($self, %files) = @_;
	my ($folder, $run) = ($Spinstress::Results::Scripts::FOLDER, $Spinstress::Results::Scripts::RUN);

	return unless %files;
	$self->attempt(sub { mkdir $self->path($folder) });
	$self->save("$folder/$_", sub { $files{$_} }) for sort keys %files;
	return $self->attempt(sub { chmod 0777 & ~umask, $self->path("$folder/$run") });
}

# Name the files, each with any remark that is given for it.
sub say_what_was_saved
{
	my ($self, %remarks) = @_;
	my @saved = grep { $self->{created} && -f "$self->{directory}/$_" } @{ $self->{files} };

	return inform(
		@saved
		? "\nSaved in $self->{directory}: " . join(', ', map { join ' ', $_, $remarks{$_} // () } @saved) . "\n"
		: "\nNothing could be saved in $self->{directory}.\n");
}

# Die with the caller's error, if it gives one, or else with the first error in saving.  Any other errors are
# printed.
sub pass_on_errors
{
	my ($self, @earlier) = @_;
	my ($first, @others) = (@earlier, @{ $self->{errors} });

	inform("spinstress: $_") for grep { $_ ne $first } @others;
	die $first if defined $first;
	return;
}

1;
