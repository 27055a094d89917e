/*-------------------------------------------------------------------------
 *
 * trial_rows.c
 *	  Reads rows of any type into Trial structs, and checks them.
 *
 * This is the only place that reads meaning into a trial's texts.
 *
 * Columns are found by name.  One of another type goes through its text form,
 * never through a cast: the owner of a type can give it casts, which would run
 * with our caller's rights.  to_jsonb() is ruled out too, since it uses them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "experiment/design.h"
#include "report/model/names.h"
#include "report/model/option_text.h"
#include "report/model/strings.h"
#include "shared/texts.h"
#include "sql/arguments.h"
#include "sql/trial_rows.h"

/*
 * A baseline's names are copied to every row of a summary.  Those copies may take so many
 * times the size of the trials, and so many bytes more.  A report repeats a name too.
 */
#define COPIES_FACTOR 10
#define COPIES_ALLOWANCE (16.0 * 1024 * 1024)
#define LONGEST_NAME 65536

/* Runs have far fewer kinds of warning, and shorter ones.  All must fit into a WarningSet. */
#define MAX_KINDS 40
#define KIND_WIDTH 40
#define EXAMPLE_WIDTH 400

/* The command writes these texts, and saved results have them; see ClassifyTrial(). */
#define BUILD_STRATEGY "pgbench"
#define PGBENCH_PREFIX "pgbench "
#define CHECK_PREFIX "pgbench check: "

/* A shorter think time, in nanoseconds, leaves two acquisitions in the CPU's pipeline together. */
#define LEAST_THINK_TIME 10

#define COLUMN(name, type, field) \
	{ \
		name, type, offsetof(Trial, field) \
	}

static const struct
{
	const char *name;
	Oid type;
	size_t offset;
} Columns[] = {
	COLUMN("ns_per_op", FLOAT8OID, ns_per_op),
	COLUMN("strategy", TEXTOID, strategy),
	COLUMN("label", TEXTOID, label),
	COLUMN("workload", TEXTOID, workload),
	COLUMN("machine", TEXTOID, machine),
	COLUMN("batch", UUIDOID, batch),
	COLUMN("workers", INT4OID, workers),
	COLUMN("round", INT4OID, round),
	COLUMN("candidate", INT4OID, candidate),
	COLUMN("seed", INT4OID, seed),
	COLUMN("started_at", TIMESTAMPTZOID, started_at),
	COLUMN("duration", INTERVALOID, duration_ms),
	COLUMN("elapsed_ms", FLOAT8OID, elapsed_ms),
	COLUMN("acquisitions", INT8OID, acquisitions),
	COLUMN("contended", INT8OID, contended),
	COLUMN("cpu_ms", FLOAT8OID, cpu_ms),
	COLUMN("spins", INT8OID, spins),
	COLUMN("sleeps", INT8OID, sleeps),
	COLUMN("voluntary_switches", INT8OID, voluntary),
	COLUMN("involuntary_switches", INT8OID, involuntary),
	COLUMN("fairness", FLOAT8OID, fairness),
	COLUMN("lost_updates", INT8OID, lost_updates),
	COLUMN("wait_p999_ns", FLOAT8OID, wait_p999),
	COLUMN("wait_max_ns", FLOAT8OID, wait_max),
	COLUMN("warnings", TEXTARRAYOID, warnings),
};

#define NS_PER_OP_COLUMN 0

typedef struct Reader
{
	Trials trials;
	MemoryContext context; /* theirs; the current one lasts for a row */
	double longest_name;
	Trial previous;

	/* The type of the last row, and where it has each of the Columns, from 1. */
	TupleDesc shape;
	int places[lengthof(Columns)];
} Reader;

static void
RequireColumns(bool present)
{
	if (!present)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("each trial must be a row with strategy, workers and ns_per_op"),
				errhint("Pass array_agg(t), where t has the columns of spinstress_trials() or spinstress_run()."));
}

