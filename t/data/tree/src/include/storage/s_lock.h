/* A stand-in for the server's header, whose macros count what a waiter does. */
extern long reads, atomics, pauses;

typedef int slock_t;

#define TAS(lock) (atomics++, *(lock))
#define TAS_SPIN(lock) (reads++, *(lock) ? 1 : TAS(lock))
#define SPIN_DELAY() (pauses++)
#define S_LOCK(lock) \
	(TAS(lock) ? s_lock((lock), "", 0, "") : 0)
