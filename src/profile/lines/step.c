/*-------------------------------------------------------------------------
 *
 * step.c
 *	  Lets a process that is in a signal handler run one instruction, and then raises SIGTRAP.
 *
 * x86-64 has a flag for that.  Where the flag will not do, and on ARM64, the instruction runs from
 * a copy that is followed by a breakpoint.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "profile/lines/write_log.h"

#if CAN_COUNT_WRITES

#include <sys/mman.h>

#include "profile/lines/step.h"
#include "swap/code.h"

#if defined(__x86_64__)
#define PROGRAM_COUNTER(context) ((context)->uc_mcontext.gregs[REG_RIP])
static const uint8 Breakpoint[] = {0xcc}; /* int3 */
#else
#define PROGRAM_COUNTER(context) ((context)->uc_mcontext.pc)
static const uint32 Breakpoint[] = {0xd4200000}; /* brk #0 */
#endif

#define COPY_BYTES 4096

/* Where the process goes on after a copy; NULL if it is not running one. */
static const char *AfterCopy;

/* Go on in a copy of the code from "start" to "end", which has the present instruction. */
static bool
RunFromCopy(ucontext_t *context, const void *start, const void *end)
{
	static char *copy = MAP_FAILED;
	size_t length = (const char *) end - (const char *) start;

	if (copy == MAP_FAILED)
		copy = mmap(NULL, COPY_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copy == MAP_FAILED)
		return false;

	memcpy(copy, start, length);
	memcpy(copy + length, Breakpoint, sizeof(Breakpoint));
	__builtin___clear_cache(copy, copy + length + sizeof(Breakpoint));
	PROGRAM_COUNTER(context) += (intptr_t) copy - (intptr_t) start;
	AfterCopy = end;
	return true;
}

static void
LeaveCopy(ucontext_t *context)
{
	if (AfterCopy)
		PROGRAM_COUNTER(context) = (intptr_t) AfterCopy;
	AfterCopy = NULL;
}

#if defined(__x86_64__)

#define TRAP_FLAG 0x100
#define DIRECTION_FLAG 0x400

/* Like OPCODE_XCHG, each of these opcodes is for a byte, and the next one for a word. */
#define OPCODE_MOVS 0xa4
#define OPCODE_STOS 0xaa
#define OPCODE_FOR_WORD 1

typedef struct Opcode
{
	const uint8 *byte;
	bool locked;
	bool repeated;
	int word_bytes;
} Opcode;

static Opcode
FindOpcode(const uint8 *code)
{
	Opcode opcode = {.byte = code, .word_bytes = 4};

	for (;; opcode.byte++)
		if (*opcode.byte == LOCK_PREFIX)
			opcode.locked = true;
		else if (*opcode.byte == REP_PREFIX)
			opcode.repeated = true;
		else if (*opcode.byte == OPERAND_SIZE_PREFIX)
			opcode.word_bytes = 2;
		else if (!IsRexPrefix(*opcode.byte))
			return opcode;
		else if ((*opcode.byte & REX_WIDE) != 0)
			opcode.word_bytes = 8;
}

/* Is this "rep movs" or "rep stos", which memcpy() and memset() use for large ranges? */
static bool
WritesRange(Opcode opcode)
{
	int operation = *opcode.byte & ~OPCODE_FOR_WORD;

	return opcode.repeated && (operation == OPCODE_MOVS || operation == OPCODE_STOS);
}

FaultingInstruction
DescribeFault(const ucontext_t *context, uintptr_t address)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	Opcode opcode = FindOpcode((const uint8 *) registers[REG_RIP]);
	FaultingInstruction instruction = {.code = (const void *) registers[REG_RIP],
									   .return_address = *(const void **) registers[REG_RSP],
									   .atomic = opcode.locked ||
												 (*opcode.byte & ~OPCODE_FOR_WORD) == OPCODE_XCHG,
									   .start = address,
									   .length = 1};

	if (WritesRange(opcode) && (registers[REG_EFL] & DIRECTION_FLAG) == 0)
	{
		size_t length =
			registers[REG_RCX] * ((*opcode.byte & OPCODE_FOR_WORD) ? opcode.word_bytes : 1);
		size_t done = address - registers[REG_RDI];

		/* Otherwise the fault was in the source. */
		if (done < length)
			instruction.length = length - done;
	}
	return instruction;
}

