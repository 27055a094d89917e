package Spinstress::Trace::Report;

# A trace as text, and as JSON.

use strict;
use warnings;

use List::Util qw(first);
use Text::Wrap qw(wrap);

use Spinstress::Json qw(to_json);
use Spinstress::Results::Shape;
use Spinstress::Trace::Advice;
use Spinstress::Trace::Gaps;
use Spinstress::Trace::Headline qw(with_interval place);
use Spinstress::Trace::WaitEvents;

my ($MAX_ROWS, $MAX_EXPLAINED) = (6, 3);
my $QUERY_CHARACTERS = 160;

# Less than this gets no row, and of the sites, less than that gets no advice.
my ($SHOWN_SHARE, $EXPLAINED_SITE_SHARE) = (0.01, 0.1);

my %SITE = (function => 'text', file => 'text', line => 'count');
my %WAIT = ((map { ($_ => 'text') } qw(type event query advice)), map { ($_ => 'share') } qw(share margin low high));
my %SHAPE = (
	headline => 'text',
	missing => ['text'],
	postmaster => 'place',
	seconds => 'amount',
	busy_cpus => 'amount',
	active_sessions => 'amount',
	looks => 'count',
	gaps => [ { cause => 'text', seconds => 'amount' } ],
	waits => [ \%WAIT ],
	samples => 'count',
	(map { ($_ => 'share') } qw(spin_share spin_margin sleep_share sleep_margin)),
	sites => [ { share => 'share', advice => 'text', %SITE } ],
	stuck => 'flag',
	waiters => [ { pid => 'place', seconds => 'amount', query => 'text', %SITE } ]);

