/*-------------------------------------------------------------------------
 *
 * faults.c
 *	  The signal handlers that log an access to a closed page, and let it happen.
 *
 * The handler for SIGSEGV opens the page, and returns to the instruction.  After that one
 * instruction, the handler for SIGTRAP closes the page again.  All other signals are blocked in
 * between, since their handlers may write to shared memory too.  alias.c has a shortcut.
 *
 * The handlers call dladdr() and backtrace(), which take no lock but the loader's recursive one,
 * and allocate nothing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "profile/lines/write_log.h"

#if CAN_COUNT_WRITES

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

#include "profile/lines/step.h"

/* The instruction that is being let through. */
typedef struct Step
{
	uintptr_t address;
	bool on_several_pages;
	sigset_t newly_blocked;
} Step;

static Step CurrentStep;

/* The thread that makes that step; 0 if none does.  An extension may have several. */
static pg_atomic_uint64 SteppingThread;

static struct sigaction PreviousSegv;
static struct sigaction PreviousTrap;

/* The code of the C library, and that of the library with the semaphores, which may be the same. */
static Mapping LibraryCode;
static Mapping SemaphoreCode;

static bool
IsStepping(void)
{
	return pg_atomic_read_u64(&SteppingThread) == (uint64) pthread_self();
}

static void
AwaitOtherThreads(void)
{
	uint64 none = 0;

	while (!pg_atomic_compare_exchange_u64(&SteppingThread, &none, (uint64) pthread_self()))
	{
		none = 0;
		sched_yield();
	}
}

static void
LetOtherThreadsStep(void)
{
	(void) pg_atomic_exchange_u64(&SteppingThread, 0);
}

/* Deal with a signal that we have not caused, as the process would have without us. */
static void
PassOn(const struct sigaction *previous, int number, siginfo_t *info, void *context)
{
	if (previous->sa_handler == SIG_DFL || previous->sa_handler == SIG_IGN)
	{
		sigaction(number, previous, NULL);
		raise(number);
	}
	else if ((previous->sa_flags & SA_SIGINFO) != 0)
		previous->sa_sigaction(number, info, context);
	else
		previous->sa_handler(number);
}

/* A write in memcpy() or the like counts as one of its caller's. */
static int
WriterOf(const FaultingInstruction *instruction)
{
	const void *code = instruction->code;

	if (MyWritePhase != PHASE_WRITES)
		return 0;
	if (instruction->in_helper || MappingContains(&LibraryCode, (uintptr_t) code))
		return FindCallingWriter(instruction->return_address);
	return FindWriter(code, NULL);
}

/* Log each cache line that an instruction accesses.  Returns false if the phase is over. */
static bool
LogInstruction(const Mapping *mapping, const FaultingInstruction *instruction)
{
	uintptr_t end = Min(instruction->start + instruction->length, mapping->end);
	int writer = WriterOf(instruction);

	for (uintptr_t address = instruction->start; address < end;
		 address = TYPEALIGN(LINE_BYTES, address + 1))
		if (!LogAccess(mapping, address, writer, instruction->atomic))
			return false;
	return true;
}

/* Log an access, and prepare for making it.  Returns true if that is to be done in a step. */
static bool
LetHappen(const Mapping *mapping, uintptr_t address, ucontext_t *context)
{
	FaultingInstruction instruction = DescribeFault(context, address);
	bool stays_open;

	if (MyWritePhase == PHASE_OFF || !LogInstruction(mapping, &instruction))
		Unprotect();

	/*
	 * A semaphore or a mutex first looks at its word, and may then pass that to the kernel, which
	 * has to be able to read it.  So in the second phase its page stays open, and we miss some
	 * reads.
	 */
	stays_open = MyWritePhase == PHASE_OFF ||
				 (MyWritePhase == PHASE_READS &&
				  MappingContains(&SemaphoreCode, (uintptr_t) instruction.code));
	if (!stays_open && AccessThroughAlias(context, address))
		return false;

	OpenPages(address, 1);
	if (stays_open)
		return false;
	if (BeginStep(context))
		return true;

	/* A count that lacks some writes would be wrong. */
	if (MyWritePhase == PHASE_WRITES)
	{
		Log->stop = STOP_INSTRUCTION;
		Unprotect();
	}
	return false;
}

static void
HandleAccess(const Mapping *mapping, uintptr_t address, ucontext_t *context)
{
	/* An instruction has a fault for each of its pages. */
	if (IsStepping())
	{
		OpenPages(address, 1);
		CurrentStep.on_several_pages = true;
		return;
	}

	AwaitOtherThreads();
	if (!LetHappen(mapping, address, context))
	{
		LetOtherThreadsStep();
		return;
	}

	/* The context has room for fewer signals than a sigset_t has, so we set them one by one. */
	CurrentStep = (Step){.address = address};
	for (int number = 1; number < NSIG; number++)
		if (number != SIGSEGV && number != SIGTRAP && !sigismember(&context->uc_sigmask, number))
		{
			sigaddset(&CurrentStep.newly_blocked, number);
			sigaddset(&context->uc_sigmask, number);
		}
}

static void
HandleSegv(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	uintptr_t address = (uintptr_t) info->si_addr;
	const Mapping *mapping = info->si_code == SEGV_ACCERR ? FindProtected(address) : NULL;

	if (mapping)
		HandleAccess(mapping, address, context);
	else
		PassOn(&PreviousSegv, number, info, context);
	errno = saved_errno;
}

static void
HandleTrap(int number, siginfo_t *info, void *argument)
{
	ucontext_t *context = argument;
	int saved_errno = errno;

	if (!IsStepping())
	{
		PassOn(&PreviousTrap, number, info, context);
		return;
	}

	EndStep(context);
	if (CurrentStep.on_several_pages)
		CloseAllPages();
	else
		ClosePages(CurrentStep.address, 1);
	for (int blocked = 1; blocked < NSIG; blocked++)
		if (sigismember(&CurrentStep.newly_blocked, blocked))
			sigdelset(&context->uc_sigmask, blocked);
	LetOtherThreadsStep();
	errno = saved_errno;
}

static void
Install(int number, void (*handler)(int, siginfo_t *, void *), struct sigaction *previous)
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
	struct sigaction found;

	sigfillset(&action.sa_mask);
	sigaction(number, &action, &found);
	if (found.sa_sigaction != handler)
		*previous = found;
}

/* Call this before any page is closed. */
void
CatchFaults(void)
{
	if (LibraryCode.end == 0)
	{
		LibraryCode = ReadMapping((uintptr_t) memcpy);
		SemaphoreCode = ReadMapping((uintptr_t) sem_wait);
		MapAlias();
	}

	/* The kernel kills a process that has a fault while its signal is blocked, as in a handler. */
	for (int number = 1; number < NSIG; number++)
	{
		struct sigaction action;

		if (number == SIGSEGV || number == SIGTRAP || sigaction(number, NULL, &action) != 0)
			continue;
		if (!sigismember(&action.sa_mask, SIGSEGV) && !sigismember(&action.sa_mask, SIGTRAP))
			continue;
		sigdelset(&action.sa_mask, SIGSEGV);
		sigdelset(&action.sa_mask, SIGTRAP);
		sigaction(number, &action, NULL);
	}
	Install(SIGSEGV, HandleSegv, &PreviousSegv);
	Install(SIGTRAP, HandleTrap, &PreviousTrap);
}

#else

void
CatchFaults(void)
{
}

#endif
