/*-------------------------------------------------------------------------
 *
 * fast_paths.c
 *	  Makes the fast path of every spinlock fail, so that each acquisition calls s_lock().
 *
 * On x86-64 the fast path is an inline "lock xchg" with a register that holds 1.  Without that
 * instruction the register keeps its value, as if the lock were already held.  We find the
 * instruction by its bytes, and remove it only if the code after it tests the result, and for 1
 * leads straight to s_lock().  That rules out atomic flags, and bytes that merely look like the
 * instruction.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/compat.h"
#include "profile/counters.h"
#include "swap/code.h"

/*
 * The path of a file in which some fast paths are left.  This is in shared memory, since any
 * process may load a library.
 */
static char *PartlyChanged;

#if defined(__x86_64__) && defined(__linux__) && HAVE_SERVER_TAS

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fmgr.h"

#define TEST_BYTE 0x84
#define TEST_WORD 0x85
#define NOP 0x90
#define ENDBR 0x0f1e
#define JE 0x74
#define JNE 0x75

/* Indirect calls and jumps share one opcode, and differ in its extension. */
#define INDIRECT 0xff
#define EXTENSION_CALL 2
#define EXTENSION_JUMP 4
#define MODRM_RELATIVE_CALL 0x15 /* a call through a RIP-relative pointer */

/*
 * This prefix makes a nop longer.  The decoder does not know it, so LeadsToSLock() never follows
 * code through a fast path that has been removed.
 */
#define PADDING 0x3e

#define MAX_STEPS 32

typedef struct Span
{
	uint8 *start, *end;
} Span;

/* The parts of the executable, or of a library, that we need. */
typedef struct Image
{
	const uint8 *member; /* an address in its code, by which it is found */
	Span code;
	Span data;
} Image;

static bool
Contains(Span span, const uint8 *address, size_t length)
{
	return address >= span.start && address + length <= span.end;
}

/* This is for dl_iterate_phdr(), which ends at the first image for which it returns true. */
static int
DescribeImage(struct dl_phdr_info *info, size_t size, void *arg)
{
	Image *image = arg;

	image->code = image->data = (Span){0};
	for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
		 part++)
	{
		uint8 *start = (uint8 *) (info->dlpi_addr + part->p_vaddr);
		Span span = {start, start + part->p_filesz};

		if (part->p_type == PT_LOAD && Contains(span, image->member, 1))
			image->code = span;

		/* The writable parts have the addresses of the functions that it imports. */
		if (part->p_type == PT_LOAD && (part->p_flags & PF_W) != 0)
			image->data = (Span){image->data.start ? image->data.start : start, span.end};
	}
	return image->code.start != NULL;
}

static Image
FindImage(const void *function)
{
	Image image = {function};

	return dl_iterate_phdr(DescribeImage, &image) ? image : (Image){0};
}

/*
 * Does this code test a value, and go straight to s_lock() if that is not zero?
 *
 * With is_call, the code seems to be a call, and must get to s_lock() at once or through a
 * library's stub.  This is strict because the supposed call may be a byte within another
 * instruction, whose "target" happens to be shortly before a real call.
 */
static bool
LeadsToSLock(const Image *image, const uint8 *code, bool is_call)
{
	bool tested = false;
	bool decided = is_call;

	for (int step = 0; step < MAX_STEPS && Contains(image->code, code, LONGEST_INSTRUCTION); step++)
	{
		Instruction next = DecodeInstruction(code);
		const uint8 *target = code + next.length + next.distance;
		int opcode = next.opcode;
		bool is_indirect_call = opcode == INDIRECT && next.extension == EXTENSION_CALL;
		bool is_indirect_jump = opcode == INDIRECT && next.extension == EXTENSION_JUMP;

		/* Treat a long conditional jump as the short one with the same condition. */
		if (opcode >= FIRST_LONG_JCC && next.branches)
			opcode = opcode - FIRST_LONG_JCC + FIRST_JCC;

		/* A library's stub has only these two instructions. */
		if (is_call && step > 0 && opcode != ENDBR && !is_indirect_jump)
			return false;

		code += next.length;
		if (opcode == TEST_BYTE || opcode == TEST_WORD)
			tested = true;
		else if (opcode >= FIRST_JCC && opcode <= LAST_JCC)
		{
			/* The one branch that may come is a je or a jne. */
			if (!tested || decided || (opcode != JE && opcode != JNE))
				return false;
			decided = true;
			if (opcode == JNE)
				code = target;
		}
		else if (next.branches)
			code = target;
		else if (is_indirect_call || is_indirect_jump)
		{
			/* A library calls or jumps through its table of imported functions. */
			if (next.relative == 0 || !Contains(image->data, target, sizeof(code)))
				return false;
			memcpy(&code, target, sizeof(code));
		}
		if (next.length == 0)
			return false;
		if (code == (const uint8 *) s_lock)
			return decided;
	}
	return false;
}

