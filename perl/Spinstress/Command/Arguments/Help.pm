package Spinstress::Command::Arguments::Help;

# Writes "spinstress --help" and "spinstress COMMAND --help" from the table.  The manual page shares their sentences.

use strict;
use warnings;

use Text::Wrap ();

use Spinstress::Command::Arguments::Table qw(commands options_of);

our $PURPOSE = q{measure and compare strategies for waiting on PostgreSQL's locks};
our $ENVIRONMENT = 'PG_CONFIG chooses the PostgreSQL installation for throwaway clusters.';
our $EXIT_STATUS = 'The exit status is 0 on success, 1 on failure, 2 for bad arguments, and 130 after an interrupt.';
our @USAGE = ('spinstress COMMAND [ARGUMENT]...', 'spinstress COMMAND --help', 'spinstress --help | --version');

my $WIDTH = 79;

# The column in which the descriptions of options begin.
my $DESCRIPTION_COLUMN = 25;

sub _wrapped
{
	my ($first_prefix, $prefix, $text) = @_;

	## no critic (ProhibitPackageVars)
	local ($Text::Wrap::columns, $Text::Wrap::unexpand) = ($WIDTH + 1, 0);
	return Text::Wrap::wrap($first_prefix, $prefix, $text) . "\n";
}

sub _block
{
	my ($heading, @lines) = @_;
	return "$heading:\n" . join '', map { "  $_\n" } @lines;
}

sub usage_lines
{
	my ($command) = @_;
	return map { "spinstress $command->{name} $_" } @{ $command->{usage} };
}

sub example_line
{
	my ($command) = @_;
	return "spinstress $command->{name} $command->{example}";
}

# Return how an option is written, as in "-o, --output DIR".
sub option_form
{
	my ($row) = @_;
	my $short = $row->{letter} ? "-$row->{letter}, " : '';

	return join ' ', "$short--$row->{name}", $row->{value} // ();
}

# Return what an option does, with its choices and its default.
sub option_description
{
	my ($row) = @_;
	my $default = $row->{default} // $row->{usually};
	my $text = $row->{help};

	$text .= ': ' . join ', ', $row->{choices}->() if $row->{choices};
	$text .= '; may be repeated' if $row->{is_list};
	$text .= " (default: $default)" if defined $default;
	return $text;
}

sub _option_lines
{
	my ($row) = @_;
	my $form = '  ' . option_form($row) . '  ';
	my $indent = ' ' x $DESCRIPTION_COLUMN;
	my $description = option_description($row);

	return _wrapped(sprintf('%-*s', $DESCRIPTION_COLUMN, $form), $indent, $description)
	  if length $form <= $DESCRIPTION_COLUMN;
	return '  ' . option_form($row) . "\n" . _wrapped($indent, $indent, $description);
}

sub overview
{
	my @summaries = map { sprintf '%-9s %s', @$_{qw(name summary)} } commands();

	return join "\n", "spinstress: $PURPOSE\n", _block('Usage', @USAGE), _block('Commands', @summaries),
	  _wrapped('', '', "$ENVIRONMENT $EXIT_STATUS");
}

# Return the help of a subcommand, given its row in the table.
sub of_command
{
	my ($command) = @_;
	my @paragraphs = (
		_block('Usage', usage_lines($command)),
		_wrapped('', '', $command->{description}),
		_block('Example', example_line($command)));
	my $section = '';

	for my $row (options_of($command->{name}))
	{
		push @paragraphs, "$row->{section}:\n" if $row->{section} ne $section;
		$section = $row->{section};
		$paragraphs[-1] .= _option_lines($row);
	}
	return join "\n", @paragraphs;
}

1;
