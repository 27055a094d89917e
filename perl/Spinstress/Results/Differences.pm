package Spinstress::Results::Differences;

# Finds how builds of the server differ from the first.  src/report/sections/builds.c puts that into words.

use strict;
use warnings;

use List::Util qw(all any uniq);

use Spinstress::Cleanup qw(temp_file);
use Spinstress::Results::LineChanges;
use Spinstress::Results::LockChanges;
use Spinstress::Server::Inspection;
use Spinstress::Server::MachineCode;
use Spinstress::System qw(write_file find_program capture);

my @HEADERS = @Spinstress::Server::Inspection::HEADERS;
my @FUNCTIONS = @Spinstress::Server::Inspection::FUNCTIONS;

# Facts that are never reported as differences, because they vary between starts or summarize what is compared
# anyway.
my $NO_DIFFERENCE = qr/^(?:summary|loops_per_us|spins_per_delay|\w+_checksum)\z/;

# Facts that the brief does not name as differences, because they follow from the headers or are reported elsewhere.
my $IMPLIED = qr/^(?:s_lock|tas|tas_spin|spin_delay|built_for|server_version|pg_config|optimisation)\z/;

sub _text
{
	my ($lines) = @_;
	return join '', map { "$_\n" } @{ $lines // [] };
}

# Return the body of a unified diff, which is empty if diff is not installed.
sub _diff
{
	my ($context, $old, $new) = @_;
	my @files = map { temp_file() } $old, $new;

	return '' unless find_program('diff');
	write_file($files[0]->filename, _text($old));
	write_file($files[1]->filename, _text($new));

	my (undef, $diff) = capture([ 'diff', '-a', "-U$context", map { $_->filename } @files ]);
	$diff =~ s/\A.*\n.*\n//;    # the names of the temporary files
	$diff =~ s/\t/  /g;
	return $diff;
}

# List the facts that differ between two builds.  Of the compiler flags, only those that the other build lacks
# are shown, without any that hold a path.
sub _facts
{
	my ($record, @builds) = @_;
	my @facts = map { +{ %{ $record->{builds}{ $_->{label} } // {} }, %$_{pg_config} } } @builds;
	my @flags = map { [ split ' ', $_->{cflags} // '' ] } @facts;

	for my $build (0, 1)
	{
		my %theirs = map { ($_ => 1) } @{ $flags[ 1 - $build ] };

		$facts[$build]{optimisation} = (grep { /^-O/ } @{ $flags[$build] })[-1] // '-O0';
		$facts[$build]{cflags} = join ' ', grep { !$theirs{$_} && !m{/} } @{ $flags[$build] };
	}
	return map { +{ name => $_, first => $facts[0]{$_}, other => $facts[1]{$_} } }
	  grep { !/$NO_DIFFERENCE/ && ($facts[0]{$_} // '') ne ($facts[1]{$_} // '') }
	  sort { $a cmp $b } uniq map { keys %$_ } @facts;
}

sub _has_code
{
	my ($build) = @_;
	return any { $_ } values %{ $build->{code} // {} };
}

# List the settings in which a build is not like every other, as "name=value".
sub _own_settings
{
	my ($record, $label) = @_;
	my @own = grep { ($_->{label} // '') eq $label } @{ $record->{server_settings} // [] };

	return map { ($_->{name} // '') . '=' . ($_->{value} // '') } @own;
}

# List the machine code of the second build's saved functions: as a diff if it has changed, and otherwise whole.
sub _listings
{
	my ($changed, @builds) = @_;
	my ($old, $new) = map { $_->{code} } @builds;
	my %is_changed = map { ($_ => 1) } @$changed;
	my @names = grep { $new->{$_} } uniq @FUNCTIONS, sort keys %is_changed;
	my @listings;

	for my $name (@names)
	{
		my $text = $is_changed{$name} ? _diff(100, $old->{$name}, $new->{$name}) : _text($old->{$name});
		push @listings, { name => $name, text => $text };
	}
	return @listings;
}

sub _compare
{
	my ($record, @builds) = @_;
	my $both = sub {
		my ($kind, $name) = @_;
		map { $_->{$kind}{$name} } @builds;
	};
	my $differs = sub {
		1 < uniq map { _text($_) } $both->(@_);
	};
	my @facts = _facts($record, @builds);
	my @headers = grep { $differs->(headers => $_) } @HEADERS;
	my $code_known = all { _has_code($_) } @builds;
	my @settings = map { [ _own_settings($record, $_->{label}) ] } @builds;
	my %first_has = map { ($_ => 1) } @{ $settings[0] };

	# Versions before 1.2 compared only the functions whose code they kept.
	my $changed = $builds[1]{changed_functions} // [ grep { $code_known && $differs->(code => $_) } @FUNCTIONS ];

	# Versions before 1.4 saved them in another order.
	$changed = [ Spinstress::Server::MachineCode::by_change((map { $_->{code} } @builds), @$changed) ] if $code_known;

	my @listings = $code_known ? _listings($changed, @builds) : ();

	return {
		first => $builds[0]{label},
		other => $builds[1]{label},
		inspected => 0 + defined $builds[1]{binary},
		same_binary => 0 + (defined $builds[0]{binary} && $builds[0]{binary} eq ($builds[1]{binary} // '')),
		settings_differ => 0 + (_text($settings[0]) ne _text($settings[1])),
		settings => [ grep { !$first_has{$_} } @{ $settings[1] } ],
		code_known => 0 + $code_known,
		all_code => 0 + defined $builds[1]{changed_functions},
		facts => \@facts,
		telling => [ grep { !/$IMPLIED/ } map { $_->{name} } @facts ],
		outweighing => [ grep { /^(?:assertions|optimisation)\z/ } map { $_->{name} } @facts ],
		headers => \@headers,
		diffs => { map { ($_ => _diff(2, $both->(headers => $_))) } @headers },
		functions => $changed,
		listings => \@listings,
		(map { (lock_changes => $_) } Spinstress::Results::LockChanges::between(@builds)),
		(map { (line_changes => $_) } Spinstress::Results::LineChanges::between(@builds))
	};
}

# Return a build's version number, without what a packager has added to it.
sub _version
{
	my ($record, $label) = @_;
	my $facts = $record->{builds}{$label} // {};

	return ($facts->{server_version} // '') =~ s/ .*//sr;
}

# Return the keys on the differences between a record's builds, which are added to the record for the report.
sub compare
{
	my ($record) = @_;

	# Version 1.0 kept only the facts, and 1.1 kept the settings in another place.
	my $comparison = $record->{comparison}
	  // { sides => [ map { +{ label => $_ } } sort keys %{ $record->{builds} // {} } ] };
	my ($first, @others) = grep { defined $_->{label} } @{ $comparison->{sides} // [] } or return;
	my %versions = map { ($_->{label} => _version($record, $_->{label})) } $first, @others;
	my @known = grep { length $versions{$_} } keys %versions;
	my %keys = (differences => [ map { _compare($record, $first, $_) } @others ], versions => { %versions{@known} });

	return %keys if $record->{server_settings};

	my @settings = map { /(.*?)=(.*)/ ? { name => $1, value => $2 } : () } @{ $comparison->{settings} // [] };
	return (%keys, server_settings => \@settings);
}

1;
