/* A stand-in for the list of the locks that have a name of their own. */
PG_LWLOCK(4, ProcArray)
