/*-------------------------------------------------------------------------
 *
 * schedule.c
 *	  Decides which run comes next.
 *
 * No other code makes that decision.  This file makes no runs and reads no clock.  Its
 * caller asks for a step, makes the run, and reports the outcome.  The caller may be
 * an SQL function, the command, or a test with simulated costs.  design.h defines the
 * words used here.
 *
 * The work proceeds in full rounds.  A full round consists of one round of every case
 * that is not skipped, in random order.  The runs of one round will be compared with
 * each other, so they are made back to back, which leaves little time for the
 * machine's speed to drift between them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "experiment/budget.h"
#include "experiment/finals.h"
#include "experiment/schedule.h"
#include "experiment/screening.h"
#include "experiment/pool_reuse.h"
#include "port/clock.h"
#include "port/compat.h"
#include "shared/prng.h"

/* The part of the time limit that picking the finalists may take. */
#define SCREENING_SHARE 0.45

/* Skip a case while another should decide this many times as many verdicts a second. */
#define PROMISE_FACTOR 3

/* A real load may have rare slow transactions, so we measure this long before stopping early. */
#define LEAST_MEASURED_TIME (15 * NS_PER_SEC)

/* A default time limit may be exceeded by this fraction to reach a verdict on a real load. */
#define OVERTIME_SHARE (1.0 / 3)

/* The time that a verdict needs is only an estimate, so we try if it is within this factor. */
#define OVERTIME_FACTOR 2

/* If the microbenchmark runs too, the cases under pgbench count on this part of the time. */
#define PGBENCH_SHARE 0.75

typedef struct StressCase
{
	int batch; /* from 0 */
	int workers;
	RunLength length;
	int64 spent; /* on the runs that had their workers already */
	int timed;	 /* how many those were */
	int rounds;
	int planned_in;	   /* the round that PlanCase() was called in, or 0 */
	int fewest_rounds; /* that can give a verdict */
	int candidates;
	int undecided; /* verdicts */

	/* For each candidate. */
	Evidence *evidence;
	bool *decided;
	Outcome *outcomes; /* in the current round */
} StressCase;

struct Schedule
{
	Design design; /* a copy, since the screening removes candidates from its batches */
	MemoryContext context;
	int64 began;
	int64 deadline;
	int64 overtime; /* see DeadlineOf() */
	int64 runs;
	int64 judged_runs; /* those past the screening */

	StressCase *cases; /* by batch, then worker count */
	int ncases;
	double risk; /* of each verdict */
	Prng *prngs; /* one for each batch, so that a seed gives each the order it would have alone */

	/* A search has a screening first, and finals afterwards. */
	Screening *screening;
	Finals *finals;

	int full_round;
	List *agenda; /* the cases that remain in this full round */
	StressCase *current;
	List *order; /* the candidates of its round */
	int made;	 /* how many of them have had their step */
	int64 step_began;
	PoolUsage pool;
};

static Batch *
BatchOf(const Schedule *schedule, const StressCase *a_case)
{
	return list_nth(schedule->design.batches, a_case->batch);
}

/* Return the numbers from 0 to count - 1, in random order. */
static int *
Permutation(Prng *prng, int count)
{
	int *order = palloc0(count * sizeof(int));

	for (int i = 0; i < count; i++)
	{
		uint32 other = RandomBelow(prng, i + 1);

		order[i] = order[other];
		order[other] = i;
	}
	return order;
}

static bool
TakesPart(const Schedule *schedule, const StressCase *a_case, int candidate)
{
	if (schedule->screening)
		return Survives(schedule->screening, candidate);
	if (schedule->finals)
		return a_case->rounds < a_case->fewest_rounds || StaysIn(schedule->finals, candidate);
	return !a_case->decided[candidate];
}

/* Return the mean time of a case's runs, in which the first guess counts as one. */
static double
RunTime(const StressCase *a_case)
{
	return (double) (a_case->length.total + a_case->spent) / (a_case->timed + 1);
}

static int64
RoundTime(const Schedule *schedule, const StressCase *a_case)
{
	int runs = 0;

	for (int i = 0; i < a_case->candidates; i++)
		runs += TakesPart(schedule, a_case, i);
	return (int64) (runs * RunTime(a_case));
}

