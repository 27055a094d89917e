package Spinstress::Results::Settings;

# What a brief says of the settings of throwaway servers.

use strict;
use warnings;

use List::Util qw(uniq);

use Spinstress::Results::Words qw(enumerated);

sub _assignment
{
	my ($setting) = @_;
	return "$setting->{name}=" . ($setting->{value} =~ /^[^\s,;]+\z/ ? $setting->{value} : "'$setting->{value}'");
}

# Takes a record's server_settings.
sub _sentences
{
	my ($settings) = @_;
	my @valid = grep { $_ && defined $_->{name} && defined $_->{value} } @{ $settings // [] };
	my (@common, %own);

	push @{ defined $_->{label} ? $own{ $_->{label} } //= [] : \@common }, _assignment($_) for @valid;
	my @sides = map { "$_ has " . enumerated(@{ $own{$_} }) } uniq grep { defined } map { $_->{label} } @valid;

	return (
		@sides ? 'Settings that differ: ' . join('; ', @sides) . '.' : (),
		@common ? (@sides ? 'All have ' : 'Settings: ') . join(', ', @common) . '.' : ());
}

# A sentence or two for all sources that have the same settings.
sub describe
{
	my (@sources) = @_;
	my @texts = map { [ _sentences($_->{server_settings}) ] } @sources;

	return @{ $texts[0] } if 1 == uniq map { "@$_" } @texts;
	return map {
		my $name = $sources[$_]{name} // '';
		map { "$name: $_" } @{ $texts[$_] }
	} 0 .. $#sources;
}

1;
