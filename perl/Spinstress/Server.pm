package Spinstress::Server;

# A server that has the extension: throwaway or the user's own.

use strict;
use warnings;

use List::Util qw(max min pairkeys pairmap pairvalues);

use Spinstress::Json qw(from_json);
use Spinstress::Server::Cluster;
use Spinstress::Server::Session qw(literal);
use Spinstress::System qw(run);

my $MAX_WORKERS = 1024;
my $SPARE_SLOTS = 8;

# Start a cluster with room for these worker counts, or for the default ones.
sub throwaway
{
	my ($class, $installation, $counts, %settings) = @_;
	my $most = $counts ? max(@$counts) : 4 * run([qw(getconf _NPROCESSORS_ONLN)]);
	my $slots = min($most, $MAX_WORKERS) + $SPARE_SLOTS;
	my $cluster = Spinstress::Server::Cluster->new(
		$installation,
		max_worker_processes => $slots,
		max_connections => $slots + 20,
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
	$_->() or die "could not stop the server\n" for map { $_->{cluster}->begin_stop('fast') } @servers;
	return;
}

# Restart any number of servers at once, so that they get other addresses and other pages.
sub restart
{
	my (@servers) = @_;

	stop(@servers);
	$_->() for map { $_->{cluster}->renew_executable; $_->{cluster}->begin_start } @servers;
	return;
}

# Restart a throwaway server with the library that changes its code, and with any further settings.
sub restart_with_library
{
	my ($self, %settings) = @_;
	my $others = $self->session->query('SHOW shared_preload_libraries');

	$self->{cluster}->mark('spinstress_throwaway');
	$self->{cluster}
	  ->configure(%settings, shared_preload_libraries => join ',', grep { length } 'spinstress_swap', $others);
	return $self->restart;
}

sub disconnect
{
	my ($self) = @_;
	delete $self->{session};
	return;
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

	my $version = $session->query(q{SELECT extversion FROM pg_extension WHERE extname = 'spinstress'});
	die
	  qq{the extension is at version $version in this database: run "ALTER EXTENSION spinstress UPDATE" there as a superuser\n}
	  if $version =~ /^1\.[012]\z/;

	$self->{schema} = $schema;
	return $session;
}

# Return the full name of one of the extension's objects.
sub name_of
{
	my ($self, $name) = @_;

	$self->session;
	return "$self->{schema}.$name";
}

# Write a call of one of the extension's functions, given each argument's type and value.  Others may be able to
# create functions in its schema.  So that is not on the search path, and the types are exact, which no overload can
# better.
sub call
{
	my ($self, $function, @arguments) = @_;
	return sprintf '%s(%s)', $self->name_of($function), join ', ', pairmap { literal($b) . "::$a" } @arguments;
}

# Return the value of such a call.
sub value
{
	my ($self, @call) = @_;
	return from_json($self->session->query('SELECT json_build_array(' . $self->call(@call) . ')'))->[0];
}

# Return the rows of _spinstress_ways() for some strategies.
sub ways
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

# Return the rows of a query, in which "%s" stands for a call of one of the extension's functions.  It is planned only
# once in a connection, since there is one between any two runs.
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
	return map { from_json($_) }
	  grep { length }
	  $session->query("EXECUTE $function(" . join(', ', map { literal($_) } pairvalues @arguments) . ')');
}

# Make the run of one step.  Returns its result, and for each mode that it used,
# a row of spinstress_last_modes() with the buckets of its histogram.
sub measure
{
	my ($self, $step) = @_;
	my ($histogram, $modes) =
	  map { $self->name_of($_) =~ s/%/%%/gr } qw(_spinstress_mode_histogram spinstress_last_modes);

	# The modes are read after the run, since they depend on its row.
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
