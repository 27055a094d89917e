/*-------------------------------------------------------------------------
 *
 * self_tests.h
 *	  Tests that the server's compiled code really calls our replacements.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SELF_TESTS_H
#define SPINSTRESS_SELF_TESTS_H

extern bool SpinningIsSwapped(bool for_buffer);
extern bool LWLocksAreSwapped(void);
extern int CountWalInsertLocks(void);
extern bool SpinlocksAreCounted(void);
extern void TimeOwnCosts(void);

#endif /* SPINSTRESS_SELF_TESTS_H */
