/*-------------------------------------------------------------------------
 *
 * entry_points.c
 *	  Prepares the counting of writes, and has the SQL functions by which the command drives it.
 *
 * The command's Lockstat/Writes.pm declares these functions in a throwaway server.  It calls them
 * only while the clients are idle.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/proc.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "port/clock.h"
#include "profile/lines/entry_points.h"
#include "profile/lines/line_names.h"
#include "shared/rows.h"
#include "swap/code.h"
#include "swap/entry_points.h"

/* This file is compiled with hidden names, but the server has to find these. */
#pragma GCC visibility push(default)
PG_FUNCTION_INFO_V1(spinstress_test_writes);
PG_FUNCTION_INFO_V1(spinstress_begin_writes);
PG_FUNCTION_INFO_V1(spinstress_begin_reads);
PG_FUNCTION_INFO_V1(spinstress_end_round);
PG_FUNCTION_INFO_V1(spinstress_lines);
PG_FUNCTION_INFO_V1(spinstress_hold_lines);
#pragma GCC visibility pop

#define TEST_SECONDS 60

/* Why writes cannot be counted; NULL if they can. */
static const char *Failure = NOT_PRELOADED;

static void (*OriginalInitProcess)(void);
static long (*OriginalReportStatistics)(bool force);

/* Replaces InitProcess(), which has the first writes of a new backend or parallel worker. */
static void
BeginProcess(void)
{
	FollowWritePhase();
	OriginalInitProcess();
}

/*
 * Replaces pgstat_report_stat(), which before version 15 returns nothing.  A backend flushes its
 * statistics once a second.  The counting slows transactions down so much that this could seem to
 * be a part of each, so it has to wait.
 */
static long
ReportStatistics(bool force)
{
	return MyWritePhase == PHASE_OFF || force ? OriginalReportStatistics(force) : 0;
}

/* Call this in the postmaster, with a function that tells which client a process works for. */
void
PrepareWriteCounting(int (*client_of_process)(void))
{
	const Redirection beginning = {InitProcess, BeginProcess, &OriginalInitProcess};
	const Redirection statistics = {pgstat_report_stat, ReportStatistics,
									&OriginalReportStatistics};

	ClientOfProcess = client_of_process;
	Failure = MapWriteLog();
	if (Failure)
		return;
	Failure = RedirectAll(&beginning, 1);
	if (Failure)
		return;
	Failure = ReplaceSystemCalls();
	RecordNamedSegments();
	(void) RedirectAll(&statistics, 1);
}

static void
RequireCounting(void)
{
	if (Failure)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this server's writes cannot be counted, because %s", Failure));
}

static void
BeginPhase(WritePhase phase, double seconds, int most_of_each)
{
	for (int client = 0; client < MAX_CLIENTS; client++)
		Log->allowances[client] = most_of_each > 0 ? most_of_each : INT_MAX;
	if (phase == PHASE_WRITES)
		Log->rounds = Log->writes_end = 0;
	Log->reads_end = 0;
	pg_atomic_write_u32(&Log->length, Log->writes_end);
	Log->deadline = NowNs() + (int64) (seconds * NS_PER_SEC);
	Log->stop = STOP_NONE;
	pg_write_barrier();
	Log->phase = phase;
}

/* Return why the phase has ended early; NULL if it has not. */
static const char *
StopReason(void)
{
	if (Log->stop == STOP_INSTRUCTION)
		return "one of the server's instructions cannot be run on its own";
	if (Log->stop == STOP_TOO_MANY)
		return "a transaction takes too long for the time limit while its writes are counted";
	return NULL;
}

