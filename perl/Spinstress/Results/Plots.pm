package Spinstress::Results::Plots;

# Draws the plots with gnuplot.  Only numbers are passed to it, and never the user's text.
#
# A point is a list: the number of its marker, its place, its value, and perhaps the ends of a range.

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

# Lower speedups are drawn at this value, because one very slow lock would otherwise squeeze all the others
# together.
my $LOWEST_SPEEDUP = 1 / 8;

# An estimate is drawn up to this many clients, with this many points for each doubling.
my ($MOST_CLIENTS, $STEPS_PER_DOUBLING) = (512, 8);

# The left margin, in characters.
my $LEFT_MARGIN = 7.5;

my $PREAMBLE = <<"END";
reset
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

# Return a marker as HTML.
sub marker
{
	my ($number) = @_;
	return sprintf '<span style="color:%s">&#%d;</span>', $COLOURS[ ($number - 1) % @COLOURS ],
	  $MARKERS[ ($number - 1) % @MARKERS ][1];
}

# Return gnuplot's script for some points, each given as its marker's number followed by gnuplot's data columns.
# @layers are gnuplot's "with" clauses.
sub _script
{
	my ($settings, $points, @layers) = @_;
	my $script = $PREAMBLE . $settings;
	my (%data, @plots);

	$data{ $_->[0] } .= "@$_[1 .. $#$_]\n" for @$points;
	for my $number (sort { $b <=> $a } keys %data)
	{
		my ($colour, $marker) = ($COLOURS[ ($number - 1) % @COLOURS ], $MARKERS[ ($number - 1) % @MARKERS ][0]);

		$script .= "\$s$number << EOD\n$data{$number}EOD\n";
		push @plots, map { "\$s$number $_ linecolor '$colour' linewidth 1.6 pointtype $marker pointsize 0.7" } @layers;
	}
	return $script . 'plot ' . join(', ', @plots) . "\n";
}

# Return an SVG file for each of some scripts.  They share one process, since gnuplot takes longer to start than to draw.
sub _run_gnuplot
{
	my (@scripts) = @_;
	return unless @scripts;

	my ($input, $output) = (temp_file(), temp_file());

	write_file($input->filename, join '', @scripts);

	# GNUTERM would make it open a display before it has read the first line.
	my %env = %ENV{ grep { !/^GNU(?:TERM|PLOT_LIB)/ } keys %ENV };
	run([ 'gnuplot', '--default-settings', $input->filename ], stdout => $output, env => \%env);

	my @files = split /^(?=<\?xml )/m, read_file($output->filename);
	die sprintf "gnuplot drew %d plots in place of %d.\n", scalar @files, scalar @scripts if @files != @scripts;
	return @files;
}

# Prepare an SVG file for inclusion in a page.  Its ids get a prefix, so that they differ from those of other
# plots.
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

# Plot points against the number of workers.  Candidates are shifted slightly apart, so that none hides another.
sub _against_workers
{
	my ($settings, $points, $label, $cpus) = @_;
	my @counts = sort { $a <=> $b } uniq map { $_->[1] } @$points;
	my $markers = max map { $_->[0] } @$points;
	my ($from, $to) = ($counts[0] / 1.25, $counts[-1] * 1.25);
	my $spread = min(0.012 * log($to / $from), 0.3 / $markers);

	$_->[1] *= exp($spread * ($_->[0] - ($markers + 1) / 2)) for @$points;
	$settings .= sprintf "set logscale x 2\nset xrange [%f:%f]\nset xtics (%s)\nset xlabel '%s'\n",
	  $from, $to, join(',', @counts), $label;
	$settings .= <<"END" if $cpus > $from && $cpus < $to;
set arrow from $cpus, graph 0 to $cpus, graph 1 nohead dashtype 2 linecolor '#888888' back
set label '$cpus CPU@{[ $cpus == 1 ? '' : 's' ]}' at $cpus, graph 1 center offset 0, 0.5 textcolor '#666666'
END
	return _script($settings, $points, @{ $points->[0] } > 3 ? 'with yerrorlines' : 'with linespoints');
}

