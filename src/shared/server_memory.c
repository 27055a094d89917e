/*-------------------------------------------------------------------------
 *
 * server_memory.c
 *	  The few bytes that we keep in main shared memory until the server stops.
 *
 * The server reserves some spare shared memory for small allocations such as this one,
 * so the library does not have to be preloaded.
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
			pg_atomic_init_u32(&memory->exit_lock, 0);
			memory->tranche = 0;
		}
		LWLockRelease(AddinShmemInitLock);
	}
	return memory;
}
