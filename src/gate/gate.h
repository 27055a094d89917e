/*-------------------------------------------------------------------------
 *
 * gate.h
 *	  spinstress_gate: lets pgbench's clients run in slices, and counts their transactions.
 *
 * This library is preloaded into pgbench, and is no part of any server.  pgbench then has a thread
 * for each client, and runs the user's scripts as it always does.  As in pgbench, a transaction is
 * one run of a script.
 *
 * The gate is a barrier that a client comes to between two transactions, and at which it waits
 * unless a slice is running.  So no script is ever interrupted, and a waiting client has no
 * transaction open in the server.  With --connect, it has no connection either.
 *
 * perl/Spinstress/Pgbench/Gate.pm starts pgbench with this library, and asks for the slices.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_GATE_H
#define SPINSTRESS_GATE_H

typedef struct Client Client;

extern void SetUpGate(int clients, int64 idle_threshold);
extern Client *Arrive(int number, pid_t backend);
extern void NoteNewBackend(Client *client, pid_t backend);
extern bool HasTurn(const Client *client);
extern void EndTransaction(Client *client, bool failed);

#endif /* SPINSTRESS_GATE_H */
