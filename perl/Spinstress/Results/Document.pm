package Spinstress::Results::Document;

# Has a server make the report on a record, and tells it what is not in the runs.

use strict;
use warnings;

use List::Util qw(any max sum0 uniq);

use Spinstress::Json qw(to_json from_json);
use Spinstress::Results::Contention;
use Spinstress::Results::Differences;
use Spinstress::Results::Repetition;
use Spinstress::Results::Settings;
use Spinstress::Results::Waits;
use Spinstress::Server::Session qw(literal);

sub _place
{
	my ($item) = @_;
	return join ' ', map { $_ // '' } @$item{qw(batch workers candidate)};
}

# The object for the cell of a run, nested as src/report/about.c looks it up.
sub _cell_of
{
	my ($cells, $run) = @_;

	$cells = $cells->{$_} //= {}
	  for $run->{machine} // '', $run->{workload} // '', $run->{strategy}, $run->{label} // $run->{strategy},
	  $run->{workers}, $run->{candidate} // 0;
	return $cells;
}

# What the runs do not tell of each cell: the throughput and the longest wait of readers and of writers, and pgbench's passes.
sub _cells
{
	my ($record) = @_;
	my (%runs, %waits, %cells);

	push @{ $runs{ _place($_) } }, $_ for @{ $record->{runs} };
	$waits{ _place($_) }{ $_->{mode} // '' } = $_ for @{ $record->{waits} // [] };
	for my $place (grep { $runs{$_} && $waits{$_}{read} && $waits{$_}{write} } sort keys %waits)
	{
		my ($run) = my @runs = @{ $runs{$place} };

		next if any { !$_->{elapsed_ms} } @runs;
		for my $mode (qw(read write))
		{
			my ($sum, $waits) = (_cell_of(\%cells, $run)->{$mode} //= {}, $waits{$place}{$mode});

			$sum->{acquisitions} += $waits->{acquisitions} // 0;
			$sum->{ms} += sum0 map { $_->{elapsed_ms} } @runs;
			$sum->{ops_per_s} = 1000 * $sum->{acquisitions} / $sum->{ms};
			$sum->{wait_max_ns} = 0 + max($sum->{wait_max_ns} // 0, $waits->{wait_max_ns})
			  if defined $waits->{wait_max_ns};
		}
	}
	for my $passes (grep { $_ && $runs{ _place($_) } } @{ $record->{passes} // [] })
	{
		_cell_of(\%cells, $runs{ _place($passes) }[0])->{passes} =
		  { map { ($_ => 0 + $passes->{$_}) } grep { $_ ne 'batch' && defined $passes->{$_} } keys %$passes };
	}
	return \%cells;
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

# Returns the brief, the report, the page's sections, the verdicts and what a search recommends.
# They are on these runs, which may be only the first of the record's.
sub make
{
	my ($server, $record, $runs) = @_;
	my @sources = @{ $record->{sources} // [$record] };
	my @words = map { @{ $_->{command} // [] } } @sources;
	my %about = (
		machines => _machines($record),
		cells => _cells($record),
		command => scalar Spinstress::Results::Repetition::text(@sources),
		settings => [ Spinstress::Results::Settings::describe(@sources) ],
		verdicts => \1,
		tuning => $record->{tuning} ? \1 : \0,
		Spinstress::Results::Differences::describe($record));

	Spinstress::Results::Waits::describe(\%about, @sources);
	Spinstress::Results::Contention::describe(\%about, $record);
	push @{ $about{cautions} }, 'Runs were stopped early.' unless $record->{complete} // 1;

	# A strategy from --lock is not one that the reporting server need know.
	for my $name (uniq map { $_->{strategy} =~ /^(\S+)/ } @$runs)
	{
		$about{phrases}{$name} //= "the lock in $name.c" if any { m{(?:^|[/=])\Q$name\E\.c\z}i } @words;
	}

	return from_json(
		$server->session->query(
			sprintf
			  'SELECT to_json(d) FROM %s(ARRAY(SELECT t FROM json_populate_recordset(NULL::%s, %s::json) t), %s::jsonb) d',
			(map { $server->name_of($_) } qw(_spinstress_render spinstress_trial)),
			map { literal(to_json($_)) } $runs,
			\%about));
}

1;
