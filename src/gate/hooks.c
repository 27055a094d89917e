/*-------------------------------------------------------------------------
 *
 * hooks.c
 *	  Intercepts pgbench's calls, so that its threads stop at the gate.
 *
 * With --log, each thread opens a file, connects, and writes a line after each transaction.  We
 * give it a stream of our own in place of that file.  Nothing here depends on pgbench's internals,
 * only on the log's documented name and format.
 *
 * With --connect, pgbench disconnects after it has written that line, and connects again for the
 * next transaction.  A client then waits at the gate in between, so both count in its time.
 *
 * The command sets these variables in the environment: SPINSTRESS_CLIENTS is the number of
 * clients, SPINSTRESS_IDLE_THRESHOLD is in nanoseconds, SPINSTRESS_PIN and SPINSTRESS_CONNECT are
 * 0 or 1, and SPINSTRESS_FIRST_QUERY is a query to run in each client's first connection.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#ifdef __linux__

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "gate/gate.h"
#include "shared/client_name.h"

/* This would be a function of PostgreSQL's port library, which pgbench does not export. */
#undef snprintf

#define LOG_PREFIX "/spinstress-gate."
#define MAX_PARAMETERS 32
#define EXIT_POLL_US 100
#define EXPORTED __attribute__((visibility("default")))

/* The function that pgbench would have called.  libpq's headers need not be installed. */
#define NEXT(type, name) ((type) dlsym(RTLD_NEXT, name))

typedef FILE *(*OpenFunction)(const char *path, const char *mode);
typedef void *(*ConnectFunction)(const char *const *keys, const char *const *values, int expand);
typedef int (*BackendPidFunction)(const void *connection);
typedef void *(*ExecFunction)(void *connection, const char *query);
typedef void (*FreeFunction)(void *object);

/* Which of the two names pgbench uses depends on how it was built. */
extern EXPORTED FILE *OpenFile(const char *path, const char *mode) __asm__("fopen");
extern EXPORTED FILE *OpenLargeFile(const char *path, const char *mode) __asm__("fopen64");
extern EXPORTED void *PQconnectdbParams(const char *const *keys, const char *const *values,
										int expand);

static _Thread_local int MyNumber = -1; /* until this thread has opened its log */
static _Thread_local Client *MyClient;

/* The rest is for --connect. */
static bool Reconnects;
static _Thread_local char MyName[NAMEDATALEN];
static _Thread_local pid_t MyBackend;
static _Thread_local bool OwesTransaction; /* it has ended, but the gate has not been told */
static _Thread_local bool HasFailed;	   /* that transaction has */

static int64
Setting(const char *name)
{
	const char *value = getenv(name);

	return value ? strtoll(value, NULL, 10) : 0;
}

static void
SetUp(void)
{
	Reconnects = Setting("SPINSTRESS_CONNECT") != 0;
	SetUpGate((int) Setting("SPINSTRESS_CLIENTS"), Setting("SPINSTRESS_IDLE_THRESHOLD"));
}

/*
 * pgbench has logged a transaction.  The line has only numbers, unless it says "failed".
 *
 * A client that takes turns waits here even with --connect, and so keeps its backend until its next
 * turn.  Otherwise all clients would use the same PGPROC and other slots one after the other, and
 * would seem to share them.
 */
static ssize_t
WriteLogLine(void *cookie, const char *line, size_t length)
{
	HasFailed = memchr(line, 'f', length) != NULL;
	OwesTransaction = Reconnects && !HasTurn(MyClient);
	if (!OwesTransaction)
		EndTransaction(MyClient, HasFailed);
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

/* Connect, and set MyBackend.  That is 0 if it has failed, which pgbench itself deals with. */
static void *
Connect(const char *const *keys, const char *const *values, int expand)
{
	void *connection = NEXT(ConnectFunction, "PQconnectdbParams")(keys, values, expand);

	MyBackend = NEXT(BackendPidFunction, "PQbackendPID")(connection);
	if (MyBackend != 0 && Setting("SPINSTRESS_PIN") && !PinWith(MyBackend))
	{
		perror("spinstress_gate: could not pin a client");
		_exit(EXIT_FAILURE);
	}
	return connection;
}

static void
RunFirstQuery(void *connection)
{
	void *result = NEXT(ExecFunction, "PQexec")(connection, getenv("SPINSTRESS_FIRST_QUERY"));

	NEXT(FreeFunction, "PQclear")(result);
}

/* Make a further connection, under a name that tells the server whose it is. */
static void *
Reconnect(const char *const *keys, const char *const *values, int expand)
{
	const char *all_keys[MAX_PARAMETERS] = {"application_name"};
	const char *all_values[MAX_PARAMETERS] = {MyName};
	void *connection;

	for (int i = 0; keys[i] && i + 2 < MAX_PARAMETERS; i++)
	{
		all_keys[i + 1] = keys[i];
		all_values[i + 1] = values[i];
	}

	if (OwesTransaction)
		EndTransaction(MyClient, HasFailed);

	/* In a turn, only one backend is to run at a time. */
	while (HasTurn(MyClient) && kill(MyBackend, 0) == 0)
		usleep(EXIT_POLL_US);

	connection = Connect(all_keys, all_values, expand);
	NoteNewBackend(MyClient, MyBackend);
	return connection;
}

void *
PQconnectdbParams(const char *const *keys, const char *const *values, int expand)
{
	void *connection;

	if (MyNumber < 0)
		return NEXT(ConnectFunction, "PQconnectdbParams")(keys, values, expand);
	if (MyClient)
		return Reconnect(keys, values, expand);

	connection = Connect(keys, values, expand);
	if (MyBackend == 0)
		return connection;

	RunFirstQuery(connection);
	if (!Reconnects)
	{
		MyClient = Arrive(MyNumber, MyBackend);
		return connection;
	}

	/* The first transaction has to pay for its connection like any other. */
	NEXT(FreeFunction, "PQfinish")(connection);
	snprintf(MyName, sizeof(MyName), CLIENT_NAME_PREFIX "%d", (int) MyBackend);
	MyClient = Arrive(MyNumber, MyBackend);
	return Reconnect(keys, values, expand);
}

#endif /* __linux__ */
