package Spinstress::Trace::Output::Tables;

# The tables of a trace's report.  A row has a figure, what that is of, and perhaps a query below it.

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(max min uniq);
use Text::Wrap qw(wrap);

use Spinstress::Trace::Analyze::Sessions;
use Spinstress::Trace::Output::Nodes;
use Spinstress::Trace::Output::Phrases qw(shown_name shown_query with_interval place);
use Spinstress::Trace::Sample::Query;
use Spinstress::Words qw(counted percent);

our @EXPORT_OK = qw(paragraph top);

my ($MAX_ROWS, $QUERY_CHARACTERS) = (6, 160);

# Groups of sessions differ if the shares of their time that they wait are this far apart.  Fewer sessions do not count.
my ($DIFFERENCE, $FEW_SESSIONS) = (0.2, 0.2);

sub paragraph
{
	my ($text, $indent) = @_;

	local ($Text::Wrap::columns, $Text::Wrap::huge, $Text::Wrap::unexpand) = (73, 'overflow', 0);
	return wrap(($indent // '') x 2, $text) . "\n";
}

# Return those with at least this share, as far as a table has room for them.
sub top
{
	my ($share, @items) = @_;
	return grep { $_ && $_->{share} >= $share } @items[ 0 .. $MAX_ROWS - 1 ];
}

sub _row
{
	my ($figure, $what, $query) = @_;
	my $start = ($query // '') =~ s/^(?:[^\x80-\xbf][\x80-\xbf]*+){$QUERY_CHARACTERS}\K.+/.../sr;

	return sprintf("%18s  %s\n", $figure, $what) . (length $start ? paragraph($start, ' ' x 22) : '');
}

sub _table
{
	my ($headings, @rows) = @_;

	splice @rows, $MAX_ROWS + 1, @rows, [ '', 'and ' . (@rows - $MAX_ROWS - 1) . ' more, which --json lists' ]
	  if @rows > $MAX_ROWS + 1;
	return @rows ? join '', map { _row(@$_) } $headings, @rows : ();
}

# Takes root blockers, as Spinstress::Trace::Output::RootBlocker describes them.
sub root_blockers
{
	my (@roots) = @_;
	my @rows;

	for my $root (@roots)
	{
		my @names = map { "$_ $root->{$_}" } grep { defined $root->{$_} } qw(user database);

		push @rows,
		  [
			($root->{is_doubtful} ? 'up to ' : '') . percent($root->{share}),
			join(', ', $root->{short_who}, @names),
			$root->{query}
		  ];
	}
	return _table([ 'to blame for' => 'root blocker, and its last query' ], @rows);
}

# The queue behind an end of the wait graph, the nearest first.  Those who wait for the same
# blocker with the same kind of query share a row, unless others wait for them.
sub queue
{
	my ($trace, $end) = @_;
	my %is_blocker = map { ($_->{blocker}{key} => 1) } @{ $end->{queue} };
	my (%members, @order, @rows);

	for my $link (@{ $end->{queue} })
	{
		my ($waiter, $session) = ($link->{waiter}, $link->{waiter}{session} // {});
		my $kind =
			$is_blocker{ $waiter->{key} }
		  ? $waiter->{key}
		  : Spinstress::Trace::Sample::Query::shape($session->{query} // '');
		my $key = "$link->{blocker}{key} $kind";

		push @order, $key unless $members{$key};
		push @{ $members{$key} }, $link;
	}
	for my $links (@members{@order})
	{
		my ($waiter, $blocker) = @{ $links->[0] }{qw(waiter blocker)};
		my $who =
		  @$links > 1 ? counted(scalar @$links, 'session') : $waiter->{pid} ? "process $waiter->{pid}" : 'prepared';
		my $session = $waiter->{session} // {};

		push @rows,
		  [
			$who,
			Spinstress::Trace::Output::Nodes::name($blocker, $trace, 1),
			shown_query($trace, $session->{query})
			  // (length $session->{type} ? '(' . shown_name($session->{type}) . ')' : undef)
		  ];
	}
	return _table([ 'in the queue' => 'waiting for, and its query' ], @rows);
}

sub waiters
{
	my ($trace) = @_;
	return _table(
		[ pid => 'stuck for, and its query' ],
		map { [ $_->{pid}, sprintf('%.1f s or more', $_->{seconds}), shown_query($trace, $_->{query}) ] }
		  @{ $trace->{waiters} });
}

# Takes a trace, the waits to show, and whether to show the time without a wait.
sub waits
{
	my ($trace, $waits, $shows_running) = @_;
	my @rows = map { [ with_interval($_), "$_->{type}:$_->{event}", shown_query($trace, $_->{query}) ] } @$waits;

	push @rows,
	  [
		with_interval($trace->{running}),
		'None: running, spinning or waiting for a CPU',
		shown_query($trace, $trace->{running}{query})
	  ]
	  if $shows_running;
	return _table([ 'session time' => 'wait event, and its usual query' ], @rows);
}

# Return the groups of sessions that are worth a table: some wait much more than others, or for another lock.
sub differing_groups
{
	my ($trace) = @_;
	my @groups = grep { $_->{active_sessions} >= $FEW_SESSIONS } @{ $trace->{groups} } or return;
	my @waiting = map { $_->{waiting} } @groups;
	my @events = uniq map { $_->{event} } grep { $_->{waiting} >= $DIFFERENCE } @groups;

	return max(@waiting) - min(@waiting) >= $DIFFERENCE || @events > 1 ? @groups : ();
}

# Those groups, by the names in which they differ.
sub groups
{
	my (@groups) = @_;
	my @names = grep {
		my $name = $_;
		uniq(map { $_->{$name} // '' } @groups) > 1
	} @Spinstress::Trace::Analyze::Sessions::NAMES;
	my @rows;

	for my $group (@groups)
	{
		my $label =
		  length $group->{user}
		  ? join ', ', map { shown_name($_) // '-' } @$group{@names}
		  : 'background processes';
		my $who = sprintf '%s (%.1f)', $label, $group->{active_sessions};

		push @rows, [ sprintf('%.0f%%', 100 * $group->{waiting}), join '  ', $who, shown_name($group->{event}) // () ];
	}
	return _table([ 'own time in locks' => join(', ', @names) . ' (active sessions), and main wait' ], @rows);
}

sub holders
{
	my (@holders) = @_;
	return _table([ 'LWLock waiting' => 'lock, and the function that held it' ],
		map { [ percent($_->{share}), "$_->{type}:$_->{event} in " . place($_) ] } @holders);
}

sub sites
{
	my (@sites) = @_;
	return _table([ 'spinlock time' => 'place' ], map { [ percent($_->{share}), place($_) ] } @sites);
}

1;
