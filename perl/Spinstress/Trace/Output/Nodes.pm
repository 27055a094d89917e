package Spinstress::Trace::Output::Nodes;

# Names the nodes of the wait graph, and the locks on its links.

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(first);

use Spinstress::Trace::Analyze::Standbys;
use Spinstress::Trace::Output::Phrases qw(shown_name);
use Spinstress::Trace::Sample::LockTable;
use Spinstress::Words qw(enumerated);

our @EXPORT_OK = qw(is_replay);

# Is this the startup process?
sub is_replay
{
	my ($node) = @_;
	return $node->{session} && ($node->{session}{type} // '') eq 'startup';
}

# Return the row of the counter "prepared" for a prepared transaction's node, or undef.
sub prepared_row
{
	my ($node, $trace) = @_;
	my $counter = $trace->{counters}{prepared} // return;

	return first { defined } map { $counter->{after}{$_} // $counter->{before}{$_} } @{ $node->{xids} };
}

# Return what Spinstress::Trace::Analyze::Standbys finds, or undef.
sub standbys
{
	my ($trace) = @_;
	my $counter = $trace->{counters}{standbys} // return;

	return Spinstress::Trace::Analyze::Standbys::of($counter->{after}{''});
}

sub _quoted
{
	my ($name) = @_;
	return '"' . (shown_name($name) // '') . '"';
}

# Write bytes as an SQL constant that can be pasted, whatever they are.
sub _constant
{
	my ($bytes) = @_;

	return q{'} . $bytes =~ s/'/''/gr . q{'} if $bytes !~ /[^ -~]|\\/;
	return q{E'} . $bytes =~ s/([^ -~]|['\\])/sprintf '\\x%02x', ord $1/ger . q{'};
}

sub _process
{
	my ($node, undef, $is_short) = @_;
	my $session = $node->{session};
	my @labels = ($session->{type} // '') eq 'client backend' ? () : shown_name($session->{type}) // ();

	push @labels, 'application ' . _quoted($session->{application}) if !$is_short && length $session->{application};
	return "process $node->{pid}" . (@labels ? ' (' . join(', ', @labels) . ')' : '');
}

# An identifier is a literal that the application has chosen, so the transaction ID stands in for it.
sub _prepared
{
	my ($node, $trace) = @_;
	my $row = prepared_row($node, $trace) // return 'a prepared transaction';

	return 'the prepared transaction '
	  . ($trace->{literals} ? _constant(pack 'H*', $row->{gid}) : "with the ID $row->{xid}");
}

sub _standby
{
	my (undef, $trace) = @_;
	my @names = map { _quoted($_) } @{ (standbys($trace) // { names => [] })->{names} };

	return 'a synchronous standby' unless @names;
	return @names == 1
	  ? "the synchronous standby @names"
	  : 'one or more of the synchronous standbys ' . enumerated(@names);
}

sub _standby_query
{
	my ($node) = @_;
	return
		'a query on '
	  . (length $node->{standby} ? 'the standby ' . _quoted($node->{standby}) : 'a standby')
	  . ($node->{slot} ? " (slot $node->{slot})" : '');
}

my %NAME = (
	process => \&_process,
	hidden => \&_process,
	prepared => \&_prepared,
	standby => \&_standby,
	standby_query => \&_standby_query,
	slot => sub { "the replication slot $_[0]{slot}" },
	disk => sub { 'the disk' },
	primary => sub { 'a transaction on the primary' },
	pause => sub { 'the pause of replay' },
	delay => sub { 'the setting recovery_min_apply_delay' },
	unseen => sub { $_[0]{event} ? shown_name($_[0]{event}) : 'an LWLock' },
	deadlock => sub { 'a deadlock' });

# Name a node.  With $is_short, a process's application is left out.
sub name
{
	my ($node, $trace, $is_short) = @_;
	return $NAME{ $node->{kind} }->($node, $trace, $is_short);
}

sub _object_name
{
	my ($lock, $waiter, $trace) = @_;
	my ($database, $catalog, $oid) = Spinstress::Trace::Sample::LockTable::object($lock) or return;
	my $in = $database && shown_name($waiter->{session}{database});

	return shown_name($trace->{names}{"$database $catalog $oid"}) // "object $oid" . ($in ? " of database $in" : '');
}

# Name what a link's waiter waits for, or return undef if that is no heavyweight lock.
sub object
{
	my ($link, $trace) = @_;
	my $lock = $link->{lock} // return;
	my $type = $lock->{locktype};
	my $is_row = $type eq 'transactionid' || $type eq 'tuple' || $type eq 'spectoken';
	my $name = _object_name($is_row && $link->{row} || $lock, $link->{waiter}, $trace);

	return "a row of $name" if $is_row && $name;

	# Who waits for a unique key has written, and so has an ID.
	return 'a row or a unique key' if $is_row && $link->{waiter}{session}{xid};
	return 'an open transaction, whose end is waited for' if $is_row || $type eq 'virtualxid';
	return $trace->{literals}
	  ? 'the advisory lock ' . Spinstress::Trace::Sample::LockTable::advisory_key($lock)
	  : 'an advisory lock'
	  if $type eq 'advisory';
	return 'the lock for committing a NOTIFY' if Spinstress::Trace::Sample::LockTable::is_for_notify($lock);
	return $name if $type eq 'relation' || $type eq 'object' && $name;
	return $name ? "the $type lock of $name" : "a lock of the type $type";
}

1;
