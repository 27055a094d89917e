package Spinstress::Trace::Analyze::Remedies;

# Chooses among the remedies of a wait event or a spinlock, and works out the values for the settings that they raise.

use strict;
use warnings;

use List::Util qw(max min uniq);
use POSIX qw(ceil);

use Spinstress::Trace::Analyze::Causes;

my %KILOBYTES = (kB => 1, MB => 1024, GB => 1024**2, TB => 1024**3);

# By how much to raise a setting, and the most that is sensible or allowed, in kB for a size.  What
# shared_buffers should be depends on the machine's memory, which a connection cannot see.
my %RAISE = (
	max_locks_per_transaction => { times => 2, most => 16_384 },
	max_wal_size => { times => 2, most => $KILOBYTES{TB} },
	wal_buffers => { times => 4, most => $KILOBYTES{GB} },
	'pg_stat_statements.max' => { times => 2, most => 1e6 },
	map { ($_ => { times => 4, most => $KILOBYTES{GB} }) }
	  qw(transaction_buffers subtransaction_buffers multixact_offset_buffers multixact_member_buffers));

# Locks are spread over the groups of fast-path slots by a hash, and unevenly, so they need this many times as many slots.
my $SPARE_SLOTS = 2;

sub _applies
{
	my ($remedy, $trace) = @_;
	my $major = int(($trace->{version} // 0) / 10_000);

	return $major >= ($remedy->{since} // 0) && $major < ($remedy->{before} // 'Inf');
}

# Takes a row of Spinstress::Trace::WaitEvents or Spinstress::Trace::SpinlockSites, a trace, and the wait if there is one.
# Returns the "remedies" to give, and the "findings" of Spinstress::Trace::Analyze::Causes that bear on them.  If those show
# the cause, that finding is the only one, and is also returned as "shown".
sub choose
{
	my ($row, $trace, $wait) = @_;
	my (%findings, @causes, @possible, @otherwise);

	for my $remedy (@{ $row->{remedies} // [] })
	{
		my $cause = $remedy->{when} // $remedy->{unless_ruled_out};
		my $finding =
		  $cause && $wait && ($findings{$cause} //= Spinstress::Trace::Analyze::Causes::test($cause, $trace, $wait));

		push @causes, $cause if $finding;
		next unless _applies($remedy, $trace);
		return { remedies => [$remedy], findings => [$finding], shown => $finding } if $finding && $finding->{is_shown};
		push @possible, $remedy if $remedy->{unless_ruled_out} && !$finding;
		push @otherwise, $remedy if !$cause;
	}
	return { remedies => @possible ? \@possible : \@otherwise, findings => [ @findings{ uniq @causes } ] };
}

# Return a setting's present value, and the one to raise it to, as far as those are known.  Takes the finding that shows the cause, or undef.
sub raised
{
	my ($setting, $trace, $shown) = @_;
	my $settings = $trace->{counters}{settings} // return;
	my $value = ($settings->{after}{$setting} // {})->{value} // return;
	my ($number, $unit) = $value =~ /^(\d+)([kMGT]B)?\z/;
	my $raise = $RAISE{$setting};

	return $value if !$raise || !$number;

	my $present = $number * ($unit ? $KILOBYTES{$unit} : 1);
	my $wanted = $present * $raise->{times};

	# The server rounds the number of fast-path slots up to a power of two.
	$wanted = 2**ceil(log(max($present + 1, $SPARE_SLOTS * $shown->{locks})) / log 2) if $shown && $shown->{locks};
	$wanted = min($wanted, $raise->{most});
	return $value if $wanted <= $present;
	return ($value, $wanted) unless $unit;

	my ($largest) = grep { $wanted % $KILOBYTES{$_} == 0 } qw(TB GB MB kB);
	return ($value, $wanted / $KILOBYTES{$largest} . $largest);
}

1;
