/*-------------------------------------------------------------------------
 *
 * schedule.c
 *	  Decides which run comes next.
 *
 * This is the only place that does.  It makes no run and reads no clock: its
 * caller, be it an SQL function, the command or a test with made-up costs, asks
 * for a step and reports the outcome.  design.h defines the words used here.
 *
 * Work goes in "passes", each a round of some or all of the blocks in random
 * order.  The runs of a round, which will be compared with each other, stay
 * together, so that drift in the machine's speed has little time to come between.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "experiment/budget.h"
#include "experiment/finals.h"
#include "experiment/schedule.h"
#include "experiment/screening.h"
#include "experiment/shift.h"
#include "port/clock.h"
#include "port/compat.h"
#include "shared/prng.h"

/* The part of the time limit that picking the finalists may take. */
#define SCREENING_SHARE 0.45

/* A block sits out while another promises this many times as much. */
#define PROMISE_FACTOR 3

/* A real load may have rare slow passes, so it is measured for this long before it stops early. */
#define LEAST_MEASURED_TIME (15 * NS_PER_SEC)

/* A default time limit gives way by this part of itself for verdicts on a real load. */
#define OVERTIME_SHARE (1.0 / 3)

/* A verdict that seems to need this many times the overtime still has a fair chance in it. */
#define OVERTIME_HOPE 2

typedef struct StressBlock
{
	int series; /* from 0 */
	int workers;
	RunLength length;
	int64 spent; /* on the runs that had their workers already */
	int timed;	 /* how many those were */
	int rounds;
	int candidates;
	int open; /* verdicts */

	/* For each candidate. */
	Evidence *evidence;
	bool *decided;
	Outcome *outcomes; /* in the current round */
} StressBlock;

struct Schedule
{
	Design design; /* with series of its own, which the screening cuts down */
	MemoryContext context;
	int64 began;
	int64 deadline;
	int64 overtime; /* see DeadlineOf() */
	int64 runs;
	int64 judged_runs; /* those past the screening */

	StressBlock *blocks; /* by series, then worker count */
	int nblocks;
	double risk; /* of each verdict */
	int fewest_rounds;
	Prng *prngs; /* one for each series, so that a seed gives each the order it would have alone */

	/* A search has first the one, and then the other. */
	Screening *screening;
	Finals *finals;

	int pass;
	List *agenda; /* the blocks that this pass has yet to come to */
	StressBlock *block;
	List *order; /* the candidates of its round */
	int made;	 /* how many of them have had their step */
	int64 step_began;
	Shift shift;
};

static Series *
SeriesOf(const Schedule *schedule, const StressBlock *block)
{
	return list_nth(schedule->design.series, block->series);
}

/* The numbers from 0 to count - 1, in random order. */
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
TakesPart(const Schedule *schedule, const StressBlock *block, int candidate)
{
	if (schedule->screening)
		return Survives(schedule->screening, candidate);
	if (schedule->finals)
		return block->rounds < schedule->fewest_rounds || StaysIn(schedule->finals, candidate);
	return !block->decided[candidate];
}

/* The mean so far, in which the first guess counts as one run. */
static double
RunTime(const StressBlock *block)
{
	return (double) (block->length.total + block->spent) / (block->timed + 1);
}

static int64
RoundTime(const Schedule *schedule, const StressBlock *block)
{
	int runs = 0;

	for (int i = 0; i < block->candidates; i++)
		runs += TakesPart(schedule, block, i);
	return (int64) (runs * RunTime(block));
}

/* Only so many candidates of each block will get a verdict, within the time available. */
static void
MakeBlocks(Schedule *schedule, int judged, double available)
{
	const Design *design = &schedule->design;
	double shortening = ChooseShortening(design, judged, available);
	ListCell *count;

	schedule->nblocks = 0;
	schedule->blocks =
		palloc(list_length(design->series) * list_length(design->counts) * sizeof(StressBlock));
	schedule->risk = VerdictRisk(design, judged);
	schedule->fewest_rounds = FewestRounds(schedule->risk);

	foreach_ptr (const Series, series, design->series)
	{
		int candidates = list_length(series->strategies);

		foreach (count, CountsOf(design, series))
			schedule->blocks[schedule->nblocks++] = (StressBlock){
				.series = foreach_current_index(series),
				.workers = lfirst_int(count),
				.length = ChooseLength(series, lfirst_int(count), shortening),
				.candidates = candidates,
				.open = candidates - 1,
				.evidence = palloc0(candidates * sizeof(Evidence)),
				.decided = palloc0(candidates * sizeof(bool)),
				.outcomes = palloc0(candidates * sizeof(Outcome)),
			};
	}
}

