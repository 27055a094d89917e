/* A stand-in for the server's header. */
#include "storage/s_lock.h"
