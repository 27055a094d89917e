package Spinstress::Trace::Output::Json;

# A trace as JSON.  The keys are a promise to users, and keep their names where our own words have changed.

use strict;
use warnings;

use Spinstress::Json qw(to_json);
use Spinstress::Shape;
use Spinstress::Trace::Analyze::Sessions;
use Spinstress::Trace::Analyze::Verdict;
use Spinstress::Trace::Output::Advice;
use Spinstress::Trace::Output::Headline;
use Spinstress::Trace::Output::Missing;
use Spinstress::Trace::Output::NextCommand;
use Spinstress::Trace::Output::Nodes;
use Spinstress::Trace::Output::Phrases qw(shown_name shown_query timestamp);
use Spinstress::Trace::Output::RootBlocker;

my @NAMES = @Spinstress::Trace::Analyze::Sessions::NAMES;

my %SITE = (function => 'text', file => 'text', line => 'count');
my %WAIT = ((map { ($_ => 'text') } qw(type event query advice)), map { ($_ => 'share') } qw(share margin low high));
my %WAITER = (pid => 'place', seconds => 'amount', map { ($_ => 'text') } qw(type event query));
my %NAMES = map { ($_ => 'text') } @NAMES;
my %ROOT_BLOCKER = (
	%NAMES,
	pid => 'place',
	share => 'share',
	queue => [ { pid => 'place', query => 'text' } ],
	steps => [ { action => 'text', effect => 'text', statement => 'text' } ],
	map { ($_ => 'text') } qw(kind who state query type event function object reason remedy statement));
my %SHAPE = (
	headline => 'text',
	missing => ['text'],
	started_at => 'text',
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
	culprits => [ \%ROOT_BLOCKER ],
	links => [ { pid => 'place', query => 'text', blocker_pid => 'place', blocker => 'text' } ],
	holders => [ +{ %SITE, share => 'share', map { ($_ => 'text') } qw(type event why) } ],
	groups => [ +{ %NAMES, active_sessions => 'amount', share => 'share', waiting => 'share', event => 'text' } ],
	next => 'text');

# The report of a stall has these too.
my %STALL = (
	causes => ['text'],
	ongoing => 'flag',
	before => {
		seconds => 'amount',
		looks => 'count',
		active_sessions => 'amount',
		lock_share => 'share',
		waits => [ { share => 'share', map { ($_ => 'text') } qw(type event query) } ]
	});

# Return a value with only the keys that its shape has, and with all of those.
sub _trimmed
{
	my ($shape, $value) = @_;

	return $value if !ref $shape || !defined $value;
	return [ map { _trimmed($shape->[0], $_) } @$value ] if ref $shape eq 'ARRAY';
	return { map { ($_ => _trimmed($shape->{$_}, $value->{$_})) } keys %$shape };
}

# Return the links of all lasting queues, whether or not somebody is blamed for them.
sub _links
{
	my ($trace) = @_;
	my @ends = grep { $_ && $_->{is_long} } @{ $trace->{root_blockers} }, $trace->{unexplained};
	my (%is_seen, @links);

	for my $link (map { @{ $_->{queue} // [] } } @ends)
	{
		my ($waiter, $blocker) = @$link{qw(waiter blocker)};

		next if $is_seen{"$waiter->{key} $blocker->{key}"}++;
		push @links,
		  {
			pid => $waiter->{pid},
			query => shown_query($trace, ($waiter->{session} // {})->{query}),
			blocker_pid => $blocker->{pid},
			blocker => Spinstress::Trace::Output::Nodes::name($blocker, $trace, 1)
		  };
	}
	return \@links;
}

sub _with_names_shown
{
	my ($group) = @_;
	return { %$group, map { ($_ => shown_name($group->{$_})) } @NAMES, 'event' };
}

sub _stall
{
	my ($stall, $masked) = @_;
	my $before = $stall->{before};

	return (
		%$stall{causes},
		ongoing => $stall->{goes_on} ? 1 : 0,
		before => $before
		  && {
			%$before,
			looks => $before->{samples},
			lock_share => $before->{locks}{share},
			waits => [ map { $masked->($_) } @{ $before->{waits} } ]
		  });
}

# Return the JSON.  That of a stall is on one line, which it does not end.
sub text
{
	my ($trace) = @_;
	my $verdict = Spinstress::Trace::Analyze::Verdict::of($trace);
	my $masked = sub { +{ %{ $_[0] }, query => shown_query($trace, $_[0]{query}) } };
	my %estimates =
	  (spin => $trace->{spinning}, sleep => $trace->{sleeping}, lwlock => ($trace->{lwlocks} // {})->{cost});
	my @waits = map { +{ %{ $masked->($_) }, advice => Spinstress::Trace::Output::Advice::for_wait($_, $trace) } }
	  @{ $trace->{waits} // [] };
	my %json = (
		%$trace{qw(postmaster seconds probed_seconds active_sessions gaps)},
		headline => Spinstress::Trace::Output::Headline::text($trace, $verdict),
		missing => [ Spinstress::Trace::Output::Missing::sentences($trace) ],
		started_at => timestamp($trace->{started_at}),
		busy_cpus => $trace->{cpu} && $trace->{cpu}{busy},
		looks => $trace->{samples},
		samples => $trace->{timer_samples} // 0,
		(map { ("${_}_share" => $estimates{$_}{share}, "${_}_margin" => $estimates{$_}{margin}) } keys %estimates),
		waits => $trace->{waits} && \@waits,
		sites => [
			map { +{ %$_, advice => Spinstress::Trace::Output::Advice::for_site($_, $trace) } }
			  @{ $trace->{sites} // [] }
		],
		stuck => scalar @{ $trace->{waiters} },
		waiters => [ map { $masked->($_) } @{ $trace->{waiters} } ],
		longest_wait => $trace->{longest_wait} && $masked->($trace->{longest_wait}),
		culprits =>
		  [ map { Spinstress::Trace::Output::RootBlocker::describe($_, $trace) } @{ $trace->{root_blockers} } ],
		links => _links($trace),
		holders => $trace->{functions},
		groups => [ map { _with_names_shown($_) } @{ $trace->{groups} } ],
		next => scalar((Spinstress::Trace::Output::NextCommand::of($trace, $verdict))[0]),
		$trace->{stall} ? _stall($trace->{stall}, $masked) : ());
	my %shape = (%SHAPE, $trace->{stall} ? %STALL : ());

	return to_json(Spinstress::Shape::typed(\%shape, _trimmed(\%shape, \%json)), !$trace->{stall});
}

1;