/* Make an atomic and a plain write to our PGPROC, which change nothing.  Are just those logged? */
static bool
KnownWritesAreCounted(void)
{
	pg_atomic_uint32 *word = &MyProc->clogGroupNext;
	Mapping segment = ReadMapping((uintptr_t) word);
	Place place = PlaceOf(&segment, (uintptr_t) word);
	int atomic = 0;
	int plain = 0;

	BeginPhase(PHASE_WRITES, TEST_SECONDS, 0);
	Protect(PHASE_WRITES);
	pg_atomic_write_u32(word, pg_atomic_fetch_add_u32(word, 0));
	Unprotect();
	Log->phase = PHASE_OFF;

	for (uint32 i = 0; i < pg_atomic_read_u32(&Log->length); i++)
		if (memcmp(&Log->accesses[i].place, &place, sizeof(Place)) == 0)
			(*(Log->accesses[i].atomic ? &atomic : &plain))++;
	return atomic == 1 && plain == 1;
}

static Datum
TextOrNull(FunctionCallInfo fcinfo, const char *text)
{
	fcinfo->isnull = text == NULL;
	return text ? CStringGetTextDatum(text) : (Datum) 0;
}

/* spinstress_test_writes() returns the reason why writes cannot be counted, or null if they can. */
Datum
spinstress_test_writes(PG_FUNCTION_ARGS)
{
	const char *io_method = GetConfigOption("io_method", true, false);

	if (Failure == NULL && io_method && strcmp(io_method, "io_uring") == 0)
		Failure = "with io_method=io_uring, the kernel writes to shared buffers by itself";
	if (Failure == NULL && !KnownWritesAreCounted())
		Failure = StopReason() ? StopReason() : "a known write was not counted correctly";
	return TextOrNull(fcinfo, Failure);
}

/*
 * spinstress_begin_writes(pids, seconds, most_of_each) counts the writes of these clients, for at
 * most so long.  Unless the last argument is zero, it counts only so many of each.
 */
Datum
spinstress_begin_writes(PG_FUNCTION_ARGS)
{
	ArrayType *pids = PG_GETARG_ARRAYTYPE_P(0);

	RequireCounting();
	Log->client_count = Min(ArrayGetNItems(ARR_NDIM(pids), ARR_DIMS(pids)), MAX_CLIENTS);
	memcpy(Log->client_pids, ARR_DATA_PTR(pids), Log->client_count * sizeof(int));
	BeginPhase(PHASE_WRITES, PG_GETARG_FLOAT8(1), PG_GETARG_INT32(2));
	PG_RETURN_VOID();
}

/* spinstress_begin_reads(seconds) goes on to the second phase. */
Datum
spinstress_begin_reads(PG_FUNCTION_ARGS)
{
	RequireCounting();
	ChooseWatchedPages();
	BeginPhase(PHASE_READS, PG_GETARG_FLOAT8(0), 0);
	PG_RETURN_VOID();
}

/* spinstress_end_round() keeps the latest round, or returns the reason why it is not complete. */
Datum
spinstress_end_round(PG_FUNCTION_ARGS)
{
	int length;

	RequireCounting();
	length = (int) Min(pg_atomic_read_u32(&Log->length), MAX_ACCESSES);
	if (StopReason())
		return TextOrNull(fcinfo, StopReason());

	if (Log->phase == PHASE_READS)
		Log->reads_end = length;
	else
	{
		Log->writes_end = length;
		Log->rounds++;
	}
	PG_RETURN_NULL();
}

/* spinstress_lines() ends the counting, and returns the lines that the clients share. */
Datum
spinstress_lines(PG_FUNCTION_ARGS)
{
	RequireCounting();
	Log->phase = PHASE_OFF;
	BeginRows(fcinfo);
	EmitLines(fcinfo);
	return (Datum) 0;
}

/* spinstress_hold_lines() ends it too, and returns the shared lines of each exclusive hold. */
Datum
spinstress_hold_lines(PG_FUNCTION_ARGS)
{
	RequireCounting();
	Log->phase = PHASE_OFF;
	BeginRows(fcinfo);
	EmitHoldLines(fcinfo);
	return (Datum) 0;
}