/* Create the cases.  "judged" candidates of each must get a verdict in the time available. */
static void
MakeCases(Schedule *schedule, int judged, double available)
{
	const Design *design = &schedule->design;
	double shortening = ChooseShortening(design, judged, available);

	schedule->ncases = 0;
	schedule->cases =
		palloc(list_length(design->batches) * list_length(design->counts) * sizeof(StressCase));
	schedule->risk = VerdictRisk(design, judged);

	foreach_ptr (const Batch, batch, design->batches)
	{
		int candidates = list_length(batch->strategies);

		foreach_int (workers, CountsOf(design, batch))
			schedule->cases[schedule->ncases++] = (StressCase){
				.batch = foreach_current_index(batch),
				.workers = workers,
				.length = ChooseLength(batch, workers, shortening),
				.fewest_rounds = FewestRounds(schedule->risk),
				.candidates = candidates,
				.undecided = candidates - 1,
				.evidence = palloc0(candidates * sizeof(Evidence)),
				.decided = palloc0(candidates * sizeof(bool)),
				.outcomes = palloc0(candidates * sizeof(Outcome)),
			};
	}
}

/* Make the schedule for a complete design, in the current memory context. */
Schedule *
BeginSchedule(const Design *design, int64 now)
{
	Schedule *schedule = palloc0(sizeof(Schedule));
	int candidates = list_length(((Batch *) linitial(design->batches))->strategies);
	bool screens = design->goal == GOAL_TUNE && candidates > 1 + FINALISTS;
	int judged = screens ? 1 + FINALISTS : PG_INT32_MAX;
	double share = screens ? 1 - SCREENING_SHARE : 1;

	schedule->design = *design;
	schedule->design.batches = NIL;
	schedule->context = CurrentMemoryContext;
	schedule->began = now;
	schedule->prngs = palloc(list_length(design->batches) * sizeof(Prng));
	foreach_ptr (const Batch, batch, design->batches)
	{
		schedule->prngs[foreach_current_index(batch)] = (uint32) design->seed;
		schedule->design.batches =
			lappend(schedule->design.batches, memcpy(palloc(sizeof(Batch)), batch, sizeof(Batch)));
	}

	if (design->goal != GOAL_ROUNDS)
		FitIntoLimit(&schedule->design, judged, share);
	schedule->deadline = now + schedule->design.time_limit;
	if (design->may_overrun)
		schedule->overtime = (int64) (OVERTIME_SHARE * (double) design->time_limit);
	MakeCases(schedule, judged,
			  design->goal == GOAL_ROUNDS ? INFINITY :
											share * (double) schedule->design.time_limit);

	if (screens)
		schedule->screening = BeginScreening(schedule->ncases, candidates);
	else if (design->goal == GOAL_TUNE)
		schedule->finals = BeginFinals(schedule->ncases, candidates);
	return schedule;
}

static int64
ScreeningDeadline(const Schedule *schedule)
{
	return schedule->began +
		   (int64) (SCREENING_SHARE * (double) (schedule->deadline - schedule->began));
}

/* Drop the worst candidates, and if only the finalists are left, start afresh with them. */
static void
EndScreeningRound(Schedule *schedule, int64 now)
{
	double each = 0;
	List *survivors;

	for (int i = 0; i < schedule->ncases; i++)
		each += RunTime(&schedule->cases[i]);
	if (!DropCandidates(schedule->screening, (double) (ScreeningDeadline(schedule) - now) / each))
		return;

	survivors = ListSurvivors(schedule->screening);
	foreach_ptr (Batch, batch, schedule->design.batches)
	{
		List *finalists = list_make1(linitial(batch->strategies));

		foreach_int (survivor, survivors)
			finalists = lappend(finalists, list_nth(batch->strategies, survivor));
		batch->strategies = finalists;
	}

	schedule->screening = NULL;
	schedule->finals = BeginFinals(schedule->ncases, 1 + list_length(survivors));
	MakeCases(schedule, PG_INT32_MAX, (double) (schedule->deadline - now));
}

static bool
IsUnfinished(const Schedule *schedule, const StressCase *a_case)
{
	/* Make the minimum number of rounds even if no verdict needs them, to have figures to show. */
	if (a_case->rounds < a_case->fewest_rounds)
		return true;
	if (schedule->finals && !BatchOf(schedule, a_case)->sliced)
		return NeedsEvidence(schedule->finals, (int) (a_case - schedule->cases));
	for (int i = 1; i < a_case->candidates; i++)
		if (!a_case->decided[i] && TakesPart(schedule, a_case, i))
			return true;
	return false;
}

/*
 * Return the deadline of a case.  A case under pgbench gets overtime as long as that
 * may decide one of its verdicts.  This includes a verdict that would pass the final
 * test now.  Otherwise we would keep every result that is ahead by luck, and give only
 * the others a second chance.
 */
