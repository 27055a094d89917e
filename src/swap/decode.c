/*-------------------------------------------------------------------------
 *
 * decode.c
 *	  Decodes the simple instructions of x86-64.
 *
 * These are the ones that a compiler puts at the start of a function, and between a spinlock's
 * fast path and its call of s_lock(), and the common writes to memory.  Code with any other
 * instruction is left alone.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "swap/code.h"

#define ADDRESS_SIZE_PREFIX 0x67
#define REPNE_PREFIX 0xf2
#define TWO_BYTE_OPCODE 0x0f

/* The first opcode of "mov register, constant", whose constant is as wide as the register. */
#define MOVE_CONSTANT 0xb8

/* The modes of a ModRM byte. */
#define MODE_NO_OFFSET 0
#define MODE_OFFSET_8 1
#define MODE_OFFSET_32 2
#define MODE_REGISTER 3

/* In an address, these numbers of registers have a special meaning. */
#define SIB_BYTE_FOLLOWS 4
#define NO_BASE_REGISTER 5

/* What follows each opcode of a range. */
typedef struct Form
{
	int first, last;
	bool has_modrm;
	int constant; /* the bytes of an immediate operand, or of a branch's distance */
	bool branches;
} Form;

static const Form Forms[] = {
	{0x00, 0x03, true},				  /* add */
	{0x08, 0x0b, true},				  /* or */
	{0x20, 0x23, true},				  /* and */
	{0x28, 0x2b, true},				  /* sub */
	{0x30, 0x33, true},				  /* xor */
	{0x38, 0x3b, true},				  /* cmp */
	{0x50, 0x5f},					  /* push, pop */
	{0x63, 0x63, true},				  /* movsxd */
	{0x69, 0x69, true, 4},			  /* imul */
	{0x6b, 0x6b, true, 1},			  /* imul */
	{0x70, 0x7f, false, 1, true},	  /* jcc */
	{0x80, 0x80, true, 1},			  /* arithmetic */
	{0x81, 0x81, true, 4},			  /* arithmetic */
	{0x83, 0x83, true, 1},			  /* arithmetic */
	{0x84, 0x85, true},				  /* test */
	{0x86, 0x87, true},				  /* xchg */
	{0x88, 0x8b, true},				  /* mov */
	{0x8d, 0x8d, true},				  /* lea */
	{0x90, 0x90},					  /* nop, pause */
	{0xb8, 0xbf, false, 4},			  /* mov */
	{0xc0, 0xc1, true, 1},			  /* shifts */
	{0xc6, 0xc6, true, 1},			  /* mov */
	{0xc7, 0xc7, true, 4},			  /* mov */
	{0xc9, 0xc9},					  /* leave */
	{0xe8, 0xe9, false, 4, true},	  /* call, jmp */
	{0xeb, 0xeb, false, 1, true},	  /* jmp */
	{0xff, 0xff, true},				  /* inc, dec, push, and the indirect call and jmp */
	{0x0f10, 0x0f11, true},			  /* vector moves */
	{0x0f1e, 0x0f1f, true},			  /* endbr64, nop */
	{0x0f28, 0x0f29, true},			  /* vector moves */
	{0x0f57, 0x0f57, true},			  /* xorps */
	{0x0f6c, 0x0f6f, true},			  /* vector moves */
	{0x0f7e, 0x0f7f, true},			  /* vector moves */
	{0x0f80, 0x0f8f, false, 4, true}, /* jcc */
	{0x0f90, 0x0f9f, true},			  /* setcc */
	{0x0fb0, 0x0fb1, true},			  /* cmpxchg */
	{0x0fb6, 0x0fb7, true},			  /* movzx */
	{0x0fc0, 0x0fc1, true},			  /* xadd */
	{0x0fd6, 0x0fd6, true},			  /* vector moves */
	{0x0fef, 0x0fef, true},			  /* pxor */
};

static const Form *
FormOf(int opcode)
{
	for (const Form *form = Forms; form < Forms + lengthof(Forms); form++)
		if (opcode >= form->first && opcode <= form->last)
			return form;
	return NULL;
}

static int32
ReadInt32(const uint8 *bytes)
{
	int32 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* Decode the ModRM byte that follows the part decoded so far, and the address that it describes. */
static void
DecodeOperand(Instruction *instruction, const uint8 *code)
{
	int modrm = code[instruction->length++];
	int mode = modrm >> 6;
	int base = modrm & 7;
	bool indexed = mode != MODE_REGISTER && base == SIB_BYTE_FOLLOWS;
	bool has_no_base;

	instruction->extension = (modrm >> 3) & 7;
	if (indexed)
		base = code[instruction->length++] & 7;
	has_no_base = mode == MODE_NO_OFFSET && base == NO_BASE_REGISTER;

	/* With neither a base nor an index, the address is relative to the instruction's end. */
	if (has_no_base && !indexed)
	{
		instruction->relative = instruction->length;
		instruction->distance = ReadInt32(code + instruction->length);
	}

	if (has_no_base || mode == MODE_OFFSET_32)
		instruction->length += 4;
	else if (mode == MODE_OFFSET_8)
		instruction->length += 1;
}

/* Decode one instruction.  This reads at most LONGEST_INSTRUCTION bytes. */
Instruction
DecodeInstruction(const uint8 *code)
{
	Instruction instruction = {0};
	bool narrow = code[0] == OPERAND_SIZE_PREFIX;
	int rex = 0;
	const Form *form;
	int constant;

	if (narrow || code[0] == ADDRESS_SIZE_PREFIX || code[0] == REPNE_PREFIX ||
		code[0] == REP_PREFIX)
		instruction.length++;
	if (IsRexPrefix(code[instruction.length]))
		rex = code[instruction.length++];

	instruction.opcode = code[instruction.length++];
	if (instruction.opcode == TWO_BYTE_OPCODE)
		instruction.opcode = TWO_BYTE_OPCODE << 8 | code[instruction.length++];
	form = FormOf(instruction.opcode);
	if (form == NULL)
		return (Instruction){0};

	if (form->has_modrm)
		DecodeOperand(&instruction, code);
	constant = narrow ? Min(form->constant, 2) : form->constant;
	if (form->first == MOVE_CONSTANT && (rex & REX_WIDE) != 0)
		constant = 8;

	instruction.branches = form->branches;
	if (form->branches)
		instruction.distance =
			constant == 1 ? (int8) code[instruction.length] : ReadInt32(code + instruction.length);
	instruction.length += constant;
	return instruction;
}
