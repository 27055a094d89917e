/*-------------------------------------------------------------------------
 *
 * server_memory.c
 *	  The few bytes that we keep in the server's own shared memory, for its life.
 *
 * The server leaves some room to spare for this, so no preloading is needed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "shared/server_memory.h"

ServerMemory *
GetServerMemory(void)
{
	static ServerMemory *memory = NULL;

	if (memory == NULL)
	{
		bool found;

		LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
		memory = ShmemInitStruct("spinstress", sizeof(ServerMemory), &found);
		if (!found)
		{
			pg_atomic_init_u32(&memory->exit_turn, 0);
			memory->tranche = 0;
		}
		LWLockRelease(AddinShmemInitLock);
	}
	return memory;
}
