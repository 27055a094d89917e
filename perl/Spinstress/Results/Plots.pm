package Spinstress::Results::Plots;

# The plots, drawn by gnuplot.  Only numbers reach it: the page adds the legends
# and the names, which hold the user's text.

use strict;
use warnings;
use feature qw(state);

use List::Util qw(max min sum0 uniq);

use Spinstress::Cleanup qw(temp_file);
use Spinstress::System qw(read_file write_file run);

# Okabe and Ito's palette for colour-blind readers, without its pale yellow.
my @COLOURS = ('#000000', '#0072B2', '#D55E00', '#009E73', '#CC79A7', '#E69F00', '#56B4E9');

# gnuplot's point types, and the characters that look like them.
my @MARKERS = (
	[ 7, 0x25CF ],
	[ 5, 0x25A0 ],
	[ 9, 0x25B2 ],
	[ 13, 0x25C6 ],
	[ 11, 0x25BC ],
	[ 6, 0x25CB ],
	[ 4, 0x25A1 ],
	[ 8, 0x25B3 ],
	[ 12, 0x25C7 ],
	[ 10, 0x25BD ]);

# One lock that collapses would otherwise squash all the others.
my $LOWEST_SPEEDUP = 1 / 8;

# In characters.
my $LEFT_MARGIN = 7.5;

my $PREAMBLE = <<"END";
set terminal svg size 480,310 dynamic noenhanced font 'sans-serif,14'
unset key
set border 3 linecolor '#666666'
set tics nomirror out scale 0.5, 0 textcolor '#333333'
set grid ytics linetype 1 linecolor '#e4e4e4'
set errorbars 0.8
set tmargin 1.3
set rmargin 2.5
set lmargin $LEFT_MARGIN
set bmargin 3.2
set xlabel offset 0, 0.5
END

# A candidate's colour, and its marker as an HTML character.
sub style
{
	my ($candidate) = @_;
	return ($COLOURS[ ($candidate - 1) % @COLOURS ], "&#$MARKERS[ ($candidate - 1) % @MARKERS ][1];");
}

# $series maps each candidate or machine to its points; @layers are gnuplot's "with" clauses.
sub _draw
{
	my ($settings, $series, @layers) = @_;
	my $script = $PREAMBLE . $settings;
	my @plots;

	for my $candidate (sort { $b <=> $a } keys %$series)
	{
		my ($colour) = style($candidate);
		my $marker = $MARKERS[ ($candidate - 1) % @MARKERS ][0];

		$script .= "\$s$candidate << EOD\n" . join('', map { "@$_\n" } @{ $series->{$candidate} }) . "EOD\n";
		push @plots,
		  map { "\$s$candidate $_ linecolor '$colour' linewidth 1.6 pointtype $marker pointsize 0.7" } @layers;
	}
	return unless @plots;

	my ($input, $output) = (temp_file(), temp_file());
	write_file($input->filename, $script . 'plot ' . join(', ', @plots) . "\n");

	# GNUTERM would make it open a display before it has read the first line.
	my %env = %ENV{ grep { !/^GNU(?:TERM|PLOT_LIB)/ } keys %ENV };
	run([ 'gnuplot', '--default-settings', $input->filename ], stdout => $output, env => \%env);
	return _inline(read_file($output->filename));
}

