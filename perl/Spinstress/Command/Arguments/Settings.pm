package Spinstress::Command::Arguments::Settings;

# Parses the values of --set, which are NAME=VALUE, or in "builds" also LABEL:NAME=VALUE.

use strict;
use warnings;

use Spinstress::Usage qw(refuse);

# These cannot be set, because we must be able to find a throwaway cluster, and nobody else must.
my $RESERVED = qr/^(?:port|listen_addresses|unix_socket_\w+|data_directory|\w+_file|include\w*)\z/i;

# Captures the name, and the value without any quotes around it.
my $ASSIGNMENT = qr/([a-z_][\w.]*)\s*=\s*(?|'(.*)'|(.*))\z/ai;

# Return the label, which is '' if there is none, the name and the value.
sub _split
{
	my ($text, @labels) = @_;

	# A label may have any characters, even a colon, so try those that exist, the longest first.
	for my $label (sort { length $b <=> length $a } @labels)
	{
		return ($label, $1, $2) if $text =~ /^\Q$label\E:$ASSIGNMENT/;
	}
	return ('', $1, $2) if $text =~ /^$ASSIGNMENT/;

	my ($unknown) = $text =~ /^(.+?):$ASSIGNMENT/ or refuse("--set takes NAME=VALUE, not \"$text\"");

	refuse('--set takes a label only in builds') unless @labels;
	return refuse("--set: no build is labelled \"$unknown\"; the labels are: @labels");
}

# Return the settings by label, or by '' for those of all servers, and then by their names in lower case.
sub parse
{
	my ($texts, @labels) = @_;
	my %settings;

	for my $text (@$texts)
	{
		my ($label, $name, $value) = _split($text, @labels);
		my $hint = @labels && $label eq '' ? "; for one build alone, write $labels[-1]:$text" : '';

		refuse("--set cannot change $name, which the throwaway clusters need") if $name =~ $RESERVED;
		refuse("--set gives $name twice$hint") if exists $settings{$label}{ lc $name };
		$settings{$label}{ lc $name } = $value;
	}
	return \%settings;
}

1;
