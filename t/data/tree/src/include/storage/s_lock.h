/*
 * A stand-in for the server's header, with the outline that "spinstress patch" looks for.  It
 * counts what a waiter does.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define Min(a, b) ((a) < (b) ? (a) : (b))
#define Max(a, b) ((a) > (b) ? (a) : (b))
#define unlikely(condition) (condition)
#define PG_UINT32_MAX UINT32_MAX
#define __sync_lock_test_and_set(word, value) (atomics++, *(word))

typedef uint8_t uint8;
typedef uint32_t uint32;
typedef uint64_t uint64;
typedef int slock_t;

static long atomics, pauses;

/* With "sequence" as its first argument, a program prints what t/modules/delays.c does. */
static bool prints_sequence;
static long printed_pauses;

/* The delay instructions since the last call make one pause. */
static inline void
end_pause(void)
{
	if (prints_sequence && pauses > printed_pauses)
		printf("pause=%ld ", pauses - printed_pauses);
	printed_pauses = pauses;
}

#ifdef __x86_64__
#define HAS_TEST_AND_SET
#define TAS(lock) tas(lock)
/* This comment is about reading first. */
#define TAS_SPIN(lock) (*(lock) ? 1 : TAS(lock))
static inline int tas(volatile slock_t *word) { atomics += 1; __asm__("# lock xchgb\n"); return *word; }
#define SPIN_DELAY() spin_delay()
static inline void spin_delay(void) { pauses++; __asm__("# rep nop\n"); }
#endif

#if defined(__arm__) || defined(__aarch64__)
#define HAS_TEST_AND_SET
#define TAS(lock) tas(lock)
static inline int tas(volatile slock_t *word) { return __sync_lock_test_and_set(word, 1); }
#define S_UNLOCK(word)
#define TAS_SPIN(lock) (*(lock) ? 1 : TAS(lock))
#define SPIN_DELAY() spin_delay()
static inline void spin_delay(void) { pauses++; __asm__("// isb\n"); }
#endif

#if !defined(S_LOCK)
#define S_LOCK(word) (TAS(word) ? s_lock(word, "") : 0)
#endif
#if !defined(TAS_SPIN)
#define TAS_SPIN(word) TAS(word)
#endif
#if !defined(SPIN_DELAY)
#define SPIN_DELAY() 0
#endif

#define DEFAULT_SPINS_PER_DELAY 100

typedef struct
{
	int			spins, delays;
	int			cur_delay;
} SpinDelayStatus;

static inline void
init_spin_delay(SpinDelayStatus *status)
{
	status->spins = status->delays = 0;
	status->cur_delay = 0;
}
