package Spinstress::Comparison::Refusal;

# The exception for a load that cannot be measured within the time limit.  It says why, and what limit would do.

use strict;
use warnings;

use List::Util qw(min);
use Scalar::Util qw(blessed);

use Spinstress::Words qw(seconds);

# To estimate how long a verdict takes: the ratio of a run's whole time to its measured time, and the number of
# rounds.
my ($RUN_FACTOR, $ROUNDS_NEEDED) = (1.6, 10);

# A search measures no more than this many candidates for long.
my $MOST_CANDIDATES = 5;

# The share of the user's time limit that one number of clients gets, while that is known.
our $SHARE_OF_CASE;

# Raise the exception.  $bound is "about" or "at least".
sub raise
{
	my ($cause, $bound, $needed) = @_;
	my $limit = $SHARE_OF_CASE ? seconds($needed / $SHARE_OF_CASE) : seconds($needed) . ' for each number of clients';
	my $reason = "$cause, so it needs a --time-limit of $bound $limit";

	die bless { reason => $reason }, __PACKAGE__;
}

# The same for a load whose runs would have to take this many seconds each.
sub raise_for_runs
{
	my ($cause, $bound, $run, $candidates) = @_;
	return raise($cause, $bound, $ROUNDS_NEEDED * $RUN_FACTOR * $run * min($candidates, $MOST_CANDIDATES));
}

# Does not even one pair of runs of this many seconds fit into a time limit?
sub is_too_long
{
	my ($run, $limit) = @_;
	return defined $limit && 2 * $RUN_FACTOR * $run > ($limit > 1 ? $limit : 1);
}

# Call some code, and return the reason if it raises this exception.  Any other is passed on.
sub caught_in
{
	my ($code) = @_;

	return if eval { $code->(); 1 };
	die $@ unless blessed $@ && $@->isa(__PACKAGE__);
	return $@->{reason};
}

# Return the error that ends the command.
sub message
{
	my ($reason, $limit) = @_;
	return sprintf "this load cannot be measured in %s, and gets no verdict: %s\n", seconds($limit), $reason;
}

1;
