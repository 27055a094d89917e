/*-------------------------------------------------------------------------
 *
 * jump.c
 *	  Sends every call of a server's function to one of ours.
 *
 * The function's first instructions give way to a short jump.  That leads to a bridge, on a
 * page near the server's code, from which a long jump reaches us.  The bridge also has the
 * instructions that gave way, followed by a jump back, so that we can still call the original.
 *
 * A function's entry is the one place through which all calls go, even those from a library
 * that is loaded later.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "port/compat.h"
#include "swap/code.h"

/* The short jump of ARM64 reaches 128 MB.  We look for a free page in steps, as far as half that.
 */
#define SEARCH_STEP ((intptr_t) 256 * 1024)
#define SEARCH_RANGE ((intptr_t) 64 * 1024 * 1024)

/* There is one page, with room for 64 bridges. */
#define BRIDGE_PAGE 4096

typedef struct Bridge
{
	uint8 jump[8]; /* to the address that follows */
	void *replacement;
	uint8 original[48];
} Bridge;

#if defined(__x86_64__)

#define SHORT_JUMP_BYTES 5

static const uint8 LandingPad[] = {0xf3, 0x0f, 0x1e, 0xfa};			   /* endbr64 */
static const uint8 LongJump[8] = {0xff, 0x25, 0x02, 0x00, 0x00, 0x00}; /* jmp *2(%rip) */

/* Write into a buffer the jump that is to stand at one address, and to lead to another. */
static void
WriteShortJump(uint8 *buffer, const uint8 *from, const uint8 *to)
{
	int32 distance = (int32) (to - (from + SHORT_JUMP_BYTES));

	buffer[0] = 0xe9;
	memcpy(buffer + 1, &distance, sizeof(distance));
}

/* Write an instruction as it has to be at another address.  Returns its length, or 0 on failure. */
static int
MoveInstruction(uint8 *buffer, const uint8 *from, const uint8 *to)
{
	Instruction instruction = DecodeInstruction(from);
	int32 distance = (int32) (instruction.distance + (from - to));

	memcpy(buffer, from, instruction.length);
	if (instruction.relative > 0)
		memcpy(buffer + instruction.relative, &distance, sizeof(distance));
	return instruction.branches ? 0 : instruction.length;
}

/* If this is a plain jump, return its target; otherwise NULL. */
static const uint8 *
JumpTarget(const uint8 *code)
{
	Instruction instruction = DecodeInstruction(code);

	return instruction.opcode == 0xe9 || instruction.opcode == 0xeb ?
			   code + instruction.length + instruction.distance :
			   NULL;
}

/*
 * Does a loop at a function's start lead back into the middle of the jump that we would write?  We
 * read as far as the first instruction that we do not know, which at the latest is a return.
 */
static bool
LoopsIntoJump(const uint8 *entry)
{
	Instruction next;

	for (const uint8 *code = entry; (next = DecodeInstruction(code)).length > 0;
		 code += next.length)
	{
		int64 target = code - entry + next.length + next.distance;

		if (next.branches && target > 0 && target < SHORT_JUMP_BYTES)
			return true;
	}
	return false;
}

#elif defined(__AARCH64EL__)

#define SHORT_JUMP_BYTES 4

static const uint32 LandingPad[] = {0xd503245f};		   /* bti c */
static const uint32 LongJump[] = {0x58000050, 0xd61f0200}; /* ldr x16, .+8; br x16 */

static void
WriteShortJump(uint8 *buffer, const uint8 *from, const uint8 *to)
{
	uint32 word = 0x14000000 | ((uint32) ((to - from) / 4) & 0x03ffffff);

	memcpy(buffer, &word, sizeof(word));
}

/* An adrp has a distance in pages, whose 21 bits are in two fields. */
static int
MoveInstruction(uint8 *buffer, const uint8 *from, const uint8 *to)
{
	uint32 word = *(const uint32 *) from;
	bool branches = (word & 0x1c000000) == 0x14000000 && (word & 0xfffff01f) != 0xd503201f;
	bool is_adr = (word & 0x9f000000) == 0x10000000;
	bool loads_literal = (word & 0x3b000000) == 0x18000000;

	if ((word & 0x9f000000) == 0x90000000)
	{
		uint32 pages = ((word >> 3) & 0x1ffffc) | ((word >> 29) & 3);

		pages += (uint32) (((uintptr_t) from >> 12) - ((uintptr_t) to >> 12));
		word = (word & 0x9f00001f) | (pages & 0x1ffffc) << 3 | (pages & 3) << 29;
	}
	memcpy(buffer, &word, sizeof(word));
	return branches || is_adr || loads_literal ? 0 : (int) sizeof(word);
}

