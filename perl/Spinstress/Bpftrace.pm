package Spinstress::Bpftrace;

# Runs a bpftrace program so that it cannot outlive us.
#
# Probes last only as long as bpftrace does.  Its parent is a guard of ours,
# which kills it when a pipe from us closes, as that does even after SIGKILL.
# Should the guard be killed too, every program ends by itself.

use strict;
use warnings;

use File::Temp ();
use POSIX qw(WNOHANG);
use Time::HiRes qw(sleep);

use Spinstress::Json qw(from_json);
use Spinstress::System qw(read_file write_file find_program spawn);

my $POLL_SECONDS = 0.1;

# bpftrace spends most of its start-up on the kernel's type information, which
# our programs do not use, and on a saturated machine the server pays for that.
# This is a BTF file with no types.  Without a PATH, it does not start a C
# compiler to look for headers either.
my $NO_TYPES = pack('S C C L5', 0xeB9F, 1, 0, 24, 0, 0, 0, 1) . "\0";

sub _guard
{
	my ($lifeline, $command, %option) = @_;
	my $child = spawn($command, %option);

	local @SIG{qw(INT TERM HUP)} = ('IGNORE') x 3;
	local $SIG{CHLD} = sub { };
	vec(my $bits = '', fileno $lifeline, 1) = 1;
	while (waitpid($child, WNOHANG) == 0)
	{
		kill 'KILL', $child if select(my $ready = $bits, undef, undef, 1) > 0;
	}
	return POSIX::_exit($? ? 1 : 0);
}

sub _run_guarded
{
	my ($program, $env, $tick) = @_;
	my %files = (stdout => File::Temp->new, stderr => File::Temp->new);

	pipe my $listen, my $lifeline or die "could not create a pipe: $!\n";
	my $guard = fork // die "could not fork: $!\n";
	if (!$guard)
	{
		close $lifeline;
		eval { _guard($listen, [ find_program('bpftrace'), qw(-f json -e), $program ], %files, env => { %ENV, %$env }); 1 } or POSIX::_exit(1);
	}

	my $finished = eval {
		while (waitpid($guard, WNOHANG) == 0) { $tick->(); sleep $POLL_SECONDS }
		1;
	};
	my $error = $@;
	close $lifeline;
	waitpid $guard, 0 unless $finished;
	die $error unless $finished;
	return map { read_file($files{$_}->filename) } qw(stdout stderr);
}

# Returns the program's maps by name, without their "@".  The program must set
# @ended as it exits: bpftrace complains of harmless things, so that is how we
# tell that it worked.  $tick is called now and then meanwhile.
sub run
{
	my ($program, $tick) = @_;
	my $types = File::Temp->new;
	my $complaints;

	write_file($types->filename, $NO_TYPES);

	# Some versions may insist on the real type information.
	for my $env ({ BPFTRACE_BTF => $types->filename, PATH => '/nonexistent' }, {})
	{
		(my $output, $complaints) = _run_guarded($program, { %$env, BPFTRACE_MAP_KEYS_MAX => 65_536, BPFTRACE_MAX_MAP_KEYS => 65_536 }, $tick);

		my %maps = map { %{ $_->{data} } } grep { $_->{type} eq 'map' } map { eval { from_json($_) } // () } $output =~ /^(\{.*)/mg;
		return { map { (substr($_, 1) => $maps{$_}) } keys %maps } if $maps{'@ended'};
	}

	$complaints =~ s/^.*RLIMIT_MEMLOCK.*\n//mg;
	die "bpftrace could not attach. It needs a kernel with BPF, perf events and uprobes (CONFIG_BPF_SYSCALL, "
	  . "CONFIG_BPF_EVENTS, CONFIG_UPROBE_EVENTS) that is not locked down, and in a container, CAP_BPF and CAP_PERFMON. It said:\n"
	  . ($complaints || "nothing\n");
}

1;
