package Spinstress::Results::Document;

# Has a server write the report on a record.  src/report/record.h lists the keys that are added to the record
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

# Return the brief, the report, the page, the verdicts and the recommendation of a search.  They cover the first
# $reported runs of the record.  %more has further keys for the server.
sub make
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
		own_locks => { map { m{([^/=]+)\.c\z}i ? (lc $1 => \1) : () } map { @{ $_->{command} // [] } } @sources });

	return from_json(
		$server->session->query(
			sprintf
			  q{SELECT to_json(d) FROM %s(ARRAY(SELECT ('(' || t || ')')::%s FROM json_array_elements_text(%s::json) t), %s::jsonb) d},
			(map { $server->name_of($_) } qw(_spinstress_render spinstress_trial)),
			map { literal(to_json($_)) } Spinstress::Results::Trial::row_texts($runs),
			\%for_server));
}

1;
