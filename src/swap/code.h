/*-------------------------------------------------------------------------
 *
 * code.h
 *	  Reading and changing the code of a throwaway server.
 *
 * The postmaster changes the code in its own memory, before it has any children.  They inherit the
 * change by fork(), and the file on disk stays as it is.
 *
 * A function that can fail returns NULL on success, and otherwise the reason for the failure, as a
 * clause that can follow "because" in a message.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CODE_H
#define SPINSTRESS_CODE_H

#define LONGEST_INSTRUCTION 15

#define LOCK_PREFIX 0xf0
#define REP_PREFIX 0xf3
#define OPERAND_SIZE_PREFIX 0x66

/* This bit of a REX prefix makes the operands 64 bits wide. */
#define REX_WIDE 0x08

#define OPCODE_XCHG 0x86 /* of a byte */
#define OPCODE_CALL 0xe8
#define OPCODE_JUMP 0xe9
#define OPCODE_JUMP_8 0xeb /* with a distance of one byte */

/* The conditional jumps with a distance of one byte.  Those with four are in the same order. */
#define FIRST_JCC 0x70
#define LAST_JCC 0x7f
#define FIRST_LONG_JCC 0x0f80

#define IsRexPrefix(byte) ((byte) >> 4 == 4)

/* Would this instruction of ARM64 do something else at another address? */
static inline bool
DependsOnItsAddress(uint32 word)
{
	bool is_branch_or_system = (word & 0x1c000000) == 0x14000000;
	bool is_hint = (word & 0xfffff01f) == 0xd503201f; /* such as nop or paciasp */
	bool is_adr_or_adrp = (word & 0x1f000000) == 0x10000000;
	bool loads_literal = (word & 0x3b000000) == 0x18000000;

	return (is_branch_or_system && !is_hint) || is_adr_or_adrp || loads_literal;
}

/* An instruction of x86-64.  The upper byte of a two-byte opcode is 0x0f. */
typedef struct Instruction
{
	int length; /* 0 if the decoder does not know the instruction */
	int opcode;
	int extension;	/* of the opcode, in the ModRM byte */
	bool branches;	/* its target is relative to its end */
	int relative;	/* offset of the 32-bit displacement of a RIP-relative operand, or 0 */
	int32 distance; /* from its end to that operand, or to its target */
} Instruction;

/*
 * A function of the server, our replacement for it, and the address of a function pointer through
 * which the original can then be called.
 */
typedef struct Redirection
{
	void *function;
	void *replacement;
	void *original;
} Redirection;

/* names.c */
extern const char *TrancheName(int tranche);
extern void NameCaller(char name[MAXPGPATH], const void *address, const char *func);
extern void AddExportedCaller(char name[MAXPGPATH], const void *address);

/* decode.c */
extern Instruction DecodeInstruction(const uint8 *code);

/* jump.c */
extern const char *OverwriteCode(void *code, const void *bytes, size_t length);
extern const char *ReplaceFunction(void *function, size_t length, void *replacement);
extern const char *RedirectAll(const Redirection *functions, int count);
extern const char *RedirectSLock(void *replacement, void **original);

#endif /* SPINSTRESS_CODE_H */
