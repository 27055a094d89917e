package Spinstress::Trace::Probe::Code::Symbols;

# Translates between names and the addresses of a running cluster, in its executable and in its libraries.

use strict;
use warnings;

use File::Basename qw(basename);
use List::Util qw(first);

use Spinstress::Server::Binary;
use Spinstress::System qw(capture);

# The object has the executable's "path", a way to open that "binary", its "elf", and the "bias" of its addresses.
sub new
{
	my ($class, $postmaster) = @_;
	my $binary = "/proc/$postmaster/exe";
	my $path = readlink($binary) // die "could not read $binary: $!\n";
	my $elf = Spinstress::Server::Binary->new($binary);
	my $self = bless { postmaster => $postmaster, binary => $binary, path => $path, elf => $elf }, $class;
	my $own = (first { $_->{path} eq $path } $self->mappings($postmaster))
	  // die "could not find the server's code in /proc/$postmaster/maps\n";

	$self->{files}{$path} = $elf;
	$self->{bias} = $elf->bias($own);
	return $self;
}

# The mappings of a process's code, which are read once.
sub mappings
{
	my ($self, $pid) = @_;
	return @{ $self->{mappings}{$pid} //= [ Spinstress::Server::Binary::code_mappings($pid) ] };
}

# The address of one of the executable's functions or variables, and its length.
sub extent
{
	my ($self, $name) = @_;
	my ($start, $length) = $self->{elf}->symbol($name) or return;

	return ($self->{bias} + $start, $length);
}

# The file with the code at an address of these processes: its "name", its "elf" if it can be read, and its "bias".
sub file_at
{
	my ($self, $address, @pids) = @_;

	for my $pid ($self->{postmaster}, @pids)
	{
		my $mapping = (first { $address > $_->{start} && $address <= $_->{end} } $self->mappings($pid)) // next;
		my $elf = $self->{files}{ $mapping->{path} } //=
		  eval { Spinstress::Server::Binary->new("/proc/$self->{postmaster}/root$mapping->{path}") } // 0;

		return {
			name => basename($mapping->{path}) =~ s/ \(deleted\)\z//r,
			elf => $elf,
			bias => $elf && $elf->bias($mapping)
		};
	}
	return;
}

# The start, the end and the name of the function around an address, if that has a symbol.
sub extent_around
{
	my ($self, $address, @pids) = @_;
	my $file = $self->file_at($address, @pids) or return;
	my ($name, $start, $length) = $file->{elf} ? $file->{elf}->function_at($address - $file->{bias}) : () or return;

	return ($file->{bias} + $start, $file->{bias} + $start + $length, $name);
}

# With debug information there is a line too, and the functions that were inlined.  Reading that is slow, so it is done once.
sub _places_in
{
	my ($file, @addresses) = @_;
	my $elf = $file->{elf} or return map { ($_ => { function => 'unknown', file => $file->{name} }) } @addresses;
	my @calls = map { $_ - $file->{bias} - 1 } @addresses;
	my $listing = (capture([ qw(addr2line -a -f -i -e), $elf->{path}, map { sprintf '%#x', $_ } @calls ]))[1];
	my (undef, @frames) = split /^0x\w+\n/m, $listing;

	return map {
		(   $addresses[$_] => ($frames[$_] // '') =~ m{^(\w+)\n(?:.*/)?([\w.-]+\.c):([1-9]\d*)}m
			? { function => $1, file => $2, line => 0 + $3 }
			: {
				function => $elf->name_at($calls[$_]) // sprintf('%s+%#x', $file->{name}, $calls[$_]),
				file => $file->{name}
			})
	} 0 .. $#addresses;
}

# Takes return addresses, each with a list of processes that have had it on their stack.  Returns the
# places of the calls by those addresses, as far as they are code.  A place has function, file and perhaps line.
sub places
{
	my ($self, $pids) = @_;
	my %files;

	for my $address (keys %$pids)
	{
		my $file = $self->file_at($address, @{ $pids->{$address} }) or next;
		push @{ $files{"$file->{elf} $file->{bias} $file->{name}"} //= [$file] }, $address;
	}
	return { map { _places_in(@$_) } values %files };
}

1;
