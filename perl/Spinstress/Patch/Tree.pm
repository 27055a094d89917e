package Spinstress::Patch::Tree;

# The spinlock code in a user's source tree of PostgreSQL, which is only ever read.

use strict;
use warnings;

use Spinstress::Cleanup qw(temp_file);
use Spinstress::System qw(read_file write_file capture);

my $SOURCE = 'src/backend/storage/lmgr/s_lock.c';
my $HEADER = 'src/include/storage/s_lock.h';

# What the new code builds on.
my %NEEDED = (
	$SOURCE => [
		qr/^static int\s+spins_per_delay\b/m,
		qr/^#define MIN_DELAY_USEC\s+1000L?$/m,
		qr/^perform_spin_delay\(/m,
		qr/^#include </m
	],
	$HEADER => [ qr/^#define TAS_SPIN\b/m, qr/^#define SPIN_DELAY\b/m ]);

# s_lock() with any comment before it, if it does just what the strategy "postgres" does.
my $STATEMENT = qr/[^;{}]*;\n/;
my $FUNCTION = qr{
	(?<head> (?: ^/\*\n (?:\ \*(?!/).*\n)* \ \*/\n )? ^int\ns_lock\([^,]*\block,[^)]*\)\n \{\n
	  \tSpinDelayStatus\ (?<status>\w+);\n )
	(?<setup> \n* \tinit_spin_delay $STATEMENT \n* )
	(?<loop> \twhile\ \(TAS_SPIN\(lock\)\) \s* \{ \s* perform_spin_delay $STATEMENT \s* \}\n )
	(?<finish> \n* \tfinish_spin_delay $STATEMENT )
	(?= \s* return\ $STATEMENT \} )
}mx;
my $FIRST_TRY = qr/^\#define\ S_LOCK\(lock\) [\s\\]+ \( \K TAS\(lock\) (?= \ \?\ s_lock\( )/mx;

sub new
{
	my ($class, $directory) = @_;
	my $self = bless { directory => $directory }, $class;

	for my $path (sort keys %NEEDED)
	{
		die "$directory has no $path: give --source the top of PostgreSQL's source tree\n" unless -f "$directory/$path";
		$self->{files}{$path} = read_file("$directory/$path");
		$self->_refuse($path) if grep { $self->{files}{$path} !~ $_ } @{ $NEEDED{$path} };
	}
	$self->_refuse($SOURCE) unless $self->{files}{$SOURCE} =~ $FUNCTION;
	$self->{status} = $+{status};
	return $self;
}

sub _refuse
{
	my ($self, $path) = @_;
	die "the spinlock code in $self->{directory}/$path is not recognised: "
	  . "start from PostgreSQL 14 or later, with no patch to that code and with Unix line ends\n";
}

# What a Spinstress::Patch::Loop has to know of the tree.
sub traits
{
	my ($self) = @_;
	return (status => $self->{status}, has_prng => scalar $self->{files}{$SOURCE} =~ /pg_prng\.h/);
}

sub _diff
{
	my ($self, $path, $text) = @_;
	my $new = temp_file();

	write_file($new->filename, $text);
	my ($status, $output) =
	  capture([ qw(diff -u -p -L), "a/$path", '-L', "b/$path", '--', "$self->{directory}/$path", $new->filename ]);
	return $status > 1 ? die "diff failed:\n$output" : $output;
}

# The unified diff that gives the tree this loop.  It is empty if the tree has it already.
sub diff
{
	my ($self, $loop) = @_;
	my ($source, $header) = @{ $self->{files} }{ $SOURCE, $HEADER };

	$source =~ s{$FUNCTION}{
		my %old = %+;
		my $code = $loop->code($old{loop});

		join '', $loop->definitions, $old{head}, $loop->declarations, $old{setup}, $code,
		  $loop->adapts ? $old{finish} : ();
	}e;
	$source =~ s/^(?=#include <)/$loop->includes/me;
	if (my $try = $loop->first_try)
	{
		$header =~ s/$FIRST_TRY/$try/ or $self->_refuse($HEADER);
	}
	return $self->_diff($SOURCE, $source) . $self->_diff($HEADER, $header);
}

1;
