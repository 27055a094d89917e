/*-------------------------------------------------------------------------
 *
 * finals.c
 *	  Decides which finalists of a search, and which blocks, get more rounds.
 *
 * A recommendation takes a win somewhere, and proof in every block that any loss
 * is small.  So once a finalist has its win, the time goes to the blocks that
 * still lack that proof.  A finalist that can no longer be recommended gets none.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "experiment/finals.h"

/* What the rounds so far show of one finalist. */
typedef struct Prospect
{
	bool out;
	bool wins;
	int unsafe; /* the blocks in which it may yet lose too much */

	/* For each block. */
	bool *safe;
	bool *decided;
} Prospect;

struct Finals
{
	int candidates; /* with the baseline, which is number 0 */
	Prospect *prospects;
};

Finals *
BeginFinals(int blocks, int candidates)
{
	Finals *finals = palloc(sizeof(Finals));

	*finals = (Finals){candidates, palloc(candidates * sizeof(Prospect))};
	for (int i = 0; i < candidates; i++)
		finals->prospects[i] = (Prospect){.unsafe = blocks, .safe = palloc0(blocks * sizeof(bool)), .decided = palloc0(blocks * sizeof(bool))};
	return finals;
}

/* "risk" is the verdict's share of alpha. */
void
RecordEvidence(Finals *finals, int block, int candidate, const Evidence *evidence, double risk)
{
	Prospect *prospect = &finals->prospects[candidate];
	bool safe = IsMostly(evidence, evidence->tolerable, risk);

	prospect->out |= evidence->lost_updates || IsMostly(evidence, evidence->intolerable, risk) ||
					 IsMostly(evidence, evidence->starving, risk);
	prospect->wins |= IsMostly(evidence, evidence->pairs - evidence->no_large_gain, risk);
	prospect->unsafe += prospect->safe[block] - safe;
	prospect->safe[block] = safe;
	prospect->decided[block] = IsDecided(evidence, risk);
}

/* Is it only the lack of evidence that keeps this one from being recommended? */
static bool
IsHeldUp(const Prospect *prospect)
{
	return prospect->wins && !prospect->out && prospect->unsafe > 0;
}

static bool
AnyIsHeldUp(const Finals *finals)
{
	for (int i = 1; i < finals->candidates; i++)
		if (IsHeldUp(&finals->prospects[i]))
			return true;
	return false;
}

/* Those that stay in all make the same rounds, so that they can be compared with each other. */
bool
StaysIn(const Finals *finals, int candidate)
{
	const Prospect *prospect = &finals->prospects[candidate];

	return candidate == 0 || (AnyIsHeldUp(finals) ? IsHeldUp(prospect) : !prospect->out);
}

bool
NeedsEvidence(const Finals *finals, int block)
{
	for (int i = 1; i < finals->candidates; i++)
	{
		const Prospect *prospect = &finals->prospects[i];

		if (StaysIn(finals, i) && (!prospect->safe[block] || (!prospect->decided[block] && !IsHeldUp(prospect))))
			return true;
	}
	return false;
}