/* Find the columns of a row, unless it is like the last.  Those of one array need not be. */
static void
LearnShape(Reader *reader, HeapTupleHeader row)
{
	Oid type = HeapTupleHeaderGetTypeId(row);
	int32 typmod = HeapTupleHeaderGetTypMod(row);
	MemoryContext row_context;

	if (reader->shape && reader->shape->tdtypeid == type && reader->shape->tdtypmod == typmod)
		return;
	if (reader->shape)
		FreeTupleDesc(reader->shape);
	row_context = MemoryContextSwitchTo(reader->context);
	reader->shape = lookup_rowtype_tupdesc_copy(type, typmod);
	MemoryContextSwitchTo(row_context);

	for (size_t i = 0; i < lengthof(Columns); i++)
		reader->places[i] = SPI_fnumber(reader->shape, Columns[i].name);
	RequireColumns(reader->places[NS_PER_OP_COLUMN] > 0);
}

static Datum
ConvertValue(Datum value, Oid from, Oid to)
{
	Oid output;
	Oid input;
	Oid parameter;
	bool is_varlena;

	if (from == to)
		return value;
	getTypeOutputInfo(from, &output, &is_varlena);
	getTypeInputInfo(to, &input, &parameter);
	return OidInputFunctionCall(input, OidOutputFunctionCall(output, value), parameter, -1);
}

/* Return a value as a number.  No run can have measured an infinite one, so that is unknown. */
static double
ReadFigure(Datum value, Oid type)
{
	if (type == INTERVALOID)
		return IntervalNs(DatumGetIntervalP(value)) / NS_PER_MSEC;
	if (type == FLOAT8OID)
		return isfinite(DatumGetFloat8(value)) ? DatumGetFloat8(value) : NAN;
	return type == INT4OID ? DatumGetInt32(value) : (double) DatumGetInt64(value);
}

/* Return a lasting copy of a name, or the last row's if that is the same. */
static const char *
ReadName(const Reader *reader, Datum value, const char *previous)
{
	char *name;

	if ((double) (toast_raw_datum_size(value) - VARHDRSZ) > reader->longest_name)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a strategy, label, workload or machine is too long: with these trials, the limit is %.0f bytes", reader->longest_name),
				errhint("Shorten it, or take fewer trials at a time."));
	name = TextDatumGetCString(value);
	return SameText(name, previous) ? previous : MemoryContextStrdup(reader->context, name);
}

static WarningKind *
KnownKind(const List *kinds, const char *name)
{
	foreach_ptr (WarningKind, kind, kinds)
		if (strcmp(kind->name, name) == 0)
			return kind;
	return NULL;
}

/* Return the kind of a warning, which is new if no trial has had it. */
static WarningKind *
FindKind(Reader *reader, const char *name)
{
	List **kinds = &reader->trials.kinds;
	WarningKind new = {.effect = EffectOfWarning(name),
					   .bit = UINT64CONST(1) << list_length(*kinds)};
	MemoryContext row_context;
	int place = 0;

	if (list_length(*kinds) >= MAX_KINDS && new.effect == EFFECT_WEAKENS &&
		!KnownKind(*kinds, name))
		name = "other";
	if (KnownKind(*kinds, name))
		return KnownKind(*kinds, name);
	foreach_ptr (WarningKind, kind, *kinds)
		place += strcmp(kind->name, name) < 0;

	row_context = MemoryContextSwitchTo(reader->context);
	new.name = pstrdup(name);
	*kinds = list_insert_nth(*kinds, place, memcpy(palloc(sizeof(new)), &new, sizeof(new)));
	MemoryContextSwitchTo(row_context);
	return list_nth(*kinds, place);
}

