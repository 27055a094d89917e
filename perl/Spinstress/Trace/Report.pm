package Spinstress::Trace::Report;

# A trace as text, and as JSON.

use strict;
use warnings;

use List::Util qw(any first);

use Spinstress::Json qw(to_json);
use Spinstress::Results::Shape;
use Spinstress::Trace::Advice;
use Spinstress::Trace::Evidence;
use Spinstress::Trace::Gaps;
use Spinstress::Trace::Headline qw(with_interval);
use Spinstress::Trace::Query;
use Spinstress::Trace::Roster;
use Spinstress::Trace::Tables qw(paragraph top);
use Spinstress::Trace::WaitEvents;

# So many waits and sites get advice, if they have these shares.  The greatest wait always does.
my ($MAX_EXPLAINED, $EXPLAINED_WAIT_SHARE, $EXPLAINED_SITE_SHARE) = (3, 0.05, 0.1);

my %SITE = (function => 'text', file => 'text', line => 'count');
my %WAIT = ((map { ($_ => 'text') } qw(type event query advice)), map { ($_ => 'share') } qw(share margin low high));
my %WAITER = (pid => 'place', seconds => 'amount', map { ($_ => 'text') } qw(type event query));
my %NAMES = map { ($_ => 'text') } @Spinstress::Trace::Roster::NAMES;
my %CULPRIT = (
	%NAMES,
	pid => 'place',
	share => 'share',
	queue => [ { pid => 'place', query => 'text' } ],
	map { ($_ => 'text') } qw(who state query type event function object reason remedy statement));
my %SHAPE = (
	headline => 'text',
	missing => ['text'],
	postmaster => 'place',
	seconds => 'amount',
	probed_seconds => 'amount',
	busy_cpus => 'amount',
	active_sessions => 'amount',
	looks => 'count',
	gaps => [ { cause => 'text', seconds => 'amount' } ],
	waits => [ \%WAIT ],
	samples => 'count',
	(map { ($_ => 'share') } qw(spin_share spin_margin sleep_share sleep_margin lwlock_share lwlock_margin)),
	sites => [ { share => 'share', advice => 'text', faults => 'amount', %SITE } ],
	stuck => 'flag',
	waiters => [ +{ %WAITER, %SITE } ],
	longest_wait => \%WAITER,
	culprits => [ \%CULPRIT ],
	holders => [ +{ %SITE, share => 'share', map { ($_ => 'text') } qw(type event why) } ],
	groups => [ +{ %NAMES, active_sessions => 'amount', share => 'share', waiting => 'share' } ],
	next => 'text');

# Quote an error message, as the end of a sentence.
sub _quoted
{
	my ($message) = @_;
	return $message =~ s/\s+/ /gr =~ s/[. ]*\z/./r;
}

