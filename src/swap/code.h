/*-------------------------------------------------------------------------
 *
 * code.h
 *	  Reading and changing the code of a throwaway server.
 *
 * The postmaster changes the code in its own memory, before it has any children.  They
 * inherit the change by fork(), and the file on disk stays as it is.  A function that may
 * fail returns the obstacle, or NULL once it has done its work.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CODE_H
#define SPINSTRESS_CODE_H

#define LONGEST_INSTRUCTION 15

/* An instruction of x86-64.  An opcode of two bytes has 0x0f for its upper one. */
typedef struct Instruction
{
	int length; /* 0 if it is none that we know */
	int opcode;
	int extension;	/* of the opcode, in the ModRM byte */
	bool branches;	/* its target is relative to its end */
	int relative;	/* where it has the 32-bit distance to an operand in memory; 0 if it has none */
	int32 distance; /* from its end to that operand, or to its target */
} Instruction;

/* A function of the server, ours for it, and the variable that is to keep a way of calling the old
 * one. */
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

/* first_tries.c */
extern const char *FailFirstTries(void);
extern const char *FileWithFirstTries(void);

/* jump.c */
extern const char *OverwriteCode(void *code, const void *bytes, size_t length);
extern const char *RedirectAll(const Redirection *functions, int count);
extern const char *RedirectSLock(void *replacement, void **original);

#endif /* SPINSTRESS_CODE_H */
