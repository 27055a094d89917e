/*-------------------------------------------------------------------------
 *
 * gate.h
 *	  spinstress_gate: lets pgbench's clients run in slices, and counts their passes.
 *
 * This library is preloaded into pgbench, and is no part of any server.  pgbench then has
 * a thread for each client, and runs the user's scripts in its own way.  Between two passes
 * a client comes to the gate, where it waits unless a slice is on.  So no pass is ever
 * interrupted, and a client that waits is in no transaction.
 *
 * perl/Spinstress/Pgbench/Gate.pm starts it, and asks for the slices.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_GATE_H
#define SPINSTRESS_GATE_H

typedef struct Client Client;

extern void SetUpGate(int clients, int64 idle_pass);
extern Client *Arrive(int number, pid_t backend);
extern void EndPass(Client *client, bool failed);

#endif /* SPINSTRESS_GATE_H */
