/*
 * A stand-in for the server's file, with the names that "spinstress patch" builds on.  As a
 * program, it waits once for a free lock, and then for one that is never released.  It
 * prints what it has done by the time that it finds the lock stuck.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../../include/storage/s_lock.h"

#define Min(a, b) ((a) < (b) ? (a) : (b))
#define MIN_DELAY_USEC 1000
#define SLEEPS_UNTIL_STUCK 100
#define init_spin_delay(status, ...) (*(status) = (SpinDelayStatus){0})

typedef uint32_t uint32;
typedef uint64_t uint64;
typedef struct { int spins, delays, cur_delay; } SpinDelayStatus;

static int spins_per_delay = 50;
long reads, atomics, pauses, yields, adaptions, first_sleep;

int
sched_yield(void)
{
	return yields++ < 0;
}

void
perform_spin_delay(SpinDelayStatus *wait)
{
	SPIN_DELAY();
	if (++wait->spins < spins_per_delay)
		return;
	wait->spins = 0;
	first_sleep = wait->cur_delay ? wait->cur_delay : MIN_DELAY_USEC;
	if (++wait->delays < SLEEPS_UNTIL_STUCK)
		return;
	printf("reads %ld atomics %ld delays %ld yields %ld adaptions %ld first_sleep %ld\n",
		   reads, atomics, pauses, yields, adaptions, first_sleep);
	exit(0);
}

#define finish_spin_delay(status) (adaptions++)

int
s_lock(volatile slock_t *lock, const char *a, int b, const char *c)
{
	SpinDelayStatus wait;

	init_spin_delay(&wait, a, b, c);
	while (TAS_SPIN(lock))
	{
		perform_spin_delay(&wait);
	}
	finish_spin_delay(&wait);
	return wait.delays;
}

int
main(void)
{
	slock_t word = 0;

	s_lock(&word, "", 0, "");
	reads = atomics = pauses = yields = 0;
	word = 1;
	return 1 + S_LOCK(&word);
}
