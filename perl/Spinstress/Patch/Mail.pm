package Spinstress::Patch::Mail;

# Writes a mail for "git am".  It has a diff, a description of it, and the saved results that are its evidence.

use strict;
use warnings;

use Encode qw(decode encode);
use List::Util qw(any);
use POSIX qw(strftime);
use Sys::Hostname qw(hostname);

use Spinstress::Patch::Code qw(wrapped);
use Spinstress::Results::Document;
use Spinstress::Results::Saved;
use Spinstress::Results::Scripts;
use Spinstress::System qw(capture count_characters find_program inform);

my $WIDTH = 72;

# The user is asked to attach any script that has more bytes than this.
my $LONGEST_SCRIPT = 4000;

# Read the results at some paths.
sub new
{
	my ($class, @paths) = @_;
	return bless [ map { +{ path => $_, record => Spinstress::Results::Saved::load([$_], []) } } @paths ], $class;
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

# Do these results compare builds?  A CSV file does not say so, but only builds run one strategy under several labels.
sub _compares_builds
{
	my ($record, @verdicts) = @_;
	my %labels_of;

	$labels_of{ $_->{strategy} }{ $_->{label} } = 1 for @verdicts;
	return $record->{comparison} || any { keys %$_ > 1 } values %labels_of;
}

# Return the brief of some results, with a headline about this strategy.  The other candidates are kept, because
# the confidence intervals are widened for their number.
sub _evidence
{
	my ($server, $strategy, $source) = @_;
	my $record = $source->{record};
	my $runs = @{ $record->{runs} };
	my $document = Spinstress::Results::Document::make($server, $record, $runs, subject => $strategy, tuning => 0);
	my @judged = grep { defined $_->{verdict} } @{ $document->{verdicts} };

	# We cannot tell which patch a build has, so results of builds are taken on trust.
	@judged = grep { $_->{label} eq $strategy } @judged unless _compares_builds($record, @{ $document->{verdicts} });
	die qq{$source->{path} has no verdict on "$strategy": measure it with "spinstress report --pgbench"\n}
	  unless @judged;

	# Given a subject, the server recommends it only if it is faster under pgbench.
	inform(qq{The results in "$source->{path}" show no gain under pgbench. The mail quotes them as they are.\n})
	  unless defined $document->{recommended};
	return _quoted($document->{brief});
}

sub _scripts
{
	my ($self) = @_;
	my (@notes, %seen);

	for my $source (@$self)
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

# Write the mail.  %patch has the strategy, the source directory, a subject, sentences and the diff.
sub text
{
	my ($self, $server, %patch) = @_;
	my @evidence = map { _evidence($server, $patch{strategy}, $_) } @$self;
	my $opening = qq{This was measured with spinstress, which calls it "$patch{strategy}":};

	POSIX::setlocale(POSIX::LC_TIME, 'C');
	my $date = strftime('%a, %d %b %Y %H:%M:%S %z', localtime);
	my $author = _author($patch{source});
	my $description = join '  ', @{ $patch{sentences} };
	my $message = join "\n", wrapped('', $description, $WIDTH), wrapped('', $opening, $WIDTH), @evidence;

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
