/*-------------------------------------------------------------------------
 *
 * board.h
 *	  What the processes of a swapped server share.
 *
 * The command's backend writes on the board how all others are to wait.  Each client's
 * backend counts its waits in a slot of its own.  The command changes the way, and reads and
 * clears the slots, only between two slices, when the clients are at rest.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_BOARD_H
#define SPINSTRESS_BOARD_H

#include "shared/lock.h"
#include "shared/request.h"

#define MAX_SLOTS (2 * MAX_WORKERS)
#define MAX_SITES 16

/* A caller of s_lock(). */
typedef struct Site
{
	const void *address; /* NULL if the entry is free */
	int64 waited;		 /* ns */
	char name[NAMEDATALEN];
} Site;

typedef struct Slot
{
	Waiter waiter; /* it counts the spins and the sleeps */
	pg_atomic_flag taken;
	int64 waits;
	int64 longest_wait;
	Site sites[MAX_SITES];
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) Slot;

/* A lock of the hammer's, with its options.  Zeroes are the server's own way. */
typedef struct Way
{
	bool ttas; /* otherwise it is postgres */
	LockOptions options;
} Way;

typedef struct Board
{
	pg_atomic_uint32 turn; /* goes up by two with each way, and is odd while that is written */
	Way way;
	Slot slots[MAX_SLOTS];
} Board;

/* waiting.c */
extern Board *TheBoard;
extern Slot *MySlot;
extern const char *SwapWaits(void);

/* counts.c */
extern void BeginTurn(const Way *way);
extern char *DescribeWaits(void);

/* warm_up.c */
extern void WarmUpRelation(Oid relation, bool log_pages);

#endif /* SPINSTRESS_BOARD_H */
