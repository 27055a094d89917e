/*-------------------------------------------------------------------------
 *
 * result_rows.c
 *	  The rows that show a run and its result.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "leader/warnings.h"
#include "sql/result_rows.h"

static double
Milliseconds(int64 ns)
{
	return (double) ns / NS_PER_MSEC;
}

static void
PutContention(StressRow *row, const StressResult *result, ModeTally tally)
{
	PutCount(row, tally.acquisitions, true);
	PutCount(row, tally.contended, !LockTypeOf(&result->request.strategy)->hides_waits);
}

/* Add the columns spins, sleeps, acquisitions and contended. */
static void
PutCounts(StressRow *row, const StressResult *result, const Tally *tally)
{
	const LockType *type = LockTypeOf(&result->request.strategy);
	bool counts_spins = type->counts_spins_with ?
							type->counts_spins_with(&result->request.strategy.options) :
							type->counts_spins;

	PutCount(row, tally->spins, counts_spins && !type->hides_waits);
	PutCount(row, tally->sleeps, type->counts_sleeps && !type->hides_waits);
	PutContention(row, result, BothModes(tally));
}

static void
PutCpuUse(StressRow *row, const Tally *tally)
{
	PutFloat(row, Milliseconds(tally->cpu_time));
	PutCount(row, tally->voluntary_switches, true);
	PutCount(row, tally->involuntary_switches, true);
}

/* Return the longest wait, or NaN if waits were not timed or there were no samples. */
double
LongestWait(const StressResult *result, ModeTally tally)
{
	bool timed = result->request.workload.latency != LATENCY_OFF;

	return timed && (tally.samples > 0 || tally.wait_max > 0) ? (double) tally.wait_max : NAN;
}

static void
PutWaits(StressRow *row, const StressResult *result, const Histogram *histogram, ModeTally tally)
{
	static const int per_mille[] = {500, 990, 999};

	for (size_t i = 0; i < lengthof(per_mille); i++)
	{
		double wait = HistogramPercentile(histogram, per_mille[i]);

		/* The middle of the last bucket may lie beyond the longest wait. */
		PutFloat(row, wait > (double) tally.wait_max ? (double) tally.wait_max : wait);
	}
	PutFloat(row, LongestWait(result, tally));
}

/* Add the columns of spinstress_result. */
void
PutResult(StressRow *row, const StressResult *result)
{
	PutText(row, result->spelling.strategy);
	PutInt(row, result->request.workers);
	PutFloat(row, Milliseconds(result->elapsed));
	PutCounts(row, result, &result->total);
	PutFloat(row, result->ns_per_op);
	PutCpuUse(row, &result->total);
	PutFloat(row, result->fairness);
	PutFloat(row, result->overlap);
	PutCount(row, result->lost_updates, true);
	PutWaits(row, result, &result->histogram, BothModes(&result->total));
	PutText(row, result->spelling.workload);
	PutDatum(row, TimestampTzGetDatum(result->started_at), true);
	PutTexts(row, ListWarnings(result));
}

/* Add the columns from round to duration, which say what run to make. */
void
PutStep(StressRow *row, const StressStep *step)
{
	PutInt(row, step->round);
	PutInt(row, step->workers);
	PutInt(row, step->candidate);
	PutText(row, step->strategy);
	PutText(row, step->workload);
	PutDuration(row, step->duration);
}

void
EmitWorkers(FunctionCallInfo fcinfo, const StressResult *result)
{
	StressRow row = {0};

	for (int i = 0; i < result->request.workers; i++)
	{
		const Tally *tally = &result->tallies[i];

		PutInt(&row, i + 1);
		PutInt(&row, tally->pid);
		PutDatum(&row, Int32GetDatum(tally->cpu), tally->cpu >= 0);
		PutFloat(&row, Milliseconds(tally->start - result->start));
		PutFloat(&row, Milliseconds(tally->end - tally->start));
		PutCounts(&row, result, tally);
		PutCpuUse(&row, tally);
		PutCount(&row, tally->minor_faults, true);
		PutCount(&row, tally->major_faults, true);
		PutFloat(&row, tally->hold);
		PutFloat(&row, tally->think);
		PutCount(&row, BothModes(tally).samples, result->request.workload.latency != LATENCY_OFF);
		PutFloat(&row, LongestWait(result, BothModes(tally)));
		EmitRow(fcinfo, &row);
	}
}

/* Does this mode get a row?  One that a worker was to use does, even if that worker starved. */
static bool
ModeWasUsed(const StressResult *result, AccessMode mode)
{
	for (int i = 0; i < result->request.workers; i++)
		if (ValueFor(&result->request.workload.reads, i) == (mode == MODE_READ ? WHOLE_SHARE : 0))
			return true;
	return result->total.modes[mode].acquisitions > 0 || result->total.modes[mode].wait_max > 0;
}

void
EmitModes(FunctionCallInfo fcinfo, const StressResult *result)
{
	StressRow row = {0};

	for (int mode = MODE_READ; mode >= MODE_WRITE; mode--)
	{
		if (!ModeWasUsed(result, mode))
			continue;
		PutText(&row, mode == MODE_READ ? "read" : "write");
		PutContention(&row, result, result->total.modes[mode]);
		PutWaits(&row, result, &result->histograms[mode], result->total.modes[mode]);
		EmitRow(fcinfo, &row);
	}
}

void
EmitHistogram(FunctionCallInfo fcinfo, const Histogram *histogram)
{
	StressRow row = {0};

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
	{
		if (histogram->counts[i] == 0)
			continue;
		PutFloat(&row, (double) BucketStart(i));
		PutFloat(&row, (double) BucketStart(i + 1));
		PutCount(&row, (int64) histogram->counts[i], true);
		EmitRow(fcinfo, &row);
	}
}
