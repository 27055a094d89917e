package Spinstress::Forest;

# One plot of all machines' speedups, with a row for each verdict.  Its rows are
# named in the user's words, which gnuplot must not see, so it is drawn here.

use strict;
use warnings;

use List::Util qw(max min uniq);

use Spinstress::Html qw(element);
use Spinstress::Plots;

my ($WIDTH, $LEFT, $RIGHT) = (480, 150, 465);
my ($LINE, $PER_SITE) = (20, 8);
my $LIMIT = 8;    # a greater speedup or slowdown is drawn at the edge

sub _text
{
	my ($text, $characters, %attributes) = @_;

	utf8::decode($text);
	$text = substr($text, 0, $characters - 3) . '...' if length $text > $characters;
	utf8::encode($text);
	return element('text', $text, %attributes);
}

# Takes the items of the report's plots.  Returns SVG, or nothing if there is no verdict.
sub draw
{
	my ($studies) = @_;
	my $clamp = sub { log max(min($_[0], $LIMIT), 1 / $LIMIT) };
	my @all = grep { $_->{speedup} } map { @{ $_->{points} } } @$studies or return '';
	my @logs = (-0.05, 0.05, map { $clamp->($_) } grep { $_ } map { @$_{qw(speedup ci_low ci_high)} } @all);
	my ($low, $high) = (min(@logs), max(@logs));
	my $x = sub { sprintf '%.1f', $LEFT + ($RIGHT - $LEFT) * ($clamp->($_[0]) - $low) / ($high - $low) };
	my $machines = max map { $_->{machine} } @all;
	my ($y, $rows) = ($LINE, '');

	for my $study (@$studies)
	{
		my @points = grep { $_->{speedup} } @{ $study->{points} };

		for my $workers (sort { $a <=> $b } uniq map { $_->{workers} } @points)
		{
			my @here = grep { $_->{workers} == $workers } @points;

			$y += $LINE;
			$rows .= _text("$study->{name}, $workers $study->{worker}" . ($workers == 1 ? '' : 's'), 60, x => 0, y => $y - 4, 'font-weight' => 'bold');
			for my $name (uniq map { $_->{name} } @here)
			{
				my $height = $PER_SITE * ($machines + 1);

				$rows .= _text($name, 22, x => 10, y => $y + $height / 2 + 4);
				for my $point (grep { $_->{name} eq $name } @here)
				{
					my ($colour, $marker) = Spinstress::Plots::style($point->{machine});
					my $level = $y + $PER_SITE * $point->{machine};

					$rows .= sprintf qq{<path d="M%s %d H%s" stroke="%s" stroke-width="1.5"/>\n},
					  $x->($point->{ci_low}), $level, $x->($point->{ci_high}), $colour if $point->{ci_low};
					$rows .= sprintf qq{<text x="%s" y="%.1f" fill="%s" font-size="10" text-anchor="middle">%s</text>\n},
					  $x->($point->{speedup}), $level + 3.3, $colour, $marker;
				}
				$y += $height;
				$rows .= qq{<path d="M0 $y H$WIDTH" stroke="#e4e4e4"/>\n};
			}
		}
	}

	my @tics = grep { log($_) >= $low - 1e-9 && log($_) <= $high + 1e-9 } Spinstress::Plots::speedup_tics(exp $high - $low);
	my $axis = join '', map {
		sprintf(qq{<path d="M%s %d V%d" stroke="%s"/>\n}, $x->($_), $LINE, $y, $_ == 1 ? '#000' : '#e4e4e4')
		  . element('text', "${_}x", x => $x->($_), y => $LINE - 6, 'text-anchor' => 'middle')
	} @tics;
	return qq{<svg viewBox="0 0 $WIDTH @{[ $y + 4 ]}" font-size="12" role="img">\n$axis$rows</svg>\n};
}

1;
