/*-------------------------------------------------------------------------
 *
 * step.h
 *	  Lets a process that is in a signal handler run one instruction, and then raises SIGTRAP.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_STEP_H
#define SPINSTRESS_STEP_H

#include <ucontext.h>

/* The instruction that has had a fault. */
typedef struct FaultingInstruction
{
	const void *code;
	const void *return_address; /* of its function, provided that this calls no other */
	bool atomic;
	bool in_helper;	 /* its function does nothing but this operation */
	uintptr_t start; /* of the bytes that it accesses */
	size_t length;	 /* 1, unless it fills or copies a whole range */
} FaultingInstruction;

extern FaultingInstruction DescribeFault(const ucontext_t *context, uintptr_t address);
extern bool BeginStep(ucontext_t *context);
extern void EndStep(ucontext_t *context);

#endif /* SPINSTRESS_STEP_H */
