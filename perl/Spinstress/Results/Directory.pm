package Spinstress::Results::Directory;

# The runs made so far, and the directory of files that they end up in.
#
# A file is written whole or not at all, and one that fails does not keep the
# others from being tried.

use strict;
use warnings;

use File::Basename qw(dirname);
use File::Path qw(make_path);
use List::Util qw(max);
use POSIX qw(strftime);

use Spinstress::Results::Document;
use Spinstress::Results::Page;
use Spinstress::Results::Record;
use Spinstress::Results::Trial;
use Spinstress::System qw(write_whole append_whole inform);

my @FILES = qw(brief.txt report.txt report.html results.csv results.json);

# Check the directory, but create nothing until there is something to save.
sub new
{
	my ($class, $directory, $force) = @_;

	my $self = bless { force => $force, runs => [], waits => {}, whole => 0, unnamed => !defined $directory }, $class;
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
	  if !$self->{force} && grep { -e "$self->{directory}/$_" } @FILES;
	return;
}

sub _path
{
	my ($self, $file) = @_;

	if (!$self->{created})
	{
		# Of two commands that were started in the same second, only one can make the directory.
		$self->{directory} .= '+' while $self->{unnamed} && !mkdir($self->{directory}) && $!{EEXIST};
		$self->_check_unused;
		make_path($self->{directory}, { error => \my $ignored });
		unlink map { "$self->{directory}/$_" } @FILES;
		$self->{created} = 1;
	}
	return "$self->{directory}/$file";
}

# Add a run's waits to its candidate's, whose histograms are kept as one.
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

# Add one trial to results.csv at once, so that nothing can take it away.
sub add
{
	my ($self, $trial, $modes) = @_;

	push @{ $self->{runs} }, $trial;
	$self->_add_waits($trial, $_) for @{ $modes // [] };
	append_whole($self->_path('results.csv'),
		($self->{in_csv} ? '' : Spinstress::Results::Trial::csv_header())
		  . Spinstress::Results::Trial::csv_lines([$trial]));
	$self->{in_csv}++;
	return;
}

# Note that the runs so far make whole rounds.
sub end_lap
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

# Try one step of saving.  After an interrupt, no further step is begun.
sub _attempt
{
	my ($self, $code) = @_;

	return if grep { $_ eq $Spinstress::System::INTERRUPTED } @{ $self->{errors} };
	eval { $code->(); 1 } or push @{ $self->{errors} }, $@;
	return;
}

sub _save
{
	my ($self, $file, $contents) = @_;
	return $self->_attempt(sub { write_whole($self->_path($file), $contents->()) });
}

sub _save_json
{
	my ($self, $record, $document) = @_;
	return $self->_save('results.json', sub { Spinstress::Results::Record::text($record, $document) });
}

sub _say_what_was_saved
{
	my ($self) = @_;
	my @saved = grep { $self->{created} && -f "$self->{directory}/$_" } @FILES;
	my $runs = @{ $self->{runs} };

	s/^results\.csv\z/results.csv ($self->{in_csv} of $runs runs)/ for ($self->{in_csv} // $runs) < $runs ? @saved : ();
	inform(
		@saved
		? "\nSaved in $self->{directory}: " . join(', ', @saved) . "\n"
		: "\nNothing could be saved in $self->{directory}.\n");
	return;
}

# Print the report on a record, or with "brief" its conclusion, and write the
# files.  "server" is code that gives a server to make the report on.  An
# "error" that ended the runs, or any of ours, is passed on only at the end.
sub conclude
{
	my ($self, $record, %option) = @_;
	my $reported = my $runs = @{ $record->{runs} };
	my $document;

	die $option{error} // "no run was made\n" unless $runs;
	$self->{errors} = [];

	# The data comes first, and needs no server.
	$self->_save_json($record) if @{ $self->{runs} };

	if ($option{error})
	{
		$reported = $self->{whole} || $runs;
		inform("Stopped early: reporting on $reported of $runs runs.\n");
	}

	$self->_attempt(sub { $document = Spinstress::Results::Document::make($option{server}->(), $record, $reported) });
	if ($document)
	{
		$self->_attempt(
			sub {
				print $document->{ $option{brief} ? 'brief' : 'report' }, "\n" and STDOUT->flush
				  or die "could not print the report: $!\n";
			});
		$self->_save('brief.txt', sub { "$document->{brief}\n" });
		$self->_save('report.txt', sub { "$document->{report}\n" });
		$self->_save_json($record, $document);
		$self->_save('results.csv',
			sub { Spinstress::Results::Trial::csv_header() . Spinstress::Results::Trial::csv_lines($record->{runs}) })
		  unless @{ $self->{runs} };
		$self->_save('report.html', sub { Spinstress::Results::Page::render($document->{page}) });
	}

	$self->_say_what_was_saved if $document || @{ $self->{runs} };
	my ($first, @others) = ($option{error} // (), @{ $self->{errors} });
	inform("spinstress: $_") for grep { $_ ne $first } @others;
	die $first if defined $first;
	return;
}

1;
