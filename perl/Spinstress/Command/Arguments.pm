package Spinstress::Command::Arguments;

# The command's options, and the checks that need no server.

use strict;
use warnings;

use Getopt::Long qw(GetOptionsFromArray :config no_ignore_case no_auto_abbrev);
use List::Util qw(any first max none uniq);

use Spinstress::Server::Conninfo;
use Spinstress::System qw(read_file capture count_characters);
use Spinstress::Usage qw(refuse);

my @RUNS = qw(quick workers=s@ workload=s@ strategy=s@ time-limit=s duration=s seed=i);
my @LOAD = qw(pgbench pgbench-only builtin=s script=s@ init=s scale=i protocol=s time=i set=s@);
my @FILES = qw(brief output|o=s force);
my %SPECIFICATIONS = (
	report => [ @RUNS, @LOAD, @FILES, qw(rounds=i dbname|d=s lock=s@ from=s@ label=s@) ],
	tune => [ @RUNS, @LOAD, @FILES, qw(dbname|d=s lock=s@) ],
	builds => [ @RUNS, @LOAD, @FILES, qw(rounds=i label=s@) ],
	lockstat =>
	  [qw(builtin=s script=s@ init=s scale=i protocol=s set=s@ workers=s@ time-limit=s json output|o=s force)],
	patch => [qw(source=s from=s@)],
	trace => [qw(dbname|d=s pid=i duration=s json literals)]);

# These say what is measured, and so belong in the command that repeats it.  A
# connection string does not, and may hold a password.
my @REPEATED = qw(label lock strategy workload workers quick rounds time-limit duration seed set
  pgbench pgbench-only builtin script init scale protocol time);
my %IS_FLAG = (quick => 1, pgbench => 1, 'pgbench-only' => 1);

# A throwaway cluster has to be found, and must stay private.
my $OUR_SETTINGS = qr/^(?:port|listen_addresses|unix_socket_\w+|data_directory|\w+_file|include\w*)\z/i;
my %SECONDS = (ms => 0.001, s => 1, min => 60, h => 3600);
my $MAX_CLIENTS = 1024;

sub _check_labels
{
	my ($labels, $count, $what) = @_;

	return unless $labels;
	refuse("give --label once for each $what, or not at all") if @$labels != $count;
	refuse('labels must differ') if uniq(@$labels) != @$labels;
	refuse('a label must be in UTF-8') if any { !defined count_characters($_) } @$labels;
	refuse('a label must be one line of 1 to 40 characters')
	  if any { !/\S/a || /[\x00-\x1f\x7f]/ || count_characters($_) > 40 } @$labels;
	return;
}

sub _check_files
{
	my ($name, @paths) = @_;
	refuse("--$name: could not read $_") for grep { !(-f && -r) } grep { defined } @paths;
	return;
}

