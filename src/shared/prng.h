/*-------------------------------------------------------------------------
 *
 * prng.h
 *	  A small random number generator (Steele, Lea and Flood's SplitMix).
 *
 * The server's generators differ between versions and are not inline.  With
 * this one a seed gives the same plan everywhere, and a draw costs no call.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_PRNG_H
#define SPINSTRESS_PRNG_H

typedef uint64 Prng;

/* Return a random number from 0 to limit - 1. */
static inline uint32
RandomBelow(Prng *prng, uint32 limit)
{
	uint64 bits = *prng += UINT64CONST(0x9e3779b97f4a7c15);

	bits = (bits ^ (bits >> 30)) * UINT64CONST(0xbf58476d1ce4e5b9);
	bits = (bits ^ (bits >> 27)) * UINT64CONST(0x94d049bb133111eb);
	return (uint32) (((bits >> 32) * limit) >> 32);
}

#endif /* SPINSTRESS_PRNG_H */
