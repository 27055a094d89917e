package Spinstress::Server;

# A server that has the extension.  It is either a throwaway cluster or the user's own server.

use strict;
use warnings;

use List::Util qw(max min pairkeys pairmap pairvalues);
use version ();

use Spinstress::Json qw(from_json);
use Spinstress::Server::Cluster;
use Spinstress::Server::Compiler;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(read_file run);

my $MAX_WORKERS = 1024;
my ($SPARE_SLOTS, $SPARE_CONNECTIONS) = (8, 20);

sub _slots_for
{
	my ($counts) = @_;
	my $most = $counts ? max(@$counts) : 4 * run([qw(getconf _NPROCESSORS_ONLN)]);

	return min($most, $MAX_WORKERS) + $SPARE_SLOTS;
}

# Return the max_connections of a throwaway cluster for these worker counts, or for the default counts.
sub connections_for
{
	my ($counts) = @_;
	return _slots_for($counts) + $SPARE_CONNECTIONS;
}

# Start a throwaway cluster with enough worker slots for these worker counts, or for the default counts.
sub throwaway
{
	my ($class, $installation, $counts, %settings) = @_;
	my $cluster = Spinstress::Server::Cluster->new(
		$installation,
		max_worker_processes => _slots_for($counts),
		max_connections => connections_for($counts),
		%settings);

	return bless { cluster => $cluster, connect => sub { $cluster->session } }, $class;
}

# Use the user's own server, given psql and a Spinstress::Server::Conninfo.
sub existing
{
	my ($class, $psql, $conninfo) = @_;

	die "could not find psql: install PostgreSQL's client programs\n" unless $psql;
	return bless {
		connect => sub { Spinstress::Server::Session->new([ $psql, $conninfo->argument ], { %ENV, $conninfo->env }) }
	}, $class;
}

# Return the one connection that serves all runs, so that they share one calibration.
sub session
{
	my ($self) = @_;
	return $self->{session} //= $self->_find_extension($self->{connect}->());
}

# Stop any number of servers at once.
sub stop
{
	my (@servers) = @_;

	$_->disconnect for @servers;
	my @waits = map { $_->{cluster}->begin_stop('fast') } @servers;
	for my $wait (@waits)
	{
		$wait->() or die "could not stop the server\n";
	}
	return;
}

# Restart any number of servers at once, so that they get new virtual addresses and new physical pages.
sub restart
{
	my (@servers) = @_;
	my @waits;

	stop(@servers);
	for my $server (@servers)
	{
		$server->{cluster}->renew_executable;
		push @waits, $server->{cluster}->begin_start;
	}
	$_->() for @waits;
	return;
}

# Give a throwaway server a new, empty cluster with the same settings.
sub recreate
{
	my ($self) = @_;

	$self->disconnect;
	return $self->{cluster}->recreate;
}

# Restart a throwaway server with spinstress_swap preloaded, which redirects its lock functions, and with any
# further settings.
sub restart_with_library
{
	my ($self, %settings) = @_;
	my $others = $self->session->query('SHOW shared_preload_libraries');

	$self->{cluster}->mark('spinstress_throwaway');
	$self->{cluster}
	  ->configure(%settings, shared_preload_libraries => join ',', grep { length } 'spinstress_swap', $others);
	return $self->restart;
}

# Remove a throwaway server now.  The facts that have been read from it stay.
sub discard
{
	my ($self) = @_;

	$self->disconnect;
	return $self->{cluster}->remove;
}

sub disconnect
{
	my ($self) = @_;
	delete $self->{session};
	return;
}

# Return the version of the extension that this command belongs to.
sub extension_version
{
	my $control = read_file(Spinstress::Server::Compiler::source() . '/spinstress.control');
	my ($version) = $control =~ /^default_version = '(.*)'/m;

	return $version;
}

# The command calls the extension's internal functions, which may differ in any other version.
sub _check_version
{
	my ($session) = @_;
	my $ours = extension_version();
	my $theirs = $session->query(q{SELECT extversion FROM pg_extension WHERE extname = 'spinstress'});

	return if $theirs eq $ours;

	my $problem = "the extension is at version $theirs in this database, but this command is for version $ours";
	my $update = 'run "ALTER EXTENSION spinstress UPDATE" in that database as a superuser';

	die "$problem: use the command that was installed with it\n"
	  if version->parse("v$theirs") > version->parse("v$ours");
	die "$problem: $update\n"
	  if $session->query(
		qq{SELECT 1 FROM pg_available_extension_versions WHERE name = 'spinstress' AND version = '$ours'});
	die "$problem: run \"make install\" on the server's host, then $update\n";
}

