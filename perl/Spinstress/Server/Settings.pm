package Spinstress::Server::Settings;

# The settings of throwaway servers that a reader of their results has to know.

use strict;
use warnings;

use List::Util qw(any uniq);

# These are the same in every throwaway cluster, or merely follow from its version or its other settings.
my $UNTOLD = qr/^(?:port|listen_addresses|server_version\w*|shared_memory_size\w*|num_os_semaphores)\z/;

# A new connection has none of the settings that we give to ours.  What initdb has chosen counts as the default.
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

# Each side has a server, and a label if there are several.  Returns what results.json has
# in server_settings: those that we have changed from the default, and all that differ.
sub noteworthy
{
	my (@sides) = @_;
	my @settings = map { _read($_->{server}) } @sides;
	my $one_version = 1 == uniq map { int($_->{server_version_num}{value} / 10_000) } @settings;
	my @told;

	for my $name (grep { !/$UNTOLD/ } sort { $a cmp $b } uniq map { keys %$_ } @settings)
	{
		my @having = grep { $settings[$_]{$name} } 0 .. $#sides;
		my @values = map { $settings[$_]{$name}{value} } @having;
		my $changed = any { $settings[$_]{$name}{changed} } @having;

		# Each major version has dozens of new settings, but one that a patch adds is news.
		if (uniq(@values) > 1 || @having < @sides && ($one_version || $changed))
		{
			push @told,
			  map { +{ name => $name, value => $values[$_], label => $sides[ $having[$_] ]{label} } } 0 .. $#having;
		}
		elsif ($changed)
		{
			push @told, { name => $name, value => $values[0] };
		}
	}
	return \@told;
}

1;
