/*-------------------------------------------------------------------------
 *
 * claim.h
 *	  The claim that keeps all other callers from making runs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CLAIM_H
#define SPINSTRESS_CLAIM_H

extern void ClaimServer(void);
extern void ReleaseServer(void);
extern void ClaimServerForConnection(void);

#endif /* SPINSTRESS_CLAIM_H */
