/*-------------------------------------------------------------------------
 *
 * claim.h
 *	  The lock that allows only one session at a time to make runs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CLAIM_H
#define SPINSTRESS_CLAIM_H

extern void ClaimServer(void);
extern void ReleaseServer(void);
extern void ClaimServerForConnection(void);

#endif /* SPINSTRESS_CLAIM_H */
