package Spinstress::Trace::Output::Text;

# A trace as text.

use strict;
use warnings;

use List::Util qw(any first);

use Spinstress::Trace::Output::Advice;
use Spinstress::Trace::Analyze::Causes;
use Spinstress::Trace::Output::Missing qw(missing lock_waits holders groups next_command);
use Spinstress::Trace::Output::Gaps;
use Spinstress::Trace::Output::Headline;
use Spinstress::Trace::Analyze::Suspects qw(with_interval is_idle);
use Spinstress::Trace::Output::Tables qw(paragraph top);
use Spinstress::Trace::Analyze::Shares;

# So many waits and sites get advice, if they have these shares.  The greatest wait always does.
my ($MAX_EXPLAINED, $EXPLAINED_WAIT_SHARE, $EXPLAINED_SITE_SHARE) = (3, 0.05, 0.1);

# Write the error message for a trace that has seen nothing at all.
sub failure
{
	my ($trace) = @_;
	return
	  join("\n", 'there is nothing to report.', Spinstress::Trace::Output::Gaps::sentences($trace), missing($trace)) . "\n";
}

sub _activity
{
	my ($trace, $subject, $suspect) = @_;
	my (@facts, @sentences);

	push @facts, sprintf 'had %.1f active sessions in %d looks', @$trace{qw(active_sessions looks)} if $trace->{waits};
	push @facts, sprintf 'kept %.1f CPUs busy', $trace->{cpu}{busy} if $trace->{cpu};
	push @sentences, "Over $trace->{seconds} s, " . lcfirst("$subject ") . join(' and ', @facts) . '.' if @facts;
	return "@sentences" if @{ $trace->{waiters} } || is_idle($trace);

	push @sentences, 'Wait events for locks took ' . with_interval($trace->{locks}) . q{ of the sessions' time.}
	  if $trace->{waits} && !$trace->{hidden};
	push @sentences, sprintf 'In %.1f s with probes, spinning took %s of the CPU time%s.', $trace->{probed_seconds},
	  with_interval($trace->{spinning}),
	  $trace->{lwlocks} ? ', and taking and releasing LWLocks ' . with_interval($trace->{lwlocks}{cost}) : ''
	  if $trace->{spinning};
	push @sentences, Spinstress::Trace::Output::Headline::long_wait($trace) if $suspect && !@{ $trace->{culprits} };
	return "@sentences";
}

# Return the places of spinning, if that matters.  Any busy server spins a little.
sub _sites
{
	my ($trace) = @_;
	my ($lock) = lock_waits($trace);

	return if !Spinstress::Trace::Analyze::Suspects::spinlocks_show($trace) && !($lock && $lock->{event} eq 'SpinDelay');
	return @{ $trace->{sites} // [] };
}

# Return the waits to explain.  A culprit's is the only one, unless a greater wait has none.
sub _explained
{
	my ($trace) = @_;
	my ($culprit, ($greatest, @lesser)) = ($trace->{culprits}[0], lock_waits($trace));

	return $culprit, $greatest && $culprit->{share} < 1 / 2 ? $greatest : () if $culprit;

	my @waits = (
		top(1, $Spinstress::Trace::Output::Tables::SHOWN_SHARE, $greatest),
		top($MAX_EXPLAINED - 1, $EXPLAINED_WAIT_SHARE, @lesser));
	my $is_one_finding = Spinstress::Trace::Analyze::Causes::multixact_share($trace)
	  && any { "$_->{type}:$_->{event}" =~ $Spinstress::Trace::Analyze::Shares::PAGE } @waits;

	return $is_one_finding ? grep { $_->{event} !~ /^MultiXact/ } @waits : @waits;
}

sub _advice_for_wait
{
	my ($trace, $wait) = @_;
	my $holder = first { $_->{name} eq "$wait->{type}:$wait->{event}" && $_->{why} } holders($trace);

	return Spinstress::Trace::Output::Advice::for_wait($wait, $trace)
	  . ($holder && !$wait->{kind} ? " While others waited, its holders were mostly $holder->{why}." : '');
}

# Collect the advice.  Several names may have the same, which is given once.
sub _advice
{
	my ($trace, $suspect) = @_;
	my %told;

	return Spinstress::Trace::Output::Advice::for_cost() if $suspect->{is_cost} && !@{ $trace->{culprits} };
	return
	  grep { !$told{s/^(?:The lock in )?\S+|\. .*//gr}++ } (map { _advice_for_wait($trace, $_) } _explained($trace)),
	  map { Spinstress::Trace::Output::Advice::for_site($_) }
	  @{ $trace->{culprits} } ? () : top($MAX_EXPLAINED, $EXPLAINED_SITE_SHARE, _sites($trace));
}

# Return the report.  $subject names the server.
sub text
{
	my ($trace, $subject) = @_;
	my ($headline, $suspect) = Spinstress::Trace::Output::Headline::conclude($trace);
	my $is_stuck = @{ $trace->{waiters} };
	my ($command, $introduction) = next_command($trace, $suspect);
	my @tables = (
		Spinstress::Trace::Output::Tables::culprits($trace),
		Spinstress::Trace::Output::Tables::queue($trace),
		$is_stuck ? Spinstress::Trace::Output::Tables::waiters($trace)
		: ( Spinstress::Trace::Output::Tables::waits($trace),
			$suspect ? Spinstress::Trace::Output::Tables::groups(groups($trace)) : (),
			$suspect && ($suspect->{name} // '') =~ /^(?:LWLock|Buffer|IPC):/
			? Spinstress::Trace::Output::Tables::holders(holders($trace))
			: (),
			Spinstress::Trace::Output::Tables::sites(_sites($trace))));
	my @advice = $suspect && (!$is_stuck || @{ $trace->{culprits} }) ? _advice($trace, $suspect) : ();

	return join "\n", (map { paragraph($_) } grep { length } $headline, _activity($trace, $subject, $suspect)), @tables,
	  (map { paragraph($_) } @advice, missing($trace)), $command ? paragraph("$introduction:") . "  $command\n" : ();
}

1;
