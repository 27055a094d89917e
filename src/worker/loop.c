/*-------------------------------------------------------------------------
 *
 * loop.c
 *	  The copies of the measured loop for one lock.
 *
 * This file is compiled once for each file in locks/, with that file included
 * ahead of it, so that the compiler can inline the lock's protocol.  For cas.c,
 * the Makefile also renames MyLock to Lock_cas, and the loop becomes Lock_cas_loop.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "worker/measured_loop.h"

#ifndef EACH_VARIANT
#define EACH_VARIANT(macro) macro(0)
#endif

#define WRITERS(n, part) (MyLock.variants ? MyLock.variants[n].part : MyLock.protocol.part)
#define READERS(n, part) (MyLock.read_protocol.try ? MyLock.read_protocol.part : WRITERS(n, part))

#define PASTE(a, b) a##b
#define NAME(lock, suffix) PASTE(lock, suffix)

#define DEFINE_NAMED_COPY(name, n) \
	DEFINE_LOOP(name, WRITERS(n, try), WRITERS(n, wait), WRITERS(n, release), READERS(n, try), \
				READERS(n, wait), READERS(n, release), MyLock.increment)
#define DEFINE_COPY(n) DEFINE_NAMED_COPY(NAME(MyLock, _##n), n);
#define LIST_COPY(n) NAME(MyLock, _##n),
#define MyLoop NAME(MyLock, _loop)

EACH_VARIANT(DEFINE_COPY)

extern uint64 MyLoop(LoopState *loop, uint64 iters);

uint64
MyLoop(LoopState *loop, uint64 iters)
{
	static const LoopFunction copies[] = {EACH_VARIANT(LIST_COPY)};
	int variant = MyLock.variants ? MyLock.choose_variant(OptionsOf(&loop->waiter)) : 0;

	return copies[variant](loop, iters);
}