/* Only one instruction gives way here, and no lock function begins with a jump. */
#define JumpTarget(code) NULL
#define LoopsIntoJump(entry) false

#endif

const char *
OverwriteCode(void *code, const void *bytes, size_t length)
{
	char *end = (char *) code + length;
	char *page = (char *) TYPEALIGN_DOWN(sysconf(_SC_PAGESIZE), code);

	/* The page stays executable, so that a system which forbids this refuses before any harm. */
	if (mprotect(page, end - page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return "this system does not let a process change its own code";

	memcpy(code, bytes, length);
	__builtin___clear_cache(code, end);
	(void) mprotect(page, end - page, PROT_READ | PROT_EXEC);
	return NULL;
}

#ifdef SHORT_JUMP_BYTES

/* Find room for a bridge below some code; NULL if there is none. */
static Bridge *
NewBridge(const uint8 *code)
{
	static Bridge *next;

	for (intptr_t below = 0; next == NULL && below < SEARCH_RANGE; below += SEARCH_STEP)
	{
		void *wanted = (void *) (TYPEALIGN_DOWN(SEARCH_STEP, code) - below);
		void *page = mmap(wanted, BRIDGE_PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (page == wanted)
			next = page;
		else if (page != MAP_FAILED)
			munmap(page, BRIDGE_PAGE);
	}
	return next ? next++ : NULL;
}

/* Have a bridge do what the short jump will overwrite, and go on from there.  Returns success. */
static bool
KeepOriginal(Bridge *contents, const Bridge *place, const uint8 *entry)
{
	int moved = 0;

	while (moved < SHORT_JUMP_BYTES && JumpTarget(entry + moved) == NULL)
	{
		int length =
			MoveInstruction(contents->original + moved, entry + moved, place->original + moved);

		if (length == 0)
			return false;
		moved += length;
	}
	WriteShortJump(contents->original + moved, place->original + moved,
				   moved < SHORT_JUMP_BYTES ? JumpTarget(entry + moved) : entry + moved);
	return !LoopsIntoJump(entry);
}

#endif

/* Replace a function.  Unless "original" is NULL, it is set to a way of calling the old one. */
static const char *
Redirect(void *function, void *replacement, void **original)
{
#if defined(EXEC_BACKEND)
	return "it was built with EXEC_BACKEND, so its children inherit neither code nor memory";
#elif !defined(SHORT_JUMP_BYTES)
	return "its CPU is neither x86-64 nor ARM64";
#else
	uint8 *entry = function;
	Bridge *bridge = NewBridge(entry);
	Bridge contents = {.replacement = replacement};
	uint8 jump[SHORT_JUMP_BYTES];
	const char *obstacle;

	if (bridge == NULL)
		return "no memory is free near its code";

	/* This stays, for a CPU that checks the targets of indirect calls. */
	if (memcmp(entry, LandingPad, sizeof(LandingPad)) == 0)
		entry += sizeof(LandingPad);

	memcpy(contents.jump, LongJump, sizeof(contents.jump));
	if (original && !KeepOriginal(&contents, bridge, entry))
		return "a lock function begins with an instruction that cannot be moved";
	if (original)
		*original = bridge->original;

	WriteShortJump(jump, entry, bridge->jump);
	obstacle = OverwriteCode(bridge, &contents, sizeof(contents));
	return obstacle ? obstacle : OverwriteCode(entry, jump, sizeof(jump));
#endif
}

/* Replace functions in their order, as far as the first obstacle. */
const char *
RedirectAll(const Redirection *functions, int count)
{
	const char *obstacle = NULL;

	for (int i = 0; i < count && obstacle == NULL; i++)
		obstacle = Redirect(functions[i].function, functions[i].replacement, functions[i].original);
	return obstacle;
}

const char *
RedirectSLock(void *replacement, void **original)
{
#if HAVE_SERVER_TAS
	return Redirect(s_lock, replacement, original);
#else
	return "its spinlocks are not built on the TAS macro";
#endif
}
