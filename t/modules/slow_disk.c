/*-------------------------------------------------------------------------
 *
 * slow_disk.c
 *	  Stands in for a disk that does not finish a flush.
 *
 * Preloaded into a server, it holds up fdatasync() for as long as the data
 * directory has a file named "slow_disk".
 *
 *-------------------------------------------------------------------------
 */
#include <unistd.h>

int
fdatasync(int file) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	while (access("slow_disk", F_OK) == 0)
		usleep(100000);
	return 0;
}
