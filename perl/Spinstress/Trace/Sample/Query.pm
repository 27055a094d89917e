package Spinstress::Trace::Sample::Query;

# The text of somebody's query, made fit to show.  It comes as bytes, in any of the server's
# encodings, and may have been cut off anywhere.

use strict;
use warnings;

use Spinstress::System qw(printable);

# These follow scan.l.  Whatever is not closed goes on to the end of the text.
my $NAME = qr/[A-Za-z_\x80-\xff][\w\$\x80-\xff]*+|"[^"]*+"?|\$\d+/a;
my $COMMENT = qr{--[^\n\r]*+|(?<block>/\*(?:[^/*]++|(?&block)|/|\*(?!/))*+(?:\*/|\z))};
my $NUMBER = qr/0[xob][[:xdigit:]_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:e[-+]?[\d_]+)?/ai;
my $BOOLEAN = qr/(?:true|false)(?![\w\$\x80-\xff])/ai;
my $DOLLAR_STRING = qr/(?<tag>\$[\w\x80-\xff]*\$).*?(?:\k<tag>|\z)/as;
my $ESCAPE_STRING = qr/[Ee]'(?:[^'\\]++|\\.?|'')*+'?/s;

# A quote after a backslash ends an ordinary string, unless that session has standard_conforming_strings
# off, or the string continues an E'' string.  We cannot tell, so such a string takes all the rest.
my $STRING = qr/(?:[BbXxNn]|[Uu]&)?'(?:[^'\\]++|\\'.*|\\.?|'')*+'?/s;

my $LITERAL = qr/$ESCAPE_STRING|$STRING|$NUMBER|$BOOLEAN/;

# A text of this many bytes may have been cut off, at a place that depends on its literals.  Only its start then counts.
my ($MAY_BE_CUT, $SHAPE_OF_CUT) = (1000, 250);

# Masking is slow, and most queries recur from one sample to the next, so we cache the shapes of this many.
my $MOST_KNOWN_SHAPES = 1000;
my %known_shapes;

# The query with a question mark for each literal, and for the contents of each comment.
sub masked
{
	my ($query) = @_;
	return $query =~ s{($COMMENT)|$LITERAL|$NAME(*SKIP)(*FAIL)|$DOLLAR_STRING}{defined $1 ? '/* ? */' : '?'}ger;
}

sub _shape
{
	my ($query) = @_;
	my $shape = join ' ', grep { length } split m{(?:[-(),?\s]|/\* \? \*/)+}a, masked($query);

	return length $query < $MAY_BE_CUT ? $shape : substr $shape, 0, $SHAPE_OF_CUT;
}

# What queries have in common if they differ only in literals, comments, spacing, or the length of a list of literals.
sub shape
{
	my ($query) = @_;

	%known_shapes = () if keys %known_shapes >= $MOST_KNOWN_SHAPES;
	return $known_shapes{$query} //= _shape($query);
}

# One line of UTF-8, or undef for an empty query.
sub line
{
	my ($query) = @_;

	require Encode;
	my $line = printable(Encode::encode('UTF-8', Encode::decode('UTF-8', $query))) =~ s/\s+/ /agr =~ s/^ | \z//gr;

	return length $line ? $line : undef;
}

1;
