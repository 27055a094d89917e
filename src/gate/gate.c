/*-------------------------------------------------------------------------
 *
 * gate.c
 *	  Opens the gate for one slice at a time, and reports what the clients did in it.
 *
 * A slice consists of a lead-in, which is not measured, and then a window.  The throughput is that
 * of the transactions that end in the window.  All clients run through the whole of it, so all of
 * every client's time counts, also that of one which sleeps while another has a lock to itself.
 *
 * The lead-in and the window end by the same rule.  Once the time is up, each client has to finish
 * the transaction that it is in, and the last to do so ends the phase.  A slow transaction that
 * begins in the window thus gets its full weight.  And the transactions that the start of the
 * window cuts are, on average, as far along as those that its end cuts.
 *
 * A slice may also be one in which each client stops as soon as its time is up.  It has no lead-in,
 * and its throughput is less exact.  But it ends on time even if one client starves another.
 *
 * A turn is such a slice in which a single client runs a single transaction.
 *
 * The clients read the clock themselves, so no other thread has to run during a slice.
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

typedef enum Phase
{
	PHASE_LEAD_IN,
	PHASE_WINDOW,
	PHASE_CLOSED
} Phase;

/* What a client has done in one slice.  Times are in nanoseconds. */
typedef struct SliceCounts
{
	/* These count the transactions that ended in the window. */
	int64 transactions; /* that succeeded */
	int64 failed;
	int64 latency;	   /* of those that succeeded */
	Histogram lengths; /* likewise */

	/* These count all transactions, measured or not. */
	int64 all_transactions;
	int64 all_time;
	double all_squares;
	atomic_llong all_succeeded; /* the only one that is read during the slice */
} SliceCounts;

struct Client
{
	pid_t first_backend;
	_Atomic pid_t backend; /* the latest, which is another only with --connect */
	bool works;			   /* it has finished a transaction in less than IdleThreshold */
	atomic_bool awaited;   /* the slice measures it, and lasts until it is back at the gate */
	Phase phase;		   /* the first that it has not finished */
	int64 transaction_began;
	SliceCounts counts;
};

static Client *Clients;
static int ClientCount;

/* A client whose transactions all take longer than this counts as idle.  If it is 0, none does. */
static int64 IdleThreshold;

/* The mutex guards the next three, and each client's "works". */
static pthread_mutex_t Mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64 Slices;			/* how many have begun */
static const Client *WhoseTurn; /* NULL unless the slice is a turn */
static int Absent;				/* the awaited clients that are not at the gate */

static pthread_cond_t SliceBegins = PTHREAD_COND_INITIALIZER;
static pthread_cond_t AllAreBack = PTHREAD_COND_INITIALIZER;

/* These are set before the gate opens. */
static int Awaited; /* how many clients are */
static int64 SliceBegan;
static int64 LeadIn;
static bool EachStops;

/* These change during a slice.  Each time is written before the phase in which it is read. */
static _Atomic Phase CurrentPhase;
static atomic_int Unfinished; /* the awaited clients that have not finished that phase */
static atomic_llong Window;	  /* its least length */
static int64 WindowBegan;
static int64 WindowEnded;

static void
WaitAtGate(Client *client, bool has_worked)
{
	uint64 seen;

	pthread_mutex_lock(&Mutex);
	client->works |= has_worked;
	if (client->awaited && --Absent == 0)
		pthread_cond_signal(&AllAreBack);
	seen = Slices;
	while (Slices == seen || (WhoseTurn && WhoseTurn != client))
		pthread_cond_wait(&SliceBegins, &Mutex);
	pthread_mutex_unlock(&Mutex);
	client->transaction_began = NowNs();
}

/* A client calls this once it is connected.  It returns when the first slice begins. */
Client *
Arrive(int number, pid_t backend)
{
	Client *client = &Clients[number];

	client->first_backend = backend;
	client->backend = backend;
	client->awaited = true;
	WaitAtGate(client, IdleThreshold == 0);
	return client;
}

/* A client calls this whenever it has connected again. */
void
NoteNewBackend(Client *client, pid_t backend)
{
	client->backend = backend;
}

/* Is the latest slice this client's turn? */
bool
HasTurn(const Client *client)
{
	bool has_turn;

	pthread_mutex_lock(&Mutex);
	has_turn = WhoseTurn == client;
	pthread_mutex_unlock(&Mutex);
	return has_turn;
}

static void
CountTransaction(SliceCounts *counts, int64 length, bool measured, bool failed)
{
	counts->all_transactions++;
	counts->all_time += length;
	counts->all_squares += (double) length * (double) length;
	if (!failed)
		atomic_fetch_add_explicit(&counts->all_succeeded, 1, memory_order_relaxed);
	if (!measured)
		return;

	counts->failed += failed;
	if (failed)
		return;
	counts->transactions++;
	counts->latency += length;
	counts->lengths.counts[BucketOf(length)]++;
}

/* The last client to finish a phase calls this.  The others see the new phase only at the end. */
static void
EndPhase(Phase phase, int64 now)
{
	if (phase == PHASE_LEAD_IN)
	{
		WindowBegan = now;
		atomic_store(&Unfinished, Awaited);
	}
	else
		WindowEnded = now;
	atomic_store(&CurrentPhase, phase + 1);
}

static bool
TimeIsUp(Phase phase, int64 now)
{
	if (phase == PHASE_LEAD_IN)
		return now >= SliceBegan + LeadIn;
	return now >= WindowBegan + atomic_load(&Window);
}

