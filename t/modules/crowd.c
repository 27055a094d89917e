/*-------------------------------------------------------------------------
 *
 * crowd.c
 *	  Runs handoff with many waiters, as if each had a CPU, on a simulated clock.
 *
 * Each worker is a coroutine, and time passes only in its delays.  That shows how
 * often each worker polls the lock, but not what a poll costs.  This file is part of
 * the library of probe.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <ucontext.h>

#include "options/strategy.h"
#include "sql/arguments.h"
#include "shared/rows.h"

#define RepeatDelay PassTime
#include "locks/handoff.c" /* NOLINT(bugprone-suspicious-include) */

PG_FUNCTION_INFO_V1(probe_crowd);

#define STACK_BYTES 65536

typedef struct Player
{
	Waiter waiter; /* first, so that it leads back here */
	ucontext_t context;
	int64 due;
} Player;

static ucontext_t Director;
static Player *Playing;
static Handoff CrowdLock;
static int64 Clock;
static uint32 HoldDelays;
static int64 Acquisitions;
static int64 HandOvers;
static int64 LongestWait;

bool
PassTime(const Waiter *me, Delay delay, const volatile void *word, uint32 busy, uint32 count)
{
	Playing->due = Clock + count;
	swapcontext(&Playing->context, &Director);
	return true;
}

static void
Play(void)
{
	Waiter *me = &Playing->waiter;

	for (;;)
	{
		int64 began = Clock;

		if (!HandoffTry(me, &CrowdLock))
			(void) HandoffWait(me, &CrowdLock);
		LongestWait = Max(LongestWait, Clock - began);
		Acquisitions++;

		/* Equal holds would keep all in step. */
		(void) PassTime(me, DELAY_NONE, NULL, 0,
						HoldDelays / 2 + RandomBelow(&me->prng, HoldDelays));
		HandoffRelease(me, &CrowdLock);
		HandOvers += CrowdLock.word == HANDED;
	}
}

/*
 * probe_crowd(strategy, workers, hold, length) returns the acquisitions, the
 * hand-overs, the polls of the lock, and the longest wait.  All times are in delays.
 * The strategy must never sleep.
 */
Datum
probe_crowd(PG_FUNCTION_ARGS)
{
	int workers = PG_GETARG_INT32(1);
	Player *players = palloc0(workers * sizeof(Player));
	Request request = {0};
	StressRow row = {0};
	int64 polls = 0;

	(void) ParseRequest(TextArg(fcinfo, 0, "strategy"), "", &request);
	CrowdLock = (Handoff){0};
	HoldDelays = PG_GETARG_INT32(2);
	Clock = Acquisitions = HandOvers = LongestWait = 0;

	for (int i = 0; i < workers; i++)
	{
		players[i].waiter = (Waiter){.index = i, .prng = i, .options = request.strategy.options};
		players[i].due = i;
		getcontext(&players[i].context);
		players[i].context.uc_stack =
			(stack_t){.ss_sp = palloc(STACK_BYTES), .ss_size = STACK_BYTES};
		makecontext(&players[i].context, Play, 0);
	}

	while (Clock < PG_GETARG_INT32(3))
	{
		CHECK_FOR_INTERRUPTS();
		Playing = &players[0];
		for (int i = 1; i < workers; i++)
			Playing = players[i].due < Playing->due ? &players[i] : Playing;
		Clock = Playing->due;
		swapcontext(&Director, &Playing->context);
	}

	for (int i = 0; i < workers; i++)
		polls += (int64) players[i].waiter.spins;
	PutCount(&row, Acquisitions, true);
	PutCount(&row, HandOvers, true);
	PutCount(&row, polls, true);
	PutCount(&row, LongestWait, true);
	return SingleRow(fcinfo, &row);
}
