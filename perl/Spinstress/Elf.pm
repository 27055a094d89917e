package Spinstress::Elf;

# The functions of a 64-bit ELF file, and where a process has that file in memory.

use strict;
use warnings;

use List::Util qw(first);

use Spinstress::System qw(read_file);

my ($PT_LOAD, $PF_X, $SHT_SYMTAB, $SHT_DYNSYM, $SYMBOL_BYTES) = (1, 1, 2, 11, 24);

# A stripped file has only the functions that it exports.
sub new
{
	my ($class, $path) = @_;
	my $bytes = read_file($path);

	die "$path is not a 64-bit ELF file\n" unless $bytes =~ /\A\x7fELF\x02/;

	my ($programs, $sections, $program_size, $program_count, $section_size, $section_count) = unpack 'x32 Q Q x6 S4', $bytes;
	my @segments = map { [ unpack 'L L Q Q', substr $bytes, $programs + $_ * $program_size, $program_size ] } 0 .. $program_count - 1;
	my @sections = map { [ unpack 'x4 L x16 Q Q L', substr $bytes, $sections + $_ * $section_size, $section_size ] } 0 .. $section_count - 1;
	my $code = first { $_->[0] == $PT_LOAD && $_->[1] & $PF_X } @segments;
	my @tables = map { +{ symbols => substr($bytes, $_->[1], $_->[2]), names => substr($bytes, $sections[ $_->[3] ][1], $sections[ $_->[3] ][2]) } }
	  grep { $_->[0] == $SHT_SYMTAB || $_->[0] == $SHT_DYNSYM } @sections;

	return bless {
		tables => \@tables,
		code_shift => $code ? $code->[3] - $code->[2] : 0,
		hides_callers => index($bytes, "SpinLockAcquire\0") >= 0
	}, $class;
}

# The address of a function in the file's own terms, and its length.
sub function
{
	my ($self, $name) = @_;

	for my $table (@{ $self->{tables} })
	{
		my @names = unpack '(L x20)*', $table->{symbols};
		my $place = first { substr($table->{names}, $names[$_], 1 + length $name) eq "$name\0" } 0 .. $#names;

		return unpack 'x8 Q Q', substr $table->{symbols}, $SYMBOL_BYTES * $place, $SYMBOL_BYTES if defined $place;
	}
	return;
}

sub name_at
{
	my ($self, $address) = @_;

	for my $table (@{ $self->{tables} })
	{
		my @spans = unpack '(x8 Q Q)*', $table->{symbols};
		my $place = first { $address >= $spans[ 2 * $_ ] && $address < $spans[ 2 * $_ ] + $spans[ 2 * $_ + 1 ] } 0 .. @spans / 2 - 1;

		next unless defined $place;

		# The compiler's copies of a function have names such as "f.part.0".
		return unpack('Z*', substr $table->{names}, unpack('L', substr $table->{symbols}, $SYMBOL_BYTES * $place, 4), 256) =~ s/\..*//r;
	}
	return;
}

# What to add to the file's addresses to get those of a process, given a mapping of its code.
sub bias
{
	my ($self, $mapping) = @_;
	return $mapping->{start} - $mapping->{offset} - $self->{code_shift};
}

# The executable mappings of a process.  Each has start, end, offset and path.
sub code_mappings
{
	my ($pid) = @_;
	my $maps = eval { read_file("/proc/$pid/maps") } // '';
	my $number = sub { unpack 'Q>', pack 'H16', sprintf '%016s', $_[0] };
	my @mappings;

	while ($maps =~ m{^(\w+)-(\w+) r.x. (\w+) \S+ \S+ +(/.*)}mg)
	{
		my ($path, @numbers) = ($4, $1, $2, $3);
		my %mapping = (path => $path);

		@mapping{qw(start end offset)} = map { $number->($_) } @numbers;
		push @mappings, \%mapping;
	}
	return @mappings;
}

1;
