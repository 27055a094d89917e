package Spinstress::Command::Lockstat;

# "spinstress lockstat": counts every lock and every write to shared memory under a load, and names the first bottleneck.

use strict;
use warnings;

use List::Util qw(max);
use Time::HiRes qw(time);

use Spinstress::Command::Experiment;
use Spinstress::Json qw(to_json);
use Spinstress::Lockstat::NextCommand;
use Spinstress::Lockstat::Profile;
use Spinstress::Lockstat::ScalingRuns;
use Spinstress::Pgbench::Calibration;
use Spinstress::Pgbench::Load;
use Spinstress::Pgbench::Program;
use Spinstress::Progress;
use Spinstress::Results::Folder;
use Spinstress::Results::Page;
use Spinstress::Results::Record;
use Spinstress::Results::Repetition;
use Spinstress::Results::Scripts;
use Spinstress::Server::Installation;
use Spinstress::Server::Settings;
use Spinstress::System qw(say_all);
use Spinstress::Words qw(seconds);

my @FILES = qw(lockstat.txt lockstat.json lockstat.html);

# Reading the per-process counters and removing the cluster take about $ENDING seconds.  However long the setup
# takes, the runs get at least $LEAST_SHARE of the time limit.
my ($ENDING, $LEAST_SHARE) = (1, 0.4);

# The load is started several times, and needs about this many transactions in a row in all.  If each takes up
# to a second, we overrun the time limit rather than refuse the load.
my $TRANSACTIONS_NEEDED = 16;

# Make a calibration run, and return the plan for running the load.  This is where a bad script fails.
sub _plan
{
	my ($load, $clients, $limit) = @_;
	my $calibration =
	  Spinstress::Pgbench::Calibration::at($load, $clients, $limit,
		sub { $load->slice($_[0], timeout => $limit, each_stops => 1) });
	my $latency = $calibration ? $calibration->{slow_transaction} : $limit;

	die sprintf
	  "this load cannot be measured in %s: a transaction takes %s, so it needs a --time-limit of %s or more\n",
	  seconds($limit), ($calibration ? '' : 'over ') . seconds($latency), seconds($TRANSACTIONS_NEEDED * $latency)
	  if $TRANSACTIONS_NEEDED * $latency > max($limit, $TRANSACTIONS_NEEDED);
	return { %$calibration, slice => max(5 * $latency, $limit / 200) };
}

# Have the server write the text and the page.
sub _document
{
	my ($server, $record, $options) = @_;
	my $next = Spinstress::Lockstat::NextCommand::choose($record, $options);
	my %for_server = (
		%$record,
		repeat => scalar Spinstress::Results::Repetition::text($record),
		$next ? (next => scalar Spinstress::Results::Repetition::text($next), next_purpose => $next->{purpose}) : ());
	my $call = $server->call(_spinstress_render_locks => jsonb => to_json(\%for_server));

	return ($server->session->rows("SELECT * FROM $call"))[0];
}

sub run
{
	my ($options) = @_;
	my $folder = defined $options->{output} && Spinstress::Results::Folder->new(@$options{qw(output force)}, @FILES);
	my $installation = Spinstress::Server::Installation->new($options->{pg_config});
	my ($clients, $limit) = ($options->{workers}[0], $options->{'time-limit'});

	# The time limit leaves out any compiling.
	$installation->library('spinstress_swap');
	my $end = time + $limit - $ENDING;

	my $scripts = Spinstress::Results::Scripts->new($options);
	Spinstress::Progress::show('Setting up pgbench');
	my $server = Spinstress::Pgbench::Program::start_server($installation, $options, undef,
		max_connections => $clients + $Spinstress::Lockstat::ScalingRuns::CONNECTIONS);
	my $load = Spinstress::Pgbench::Load->new($options, $server, $installation);
	my %how = (
		clients => $clients,
		timeout => $limit,
		plan => _plan($load, $clients, $limit),
		find_bottleneck => 1);
	my %about = (
		Spinstress::Command::Experiment::environment(qw(PG_CONFIG COPT)),
		spinstress_version => $options->{version},
		command => $options->{command},
		load => $load->{pgbench}->name,
		machine => $server->facts,
		server_settings => Spinstress::Server::Settings::noteworthy({ server => $server }));
	my %profile = Spinstress::Lockstat::Profile::take($load, %how, seconds => max($end - time, $LEAST_SHARE * $limit));
	my $record = Spinstress::Results::Record::typed_lock_profile({ %about, %profile });
	my $document = _document($server, $record, $options);
	my %texts = (txt => "$document->{text}\n", json => to_json($record, 1));

	return say_all($texts{ $options->{json} ? 'json' : 'txt' }) unless $folder;

	$folder->attempt(sub { say_all($texts{ $options->{json} ? 'json' : 'txt' }) });
	$folder->save("lockstat.$_", sub { $texts{$_} }) for qw(json txt);
	$folder->save('lockstat.html', sub { Spinstress::Results::Page::render(lockstat => $document->{page}) });
	$folder->save_scripts($scripts->files($record));
	$folder->say_what_was_saved;
	$folder->pass_on_errors;
	return 0;
}

1;
