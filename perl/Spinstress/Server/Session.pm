package Spinstress::Server::Session;

# One connection to a server, kept open through psql.  All text is UTF-8 bytes.

use strict;
use warnings;

use Exporter qw(import);
use IO::Handle ();
use List::Util qw(max);
use Time::HiRes qw(time);

use Spinstress::Json qw(from_json);
use Spinstress::System qw(spawn reap inform);

our @EXPORT_OK = qw(literal);

my $END_OF_ANSWER = '--end-of-answer--';
my $rejection;
my %clients;    # the pids of all our psql processes

# Return a text, undef or a reference to an array as an SQL constant.
sub literal
{
	my ($value) = @_;
	return 'NULL' unless defined $value;
	if (ref $value)
	{
		my @elements = map { '"' . s/(["\\])/\\$1/gr . '"' } @$value;
		return literal('{' . join(',', @elements) . '}');
	}

	# Fixed replacements are several times as fast as one with a capture, and a value may have many megabytes.
	$value =~ s/\\/\\\\/g;
	$value =~ s/'/''/g;
	return "E'$value'";
}

# Start psql, without waiting for it to connect.  Takes psql with its arguments, its environment,
# and further options of spawn().
sub start
{
	my ($class, $psql, $env, %option) = @_;
	my $self = bless { owner => $$, output => '', messages => '' }, $class;
	my %theirs;

	pipe $theirs{stdin}, $self->{input} or die "could not create a pipe: $!\n";
	pipe $self->{pipes}{output}, $theirs{stdout} or die "could not create a pipe: $!\n";
	pipe $self->{pipes}{messages}, $theirs{stderr} or die "could not create a pipe: $!\n";
	$self->{input}->autoflush(1);
	$self->{client} = spawn(
		[ @$psql, qw(--no-psqlrc --quiet --no-align --tuples-only --set=SHOW_CONTEXT=never) ],
		env => { %$env, PGCLIENTENCODING => 'UTF8' },
		%theirs, %option);
	$clients{ $self->{client} } = 1;
	return $self;
}

# Connect, with the same arguments, and find the backend's pid.
sub new
{
	my ($class, @arguments) = @_;
	my $self = $class->start(@arguments);

	$self->{pid} = $self->query('SELECT pg_catalog.pg_backend_pid()');
	return $self;
}

# Send statements, without waiting for their answer.  Given none, psql answers as soon as it has connected.
sub submit
{
	my ($self, $sql) = @_;

	local $SIG{PIPE} = 'IGNORE';
	print { $self->{input} } "\\set LAST_ERROR_SQLSTATE 00000\n", defined $sql ? ($sql, "\n;\n") : (),
	  "\\echo $END_OF_ANSWER :LAST_ERROR_SQLSTATE\n";
	return $self;
}

# Say that there are no further statements, so that psql disconnects once it has run those.
sub end_input
{
	my ($self) = @_;

	local $SIG{PIPE} = 'IGNORE';
	close delete $self->{input};
	return;
}

# Read what psql has printed, waiting up to so many seconds for it.  Returns whether anything came.
sub _receive
{
	my ($self, $timeout) = @_;
	my ($pipes, $readable) = ($self->{pipes}, '');

	vec($readable, fileno $_, 1) = 1 for values %$pipes;
	return 0 if select($readable, undef, undef, $timeout) < 1;
	for my $name (grep { vec $readable, fileno $pipes->{$_}, 1 } keys %$pipes)
	{
		my $got = sysread $pipes->{$name}, $self->{$name}, 1 << 16, length $self->{$name};
		delete $pipes->{$name} if defined $got && $got == 0;
	}
	return 1;
}

# Wait for the answer to what was submitted.  It has output, messages and sqlstate, which is "00000" on success
# and "lost" if psql has exited.  Returns nothing if the optional timeout expires first.
sub answer
{
	my ($self, $timeout) = @_;
	my $deadline = time + ($timeout // 0);
	my %answer = (output => '', sqlstate => 'lost');
	my $searched = 0;

	for (;;)
	{
		pos $self->{output} = $searched;
		if ($self->{output} =~ /^$END_OF_ANSWER (\w*)\n/mg)
		{
			%answer = (sqlstate => $1, output => substr $self->{output}, 0, $-[0]);
			$self->{output} = substr $self->{output}, $+[0];
			chomp $answer{output};
			last;
		}
		last unless $self->{pipes}{output};
		$searched = max(length($self->{output}) - 2 * length $END_OF_ANSWER, 0);
		next if $self->_receive(defined $timeout ? max($deadline - time, 0) : undef);
		return if defined $timeout && time >= $deadline;
	}

	1 while $self->_receive(0);
	($answer{messages}, $self->{messages}) = ($self->{messages}, '');
	$answer{messages} ||= "lost the connection to the server\n" if $answer{sqlstate} eq 'lost';
	return \%answer;
}

# Return the output of the submitted statements, or die if they failed.  Notices go to standard error.
sub output
{
	my ($self) = @_;
	my $answer = $self->answer;

	if ($answer->{sqlstate} ne '00000')
	{
		$rejection = $answer->{messages} if $answer->{sqlstate} =~ /^(22|0A)/;
		die $answer->{messages} || "the server reported error $answer->{sqlstate}\n";
	}
	inform($answer->{messages});
	return $answer->{output};
}

sub query
{
	my ($self, $sql) = @_;
	return $self->submit($sql)->output;
}

# Did this error come from a server that rejected an argument?
sub rejected_argument
{
	my ($error) = @_;
	return defined $rejection && $error eq $rejection;
}

# Return the rows of a query, each as a hash.
sub rows
{
	my ($self, $sql) = @_;
	return @{ from_json($self->query("SELECT coalesce(json_agg(q), '[]') FROM ($sql) q")) };
}

# Cancel the current statement of every session.  This also makes each psql exit.
sub interrupt_all
{
	kill 'INT', keys %clients;
	return;
}

sub DESTROY
{
	my ($self) = @_;
	return unless $self->{client} && $self->{owner} == $$;

	local ($?, $!, $SIG{PIPE}) = (0, 0, 'IGNORE');
	close $self->{input} if $self->{input};
	delete $clients{ $self->{client} };
	kill 'TERM', $self->{client};
	reap($self->{client});
	return;
}

1;
