package Spinstress::Progress;

# Shows progress: on a terminal as one line that is updated, and elsewhere as a plain line every few seconds.

use strict;
use warnings;

use POSIX qw(isatty);
use Time::HiRes qw(time);

my $BAR_WIDTH = 10;
my $SECONDS_PER_LINE = 5;
my $shown = 0;

# Show a text, with a progress bar if $share (from 0 to 1) is given.  On a terminal, the next message overwrites
# it.  Line wrapping is turned off while it is printed, because a narrow terminal would otherwise scroll at each
# update.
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
