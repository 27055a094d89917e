/*-------------------------------------------------------------------------
 *
 * query.h
 *	  Running a query, and reading its columns and the members of JSON by name.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_QUERY_H
#define SPINSTRESS_QUERY_H

#include "executor/spi.h"
#include "utils/jsonb.h"

#define MAX_PARAMETERS 4

/* $1, $2 and so on.  Starts as zeroes. */
typedef struct QueryInput
{
	int count;
	Oid types[MAX_PARAMETERS];
	Datum values[MAX_PARAMETERS];
	char nulls[MAX_PARAMETERS];
} QueryInput;

/* The rows of a query, and the current one. */
typedef struct Answer
{
	SPITupleTable *table;
	int64 row;
} Answer;

extern void BeginQueries(void);
extern void AddParameter(QueryInput *input, Oid type, Datum value, bool isnull);
extern Answer Ask(QueryInput *input, const char *sql);
extern bool NextRow(Answer *answer);
extern NullableDatum DatumOf(const Answer *answer, const char *column);
extern char *RawText(const Answer *answer, const char *column);
extern char *TextOf(const Answer *answer, const char *column);
extern double NumberOf(const Answer *answer, const char *column);
extern int CountOf(const Answer *answer, const char *column);
extern bool FlagOf(const Answer *answer, const char *column);

/* A member of the wrong type counts as missing, and so does any member of NULL. */
extern JsonbValue *Member(const JsonbValue *object, const char *key);
extern char *TextMember(const JsonbValue *object, const char *key, int width);
extern double NumberMember(const JsonbValue *object, const char *key);

#endif /* SPINSTRESS_QUERY_H */