/* A client calls this after each transaction.  It returns when the next may begin. */
void
EndTransaction(Client *client, bool failed)
{
	int64 now = NowNs();
	int64 length = now - client->transaction_began;

	if (client->awaited)
	{
		Phase phase = atomic_load(&CurrentPhase);

		CountTransaction(&client->counts, length, phase == PHASE_WINDOW, failed);
		client->transaction_began = now;
		if (phase != PHASE_CLOSED && client->phase == phase && TimeIsUp(phase, now))
		{
			client->phase = phase + 1;
			if (atomic_fetch_sub(&Unfinished, 1) == 1)
				EndPhase(phase, now);
		}
		if ((EachStops ? client->phase : atomic_load(&CurrentPhase)) != PHASE_CLOSED)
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

/* Open the gate.  Every working client is at it, but an idle one may be within a transaction. */
static void
BeginSlice(int64 lead_in, int64 window, bool each_stops, const Client *whose_turn)
{
	Phase first_phase = each_stops ? PHASE_WINDOW : PHASE_LEAD_IN;

	pthread_mutex_lock(&Mutex);
	AwaitClients();
	for (Client *client = Clients; client < Clients + ClientCount; client++)
	{
		client->awaited = client->works && (whose_turn == NULL || whose_turn == client);
		client->phase = first_phase;
		memset(&client->counts, 0, sizeof(SliceCounts));
		Absent += client->awaited;
	}
	Awaited = Absent;
	LeadIn = lead_in;
	EachStops = each_stops;
	WhoseTurn = whose_turn;
	SliceBegan = WindowBegan = WindowEnded = NowNs();
	atomic_store(&Window, window);
	atomic_store(&Unfinished, Awaited);
	atomic_store(&CurrentPhase, first_phase);
	Slices++;
	pthread_cond_broadcast(&SliceBegins);
	pthread_mutex_unlock(&Mutex);
}

static void
AwaitEndOfSlice(void)
{
	struct timespec rest;

	pthread_mutex_lock(&Mutex);
	AwaitClients();
	pthread_mutex_unlock(&Mutex);

	/* If no client was awaited, the time is not up yet. */
	rest = NsTimespec(Max(SliceBegan + LeadIn + atomic_load(&Window) - NowNs(), 0));
	nanosleep(&rest, NULL);
}

/* Write how long the slice has run so far, and how many transactions have succeeded in it. */
static void
DescribeProgress(FILE *out)
{
	int64 until = atomic_load(&CurrentPhase) == PHASE_CLOSED ? WindowEnded : NowNs();
	int64 succeeded = 0;

	for (Client *client = Clients; client < Clients + ClientCount; client++)
		succeeded += atomic_load_explicit(&client->counts.all_succeeded, memory_order_relaxed);
	fprintf(out, "%lld %lld\n", (long long) (until - SliceBegan), (long long) succeeded);
}

/*
 * Write the length of the window, and then the numbers of each client, all followed by semicolons.
 * Last come the middle and the count of each bucket of latencies that is not empty.
 */
static void
DescribeSlice(FILE *out)
{
	Histogram lengths = {0};

	fprintf(out, "%lld;", (long long) (WindowEnded - WindowBegan));
	for (const Client *client = Clients; client < Clients + ClientCount; client++)
	{
		const SliceCounts *c = &client->counts;

		fprintf(out, "%d %d %d %lld %lld %lld %lld %lld %.0f;", (int) client->first_backend,
				(int) client->backend, (int) client->awaited, (long long) c->transactions,
				(long long) c->failed, (long long) c->latency, (long long) c->all_transactions,
				(long long) c->all_time, c->all_squares);
		MergeHistogram(&lengths, &c->lengths);
	}
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		if (lengths.counts[i] > 0)
			fprintf(out, " %lld %llu", (long long) (BucketStart(i) + BucketStart(i + 1)) / 2,
					(unsigned long long) lengths.counts[i]);
	fputc('\n', out);
}

/*
 * Standard input is a socket, on which each line is one of these requests:
 *
 * begin LEAD_IN WINDOW EACH_STOPS   begins a slice
 * turn CLIENT                       begins a turn
 * progress                          asks for a line on the slice so far
 * cut                               makes its window end as soon as it can
 * result                            waits for its end, and asks for a line on all of it
 */
static void *
ServeRequests(void *unused)
{
	FILE *out = fdopen(dup(STDIN_FILENO), "w");
	char line[64];

	while (out && fgets(line, sizeof(line), stdin))
	{
		if (strcmp(line, "progress\n") == 0)
			DescribeProgress(out);
		else if (strcmp(line, "cut\n") == 0)
			atomic_store(&Window, 0);
		else if (strcmp(line, "result\n") == 0)
		{
			AwaitEndOfSlice();
			DescribeSlice(out);
		}
		else if (strncmp(line, "turn", strlen("turn")) == 0)
			BeginSlice(0, 0, true, &Clients[strtol(line + strlen("turn"), NULL, 10)]);
		else
		{
			char *rest;
			int64 lead_in = strtoll(line + strlen("begin"), &rest, 10);
			int64 window = strtoll(rest, &rest, 10);

			BeginSlice(lead_in, window, strtol(rest, NULL, 10) != 0, NULL);
		}
		fflush(out);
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
	if (Clients == NULL || pthread_create(&thread, NULL, ServeRequests, NULL) != 0)
	{
		fputs("spinstress_gate: out of memory or threads\n", stderr);
		_exit(EXIT_FAILURE);
	}
}
