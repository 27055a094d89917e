/*-------------------------------------------------------------------------
 *
 * option_text.h
 *	  Finds options in the canonical text of a strategy or a workload.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_OPTION_TEXT_H
#define SPINSTRESS_MODEL_OPTION_TEXT_H

extern char *WithoutOption(const char *workload, const char *option);

#endif /* SPINSTRESS_MODEL_OPTION_TEXT_H */
