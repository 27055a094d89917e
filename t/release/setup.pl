# tools/setup leaves an installed server alone.  Its apt, dpkg and id are stand-ins.

use strict;
use warnings;

use File::Temp qw(tempdir);
use Test::More;

use Spinstress::System qw(read_file write_file capture);

# Version 15.1 is installed without its headers.  The archive has 15.2, and with $OLD also 15.1.
my %programs = (
	id => 'if [ "$1" = -u ]; then echo "$FAKE_UID"; else echo somebody; fi',
	pg_config => 'echo /nonexistent',
	find => 'echo /usr/lib/postgresql/15/bin/psql',
	'dpkg-query' => 'case "$*" in *server-dev* | *addon*) exit 1 ;; *Version*) echo 15.1 ;; *) echo installed ;; esac',
	'apt-get' => <<'END',
echo "$*" >>"$HOME/log"
case "$*" in
-s*=15.1) [ -n "$OLD" ] && echo 'Inst postgresql-server-dev-15 (15.1 Debian)' || exit 100 ;;
-s*) echo 'Inst libpq5 [15.1] (15.2 Debian)'; echo 'Inst postgresql-15 [15.1] (15.2 Debian)' ;;
*download*) touch server.deb ;;
esac
END
	'dpkg-deb' => <<'END');
bin=$3/usr/lib/postgresql/15/bin
mkdir -p "$bin"
printf '#!/bin/sh\necho "%s"\n' "$bin" | tee "$bin/pg_config" "$bin/initdb" "$bin/psql" >"$bin/postgres.h"
chmod +x "$bin"/*
END

sub set_up
{
	my ($arguments, %env) = @_;
	my $home = $env{HOME} // tempdir(CLEANUP => 1);

	for my $name (keys %programs)
	{
		write_file("$home/$name", "#!/bin/sh\n$programs{$name}\n");
		chmod 0755, "$home/$name";
	}
	write_file("$home/log", '');

	open my $nothing, '<', '/dev/null' or die "$!\n";
	my ($status, $output) = capture(
		[ 'tools/setup', @$arguments ],
		stdin => $nothing,
		env => { PATH => "$home:$ENV{PATH}", HOME => $home, SPINSTRESS_SERVERS => "$home/servers", FAKE_UID => 0, %env }
	);
	close $nothing;
	return {
		home => $home,
		status => $status,
		output => $output,
		installs => join ';',
		read_file("$home/log") =~ /^install .* (\S+)$/mg
	};
}

my $result = set_up([], OLD => 1);
is( "$result->{status} $result->{installs}",
	'0 postgresql-server-dev-15=15.1',
	q{the headers are those of the server's own version});

for my $uid (0, 1000)
{
	$result = set_up([], FAKE_UID => $uid);
	is("$result->{status} $result->{installs}", '0 ', "where that version has gone, nothing is installed for uid $uid")
	  or diag $result->{output};
	ok(-x "$result->{home}/servers/unpacked/pg_config", 'but a private server is unpacked');
}

is(set_up([], HOME => $result->{home})->{output}, '', 'once');

$result = set_up(['addon'], HOME => $result->{home});
like(
	"$result->{status} [$result->{installs}] $result->{output}",
	qr/^1 \[\] .*would upgrade or remove postgresql-15\./s,
	'nor does any other package upgrade the server without a yes');

done_testing();