/* Note a warning, which is stored behind the name of its kind; see leader/warnings.c. */
static void
ReadWarning(Reader *reader, Trial *trial, char *text)
{
	const char *colon = strstr(text, ": ");
	char *example = Cleaned(colon ? colon + 2 : text, EXAMPLE_WIDTH);
	WarningKind *kind =
		FindKind(reader, Cleaned(colon ? pnstrdup(text, colon - text) : text, KIND_WIDTH));

	trial->warnings |= kind->bit;
	if (kind->effect == EFFECT_NOT_MEASURABLE && trial->unmeasurable == NULL)
		trial->unmeasurable = MemoryContextStrdup(reader->context, example);

	/* The least example is kept, so that the order of the rows makes no difference. */
	if (kind->example && strcmp(example, kind->example) >= 0)
		return;
	if (kind->example)
		pfree(kind->example);
	kind->example = MemoryContextStrdup(reader->context, example);
}

static void
ReadWarnings(Reader *reader, Trial *trial, Datum array)
{
	ArrayIterator texts = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	NullableDatum warning;

	for (int i = 0; i < MAX_KINDS && array_iterate(texts, &warning.value, &warning.isnull); i++)
		if (!warning.isnull)
			ReadWarning(reader, trial, TextDatumGetCString(warning.value));
}

static bool
HasPrefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/*
 * Work out what kind of run a trial is.  The row has no column for that.  A build under pgbench has
 * a fixed word in place of a strategy, and other runs of pgbench have a prefix in their workload,
 * as in "pgbench mine.sql" or "pgbench check: tpcb-like, scale 10".
 */
static void
ClassifyTrial(const Reader *reader, Trial *trial)
{
	if (strcmp(trial->strategy, BUILD_STRATEGY) == 0)
		trial->kind = TRIAL_BUILD;
	else if (HasPrefix(trial->workload, PGBENCH_PREFIX))
		trial->kind = TRIAL_STRATEGY;
	else
		trial->kind = TRIAL_MICROBENCHMARK;

	trial->is_check = HasPrefix(trial->workload, CHECK_PREFIX);
	if (trial->is_check)
	{
		const char *load = trial->workload + strlen(CHECK_PREFIX);
		char *name = Cleaned(pnstrdup(load, strcspn(load, ",")), OTHER_WIDTH);

		trial->check_load = MemoryContextStrdup(reader->context, name);
	}
}

/*
 * Return the greatest value that a workload's option had for any worker of a run, or 0 if it had
 * its default.  The value may be a list, as in "0/50".  Times come out in nanoseconds.
 */
static double
GreatestSetting(const Trial *trial, const char *option)
{
	const char *list = OptionOfRun(trial, option);
	double greatest = 0;

	if (list == NULL)
		return 0;
	foreach_ptr (char, item, SplitText(list, '/'))
	{
		char *unit;
		double value = strtod(item, &unit);

		if (strcmp(unit, "us") == 0)
			value *= NS_PER_USEC;
		else if (strcmp(unit, "ms") == 0)
			value *= NS_PER_MSEC;
		else if (strcmp(unit, "s") == 0)
			value *= NS_PER_SEC;
		greatest = fmax(greatest, value);
	}
	return greatest;
}

/* Note what the report needs to know of a microbenchmark's workload. */
static void
InterpretWorkload(Trial *trial)
{
	const Preset *preset = PresetOf(trial->strategy);
	bool is_a_lock = preset && !preset->lock->is_control;
	double think_time = GreatestSetting(trial, "think");

	trial->thinks = think_time >= LEAST_THINK_TIME;
	trial->has_readers = GreatestSetting(trial, "reads") > 0;
	trial->always_contends =
		is_a_lock && think_time == 0 && !trial->has_readers && GreatestSetting(trial, "locks") <= 1;
}

