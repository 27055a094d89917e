package Spinstress::Shape;

# Checks and writes JSON according to a description of its structure, which we call its shape.  A shape is the
# name of a type in Spinstress::Types, an array that holds the shape of its items, or a hash of shapes by key,
# in which "*" stands for any key.

use strict;
use warnings;

use Spinstress::Types;

# Check a value that was read from a file, and return it with only the keys that the shape has.  $where names
# its place in error messages.
sub checked
{
	my ($shape, $value, $where) = @_;

	if (!ref $shape)
	{
		my $checked = eval { Spinstress::Types::checked($shape, $value // '') };
		return $checked // die "$where: expected $@";
	}
	die "$where: expected " . (ref $shape eq 'ARRAY' ? 'a list' : 'an object') . "\n" if ref $value ne ref $shape;
	return [ map { checked($shape->[0], $value->[$_], "$where, item " . ($_ + 1)) } 0 .. $#$value ]
	  if ref $shape eq 'ARRAY';

	my %shaped;
	for my $key (keys %$value)
	{
		my $inner = $shape->{$key} // $shape->{'*'} or next;
		my $name = $shape->{$key} ? $key : checked('text', $key, $where);

		utf8::downgrade($name);
		$shaped{$name} = defined $value->{$key} ? checked($inner, $value->{$key}, "$where, $name") : undef;
	}
	return \%shaped;
}

# Return a copy of a value that is ready to be written as JSON.  The JSON modules tell a number from a string by
# how Perl last used it, and they differ in the details.  So every scalar is created afresh with the type that
# its shape has.
sub typed
{
	my ($shape, $value) = @_;

	return $value unless defined $value;
	return [ map { typed($shape->[0], $_) } @$value ] if ref $shape eq 'ARRAY';
	if (ref $shape)
	{
		my %typed;

		for my $key (keys %$value)
		{
			my $inner = $shape->{$key} // $shape->{'*'} // die "no shape for the key $key\n";
			$typed{$key} = typed($inner, $value->{$key});
		}
		return \%typed;
	}
	return $value ? \1 : \0 if $shape eq 'flag';
	return $Spinstress::Types::RANGE{$shape} ? 0 + $value : "$value";
}

1;
