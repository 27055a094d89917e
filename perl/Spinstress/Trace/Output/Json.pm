package Spinstress::Trace::Output::Json;

# A trace as JSON.

use strict;
use warnings;

use Spinstress::Json qw(to_json);
use Spinstress::Results::Shape;
use Spinstress::Trace::Output::Advice;
use Spinstress::Trace::Output::Missing qw(missing holders groups next_command);
use Spinstress::Trace::Output::Headline;
use Spinstress::Trace::Analyze::Sessions;

my %SITE = (function => 'text', file => 'text', line => 'count');
my %WAIT = ((map { ($_ => 'text') } qw(type event query advice)), map { ($_ => 'share') } qw(share margin low high));
my %WAITER = (pid => 'place', seconds => 'amount', map { ($_ => 'text') } qw(type event query));
my %NAMES = map { ($_ => 'text') } @Spinstress::Trace::Analyze::Sessions::NAMES;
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
	groups => [ +{ %NAMES, active_sessions => 'amount', share => 'share', waiting => 'share', event => 'text' } ],
	next => 'text');

# Return a value with only the keys that its shape has, and with all of those.
sub _trimmed
{
	my ($shape, $value) = @_;

	return $value if !ref $shape || !defined $value;
	return [ map { _trimmed($shape->[0], $_) } @$value ] if ref $shape eq 'ARRAY';
	return { map { ($_ => _trimmed($shape->{$_}, $value->{$_})) } keys %$shape };
}

sub text
{
	my ($trace) = @_;
	my ($headline, $suspect) = Spinstress::Trace::Output::Headline::conclude($trace);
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
		  && [ map { +{ %$_, advice => Spinstress::Trace::Output::Advice::for_wait($_, $trace) } } @{ $trace->{waits} } ],
		sites => [ map { +{ %$_, advice => Spinstress::Trace::Output::Advice::for_site($_) } } @{ $trace->{sites} // [] } ],
		holders => $trace->{lwlocks} && [ holders($trace) ],
		groups => [ groups($trace) ],
		next => scalar((next_command($trace, $suspect))[0]));

	return to_json(Spinstress::Results::Shape::typed(\%SHAPE, _trimmed(\%SHAPE, \%json)), 1);
}

1;
