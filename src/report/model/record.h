/*-------------------------------------------------------------------------
 *
 * record.h
 *	  Reading what only the command knows of some runs.
 *
 * The "record" is results.json without its runs, as docs/results.md describes it, and
 * with these keys added:
 *
 * repeat         the commands that repeat the runs
 * reported_runs  how many of the trials make whole rounds, if not all do
 * before_checks  a search is to choose the finalist that the checks are for
 * subject        the label that a mail is about
 * places         the order of the machines
 * own_locks      the strategies that came from --lock
 * lock_share     in each item of a build's wait_events, the share of those for locks
 * versions       the version of PostgreSQL of each build
 * differences    how each build differs from the first; see Results/Differences.pm
 *
 * Any role can pass any JSON.  So a member of the wrong type counts as missing, and so
 * does any member of NULL.  Texts are made printable as they are read.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_RECORD_H
#define SPINSTRESS_MODEL_RECORD_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef JsonbValue Json;

extern const Json *JsonOf(Jsonb *jsonb);
extern const Json *Member(const Json *object, const char *key);
extern double NumberOf(const Json *object, const char *key);
extern char *TextOf(const Json *object, const char *key);
extern char *LinesOf(const Json *object, const char *key);
extern List *ItemsOf(const Json *object, const char *key);
extern List *TextsOf(const Json *object, const char *key);
extern List *KeysOf(const Json *object, int most);

#endif /* SPINSTRESS_MODEL_RECORD_H */
