package Spinstress::Trace::Output::Advice;

# Says what a wait event or a spinlock is, and what to do about it.

use strict;
use warnings;

use List::Util qw(first uniq);

use Spinstress::Trace::Analyze::Remedies;
use Spinstress::Trace::Output::Figures;
use Spinstress::Trace::Output::Phrases qw(shown_name);
use Spinstress::Trace::Output::RootBlocker;
use Spinstress::Trace::SpinlockSites;
use Spinstress::Trace::WaitEvents qw(event_row);
use Spinstress::Words qw(enumerated);

# A place with this many page faults a second has its holders held up by them.
my $MANY_FAULTS = 200;

sub _raise
{
	my ($settings, $trace, $shown) = @_;
	my @parts;

	for my $setting (@$settings)
	{
		my ($present, $wanted) = Spinstress::Trace::Analyze::Remedies::raised($setting, $trace, $shown);

		push @parts,
		  $wanted ? "$setting from $present to $wanted" : $present ? "$setting, which is $present" : $setting;
	}
	return 'Raise ' . enumerated(@parts) . '.';
}

# Write the figures that bear on a row's remedies, those of the remedies that they support, and their preconditions.
sub _remedies
{
	my ($row, $trace, $wait) = @_;
	my $choice = Spinstress::Trace::Analyze::Remedies::choose($row, $trace, $wait);
	my @remedies = @{ $choice->{remedies} };

	return (
		uniq(map { Spinstress::Trace::Output::Figures::sentences($_, $trace) } @{ $choice->{findings} }),
		(map { ($_->{raise} ? _raise($_->{raise}, $trace, $choice->{shown}) : (), $_->{text} // ()) } @remedies),
		@Spinstress::Trace::WaitEvents::PRECONDITIONS{ uniq map { @{ $_->{needs} // [] } } @remedies });
}

# Return the root blocker that most of an event's waits lead to, or undef.
sub _root_of
{
	my ($trace, $name) = @_;
	return first { $_->{explains}{$name} } @{ $trace->{root_blockers} // [] };
}

# Takes a wait's name and query, and a trace.  Where a root blocker is in the way, its remedy takes the place of the
# event's own.  The horizon and the disk only make waits longer, so there both hold.  With the option "refers",
# the root blocker is only named, since its remedy is given elsewhere.
sub for_wait
{
	my ($wait, $trace, %option) = @_;
	my ($row, $root) = (event_row($wait->{name}), _root_of($trace, $wait->{name}));
	my @sentences = shown_name($wait->{name}) . ' ' . ($row->{is} // 'is not a wait for a lock.');

	push @sentences, _remedies($row, $trace, $wait) if !$root || $root->{horizon} || $root->{kind} eq 'disk';
	return "@sentences" unless $root;

	my $described = Spinstress::Trace::Output::RootBlocker::describe($root, $trace);

	push @sentences,
	  q{They are looked up under the lock of the row's page, so any waits for that are part of this finding.}
	  if $root->{horizon} && ($row->{lookups} // '') eq 'multixacts';
	push @sentences,
	  ($root->{horizon} ? 'These waits may be made worse by' : 'These waits lead to') . " $described->{short_who}.";
	return "@sentences" . ($option{refers} ? '' : " $described->{remedy}");
}

sub for_cost
{
	return 'Even a reader changes an LWLock, whose cache line then moves from CPU to CPU. '
	  . 'Have queries call that function less often, or run fewer of them at once.';
}

# Takes a place, with its function, file, line and page faults a second, and a trace.
sub for_site
{
	my ($site, $trace) = @_;
	my $row = Spinstress::Trace::SpinlockSites::row($site);
	my @remedies = _remedies($row, $trace);

	@remedies =
	  sprintf 'That function took %.0f page faults a second, which keep its holders from letting go. '
	  . 'Huge pages make them rare: reserve them in the kernel, and restart.', $site->{faults}
	  if ($site->{faults} // 0) >= $MANY_FAULTS;
	return "The lock in $site->{function} $row->{is} @remedies";
}

1;
