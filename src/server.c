/*-------------------------------------------------------------------------
 *
 * server.c
 *	  Facts about the server and its build, and the line that sums all facts up.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/utsname.h>

#include "common/config_info.h"
#include "common/hashfn.h"
#include "storage/proc.h"
#include "utils/guc.h"

#include "busy.h"
#include "cpus.h"
#include "machine.h"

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

/* The server names its compiler in version(): "..., compiled by X, 64-bit". */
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

/*
 * The macros are as this library saw them, for they differ even by packager.
 * The checksum, from the Makefile, also covers the functions that they call.
 */
static List *
ListBuildFacts(void)
{
	List *facts = NIL;

	facts = AddFact(facts, "server_version", GetConfigOption("server_version", true, false));
	facts = AddFact(facts, "compiler", Compiler());
	facts = AddFact(facts, "cflags", BuildSetting("CFLAGS"));
	facts = AddFact(facts, "assertions", GetConfigOption("debug_assertions", true, false));
	facts = AddFact(facts, "slock_t_size", psprintf("%zu", sizeof(slock_t)));
	facts = AddFact(facts, "s_lock_h_checksum", CppAsString2(S_LOCK_H_CHECKSUM));
	facts = AddFact(facts, "s_lock", EXPANSION_OF(S_LOCK(lock)));
	facts = AddFact(facts, "tas", EXPANSION_OF(TAS(lock)));
	facts = AddFact(facts, "tas_spin", EXPANSION_OF(TAS_SPIN(lock)));
	facts = AddFact(facts, "spin_delay", EXPANSION_OF(SPIN_DELAY()));
	return facts;
}

static const char *
FactOr(const List *facts, const char *name, const char *otherwise)
{
	ListCell *cell;

	foreach (cell, facts)
	{
		const Fact *fact = lfirst(cell);

		if (strcmp(fact->name, name) == 0 && fact->value)
			return fact->value;
	}
	return otherwise;
}

/* One line.  Its hash keeps apart two builds that share a version number. */
static const char *
Summary(const List *machine, const List *build, const struct utsname *system)
{
	const char *version = FactOr(build, "server_version", PG_VERSION);
	int cpus = CountAllowedCpus();
	uint32 hash = 0;
	ListCell *cell;

	foreach (cell, build)
	{
		const char *value = ((Fact *) lfirst(cell))->value;

		if (value)
			hash = hash_combine(hash, hash_bytes((const unsigned char *) value, (int) strlen(value)));
	}

	return psprintf("%s, %d CPU%s, %s %s, PostgreSQL %.*s build %06x",
					FactOr(machine, "cpu_model", system->machine), cpus, cpus == 1 ? "" : "s",
					system->sysname, system->release,
					(int) strcspn(version, " "), version, hash & 0xFFFFFF);
}

/* A list of Facts: everything that spinstress_machine() shows. */
List *
ListAllFacts(void)
{
	List *machine = ListMachineFacts("");
	List *build = ListBuildFacts();
	struct utsname system = {0};
	struct timespec resolution = {0};
	List *facts = NIL;

	(void) uname(&system);
	(void) clock_getres(CLOCK_MONOTONIC, &resolution);

	facts = AddFact(facts, "summary", Summary(machine, build, &system));
	facts = AddFact(facts, "architecture", pstrdup(system.machine));
	facts = AddFact(facts, "usable_cpus", psprintf("%d", CountAllowedCpus()));
	facts = list_concat(facts, machine);
	facts = AddFact(facts, "clock_resolution_ns", psprintf("%lld", (long long) TimespecNs(resolution)));
	facts = AddFact(facts, "loops_per_us", psprintf("%d", CalibratedLoopsPerUs()));
	facts = list_concat(facts, build);
	facts = AddFact(facts, "huge_pages", GetConfigOption("huge_pages", true, false));
	facts = AddFact(facts, "spins_per_delay", psprintf("%d", ProcGlobal->spins_per_delay));
	facts = AddFact(facts, "initial_spins_per_delay", CppAsString2(DEFAULT_SPINS_PER_DELAY));
	return facts;
}
