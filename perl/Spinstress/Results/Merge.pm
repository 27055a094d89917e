package Spinstress::Results::Merge;

# Joins the records of several machines, so that they are never pooled.

use strict;
use warnings;

use File::Basename qw(basename dirname);
use List::Util qw(all any first uniq);

use Spinstress::Results::Record;
use Spinstress::System qw(count_characters);

my $MAX_NAME = 16;

# A file that is just called "results" goes by its folder.
sub _name_from_path
{
	my ($path) = @_;

	return basename(dirname($path)) if basename($path) =~ /^results\.\w+\z/;
	return basename($path =~ s/\.(?:csv|json|tsv|txt)\z//r);
}

sub _is_good_name
{
	my ($name) = @_;
	my $length = count_characters($name);

	return defined $length && $length <= $MAX_NAME && $name =~ /[\w\x80-\xff]/;
}

# Return the items that a record adds to the merged "sources".  One that was merged before has several.
sub _sources
{
	my ($record, $name) = @_;
	my $sources = $record->{sources};

	if (!$sources)
	{
		my @keys = grep { defined $record->{$_} } keys %Spinstress::Results::Record::MAKING;
		return { %$record{@keys}, name => $name };
	}
	return { %{ $sources->[0] }, name => $name } if @$sources == 1;
	return map { +{ %$_, name => "$name " . ($_->{name} // '') } } @$sources;
}

# Name each record after its folder or file, if all those names are short and distinct.  Otherwise number them.
sub _default_names
{
	my (@records) = @_;
	my @names = map { _name_from_path($_->{path}) } @records;

	return @names if uniq(@names) == @names && all { _is_good_name($_) } @names;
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
	push @{ $merged->{sources} }, _sources($record, $name);
	for my $key (qw(waits passes))
	{
		push @{ $merged->{$key} }, map { +{ %$_, batch => $batches{ $_->{batch} // '' } } } @{ $record->{$key} // [] };
	}
	return;
}

sub _unused_batch
{
	my ($merged, $batch) = @_;

	# Count up the UUID's first eight digits until it is new.
	while ($merged->{batches}{$batch})
	{
		my $next = (hex(substr $batch, 0, 8) + 1) % 2**32;
		substr $batch, 0, 8, sprintf '%08x', $next;
	}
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
