/*-------------------------------------------------------------------------
 *
 * jump.c
 *	  Redirects every call of a server's function to one of ours.
 *
 * The function's first instructions are overwritten with a short jump.  That leads to a
 * trampoline, on a page near the server's code, from which a long jump leads to our function.  The
 * trampoline also has a copy of the overwritten instructions, followed by a jump back, so that we
 * can still call the original.
 *
 * We change the function's entry because all calls go through it, even those from a library that
 * is loaded later.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "port/compat.h"
#include "swap/code.h"

/* A short jump on ARM64 has a range of 128 MB.  We search half of that for a free page. */
#define SEARCH_STEP ((intptr_t) 256 * 1024)
#define SEARCH_RANGE ((intptr_t) 64 * 1024 * 1024)

/* There is one page, with room for 64 trampolines. */
#define TRAMPOLINE_PAGE 4096

typedef struct Trampoline
{
	uint8 jump[8]; /* to the address that follows */
	void *replacement;
	uint8 original[48];
} Trampoline;

/* The lengths of an instruction and of its copy.  Both are 0 if it cannot be moved. */
typedef struct Moved
{
	int read;
	int written;
} Moved;

#if defined(__x86_64__)

#define SHORT_JUMP_BYTES 5
#define LONG_JCC_BYTES 6

static const uint8 LandingPad[] = {0xf3, 0x0f, 0x1e, 0xfa};			   /* endbr64 */
static const uint8 LongJump[8] = {0xff, 0x25, 0x02, 0x00, 0x00, 0x00}; /* jmp *2(%rip) */

/* Write into a buffer the jump that will be placed at "from" and lead to "to". */
static void
WriteShortJump(uint8 *buffer, const uint8 *from, const uint8 *to)
{
	int32 distance = (int32) (to - (from + SHORT_JUMP_BYTES));

	buffer[0] = OPCODE_JUMP;
	memcpy(buffer + 1, &distance, sizeof(distance));
}

/* Copy the instruction at "from" into a buffer, adjusted so that it works at the address "to". */
static Moved
MoveInstruction(uint8 *buffer, const uint8 *from, const uint8 *to)
{
	Instruction instruction = DecodeInstruction(from);
	int32 distance = (int32) (instruction.distance + (from - to));
	bool is_short_jcc = instruction.opcode >= FIRST_JCC && instruction.opcode <= LAST_JCC;
	bool is_long_jcc = instruction.opcode >= FIRST_LONG_JCC && instruction.branches;

	/* A conditional jump always gets the long form, since its target is now far away. */
	if (is_short_jcc || is_long_jcc)
	{
		int condition = instruction.opcode - (is_short_jcc ? FIRST_JCC : FIRST_LONG_JCC);

		distance += instruction.length - LONG_JCC_BYTES;
		buffer[0] = FIRST_LONG_JCC >> 8;
		buffer[1] = (uint8) (FIRST_LONG_JCC + condition);
		memcpy(buffer + 2, &distance, sizeof(distance));
		return (Moved){instruction.length, LONG_JCC_BYTES};
	}
	if (instruction.branches)
		return (Moved){0};

	memcpy(buffer, from, instruction.length);
	if (instruction.relative > 0)
		memcpy(buffer + instruction.relative, &distance, sizeof(distance));
	return (Moved){instruction.length, instruction.length};
}

/* If this is a plain jump, return its target; otherwise NULL. */
static const uint8 *
JumpTarget(const uint8 *code)
{
	Instruction instruction = DecodeInstruction(code);

	if (instruction.opcode != OPCODE_JUMP && instruction.opcode != OPCODE_JUMP_8)
		return NULL;
	return code + instruction.length + instruction.distance;
}

/*
 * Does a loop at a function's start lead back into the middle of the jump that we would write?  We
 * read as far as the first instruction that we do not know, which at the latest is a return.
 */
static bool
LoopsIntoJump(const uint8 *entry)
{
	int64 offset = 0;

	for (;;)
	{
		Instruction next = DecodeInstruction(entry + offset);
		int64 target = offset + next.length + next.distance;

		if (next.length == 0)
			return false;
		if (next.branches && target > 0 && target < SHORT_JUMP_BYTES)
			return true;
		offset += next.length;
	}
}

#elif defined(__AARCH64EL__)

#define SHORT_JUMP_BYTES 4

static const uint32 LandingPad[] = {0xd503245f};		   /* bti c */
static const uint32 LongJump[] = {0x58000050, 0xd61f0200}; /* ldr x16, .+8; br x16 */

static void
WriteShortJump(uint8 *buffer, const uint8 *from, const uint8 *to)
{
	/* The instruction "b" has its distance, counted in instructions, in its lower 26 bits. */
	uint32 distance = (uint32) ((to - from) / 4) & 0x03ffffff;
	uint32 word = 0x14000000 | distance;

	memcpy(buffer, &word, sizeof(word));
}

