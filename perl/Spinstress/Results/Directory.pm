package Spinstress::Results::Directory;

# Collects the runs as they are made, and writes the results directory.

use strict;
use warnings;

use parent 'Spinstress::Results::Folder';

use List::Util qw(max);

use Spinstress::Results::Document;
use Spinstress::Results::Page;
use Spinstress::Results::Record;
use Spinstress::Results::Trial;
use Spinstress::System qw(append_whole inform);

my @FILES = qw(brief.txt report.txt report.html results.csv results.json);

sub new
{
	my ($class, $directory, $force) = @_;
	return bless { %{ $class->SUPER::new($directory, $force, @FILES) }, runs => [], waits => {}, whole => 0 }, $class;
}

# Add a run's waits to the combined histogram of its candidate.
sub _add_waits
{
	my ($self, $trial, $mode) = @_;
	my %key = (%$trial{qw(batch workers candidate)}, mode => $mode->{mode});
	my $sum = $self->{waits}{"@key{qw(batch candidate mode workers)}"} //= { %key, buckets => {} };

	$sum->{$_} += $mode->{$_} for grep { defined $mode->{$_} } qw(acquisitions contended);
	$sum->{wait_max_ns} = max $sum->{wait_max_ns} // 0, $mode->{wait_max_ns} if defined $mode->{wait_max_ns};
	$sum->{buckets}{$_} += $mode->{buckets}{$_} for keys %{ $mode->{buckets} // {} };
	return;
}

# Add a trial, and append it to results.csv at once, so that it survives a crash or SIGKILL.
sub add
{
	my ($self, $trial, $modes) = @_;

	push @{ $self->{runs} }, $trial;
	$self->_add_waits($trial, $_) for @{ $modes // [] };
	append_whole($self->path('results.csv'),
		($self->{in_csv} ? '' : Spinstress::Results::Trial::csv_header())
		  . Spinstress::Results::Trial::csv_lines([$trial]));
	$self->{in_csv}++;
	return;
}

# Note that every case has finished a round.  If the runs end early, the report covers those up to the last such
# point.
sub end_full_round
{
	my ($self) = @_;
	$self->{whole} = @{ $self->{runs} };
	return;
}

sub runs
{
	my ($self) = @_;
	return @{ $self->{runs} };
}

# Return the contents of results.json, given all else that is to go into it.
sub record
{
	my ($self, %about) = @_;
	return { %about, runs => $self->{runs}, waits => [ map { $self->{waits}{$_} } sort keys %{ $self->{waits} } ] };
}

sub _save_json
{
	my ($self, $record, $document) = @_;
	return $self->save('results.json', sub { Spinstress::Results::Record::text($record, $document) });
}

# Print the report on a record, and write the files.  The options are:
#
#   server   the server to make the report on
#   brief    true to print only the brief
#   scripts  the files that repeat the runs, by name
#   error    the error that ended the runs, if any; like an error in saving, it is raised only at the end
sub conclude
{
	my ($self, $record, %option) = @_;
	my $reported = my $runs = @{ $record->{runs} };
	my ($document, $csv);

	die $option{error} // "no run was made\n" unless $runs;

	# The data comes first, and needs no server.
	$self->_save_json($record) if @{ $self->{runs} };

	if ($option{error})
	{
		$reported = $self->{whole} || $runs;
		inform("Stopped early: reporting on $reported of $runs runs.\n");
	}

	$self->attempt(
		sub {
			my $await_document = Spinstress::Results::Document::begin($option{server}, $record, $reported);

			# Runs that were read from a file are not yet in results.csv.  There is time for them while the server works.
			$csv = Spinstress::Results::Trial::csv_header() . Spinstress::Results::Trial::csv_lines($record->{runs})
			  unless @{ $self->{runs} };
			$document = $await_document->();
		});
	if ($document)
	{
		$self->attempt(
			sub {
				print $document->{ $option{brief} ? 'brief' : 'report' }, "\n" and STDOUT->flush
				  or die "could not print the report: $!\n";
			});
		$self->save('brief.txt', sub { "$document->{brief}\n" });
		$self->save('report.txt', sub { "$document->{report}\n" });
		$self->_save_json($record, $document);
		$self->save('results.csv', sub { $csv }) if defined $csv;
		$self->save('report.html', sub { Spinstress::Results::Page::render(report => $document->{page}) });
	}

	$self->save_scripts(%{ $option{scripts} }) if $document || @{ $self->{runs} };

	my $made = @{ $self->{runs} };
	$self->say_what_was_saved(
		($self->{in_csv} // $made) < $made ? ('results.csv' => "($self->{in_csv} of $made runs)") : ())
	  if $document || $made;
	return $self->pass_on_errors($option{error} // ());
}

1;