static int64
DeadlineOf(const Schedule *schedule, const StressCase *a_case)
{
	double margin = schedule->design.margin;

	if (!BatchOf(schedule, a_case)->sliced)
		return schedule->deadline;

	for (int i = 1; i < a_case->candidates; i++)
	{
		const Evidence *evidence = &a_case->evidence[i];
		double rounds = TotalPairsLacking(&evidence->totals, margin, schedule->risk);
		double needed = rounds * (double) RoundTime(schedule, a_case);

		if (!TakesPart(schedule, a_case, i) || TotalsAreDecided(evidence, margin, schedule->risk))
			continue;
		if (needed <= OVERTIME_FACTOR * (double) schedule->overtime)
			return schedule->deadline + schedule->overtime;
	}
	return schedule->deadline;
}

/*
 * May this case have another round?  The first round is made whatever the time limit,
 * so that there is something to show.  If the limit has been extended, so are all the
 * rounds that a verdict needs.  Any other round must be likely to fit, including the
 * launch of workers that it may need.
 */
static bool
WantsRound(const Schedule *schedule, const StressCase *a_case, int64 now)
{
	int64 launch = Max(LaunchTime(a_case->workers), schedule->pool.cost);

	if (schedule->design.goal == GOAL_ROUNDS)
		return a_case->rounds < schedule->design.rounds;
	if (schedule->screening)
		return schedule->runs == 0 ||
			   now + RoundTime(schedule, a_case) <= ScreeningDeadline(schedule);
	if (schedule->design.may_overrun && a_case->rounds < a_case->fewest_rounds)
		return true;

	/* A case with no runs at all could go unnoticed among the verdicts on the others. */
	if (a_case->rounds == 0 && (now < schedule->deadline || schedule->judged_runs == 0))
		return true;
	if (!IsUnfinished(schedule, a_case))
		return false;
	if (a_case->rounds >= MAX_ROUNDS || schedule->runs + a_case->candidates > MAX_RUNS)
		return false;
	return now + launch + RoundTime(schedule, a_case) <= DeadlineOf(schedule, a_case);
}

/*
 * Estimate how many verdicts per unit of time further rounds of a case would decide.
 * The stronger the evidence for a verdict, the higher the estimate, until the verdict
 * is decided early.  We must not stop as soon as it would pass the final test, or we
 * would keep every result that is ahead by luck.  A search instead shares the time
 * evenly among the cases that need evidence.
 */
static double
Promise(const Schedule *schedule, const StressCase *a_case)
{
	double verdicts = 0;

	if (schedule->finals)
		return 1 / (RunTime(a_case) * (a_case->timed + 1));
	for (int i = 1; i < a_case->candidates; i++)
		if (!a_case->decided[i])
			verdicts += 1 / PairsLacking(&a_case->evidence[i], schedule->risk);
	return verdicts / (double) RoundTime(schedule, a_case);
}

/*
 * Does this case come first in the screening?  Those where workers contend and each has a CPU do,
 * since they are cheap and tell the most, and the time may not last for all.
 */
static bool
ScreensFirst(const Schedule *schedule, const StressCase *a_case)
{
	return schedule->screening && a_case->workers > 1 &&
		   a_case->workers <= BatchOf(schedule, a_case)->cpus;
}

/*
 * Choose the cases of the next full round.  Every case gets the minimum number of
 * rounds for a verdict.  After that, the microbenchmark's time goes to the cases that
 * are likely to decide the most verdicts.  Cases under pgbench are never skipped,
 * since their figures should be as precise as the time allows, whatever the verdict.
 */
static void
PlanFullRound(Schedule *schedule, int64 now)
{
	bool all = schedule->design.goal == GOAL_ROUNDS || schedule->screening;
	StressCase *first = schedule->cases;
	double best = 0;

	for (StressCase *a_case = first; a_case < first + schedule->ncases; a_case++)
		if (!all && !BatchOf(schedule, a_case)->sliced && WantsRound(schedule, a_case, now))
			best = fmax(best, Promise(schedule, a_case));

	foreach_ptr (const Batch, batch, schedule->design.batches)
	{
		int counts = list_length(CountsOf(&schedule->design, batch));
		int *order = Permutation(&schedule->prngs[first->batch], counts);

		for (int i = 0; i < counts; i++)
		{
			StressCase *a_case = &first[order[i]];

			if (!WantsRound(schedule, a_case, now))
				continue;
			if (ScreensFirst(schedule, a_case))
				schedule->agenda = lcons(a_case, schedule->agenda);
			else if (all || batch->sliced || a_case->rounds < a_case->fewest_rounds ||
					 PROMISE_FACTOR * Promise(schedule, a_case) >= best)
				schedule->agenda = lappend(schedule->agenda, a_case);
		}
		first += counts;
		pfree(order);
	}
	schedule->full_round++;
}

