package Spinstress::Results::Record;

# The format of results.json.  A "record" is the contents of one.

use strict;
use warnings;

use List::Util qw(first);

use Spinstress::Json qw(json_reader to_json);
use Spinstress::Results::Shape;
use Spinstress::Results::Trial;

my $FORMAT_VERSION = 1;

# How the runs were made, and what else only their maker saw.  A record that joins several has these for each of its "sources".
our %MAKING = (
	command => ['text'],
	environment => { '*' => 'text' },
	existing_server => 'flag',
	complete => 'flag',
	spinlock_waits => [
		{
			workers => 'place',
			cpus => 'place',
			strategy => 'text',
			per_second => 'amount',
			share => 'share',
			margin => 'share',
			sites => [ { function => 'text', share => 'share' } ]
		}
	],
	server_settings => [ { name => 'text', value => 'text', label => 'text' } ],
	settings => {
		workers => ['place'],
		strategies => ['text'],
		workloads => ['text'],
		rounds => 'place',
		duration => 'text',
		time_limit => 'text',
		seed => 'integer',
		pgbench => { scale => 'place', protocol => 'text', time => 'amount' },
		batches => [ { batch => 'uuid', seed => 'integer', strategies => ['text'], workload => 'text' } ]
	});

my $FACTS = { '*' => 'text' };
my %SHAPE = (
	%MAKING,
	sources => [ { name => 'text', %MAKING } ],
	format_version => 'place',
	spinstress_version => 'text',
	machine => $FACTS,
	machines => { '*' => $FACTS },
	machine_names => { '*' => 'text' },
	builds => { '*' => $FACTS },
	tuning => 'count',
	runs => [ \%Spinstress::Results::Trial::TYPE ],
	waits => [
		{
			batch => 'uuid',
			workers => 'place',
			candidate => 'place',
			mode => 'text',
			acquisitions => 'count',
			contended => 'count',
			wait_max_ns => 'amount',
			buckets => { '*' => 'count' }
		}
	],
	passes => [
		{
			batch => 'uuid',
			workers => 'place',
			candidate => 'place',
			passes => 'count',
			failed => 'count',
			idle_clients => 'count',
			pinned => 'flag',
			latency_ns => 'amount',
			latency_p99_ns => 'amount',
			cpu_ns => 'amount'
		}
	],
	comparison => {
		settings => ['text'],
		sides => [
			{
				label => 'text',
				pg_config => 'text',
				binary => 'text',
				headers => { '*' => ['text'] },
				code => { '*' => ['text'] },
				changed_functions => ['text'],
				wait_events => [
					{
						workers => 'place',
						samples => 'count',
						events => [ { type => 'text', event => 'text', share => 'share' } ]
					}
				],
				untraced => 'text',
				spin_share => 'share',
				spin_site => 'text'
			}
		]
	});

# The verdicts and the recommendation are those of the report, if there is one yet.  They
# follow from the runs, so nothing reads them back.
sub text
{
	my ($record, $document) = @_;
	my @judged = grep { $document && defined $document->{$_} } qw(verdicts recommended);
	my $typed = Spinstress::Results::Shape::typed(\%SHAPE, { %$record, format_version => $FORMAT_VERSION });

	return to_json({ %$typed, map { ($_ => $document->{$_}) } @judged }, 1);
}

# Takes the characters of anybody's file.  A number may be given as a string, as version 1.1 sometimes wrote them.
sub parse
{
	my ($path, $text) = @_;
	my $refuse_version = sub {
		die "$path has format version $_[0], and this spinstress reads up to $FORMAT_VERSION: upgrade it\n"
		  if $_[0] > $FORMAT_VERSION;
	};

	# This spares us parsing a large file that we cannot use.
	$refuse_version->($1) if $text =~ /"format_version"\s*:\s*(\d{1,9})\s*[,}]/a;

	my $record = eval { json_reader()->decode($text) };
	if (!defined $record)
	{
		my ($problem, $offset) = $@ =~ /^(.*?),? at character offset (\d+)/s;
		die "$path nests too deeply to be a results.json\n" if $@ =~ /maximum nesting/;
		die sprintf "%s, line %d: this is not valid JSON (%s)\n", $path,
		  1 + (substr($text, 0, $offset // 0) =~ tr/\n//),
		  $problem // 'it is empty';
	}

	die "$path is no results.json: it lacks format_version or runs\n"
	  unless ref $record eq 'HASH' && defined $record->{format_version} && defined $record->{runs};
	$refuse_version->(Spinstress::Results::Shape::checked('place', $record->{format_version}, "$path, format_version"));

	my $shaped = Spinstress::Results::Shape::checked(\%SHAPE, $record, $path);
	for my $number (1 .. @{ $shaped->{runs} })
	{
		my $run = $shaped->{runs}[ $number - 1 ];
		my $lacking =
		  first { $_ eq 'ns_per_op' ? !exists $run->{$_} : !defined $run->{$_} } @Spinstress::Results::Trial::REQUIRED;

		die "$path, runs, item $number: $lacking is missing\n" if $lacking;
	}
	return $shaped;
}

1;
