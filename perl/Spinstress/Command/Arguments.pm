package Spinstress::Command::Arguments;

# Parses a subcommand's arguments by the table in Arguments/Table.pm, and makes every check that needs no server.

use strict;
use warnings;

use Getopt::Long ();

use Spinstress::Command::Arguments::Rules;
use Spinstress::Command::Arguments::Settings;
use Spinstress::Command::Arguments::Table qw(options_of);
use Spinstress::Command::Arguments::Values;
use Spinstress::Usage qw(refuse);

# Describe an option as Getopt::Long wants it, as in "output|o=s".
sub _specification
{
	my ($row) = @_;
	my $names = join '|', $row->{name}, $row->{letter} // ();

	return $names unless $row->{value};

	my $type = ($row->{type} // '') eq 'integer' ? 'i' : 's';
	return "$names=$type" . ($row->{is_list} ? '@' : '');
}

# Return the options as they were given, by name, and then the operands.
sub _read
{
	my ($rows, @arguments) = @_;
	my $parser = Getopt::Long::Parser->new(config => [qw(no_ignore_case no_auto_abbrev)]);
	my (%given, @complaints);

	local $SIG{__WARN__} = sub { push @complaints, lcfirst $_[0] };
	$parser->getoptionsfromarray(\@arguments, \%given, 'help|h', map { _specification($_) } @$rows);
	refuse($complaints[0]) if @complaints;
	return (\%given, @arguments);
}

# Return each text that was given for an option.
sub _texts
{
	my ($row, $given) = @_;
	my $value = $given->{ $row->{name} } // return;

	return $row->{is_list} ? @$value : $value;
}

sub _conflicts
{
	my ($row, $given) = @_;
	return grep { defined $given->{$_} } sort keys %{ $row->{conflicts} // {} };
}

sub _lacks_what_it_needs
{
	my ($row, $options) = @_;
	return $row->{needs} && !$options->{ $row->{needs} };
}

# Refuse a given option that cannot go with the others.  $options also has the flags that they imply.
sub _check_combination
{
	my ($row, $given, $options) = @_;

	for my $other (_conflicts($row, $given))
	{
		my $reason = $row->{conflicts}{$other};
		refuse("give --$row->{name} or --$other, not both" . (length $reason ? ": $reason" : ''));
	}
	refuse("--$row->{name} needs --$row->{needs}") if _lacks_what_it_needs($row, $options);
	return;
}

sub _takes_default
{
	my ($row, $given, $options) = @_;
	return defined $row->{default} && !_conflicts($row, $given) && !_lacks_what_it_needs($row, $options);
}

# Return the words of a command that makes the same runs.
sub _repeating_command
{
	my ($name, $rows, $given, @operands) = @_;
	my @words = ('spinstress', $name, @operands);

	for my $row (grep { $_->{measures} } @$rows)
	{
		for my $text (_texts($row, $given))
		{
			push @words, "--$row->{name}", $row->{value} ? "$text" : ();
		}
	}
	return \@words;
}

# List the files that the repeating command names.
sub _input_files
{
	my ($rows, $given) = @_;
	my @files;

	for my $row (grep { $_->{measures} } @$rows)
	{
		for my $text (_texts($row, $given))
		{
			my $file = Spinstress::Command::Arguments::Values::file_named($row, $text) or next;
			push @files, { %$file, option => "--$row->{name}", text => $text };
		}
	}
	return \@files;
}

# Parse the arguments of a subcommand, given its row in the table.  Returns the values of its options by name, with
# their defaults, and then its operands.  If help was asked for, "help" is true.  Otherwise there are also:
#
#   command      the words of the command that repeats the runs
#   input_files  the files that this command names, each with its option, its text, its path, and any weight
#   labels       the labels of the builds, in "builds"
#   settings     the settings of --set; see Spinstress::Command::Arguments::Settings
sub parse
{
	my ($command, @arguments) = @_;

	return ({ help => "@arguments" eq '--help' }, @arguments) if $command->{is_verbatim};

	my @rows = options_of($command->{name});
	my ($given, @operands) = _read(\@rows, @arguments);
	return $given if $given->{help};

	my @given_rows = grep { defined $given->{ $_->{name} } } @rows;
	my %options = %$given;

	$options{ $_->{implies} } = 1 for grep { $_->{implies} } $command, @given_rows;
	@operands = Spinstress::Command::Arguments::Rules::operands($command->{name}, \%options, @operands);
	_check_combination($_, $given, \%options) for @given_rows;

	for my $row (@rows)
	{
		my @texts = _texts($row, \%options);

		refuse("$command->{name} needs --$row->{name}, with $row->{help}") if !@texts && $row->{is_required};
		@texts = $row->{default} if !@texts && _takes_default($row, $given, \%options);
		$options{ $row->{name} } = Spinstress::Command::Arguments::Values::value($row, @texts) if @texts;
	}

	Spinstress::Command::Arguments::Rules::check_load(\%options) if $options{pgbench};
	$options{settings} =
	  Spinstress::Command::Arguments::Settings::parse($options{set} // [], @{ $options{labels} // [] });
	$options{command} = _repeating_command($command->{name}, \@rows, $given, @operands);
	$options{input_files} = _input_files(\@rows, $given);
	return (\%options, @operands);
}

1;