/* Return the length of the "lock xchg" of a byte that begins here; 0 if there is none. */
static int
ExchangeLength(const uint8 *code)
{
	Instruction locked = code[0] == LOCK_PREFIX ? DecodeInstruction(code + 1) : (Instruction){0};

	return locked.opcode == OPCODE_XCHG ? 1 + locked.length : 0;
}

/* Return the place in which an image has the address of a function that it imports, or NULL. */
static void **
FindImport(const Image *image, const void *function)
{
	for (void **word = (void **) MAXALIGN(image->data.start);
		 word && Contains(image->data, (uint8 *) word, sizeof(*word)); word++)
		if (*word == function)
			return word;
	return NULL;
}

/* Remove an image's fast paths.  Returns whether one was found for each call of s_lock(). */
static bool
RemoveFastPaths(const Image *image)
{
	int removed = 0;
	int calls = 0;

	for (uint8 *code = image->code.start; Contains(image->code, code, 1 + LONGEST_INSTRUCTION);
		 code++)
	{
		int length = ExchangeLength(code);
		uint8 nop[LONGEST_INSTRUCTION];

		if (code[0] == OPCODE_CALL || (code[0] == INDIRECT && code[1] == MODRM_RELATIVE_CALL))
			calls += LeadsToSLock(image, code, true);
		if (length == 0 || !LeadsToSLock(image, code + length, false))
			continue;
		memset(nop, PADDING, sizeof(nop));
		nop[length - 1] = NOP;
		if (OverwriteCode(code, nop, length) == NULL)
			removed++;
	}
	return removed >= calls;
}

/* Replaces dlopen() for the server, which loads a library once in each process. */
static void *
OpenLibrary(const char *path, int flags)
{
	void *library = dlopen(path, flags);
	void *magic = library ? dlsym(library, PG_MAGIC_FUNCTION_NAME_STRING) : NULL;
	Image image = FindImage(magic);

	if (FindImport(&image, s_lock) && !RemoveFastPaths(&image))
		strlcpy(PartlyChanged, path, MAXPGPATH);
	return library;
}

/* Remove the fast paths of the server, and of every library that it loads from now on. */
const char *
RemoveAllFastPaths(void)
{
	Image server = FindImage(s_lock);

	/* The server has just loaded us, so it has looked up dlopen(). */
	void **import = FindImport(&server, dlopen);
	void *shared = mmap(NULL, MAXPGPATH, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	void *page = (void *) TYPEALIGN_DOWN(getpagesize(), import);

	if (shared == MAP_FAILED)
		return "memory is short";
	if (import == NULL || mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) != 0)
		return "the loading of libraries cannot be followed";

	PartlyChanged = shared;
	*import = OpenLibrary;
	if (!RemoveFastPaths(&server))
		strlcpy(PartlyChanged, my_exec_path, MAXPGPATH);
	return NULL;
}

#else

const char *
RemoveAllFastPaths(void)
{
	return "that needs Linux on x86-64";
}

#endif

/* Return the path of a file in which some fast paths seem to be left; NULL if there is none. */
const char *
FileWithFastPaths(void)
{
	return PartlyChanged && *PartlyChanged ? PartlyChanged : NULL;
}