/* Returns false if the instruction cannot be run on its own. */
bool
BeginStep(ucontext_t *context)
{
	const uint8 *code = (const uint8 *) PROGRAM_COUNTER(context);
	Opcode opcode = FindOpcode(code);

	/* The flag would stop it after every byte of the range. */
	if (WritesRange(opcode))
		return RunFromCopy(context, code, opcode.byte + 1);

	context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
	return true;
}

void
EndStep(ucontext_t *context)
{
	context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	LeaveCopy(context);
}

#else /* ARM64 */

#define RET 0xd65f03c0
#define LINK_REGISTER 30
#define LONGEST_LOOP 16

/* A load-exclusive or a store-exclusive, of one register or of a pair. */
static bool
IsExclusive(uint32 word)
{
	return (word & 0x3fa00000) == 0x08000000 || (word & 0xbfa00000) == 0x88200000;
}

static bool
IsAtomic(uint32 word)
{
	bool is_compare_and_swap = (word & 0x3f200000) == 0x08200000;
	bool is_other_lse = (word & 0x3f200c00) == 0x38200000;

	return IsExclusive(word) || is_compare_and_swap || is_other_lse;
}

static bool
IsBarrier(uint32 word)
{
	return (word & 0xfffff0ff) == 0xd50330bf; /* dmb */
}

/* Return the target of a b.cond, cbz or cbnz; NULL for any other instruction. */
static const uint32 *
ConditionalTarget(const uint32 *code)
{
	bool is_b_cond = (*code & 0xff000010) == 0x54000000;
	bool is_cbz_or_cbnz = (*code & 0x7e000000) == 0x34000000;

	/* The distance, counted in instructions, is a signed number of 19 bits at bit 5. */
	return is_b_cond || is_cbz_or_cbnz ? code + ((int32) (*code << 8) >> 13) : NULL;
}

/*
 * Any signal between a load-exclusive and its store makes that store fail.  So the whole loop
 * around them runs from a copy.  There the store fails once, and the next attempt succeeds.  That
 * needs a loop which ends just after the store, and has no other way out.
 */
static bool
RunLoopFromCopy(ucontext_t *context, const uint32 *store)
{
	const uint32 *start = ConditionalTarget(store + 1);
	const uint32 *end = store + 2;

	if (start == NULL || start >= store || store - start > LONGEST_LOOP)
		return false;
	for (const uint32 *code = start; code < store; code++)
	{
		const uint32 *target = ConditionalTarget(code);

		if (target ? target < start || target > end : DependsOnItsAddress(*code))
			return false;
	}
	return RunFromCopy(context, start, end);
}

FaultingInstruction
DescribeFault(const ucontext_t *context, uintptr_t address)
{
	const uint32 *code = (const uint32 *) PROGRAM_COUNTER(context);
	const uint32 *next = code + (IsExclusive(*code) ? 2 : 1);

	/* The compiler's helpers for atomic operations return at once, or after a barrier. */
	return (FaultingInstruction){
		.code = code,
		.return_address = (const void *) context->uc_mcontext.regs[LINK_REGISTER],
		.atomic = IsAtomic(*code),
		.in_helper = IsAtomic(*code) && (next[0] == RET || (IsBarrier(next[0]) && next[1] == RET)),
		.start = address,
		.length = 1};
}

/* Returns false if the instruction cannot be run on its own. */
bool
BeginStep(ucontext_t *context)
{
	const uint32 *code = (const uint32 *) PROGRAM_COUNTER(context);

	if (IsExclusive(*code))
		return RunLoopFromCopy(context, code);
	return RunFromCopy(context, code, code + 1);
}

void
EndStep(ucontext_t *context)
{
	LeaveCopy(context);
}

#endif /* ARM64 */

#endif /* CAN_COUNT_WRITES */
