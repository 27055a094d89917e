/*-------------------------------------------------------------------------
 *
 * finals.c
 *	  Decides which finalists of a search, and which cases, get more rounds.
 *
 * To be recommended, a finalist must be faster in some case, and must be shown to lose
 * little or nothing in every case.  So once a finalist is faster somewhere, the time
 * goes to the cases in which a large loss has not yet been ruled out.  A finalist that
 * can no longer be recommended gets no more rounds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "experiment/finals.h"

/* What the rounds so far show of one finalist. */
typedef struct Finalist
{
	bool out;
	bool wins;
	int unsafe; /* the cases in which it may yet lose too much */

	/* For each case. */
	bool *safe;
	bool *decided;
} Finalist;

struct Finals
{
	int candidates; /* with the baseline, which is number 0 */
	Finalist *finalists;
};

Finals *
BeginFinals(int cases, int candidates)
{
	Finals *finals = palloc(sizeof(Finals));

	*finals = (Finals){candidates, palloc(candidates * sizeof(Finalist))};
	for (int i = 0; i < candidates; i++)
		finals->finalists[i] = (Finalist){.unsafe = cases,
										  .safe = palloc0(cases * sizeof(bool)),
										  .decided = palloc0(cases * sizeof(bool))};
	return finals;
}

/* Note what a finalist's rounds in one case show.  "risk" is the verdict's share of alpha. */
void
RecordEvidence(Finals *finals, int place, int candidate, const Evidence *evidence, double risk)
{
	Finalist *finalist = &finals->finalists[candidate];
	bool safe = IsMostly(evidence, evidence->tolerable, risk);

	finalist->out |= evidence->lost_updates || IsMostly(evidence, evidence->intolerable, risk) ||
					 IsMostly(evidence, evidence->starving, risk);
	finalist->wins |= IsMostly(evidence, evidence->pairs - evidence->no_large_gain, risk);
	finalist->unsafe += finalist->safe[place] - safe;
	finalist->safe[place] = safe;
	finalist->decided[place] = IsDecided(evidence, risk);
}

/* Is it only the lack of evidence that keeps this one from being recommended? */
static bool
IsHeldUp(const Finalist *finalist)
{
	return finalist->wins && !finalist->out && finalist->unsafe > 0;
}

static bool
AnyIsHeldUp(const Finals *finals)
{
	for (int i = 1; i < finals->candidates; i++)
		if (IsHeldUp(&finals->finalists[i]))
			return true;
	return false;
}

/* Does a candidate get more rounds?  All that do make the same, so that they can be compared. */
bool
StaysIn(const Finals *finals, int candidate)
{
	const Finalist *finalist = &finals->finalists[candidate];

	if (candidate == 0)
		return true;
	return AnyIsHeldUp(finals) ? IsHeldUp(finalist) : !finalist->out;
}

bool
NeedsEvidence(const Finals *finals, int place)
{
	for (int i = 1; i < finals->candidates; i++)
	{
		const Finalist *finalist = &finals->finalists[i];

		if (!StaysIn(finals, i))
			continue;
		if (!finalist->safe[place])
			return true;
		if (!finalist->decided[place] && !IsHeldUp(finalist))
			return true;
	}
	return false;
}
