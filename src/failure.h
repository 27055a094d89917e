/*-------------------------------------------------------------------------
 *
 * failure.h
 *	  Explains a void run to the user.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FAILURE_H
#define SPINSTRESS_FAILURE_H

#include "crew.h"

extern void ReportFailure(const Crew *crew);

#endif /* SPINSTRESS_FAILURE_H */