/* The design must be complete.  The schedule lives in the current memory context. */
Schedule *
BeginSchedule(const Design *design, int64 now)
{
	Schedule *schedule = palloc0(sizeof(Schedule));
	int candidates = list_length(((Series *) linitial(design->series))->strategies);
	bool screens = design->goal == GOAL_TUNE && candidates > 1 + FINALISTS;
	int judged = screens ? 1 + FINALISTS : PG_INT32_MAX;
	double share = screens ? 1 - SCREENING_SHARE : 1;
	ListCell *cell;

	schedule->design = *design;
	schedule->design.series = NIL;
	schedule->context = CurrentMemoryContext;
	schedule->began = now;
	schedule->prngs = palloc(list_length(design->series) * sizeof(Prng));
	foreach (cell, design->series)
	{
		schedule->prngs[foreach_current_index(cell)] = (uint32) design->seed;
		schedule->design.series = lappend(
			schedule->design.series, memcpy(palloc(sizeof(Series)), lfirst(cell), sizeof(Series)));
	}

	if (design->goal != GOAL_ROUNDS)
		FitIntoLimit(&schedule->design, judged, share);
	schedule->deadline = now + schedule->design.time_limit;
	if (design->may_overrun)
		schedule->overtime = (int64) (OVERTIME_SHARE * (double) design->time_limit);
	MakeBlocks(schedule, judged,
			   design->goal == GOAL_ROUNDS ? INFINITY :
											 share * (double) schedule->design.time_limit);

	if (screens)
		schedule->screening = BeginScreening(schedule->nblocks, candidates);
	else if (design->goal == GOAL_TUNE)
		schedule->finals = BeginFinals(schedule->nblocks, candidates);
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
EndScreeningPass(Schedule *schedule, int64 now)
{
	double each = 0;
	List *survivors;
	ListCell *series;
	ListCell *cell;

	for (int i = 0; i < schedule->nblocks; i++)
		each += RunTime(&schedule->blocks[i]);
	if (!DropCandidates(schedule->screening, (double) (ScreeningDeadline(schedule) - now) / each))
		return;

	survivors = ListSurvivors(schedule->screening);
	foreach (series, schedule->design.series)
	{
		List *all = ((Series *) lfirst(series))->strategies;
		List *finalists = list_make1(linitial(all));

		foreach (cell, survivors)
			finalists = lappend(finalists, list_nth(all, lfirst_int(cell)));
		((Series *) lfirst(series))->strategies = finalists;
	}

	schedule->screening = NULL;
	schedule->finals = BeginFinals(schedule->nblocks, 1 + list_length(survivors));
	MakeBlocks(schedule, PG_INT32_MAX, (double) (schedule->deadline - now));
}

static bool
IsUnfinished(const Schedule *schedule, const StressBlock *block)
{
	/* Even where there is no verdict to wait for, there is to be something to show. */
	if (block->rounds < schedule->fewest_rounds)
		return true;
	if (schedule->finals && !SeriesOf(schedule, block)->sliced)
		return NeedsEvidence(schedule->finals, (int) (block - schedule->blocks));
	for (int i = 1; i < block->candidates; i++)
		if (!block->decided[i] && TakesPart(schedule, block, i))
			return true;
	return false;
}

/*
 * When this block's time is up.  Slices go into overtime while that may decide one of their
 * verdicts.  That includes one that would pass the final test now, or we would keep every
 * result that is ahead by luck, and give the others a second try.
 */
static int64
DeadlineOf(const Schedule *schedule, const StressBlock *block)
{
	double margin = schedule->design.margin;

	for (int i = 1; i < block->candidates && SeriesOf(schedule, block)->sliced; i++)
	{
		const Evidence *evidence = &block->evidence[i];
		double rounds = TotalPairsLacking(&evidence->totals, margin, schedule->risk);

		if (TakesPart(schedule, block, i) && !TotalsAreDecided(evidence, margin, schedule->risk) &&
			rounds * (double) RoundTime(schedule, block) <=
				OVERTIME_HOPE * (double) schedule->overtime)
			return schedule->deadline + schedule->overtime;
	}
	return schedule->deadline;
}

/*
 * May this block have another round?  The first is made whatever the limit, so that
 * there is something to show, and a limit that has given way does so until there can be
 * a verdict.  Otherwise a round must be likely to fit, with the launch that it may need.
 */
static bool
WantsRound(const Schedule *schedule, const StressBlock *block, int64 now)
{
	int64 launch = Max(LaunchTime(block->workers), schedule->shift.cost);

	if (schedule->design.goal == GOAL_ROUNDS)
		return block->rounds < schedule->design.rounds;
	if (schedule->screening)
		return schedule->runs == 0 ||
			   now + RoundTime(schedule, block) <= ScreeningDeadline(schedule);
	if (schedule->design.may_overrun && block->rounds < schedule->fewest_rounds)
		return true;

	/* A case with no runs at all would pass unnoticed beside verdicts on the others. */
	if (block->rounds == 0 && (now < schedule->deadline || schedule->judged_runs == 0))
		return true;
	return IsUnfinished(schedule, block) && block->rounds < MAX_ROUNDS &&
		   schedule->runs + block->candidates <= MAX_RUNS &&
		   now + launch + RoundTime(schedule, block) <= DeadlineOf(schedule, block);
}

/*
 * How many verdicts further rounds of this block are likely to decide in a given time.
 * The better a verdict's evidence, the more it promises, up to the moment when it is
 * decided early.  If we left it alone as soon as it would pass the final test, we would
 * keep every result that is ahead by luck.  A search has its own idea of which blocks
 * need evidence, and shares the time evenly among those.
 */
static double
Promise(const Schedule *schedule, const StressBlock *block)
{
	double verdicts = 0;

	if (schedule->finals)
		return 1 / (RunTime(block) * (block->timed + 1));
	for (int i = 1; i < block->candidates; i++)
		if (!block->decided[i])
			verdicts += 1 / PairsLacking(&block->evidence[i], schedule->risk);
	return verdicts / (double) RoundTime(schedule, block);
}

/*
 * When there is no time to screen everybody in every block, start with those
 * where workers contend and each has a CPU.  They are cheap, and tell the most.
 */
static bool
ScreensFirst(const Schedule *schedule, const StressBlock *block)
{
	return schedule->screening && block->workers > 1 &&
		   block->workers <= SeriesOf(schedule, block)->cpus;
}

/*
 * Fill the agenda.  All blocks get the rounds that a verdict needs at the least.  From then
 * on, the hammer's time goes to those that promise the most.  Slices never sit out, since
 * their figures are wanted as precise as the time allows, whatever the verdict.
 */
static void
PlanPass(Schedule *schedule, int64 now)
{
	bool all = schedule->design.goal == GOAL_ROUNDS || schedule->screening;
	StressBlock *first = schedule->blocks;
	double best = 0;

	for (StressBlock *block = first; block < first + schedule->nblocks; block++)
		if (!all && !SeriesOf(schedule, block)->sliced && WantsRound(schedule, block, now))
			best = fmax(best, Promise(schedule, block));

	foreach_ptr (const Series, series, schedule->design.series)
	{
		int counts = list_length(CountsOf(&schedule->design, series));
		int *order = Permutation(&schedule->prngs[first->series], counts);

		for (int i = 0; i < counts; i++)
		{
			StressBlock *block = &first[order[i]];

			if (!WantsRound(schedule, block, now))
				continue;
			if (ScreensFirst(schedule, block))
				schedule->agenda = lcons(block, schedule->agenda);
			else if (all || series->sliced || block->rounds < schedule->fewest_rounds ||
					 PROMISE_FACTOR * Promise(schedule, block) >= best)
				schedule->agenda = lappend(schedule->agenda, block);
		}
		first += counts;
		pfree(order);
	}
	schedule->pass++;
}

static void
BeginRound(Schedule *schedule, StressBlock *block)
{
	int *shuffled = Permutation(&schedule->prngs[block->series], block->candidates);

	for (int i = 0; i < block->candidates; i++)
		if (TakesPart(schedule, block, shuffled[i]))
			schedule->order = lappend_int(schedule->order, shuffled[i]);
	pfree(shuffled);

	block->rounds++;
	schedule->block = block;
	schedule->made = 0;
}

static bool
MayStopEarly(const Schedule *schedule, const StressBlock *block, const Evidence *evidence)
{
	if (!SeriesOf(schedule, block)->sliced)
		return IsDecided(evidence, schedule->risk);
	return CandidateTime(&evidence->totals) >= LEAST_MEASURED_TIME &&
		   TotalsAreDecided(evidence, schedule->design.margin, schedule->risk);
}

static void
EndRound(Schedule *schedule)
{
	const Design *design = &schedule->design;
	StressBlock *block = schedule->block;
	int number = (int) (block - schedule->blocks);
	double risk = schedule->risk;
	ListCell *cell;

	if (schedule->screening)
		RecordScreeningRound(schedule->screening, number, block->outcomes);
	else if (design->goal != GOAL_ROUNDS)
	{
		foreach (cell, schedule->order)
		{
			int i = lfirst_int(cell);

			if (i == 0)
				continue;
			AddPair(&block->evidence[i], &block->outcomes[0], &block->outcomes[i], design->margin);
			if (schedule->finals)
				RecordEvidence(schedule->finals, number, i, &block->evidence[i], risk);
			if (!block->decided[i] && MayStopEarly(schedule, block, &block->evidence[i]))
			{
				block->decided[i] = true;
				block->open--;
			}
		}
	}

	list_free(schedule->order);
	schedule->order = NIL;
	schedule->block = NULL;
}

/* Begin the next round, unless the experiment is over. */
static bool
AdvanceRound(Schedule *schedule, int64 now)
{
	if (schedule->block)
		EndRound(schedule);

	for (;;)
	{
		while (schedule->agenda != NIL)
		{
			StressBlock *block = linitial(schedule->agenda);

			schedule->agenda = list_delete_first(schedule->agenda);
			if (WantsRound(schedule, block, now))
			{
				BeginRound(schedule, block);
				return true;
			}
		}

		if (schedule->screening && schedule->runs > 0)
			EndScreeningPass(schedule, now);
		PlanPass(schedule, now);
		if (schedule->agenda == NIL && schedule->screening == NULL)
			return false;
	}
}

/* Charge the time of the last step to its block, or to the crew if it launched workers. */
static void
ChargeStep(Schedule *schedule, int64 now)
{
	StressBlock *block = schedule->block;
	int64 took = now - schedule->step_began;

	if (schedule->shift.launching)
		schedule->shift.cost += Max(took - block->length.warm_up - block->length.duration, 0);
	else
	{
		block->spent += took;
		block->timed++;
	}
}

/* Returns false when the experiment is over.  Otherwise call RecordOutcome() next. */
bool
NextStep(Schedule *schedule, int64 now, StressStep *step)
{
	MemoryContext caller_context = MemoryContextSwitchTo(schedule->context);
	bool more;

	if (schedule->block)
		ChargeStep(schedule, now);
	more = (schedule->block && schedule->made < list_length(schedule->order)) ||
		   AdvanceRound(schedule, now);
	MemoryContextSwitchTo(caller_context);

	if (more)
	{
		const StressBlock *block = schedule->block;
		int candidate = list_nth_int(schedule->order, schedule->made++);

		*step = (StressStep){
			.pass = schedule->pass,
			.series = block->series + 1,
			.round = block->rounds,
			.workers = block->workers,
			.candidate = candidate + 1,
			.strategy = list_nth(SeriesOf(schedule, block)->strategies, candidate),
			.workload = SeriesOf(schedule, block)->workload,
			.duration = block->length.duration,
			.warm_up = block->length.warm_up > 0,
			.same_crew = KeepsCrew(&schedule->shift, SeriesOf(schedule, block), block->workers,
								   schedule->made == 1, now),
			.screening = schedule->screening != NULL,
		};
		schedule->step_began = now;
		schedule->runs++;
		schedule->judged_runs += !step->screening;
	}
	return more;
}

/* The steps of the latest one's round, in their order, with just the candidate and its strategy. */
List *
ListRound(const Schedule *schedule)
{
	List *steps = NIL;
	ListCell *cell;

	foreach (cell, schedule->order)
	{
		StressStep *step = palloc0(sizeof(StressStep));

		step->candidate = lfirst_int(cell) + 1;
		step->strategy =
			list_nth(SeriesOf(schedule, schedule->block)->strategies, lfirst_int(cell));
		steps = lappend(steps, step);
	}
	return steps;
}

/* The outcome of the latest step.  A fixed number of rounds does not depend on it. */
void
RecordOutcome(Schedule *schedule, Outcome outcome)
{
	if (schedule->block)
		schedule->block->outcomes[list_nth_int(schedule->order, schedule->made - 1)] = outcome;
}

/* A line for the user, and in *share how far we are, from 0 to 1.  Call it after an outcome. */
char *
DescribeProgress(const Schedule *schedule, int64 now, double *share)
{
	double elapsed = (double) (now - schedule->began);
	double left = fmax(ceil((double) (schedule->deadline - now) / NS_PER_SEC), 0);
	int64 runs = 0;
	double time = 0;
	int verdicts = 0;
	int open = 0;

	for (int i = 0; i < schedule->nblocks; i++)
	{
		const StressBlock *block = &schedule->blocks[i];

		runs += (int64) block->candidates * schedule->design.rounds;
		time += (double) block->candidates * schedule->design.rounds * RunTime(block);
		verdicts += block->candidates - 1;
		open += block->open;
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
	return psprintf("%lld runs, %d of %d verdicts decided early, %s", (long long) schedule->runs,
					verdicts - open, verdicts,
					left > 0 ? psprintf("at most %.0f s left", left) :
							   "making the rounds that a verdict still needs");
}
