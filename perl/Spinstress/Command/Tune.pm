package Spinstress::Command::Tune;

# "spinstress tune": a report whose candidates are the finalists of a search.

use strict;
use warnings;

use Spinstress::Command::Report;

sub run
{
	my ($options) = @_;
	return Spinstress::Command::Report::compare($options, tune => 1, usual_time => $options->{quick} ? '25s' : '1min');
}

1;
