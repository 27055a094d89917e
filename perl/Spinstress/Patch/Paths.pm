package Spinstress::Patch::Paths;

# Takes the local paths out of a record, before a mail quotes its brief.

use strict;
use warnings;

use List::Util qw(any);

use Spinstress::Results::Scripts;

# The start of an absolute path, which may follow a compiler's option, and the rest of its directories.  Those may
# have spaces, but not before another option or path.
my $PATH_START = qr{(?:(?<![\w.~/])|(?<=-[IL]))~?/};
my $DIRECTORIES = qr{(?:[^\s,'"]|[ ](?![-/]))*(?=/)};

# Cut each absolute path in a text down to its last part, as in ".../mine.so".
sub _shortened
{
	my ($text) = @_;
	return defined $text ? $text =~ s/$PATH_START$DIRECTORIES/.../gr : undef;
}

# Return the words of a command in which each build is in a directory that is named after its label, and each
# file is called like its copy in the saved results.
sub _command
{
	my ($command, $labels, @file_options) = @_;
	my @words = @$command;
	my %taken = ($Spinstress::Results::Scripts::RUN => 1);

	# The only operands are the builds, which come straight after the subcommand.
	for (my $i = 2; $i < @words && $words[$i] !~ /^--/; $i++)
	{
		$words[$i] = ($labels->[ $i - 2 ] // 'build' . ($i - 1)) . '/bin/pg_config';
	}
	for my $i (1 .. $#words)
	{
		if (any { $_ eq $words[ $i - 1 ] } @file_options)
		{
			my ($path, $weight) = $words[$i] =~ /^(.*?)((?:@\d+)?)\z/s;
			my $name = Spinstress::Results::Scripts::copy_name($path, \%taken);

			$taken{$name} = 1;
			$words[$i] = "$name$weight";
		}
		$words[$i] = _shortened($words[$i]);
	}
	return \@words;
}

# Change a record in place.  The options that take a file are given with their dashes.
sub remove
{
	my ($record, @file_options) = @_;
	my $comparison = $record->{comparison} // {};
	my @builds = @{ $comparison->{sides} // [] };

	for my $making ($record, @{ $record->{sources} // [] })
	{
		my $environment = $making->{environment} // {};

		$making->{command} &&= _command($making->{command}, [ map { $_->{label} } @builds ], @file_options);
		delete $environment->{PG_CONFIG};
		$_ = _shortened($_) for values %$environment;
		$_->{value} = _shortened($_->{value}) for @{ $making->{server_settings} // [] };
	}
	$_ = _shortened($_) for @{ $comparison->{settings} // [] };
	$_->{untraced} = _shortened($_->{untraced}) for @builds;
	return;
}

1;
