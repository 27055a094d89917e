package Spinstress::Results::Scripts;

# Makes and reads the folder "repeat" of saved results.  It has run.sh, which makes the runs again, and copies
# of the files that they were made from.

use strict;
use warnings;

use File::Basename qw(basename dirname);

use Spinstress::Pgbench::Builtins;
use Spinstress::Results::Repetition;
use Spinstress::System qw(read_file);

our ($FOLDER, $RUN) = qw(repeat run.sh);

# Read the files that the command's options name, before anybody can change them.
sub new
{
	my ($class, $options) = @_;
	my $self = bless { files => { $RUN => undef }, words => {}, comments => [] }, $class;

	for my $load (grep { $_->{script} } Spinstress::Pgbench::Builtins::chosen($options))
	{
		my @set_up = @{ $load->{set_up} };

		$self->{files}{$_} = read_file(Spinstress::Pgbench::Builtins::path($_)) for $load->{script}, @set_up;
		push @{ $self->{comments} }, "# For plain pgbench, the built-in load is in $load->{script}.\n";
		push @{ $self->{comments} },
		  "# It needs -n -s $options->{scale}, and these run first with psql -v scale=$options->{scale}: @set_up\n"
		  if @set_up;
	}
	$self->_copy($_) for @{ $options->{input_files} // [] };
	return $self;
}

# Return the name for the copy of a file, which needs no quoting in a shell and is not a key of %$taken.
sub copy_name
{
	my ($path, $taken) = @_;
	my $name = basename($path) =~ s/[^\w.+-]/_/agr;

	$name = "_$name" while exists $taken->{$name};
	return $name;
}

# Keep a copy of one of the options' "input_files".
sub _copy
{
	my ($self, $file) = @_;
	my $name = copy_name($file->{path}, $self->{files});
	my $weight = ($file->{weight} // 1) == 1 ? '' : "\@$file->{weight}";

	$self->{files}{$name} = read_file($file->{path});
	$self->{words}{"$file->{option} $file->{text}"} = qq{"\$here"/$name$weight};
	return;
}

# Return the contents of each file by its name, given the record of the runs.
sub files
{
	my ($self, $record) = @_;
	my ($variables, undef, $subcommand, @words) = Spinstress::Results::Repetition::words($record);
	my @quoted = map { Spinstress::Results::Repetition::quoted($_) } @words;
	my @exports = map { 'export ' . Spinstress::Results::Repetition::quoted($_) . "\n" } @$variables;

	# Name our copies instead of the user's files.
	$quoted[$_] = $self->{words}{"$words[$_ - 1] $words[$_]"} // $quoted[$_] for 1 .. $#words;

	# Each option begins a line.
	my $arguments = join '', map { /^-/ ? " \\\n\t$_" : " $_" } @quoted;
	my $script = "#!/bin/sh\n# Repeats the runs, with any further arguments.  SPINSTRESS may name the command.\n";

	$script .= "# Add --dbname for the server that was measured.\n" if $record->{existing_server};
	$script .= join '', @{ $self->{comments} }, qq{here=\$(dirname "\$0")\n}, @exports;
	$script .= qq{exec "\${SPINSTRESS:-spinstress}" $subcommand$arguments "\$@"\n};
	return (%{ $self->{files} }, $RUN => $script);
}

# Return the files of saved results by name, given their folder or a file in it.  Only those that run.sh names count,
# because earlier results may have left others there.
sub saved
{
	my ($path) = @_;
	my $folder = (-d $path ? $path : dirname($path)) . "/$FOLDER";

	return unless -f "$folder/$RUN";

	my $script = read_file("$folder/$RUN");
	my $comments = join ' ', $script =~ /^# .*/mg;
	my @named = ($script =~ m{"\$here"/([\w.+-]+)}ag, $comments =~ /([\w-]+\.sql)/ag);
	my @plain_files = grep { !-l "$folder/$_" && -f _ } $RUN, @named;
	return map { ($_ => read_file("$folder/$_")) } @plain_files;
}

1;
