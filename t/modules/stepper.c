/*-------------------------------------------------------------------------
 *
 * stepper.c
 *	  Runs a lock one instruction at a time, so that no test of it depends on timing.
 *
 * It is part of the library of probe.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>

#include "options/strategy.h"
#include "port/futex_calls.h"
#include "sql/arguments.h"
#include "shared/rows.h"
#include "worker/measured_loop.h"

#if defined(__x86_64__) && defined(__linux__)

PG_FUNCTION_INFO_V1(probe_wait);

#define TRAP_FLAG 0x100

/* The state of src/locks/handoff.c. */
typedef struct Handoff
{
	uint32 word;
	uint16 releases;
	uint8 requester;
	bool sleepers;
} Handoff;

static pg_atomic_uint32 WaitPhase;
static volatile int StepsLeft;
static volatile int Pauses;
static volatile int Wakes;
static volatile Handoff *State;
static const char *Holder;
static CacheLine Nodes[2]; /* for mcs: ours, and that of the process that we play */

/* Is this futex operation on the lock the next instruction? */
static bool
CallsFutex(const greg_t *registers, int operation)
{
	return memcmp((const void *) registers[REG_RIP], "\x0f\x05", 2) == 0 &&
		   registers[REG_RAX] == SYS_futex && registers[REG_RDI] == (greg_t) State &&
		   (int) registers[REG_RSI] == operation;
}

/* Play the other process between two of our instructions.  It never wakes anybody. */
static void
PlayHolder(bool slept)
{
	State->releases += strcmp(Holder, "racing") == 0 || (slept && *Holder);
	if (slept && strcmp(Holder, "leaving") == 0)
		State->word = 0;
	if (slept && strcmp(Holder, "greedy") == 0 && State->requester)
		State->word = 2;
	if (strcmp(Holder, "unlinked") == 0 && State->word == 1)
		State->word = 2;
}

static void
CountStep(int signal, siginfo_t *info, void *context)
{
	static bool sleeping;
	greg_t *registers = ((ucontext_t *) context)->uc_mcontext.gregs;

	Pauses += memcmp((const void *) registers[REG_RIP], "\xf3\x90", 2) == 0;
	Wakes += CallsFutex(registers, FUTEX_WAKE);
	PlayHolder(sleeping);
	sleeping = CallsFutex(registers, FUTEX_WAIT) && StepsLeft > 1;
	if (--StepsLeft <= 0)
	{
		pg_atomic_write_u32(&WaitPhase, PHASE_STOPPED);
		registers[REG_EFL] &= ~TRAP_FLAG;
	}
}

static void
StartStepping(int signal, siginfo_t *info, void *context)
{
	struct sigaction action = {.sa_sigaction = CountStep, .sa_flags = SA_SIGINFO};

	sigaction(SIGTRAP, &action, NULL);
	((ucontext_t *) context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

/*
 * probe_wait(strategy, state, steps, holder, marks) tries for a lock in this
 * state, one instruction at a time, and stops after so many.  With "marks", the
 * first word of the state goes up by one between the first attempt and the wait.
 *
 * The holder of handoff is "racing" if it takes the lock again and again.  While we
 * sleep, it is "leaving" if it releases the lock, and "greedy" if it takes it
 * again at once, unless it has had to hand it over.
 *
 * For mcs, "unlinked" is a successor that joins the queue as soon as we have the
 * lock, and is preempted before it can link itself to our node.
 */
Datum
probe_wait(PG_FUNCTION_ARGS)
{
	struct sigaction action = {.sa_sigaction = StartStepping, .sa_flags = SA_SIGINFO};
	bytea *state = PG_GETARG_BYTEA_P_COPY(1);
	StressLock *lock = palloc0(sizeof(CacheLine));
	Request request = {0};
	uint32 heartbeat = 0;
	LoopState loop = {
		.waiter.phase = &WaitPhase,
		.locks = lock,
		.stride = sizeof(CacheLine),
		.waiter.heartbeat = PG_GETARG_BOOL(4) ? (uint32 *) lock->state : &heartbeat,
	};
	StressRow row = {0};
	uint64 acquired;

	(void) ParseRequest(TextArg(fcinfo, 0, "strategy"), "", &request);
	loop.waiter.options = request.strategy.options;
	loop.waiter.nodes = Nodes;
	memcpy(lock->state, VARDATA(state), VARSIZE(state) - VARHDRSZ);
	pg_atomic_init_u32(&WaitPhase, 0);
	StepsLeft = PG_GETARG_INT32(2);
	Pauses = 0;
	Wakes = 0;
	State = (Handoff *) lock->state;
	Holder = TextArg(fcinfo, 3, "holder");

	sigaction(SIGTRAP, &action, NULL);
	raise(SIGTRAP);
	acquired = Presets[request.strategy.preset].loop(&loop, 1);
	StepsLeft = 0;

	memcpy(VARDATA(state), lock->state, VARSIZE(state) - VARHDRSZ);
	PutInt(&row, (int) acquired);
	PutInt(&row, Pauses);
	PutInt(&row, (int) loop.waiter.spins);
	PutInt(&row, (int) loop.waiter.sleeps);
	PutInt(&row, Wakes);
	PutDatum(&row, PointerGetDatum(state), true);
	return SingleRow(fcinfo, &row);
}

#endif
