package Spinstress::Results::LockChanges;

# Finds the locks whose use differs between two builds.  src/report/lock_changes.c puts that into words.

use strict;
use warnings;

use List::Util qw(any first max min uniq);

# A count has changed if it differs by this share, by so many acquisitions a pass, and by so many standard
# deviations of a count of rare events.  How many of a batched lock's are saved depends on the timing.
my ($SHARE, $BATCHED_SHARE, $PER_PASS, $DEVIATIONS) = (0.1, 0.5, 0.1, 5);

# A name has been split or joined if the share of its busiest lock differs by this factor, and is at least this.
my ($SPLIT_FACTOR, $SPLIT_SHARE) = (1.8, 0.1);

sub _total
{
	my ($lock) = @_;
	return ($lock->{exclusive} // 0) + ($lock->{shared} // 0);
}

sub _differ
{
	my ($old, $new, $passes, $batched) = @_;
	my $larger = max($old, $new);

	return abs($old - $new) >
	  max(($batched ? $BATCHED_SHARE : $SHARE) * $larger, $PER_PASS, $DEVIATIONS * sqrt($larger / $passes));
}

# Say in what a lock's use has changed, with its old and its new value.  Returns nothing if it has not.
sub _change
{
	my ($passes, @locks) = @_;
	my $batched = any { $_->{batched} } @locks;
	my %values = (
		acquisitions => [ map { _total($_) } @locks ],
		exclusive => [ map { $_->{exclusive} // 0 } @locks ],
		busiest_share => [ map { $_->{busiest_share} // 0 } @locks ]);
	my ($least, $most) = (min(@{ $values{busiest_share} }), max(@{ $values{busiest_share} }));
	my $split = $least > 0 && $most > max($SPLIT_FACTOR * $least, $SPLIT_SHARE) && _differ(0, _total($locks[0]), $passes);
	my $what = (first { _differ(@{ $values{$_} }, $passes, $batched) } qw(acquisitions exclusive))
	  // ($split && $locks[0]{type} eq 'LWLock' ? 'busiest_share' : return);

	return {
		%{ $locks[0]{name} ? $locks[0] : $locks[1] }{qw(name type)},
		what => $what,
		first => 0 + $values{$what}[0],
		other => 0 + $values{$what}[1],
		size => $what eq 'busiest_share' ? _total($locks[0]) * ($most - $least) : abs($values{$what}[0] - $values{$what}[1])
	};
}

# A spinlock goes by its function, which may be inlined into another or have no symbol.
# So one that has gone, and one that has come with the same count, are taken for the same.
sub _without_renamed
{
	my ($passes, @changes) = @_;
	my @spinlocks = grep { $_->{type} eq 'spinlock' } @changes;

	for my $gone (grep { $_->{other} == 0 } @spinlocks)
	{
		my $come = first { !$_->{renamed} && $_->{first} == 0 && !_differ($gone->{first}, $_->{other}, $passes) } @spinlocks;
		$gone->{renamed} = $come->{renamed} = 1 if $come;
	}
	return grep { !$_->{renamed} } @changes;
}

# Return the changes from one side of a record to another, the greatest first; nothing unless both were counted.
sub between
{
	my (@sides) = @_;
	return if any { !$_->{locks} } @sides;

	my $passes = max 1, min map { ($_->{counting} // {})->{passes} // 0 } @sides;
	my %uncounted = map { (($_->{name} // '') => 1) } map { @{ $_->{uncounted} // [] } } @sides;
	my @named = map {
		+{
			map { ("$_->{type} $_->{name}" => $_) }
			  grep { $_->{type} && $_->{name} && !$uncounted{ $_->{type} eq 'spinlock' ? 'spinlocks' : $_->{name} } }
			  @{ $_->{locks} }
		}
	} @sides;
	my @changes = map {
		my $key = $_;
		_change($passes, map { $_->{$key} // {} } @named)
	} sort { $a cmp $b } uniq map { keys %$_ } @named;

	return [ sort { $b->{size} <=> $a->{size} } _without_renamed($passes, @changes) ];
}

1;
