/*-------------------------------------------------------------------------
 *
 * system_calls.c
 *	  Our replacements for the C library's functions that would fail or do harm on closed pages.
 *
 * The kernel raises no signal when it meets a closed page, but fails with EFAULT.  That would break
 * every read into a shared buffer.  So the functions for I/O open their pages first.  Others keep
 * the list of shared mappings up to date, and keep our two signals from being blocked.
 *
 * Each replacement makes the system call itself.  The library's own code is overwritten, so that
 * this also covers the calls from within it, and from any library that is loaded later.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "profile/lines/write_log.h"

#if CAN_COUNT_WRITES

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "swap/code.h"

/* Make a system call for I/O, given its six arguments and the buffers among them. */
static long
CallWithOpenPages(long number, const long arguments[6], const struct iovec *buffers, long count)
{
	long result;
	int saved_errno;

	for (long i = 0; i < count && MyWritePhase != PHASE_OFF; i++)
		OpenPages((uintptr_t) buffers[i].iov_base, buffers[i].iov_len);

	result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
					 arguments[5]);

	/* In the second phase, the pages stay open until the next message. */
	saved_errno = errno;
	for (long i = 0; i < count && MyWritePhase == PHASE_WRITES; i++)
		ClosePages((uintptr_t) buffers[i].iov_base, buffers[i].iov_len);
	errno = saved_errno;
	return result;
}

/* This is for read(), pread(), recv() and their like.  "last" is an offset, flags, or unused. */
static long
Transfer(long number, int file, void *buffer, size_t length, long last)
{
	const long arguments[6] = {file, (long) buffer, (long) length, last};

	return CallWithOpenPages(number, arguments, &(struct iovec){buffer, length}, 1);
}

static long
TransferVector(long number, int file, const struct iovec *buffers, int count, off_t offset)
{
	const long arguments[6] = {file, (long) buffers, count, offset};

	return CallWithOpenPages(number, arguments, buffers, count);
}

static ssize_t
Read(int file, void *buffer, size_t length)
{
	return Transfer(SYS_read, file, buffer, length, 0);
}

static ssize_t
Write(int file, void *buffer, size_t length)
{
	return Transfer(SYS_write, file, buffer, length, 0);
}

static ssize_t
ReadAt(int file, void *buffer, size_t length, off_t offset)
{
	return Transfer(SYS_pread64, file, buffer, length, offset);
}

static ssize_t
WriteAt(int file, void *buffer, size_t length, off_t offset)
{
	return Transfer(SYS_pwrite64, file, buffer, length, offset);
}

static ssize_t
ReadVector(int file, const struct iovec *buffers, int count)
{
	return TransferVector(SYS_readv, file, buffers, count, 0);
}

static ssize_t
WriteVector(int file, const struct iovec *buffers, int count)
{
	return TransferVector(SYS_writev, file, buffers, count, 0);
}

static ssize_t
ReadVectorAt(int file, const struct iovec *buffers, int count, off_t offset)
{
	return TransferVector(SYS_preadv, file, buffers, count, offset);
}

static ssize_t
WriteVectorAt(int file, const struct iovec *buffers, int count, off_t offset)
{
	return TransferVector(SYS_pwritev, file, buffers, count, offset);
}

static ssize_t
Send(int socket, void *buffer, size_t length, int flags)
{
	return Transfer(SYS_sendto, socket, buffer, length, flags);
}

/* Every transaction begins with a message, so this is where a backend enters a phase. */
static ssize_t
Receive(int socket, void *buffer, size_t length, int flags)
{
	ssize_t received = Transfer(SYS_recvfrom, socket, buffer, length, flags);

	if (received > 0)
		FollowWritePhase();
	return received;
}

/* Make a system call, and if it adds or removes shared memory, close the pages anew. */
static long
ChangeMappings(long number, const long arguments[6], bool is_shared)
{
	WritePhase phase = is_shared ? MyWritePhase : PHASE_OFF;
	long result;
	int saved_errno;

	if (is_shared)
		Unprotect();
	result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
					 arguments[5]);
	saved_errno = errno;
	Protect(phase);
	errno = saved_errno;
	return result;
}

static long
Map(long address, long length, int permissions, int flags, int file, off_t offset)
{
	const long arguments[6] = {address, length, permissions, flags, file, offset};

	return ChangeMappings(SYS_mmap, arguments, (flags & MAP_SHARED) != 0);
}

static int
Unmap(long address, long length)
{
	const long arguments[6] = {address, length};

	return (int) ChangeMappings(SYS_munmap, arguments, FindProtected(address) != NULL);
}

static long
AttachSysV(int segment, long address, int flags)
{
	const long arguments[6] = {segment, address, flags};

	return ChangeMappings(SYS_shmat, arguments, true);
}

static int
DetachSysV(long address)
{
	const long arguments[6] = {address};

	return (int) ChangeMappings(SYS_shmdt, arguments, true);
}

/* The kernel kills a process that has a fault while its signal is blocked. */
static int
SetProcessMask(int how, const sigset_t *signals, sigset_t *previous)
{
	sigset_t allowed;

	if (signals && how != SIG_UNBLOCK)
	{
		allowed = *signals;
		sigdelset(&allowed, SIGSEGV);
		sigdelset(&allowed, SIGTRAP);
		signals = &allowed;
	}
	return (int) syscall(SYS_rt_sigprocmask, how, signals, previous, NSIG / BITS_PER_BYTE);
}

static int
SetThreadMask(int how, const sigset_t *signals, sigset_t *previous)
{
	return SetProcessMask(how, signals, previous) == 0 ? 0 : errno;
}

typedef struct Replacement
{
	const char *name;
	void *function;
} Replacement;

static const Replacement Replacements[] = {
	{"read", Read},
	{"write", Write},
	{"pread", ReadAt},
	{"pwrite", WriteAt},
	{"readv", ReadVector},
	{"writev", WriteVector},
	{"preadv", ReadVectorAt},
	{"pwritev", WriteVectorAt},
	{"send", Send},
	{"recv", Receive},
	{"mmap", Map},
	{"munmap", Unmap},
	{"shmat", AttachSysV},
	{"shmdt", DetachSysV},
	{"sigprocmask", SetProcessMask},
	{"pthread_sigmask", SetThreadMask},
};

/* Call this in the postmaster.  Returns the reason for any failure. */
const char *
ReplaceSystemCalls(void)
{
	/* Before version 2.34, the library for threads has its own copies of some functions. */
	const char *const libraries[] = {LIBC_SO, LIBPTHREAD_SO};

	for (size_t i = 0; i < lengthof(libraries); i++)
	{
		void *library = dlopen(libraries[i], RTLD_NOW | RTLD_NOLOAD);

		for (size_t j = 0; library && j < lengthof(Replacements); j++)
		{
			void *function = dlsym(library, Replacements[j].name);
			Dl_info info;
			ElfW(Sym) *symbol = NULL;
			const char *failure;

			if (function == NULL || !dladdr1(function, &info, (void **) &symbol, RTLD_DL_SYMENT) ||
				symbol == NULL)
				return "a function of the C library cannot be found";
			failure = ReplaceFunction(function, symbol->st_size, Replacements[j].function);
			if (failure)
				return failure;
		}
	}
	return NULL;
}

#else

const char *
ReplaceSystemCalls(void)
{
	return "that needs Linux with the GNU C library, on x86-64 or ARM64";
}

#endif
