/*-------------------------------------------------------------------------
 *
 * members.h
 *	  Reading the members of JSON objects that anybody may have made.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MEMBERS_H
#define SPINSTRESS_MEMBERS_H

#include "utils/jsonb.h"

extern JsonbValue *Member(const JsonbValue *object, const char *key);
extern char *TextMember(const JsonbValue *object, const char *key, bool keep_lines);
extern const char *NameMember(const JsonbValue *object, const char *key, int width, const char *otherwise);
extern double NumberMember(const JsonbValue *object, const char *key);
extern bool FlagMember(const JsonbValue *object, const char *key);

#endif /* SPINSTRESS_MEMBERS_H */