sub _si
{
	my ($value) = @_;
	my $thousands = grep { $value >= 1000**$_ } 1 .. 3;
	return $value / 1000**$thousands . ('', qw(k M G))[$thousands];
}

# Return the settings for an axis of throughputs, from zero to just above the greatest of these.
sub _throughput_axis
{
	my (@values) = @_;
	my $top = 1.05 * max 1, @values;
	my ($step) = grep { $top / $_ <= 7 } map { (10**$_, 2 * 10**$_, 5 * 10**$_) } 0 .. 19;
	my $tics = join ',', map { sprintf q{'%s' %s}, _si($_ * $step), $_ * $step } 0 .. 7;

	return "set yrange [0:$top]\nset ytics ($tics)\n";
}

sub _throughput
{
	my ($points, @axis) = @_;
	return _against_workers(_throughput_axis(map { $_->[4] } @$points), $points, @axis);
}

# Plot the throughput over time.  A point's place is in seconds.
sub _course
{
	my ($points) = @_;
	my $last = 1.02 * max map { $_->[1] } @$points;
	my $settings = _throughput_axis(map { $_->[2] } @$points) . "set xrange [0:$last]\nset xlabel 'seconds'\n";

	return _script($settings, $points, 'with linespoints pointinterval 8');
}

# Return the tics for speedups, given the ratio of the highest to the lowest.  gnuplot ignores those out of range.
sub _speedup_tics
{
	my ($span) = @_;

	return map { 2**$_ } -3 .. 20 if $span > 4;
	return (0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3, 4) if $span > 1.6;
	return map { $_ / 10 } 5 .. 80 if $span > 1.2;
	return map { $_ / 50 } 5 .. 80;
}

# Return the settings for speedups on the axis "y", or on "x2", which is at the top.  This also raises any value
# in $points to $LOWEST_SPEEDUP.
sub _speedup_axis
{
	my ($axis, $points) = @_;

	# The axis always shows at least 3% on each side of 1.
	my @all = (0.97, 1.03);

	for my $point (@$points)
	{
		$_ = max($_, $LOWEST_SPEEDUP) for @$point[ 2 .. 4 ];
		push @all, @$point[ 2 .. 4 ];
	}

	my ($low, $high) = (min(@all), max(@all));
	my $span = $high / $low;
	my $tics = join ',', _speedup_tics($span);
	my $line = $axis eq 'y' ? 'graph 0, first 1 to graph 1, first 1' : 'second 1, graph 0 to second 1, graph 1';

	return sprintf <<"END", $low / $span**0.05, $high * $span**0.05;
set logscale $axis
set ${axis}range [%f:%f]
set ${axis}tics ($tics)
set format $axis '%%gx'
set arrow from $line nohead linecolor '#000000' back
END
}

sub _speedup
{
	my ($points, @axis) = @_;
	return _against_workers(_speedup_axis('y', $points), $points, @axis);
}

# Plot speedups in rows.  A point's place is its row.  Its sixth item is the row's name as HTML.  The script
# has "row N" in place of that, and the names are returned after it.
sub _forest
{
	my ($points) = @_;
	my ($y, $settings, @rows, @placed) = (0, _speedup_axis('x2', $points));

	push @{ $rows[ $_->[1] ] }, $_ for @$points;
	for my $row (@rows)
	{
		my $height = max(@$row + 2, 4);

		$settings .= sprintf "set label 'row %d' at character 0.5, first %f\n", $row->[0][1], $y + $height / 2;
		$settings .= "set arrow from screen 0, first $y to graph 1, first $y nohead linecolor '#e4e4e4' back\n";
		push @placed,
		  map { [ @{ $row->[$_] }[ 0, 2 ], $y + $height * ($_ + 1) / (@$row + 1), @{ $row->[$_] }[ 3, 4 ] ] }
		  0 .. $#$row;
		$y += $height;
	}

	$settings .= <<"END";
set terminal svg size 640, 40 + 8 * $y dynamic font 'sans-serif,12'
set yrange [$y:0]
unset xtics
unset ytics
set grid x2tics noytics
set border 4
set lmargin @{[ 3 + 0.8 * max map { length $_->[5] } @$points ]}
set tmargin 2
set bmargin 0.5
END
	return (_script($settings, \@placed, 'axes x2y1 with xerrorbars'), map { $_->[0][5] } @rows);
}