static void
BeginRound(Schedule *schedule, StressCase *a_case)
{
	int *shuffled = Permutation(&schedule->prngs[a_case->batch], a_case->candidates);

	for (int i = 0; i < a_case->candidates; i++)
		if (TakesPart(schedule, a_case, shuffled[i]))
			schedule->order = lappend_int(schedule->order, shuffled[i]);
	pfree(shuffled);

	a_case->rounds++;
	schedule->current = a_case;
	schedule->made = 0;
}

static bool
MayStopEarly(const Schedule *schedule, const StressCase *a_case, const Evidence *evidence)
{
	if (!BatchOf(schedule, a_case)->sliced)
		return IsDecided(evidence, schedule->risk);
	return CandidateTime(&evidence->totals) >= LEAST_MEASURED_TIME &&
		   TotalsAreDecided(evidence, schedule->design.margin, schedule->risk);
}

static void
EndRound(Schedule *schedule)
{
	const Design *design = &schedule->design;
	StressCase *a_case = schedule->current;
	int number = (int) (a_case - schedule->cases);
	double risk = schedule->risk;

	if (schedule->screening)
		RecordScreeningRound(schedule->screening, number, a_case->outcomes);
	else if (design->goal != GOAL_ROUNDS)
	{
		foreach_int (i, schedule->order)
		{
			if (i == 0)
				continue;
			AddPair(&a_case->evidence[i], &a_case->outcomes[0], &a_case->outcomes[i],
					design->margin);
			if (schedule->finals)
				RecordEvidence(schedule->finals, number, i, &a_case->evidence[i], risk);
			if (!a_case->decided[i] && MayStopEarly(schedule, a_case, &a_case->evidence[i]))
			{
				a_case->decided[i] = true;
				a_case->undecided--;
			}
		}
	}

	list_free(schedule->order);
	schedule->order = NIL;
	schedule->current = NULL;
}

/* Begin the next round, unless the experiment is over. */
static bool
AdvanceRound(Schedule *schedule, int64 now)
{
	if (schedule->current)
		EndRound(schedule);

	for (;;)
	{
		while (schedule->agenda != NIL)
		{
			StressCase *a_case = linitial(schedule->agenda);

			schedule->agenda = list_delete_first(schedule->agenda);
			if (WantsRound(schedule, a_case, now))
			{
				BeginRound(schedule, a_case);
				return true;
			}
		}

		if (schedule->screening && schedule->runs > 0)
			EndScreeningRound(schedule, now);
		PlanFullRound(schedule, now);
		if (schedule->agenda == NIL && schedule->screening == NULL)
			return false;
	}
}

/* Charge the time of the last step to its case, or to the pool if it launched workers. */
static void
ChargeStep(Schedule *schedule, int64 now)
{
	StressCase *a_case = schedule->current;
	int64 took = now - schedule->step_began;

	/* That round's time includes the long runs. */
	if (a_case->rounds == a_case->planned_in)
		return;

	if (schedule->pool.launching)
		schedule->pool.cost += Max(took - a_case->length.warm_up - a_case->length.duration, 0);
	else
	{
		a_case->spent += took;
		a_case->timed++;
	}
}

/* Choose the next step, or return false if there is none.  Call RecordOutcome() after its run. */
bool
NextStep(Schedule *schedule, int64 now, StressStep *step)
{
	MemoryContext caller_context = MemoryContextSwitchTo(schedule->context);
	bool more;

	if (schedule->current)
		ChargeStep(schedule, now);
	if (schedule->current && schedule->made < list_length(schedule->order))
		more = true;
	else
		more = AdvanceRound(schedule, now);
	MemoryContextSwitchTo(caller_context);

	if (more)
	{
		const StressCase *a_case = schedule->current;
		int candidate = list_nth_int(schedule->order, schedule->made++);

		*step = (StressStep){
			.full_round = schedule->full_round,
			.batch = a_case->batch + 1,
			.round = a_case->rounds,
			.workers = a_case->workers,
			.candidate = candidate + 1,
			.strategy = list_nth(BatchOf(schedule, a_case)->strategies, candidate),
			.workload = BatchOf(schedule, a_case)->workload,
			.duration = a_case->length.duration,
			.warm_up = a_case->length.warm_up > 0,
			.reuse_workers = CanReuseWorkers(&schedule->pool, BatchOf(schedule, a_case),
											 a_case->workers, schedule->made == 1, now),
			.screening = schedule->screening != NULL,
		};
		schedule->step_began = now;
		schedule->runs++;
		schedule->judged_runs += !step->screening;
	}
	return more;
}

