package Spinstress::Page;

# report.html: the report's contents and the plots, in one file.

use strict;
use warnings;

use List::Util qw(max uniq);

use Spinstress::Plots;
use Spinstress::System qw(find_program);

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
ul { margin: 0; padding-left: 1.2rem; max-width: 50rem; }
li { margin: .3rem 0; }
.note { color: #555; margin: .2rem 0; font-size: .9rem; }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.2rem; margin: 0; padding: .3rem 0;
          position: sticky; top: 0; background: #fff; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 1rem 2rem; }
figure { margin: .4rem 0 0; max-width: 36rem; }
figcaption span { display: block; }
svg { width: 100%; height: auto; }
.scroll, pre { overflow-x: auto; }
pre { background: #f6f6f6; padding: .7rem; font-size: .8rem; }
table { border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums; margin-bottom: 1rem; }
th, td { padding: .15rem .55rem; text-align: right; white-space: nowrap; }
th:first-child, td:first-child { text-align: left; position: sticky; left: 0; background: #fff; }
thead th { border-bottom: 1px solid #666; }
tbody th { padding-top: .6rem; }
.faster { font-weight: 700; }
.inconclusive, .baseline { color: #666; }
</style>
</head>
<body>
<h1>spinstress report</h1>
END

sub _escape
{
	my ($text) = @_;
	return $text =~ s/([&<>"'])/'&#' . ord($1) . ';'/ger;
}

sub _element
{
	my ($tag, $text, $class) = @_;
	return sprintf "<%s%s>%s</%s>\n", $tag, $class ? qq{ class="$class"} : '', _escape($text), $tag;
}

# Items under their titles, as lists.
sub _lists
{
	my (@rows) = @_;
	my $html = '';

	for my $title (uniq map { $_->{title} // '' } @rows)
	{
		$html .= _element('h3', $title) if $title ne '';
		$html .= join '', "<ul>\n",
		  (map { _element('li', $_->{item}) } grep { ($_->{title} // '') eq $title } @rows), "</ul>\n";
	}
	return $html;
}

sub _verbatim
{
	my (@rows) = @_;
	return join '',
	  map { ($_->{title} ? _element('p', $_->{title}) : (), $_->{item} ? _element('pre', $_->{item}) : ()) } @rows;
}

# The first line is the header, and a line of one cell a heading.
sub _table
{
	my ($text) = @_;
	my ($header, @lines) = map { [ split /\t/ ] } split /\n/, $text;
	my $html = join '', qq{<div class="scroll"><table>\n<thead><tr>}, (map { _element('th', $_) } @$header),
	  "</tr></thead>\n<tbody>\n";

	for my $cells (@lines)
	{
		my ($verdict) = $cells->[-1] =~ /^(faster|inconclusive|baseline)$/;
		$html .= join '', '<tr>',
		  (map { _element(@$cells == 1 ? 'th' : 'td', $cells->[$_], $_ > 0 && $_ == $#$cells && $verdict) } 0 .. $#$cells),
		  "</tr>\n";
	}
	return "$html</tbody></table></div>\n";
}

sub _legend
{
	my ($study) = @_;
	my %labels = map { ($_->{candidate} => $_->{label}) } @$study;

	return join '', '<p class="legend">', (
		map {
			sprintf '<span><span style="color:%s">%s</span> %s</span> ', Spinstress::Plots::style($_),
			  _escape($labels{$_})
		} sort { $a <=> $b } keys %labels),
	  "</p>\n";
}

sub _figure
{
	my ($title, $note, $svg) = @_;
	return '' unless $svg;
	return join '', '<figure><figcaption>', _element('strong', $title), _element('span', $note, 'note'),
	  "</figcaption>\n$svg</figure>\n";
}

sub _plots
{
	my ($title, $study, $waits) = @_;
	my ($cpus) = $study->[0]{machine} =~ /, (\d+) CPUs?, /;
	my $pgbench = $study->[0]{strategy} eq 'pgbench';

	# Waits are shown for the most workers that have a CPU each, but at least two.
	my @counts = sort { $a <=> $b } uniq map { $_->{workers} } @$study;
	my $workers = max(grep { $_ > 1 && $_ <= $cpus } @counts) // (grep { $_ > 1 } @counts)[0] // 1;
	my $distribution = Spinstress::Plots::waits($waits->{ $study->[0]{workload} }{$workers} // {});

	return join '', '<section>', _element('h3', $title), _legend($study), '<div class="plots">',
	  _figure('Throughput',
		($pgbench ? 'Transactions' : 'Acquisitions') . ' a second: median, and the middle half of the runs.',
		Spinstress::Plots::throughput($study, $cpus)),
	  _figure("Speedup over $study->[0]{baseline}",
		'With its interval. Anything under 1/8 is drawn at 1/8.',
		Spinstress::Plots::speedup($study, $cpus)),
	  _figure("Wait times with $workers worker" . ($workers == 1 ? '' : 's'),
		'Share of the timed acquisitions that took at least this long.', $distribution),
	  _figure('Context switches',
		'A second, ' . ($pgbench ? 'on the whole machine.' : 'of all workers.') . ' None is drawn as 1.',
		Spinstress::Plots::switches($study, $cpus)),
	  '</div>',
	  ($distribution || $pgbench ? () : _element('p', 'Add latency=on to the workload to see wait times.', 'note')),
	  "</section>\n";
}

sub _plots_section
{
	my ($studies, $waits) = @_;
	my @plots = eval {
		die "Install gnuplot (on Debian, gnuplot-nox) to get them.\n" unless find_program('gnuplot');
		map { _plots($_->{title}, $_->{study}, $waits) } @$studies;
	};
	return @plots if @plots;

	my $reason = $@;
	print {*STDERR} "report.html has no plots. $reason";
	return _element('p', "There are no plots. $reason");
}

# $contents are the rows of _spinstress_contents().  $waits are the histograms,
# by workload, worker count and candidate.
sub render
{
	my ($contents, $waits) = @_;
	my %rows;

	push @{ $rows{ $_->{section} } }, $_ for @$contents;
	my @studies = grep { $_->{study} } @{ $rows{Tables} };
	my @sections = (
		[ Findings => _lists(@{ $rows{Findings} }) ],
		[ Builds => _lists(@{ $rows{Builds} // [] }) ],
		[ Plots => join '', _plots_section(\@studies, $waits) ],
		[
			Tables => join '',
			map {
				$_->{study}
				  ? (_element('h3', $_->{title}), map { _table($_) } split /\n\n/, $_->{item})
				  : _element('p', $_->{item}, 'note')
			} @{ $rows{Tables} }
		],
		[ Warnings => _lists(@{ $rows{Warnings} }) ],
		[ Machine => _verbatim(@{ $rows{Machine} }) ],
		[ 'To repeat' => _verbatim(@{ $rows{'To repeat'} // [] }) ]);

	return join '', $HEAD, (map { _element('p', $_->{title}, 'note') } @{ $rows{Machine} }),
	  (map { (_element('h2', $_->[0]), $_->[1]) } grep { $_->[1] ne '' } @sections), "</body>\n</html>\n";
}

1;
