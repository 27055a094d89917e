package Spinstress::Pgbench::Builtins;

# The loads that --builtin names.  Those that are not pgbench's own are files of SQL in the folder loads/.

use strict;
use warnings;

use List::Util qw(min);

use Spinstress::Server::Compiler;

# Each load may have:
#
#   script    its pgbench script; without one, it is pgbench's own, and needs pgbench's tables
#   set_up    the files that psql has to run first, with the variable "scale"
#   lock      the one lock that it contends for, which two clients already do on any server
#   scale     its default scale, if that is not the usual one
#   mb        the megabytes of its tables for each unit of the scale, with some room to grow
#   settings  those that its servers get unless the user gives others
my %LOADS = (
	'select-only' => {},
	'simple-update' => {},
	'tpcb-like' => {},
	'tpcc-like' => {
		script => 'tpcc-like.sql',
		set_up => [qw(tpcc-like-tables.sql tpcc-like-procedures.sql)],
		scale => 2,
		mb => 160,

		# With the default, two clients already bring about a checkpoint every half minute.
		settings => { max_wal_size => '4GB' }
	},
	lwlock => { script => 'lwlock.sql', lock => 'an LWLock of the lock manager' },
	spinlock => { script => 'spinlock.sql', lock => 'the spinlock of the WAL insert position' });

my $USUAL_SCALE = 10;

sub names
{
	my @names = sort keys %LOADS;
	return @names;
}

# Return the name and the weight in a text such as "select-only@9".
sub split_weight
{
	my ($given) = @_;
	my ($name, $weight) = $given =~ /^(.+)@(\d{1,9})\z/as;

	return defined $name ? ($name, 0 + $weight) : ($given, 1);
}

# List the loads that the command's options name, each with its "name" and its "weight".
sub chosen
{
	my ($options) = @_;

	return map {
		my ($name, $weight) = split_weight($_);
		+{ set_up => [], settings => {}, %{ $LOADS{$name} }, name => $name, weight => $weight }
	} @{ $options->{builtin} // [] };
}

sub default_scale
{
	my ($options) = @_;
	return min $USUAL_SCALE, map { $_->{scale} // () } chosen($options);
}

# Return the path of one of a load's files.
sub path
{
	my ($file) = @_;
	return Spinstress::Server::Compiler::source() . "/loads/$file";
}

1;
