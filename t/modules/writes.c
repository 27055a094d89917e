/*-------------------------------------------------------------------------
 *
 * writes.c
 *	  Known writes to shared memory, and other uses of it that counting them must not disturb.
 *
 * This is part of the library of probe.c, which each backend loads only when it is first called.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fmgr.h"
#include "storage/dsm.h"
#include "storage/shmem.h"
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#endif

#include "port/clock.h"
#include "port/compat.h"

PG_FUNCTION_INFO_V1(planted_atomics);
PG_FUNCTION_INFO_V1(planted_stores);
PG_FUNCTION_INFO_V1(planted_read);
PG_FUNCTION_INFO_V1(planted_fill);
PG_FUNCTION_INFO_V1(planted_dynamic);
PG_FUNCTION_INFO_V1(planted_guarded);
PG_FUNCTION_INFO_V1(planted_io);
PG_FUNCTION_INFO_V1(planted_signals);
PG_FUNCTION_INFO_V1(planted_children);
PG_FUNCTION_INFO_V1(planted_refusal);

#define PLANTED_BYTES (3 * 4096)
#define IO_BYTES 9000
#define ADDITIONS 20

/* What the functions that must not be disturbed use.  They hold its lock meanwhile. */
typedef struct Workbench
{
	LWLock lock;
	dsm_handle segment;
	sem_t semaphore;
	pg_atomic_uint32 sum;
	char bytes[IO_BYTES];
	pg_atomic_uint32 own_lines[8][16]; /* so that the reads of this page are counted too */
} Workbench;

static char *Planted;
static Workbench *Bench;

static volatile sig_atomic_t Handled;
static sigjmp_buf AfterFault;

static void
Attach(void)
{
	bool found;

	if (Planted)
		return;
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	Planted = ShmemInitStruct("planted_writes", PLANTED_BYTES, &found);
	Bench = ShmemInitStruct("workbench", sizeof(Workbench), &found);
	if (!found)
	{
		dsm_segment *segment = dsm_create(PLANTED_BYTES, 0);

		Bench->segment = dsm_segment_handle(segment);
		dsm_pin_segment(segment);
		dsm_detach(segment);
		LWLockInitialize(&Bench->lock, LWTRANCHE_SHARED_TIDBITMAP);
		sem_init(&Bench->semaphore, true, 0);
	}
	LWLockRelease(AddinShmemInitLock);
}

/* The first argument is an offset in the structure "planted_writes". */
static pg_atomic_uint32 *
WordArg(FunctionCallInfo fcinfo)
{
	Attach();
	return (pg_atomic_uint32 *) (Planted + PG_GETARG_INT32(0));
}

static void
Check(bool condition, const char *what)
{
	if (!condition)
		elog(ERROR, "%s was disturbed: %m", what);
}

/* planted_atomics(offset, times) */
Datum
planted_atomics(PG_FUNCTION_ARGS)
{
	pg_atomic_uint32 *word = WordArg(fcinfo);

	for (int32 i = 0; i < PG_GETARG_INT32(1); i++)
		(void) pg_atomic_fetch_add_u32(word, 1);
	PG_RETURN_INT32(0);
}

/* planted_stores(offset, times) */
Datum
planted_stores(PG_FUNCTION_ARGS)
{
	pg_atomic_uint32 *word = WordArg(fcinfo);

	for (int32 i = 0; i < PG_GETARG_INT32(1); i++)
		pg_atomic_write_u32(word, i);
	PG_RETURN_INT32(0);
}

/* planted_read(offset) */
Datum
planted_read(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(pg_atomic_read_u32(WordArg(fcinfo)) > 0);
}

/* planted_fill(offset, bytes) */
Datum
planted_fill(PG_FUNCTION_ARGS)
{
	memset(WordArg(fcinfo), 1, PG_GETARG_INT32(1));
	PG_RETURN_INT32(0);
}

/* planted_dynamic(times) writes a segment that it attaches, and from version 17 on a named one. */
Datum
planted_dynamic(PG_FUNCTION_ARGS)
{
	static pg_atomic_uint32 *named;
	dsm_segment *segment;
	pg_atomic_uint32 *unnamed;

	Attach();
#if PG_VERSION_NUM >= 190000
	named = named ? named : GetNamedDSMSegment("planted_segment", 4096, NULL, &(bool){0}, NULL);
#elif PG_VERSION_NUM >= 170000
	named = named ? named : GetNamedDSMSegment("planted_segment", 4096, NULL, &(bool){0});
#endif
	segment = dsm_attach(Bench->segment);
	unnamed = dsm_segment_address(segment);
	for (int32 i = 0; i < PG_GETARG_INT32(0); i++)
	{
		(void) pg_atomic_fetch_add_u32(&unnamed[32], 1);
		if (named)
			(void) pg_atomic_fetch_add_u32(&named[16], 1);
	}
	dsm_detach(segment);
	PG_RETURN_INT32(0);
}

/* planted_guarded(offset, lines) writes each of so many lines twice, within one hold of a lock. */
Datum
planted_guarded(PG_FUNCTION_ARGS)
{
	pg_atomic_uint32 *words = WordArg(fcinfo);

	LWLockAcquire(&Bench->lock, LW_EXCLUSIVE);
	for (int pass = 0; pass < 2; pass++)
		for (int32 line = 0; line < PG_GETARG_INT32(1); line++)
			pg_atomic_write_u32(&words[16 * line], pass);
	LWLockRelease(&Bench->lock);
	PG_RETURN_INT32(0);
}

