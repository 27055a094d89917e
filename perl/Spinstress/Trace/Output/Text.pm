package Spinstress::Trace::Output::Text;

# A trace as text.

use strict;
use warnings;

use List::Util qw(all any first uniq);

use Spinstress::Trace::Analyze::Causes;
use Spinstress::Trace::Analyze::Suspects qw(is_idle);
use Spinstress::Trace::Analyze::Verdict;
use Spinstress::Trace::Output::Advice;
use Spinstress::Trace::Output::Gaps;
use Spinstress::Trace::Output::Headline;
use Spinstress::Trace::Output::Missing;
use Spinstress::Trace::Output::NextCommand;
use Spinstress::Trace::Output::Phrases qw(shown_name with_interval processes timestamp);
use Spinstress::Trace::Output::RootBlocker;
use Spinstress::Trace::Output::Stall;
use Spinstress::Trace::Output::Tables qw(paragraph top);
use Spinstress::Trace::SpinlockSites;
use Spinstress::Trace::WaitEvents qw(event_row);
use Spinstress::Words qw(counted enumerated);

# Less than this gets no row in a table.  Whatever has a row has its advice too.
my ($SHOWN_WAIT, $SHOWN_PLACE) = (0.01, 0.05);

# Write the error message for a trace that has seen nothing at all.
sub failure
{
	my ($trace) = @_;

	return join '',
	  map { "$_\n" } 'there is nothing to report of the trace that began at ' . timestamp($trace->{started_at}) . '.',
	  Spinstress::Trace::Output::Gaps::sentences($trace), Spinstress::Trace::Output::Missing::sentences($trace);
}

sub _time
{
	my ($trace) = @_;

	return Spinstress::Trace::Output::Stall::before($trace) if $trace->{stall};
	return sprintf 'The trace began at %s, and %s %s s.', timestamp($trace->{started_at}),
	  $trace->{is_interrupted} ? 'was interrupted after' : 'took', $trace->{seconds};
}

