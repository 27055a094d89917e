package Spinstress::Patch::BuildCheck;

# Checks whether a build in saved results can be the first build with a given patch.
#
# The results have each build's lock headers whole, so a change to those is compared with the patch's line by line.  Of
# the C files they have only the machine code.  That shows which functions have changed, but not to what.

use strict;
use warnings;

use List::Util qw(any uniq);

use Spinstress::Patch::Stock qw($S_LOCK_C $S_LOCK_H $LWLOCK_C);
use Spinstress::Results::Differences;
use Spinstress::Server::Inspection;
use Spinstress::Server::MachineCode;
use Spinstress::Words qw(enumerated);

# The files that use what a patch may change in s_lock.h, apart from the fast path.
my @HEADER_USERS = ($S_LOCK_C, $LWLOCK_C, qw(src/backend/storage/buffer/bufmgr.c src/backend/storage/lmgr/proc.c));

# A few functions may seem to differ although the patch does not reach them.  In a stripped binary, the first static
# functions of a file count as part of a function of another file.  In any binary, an instruction or two may hold an
# address or a line number that was not recognised.
my ($MOST_STRAYS, $NOISE_INSTRUCTIONS) = (5, 2);

my $NAMES_SHOWN = 3;

sub _some
{
	my (@names) = @_;
	my @more = splice @names, $NAMES_SHOWN;

	return enumerated(@names, @more ? @more . ' more' : ());
}

# Return the lines of C that were removed and added between two texts, without comments and spaces, as one text.
sub _code_change
{
	my ($old, $new) = @_;
	my $lines = sub {
		grep { length } split /\n/, $_[0] =~ s{/\*.*?\*/}{}gsr =~ tr/ \t\r//dr;
	};
	my %surplus;

	$surplus{$_}-- for $lines->($old);
	$surplus{$_}++ for $lines->($new);
	return join '', map { "$surplus{$_} $_\n" } grep { $surplus{$_} } sort keys %surplus;
}

