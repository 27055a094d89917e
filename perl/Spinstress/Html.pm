package Spinstress::Html;

# Puts text into HTML or SVG, where it stays text.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(escape element);

sub escape
{
	my ($text) = @_;
	return $text =~ s/([&<>"'])/'&#' . ord($1) . ';'/ger;
}

# An attribute that is undefined is left out.
sub element
{
	my ($tag, $text, %attributes) = @_;
	my $attributes = join '', map { sprintf ' %s="%s"', $_, escape($attributes{$_}) } grep { defined $attributes{$_} } sort keys %attributes;

	return "<$tag$attributes>" . escape($text) . "</$tag>\n";
}

1;