sub _activity
{
	my ($trace, $subject, $verdict) = @_;
	my @facts;
	my @sentences = _time($trace);
	my $when = $trace->{stall} ? 'During the stall' : 'On average';

	push @facts, sprintf 'had %.1f active sessions in %s', $trace->{active_sessions},
	  counted($trace->{samples}, 'sample')
	  if $trace->{waits};
	push @facts, sprintf 'kept %.1f CPUs busy', $trace->{cpu}{busy} if $trace->{cpu};
	push @sentences, "$when, $subject " . join(' and ', @facts) . '.' if @facts;
	return "@sentences" if @{ $trace->{waiters} } || is_idle($trace);

	push @sentences,
		'Wait events for locks took '
	  . with_interval($trace->{locks})
	  . q{ of the sessions' time, where the range is a 95% confidence interval.}
	  if $trace->{waits} && !$trace->{hidden};
	push @sentences, sprintf 'In %.1f s with probes, spinning took %s of the CPU time%s.', $trace->{probed_seconds},
	  with_interval($trace->{spinning}),
	  $trace->{lwlocks} ? ', and taking and releasing LWLocks ' . with_interval($trace->{lwlocks}{cost}) : ''
	  if $trace->{spinning};
	push @sentences, Spinstress::Trace::Output::Headline::long_wait($trace)
	  if $verdict->{suspect} && !@{ $trace->{root_blockers} };
	return "@sentences";
}

# Choose the waits, groups of sessions, holders of LWLocks and places of spinning that get a row.
sub _choose_rows
{
	my ($trace, $verdict) = @_;
	my $class = event_row($verdict->{name} // '')->{class};
	my $blames_lock = $verdict->{kind} eq 'suspect' || $verdict->{kind} eq 'blocker';

	return map { ($_ => []) } qw(waits groups holders sites) if $verdict->{kind} eq 'stuck';
	return (
		waits => [ top($SHOWN_WAIT, @{ $trace->{waits} // [] }) ],
		groups => [ $blames_lock ? Spinstress::Trace::Output::Tables::differing_groups($trace) : () ],
		holders =>
		  [ $class eq 'lwlock' || $class eq 'group_update' ? top($SHOWN_PLACE, @{ $trace->{functions} // [] }) : () ],
		sites => [
			  Spinstress::Trace::Analyze::Suspects::spinlocks_show($trace)
			? top($SHOWN_PLACE, @{ $trace->{sites} // [] })
			: ()
		]);
}

# Gather some items by a key, in the order in which they come.
sub _gathered
{
	my ($key_of, @items) = @_;
	my %members;

	push @{ $members{ $key_of->($_) } }, $_ for @items;
	return @members{ uniq map { $key_of->($_) } @items };
}

sub _the_same_for
{
	my (@names) = @_;
	return @names ? ' All that holds for ' . enumerated(@names) . ' too.' : '';
}

# Events that have one row of the table get one paragraph.  So do waits for a page and for MultiXacts, if they are one finding.
sub _advice_for_waits
{
	my ($trace, @all) = @_;
	my %is_seen;
	my @waits = grep { length $_->{name} && !$is_seen{ $_->{name} }++ } @all;
	my $page =
	  Spinstress::Trace::Analyze::Causes::test(multixacts => $trace) && first { event_row($_->{name})->{is_page} }
	  @waits;
	my $is_absorbed = sub { $page && (event_row($_[0]{name})->{lookups} // '') eq 'multixacts' };
	my @paragraphs;

	for my $same (_gathered(sub { event_row($is_absorbed->($_[0]) ? $page->{name} : $_[0]{name}) }, @waits))
	{
		my $wait = first { !$is_absorbed->($_) } @$same;
		my $holder = first { $_->{name} eq $wait->{name} && $_->{why} } @{ $trace->{functions} // [] };
		my $has_root = any { $_->{explains}{ $wait->{name} } } @{ $trace->{root_blockers} };

		push @paragraphs,
			Spinstress::Trace::Output::Advice::for_wait($wait, $trace, refers => 1)
		  . ($holder && !$has_root ? " While others waited, its holders were mostly $holder->{why}." : '')
		  . _the_same_for(map { shown_name($_->{name}) } grep { $_ != $wait } @$same);
	}
	return @paragraphs;
}

sub _advice_for_sites
{
	my ($trace, @sites) = @_;
	my @paragraphs;

	for my $same (_gathered(sub { Spinstress::Trace::SpinlockSites::row($_[0]) }, @sites))
	{
		my ($first, @others) = uniq map { $_->{function} } @$same;

		push @paragraphs, Spinstress::Trace::Output::Advice::for_site($same->[0], $trace) . _the_same_for(@others);
	}
	return @paragraphs;
}

# Takes a trace, and some of its root blockers that have the same remedy.
sub _remedy
{
	my ($trace, @roots) = @_;
	my $who = @roots > 1
	  && (all { $_->{pid} } @roots) ? processes(map { $_->{pid} } @roots) : enumerated(map { $_->{short_who} } @roots);

	$who .= ', if that happens again' if $trace->{stall} && !$trace->{stall}{goes_on};
	return "Remedy for $who: $roots[0]{remedy}";
}

sub _advice
{
	my ($trace, $verdict, $rows, @roots) = @_;
	my $suspect = $verdict->{suspect} // {};
	my @stuck_places = grep { $_->{function} } @{ $trace->{waiters} };
	my @named = grep { $_->{name} } $suspect->{wait} // $suspect, grep { !$_->{function} } @{ $trace->{waiters} };
	my @waits = _advice_for_waits(
		$trace,
		@{ $rows->{waits} },
		@{ $rows->{holders} },
		@named, map { +{ name => $_->{event} } } @{ $rows->{groups} });
	my @sites = _advice_for_sites($trace, @{ $rows->{sites} }, @stuck_places);

	return (
		($suspect->{kind} // '') eq 'lwlock_cost' ? Spinstress::Trace::Output::Advice::for_cost() : (),
		$suspect->{is_spinlock} ? (@sites, @waits) : (@waits, @sites),
		map { _remedy($trace, @$_) } _gathered(sub { $_[0]{remedy} }, @roots));
}

# The least harmful step is explained first.  Its statement is the report's last line, so the others' come in between.
sub _steps
{
	my ($trace) = @_;
	my ($first, @others) = Spinstress::Trace::Output::NextCommand::steps($trace) or return;
	my $which = @others ? 'The step to try first' : 'If the waiters cannot wait for that, the step to take';
	my $afterwards =
	  @{ $trace->{root_blockers} } > 1 ? ' Trace again afterwards, for any root blocker that remains.' : '';

	return unless $first->{is_sql};
	return paragraph("$which is to $first->{action}. $first->{effect}$afterwards"),
	  map { paragraph("Another way is to $_->{action}. $_->{effect} For that, run:") . "  $_->{statement}\n" } @others;
}

# Return the report.  $subject names the server.
sub text
{
	my ($trace, $subject) = @_;
	my $verdict = Spinstress::Trace::Analyze::Verdict::of($trace);
	my %rows = _choose_rows($trace, $verdict);
	my @roots = map { Spinstress::Trace::Output::RootBlocker::describe($_, $trace) } @{ $trace->{root_blockers} };
	my ($greatest) = @{ $trace->{root_blockers} };
	my @queued = grep { $_ && $_->{is_long} && $_->{queue} } $greatest, $trace->{unexplained};
	my $shows_running = $verdict->{kind} ne 'stuck' && $trace->{waits} && $trace->{running}{share} >= $SHOWN_WAIT;
	my ($command, $introduction) = Spinstress::Trace::Output::NextCommand::of($trace, $verdict);

	return join "\n",
	  ( map { paragraph($_) } grep { length } Spinstress::Trace::Output::Stall::opening($trace),
		Spinstress::Trace::Output::Headline::text($trace, $verdict),
		_activity($trace, $subject, $verdict)),
	  Spinstress::Trace::Output::Tables::root_blockers(@roots),
	  (map { Spinstress::Trace::Output::Tables::queue($trace, $_) } @queued),
	  Spinstress::Trace::Output::Tables::waiters($trace),
	  Spinstress::Trace::Output::Tables::waits($trace, $rows{waits}, $shows_running),
	  Spinstress::Trace::Output::Tables::groups(@{ $rows{groups} }),
	  Spinstress::Trace::Output::Tables::holders(@{ $rows{holders} }),
	  Spinstress::Trace::Output::Tables::sites(@{ $rows{sites} }),
	  ( map { paragraph($_) } Spinstress::Trace::Output::Missing::sentences($trace),
		_advice($trace, $verdict, \%rows, @roots)),
	  _steps($trace), $command ? paragraph("$introduction:") . "  $command\n" : ();
}

1;
