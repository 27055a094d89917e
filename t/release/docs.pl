# The documentation names everything, its links lead somewhere, and its SQL runs.

use strict;
use warnings;

use Test::More;

use Spinstress::Command::Arguments::Table qw(option_names);
use Spinstress::System qw(read_file);
use TestServer;

my $server = TestServer->new(max_worker_processes => 40);
my %pages = map { ($_ => read_file($_)) } 'README.md', 'CHANGELOG.md', glob 'docs/*.md';

sub all_named
{
	my ($page, $what, @names) = @_;

	cmp_ok(scalar @names, '>', 3, "there are some of each $what");
	return is(join(' ', grep { $pages{$page} !~ /`\Q$_\E[`(= ]/ } @names), '', "$page names every $what");
}

# Does a link on a page, such as "method.md#rounds", lead to a heading?
sub has_anchor
{
	my ($page, $link) = @_;
	my ($file, $anchor) = split /#/, $link;
	my $text = length $file ? read_file($page =~ s{[^/]*$}{$file}r) : $pages{$page};

	return grep { $anchor eq lc(s/[^\w -]//gr) =~ tr/ /-/r } $text =~ /^#+ (.*)/mg;
}

sub names
{
	my ($sql) = @_;
	return split /\n/, $server->query($sql);
}

my $public = q{FROM pg_proc WHERE proname LIKE 'spinstress%'};
all_named('docs/reference.md', 'function', names("SELECT proname $public"));
all_named('docs/reference.md', 'argument and column', names(<<"END"));
SELECT unnest(proargnames) $public
UNION SELECT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE relname LIKE 'spinstress%'
END
all_named('docs/reference.md', 'fact', names('SELECT name FROM spinstress_machine()'));
all_named('docs/strategies.md', 'strategy', names('SELECT name FROM spinstress_strategies()'));
all_named("docs/$_->[0].md", 'option', names("SELECT name FROM spinstress_options() WHERE kind = '$_->[1]'"))
  for [qw(strategies strategy)], [qw(workloads workload)];

my $manual = join '', values %pages;
is(join(' ', grep { $manual !~ /`--\Q$_\E[` ]/ } option_names()), '', 'the pages name every flag');

for my $page (sort keys %pages)
{
	my $directory = $page =~ s{[^/]*$}{}r;
	is(join(' ', grep { !-e "$directory$_" } $pages{$page} =~ /\]\((?!https?:)([^)#]+)/g), '', "$page: links");
	is(join(' ', grep { !has_anchor($page, $_) } $pages{$page} =~ /\]\((?!https?:)([^)]*#[^)]+)/g),
		'', "$page: anchors");
	like($pages{'README.md'}, qr/\Q($page)/, "$page is in the README") if $directory;
}

# Every call is shortened, by functions that stand in front of the real ones.
$server->query(<<'END');
DROP EXTENSION spinstress;
CREATE SCHEMA actual;
CREATE EXTENSION spinstress SCHEMA actual;
DO $do$
DECLARE
    f record;
BEGIN
    FOR f IN SELECT proname, pg_get_function_arguments(p.oid) AS arguments, call
             FROM pg_proc p JOIN (VALUES
                 ('spinstress_trials', $$coalesce($1, '{1,2}'), $2, $3, least($4, '5ms'), least($5, 1), $6$$),
                 ('spinstress_settle', $$coalesce($1, '{1,2}'), $2, $3, '1ms', '5ms', $6, $7, $8$$),
                 ('_spinstress_suite', $$$1, '{1}', $3, coalesce($4[:1], '{""}'), '1ms', $6$$)) v(name, call) ON proname = name
    LOOP
        EXECUTE format('ALTER FUNCTION actual.%I RENAME TO %I', f.proname, 'full_' || f.proname);
        EXECUTE format('CREATE FUNCTION actual.%I(%s) RETURNS SETOF actual.spinstress_trial LANGUAGE sql AS %L',
                       f.proname, f.arguments, format('SELECT * FROM actual.%I(%s)', 'full_' || f.proname, f.call));
    END LOOP;
END $do$;
SET search_path = public, actual;
END

my $examples = 0;
for my $page (sort keys %pages)
{
	for my $sql ($pages{$page} =~ /^```sql\n(.*?)^```/msg)
	{
		$sql =~ s/^CREATE EXTENSION spinstress;//m;
		$sql =~ s/'\d+s'/'20ms'/g;

		# An example for another CPU must fail for that reason alone.
		my $answer = $server->{bystander}->submit($sql)->answer;
		like(
			$answer->{sqlstate},
			$sql =~ /'(isb|pause)[ ']/ ? qr/^(00000|0A000)$/ : qr/^00000$/,
			"$page: example " . ++$examples) or diag $sql, $answer->{messages};
	}
}
cmp_ok($examples, '>', 10, 'there are examples');

my ($repeat) = $server->query(<<'END') =~ /.*^(SELECT spinstress_report.*)/ms;
SELECT spinstress_report(array_agg(t)) FROM spinstress_trials('{2}',
    '{"ttas test=always count=2 backoff=64 spins=100 park=yield first_sleep=2ms nesting_check=on"}',
    'hold=50ns think=500ns locks=16 cachelines=2 stall=1ms stall_every=10000 latency=on') t
END
like($server->query($repeat), qr/\Q$repeat\E\z/, q{a report's SQL repeats it});

done_testing();
