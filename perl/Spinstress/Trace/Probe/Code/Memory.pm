package Spinstress::Trace::Probe::Code::Memory;

# Reads the memory of a running process, which is neither stopped nor told.  What cannot be read is empty, or 0.

use strict;
use warnings;

my $MAX_STRING = 1024;

sub new
{
	my ($class, $pid) = @_;
	my $is_open = open my $file, '<:raw', "/proc/$pid/mem";    ## no critic (RequireBriefOpen)

	return bless { file => $is_open && $file }, $class;
}

sub bytes
{
	my ($self, $address, $length) = @_;
	my $bytes = '';

	sysread $self->{file}, $bytes, $length if $self->{file} && $address && sysseek $self->{file}, $address, 0;
	return $bytes;
}

sub int32
{
	my ($self, $address) = @_;
	return unpack('L', $self->bytes($address, 4)) // 0;
}

sub pointer
{
	my ($self, $address) = @_;
	return unpack('Q', $self->bytes($address, 8)) // 0;
}

sub string
{
	my ($self, $address) = @_;
	return unpack 'Z*', $self->bytes($address, $MAX_STRING);
}

1;
