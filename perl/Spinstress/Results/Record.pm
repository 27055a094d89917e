package Spinstress::Results::Record;

# The formats of results.json and lockstat.json.  A "record" is the contents of the former.

use strict;
use warnings;

use Spinstress::Json qw(json_reader to_json);
use Spinstress::Results::Trial;
use Spinstress::Shape;

my $FORMAT_VERSION = 1;

my %WAITS = (
	workers => 'place',
	cpus => 'place',
	strategy => 'text',
	per_second => 'amount',
	share => 'share',
	margin => 'share');

# The keys that say how the runs were made, and what was observed beside them.  A record that merges several has
# these in each of its "sources".
our %MAKING = (
	command => ['text'],
	environment => { '*' => 'text' },
	existing_server => 'flag',
	complete => 'flag',
	spinlock_waits => [ +{ %WAITS, covers_loops => 'flag', sites => [ { function => 'text', share => 'share' } ] } ],
	lwlock_waits => [ +{ %WAITS, sites => [ { name => 'text', share => 'share' } ] } ],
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

# The keys of a lock profile.  lockstat.json has them, and so does each build that ran under pgbench.
my %LOCK_PROFILE = (
	counting => {
		workers => 'place',
		passes => 'count',
		failed => 'count',
		line_clients => 'place',
		line_passes => 'count',
		move_measured => 'flag',
		map { ($_ => 'amount') }
		  qw(passes_per_second alone_per_second move_ns socket_move_ns line_fetch_ns wake_up_ns postmaster_ns)
	},
	uncounted => [ { name => 'text', reason => 'text' } ],
	locks => [
		{
			name => 'text',
			type => 'text',
			object => 'text',
			batched => 'flag',
			moving => 'flag',
			partitions => 'place',
			busiest_share => 'share',
			busiest_holder => 'text',
			holders => [ { function => 'text', share => 'share', acquisitions => 'amount' } ],
			workload => 'text',
			map { ($_ => 'amount') }
			  qw(exclusive shared standard_error hold_ns longest_hold_ns ceiling ceiling_across_sockets saturates_at),
			qw(tps tps_low tps_high lines_per_hold)
		}
	],
	cache_lines => [
		{
			clients => 'place',
			writing_clients => 'place',
			false_sharing => 'flag',
			has_spinlock => 'flag',
			steady => 'flag',
			fixed => 'flag',
			shard => 'flag',
			dirtied => 'flag',
			writers => [ { function => 'text', writes => 'amount' } ],
			(map { ($_ => 'text') } qw(name structure object lwlock workload)),
			map { ($_ => 'amount') }
			  qw(writes standard_error structure_writes structure_error moves tps tps_low tps_high)
		}
	]);

# The further keys of lockstat.json.
my %LOCKSTAT = (
	load => 'text',
	bottleneck => {
		measured => 'flag',
		moving => 'flag',
		busiest_share => 'share',
		clients => 'place',
		(map { ($_ => 'text') } qw(type name object function)),
		map { ($_ => 'amount') } qw(tps tps_low tps_high)
	},
	scaling => {
		checked => 'flag',
		cut_short => 'text',
		runs => [
			{
				clients => 'place',
				tps => 'amount',
				idle_cpus => 'amount',
				waits => [ { type => 'text', event => 'text', processes => 'amount' } ]
			}
		]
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
			cpu_ns => 'amount',
			long_run => { seconds => 'amount', tps => 'amount', level_after => 'amount' },
			course => [ { seconds => 'amount', tps => 'amount' } ],
			trend => { first_tps => 'amount', last_tps => 'amount', needs_vacuum => 'flag' },
			rounds => {
				warm_up_seconds => 'amount',
				equal_age_seconds => 'amount',
				autovacuums => 'count',
				checkpoints => 'count',
				map { ($_ => 'flag') } qw(restarted prewarmed slices_failed)
			}
		}
	],
	comparison => {
		settings => ['text'],
		sides => [
			{
				label => 'text',
				pg_config => 'text',
				binary => 'text',
				has_symbols => 'flag',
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
				spin_site => 'text',
				%LOCK_PROFILE
			}
		]
	});

# Return a copy of a record for JSON, without its runs.
sub typed
{
	my ($record) = @_;
	my %copy = (%$record, format_version => $FORMAT_VERSION);

	delete $copy{runs};
	return Spinstress::Shape::typed(\%SHAPE, \%copy);
}

# Return a copy of the contents of lockstat.json, for JSON.
sub typed_lock_profile
{
	my ($profile) = @_;
	my %shape = (%SHAPE, %LOCK_PROFILE, %LOCKSTAT);

	return Spinstress::Shape::typed(\%shape, { %$profile, format_version => $FORMAT_VERSION });
}

# Return the text of results.json, with the verdicts and the recommendation of the report, if
# there is one yet.  They follow from the runs, so nothing reads them back.
sub text
{
	my ($record, $document) = @_;
	my @judged = grep { $document && defined $document->{$_} } qw(verdicts recommended);
	my $runs = Spinstress::Results::Trial::renew_numbers($record->{runs});

	return to_json({ %{ typed($record) }, runs => $runs, map { ($_ => $document->{$_}) } @judged }, 1);
}

sub _checked_runs
{
	my ($path, $runs) = @_;
	my ($where, %checkers);
	my $read =
	  sub { Spinstress::Shape::checked($Spinstress::Results::Trial::TYPE{ $_[0] }, $_[1], "$where, $_[0]") };

	die "$path, runs: expected a list\n" if ref $runs ne 'ARRAY';
	for my $number (1 .. @$runs)
	{
		my $run = $runs->[ $number - 1 ];

		$where = "$path, runs, item $number";
		die "$where: expected an object\n" if ref $run ne 'HASH';

		my @names = grep { exists $run->{$_} } @Spinstress::Results::Trial::NAMES;
		my $checker = $checkers{"@names"} //= Spinstress::Results::Trial::checker(\@names, $read, '.');

		$run = $runs->[ $number - 1 ] = $checker->([ @$run{@names} ]);
		die "$where: $_ is missing\n"
		  for grep { $_ eq 'ns_per_op' ? !exists $run->{$_} : !defined $run->{$_} }
		  @Spinstress::Results::Trial::REQUIRED;
	}
	return $runs;
}

# Parse and check the text of a results.json, which may come from anybody.  A number may be given as a string,
# as version 1.1 sometimes wrote them.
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
	$refuse_version->(Spinstress::Shape::checked('place', $record->{format_version}, "$path, format_version"));

	return { %{ Spinstress::Shape::checked(\%SHAPE, $record, $path) }, runs => _checked_runs($path, $record->{runs}) };
}

1;
