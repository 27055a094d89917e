package ShortLongRuns;

# For tests of pgbench's runs that are not about a server's age.  In each command that such a test starts, the long runs
# are as short as they can be, and are taken to be level and to agree with every trial.  Beside other tests, the real
# ones would follow those tests' use of the CPUs, and take much time.  t/pgbench/ageing.pl has the real ones.

use strict;
use warnings;

use Cwd qw(abs_path);
use File::Basename qw(dirname);

# A test says "use ShortLongRuns", and a command gets -MShortLongRuns=here.
sub import
{
	my ($class, $here) = @_;
	my $libraries = abs_path(dirname __FILE__);

	return _shorten() if $here;

	## no critic (RequireLocalizedPunctuationVars)
	$ENV{PERL5LIB} = join ':', $libraries, "$libraries/../../perl", $ENV{PERL5LIB} // ();
	$ENV{PERL5OPT} = '-MShortLongRuns=here';
	return;
}

sub _shorten
{
	require Spinstress::Comparison::LongRuns;
	my $until_level = \&Spinstress::Pgbench::LongRun::until_level;

	no warnings qw(once redefine);    ## no critic (ProhibitNoWarnings)
	*Spinstress::Pgbench::LongRun::until_level = sub { $until_level->(@_, least => 0, most => 0) };
	*Spinstress::Pgbench::Level::trend = sub { 0 };
	*Spinstress::Comparison::LongRuns::agree_with = sub { 1 };
	$Spinstress::Comparison::LongRuns::TRIAL_SECONDS = 0.001;
	return;
}

1;
