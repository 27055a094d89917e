package Spinstress::Lockstat::NextCommand;

# Chooses the command to run after lockstat has named a bottleneck.

use strict;
use warnings;

use List::Util qw(first);

# A built-in load gets this many times its scale, to spread it over more rows.
my $SCALE_FACTOR = 10;

# The microbenchmark imitates a cache line, or a lock whose holder is busy.  WALWrite's holder waits for the disk.
sub _microbenchmark
{
	my ($record) = @_;
	my $bottleneck = $record->{bottleneck};
	my ($type, $name) = @$bottleneck{qw(type name)};
	my @rows = $type eq 'line' ? @{ $record->{cache_lines} } : grep { $_->{type} eq $type } @{ $record->{locks} };
	my $row = first { $_->{name} eq $name } @rows;

	return if !defined $bottleneck->{function} || $type eq 'Lock' || $name eq 'WALWrite';

	# For a spinlock, the default strategies will do.
	my $has_readers = $row->{workload} !~ /reads=0\z/;
	my @strategies = $type eq 'spinlock' ? () : ('lwlock', $has_readers ? 'rw_add' : 'lwlock_adaptive');

	return (qw(spinstress report), (map { ('--strategy', $_) } @strategies), '--workload', $row->{workload});
}

# The rows that the built-in loads compete for grow in number with the scale.
sub _larger_scale
{
	my ($record, $options) = @_;
	my $bottleneck = $record->{bottleneck};

	return unless $options->{builtin} && $bottleneck->{name} eq 'transactionid';
	return if defined $options->{init};
	return (
		qw(spinstress lockstat),
		(map { ('--builtin', $_) } @{ $options->{builtin} }),
		$options->{connect} ? '--connect' : (),
		'--scale',
		$SCALE_FACTOR * $options->{scale},
		$options->{protocol} eq 'prepared' ? () : ('--protocol', $options->{protocol}),
		map { ('--set', $_) } @{ $options->{set} // [] });
}

# A connection pooler would spare the postmaster its work.
sub _without_connect
{
	my ($record) = @_;
	return {
		purpose => 'pooler',
		command => [ grep { $_ ne '--connect' } @{ $record->{command} } ],
		%$record{environment}
	};
}

# Return the "purpose" of the next command, as src/report/sections/lockstat.c knows it, and its words as "command".
# Takes the contents of lockstat.json and the command's options.  Returns nothing if there is no bottleneck.
sub choose
{
	my ($record, $options) = @_;
	return unless $record->{bottleneck};
	return _without_connect($record) if $record->{bottleneck}{type} eq 'process';

	my @microbenchmark = _microbenchmark($record);
	return { purpose => 'microbenchmark', command => \@microbenchmark } if @microbenchmark;

	my @larger = _larger_scale($record, $options);
	return { purpose => 'scale', command => \@larger, %$record{environment} } if @larger;
	return { purpose => 'trace', command => [qw(spinstress trace)] };
}

1;
