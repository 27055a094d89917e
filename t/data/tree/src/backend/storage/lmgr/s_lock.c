/*
 * A stand-in for the server's file.  As a program, it waits for a lock that is never released, in
 * s_lock() or, given an argument, in a loop like that of a buffer header.  It prints what it has
 * done by the time that it finds the lock stuck.  After the argument "sequence", it instead makes
 * a wait for each further argument, which says for how many delays the lock stays busy.
 *
 * When waiting for a contended spinlock it spins.  How long it spins adapts.
 *
 * The first delay is 1 msec.
 *
 * A real server is stuck after 2 or so minutes.
 */
#include "postgres.h"

#define MIN_SPINS_PER_DELAY 10
#define MAX_SPINS_PER_DELAY 1000
#define NUM_DELAYS 1000
#define MIN_DELAY_USEC 1000
#define MAX_DELAY_USEC 1000000

static int spins_per_delay = DEFAULT_SPINS_PER_DELAY;
static long yields, sleeps, first_sleep;
static SpinDelayStatus *current;
static slock_t word = 1;
static long held_until;

void finish_spin_delay(SpinDelayStatus *status);

int
sched_yield(void)
{
	end_pause();
	if (prints_sequence)
		printf("yield ");
	return yields++ < 0;
}

static void
s_lock_stuck(void)
{
	finish_spin_delay(current);
	printf("atomics %ld delays %ld yields %ld first_sleep %ld spins %d\n",
		   atomics, pauses, yields, first_sleep, spins_per_delay);
	exit(0);
}

/* A tenth of the server's sleeps are enough to see. */
static void
pg_usleep(long usec)
{
	end_pause();
	if (sleeps++ == 0)
		first_sleep = usec;
	if (prints_sequence)
		printf("sleep=%ld ", usec);
	else if (sleeps == NUM_DELAYS / 10)
		current->delays = NUM_DELAYS;
}

void
perform_spin_delay(SpinDelayStatus *status)
{
	SPIN_DELAY();
	current = status;
	if (++status->spins >= spins_per_delay)
	{
		if (++status->delays > NUM_DELAYS)
			s_lock_stuck();
		if (status->cur_delay == 0)
			status->cur_delay = MIN_DELAY_USEC;
		pg_usleep(status->cur_delay);
		status->cur_delay += random() % (status->cur_delay + 1);
		if (status->cur_delay > MAX_DELAY_USEC)
			status->cur_delay = MIN_DELAY_USEC;
		status->spins = 0;
	}
}

void
finish_spin_delay(SpinDelayStatus *status)
{
	if (status->cur_delay == 0)
		spins_per_delay = Min(spins_per_delay + 100, MAX_SPINS_PER_DELAY);
	else
		spins_per_delay = Max(spins_per_delay - 1, MIN_SPINS_PER_DELAY);
}

/* Play the holder, between a waiter's delay and its next attempt. */
static void
after_delay(void)
{
	end_pause();
	if (prints_sequence && pauses >= held_until)
		word = 0;
}

#define perform_spin_delay(status) (perform_spin_delay(status), after_delay())

static int
s_lock(volatile slock_t *lock, const char *place)
{
	SpinDelayStatus wait;

	init_spin_delay(&wait);
	while (TAS_SPIN(lock))
	{
		perform_spin_delay(&wait);
	}
	finish_spin_delay(&wait);
	return wait.delays;
}

/* Each wait begins as if the fast path had just failed. */
static int
print_sequence(char **holds)
{
	prints_sequence = true;
	for (; *holds; holds++)
	{
		held_until = pauses + atol(*holds);
		word = held_until > pauses;
		s_lock(&word, "");
		printf("acquired\n");
	}
	return 0;
}

int
main(int argc, char **argv)
{
	SpinDelayStatus wait;

	if (argc > 1 && strcmp(argv[1], "sequence") == 0)
		return print_sequence(argv + 2);
	for (init_spin_delay(&wait); argc > 1;)
		perform_spin_delay(&wait);
	return 1 + S_LOCK(&word);
}
