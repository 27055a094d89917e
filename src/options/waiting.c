/*-------------------------------------------------------------------------
 *
 * waiting.c
 *	  The strategies that can be a server's way of waiting.
 *
 * A server has its lock word, its first try and its release inlined in every caller.
 * So only a strategy that keeps that word and that release can be swapped into it, or
 * become a patch to s_lock().  An LWLock is taken by a function, so all of its strategies can.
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

/* The preset's lock, if it is one of those that can be; otherwise NULL. */
const char *
WaitingLock(const Preset *preset)
{
	static const char *const locks[] = {"postgres", "ttas", "lwlock"};

	for (size_t i = 0; preset && i < lengthof(locks); i++)
		if (preset->lock == FindPreset(locks[i])->lock)
			return locks[i];
	return NULL;
}

/* Is this canonical spelling a way to wait for an LWLock? */
bool
WaitsForLWLock(const char *strategy)
{
	return SameText(WaitingLock(PresetOf(strategy)), "lwlock");
}

static const char *
Objection(const Request *request)
{
	const Strategy *strategy = &request->strategy;
	const Preset *preset = &Presets[strategy->preset];
	const Option *width = OptionNamed(preset->lock->options, "width");
	long bytes = width ? strtol(OptionValueText(width, &strategy->options), NULL, 10) : 0;

	if (preset == FindPreset("s_lock"))
		return "It is the code that would be replaced; \"postgres\" is the same way of waiting.";
	if (preset->lock->is_control)
		return "It is no lock.";
	if (WaitingLock(preset) == NULL || (bytes != 0 && bytes != sizeof(slock_t)))
		return "It needs another lock word, first try or release, and those are inlined all over the server.";
	if (strategy->nesting_check || strategy->extra)
		return "nesting_check and extra add to every acquisition, and not only to a wait.";
	return *WorkloadText(&request->workload) ? "It has options of the microbenchmark's workload." :
											   NULL;
}

/* Fill in such a strategy and return its canonical spelling, or raise an error. */
char *
ParseWaiting(const char *text, Strategy *strategy)
{
	Request request = {.workers = 1};
	char *spelling = ParseRequest(text, "", &request).strategy;
	const char *objection = Objection(&request);

	if (objection)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("strategy \"%s\" cannot be a server's way of waiting", spelling),
				errdetail("%s", objection),
				errhint("Those that can are \"postgres\" and the families of \"ttas\" and \"lwlock\". For any other, change the server by hand, and compare it with \"spinstress builds --pgbench\"."));
	*strategy = request.strategy;
	return spelling;
}