/* Check a trial's columns, and work out what its texts say. */
static void
CompleteTrial(const Reader *reader, Trial *trial, NullableDatum ns_per_op)
{
	RequireColumns(trial->strategy && !isnan(trial->workers));
	trial->label = trial->label ? trial->label : trial->strategy;
	trial->workload = trial->workload ? trial->workload : "";
	trial->machine = trial->machine ? trial->machine : "";
	if (!ns_per_op.isnull && !(trial->ns_per_op > 0))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("ns_per_op must be positive and finite, but a run of \"%s\" has %s",
					   trial->label, float8out_internal(DatumGetFloat8(ns_per_op.value))),
				errhint("Leave the run out, or set its ns_per_op to NULL."));

	ClassifyTrial(reader, trial);
	if (trial->kind == TRIAL_MICROBENCHMARK)
		InterpretWorkload(trial);
}

static void
ReadTrial(Reader *reader, Trial *trial, HeapTupleHeader header)
{
	HeapTupleData row = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Datum *values = palloc(reader->shape->natts * sizeof(Datum));
	bool *nulls = palloc(reader->shape->natts * sizeof(bool));
	NullableDatum ns_per_op = {.isnull = true};

	heap_deform_tuple(&row, reader->shape, values, nulls);
	for (size_t i = 0; i < lengthof(Columns); i++)
	{
		int place = reader->places[i];
		Oid type = Columns[i].type;
		bool known = place > 0 && !nulls[place - 1];
		Datum value =
			known ? ConvertValue(values[place - 1], SPI_gettypeid(reader->shape, place), type) : 0;
		void *field = (char *) trial + Columns[i].offset;
		const void *previous = (char *) &reader->previous + Columns[i].offset;

		if (type != TEXTOID && type != UUIDOID && type != TEXTARRAYOID)
			*(double *) field = known ? ReadFigure(value, type) : NAN;
		else if (known && type == TEXTOID)
			*(const char **) field = ReadName(reader, value, *(const char *const *) previous);
		else if (known && type == UUIDOID)
			trial->batch = *DatumGetUUIDP(value);
		else if (known)
			ReadWarnings(reader, trial, value);
		if (i == NS_PER_OP_COLUMN)
			ns_per_op = (NullableDatum){value, !known};
	}
	CompleteTrial(reader, trial, ns_per_op);
	reader->previous = *trial;
}

/* Fetch an array of any row type as trials.  NULL gives none. */
Trials
TrialsArg(FunctionCallInfo fcinfo, int n)
{
	ArrayType *rows = PG_ARGISNULL(n) ? construct_empty_array(RECORDOID) : PG_GETARG_ARRAYTYPE_P(n);
	ArrayIterator iterator = array_create_iterator(rows, 0, NULL);
	int count = ArrayGetNItems(ARR_NDIM(rows), ARR_DIMS(rows));
	double room = COPIES_FACTOR * (double) VARSIZE(rows) + COPIES_ALLOWANCE;
	Reader reader = {.context = CurrentMemoryContext,
					 .longest_name = fmin(floor(room / Max(count, 1)), LONGEST_NAME)};
	MemoryContext row_context =
		AllocSetContextCreate(CurrentMemoryContext, "spinstress row", ALLOCSET_DEFAULT_SIZES);
	bool are_rows = type_is_rowtype(ARR_ELEMTYPE(rows));
	NullableDatum row;

	if (count > MAX_RUNS)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are %d trials, and the limit is %d", count, MAX_RUNS),
				errhint("Summarise them in parts, such as one workload at a time."));

	while (array_iterate(iterator, &row.value, &row.isnull))
	{
		CHECK_FOR_INTERRUPTS();
		RequireColumns(are_rows && !row.isnull);
		reader.trials.runs = lappend(reader.trials.runs, palloc0(sizeof(Trial)));
		MemoryContextSwitchTo(row_context);
		LearnShape(&reader, DatumGetHeapTupleHeader(row.value));
		ReadTrial(&reader, llast(reader.trials.runs), DatumGetHeapTupleHeader(row.value));
		MemoryContextSwitchTo(reader.context);
		MemoryContextReset(row_context);
	}
	return reader.trials;
}
