/*-------------------------------------------------------------------------
 *
 * instructions.h
 *	  All of the inline assembly: delay instructions and busy work.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_INSTRUCTIONS_H
#define SPINSTRESS_INSTRUCTIONS_H

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "port/compat.h"

#if defined(__x86_64__) || defined(__i386__)
#define ON_X86 1
#else
#define ON_X86 0
#endif

#ifdef __aarch64__
#define ON_ARM64 1
#else
#define ON_ARM64 0
#endif

typedef enum Delay
{
	DELAY_CPU,
	DELAY_NONE,
	DELAY_PAUSE,
	DELAY_ISB,
	DELAY_SB,
	DELAY_ARM_YIELD,
	DELAY_WFE
} Delay;

#define DELAY_KINDS (DELAY_WFE + 1)

static inline bool
HaveSb(void)
{
#if defined(__aarch64__) && defined(__linux__)
	/* Bit 29 is HWCAP_SB, which older C libraries do not name. */
	return (getauxval(AT_HWCAP) & (1UL << 29)) != 0;
#else
	return false;
#endif
}

/* Return why this CPU cannot execute a delay, or NULL if it can. */
static inline const char *
DelayUnavailable(Delay delay)
{
	if (delay == DELAY_CPU || delay == DELAY_NONE)
		return NULL;
	if (delay == DELAY_PAUSE)
		return ON_X86 ? NULL : "needs an x86 CPU";
	if (delay == DELAY_SB)
		return HaveSb() ? NULL : "needs Linux on an ARM64 CPU that has SB";
	return ON_ARM64 ? NULL : "needs an ARM64 CPU";
}

/*
 * Execute one delay while waiting for the four bytes at "word" to change from
 * "busy".  Only WFE looks at them.
 */
static pg_always_inline void
ExecuteDelay(Delay delay, const volatile void *word, uint32 busy)
{
	switch (delay)
	{
		case DELAY_CPU:
			SERVER_SPIN_DELAY();
			break;
#if ON_X86
		case DELAY_PAUSE:
			__asm__ __volatile__("pause");
			break;
#endif
#if ON_ARM64
		case DELAY_ISB:
			__asm__ __volatile__("isb");
			break;
		case DELAY_SB:
			/* By number: assemblers know SB only from ARMv8.5 on. */
			__asm__ __volatile__(".inst 0xd50330ff");
			break;
		case DELAY_ARM_YIELD:
			__asm__ __volatile__("yield");
			break;
		case DELAY_WFE:

			/*
			 * Use up any stale event, then arm the exclusive monitor, so that
			 * the next store to the word sends a new one.  Interrupts and the
			 * kernel's event stream also end the wait.
			 */
			__asm__ __volatile__("sevl\n"
								 "wfe\n"
								 "ldxr w16, [%0]\n"
								 "cmp w16, %w1\n"
								 "b.ne 1f\n"
								 "wfe\n"
								 "1:" ::"r"(word),
								 "r"(busy)
								 : "x16", "cc", "memory");
			break;
#endif
		default:
			break;
	}
}

/*
 * Call function(..., delay) with the delay as a constant, so that each delay
 * gets its own copy of an always-inline loop, with no choice left inside it.
 */
#define DELAY_CASE(constant, delay, function, ...) \
	(delay) == (constant) ? function(__VA_ARGS__, constant):

#if ON_X86
#define NATIVE_DELAY_CASES(...) DELAY_CASE(DELAY_PAUSE, __VA_ARGS__)
#elif ON_ARM64
#define NATIVE_DELAY_CASES(...) \
	DELAY_CASE(DELAY_ISB, __VA_ARGS__) \
	DELAY_CASE(DELAY_SB, __VA_ARGS__) \
	DELAY_CASE(DELAY_ARM_YIELD, __VA_ARGS__) \
	DELAY_CASE(DELAY_WFE, __VA_ARGS__)
#else
#define NATIVE_DELAY_CASES(...)
#endif

#define CALL_WITH_DELAY(delay, function, ...) \
	(DELAY_CASE(DELAY_CPU, delay, function, __VA_ARGS__) \
		 NATIVE_DELAY_CASES(delay, function, __VA_ARGS__) function(__VA_ARGS__, DELAY_NONE))

/* A multiplication that the compiler can neither remove nor merge with the next. */
static pg_always_inline uint64
MultiplyOnce(uint64 value)
{
	value *= value;
	__asm__ __volatile__("" : "+r"(value));
	return value;
}

#endif /* SPINSTRESS_INSTRUCTIONS_H */