# Return that for a header of two builds.
sub _header_change
{
	my ($header, @builds) = @_;
	return _code_change(map { join "\n", @{ ($_->{headers} // {})->{$header} // [] } } @builds);
}

sub _listing
{
	my ($build, $function) = @_;
	return ($build->{code} // {})->{$function};
}

# Count the delay instructions in a build's version of the functions that differ.  LWLockSpin() has one, wherever it
# was inlined and whatever a stripped binary calls it.
sub _delays
{
	my ($self, $build) = @_;
	return scalar grep { /^(?:pause|isb)\b/ } map { @{ _listing($build, $_) // [] } } @{ $self->{pair}{functions} };
}

# Is it the first build that has the patch?
sub _is_reversed
{
	my ($self) = @_;
	my ($first, $other) = @{ $self->{builds} };

	return _header_change('s_lock.h', $other, $first) eq $self->{header_change} if $self->{header_change};
	return 0 if $self->_unaltered || !any { $_ eq $LWLOCK_C } $self->{tree}->changed_files;
	return $self->_delays($first) > $self->_delays($other);
}

# List the functions that the patch is sure to alter, and that were compared and found the same.
sub _unaltered
{
	my ($self) = @_;
	my $pair = $self->{pair};
	my %differs = map { ($_ => 1) } @{ $pair->{functions} };
	my %always_compared = map { ($_ => $pair->{code_known}) } @Spinstress::Server::Inspection::FUNCTIONS;

	return grep { !$differs{$_} && ($pair->{all_code} || $always_compared{$_}) } $self->{tree}->altered_functions;
}

# List the functions that differ although the patch does not reach them, unless through the fast path.  It reaches all
# those of a file that it changes, because the compiler may inline them into each other, and also any copy of a loop
# that waits for a spinlock.
sub _strays
{
	my ($self) = @_;
	my $tree = $self->{tree};
	my @files = grep { /\.c\z/ && $tree->has($_) } uniq $tree->changed_files,
	  $self->{header_change} ? @HEADER_USERS : ();
	my %is_reached = map { ($_ => 1) } map { $tree->text($_) =~ /^(\w+)\(/mg } @files;
	my $waits = sub {
		any { /<perform_spin_delay>/ } @{ _listing($self->{builds}[1], $_) // [] };
	};

	return grep { !$is_reached{$_} && !($self->{header_change} && $waits->()) } @{ $self->{pair}{functions} };
}

# Are these too many functions, or too great a change, to be an artefact?
sub _is_another_change
{
	my ($self, @strays) = @_;
	my @builds = @{ $self->{builds} };

	return 1 if @strays > $MOST_STRAYS;
	return 0 if any { !$_->{has_symbols} } @builds;
	return any
	{
		my $function = $_;
		Spinstress::Server::MachineCode::distance(map { _listing($_, $function) } @builds) > $NOISE_INSTRUCTIONS
	} @strays;
}

# Say why the second build cannot be the first with the patch.  Returns nothing if it can.
sub _objection
{
	my ($self) = @_;
	my $pair = $self->{pair};
	my ($first, $other, @changed) = (@$pair{qw(first other)}, @{ $pair->{functions} });
	my @versions = map { $self->{versions}{$_} // '' } $first, $other;
	my $header_change = _header_change('s_lock.h', @{ $self->{builds} });
	my @unaltered = $self->_unaltered;
	my @strays = $self->_strays;

	return "$first and $other have identical binaries"
	  . ($pair->{settings_differ} ? ', and differ only in settings' : '')
	  if $pair->{same_binary};
	return "$first is PostgreSQL $versions[0], but $other is $versions[1]" if $versions[0] ne $versions[1];
	return "$first and $other differ in " . enumerated(@{ $pair->{outweighing} }) if @{ $pair->{outweighing} };
	return "the builds are in reverse order: $first has the patch, and $other does not" if $self->_is_reversed;
	return
		'this patch changes '
	  . enumerated(@unaltered)
	  . ", but $other differs from $first in "
	  . (@changed ? _some(@changed) : 'no function')
	  if @unaltered;
	return "$other changes s_lock.h in another way than this patch does"
	  if $header_change && $header_change ne $self->{header_change};
	return "$other changes spin.h, which this patch does not" if _header_change('spin.h', @{ $self->{builds} });
	return "$other also differs from $first in " . _some(@strays) . ', which this patch does not change'
	  if !$self->{changes_fast_path} && $self->_is_another_change(@strays);
	return
		"this patch changes every function that takes a spinlock, but $other differs from $first only in "
	  . _some(@changed)
	  . ', so it may need "make clean"'
	  if $self->{changes_fast_path} && $pair->{all_code} && @strays <= $MOST_STRAYS;
	return;
}

# List what still leaves it in doubt that the patch is all that was measured, as sentences.
sub _doubts
{
	my ($self) = @_;
	my @strays = $self->{changes_fast_path} ? () : $self->_strays;
	my @doubts;

	push @doubts,
	  q{The installed s_lock.h lacks this patch's change, so another patch to those functions is not ruled out.}
	  if $self->{header_change} && !_header_change('s_lock.h', @{ $self->{builds} });
	push @doubts, 'They also differ in ' . _some(@strays) . ', which this patch does not edit.' if @strays;
	push @doubts, 'They also differ in their settings, so a difference in speed need not come from this patch.'
	  if $self->{pair}{settings_differ};
	return @doubts;
}

# Check each build after the first against a patch, as Spinstress::Patch::Mail::text() takes it.  Returns a hash for
# each, with its "label" and that of the "first", and either an "objection" or these:
#
#   is_confirmed  true if the machine code was compared, and differs where the patch changes it
#   doubts        sentences on whatever else is amiss
sub check
{
	my ($record, $patch) = @_;
	my $tree = $patch->{tree};
	my %compared = Spinstress::Results::Differences::compare($record);
	my %build_of = map { (($_->{label} // '') => $_) } @{ ($record->{comparison} // {})->{sides} // [] };
	my %common = (
		%$patch{qw(tree changes_fast_path)},
		versions => $compared{versions},
		header_change => _code_change($tree->original($S_LOCK_H), $tree->text($S_LOCK_H)));
	my @outcomes;

	for my $pair (@{ $compared{differences} // [] })
	{
		my @builds = map { $build_of{$_} // {} } @$pair{qw(first other)};
		my $self = bless { %common, pair => $pair, builds => \@builds }, __PACKAGE__;
		my %outcome = (label => $pair->{other}, first => $pair->{first}, objection => scalar $self->_objection);

		$outcome{is_confirmed} = @{ $pair->{functions} } > 0;
		$outcome{doubts} = [ $outcome{is_confirmed} ? $self->_doubts : () ];
		push @outcomes, \%outcome;
	}
	return @outcomes;
}

1;
