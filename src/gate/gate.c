/*-------------------------------------------------------------------------
 *
 * gate.c
 *	  Opens the gate for one slice at a time, and reports what the clients did in it.
 *
 * A slice consists of a lead-in, which is not measured, and then a window.  The transactions that
 * begin in the window are measured, each to its end, however late that is.  Whether a transaction
 * counts thus never depends on its own length, so slow ones get their true weight.  Clients that
 * are done keep running transactions until all are done, so that the last does not have the server
 * to itself.
 *
 * The clients read the clock themselves, so no other thread runs during a slice.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "gate/gate.h"
#include "port/clock.h"
#include "shared/histogram.h"

/* This would be a function of PostgreSQL's port library, which pgbench does not export. */
#undef fprintf

typedef enum Progress
{
	PROGRESS_LEADING_IN,
	PROGRESS_MEASURED,
	PROGRESS_DONE
} Progress;

/* What a client has done in one slice.  Times are in nanoseconds. */
typedef struct SliceCounts
{
	/* These count the measured transactions. */
	int64 transactions; /* that succeeded */
	int64 failed;
	int64 elapsed;
	int64 latency;	   /* of those that succeeded */
	Histogram lengths; /* likewise */

	/* These count all transactions, measured or not. */
	int64 all_transactions;
	int64 all_time;
	double all_squares;
} SliceCounts;

struct Client
{
	pid_t backend;
	bool works;			 /* it has finished a transaction in less than IdleThreshold */
	atomic_bool awaited; /* the slice measures it, and lasts until it is back at the gate */
	Progress progress;
	int64 transaction_began;
	SliceCounts counts;
};

static Client *Clients;
static int ClientCount;

/* A client whose transactions all take longer than this counts as idle.  If it is 0, none does. */
static int64 IdleThreshold;

/* The mutex guards the next four, and each client's "works". */
static pthread_mutex_t Mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64 Slices; /* how many have begun */
static int Absent;	  /* the awaited clients that are not at the gate */
static int64 WindowStart;
static int64 WindowEnd;

static pthread_cond_t SliceBegins = PTHREAD_COND_INITIALIZER;
static pthread_cond_t AllAreBack = PTHREAD_COND_INITIALIZER;
static atomic_int Unfinished; /* the awaited clients that are not done */

static void
WaitAtGate(Client *client, bool has_worked)
{
	uint64 seen;

	pthread_mutex_lock(&Mutex);
	client->works |= has_worked;
	if (client->awaited && --Absent == 0)
		pthread_cond_signal(&AllAreBack);
	seen = Slices;
	while (Slices == seen)
		pthread_cond_wait(&SliceBegins, &Mutex);
	pthread_mutex_unlock(&Mutex);
	client->transaction_began = NowNs();
}

/* A client calls this once it is connected.  It returns when the first slice begins. */
Client *
Arrive(int number, pid_t backend)
{
	Client *client = &Clients[number];

	client->backend = backend;
	client->awaited = true;
	WaitAtGate(client, IdleThreshold == 0);
	return client;
}

static void
CountTransaction(SliceCounts *counts, int64 length, bool measured, bool failed)
{
	counts->all_transactions++;
	counts->all_time += length;
	counts->all_squares += (double) length * (double) length;
	if (!measured)
		return;

	counts->elapsed += length;
	counts->failed += failed;
	if (failed)
		return;
	counts->transactions++;
	counts->latency += length;
	counts->lengths.counts[BucketOf(length)]++;
}

/* A client calls this after each transaction.  It returns when the next may begin. */
void
EndTransaction(Client *client, bool failed)
{
	int64 now = NowNs();
	int64 length = now - client->transaction_began;

	if (client->awaited)
	{
		CountTransaction(&client->counts, length, client->progress == PROGRESS_MEASURED, failed);
		client->transaction_began = now;
		if (client->progress == PROGRESS_LEADING_IN && now >= WindowStart)
			client->progress = PROGRESS_MEASURED;
		if (client->progress == PROGRESS_MEASURED && now >= WindowEnd)
		{
			client->progress = PROGRESS_DONE;
			atomic_fetch_sub(&Unfinished, 1);
		}
		if (atomic_load(&Unfinished) > 0)
			return;
	}
	WaitAtGate(client, length < IdleThreshold);
}

/* Wait until all awaited clients are at the gate.  The caller holds the mutex. */
static void
AwaitClients(void)
{
	while (Absent > 0)
		pthread_cond_wait(&AllAreBack, &Mutex);
}

/*
 * Run one slice.  Every working client is at the gate before and after it, but an idle one may be
 * within a transaction.
 */
static void
RunSlice(int64 lead_in, int64 window)
{
	struct timespec rest;

	pthread_mutex_lock(&Mutex);
	AwaitClients();
	for (Client *client = Clients; client < Clients + ClientCount; client++)
	{
		client->awaited = client->works;
		client->progress = PROGRESS_LEADING_IN;
		memset(&client->counts, 0, sizeof(SliceCounts));
		Absent += client->awaited;
	}
	atomic_store(&Unfinished, Absent);
	WindowStart = NowNs() + lead_in;
	WindowEnd = WindowStart + window;
	Slices++;
	pthread_cond_broadcast(&SliceBegins);
	AwaitClients();
	pthread_mutex_unlock(&Mutex);

	/* If no client was awaited, the window has not ended yet. */
	rest = NsTimespec(Max(WindowEnd - NowNs(), 0));
	nanosleep(&rest, NULL);
}

/*
 * Write one line: the numbers of each client, followed by a semicolon, and then for each
 * bucket of latencies that is not empty, its middle and its count.
 */
static void
DescribeSlice(FILE *out)
{
	Histogram lengths = {0};

	for (const Client *client = Clients; client < Clients + ClientCount; client++)
	{
		const SliceCounts *c = &client->counts;

		fprintf(out, "%d %d %lld %lld %lld %lld %lld %lld %.0f;", (int) client->backend,
				(int) client->awaited, (long long) c->transactions, (long long) c->failed,
				(long long) c->elapsed, (long long) c->latency, (long long) c->all_transactions,
				(long long) c->all_time, c->all_squares);
		MergeHistogram(&lengths, &c->lengths);
	}
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		if (lengths.counts[i] > 0)
			fprintf(out, " %lld %llu", (long long) (BucketStart(i) + BucketStart(i + 1)) / 2,
					(unsigned long long) lengths.counts[i]);
	fputc('\n', out);
	fflush(out);
}

/* Standard input is a socket.  Each line on it asks for a slice, by its lead-in and its window. */
static void *
ServeSlices(void *unused)
{
	FILE *out = fdopen(dup(STDIN_FILENO), "w");
	char line[64];

	while (out && fgets(line, sizeof(line), stdin))
	{
		char *rest;
		int64 lead_in = strtoll(line, &rest, 10);
		int64 window = strtoll(rest, NULL, 10);

		RunSlice(lead_in, window);
		DescribeSlice(out);
	}
	_exit(EXIT_FAILURE);
}

/* Call it before any client arrives. */
void
SetUpGate(int clients, int64 idle_threshold)
{
	pthread_t thread;

	ClientCount = Absent = clients;
	IdleThreshold = idle_threshold;
	Clients = calloc(clients, sizeof(Client));
	if (Clients == NULL || pthread_create(&thread, NULL, ServeSlices, NULL) != 0)
	{
		fputs("spinstress_gate: out of memory or threads\n", stderr);
		_exit(EXIT_FAILURE);
	}
}
