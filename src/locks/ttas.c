/*-------------------------------------------------------------------------
 *
 * ttas.c
 *	  A test-and-set lock like the server's slock_t, with an option for every choice.
 *
 * Ordering: the exchange that wins is an acquire, and the store of zero a
 * release.  A read before the exchange is only a hint, and needs none.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/server_tas.h"
#include "locks/spinning.h"

/* When to read the lock before trying the atomic instruction. */
typedef enum ReadFirst
{
	TEST_WAITING,
	TEST_NEVER,
	TEST_ALWAYS
} ReadFirst;

typedef enum Width
{
	WIDTH_SLOCK,
	WIDTH_1,
	WIDTH_4
} Width;

typedef struct TtasOptions
{
	SpinOptions spinning;
	ReadFirst test;
	Width width;
} TtasOptions;

ASSERT_OPTIONS_FIT(TtasOptions);

static const Option TtasOptionTable[] = {
	{"test", offsetof(TtasOptions, test), OPTION_WORD, WORDS("waiting", "never", "always"),
	 .description = "When to read the lock before trying the atomic instruction"},
	SPINNING_OPTIONS,
	{"width", offsetof(TtasOptions, width), OPTION_WORD, WORDS("slock_t", "1", "4"),
	 .description = "Bytes in the lock word"},
	{NULL},
};

static const char *
TtasUnavailable(const void *options)
{
	if (((const TtasOptions *) options)->width == WIDTH_SLOCK && ServerTasUnavailable(options))
		return "needs width=1 or width=4, because this server has no TAS macro";
	return NULL;
}

/* Other widths start as zeroes, but a free slock_t need not be zero. */
static void
TtasInit(void *state, const LockSet *set, int number)
{
	if (((const TtasOptions *) set->options)->width == WIDTH_SLOCK)
		SpinLockInit((slock_t *) state);
}

static pg_always_inline bool
TryWord(void *state, Width width, bool read_first)
{
	switch (width)
	{
		case WIDTH_1:
			return !(read_first && __atomic_load_n((uint8 *) state, __ATOMIC_RELAXED)) &&
				   !__atomic_exchange_n((uint8 *) state, 1, __ATOMIC_ACQUIRE);
		case WIDTH_4:
			return !(read_first && __atomic_load_n((uint32 *) state, __ATOMIC_RELAXED)) &&
				   !__atomic_exchange_n((uint32 *) state, 1, __ATOMIC_ACQUIRE);
		default:
			return (!read_first || SERVER_LOOKS_FREE((volatile slock_t *) state)) &&
				   ServerTasTry(NULL, state);
	}
}

static pg_always_inline void
ReleaseWord(void *state, Width width)
{
	if (width == WIDTH_1)
		__atomic_store_n((uint8 *) state, 0, __ATOMIC_RELEASE);
	else if (width == WIDTH_4)
		__atomic_store_n((uint32 *) state, 0, __ATOMIC_RELEASE);
	else
		ServerTasRelease(NULL, state);
}

/* Define the functions for one width of lock word, with and without a read before the attempt. */
#define DEFINE_WIDTH(name, width) \
	static pg_always_inline bool name##Try(Waiter *me, void *state) \
	{ \
		return TryWord(state, width, false); \
	} \
	static pg_always_inline bool name##ReadAndTry(Waiter *me, void *state) \
	{ \
		return TryWord(state, width, true); \
	} \
	static pg_always_inline bool name##Retry(Waiter *me, void *state) \
	{ \
		return TryWord(state, width, ((const TtasOptions *) OptionsOf(me))->test != TEST_NEVER); \
	} \
	static pg_always_inline void name##Release(Waiter *me, void *state) \
	{ \
		ReleaseWord(state, width); \
	} \
	DEFINE_SPINNING_WAIT(name##Wait, name##Retry)

DEFINE_WIDTH(Spin, WIDTH_SLOCK);
DEFINE_WIDTH(Spin1, WIDTH_1);
DEFINE_WIDTH(Spin4, WIDTH_4);

static const LockProtocol TtasVariants[] = {
	{SpinTry, SpinWait, SpinRelease},	 {SpinReadAndTry, SpinWait, SpinRelease},
	{Spin1Try, Spin1Wait, Spin1Release}, {Spin1ReadAndTry, Spin1Wait, Spin1Release},
	{Spin4Try, Spin4Wait, Spin4Release}, {Spin4ReadAndTry, Spin4Wait, Spin4Release},
};

#define EACH_VARIANT(macro) macro(0) macro(1) macro(2) macro(3) macro(4) macro(5)

static int
TtasVariant(const void *options)
{
	const TtasOptions *ttas = options;

	return 2 * (int) ttas->width + (ttas->test == TEST_ALWAYS);
}

const LockType MyLock = {
	.variants = TtasVariants,
	.choose_variant = TtasVariant,
	.options = TtasOptionTable,
	.size = Max(sizeof(slock_t), sizeof(uint32)),
	.counts_spins = true,
	.counts_sleeps = true,
	.unavailable = TtasUnavailable,
	.init = TtasInit,
};
