/*-------------------------------------------------------------------------
 *
 * sysfile.h
 *	  Reading the small text files of /proc and /sys.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SYSFILE_H
#define SPINSTRESS_SYSFILE_H

#include "nodes/bitmapset.h"

#define SYS_SYSTEM "/sys/devices/system"

extern char *ReadSystemFile(const char *root, const char *path);
extern double NumberIn(const char *text);
extern bool HasWord(const char *text, const char *word);
extern char *FindField(const char *text, const char *name);
extern Bitmapset *ParseNumberList(const char *text);

#endif /* SPINSTRESS_SYSFILE_H */
