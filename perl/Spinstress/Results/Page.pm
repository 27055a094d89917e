package Spinstress::Results::Page;

# Makes report.html, a single file, by adding a head and the plots to the HTML that the server has written.

use strict;
use warnings;

use Spinstress::Results::Plots;
use Spinstress::System qw(find_program inform);

my $HEAD = <<'END';
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>spinstress COMMAND</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
       max-width: 62rem; margin: 0 auto; padding: 1rem 1rem 3rem; overflow-wrap: anywhere; }
h1 { margin: 1rem 0 0; }
h2 { margin: 2.2rem 0 .6rem; padding-bottom: .2rem; border-bottom: 1px solid #ccc; }
h3 { margin: 1.4rem 0 .4rem; font-size: 1.05rem; }
p { max-width: 50rem; margin: .7rem 0 .3rem; }
h1 + p { font-size: 1.2rem; }
.lines { margin-top: .7rem; }
.line { margin: 0; }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.2rem; max-width: none; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 1rem 2rem; }
figure { margin: .4rem 0 0; max-width: 44rem; }
figcaption { color: #555; font-size: .9rem; }
figcaption strong { display: block; color: #1b1b1b; font-size: 1rem; }
svg { width: 100%; height: auto; }
.scroll, pre { overflow-x: auto; }
pre { background: #f6f6f6; padding: .7rem; font-size: .8rem; margin: .3rem 0; }
table { border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums; margin: .5rem 0; }
th, td { padding: .15rem .55rem; text-align: right; white-space: nowrap; }
th:first-child, td:first-child { text-align: left; white-space: normal; overflow-wrap: normal; }
tr:first-child th { border-bottom: 1px solid #666; }
th[colspan] { padding-top: .6rem; }
td[colspan] { color: #555; padding-left: 1.5rem; }
td[class] { border: 2px solid #fff; text-align: center; }
.faster { background: #1b1b1b; color: #fff; font-weight: 700; }
.slower { background: #d4d4d4; }
.inconclusive, .negligible { color: #555; font-style: italic; }
</style>
</head>
<body>
<h1>spinstress COMMAND</h1>
END

# Fill the gaps that src/report/render/figure.c has left for plots.
sub _with_plots
{
	my ($body) = @_;

	die "Install gnuplot (on Debian, gnuplot-nox) to get them.\n" unless find_program('gnuplot');

	my $gap = qr/<!--plot (.*?)-->/s;
	my @plots = Spinstress::Results::Plots::draw($body =~ /$gap/g);

	return $body =~ s/$gap/shift @plots/ger;
}

# Return the page with this body, given the name of the subcommand for its title and its file.
# If the plots cannot be drawn, it has all the rest.
sub render
{
	my ($command, $body) = @_;
	my $drawn = eval { _with_plots($body) };

	if (!defined $drawn)
	{
		die $@ if $@ eq $Spinstress::System::INTERRUPTED;
		inform("$command.html lacks its plots. $@");
		$drawn = $body;
		$drawn =~ s{<figure>.*?</figure>|<p class="legend">.*?</p>}{}gs;
		$drawn =~ s{<h2>Plots</h2>\K.*?(?=<h2>)}{<p>The plots are missing, because gnuplot could not be run.</p>\n}s;
	}
	return $HEAD =~ s/COMMAND/$command/gr . $drawn =~
	  s/<!--marker (\d+)-->/Spinstress::Results::Plots::marker($1)/ger . "</body>\n</html>\n";
}

1;
