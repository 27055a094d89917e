# A trace does not guess which cluster is meant, and takes no other process for a postmaster.

use strict;
use warnings;

use Test::More;

use TestCommand qw(spinstress fails);
use TestServer;

# Without root, these would choose a server.
delete local @ENV{qw(PGHOST PGPORT PGSERVICE)};

my ($first, $second) = map { TestServer->new } 1, 2;

fails(
	spinstress('trace'), 1,
	qr/several clusters.*--pid $second->{postmaster} /s,
	'with several clusters, one must be named');
fails(spinstress('trace', '--pid', $first->{bystander}{pid}), 1, 'is not a postmaster', 'by its postmaster');

done_testing();
