package Spinstress::Server::Binary;

# Finds the symbols and instructions of an executable or a library with objdump, and where a process has mapped
# it.

use strict;
use warnings;

use List::Util qw(first max);

use Spinstress::System qw(proc_file run);

# A line of objdump's symbol table has an address, flags, a section, a length, perhaps a version, and a name.
my $SYMBOL = qr/([[:xdigit:]]+) .{6}([FO]) \.\S+\t([[:xdigit:]]+) (?:.* )?/;

# A function is taken to start within this many 64 kB blocks before any address in it.
my $BLOCKS = 3;

# How many bytes before and after a function are disassembled with it.
my $NEIGHBOURS = 8192;

# A stripped file has only the symbols that it exports.
sub new
{
	my ($class, $path) = @_;
	my $listing = run([ qw(objdump --private-headers --syms --dynamic-syms), $path ], env => { %ENV, LC_ALL => 'C' });
	my ($offset, $address) = $listing =~ /^ +LOAD off +(\S+) vaddr (\S+) .*\n.* flags r.x/m;

	return bless { path => $path, listing => $listing, code_shift => hex($address // 0) - hex($offset // 0) }, $class;
}

# Return the address of a function or variable, relative to the file, and its length.
sub symbol
{
	my ($self, $name) = @_;
	my $end = 0;

	while (($end = index $self->{listing}, " $name\n", $end + 1) >= 0)
	{
		my $start = 1 + rindex $self->{listing}, "\n", $end;
		return (hex $1, hex $3) if substr($self->{listing}, $start, $end + 1 - $start) =~ /^$SYMBOL\z/o;
	}
	return;
}

# Return a disassembly that covers a range of addresses.  It includes the neighbouring functions and is cached,
# because those are often wanted next, and starting objdump takes longer than disassembling them.
sub _listing_around
{
	my ($self, $start, $end) = @_;
	my $window = first { $_->{start} <= $start && $end <= $_->{end} } @{ $self->{windows} };

	if (!$window)
	{
		push @{ $self->{windows} }, $window = { start => max($start - $NEIGHBOURS, 0), end => $end + $NEIGHBOURS };
		$window->{listing} = run(
			[
				qw(objdump --disassemble --no-show-raw-insn),
				sprintf('--start-address=%#x', $window->{start}),
				sprintf('--stop-address=%#x', $window->{end}),
				$self->{path}
			]);
	}
	return $window->{listing};
}

# Return the instructions in $length bytes from an address, stopping at the next symbol.  Each has an address
# and a text.
sub instructions
{
	my ($self, $start, $length) = @_;
	my $first = sprintf '%x', $start;

	# A pattern that began at the start of a line would search for the address again from every line.
	my ($listing) = $self->_listing_around($start, $start + $length) =~ /(?<!\w)($first:\t.*\n(?:.+\n)*)/ or return;

	return grep { $_->{address} < $start + $length }
	  map { /^ *([[:xdigit:]]+):\s+(.*)/ ? { address => hex $1, text => $2 } : () } split /\n/, $listing;
}

# Return the name, address and length of the function that contains an address.  A copy that the compiler has
# made, such as "f.part.0", is named as its original.
sub function_at
{
	my ($self, $address) = @_;
	my $blocks = join '|', map { sprintf '%012x', ($address >> 16) - $_ } 0 .. $BLOCKS - 1;

	pos $self->{listing} = 0;
	while ($self->{listing} =~ /\n(?=$blocks)$SYMBOL(\w+)/g)
	{
		return ($4, hex $1, hex $3) if $2 eq 'F' && $address >= hex $1 && $address < hex($1) + hex($3);
	}
	return;
}

sub name_at
{
	my ($self, $address) = @_;
	return ($self->function_at($address))[0];
}

# Return what must be added to the file's addresses to get those in a process, given the mapping of its code.
sub bias
{
	my ($self, $mapping) = @_;
	return $mapping->{start} - $mapping->{offset} - $self->{code_shift};
}

# Read hexadecimal digits.  hex() would warn of more than 32 bits.
sub address
{
	my ($digits) = @_;
	return unpack 'Q>', pack 'H16', sprintf '%016s', $digits;
}

# Return the file mappings of a process.  Each has start, end, offset, path and is_code.
sub mappings
{
	my ($pid) = @_;
	my $maps = proc_file($pid, 'maps');
	my @mappings;

	while ($maps =~ m{^(\w+)-(\w+) r.(.). (\w+) \S+ \S+ +(/.*)}mg)
	{
		my ($path, $is_code, @numbers) = ($5, $3 eq 'x', $1, $2, $4);
		my %mapping = (path => $path, is_code => $is_code);

		@mapping{qw(start end offset)} = map { address($_) } @numbers;
		push @mappings, \%mapping;
	}
	return @mappings;
}

sub code_mappings
{
	my ($pid) = @_;
	return grep { $_->{is_code} } mappings($pid);
}

1;
