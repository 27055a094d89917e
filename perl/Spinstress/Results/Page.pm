package Spinstress::Results::Page;

# report.html: the report's sections and the plots, in one file.

use strict;
use warnings;

use List::Util qw(first uniq);

use Spinstress::Results::Plots;
use Spinstress::System qw(find_program inform);

my $HEAD = <<'END';
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>spinstress report</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
       max-width: 62rem; margin: 0 auto; padding: 1rem 1rem 3rem; overflow-wrap: anywhere; }
h1 { margin: 1rem 0 0; }
h2 { margin: 2.2rem 0 .6rem; padding-bottom: .2rem; border-bottom: 1px solid #ccc; }
h3 { margin: 1.4rem 0 .4rem; font-size: 1.05rem; }
p, ul { max-width: 50rem; margin: .7rem 0 .3rem; }
ul { padding-left: 1.2rem; }
.follows { margin: 0; }
.note, caption { color: #555; font-size: .9rem; }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.2rem; max-width: none; }
.plots, .grids { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 1rem 2rem; }
figure { margin: .4rem 0 0; max-width: 36rem; }
figcaption span { display: block; }
svg { width: 100%; height: auto; }
.scroll, pre { overflow-x: auto; }
pre { background: #f6f6f6; padding: .7rem; font-size: .8rem; margin: .3rem 0; }
table { border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums; margin: .5rem 0; }
th, td { padding: .15rem .55rem; text-align: right; white-space: nowrap; }
th:first-child, td:first-child { text-align: left; white-space: normal; overflow-wrap: normal; }
thead th { border-bottom: 1px solid #666; }
tbody th { padding-top: .6rem; }
td[colspan] { color: #555; padding-left: 1.5rem; }
.facts td { text-align: left; white-space: normal; vertical-align: top; }
.faster { font-weight: 700; }
.inconclusive, .baseline, .pipeline { color: #555; }
.grid td, .grid th { padding: .25rem .45rem; }
.grid td + td { border: 2px solid #fff; text-align: center; }
.grid th + th { text-align: center; }
.grid .faster, .key.faster { background: #1b1b1b; color: #fff; }
.grid .slower, .key.slower { background: #d4d4d4; }
.grid .inconclusive, .grid .pipeline, .key.inconclusive, .key.pipeline { font-style: italic; }
.key { padding: 0 .4rem; }
</style>
</head>
<body>
<h1>spinstress report</h1>
END

# Shape and shade tell the verdicts apart, so the grid needs no colour.
my @KEY = (
	[ faster => '&#9650;', 'faster' ],
	[ slower => '&#9660;', 'slower' ],
	[ equivalent => '=', 'within MARGIN' ],
	[ inconclusive => '?', 'open' ],
	[ pipeline => '~', q{a few cycles, from the CPU's pipeline} ]);
my %SYMBOL = map { ($_->[0] => $_->[1]) } @KEY;

# Text stays text.
sub _escape
{
	my ($text) = @_;
	return $text =~ s/([&<>"'])/'&#' . ord($1) . ';'/ger;
}

# An attribute that is undefined is left out.
sub _element
{
	my ($tag, $text, %attributes) = @_;
	my $attributes = join '',
	  map { sprintf ' %s="%s"', $_, _escape($attributes{$_}) } grep { defined $attributes{$_} } sort keys %attributes;

	return "<$tag$attributes>" . _escape($text) . "</$tag>\n";
}

sub _table
{
	my ($item) = @_;
	my ($header, @lines) = @{ $item->{lines} };
	my $columns = @{ $header->{cells} };
	my $html = join '', '<div class="scroll"><table>', "\n<thead><tr>",
	  (map { _element('th', $_->{text}) } @{ $header->{cells} }),
	  "</tr></thead>\n<tbody>\n";

	for my $line (@lines)
	{
		my @cells = @{ $line->{cells} };

		$html .=
		  join '', '<tr>', @cells == 1
		  ? _element('th', $cells[0]{text}, colspan => $columns)
		  : (map { _element('td', $_->{text}, class => $_->{verdict}) } @cells),
		  "</tr>\n", $line->{note} ? ('<tr>', _element('td', "! $line->{note}", colspan => $columns), "</tr>\n") : ();
	}
	return "$html</tbody></table></div>\n";
}

sub _grid_cell
{
	my ($cell) = @_;
	return _element('td', $cell->{text}) unless $cell->{verdict};
	return sprintf '<td class="%s">%s %s</td>', _escape($cell->{verdict}), $SYMBOL{ $cell->{verdict} },
	  _escape($cell->{text});
}

sub _grid
{
	my ($item) = @_;
	my ($header, @lines) = map { $_->{cells} } @{ $item->{lines} };

	return join '', '<div>', _element('p', $item->{text}, class => 'note'),
	  '<div class="scroll"><table class="grid"><thead><tr>',
	  (map { _element('th', $_->{text}) } @$header), "</tr></thead>\n<tbody>\n", (
		map {
			('<tr>', (map { _grid_cell($_) } @$_), "</tr>\n")
		} @lines),
	  "</tbody></table></div></div>\n";
}

sub _grids
{
	my (@items) = @_;
	return join '', '<p class="legend">Speedup over the baseline: ', (
		map {
			sprintf '<span class="key %s">%s %s</span> ', $_->[0], $_->[1],
			  _escape($_->[2] =~ s/MARGIN/100 * $items[0]{margin} . '%'/er)
		} @KEY),
	  qq{<span class="key">! has a warning</span></p>\n<div class="grids">}, (map { _grid($_) } @items), "</div>\n";
}

sub _facts
{
	my ($item) = @_;
	return join '', '<table class="facts">', (
		map {
			('<tr>', (map { _element('td', $_->{text}) } @{ $_->{cells} }), "</tr>\n")
		} @{ $item->{lines} }),
	  "</table>\n";
}

# Takes names by number.
sub _legend
{
	my (%names) = @_;
	return join '', '<p class="legend">', (
		map {
			sprintf '<span><span style="color:%s">%s</span> %s</span> ', Spinstress::Results::Plots::style($_),
			  _escape($names{$_})
		  }
		  sort { $a <=> $b } keys %names),
	  "</p>\n";
}

sub _figure
{
	my ($title, $note, $svg) = @_;
	return '' unless $svg;
	return join '', '<figure><figcaption>', _element('strong', $title), _element('span', $note, class => 'note'),
	  "</figcaption>\n$svg</figure>\n";
}

sub _workers
{
	my ($study, $count) = @_;
	return "$count $study->{worker}" . ($count == 1 ? '' : 's');
}

sub _waits_key
{
	my (@parts) = @_;
	return join "\0", map { ($_ // '') =~ s/loops_per_us=\d+ ?//r =~ s/ \z//r } @parts;
}

# The buckets of each mode, by what a point of a plot knows of its runs.
sub _index_waits
{
	my ($record) = @_;
	my %runs = map { (_waits_key(@$_{qw(batch workers candidate)}) => $_) }
	  grep { ($_->{round} // 0) == 1 } @{ $record->{runs} };
	my %index;

	for my $waits (@{ $record->{waits} // [] })
	{
		my $run = $runs{ _waits_key(@$waits{qw(batch workers candidate)}) } or next;
		my $buckets = $waits->{buckets} // {};
		my $sum =
		  \%{ $index{ _waits_key(@$run{qw(machine workload strategy workers candidate)}) }{ $waits->{mode} // '' } };

		$sum->{$_} += $buckets->{$_} // 0 for grep { /^\d{1,15}\z/a && $buckets->{$_} } keys %$buckets;
	}
	return \%index;
}

sub _wait_figures
{
	my ($study, $points, $index) = @_;
	my $workers = (first { $_->{focus} } @$points) // $points->[-1];
	my %waits;

	$workers = $workers->{workers};
	for my $point (grep { $_->{workers} == $workers } @$points)
	{
		my $modes = $index->{ _waits_key($point->{ran_on}, $study->{workload}, @$point{qw(strategy workers ordinal)}) };
		$waits{$_}{ $point->{candidate} } = $modes->{$_} for keys %{ $modes // {} };
	}

	my %titles = $waits{read} ? (read => q{Readers' waits}, write => q{Writers' waits}) : (write => 'Waits');
	return map {
		_figure(
			"$titles{$_} with " . _workers($study, $workers),
			'Share of the acquisitions that waited at least this long.',
			Spinstress::Results::Plots::waits($waits{$_} // {}))
	} sort keys %titles;
}

# The plots of one study on one machine.
sub _machine_plots
{
	my ($study, $points, $index) = @_;
	my %axis = (cpus => $study->{cpus}, label => $study->{worker} eq 'client' ? 'clients' : 'workers');

	return join '', _legend(map { ($_->{candidate} => $_->{name}) } @$points), '<div class="plots">',
	  _figure(
		'Throughput',
		ucfirst "$study->{operations} a second: median, and the middle half of the runs.",
		Spinstress::Results::Plots::throughput($points, \%axis)),
	  _figure(
		'Speedup over ' . ($study->{baseline} // 'the baseline'),
		'With its interval. Anything under 1/8 is drawn at 1/8.',
		Spinstress::Results::Plots::speedup($points, \%axis)),
	  _wait_figures($study, $points, $index),
	  _figure(
		'Context switches',
		'A second. None is drawn as 1.',
		Spinstress::Results::Plots::switches($points, \%axis)),
	  "</div>\n";
}

# All machines' speedups in one plot.  Its rows are named only once it has been drawn.
sub _side_by_side
{
	my ($studies, %machines) = @_;
	my (@rows, @names);

	for my $study (@$studies)
	{
		my @points = grep { $_->{speedup} } @{ $study->{points} };

		for my $workers (sort { $a <=> $b } uniq map { $_->{workers} } @points)
		{
			my @here = grep { $_->{workers} == $workers } @points;

			push @rows, [];
			push @names, "$study->{name}, " . _workers($study, $workers);
			for my $name (uniq map { $_->{name} } @here)
			{
				push @rows, [ grep { $_->{name} eq $name } @here ];
				push @names, $name =~ s/^.{21}[\x80-\xbf]*+\K.{4,}/.../sr;
			}
		}
	}

	return _legend(%machines)
	  . _figure(
		'All machines',
		'Speedup over the baseline on the same machine, with its interval. Anything under 1/8 is drawn at 1/8.',
		(Spinstress::Results::Plots::forest(@rows) // '') =~ s/>row (\d+)</'>' . _escape($names[$1]) . '<'/ger);
}

sub _plots
{
	my ($studies, $record) = @_;
	my @all = map { @{ $_->{points} } } @$studies;
	my %machines = map { ($_->{machine} => $_->{machine_name}) } grep { defined $_->{machine_name} } @all;
	my $index = _index_waits($record);

	my $plots = eval {
		die "Install gnuplot (on Debian, gnuplot-nox) to get them.\n" unless find_program('gnuplot');
		my $html = %machines ? _side_by_side($studies, %machines) : '';

		for my $study (@$studies)
		{
			for my $machine (uniq map { $_->{machine} } @{ $study->{points} })
			{
				$html .= _element('h3', (%machines ? "On $machines{$machine}, " : '') . $study->{text});
				$html .= _machine_plots($study, [ grep { $_->{machine} == $machine } @{ $study->{points} } ], $index);
			}
		}
		$html;
	};
	return $plots if defined $plots;

	my $reason = $@;
	die $reason if $reason eq $Spinstress::System::INTERRUPTED;
	inform("report.html lacks its plots. $reason");
	return _element('p', "The plots are missing. $reason");
}

my %RENDER = (
	heading => sub { _element('h3', $_[0]{text}) },
	paragraph => sub { _element('p', $_[0]{text}) },
	line => sub { _element('p', $_[0]{text}, class => $_[0]{attached} ? 'follows' : undef) },
	bullet => sub { '<ul>' . _element('li', $_[0]{text}) . "</ul>\n" },
	verbatim => sub { _element('pre', $_[0]{text}) },
	listing => sub {
		'<details>'
		  . _element('summary', $_[0]{text} =~ /(.*)/)
		  . _element('pre', $_[0]{text} =~ s/.*\n?//r)
		  . "</details>\n";
	},
	table => \&_table,
	facts => \&_facts);

sub _section
{
	my ($section, $record) = @_;
	my @items = @{ $section->{items} } or return '';

	return
	  join '', _element('h2', $section->{title}),
	  $items[0]{kind} eq 'grid' ? _grids(@items)
	  : $items[0]{kind} eq 'plots' ? _plots(\@items, $record)
	  : join('', map { $RENDER{ $_->{kind} }->($_) } @items) =~ s{</ul>\n<ul>}{}gr;
}

# The sections are from _spinstress_render().  The record has the histograms.
sub render
{
	my ($sections, $record) = @_;
	return join '', $HEAD, (map { _section($_, $record) } @$sections), "</body>\n</html>\n";
}

1;
