/*
 * A stand-in for the server's file.  As a program, it waits for a lock that is never released, in
 * s_lock() or, given an argument, in a loop like that of a buffer header.  It prints what it has
 * done by the time that it finds the lock stuck.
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

void finish_spin_delay(SpinDelayStatus *status);

int
sched_yield(void)
{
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
	first_sleep = usec;
	if (++sleeps == NUM_DELAYS / 10)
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

int
main(int argc, char **argv)
{
	SpinDelayStatus wait;
	slock_t word = 1;

	for (init_spin_delay(&wait); argc > 1;)
		perform_spin_delay(&wait);
	return 1 + S_LOCK(&word);
}
