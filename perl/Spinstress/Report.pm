package Spinstress::Report;

# Has a server make the report on a record, and tells it what is not in the runs.

use strict;
use warnings;

use List::Util qw(any uniq);

use Spinstress::Differences;
use Spinstress::Json qw(to_json from_json);
use Spinstress::Session qw(literal);

my $WIDTH = 70;

# An argument as a shell reads it, in pieces that each fit on a line, and end with a word if they can.
sub _quoted
{
	my ($word) = @_;
	my $characters = $word;

	utf8::decode($characters);
	my @pieces = $characters eq '' ? ('') : $characters =~ m{([^']{1,50}(?![^'])|[^']{1,49}[ /|]|[^']{1,50}|')}gs;
	utf8::encode($_) for @pieces;
	return map { $_ eq q{'} ? q{\\'} : m{^[\w@%+=:,./-]+\z}a ? $_ : "'$_'" } @pieces;
}

# A command over as many lines as it takes.  An option stays with its value where they fit.
sub command_text
{
	my (@words) = @_;
	my @lines = ('');

	for my $i (0 .. $#words)
	{
		my ($first, @rest) = _quoted($words[$i]);
		my $together = $words[$i] =~ /^-/ && $i < $#words && $words[ $i + 1 ] !~ /^-/ ? ' ' . (_quoted($words[ $i + 1 ]))[0] : '';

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

sub _machines
{
	my ($record) = @_;
	my @keys = uniq map { $_->{machine} // '' } @{ $record->{runs} };
	my %machines;

	for my $place (1 .. @keys)
	{
		my $key = $keys[ $place - 1 ];
		my $name = $record->{machine_names}{$key};

		$machines{$key} = { place => $place, facts => $record->{machines}{$key} // {} };
		@{ $machines{$key} }{qw(name description)} = ($name, $key =~ s/^\Q$name\E: //r) if defined $name && @keys > 1;
	}
	return \%machines;
}

# Returns the brief, the report, and the page's sections.
sub make
{
	my ($session, $record) = @_;
	my %about = (machines => _machines($record), Spinstress::Differences::describe($record));

	$about{command} = command_text(@{ $record->{command} }) if @{ $record->{command} // [] };
	$about{tuning} = \1 if $record->{tuning};
	$about{loads}{pgbench} = { worker => 'client', operations => 'transactions' };

	# A strategy from --lock is not one that the reporting server need know.
	for my $name (uniq map { $_->{strategy} =~ /^(\S+)/ } @{ $record->{runs} })
	{
		$about{gists}{$name} //= "the lock in $name.c" if any { m{(?:^|[/=])\Q$name\E\.c\z}i } @{ $record->{command} // [] };
	}

	return from_json(
		$session->query(
			sprintf 'SELECT to_json(d) FROM _spinstress_document('
			  . 'ARRAY(SELECT t FROM json_populate_recordset(NULL::spinstress_trial, %s) t), %s) d',
			map { literal(to_json($_)) } $record->{runs}, \%about));
}

1;
