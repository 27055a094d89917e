package TestServer;

# A throwaway server for tests that inject faults, with the means to look at
# its processes and to tell whether it came to any harm.

use strict;
use warnings;

use Exporter qw(import);
use File::Basename qw(dirname);
use File::Path qw(make_path);
use File::Temp ();
use POSIX qw(uname);
use Test::More;
use Time::HiRes qw(sleep time);

use ProbeLibrary;
use Spinstress::Server::Cluster;
use Spinstress::Server::Installation;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(read_file proc_file write_file run);

our @EXPORT_OK = qw(wait_until freeze thaw terminate is_alive $TIMEOUT);

# Nothing should take nearly this long.
our $TIMEOUT = 90;

my $SLOTS_TAKEN = 1;    # by the logical replication launcher

# A process left frozen by a failed test would outlast its cluster.
my %frozen;
END { kill 'CONT', keys %frozen }

# Poll until the code returns something true, and return that.
sub wait_until
{
	my ($what, $code) = @_;
	my $deadline = time + $TIMEOUT;

	for (;;)
	{
		my $result = $code->();
		return $result if $result;
		die "timed out waiting until $what\n" if time > $deadline;
		sleep 0.003;
	}
	return;
}

sub _state
{
	my ($pid) = @_;
	return proc_file($pid, 'stat') =~ /.*\) (\S)/s ? $1 : 'X';
}

sub is_alive
{
	my ($pid) = @_;
	return _state($pid) !~ /[XZ]/;
}

sub freeze
{
	my ($pid) = @_;
	$frozen{$pid} = kill 'STOP', $pid;
	wait_until("$pid is frozen", sub { _state($pid) =~ /[TXZ]/ });
	return $pid;
}

sub thaw
{
	my (@pids) = @_;
	kill 'CONT', @pids;
	delete @frozen{@pids};
	return;
}

# Send SIGTERM, and wait until it has been taken, or cannot be as yet.
sub terminate
{
	my ($pid) = @_;

	kill 'TERM', $pid;
	return wait_until("$pid has taken the signal",
		sub { _state($pid) =~ /[TXZ]/ || proc_file($pid, 'status') =~ /^ShdPnd:.*[0-38-b]\w{3}$/m });
}

