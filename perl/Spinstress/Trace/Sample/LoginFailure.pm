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

my %KIND_OF_SQLSTATE = ('53300' => 'full', '57P03' => 'unavailable', '28000' => 'no_role');

# psql runs with the messages of libpq in English.  Those of the server follow a severity, a colon and two spaces.
my $ATTEMPT =
  qr/connection to server (?:on socket "(?<socket>.*?)"|at "(?<host>.*?)"(?: \((?<address>.*?)\))?, port (?<port>\d+)) failed: (?<reason>.*)/;
my $FROM_SERVER = qr/\S:  /;

# Poolers and proxies do not translate their messages, and need not name the role in them.
my $UNTRANSLATED_FULL = qr/too many (?:clients|connections)|connection slots are reserved|no more connections allowed/;
my $UNTRANSLATED_UNAVAILABLE = qr/the database system is|timeout|timed out/;
my $UNTRANSLATED_REFUSAL = qr/authentication|password|login|credential/i;

# PgBouncer says this for a while after it could not reach its server, and does not pass our try on.
my $POOLER_HAS_NO_SERVER = qr/server_login_retry/;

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

# Begin to log in.  Returns pairs that say how far that got: whether the server "wants_password", whether the role
# "is_trusted" without one, and the "sqlstate" of an error.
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
	my %answer;

	return unless $socket && syswrite $socket, pack('N', 4 + length $packet) . $packet;
	while (my $header = _read($socket, 5))
	{
		my ($type, $length) = unpack 'a N', $header;
		my $body = $length < 2**16 ? _read($socket, $length - 4) // return : return;

		return (%answer, sqlstate => $body =~ /(?:^|\0)C(\w{5})\0/ ? $1 : '') if $type eq 'E';
		return (wants_password => 1) if $type eq 'R' && unpack 'N', $body;
		$answer{is_trusted} = 1 if $type eq 'R';
		next if $type ne 'Z';

		# We have got in, so say goodbye.
		syswrite $socket, pack 'a N', 'X', 4;
		last;
	}
	return %answer;
}

# Takes the place that the server has answered at, or undef, its messages, and the login.
sub _kind_of_server_error
{
	my ($place, $reasons, $login) = @_;
	my $names = join '|', map { quotemeta } grep { defined } @$login{qw(user database)};
	my $names_us = length $names && $reasons =~ s/(?<!\w)(?:$names)(?!\w)//ag;

	return 'unavailable' if $reasons =~ $POOLER_HAS_NO_SERVER;
	return 'refused' if $reasons =~ $UNTRANSLATED_REFUSAL;
	return 'full' if $reasons =~ $UNTRANSLATED_FULL;
	return 'unavailable' if $reasons =~ $UNTRANSLATED_UNAVAILABLE;
	return 'refused' unless defined $login->{user};

	my %answer = $place && !$login->{must_encrypt} ? _answer_to_startup($place, $login) : ();
	my $kind = $KIND_OF_SQLSTATE{ $answer{sqlstate} // '' };

	# Our own attempt may fail sooner than psql's did, if the server has become full meanwhile.  So
	# where a message has the role's name, the SQLSTATE counts only if there is no password to refuse.
	return $kind // 'refused' if $names_us && $answer{is_trusted};
	return 'refused' if $names_us;
	return $kind if $kind && $kind ne 'no_role';

	# The server counts its reserved slots only after the password.  Its other errors at that point all name something.
	return $answer{wants_password} ? 'full' : 'unavailable';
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

	# Before version 14, psql does not say where it has tried.
	return error(_kind_of_server_error(undef, $message, $login), $message) if $message =~ $FROM_SERVER;
	return error(needs_password => $message) if $message =~ /no password supplied/;
	return error(unavailable => $message) if $message =~ $UNTRANSLATED_UNAVAILABLE;

	# The name of a host may have any word in it.
	return error($message =~ s/"[^"]*"//gr =~ $UNTRANSLATED_REFUSAL ? 'refused' : 'unreachable', $message);
}

1;