# Write a sentence or two for each part that the trace lacks, with what it would have added.
sub missing
{
	my ($trace) = @_;
	my ($error) = map { ($_->{error} // '') =~ /(.+)/ } @{ $trace->{gaps} };

	return (
		@{ $trace->{gaps} }
		? ($trace->{waits} ? 'The wait events cover only a part of the trace' : 'No wait event could be read')
		  . ($error ? ': ' . _quoted($error) : '.')
		: (),
		$trace->{unconnected}
		? 'Wait events would name an LWLock or a heavyweight lock, and its query. Name a connection with -d, since none could be made: '
		  . _quoted($trace->{unconnected})
		: (),
		$trace->{hidden}
		? q{This role sees only its own sessions. For the waits and queries of all, GRANT pg_monitor to it.}
		: (),
		$trace->{unprobed}
		? 'Spinning shows no wait event. Probes would measure it, name the spinlock, and name the holder of an LWLock, but '
		  . _quoted($trace->{unprobed})
		: (),
		$trace->{spinning} && !$trace->{sleeping}
		? 'The probes could not find where this build sleeps for a spinlock, so they cannot see one that is stuck.'
		: (),
		$trace->{no_lwlocks} ? 'The probes cannot see who holds an LWLock, since ' . _quoted($trace->{no_lwlocks}) : (),
		$trace->{lwlocks} && $trace->{lwlocks}{is_spent}
		? sprintf('The probes ended after %.1f s, having used up their budget of events.', $trace->{probed_seconds})
		: (),
		$trace->{unread}
		? 'Some counters or the names of locks could not be read: ' . _quoted($trace->{unread} =~ /(.+)/)
		: ());
}

# Write the error message for a trace that has seen nothing at all.
sub failure
{
	my ($trace) = @_;
	return
	  join("\n", 'there is nothing to report.', Spinstress::Trace::Gaps::sentences($trace), missing($trace)) . "\n";
}

sub _activity
{
	my ($trace, $subject, $suspect) = @_;
	my (@facts, @sentences);

	push @facts, sprintf 'had %.1f active sessions in %d looks', @$trace{qw(active_sessions looks)} if $trace->{waits};
	push @facts, sprintf 'kept %.1f CPUs busy', $trace->{cpu}{busy} if $trace->{cpu};
	push @sentences, "Over $trace->{seconds} s, " . lcfirst("$subject ") . join(' and ', @facts) . '.' if @facts;
	return "@sentences" if @{ $trace->{waiters} } || Spinstress::Trace::Headline::is_idle($trace);

	push @sentences, 'Wait events for locks took ' . with_interval($trace->{locks}) . q{ of the sessions' time.}
	  if $trace->{waits} && !$trace->{hidden};
	push @sentences, sprintf 'In %.1f s with probes, spinning took %s of the CPU time%s.', $trace->{probed_seconds},
	  with_interval($trace->{spinning}),
	  $trace->{lwlocks} ? ', and taking and releasing LWLocks ' . with_interval($trace->{lwlocks}{cost}) : ''
	  if $trace->{spinning};
	push @sentences, Spinstress::Trace::Headline::long_wait($trace) if $suspect && !@{ $trace->{culprits} };
	return "@sentences";
}

# Return the places of spinning, if that matters.  Any busy server spins a little.
sub _sites
{
	my ($trace) = @_;
	my ($lock) = _lock_waits($trace);

	return if !Spinstress::Trace::Headline::spinlocks_show($trace) && !($lock && $lock->{event} eq 'SpinDelay');
	return @{ $trace->{sites} // [] };
}

sub _lock_waits
{
	my ($trace) = @_;
	return grep { Spinstress::Trace::WaitEvents::is_lock($_) } @{ $trace->{waits} // [] };
}

# Return the functions that have held LWLocks, each with its share of the waiting for those.
sub _holders
{
	my ($trace) = @_;
	my $lwlocks = $trace->{lwlocks} // return;

	return map {
		+{
			%{ $_->{place} }, %$_{qw(name why)},
			Spinstress::Trace::WaitEvents::named($_->{name}), share => $_->{caused} / $lwlocks->{waiting}
		}
	} @{ $lwlocks->{functions} };
}

sub _groups
{
	my ($trace) = @_;

	return map {
		my $group = $_;
		+{ %$group, map { ($_ => scalar Spinstress::Trace::Query::line($group->{$_})) } keys %NAMES }
	} @{ $trace->{groups} };
}

# Return the waits to explain.  A culprit's is the only one, unless a greater wait has none.
sub _explained
{
	my ($trace) = @_;
	my ($culprit, ($greatest, @lesser)) = ($trace->{culprits}[0], _lock_waits($trace));

	return $culprit, $greatest && $culprit->{share} < 1 / 2 ? $greatest : () if $culprit;

	my @waits = (
		top(1, $Spinstress::Trace::Tables::SHOWN_SHARE, $greatest),
		top($MAX_EXPLAINED - 1, $EXPLAINED_WAIT_SHARE, @lesser));
	my $is_one_finding = Spinstress::Trace::Evidence::multixact_share($trace)
	  && any { "$_->{type}:$_->{event}" =~ $Spinstress::Trace::WaitEvents::PAGE } @waits;

	return $is_one_finding ? grep { $_->{event} !~ /^MultiXact/ } @waits : @waits;
}

sub _advice_for_wait
{
	my ($trace, $wait) = @_;
	my $holder = first { $_->{name} eq "$wait->{type}:$wait->{event}" && $_->{why} } _holders($trace);

	return Spinstress::Trace::Advice::for_wait($wait, $trace)
	  . ($holder && !$wait->{kind} ? " While others waited, its holders were mostly $holder->{why}." : '');
}

# Collect the advice.  Several names may have the same, which is given once.
sub _advice
{
	my ($trace) = @_;
	my %told;

	return
	  grep { !$told{s/^(?:The lock in )?\S+|\. .*//gr}++ } (map { _advice_for_wait($trace, $_) } _explained($trace)),
	  map { Spinstress::Trace::Advice::for_site($_) }
	  @{ $trace->{culprits} } ? () : top($MAX_EXPLAINED, $EXPLAINED_SITE_SHARE, _sites($trace));
}

# Return the command that would help next, and words to introduce it.
sub _next
{
	my ($trace, $suspect) = @_;
	my $culprit = $trace->{culprits}[0];
	my $name = $suspect ? $suspect->{name} : (any { $_->{cause} =~ /^(?:held|silent)\z/ } @{ $trace->{gaps} })
	  && 'LWLock:ProcArray';
	my $wait = $name && first { "$_->{type}:$_->{event}" eq $name } _lock_waits($trace);

	return $culprit->{statement} ? @$culprit{qw(statement introduction)} : () if $culprit;
	return ('sudo spinstress trace', q{To name the holder, run this on the server's host})
	  if $name
	  && ($trace->{unprobed} // '') =~ /^that needs (?:root|bpftrace)/
	  && Spinstress::Trace::Headline::needs_probes($trace, $name)
	  && !($wait && Spinstress::Trace::Advice::is_explained($wait, $trace));
	return ('spinstress report --pgbench',
		'To see whether waiting in another way would help, run this, with --script for a load like yours')
	  if $suspect && $suspect->{is_spinlock};
	return;
}

# Return the report.  $subject names the server.
sub text
{
	my ($trace, $subject) = @_;
	my ($headline, $suspect) = Spinstress::Trace::Headline::conclude($trace);
	my $is_stuck = @{ $trace->{waiters} };
	my ($command, $introduction) = _next($trace, $suspect);
	my @tables = (
		Spinstress::Trace::Tables::culprits($trace),
		Spinstress::Trace::Tables::queue($trace),
		$is_stuck ? Spinstress::Trace::Tables::waiters($trace)
		: ( Spinstress::Trace::Tables::waits($trace),
			$suspect ? Spinstress::Trace::Tables::groups(_groups($trace)) : (),
			$suspect && ($suspect->{name} // '') =~ /^(?:LWLock|Buffer|IPC):/
			? Spinstress::Trace::Tables::holders(_holders($trace))
			: (),
			Spinstress::Trace::Tables::sites(_sites($trace))));
	my @advice = $suspect && (!$is_stuck || @{ $trace->{culprits} }) ? _advice($trace) : ();

	return join "\n", (map { paragraph($_) } grep { length } $headline, _activity($trace, $subject, $suspect)), @tables,
	  (map { paragraph($_) } @advice, missing($trace)), $command ? paragraph("$introduction:") . "  $command\n" : ();
}

# Return a value with only the keys that its shape has, and with all of those.
sub _trimmed
{
	my ($shape, $value) = @_;

	return $value if !ref $shape || !defined $value;
	return [ map { _trimmed($shape->[0], $_) } @$value ] if ref $shape eq 'ARRAY';
	return { map { ($_ => _trimmed($shape->{$_}, $value->{$_})) } keys %$shape };
}

sub json
{
	my ($trace) = @_;
	my ($headline, $suspect) = Spinstress::Trace::Headline::conclude($trace);
	my %estimates =
	  (spin => $trace->{spinning}, sleep => $trace->{sleeping}, lwlock => ($trace->{lwlocks} // {})->{cost});
	my %json = (
		%$trace,
		headline => $headline,
		missing => [ missing($trace) ],
		busy_cpus => $trace->{cpu} && $trace->{cpu}{busy},
		samples => $trace->{samples} // 0,
		(map { ("${_}_share" => $estimates{$_}{share}, "${_}_margin" => $estimates{$_}{margin}) } keys %estimates),
		stuck => scalar @{ $trace->{waiters} },
		waits => $trace->{waits}
		  && [ map { +{ %$_, advice => Spinstress::Trace::Advice::for_wait($_, $trace) } } @{ $trace->{waits} } ],
		sites => [ map { +{ %$_, advice => Spinstress::Trace::Advice::for_site($_) } } @{ $trace->{sites} // [] } ],
		holders => $trace->{lwlocks} && [ _holders($trace) ],
		groups => [ _groups($trace) ],
		next => scalar((_next($trace, $suspect))[0]));

	return to_json(Spinstress::Results::Shape::typed(\%SHAPE, _trimmed(\%SHAPE, \%json)), 1);
}

1;
