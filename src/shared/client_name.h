/*-------------------------------------------------------------------------
 *
 * client_name.h
 *	  How a server under "pgbench --connect" knows which client a backend works for.
 *
 * A client is known by the pid of its first backend.  src/gate/ gives each later connection an
 * application_name that has this prefix and then that pid, and src/profile/ reads it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CLIENT_NAME_H
#define SPINSTRESS_CLIENT_NAME_H

#define CLIENT_NAME_PREFIX "pgbench after "

#endif /* SPINSTRESS_CLIENT_NAME_H */
