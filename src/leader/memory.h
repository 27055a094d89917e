/*-------------------------------------------------------------------------
 *
 * memory.h
 *	  Refuses a run that could make the kernel kill the server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MEMORY_H
#define SPINSTRESS_MEMORY_H

extern void CheckMemory(const char *root, size_t segment_size, int workers);

#endif /* SPINSTRESS_MEMORY_H */
