package Spinstress::Results::Repetition;

# Writes the shell commands that repeat the runs of a record.

use strict;
use warnings;

use List::Util qw(any);

my $WIDTH = 70;

# Quote an argument for a shell, in pieces that each fit on a line.  A piece ends after a word if it can, and
# never within a UTF-8 character.  Its width is measured in bytes, which is never less than its width on a
# terminal.
sub _quoted
{
	my ($word) = @_;
	my @pieces = $word eq '' ? ('') : $word =~ m{([^']{1,50}(?![^'])|[^']{1,49}[ /|]|[^']{1,50}(?![\x80-\xbf])|.)}gs;

	return map { $_ eq q{'} ? q{\\'} : m{^[\w@%+=:,./-]+\z}a ? $_ : "'$_'" } @pieces;
}

# Quote an argument for a shell, in one piece.
sub quoted
{
	my ($word) = @_;
	return join '', _quoted($word);
}

# Lay out a command over as many lines as it needs.  An option and its value stay on one line if they fit.
sub _command_text
{
	my (@words) = @_;
	my @lines = ('');

	for my $i (0 .. $#words)
	{
		my ($first, @rest) = _quoted($words[$i]);
		my $together =
		  $words[$i] =~ /^-/ && $i < $#words && $words[ $i + 1 ] !~ /^-/ ? ' ' . (_quoted($words[ $i + 1 ]))[0] : '';

		if (length "$lines[-1] $first$together" > $WIDTH - 1)
		{
			$lines[-1] .= ' \\';
			push @lines, ' ';
		}
		$lines[-1] .= " $first";

		# Within a word, the next line must not be indented.
		for my $piece (@rest)
		{
			if (length "$lines[-1]$piece" > $WIDTH - 1)
			{
				$lines[-1] .= '\\';
				push @lines, '';
			}
			$lines[-1] .= $piece;
		}
	}
	return ' ' . join "\n", @lines;
}

# Return the assignments to variables that repeat the runs of a record or of one of its sources, and then the command's words.
sub words
{
	my ($making) = @_;
	my @words = @{ $making->{command} };
	my ($seed, $environment) = (($making->{settings} // {})->{seed}, $making->{environment} // {});
	my @variables = map { "$_=" . ($environment->{$_} // '') } sort keys %$environment;

	push @words, '--seed', $seed if defined $seed && !any { $_ eq '--seed' } @words;
	return \@variables, @words;
}

sub _repetition
{
	my ($making) = @_;
	my ($variables, @words) = words($making);

	return join '', @$variables ? _command_text('env', @$variables) . " \\\n" : (), _command_text(@words),
	  $making->{existing_server} ? "\n  # Add --dbname for the server that was measured." : ();
}

# Return the commands that repeat some sources, each distinct command once.  If there are several, each is
# headed by the names of its machines.
sub text
{
	my (@sources) = @_;
	my @known = grep { @{ $_->{command} // [] } } @sources;
	my (@texts, %names);

	for my $source (@known)
	{
		my $text = _repetition($source);

		push @texts, $text unless $names{$text};
		push @{ $names{$text} }, ($source->{name} // '') =~ tr/\n/ /r;
	}
	return $texts[0] if @texts <= 1 && @known == @sources;
	return join("\n", map { '  # ' . join(', ', @{ $names{$_} }) . "\n$_" } @texts) || undef;
}

1;