/* Of the instructions that depend on their own address, we can move only adrp. */
static Moved
MoveInstruction(uint8 *buffer, const uint8 *from, const uint8 *to)
{
	uint32 word = *(const uint32 *) from;
	bool is_adrp = (word & 0x9f000000) == 0x90000000;

	/* Its distance in 4 kB pages has its lowest two bits at bit 29, and 19 more at bit 5. */
	if (is_adrp)
	{
		uint32 pages = ((word >> 3) & 0x1ffffc) | ((word >> 29) & 3);

		pages += (uint32) (((uintptr_t) from >> 12) - ((uintptr_t) to >> 12));
		word = (word & 0x9f00001f) | (pages & 0x1ffffc) << 3 | (pages & 3) << 29;
	}
	memcpy(buffer, &word, sizeof(word));
	if (DependsOnItsAddress(word) && !is_adrp)
		return (Moved){0};
	return (Moved){sizeof(word), sizeof(word)};
}

/* Only one instruction is overwritten here, and no lock function begins with a jump. */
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

/* Find room for a trampoline at an address below some code.  Returns NULL if there is none. */
static Trampoline *
NewTrampoline(const uint8 *code)
{
	static Trampoline *next;

	for (intptr_t below = 0; next == NULL && below < SEARCH_RANGE; below += SEARCH_STEP)
	{
		void *wanted = (void *) (TYPEALIGN_DOWN(SEARCH_STEP, code) - below);
		void *page = mmap(wanted, TRAMPOLINE_PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (page == wanted)
			next = page;
		else if (page != MAP_FAILED)
			munmap(page, TRAMPOLINE_PAGE);
	}
	return next ? next++ : NULL;
}

/*
 * Copy into a trampoline the instructions that the short jump will overwrite, and add a jump to
 * the rest of the function.  "place" is where the trampoline will be.  Returns false if that
 * cannot be done.
 */
static bool
KeepOriginal(Trampoline *contents, const Trampoline *place, const uint8 *entry)
{
	int read = 0;
	int written = 0;
	const uint8 *rest;

	while (read < SHORT_JUMP_BYTES && JumpTarget(entry + read) == NULL)
	{
		Moved moved =
			MoveInstruction(contents->original + written, entry + read, place->original + written);

		if (moved.read == 0)
			return false;
		read += moved.read;
		written += moved.written;
	}

	/* If we have stopped early at a jump, the function goes on at its target. */
	rest = read < SHORT_JUMP_BYTES ? JumpTarget(entry + read) : entry + read;
	WriteShortJump(contents->original + written, place->original + written, rest);
	return !LoopsIntoJump(entry);
}

#endif

/* Replace a function.  Unless "original" is NULL, it is set to a pointer that calls the old one. */
static const char *
Redirect(void *function, void *replacement, void **original)
{
#if defined(EXEC_BACKEND)
	return "it was built with EXEC_BACKEND, so its children inherit neither code nor memory";
#elif !defined(SHORT_JUMP_BYTES)
	return "its CPU is neither x86-64 nor ARM64";
#else
	uint8 *entry = function;
	Trampoline *trampoline = NewTrampoline(entry);
	Trampoline contents = {.replacement = replacement};
	uint8 jump[SHORT_JUMP_BYTES];
	const char *failure;

	if (trampoline == NULL)
		return "no memory is free near its code";

	/* Keep a landing pad, since some CPUs check the targets of indirect calls. */
	if (memcmp(entry, LandingPad, sizeof(LandingPad)) == 0)
		entry += sizeof(LandingPad);

	memcpy(contents.jump, LongJump, sizeof(contents.jump));
	if (original && !KeepOriginal(&contents, trampoline, entry))
		return "a lock function begins with an instruction that cannot be moved";
	if (original)
		*original = trampoline->original;

	WriteShortJump(jump, entry, trampoline->jump);
	failure = OverwriteCode(trampoline, &contents, sizeof(contents));
	return failure ? failure : OverwriteCode(entry, jump, sizeof(jump));
#endif
}

/*
 * Replace a function of this length, whose original is never called again.  The long jump is
 * written into the function itself, so this needs no trampoline, and works in any library.
 */
const char *
ReplaceFunction(void *function, size_t length, void *replacement)
{
#if defined(SHORT_JUMP_BYTES)
	size_t kept = memcmp(function, LandingPad, sizeof(LandingPad)) == 0 ? sizeof(LandingPad) : 0;
	Trampoline contents = {.replacement = replacement};

	if (length < kept + offsetof(Trampoline, original))
		return "a function is too short to be replaced";
	memcpy(contents.jump, LongJump, sizeof(contents.jump));
	return OverwriteCode((uint8 *) function + kept, &contents, offsetof(Trampoline, original));
#else
	return "its CPU is neither x86-64 nor ARM64";
#endif
}

/* Replace these functions in order, and stop at the first failure. */
const char *
RedirectAll(const Redirection *functions, int count)
{
	const char *failure = NULL;

	for (int i = 0; i < count && failure == NULL; i++)
		failure = Redirect(functions[i].function, functions[i].replacement, functions[i].original);
	return failure;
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
