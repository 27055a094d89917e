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

#include "experiment/finals.h"
#include "experiment/schedule.h"
#include "experiment/screening.h"
#include "port/clock.h"
#include "shared/prng.h"

/* The part of the time limit that picking the finalists may take. */
#define SCREENING_SHARE 0.45

/* Runs are shortened until the fewest rounds that can decide fit into this part of it. */
#define FEWEST_ROUNDS_SHARE 0.5
#define SHORTENING_STEP 0.125

/* With just the fewest rounds, one unlucky run would cost a verdict. */
#define DEFAULT_LIMIT_MARGIN 1.25

typedef struct StressBlock
{
	int series; /* from 0 */
	int workers;
	int64 duration;
	int64 run_time; /* with its launch, as last seen */
	int64 spent;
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
	int64 runs;

	StressBlock *blocks; /* by series, then worker count */
	int nblocks;
	int verdicts;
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
	int64 round_began;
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

static int64
RoundTime(const Schedule *schedule, const StressBlock *block)
{
	int64 time = 0;

	for (int i = 0; i < block->candidates; i++)
		time += TakesPart(schedule, block, i) ? block->run_time : 0;
	return time;
}

/* Set the durations, and return how long a pass with at most so many candidates would take. */
static double
SetDurations(Schedule *schedule, double shortening, int candidates)
{
	double pass = 0;

	for (int i = 0; i < schedule->nblocks; i++)
	{
		StressBlock *block = &schedule->blocks[i];

		block->duration = ChooseDuration(SeriesOf(schedule, block), block->workers, shortening);
		block->run_time = block->duration + LaunchTime(block->workers);
		pass += (double) block->run_time * Min(block->candidates, candidates);
	}
	return pass;
}

/* Make the blocks.  Only so many candidates of each will get a verdict. */
static void
MakeBlocks(Schedule *schedule, int judged)
{
	const Design *design = &schedule->design;
	int counts = list_length(design->counts);

	schedule->nblocks = list_length(design->series) * counts;
	schedule->blocks = palloc0(schedule->nblocks * sizeof(StressBlock));
	schedule->verdicts = 0;

	for (int i = 0; i < schedule->nblocks; i++)
	{
		StressBlock *block = &schedule->blocks[i];

		block->series = i / counts;
		block->workers = list_nth_int(design->counts, i % counts);
		block->candidates = list_length(SeriesOf(schedule, block)->strategies);
		block->open = block->candidates - 1;
		block->evidence = palloc0(block->candidates * sizeof(Evidence));
		block->decided = palloc0(block->candidates * sizeof(bool));
		block->outcomes = palloc0(block->candidates * sizeof(Outcome));
		schedule->verdicts += Min(block->candidates, judged) - 1;
	}
	schedule->fewest_rounds = FewestRounds(design->alpha / Max(schedule->verdicts, 1));
}

/* Choose the durations for the time available.  Returns the least that a verdict takes. */
static double
FitDurations(Schedule *schedule, double available, int judged)
{
	double shortening = 0;
	double least;

	while ((least = SetDurations(schedule, shortening, judged) * schedule->fewest_rounds) >
			   FEWEST_ROUNDS_SHARE * available &&
		   shortening < 1)
		shortening += SHORTENING_STEP;
	return least;
}

static void
SetDeadline(Schedule *schedule, bool screens)
{
	double share = screens ? 1 - SCREENING_SHARE : 1;
	double limit = (double) schedule->design.time_limit;
	double least;

	/* A default limit is meant for our own runs.  Foreign ones are far longer, and come on top. */
	for (int i = 0; schedule->design.may_overrun && i < schedule->nblocks; i++)
	{
		const StressBlock *block = &schedule->blocks[i];

		if (SeriesOf(schedule, block)->foreign)
			limit += DEFAULT_LIMIT_MARGIN * (double) SeriesOf(schedule, block)->duration *
					 block->candidates * schedule->fewest_rounds;
	}

	least = FitDurations(schedule, share * limit, screens ? 1 + FINALISTS : PG_INT32_MAX) / share;
	if (least > limit && !schedule->design.may_overrun)
		ereport(NOTICE,
				errmsg("the time limit is too short for any verdict: %d rounds are needed, which take about %.3g s",
					   schedule->fewest_rounds, least / NS_PER_SEC),
				errhint("Raise the time limit, or use fewer strategies, worker counts or workloads."));

	if (schedule->design.may_overrun)
		limit = Max(limit, DEFAULT_LIMIT_MARGIN * least);
	schedule->deadline = schedule->began + (int64) limit;
}

/* The design must be complete.  The schedule lives in the current memory context. */
Schedule *
BeginSchedule(const Design *design, int64 now)
{
	Schedule *schedule = palloc0(sizeof(Schedule));
	int candidates = list_length(((Series *) linitial(design->series))->strategies);
	bool screens = design->goal == GOAL_TUNE && candidates > 1 + FINALISTS;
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

	MakeBlocks(schedule, screens ? 1 + FINALISTS : PG_INT32_MAX);
	if (design->goal == GOAL_ROUNDS)
		(void) SetDurations(schedule, 0, PG_INT32_MAX);
	else
		SetDeadline(schedule, screens);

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
		each += (double) schedule->blocks[i].run_time;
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
	MakeBlocks(schedule, PG_INT32_MAX);
	(void) FitDurations(schedule, (double) (schedule->deadline - now), PG_INT32_MAX);
}

static bool
IsUnfinished(const Schedule *schedule, const StressBlock *block)
{
	/* Even where there is no verdict to wait for, there is to be something to show. */
	if (block->rounds < schedule->fewest_rounds)
		return true;
	return schedule->finals ? NeedsEvidence(schedule->finals, (int) (block - schedule->blocks)) :
							  block->open > 0;
}

/*
 * May this block have another round?  Each gets one whatever the limit, so
 * that there is something to show, or enough for a verdict if the limit is
 * only a default.  After that, a round must be likely to fit.
 */
static bool
WantsRound(const Schedule *schedule, const StressBlock *block, int64 now)
{
	if (schedule->design.goal == GOAL_ROUNDS)
		return block->rounds < schedule->design.rounds;
	if (schedule->screening)
		return schedule->runs == 0 ||
			   now + RoundTime(schedule, block) <= ScreeningDeadline(schedule);
	if (block->rounds < (schedule->design.may_overrun ? schedule->fewest_rounds : 1))
		return true;
	return IsUnfinished(schedule, block) && block->rounds < MAX_ROUNDS &&
		   schedule->runs + block->candidates <= MAX_RUNS &&
		   now + RoundTime(schedule, block) <= schedule->deadline;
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
 * Fill the agenda.  All blocks get the rounds that a verdict needs at the
 * least.  From then on, one that has had much more time than another sits out,
 * so that blocks with long runs do not use up the time of those with short ones.
 */
static void
PlanPass(Schedule *schedule, int64 now)
{
	int counts = list_length(schedule->design.counts);
	bool all = schedule->design.goal == GOAL_ROUNDS || schedule->screening;
	double least_spent = INFINITY;

	for (int i = 0; i < schedule->nblocks; i++)
		if (WantsRound(schedule, &schedule->blocks[i], now))
			least_spent = Min(least_spent, (double) schedule->blocks[i].spent);

	for (int series = 0; series < list_length(schedule->design.series); series++)
	{
		int *order = Permutation(&schedule->prngs[series], counts);

		for (int i = 0; i < counts; i++)
		{
			StressBlock *block = &schedule->blocks[series * counts + order[i]];

			if (!WantsRound(schedule, block, now))
				continue;
			if (ScreensFirst(schedule, block))
				schedule->agenda = lcons(block, schedule->agenda);
			else if (all || block->rounds < schedule->fewest_rounds ||
					 (double) block->spent <= 2 * least_spent)
				schedule->agenda = lappend(schedule->agenda, block);
		}
		pfree(order);
	}
	schedule->pass++;
}

static void
BeginRound(Schedule *schedule, StressBlock *block, int64 now)
{
	int *shuffled = Permutation(&schedule->prngs[block->series], block->candidates);

	for (int i = 0; i < block->candidates; i++)
		if (TakesPart(schedule, block, shuffled[i]))
			schedule->order = lappend_int(schedule->order, shuffled[i]);
	pfree(shuffled);

	block->rounds++;
	schedule->block = block;
	schedule->made = 0;
	schedule->round_began = now;
}

static void
EndRound(Schedule *schedule, int64 now)
{
	const Design *design = &schedule->design;
	StressBlock *block = schedule->block;
	int number = (int) (block - schedule->blocks);
	double risk = design->alpha / Max(schedule->verdicts, 1);
	ListCell *cell;

	block->spent += now - schedule->round_began;
	block->run_time = Max((now - schedule->round_began) / schedule->made, block->duration);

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
			if (!block->decided[i] && IsDecided(&block->evidence[i], risk))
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
		EndRound(schedule, now);

	for (;;)
	{
		while (schedule->agenda != NIL)
		{
			StressBlock *block = linitial(schedule->agenda);

			schedule->agenda = list_delete_first(schedule->agenda);
			if (WantsRound(schedule, block, now))
			{
				BeginRound(schedule, block, now);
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

/* Returns false when the experiment is over.  Otherwise call RecordOutcome() next. */
bool
NextStep(Schedule *schedule, int64 now, StressStep *step)
{
	MemoryContext caller_context = MemoryContextSwitchTo(schedule->context);
	bool more = (schedule->block && schedule->made < list_length(schedule->order)) ||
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
			.duration = block->duration,
			.screening = schedule->screening != NULL,
		};
		schedule->runs++;
	}
	return more;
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
	int open = 0;

	for (int i = 0; i < schedule->nblocks; i++)
	{
		const StressBlock *block = &schedule->blocks[i];

		runs += (int64) block->candidates * schedule->design.rounds;
		time += (double) block->candidates * schedule->design.rounds * (double) block->run_time;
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
					schedule->verdicts - open, schedule->verdicts,
					left > 0 ? psprintf("at most %.0f s left", left) :
							   "finishing the rounds that a verdict needs");
}
