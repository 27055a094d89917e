package Spinstress::Shape;

# The shape of some JSON is a type of Spinstress::Types, a list of one shape, or
# an object of shapes, in which "*" stands for any key.

use strict;
use warnings;

use Spinstress::Types;

# Return a value from a file, with only the keys that the shape has.  $where is for the error.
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

# Return a copy to write.  The JSON modules tell a number from a string by what Perl last
# did with it, each in its own way, so every scalar is made anew as one or the other.
sub typed
{
	my ($shape, $value) = @_;

	return $value unless defined $value;
	return [ map { typed($shape->[0], $_) } @$value ] if ref $shape eq 'ARRAY';
	return {
		map { ($_ => typed($shape->{$_} // $shape->{'*'} // (die "no shape for the key $_\n"), $value->{$_})) }
		  keys %$value
	  }
	  if ref $shape;
	return $value ? \1 : \0 if $shape eq 'flag';
	return $Spinstress::Types::RANGE{$shape} ? 0 + $value : "$value";
}

1;
