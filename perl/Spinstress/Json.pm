package Spinstress::Json;

# Reads and writes JSON, with JSON::XS if it is installed and otherwise with JSON::PP.  All text is UTF-8 bytes.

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

# The JSON modules take each byte of our text for one character.  The option "latin1" writes it back as that
# byte.
sub to_json
{
	my ($value, $pretty) = @_;
	return $CLASS->new->latin1->canonical->pretty($pretty ? 1 : 0)->encode($value);
}

# Parse JSON that comes from a server.  A server never escapes characters beyond ASCII, so the result is UTF-8
# bytes.
sub from_json
{
	my ($text) = @_;
	return json_reader()->decode($text);
}

1;
