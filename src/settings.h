/*-------------------------------------------------------------------------
 *
 * settings.h
 *	  What a user asks for: a strategy, a workload and the size of a run.
 *
 * Nothing here holds a pointer, so a Request can be copied into shared memory.
 * Times are in nanoseconds.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SETTINGS_H
#define SPINSTRESS_SETTINGS_H

#include "clock.h"
#include "instructions.h"

#define MAX_WORKERS 1024
#define MAX_ITERS INT64CONST(1000000000000)
#define MAX_DURATION (3600 * NS_PER_SEC)
#define MAX_TEXT_BYTES 1024
#define MAX_CPUS 1024
#define MAX_SEMAPHORES 32000

/* A run without a duration fails after this long. */
#define UNTIMED_LIMIT (600 * NS_PER_SEC)

/* When to read the lock before trying the atomic instruction. */
typedef enum Test
{
	TEST_WAITING,
	TEST_NEVER,
	TEST_ALWAYS
} Test;

/* What a waiter does when it has used up its spins. */
typedef enum Park
{
	PARK_SLEEP,
	PARK_YIELD,
	PARK_NEVER
} Park;

typedef enum Width
{
	WIDTH_SLOCK,
	WIDTH_1,
	WIDTH_4
} Width;

typedef enum Latency
{
	LATENCY_OFF,
	LATENCY_ON,
	LATENCY_ALL
} Latency;

typedef struct Strategy
{
	int preset; /* its name's place in the list */
	Test test;
	Delay delay;
	int count;
	int backoff; /* 0: off */
	int spins;	 /* 0: adaptive */
	Park park;
	int first_sleep;
	Width width;
	int futex_spins;
	int semaphores; /* 0: one for each lock */
	int nesting_check;
	int extra;
} Strategy;

typedef struct CpuList
{
	bool all;  /* written as "all" */
	int count; /* 0: unpinned */
	int16 cpus[MAX_CPUS];
} CpuList;

typedef struct Workload
{
	int hold;
	int think;
	int loops_per_us; /* 0: calibrated */
	int locks;
	int cachelines;
	CpuList cpus;
	int stall;
	int stall_every;
	Latency latency;
} Workload;

typedef struct Request
{
	int workers;
	int64 iters;	/* 0: no limit */
	int64 duration; /* 0: none */
	Strategy strategy;
	Workload workload;
} Request;

#endif /* SPINSTRESS_SETTINGS_H */
