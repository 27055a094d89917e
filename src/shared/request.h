/*-------------------------------------------------------------------------
 *
 * request.h
 *	  What a user asks for: a strategy, a workload and the size of a run.
 *
 * Nothing here holds a pointer, so a Request can be copied into shared memory.
 * Times are in nanoseconds.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_REQUEST_H
#define SPINSTRESS_REQUEST_H

#include "port/clock.h"
#include "port/cpus.h"
#include "shared/option.h"

#define MAX_WORKERS 1024
#define MAX_ITERS INT64CONST(1000000000000)
#define MAX_DURATION (3600 * NS_PER_SEC)
#define MAX_TEXT_BYTES 1024
#define MAX_WORKER_VALUES 256

/* A run without a duration fails after this long. */
#define UNTIMED_LIMIT (600 * NS_PER_SEC)

typedef enum Latency
{
	LATENCY_OFF,
	LATENCY_ON,
	LATENCY_ALL
} Latency;

typedef struct Strategy
{
	int preset; /* the index of its name in locks/list.h */
	LockOptions options;

	/* The options that every strategy takes. */
	int nesting_check;
	int extra;
} Strategy;

/* A value for each worker.  The last one serves all further workers. */
typedef struct PerWorker
{
	int last; /* its index */
	int values[MAX_WORKER_VALUES];
} PerWorker;

static inline int
ValueFor(const PerWorker *list, int worker)
{
	return list->values[Min(worker, list->last)];
}

/* Return the greatest value among the first "workers" workers. */
static inline int
GreatestValue(const PerWorker *list, int workers)
{
	int greatest = 0;

	for (int i = 0; i < workers && i <= list->last; i++)
		greatest = Max(greatest, list->values[i]);
	return greatest;
}

typedef enum Pick
{
	PICK_RANDOM,
	PICK_OWN
} Pick;

typedef struct Workload
{
	PerWorker hold;
	PerWorker think;
	PerWorker reads;  /* of WHOLE_SHARE */
	int loops_per_us; /* 0: calibrated */
	int locks;
	Pick pick;
	int stride; /* 0: a cache line */
	int cachelines;
	CpuList cpus;
	int stall;
	int stall_every;
	int fault_every;
	Latency latency;
} Workload;

typedef struct Request
{
	int workers;
	int64 iters;	/* 0: no limit */
	int64 duration; /* 0: none */
	int64 warm_up;	/* before the duration, and not measured */
	Strategy strategy;
	Workload workload;
} Request;

/*
 * Return the shortest run that gives the same speedups as a long one.  A single worker
 * reaches its steady state at once.  With several workers, a run must be long enough
 * for many of the server's 1 ms sleeps.
 */
static inline int64
ShortestRun(int workers)
{
	return (workers == 1 ? 5 : 10) * NS_PER_MSEC;
}

static inline bool
HasReaders(const Request *request)
{
	return GreatestValue(&request->workload.reads, request->workers) > 0;
}

/* Return an upper bound on the busy work that a worker does for one acquisition. */
static inline int64
LongestWork(const Request *request)
{
	return (int64) GreatestValue(&request->workload.hold, request->workers) +
		   GreatestValue(&request->workload.think, request->workers) + request->strategy.extra;
}

#endif /* SPINSTRESS_REQUEST_H */
