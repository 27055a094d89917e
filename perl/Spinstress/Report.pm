package Spinstress::Report;

# Has a server make the report on a record, and tells it what is not in the runs.

use strict;
use warnings;

use List::Util qw(any max sum0 uniq);

use Spinstress::Differences;
use Spinstress::Json qw(to_json from_json);
use Spinstress::Session qw(literal);

my $WIDTH = 70;

# An argument as a shell reads it, in pieces that each fit on a line, and end with a word if they can.
# They are measured in bytes, since no character is wider than that, and end with a whole character.
sub _quoted
{
	my ($word) = @_;
	my @pieces = $word eq '' ? ('') : $word =~ m{([^']{1,50}(?![^'])|[^']{1,49}[ /|]|[^']{1,50}(?![\x80-\xbf])|.)}gs;

	return map { $_ eq q{'} ? q{\\'} : m{^[\w@%+=:,./-]+\z}a ? $_ : "'$_'" } @pieces;
}

# A command over as many lines as it takes.  An option stays with its value where they fit.
sub command_text
{
	my (@words) = @_;
	my @lines = ('');

	for my $i (0 .. $#words)
	{
		my ($first, @rest) = _quoted($words[$i]);
		my $together = $words[$i] =~ /^-/ && $i < $#words && $words[ $i + 1 ] !~ /^-/ ? ' ' . (_quoted($words[ $i + 1 ]))[0] : '';

		if (length "$lines[-1] $first$together" > $WIDTH - 1)
		{
			$lines[-1] .= ' \\';
			push @lines, ' ';
		}
		$lines[-1] .= " $first";

		# Within a word, the next line must not be indented.
		for my $piece (@rest)
		{
			if (length "$lines[-1]$piece" > $WIDTH - 1)
			{
				$lines[-1] .= '\\';
				push @lines, '';
			}
			$lines[-1] .= $piece;
		}
	}
	return ' ' . join "\n", @lines;
}

# The lines that repeat the runs of a record, or of one of its sources.
sub _repetition
{
	my ($making) = @_;
	my @words = @{ $making->{command} };
	my ($seed, $environment) = (($making->{settings} // {})->{seed}, $making->{environment} // {});
	my @variables = map { "$_=" . ($environment->{$_} // '') } sort keys %$environment;

	push @words, '--seed', $seed if defined $seed && !any { $_ eq '--seed' } @words;
	return join '', @variables ? command_text('env', @variables) . " \\\n" : (), command_text(@words),
	  $making->{existing_server} ? "\n  # Add --dbname for the server that was measured." : ();
}

# Each different command once, and if there are several, under the names of its machines.
sub _repetitions
{
	my (@sources) = @_;
	my @known = grep { @{ $_->{command} // [] } } @sources;
	my (@texts, %names);

	for my $source (@known)
	{
		my $text = _repetition($source);

		push @texts, $text unless $names{$text};
		push @{ $names{$text} }, ($source->{name} // '') =~ tr/\n/ /r;
	}
	return $texts[0] if @texts <= 1 && @known == @sources;
	return join("\n", map { '  # ' . join(', ', @{ $names{$_} }) . "\n$_" } @texts) || undef;
}

# The throughput and the longest wait of readers and of writers, nested as src/report/about.c looks them up.
sub _modes
{
	my ($record) = @_;
	my $key = sub { join ' ', map { $_ // '' } @{ $_[0] }{qw(batch workers candidate)} };
	my (%runs, %waits, %modes);

	push @{ $runs{ $key->($_) } }, $_ for @{ $record->{runs} };
	$waits{ $key->($_) }{ $_->{mode} // '' } = $_ for @{ $record->{waits} // [] };
	for my $place (grep { $runs{$_} && $waits{$_}{read} && $waits{$_}{write} } sort keys %waits)
	{
		my ($run) = my @runs = @{ $runs{$place} };
		my $cell = \%modes;

		next if any { !$_->{elapsed_ms} } @runs;
		$cell = $cell->{$_} //= {} for $run->{machine} // '', $run->{workload} // '', $run->{strategy}, $run->{label} // $run->{strategy},
		  $run->{workers}, $run->{candidate} // 0;
		for my $mode (qw(read write))
		{
			my ($sum, $waits) = ($cell->{$mode} //= {}, $waits{$place}{$mode});

			$sum->{acquisitions} += $waits->{acquisitions} // 0;
			$sum->{ms} += sum0 map { $_->{elapsed_ms} } @runs;
			$sum->{ops_per_s} = 1000 * $sum->{acquisitions} / $sum->{ms};
			$sum->{wait_max_ns} = 0 + max($sum->{wait_max_ns} // 0, $waits->{wait_max_ns}) if defined $waits->{wait_max_ns};
		}
	}
	return \%modes;
}

sub _machines
{
	my ($record) = @_;
	my @keys = uniq map { $_->{machine} // '' } @{ $record->{runs} };
	my %machines;

	for my $place (1 .. @keys)
	{
		my $key = $keys[ $place - 1 ];
		my $name = ($record->{machine_names} // {})->{$key};

		$machines{$key} = { place => 0 + $place, facts => $record->{machines}{$key} // {} };
		@{ $machines{$key} }{qw(name description)} = ($name, $key =~ s/^\Q$name\E: //r) if defined $name && @keys > 1;
	}
	return \%machines;
}

# Returns the brief, the report, and the page's sections.  They are on these runs, which may be only the first of the record's.
sub make
{
	my ($server, $record, $runs) = @_;
	my @sources = @{ $record->{sources} // [$record] };
	my @words = map { @{ $_->{command} // [] } } @sources;
	my %about = (
		machines => _machines($record),
		modes => _modes($record),
		command => scalar _repetitions(@sources),
		tuning => $record->{tuning} ? \1 : \0,
		Spinstress::Differences::describe($record));

	push @{ $about{cautions} }, 'Runs were stopped early.' unless $record->{complete} // 1;

	# A strategy from --lock is not one that the reporting server need know.
	for my $name (uniq map { $_->{strategy} =~ /^(\S+)/ } @$runs)
	{
		$about{phrases}{$name} //= "the lock in $name.c" if any { m{(?:^|[/=])\Q$name\E\.c\z}i } @words;
	}

	return from_json(
		$server->session->query(
			sprintf 'SELECT to_json(d) FROM %s(ARRAY(SELECT t FROM json_populate_recordset(NULL::%s, %s::json) t), %s::jsonb) d',
			(map { $server->name_of($_) } qw(_spinstress_render spinstress_trial)), map { literal(to_json($_)) } $runs, \%about));
}

1;
