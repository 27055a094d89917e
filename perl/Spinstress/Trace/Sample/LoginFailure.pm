package Spinstress::Trace::Sample::LoginFailure;

# Tells why psql could not connect, in any language of the server.
#
# That decides whether to try again: a full server may soon have room, but wrong passwords can get a role locked out.
# psql prints no SQLSTATE for a failed login, and the server's message is translated.  So we send the server a startup
# packet ourselves, and read the SQLSTATE of its answer.  We never send a password: if it asks for one, we hang up, as
# psql does before it prompts.  The failure then came with the password or after it, and all that is left to go by is
# that every message about a failed authentication has the role's name in it.

use strict;
use warnings;

use IO::Select ();
use IO::Socket::IP ();
use IO::Socket::UNIX ();

use Spinstress::System qw(as_user);
use Spinstress::Trace::Error qw(error);

my $PROTOCOL_3_0 = 196_608;

# In seconds, for each step of our own attempt.
my $TIMEOUT = 0.25;

my %KIND_OF_ANSWER = ('53300' => 'full', '57P03' => 'unavailable', no_role => 'no_role');
my $INVALID_AUTHORIZATION = '28000';

# psql runs with the messages of libpq in English.  Those of the server follow a severity, a colon and two spaces.
my $ATTEMPT =
  qr/connection to server (?:on socket "(?<socket>.*?)"|at "(?<host>.*?)"(?: \((?<address>.*?)\))?, port (?<port>\d+)) failed: (?<reason>.*)/;
my $FROM_SERVER = qr/^[^:]+:  /;

# Poolers and proxies do not translate their messages, and need not name the role in them.
my $UNTRANSLATED_FULL = qr/too many (?:clients|connections)|connection slots are reserved|no more connections allowed/;
my $UNTRANSLATED_UNAVAILABLE = qr/the database system is|timeout|timed out/;
my $UNTRANSLATED_REFUSAL = qr/authentication|password|login|credential/i;

sub _read
{
	my ($socket, $length) = @_;
	my $bytes = '';

	while (length $bytes < $length)
	{
		return unless IO::Select->new($socket)->can_read($TIMEOUT);
		return unless sysread $socket, $bytes, $length - length $bytes, length $bytes;
	}
	return $bytes;
}

# Begin to log in.  Returns "password" if one is wanted, "no_role" if the role was trusted and then not let in,
# any other SQLSTATE, which is "00000" if we got in, or nothing.
sub _answer_to_startup
{
	my ($place, $login) = @_;
	my $socket =
	  $place->{socket}
	  ? as_user($login->{as}, sub { IO::Socket::UNIX->new(Peer => $place->{socket}, Timeout => $TIMEOUT) })
	  : IO::Socket::IP->new(
		PeerHost => $place->{address} // $place->{host},
		PeerPort => $place->{port},
		Timeout => $TIMEOUT);
	my $packet = pack 'N (Z*)*', $PROTOCOL_3_0, %$login{qw(user database)}, application_name => 'spinstress', '';
	my $is_trusted;

	return unless $socket && syswrite $socket, pack('N', 4 + length $packet) . $packet;
	while (my $header = _read($socket, 5))
	{
		my ($type, $length) = unpack 'a N', $header;
		my $body = $length < 2**16 ? _read($socket, $length - 4) // return : return;

		if ($type eq 'E')
		{
			my ($sqlstate) = $body =~ /(?:^|\0)C(\w{5})\0/ or return;
			return $is_trusted && $sqlstate eq $INVALID_AUTHORIZATION ? 'no_role' : $sqlstate;
		}
		return 'password' if $type eq 'R' && unpack 'N', $body;
		$is_trusted = 1;
		next if $type ne 'Z';
		syswrite $socket, pack 'a N', 'X', 4;
		return '00000';
	}
	return;
}

sub _kind_of_server_error
{
	my ($place, $reasons, $login) = @_;
	my $names = join '|', map { quotemeta } grep { defined } @$login{qw(user database)};
	my $names_us = length $names && $reasons =~ s/(?<!\w)(?:$names)(?!\w)//ag;

	return 'refused' if $reasons =~ $UNTRANSLATED_REFUSAL;
	return 'full' if $reasons =~ $UNTRANSLATED_FULL;
	return 'unavailable' if $reasons =~ $UNTRANSLATED_UNAVAILABLE;
	return 'refused' unless defined $login->{user};

	my ($answer) = $login->{must_encrypt} ? () : _answer_to_startup($place, $login);

	$answer //= '';
	return $KIND_OF_ANSWER{$answer} if $KIND_OF_ANSWER{$answer};
	return 'refused' if $names_us;

	# The server looks at its reserved slots only after the password.  Nothing else that it does there names nobody.
	return $answer eq 'password' ? 'full' : 'unavailable';
}

# Takes what psql has printed, and a login with its "user" and "database" if those are known, whether the user has said
# that it "must_encrypt", and the system's user to connect "as".  Returns a Spinstress::Trace::Error of one of these kinds:
#   needs_password  psql had no password to send;
#   unreachable     nothing answered at that address;
#   full            no connection slot was free;
#   unavailable     the server is starting or stopping, or was late;
#   no_role         no password was involved, and the role does not exist or may not log in;
#   refused         anything else, such as a wrong password.  It must not be tried again.
sub classify
{
	my ($message, $login) = @_;
	my ($place, @reasons);

	# libpq reports each address that it has tried, and for one address both with and without encryption.
	while ($message =~ /$ATTEMPT/g)
	{
		my %attempt = %+;

		next if $attempt{reason} !~ $FROM_SERVER;
		$place = \%attempt;
		push @reasons, $attempt{reason};
	}
	return error(_kind_of_server_error($place, "@reasons", $login), $message) if $place;
	return error(needs_password => $message) if $message =~ /no password supplied/;
	return error(unavailable => $message) if $message =~ $UNTRANSLATED_UNAVAILABLE;
	return error($message =~ $UNTRANSLATED_REFUSAL ? 'refused' : 'unreachable', $message);
}

1;