sub _check_runs
{
	my ($option) = @_;

	if ($option->{workers})
	{
		my @counts = map { split /[\s,]+/ } @{ $option->{workers} };
		refuse('--workers takes numbers, such as 1,2,4') if !@counts || any { !/^\d{1,9}\z/a } @counts;
		$option->{workers} = [ uniq map { 0 + $_ } @counts ];
	}
	refuse('--duration needs a unit, such as 50ms') if ($option->{duration} // '') =~ /^[\d.\s]+\z/;
	refuse('--time-limit needs a unit, such as 30s or 5min') if ($option->{'time-limit'} // '') =~ /^[\d.\s]+\z/;
	refuse('give --rounds or --time-limit, not both') if defined $option->{rounds} && defined $option->{'time-limit'};
	refuse('--output needs a directory') if ($option->{output} // 'any') eq '';
	refuse('--lock runs only on a throwaway cluster, so it cannot go with --dbname')
	  if $option->{lock} && defined $option->{dbname};
	_check_files('lock', @{ $option->{lock} // [] });
	return;
}

sub _check_report
{
	my ($option, $arguments) = @_;

	push @{ $option->{from} }, splice @$arguments if $option->{from};
	refuse('--label needs --from') if $option->{label} && !$option->{from};
	return unless $option->{from};

	refuse("--from makes no runs, so it cannot go with --$_")
	  for grep { defined $option->{$_} && $_ ne 'label' } @REPEATED;
	return _check_labels($option->{label}, scalar @{ $option->{from} }, 'path');
}

sub _check_choice
{
	my ($option, $name, @choices) = @_;
	refuse("--$name takes one of: @choices") if defined $option->{$name} && none { $_ eq $option->{$name} } @choices;
	return;
}

# A label may have any characters, so we look for those that there are, the longest first.
sub _check_settings
{
	my ($option, @labels) = @_;
	my $assignment = qr/([a-z_][\w.]*)\s*=\s*(?|'(.*)'|(.*))\z/ai;

	for my $given (@{ $option->{set} // [] })
	{
		my $label = first { $given =~ /^\Q$_\E:$assignment/ } sort { length $b <=> length $a } @labels;
		my ($name, $value) = (defined $label ? substr $given, 1 + length $label : $given) =~ /^$assignment/;

		refuse(
			@labels
			? "--set: no build is labelled \"$1\"; the labels are: @labels"
			: '--set takes a label only in builds') if !defined $name && $given =~ /^(.+?):$assignment/;
		refuse("--set takes NAME=VALUE, not \"$given\"") unless defined $name;
		refuse("--set cannot change $name, which the throwaway clusters need") if $name =~ $OUR_SETTINGS;
		refuse("--set gives $name twice"
			  . (@labels && !defined $label ? "; for one build alone, write $labels[-1]:$given" : ''))
		  if exists $option->{settings}{ $label // '' }{ lc $name };
		$option->{settings}{ $label // '' }{ lc $name } = $value;
	}
	return;
}

sub _check_open_files
{
	my ($clients) = @_;
	my @raise = Spinstress::Pgbench::Program::with_files_for($clients) or return;

	refuse("pgbench needs an open file for each of $clients clients, and some more: raise the hard limit (ulimit -Hn)")
	  if (capture([ @raise, 'true' ]))[0];
	return;
}

# pgbench and psql would take the first zero byte for the end of the file, or of a line.
sub _check_text
{
	my ($name, $path) = @_;
	refuse("--$name: $path has zero bytes, as UTF-16 does: save it as UTF-8") if read_file($path) =~ /\0/;
	return;
}

sub _check_scripts
{
	my (@given) = @_;
	my @scripts = map { [ Spinstress::Pgbench::Program::split_script($_) ] } @given;

	_check_files(script => map { $_->[0] } @scripts);
	_check_text(script => $_->[0]) for @scripts;
	refuse('--script: the weights must not all be 0') if none { $_->[1] } @scripts;
	return;
}

sub _check_load
{
	my ($command, $option) = @_;
	my ($flag) = $command eq 'lockstat' ? $command : map { "--$_" } grep { $option->{$_} } qw(pgbench-only pgbench);

	_check_settings($option, @{ $option->{labels} // [] });
	refuse("--$_ needs --pgbench")
	  for grep { defined $option->{$_} && !$flag } qw(builtin script init scale protocol time),
	  $command eq 'builds' ? () : 'set';
	return unless $flag;

	# A trace has to start quickly on a busy machine, so it does not load this.
	require Spinstress::Pgbench::Program;

	refuse("$flag needs Linux") if $^O ne 'linux';
	refuse("$flag changes the code of its server, so it runs only on a throwaway cluster, and not with --dbname")
	  if defined $option->{dbname};
	refuse('your own lock cannot be swapped into a server: build it into one, and use "spinstress builds --pgbench"')
	  if $option->{lock};
	refuse("--$_ is for the microbenchmark, so it cannot go with --pgbench-only")
	  for grep { $option->{$_} && $option->{'pgbench-only'} } 'workload', $command eq 'builds' ? 'strategy' : ();
	refuse("--$_ must be at least 1") for grep { ($option->{$_} // 1) < 1 } qw(scale time);
	refuse('--script, --init and --set go into the report, so they must be written in UTF-8')
	  if any { !defined count_characters($_) } @{ $option->{script} // [] }, $option->{init} // (),
	  @{ $option->{set} // [] };
	refuse('give --builtin or --script, not both') if defined $option->{builtin} && defined $option->{script};
	_check_choice($option, builtin => @Spinstress::Pgbench::Program::BUILTINS);
	_check_choice($option, protocol => qw(simple extended prepared));
	_check_scripts(@{ $option->{script} }) if $option->{script};
	_check_files(init => $option->{init});
	_check_text(init => $option->{init}) if defined $option->{init};
	_check_open_files(max(@{ $option->{workers} })) if $option->{workers};
	return;
}

sub _check_builds
{
	my ($option, $arguments) = @_;

	refuse('builds takes the paths of two pg_config programs, or up to 26') if @$arguments < 2 || @$arguments > 26;
	$option->{labels} = $option->{label} // [ ('A' .. 'Z')[ 0 .. $#$arguments ] ];
	return _check_labels($option->{label}, scalar @$arguments, 'build');
}

sub _check_patch
{
	my ($option, $arguments) = @_;

	refuse('patch takes one strategy, in quotes if it has options') if @$arguments != 1 || $arguments->[0] =~ /\|/;
	refuse(q{patch needs --source, with the top of PostgreSQL's source tree}) if ($option->{source} // '') eq '';
	return;
}

# Return the seconds of a time that has to be known before there is a server.
sub _seconds
{
	my ($name, $time) = @_;
	my ($number, $unit) = $time =~ /^(\d+\.?\d*)\s*(ms|s|min|h)\z/a
	  or refuse("--$name needs a unit, such as 10s or 2min");
	my $seconds = $number * $SECONDS{$unit};

	refuse("--$name must be from 500ms to 60min") if $seconds < 0.5 || $seconds > 3600;
	return $seconds;
}

sub _check_lockstat
{
	my ($option) = @_;
	my @clients = @{ $option->{workers} // [2] };

	refuse("lockstat takes one number for --workers, from 1 to $MAX_CLIENTS")
	  if @clients > 1 || $clients[0] < 1 || $clients[0] > $MAX_CLIENTS;
	$option->{seconds} = _seconds('time-limit', $option->{'time-limit'} // '20s');
	return;
}

sub _check_trace
{
	my ($option) = @_;

	refuse('give --dbname or --pid, not both') if defined $option->{dbname} && defined $option->{pid};
	$option->{seconds} = _seconds(duration => $option->{duration} // '10s');
	return;
}

# A stray argument may be a part of the password, so it is not quoted.
sub _check_dbname
{
	my ($option, @arguments) = @_;

	refuse('unexpected argument: if it belongs to --dbname, put the whole connection string in quotes') if @arguments;
	$option->{dbname} = eval { Spinstress::Server::Conninfo->new($option->{dbname}) } // refuse("--dbname: $@");
	return;
}

# The words of a command that makes the same runs.
sub _repetition
{
	my ($command, $option, @arguments) = @_;
	my %given = (%$option, workers => $option->{workers} && join ',', @{ $option->{workers} });

	return [
		'spinstress',
		$command,
		@arguments,
		map {
			my $name = $_;
			$IS_FLAG{$name} ? "--$name"
			  : map { ("--$name", "$_") } ref $given{$name} ? @{ $given{$name} }
			  : $given{$name}
		} grep { defined $given{$_} } @REPEATED
	];
}

# Returns the options by name, and the other arguments.  Among the options are also
# "command", for repeating them, the "labels" of builds, and "settings", which has those
# of --set by label, or '' for all, and then by name.  "dbname" is a Spinstress::Server::Conninfo.
sub parse
{
	my ($command, @arguments) = @_;
	my (%option, @complaints);

	refuse("unknown command \"$command\"") unless $SPECIFICATIONS{$command};
	{
		local $SIG{__WARN__} = sub { push @complaints, lcfirst $_[0] };
		GetOptionsFromArray(\@arguments, \%option, 'help|h', @{ $SPECIFICATIONS{$command} });
	}
	refuse($complaints[0]) if @complaints;
	return \%option if $option{help};

	$command eq 'trace' ? _check_trace(\%option) : _check_runs(\%option);
	_check_report(\%option, \@arguments) if $command eq 'report';
	_check_builds(\%option, \@arguments) if $command eq 'builds';
	_check_lockstat(\%option) if $command eq 'lockstat';
	_check_patch(\%option, \@arguments) if $command eq 'patch';
	_check_load($command, \%option);
	_check_dbname(\%option, @arguments) if defined $option{dbname};
	refuse("unexpected argument \"$arguments[0]\"") if @arguments && $command !~ /^(?:builds|patch)\z/;

	$option{command} = _repetition($command, \%option, @arguments);
	$option{pgbench} ||= $option{'pgbench-only'} || $command eq 'lockstat';
	return (\%option, @arguments);
}

1;
