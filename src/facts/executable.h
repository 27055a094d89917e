/*-------------------------------------------------------------------------
 *
 * executable.h
 *	  A checksum of the server's executable that does not depend on where it is installed.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_EXECUTABLE_H
#define SPINSTRESS_EXECUTABLE_H

typedef struct Executable
{
	uint32 checksum;
	bool relocatable; /* it has paths that an installer may have rewritten */
} Executable;

extern const Executable *ServerExecutable(void);

#endif /* SPINSTRESS_EXECUTABLE_H */
