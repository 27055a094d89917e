/*-------------------------------------------------------------------------
 *
 * tally.h
 *	  What one worker measured.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TALLY_H
#define SPINSTRESS_TALLY_H

typedef enum AccessMode
{
	MODE_WRITE,
	MODE_READ
} AccessMode;

#define ACCESS_MODES 2

/* The acquisitions of one mode. */
typedef struct ModeTally
{
	int64 acquisitions;
	int64 contended;
	int64 samples; /* acquisitions that the histogram covers */
	int64 wait_max;
} ModeTally;

/* Durations are in nanoseconds, and points in time come from NowNs(). */
typedef struct Tally
{
	pid_t pid;
	int first_cpu; /* -1 if unknown */
	int cpu;	   /* at the end */
	int64 start;
	int64 end;
	ModeTally modes[ACCESS_MODES];
	int64 share; /* acquisitions at the stop, or when the first worker finished */
	int64 spins;
	int64 sleeps;
	int64 torn_reads;	  /* reads that saw a writer at work */
	int64 warm_up_writes; /* needed only to check the locks' counters */

	/* The wait or the work that was in progress when the run stopped. */
	int64 wait_start; /* 0 if no timed wait was under way */
	AccessMode wait_mode;
	double hold_left;
	int64 stall_end; /* when the last stall was due to end */
	double think_left;

	/* From the kernel. */
	int64 cpu_time;
	int64 queue_time; /* ready to run, but without a CPU; 0 if unknown */
	int64 voluntary_switches;
	int64 involuntary_switches;
	int64 minor_faults;
	int64 major_faults;

	/* How long the busy work took, just before the start. */
	double hold;
	double think;
} Tally;

static inline void
AddModeTally(ModeTally *sum, const ModeTally *part)
{
	sum->acquisitions += part->acquisitions;
	sum->contended += part->contended;
	sum->samples += part->samples;
	sum->wait_max = Max(sum->wait_max, part->wait_max);
}

static inline ModeTally
BothModes(const Tally *tally)
{
	ModeTally sum = tally->modes[MODE_WRITE];

	AddModeTally(&sum, &tally->modes[MODE_READ]);
	return sum;
}

#endif /* SPINSTRESS_TALLY_H */
