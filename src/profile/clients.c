/*-------------------------------------------------------------------------
 *
 * clients.c
 *	  Tells which of pgbench's clients this process works for.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

/*
 * With these, the next header would need those of OpenSSL and GSSAPI, which need not be installed.
 * They change only members of Port that come after the ones that we read.
 */
#undef USE_OPENSSL
#undef ENABLE_GSS

#include "libpq/libpq-be.h"
#include "postmaster/bgworker.h"

#include "profile/counters.h"
#include "shared/client_name.h"

/* A parallel worker has the client of its leader, who has noted that in its counters. */
static int
ClientOfLeader(void)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
		if (ProcGlobal->allProcs[i].pid == MyBgworkerEntry->bgw_notify_pid)
			return Profile->processes[i].client;
	return 0;
}

static int
FindClient(void)
{
	const char *name;

	if (MyBgworkerEntry && (MyBgworkerEntry->bgw_flags & BGWORKER_CLASS_PARALLEL) != 0)
		return ClientOfLeader();

	/* A backend has its user's name once it has read the start-up packet. */
	if (MyProcPort == NULL || MyProcPort->user_name == NULL || MyBackendType != B_BACKEND)
		return 0;

	name = MyProcPort->application_name;
	if (name && strncmp(name, CLIENT_NAME_PREFIX, strlen(CLIENT_NAME_PREFIX)) == 0)
		return (int) strtol(name + strlen(CLIENT_NAME_PREFIX), NULL, 10);
	return MyProcPid;
}

/* Return the pid of the first backend of this process's client; 0 if it has no client. */
int
MyClient(void)
{
	static int client;

	if (client == 0)
		client = FindClient();
	return client;
}
