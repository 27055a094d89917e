package Spinstress::Command::Arguments::Rules;

# The checks that a row of the table cannot express, because they concern several values or a command's operands.
# Operands are the arguments that are not options.

use strict;
use warnings;

use List::Util qw(max none uniq);

use Spinstress::Command::Arguments::Table qw(options_of);
use Spinstress::System qw(capture);
use Spinstress::Usage qw(refuse);

my @DEFAULT_LABELS = ('A' .. 'Z');

# These take the options and the operands, and return the operands that the subcommand gets.
my %OPERAND_RULES = (report => \&_report, builds => \&_builds, patch => \&_patch);

sub _check_labels
{
	my ($labels, $count, $what) = @_;

	return unless $labels;
	refuse("give --label once for each $what, or not at all") if @$labels != $count;
	refuse('labels must differ') if uniq(@$labels) != @$labels;
	return;
}

# With --dbname, a stray operand may be a part of the password, so it is not quoted.
sub _no_operands
{
	my ($options, @operands) = @_;

	return unless @operands;
	refuse('unexpected argument: if it belongs to --dbname, put the whole connection string in quotes')
	  if defined $options->{dbname};
	return refuse("unexpected argument \"$operands[0]\"");
}

# With --from, the operands are further paths for it.
sub _report
{
	my ($options, @operands) = @_;

	return _no_operands($options, @operands) unless $options->{from};
	for my $row (grep { $_->{measures} } options_of('report'))
	{
		refuse("--from makes no runs, so it cannot go with --$row->{name}") if defined $options->{ $row->{name} };
	}
	push @{ $options->{from} }, @operands;
	return _check_labels($options->{label}, scalar @{ $options->{from} }, 'path');
}

sub _builds
{
	my ($options, @pg_configs) = @_;
	my $most = @DEFAULT_LABELS;

	refuse("builds takes the paths of 2 to $most pg_config programs")
	  if @pg_configs < 2 || @pg_configs > $most;
	_check_labels($options->{label}, scalar @pg_configs, 'build');
	$options->{labels} = $options->{label} // [ @DEFAULT_LABELS[ 0 .. $#pg_configs ] ];
	return @pg_configs;
}

sub _patch
{
	my (undef, @strategies) = @_;

	refuse('patch takes one strategy, in quotes if it has options') if @strategies != 1 || $strategies[0] =~ /\|/;
	return @strategies;
}

# Check a subcommand's operands against the options as they were given, and return those that it gets.
sub operands
{
	my ($name, $options, @operands) = @_;
	my $rule = $OPERAND_RULES{$name} // \&_no_operands;

	return $rule->($options, @operands);
}

sub _check_open_files
{
	my ($clients) = @_;
	my @raise_limit = Spinstress::Pgbench::Program::with_files_for($clients) or return;
	my ($status) = capture([ @raise_limit, 'true' ]);

	refuse("pgbench needs an open file for each of $clients clients, and some more: raise the hard limit (ulimit -Hn)")
	  if $status != 0;
	return;
}

# Check that pgbench can run the load that the converted options describe, and give it its default scale.
sub check_load
{
	my ($options) = @_;

	# This module is loaded only when it is needed, so that a trace starts quickly.
	require Spinstress::Pgbench::Program;
	my $option = $options->{script} ? 'script' : 'builtin';
	my @weights = map { (Spinstress::Pgbench::Program::split_script($_))[1] } @{ $options->{$option} };

	refuse('measuring under pgbench needs Linux') if $^O ne 'linux';
	refuse("--$option: the weights must not all be 0") if none { $_ > 0 } @weights;
	_check_open_files(max(@{ $options->{workers} })) if $options->{workers};
	$options->{scale} //= Spinstress::Pgbench::Builtins::default_scale($options);
	return;
}

1;
