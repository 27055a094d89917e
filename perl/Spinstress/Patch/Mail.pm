package Spinstress::Patch::Mail;

# Writes a mail for "git am".  It has a diff, a description of it, and the saved results that are its evidence.

use strict;
use warnings;

use Encode qw(decode encode);
use POSIX qw(strftime);
use Sys::Hostname qw(hostname);

use Spinstress::Patch::Code qw(wrapped);
use Spinstress::Patch::Evidence;
use Spinstress::Patch::Paths;
use Spinstress::Results::Saved;
use Spinstress::Results::Scripts;
use Spinstress::System qw(capture count_characters find_program inform);

my $WIDTH = 72;

# The user is asked to attach any script that has more bytes than this.
my $LONGEST_SCRIPT = 4000;

# Read the results at some paths.  The second list has the options whose values are files.
sub new
{
	my ($class, $paths, $file_options) = @_;
	my @sources = map { +{ path => $_, record => Spinstress::Results::Saved::load([$_], []) } } @$paths;

	return bless { sources => \@sources, file_options => $file_options }, $class;
}

# git takes a line that begins with "---" or "diff" for the end of the message, so what we quote is indented.
sub _quoted
{
	my ($text) = @_;

	$text =~ s/\A\xef\xbb\xbf//;    # a byte order mark
	$text =~ s/\r\n?/\n/g;
	$text =~ s/\s*\z/\n/a;
	$text =~ s/^(?=.)/  /mg;
	return $text;
}

# Return the paragraphs on one source of results.
sub _evidence
{
	my ($self, $server, $source, $patch) = @_;
	my $evidence = Spinstress::Patch::Evidence->new($server, $source, $patch);

	Spinstress::Patch::Paths::remove($source->{record}, @{ $self->{file_options} });
	return map { (wrapped('', $_->{introduction}, $WIDTH), _quoted($_->{quotation})) } $evidence->parts;
}

sub _scripts
{
	my ($self) = @_;
	my (@notes, %seen);

	for my $source (@{ $self->{sources} })
	{
		my %files = Spinstress::Results::Scripts::saved($source->{path});

		delete $files{$Spinstress::Results::Scripts::RUN};
		for my $name (sort keys %files)
		{
			next if $seen{$name}{ $files{$name} }++;

			my $fits = length $files{$name} <= $LONGEST_SCRIPT && defined count_characters($files{$name});

			inform("Attach $name, which the results have in $Spinstress::Results::Scripts::FOLDER/.\n") unless $fits;
			push @notes, "The load's $name:\n\n" . _quoted($files{$name}) . "\n" if $fits;
		}
	}
	return @notes;
}

# The author is the one that git would take in that tree, or else the user.
sub _author
{
	my ($directory) = @_;
	my $git = find_program('git');
	my ($name, $address) =
	  $git ? (capture([ $git, qw(var GIT_AUTHOR_IDENT) ], cwd => $directory))[1] =~ /^(.+) <(.+)> \d+ /m : ();

	if (!defined $address)
	{
		$name = getpwuid($<) // 'unknown';
		$address = "$name\@" . hostname;
		inform("git has no user.name and user.email, so the mail is from $address.\n");
	}
	$name =
	  $name =~ /[^ -~]/
	  ? encode('MIME-Q', decode('UTF-8', $name)) =~ tr/\r//dr
	  : '"' . $name =~ s/(["\\])/\\$1/gr . '"';
	return "$name <$address>";
}

# Write the mail.  %patch has the strategy, the changed tree, whether it changes_fast_path, a subject,
# sentences and the diff.
sub text
{
	my ($self, $server, %patch) = @_;
	my @evidence = map { $self->_evidence($server, $_, \%patch) } @{ $self->{sources} };

	POSIX::setlocale(POSIX::LC_TIME, 'C');
	my $date = strftime('%a, %d %b %Y %H:%M:%S %z', localtime);
	my $author = _author($patch{tree}{directory});
	my $description = join '  ', @{ $patch{sentences} };
	my $message = join "\n", wrapped('', $description, $WIDTH), @evidence;

	# The first line is the one that "git format-patch" writes, with its fixed date.
	return join '', <<"END", $message, "---\n", $self->_scripts, $patch{diff};
From 0000000000000000000000000000000000000000 Mon Sep 17 00:00:00 2001
From: $author
Date: $date
Subject: [PATCH] $patch{subject}
MIME-Version: 1.0
Content-Type: text/plain; charset=UTF-8
Content-Transfer-Encoding: 8bit

END
}

1;
