package Spinstress::Trace::Probe::Bpftrace;

# Runs a bpftrace program so that it cannot outlive us.
#
# Probes last only as long as bpftrace does, and a Spinstress::Cleanup kills that
# however we end.  Should that be killed too, the kernel does.

use strict;
use warnings;

use List::Util qw(any max min);
use POSIX qw(WNOHANG);

use Spinstress::Cleanup qw(temp_file);
use Spinstress::Json qw(from_json);
use Spinstress::ParentDeathSignal;
use Spinstress::System qw(read_file write_file find_program spawn reap);

# The kernel clears the memory for all keys of all maps at the start.  For the most, that takes it a tenth of a second.
my ($LEAST_KEYS, $MOST_KEYS) = (16_384, 65_536);

# bpftrace spends most of its start-up on the kernel's type information, which
# our programs do not use, and on a saturated machine the server pays for that.
# This is a BTF file with no types.  Without a PATH, it does not start a C
# compiler to look for headers either.
my $NO_TYPES = pack('S C C L5', 0xeB9F, 1, 0, 24, 0, 0, 0, 1) . "\0";

my $NEEDS_TRACEFS = 'From version 0.25 on, it needs tracefs: mount -t tracefs nodev /sys/kernel/tracing.';
my $NEEDS_KERNEL = 'It needs Linux 5.3 or later with BPF, perf events and uprobes (CONFIG_BPF_SYSCALL, '
  . 'CONFIG_BPF_EVENTS, CONFIG_UPROBE_EVENTS) that is not locked down, and in a container, CAP_BPF and CAP_PERFMON.';

sub _run_guarded
{
	my ($program, $env, $pause, $is_over) = @_;
	my %files = (stdout => temp_file(), stderr => temp_file());
	my $guard = Spinstress::Cleanup->new(sub { kill 'KILL', -$$ });
	my $death_signal = Spinstress::ParentDeathSignal->new;
	my $pid = spawn(
		[ find_program('bpftrace'), qw(--no-warnings -f json -e), $program ], %files,
		env => { %ENV, %$env },
		inherit => $death_signal->end,
		group => $guard->{group});

	$death_signal->set_target($pid, 'KILL');
	if (!eval {
			my $attached;

			# On SIGINT it prints its maps and ends.  Old versions can miss one, so it is sent again and again.
			while (waitpid($pid, WNOHANG) == 0)
			{
				$attached ||= read_file($files{stdout}->filename) =~ /"printf"/;
				$pause->($attached);
				kill 'INT', $pid if $attached && $is_over->();
			}
			1;
		})
	{
		my $error = $@;
		undef $guard;
		reap($pid);
		die $error;
	}
	return map { read_file($files{$_}->filename) } qw(stdout stderr);
}

# Returns the program's maps by name, without their "@".  The program must print something as it
# begins, and set @ended: bpftrace complains of harmless things, so that is how we tell that it worked.
# $pause is called to pass the time meanwhile, and is told whether the program has begun.  The option "keys" says
# how many a map may need.  Once the optional code "is_over" returns true, the program is ended early.
sub run
{
	my ($program, $pause, %option) = @_;
	my $keys = int min(max($option{keys} // 0, $LEAST_KEYS), $MOST_KEYS);
	my $types = temp_file();
	my $complaints;

	write_file($types->filename, $NO_TYPES);

	# Some versions may insist on the real type information.  And new ones warn that while loops
	# may go.  A loop that is unrolled does as well, but doubles the time that a program takes to compile.
	for my $env ({ BPFTRACE_BTF => $types->filename, PATH => '/nonexistent' }, {})
	{
		(my $output, $complaints) =
		  _run_guarded($program, { %$env, map { ($_ => $keys) } qw(BPFTRACE_MAP_KEYS_MAX BPFTRACE_MAX_MAP_KEYS) },
			$pause, $option{is_over} // sub { 0 });

		my %maps = map { %{ $_->{data} } } grep { $_->{type} eq 'map' } map {
			eval { from_json($_) }
			  // ()
		} $output =~ /^(\{.*)/mg;

		die "too many processes waited for all to be counted. Trace for a shorter time\n"
		  if any { ref && keys %$_ >= $keys } values %maps;
		return { map { (substr($_, 1) => $maps{$_}) } keys %maps } if $maps{'@ended'};
		$program =~ s/while \(\$\w+ < (\d+)\)/unroll($1)/g;
	}

	$complaints = join('', grep { !/RLIMIT_MEMLOCK/ } $complaints =~ /^(.*ERROR.*\n)/mg) || $complaints;
	die "bpftrace could not attach. "
	  . ($complaints =~ m{tracefs|/tracing/} ? $NEEDS_TRACEFS : $NEEDS_KERNEL)
	  . " It said:\n"
	  . ($complaints || "nothing\n");
}

1;
