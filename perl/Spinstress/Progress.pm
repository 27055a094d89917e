package Spinstress::Progress;

# A progress bar on a terminal, and a plain line now and then elsewhere.

use strict;
use warnings;

use POSIX qw(ceil isatty);
use Time::HiRes qw(time);

my $BAR_WIDTH = 30;
my $SECONDS_PER_LINE = 5;

# Takes the seconds that each run is expected to last, as runs may differ widely.
sub new
{
	my ($class, @costs) = @_;
	my $self = bless { costs => \@costs, done => 0, spent => 0, total => 0, began => time, shown => time }, $class;

	$self->{total} += $_ for @costs;
	$self->{terminal} = isatty(2);
	printf {*STDERR} "%d runs to make\n", scalar @costs unless $self->{terminal};
	return $self;
}

sub advance
{
	my ($self) = @_;

	$self->{spent} += $self->{costs}[ $self->{done}++ ];
	my $share = $self->{spent} / $self->{total};
	my $seconds = ceil((time - $self->{began}) * (1 - $share) / $share);
	my $text = sprintf '%d of %d runs, %d:%02d left', $self->{done}, scalar @{ $self->{costs} },
	  $seconds / 60, $seconds % 60;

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
