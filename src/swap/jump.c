/*-------------------------------------------------------------------------
 *
 * jump.c
 *	  Sends the server's calls of s_lock() to us, and proves that they arrive.
 *
 * The postmaster overwrites the start of s_lock() in its own memory, before it has any
 * children.  They inherit the change by fork(), and the file on disk stays as it is.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "storage/condition_variable.h"
#include "utils/timeout.h"

#include "swap/board.h"

#define PROOF_MS 2

/* Each jump begins with a landing pad, for a CPU that checks the targets of indirect calls. */
#if !HAVE_SERVER_TAS
#define NO_JUMP "its spinlocks are not built on the TAS macro"
#elif defined(__x86_64__)
static const uint8 Jump[] = {
	0xf3, 0x0f, 0x1e, 0xfa,			   /* endbr64 */
	0xff, 0x25, 0x00, 0x00, 0x00, 0x00 /* jmp to the address that follows */
};
#elif defined(__AARCH64EL__)
static const uint32 Jump[] = {
	0xd503245f, /* bti c */
	0x58000050, /* ldr x16, the address that follows */
	0xd61f0200	/* br x16 */
};
#else
#define NO_JUMP "its CPU is neither x86-64 nor ARM64"
#endif

/* Returns why it cannot be done, or NULL once it is. */
const char *
RedirectSLock(void)
{
#ifdef NO_JUMP
	return NO_JUMP;
#else
	uintptr_t target = (uintptr_t) SwappedSLock;
	char *entry = (char *) s_lock;
	char *end = entry + sizeof(Jump) + sizeof(target);
	char *page = (char *) TYPEALIGN_DOWN(sysconf(_SC_PAGESIZE), entry);

	/* The page stays executable, so that a system which forbids this refuses before any harm. */
	if (mprotect(page, end - page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return "this system does not let a process change its own code";

	memcpy(entry, Jump, sizeof(Jump));
	memcpy(entry + sizeof(Jump), &target, sizeof(target));
	__builtin___clear_cache(entry, end);
	(void) mprotect(page, end - page, PROT_READ | PROT_EXEC);
	return NULL;
#endif
}

static ConditionVariable Bait;

static void
ReleaseBait(void)
{
	SpinLockInit(&Bait.mutex);
}

/*
 * Have the server's own compiled code wait for a spinlock, which a timer releases.  If
 * the compiler has inlined s_lock() there, or a patch does without it, we never hear of
 * the wait.  We try again with a longer timer, in case it went off before the wait began.
 */
bool
ServerReachesUs(void)
{
	TimeoutId timer = RegisterTimeout(USER_TIMEOUT, ReleaseBait);
	int64 before = MySlot->waits;

	for (int ms = PROOF_MS; ms < 1000 && MySlot->waits == before; ms *= 4)
	{
		ConditionVariableInit(&Bait);
		SpinLockAcquire(&Bait.mutex);
		enable_timeout_after(timer, ms);
		ConditionVariableSignal(&Bait);
	}
	return MySlot->waits > before;
}
