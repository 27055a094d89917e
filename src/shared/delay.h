/*-------------------------------------------------------------------------
 *
 * delay.h
 *	  Delay instructions as locks use them: chosen by an option, and repeated.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_DELAY_H
#define SPINSTRESS_DELAY_H

#include "shared/lock.h"

extern const char *const DelayNames[]; /* indexed by Delay; ends with NULL */

/* The entry in a table of options for a field of type Delay. */
#define DELAY_OPTION(offset) \
	{ \
		"delay", offset, OPTION_WORD, DelayNames, \
			.description = "Instruction executed between attempts; cpu is the server's own" \
	}

extern bool RepeatDelay(const Waiter *me, Delay delay, const volatile void *word, uint32 busy,
						uint32 count);

#endif /* SPINSTRESS_DELAY_H */
