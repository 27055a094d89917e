package Spinstress::Trace::Output::Tables;

# The tables of a trace's report.  A row has a figure, what that is of, and perhaps a query below it.

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(max min uniq);
use Text::Wrap qw(wrap);

use Spinstress::Trace::Analyze::Sessions;
use Spinstress::Trace::Analyze::Suspects qw(with_interval place);
use Spinstress::Words qw(counted percent);

our @EXPORT_OK = qw(paragraph top);

my ($MAX_ROWS, $QUERY_CHARACTERS) = (6, 160);

# Less than this gets no row.
our $SHOWN_SHARE = 0.01;

# Groups of sessions differ if the shares of their time that they wait are this far apart.  Fewer sessions do not count.
my ($DIFFERENCE, $FEW_SESSIONS) = (0.2, 0.2);

sub paragraph
{
	my ($text, $indent) = @_;

	local ($Text::Wrap::columns, $Text::Wrap::huge, $Text::Wrap::unexpand) = (73, 'overflow', 0);
	return wrap(($indent // '') x 2, $text) . "\n";
}

# Return those with at least this share, and no more than so many.
sub top
{
	my ($count, $share, @items) = @_;
	return grep { $_ && $_->{share} >= $share } @items[ 0 .. $count - 1 ];
}

sub _row
{
	my ($figure, $what, $query) = @_;
	my $start = ($query // '') =~ s/^(?:[^\x80-\xbf][\x80-\xbf]*+){$QUERY_CHARACTERS}\K.+/.../sr;

	return sprintf("%18s  %s\n", $figure, $what) . (length $start ? paragraph($start, ' ' x 22) : '');
}

sub _table
{
	my ($heads, @rows) = @_;

	splice @rows, $MAX_ROWS + 1, @rows, [ '', 'and ' . (@rows - $MAX_ROWS - 1) . ' more, which --json lists' ]
	  if @rows > $MAX_ROWS + 1;
	return @rows ? join '', map { _row(@$_) } $heads, @rows : ();
}

sub culprits
{
	my ($trace) = @_;

	return _table(
		[ 'to blame for' => 'culprit, and its last query' ],
		map {
			[
				percent($_->{share}),
				join(', ',
					$_->{short_who},
					map { "$_->[0] $_->[1]" } grep { $_->[1] } [ user => $_->{user} ],
					[ database => $_->{database} ]),
				$_->{query}
			]
		} @{ $trace->{culprits} });
}

# The chain from the first culprit to one of those that wait behind it.
sub queue
{
	my ($trace) = @_;
	my $culprit = $trace->{culprits}[0] // return;
	my @queue = @{ $culprit->{queue} } or return;
	my $last = pop @queue;
	my $rest = $culprit->{behind} - @queue;
	my @ahead = map { $_->{pid} ? "process $_->{pid}" : 'that transaction' } $culprit, @queue;

	return _table(
		[ 'in the queue' => 'waiting for, and its query' ],
		(map { [ "process $queue[$_]{pid}", $ahead[$_], $queue[$_]{query} ] } 0 .. $#queue),
		[ $rest < 1.5 ? "process $last->{pid}" : counted($rest, 'session'), $ahead[-1], $last->{query} ]);
}

sub waiters
{
	my ($trace) = @_;
	return _table([ pid => 'stuck for, and its query' ],
		map { [ $_->{pid}, sprintf('%.1f s or more', $_->{seconds}), $_->{query} ] } @{ $trace->{waiters} });
}

sub waits
{
	my ($trace) = @_;
	my @waits = map { +{ %$_, name => "$_->{type}:$_->{event}" } } @{ $trace->{waits} // return };
	my @shown = (
		top($MAX_ROWS, $SHOWN_SHARE, @waits),
		top(1, $SHOWN_SHARE, { %{ $trace->{running} }, name => 'None: running, spinning or waiting for a CPU' }));

	return _table(
		[ 'session time' => 'wait event, and its usual query' ],
		map { [ with_interval($_), @$_{qw(name query)} ] } @shown);
}

# The groups of sessions, by those of their names that differ, if some wait much more than others, or for another lock.
sub groups
{
	my (@all) = @_;
	my @groups = grep { $_->{active_sessions} >= $FEW_SESSIONS } @all or return;
	my @waiting = map { $_->{waiting} } @groups;
	my @events = uniq map { $_->{event} } grep { $_->{waiting} >= $DIFFERENCE } @groups;
	my @names = grep {
		my $name = $_;
		uniq(map { $_->{$name} // '' } @groups) > 1
	} @Spinstress::Trace::Analyze::Sessions::NAMES;

	return if max(@waiting) - min(@waiting) < $DIFFERENCE && @events < 2;
	return _table(
		[ 'waits for locks' => join(', ', @names) . ' (active sessions), and main wait' ],
		map {
			[
				sprintf('%.0f%%', 100 * $_->{waiting}),
				join(', ', map { $_ // '-' } @$_{@names})
				  . sprintf(' (%.1f)  %s', $_->{active_sessions}, $_->{event} // '') =~ s/ +\z//r
			]
		} @groups);
}

sub holders
{
	my (@holders) = @_;

	return _table([ 'LWLock waiting' => 'lock, and the function that held it' ],
		map { [ percent($_->{share}), "$_->{name} in " . place($_) ] } top($MAX_ROWS, 5 * $SHOWN_SHARE, @holders));
}

sub sites
{
	my (@sites) = @_;
	return _table([ 'spinlock time' => 'place' ],
		map { [ percent($_->{share}), place($_) ] } top($MAX_ROWS, $SHOWN_SHARE, @sites));
}

1;
