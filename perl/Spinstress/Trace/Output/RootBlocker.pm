package Spinstress::Trace::Output::RootBlocker;

# Says who a culprit is, what it has done, and what to do about it.

use strict;
use warnings;

use List::Util qw(max);

use Spinstress::Trace::Sample::Query;
use Spinstress::Trace::Analyze::Shares;
use Spinstress::Words qw(counted duration percent);

# What to do about a holder of an LWLock, by what it mostly does while others wait.
my %LWLOCK_REMEDY = (
	'' => q{Run the culprit's query less often, or have its code hold the lock for less time.},
	asleep => 'No code should sleep while it holds an LWLock: report that to its author, and stop running the query.',
	running => 'The culprit does too much under the lock: run its query less often, and tell the author of that code.',
	'waiting for a CPU' =>
	  'The culprit gets too little CPU time: take away any low priority or limit that it has, or run fewer sessions at once.',
	'waiting for the disk' => 'Look at the latency of the disk, and at swapping.',
	'taking page faults' =>
	  'The culprit touches new memory under the lock. If that is shared memory, huge pages make the faults '
	  . 'rare: reserve them in the kernel, and restart.',
	stopped => 'The culprit has been stopped, by a signal or a debugger.');

my $FINISH_PREPARED = 'Have the transaction manager finish the prepared transaction. Roll it back by hand only if '
  . 'that manager is gone, and the other databases in the transaction have not committed.';

my $CANNOT_END =
	'A process does not act on a request to end while it holds an LWLock. If it never lets go, '
  . 'only pg_ctl restart -m immediate helps, which ends all sessions.';

# Write bytes as an SQL constant that can be pasted, whatever they are.
sub _constant
{
	my ($bytes) = @_;

	return q{'} . $bytes =~ s/'/''/gr . q{'} if $bytes !~ /[^ -~]|\\/;
	return q{E'} . $bytes =~ s/([^ -~]|['\\])/sprintf '\\x%02x', ord $1/ger . q{'};
}

sub _gid
{
	my ($culprit) = @_;
	return _constant(pack 'H*', $culprit->{prepared}{gid});
}

sub _name
{
	my ($text) = @_;
	return scalar Spinstress::Trace::Sample::Query::line($text // '');
}

# Name a culprit, and its application if that is given.
sub _who
{
	my ($culprit, $application) = @_;
	my $session = $culprit->{session};
	my $type = ($session->{type} // '') eq 'client backend' ? undef : _name($session->{type});
	my $label = join ', ', $type // (), map { qq{application "$_"} } _name($application) // ();

	return "process $culprit->{pid}" . ($label && " ($label)") if $culprit->{pid};
	return "the replication slot $culprit->{slot}" if $culprit->{slot};
	return $culprit->{prepared} ? 'the prepared transaction ' . _gid($culprit) : 'a prepared transaction';
}

# Say what a session is doing, and for how long it has.
sub _doing
{
	my ($session) = @_;
	my ($state, $began) = ($session->{state} || return, $session->{began});
	my $age = sub { duration(max($session->{time} - $_[0], 0)) };
	my $doing = $state eq 'active' ? 'running its query' : $state;

	return $doing if !$session->{changed};
	return
		"$doing for "
	  . $age->($session->{changed})
	  . ($began && $session->{changed} - $began >= 1 ? ', in a transaction that began ' . $age->($began) . ' ago' : '');
}

sub _is_doing
{
	my ($culprit) = @_;
	my $doing = _doing($culprit->{session});
	my $event = _name($culprit->{session}{event});

	return 'It was prepared ' . duration($culprit->{prepared}{seconds}) . ' ago.' if $culprit->{prepared};
	return if !$doing || $culprit->{kind} eq 'lwlock' && $culprit->{is_forgotten} && $doing =~ /^running/;
	return
		($culprit->{is_over} ? 'It had been' : 'It has been')
	  . " $doing"
	  . ($event ? ", and was seen in $event." : '.');
}

sub _object
{
	my ($culprit) = @_;
	my ($type, $name) = $culprit->{lock} ? @{ $culprit->{lock} }{qw(type name)} : $culprit->{name} =~ /:(.*)/;

	$name = _name($name);
	return $name ? "a row of $name" : 'a row or a unique key' if $type =~ /^(?:transactionid|tuple|spectoken)\z/;
	return $name ? "the advisory lock $name" : 'an advisory lock' if $type eq 'advisory';
	return 'the lock on its own transaction' if $type eq 'virtualxid';
	return $name // 'a table or index' if $type eq 'relation';
	return $name ? "the $type lock of $name" : "a lock of the type $type";
}

sub _queue_reason
{
	my ($culprit) = @_;
	my $lock = $culprit->{lock} // {};
	my $object = _object($culprit) . (($lock->{type} // '') eq 'relation' ? " ($lock->{mode})" : '');
	my $behind = counted($culprit->{behind}, 'session');
	my $waited = duration(max($culprit->{longest}, $lock->{seconds} // 0));

	return
		"It holds $object again and again, with "
	  . sprintf('%.1f', $culprit->{caused})
	  . ' sessions waiting on average.'
	  unless $culprit->{is_long};
	return "It held $object for $waited or more with $behind waiting, and has since let go." if $culprit->{is_over};
	return
		"It holds $object, and has $behind waiting, "
	  . ($culprit->{behind} < 1.5 ? '' : 'the first ')
	  . "for $waited or more.";
}

sub _queue_remedy
{
	my ($culprit) = @_;
	my $state = $culprit->{session}{state} // '';
	my ($first, $second) = @{ $culprit->{path} };

	return 'The culprit replays a lock that was taken on the primary: end that transaction there.'
	  if ($culprit->{session}{type} // '') eq 'startup';

	my $remedy =
	   !$culprit->{pid} ? $FINISH_PREPARED
	  : $state =~ /^idle in/ ? q{Have the culprit's client commit or roll back sooner. }
	  . 'idle_in_transaction_session_timeout ends a transaction that has been forgotten.'
	  : $state eq 'idle' ? q{Have the culprit's client release that lock, which it has taken for the whole session.}
	  : $culprit->{is_long}
	  ? 'Let the culprit finish, or end it, and run such work in shorter transactions or at a quieter time.'
	  : 'Have the culprit take that lock less often, or commit sooner once it has.';

	return $remedy if !$second || $first->{event} ne 'Lock:relation' || $culprit->{is_over};
	return
	  "$remedy The others wait only because process $first->{pid} is ahead of them, and go on if that is cancelled."
	  . ($first->{query} =~ /\bconcurrently\b/i ? '' : ' A lock_timeout for its statement would do that next time.');
}

sub _lwlock_reason
{
	my ($culprit) = @_;
	my $place = $culprit->{place} ? " in $culprit->{place}{function}" : '';
	my $why = $culprit->{why} ? ", mostly $culprit->{why}" : '';

	return "It has held $culprit->{name}$place for " . duration($culprit->{goes_on}) . " or more$why."
	  if $culprit->{goes_on} && $culprit->{is_long};
	return "It held $culprit->{name}$place for up to " . duration($culprit->{longest}) . " at a time$why."
	  if $culprit->{is_long};
	return "It holds $culprit->{name}$place with others waiting for " . percent($culprit->{held}) . " of the time$why.";
}

sub _lwlock_remedy
{
	my ($culprit) = @_;
	my $why = $culprit->{why} // '';

	return $culprit->{is_forgotten} && $why ne 'stopped' ? $CANNOT_END : $LWLOCK_REMEDY{$why} // $LWLOCK_REMEDY{''};
}

sub _horizon_reason
{
	my ($culprit) = @_;

	return
		"It blocks nobody, but is $culprit->{age} transaction IDs old, and readers have to look up "
	  . ($culprit->{name} =~ /Subtrans/ ? 'the subtransactions' : 'the row locks')
	  . ' of all that time.'
	  if $culprit->{is_running};
	return "It blocks nobody, but holds back the horizon by $culprit->{age} transaction IDs, "
	  . 'which keeps dead rows for readers to look up.';
}

sub _horizon_remedy
{
	my ($culprit) = @_;

	return 'Have the consumer of that slot catch up. Drop the slot only if that is gone for good.' if $culprit->{slot};
	return $FINISH_PREPARED if $culprit->{prepared};
	return
	  'End the long query on its standby, or turn hot_standby_feedback off there, after which queries may be cancelled.'
	  if ($culprit->{session}{type} // '') eq 'walsender';
	return 'End that transaction, and have such transactions finish sooner.'
	  . ($culprit->{name} =~ /Subtrans/ ? ' Leaving out savepoints and EXCEPTION blocks helps less.' : '');
}

# Return what would end a culprit, and words to introduce that.  The server's own processes are not to be ended.
sub _ending
{
	my ($culprit) = @_;

	return ("kill -CONT $culprit->{host_pid}", 'To let it go on, run') if ($culprit->{why} // '') eq 'stopped';
	return if $culprit->{is_over};
	return ("SELECT pg_drop_replication_slot('$culprit->{slot}');", 'To drop that slot for good, run')
	  if $culprit->{slot};
	return ('ROLLBACK PREPARED ' . _gid($culprit) . ';',
		'To roll it back, connect to the database ' . _name($culprit->{prepared}{database}) . ' and run')
	  if $culprit->{prepared};
	return ('SELECT * FROM pg_prepared_xacts;', 'To find it, run') if !$culprit->{pid};
	return
	  if ($culprit->{session}{type} || 'client backend') !~ /^(?:client backend|autovacuum worker|parallel worker)\z/;

	# That function would need the stuck lock.
	return ("kill -TERM $culprit->{host_pid}", 'To ask that session to end, run')
	  if $culprit->{is_forgotten} && $culprit->{name} eq 'LWLock:ProcArray';
	return ("SELECT pg_terminate_backend($culprit->{pid});", 'To end that session, and roll back its transaction, run');
}

my %WORDS = (
	queue => [ \&_queue_reason, \&_queue_remedy ],
	lwlock => [ \&_lwlock_reason, \&_lwlock_remedy ],
	horizon => [ \&_horizon_reason, \&_horizon_remedy ]);

# Takes a culprit of Spinstress::Trace::Analyze::RootBlockers, and code that makes a query fit to show.  Returns it with the keys
# that the JSON has, with "short_who", which leaves out the application, and with the words that introduce its statement.
sub of
{
	my ($found, $as_text) = @_;
	my $culprit = { %$found, is_over => $found->{kind} eq 'queue' && $found->{is_long} && !$found->{goes_on} };
	my ($reason, $remedy) = map { $_->($culprit) } @{ $WORDS{ $culprit->{kind} } };
	my ($statement, $introduction) = _ending($culprit);
	my %session =
	  (%{ $culprit->{session} }, $culprit->{prepared} ? (%{ $culprit->{prepared} }, state => 'prepared') : ());
	my @path = $culprit->{is_long} ? @{ $culprit->{path} // [] } : ();

	return {
		%$culprit{qw(kind name share behind)},
		Spinstress::Trace::Analyze::Shares::named($culprit->{name}),
		(map { ($_ => _name($session{$_})) } qw(user database application state)),
		pid => $culprit->{pid} || undef,
		who => _who($culprit, $session{application}),
		short_who => _who($culprit),
		query => $as_text->($culprit->{query} || $session{query}),
		function => $culprit->{place} && $culprit->{place}{function},
		object => $culprit->{kind} eq 'queue' ? _object($culprit) : undef,
		queue => [ map { +{ pid => $_->{pid}, query => $as_text->($_->{query}) } } @path ],
		reason => join(' ', _is_doing($culprit), $reason),
		remedy => $remedy,
		statement => $statement,
		introduction => $introduction
	};
}

1;
