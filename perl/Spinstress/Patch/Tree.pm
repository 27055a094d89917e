package Spinstress::Patch::Tree;

# A user's source tree of PostgreSQL.  It is only ever read: changes are kept in memory, until they become a diff.

use strict;
use warnings;

use Spinstress::Cleanup qw(temp_file);
use Spinstress::Patch::Code qw(wrapped);
use Spinstress::System qw(read_file write_file capture);

sub new
{
	my ($class, $directory) = @_;
	return bless { directory => $directory, texts => {}, functions => {} }, $class;
}

sub has
{
	my ($self, $path) = @_;
	return -f "$self->{directory}/$path";
}

# Return a file with the changes so far.
sub text
{
	my ($self, $path) = @_;

	die "$self->{directory} has no $path: give --source the top of PostgreSQL's source tree\n" unless $self->has($path);
	return $self->{texts}{$path} //= $self->original($path);
}

sub original
{
	my ($self, $path) = @_;
	return read_file("$self->{directory}/$path");
}

sub changed_files
{
	my ($self) = @_;
	return grep { $self->{texts}{$_} ne $self->original($_) } sort keys %{ $self->{texts} };
}

# Note that the changes are sure to alter the machine code of an exported function.
sub alters
{
	my ($self, $function) = @_;

	$self->{functions}{$function} = 1;
	return;
}

sub altered_functions
{
	my ($self) = @_;
	my @names = sort keys %{ $self->{functions} };
	return @names;
}

sub refuse
{
	my ($self, $path, $part) = @_;
	die "the lock code in $self->{directory}/$path is not recognised"
	  . ($part ? " ($part)" : '') . ': '
	  . "start from PostgreSQL 14 or later, with no patch to that code and with Unix line ends\n";
}

# Replace the first match of a pattern in a file.  If there is none, the tree is refused.
sub replace
{
	my ($self, $path, $pattern, @new) = @_;
	my $new = join '', @new;

	$self->text($path);
	$self->{texts}{$path} =~ s/$pattern/$new/ or $self->refuse($path);
	return;
}

# Join a paragraph's lines, without the asterisks of a comment, and with two spaces after a sentence.
sub _as_one_line
{
	my ($text) = @_;

	$text =~ s/^ \*\s+//mg;
	chomp $text;
	$text =~ s/\.\n/.  /g;
	$text =~ tr/\n/ /;
	return $text;
}

# Rewrite the paragraph of a comment, or of a plain text file, that contains $words.  The code gets the
# paragraph in $_, as one line, and changes it there.  A tree without such a paragraph has nothing to correct,
# so that is no error.
sub reword
{
	my ($self, $path, $words, $code) = @_;
	my ($prefix, $line) = $path =~ /\.[ch]\z/ ? (' * ', qr/^ \*[ \t]+[^\s-].*\n/m) : ('', qr/^\S.*\n/m);
	my @paragraphs = $self->text($path) =~ /((?:$line)+)/g;

	for my $old (@paragraphs)
	{
		local $_ = _as_one_line($old);
		next if index($_, $words) < 0;

		$code->();

		# A paragraph that has become empty is removed, together with the blank comment line after it.
		return $self->replace($path, qr/\Q$old\E \*\n/, '') if $_ eq '';
		return $self->replace($path, qr/\Q$old\E/, wrapped($prefix, $_, $prefix ? 78 : 72));
	}
	return;
}

# Add #include lines for system headers, after any that the file already has.
sub include
{
	my ($self, $path, @lines) = @_;
	my $has_some = $self->text($path) =~ /^#include </m;

	return $self->replace(
		$path,
		$has_some ? qr/(?:^#include <.*\n)+\K/m : qr/^#include "postgres.h"\n\K/m,
		$has_some ? () : "\n", @lines) if @lines;
	return;
}

sub _diff
{
	my ($self, $path) = @_;
	my $new = temp_file();

	write_file($new->filename, $self->{texts}{$path});
	my ($status, $output) =
	  capture([ qw(diff -u -p -L), "a/$path", '-L', "b/$path", '--', "$self->{directory}/$path", $new->filename ]);

	die "diff failed:\n$output" if $status > 1;
	return "diff --git a/$path b/$path\n$output";
}

# Return the changes as a unified diff, which is empty if there are none.
sub diff
{
	my ($self) = @_;
	return join '', map { $self->_diff($_) } $self->changed_files;
}

1;