# Make an SVG file fit to stand in a page beside others.
sub _inline
{
	my ($svg) = @_;
	state $drawn = 0;
	my $prefix = 'p' . ++$drawn;

	$svg =~ s/\A.*?(?=<svg)//s;
	$svg =~ s{<(title|desc)>.*?</\1>}{}gs;
	$svg =~ s/\s+xmlns(:\w+)?="[^"]*"//g;
	$svg =~ s/(\bid=["']|href=["']\#|url\(\#)/$1$prefix/g;
	return $svg;
}

# Plot the points that $values gives for each row (y, and perhaps low and high)
# against workers.  Candidates stand a little apart, so that all can be seen.
sub _against_workers
{
	my ($study, $axis, $settings, $values) = @_;
	my $cpus = $axis->{cpus};
	my @counts = sort { $a <=> $b } uniq map { $_->{workers} } @$study;
	my $candidates = max map { $_->{candidate} } @$study;
	my ($from, $to) = ($counts[0] / 1.25, $counts[-1] * 1.25);
	my $spread = min(0.012 * log($to / $from), 0.3 / $candidates);
	my (%series, $has_bars);

	for my $row (@$study)
	{
		my @values = $values->($row) or next;
		my $x = $row->{workers} * exp($spread * ($row->{candidate} - ($candidates + 1) / 2));

		push @{ $series{ $row->{candidate} } }, [ $x, @values ];
		$has_bars = @values > 1;
	}

	$settings .= sprintf "set logscale x 2\nset xrange [%f:%f]\nset xtics (%s)\nset xlabel '%s'\n",
	  $from, $to, join(',', @counts), $axis->{label};
	$settings .= <<"END" if $cpus && $cpus > $from && $cpus < $to;
set arrow from $cpus, graph 0 to $cpus, graph 1 nohead dashtype 2 linecolor '#888888' back
set label '$cpus CPU@{[ $cpus == 1 ? '' : 's' ]}' at $cpus, graph 1 center offset 0, 0.5 textcolor '#666666'
END
	return _draw($settings, \%series, $has_bars ? 'with yerrorlines' : 'with linespoints');
}

sub _si
{
	my ($value) = @_;
	my $thousands = grep { $value >= 1000**$_ } 1 .. 3;
	return $value / 1000**$thousands . ('', qw(k M G))[$thousands];
}

sub throughput
{
	my ($study, $axis) = @_;
	my $values = sub {
		my ($row) = @_;
		return $row->{median_ns} ? map { 1e9 / $_ } @$row{qw(median_ns q3_ns q1_ns)} : ();
	};
	my $top = 1.05 * max 1, map { $values->($_) } @$study;
	my ($step) = grep { $top / $_ <= 7 } map { (10**$_, 2 * 10**$_, 5 * 10**$_) } 0 .. 19;
	my $tics = join ',', map { sprintf q{'%s' %s}, _si($_ * $step), $_ * $step } 0 .. 7;

	return _against_workers($study, $axis, "set yrange [0:$top]\nset ytics ($tics)\n", $values);
}

# A speedup and the ends of its interval, if there is one.
sub _speedups
{
	my ($point) = @_;
	return $point->{speedup}
	  ? map { max($_ // $point->{speedup}, $LOWEST_SPEEDUP) } @$point{qw(speedup ci_low ci_high)}
	  : ();
}

# The settings for speedups on the axis "y" or "x2", which is at the top, with a line at 1.
sub _speedup_axis
{
	my ($axis, @points) = @_;
	my @all = (0.97, 1.03, map { _speedups($_) } @points);
	my ($low, $high) = (min(@all), max(@all));
	my $span = $high / $low;
	my $tics =
	  join ',',
	  $span > 4 ? map { 2**$_ } -3 .. 20
	  : $span > 1.6 ? (0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3, 4)
	  : map { $_ / ($span > 1.2 ? 10 : 50) } 5 .. 80;
	my $line = $axis eq 'y' ? 'graph 0, first 1 to graph 1, first 1' : 'second 1, graph 0 to second 1, graph 1';

	return sprintf <<"END", $low / $span**0.05, $high * $span**0.05;
set logscale $axis
set ${axis}range [%f:%f]
set ${axis}tics ($tics)
set format $axis '%%gx'
set arrow from $line nohead linecolor '#000000' back
END
}

sub speedup
{
	my ($study, $axis) = @_;
	return _against_workers($study, $axis, _speedup_axis('y', @$study), \&_speedups);
}

# Speedups in rows, each of which has some machines' points, or is a heading.  They are named "row 0" and so on.
sub forest
{
	my (@rows) = @_;
	my ($y, $settings, %series) = (0, '');

	for my $i (0 .. $#rows)
	{
		my @points = @{ $rows[$i] };
		my $height = max(@points + 1, 3);

		$settings .= sprintf "set label 'row $i' at character %d, first %f%s\n", @points ? 1 : 0, $y + $height / 2,
		  @points ? '' : " font 'sans-serif:Bold'";
		for my $place (0 .. $#points)
		{
			my ($speedup, @interval) = _speedups($points[$place]);
			push @{ $series{ $points[$place]{machine} } },
			  [ $speedup, $y + $height * ($place + 1) / (@points + 1), @interval ];
		}
		$y += $height;
	}

	return _draw(_speedup_axis('x2', map { @$_ } @rows) . <<"END", \%series, 'axes x2y1 with xerrorbars');
set terminal svg size 480, 40 + 8 * $y dynamic font 'sans-serif,12'
set yrange [$y:0]
unset xtics
unset ytics
set grid x2tics noytics
set border 4
set lmargin 22
set tmargin 2
set bmargin 0.5
$settings
END
}

sub switches
{
	my ($study, $axis) = @_;
	my $top = 2 * max 5, map { $_->{switches_per_s} // 0 } @$study;

	return _against_workers(
		$study, $axis,
		"set logscale y\nset yrange [0.7:$top]\nset format y '%.0s%c'\n",
		sub { defined $_[0]{switches_per_s} ? max($_[0]{switches_per_s}, 1) : () });
}

# $waits maps each candidate to the counts of its histogram, by bucket.
sub waits
{
	my ($waits) = @_;
	my (%series, @times, @shares);

	for my $candidate (keys %$waits)
	{
		my $counts = $waits->{$candidate};
		my $remaining = my $total = sum0 values %$counts;
		my $marked = 0;

		# Most acquisitions wait for nothing, which a logarithmic axis has no place for.
		$remaining -= $counts->{0} // 0;
		for my $ns (sort { $a <=> $b } grep { $_ > 0 } keys %$counts)
		{
			push @times, $ns;
			push @shares, $remaining / $total;

			# A marker on every bucket would hide the line.
			my $mark = $times[-1] >= 2.5 * $marked;
			$marked = $times[-1] if $mark;
			push @{ $series{$candidate} }, [ $times[-1], $shares[-1], $mark ? $shares[-1] : 'NaN' ];
			$remaining -= $counts->{$ns};
		}
	}
	return unless @times;

	my @units = qw(ns us ms s);
	my $step = max(@times) / min(@times) > 1e5 ? 2 : 1;
	my $xtics = join ',',
	  map { sprintf q{'%d%s' 1e%d}, 10**($_ % 3), $units[ $_ / 3 ], $_ } grep { ($_ - 1) % $step == 0 } 0 .. 11;
	my $ytics = join ',', map { sprintf q{'%.*f%%%%' 1e-%d}, max($_ - 2, 0), 100 / 10**$_, $_ } 0 .. 9;

	# The smallest share has the longest label, with one more character for each power of ten.
	my $bottom = min(@shares, 0.1) / 1.5;
	my $margin = max($LEFT_MARGIN, 3 + int(-log($bottom) / log 10));

	return _draw(
		sprintf(
			"set logscale xy\nset xrange [%f:%f]\nset yrange [%g:1.4]\nset xtics (%s)\nset ytics (%s)\n"
			  . "set lmargin $margin\nset xlabel 'wait'\n",
			min(@times, 14) / 1.5,
			max(@times, 70) * 1.5,
			$bottom, $xtics, $ytics),
		\%series,
		'using 1:2 with linespoints pointinterval 100000',
		'using 1:3 with points');
}

1;