sub _paragraph
{
	my ($text, $indent) = @_;

	local ($Text::Wrap::columns, $Text::Wrap::huge, $Text::Wrap::unexpand) = (73, 'overflow', 0);
	return wrap(($indent // '') x 2, $text) . "\n";
}

# Write a row of a table, with the start of its query below it.
sub _row
{
	my ($figure, $what, $query) = @_;
	my $start = ($query // '') =~ s/^(?:[^\x80-\xbf][\x80-\xbf]*+){$QUERY_CHARACTERS}\K.+/.../sr;

	return sprintf("%18s  %s\n", $figure, $what) . (length $start ? _paragraph($start, ' ' x 22) : '');
}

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
		? 'Spinning shows no wait event. Probes would measure it, name the spinlock, and see one that is stuck, but '
		  . _quoted($trace->{unprobed})
		: (),
		$trace->{spinning} && !$trace->{sleeping}
		? 'The probes could not find where this build sleeps for a spinlock, so they cannot see one that is stuck.'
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
	my ($trace, $subject) = @_;
	my (@facts, @sentences);

	push @facts, sprintf 'had %.1f active sessions in %d looks', @$trace{qw(active_sessions looks)} if $trace->{waits};
	push @facts, sprintf 'kept %.1f CPUs busy', $trace->{cpu}{busy} if $trace->{cpu};
	push @sentences, "Over $trace->{seconds} s, " . lcfirst("$subject ") . join(' and ', @facts) . '.' if @facts;
	return "@sentences" if @{ $trace->{waiters} } || Spinstress::Trace::Headline::is_idle($trace);

	push @sentences, 'Wait events for locks took ' . with_interval($trace->{locks}) . q{ of the sessions' time.}
	  if $trace->{waits} && !$trace->{hidden};
	push @sentences, sprintf 'In %.1f s with probes, spinning took %s of the CPU time.', $trace->{probed_seconds},
	  with_interval($trace->{spinning})
	  if $trace->{spinning};
	return "@sentences";
}

sub _table
{
	my ($heads, @rows) = @_;
	return @rows ? join '', map { _row(@$_) } $heads, @rows : ();
}

sub _waiters_table
{
	my ($trace) = @_;
	my @rows = map { [ $_->{pid}, sprintf('%.1f s or more', $_->{seconds}), $_->{query} ] } @{ $trace->{waiters} };

	splice @rows, $MAX_ROWS, @rows, [ '', 'and ' . (@rows - $MAX_ROWS) . ' more, which --json lists' ]
	  if @rows > $MAX_ROWS;
	return _table([ pid => 'stuck for, and its query' ], @rows);
}

# Return those with at least this share, and no more than so many.
sub _top
{
	my ($count, $share, @items) = @_;
	return grep { $_ && $_->{share} >= $share } @items[ 0 .. $count - 1 ];
}

sub _waits_table
{
	my ($trace) = @_;
	my @waits = map { +{ %$_, name => "$_->{type}:$_->{event}" } } @{ $trace->{waits} // return };
	my @shown = (
		_top($MAX_ROWS, $SHOWN_SHARE, @waits),
		_top(1, $SHOWN_SHARE, { %{ $trace->{running} }, name => 'None: running, spinning or waiting for a CPU' }));

	return _table(
		[ 'session time' => 'wait event, and its usual query' ],
		map { [ with_interval($_), @$_{qw(name query)} ] } @shown);
}

# Return the places of spinning, if that matters.  Any busy server spins a little.
sub _sites
{
	my ($trace) = @_;
	my $lock = first { Spinstress::Trace::WaitEvents::is_lock($_) } @{ $trace->{waits} // [] };

	return if !Spinstress::Trace::Headline::spinlocks_show($trace) && !($lock && $lock->{event} eq 'SpinDelay');
	return @{ $trace->{sites} // [] };
}

# Collect the advice.  Several names may have the same, which is given once.
sub _advice
{
	my ($trace) = @_;
	my @locks = grep { Spinstress::Trace::WaitEvents::is_lock($_) } @{ $trace->{waits} // [] };
	my %told;

	return grep { !$told{s/^(?:The lock in )?\S+//r}++ }
	  (map { Spinstress::Trace::Advice::for_wait($_) } _top($MAX_EXPLAINED, $SHOWN_SHARE, @locks)),
	  map { Spinstress::Trace::Advice::for_site($_) } _top($MAX_EXPLAINED, $EXPLAINED_SITE_SHARE, _sites($trace));
}

# Return the report.  $subject names the server.
sub text
{
	my ($trace, $subject) = @_;
	my ($headline, $blames) = Spinstress::Trace::Headline::conclude($trace);
	my @sites = _top($MAX_ROWS, $SHOWN_SHARE, _sites($trace));
	my @tables =
	  @{ $trace->{waiters} }
	  ? _waiters_table($trace)
	  : (
		_waits_table($trace),
		_table([ 'spinlock time' => 'place' ], map { [ sprintf('%.0f%%', 100 * $_->{share}), place($_) ] } @sites));
	my @advice = $blames && !@{ $trace->{waiters} } ? _advice($trace) : ();

	return join "\n", (map { _paragraph($_) } grep { length } $headline, _activity($trace, $subject)), @tables,
	  map { _paragraph($_) } @advice, missing($trace);
}

sub json
{
	my ($trace) = @_;
	my %json = (
		%$trace{ keys %SHAPE },
		headline => (Spinstress::Trace::Headline::conclude($trace))[0],
		missing => [ missing($trace) ],
		busy_cpus => $trace->{cpu} && $trace->{cpu}{busy},
		gaps => [ map { +{ %$_{qw(cause seconds)} } } @{ $trace->{gaps} } ],
		samples => $trace->{samples} // 0,
		(   map { ("spin_$_" => ($trace->{spinning} // {})->{$_}, "sleep_$_" => ($trace->{sleeping} // {})->{$_}) }
			  qw(share margin)),
		stuck => scalar @{ $trace->{waiters} },
		waits => $trace->{waits}
		  && [ map { +{ %$_, advice => Spinstress::Trace::Advice::for_wait($_) } } @{ $trace->{waits} } ],
		sites => [ map { +{ %$_, advice => Spinstress::Trace::Advice::for_site($_) } } @{ $trace->{sites} // [] } ],
		waiters => [ map { +{ %$_{ keys %{ $SHAPE{waiters}[0] } } } } @{ $trace->{waiters} } ]);

	return to_json(Spinstress::Results::Shape::typed(\%SHAPE, \%json), 1);
}

1;