# Takes settings, and optionally an "installation".
sub new
{
	my ($class, %settings) = @_;
	my $name = "test$$-" . int rand 1e9;
	my $self = bless { name => $name, segments => {} }, $class;
	my $installation = delete $settings{installation} // Spinstress::Server::Installation->new;

	$self->{cluster} = Spinstress::Server::Cluster->new($installation, cluster_name => $name, %settings);
	$self->{slots} = ($settings{max_worker_processes} // 8) - $SLOTS_TAKEN;
	$self->after_start;

	# As SetKey() in src/locks/sysv.c has it.
	$self->{semaphore_key} = $self->query(
		sprintf q{SELECT hashtextextended(current_setting('data_directory') COLLATE "C", %d) & 2147483647 | 1},
		(stat $self->{cluster}{data})[1]);
	return $self;
}

# A server with nothing to do but for a slow checkpoint, and with an extension's worker in its main loop.
sub new_resting
{
	my ($class) = @_;
	my $self = $class->new(shared_preload_libraries => 'pg_prewarm', checkpoint_timeout => '1d');
	my $backup = $self->query('SHOW server_version_num') < 150_000 ? 'pg_start_backup' : 'pg_backup_start';

	$self->query('CREATE TABLE dirty AS SELECT generate_series(1, 10000)');

	my $session = $self->{cluster}->session->submit("SELECT $backup('slow')");
	wait_until('the checkpointer pauses',
		sub { $self->query(q{SELECT 1 FROM pg_stat_activity WHERE wait_event = 'CheckpointWriteDelay'}) });
	kill 'TERM', $session->{pid};
	$session->answer;
	return $self;
}

# Return a standby of this server, with an application name and settings.  It is a copy that is made while this one is down.
sub new_standby
{
	my ($self, $name, %settings) = @_;
	my $cluster = $self->{cluster};

	$cluster->stop('fast') or die "could not stop the server\n";
	$cluster->mark('standby.signal');

	local $ENV{SPINSTRESS_TEMPLATE} = $cluster->{data};
	my $standby = TestServer->new(%settings, primary_conninfo => $self->conninfo . " application_name=$name");

	unlink "$cluster->{data}/standby.signal";
	$self->restart;
	$self->after_start;
	wait_until('it streams', sub { $self->query(q{SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'}) });
	return $standby;
}

# A server whose flushes of WAL do not end while its cluster has the mark "slow_disk".
sub new_with_slow_disk
{
	my ($class) = @_;
	my $directory = File::Temp::tempdir(DIR => '/tmp', CLEANUP => 1);

	run([ qw(cc -shared -fPIC -o), "$directory/slow_disk.so", 't/modules/slow_disk.c' ]);
	chmod 0755, $directory, "$directory/slow_disk.so";

	local $ENV{SPINSTRESS_WRAPPER} = "env LD_PRELOAD=$directory/slow_disk.so";
	return $class->new(fsync => 'on', wal_sync_method => 'fdatasync');
}

# Start a server that was told to stop.  That fails while any old process is left.
sub restart
{
	my ($self) = @_;

	wait_until('the postmaster is gone', sub { !is_alive($self->{postmaster}) });
	return wait_until(
		'the server starts',
		sub {
			eval { $self->{cluster}->start; 1 }
		});
}

# Call after every start of the server, and after a crash.
sub after_start
{
	my ($self) = @_;

	delete @$self{qw(bystander caller)};
	$self->{bystander} = wait_until(
		'the server is up',
		sub {
			eval { $self->{cluster}->session }
		});
	$self->{bystander}->query('SET client_min_messages = error');
	$self->{postmaster} = $self->{cluster}->postmaster;
	$self->{log_seen} = length read_file($self->{cluster}{log});
	return $self->after_exits;
}

# Call after exits that are entitled to move spins_per_delay, such as a backend's.
sub after_exits
{
	my ($self) = @_;

	$self->wait_for_backends;
	$self->{spins_per_delay} = $self->spins_per_delay;
	return;
}

sub query
{
	my ($self, $sql) = @_;
	return $self->{bystander}->query($sql);
}

# Call some code while a session for each of these PL/pgSQL statements repeats it.
sub while_looping
{
	my ($self, $statements, $code) = @_;
	my @sessions = map { $self->{cluster}->session } @$statements;

	$sessions[$_]->submit("DO \$\$ BEGIN LOOP @{[ $statements->[$_] || 'NULL' ]}; END LOOP; END \$\$")
	  for 0 .. $#sessions;
	$code->();
	kill 'TERM', map { $_->{pid} } @sessions;
	$_->answer for @sessions;
	return;
}

# Wait until so many sessions are in these wait events.
sub wait_for_events
{
	my ($self, $count, @events) = @_;
	my $list = join ', ', map { "'$_'" } @events;

	return wait_until("$count wait",
		sub { $self->query("SELECT count(*) FROM pg_stat_activity WHERE wait_event IN ($list)") == $count });
}

# Wait until a session has got into pg_usleep(), where it may hold a lock that a query would need.
sub wait_for_sleep
{
	my ($self, $session) = @_;
	return wait_until('it sleeps',
		sub { proc_file($session->{pid}, 'cmdline') =~ /SELECT/ && _state($session->{pid}) eq 'S' });
}

sub spins_per_delay
{
	my ($self) = @_;
	return $self->query(q{SELECT value FROM spinstress_machine() WHERE name = 'spins_per_delay'});
}

# The strategies that can run here; with "locks" or "controls", only those that make others wait or do not.
sub strategies
{
	my ($self, $which) = @_;
	my $test = { locks => 'NOT LIKE', controls => 'LIKE' }->{ $which // '' };
	my @names = split /\n/,
	  $self->query('SELECT name FROM spinstress_strategies() WHERE available'
		  . ($test ? " AND description $test 'Control:%'" : ''));

	return @names ? @names : die "there are no strategies\n";
}

# The connection that makes the runs.
sub caller_session
{
	my ($self) = @_;
	return $self->{caller} //= $self->{cluster}->session;
}

# Forget a caller that is gone, and allow for what its exit does.
sub drop_caller
{
	my ($self) = @_;
	delete $self->{caller};
	$self->wait_for_backends;
	$self->{exits}++;
	return;
}

sub wait_for_backends
{
	my ($self) = @_;
	my %ours = map { ($_->{pid} => 1) } grep { defined } @$self{qw(bystander caller)};

	wait_until(
		'other backends are gone',
		sub {
			!grep { !$ours{ $_->{pid} } } $self->_processes('(?!walsender)\S+ \S+ \[local\]');
		});
	return;
}

# The strategies whose readers do not exclude each other.
sub shared_locks
{
	return qw(lwlock lwlock_adaptive rwlock rw_cas rw_add);
}

# The queue locks with each kind of parking, which no named strategy has.
sub parking_queue_locks
{
	return ('ticket park=yield', 'mcs park=yield', 'ticket park=sleep', 'mcs park=sleep');
}

sub load_probe
{
	my ($self, @signatures) = @_;
	return ProbeLibrary::create_functions(@$self{qw(cluster bystander)}, @signatures);
}

# Make probe_wait() of t/modules/stepper.c.  Returns whether this CPU has it.
sub load_stepper
{
	my ($self) = @_;

	return 0 if (uname())[4] ne 'x86_64';
	$self->load_probe(<<'END');
probe_wait(strategy text, state bytea = '\x01000000', steps int = 20000, holder text = '', marks bool = false,
           OUT acquired int, OUT pauses int, OUT spins int, OUT sleeps int, OUT wakes int, OUT after bytea)
END
	return 1;
}

# A directory that the server can read, with these files.  Returns its path.
sub tree
{
	my ($self, %files) = @_;
	my $root = "$self->{cluster}{directory}/tree " . ++$self->{trees};
	my $umask = umask 022;

	make_path($root, map { dirname("$root/$_") } keys %files);
	write_file("$root/$_", "$files{$_}\n") for keys %files;
	umask $umask;
	return $root;
}

sub conninfo
{
	my ($self, $database) = @_;
	return "host='$self->{cluster}{data}' port=5432 user=postgres dbname=" . ($database // 'postgres');
}

sub run_sql
{
	my ($self, $strategy, %option) = @_;
	return sprintf 'SELECT %s FROM spinstress_run(%d, %s, %s, %s, %s)', $option{column} // 'acquisitions',
	  $option{workers} // 3, $option{iters} // 'NULL', literal($strategy), literal($option{workload} // ''),
	  literal($option{iters} ? undef : $option{duration} // '1 hour');
}

# Start a run, by default an endless one, and wait until it is under way.
sub start_run
{
	my ($self, $strategy, %option) = @_;

	$self->caller_session->submit($self->run_sql($strategy, %option));
	$self->wait_for_workers($option{workers} // 3, qr/running|stalled/);
	return $self->_note_segment;
}

sub answer
{
	my ($self) = @_;
	return $self->{caller}->answer($TIMEOUT) // die "the caller hangs\n";
}

# Assert that the caller's statement fails so.
sub fails_with
{
	my ($self, $sqlstate, $message, $name) = @_;
	my $answer = $self->answer;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like("$answer->{sqlstate} $answer->{messages}", qr/^$sqlstate .*$message/s, $name);
}

# We poll this, so a process that cannot become ours is looked at only once.
sub _processes
{
	my ($self, $pattern) = @_;
	my (%foreign, @found);

	opendir my $proc, '/proc' or die "could not read /proc: $!\n";
	for my $pid (grep { /^\d/ } readdir $proc)
	{
		my $title = $self->{foreign}{$pid} ? '' : proc_file($pid, 'cmdline');

		$foreign{$pid} = $title !~ /postgres/ || $title =~ /^postgres: (?!$self->{name})test\d+-\d+:/;
		push @found, { pid => $pid, title => $1 } if $title =~ /^postgres: $self->{name}: ($pattern[^\0]*)/;
	}
	$self->{foreign} = \%foreign;
	return @found;
}

# Each has a pid, a title and a number.
sub workers
{
	my ($self) = @_;
	my @workers = map { +{ %$_, number => $_->{title} =~ /(\d+)/ } } $self->_processes('spinstress worker');

	@workers = sort { $a->{number} <=> $b->{number} } @workers;
	return @workers;
}

sub wait_for_workers
{
	my ($self, $count, $title) = @_;
	return @{
		wait_until(
			"$count workers are $title",
			sub {
				my @workers = grep { $_->{title} =~ $title } $self->workers;
				@workers == $count && \@workers;
			})
	};
}

# Like wait_until(), but gives up, returning nothing, once the caller has its answer.
sub _while_running
{
	my ($self, $what, $code) = @_;
	my $result = wait_until($what, sub { $code->() || $self->{caller}->answer(0.001) && 'too late' });

	return $result eq 'too late' ? undef : $result;
}

# Freeze a worker that holds the lock, in a run that stalls.  Undef if the run ends first.
sub freeze_holder
{
	my ($self) = @_;
	return $self->_while_running(
		'a holder is frozen',
		sub {
			my ($worker) = grep { $_->{title} =~ /holding/ } $self->workers or return;
			freeze($worker->{pid});
			return $worker if proc_file($worker->{pid}, 'cmdline') =~ /holding/;
			thaw($worker->{pid});
			return;
		});
}

# Freeze the holder in a run that is soon over.  $sql gives a run that lasts
# about so many seconds, and they are doubled for as long as we come too late.
sub freeze_holder_in_time
{
	my ($self, $sql) = @_;

	for (my $seconds = 0.25; $seconds < $TIMEOUT; $seconds *= 2)
	{
		$self->caller_session->submit($sql->($seconds));
		my $holder = $self->freeze_holder;
		return $holder if $holder;
	}
	die "could not freeze a holder in time\n";
}

sub _delay_workers
{
	my ($self, $seconds) = @_;
	my $seen = length read_file($self->{cluster}{log});

	$self->query("ALTER SYSTEM SET post_auth_delay = $seconds; SELECT pg_reload_conf()");
	return wait_until('the postmaster has reloaded',
		sub { substr(read_file($self->{cluster}{log}), $seen) =~ /"post_auth_delay" changed to "$seconds"/ });
}

# Start a run, and hold it at the gate by freezing a worker before it is ready.
# The server delays each worker's start, and we try again with a longer delay if
# we come too late.  ":timeout" in the SQL stands for a little more than that.
sub start_run_at_gate
{
	my ($self, $sql) = @_;
	my $starting = qr/PID \d+\s*\0*\z/;

	for (my $seconds = 1; $seconds < 8; $seconds *= 2)
	{
		$self->caller_session;
		$self->_delay_workers($seconds);
		$self->{caller}->submit($sql =~ s/:timeout/'@{[ $seconds + 1.5 ]}s'/r);

		my $launched = $self->_while_running('3 workers are there', sub { $self->workers == 3 });
		my ($late) = $launched ? $self->workers : ();
		freeze($late->{pid}) if $late;
		$self->_note_segment;
		$self->_delay_workers(0);

		if ($late && proc_file($late->{pid}, 'cmdline') =~ $starting)
		{
			my $ready = $self->_while_running(
				'2 workers are ready',
				sub {
					my @ready = grep { $_->{title} =~ /ready/ } $self->workers;
					@ready == 2 && \@ready;
				});
			return ($late, @$ready) if $ready;
		}
		elsif ($launched)
		{
			kill 'INT', $self->{caller}{pid};
			$self->answer;
		}
		thaw($late->{pid}) if $late;
		wait_until('no worker is left', sub { !$self->workers });
	}
	die "could not freeze a worker before it was ready\n";
}

# Start a run whose workers are registered, but cannot start until the postmaster is thawed.
sub start_run_in_launch
{
	my ($self, $sql) = @_;
	my $pid = $self->caller_session->{pid};

	# One worker may then exit while another starts; see docs/safety.md.
	$self->{exits} += 3;
	freeze($self->{postmaster});
	$self->{caller}->submit($sql =~ s/:timeout/'3s'/r);
	wait_until('the caller waits',
		sub { $self->query("SELECT wait_event_type FROM pg_stat_activity WHERE pid = $pid") eq 'Extension' });
	return $self->_note_segment;
}

# While $forbid is true, the postmaster cannot fork.
sub forbid_forks
{
	my ($self, $forbid) = @_;
	my ($hard) = proc_file($self->{postmaster}, 'limits') =~ /^Max processes\s+\S+\s+(\S+)/m;

	run([ 'prlimit', "--pid=$self->{postmaster}", '--nproc=' . ($forbid ? 0 : $hard) . ':' ],
		$self->{cluster}->as_server);
	return;
}

# What the server has logged since it was last found unharmed.
sub new_log
{
	my ($self) = @_;
	return substr read_file($self->{cluster}{log}), $self->{log_seen};
}

# The segments of runs that these processes have mapped.  The server's own are
# its control segment, which all have from the postmaster, and whole megabytes.
sub _segments_of
{
	my ($self, @pids) = @_;
	my $mapped = sub { proc_file($_[0], 'maps') =~ m{ (/\S*(?:PostgreSQL|pg_dynshmem/mmap)\.\d+)}g };
	my %control = map { ($_ => 1) } $mapped->($self->{postmaster});

	return grep { !$control{$_} && (!-e || (-s) % 2**20) } map { $mapped->($_) } @pids;
}

# Remember the current run's segment, which may outlive all who have it mapped.
sub _note_segment
{
	my ($self) = @_;
	$self->{segments}{$_} = 1 for $self->_segments_of($self->{caller}{pid});
	return;
}

# The id of this server's semaphore set, if it has one.
sub semaphore_set
{
	my ($self) = @_;
	my ($id) = read_file('/proc/sysvipc/sem') =~ /^\s*$self->{semaphore_key}\s+(\d+)/m;
	return $id;
}

sub leftovers
{
	my ($self) = @_;
	return (
		(grep { -e } keys %{ $self->{segments} }),
		$self->_segments_of(map { $_->{pid} } grep { defined } @$self{qw(bystander caller)}),
		map { "semaphore set $_" } $self->semaphore_set // ());
}

# Everything that a fault could have left wrong; an empty list if nothing is.
sub harm
{
	my ($self) = @_;
	my @harm;

	return map { "still there, in state " . _state($_->{pid}) . ": $_->{title}" } $self->workers
	  unless eval {
		wait_until('no worker is left', sub { !$self->workers });
	  };

	# An exiting process loses its title first, and its worker slot only when the postmaster reaps it.
	wait_until(
		'the postmaster has reaped its children',
		sub {
			!grep { proc_file($_, 'cmdline') eq '' } split ' ',
			  proc_file($self->{postmaster}, "task/$self->{postmaster}/children");
		});
	return 'the bystander was disconnected' unless eval { $self->query('SELECT 1') };
	push @harm, map { "left over: $_" } $self->leftovers;

	# A backend that exits blends in its own value, which is at most 1000.
	my ($was, $is) = ($self->{spins_per_delay}, $self->spins_per_delay);
	my ($least, $most) = ($was, $was);
	($least, $most) = ($least - 16, ($most * 15 + 1000) / 16) for 1 .. delete $self->{exits} // 0;
	push @harm, "spins_per_delay moved from $was to $is" if $is < $least || $is > $most;
	$self->{spins_per_delay} = $is;

	eval { $self->query("SELECT spinstress_run($self->{slots}, 1)") } or push @harm, "a full run failed: $@";
	push @harm, $self->new_log =~ /^(.*(?:PANIC|TRAP|terminated by signal|leak|not closed|runtime error).*)/mg;
	$self->{log_seen} += length $self->new_log;
	return @harm;
}

sub unharmed
{
	my ($self, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(join("\n", $self->harm), '', "$name: no harm done");
}

1;
