/*-------------------------------------------------------------------------
 *
 * option.h
 *	  How an option is declared.
 *
 * An option is a field in a structure, and an entry in a table that describes that
 * field.  The code that uses the field declares both.  The parser in src/options/
 * works from the tables alone.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_OPTION_H
#define SPINSTRESS_OPTION_H

typedef enum OptionType
{
	OPTION_WORD,	/* an int or an enum: the word's index in "words" */
	OPTION_NUMBER,	/* an int */
	OPTION_TIME,	/* an int, in nanoseconds */
	OPTION_PERCENT, /* an int, in millionths of the whole */
	OPTION_DELAYS,	/* a DelayCount; min and max limit its number */
	OPTION_CPUS,	/* a CpuList */
	OPTION_NAME		/* NAMEDATALEN bytes, in lower case; empty for the first of "words" */
} OptionType;

#define WHOLE_SHARE 1000000
#define MAX_DELAY_TIME 1000000 /* ns */

/*
 * A number of delay instructions, which the user gives either directly or as a time.
 * A time is converted before the run, so a lock only needs to read "number".
 */
typedef struct DelayCount
{
	int ns; /* 0 if a number was given */
	int number;
} DelayCount;

/* A table is in the order of the canonical spelling, and ends with a NULL name. */
typedef struct Option
{
	const char *name;
	size_t offset; /* of its field */
	OptionType type;
	const char *const *words; /* for a number or a time, a name for 0 */
	int min;
	int max;
	int initial;
	int initial_ns;	 /* for a DelayCount, in place of initial */
	bool per_worker; /* the field is a PerWorker */
	const char *description;
} Option;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Room for the structure in which a lock keeps its options. */
typedef struct LockOptions
{
	int fields[32];
} LockOptions;

#define ASSERT_OPTIONS_FIT(type) \
	StaticAssertDecl(sizeof(type) <= sizeof(LockOptions), #type " is too large")

#endif /* SPINSTRESS_OPTION_H */
