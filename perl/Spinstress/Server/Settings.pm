package Spinstress::Server::Settings;

# Finds the settings of throwaway servers that a reader of their results needs to know.

use strict;
use warnings;

use List::Util qw(any uniq);

# These are the same in every throwaway cluster, or merely follow from its version or its other settings.
my $UNINTERESTING = qr/^(?:port|listen_addresses|server_version\w*|shared_memory_size\w*|num_os_semaphores)\z/;

# Read a server's settings, through a new connection, which has none of those that we set in our own sessions.
# A value that initdb has chosen counts as the default.
sub _read
{
	my ($server) = @_;
	my @rows = $server->{cluster}->plain_session->rows(<<'END');
SELECT lower(name) AS name, current_setting(name) AS value, setting IS DISTINCT FROM boot_val AS changed,
    source ~ 'database|user' OR sourcefile LIKE '%.auto.conf' AS by_sql
FROM pg_settings
END

	$_->{changed} &&= $_->{by_sql} || $server->{cluster}->has_configured($_->{name}) for @rows;

	# Paths within the cluster differ only by its name.
	return { map { ($_->{name} => $_) } grep { index($_->{value}, $server->{cluster}{directory}) < 0 } @rows };
}

# Return the "server_settings" of results.json: those that we have changed from the default, and all that differ
# between builds.  Each build is given as a hash with its server, and with a label if there are several.
sub noteworthy
{
	my (@builds) = @_;
	my @settings = map { _read($_->{server}) } @builds;
	my $one_version = 1 == uniq map { int($_->{server_version_num}{value} / 10_000) } @settings;
	my @noteworthy;

	for my $name (grep { !/$UNINTERESTING/ } sort { $a cmp $b } uniq map { keys %$_ } @settings)
	{
		my @having = grep { $settings[$_]{$name} } 0 .. $#builds;
		my @values = map { $settings[$_]{$name}{value} } @having;
		my $changed = any { $settings[$_]{$name}{changed} } @having;

		# A setting that only some builds have is listed if it was changed, or if all builds have one major
		# version, since a patch must then have added it.  Otherwise a new major version would add dozens.
		if (uniq(@values) > 1 || @having < @builds && ($one_version || $changed))
		{
			push @noteworthy,
			  map { +{ name => $name, value => $values[$_], label => $builds[ $having[$_] ]{label} } } 0 .. $#having;
		}
		elsif ($changed)
		{
			push @noteworthy, { name => $name, value => $values[0] };
		}
	}
	return \@noteworthy;
}

1;
