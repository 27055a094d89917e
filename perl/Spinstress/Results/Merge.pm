package Spinstress::Results::Merge;

# Joins the records of several machines, so that they are never pooled.

use strict;
use warnings;

use File::Basename qw(basename dirname);
use List::Util qw(all any first uniq);

use Spinstress::Results::Record;
use Spinstress::System qw(count_characters);

my $MAX_NAME = 16;

# Name each record after its folder or file, if all those names are short and distinct.  Otherwise number them.
sub _default_names
{
	my (@records) = @_;
	my @names = map { basename(basename($_) =~ /^results\.\w+\z/ ? dirname($_) : s/\.(?:csv|json|tsv|txt)\z//r) }
	  map { $_->{path} } @records;

	return @names
	  if uniq(@names) == @names && all { (count_characters($_) // $MAX_NAME + 1) <= $MAX_NAME && /[\w\x80-\xff]/ }
	  @names;
	return map { "machine $_" } 1 .. @records;
}

# Add a record to the merged one.  Runs are pooled if their "machine" is equal, so the record's name is put into
# that column.
sub _add_to_merged
{
	my ($merged, $record, $name) = @_;
	my @baselines = uniq map { $_->{machine} // '' } grep { ($_->{candidate} // 1) == 1 } @{ $record->{runs} };
	my (%renamed, %batches);

	for my $run (@{ $record->{runs} })
	{
		my $machine = $run->{machine} // '';

		$run->{machine} = $renamed{$machine} //= do
		{
			my $old_name = $record->{machine_names}{$machine};
			my $place = first { $baselines[ $_ - 1 ] eq $machine } 1 .. @baselines;
			my $own = @baselines > 1 && $place ? "$name " . ($old_name // $place) : $name;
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
	push @{ $merged->{sources} },
	  $record->{sources}
	  ? map { +{ %$_, name => @{ $record->{sources} } > 1 ? "$name " . ($_->{name} // '') : $name } }
	  @{ $record->{sources} }
	  : {
		name => $name,
		map { ($_ => $record->{$_}) } grep { defined $record->{$_} } keys %Spinstress::Results::Record::MAKING
	  };
	for my $key (qw(waits passes))
	{
		push @{ $merged->{$key} }, map { +{ %$_, batch => $batches{ $_->{batch} // '' } } } @{ $record->{$key} // [] };
	}
	return;
}

sub _unused_batch
{
	my ($merged, $batch) = @_;

	substr $batch, 0, 8, sprintf '%08x', (1 + hex substr $batch, 0, 8) % 2**32 while $merged->{batches}{$batch};
	$merged->{batches}{$batch} = 1;
	return $batch;
}

# Each record has its "path", and either all have a "label" or none has.
sub merge
{
	my (@records) = @_;
	my %merged;
	my @names = defined $records[0]{label} ? map { $_->{label} } @records : _default_names(@records);

	_add_to_merged(\%merged, $records[$_], $names[$_]) for 0 .. $#records;
	delete $merged{batches};

	# The keys on builds and on a search hold for one machine, so they are kept only if there is one record.
	$merged{$_} = $records[0]{$_}
	  for grep { @records == 1 && defined $records[0]{$_} }
	  qw(machine builds comparison tuning settings server_settings);
	$merged{command} = first { $_ } map { $_->{command} } @records;

	# A CSV file does not say whether it is complete.
	my @complete = map { $_->{complete} } @{ $merged{sources} };
	$merged{complete} = all { $_ } @complete if (all { defined } @complete) || (any { defined && !$_ } @complete);
	return \%merged;
}

1;
