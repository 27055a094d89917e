package Spinstress::Command::Psql;

# "spinstress psql": a prompt on a throwaway cluster.

use strict;
use warnings;

use Getopt::Long ();
use List::Util qw(any);
use POSIX qw(isatty);

use Spinstress::Server;
use Spinstress::Server::Installation;
use Spinstress::System qw(spawn reap on_interrupt);

# psql's options that take a value, apart from --pset.  We must know them, or a value could be taken for options.
my @PSQL_OPTIONS_WITH_VALUE = qw(command|c dbname|d file|f field-separator|F host|h log-file|L output|o port|p
  record-separator|R table-attr|T username|U variable|set|v);

# Do psql's arguments turn off the headers, or say whether rows are expanded?  The formats other than the aligned one
# need no care, because expanded=auto has no effect on them.
sub chooses_layout
{
	my (@arguments) = @_;
	my $parser = Getopt::Long::Parser->new(config => [qw(bundling no_ignore_case permute)]);
	my @with_value = map { "$_=s" } @PSQL_OPTIONS_WITH_VALUE;
	my %given;

	# Unknown options are for psql to judge.
	local $SIG{__WARN__} = sub { };
	$parser->getoptionsfromarray(\@arguments, \%given, qw(tuples-only|t expanded|x pset|P=s@), @with_value);

	return 1 if $given{'tuples-only'} || $given{expanded};
	return any { /^(?:x|expanded|vertical|t|tuples_only)(?:=|\z)/ } @{ $given{pset} // [] };
}

sub run
{
	my ($options, @arguments) = @_;
	my $installation = Spinstress::Server::Installation->new($options->{pg_config});
	my $server = Spinstress::Server->throwaway($installation, [1024], max_connections => 100);

	# A run's result has over 20 columns, so on a terminal, show a row that does not fit with a line for each column.
	unshift @arguments, '--pset=expanded=auto' if isatty(1) && !chooses_layout(@arguments);
	my $psql = spawn([ $installation->program('psql'), @arguments ], env => $server->{cluster}->env);

	# Ctrl-C is for psql, which cancels its query.
	local @SIG{qw(INT TERM HUP)} = on_interrupt(sub { kill 'TERM', $psql });
	local $SIG{INT} = 'IGNORE';
	return reap($psql);
}

1;
