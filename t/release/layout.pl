# Each folder of the source uses only those that docs/architecture.md lists before it, and no files use each other in a circle.

use strict;
use warnings;

use File::Basename qw(dirname);
use File::Find qw(find);
use List::Util qw(uniq);
use Test::More;

use Spinstress::System qw(read_file);

# These are the first cells of the page's tables, such as "src/report/model/".
my @places = read_file('docs/architecture.md') =~ m{^\| `((?:src|perl)/[\w/.]+)` \|}mg;
my %rank = map { ($places[$_] => $_) } 0 .. $#places;

sub files_in
{
	my ($directory, $pattern) = @_;
	my @files;

	find({ wanted => sub { push @files, $_ if /$pattern/ }, no_chdir => 1 }, $directory);
	return @files;
}

# Return the entry of the page that a file falls under.  Server.pm belongs with the folder Server/.
sub place_of
{
	my ($file) = @_;
	my $own_folder = $file =~ s{\.pm\z}{/}r;

	return $file if exists $rank{$file};
	return $own_folder if exists $rank{$own_folder};
	return dirname($file) . '/';
}

sub headers_of
{
	my ($file) = @_;
	my @included = read_file($file) =~ m{^#include "(\w+/[\w/.]+)"}mg;

	return grep { -f } map { "src/$_" } @included;
}

# A module counts as used wherever the code names it, even without a "use".
sub modules_of
{
	my ($file) = @_;
	my $code = read_file($file) =~ s/(?:^|\s)# .*//mgr;
	my @modules;

	for my $name (uniq $code =~ /\bSpinstress(?:::[A-Z]\w*)+/g)
	{
		my $path = 'perl/' . $name =~ s{::}{/}gr;

		# The last part of the name may be a variable.
		push @modules, (grep { -f } "$path.pm", dirname($path) . '.pm')[0] // ();
	}
	return grep { $_ ne $file } uniq @modules;
}

# Takes what each file uses, and returns the files that are on a circle or between two.
sub in_circles
{
	my (%uses) = @_;

	while (1)
	{
		my %is_used = map { ($_ => 1) } map { @$_ } values %uses;
		my @ends = grep {
				 !$is_used{$_}
			  || !grep { $uses{$_} }
			  @{ $uses{$_} }
		} keys %uses;

		last unless @ends;
		delete @uses{@ends};
	}
	return join ' ', sort keys %uses;
}

my %c_uses = map { ($_ => [ headers_of($_) ]) } files_in('src', qr/\.[ch]\z/);
my %perl_uses = map { ($_ => [ modules_of($_) ]) } files_in('perl', qr/\.pm\z/);
my %uses = (%c_uses, %perl_uses);
my @places_in_use = uniq map { place_of($_) } keys %uses;

is_deeply([ sort @places ], [ sort @places_in_use ], 'architecture.md lists every folder, and no other');

for my $place (@places)
{
	my @offences;

	for my $file (sort grep { place_of($_) eq $place } keys %uses)
	{
		my @later = grep { $rank{ place_of($_) } > $rank{$place} } @{ $uses{$file} };
		push @offences, map { "$file uses $_" } @later;
	}
	is_deeply(\@offences, [], "$place uses nothing that comes after it");
}

is(in_circles(a => ['b'], b => [qw(a c)], c => [], d => ['a']), 'a b', 'a circle would be found');
is(in_circles(%perl_uses), '', 'no Perl modules use each other in a circle');

# In C, a file and its header are one part.
my %report_uses;
for my $file (grep { m{^src/report/} } keys %c_uses)
{
	my ($part, @used) = map { s/\.[ch]\z//r } $file, @{ $c_uses{$file} };
	push @{ $report_uses{$part} }, grep { $_ ne $part } @used;
}
is(in_circles(%report_uses), '', 'nor do the files of src/report/');

done_testing();
