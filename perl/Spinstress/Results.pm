package Spinstress::Results;

# The runs made so far, and the directory of four files that they end up in.

use strict;
use warnings;

use File::Basename qw(dirname);
use File::Path qw(make_path);
use JSON::PP ();
use POSIX qw(strftime);

use Spinstress::Page;
use Spinstress::Session qw(literal);
use Spinstress::System qw(write_file);

my $FORMAT_VERSION = 1;
my @FILES = qw(report.txt report.html results.csv results.json);
my $JSON = JSON::PP->new->canonical;

# Checks the directory, but creates nothing until there is a run to save.
sub new
{
	my ($class, $directory, $force) = @_;

	if (!defined $directory)
	{
		$directory = strftime('spinstress-results-%Y%m%d-%H%M%S', localtime);
		$directory .= '+' while -e $directory;
	}

	my $self = bless { directory => $directory, force => $force, runs => [], waits => {} }, $class;
	my $parent = $directory;
	$parent = dirname($parent) until -e $parent;
	die "cannot write results in $parent: choose another place with --output\n" unless -d $parent && -w $parent;
	$self->_check_unused;
	return $self;
}

sub _check_unused
{
	my ($self) = @_;
	die "$self->{directory} holds earlier results: choose another --output, or replace them with --force\n"
	  if !$self->{force} && grep { -e "$self->{directory}/$_" } @FILES;
	return;
}

sub _create
{
	my ($self) = @_;

	$self->_check_unused;
	make_path($self->{directory}, { error => \my $ignored });
	unlink map { "$self->{directory}/$_" } @FILES;
	return;
}

sub _trials_sql
{
	my (@runs) = @_;
	return sprintf 'jsonb_populate_recordset(NULL::spinstress_trial, %s)', literal($JSON->encode(\@runs));
}

# Add one trial to results.csv at once, so that nothing can take it away.
sub save
{
	my ($self, $session, $trial, $histogram) = @_;
	my $first = !@{ $self->{runs} };
	my $csv = $session->query(
		sprintf 'COPY (SELECT * FROM %s) TO STDOUT (FORMAT csv, HEADER %s)',
		_trials_sql($trial), $first ? 'on' : 'off');

	$self->_create if $first;
	write_file("$self->{directory}/results.csv", "$csv\n", '>>');
	push @{ $self->{runs} }, $trial;

	my $waits = $self->{waits}{ $trial->{workload} }{ $trial->{workers} }{ $trial->{candidate} } //= {};
	$waits->{ $_->{low_ns} } += $_->{count} for @{ $histogram // [] };
	return;
}

sub runs
{
	my ($self) = @_;
	return @{ $self->{runs} };
}

# This needs no server, so it works even after one has gone.
sub write_json
{
	my ($self, %about) = @_;
	write_file("$self->{directory}/results.json",
		JSON::PP->new->canonical->pretty->encode({ format_version => $FORMAT_VERSION, %about, runs => $self->{runs} }));
	return;
}

# Write both reports on these runs, and return the text.  $extra is a further
# section: its title and paragraphs.
sub write_reports
{
	my ($self, $session, $runs, $extra) = @_;
	my $trials = sprintf 'ARRAY(SELECT t FROM %s t)', _trials_sql(@$runs);
	my $text = $session->query("SELECT spinstress_report($trials)") . "\n";

	$session->query('SET client_min_messages = error');
	my @contents = $session->rows("SELECT * FROM _spinstress_contents(_spinstress_read(to_jsonb($trials)))");

	my ($title, @paragraphs) = @{ $extra // [] };
	$text .= "\n$title\n" . '=' x length($title) . "\n\n" if $title;
	for my $paragraph (@paragraphs)
	{
		$text .= $session->query(sprintf q{SELECT _spinstress_wrap(%s, '- ')}, literal($paragraph)) . "\n";
		push @contents, { section => $title, item => $paragraph };
	}

	write_file("$self->{directory}/report.txt", $text);
	write_file("$self->{directory}/report.html", Spinstress::Page::render(\@contents, $self->{waits}));
	return $text;
}

1;
