/*-------------------------------------------------------------------------
 *
 * build.c
 *	  Facts about the server and its build, and a one-line summary of all facts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/utsname.h>

#include "common/config_info.h"
#include "common/hashfn.h"
#include "storage/proc.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"

#include "facts/executable.h"
#include "facts/machine.h"
#include "port/clock.h"
#include "port/compat.h"
#include "port/cpus.h"
#include "shared/busy.h"

/* What a macro call expands to, or NULL if the server has no such macro. */
#define MACRO_TEXT(call) (strcmp(#call, EXPANSION_OF(call)) != 0 ? EXPANSION_OF(call) : NULL)

static const char *AcquireText(void);

static const char *
BuildSetting(const char *name)
{
	size_t count;
	ConfigData *settings = get_configdata(my_exec_path, &count);

	for (size_t i = 0; i < count; i++)
		if (strcmp(settings[i].name, name) == 0)
			return settings[i].setting;
	return NULL;
}

/* Find the server's compiler in version(): "..., compiled by X, 64-bit". */
static const char *
Compiler(void)
{
	static const char marker[] = "compiled by ";
	const char *start = strstr(PG_VERSION_STR, marker);
	const char *end = strrchr(PG_VERSION_STR, ',');

	if (start == NULL || end < start)
		return NULL;
	start += strlen(marker);
	return pnstrdup(start, end - start);
}

static const char *
ServerChecksum(void)
{
	const Executable *executable = ServerExecutable();

	return executable ? psprintf("%08x", executable->checksum) : NULL;
}

/*
 * List the facts about the build.  The macros are shown as this library saw them when
 * it was compiled, since they can differ even between packagers.  The headers'
 * checksums, which come from the Makefile, also cover the inline functions that those
 * macros call.
 */
static List *
ListBuildFacts(void)
{
	List *facts = NIL;

	facts = AddFact(facts, "server_version", GetConfigOption("server_version", true, false));
	facts = AddFact(facts, "server_checksum", ServerChecksum());
	facts = AddFact(facts, "built_for", PG_VERSION);
	facts = AddFact(facts, "compiler", Compiler());
	facts = AddFact(facts, "cflags", BuildSetting("CFLAGS"));
	facts = AddFact(facts, "assertions", GetConfigOption("debug_assertions", true, false));
	facts = AddFact(facts, "slock_t_size", psprintf("%zu", sizeof(slock_t)));
	facts = AddFact(facts, "s_lock_h_checksum", CppAsString2(S_LOCK_H_CHECKSUM));
	facts = AddFact(facts, "spin_h_checksum", CppAsString2(SPIN_H_CHECKSUM));
	facts = AddFact(facts, "s_lock", AcquireText());
	facts = AddFact(facts, "tas", MACRO_TEXT(TAS(lock)));
	facts = AddFact(facts, "tas_spin", MACRO_TEXT(TAS_SPIN(lock)));
	facts = AddFact(facts, "spin_delay", EXPANSION_OF(SERVER_SPIN_DELAY()));
	return facts;
}

const char *
FactOr(const List *facts, const char *name, const char *otherwise)
{
	foreach_ptr (const Fact, fact, facts)
		if (strcmp(fact->name, name) == 0 && fact->value)
			return fact->value;
	return otherwise;
}

/*
 * Hash the facts about the build.  In a relocatable server, the compiler's flags name
 * the directory that it is installed in, so they are left out.  Whatever they did to
 * the code shows in the executable's checksum.
 */
static uint32
HashBuild(const List *build)
{
	const Executable *executable = ServerExecutable();
	bool relocatable = executable && executable->relocatable;
	uint32 hash = 0;

	foreach_ptr (const Fact, fact, build)
	{
		const unsigned char *value = (const unsigned char *) fact->value;

		if (value == NULL || (relocatable && strcmp(fact->name, "cflags") == 0))
			continue;
		hash = hash_combine(hash, hash_bytes(value, (int) strlen(fact->value)));
	}
	return hash;
}

/* Put the facts into one line, whose hash keeps apart two builds that share a version number. */
static const char *
Summary(const List *machine, const List *build, const struct utsname *system)
{
	const char *version = FactOr(build, "server_version", PG_VERSION);
	int cpus = CountAllowedCpus();
	uint32 hash = HashBuild(build);

	return psprintf("%s, %d CPU%s, %s %s, PostgreSQL %.*s%s%0*x",
					FactOr(machine, "cpu_model", system->machine), cpus, cpus == 1 ? "" : "s",
					system->sysname, system->release, (int) strcspn(version, " "), version,
					BUILD_HASH_PREFIX, BUILD_HASH_DIGITS, hash & 0xFFFFFF);
}

/* Hide the build settings from a role that may not call pg_config(), as the server does. */
static void
HideSettings(List *build)
{
	if (MayExecute(F_PG_CONFIG))
		return;
	foreach_ptr (Fact, fact, build)
		if (strcmp(fact->name, "cflags") == 0)
			fact->value = NULL;
}

/* List the Facts that spinstress_machine() shows. */
List *
ListAllFacts(void)
{
	List *machine = ListMachineFacts("");
	List *build = ListBuildFacts();
	struct utsname system = {0};
	struct timespec resolution = {0};
	List *facts = NIL;

	(void) uname(&system);
	(void) clock_getres(RUN_CLOCK, &resolution);

	facts = AddFact(facts, "summary", Summary(machine, build, &system));
	facts = AddFact(facts, "architecture", pstrdup(system.machine));
	facts = AddFact(facts, "usable_cpus", psprintf("%d", CountAllowedCpus()));
	facts = list_concat(facts, machine);
	facts =
		AddFact(facts, "clock_resolution_ns", psprintf("%lld", (long long) TimespecNs(resolution)));
	facts = AddFact(facts, "loops_per_us", psprintf("%d", CalibratedLoopsPerUs()));
	HideSettings(build);
	facts = list_concat(facts, build);
	facts = AddFact(facts, "huge_pages", GetConfigOption("huge_pages", true, false));
	facts = AddFact(facts, "spins_per_delay", psprintf("%d", ProcGlobal->spins_per_delay));
	facts = AddFact(facts, "initial_spins_per_delay", CppAsString2(DEFAULT_SPINS_PER_DELAY));
	return facts;
}

/* Return the line that names this machine and this build in a trial. */
const char *
MachineSummary(void)
{
	return FactOr(ListAllFacts(), "summary", NULL);
}

/* Do these compiler flags optimise?  The last -O counts, and having none means -O0. */
bool
FlagsOptimise(const char *cflags)
{
	bool optimise = false;
	char *rest = NULL;

	for (char *flag = strtok_r(pstrdup(cflags), " ", &rest); flag;
		 flag = strtok_r(NULL, " ", &rest))
		if (strncmp(flag, "-O", 2) == 0)
			optimise = strcmp(flag, "-O0") != 0;
	return optimise;
}

/* Were both the server and this library compiled with optimisation? */
bool
IsOptimised(void)
{
#ifdef __OPTIMIZE__
	static int optimised = -1;

	if (optimised < 0)
		optimised = FlagsOptimise(BuildSetting("CFLAGS"));
	return optimised;
#else
	return false;
#endif
}

/*
 * Return the expansion of S_LOCK(), which goes into the summary's hash.  It contains
 * its caller's file and line.  We fix those, so that the hash does not change when
 * this file is edited, or is compiled from another directory.
 */
static const char *
AcquireText(void)
{
#line 98 "src/facts/build.c"
	return MACRO_TEXT(S_LOCK(lock));
}
