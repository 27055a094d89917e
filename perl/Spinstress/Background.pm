package Spinstress::Background;

# Calls some code in a process of its own, which cannot outlive this object.

use strict;
use warnings;

use Spinstress::Json qw(from_json to_json);
use Spinstress::ParentDeathSignal;
use Spinstress::System qw(reap);

# The code has to return something that JSON can hold.
sub new
{
	my ($class, $code) = @_;
	my $tether = Spinstress::ParentDeathSignal->new;

	pipe my $from, my $to or die "could not create a pipe: $!\n";
	my $pid = fork // die "could not fork: $!\n";
	if (!$pid)
	{
		$tether->let_go;
		print {$to} to_json(eval { +{ value => $code->() } } // { error => "$@" });
		exit 0;
	}
	$tether->tie_to($pid, 'KILL');
	return bless { owner => $$, pid => $pid, from => $from, tether => $tether }, $class;
}

sub signal
{
	my ($self, $signal) = @_;
	return $self->{pid} && kill $signal, $self->{pid};
}

# Wait for the code's value, or die of its error.
sub value
{
	my ($self) = @_;
	my $output = join '', readline $self->{from};
	my $status = reap(delete $self->{pid});
	my $result = $status == 0 ? from_json($output) : { error => "a process of ours ended with status $status\n" };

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
