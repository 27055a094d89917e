/*-------------------------------------------------------------------------
 *
 * step.h
 *	  The ways to let an instruction run that has had a fault on a closed page.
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

/* alias.c */
extern void MapAlias(void);
extern bool AccessThroughAlias(ucontext_t *context, uintptr_t address);

/* step.c */
extern FaultingInstruction DescribeFault(const ucontext_t *context, uintptr_t address);
extern bool BeginStep(ucontext_t *context);
extern void EndStep(ucontext_t *context);

#endif /* SPINSTRESS_STEP_H */
