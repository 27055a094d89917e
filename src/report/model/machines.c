/*-------------------------------------------------------------------------
 *
 * machines.c
 *	  Gives each machine its facts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "facts/machine.h"
#include "report/model/findings.h"
#include "report/model/machines.h"
#include "report/model/record.h"
#include "report/model/strings.h"
#include "shared/texts.h"

#define MAX_FACTS 100
#define DESCRIPTION_WIDTH 400

/* List a machine's facts from the record.  Those that we know come first, in our own order. */
static List *
ReadFacts(const Json *given, const List *ours)
{
	List *names = NIL;
	List *facts = NIL;

	if (given == NULL)
		return NIL;
	foreach_ptr (Fact, fact, ours)
		names = AppendNewText(names, fact->name);
	foreach_ptr (char, name, KeysOf(given, MAX_FACTS))
		names = AppendNewText(names, name);
	foreach_ptr (char, name, names)
		facts = AddFact(facts, name, TextOf(given, name));
	return facts;
}

/* Return a machine's text without its name, which joining records has put in front of it. */
static const char *
WithoutName(const Machine *machine)
{
	char *prefix = machine->name ? psprintf("%s: ", machine->name) : "";

	if (strncmp(machine->key, prefix, strlen(prefix)) == 0)
		return machine->key + strlen(prefix);
	return machine->key;
}

/*
 * Give each machine the name and the facts that the record has.  Without a record, trials that
 * were made on this machine get its facts.
 */
void
DescribeMachines(Findings *findings)
{
	const Json *given = Member(findings->record, "machines");
	List *ours = ListAllFacts();
	const char *here = given ? NULL : FactOr(ours, "summary", NULL);

	foreach_ptr (Machine, machine, findings->machines)
	{
		double cpus;

		if (list_length(findings->machines) > 1)
			machine->name = TextOf(Member(findings->record, "machine_names"), machine->key);
		machine->description = Cleaned(WithoutName(machine), DESCRIPTION_WIDTH);
		machine->facts =
			SameText(machine->key, here) ? ours : ReadFacts(Member(given, machine->key), ours);

		cpus = strtod(FactOr(machine->facts, "usable_cpus", "0"), NULL);
		machine->cpus = (int) fmin(fmax(cpus, 0), PG_INT32_MAX);
	}
}
