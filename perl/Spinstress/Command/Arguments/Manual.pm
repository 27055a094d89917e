package Spinstress::Command::Arguments::Manual;

# Writes the manual page spinstress.1 from the table, as POD, which Pod::Man then formats.  "make install" calls this.

use strict;
use warnings;

use Pod::Man;

use Spinstress::Command::Arguments::Help;
use Spinstress::Command::Arguments::Table qw(commands options_of);

my $DESCRIPTION =
	'spinstress is a PostgreSQL extension in which background workers contend for a lock with a chosen strategy for '
  . 'waiting. This command runs that microbenchmark on throwaway clusters and reports on it. It also measures real '
  . 'servers under pgbench, and traces the waits of a live one. It removes its throwaway clusters however it ends.';

sub _escaped
{
	my ($text) = @_;
	my %entities = ('<' => 'E<lt>', '>' => 'E<gt>');

	return $text =~ s/([<>])/$entities{$1}/gr;
}

# Return a POD paragraph that is shown as it is.
sub _verbatim
{
	my (@lines) = @_;
	return join "\n", map { " $_" } @lines;
}

# Return the POD paragraphs that list a subcommand's options.
sub _options
{
	my ($command) = @_;
	my @items;

	for my $row (options_of($command->{name}))
	{
		my $form = Spinstress::Command::Arguments::Help::option_form($row);
		my $description = Spinstress::Command::Arguments::Help::option_description($row);

		push @items, '=item B<' . _escaped($form) . '>', _escaped($description);
	}
	return @items ? ('=over 4', @items, '=back') : ();
}

sub _command
{
	my ($command) = @_;

	return (
		"=head2 spinstress $command->{name}",
		_verbatim(Spinstress::Command::Arguments::Help::usage_lines($command)),
		_escaped("$command->{description} For example:"),
		_verbatim(Spinstress::Command::Arguments::Help::example_line($command)),
		_options($command));
}

sub _pod
{
	my @paragraphs = (
		'=head1 NAME' => "spinstress - $Spinstress::Command::Arguments::Help::PURPOSE",
		'=head1 SYNOPSIS' => _verbatim(@Spinstress::Command::Arguments::Help::USAGE),
		'=head1 DESCRIPTION' => $DESCRIPTION,
		'=head1 COMMANDS' => (map { _command($_) } commands()),
		'=head1 ENVIRONMENT' => $Spinstress::Command::Arguments::Help::ENVIRONMENT,
		'=head1 EXIT STATUS' => $Spinstress::Command::Arguments::Help::EXIT_STATUS,
		'=head1 SEE ALSO' => 'L<pgbench(1)>, L<psql(1)>, and README.md and docs/ in the source of spinstress.');

	return join("\n\n", @paragraphs) . "\n";
}

# Return the page in roff.  $release goes into its footer, and is what "spinstress --version" prints.
sub page
{
	my ($release) = @_;

	# Without guesswork, Pod::Man 5 leaves quotes as they are, so that the examples can be pasted into a shell.
	my $formatter = Pod::Man->new(
		name => 'SPINSTRESS',
		section => 1,
		center => 'spinstress',
		release => $release,
		guesswork => 'none',
		errors => 'die');

	$formatter->output_string(\my $page);
	$formatter->parse_string_document(_pod());
	return $page;
}

1;
