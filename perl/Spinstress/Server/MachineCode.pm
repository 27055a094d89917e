package Spinstress::Server::MachineCode;

# Disassembles an executable so that two builds can be compared.  Whatever changes when code merely moves is
# left out: addresses, padding and source line numbers.  The patterns are for x86-64 and ARM64.

use strict;
use warnings;

use List::Util qw(max sum0 uniq);

use Spinstress::System qw(find_program spawn reap);

my $HEX = qr/[[:xdigit:]]+/;

# The functions that take a source line number, and the registers in which it is passed.
my %LINE_ARGUMENT = (
	errfinish => 'esi|w1',
	errsave_finish => 'edx|w2',
	s_lock => 'edx|w2',
	ExceptionalCondition => 'edx|ecx|w2|w3');
my $TAKES_A_LINE = join '|', sort keys %LINE_ARGUMENT;

# A branch or a call as objdump shows it.
my $TRANSFER = qr/(?:j\w+|callq?|bl?|b\.\w+) [^\n]*/;

# This and the next two work on $_, which has the instructions of a function.
#
# A constant is taken for a line number if it is loaded into the right register and the next branch is either a
# call of such a function, or a jump within the function.  Compilers use such jumps to share one call among
# several lines.  A loop that calls perform_spin_delay() has its line number in a SpinDelayStatus on the stack.
sub _drop_line_numbers
{
	for my $callee (uniq m/<($TAKES_A_LINE)>/go)
	{
		my $register = $LINE_ARGUMENT{$callee};
		my $then = qr/(?=\n(?:(?!$TRANSFER)[^\n]*\n)*+[^\n]*<(?:$callee|\.[^>]*)>)/;

		s/^movl? \$\K\w+(?=, ?%(?:$register)$then)/LINE/mg;
		s/^mov (?:$register), #\K\w+$then/LINE/mg;

		# clang may compute it, or load it in the midst of an ereport(), in a register that it copies later.
		my $keepers = join '|', /^movl? %(\w+), ?%(?:$register)$then/mg or next;
		1 while s/<err\w+>\n(?:[^\n]*\n){0,6}?movl? \$\K\d\w*(?=, ?%(?:$keepers)\n)/LINE/g;
		s/^leal? \K\d\w*(?=\(%\w+,%\w+,\d\), ?%(?:$keepers)$)/LINE/mg;
	}
	return unless /<perform_spin_delay>/;

	s/^movl \$\K(?!(?:0x)?0,)\w+(?=, ?\S*\(%r[sb]p\))/LINE/mg;
	s/^mov (w\d+), #\K\w+(?=\n(?:[^\n]*\n){0,8}?str \1, \[(?:sp|x29))/LINE/mg;
	return;
}

# Code that is not position-independent has addresses for constants.  LLVM may show them in decimal.
sub _drop_addresses
{
	my ($first, $last) = @_;

	s{\b(?:0x([[:xdigit:]]{6,8})|(\d{7,9}))\b}{
		my $value = $2 // hex $1;
		$value >= $first && $value <= $last ? 'ADDRESS' : $value
	}ge;
	return;
}

# ARM64 forms an address from a page in a register, and an offset.
sub _drop_pages
{
	my $registers = join '|', /^adrp (\w+),/mg or return;

	s/^adrp \w+, \K.*/<page>/mg;
	s/^(?:add \w+, |[^[\n]*\[)(?:$registers)\K, #\w+//mg;
	return;
}

# Return the instructions in a part of objdump's output, one to a line.  Copies and parts that the compiler has
# made of a function, such as "f.part.0" and "f.cold", count as that function.
sub _instructions
{
	my ($name, $piece, $prefix, $fixed_addresses) = @_;
	local $_ = $piece;

	# Take out each line's address and comment, and the padding.
	s/^[^\t\n]*\t//mg;
	tr/\t / /s;
	s{ (?:\#\#? |; |//).*| $}{}mg;
	s/^(?:(?:data16 |cs )*nop|xchg %ax,%ax|int3|udf|\.\.\.).*\n//mg;

	# A target is known by its name, or within the function by its offset.
	s/[ ,*:]\K-?\w+(?=\(%rip\))//g;
	s/ \K\w++ <$prefix([^>.\@+]*)[^>+]*(\+\w+)?[^>]*>/$1 eq $name ? '<.' . ($2 \/\/ '') . '>' : $2 ? '<elsewhere>' : "<$1>"/ge;
	_drop_addresses(@$fixed_addresses) if $fixed_addresses;
	_drop_pages();
	_drop_line_numbers();
	return $_;
}

# Return each function's instructions by its name, or an empty hash if there is no objdump.  The "_" that macOS
# puts before each name is removed.  In a stripped file, a static function counts as part of the exported
# function before it.
sub disassemble
{
	my ($binary) = @_;
	my $objdump = find_program('objdump') // find_program('llvm-objdump') // return {};
	my (%code, $prefix, $fixed_addresses);

	pipe my $from, my $to or die "could not create a pipe: $!\n";
	my $pid = spawn([ $objdump, qw(-d --no-show-raw-insn), $binary ], stdout => $to, stderr => $to);
	close $to;

	local $/ = '';
	while (my $piece = <$from>)
	{
		# The first paragraph names the file's format.
		$prefix //= $piece =~ /file format mach-o/i ? '_?' : '';
		$piece =~ s/\A($HEX) <$prefix(\w+)(?!\@plt)[.\@>].*\n// or next;
		my ($address, $name) = ($1, $2);

		# Linkers put code that is not position-independent at 0x400000.
		$fixed_addresses //= $address =~ /^0*(4[[:xdigit:]]{5})\z/ ? [ hex $1, hex($1) + 2 * -s $binary ] : 0;
		$code{$name} .= _instructions($name, $piece =~ s/\n+\z/\n/r, $prefix, $fixed_addresses);
	}
	return reap($pid) == 0 ? \%code : {};
}

# Count the instructions that were added, removed or replaced between two versions of a function.  Each is given as a
# list of instructions.  An edit also shifts the others, and may give them other registers and other places on the
# stack, so none of that counts.
sub distance
{
	my ($old, $new) = @_;
	my $essence = sub { s/<\.[^>]*>|-?\w*\(%r[sb]p\)|\[(?:sp|x29)[^]]*\]|%\w+|\b[wx]\d+\b//gr };
	my %surplus;

	$surplus{ $essence->() }-- for @{ $old // [] };
	$surplus{ $essence->() }++ for @{ $new // [] };

	my $added = sum0 grep { $_ > 0 } values %surplus;
	my $removed = -sum0 grep { $_ < 0 } values %surplus;

	return max $added, $removed;
}

# Sort the names of functions by how much they have changed, the most first.  The two hashes have a list of
# instructions for each name.  Functions that have changed equally keep their order.
sub by_change
{
	my ($old, $new, @names) = @_;
	my @distances = map { distance($old->{$_}, $new->{$_}) } @names;

	return @names[ sort { $distances[$b] <=> $distances[$a] || $a <=> $b } 0 .. $#names ];
}

1;
