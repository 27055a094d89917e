package Spinstress::Progress;

# One line that updates on a terminal, and a plain line now and then elsewhere.

use strict;
use warnings;

use POSIX qw(isatty);
use Time::HiRes qw(time);

my $BAR_WIDTH = 10;
my $SECONDS_PER_LINE = 5;
my $shown = 0;

# Show a text, and if it is given, how far we are, from 0 to 1.  Any other message takes its place on a
# terminal.  Wrapping is off meanwhile, or a narrow one would scroll at each update.
sub show
{
	my ($text, $share) = @_;
	my $bar = defined $share ? sprintf '[%-*s] ', $BAR_WIDTH, '#' x ($share * $BAR_WIDTH + 0.5) : '';

	return print {*STDERR} "\r\e[K\e[?7l$bar$text\e[?7h\r" if isatty(2);
	return if defined $share && time - $shown < $SECONDS_PER_LINE;
	$shown = time if defined $share;
	return print {*STDERR} "$text\n";
}

sub finish
{
	return isatty(2) && print {*STDERR} "\r\e[K";
}

1;
