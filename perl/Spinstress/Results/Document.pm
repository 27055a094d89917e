package Spinstress::Results::Document;

# Has a server write the report on a record.  src/report/model/record.h lists the keys that are added to the record
# for that.

use strict;
use warnings;

use List::Util qw(sum0 uniq);

use Spinstress::Json qw(to_json from_json);
use Spinstress::Results::Differences;
use Spinstress::Results::Record;
use Spinstress::Results::Repetition;
use Spinstress::Results::Trial;
use Spinstress::Server::Session qw(literal);
use Spinstress::Trace::WaitEvents qw(is_lock);

sub _add_lock_shares
{
	my ($comparison) = @_;

	for my $count (map { @{ $_->{wait_events} // [] } } @{ $comparison->{sides} // [] })
	{
		$count->{lock_share} = sum0 map { $_->{share} // 0 }
		  grep { defined $_->{type} && defined $_->{event} && is_lock("$_->{type}:$_->{event}") }
		  @{ $count->{events} // [] };
	}
	return;
}

# Return the names of the locks whose files are in the commands that made the runs, as the keys of a hash.
sub _own_locks
{
	my (@sources) = @_;
	my @words = map { @{ $_->{command} // [] } } @sources;
	my @names = map { m{([^/=]+)\.c\z}i } @words;

	return { map { (lc $_ => \1) } @names };
}

# Set a server to work on the first $reported runs of a record.  %more has further keys for the server.  Returns code
# that waits for the brief, the report, the page, the verdicts and the recommendation of a search.
sub begin
{
	my ($server, $record, $reported, %more) = @_;
	my %for_server = %{ Spinstress::Results::Record::typed($record) };
	my $runs = $record->{runs};
	my @sources = @{ $record->{sources} // [$record] };
	my $place = 0;

	_add_lock_shares($for_server{comparison} // {});
	%for_server = (
		%for_server, %more,
		Spinstress::Results::Differences::compare($record),
		repeat => scalar Spinstress::Results::Repetition::text(@sources),
		reported_runs => 0 + $reported,
		places => { map { ($_ => ++$place) } uniq map { $_->{machine} // '' } @$runs },
		own_locks => _own_locks(@sources));

	my ($render, $trial_type) = map { $server->name_of($_) } qw(_spinstress_render spinstress_trial);
	my $rows = literal(to_json(Spinstress::Results::Trial::row_texts($runs)));
	my $keys = literal(to_json(\%for_server));

	my $session = $server->session->submit(<<"END");
SELECT to_json(d)
FROM $render(ARRAY(SELECT ('(' || t || ')')::$trial_type FROM json_array_elements_text(${rows}::json) t), ${keys}::jsonb) d
END

	return sub { from_json($session->output) };
}

# Do the same, and wait for the result.
sub make
{
	my (@arguments) = @_;
	return begin(@arguments)->();
}

1;
