/*-------------------------------------------------------------------------
 *
 * hooks.c
 *	  Intercepts pgbench's calls, so that its threads stop at the gate.
 *
 * With --log, each thread opens a file, connects, and writes a line after each transaction.  We
 * give it a stream of our own in place of that file.  Nothing here depends on pgbench's internals,
 * only on the log's documented name and format.
 *
 * The command sets these variables in the environment: SPINSTRESS_CLIENTS is the number of
 * clients, SPINSTRESS_IDLE_THRESHOLD is in nanoseconds, SPINSTRESS_PIN is 0 or 1, and
 * SPINSTRESS_FIRST_QUERY is a query to run in each new connection.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#ifdef __linux__

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "gate/gate.h"

#define LOG_PREFIX "/spinstress-gate."
#define EXPORTED __attribute__((visibility("default")))

/* The function that pgbench would have called.  libpq's headers need not be installed. */
#define NEXT(type, name) ((type) dlsym(RTLD_NEXT, name))

typedef FILE *(*OpenFunction)(const char *path, const char *mode);
typedef void *(*ConnectFunction)(const char *const *keys, const char *const *values, int expand);
typedef int (*BackendPidFunction)(const void *connection);
typedef void *(*ExecFunction)(void *connection, const char *query);
typedef void (*ClearFunction)(void *result);

/* Which of the two names pgbench uses depends on how it was built. */
extern EXPORTED FILE *OpenFile(const char *path, const char *mode) __asm__("fopen");
extern EXPORTED FILE *OpenLargeFile(const char *path, const char *mode) __asm__("fopen64");
extern EXPORTED void *PQconnectdbParams(const char *const *keys, const char *const *values,
										int expand);

static _Thread_local int MyNumber = -1; /* until this thread has opened its log */
static _Thread_local Client *MyClient;

static int64
Setting(const char *name)
{
	const char *value = getenv(name);

	return value ? strtoll(value, NULL, 10) : 0;
}

static void
SetUp(void)
{
	SetUpGate((int) Setting("SPINSTRESS_CLIENTS"), Setting("SPINSTRESS_IDLE_THRESHOLD"));
}

/* pgbench has logged a transaction.  The line has only numbers, unless it says "failed". */
static ssize_t
WriteLogLine(void *cookie, const char *line, size_t length)
{
	EndTransaction(MyClient, memchr(line, 'f', length) != NULL);
	return (ssize_t) length;
}

/* A thread closes its log when its client has met an error, which pgbench has printed by then. */
static int
CloseLog(void *cookie)
{
	_exit(EXIT_FAILURE);
}

/*
 * Open a file, or our stream if the file is a log.  A log's name consists of the prefix and
 * pgbench's pid, followed in every thread but the first by a dot and the thread's number.
 */
static FILE *
OpenFileOrLog(const char *function, const char *path, const char *mode)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *dot;
	FILE *log;

	if (strncmp(path, LOG_PREFIX, strlen(LOG_PREFIX)) != 0)
		return NEXT(OpenFunction, function)(path, mode);

	pthread_once(&once, SetUp);
	dot = strchr(path + strlen(LOG_PREFIX), '.');
	MyNumber = dot ? (int) strtol(dot + 1, NULL, 10) : 0;
	log =
		fopencookie(NULL, mode, (cookie_io_functions_t){.write = WriteLogLine, .close = CloseLog});
	if (log)
		setvbuf(log, NULL, _IOLBF, 0);
	return log;
}

FILE *
OpenFile(const char *path, const char *mode)
{
	return OpenFileOrLog("fopen", path, mode);
}

FILE *
OpenLargeFile(const char *path, const char *mode)
{
	return OpenFileOrLog("fopen64", path, mode);
}

/* Pin this thread and its backend to one CPU.  Client N gets the Nth of the allowed CPUs. */
static bool
PinWith(pid_t backend)
{
	cpu_set_t cpus;
	int position = 0; /* among the allowed CPUs */

	if (sched_getaffinity(backend, sizeof(cpus), &cpus) != 0)
		return false;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
	{
		if (!CPU_ISSET(cpu, &cpus))
			continue;
		if (position != MyNumber)
			CPU_CLR(cpu, &cpus);
		position++;
	}
	return sched_setaffinity(backend, sizeof(cpus), &cpus) == 0 &&
		   sched_setaffinity(0, sizeof(cpus), &cpus) == 0;
}

/* pgbench itself deals with a connection that has failed, for which the pid is 0. */
void *
PQconnectdbParams(const char *const *keys, const char *const *values, int expand)
{
	ConnectFunction connect_db = NEXT(ConnectFunction, "PQconnectdbParams");
	BackendPidFunction backend_pid = NEXT(BackendPidFunction, "PQbackendPID");
	ExecFunction exec = NEXT(ExecFunction, "PQexec");
	ClearFunction clear = NEXT(ClearFunction, "PQclear");
	void *connection = connect_db(keys, values, expand);
	pid_t backend = backend_pid(connection);

	if (MyNumber < 0 || backend == 0)
		return connection;

	if (Setting("SPINSTRESS_PIN") && !PinWith(backend))
	{
		perror("spinstress_gate: could not pin a client");
		_exit(EXIT_FAILURE);
	}
	clear(exec(connection, getenv("SPINSTRESS_FIRST_QUERY")));
	MyClient = Arrive(MyNumber, backend);
	return connection;
}

#endif /* __linux__ */
