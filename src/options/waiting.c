/*-------------------------------------------------------------------------
 *
 * waiting.c
 *	  Decides which strategies a real server can use to wait for its locks.
 *
 * A spinlock's lock word, fast path and release are inlined in every caller in the
 * server.  So a strategy can be swapped into a server, or become a patch to s_lock(),
 * only if it keeps that word and that release.  An LWLock is acquired by calling a
 * function, so all LWLock strategies qualify.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "options/parser.h"
#include "options/spelling.h"
#include "options/strategy.h"
#include "options/waiting.h"
#include "options/workload.h"
#include "shared/texts.h"

/* Return the name of a preset's lock if a server can use it, and otherwise NULL. */
const char *
WaitingLock(const Preset *preset)
{
	static const char *const locks[] = {"postgres", "ttas", "lwlock"};

	for (size_t i = 0; preset && i < lengthof(locks); i++)
		if (preset->lock == FindPreset(locks[i])->lock)
			return locks[i];
	return NULL;
}

/* Is this strategy, given in canonical spelling, one for LWLocks? */
bool
WaitsForLWLock(const char *strategy)
{
	return SameText(WaitingLock(PresetOf(strategy)), "lwlock");
}

/* Return the reason why a server cannot use a request's strategy, or NULL if it can. */
static const char *
ReasonAgainstServerUse(const Request *request)
{
	const Strategy *strategy = &request->strategy;
	const Preset *preset = &Presets[strategy->preset];
	const Option *width = OptionNamed(preset->lock->options, "width");
	long bytes = width ? strtol(OptionValueText(width, &strategy->options), NULL, 10) : 0;

	if (preset == FindPreset("s_lock"))
		return "It is the code that would be replaced; \"postgres\" waits in the same way.";
	if (preset->lock->is_control)
		return "It is a control, and takes no lock.";
	if (WaitingLock(preset) == NULL || (bytes != 0 && bytes != sizeof(slock_t)))
		return "It needs another lock word, fast path or release, and those are inlined all over the server.";
	if (strategy->nesting_check || strategy->extra)
		return "nesting_check and extra add to every acquisition, and not only to a wait.";
	if (*WorkloadText(&request->workload) != '\0')
		return "It has options of the microbenchmark's workload.";
	return NULL;
}

/* Parse a strategy for a server, and return its canonical spelling, or raise an error. */
char *
ParseWaiting(const char *text, Strategy *strategy)
{
	Request request = {.workers = 1};
	char *spelling = ParseRequest(text, "", &request).strategy;
	const char *objection = ReasonAgainstServerUse(&request);

	if (objection)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("strategy \"%s\" cannot be used in a real server", spelling),
				errdetail("%s", objection),
				errhint("A server can use \"postgres\" and the variants of \"ttas\" and \"lwlock\". For any other strategy, change the server by hand, and compare it with \"spinstress builds --pgbench\"."));
	*strategy = request.strategy;
	return spelling;
}
