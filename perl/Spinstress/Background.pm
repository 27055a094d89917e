package Spinstress::Background;

# Runs some code in a child process, which is ended when this object is destroyed or this process dies.

use strict;
use warnings;

use Spinstress::Json qw(from_json to_json);
use Spinstress::ParentDeathSignal;
use Spinstress::System qw(reap);

# Start the code.  Its result is passed back as JSON, so it must be something that JSON can hold.
sub new
{
	my ($class, $code) = @_;
	my $death_signal = Spinstress::ParentDeathSignal->new;

	pipe my $from, my $to or die "could not create a pipe: $!\n";
	my $pid = fork // die "could not fork: $!\n";
	if (!$pid)
	{
		$death_signal->close_parents_end;
		my $result = eval { +{ value => $code->() } } // { error => "$@" };
		print {$to} to_json($result);
		exit 0;
	}
	$death_signal->set_target($pid, 'KILL');
	return bless { owner => $$, pid => $pid, from => $from, death_signal => $death_signal }, $class;
}

sub signal
{
	my ($self, $signal) = @_;
	return $self->{pid} && kill $signal, $self->{pid};
}

# Wait for the code to finish and return its result.  If it died, die with the same error.
sub value
{
	my ($self) = @_;
	my $output = join '', readline $self->{from};
	my $status = reap(delete $self->{pid});
	my $result = $status == 0 ? from_json($output) : { error => "a child process ended with status $status\n" };

	return $result->{value} // die $result->{error};
}

sub DESTROY
{
	my ($self) = @_;
	return unless $self->{pid} && $self->{owner} == $$;

	local ($?, $!) = (0, 0);
	close $self->{from};
	kill 'TERM', $self->{pid};
	reap($self->{pid});
	return;
}

1;
