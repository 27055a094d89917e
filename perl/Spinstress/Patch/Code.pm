package Spinstress::Patch::Code;

# Lays out C as PostgreSQL does.

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(max pairmap);
use POSIX qw(ceil);
use Text::Wrap ();

our @EXPORT_OK = qw(wrapped comment indented block padded constants);

my ($TAB_WIDTH, $VALUE_COLUMN) = (4, 32);

# Fill lines of up to 78 columns, each behind a prefix.
sub wrapped
{
	my ($prefix, $text, $width) = @_;

	## no critic (ProhibitPackageVars)
	local ($Text::Wrap::columns, $Text::Wrap::unexpand, $Text::Wrap::huge) = (1 + ($width // 78), 0, 'overflow');
	return Text::Wrap::wrap($prefix, $prefix, $text) =~ s/ +$//mgr . "\n";
}

# Return a C comment, wrapped for a place that is indented by $depth tabs.  The caller adds the indentation.
sub comment
{
	my ($text, $depth) = @_;
	my $width = 78 - $TAB_WIDTH * ($depth // 0);

	return "/* $text */\n" if $depth && length $text <= $width - 6;
	return "/*\n" . wrapped(' * ', $text, $width) . " */\n";
}

sub indented
{
	my (@code) = @_;
	return join('', @code) =~ s/^(?=[^#\n])/\t/mgr;
}

sub block
{
	my ($head, @code) = @_;
	return "$head\n{\n" . indented(@code) . "}\n";
}

# Add tabs to the start of a line, up to the column in which values and comments stand, or at least one.
sub padded
{
	my ($text) = @_;
	my $width = 0;

	$width += $_ eq "\t" ? $TAB_WIDTH - $width % $TAB_WIDTH : 1 for split //, $text;
	return $text . "\t" x max(ceil(($VALUE_COLUMN - $width) / $TAB_WIDTH), 1);
}

# Return #define lines for pairs of names and values, under a comment that explains them.
sub constants
{
	my ($explanation, @pairs) = @_;
	my @lines = pairmap { padded("#define $a") . "$b\n" } @pairs;

	return join '', comment($explanation), @lines, "\n";
}

1;