sub _switches
{
	my ($points, @axis) = @_;
	my $top = 2 * max 5, map { $_->[2] } @$points;

	return _against_workers("set logscale y\nset yrange [0.7:$top]\nset format y '%.0s%c'\n", $points, @axis);
}

# Plot the tails of histograms.  A point's place is a bucket, and its value a count.
sub _waits
{
	my ($points) = @_;
	my (%histograms, @placed, @times, @shares);

	$histograms{ $_->[0] }{ $_->[1] } += $_->[2] for @$points;
	for my $number (keys %histograms)
	{
		my $counts = $histograms{$number};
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
			push @placed, [ $number, $times[-1], $shares[-1], $mark ? $shares[-1] : 'NaN' ];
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

	return _script(
		sprintf(
			"set logscale xy\nset xrange [%f:%f]\nset yrange [%g:1.4]\nset xtics (%s)\nset ytics (%s)\n"
			  . "set lmargin $margin\nset xlabel 'wait'\n",
			min(@times, 14) / 1.5,
			max(@times, 70) * 1.5,
			$bottom, $xtics, $ytics),
		\@placed,
		'using 1:2 with linespoints pointinterval 100000',
		'using 1:3 with points');
}

# Plot the throughput that a bottleneck allows against the number of clients, given that of one client alone.  The first
# point has the expected limit and the ends of its range.  The others are runs that were measured.
sub _estimate
{
	my ($points, $alone) = @_;
	my @counts = map { 2**($_ / $STEPS_PER_DOUBLING) } 0 .. $STEPS_PER_DOUBLING * log($MOST_CLIENTS) / log(2) + 0.5;
	my ($limits, @runs) = @$points;
	my (undef, undef, @figures) = @$limits;
	my @curve = map {
		my $perfect = $_ * $alone;
		[ 1, $_, (map { min($_, $perfect) } @figures), 'NaN' ]
	} @counts;
	my @measured = map { [ @$_[ 0, 1 ], ('NaN') x 3, $_->[2] ] } @runs;
	my $ticks = join ', ', map { (10**$_, 3 * 10**$_) } 0 .. 9;
	my @values = ($alone, @{ $curve[-1] }[ 2 .. 4 ], map { $_->[2] } @runs);
	my @layers = (
		'using 1:3:4 with filledcurves fillstyle transparent solid 0.15 noborder',
		'using 1:2 with lines',
		'using 1:5 with points');

	return _script(<<"END", [ @curve, @measured ], @layers);
set logscale x 2
set logscale y
set xrange [1:$MOST_CLIENTS]
set xtics 1, 2
set yrange [@{[ min(@values) / 1.5 ]}:@{[ max(@values) * 1.5 ]}]
set format y '%.0s%c'
set ytics ($ticks)
set xlabel 'clients'
END
}

my %KINDS = (
	course => \&_course,
	estimate => \&_estimate,
	forest => \&_forest,
	throughput => \&_throughput,
	speedup => \&_speedup,
	switches => \&_switches,
	waits => \&_waits);

# Return a plot's script and the names of its rows.  The script is undef if there is nothing to draw.
sub _prepare
{
	my ($description) = @_;
	my ($call, @lines) = split /\n/, $description;
	my ($kind, @arguments) = split ' ', $call;
	my ($script, @row_names) = $KINDS{$kind}->([ map { [ split / /, $_, 6 ] } @lines ], @arguments);

	return { script => $script, row_names => \@row_names };
}

# Return the SVG of each of some plots, which is empty if it has nothing to show.  A plot is described by a line with
# its kind and arguments, and then a line for each point.
sub draw
{
	my (@descriptions) = @_;
	my @plots = map { _prepare($_) } @descriptions;
	my @drawn = grep { defined $_->{script} } @plots;
	my @files = _run_gnuplot(map { $_->{script} } @drawn);

	for my $plot (@drawn)
	{
		$plot->{svg} = _inline(shift @files) =~ s/>row (\d+)</>$plot->{row_names}[$1]</gr;
	}
	return map { $_->{svg} // '' } @plots;
}

1;