sub _find_extension
{
	my ($self, $session) = @_;

	# Saved results must read the same on any other server.
	$session->query('SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 1');
	$session->query('SET search_path = pg_catalog, pg_temp');
	my $schema = $session->query(q{SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'spinstress'});
	if ($schema eq '')
	{
		my $create = 'run "CREATE EXTENSION spinstress" in that database as a superuser';
		die "the extension is not in this database: $create\n"
		  if $session->query(q{SELECT 1 FROM pg_available_extensions WHERE name = 'spinstress'});
		die "the extension is not installed on this server: run \"make install\" on its host, then $create\n";
	}

	_check_version($session);
	$self->{schema} = $schema;
	return $session;
}

# Return the schema-qualified name of one of the extension's objects.
sub name_of
{
	my ($self, $name) = @_;

	$self->session;
	return "$self->{schema}.$name";
}

# Return the SQL for a call of one of the extension's functions, given each argument's type and value.  Other
# roles may be able to create functions in the extension's schema.  So that schema is kept off the search path,
# and every argument is cast to its exact type, which leaves no room for an overload that matches better.
sub call
{
	my ($self, $function, @arguments) = @_;
	return sprintf '%s(%s)', $self->name_of($function), join ', ', pairmap { literal($b) . "::$a" } @arguments;
}

# Make a call as call() describes it, and return its result.
sub value
{
	my ($self, @call) = @_;
	return from_json($self->session->query('SELECT json_build_array(' . $self->call(@call) . ')'))->[0];
}

# Parse strategies that are to replace a server's own waiting, and return their rows of _spinstress_ways().
sub server_strategies
{
	my ($self, $strategies, $search) = @_;
	return $self->session->rows(
		'SELECT * FROM ' . $self->call('_spinstress_ways', 'text[]' => $strategies, boolean => $search ? 1 : 0));
}

# Return the values of spinstress_machine(), by name.
sub facts
{
	my ($self) = @_;
	return $self->{facts} //=
	  { map { ($_->{name} => $_->{value}) }
		  $self->session->rows('SELECT * FROM ' . $self->call('spinstress_machine')) };
}

sub fact
{
	my ($self, $name) = @_;
	return $self->facts->{$name};
}

# Return the row, if any, of a query in which "%s" stands for a call of one of the extension's functions.  The query is
# prepared once for each connection, because it is executed between every two runs.
sub prepared_rows
{
	my ($self, $query, $function, @arguments) = @_;
	my $session = $self->session;
	my $number = 0;

	if (!$session->{prepared}{$function})
	{
		my $call = sprintf '%s(%s)', $self->name_of($function), join ', ',
		  map { '$' . ++$number . "::$_" } pairkeys @arguments;

		$session->query("PREPARE $function AS SELECT to_json(q) FROM (" . sprintf($query, $call) . ') q');
		$session->{prepared}{$function} = 1;
	}

	my $values = join ', ', map { literal($_) } pairvalues @arguments;
	my $row = $session->query("EXECUTE $function($values)");
	return length $row ? from_json($row) : ();
}

# Make the run that a step of the schedule asks for.  Returns its result and, for each lock mode that it used, a
# row of spinstress_last_modes() with the buckets of its histogram.
sub measure
{
	my ($self, $step) = @_;
	my ($histogram, $modes) =
	  map { $self->name_of($_) =~ s/%/%%/gr } qw(_spinstress_mode_histogram spinstress_last_modes);

	# The subquery refers to the run's row, so that the modes are read after the run.
	my ($row) = $self->prepared_rows(
		<<"END", _spinstress_make_step => int => $step->{workers},
SELECT r AS result, (SELECT json_agg(m) FROM (
    SELECT *, (SELECT json_object_agg(low_ns, count) FROM $histogram(mode = 'read')) AS buckets
    FROM $modes() WHERE r.workers > 0) m) AS modes
FROM %s r
END
		text => $step->{strategy},
		text => $step->{workload},
		interval => $step->{duration},
		boolean => $step->{same_crew} ? 1 : 0,
		boolean => $step->{warm_up} ? 1 : 0);

	return @$row{qw(result modes)};
}

1;
