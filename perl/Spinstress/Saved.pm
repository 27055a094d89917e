package Spinstress::Saved;

# Reads results that were saved earlier, here or by anybody else.

use strict;
use warnings;

use Encode qw(decode);
use File::Basename qw(basename dirname);
use List::Util qw(all any first uniq);

use Spinstress::Csv;
use Spinstress::Record;
use Spinstress::System qw(read_file inform count_characters);

my $MAX_BYTES = 1e9;
my $MAX_NAME = 16;

# A spreadsheet may have rounded the costs of a copy by this much.
my $ROUNDING = 0.005;

sub _characters
{
	my ($bytes) = @_;
	my $encoding =
	    $bytes =~ /^(?:\xff\xfe\0\0|\0\0\xfe\xff)/ ? 'UTF-32'
	  : $bytes =~ /^(?:\xff\xfe|\xfe\xff)/ ? 'UTF-16'
	  : $bytes =~ /^[^\0]\0[^\0]\0/ ? 'UTF-16LE'
	  : $bytes =~ /^\0[^\0]\0[^\0]/ ? 'UTF-16BE'
	  : 'UTF-8';

	return $bytes unless $bytes =~ /[^\x01-\x7f]/;
	return (eval { decode($encoding, $bytes, Encode::FB_CROAK | Encode::LEAVE_SRC) } // decode('cp1252', $bytes)) =~ s/^\x{feff}+//r;
}

# A run that was killed leaves only results.csv.
sub _read_record
{
	my ($given) = @_;
	my $path = -d $given ? first { -e } map { "$given/results.$_" } qw(json csv) : $given;

	die "$given holds neither results.json nor results.csv\n" unless defined $path;
	die "could not read $path: " . (-e $path ? 'it is not a file' : $!) . "\n" unless -f $path;
	die "$path has over 1 GB, which is more than any results do\n" if -s $path > $MAX_BYTES;

	my $text = _characters(read_file($path));
	my $record = $text =~ /^\s*[[{]/ ? Spinstress::Record::parse($path, $text) : { runs => Spinstress::Csv::parse($path, $text) };

	die "$path holds no runs\n" unless @{ $record->{runs} };
	$record->{path} = $given;

	# Version 1.0 kept the facts in other places.
	$record->{machines} //= { map { ($_->{summary} => $_) } grep { $_ && $_->{summary} } values %{ $record->{builds} // {} }, $record->{machine} };
	return $record;
}

# What makes two rows the same run, or nothing if there is no telling.
sub _identity
{
	my ($run) = @_;
	my @keys = defined $run->{round} && defined $run->{candidate} ? qw(round candidate) : defined $run->{started_at} ? qw(started_at strategy) : ();

	# An earlier report on several machines has put their names in front.
	my $machine = ($run->{machine} // '') =~ s/^.*: //sr;

	return @keys ? join "\0", $machine, map { $_ // '' } @$run{ @keys, qw(batch workload workers) } : ();
}

sub _same_cost
{
	my ($run, $other) = @_;
	my ($cost, $other_cost) = map { $_->{ns_per_op} // 0 } $run, $other;
	return abs($cost - $other_cost) <= $ROUNDING * $cost;
}

# Take out of a record the runs that were seen before.  If it is another copy
# of an earlier record, whatever else it knows goes to that one.
sub _drop_repeats
{
	my ($record, $seen) = @_;
	my @runs = @{ $record->{runs} };
	my @identities = map { scalar _identity($_) } @runs;
	my @known = grep { defined $identities[$_] && $seen->{ $identities[$_] } } 0 .. $#runs;
	my $is_copy = @known && all { _same_cost($runs[$_], $seen->{ $identities[$_] }[0]) } @known;
	my $owner = $is_copy ? $seen->{ $identities[ $known[0] ] }[1] : $record;
	my $repeats = 0;

	$record->{runs} = [];
	for my $i (0 .. $#runs)
	{
		my $earlier = defined $identities[$i] && $seen->{ $identities[$i] };

		next if $earlier && ($is_copy || $earlier->[1] == $record) && _same_cost($runs[$i], $earlier->[0]) && ++$repeats;
		$seen->{ $identities[$i] } = [ $runs[$i], $owner ] if defined $identities[$i];
		push @{ $owner->{runs} }, $runs[$i];
	}

	if ($is_copy)
	{
		$owner->{$_} //= $record->{$_} for keys %$record;
		$owner->{machines} = { %{ $record->{machines} }, %{ $owner->{machines} } };
	}
	inform("$repeats runs of $record->{path} were given twice, and count once.\n") if $repeats;
	return;
}

# The name of its folder or file, where that is short and tells it from the others.
sub _default_names
{
	my (@records) = @_;
	my @names = map { basename(basename($_) =~ /^results\.\w+\z/ ? dirname($_) : s/\.(?:csv|json|tsv|txt)\z//r) } map { $_->{path} } @records;

	return @names if uniq(@names) == @names && all { (count_characters($_) // $MAX_NAME + 1) <= $MAX_NAME && /[\w\x80-\xff]/ } @names;
	return map { "machine $_" } 1 .. @records;
}

# Runs pool only if their "machine" is the same, so put the name into it.
sub _add_to_merged
{
	my ($merged, $record, $name) = @_;
	my @homes = uniq map { $_->{machine} // '' } grep { ($_->{candidate} // 1) == 1 } @{ $record->{runs} };
	my (%renamed, %batches);

	for my $run (@{ $record->{runs} })
	{
		my $machine = $run->{machine} // '';

		$run->{machine} = $renamed{$machine} //= do {
			my $old_name = $record->{machine_names}{$machine};
			my $place = first { $homes[ $_ - 1 ] eq $machine } 1 .. @homes;
			my $own = @homes > 1 && $place ? "$name " . ($old_name // $place) : $name;
			my $key = "$own: " . (defined $old_name ? $machine =~ s/^\Q$old_name\E: //r : $machine || 'not recorded');

			$merged->{machine_names}{$key} = $own;
			$merged->{machines}{$key} = $record->{machines}{$machine};
			$key;
		};

		# Edited copies of one file could otherwise be paired with each other.
		my $batch = $run->{batch} // '00000000-0000-0000-0000-000000000000';
		$run->{batch} = $batches{$batch} //= _unused_batch($merged, $batch);
		push @{ $merged->{runs} }, $run;
	}
	push @{ $merged->{sources} }, $record->{sources}
	  ? map { +{ %$_, name => @{ $record->{sources} } > 1 ? "$name " . ($_->{name} // '') : $name } } @{ $record->{sources} }
	  : { name => $name, map { ($_ => $record->{$_}) } grep { defined $record->{$_} } keys %Spinstress::Record::MAKING };
	push @{ $merged->{waits} }, map { +{ %$_, batch => $batches{ $_->{batch} // '' } } } @{ $record->{waits} // [] };
	return;
}

sub _unused_batch
{
	my ($merged, $batch) = @_;

	substr $batch, 0, 8, sprintf '%08x', (1 + hex substr $batch, 0, 8) % 2**32 while $merged->{batches}{$batch};
	$merged->{batches}{$batch} = 1;
	return $batch;
}

# One record from several paths, each of which is taken for a machine of its own.
sub load
{
	my ($paths, $labels) = @_;
	my @records = map { _read_record($_) } @$paths;
	my (%seen, %merged);

	$records[$_]{label} = $labels->[$_] for 0 .. $#$labels;
	_drop_repeats($_, \%seen) for @records;
	@records = grep { @{ $_->{runs} } } @records;

	if (@records == 1 && !@$labels)
	{
		delete $records[0]{path};
		return $records[0];
	}

	my @names = @$labels ? map { $_->{label} } @records : _default_names(@records);
	_add_to_merged(\%merged, $records[$_], $names[$_]) for 0 .. $#records;
	delete $merged{batches};

	# What was said of builds, or of a search, holds for the machine that they were on.
	$merged{$_} = $records[0]{$_} for grep { @records == 1 && defined $records[0]{$_} } qw(machine builds comparison tuning settings);
	$merged{command} = first { $_ } map { $_->{command} } @records;

	# A CSV file does not say whether it is complete.
	my @complete = map { $_->{complete} } @{ $merged{sources} };
	$merged{complete} = all { $_ } @complete if (all { defined } @complete) || (any { defined && !$_ } @complete);
	return \%merged;
}

1;
