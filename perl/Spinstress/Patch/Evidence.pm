package Spinstress::Patch::Evidence;

# What one set of saved results shows about a patch.  It refuses results that are about something else, and introduces
# the others with what was really measured.  src/report/sections/unchecked.c adds what was not.

use strict;
use warnings;

use List::Util qw(any);

use Spinstress::Patch::BuildCheck;
use Spinstress::Results::Document;
use Spinstress::System qw(inform);
use Spinstress::Words qw(enumerated);

# What two builds are called in a mail if the user has not named them.
my %BETTER_LABELS = (A => 'unpatched', B => 'patched');

# Do these results compare builds?  A CSV file does not say so, but only builds run one strategy under several labels.
sub _compares_builds
{
	my ($record) = @_;
	my %labels_of;

	$labels_of{ $_->{strategy} }{ $_->{label} // $_->{strategy} } = 1 for @{ $record->{runs} };
	return $record->{comparison} || any { keys %$_ > 1 } values %labels_of;
}

# Change a record of two builds as if they had been given %BETTER_LABELS.
sub _relabel
{
	my ($record) = @_;
	my $command = $record->{command} // [];
	my $better = sub { $BETTER_LABELS{ $_[0] } // $_[0] };
	my @labelled = map { @{ $_ // [] } } @$record{qw(runs server_settings)}, $record->{comparison}{sides};

	$_->{label} &&= $better->($_->{label}) for @labelled;
	$record->{builds} = { map { ($better->($_) => $record->{builds}{$_}) } keys %{ $record->{builds} // {} } };
	for my $i (grep { $command->[ $_ - 1 ] eq '--set' } 1 .. $#$command)
	{
		$command->[$i] =~ s/^(\w+)(?=:)/$better->($1)/e;
	}
	push @$command, map { ('--label', $BETTER_LABELS{$_}) } sort keys %BETTER_LABELS if @$command;
	return;
}

sub _has_default_labels
{
	my ($record) = @_;
	my @labels = map { $_->{label} // '' } @{ $record->{comparison}{sides} };

	return "@labels" eq 'A B' && !$record->{sources} && !any { $_ eq '--label' } @{ $record->{command} // [] };
}

# Add a sentence to the introduction that the user should know of before sending the mail.
sub _caution
{
	my ($self, $sentence) = @_;

	inform(qq{The mail says of "$self->{path}": $sentence\n});
	push @{ $self->{introduction} }, $sentence;
	return;
}

# Find the build that has the patch, and introduce it.
sub _introduce_builds
{
	my ($self) = @_;
	my $record = $self->{record};
	my @builds = Spinstress::Patch::BuildCheck::check($record, $self->{patch});
	my ($build, @others) = sort { $b->{is_confirmed} <=> $a->{is_confirmed} || @{ $a->{doubts} } <=> @{ $b->{doubts} } }
	  grep { !$_->{objection} } @builds;

	die "$self->{path} did not measure this patch: " . join('; ', map { $_->{objection} } @builds) . "\n"
	  if @builds && !$build;

	$self->{subject} = $build->{label} if $build;
	if (!$build || !$build->{is_confirmed})
	{
		$self->{introduction} = ['These builds were compared with spinstress.'];
		return $self->_caution(
			'It was not checked that any of them has this patch, because the results lack their machine code.');
	}

	my $first = $build->{first};
	if (_has_default_labels($record))
	{
		_relabel($record);
		($first, $self->{subject}) = @BETTER_LABELS{qw(A B)};
	}
	$self->{introduction} = [
		qq{The build "$self->{subject}" was compared with "$first" by spinstress.},
		'Their machine code differs in the functions that this patch changes.',
		'Constants were not compared, so the build that was measured may have other values than this diff.'
	];
	$self->_caution($_) for @{ $build->{doubts} };
	$self->_caution('This patch could also be that of ' . enumerated(map { qq{"$_->{label}"} } @others) . '.')
	  if @others;
	return;
}

sub _introduce_strategy
{
	my ($self) = @_;
	my $patch = $self->{patch};

	$self->{introduction} =
	  [qq{These are the results of spinstress for the strategy that it calls "$patch->{strategy}".}];
	$self->_caution(q{This patch's change to the inline fast path (test=always) was not measured in a server, }
		  . 'because that takes a build.')
	  if $patch->{changes_fast_path};
	return;
}

# Takes a server, the "path" and the "record" of some results, and a patch as Spinstress::Patch::Mail::text() has it.
# The record may be changed.
sub new
{
	my ($class, $server, $source, $patch) = @_;
	my $self = bless { %$source, server => $server, patch => $patch, subject => $patch->{strategy} }, $class;

	$self->{of_builds} = _compares_builds($self->{record});
	$self->{of_builds} ? $self->_introduce_builds : $self->_introduce_strategy;
	return $self;
}

sub _document
{
	my ($self, %more) = @_;
	my $record = $self->{record};

	return Spinstress::Results::Document::make($self->{server}, $record, scalar @{ $record->{runs} }, %more);
}

# Return the part on what a search has concluded, which is the headline of its own brief.
sub _conclusion
{
	my ($self) = @_;
	my $document = $self->_document;
	my ($headline) = split /\n\n/, $document->{brief};
	my $recommends = ($document->{recommended} // '') eq $self->{subject};

	inform(qq{The search in "$self->{path}" does not recommend "$self->{subject}". The mail says so.\n})
	  unless $recommends;
	return {
		introduction => 'A search with "spinstress tune" '
		  . ($recommends ? 'recommends' : 'does not recommend')
		  . ' this change.  It concluded:',
		quotation => $headline
	};
}

# Return the parts of a mail on these results.  Each has an "introduction" and a "quotation".
#
# The brief has a headline about the patch.  The other candidates are kept, because the confidence intervals are widened
# for their number.
sub parts
{
	my ($self) = @_;
	my $record = $self->{record};
	my $document = $self->_document(subject => $self->{subject}, tuning => 0);
	my @judged = grep { defined $_->{verdict} } @{ $document->{verdicts} };

	die qq{$self->{path} has no verdict on "$self->{subject}": measure it with "spinstress }
	  . ($self->{of_builds} ? 'builds' : 'report')
	  . qq{ --pgbench"\n}
	  unless any { $self->{of_builds} || $_->{label} eq $self->{subject} } @judged;

	# Given a subject, the server recommends it only if it is faster under pgbench.
	inform(qq{The results in "$self->{path}" show no gain under pgbench. The mail quotes them as they are.\n})
	  unless defined $document->{recommended};

	# A record that joins several has lost their conclusions.
	$self->_caution('They include the finalists of a search, but not whether it recommended this change.')
	  if !$record->{tuning} && any { (($_->{command} // [])->[1] // '') eq 'tune' } @{ $record->{sources} // [] };

	return $record->{tuning} ? $self->_conclusion : (),
	  { introduction => join('  ', @{ $self->{introduction} }), quotation => $document->{brief} };
}

1;
