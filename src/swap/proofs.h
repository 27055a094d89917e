/*-------------------------------------------------------------------------
 *
 * proofs.h
 *	  Shows that the server's own compiled code reaches ours.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_PROOFS_H
#define SPINSTRESS_PROOFS_H

extern bool SpinningIsSwapped(bool for_buffer);
extern bool LWLocksAreSwapped(void);
extern int CountWalInsertLocks(void);
extern bool SpinlocksAreCounted(void);
extern void TimeOwnCosts(void);

#endif /* SPINSTRESS_PROOFS_H */
