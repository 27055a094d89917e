/*-------------------------------------------------------------------------
 *
 * decoder.c
 *	  Gives the tests the swap's decoder of x86-64 instructions, on any CPU.
 *
 * It is part of the library of probe.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "swap/decode.c" /* NOLINT(bugprone-suspicious-include) */

PG_FUNCTION_INFO_V1(probe_decode);

/* probe_decode(hex) returns the length of the first instruction, or 0 if that is not known. */
Datum
probe_decode(PG_FUNCTION_ARGS)
{
	const char *hex = text_to_cstring(PG_GETARG_TEXT_PP(0));
	uint8 *code = palloc0(strlen(hex) + LONGEST_INSTRUCTION);

	hex_decode(hex, strlen(hex), (char *) code);
	PG_RETURN_INT32(DecodeInstruction(code).length);
}
