package Spinstress::Server::Conninfo;

# A connection string, taken apart so that its secrets do not reach psql's command line.
#
# Any user can read a command line, and libpq's errors quote what it cannot parse.  So a malformed string is
# refused here, with a message that does not quote it.

use strict;
use warnings;

my %IS_SECRET = map { ($_ => 1) } qw(password sslpassword oauth_client_secret scram_client_key scram_server_key);

# Matches what may come just before a secret in any text: a parameter's name, or the start of a URI up to the
# user's name.
my $BEFORE_SECRET = qr{(?:passw(?:or)?d|pwd|secret|_key)\s*=|://[^/:]*:(?=[^?]*\@)}i;

my $URI = qr{^postgres(?:ql)?://};
my $PAIR = qr/\s*([a-z_]+)\s*=\s*('(?:[^'\\]|\\.)*'|(?!')(?:[^\s\\]|\\.?)*+)\s*/as;
my $ESCAPE_IT = 'in a URI, write @, /, ?, & and % within a name or a password as %40, %2F, %3F, %26 and %25';

# Each of the next two returns the string without its secrets, and then all its values by name.
sub _split_pairs
{
	my ($text) = @_;
	my (@public, %values);

	while ($text =~ /\G$PAIR/gc)
	{
		my ($name, $value) = ($1, $2);
		my $unquoted = $value =~ s/^'(.*)'\z/$1/sr;

		$values{$name} = $unquoted =~ s/\\(.?)/$1/gsr;
		push @public, "$name=" . (length $value ? $value : q{''}) unless $IS_SECRET{$name};
	}
	die "expected name=value, with names in lower case, and single quotes around a value that has a space\n"
	  if (pos $text // 0) < length $text;
	return ("@public", %values);
}

sub _unescaped
{
	my ($text) = @_;

	die "$ESCAPE_IT\n" if $text =~ /%(?:00|(?![[:xdigit:]]{2}))/;
	return $text =~ s/%(..)/chr hex $1/ger;
}

sub _split_uri
{
	my ($text) = @_;
	my ($scheme, $user, $password, $place, $query) =
	  $text =~ m{^(\w+://)(?:([^/:\@]*)(?::([^/\@]*))?\@)?([^?]*)\??(.*)}s;
	my ($hosts, $database) = $place =~ s/\[.*?\]//gr =~ m{^([^/]*)/?(.*)}s;
	my %escaped = (user => $user, password => $password, dbname => $database);
	my %values = map { ($_ => _unescaped($escaped{$_})) } grep { length $escaped{$_} } keys %escaped;
	my @public;

	die "$ESCAPE_IT\n" if $hosts =~ /\@|:\d*[^\d,]/;
	for my $parameter (split /&/, $query)
	{
		my ($name, $value) = map { _unescaped($_) } $parameter =~ /^([^=]*)=([^=]*)\z/ or die "$ESCAPE_IT\n";

		$values{$name} = $value;
		push @public, $parameter unless $IS_SECRET{$name};
	}
	return ($scheme . (defined $user ? "$user\@" : '') . $place . (@public ? '?' . join '&', @public : ''), %values);
}

sub _split
{
	my ($text) = @_;

	return _split_uri($text) if $text =~ $URI;
	return _split_pairs($text) if $text =~ /=/;
	return ($text, dbname => $text);
}

# Takes a URI, names with values, or the name of a database, as psql does.
sub new
{
	my ($class, $text) = @_;
	my ($public, %values) = _split($text);
	my %secrets = delete %values{ grep { $IS_SECRET{$_} } keys %values };
	my $password = delete $secrets{password};

	die "it seems to have a password where libpq would not find one. Separate names and values by spaces, "
	  . "or begin with postgresql://; $ESCAPE_IT\n"
	  if $public =~ $BEFORE_SECRET;
	die 'beside a service, ' . join(' and ', sort keys %secrets) . " must be in its file\n"
	  if %secrets && ($ENV{PGSERVICE} || $public =~ /\bservice=/);
	return bless { public => $public, values => \%values, password => $password, others => \%secrets }, $class;
}

# Return a value that is no secret, such as that of "user", or undef.
sub value
{
	my ($self, $name) = @_;
	return $self->{values}{$name};
}

# Return psql's argument, which may be for another database.  libpq takes the last of several values with one name.
sub argument
{
	my ($self, $database) = @_;
	my $public = $self->{public};

	return "--dbname=$public" unless defined $database;
	if ($public =~ $URI)
	{
		my $separator = $public =~ /\?/ ? '&' : '?';
		my $encoded = unpack('H*', $database) =~ s/(..)/%$1/gr;

		return "--dbname=$public${separator}dbname=$encoded";
	}

	my $others = $public =~ /=/ ? "$public " : '';
	my $escaped = $database =~ s/(['\\])/\\$1/gr;
	return "--dbname=${others}dbname='$escaped'";
}

# The secrets other than the password have no variable, so they go into a private service file.
sub _service_file
{
	my ($self) = @_;

	require Spinstress::Cleanup;
	my $file = Spinstress::Cleanup::temp_file();

	print {$file} "[spinstress]\n", map { "$_=$self->{others}{$_}\n" } keys %{ $self->{others} };
	close $file or die "could not write $file: $!\n";
	return $file;
}

# Return the environment variables that give psql the secrets.
sub env
{
	my ($self) = @_;

	$self->{file} //= $self->_service_file if %{ $self->{others} };
	return (
		defined $self->{password} ? (PGPASSWORD => $self->{password}) : (),
		$self->{file} ? (PGSERVICE => 'spinstress', PGSERVICEFILE => "$self->{file}") : ());
}

# Return a message, cut off where a secret may begin.
sub redacted
{
	my ($message) = @_;
	return $message =~ s/$BEFORE_SECRET\K.*/.../sr;
}

1;
