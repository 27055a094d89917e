# What a release must keep in step, and what users must be able to keep.

use strict;
use warnings;

use File::Temp ();
use JSON::PP qw(decode_json);
use Test::More;

use Spinstress::System qw(read_file run);
use TestServer;

my $meta = decode_json(read_file('META.json'));
my ($control) = read_file('spinstress.control') =~ /default_version = '(.*)'/;

like($meta->{version}, qr/^\Q$control\E\.\d+$/, 'META.json has the version of the control file');
is($meta->{provides}{spinstress}{version}, $meta->{version}, 'in both places');
is(run([qw(bin/spinstress --version)]), "spinstress $meta->{version}\n", 'so has --version');
like(read_file('debian/changelog'), qr/\Aspinstress \(\Q$meta->{version}\E-\d+\)/, 'and the Debian package');

my $server = TestServer->new;
my $cluster = $server->{cluster};
my $dump = File::Temp->new;
my $contents = 'SELECT t FROM kept t ORDER BY started_at; SELECT r FROM one; SELECT * FROM summary';

$server->query(<<'END');
CREATE TABLE kept OF spinstress_trial;
INSERT INTO kept SELECT * FROM spinstress_trials('{1,2}', '{tas,ttas}', 'latency=on', '5ms', 7);
CREATE TABLE one AS SELECT spinstress_run(2, 1000) AS r;
CREATE VIEW summary AS SELECT * FROM spinstress_summary((SELECT array_agg(t) FROM kept t));
CREATE ROLE tester;
GRANT EXECUTE ON FUNCTION spinstress_run TO tester;
CREATE DATABASE restored
END
run([ $cluster->{installation}->program('pg_dump'), '-Fc', '-f', $dump->filename ], env => $cluster->env);
run([ $cluster->{installation}->program('pg_restore'), qw(--exit-on-error -d restored), $dump->filename ],
	env => $cluster->env);

my $restored = $cluster->session('restored');
is($restored->query($contents), $server->query($contents), 'results survive a dump and restore');
is($restored->query('SELECT count(*) FROM kept'), 28, 'all of them');
is($restored->query('SET ROLE tester; SELECT acquisitions FROM spinstress_run(2, 10)'), 20, 'and so do grants');

done_testing();
