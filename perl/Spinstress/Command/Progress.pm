package Spinstress::Command::Progress;

# A progress bar on a terminal, and a plain line now and then elsewhere.

use strict;
use warnings;

use POSIX qw(isatty);
use Time::HiRes qw(time);

my $BAR_WIDTH = 16;
my $SECONDS_PER_LINE = 5;

sub new
{
	my ($class) = @_;
	return bless { terminal => isatty(2), shown => 0 }, $class;
}

# $share is how far we are, from 0 to 1.
sub show
{
	my ($self, $share, $text) = @_;

	if ($self->{terminal})
	{
		printf {*STDERR} "\r[%-*s] %s\e[K", $BAR_WIDTH, '#' x ($share * $BAR_WIDTH + 0.5), $text;
	}
	elsif (time - $self->{shown} >= $SECONDS_PER_LINE)
	{
		print {*STDERR} "$text\n";
		$self->{shown} = time;
	}
	return;
}

sub finish
{
	my ($self) = @_;
	print {*STDERR} "\r\e[K" if $self->{terminal};
	return;
}

1;
