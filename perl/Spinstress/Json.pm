package Spinstress::Json;

# JSON, by the fast module where it is installed.  All text is UTF-8 bytes.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(to_json from_json json_reader);

# Our own files and answers nest less than half as deep.
my $MAX_DEPTH = 20;

my $CLASS = eval { require JSON::XS; 'JSON::XS' } // do { require JSON::PP; 'JSON::PP' };

sub json_reader
{
	return $CLASS->new->max_depth($MAX_DEPTH);
}

# To these modules each byte is a character of its own, which "latin1" writes back as it was.
sub to_json
{
	my ($value, $pretty) = @_;
	return $CLASS->new->latin1->canonical->pretty($pretty ? 1 : 0)->encode($value);
}

# For JSON from a server, which escapes no character beyond ASCII.
sub from_json
{
	my ($text) = @_;
	return json_reader()->decode($text);
}

1;
