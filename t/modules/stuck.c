/*-------------------------------------------------------------------------
 *
 * stuck.c
 *	  A program that waits for ever for a spinlock, in code that is laid out as
 *	  link-time optimisation leaves the server's.
 *
 * There is no pg_usleep().  The delay sleeps by the function that BY_SELECT or BY_POLL
 * choose, or else by nanosleep().  With SPLIT, it does so in a function of its own.
 *
 *-------------------------------------------------------------------------
 */
#include <poll.h>
#include <sys/select.h>
#include <time.h>

#define SLEEP_US 20000

#ifdef SPLIT
#define INLINING __attribute__((noinline))
#else
#define INLINING inline __attribute__((always_inline))
#endif

/* The probes look for this layout on the stack. */
typedef struct Wait
{
	int spins;
	int sleeps;
	int length;
	const char *file;
	int line;
	const char *function;
} Wait;

extern void perform_spin_delay(Wait *wait);
extern void s_lock(volatile char *lock, const char *file, int line, const char *function);

static INLINING void
Sleep(Wait *wait)
{
#if defined(BY_SELECT)
	select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = SLEEP_US});
#elif defined(BY_POLL)
	poll(NULL, 0, SLEEP_US / 1000);
#else
	nanosleep(&(struct timespec){.tv_nsec = SLEEP_US * 1000L}, NULL);
#endif
	wait->spins = 0;
}

__attribute__((noinline)) void
perform_spin_delay(Wait *wait)
{
	if (++wait->spins > 100)
		Sleep(wait);
}

__attribute__((noinline)) void
s_lock(volatile char *lock, const char *file, int line, const char *function)
{
	Wait wait = {.file = file, .line = line, .function = function};

	while (*lock)
		perform_spin_delay(&wait);
}

int
main(void)
{
	static volatile char lock = 1;

	s_lock(&lock, __FILE__, __LINE__, __func__);
	return 0;
}