/* List the steps of the current round, in their order, with just the candidate and its strategy. */
List *
ListRound(const Schedule *schedule)
{
	List *steps = NIL;

	foreach_int (candidate, schedule->order)
	{
		StressStep *step = palloc0(sizeof(StressStep));

		step->candidate = candidate + 1;
		step->strategy = list_nth(BatchOf(schedule, schedule->current)->strategies, candidate);
		steps = lappend(steps, step);
	}
	return steps;
}

/*
 * Return the time that the current case, which is under pgbench, may take from now on.  That is
 * firm only if the user has given the time limit.
 */
double
TimeForCase(const Schedule *schedule, int64 now, bool *is_firm)
{
	const Design *design = &schedule->design;
	double share = list_length(design->batches) > 1 ? PGBENCH_SHARE : 1;
	int cases = list_length(CountsOf(design, BatchOf(schedule, schedule->current)));

	*is_firm = design->goal != GOAL_ROUNDS && schedule->overtime == 0;
	if (design->goal == GOAL_ROUNDS)
		return (double) design->rounds * (double) RoundTime(schedule, schedule->current);
	return share * (double) Max(schedule->deadline - now, 0) / cases;
}

/*
 * Set the duration of the current case's runs, and the time that each takes beyond that.  Under
 * pgbench those depend on how the load behaves in a long run, so the caller tells us once it has
 * made the case's first round.  A default time limit is extended to the rounds that a verdict
 * needs.
 */
void
PlanCase(Schedule *schedule, int64 duration, int64 overhead, int64 now)
{
	StressCase *planned = schedule->current;
	int64 needed = 0;

	planned->length = (RunLength){.duration = duration, .total = duration + overhead};
	planned->fewest_rounds = FewestTotalPairs(schedule->risk, (double) duration);
	planned->planned_in = planned->rounds;
	if (schedule->design.goal == GOAL_ROUNDS || schedule->overtime == 0)
		return;

	for (StressCase *a_case = schedule->cases; a_case < schedule->cases + schedule->ncases;
		 a_case++)
		needed += Max(a_case->fewest_rounds - a_case->rounds, 0) * RoundTime(schedule, a_case);

	schedule->design.may_overrun = true;
	if (now + needed <= schedule->deadline)
		return;
	schedule->deadline = now + needed;
	ereport(NOTICE,
			errmsg("this will take about %.0f s more, because a verdict on this load needs %d rounds of %.0f s",
				   ceil((double) needed / NS_PER_SEC), planned->fewest_rounds, ceil((double) RoundTime(schedule, planned) / NS_PER_SEC)),
			errhint("To bound the time, give --time-limit."));
}

/* Note the outcome of the latest step.  A fixed number of rounds does not depend on it. */
void
RecordOutcome(Schedule *schedule, Outcome outcome)
{
	if (schedule->current)
		schedule->current->outcomes[list_nth_int(schedule->order, schedule->made - 1)] = outcome;
}

/* Write a line for the user, and set *share to how far we are, from 0 to 1. */
char *
DescribeProgress(const Schedule *schedule, int64 now, double *share)
{
	double elapsed = (double) (now - schedule->began);
	double left = fmax(ceil((double) (schedule->deadline - now) / NS_PER_SEC), 0);
	int64 runs = 0;
	double time = 0;
	int verdicts = 0;
	int undecided = 0;

	for (int i = 0; i < schedule->ncases; i++)
	{
		const StressCase *a_case = &schedule->cases[i];

		runs += (int64) a_case->candidates * schedule->design.rounds;
		time += (double) a_case->candidates * schedule->design.rounds * RunTime(a_case);
		verdicts += a_case->candidates - 1;
		undecided += a_case->undecided;
	}

	if (schedule->design.goal == GOAL_ROUNDS)
	{
		*share = (double) schedule->runs / (double) runs;
		return psprintf("%lld of %lld runs done, about %.0f s left", (long long) schedule->runs,
						(long long) runs, ceil(time * (1 - *share) / NS_PER_SEC));
	}

	*share = fmin(elapsed / (double) (schedule->deadline - schedule->began), 1);
	if (schedule->screening)
		return psprintf("%d candidates still in, at most %.0f s left",
						list_length(ListSurvivors(schedule->screening)), left);
	return psprintf("%d of %d verdicts decided so far, %s", verdicts - undecided, verdicts,
					left > 0 ? psprintf("at most %.0f s left", left) : "making the last rounds");
}
