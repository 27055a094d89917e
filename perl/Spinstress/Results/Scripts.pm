package Spinstress::Results::Scripts;

# The folder "repeat" among saved results: copies of the files that the runs were made from, and run.sh, which makes them again.

use strict;
use warnings;

use File::Basename qw(basename dirname);

use Spinstress::Pgbench::Program;
use Spinstress::Results::Repetition;
use Spinstress::System qw(read_file);

our ($FOLDER, $RUN) = qw(repeat run.sh);

# Read the files that the command's options name, before anybody can change them.
sub new
{
	my ($class, $options) = @_;
	my $self = bless { files => { $RUN => undef }, words => {} }, $class;
	my $own = $Spinstress::Pgbench::Program::OWN_LOADS{ $options->{builtin} // '' };

	$self->_copy("--lock $_", $_) for @{ $options->{lock} // [] };
	$self->_copy("--script $_", Spinstress::Pgbench::Program::split_script($_)) for @{ $options->{script} // [] };
	$self->_copy("--init $_", $_) for $options->{init} // ();
	$self->{files}{ $self->{builtin} = "$options->{builtin}.sql" } = $own->{script} if $own && $options->{pgbench};
	return $self;
}

# A copy gets a name that a shell takes as it is, and that no other has.
sub _copy
{
	my ($self, $option, $path, $weight) = @_;
	my $name = basename($path) =~ s/[^\w.+-]/_/agr;

	$name = "_$name" while exists $self->{files}{$name};
	$self->{files}{$name} = read_file($path);
	$self->{words}{$option} = qq{"\$here"/$name} . (($weight // 1) == 1 ? '' : "\@$weight");
	return;
}

# Return the contents of each file by its name, given the record of the runs.
sub files
{
	my ($self, $record) = @_;
	my ($variables, undef, $subcommand, @words) = Spinstress::Results::Repetition::words($record);
	my @quoted = map { Spinstress::Results::Repetition::quoted($_) } @words;
	my @exports = map { 'export ' . Spinstress::Results::Repetition::quoted($_) . "\n" } @$variables;

	$quoted[$_] = $self->{words}{"$words[$_ - 1] $words[$_]"} // $quoted[$_] for 1 .. $#words;
	return (
		%{ $self->{files} },
		$RUN => join '',
		"#!/bin/sh\n# Repeats the runs, with any further arguments.  SPINSTRESS may name the command.\n",
		$record->{existing_server} ? "# Add --dbname for the server that was measured.\n" : (),
		$self->{builtin} ? "# For plain pgbench, the built-in load is in $self->{builtin}.\n" : (),
		qq{here=\$(dirname "\$0")\n}, @exports,
		qq{exec "\${SPINSTRESS:-spinstress}" $subcommand}, (map { /^-/ ? " \\\n\t$_" : " $_" } @quoted), qq{ "\$@"\n});
}

# Return the same for results that were saved, given their folder or a file in it.  Earlier results may have left others there.
sub saved
{
	my ($path) = @_;
	my $folder = (-d $path ? $path : dirname($path)) . "/$FOLDER";
	my $run = -f "$folder/$RUN" ? read_file("$folder/$RUN") : return;

	return map { ($_ => read_file("$folder/$_")) } grep { !-l "$folder/$_" && -f _ } $RUN,
	  $run =~ m{(?|"\$here"/([\w.+-]+)|load is in (\w+\.sql))}ag;
}

1;
