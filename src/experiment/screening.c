/*-------------------------------------------------------------------------
 *
 * screening.c
 *	  Narrows many candidates down to a few finalists.
 *
 * After a round of every case, the worst candidates are dropped, so that the others
 * get more of the time.  These runs are not used for any verdict.  They are biased in
 * favor of the candidates that they selected, so the finalists are measured afresh.  A
 * mistake here can lose a good candidate, but cannot cause a false recommendation.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "experiment/screening.h"
#include "stats/tolerance.h"
#include "shared/median.h"

/*
 * A candidate is judged by this many of its latest rounds in each case.  With fewer,
 * noise would hide a small lead, so no candidate is dropped before it has them, unless
 * time is short.
 */
#define KEPT_ROUNDS 15
#define KEPT_SHARE 0.75

/* One run may be unlucky, so it takes this many to show that a candidate starves others. */
#define ROUNDS_TO_STARVE 3

/*
 * A recommendation must gain somewhere and lose little anywhere, so a loss weighs more
 * than a gain, and a large gain in one case cannot make up for it.
 */
#define LOSS_WEIGHT 4
#define FULL_GAIN 0.2
#define EXCESS_GAIN_WEIGHT 0.05
#define STARVING_PENALTY 1

/* One candidate's rounds in one case. */
typedef struct RecentRounds
{
	int count;
	bool lost_updates;
	double gain[KEPT_ROUNDS]; /* the logarithm of the speedup */
	double fairness[KEPT_ROUNDS];
	double wait_max[KEPT_ROUNDS];
} RecentRounds;

typedef struct Score
{
	int candidate;
	double score;
} Score;

struct Screening
{
	int cases;
	int candidates; /* with the baseline, which is number 0 */
	int full_rounds;
	int survivors; /* without the baseline */
	bool *dropped;
	Score *scores;		  /* of the survivors, the best first */
	RecentRounds *recent; /* by case, then candidate */
};

Screening *
BeginScreening(int cases, int candidates)
{
	Screening *screening = palloc(sizeof(Screening));

	*screening = (Screening){
		.cases = cases,
		.candidates = candidates,
		.survivors = candidates - 1,
		.dropped = palloc0(candidates * sizeof(bool)),
		.scores = palloc0(candidates * sizeof(Score)),
		.recent = palloc0((size_t) cases * candidates * sizeof(RecentRounds)),
	};
	for (int i = 0; i < screening->survivors; i++)
		screening->scores[i].candidate = i + 1;
	return screening;
}

bool
Survives(const Screening *screening, int candidate)
{
	return !screening->dropped[candidate];
}

/* Note a round's outcomes.  There is one for each candidate, but only the survivors' count. */
void
RecordScreeningRound(Screening *screening, int place, const Outcome *outcomes)
{
	for (int i = 0; i < screening->candidates; i++)
	{
		RecentRounds *recent = &screening->recent[place * screening->candidates + i];
		double gain = log(outcomes[0].ns_per_op / outcomes[i].ns_per_op);
		int slot = recent->count % KEPT_ROUNDS;

		recent->lost_updates |= outcomes[i].lost_updates;
		if (!Survives(screening, i) || isnan(gain))
			continue;
		recent->gain[slot] = gain;
		recent->fairness[slot] = isnan(outcomes[i].fairness) ? 1 : outcomes[i].fairness;
		recent->wait_max[slot] = fmax(outcomes[i].wait_max, 0);
		recent->count++;
	}
}

/* Score a candidate's rounds in one case.  Both arguments are copies, since a median sorts. */
static double
ScoreInCase(RecentRounds recent, RecentRounds baseline)
{
	int count = Min(recent.count, KEPT_ROUNDS);
	double least_fair = 1;
	double longest_wait = 0;
	double gain;

	if (recent.lost_updates)
		return -INFINITY;
	if (count == 0)
		return 0;
	for (int i = 0; i < Min(baseline.count, KEPT_ROUNDS); i++)
	{
		least_fair = Min(least_fair, baseline.fairness[i]);
		longest_wait = Max(longest_wait, baseline.wait_max[i]);
	}

	gain = Median(recent.gain, count);
	if (IsClearlyLessFair(Median(recent.fairness, count), least_fair) ||
		WaitsClearlyLonger(Median(recent.wait_max, count), longest_wait))
		gain = Min(gain, count >= ROUNDS_TO_STARVE ? -STARVING_PENALTY : 0);

	if (gain < 0)
		return LOSS_WEIGHT * gain;
	return Min(gain, FULL_GAIN) + EXCESS_GAIN_WEIGHT * gain;
}

static int
CompareScores(const void *a, const void *b)
{
	const Score *first = a;
	const Score *second = b;
	int order = CompareDoubles(&second->score, &first->score);

	return order != 0 ? order : first->candidate - second->candidate;
}

/*
 * Drop the worst candidates after a round of every case.  "affordable" is the number
 * of candidates for which the remaining time would allow one more such round.  Returns
 * whether only the finalists remain.
 */
bool
DropCandidates(Screening *screening, double affordable)
{
	int keep = screening->survivors;

	for (int i = 0; i < screening->survivors; i++)
	{
		Score *survivor = &screening->scores[i];

		survivor->score = 0;
		for (int place = 0; place < screening->cases; place++)
		{
			const RecentRounds *recent = &screening->recent[place * screening->candidates];

			survivor->score += ScoreInCase(recent[survivor->candidate], recent[0]);
		}
	}
	qsort(screening->scores, screening->survivors, sizeof(Score), CompareScores);

	/*
	 * Spend at most a third of the remaining time on each full round, to leave some
	 * for the next.
	 */
	if (++screening->full_rounds >= KEPT_ROUNDS)
		keep = (int) (keep * KEPT_SHARE);
	keep = (int) Max(Min(keep, affordable / 3), FINALISTS);

	while (screening->survivors > keep)
	{
		const Score *worst = &screening->scores[screening->survivors - 1];

		screening->dropped[worst->candidate] = true;
		screening->survivors--;
	}
	return screening->survivors <= FINALISTS;
}

/* List the survivors' numbers, the best first, and without the baseline. */
List *
ListSurvivors(const Screening *screening)
{
	List *survivors = NIL;

	for (int i = 0; i < screening->survivors; i++)
		survivors = lappend_int(survivors, screening->scores[i].candidate);
	return survivors;
}
