package Spinstress::Results::Differences;

# How builds of the server differ from the first.

use strict;
use warnings;

use List::Util qw(any uniq);

use Spinstress::Cleanup qw(temp_file);
use Spinstress::Results::Words qw(enumerated);
use Spinstress::Server::Inspection;
use Spinstress::System qw(write_file find_program capture);

my @HEADERS = @Spinstress::Server::Inspection::HEADERS;
my @FUNCTIONS = @Spinstress::Server::Inspection::FUNCTIONS;
my $MAX_DIFF_LINES = 120;
my $LISTING_CONTEXT = 100;
my ($NAMES_IN_BRIEF, $NAMES_IN_REPORT) = (3, 200);

# These change by themselves, or only repeat what the headers and the binary say.
my %NO_DIFFERENCE =
  map { ($_ => 1) } qw(summary loops_per_us spins_per_delay server_checksum s_lock_h_checksum spin_h_checksum);

sub _text
{
	my ($lines) = @_;
	return join '', map { ($_ // '') . "\n" } @{ $lines // [] };
}

# The body of a unified diff.
sub _diff
{
	my ($old, $new, $context) = @_;
	my @files = map { temp_file() } $old, $new;

	return "(install diff to see how)\n" unless find_program('diff');
	write_file($files[0]->filename, _text($old));
	write_file($files[1]->filename, _text($new));
	return (capture([ 'diff', '-a', "-U$context", map { $_->filename } @files ]))[1] =~ s/\A.*\n.*\n//r =~ s/\t/  /gr;
}

sub _some_of
{
	my ($most, @functions) = @_;
	return enumerated(
		@functions > $most + 1 ? (@functions[ 0 .. $most - 1 ], @functions - $most . ' others') : @functions);
}

# The last -O flag is the one that counts.
sub _optimisation
{
	my ($facts) = @_;
	return (($facts->{cflags} // '') =~ /(?<!\S)(-O\w*)/g)[-1] // '-O0';
}

sub _fact_differences
{
	my ($labels, @facts) = @_;
	my @sentences;

	for my $name (grep { !$NO_DIFFERENCE{$_} } sort { $a cmp $b } uniq map { keys %$_ } @facts)
	{
		my @values = map { $_->{$name} // 'none' } @facts;

		# Of a long list of flags, only those that the other side lacks, and no paths.
		if ($name eq 'cflags')
		{
			my @flags = map {
				+{ map { ($_ => 1) } split ' ' }
			} @values;
			@values = map {
				my $other = $flags[ 1 - $_ ];
				join(' ', grep { !$other->{$_} && !m{/} } split ' ', $values[$_]) || 'nothing more'
			} 0, 1;
		}
		push @sentences, [ $name, "$name: $labels->[0] has $values[0]; $labels->[1] has $values[1]." ]
		  if $values[0] ne $values[1];
	}
	return @sentences;
}

sub _cautions
{
	my ($pair) = @_;
	my ($first, $other) = @{ $pair->{labels} };
	my @facts = @{ $pair->{facts} };
	my @assertions = grep { ($facts[$_]{assertions} // '') eq 'on' } 0, 1;
	my @levels = map { _optimisation($_) } @facts;
	my $headers = @{ $pair->{headers} } ? enumerated(@{ $pair->{headers} }) : undef;
	my @cautions;

	if ($pair->{same_binary} && ($headers || !$pair->{settings_differ}))
	{
		push @cautions,
		  "The server binaries of $first and $other are identical"
		  . (
			$headers
			? ", although $headers is not: $other was not rebuilt, and only the microbenchmark has its header."
			: ', so this compares a build with itself.');
	}
	elsif ($headers && $pair->{code_known} && !@{ $pair->{functions} })
	{
		push @cautions, "$headers differs, but $pair->{compared} does not: the binary of $other may be stale.";
	}
	push @cautions, "Only $pair->{labels}[ $assertions[0] ] has assertions on, which outweighs most patches."
	  if @assertions == 1;
	push @cautions, "$first was optimised with $levels[0], and $other with $levels[1]." if $levels[0] ne $levels[1];
	return @cautions;
}

# For the conclusion: what was compared, in a sentence.
sub _remark
{
	my ($pair) = @_;
	my ($first, $other) = @{ $pair->{labels} };
	my @facts = grep { !/^(?:s_lock|tas|tas_spin|spin_delay|built_for)\z/ } map { $_->[0] } @{ $pair->{sentences} };
	my @parts = (
		@{ $pair->{headers} },
		@facts,
		@{ $pair->{functions} } ? 'the machine code of ' . _some_of($NAMES_IN_BRIEF, @{ $pair->{functions} }) : ());

	return $pair->{settings_differ} ? "$first and $other are one build." : () if $pair->{same_binary};
	return "$other differs from $first in " . enumerated(@parts) . '.' if @parts;
	return "The binaries of $first and $other differ, but not their lock headers"
	  . ($pair->{code_known} ? " or $pair->{compared}." : '.');
}

sub _items
{
	my ($pair, @sides) = @_;
	my ($first, $other) = @{ $pair->{labels} };
	my @items = map { +{ text => $_->[1] } } @{ $pair->{sentences} };
	my %changed = map { ($_ => 1) } @{ $pair->{functions} };
	my @same = grep { !$changed{$_} && $sides[0]{code}{$_} } @FUNCTIONS;

	push @items, { text => "The headers of $first and $other are the same: " . enumerated(@HEADERS) . '.' }
	  unless @{ $pair->{headers} };
	push @items, { text => 'The machine code was not compared. That needs objdump (on Debian, binutils).' }
	  unless $pair->{code_known};
	push @items, { text => "$first and $other have the same machine code for " . enumerated(@same) . '.' }
	  if @same && $pair->{code_known};
	push @items,
	  {     text => "Apart from addresses and line numbers, the machine code of $other differs in "
		  . _some_of($NAMES_IN_REPORT, @{ $pair->{functions} })
		  . '. report.html shows how, for the first of them.' }
	  if @{ $pair->{functions} };

	for my $header (@{ $pair->{headers} })
	{
		my $diff = _diff((map { $_->{headers}{$header} } @sides), 2);
		my @lines = split /^/, $diff;

		push @items, { text => "$header, from $first to $other:" },
		  { kind => 'verbatim', text => join '', splice @lines, 0, $MAX_DIFF_LINES };
		push @items, { text => 'report.html has the other ' . @lines . ' lines.' },
		  { kind => 'listing', text => "All of that diff\n$diff" }
		  if @lines;
	}

	for my $function (grep { $pair->{code_known} } uniq @FUNCTIONS, sort keys %{ $sides[1]{code} })
	{
		my @code = map { $_->{code}{$function} } @sides;

		next unless $changed{$function} || any { $_ eq $function } @same;
		push @items,
		  {
			kind => 'listing',
			text => $changed{$function}
			? "$function, from $first to $other\n" . _diff(@code, $LISTING_CONTEXT)
			: "$function, the same in $first and $other\n" . _text($code[0])
		  };
	}
	return @items;
}

sub _compare
{
	my ($record, @sides) = @_;
	my @labels = map { $_->{label} } @sides;
	my @facts = map { $record->{builds}{$_} // {} } @labels;
	my $differ = sub { my ($kind, $name) = @_; _text($sides[0]{$kind}{$name}) ne _text($sides[1]{$kind}{$name}) };
	my $code_known = !grep {
		!grep { $_ }
		  values %{ $_->{code} // {} }
	} @sides;

	my $settings_of = sub {
		my @own = grep { $_ && ($_->{label} // '') eq $_[0] } @{ $record->{server_settings} // [] };
		_text([ map { @$_{qw(name value)} } @own ]);
	};

	# Versions before 1.2 compared only the functions whose code they kept.
	my $changed = $sides[1]{changed_functions};

	return {
		labels => \@labels,
		facts => \@facts,
		same_binary => defined $sides[0]{binary} && $sides[0]{binary} eq ($sides[1]{binary} // ''),
		code_known => $code_known,
		headers => [ grep { $differ->('headers', $_) } @HEADERS ],
		settings_differ => $settings_of->($labels[0]) ne $settings_of->($labels[1]),
		compared => $changed ? 'the machine code' : q{the lock functions' machine code},
		functions =>
		  [ $changed ? grep { defined } @$changed : grep { $code_known && $differ->('code', $_) } @FUNCTIONS ],
		sentences => [ _fact_differences(\@labels, @facts) ]
	};
}

# What a report is to say of the builds in a record, as pairs for its "about".
sub describe
{
	my ($record) = @_;

	# Version 1.0 kept only the facts.
	my $comparison = $record->{comparison}
	  // { sides => [ map { +{ label => $_ } } sort keys %{ $record->{builds} // {} } ] };
	my @sides = grep { $_ && defined $_->{label} } @{ $comparison->{sides} // [] };
	my @settings = grep { defined } @{ $comparison->{settings} // [] };
	my $version = sub { ($record->{builds}{ $_[0]{label} }{server_version} // '') =~ s/ .*//sr };
	my (%phrases, @cautions, @remarks, @items);

	return if @sides < 2;
	for my $side (@sides)
	{
		$phrases{ $side->{label} } = 'PostgreSQL ' . $version->($side) if $version->($side) ne $version->($sides[0]);
		push @items, { text => "$side->{label} is $side->{pg_config}." } if $side->{pg_config};
	}
	push @items, { text => 'All servers had ' . enumerated(@settings) . '.' }
	  if @settings && !$record->{server_settings};

	for my $side (@sides[ 1 .. $#sides ])
	{
		my $pair = _compare($record, $sides[0], $side);

		push @cautions, _cautions($pair);
		push @remarks, _remark($pair) if $side->{binary};
		push @items,
		  $side->{binary} ? _items($pair, $sides[0], $side) : map { +{ text => $_->[1] } } @{ $pair->{sentences} };
	}

	push @items, { text => 'The servers were restarted every round.' } if $sides[0]{binary};
	push @remarks, 'No real load was run; --pgbench adds one.'
	  unless grep { $_->{strategy} eq 'pgbench' } @{ $record->{runs} };
	return (
		phrases => \%phrases,
		cautions => [ uniq @cautions ],
		remarks => \@remarks,
		items => [ map { +{ %$_, section => 'Builds' } } @items ]);
}

1;
