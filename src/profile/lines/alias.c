/*-------------------------------------------------------------------------
 *
 * alias.c
 *	  A quick way to let an access to the main segment happen on x86-64, with its page still closed.
 *
 * Opening a page, making a step and closing the page again takes several times as long as the fault
 * itself, above all in a virtual machine.  So the process maps the segment a second time, and that
 * alias stays writable.  The distance between the two goes into the base of the GS register, which
 * programs on Linux have no other use for.  A copy of the instruction with the prefix for GS then
 * makes the same access through the alias, and jumps back.
 *
 * A copy is never changed, since a signal may arrive while the process is about to run it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "profile/lines/write_log.h"

#if CAN_COUNT_WRITES

#include "profile/lines/step.h"

#if defined(__x86_64__)

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "storage/proc.h"

#include "swap/code.h"

#define GS_PREFIX 0x65
#define HAS_BASE_INSTRUCTIONS 0x02 /* HWCAP2_FSGSBASE */

#define MAX_COPIES 4096
#define MAX_PROBES 16

static const uint8 JumpBack[] = {0xff, 0x25, 0, 0, 0, 0}; /* jmp *0(%rip) */

/* The prefix, the instruction, the jump, and the address to which that leads. */
typedef struct Copy
{
	uint8 code[32];
} Copy;

static Copy *Copies; /* a hash table; NULL unless there is an alias */
static Mapping MainSegment;

/* Each thread has its own GS. */
static pthread_t ThreadWithAlias;

/*
 * Set the base of GS, unless it is in use.  The alias is usually below the segment, and
 * arch_prctl() takes no negative base.  So this needs the instructions that Linux has allowed since
 * version 5.9.
 */
static bool
SetGsBase(uintptr_t base)
{
	uintptr_t previous;

	if ((getauxval(AT_HWCAP2) & HAS_BASE_INSTRUCTIONS) == 0)
		return false;
	__asm__ volatile("rdgsbase %0" : "=r"(previous));
	if (previous == 0)
		__asm__ volatile("wrgsbase %0" : : "r"(base));
	return previous == 0;
}

/* Call this once, while no page is closed.  If it fails, all accesses are made in steps. */
void
MapAlias(void)
{
	void *alias;
	void *copies;

	MainSegment = ReadMapping((uintptr_t) ProcGlobal);

	/* With an old size of zero, this makes a second mapping of the same memory. */
	alias =
		mremap((void *) MainSegment.start, 0, MainSegment.end - MainSegment.start, MREMAP_MAYMOVE);
	if (alias == MAP_FAILED)
		return;
	NeverProtect(alias);

	copies = mmap(NULL, MAX_COPIES * sizeof(Copy), PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copies == MAP_FAILED || !SetGsBase((uintptr_t) alias - MainSegment.start))
		return;
	Copies = copies;
	ThreadWithAlias = pthread_self();
}

/* Make the copy of an instruction.  Returns false if we do not know it, or cannot move it. */
static bool
MakeCopy(Copy *copy, const uint8 *code)
{
	int prefixes = code[0] == LOCK_PREFIX ? 1 : 0;
	Instruction instruction = DecodeInstruction(code + prefixes);
	int length = prefixes + instruction.length;
	const uint8 *next = code + length;

	if (instruction.length == 0 || instruction.branches || instruction.relative != 0 ||
		length >= LONGEST_INSTRUCTION)
		return false;

	*copy = (Copy){{GS_PREFIX}};
	memcpy(copy->code + 1, code, length);
	memcpy(copy->code + 1 + length, JumpBack, sizeof(JumpBack));
	memcpy(copy->code + 1 + length + sizeof(JumpBack), &next, sizeof(next));
	return true;
}

/* Make a process go on with an access through the alias.  Returns false if that cannot be done. */
bool
AccessThroughAlias(ucontext_t *context, uintptr_t address)
{
	greg_t *program_counter = &context->uc_mcontext.gregs[REG_RIP];
	Copy wanted;

	if (Copies == NULL || !MappingContains(&MainSegment, address) ||
		!pthread_equal(pthread_self(), ThreadWithAlias) ||
		!MakeCopy(&wanted, (const uint8 *) *program_counter))
		return false;

	for (int probe = 0; probe < MAX_PROBES; probe++)
	{
		Copy *copy = &Copies[(*program_counter + probe) % MAX_COPIES];

		if (copy->code[0] == 0)
			*copy = wanted;
		if (memcmp(copy, &wanted, sizeof(Copy)) == 0)
		{
			*program_counter = (greg_t) copy->code;
			return true;
		}
	}
	return false;
}

#else

void
MapAlias(void)
{
}

bool
AccessThroughAlias(ucontext_t *context, uintptr_t address)
{
	return false;
}

#endif

#endif /* CAN_COUNT_WRITES */