static bool
BytesAre(char value)
{
	return Bench->bytes[0] == value && memcmp(Bench->bytes, Bench->bytes + 1, IO_BYTES - 1) == 0;
}

/* planted_io(client) has the kernel use shared memory, and writes across a page's end. */
Datum
planted_io(PG_FUNCTION_ARGS)
{
	int zeroes = open("/dev/zero", O_RDWR);
	FILE *stream = fdopen(zeroes, "r");
	int ends[2];
	struct timespec soon;
	volatile uint64 *across;

	Attach();
	(void) pg_atomic_fetch_add_u32(&Bench->own_lines[PG_GETARG_INT32(0) % 8][0], 1);
	LWLockAcquire(&Bench->lock, LW_EXCLUSIVE);

	memset(Bench->bytes, 'a', IO_BYTES);
	Check(BytesAre('a'), "memset()");
	Check(read(zeroes, Bench->bytes, IO_BYTES) == IO_BYTES && BytesAre(0), "read()");
	Check(preadv(zeroes, &(struct iovec){Bench->bytes, IO_BYTES}, 1, 0) == IO_BYTES, "preadv()");
	Check(fread(Bench->bytes, 1, IO_BYTES, stream) == IO_BYTES, "fread()");
	fclose(stream);

	Check(pipe(ends) == 0 && write(ends[1], Bench->own_lines, 64) == 64, "write()");
	close(ends[0]);
	close(ends[1]);

	across = (uint64 *) (TYPEALIGN(4096, Bench->bytes + 4) - 4);
	*across = UINT64CONST(0x0102030405060708);
	Check(*across == UINT64CONST(0x0102030405060708), "a write to two pages");

	clock_gettime(CLOCK_REALTIME, &soon);
	Check(sem_timedwait(&Bench->semaphore, &soon) != 0 && errno == ETIMEDOUT, "a semaphore");
	LWLockRelease(&Bench->lock);
	PG_RETURN_INT32(0);
}

static void *
AddToSum(void *unused)
{
	for (int i = 0; i < ADDITIONS; i++)
		(void) pg_atomic_fetch_add_u32(&Bench->sum, 1);
	return NULL;
}

static void
AddInHandler(int number)
{
	(void) pg_atomic_fetch_add_u32(&Bench->sum, 1);
	Handled++;
}

static void
LeaveFault(int number)
{
	siglongjmp(AfterFault, 1);
}

static void
InstallHandlers(void)
{
	static bool done;
	struct sigaction action = {.sa_handler = AddInHandler, .sa_flags = SA_RESTART};

	if (done)
		return;
	sigfillset(&action.sa_mask);
	sigaction(SIGRTMIN, &action, NULL);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = LeaveFault}, NULL);
	done = true;
}

/* planted_signals() writes with all signals blocked, amid signals, and to a page of its own. */
Datum
planted_signals(PG_FUNCTION_ARGS)
{
	static volatile char *forbidden;
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
	struct itimerspec often = {NsTimespec(100 * NS_PER_USEC), NsTimespec(NS_PER_USEC)};
	timer_t timer;
	sigset_t all, before;

	Attach();
	InstallHandlers();
	forbidden =
		forbidden ? forbidden : mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (sigsetjmp(AfterFault, 1) == 0)
	{
		*forbidden = 1;
		elog(ERROR, "a real fault was swallowed");
	}

	LWLockAcquire(&Bench->lock, LW_EXCLUSIVE);
	pg_atomic_write_u32(&Bench->sum, Handled = 0);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	AddToSum(NULL);
	sigprocmask(SIG_SETMASK, &before, NULL);

	timer_create(CLOCK_MONOTONIC, &event, &timer);
	timer_settime(timer, 0, &often, NULL);
	AddToSum(NULL);
	memset(Bench->bytes, 'b', IO_BYTES);
	timer_delete(timer);
	Check(pg_atomic_read_u32(&Bench->sum) == 2 * ADDITIONS + Handled && BytesAre('b'), "a handler");
	LWLockRelease(&Bench->lock);
	PG_RETURN_INT32(0);
}

/* planted_children() writes at once with a child process and with a thread. */
Datum
planted_children(PG_FUNCTION_ARGS)
{
	pthread_t thread;
	sigset_t all, before;
	pid_t child;
	int status = 0;

	Attach();
	LWLockAcquire(&Bench->lock, LW_EXCLUSIVE);
	pg_atomic_write_u32(&Bench->sum, 0);
	child = fork();
	if (child == 0)
		_exit(AddToSum(NULL) != NULL);

	/* The server's handlers must not run in the thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	pthread_create(&thread, NULL, AddToSum, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	AddToSum(NULL);

	pthread_join(thread, NULL);
	Check(waitpid(child, &status, 0) == child && status == 0, "a child");
	Check(pg_atomic_read_u32(&Bench->sum) == 3 * ADDITIONS, "the sum of three writers");
	LWLockRelease(&Bench->lock);
	PG_RETURN_INT32(0);
}

/* planted_refusal() fails once the writes of this process are counted. */
Datum
planted_refusal(PG_FUNCTION_ARGS)
{
	struct sigaction action;

	sigaction(SIGTRAP, NULL, &action);
	if (action.sa_handler != SIG_DFL)
		elog(ERROR, "a planted refusal");
	PG_RETURN_INT32(0);
}
