/*-------------------------------------------------------------------------
 *
 * board.h
 *	  What the processes of a swapped server share.
 *
 * One backend, the referee, writes on the board how all others are to wait.  Each
 * client's backend counts in a slot of its own, which the referee reads.  A server
 * that keeps its s_lock() has the board too, and counts only its transactions there.
 *
 * A slice has three stages.  In the lead-in, the candidate settles down, and its waits
 * are timed.  Reading the clock prolongs a wait and the hold that follows it, so in the
 * measured stage only the long ones are.  Then the server rests, which is to wait in
 * its own way, and the slice ends when the candidate's last waiter has its lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_BOARD_H
#define SPINSTRESS_BOARD_H

#include "shared/lock.h"
#include "shared/request.h"

typedef enum Stage
{
	STAGE_REST,
	STAGE_LEAD_IN,
	STAGE_MEASURED
} Stage;

#define STAGES (STAGE_MEASURED + 1)

/* A slot keeps its counts when it passes to another backend. */
#define MAX_SLOTS (2 * MAX_WORKERS)
#define MAX_SITES 16

/* A caller of s_lock(). */
typedef struct Site
{
	const void *address; /* NULL if the entry is free */
	int64 waited;		 /* ns, within the latest lead-in */
	char name[NAMEDATALEN];
} Site;

typedef struct Slot
{
	Waiter waiter; /* it counts the spins and the sleeps */
	pg_atomic_flag taken;
	volatile int64 timed_since; /* 0 unless a candidate's wait is being timed */
	uint64 waits;
	uint64 commits;
	uint64 aborts;
	int64 longest_wait; /* in the latest slice */
	Site sites[MAX_SITES];
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) Slot;

/* A lock of the hammer's, with its options. */
typedef struct Way
{
	bool ttas; /* otherwise it is postgres */
	LockOptions options;
} Way;

typedef struct Board
{
	pg_atomic_uint32 turn; /* counts the stages that have begun */
	Way candidate;		   /* these two change only during a rest */
	int64 lead_in_end;

	Slot slots[MAX_SLOTS];
} Board;

static inline Stage
StageOf(uint32 turn)
{
	return turn % STAGES;
}

/* waiting.c */
extern Board *TheBoard;
extern Slot *MySlot;
extern const char *SetUpBoard(void);
extern int SwappedSLock(volatile slock_t *lock, const char *file, int line, const char *func);

/* jump.c */
extern const char *RedirectSLock(void);
extern bool ServerReachesUs(void);

/* slice.c */
extern char *RefereeSlice(const Way *candidate, int64 duration);

#endif /* SPINSTRESS_BOARD_H */
