package Spinstress::Command::Trace;

# "spinstress trace": finds where a live server spins.

use strict;
use warnings;

use List::Util qw(max);
use Time::HiRes qw(time);

use Spinstress::Command::Progress;
use Spinstress::System qw(printable say_all);
use Spinstress::Trace::Advice;
use Spinstress::Trace::Postmaster;
use Spinstress::Trace::Probes;

sub run
{
	my ($options) = @_;
	my $seconds = $options->{seconds};

	if (my $obstacle = Spinstress::Trace::Probes::obstacle()) { die $obstacle }

	my $postmaster = Spinstress::Trace::Postmaster::choose(%$options{qw(pid dbname)});
	my $directory = Spinstress::Trace::Postmaster::data_directory($postmaster);
	my ($progress, $began) = (Spinstress::Command::Progress->new, time);
	my $tick = sub {
		my $left = max($seconds - (time - $began), 0);
		$progress->show(1 - $left / $seconds, sprintf 'tracing postmaster %d, %.0f s left', $postmaster, $left);
	};
	my $trace = Spinstress::Trace::Probes::trace($postmaster, $seconds, $tick);

	$progress->finish;
	$trace = { %$trace, seconds => $seconds, postmaster => $postmaster };
	return say_all(Spinstress::Trace::Advice::json($trace)) if $options->{json};
	return say_all(printable(Spinstress::Trace::Advice::text($trace, "The cluster in $directory")));
}

1;
